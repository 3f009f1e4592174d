use super::{busy, state, unguarded};
use crate::lab::{Lab, Ran, Running, TABS, Tab, wait_until};

#[test]
fn the_undo_line_puts_back_branches_and_files() {
    let (lab, _amber) = busy("repo");
    lab.git(&["reset", "-q"]);
    for line in [
        "git reset --hard HEAD~1",
        "git checkout -f other",
        "git clean -fd",
        "git branch -D other",
        "git commit -am Mine",
        "rm -r src",
    ] {
        let before: String = state(&lab);
        let ran: Ran = lab.sh(&format!("tabs guard allow --reason test -- {line}")).ok();
        assert_ne!(state(&lab), before);
        lab.sh(ran.hint_after("to undo this, run: ")).ok();
        assert_eq!(state(&lab), before, "{line}");
    }
}

#[test]
fn the_undo_line_brings_back_no_earlier_discard_and_drops_no_later_landing() {
    let lab: Lab = Lab::new();
    let amber: Tab = lab.enter("amber");
    lab.write("README.md", "junk\n");
    unguarded(&lab, "git restore README.md").ok();
    amber.commit("one", "one\n", "One");
    amber.tabs(&["promote"]).ok();
    let before: String = state(&lab);
    let rewind = || unguarded(&lab, "git reset --hard HEAD~1").ok().hint_after("to undo this, run: ").to_owned();
    lab.sh(&rewind()).ok();
    assert_eq!(state(&lab), before);

    let undo: String = rewind();
    lab.commit("later", "later\n", "Later");
    let after: String = state(&lab);
    lab.sh(&undo).fails();
    assert_eq!(state(&lab), after);
}

#[test]
fn a_signal_reaches_the_command() {
    let lab: Lab = Lab::new();
    let line: &str = "trap 'exit 7' TERM; touch ../started; while :; do sleep 0.05; done";
    let running: Running = lab.cmd(TABS, &["guard", "allow", "--reason", "test", "--", "sh", "-c", line]).spawn();
    wait_until("the command", || lab.has("../started"));
    lab.sh(&format!("kill {}", running.pid())).ok();
    running.finish().exit(7);
}
