use super::{land_other, last, state, unlanded};
use crate::lab::{Lab, TABS, all_at_once};

#[test]
fn a_promote_that_nobody_has_is_taken_off_the_branch_and_can_be_redone() {
    let lab = Lab::new();
    let amber = lab.enter("amber");
    let before = state(&lab);
    amber.commit("one", "1\n", "One");
    amber.commit("src/b.txt", "new\n", "Two");
    amber.write("README.md", "uncommitted\n");
    amber.tabs(&["promote"]).ok();
    let (landed, own) = (state(&lab), state(&amber));

    let planned = amber.json(&["undo", "--dry-run"]);
    assert_eq!((state(&lab), &planned["paths"]), (landed.clone(), &serde_json::json!(["one", "src/b.txt"])));
    for _ in 0..2 {
        amber.tabs(&["undo"]).ok().says("move main back");
        assert_eq!((state(&lab), state(&amber)), (before.clone(), own.clone()));
        assert_eq!(unlanded(&lab, &amber), ["One", "Two"]);
        amber.tabs(&["leave"]).exit(3).says("unlanded commits");
        amber.tabs(&["undo"]).ok();
        assert_eq!((state(&lab), state(&amber)), (landed.clone(), own.clone()));
        assert!(unlanded(&lab, &amber).is_empty());
    }
    amber.tabs(&["undo"]).ok();
    assert_eq!(amber.json(&["promote"])["commits"], 2);
    assert_eq!(lab.git(&["branch", "--list", "tabs-kept/*"]), "");
    lab.assert_sound();
}

#[test]
fn a_promote_that_others_built_on_is_reverted_and_the_tab_keeps_its_later_work() {
    for syncs in [false, true] {
        let lab = Lab::new();
        let amber = lab.enter("amber");
        amber.commit("one", "1\n", "STEP 1 one");
        amber.tabs(&["promote"]).ok();
        let promote = last(&lab, "promote");
        land_other(&lab, "birch", "two", "2\n");
        if syncs {
            amber.tabs(&["sync"]).ok();
        }
        amber.commit("one", "1\nmore\n", "Later");
        amber.write("one", "1\nmore\nuncommitted\n");
        let tip = lab.head();

        amber.tabs(&["undo", &promote]).ok();
        assert_eq!((lab.git(&["rev-parse", "HEAD~"]), lab.has("one"), lab.has("two")), (tip, false, true));
        assert_eq!(lab.git(&["log", "-1", "--format=%s"]), "Revert \"STEP 1 one\"");
        assert_eq!(unlanded(&lab, &amber), ["STEP 1 one", "Later"]);
        assert_eq!(amber.read("one"), "1\nmore\nuncommitted\n");

        amber.tabs(&["undo"]).ok();
        assert_eq!((lab.read("one").as_str(), unlanded(&lab, &amber)), ("1\n", vec!["Later".to_owned()]));
        amber.tabs(&["undo"]).ok();
        assert!(!lab.has("one"));
        assert!(!amber.tabs(&["sync"]).ok().err.contains("warning"));
        assert_eq!(amber.json(&["promote"])["commits"], 2);
        assert_eq!((lab.read("one").as_str(), lab.has("two")), ("1\nmore\n", true));
        lab.assert_sound();
    }
}

#[test]
fn a_tab_whose_edits_keep_it_behind_gets_its_work_back_all_the_same() {
    let lab = Lab::new();
    let amber = lab.enter("amber");
    amber.commit("one", "1\n", "One");
    amber.tabs(&["promote"]).ok();
    land_other(&lab, "birch", "README.md", "theirs\n");
    amber.write("README.md", "mine\n");
    amber.tabs(&["undo"]).ok();
    assert_eq!((amber.read("README.md").as_str(), unlanded(&lab, &amber)), ("mine\n", vec!["One".to_owned()]));
    let again = amber.tabs(&["--json", "promote"]).ok();
    assert!(again.json()["commits"] == 1 && lab.has("one") && !again.err.contains("left out"), "{again:?}");
}

