//! A signal cancels a promote until the branch has moved, and lets it finish after that.

use super::{GATE, add_check, on_main, tab_with_work};
use crate::lab::{Lab, Running, TABS, Tab, wait_until};
use crate::promote::lines;

#[track_caller]
fn assert_at_rest(lab: &Lab) {
    assert_eq!(lab.sh("find .git -name '*.lock' -o -path '*/intents/*' -o -path '*/queue/*'").ok().out, "");
    lab.assert_sound();
}

#[test]
fn a_signal_at_any_stage_leaves_no_lock() {
    let early = ["promote.queued", "promote.built", "land.intended", "land.locked", "land.prepared"];
    let late = ["land.swapped", "switch.file", "switch.index", "land.applied", "land.delivered"];
    let lab = Lab::new();
    let amber = lab.enter("amber");
    for (number, point) in early.into_iter().chain(late).enumerate() {
        for signal in ["INT", "HUP", "TERM"] {
            let (name, lands) = (format!("file-{number}-{signal}"), late.contains(&point));
            amber.commit(&name, "x\n", "Add a file");
            // So that the tab has to follow.
            lab.commit("theirs", &name, "Theirs");
            let promote = amber.cmd(TABS, &["promote"]).in_own_group().pause_at(point, &lab.home.join("pause"));
            promote.signal_group(signal);
            promote.wait_to_say(if lands { "finishing first" } else { "cancelling" });
            let ran = promote.finish();
            assert_eq!(ran.code, lands.then_some(0), "{point} {signal}: {ran:?}");
            assert_eq!((on_main(&lab, &name), amber.head() == lab.head()), (lands, lands), "{point} {signal}");
            assert_at_rest(&lab);
        }
    }
}

#[test]
fn a_signal_that_kills_the_git_which_has_just_moved_the_branch_still_lands() {
    let lab = Lab::new();
    let amber = tab_with_work(&lab, "amber");
    lab.write_executable(
        ".git/hooks/reference-transaction",
        &format!("#!/bin/sh\n[ $1 != committed ] || {{ {GATE}; }}\n"),
    );
    let promote = amber.cmd(TABS, &["promote"]).in_own_group().spawn();
    wait_until("the hook", || lab.has("../met"));
    promote.signal_group("INT");
    promote.finish().ok();
    assert!(lab.has("amber"));
    assert_at_rest(&lab);
}

#[test]
fn a_signal_that_kills_the_git_which_writes_the_index_still_lands() {
    let lab = Lab::new();
    let amber = tab_with_work(&lab, "amber");
    // With this, git writes the index.
    lab.git(&["config", "core.fsync", "committed"]);
    let stall = format!("case $* in *update-index*) [ -e ~/met ] || {{ {GATE}; }}; esac");
    lab.write_executable("../slow/git", &format!("#!/bin/sh\n{stall}\nPATH=${{PATH#*:}} exec git \"$@\"\n"));
    let promote = amber.cmd("sh", &["-c", "PATH=~/slow:$PATH exec tabs promote"]).in_own_group().spawn();
    wait_until("git", || lab.has("../met"));
    assert!(on_main(&lab, "amber"));
    promote.signal_group("INT");
    promote.finish().ok();
    assert_at_rest(&lab);
}

#[test]
fn a_signal_ends_a_check_or_a_hook_and_is_not_remembered_as_its_failure() {
    for words in [&["promote"][..], &["promote", "--squash", "-m", "All"]] {
        let lab = Lab::new();
        add_check(&lab, &format!("echo $$ >~/pid; {GATE}"));
        let amber = tab_with_work(&lab, "amber");
        lab.write_executable(".git/hooks/prepare-commit-msg", &format!("#!/bin/sh\necho $$ >~/pid; {GATE}\n"));
        let promote = amber.cmd(TABS, words).spawn();
        wait_until("the check or hook", || lab.has("../met"));
        promote.signal("TERM");
        assert_eq!(promote.finish().says("cancelled").code, None);
        wait_until("it to end", || lab.sh("ps -o stat= -p $(cat ~/pid) | grep -qv Z").code == Some(1));
        assert_at_rest(&lab);
        lab.write("../gate", "");
        amber.tabs(words).ok().says("running check");
    }
}

