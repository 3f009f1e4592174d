//! Hints that are commands, run as they are printed.

use super::{on_main, tab_with_work};
use crate::lab::{Lab, Owner, TABS};
use crate::promote::lines;

#[test]
fn an_unfinished_command_in_the_shared_tree_shows_and_can_be_finished_from_a_tab() {
    for (command, start) in [
        ("rebase", "git rebase side"),
        ("merge", "git merge side"),
        ("cherry-pick", "git cherry-pick side"),
        ("bisect", "git bisect start"),
    ] {
        let lab = Lab::new();
        lab.sh("git switch -qc side && echo side >README.md && git commit -qam Side && git switch -q main").ok();
        lab.commit("README.md", "main\n", "Main");
        lab.tabs(&["init"]).ok();
        lab.sh(&format!("{start} || {{ echo both >README.md && git add README.md; }}")).ok();
        let amber = tab_with_work(&lab, "amber");
        assert_eq!(lab.json(&["status"])["unfinished"], command);
        assert!(lab.tabs(&["status"]).ok().out.contains(&format!("a {command} in the shared tree")));
        amber.sh(amber.tabs(&["promote"]).exit(3).hint_after("finish it first:")).ok();
        amber.tabs(&["promote"]).ok();
        assert_eq!(lab.read("README.md"), if command == "bisect" { "main\n" } else { "both\n" });
        assert!(on_main(&lab, "amber"));
    }
}

#[test]
fn a_detached_worktree_gets_back_on_its_branch_with_the_commits_of_both() {
    let lab = Lab::new();
    let amber = tab_with_work(&lab, "amber");
    amber.git(&["switch", "--detach", "HEAD~"]);
    amber.commit("detached", "detached\n", "Detached");
    amber.sh(amber.tabs(&["sync"]).exit(3).hint_after("on one:")).ok();
    amber.tabs(&["promote"]).ok();
    assert!(on_main(&lab, "amber") && on_main(&lab, "detached"));
}

#[test]
fn another_branch_can_be_moved_by_hand() {
    let lab = Lab::new();
    lab.git(&["branch", "idea"]);
    let amber = lab.enter("amber");
    lab.commit("newer", "newer\n", "Newer");
    amber.git(&["switch", "idea"]);
    amber.sh(amber.tabs(&["sync"]).exit(3).hint_after("all the same:")).ok();
    assert_eq!(lab.git(&["rev-parse", "idea"]), lab.head());
}

#[test]
fn edits_that_a_sync_could_not_put_back_come_back_by_its_hint() {
    let lab = Lab::new();
    let amber = lab.enter("amber");
    lab.commit("src/a.txt", &lines(&[(1, "theirs")]), "Theirs");
    amber.write("src/a.txt", lines(&[(9, "mine")]));
    lab.write_executable(".git/hooks/post-checkout", "#!/bin/sh\n: >\"$(git rev-parse --git-path index.lock)\"\n");
    let failed = amber.tabs(&["sync"]).exit(1).says("waiting for");
    lab.sh("rm .git/worktrees/amber/index.lock").ok();
    amber.sh(failed.hint_after("then run:")).ok();
    assert_eq!(amber.read("src/a.txt"), lines(&[(1, "theirs"), (9, "mine")]));
}

#[test]
fn a_sync_that_stops_without_a_conflict_can_go_on_or_back() {
    for (way, synced) in [("--continue", true), ("--abort", false)] {
        let lab = Lab::new();
        let amber = tab_with_work(&lab, "amber");
        lab.commit("src/a.txt", &lines(&[(1, "theirs")]), "Theirs");
        amber.write("src/a.txt", lines(&[(9, "mine")]));
        lab.write_executable(".git/hooks/post-checkout", "#!/bin/sh\ntouch amber\n");
        amber.tabs(&["sync"]).fails().says(&format!("git rebase {way}"));
        lab.sh("rm .git/hooks/post-checkout").ok();
        amber.sh(&format!("rm amber && git rebase {way}")).ok();
        let expected = if synced { lines(&[(1, "theirs"), (9, "mine")]) } else { lines(&[(9, "mine")]) };
        assert_eq!([amber.read("src/a.txt"), amber.read("amber")], [expected, "amber\n".to_owned()]);
    }
}

#[test]
fn the_hints_about_jobs_and_services_work() {
    let lab = Lab::new();
    let [amber, birch] = ["amber", "birch"].map(|id| lab.enter(id));
    let start = ["run", "--detach", "--name", "job", "--", "sleep", "600"];
    amber.tabs(&start).ok();
    amber.sh(amber.tabs(&start).exit(3).hint_after("or run:")).ok();
    amber.tabs(&start).ok();
    amber.tabs(&["stop", "job"]).ok();

    let failed = amber.tabs(&["service", "attach", "broken", "--", "no-such-program"]).exit(1);
    amber.sh(failed.hint_after("see:")).ok();

    let ensure = ["service", "attach", "db", "--", "sleep", "600"];
    amber.tabs(&ensure).ok();
    birch.tabs(&ensure).ok();
    amber.sh(amber.tabs(&["stop", "db"]).exit(3).hint_after("yourself, run:")).ok();
    birch.tabs(&["stop", "db"]).ok();
}

#[test]
fn the_hints_about_ending_and_resuming_a_tab_work() {
    let lab = Lab::new();
    let amber = tab_with_work(&lab, "amber");
    lab.sh(&format!("rm -r {}", amber.dir.display())).ok();
    let gone = lab.tabs(&["--tab", "amber", "promote"]).exit(1);
    amber.owner.kill();
    let owner = Owner::start();
    lab.sh(&format!("{} --pid {}", gone.hint_after("back, run:"), owner.pid())).ok();
    amber.tabs(&["promote"]).ok();
    lab.sh(lab.tabs(&["evict", "amber", "--reason", "gone"]).exit(3).hint_after("end the tab:")).ok();
    assert_eq!(lab.json(&["status"])["tabs"], serde_json::json!([]));

    let unseen = lab.cmd(TABS, &["enter", "far", "--sidecar-only", "--pid", &owner.pid()]).run().ok();
    assert!(!unseen.out.is_empty());
    let name = "refs/tabs/tabs/far";
    let record = lab.git(&["cat-file", "-p", name]).replace("\"pid_namespace\":\"", "\"pid_namespace\":\"other");
    lab.git(&["update-ref", name, &lab.cmd("git", &["hash-object", "-w", "--stdin"]).stdin(record).run().ok().out]);
    lab.sh(lab.tabs(&["enter", "far", "--pid", &owner.pid()]).exit(4).hint_after("ended, run:")).ok();
    let evicted = lab.tabs(&["--tab", "far", "role", "claim", "lead"]).exit(3);
    lab.sh(&format!("{} --pid {}", evicted.hint_after("resume it, run:"), owner.pid())).ok();
    lab.tabs(&["--tab", "far", "role", "claim", "lead"]).ok();
}

#[test]
fn the_hints_about_a_repository_that_is_not_ready_work() {
    let lab = Lab::empty("repo", &[]);
    lab.sh(lab.tabs(&["enter", "amber"]).exit(1).hint_after("make one first:")).ok();
    lab.sh("tabs init && git branch -m trunk").ok();
    lab.sh(lab.tabs(&["enter", "amber"]).exit(1).hint_after("checked out:")).ok();
    assert_eq!(lab.json(&["status"])["shared_branch"], "trunk");
}
