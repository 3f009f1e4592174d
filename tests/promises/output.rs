//! An answer that was not written is a failure, and what commands print stays private.

use super::{add_check, tab_with_work};
use crate::lab::Lab;

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn a_full_stdout_is_a_failure_and_a_closed_pipe_is_not() {
    let lab = Lab::new();
    let amber = lab.enter("amber");
    amber.sh("tabs run --detach --name job -- echo said && tabs wait job").ok();
    for line in [
        "step next",
        "status",
        "--json status",
        "logs job",
        "run -- echo hi",
        "shell-init bash",
        "completions bash",
        "--help",
        "--version",
    ] {
        amber.sh(&format!("tabs {line} >/dev/full")).exit(1).says("No space left");
        // The reader is gone before `tabs` starts.
        let closed = format!("mkfifo ~/pipe && exec 3<>~/pipe 4>~/pipe 3<&- && rm ~/pipe && tabs {line} >&4");
        amber.sh(&closed).ok();
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn messages_that_could_not_be_written_stay_unread() {
    let lab = Lab::new();
    let amber = lab.enter("amber");
    lab.tabs(&["say", "important"]).ok();
    amber.sh("tabs inbox >/dev/full").exit(1);
    amber.sh("tabs --json inbox >/dev/full").exit(1);
    assert!(amber.tabs(&["inbox"]).ok().out.contains("important"));
    amber.tabs(&["inbox"]).ok().says("no new messages");
}

#[test]
fn no_other_user_can_read_logs_command_lines_or_check_output() {
    let lab = Lab::new();
    add_check(&lab, "echo SECRET$((1+1))");
    let amber = tab_with_work(&lab, "amber");
    amber.sh("umask 022; tabs run --detach --name job -- echo SECRET2 && tabs wait job && tabs say SECRET2").ok();
    amber.sh("umask 022; TABS_FAILPOINT=land.delivered=kill tabs promote");
    assert!(lab.sh("grep -rl SECRET2 .git/tabs").ok().out.lines().count() >= 3);
    let open = lab.sh("find .git/tabs ! -perm /o=r,g=r -prune -o -type f -print | xargs grep -l SECRET");
    // The trusted commands are those in `.tabs.toml`, which is committed.
    assert_eq!(open.out.replace(".git/tabs/trusted.json", "").trim(), "");
}
