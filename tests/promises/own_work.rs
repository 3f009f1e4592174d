//! A promote lands the tab's own work and nothing else.

use super::{on_main, tab_with_work};
use crate::lab::{Lab, Place};
use crate::promote::lines;

fn subjects(place: &Place, range: &str) -> Vec<String> {
    place.git(&["log", "--reverse", "--topo-order", "--format=%s", range]).lines().map(str::to_owned).collect()
}

fn take_off_main(lab: &Lab) {
    lab.tabs(&["guard", "allow", "--reason", "bad", "--", "git", "reset", "--hard", "HEAD~"]).ok();
}

/// Makes the tab's record as 0.2.0 wrote it.
fn forget_base(lab: &Lab, id: &str) {
    let name = format!("refs/tabs/tabs/{id}");
    let mut record: serde_json::Value = serde_json::from_str(&lab.git(&["cat-file", "-p", &name])).unwrap();
    assert!(record.as_object_mut().unwrap().remove("base").unwrap().is_string());
    let blob = lab.cmd("git", &["hash-object", "-w", "--stdin"]).stdin(record.to_string()).run().ok().out;
    lab.git(&["update-ref", &name, &blob]);
}

#[test]
fn a_commit_taken_off_the_shared_branch_does_not_come_back() {
    let ways = ["enter", "enter-old", "enter-no-reflog", "tabs sync", "git rebase main", "git merge main"];
    let landings =
        ["tabs promote", "tabs sync && tabs promote", "tabs promote --squash -m Good", "tabs promote -m Good good"];
    for (number, way) in ways.into_iter().enumerate() {
        for landing in [landings[number % 4], landings[(number + 2) % 4]] {
            let lab = Lab::new();
            let early = (!way.starts_with("enter")).then(|| lab.enter("birch"));
            lab.commit("bad", "bad\n", "Bad");
            let birch = early.inspect(|birch| drop(birch.sh(way).ok())).unwrap_or_else(|| lab.enter("birch"));
            take_off_main(&lab);
            if way == "enter-old" {
                forget_base(&lab, "birch");
            }
            if way.starts_with("enter-") {
                lab.sh("rm .git/logs/refs/heads/main").ok();
            }
            assert_eq!(lab.json(&["status"])["tabs"][0]["ahead"], 0, "{way}");
            birch.commit("good", "good\n", "Good");
            birch.sh(landing).ok();
            assert_eq!(subjects(&lab, "main"), ["Start", "Good"], "{way}, {landing}");
            assert!(!on_main(&lab, "bad") && on_main(&lab, "good"), "{way}, {landing}");
            lab.assert_sound();
        }
    }
}

#[test]
fn a_tabs_own_commit_that_was_taken_off_lands_again_only_when_asked() {
    for behind in [false, true] {
        let lab = Lab::new();
        let amber = tab_with_work(&lab, "amber");
        if behind {
            // An edit in the way keeps the tab on its original commit.
            lab.commit("README.md", "theirs\n", "Theirs");
            amber.write("README.md", "mine\n");
        }
        assert_eq!(amber.json(&["promote"])["behind"].is_null(), !behind);
        take_off_main(&lab);
        amber.git(&["restore", "README.md"]);
        let ran = amber.tabs(&["promote"]).ok().says("taken off main").says("Add amber");
        assert!(!on_main(&lab, "amber"));
        amber.sh(ran.hint_after("first run:")).ok();
        amber.tabs(&["promote"]).ok();
        assert!(on_main(&lab, "amber"));
    }
}

#[test]
fn an_amended_commit_keeps_its_new_form() {
    for amend in [
        "git commit --amend -m Better",
        "echo fixed >wrong && git commit --amend -a --no-edit",
        "git rm -q wrong && git commit --amend --no-edit",
    ] {
        let lab = Lab::new();
        lab.write("right", "right\n");
        lab.commit("wrong", "wrong\n", "Theirs");
        let (amber, idle) = (tab_with_work(&lab, "amber"), lab.enter("idle"));
        lab.sh(amend).ok();
        let amended = lab.head();
        assert!(!amber.tabs(&["promote"]).ok().err.contains("left out"));
        assert_eq!(
            (lab.git(&["rev-parse", "main~"]), lab.git(&["diff", "--name-only", &amended])),
            (amended, "amber".to_owned())
        );
        assert_eq!(amber.head(), lab.head());
        idle.tabs(&["leave"]).ok();
    }
}

