//! Other people change a tab's pushed branch in ways that a plain commit does not cover.

use super::pushing::{PROPOSE, proposed, pushed};
use super::{merge, origin, push_commit, subjects};
use crate::lab::Lab;
use crate::lab::server::colleague;

/// Runs a line on the pushed branch in another clone, and pushes the result.
fn review(lab: &Lab, line: &str) {
    let start = "export GIT_COMMITTER_NAME=Reviewer; git fetch -q && git checkout -q --detach origin/tabs/amber";
    colleague(lab).sh(&format!("{start} && {line} && git push -qf origin HEAD:tabs/amber")).ok();
}

const MERGE_WITH_FIX: &str =
    "git merge -q --no-commit origin/main && echo fix >fix && git add fix && git commit -qm Adapt";

fn has_fix(lab: &Lab) -> bool {
    origin(lab).try_git(&["cat-file", "-e", "tabs/amber:fix"]).code == Some(0)
}

#[test]
fn an_amend_or_a_change_in_a_merge_is_not_pushed_over() {
    for (theirs, ours) in [
        ("echo fix >fix && git add fix && git commit -q --amend --no-edit", "tabs undo"),
        (MERGE_WITH_FIX, "git rebase -qf origin/main"),
    ] {
        let (lab, tab) = pushed();
        push_commit(&colleague(&lab), "main", "main.txt");
        review(&lab, theirs);
        tab.sh(&format!("tabs sync && {ours}")).ok();
        tab.commit("more.txt", "more\n", "More");
        tab.sh(tab.tabs(PROPOSE).exit(3).hint_after("promote again: ")).ok();
        tab.tabs(PROPOSE).ok();
        assert!(has_fix(&lab) && proposed(&lab).contains(&"More".to_owned()), "{theirs}");
    }
}

#[test]
fn a_sync_that_conflicts_does_not_rebase_away_a_change_in_a_merge() {
    let (lab, tab) = pushed();
    push_commit(&colleague(&lab), "main", "main.txt");
    review(&lab, MERGE_WITH_FIX);
    push_commit(&colleague(&lab), "main", "own.txt");
    tab.sh(tab.tabs(&["sync"]).exit(6).hint_after("and run: ")).fails();
    tab.sh("echo both >own.txt && git commit -qam Resolve && tabs promote --pr").ok();
    assert!(has_fix(&lab));
}

#[test]
fn after_a_merge_of_the_target_a_sync_keeps_the_first_parents() {
    let (lab, tab) = pushed();
    push_commit(&colleague(&lab), "main", "one.txt");
    review(&lab, "git merge -q -m Update origin/main");
    push_commit(&colleague(&lab), "main", "two.txt");
    tab.sh("tabs sync && tabs promote --pr").ok();
    let line = origin(&lab).git(&["log", "--first-parent", "--format=%s", "tabs/amber"]);
    assert_eq!(line, "Merge origin/main into tabs/amber\nUpdate\nOwn\nStart");
}

#[test]
fn a_plain_rebase_or_merge_by_someone_else_may_be_replaced() {
    for theirs in ["git rebase -q origin/main", "git merge -q -m Update origin/main"] {
        for ours in ["tabs sync && git rebase -qf origin/main", ":"] {
            let (lab, tab) = pushed();
            push_commit(&colleague(&lab), "main", "main.txt");
            if ours == ":" {
                tab.tabs(&["sync"]).ok();
            }
            review(&lab, theirs);
            tab.sh(&format!("{ours} && echo new >own.txt && git commit -qa --amend --no-edit")).ok();
            tab.sh("tabs sync && tabs promote --pr").ok();
            assert_eq!(proposed(&lab), ["Own"], "{theirs}, {ours}");
            assert_eq!(origin(&lab).git(&["show", "tabs/amber:own.txt"]), "new");
        }
    }
}

#[test]
fn a_squash_may_hold_a_reviewers_changes() {
    let (lab, tab) = pushed();
    push_commit(&colleague(&lab), "tabs/amber", "fix");
    tab.sh("tabs sync && tabs promote --pr --squash -m One").ok();
    assert!(has_fix(&lab) && proposed(&lab) == ["One"]);
}

#[test]
fn the_branch_is_free_once_a_reviewers_commit_has_been_merged_with_it() {
    let (lab, tab) = pushed();
    push_commit(&colleague(&lab), "tabs/amber", "fix");
    tab.tabs(&["sync"]).ok();
    merge(&colleague(&lab), "squash", "tabs/amber", "main");
    tab.tabs(&["sync"]).ok();
    tab.commit("more.txt", "more\n", "More");
    tab.tabs(PROPOSE).ok();
    assert_eq!(subjects(&origin(&lab), "tabs/amber"), ["Start", "Squashed", "More"]);
}

#[test]
fn a_reviewers_amend_may_be_amended_again() {
    let (lab, tab) = pushed();
    review(&lab, "echo theirs >>own.txt && git commit -qa --amend --no-edit");
    tab.sh("tabs sync && echo last >>own.txt && git commit -qa --amend --no-edit && tabs promote --pr").ok();
    assert_eq!(origin(&lab).git(&["show", "tabs/amber:own.txt"]), "own\ntheirs\nlast");
}

#[test]
fn a_reviewers_rewrite_does_not_pass_for_a_plain_rebase() {
    for theirs in ["git rebase -q --onto HEAD~2 HEAD~1", "git commit -q --amend -m Last -m Because"] {
        let (lab, tab) = pushed();
        tab.commit("secret.txt", "secret\n", "Secret");
        tab.commit("last.txt", "last\n", "Last");
        tab.tabs(PROPOSE).ok();
        review(&lab, theirs);
        tab.sh("echo more >>last.txt && git commit -qa --amend --no-edit").ok();
        tab.tabs(&["sync"]).exit(6);
        tab.tabs(PROPOSE).exit(3);
    }
}

#[test]
fn a_merge_that_resolved_a_conflict_is_not_rebased_away() {
    let (lab, tab) = pushed();
    push_commit(&colleague(&lab), "main", "own.txt");
    review(&lab, "{ git merge -q origin/main; echo both >own.txt; } && git commit -qam Resolve");
    colleague(&lab).sh("git pull -q && echo again >own.txt && git commit -qam Again && git push -q").ok();
    tab.tabs(&["sync"]).exit(6).says("git merge origin/main");
    assert_eq!(tab.read("own.txt"), "both\n");
}