#[test]
fn whoever_else_has_the_commit_keeps_it_in_history() {
    for line in [
        "tabs --tab amber promote --push",
        "git push -q origin main",
        "git tag v1",
        "git branch mine",
        "git worktree add -q --detach ../mine",
        "tabs enter birch --no-pid",
    ] {
        let lab = Lab::new();
        lab.sh("git clone -q --bare . ../origin.git && git remote add origin $HOME/origin.git").ok();
        let amber = lab.enter("amber");
        amber.commit("one", "1\n", "One");
        amber.tabs(&["promote"]).ok();
        let (promote, landed) = (last(&lab, "promote"), lab.head());
        lab.sh(line).ok();
        amber.tabs(&["undo", &promote]).ok();
        assert_eq!((lab.git(&["rev-parse", "HEAD~"]), lab.has("one")), (landed, false), "{line}");
        assert_eq!(unlanded(&lab, &amber), ["One"]);
    }
}

#[test]
fn a_conflict_with_later_work_exits_6_and_changes_nothing() {
    for attributes in ["", "list merge=union\n"] {
        let lab = Lab::new();
        lab.write("list", "a\n");
        lab.commit(".gitattributes", attributes, "List");
        let amber = lab.enter("amber");
        amber.commit("list", "a\nb\n", "B");
        amber.tabs(&["promote"]).ok();
        land_other(&lab, "birch", "list", "a\nb\nc\n");
        let everything = || (state(&lab), state(&amber), lab.git(&["for-each-ref"]), lab.json(&["log"]));
        let before = everything();
        for flags in [&["--dry-run"][..], &[]] {
            let refused = amber.tabs(&[&["--json", "undo"], flags].concat()).exit(6);
            assert_eq!(refused.json()["paths"], serde_json::json!(["list"]));
        }
        assert_eq!(everything(), before);
    }
}

#[test]
fn a_revert_passes_the_checks_and_a_reset_spares_uncommitted_work() {
    let lab = Lab::new();
    lab.commit(".tabs.toml", "[[check]]\nname = 'pair'\nrun = 'test -e one || ! test -e two'\n", "Check");
    lab.tabs(&["trust"]).ok();
    let amber = lab.enter("amber");
    amber.commit("one", "1\n", "One");
    amber.tabs(&["promote"]).ok();
    lab.write("one", "a person's edit\n");
    amber.tabs(&["undo"]).exit(3).says("in the way");
    lab.write("one", "1\n");
    land_other(&lab, "birch", "two", "2\n");
    let before = (state(&lab), state(&amber), lab.git(&["for-each-ref", "refs/heads"]));
    amber.tabs(&["undo"]).exit(7);
    assert_eq!((state(&lab), state(&amber), lab.git(&["for-each-ref", "refs/heads"])), before);
}

#[test]
fn a_squash_comes_back_as_its_commits_and_is_redone_as_one() {
    for later in [false, true] {
        let lab = Lab::new();
        let amber = lab.enter("amber");
        amber.commit("one", "1\n", "One");
        amber.commit("two", "2\n", "Two");
        land_other(&lab, "birch", "earlier", "0\n");
        amber.tabs(&["promote", "--squash", "-m", "Both"]).ok();
        if later {
            land_other(&lab, "birch", "later", "3\n");
        }
        for _ in 0..2 {
            amber.tabs(&["undo"]).ok();
            assert_eq!((unlanded(&lab, &amber), lab.has("one")), (vec!["One".to_owned(), "Two".to_owned()], false));
            amber.tabs(&["undo"]).ok();
            assert_eq!((lab.git(&["log", "-1", "--format=%s"]).as_str(), lab.has("two")), ("Both", true));
        }
        amber.tabs(&["leave"]).ok();
    }
}