#[test]
fn a_squash_after_a_merge_leaves_out_what_was_taken_off() {
    let lab = Lab::new();
    lab.commit("bad", "bad\n", "Bad");
    let amber = tab_with_work(&lab, "amber");
    take_off_main(&lab);
    lab.commit("newer", "newer\n", "Newer");
    amber.sh("git merge --no-commit main && echo merged >>amber && git commit -a --no-edit").ok();
    let refused = amber.tabs(&["promote"]).exit(3);
    amber.sh(refused.hint_after("as one commit:")).ok();
    assert_eq!(lab.git(&["show", "--name-only", "--format=", "main"]), "amber");
}

/// `origin/main` is two commits ahead of the shared branch.
fn lab_behind_origin() -> Lab {
    let lab = Lab::new();
    lab.sh(
        "git clone -q --bare . ~/origin.git && git remote add origin ~/origin.git && git clone -q ~/origin.git ~/other",
    )
    .ok();
    let other = lab.at("../other");
    other.commit("up", "1\n", "Upstream one");
    other.commit("up", "2\n", "Upstream two");
    other.git(&["push", "-q"]);
    lab.git(&["fetch", "-q"]);
    lab
}

#[test]
fn the_remotes_commits_are_neither_squashed_nor_copied() {
    for diverged in [false, true] {
        for (take, land) in [
            ("rebase", "tabs promote --squash -m Mine"),
            ("merge", "tabs promote --squash -m Mine"),
            ("rebase", "tabs promote"),
            ("rebase", "tabs sync && tabs promote"),
        ] {
            let lab = lab_behind_origin();
            let amber = tab_with_work(&lab, "amber");
            amber.git(&[take, "origin/main"]);
            if diverged {
                lab.commit("local", "local\n", "Local");
            }
            amber.sh(land).ok();
            let case = format!("{take}, {land}, {diverged}");
            assert_eq!(lab.git(&["rev-list", "main..origin/main"]), "", "{case}");
            assert_eq!(
                subjects(&lab, "main").iter().filter(|subject| subject.starts_with("Upstream")).count(),
                2,
                "{case}"
            );
            assert_eq!(lab.git(&["show", "--name-only", "--format=", "main"]), "amber", "{case}");
            lab.assert_sound();
        }
    }
}

#[test]
fn a_conflict_with_the_remotes_commits_has_a_way_on() {
    let lab = lab_behind_origin();
    let amber = tab_with_work(&lab, "amber");
    amber.git(&["rebase", "origin/main"]);
    lab.commit("up", "local\n", "Local");
    amber.tabs(&["promote", "--squash", "-m", "Mine"]).exit(6).says("run `git merge main`");
    amber.sh("git merge main; echo both >up && git commit -am Merge && tabs promote").ok();
    assert_eq!((lab.read("up").as_str(), lab.git(&["rev-list", "main..origin/main"]).as_str()), ("both\n", ""));
}

#[test]
fn a_silent_revert_is_refused_and_its_hint_keeps_both_sides() {
    let cases = [
        ("git reset --soft main && git commit -m All", "tabs promote"),
        ("git reset main && git add -A && git commit -m All", "tabs promote --squash -m All"),
        ("git update-ref HEAD main && git commit -m All && git commit --allow-empty -m More", "tabs promote"),
        ("git reset --soft main && git commit -m All && tabs --tab later promote && tabs sync", "tabs promote"),
        ("git reset --soft main && git commit -m All && rm $(git rev-parse --git-dir)/logs/HEAD", "tabs promote"),
        ("git reset main", "tabs promote -m All ."),
        (
            "git reset --hard main && git reset --hard ORIG_HEAD && git reset --soft main && git commit -m All",
            "tabs promote",
        ),
        ("git reset main && git commit --allow-empty -m One && tabs promote && git commit -am All", "tabs promote"),
    ];
    for (squash, land) in cases {
        let lab = Lab::new();
        let (amber, _later) = (lab.enter("amber"), tab_with_work(&lab, "later"));
        amber.commit("src/a.txt", &lines(&[(9, "mine")]), "Mine");
        lab.write("src/a.txt", lines(&[(1, "theirs")]));
        lab.commit("peer", "peer\n", "Theirs");
        amber.sh(squash).ok();
        let (tip, refused) = (lab.head(), amber.sh(&format!("{land} --json")).exit(3));
        assert_eq!(
            (refused.json()["paths"].clone(), lab.head()),
            (serde_json::json!(["peer", "src/a.txt"]), tip),
            "{squash}"
        );
        amber.sh(refused.hint_after("promote again:")).ok();
        amber.sh(land).ok();
        assert_eq!(
            [lab.read("src/a.txt"), lab.read("peer")],
            [lines(&[(1, "theirs"), (9, "mine")]), "peer\n".to_owned()]
        );
    }
}

