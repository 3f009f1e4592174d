//! `shell-init`, completions and man pages.

use crate::lab::{Lab, Ran};

fn assert_follows(shell: &str, init: &str, pid: &str) {
    let lab: Lab = Lab::with("it's a $(repo) 場", &[]);
    let script: String = format!(
        "{init}\ntabs enter a > /dev/null\npwd\nprintenv TABS_ID\ntabs whoami --json | grep -c \"\\\"pid\\\":\"{pid},\n\
         tabs enter ../bad || echo refused\ntabs leave\npwd\nprintenv TABS_ID || echo unset\n"
    );
    let ran: Ran = lab.cmd(shell, &["-c", &script]).run().ok();
    assert_eq!(ran.out, format!("{0}.tabs/a\na\n1\nrefused\n{0}\nunset", lab.dir.display()), "{ran:?}");
}

#[test]
fn bash_changes_folder_on_enter_and_leave() {
    assert_follows("bash", "eval \"$(tabs shell-init bash)\"", "$$");
}

#[test]
#[ignore = "needs zsh and fish; .ci/run installs them and runs this"]
fn zsh_and_fish_change_folder_on_enter_and_leave() {
    assert_follows("zsh", "eval \"$(tabs shell-init zsh)\"", "$$");
    assert_follows("fish", "tabs shell-init fish | source", "$fish_pid");
    let lab: Lab = Lab::new();
    let _amber = lab.enter("amber");
    assert_eq!(
        lab.cmd("fish", &["-c", "tabs completions fish | source; complete -C 'tabs evict am'"]).run().ok().out,
        "amber"
    );
}

#[test]
fn a_subshell_is_never_the_owner() {
    let lab: Lab = Lab::new();
    let script: &str = "folder=$(tabs enter a 2>/dev/null | tail -n 1); tabs --tab a whoami --json; echo $$ > ../pid";
    let pid: String = lab.cmd("bash", &[]).stdin(script).run().ok().json()["pid"].to_string();
    assert_eq!(pid, lab.read("../pid").trim());
}

#[test]
fn bash_completes_tab_ids_and_man_pages_are_written() {
    let lab: Lab = Lab::new();
    let _amber = lab.enter("amber");
    let script: &str = "eval \"$(tabs completions bash)\"; COMP_WORDS=(tabs say --to am); COMP_CWORD=3; _clap_complete_tabs tabs am; echo ${COMPREPLY[*]}";
    assert_eq!(lab.cmd("bash", &["-c", script]).run().ok().out, "amber");
    lab.tabs(&["man", "../man"]).ok();
    assert!(lab.read("../man/tabs-promote.1").contains("squash"));
}
