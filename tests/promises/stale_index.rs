//! A git command reads the index, a promote lands, and git writes the old index back.

use super::{GATE, on_main};
use crate::lab::{Lab, Place, Running, TABS, Tab, wait_until};

/// The tab's work adds `landed`, changes `src/a.txt` and deletes `README.md`.
fn lab_with_work() -> (Lab, Tab) {
    let lab = Lab::new();
    lab.sh("git switch -qc topic && echo t >topic && git add topic && git commit -qm Topic && git switch -q main").ok();
    lab.sh("git clone -q --bare . ~/origin.git && git remote add origin ~/origin.git && git fetch -q").ok();
    // Git calls this after it has read the index. A pull itself is let by, since its merge reads the index again.
    let stall = format!("[ -z \"$STALL\" ] || [ -e ~/met ] || grep -qa pull /proc/$PPID/cmdline || {{ {GATE}; }}");
    lab.write_executable("../monitor", &format!("#!/bin/sh\n{stall}\nexit 1\n"));
    lab.git(&["config", "core.fsmonitor", lab.home.join("monitor").to_str().unwrap()]);
    let amber = lab.enter("amber");
    amber.sh("git rm -q README.md && echo changed >src/a.txt").ok();
    amber.commit("landed", "landed\n", "Land");
    (lab, amber)
}

/// Returns once it has read the index. It is suspended, so no landing waits for it.
fn stalled(place: &Place, words: &[&str]) -> Running {
    let git = place.cmd("git", words).env("STALL", "1").in_own_group().spawn();
    wait_until("git to read the index", || place.sh("test -e ~/met").code == Some(0));
    git.signal_group("STOP");
    git
}

fn release(place: &Place, git: Running) -> crate::lab::Ran {
    place.sh("touch ~/gate").ok();
    git.signal_group("CONT");
    git.finish()
}

/// With no monitor, since the tripwire would repair it.
fn is_stale(place: &Place) -> bool {
    place.git(&["-c", "core.fsmonitor=false", "ls-files", "landed"]).is_empty()
}

#[track_caller]
fn assert_landed(lab: &Lab, case: &str) {
    assert!(on_main(lab, "landed") && !on_main(lab, "README.md"), "{case}");
    assert_eq!(lab.git(&["show", "main:src/a.txt"]), "changed", "{case}");
    assert_eq!(lab.git(&["status", "--porcelain", "landed", "README.md", "src/a.txt"]), "", "{case}");
}

#[test]
fn no_commit_undoes_a_landing_that_ended_during_another_git_command() {
    let commands: [&[&str]; 8] = [
        &["reset", "-q", "src/b.txt"],
        &["merge", "--squash", "topic"],
        &["merge", "--no-edit", "topic"],
        &["merge", "--no-ff", "--no-edit", "topic"],
        &["pull", "--no-rebase", "--no-edit", "origin", "topic"],
        &["commit", "-m", "Early"],
        &["commit", "-a", "--amend", "-m", "Early"],
        &["commit", "--no-verify", "-am", "Early"],
    ];
    let mut went_stale = 0;
    for (number, words) in commands.into_iter().enumerate() {
        let (lab, amber) = lab_with_work();
        if ["reset", "commit"].contains(&words[0]) {
            lab.sh("echo more >>src/b.txt && git add src/b.txt").ok();
        }
        let git = stalled(&lab, words);
        amber.tabs(&["promote"]).ok();
        release(&lab, git);
        went_stale += usize::from(is_stale(&lab));
        lab.write("mine", "mine\n");
        let commit = ["git commit -m Mine", "git commit -am Mine", "git commit --no-verify -m Mine"][number % 3];
        lab.git(&["add", "mine"]);
        lab.sh(&format!("{commit} || {{ tabs status && {commit}; }}")).ok();
        assert_landed(&lab, &words.join(" "));
        assert!(on_main(&lab, "mine"), "{words:?}");
    }
    assert!(went_stale >= 4, "only {went_stale} commands wrote an old index");
}