#[test]
fn a_silent_revert_is_seen_where_both_changed_the_same_line() {
    let lab = Lab::new();
    let amber = lab.enter("amber");
    amber.commit("src/b.txt", "mine\n", "Mine");
    lab.commit("src/b.txt", "theirs\n", "Theirs");
    amber.sh("git reset --soft main && git commit -m All && tabs promote").exit(3).says("src/b.txt");
}

#[test]
fn what_a_tab_undoes_on_purpose_lands() {
    let ways = [
        "tabs sync && git revert --no-edit HEAD",
        "git reset --hard main && git revert --no-edit HEAD",
        "git reset --soft main && git commit -m 'REVERT: not wanted'",
        "git rebase main && git rm -q peer && git commit -m Drop",
        "git merge main && git rm -q peer && git commit -m Drop",
        "tabs sync && git commit --allow-empty -m One && git reset --soft main && git rm -q peer && git commit -m Drop",
        "git reset --hard main && git commit --allow-empty -m One && tabs promote && git rm -q peer && git commit -m Drop",
        "git reset --hard main && git rm -q peer && git commit -m Drop",
        "git reset main && git restore . && git commit --allow-empty -m One && tabs promote && git rm -q peer && git commit -m Drop",
        "git reset --hard main && echo other >peer && git commit -am Change",
    ];
    for way in ways {
        let lab = Lab::new();
        let amber = lab.enter("amber");
        lab.commit("peer", "peer\n", "Theirs");
        amber.sh(&format!("{way} && tabs promote")).ok();
        assert_ne!(lab.sh("cat peer").out, "peer", "{way}");
    }
}

#[test]
fn a_branch_that_the_tab_only_checked_out_is_neither_moved_nor_landed() {
    for switch in [
        "git switch stable",
        "git switch -c hotfix stable",
        "git switch stable && git switch -c hotfix",
        "git switch --detach stable",
    ] {
        let lab = Lab::new();
        lab.sh(
            "git switch -qc stable && echo old >backport && git add . && git commit -qm Backport && git switch -q main",
        )
        .ok();
        lab.commit("unreleased", "new\n", "Unreleased");
        let amber = lab.enter("amber");
        amber.sh(switch).ok();
        amber.commit("fix", "fix\n", "Fix");
        let before = amber.head();
        amber.tabs(&["promote"]).ok().says("only checked that out").says("stays behind");
        amber.tabs(&["sync"]).exit(3);
        assert_eq!(
            (amber.head(), subjects(&lab, "main")),
            (before, ["Start", "Unreleased", "Fix"].map(String::from).into()),
            "{switch}"
        );
    }
}

#[test]
fn the_hints_on_another_branch_lead_back() {
    let lab = Lab::new();
    lab.sh("git switch -qc idea && echo idea >idea && git add . && git commit -qm Idea && git switch -q main").ok();
    let amber = lab.enter("amber");
    amber.git(&["switch", "idea"]);
    amber.sh(amber.tabs(&["sync"]).exit(3).hint_after("run:")).ok();
    amber.git(&["switch", "idea"]);
    amber.sh(amber.tabs(&["promote"]).exit(3).hint_after("make it the tab's:")).ok();
    amber.tabs(&["promote"]).ok();
    assert!(on_main(&lab, "idea"));
    amber.git(&["switch", "--detach"]);
    amber.sh(amber.tabs(&["sync"]).exit(3).hint_after("on one:")).ok();
    amber.tabs(&["sync"]).ok();
}

