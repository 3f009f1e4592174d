//! A tab's branch that its user has brought, renamed or replaced.

use super::pushing::PROPOSE;
use super::{branches, merge, origin, row, subjects};
use crate::lab::server::{colleague, published};
use crate::lab::{Lab, Tab};

fn enter_and_commit(lab: &Lab, id: &str, flags: &[&str]) -> Tab {
    let tab = lab.enter_with(id, flags);
    tab.commit(&format!("{id}.txt"), id, id);
    tab
}

#[test]
fn commits_that_were_moved_off_main_are_their_branchs_own() {
    for (promote, landed) in [("tabs promote", "main"), ("tabs sync && tabs promote --pr", "origin/feature")] {
        let lab = published();
        lab.commit("one.txt", "one\n", "One");
        lab.commit("two.txt", "two\n", "Two");
        lab.sh("git branch feature && git reset -q --hard origin/main").ok();
        lab.enter_with("amber", &["--branch", "feature"]).sh(promote).ok();
        assert_eq!(subjects(&lab, landed), ["Start", "One", "Two"], "{promote}");
        assert_eq!(subjects(&lab, "feature"), ["Start", "One", "Two"], "{promote}");
    }
}

#[test]
fn a_brought_branch_does_not_land_what_main_has_amended() {
    let lab = Lab::new();
    lab.commit("main.txt", "first\n", "On main");
    lab.sh("git branch feature && echo second >main.txt && git commit -qa --amend -m Reworded").ok();
    enter_and_commit(&lab, "amber", &["--branch", "feature"]).tabs(&["promote"]).ok();
    assert_eq!((subjects(&lab, "main").len(), lab.read("main.txt")), (3, "second\n".to_owned()));
}

#[test]
fn a_template_does_not_pick_up_an_old_branch() {
    let lab = Lab::new();
    lab.sh("git config tabs.branch 'feature/{id}' && git switch -qc feature/login").ok();
    lab.commit("old.txt", "old\n", "Old");
    lab.git(&["switch", "-q", "main"]);
    lab.tabs(&["enter", "login"]).exit(3).says("--branch feature/login");
    assert!(lab.enter_with("login", &["--branch", "feature/login"]).has("old.txt"));
}

#[test]
fn a_second_branch_never_takes_the_place_of_a_pushed_one() {
    for start in ["main", "HEAD"] {
        let lab = published();
        let tab = enter_and_commit(&lab, "amber", &[]);
        tab.sh(&format!("tabs promote --pr && git switch -qc second {start}")).ok();
        tab.commit("second.txt", "second\n", "Second");
        tab.tabs(PROPOSE).exit(3).says("tabs enter --branch second");
        assert_eq!(subjects(&origin(&lab), "main..tabs/amber"), ["amber"]);

        merge(&colleague(&lab), "squash", "tabs/amber", "main");
        tab.tabs(PROPOSE).ok();
        assert_eq!(subjects(&origin(&lab), "main..second"), ["Second"], "{start}");
        assert_eq!(subjects(&origin(&lab), "main..tabs/amber"), ["amber"]);
    }
}

#[test]
fn a_branch_that_is_made_before_the_first_push_becomes_the_tabs() {
    let lab = published();
    let tab = enter_and_commit(&lab, "amber", &[]);
    tab.sh("git switch -qc fix && tabs promote --pr").ok();
    assert_eq!((branches(&lab), branches(&origin(&lab))), (vec!["fix".into(), "main".into()], branches(&lab)));
    merge(&colleague(&lab), "squash", "fix", "main");
    tab.tabs(&["leave"]).ok();
    assert_eq!(branches(&lab), ["main"]);
}