#[test]
fn each_hook_alone_stops_the_old_index() {
    for commit in ["commit -m Mine", "commit -am Mine", "commit --no-verify -m Mine"] {
        let (lab, amber) = lab_with_work();
        lab.sh("echo more >>src/b.txt && git add src/b.txt").ok();
        let git = stalled(&lab, &["reset", "-q", "src/b.txt"]);
        amber.tabs(&["promote"]).ok();
        release(&lab, git).ok();
        lab.sh("git -c core.fsmonitor=false add src/b.txt").ok();
        assert!(is_stale(&lab));
        let ran = lab.sh(&format!("git -c core.fsmonitor=false {commit}"));
        if commit.contains("--no-verify") {
            ran.fails().says("lacks what has landed").says("run `tabs status`");
            lab.sh(&format!("tabs status && git {commit}")).ok();
        } else {
            ran.ok().says("has what landed again");
        }
        assert_landed(&lab, commit);
        assert_eq!(lab.git(&["show", "main:src/b.txt"]), "b\nmore");
    }
}

#[test]
fn a_tabs_command_repairs_the_index_and_a_restore_does_not_spread_it() {
    for next in ["tabs status", "git restore . || { tabs status && git restore .; }", "git clean -fd; true"] {
        let (lab, amber) = lab_with_work();
        lab.sh("echo more >>src/b.txt && git add src/b.txt").ok();
        let git = stalled(&lab, &["reset", "-q", "src/b.txt"]);
        amber.tabs(&["promote"]).ok();
        release(&lab, git).ok();
        amber.tabs(&["--tab", "amber", "whoami"]).ok().says("has what landed again");
        // Again, by hand, as by a command that ran for longer still.
        lab.sh("git -c core.fsmonitor=false read-tree HEAD~").ok();
        amber.owner.kill();
        lab.sh(next).says("has what landed again");
        assert_landed(&lab, next);
    }
}

#[test]
fn a_reset_that_began_before_a_landing_does_not_move_the_branch_back() {
    let (lab, amber) = lab_with_work();
    let git = stalled(&lab, &["reset", "-q"]);
    amber.tabs(&["promote"]).ok();
    release(&lab, git);
    lab.sh("git commit --allow-empty -m Next").ok();
    assert_landed(&lab, "reset");
}

#[test]
fn files_that_went_back_with_the_index_stop_one_commit() {
    for means_it in [false, true] {
        let (lab, amber) = lab_with_work();
        amber.tabs(&["promote"]).ok();
        // As a merge that fails does it.
        lab.sh("git -c core.fsmonitor=false read-tree --reset -u HEAD~").ok();
        let refused = lab.sh("git commit --allow-empty -m Mine").fails().says("would undo what has just landed");
        if !means_it {
            lab.sh(refused.hint_after("first run:")).ok();
        }
        lab.sh("git commit --allow-empty -m Mine").ok();
        assert_eq!(on_main(&lab, "landed"), !means_it);
    }
}

#[test]
fn a_person_can_undo_a_landing_on_purpose_straight_away() {
    for undo in [
        "git revert --no-edit HEAD",
        "git rm -q --cached landed && git commit -m Untrack",
        "rm landed && git add -A && git commit -m Remove",
    ] {
        let (lab, amber) = lab_with_work();
        lab.sh(&format!("tabs --tab {} promote && {undo}", amber.id)).ok();
        assert!(!on_main(&lab, "landed"), "{undo}");
        assert!(!lab.has(".git/tabs-landed"));
    }
}

#[test]
fn a_sync_under_a_tabs_own_git_command_stays_synced() {
    let (lab, amber) = lab_with_work();
    let birch = lab.enter("birch");
    amber.tabs(&["promote"]).ok();
    birch.sh("echo more >>src/b.txt && git add src/b.txt").ok();
    let git = stalled(&birch, &["reset", "-q", "src/b.txt"]);
    birch.tabs(&["sync"]).ok();
    release(&birch, git).ok();
    assert!(is_stale(&birch));
    birch.sh("git commit -am Mine && tabs promote").ok();
    assert_landed(&lab, "sync");
}

