//! A tab whose target is another tab's branch.

use super::{STYLES, branches, merge, origin, row, subjects};
use crate::lab::server::{colleague, published};
use crate::lab::{Lab, TABS, Tab};

/// Tab `upper` has a commit on top of the two of tab `lower`, and changes a line that those wrote.
fn stack(lab: &Lab) -> (Tab, Tab) {
    let lower = lab.enter("lower");
    lower.commit("api.txt", "1\n", "Lower 1");
    lower.commit("api.txt", "2\n", "Lower 2");
    let upper = lab.enter_with("upper", &["--onto", "tabs/lower"]);
    upper.commit("api.txt", "3\n", "Upper");
    (lower, upper)
}

#[test]
fn a_child_never_writes_into_its_parent() {
    let lab = Lab::new();
    let (lower, upper) = stack(&lab);
    let (main, parent) = (lab.head(), lower.head());
    for work in [&["promote"][..], &["promote", "--squash", "-m", "All"], &["promote", "-m", "One", "api.txt"]] {
        upper.tabs(work).exit(3).says("tab lower");
    }
    assert_eq!(upper.tabs(&["--json", "promote"]).exit(3).json()["parent"], "lower");
    assert_eq!((lab.head(), lower.head(), lower.read("api.txt")), (main, parent, "2\n".to_owned()));
    assert_eq!((row(&lab, "upper")["parent"].as_str(), row(&lab, "upper")["ahead"].as_u64()), (Some("lower"), Some(1)));
    lab.tabs(&["enter", "lower", "--pid", &lower.owner.pid(), "--onto", "tabs/upper"]).exit(2).says("stacked on it");
}

#[test]
fn a_child_syncs_with_its_parents_new_and_amended_commits() {
    let lab = Lab::new();
    let (lower, upper) = stack(&lab);
    lower.commit("more.txt", "first\n", "More");
    upper.tabs(&["sync"]).ok();
    lower.write("more.txt", "second\n");
    lower.git(&["commit", "-qa", "--amend", "-m", "More, amended"]);
    lab.commit("main.txt", "main\n", "On main");
    lower.tabs(&["sync"]).ok();
    upper.write("src/b.txt", "uncommitted\n");
    upper.tabs(&["sync"]).ok();
    assert_eq!(subjects(&upper, "main.."), ["Lower 1", "Lower 2", "More, amended", "Upper"]);
    assert_eq!(upper.read("src/b.txt"), "uncommitted\n");
}

#[test]
fn a_child_lands_only_its_own_commits_however_its_parent_landed() {
    for (by_tab, by_person, landed) in [
        ("tabs promote", ":", &["Lower 1", "Lower 2"][..]),
        ("tabs promote && tabs leave", ":", &["Lower 1", "Lower 2"]),
        ("tabs promote --squash -m Squashed", ":", &["Squashed"]),
        (":", "git merge -q --squash tabs/lower && git commit -qm Squashed", &["Squashed"]),
        (":", "git cherry-pick ..tabs/lower && tabs --tab lower leave", &["Lower 1", "Lower 2"]),
    ] {
        let lab = Lab::new();
        let (lower, upper) = stack(&lab);
        lab.commit("main.txt", "main\n", "On main");
        lower.sh(by_tab).ok();
        lab.sh(by_person).ok();
        assert_eq!(upper.json(&["promote"])["target"], "main");
        assert_eq!(
            subjects(&lab, "main"),
            [&["Start", "On main"], landed, &["Upper"]].concat(),
            "{by_tab} {by_person}"
        );
        upper.tabs(&["leave"]).ok();
    }
}

#[test]
fn a_child_of_a_parent_that_gave_up_does_not_land_the_parents_work() {
    let lab = Lab::new();
    let lower = lab.enter("lower");
    lower.commit("lower.txt", "lower\n", "Lower");
    let upper = lab.enter_with("upper", &["--onto", "tabs/lower"]);
    upper.commit("upper.txt", "upper\n", "Upper");
    lower.tabs(&["leave", "--force"]).ok().says("the target of tab upper is now main");
    upper.tabs(&["promote"]).ok();
    assert_eq!(subjects(&lab, "main"), ["Start", "Upper"]);
    assert_eq!(lab.git(&["log", "-1", "--format=%s", "--branches=tabs-kept/*"]), "Lower");
}

#[test]
fn a_stack_of_three_on_a_release_branch_lands_from_the_bottom() {
    let lab = Lab::new();
    lab.git(&["branch", "release"]);
    let mut tabs = Vec::new();
    for (id, onto) in [("a", "release"), ("b", "tabs/a"), ("c", "tabs/b")] {
        tabs.push(lab.enter_with(id, &["--onto", onto]));
        tabs.last().unwrap().commit("api.txt", id, id);
    }
    tabs[0].tabs(&["promote", "--squash", "-m", "A"]).ok();
    tabs[2].tabs(&["promote"]).exit(3).says("tab b");
    tabs[1].tabs(&["sync"]).ok();
    assert!(!tabs[2].tabs(&["sync"]).ok().err.contains("left out"));
    tabs[1..].iter().for_each(|tab| drop(tab.tabs(&["promote"]).ok()));
    tabs.iter().for_each(|tab| drop(tab.tabs(&["leave"]).ok()));
    assert_eq!(subjects(&lab, "main..release"), ["A", "b", "c"]);
    assert_eq!(branches(&lab), ["main", "release"]);
}

#[test]
fn a_parent_that_is_killed_as_it_lands_still_passes_its_child_on() {
    for point in ["land.swapped", "land.applied", "land.delivered"] {
        let lab = Lab::new();
        let (lower, upper) = stack(&lab);
        lower.cmd(TABS, &["promote", "--squash", "-m", "Squashed"]).kill_at(point);
        upper.tabs(&["promote"]).ok();
        assert_eq!(subjects(&lab, "main"), ["Start", "Squashed", "Upper"], "{point}");
    }
}

#[test]
fn undoing_a_parents_promote_or_leave_puts_the_stack_back() {
    for line in ["tabs promote && tabs undo", "tabs promote --squash -m Squashed && tabs undo"] {
        let lab = Lab::new();
        let (lower, upper) = stack(&lab);
        lower.sh(line).ok();
        upper.tabs(&["promote"]).exit(3).says("tab lower");
        lower.tabs(&["promote"]).ok();
        upper.tabs(&["promote"]).ok();
        assert_eq!(lab.read("api.txt"), "3\n");
    }
    let lab = Lab::new();
    let (lower, upper) = stack(&lab);
    lower.tabs(&["leave", "--force"]).ok();
    lab.tabs(&["undo"]).ok();
    upper.tabs(&["promote"]).exit(3).says("tab lower");
}

#[test]
fn a_child_follows_a_pushed_parent_into_main_whether_or_not_that_has_left() {
    for (style, has_left) in STYLES.into_iter().flat_map(|style| [(style, false), (style, true)]) {
        let lab = published();
        let (lower, upper) = stack(&lab);
        lower.tabs(&["promote", "--pr"]).ok();
        assert_eq!(upper.json(&["promote", "--pr"])["target"], "tabs/lower");
        if has_left {
            lower.tabs(&["leave"]).ok();
            upper.tabs(&["promote"]).exit(3).says("has not landed");
        }
        merge(&colleague(&lab), style, "tabs/lower", "main");
        assert_eq!(upper.json(&["promote", "--pr"])["target"], "main", "{style} {has_left}");
        assert_eq!(subjects(&origin(&lab), "main..tabs/upper"), ["Upper"], "{style} {has_left}");
    }
}