#[test]
fn a_branch_that_the_tab_made_follows_as_its_own_does() {
    for switch in [
        "git switch -c feature",
        "git branch feature && git switch feature",
        "git branch -m feature",
        "git switch -c feature main && git merge tabs/amber",
        "git switch -c one && git switch -c feature",
    ] {
        let lab = Lab::new();
        let amber = tab_with_work(&lab, "amber");
        amber.sh(switch).ok();
        amber.commit("more", "more\n", "More");
        lab.commit("theirs", "theirs\n", "Theirs");
        assert_eq!(amber.json(&["promote"])["commits"], 2, "{switch}");
        assert_eq!(lab.git(&["rev-parse", "feature"]), lab.head(), "{switch}");
    }
}

#[test]
fn promote_refuses_to_guess_between_the_folder_and_the_ancestry() {
    let lab = Lab::new();
    let _two = tab_with_work(&lab, "two");
    let start = "cd $(tabs enter one --pid $$) && echo 1 >one && git add one && git commit -qm One && cd ../two";
    let refused = lab.sh(&format!("{start} && tabs promote; echo $?")).says("folder of tab two").says("from tab one");
    assert_eq!((refused.out.as_str(), subjects(&lab, "main").len()), ("3", 1));
    let again = "tabs enter one --pid $$ && cd ../repo.tabs/two";
    lab.sh(&format!("{again} && {}; exit $?", refused.hint_after("work, run:"))).ok();
    assert!(on_main(&lab, "two") && !on_main(&lab, "one"));
    lab.sh(&format!("{again} && TABS_ID=one tabs promote; exit $?")).ok();
    assert!(on_main(&lab, "one"));
}

#[test]
fn commits_that_a_person_only_tried_on_the_shared_branch_are_still_the_tabs() {
    let lab = Lab::new();
    let amber = tab_with_work(&lab, "amber");
    lab.git(&["merge", "tabs/amber"]);
    take_off_main(&lab);
    amber.tabs(&["leave"]).exit(3).says("unlanded commits");
    amber.tabs(&["promote"]).ok();
    assert!(on_main(&lab, "amber"));
}

#[test]
fn a_commit_that_the_tab_pushed_lands_though_the_one_below_it_was_amended() {
    let lab = Lab::new();
    lab.sh("git clone -q --bare . ~/origin.git && git remote add origin ~/origin.git").ok();
    lab.commit("wrong", "wrong\n", "Theirs");
    let amber = tab_with_work(&lab, "amber");
    lab.sh("git mv wrong right && git commit --amend --no-edit").ok();
    amber.sh("git push -q origin HEAD:main && tabs promote").ok();
    assert_eq!(subjects(&lab, "main"), ["Start", "Theirs", "Add amber"]);
    assert!(!on_main(&lab, "wrong"));
}

#[test]
fn commits_that_were_left_out_land_once_the_tab_merges_them() {
    let lab = Lab::new();
    lab.sh("git switch -qc idea && echo idea >idea && git add . && git commit -qm Idea && git switch -q main").ok();
    let amber = lab.enter("amber");
    amber.git(&["switch", "idea"]);
    amber.commit("fix", "fix\n", "Fix");
    amber.sh("tabs promote && git switch tabs/amber && git merge idea && tabs promote").ok();
    assert_eq!(subjects(&lab, "main"), ["Start", "Fix", "Idea"]);
}

#[test]
fn a_tab_that_merged_the_shared_branch_goes_on_after_that_is_rebased() {
    for conflicts in [false, true] {
        let lab = lab_behind_origin();
        let amber = tab_with_work(&lab, "amber");
        lab.commit("local", "local\n", "Local");
        amber.git(&["merge", "--no-edit", "main"]);
        lab.tabs(&["guard", "allow", "--reason", "pull", "--", "git", "rebase", "origin/main"]).ok();
        if conflicts {
            lab.commit("amber", "theirs\n", "Clash");
            amber.tabs(&["promote"]).exit(6).says("run `tabs sync`");
            amber.tabs(&["sync"]).exit(6);
            amber.sh("echo both >amber && git add amber && git rebase --continue").ok();
        }
        amber.tabs(&["promote"]).ok();
        let mut landed = subjects(&lab, "origin/main..main");
        landed.retain(|subject| subject != "Clash");
        assert_eq!(landed, ["Local", "Add amber"]);
    }
}
