//! `promote --pr` against a remote that has no forge.

use super::{STYLES, branches, merge, origin, push_commit, row, subjects};
use crate::lab::server::{colleague, published};
use crate::lab::{Lab, TABS, Tab};

pub(super) const PROPOSE: &[&str] = &["promote", "--pr"];

/// Tab amber has pushed one commit.
pub(super) fn pushed() -> (Lab, Tab) {
    let lab = published();
    let tab = lab.enter("amber");
    tab.commit("own.txt", "own\n", "Own");
    tab.tabs(PROPOSE).ok().says("no pull request was opened");
    (lab, tab)
}

pub(super) fn proposed(lab: &Lab) -> Vec<String> {
    subjects(&origin(lab), "main..tabs/amber")
}

#[test]
fn it_checks_and_pushes_and_moves_no_other_branch() {
    let lab = published();
    lab.commit(".tabs.toml", "land = \"PR\"\n[[check]]\nname = \"tidy\"\nrun = \"test ! -e bad\"\n", "Check");
    lab.sh("git push -q && tabs init").ok();
    let (main, tab) = (lab.head(), lab.enter("amber"));
    assert_eq!(tab.json(&["promote"])["pushed"], false);
    tab.commit("bad", "bad\n", "Bad");
    tab.tabs(&["promote"]).exit(7);
    assert_eq!(branches(&origin(&lab)), ["main"]);

    tab.sh("git mv bad good && git commit -qm Good").ok();
    let answer = tab.json(&["promote"]);
    assert_eq!((&answer["pushed"], answer.get("pr")), (&true.into(), Some(&serde_json::Value::Null)));
    assert_eq!(proposed(&lab), ["Bad", "Good"]);
    tab.tabs(&["promote", "--squash", "-m", "One"]).ok();
    assert_eq!(proposed(&lab), ["One"]);
    assert_eq!([lab.head(), origin(&lab).head()], [main.clone(), main]);

    tab.tabs(&["promote", "-m", "File", "good"]).exit(2).says("--local");
    tab.tabs(&["promote", "--local"]).ok();
    assert!(lab.has("good"));
}

#[test]
fn after_a_sync_or_an_amend_it_replaces_its_own_commits() {
    let (lab, tab) = pushed();
    push_commit(&colleague(&lab), "main", "main.txt");
    tab.tabs(&["sync"]).ok();
    assert!(tab.has("main.txt") && !lab.has("main.txt"));
    tab.tabs(PROPOSE).ok();
    tab.git(&["commit", "-q", "--amend", "-m", "Reworded"]);
    tab.tabs(PROPOSE).ok();
    assert_eq!(subjects(&origin(&lab), "tabs/amber"), ["Start", "Their main.txt", "Reworded"]);
    assert!(lab.json(&["log"])["events"].as_array().unwrap().iter().all(|event| event["kind"] != "run"));
}

#[test]
fn it_never_pushes_over_someone_elses_commits() {
    for before in [":", "git fetch -q", "git commit -q --amend -m Own -m Amended"] {
        let (lab, tab) = pushed();
        push_commit(&colleague(&lab), "tabs/amber", "review.txt");
        tab.sh(before).ok();
        tab.commit("more.txt", "more\n", "More");
        tab.tabs(PROPOSE).exit(3).says("Their review.txt").says("tabs sync");
        assert_eq!(proposed(&lab), ["Own", "Their review.txt"]);
        tab.sh("tabs sync && tabs promote --pr").ok();
        let mut now = proposed(&lab);
        now.sort();
        assert_eq!(now, ["More", "Own", "Their review.txt"], "{before}");
    }
}

#[test]
fn it_does_not_drop_someone_elses_commit_that_it_once_had() {
    let (lab, tab) = pushed();
    let own = tab.head();
    push_commit(&colleague(&lab), "tabs/amber", "review.txt");
    tab.tabs(&["sync"]).ok();
    tab.git(&["reset", "-q", "--hard", &own]);
    tab.commit("more.txt", "more\n", "More");
    tab.sh(tab.tabs(PROPOSE).exit(3).hint_after("promote again: ")).ok();
    tab.tabs(PROPOSE).ok();
    assert_eq!(proposed(&lab), ["Own", "More", "Their review.txt"]);
}

#[test]
fn a_push_that_comes_between_the_look_and_the_push_is_kept() {
    let (lab, tab) = pushed();
    tab.git(&["commit", "-q", "--amend", "-m", "Reworded"]);
    let held = tab.cmd(TABS, PROPOSE).pause_at("review.checked", &lab.home.join("gate"));
    push_commit(&colleague(&lab), "tabs/amber", "review.txt");
    // This would renew a lease that goes by the tracking ref.
    lab.git(&["fetch", "-q"]);
    held.finish().exit(3).says("just now");
    assert_eq!(proposed(&lab), ["Own", "Their review.txt"]);
}

#[test]
fn a_run_that_is_killed_around_its_push_can_be_repeated() {
    for point in ["review.checked", "review.pushed"] {
        let lab = published();
        let tab = lab.enter("amber");
        tab.commit("own.txt", "own\n", "Own");
        tab.cmd(TABS, PROPOSE).kill_at(point);
        tab.git(&["commit", "-q", "--amend", "-m", "Reworded"]);
        tab.tabs(PROPOSE).ok();
        assert_eq!(branches(&origin(&lab)), ["main", "tabs/amber"]);
        assert_eq!(proposed(&lab), ["Reworded"]);
    }
}

