//! A person is refused in the shared tree only where someone's work would be lost.

use super::{assert_stopped, busy};
use crate::lab::server::{colleague, published};
use crate::lab::{Lab, TABS, Tab, wait_until};

/// A clean shared tree whose last commit a live tab has landed, and a second branch.
fn landed() -> (Lab, Tab) {
    let lab = published();
    lab.sh("git switch -qc other && git commit -q --allow-empty -m Empty && echo other >src/a.txt && git commit -qam Other && git switch -q main").ok();
    let amber = lab.enter("amber");
    amber.commit("landed.txt", "landed\n", "Landed");
    amber.tabs(&["promote"]).ok();
    (lab, amber)
}

const HARMLESS: [&str; 9] = [
    "git switch other",
    "git checkout other",
    "git switch -c topic",
    "git checkout --detach HEAD~1",
    "git reset --hard",
    "git checkout -- .",
    "git clean -fd",
    "git rebase other",
    "git bisect start other other~2",
];

#[test]
fn with_a_clean_tree_a_person_may_and_a_tab_may_not() {
    for line in HARMLESS {
        let (lab, amber) = landed();
        assert_stopped(&lab, &lab, || amber.at(&lab.dir).sh(line));
        lab.sh(line).ok();
        amber.commit("next.txt", "next\n", "Next");
        amber.tabs(&["promote"]).ok();
        lab.sh("git bisect reset; git switch main").ok();
        assert!(lab.has("landed.txt") && lab.has("next.txt"), "{line}");
        lab.assert_sound();
    }
}

#[test]
fn a_cron_job_pulls_with_rebase_and_pushes_and_tabs_follow() {
    let (lab, amber) = landed();
    amber.commit("own.txt", "own\n", "Own");
    colleague(&lab).sh("echo c >c && git add c && git commit -qm Cloud && git push -q").ok();
    lab.write("notes.txt", "untracked\n");
    lab.sh("echo d >d && git add d && git commit -qm Daily && git pull -q --rebase && git push -q").ok();
    amber.tabs(&["promote"]).ok();
    assert_eq!(lab.git(&["log", "--reverse", "--format=%s"]), "Start\nCloud\nLanded\nDaily\nOwn");
}

#[test]
fn a_person_can_finish_or_give_up_a_rebase_that_stops_at_a_conflict() {
    for end in ["git rebase --abort", "echo both >landed.txt && git add -u && git rebase --continue"] {
        let (lab, amber) = landed();
        colleague(&lab).sh("echo c >landed.txt && git add . && git commit -qm Cloud && git push -q").ok();
        lab.sh("git pull --rebase").fails();
        lab.sh(end).ok();
        amber.commit("next.txt", "next\n", "Next");
        amber.tabs(&["promote"]).ok();
        assert_eq!(lab.git(&["log", "-2", "--format=%s"]), "Next\nLanded");
        lab.assert_sound();
    }
}

#[test]
fn landed_commits_that_no_other_branch_has_are_work() {
    for line in
        ["git reset --hard HEAD~1", "git reset --hard origin/main", "git checkout -B main other", "git reset HEAD~1"]
    {
        let (lab, _amber) = landed();
        assert_stopped(&lab, &lab, || lab.sh(line)).says("Landed");
        lab.sh(&format!("git branch saved && {line}")).ok();
    }
    let (lab, _amber) = landed();
    let tip = lab.head();
    lab.sh("GIT_SEQUENCE_EDITOR='sed -i s/^pick/drop/' git rebase -i HEAD~1").fails().says("git rebase --abort");
    lab.git(&["rebase", "--abort"]);
    assert_eq!((lab.head(), lab.read("landed.txt")), (tip, "landed\n".to_owned()));
}

#[test]
fn uncommitted_files_stop_only_what_would_take_them() {
    let (lab, _amber) = busy("repo");
    for line in ["git reset --hard", "git checkout -- src", "git stash", "git clean -fd", "git switch -f other"] {
        assert_stopped(&lab, &lab, || lab.sh(line)).says("once these are committed");
    }
    lab.sh("git switch -c topic && git switch main && git checkout -- README.md && git clean -fd src").ok();
    lab.sh("git switch other").fails();
    assert_eq!(
        lab.read("src/a.txt") + &lab.read("staged.txt") + &lab.read("untracked.txt"),
        "uncommitted\nstaged\nuntracked\n"
    );
}

#[test]
fn under_always_a_person_is_refused_as_a_tab_is() {
    let (lab, _amber) = landed();
    lab.commit(".tabs.toml", "[guard]\nmode = \"always\"\n", "Guard always");
    for line in HARMLESS {
        assert_stopped(&lab, &lab, || lab.sh(line));
    }
}