#[test]
fn a_stack_holds_when_its_parents_branch_gets_another_name() {
    for (before, onto, after) in [
        ("git branch -m feature", "feature", ":"),
        ("git switch -qc feature", "feature", ":"),
        (":", "tabs/lower", "git branch -m feature"),
    ] {
        let lab = Lab::new();
        let lower = enter_and_commit(&lab, "lower", &[]);
        lower.sh(before).ok();
        let upper = enter_and_commit(&lab, "upper", &["--onto", onto]);
        lower.sh(after).ok();
        lower.commit("more.txt", "more\n", "More");
        upper.tabs(&["sync"]).ok();
        upper.tabs(&["promote"]).exit(3).says("tab lower");
        assert!(upper.has("more.txt") && !lower.has("upper.txt"));
        lower.sh("tabs promote --squash -m Squashed && tabs leave").ok();
        upper.tabs(&["promote"]).ok();
        assert_eq!(subjects(&lab, "main"), ["Start", "Squashed", "upper"], "{before} {after}");
        assert!(branches(&lab).contains(&"feature".to_owned()));
    }
}

#[test]
fn a_childs_branch_keeps_nothing_of_its_parent_under_any_name() {
    for line in ["git branch -m child", "git switch -qc child", "git push -q origin HEAD"] {
        let lab = published();
        let lower = enter_and_commit(&lab, "lower", &[]);
        let upper = enter_and_commit(&lab, "upper", &["--onto", "tabs/lower"]);
        upper.sh(line).ok();
        lower.tabs(&["leave"]).exit(3).says("unlanded commits");
    }
}

#[test]
fn work_for_a_users_branch_stays_for_it_when_another_tab_has_had_that() {
    for own in [&[][..], &["On release"]] {
        let lab = Lab::new();
        lab.git(&["branch", "release"]);
        lab.commit("new.txt", "new\n", "After the release");
        let (main, holder) = (lab.head(), lab.enter_with("holder", &["--branch", "release"]));
        own.iter().for_each(|subject| holder.commit("release.txt", "release\n", subject));
        let fix = enter_and_commit(&lab, "fix", &["--onto", "release"]);
        fix.tabs(&["promote"]).exit(3).says("tab holder");
        holder.tabs(&["leave"]).ok();
        fix.tabs(&["promote"]).ok();
        assert_eq!(subjects(&lab, "main..release"), [own, &["fix"]].concat());
        assert_eq!(lab.head(), main);
    }
}

#[test]
fn a_child_that_comes_back_is_where_its_parent_would_have_left_it() {
    for (line, target) in [
        ("tabs promote --squash -m Squashed && tabs leave", "release"),
        ("tabs promote && tabs leave", "release"),
        ("tabs leave", "feature"),
        ("git branch -m renamed", "renamed"),
    ] {
        let lab = Lab::new();
        lab.sh("git branch release && git branch feature").ok();
        let lower = enter_and_commit(&lab, "lower", &["--branch", "feature", "--onto", "release"]);
        enter_and_commit(&lab, "upper", &["--onto", "feature"]).tabs(&["leave", "--force"]).ok();
        let log = lab.json(&["log"]);
        let left = log["events"].as_array().unwrap().iter().find(|it| it["kind"] == "leave").unwrap();
        lower.sh(line).ok();
        lab.tabs(&["undo", left["id"].as_str().unwrap()]).ok();
        let row = row(&lab, "upper");
        assert_eq!((row["target"].as_str(), row["ahead"].as_u64()), (Some(target), Some(1)), "{line}");
    }
}

#[test]
fn a_tab_that_comes_back_knows_what_it_wrote() {
    let lab = published();
    let tab = enter_and_commit(&lab, "amber", &[]);
    tab.sh("tabs promote --pr && tabs leave").ok();
    lab.tabs(&["undo"]).ok();
    assert_eq!(branches(&lab), ["main", "tabs/amber"]);
    tab.tabs(&["leave"]).ok().says("tabs-kept/");
}