#[test]
fn a_draft_is_unlanded_again() {
    for (flags, later) in [(&["--sidecar-only"][..], false), (&["--sidecar-only"], true), (&[], false), (&[], true)] {
        let lab = Lab::new();
        let amber = lab.enter_with("amber", flags);
        amber.sidecar.tabs(&["draft", "src/b.txt"]).ok();
        amber.sidecar.write("drafts/src/b.txt", "drafted\n");
        let promote = || amber.sidecar.json(&["promote", "-m", "Draft", "drafts/src/b.txt"]);
        promote();
        if later {
            land_other(&lab, "birch", "later", "3\n");
        }
        amber.tabs(&["undo"]).ok();
        assert_eq!(lab.read("src/b.txt"), "b\n");
        amber.tabs(&["leave"]).exit(3).says("drafts/src/b.txt");
        amber.tabs(&["undo"]).ok();
        assert_eq!(lab.read("src/b.txt"), "drafted\n");
        amber.tabs(&["undo"]).ok();
        amber.tabs(&["sync"]).ok();
        assert_eq!((&promote()["commits"], lab.read("src/b.txt").as_str()), (&1.into(), "drafted\n"));
        amber.tabs(&["leave"]).ok();
    }
}

#[test]
fn a_tab_that_stayed_behind_has_its_originals_unlanded_again() {
    let lab = Lab::new();
    let amber = lab.enter("amber");
    amber.commit("one", "1\n", "One");
    land_other(&lab, "birch", "README.md", "theirs\n");
    amber.write("README.md", "mine\n");
    amber.tabs(&["promote"]).ok().says("stays behind");
    let own = state(&amber);
    amber.tabs(&["undo"]).ok();
    assert_eq!((state(&amber), unlanded(&lab, &amber), lab.has("one")), (own, vec!["One".to_owned()], false));
    assert_eq!(amber.json(&["promote"])["commits"], 1);
}

#[test]
fn the_work_of_an_ended_tab_goes_onto_a_branch_and_its_steps_are_not_drawn_again() {
    for later in [false, true] {
        let lab = Lab::new();
        let amber = lab.enter("amber");
        amber.commit("one", "1\n", "STEP 7 one");
        amber.tabs(&["promote"]).ok();
        let promote = last(&lab, "promote");
        amber.tabs(&["leave"]).ok();
        if later {
            land_other(&lab, "birch", "later", "3\n");
        }
        let ran = lab.tabs(&["undo", &promote]).ok();
        let kept = ran.hint_after("keep the work on branch ");
        assert_eq!(lab.git(&["log", "--format=%s", &format!("main..{kept}")]), "STEP 7 one");
        assert!(!lab.has("one"));
        lab.tabs(&["undo"]).ok();
        assert_eq!((lab.has("one"), lab.git(&["branch", "--list", "tabs-kept/*"]).as_str()), (true, ""));

        let kept = lab.tabs(&["undo"]).ok().hint_after("keep the work on branch ").to_owned();
        lab.git(&["branch", "-D", &kept]);
        assert_eq!(lab.tabs(&["step", "next"]).ok().out, "8");
    }
}

#[test]
fn one_promote_of_a_batch_is_undone_alone() {
    let lab = Lab::new();
    let tabs = ["amber", "birch", "cedar"].map(|id| lab.enter(id));
    tabs.iter().for_each(|tab| tab.commit(&tab.id, "x\n", &tab.id));
    let head = tabs[0].cmd(TABS, &["promote"]).pause_at("promote.queued", &lab.home.join("gate"));
    let waiters = [&tabs[1], &tabs[2]].map(|tab| {
        let running = tab.cmd(TABS, &["promote"]).spawn();
        running.wait_to_say("in the promote queue");
        running
    });
    head.finish().ok();
    waiters.into_iter().for_each(|running| drop(running.finish().ok()));
    assert_eq!(lab.git(&["log", "-g", "-1", "--format=%gs", "main"]), "tabs: promote by amber, birch, cedar");

    tabs[1].tabs(&["undo"]).ok();
    assert_eq!(["amber", "birch", "cedar"].map(|file| lab.has(file)), [true, false, true]);
    assert_eq!(unlanded(&lab, &tabs[1]), ["birch"]);
    lab.assert_sound();
}