#[test]
fn a_waiter_that_is_cancelled_is_taken_out_of_the_batch_unless_that_has_landed() {
    for (point, lands) in [("promote.built", false), ("land.prepared", true)] {
        let lab = Lab::new();
        add_check(&lab, "true");
        let [zero, amber, birch] = ["zero", "amber", "birch"].map(|id| tab_with_work(&lab, id));
        // It keeps the other two in line until both are there, and lands neither.
        let mut blocker = zero.cmd(TABS, &["promote"]).pause_at("promote.queued", &lab.home.join("blocker"));
        let gate = lab.home.join("head");
        let head =
            amber.cmd(TABS, &["promote"]).env("TABS_FAILPOINT", format!("{point}=pause:{}", gate.display())).spawn();
        head.wait_to_say("place 2");
        let waiter = birch.cmd(TABS, &["promote"]).spawn();
        waiter.wait_to_say("place 3");
        blocker.kill();
        wait_until(point, || gate.exists());
        waiter.signal("INT");
        waiter.wait_to_say("cancelling");
        let mut waiter = Some(waiter);
        let early = waiter.take_if(|_| !lands).map(|waiter| waiter.finish());
        let mut head = head;
        wait_until("the head", || std::fs::remove_file(&gate).is_err() && head.has_ended());
        head.finish().ok();
        let ran = early.unwrap_or_else(|| waiter.unwrap().finish());
        assert_eq!((ran.code, on_main(&lab, "birch")), (lands.then_some(0), lands), "{point}: {ran:?}");
        assert!(on_main(&lab, "amber"));
        assert_at_rest(&lab);
    }
}

#[test]
fn a_signal_that_the_caller_ignores_cancels_nothing() {
    let lab = Lab::new();
    let amber = tab_with_work(&lab, "amber");
    let promote = amber.cmd("nohup", &[TABS, "promote"]).pause_at("land.locked", &lab.home.join("pause"));
    promote.signal("HUP");
    promote.finish().ok();
    assert!(lab.has("amber"));
}

#[test]
fn a_sync_is_cancelled_or_finished_in_the_same_way() {
    for (point, moves) in [("land.locked", false), ("land.swapped", true)] {
        let lab = Lab::new();
        let amber = tab_with_work(&lab, "amber");
        lab.commit("theirs", "theirs\n", "Theirs");
        let sync = amber.cmd(TABS, &["sync"]).pause_at(point, &lab.home.join("pause"));
        sync.signal("INT");
        sync.wait_to_say(if moves { "finishing first" } else { "cancelling" });
        assert_eq!((sync.finish().code, amber.has("theirs")), (moves.then_some(0), moves));
        assert_eq!(amber.git(&["status", "--porcelain"]), "");
        assert_at_rest(&lab);
    }
}

#[test]
fn ctrl_c_does_not_reach_the_rebase_of_a_sync() {
    let lab = Lab::new();
    let amber = tab_with_work(&lab, "amber");
    lab.commit("src/a.txt", &lines(&[(1, "theirs")]), "Theirs");
    amber.write("src/a.txt", lines(&[(9, "mine")]));
    lab.write_executable(".git/hooks/post-checkout", &format!("#!/bin/sh\n{GATE}\n"));
    let sync = amber.cmd(TABS, &["sync"]).in_own_group().spawn();
    wait_until("the rebase", || lab.has("../met"));
    sync.signal_group("INT");
    sync.wait_to_say("finishing first");
    lab.write("../gate", "");
    sync.finish().ok();
    assert_eq!(amber.read("src/a.txt"), lines(&[(1, "theirs"), (9, "mine")]));
}

/// Puts a script in front of git that runs `line` before each `update-ref`.
fn promote_with_update_ref(lab: &Lab, tab: &Tab, line: &str) -> Running {
    let script = format!("#!/bin/sh\ncase $* in *update-ref*) {line}; esac\nPATH=${{PATH#*:}} exec git \"$@\"\n");
    lab.write_executable("../slow/git", &script);
    tab.cmd("sh", &["-c", "PATH=~/slow:$PATH exec tabs promote"]).in_own_group().spawn()
}

#[test]
fn ctrl_c_does_not_reach_the_git_that_moves_the_branch() {
    let lab = Lab::new();
    let amber = tab_with_work(&lab, "amber");
    let promote = promote_with_update_ref(&lab, &amber, GATE);
    wait_until("git", || lab.has("../met"));
    promote.signal_group("INT");
    promote.wait_to_say("finishing first");
    lab.write("../gate", "");
    promote.finish().ok();
    assert!(on_main(&lab, "amber"));
    assert_at_rest(&lab);
}

#[test]
fn a_lock_that_a_killed_git_took_over_from_another_is_cleared() {
    let lab = Lab::new();
    let amber = tab_with_work(&lab, "amber");
    lab.write(".git/HEAD.lock", "");
    // The other git lets go, and ours dies as soon as it has the lock.
    let take_over = "[ -e ~/met ] || { : >~/met; : >~/lock; mv ~/lock ~/repo/.git/HEAD.lock; kill -KILL $$; }";
    promote_with_update_ref(&lab, &amber, take_over).finish().exit(1);
    assert_at_rest(&lab);
    amber.tabs(&["promote"]).ok();
}