#[test]
fn a_target_that_tracks_main_is_not_pushed_there() {
    let lab = published();
    lab.git(&["branch", "feature", "origin/main"]);
    enter_and_commit(&lab, "amber", &["--onto", "feature"]).tabs(&["promote", "--push"]).ok();
    assert_eq!(subjects(&origin(&lab), "main..feature"), ["amber"]);
    assert_eq!(subjects(&origin(&lab), "main"), ["Start"]);
}

#[test]
fn a_parent_that_has_left_can_be_taken_up_again_from_the_remote_or_a_fork() {
    for remote in ["origin", "fork"] {
        let lab = published();
        lab.sh("git init -q --bare ../fork.git && git remote add fork ~/fork.git").ok();
        lab.git(&["config", "remote.pushDefault", remote]);
        let lower = enter_and_commit(&lab, "lower", &[]);
        let upper = enter_and_commit(&lab, "upper", &["--onto", "tabs/lower"]);
        lower.sh("tabs promote --pr && tabs leave").ok();
        upper.tabs(&["sync"]).ok();
        upper.tabs(&["promote"]).exit(3).says(&format!("{remote}/tabs/lower"));

        enter_and_commit(&lab, "again", &["--branch", "tabs/lower"]).tabs(PROPOSE).ok();
        upper.tabs(&["sync"]).ok();
        assert_eq!(subjects(&upper, "main.."), ["lower", "again", "upper"], "{remote}");
        assert_eq!(row(&lab, "upper")["ahead"], 1);
    }
}

#[test]
fn a_second_branch_is_not_taken_for_the_first_one_renamed() {
    for line in
        ["git switch -qc second main && git branch -qD tabs/amber", "git branch -m first && git switch -qc second main"]
    {
        let lab = published();
        let tab = enter_and_commit(&lab, "amber", &[]);
        tab.sh(&format!("tabs promote --pr && {line}")).ok();
        tab.commit("second.txt", "second\n", "Second");
        tab.tabs(PROPOSE).exit(3).says("has not landed");
        assert_eq!(subjects(&origin(&lab), "main..tabs/amber"), ["amber"]);
    }
}

#[test]
fn a_child_waits_for_its_parents_own_branch_and_no_longer() {
    let lab = Lab::new();
    let lower = enter_and_commit(&lab, "lower", &["--branch", "first"]);
    let upper = enter_and_commit(&lab, "upper", &["--onto", "first"]);
    lower.sh("git branch -m feature && git switch -qc hotfix main").ok();
    lower.commit("hotfix.txt", "hotfix\n", "Hotfix");
    lower.tabs(&["promote"]).ok();
    upper.tabs(&["promote"]).exit(3).says("tab lower");
    lower.sh("git switch -q feature && tabs promote").ok();
    upper.tabs(&["promote"]).ok();
    enter_and_commit(&lab, "late", &["--onto", "feature"]).tabs(&["promote"]).ok();
    assert_eq!(subjects(&lab, "main"), ["Start", "Hotfix", "lower", "upper", "late"]);
}

#[test]
fn a_branch_from_local_main_does_not_push_what_other_tabs_landed_there() {
    let lab = published();
    enter_and_commit(&lab, "other", &[]).tabs(&["promote"]).ok();
    lab.git(&["branch", "feature"]);
    enter_and_commit(&lab, "amber", &["--branch", "feature"]).tabs(PROPOSE).ok();
    assert_eq!(subjects(&origin(&lab), "main..feature"), ["amber"]);
}

#[test]
fn an_undo_from_before_a_rename_says_how_to_get_there() {
    let lab = Lab::new();
    let tab = enter_and_commit(&lab, "amber", &[]);
    lab.commit("main.txt", "main\n", "On main");
    tab.sh("tabs sync && git branch -m feature").ok();
    tab.sh(tab.tabs(&["undo"]).exit(3).hint_after("name it back: ")).ok();
    tab.tabs(&["undo"]).ok();
    assert!(!tab.has("main.txt"));
}