#[test]
fn the_remotes_commits_that_came_along_are_not_reverted() {
    let lab = Lab::new();
    lab.sh("git clone -q --bare . ../origin.git && git remote add origin $HOME/origin.git && git clone -q ../origin.git ../far").ok();
    lab.at("../far").sh("echo far >far && git add far && git commit -qm Far && git push -q").ok();
    let amber = lab.enter("amber");
    amber.sh("git fetch -q origin && git merge -q --ff-only origin/main").ok();
    amber.commit("one", "1\n", "One");
    amber.tabs(&["promote"]).ok();
    amber.tabs(&["undo"]).ok();
    assert_eq!((lab.has("far"), lab.has("one"), unlanded(&lab, &amber)), (true, false, vec!["One".to_owned()]));
}

#[test]
fn an_undo_that_is_killed_loses_nothing_and_is_finished_by_running_it_again() {
    for later in [false, true] {
        for point in ["land.locked", "land.swapped", "land.applied", "undo.reverted", "undo.given_back"] {
            let lab = Lab::new();
            let amber = lab.enter("amber");
            amber.commit("one", "1\n", "One");
            amber.tabs(&["promote"]).ok();
            let promote = last(&lab, "promote");
            if later {
                land_other(&lab, "birch", "later", "3\n");
            }
            amber.cmd(TABS, &["undo"]).kill_at(point);
            assert_ne!(lab.git(&["branch", "--list", "tabs-kept/*"]), "", "{point}");
            amber.tabs(&["undo", &promote]).ok();
            assert_eq!((lab.has("one"), lab.has("later")), (false, later), "{point}");
            amber.tabs(&["promote"]).ok();
            assert_eq!(lab.read("one"), "1\n", "{point}");
            lab.assert_sound();
        }
    }
}

#[test]
fn a_landing_that_comes_first_in_the_queue_turns_a_reset_into_a_revert() {
    let lab = Lab::new();
    let (amber, birch) = (lab.enter("amber"), lab.enter("birch"));
    amber.commit("one", "1\n", "One");
    birch.commit("two", "2\n", "Two");
    amber.tabs(&["promote"]).ok();
    let first = birch.cmd(TABS, &["promote"]).pause_at("promote.built", &lab.home.join("gate"));
    let undo = amber.cmd(TABS, &["undo"]).spawn();
    undo.wait_to_say("in the promote queue");
    first.finish().ok();
    undo.finish().ok();
    assert_eq!((lab.has("one"), lab.has("two"), unlanded(&lab, &amber)), (false, true, vec!["One".to_owned()]));
}

#[test]
fn a_union_merge_in_the_queue_does_not_leave_half_of_the_work_landed() {
    let lab = Lab::new();
    lab.write("list", "a\n");
    lab.commit(".gitattributes", "list merge=union\n", "List");
    let amber = lab.enter("amber");
    amber.write("one", "1\n");
    amber.commit("list", "a\nb\n", "B");
    amber.tabs(&["promote"]).ok();
    let birch = lab.enter("birch");
    birch.commit("list", "a\nb\nc\n", "C");
    let first = birch.cmd(TABS, &["promote"]).pause_at("promote.queued", &lab.home.join("gate"));
    let undo = amber.cmd(TABS, &["undo"]).spawn();
    undo.wait_to_say("in the promote queue");
    first.finish().ok();
    undo.finish().exit(6);
    assert_eq!((lab.has("one"), lab.read("list").as_str()), (true, "a\nb\nc\n"));
}

#[test]
fn of_several_undos_of_one_operation_only_one_acts() {
    let lab = Lab::new();
    let amber = lab.enter("amber");
    amber.commit("one", "1\n", "One");
    amber.tabs(&["promote"]).ok();
    let promote = last(&lab, "promote");
    let mut codes = all_at_once(0..4, |_| lab.tabs(&["undo", &promote]).code.unwrap());
    codes.sort_unstable();
    assert_eq!((codes, lab.has("one")), (vec![0, 3, 3, 3], false));
}