#[test]
fn a_namesake_on_the_remote_is_left_alone() {
    let lab = published();
    let (amber, named) = (lab.enter("amber"), lab.enter_with("named", &["--branch", "JIRA-1"]));
    for branch in ["tabs/amber", "JIRA-1"] {
        push_commit(&colleague(&lab), branch, "theirs.txt");
    }
    amber.commit("own.txt", "own\n", "Own");
    let upstream = amber.json(PROPOSE)["upstream"]["branch"].as_str().unwrap().to_owned();
    assert_eq!(subjects(&origin(&lab), &format!("main..{upstream}")), ["Own"]);
    assert_eq!(proposed(&lab), ["Their theirs.txt"]);

    named.commit("named.txt", "named\n", "Named");
    named.tabs(PROPOSE).exit(3).says("git branch -m");
    named.sh("git branch -m JIRA-2 && tabs promote --pr").ok();
    assert_eq!(subjects(&origin(&lab), "main..JIRA-2"), ["Named"]);
    assert_eq!(subjects(&origin(&lab), "main..JIRA-1"), ["Their theirs.txt"]);
}

#[test]
fn commits_that_landed_only_here_are_not_pushed_along() {
    let lab = published();
    lab.commit("private.txt", "private\n", "Only here");
    let tab = lab.enter("amber");
    tab.commit("own.txt", "own\n", "Own");
    tab.tabs(PROPOSE).ok();
    assert_eq!(proposed(&lab), ["Own"]);
    assert!(lab.has("private.txt"));
}

#[test]
fn merged_work_counts_as_landed_and_its_numbers_as_used() {
    for (style, is_dead) in STYLES.into_iter().flat_map(|style| [(style, false), (style, true)]) {
        let lab = published();
        let (tab, other) = (lab.enter("amber"), colleague(&lab));
        tab.sh("for f in a b; do echo $f >$f && git add $f && git commit -qm \"STEP $(tabs step next) $f\"; done").ok();
        tab.tabs(PROPOSE).ok();
        if is_dead {
            tab.owner.kill();
            lab.tabs(&["gc", "--older-than", "0s"]).ok();
            assert!(tab.dir.exists(), "gc removed a tab whose work is not merged");
        }
        push_commit(&other, "main", "main.txt");
        merge(&other, style, "tabs/amber", "main");
        push_commit(&other, "main", "a");
        other.git(&["push", "-q", "origin", ":tabs/amber"]);

        if is_dead { lab.tabs(&["gc", "--older-than", "0s"]) } else { tab.tabs(&["leave"]) }.ok();
        assert!(!tab.dir.exists());
        assert_eq!(branches(&lab), ["main"], "{style}");
        let next = lab.enter("next");
        next.try_git(&["commit", "--allow-empty", "-m", "STEP 2 again"]).fails();
        assert_eq!(next.tabs(&["step", "next"]).ok().out, "3", "{style}");
    }
}

#[test]
fn work_after_the_merge_is_still_unlanded_and_goes_up_alone() {
    for style in STYLES {
        let (lab, tab) = pushed();
        tab.commit("own.txt", "later\n", "Later");
        merge(&colleague(&lab), style, "tabs/amber", "main");
        tab.tabs(&["leave"]).exit(3);
        assert_eq!(row(&lab, "amber")["ahead"], 1, "{style}");
        tab.tabs(PROPOSE).ok();
        assert_eq!(proposed(&lab), ["Later"], "{style}");
    }
}

#[test]
fn a_branch_that_is_deleted_unmerged_leaves_the_work_unlanded() {
    let (lab, tab) = pushed();
    origin(&lab).git(&["branch", "-D", "tabs/amber"]);
    tab.tabs(&["leave"]).exit(3);
    tab.owner.kill();
    lab.tabs(&["gc", "--older-than", "0s"]).ok();
    assert_eq!(tab.read("own.txt"), "own\n");
}

#[test]
fn without_the_remote_a_push_fails_and_the_rest_goes_on() {
    let (lab, tab) = pushed();
    lab.sh("mv ../origin.git ../away.git").ok();
    tab.commit("more.txt", "more\n", "More");
    tab.tabs(PROPOSE).exit(1).says("cannot fetch");
    tab.tabs(&["sync"]).ok().says("as last fetched");
    assert_eq!(row(&lab, "amber")["ahead"], 2);
    tab.tabs(&["leave"]).exit(3);
}

#[test]
fn a_pull_request_can_be_opened_by_its_ref_alone() {
    let lab = published();
    push_commit(&colleague(&lab), "theirs", "theirs.txt");
    origin(&lab).sh("git update-ref refs/pull/7/head theirs && git branch -D theirs").ok();
    lab.tabs(&["enter", "--pr", "8"]).fails().says("no pull request #8");
    let tab = lab.enter_with("review", &["--pr", "#7"]);
    assert!(tab.has("theirs.txt"));
    tab.tabs(PROPOSE).exit(3).says("cannot push");
    tab.tabs(&["leave"]).ok();
    assert_eq!(lab.git(&["branch", "-a", "--list", "*pr/*", "*kept*"]), "");
}
