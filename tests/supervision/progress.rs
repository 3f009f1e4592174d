//! Long work shows what it is doing, on a terminal alone.

use super::terminal::Tmux;
use super::{configured, row};
use crate::lab::{Lab, TABS, wait_until};

/// Returns a shell line that prints a word, and ends once `~/WORD` exists.
fn gated(word: &str) -> String {
    format!("printf '\\033[32mnow at %s\\033[0m\\n' {word}; until test -e ~/{word}; do sleep 0.02; done")
}

fn with_gates() -> Lab {
    let lab = Lab::new();
    let (check, setup) = (gated("checked"), gated("set-up"));
    let config =
        format!("[[check]]\nname = 'tests'\nrun = '''{check}'''\n[worktree]\nspares = 0\nsetup = ['''{setup}''']\n");
    lab.commit(".tabs.toml", &config, "Configure");
    lab.tabs(&["init"]).ok();
    lab
}

#[test]
#[ignore = "needs tmux; .ci/run installs it and runs this"]
fn set_up_the_queue_and_a_check_show_on_a_terminal_and_leave_no_trace() {
    let lab = with_gates();
    let tmux = Tmux::with_shell(&lab, 120, 40);
    tmux.enter("cd \"$(tabs enter a)\" && echo > a && git add a && git commit -qm A; echo entered $?");
    tmux.until("setting up: now at set-up");
    lab.write("../set-up", "");
    assert!(!tmux.until("entered 0").contains("now at set-up"));

    let [b, c] = ["b", "c"].map(|id| lab.enter(id));
    [&b, &c].iter().for_each(|tab| tab.commit(&tab.id, "1", "Work"));
    let first = b.cmd(TABS, &["promote"]).spawn();
    wait_until("its check", || lab.json(&["status"])["queue"][0]["running"]["last_line"] == "now at checked");
    let second = c.cmd(TABS, &["promote"]).spawn();
    second.wait_to_say("place 2");
    tmux.enter("clear; tabs promote; echo promoted $?");
    tmux.until("s waiting at place 3 in the promote queue");
    assert!(lab.tabs(&["status"]).out.contains(", then c, a\n  now at checked"));
    for (promote, next) in
        [(first, "s waiting at place 2 in the promote queue"), (second, "check tests: now at checked")]
    {
        promote.signal("INT");
        promote.finish().fails();
        tmux.until(next);
    }
    lab.write("../checked", "");
    let screen = tmux.until("promoted 0");
    assert!(!screen.contains("now at checked") && !screen.contains("place 2"), "{screen}");
}

#[test]
#[ignore = "needs tmux; .ci/run installs it and runs this"]
fn a_long_snapshot_counts_its_files() {
    let lab = configured("");
    let a = lab.enter("a");
    a.sh("echo 1 > one; echo 2 > two").ok();
    let tmux = Tmux::with_shell(&lab, 100, 20);
    tmux.enter(&format!(
        "TABS_FAILPOINT=snapshot.read=pause:$HOME/gate tabs -C {} snapshot save; echo saved $?",
        a.dir.display()
    ));
    tmux.until("taking a snapshot: file ");
    let screen =
        tmux.until_it("the end", |screen| lab.sh("rm -f ~/gate").code == Some(0) && screen.contains("saved 0"));
    assert!(!screen.contains("taking a snapshot"), "{screen}");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn no_progress_line_reaches_a_pipe_or_comes_with_json_or_quiet() {
    let lab = with_gates();
    lab.write("../set-up", "");
    let a = lab.enter("a");
    for (number, (line, is_shown)) in [
        ("tabs promote", true),
        ("tabs promote 2>&1 | cat", false),
        ("tabs --json promote", false),
        ("tabs -q promote", false),
    ]
    .into_iter()
    .enumerate()
    {
        a.commit("file", &number.to_string(), "Work");
        lab.sh("rm -f ~/checked").ok();
        let promote =
            a.cmd("script", &["-qec", &format!("stty cols 80; {line}"), "/dev/null"]).env("TERM", "xterm").spawn();
        // By then, the check has run for long enough to be shown.
        wait_until("the check", || is_old(&lab));
        lab.write("../checked", "");
        let shown = promote.finish().ok().out;
        assert_eq!([shown.contains("now at checked"), shown.contains('\x1b')], [is_shown; 2], "{line}: {shown:?}");
    }
    assert_eq!(row(&lab, "a")["ahead"], 0);
}

fn is_old(lab: &Lab) -> bool {
    regex_lite::Regex::new(r"\(check tests, ([2-9]|\d\d+)s\)").unwrap().is_match(&lab.tabs(&["status"]).out)
}