#[test]
fn a_redo_out_of_order_leaves_the_other_promote_unlanded_in_the_tab() {
    let lab = Lab::new();
    let amber = lab.enter("amber");
    amber.commit("one", "1\n", "One");
    amber.tabs(&["promote"]).ok();
    let first = last(&lab, "promote");
    amber.commit("two", "2\n", "Two");
    amber.tabs(&["promote"]).ok();
    amber.tabs(&["undo"]).ok();
    let second_undone = last(&lab, "undo");
    amber.tabs(&["undo", &first]).ok();

    amber.tabs(&["undo", &second_undone]).ok();
    assert_eq!((lab.has("one"), lab.has("two"), amber.has("one")), (false, true, true));
    amber.tabs(&["leave"]).exit(3).says("unlanded commits");
    assert_eq!(amber.json(&["promote"])["commits"], 1);
    assert!(lab.has("one") && lab.has("two"));
}

#[test]
fn the_tab_gets_its_work_back_after_a_person_has_rewritten_the_shared_branch() {
    for line in ["git commit -q --amend -m Reworded", "git reset -q --hard HEAD~"] {
        for syncs in [false, true].into_iter().filter(|syncs| !syncs || line.contains("amend")) {
            let lab = Lab::new();
            let amber = lab.enter("amber");
            amber.commit("one", "1\n", "One");
            amber.tabs(&["promote"]).ok();
            let promote = last(&lab, "promote");
            lab.sh(&format!("tabs guard allow --reason test -- {line}")).ok();
            if syncs {
                amber.tabs(&["sync"]).ok();
            }
            amber.tabs(&["undo", &promote]).ok().says("its work back");
            assert_eq!((lab.has("one"), unlanded(&lab, &amber)), (false, vec!["One".to_owned()]), "{line}");
            amber.tabs(&["leave"]).exit(3).says("unlanded commits");
            amber.tabs(&["promote"]).ok();
            assert!(lab.has("one"), "{line}");
        }
    }
}

#[test]
fn a_tab_that_stayed_behind_gets_the_older_of_two_promotes_back() {
    let lab = Lab::new();
    let amber = lab.enter("amber");
    land_other(&lab, "birch", "src/b.txt", "theirs\n");
    amber.write("src/b.txt", "in the way\n");
    let mut promotes = Vec::new();
    for name in ["one", "two"] {
        amber.write(name, "1\n");
        amber.sh(&format!("git add {name} && git commit -qm {name}")).ok();
        amber.tabs(&["promote"]).ok().says("stays behind");
        promotes.push(last(&lab, "promote"));
    }
    amber.tabs(&["undo", &promotes[0]]).ok().says("its work back");
    assert_eq!((lab.has("one"), unlanded(&lab, &amber)), (false, vec!["one".to_owned()]));
    assert_eq!(amber.json(&["promote"])["commits"], 1);
    assert_eq!((lab.has("one"), lab.has("two"), amber.read("src/b.txt").as_str()), (true, true, "in the way\n"));
}

#[test]
fn a_redo_that_the_tab_did_not_follow_at_once_is_given_back_too() {
    let lab = Lab::new();
    let amber = lab.enter("amber");
    amber.commit("one", "1\n", "One");
    amber.tabs(&["promote"]).ok();
    amber.tabs(&["undo"]).ok();
    let undone = last(&lab, "undo");
    land_other(&lab, "birch", "theirs", "2\n");
    amber.tabs(&["sync"]).ok();
    amber.tabs(&["undo", &undone]).ok();
    let redone = last(&lab, "undo");
    amber.commit("two", "2\n", "Two");
    amber.tabs(&["promote"]).ok();

    amber.tabs(&["undo", &redone]).ok();
    assert_eq!((lab.has("one"), unlanded(&lab, &amber)), (false, vec!["One".to_owned()]));
}