#[test]
fn a_landing_lets_a_persons_pull_finish_first() {
    let (lab, amber) = lab_with_work();
    let merge = lab.cmd("git", &["merge", "topic"]).env("STALL", "1").spawn();
    wait_until("git to read the index", || lab.has("../met"));
    let promote = amber.cmd(TABS, &["promote"]).pause_at("land.outwaiting", &lab.home.join("pause"));
    lab.write("../gate", "");
    merge.finish().ok();
    promote.finish().ok();
    assert!(on_main(&lab, "topic"));
    assert_landed(&lab, "merge");
    lab.assert_sound();
}

#[test]
fn a_killed_landing_whose_lock_was_removed_by_hand_is_not_undone() {
    let (lab, amber) = lab_with_work();
    amber.cmd(TABS, &["promote"]).kill_at("land.swapped");
    lab.sh("rm .git/index.lock && echo mine >mine && git add mine").ok();
    lab.sh("git commit --no-verify -m Mine").fails().says("run `tabs status`");
    lab.sh("tabs status && git commit --no-verify -m Mine").ok();
    assert_landed(&lab, "killed");
}

#[test]
fn a_damaged_intent_is_made_good_from_the_reflog() {
    for point in ["land.intended", "land.prepared", "land.swapped", "switch.file", "land.delivered"] {
        let (lab, amber) = lab_with_work();
        amber.cmd(TABS, &["promote"]).kill_at(point);
        lab.sh("for intent in .git/tabs/intents/*; do truncate -c -s 9 $intent; done").ok();
        lab.tabs(&["status"]).ok();
        lab.assert_sound();
        amber.tabs(&["promote"]).ok();
        assert_landed(&lab, point);
        assert_eq!(lab.git(&["rev-list", "--count", "main"]), "2", "{point}");
    }
}

#[test]
#[ignore = "needs the right to make namespaces"]
fn a_landing_from_a_sandbox_that_sees_no_other_process_stays_landed() {
    let (lab, amber) = lab_with_work();
    lab.sh("echo more >>src/b.txt && git add src/b.txt").ok();
    let git = stalled(&lab, &["reset", "-q", "src/b.txt"]);
    amber.sh("unshare --user --map-root-user --pid --fork --mount-proc tabs promote").ok();
    // A command that comes and goes meanwhile must not end the watch.
    lab.git(&["ls-files", "--modified"]);
    release(&lab, git).ok();
    assert!(is_stale(&lab));
    lab.sh("git commit -am Mine").ok();
    assert_landed(&lab, "sandbox");
}

#[test]
fn work_that_a_soft_reset_staged_is_not_taken_for_an_old_index() {
    let (lab, amber) = lab_with_work();
    lab.commit("mine", "first\n", "Mine");
    amber.tabs(&["promote"]).ok();
    lab.sh("tabs guard allow --reason squash -- git reset --soft HEAD~2 && echo more >>mine && git commit -m Both")
        .ok();
    assert_eq!(lab.git(&["show", "main:mine"]), "first");
    assert_landed(&lab, "soft reset");
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn aborting_a_rebase_that_began_during_a_landing_does_not_rewind_it() {
    let (lab, amber) = lab_with_work();
    lab.commit("mine", "mine\n", "Mine");
    lab.write_executable(".git/hooks/pre-rebase", &format!("#!/bin/sh\n{GATE}\n"));
    let rebase = lab.cmd("git", &["-c", "core.fsmonitor=false", "rebase", "topic"]).in_own_group().spawn();
    wait_until("the hook", || lab.has("../met"));
    rebase.signal_group("STOP");
    amber.sh("tabs promote && tabs leave").ok();
    release(&lab, rebase).fails();
    let refused = lab.sh("git rebase --abort").fails();
    lab.sh(refused.hint_after("like this:")).ok();
    assert_landed(&lab, "abort");
}