#[test]
fn with_agents_a_person_gets_a_snapshot_and_a_tab_a_refusal() {
    let (lab, amber) = busy("repo");
    lab.git(&["config", "tabs.guard", "Agents"]);
    assert_stopped(&lab, &lab, || amber.at(&lab.dir).sh("git reset --hard"));
    let tip = lab.head();
    lab.sh("git reset --hard HEAD~1").ok();
    assert!(!lab.has("staged.txt"));
    lab.tabs(&["undo"]).ok();
    assert_eq!(
        (lab.head(), lab.read("src/a.txt") + &lab.read("staged.txt")),
        (tip, "uncommitted\nstaged\n".to_owned())
    );
}

#[test]
fn checks_hold_while_the_shared_tree_is_on_a_branch_without_them() {
    let (lab, amber) = landed();
    lab.commit(".tabs.toml", "[[check]]\nname = \"tidy\"\nrun = \"test ! -e bad\"\n", "Check");
    lab.sh("tabs init && git switch -q other").ok();
    amber.commit("bad", "bad\n", "Bad");
    amber.tabs(&["promote"]).exit(7);
    amber.sh("git mv bad good && git commit -qm Good && tabs promote").ok();
    assert!(!lab.has("good"));
    assert_eq!(lab.git(&["show", "main:good"]), "bad");
    lab.assert_sound();
}

#[test]
fn a_switch_back_during_a_landing_gets_the_landed_files_or_cannot_commit_without_them() {
    let (lab, amber) = landed();
    amber.commit("next.txt", "next\n", "Next");
    lab.git(&["switch", "-q", "other"]);
    let landing = amber.cmd(TABS, &["promote"]).pause_at("land.prepared", &lab.home.join("gate"));
    lab.git(&["switch", "-q", "main"]);
    landing.finish().ok();
    assert!(lab.has("next.txt"));
    lab.assert_sound();

    // The filter holds this switch after it has read the branch, and before it has moved `HEAD`.
    amber.commit("last.txt", "last\n", "Last");
    lab.git(&["switch", "-q", "other"]);
    let landing = amber.cmd(TABS, &["promote"]).pause_at("land.prepared", &lab.home.join("gate"));
    lab.write(".git/info/attributes", "next.txt filter=hold\n");
    let hold = "filter.hold.smudge=touch ~/held; while test -e ~/held; do sleep 0.02; done; cat";
    let switch = lab.cmd("git", &["-c", hold, "switch", "main"]).spawn();
    wait_until("the switch", || lab.has("../held"));
    landing.finish().ok();
    lab.sh("rm ../held").ok();
    switch.finish().ok();
    let commit = || lab.sh("echo mine >mine && git add mine && git commit -qm Mine");
    lab.sh(commit().fails().hint_after("to keep what landed, first run: ")).ok();
    commit().ok();
    assert_eq!(lab.git(&["show", "main:last.txt"]), "last");
}

#[test]
fn a_stopped_command_excuses_only_the_files_that_it_may_have_staged() {
    for start in ["git bisect start", "git merge other", "git cherry-pick other"] {
        let (lab, _amber) = landed();
        lab.commit("src/a.txt", "conflicting\n", "Conflicting");
        lab.sh(&format!("{start}; echo staged >staged && git add staged")).ok();
        lab.try_git(&["reset", "--hard"]).fails().says("staged");
        lab.sh("git rm -q --cached staged && git reset --hard").ok();
        assert!(lab.has("staged"), "{start}");
    }
}

#[test]
fn a_tabs_pushed_branch_does_not_keep_a_landed_commit() {
    let (lab, amber) = landed();
    amber.git(&["push", "-q", "origin", "HEAD"]);
    assert_stopped(&lab, &lab, || lab.try_git(&["reset", "--hard", "origin/main"])).says("Landed");
}

#[test]
fn a_branch_of_kept_work_does_not_let_a_person_drop_what_has_landed_below_it() {
    let lab = Lab::new();
    let (start, a, _b) = (lab.head(), lab.enter("a"), lab.enter("b"));
    a.commit("landed.txt", "landed\n", "Landed");
    a.tabs(&["promote"]).ok();
    a.commit("kept.txt", "kept\n", "Kept");
    a.tabs(&["leave", "--force"]).ok().says("tabs-kept/");
    lab.try_git(&["update-ref", "refs/heads/main", &start]).fails().says("no other branch has");
    lab.try_git(&["reset", "--hard", &start]).fails();
    assert_eq!(lab.git(&["show", "main:landed.txt"]), "landed");
}
