use serde_json::json;

use super::{land_other, last, last_entry, state, unlanded};
use crate::lab::{Lab, TABS, Tab};

fn busy_tab(lab: &Lab) -> Tab {
    lab.commit(".gitignore", ".env\n", "Ignore");
    let amber = lab.enter_with("amber", &["--task", "the parser"]);
    amber.commit("one", "1\n", "One");
    amber.sh("echo staged >src/b.txt && git add -A && echo edited >src/b.txt && rm README.md && echo key >.env").ok();
    amber.write_executable("bin/new", "#!/bin/sh\n");
    amber.sidecar.write("drafts/note", "draft\n");
    amber
}

#[test]
fn a_forced_leave_is_undone_whole_and_redone() {
    let lab = Lab::new();
    let amber = busy_tab(&lab);
    amber.tabs(&["step", "next", "--count", "2"]).ok();
    amber.tabs(&["reserve", "docs"]).ok();
    let (before, status, me) = (state(&amber), amber.git(&["status", "--porcelain"]), amber.json(&["whoami"]));
    amber.tabs(&["leave", "--force"]).ok();
    land_other(&lab, "birch", "later", "3\n");

    for _ in 0..2 {
        amber.at(&lab.dir).tabs(&["undo"]).ok();
        assert_eq!((state(&amber), amber.git(&["status", "--porcelain"])), (before.clone(), status.clone()));
        assert_eq!((amber.git(&["show", ":src/b.txt"]).as_str(), amber.json(&["whoami"])), ("staged", me.clone()));
        assert_eq!(
            (amber.sidecar.read("drafts/note").as_str(), unlanded(&lab, &amber)),
            ("draft\n", vec!["One".into()])
        );
        let row = &lab.json(&["status"])["tabs"][0];
        assert_eq!((&row["steps"], &row["reservations"]), (&json!([1, 2]), &json!(["docs"])));
        assert_eq!(lab.git(&["branch", "--list", "tabs-kept/*"]), "");
        amber.tabs(&["undo"]).ok();
        assert!(!amber.dir.exists() && !lab.git(&["branch", "--list", "tabs-kept/*"]).is_empty());
    }
    assert_eq!(lab.tabs(&["step", "next"]).ok().out, "3");
    lab.assert_sound();
}

#[test]
fn a_redo_does_not_end_a_tab_that_has_worked_since() {
    let lab = Lab::new();
    let amber = busy_tab(&lab);
    amber.tabs(&["leave", "--force"]).ok();
    lab.tabs(&["--tab", "amber", "undo"]).ok();
    amber.write("fresh", "work\n");
    for flags in [&["--dry-run"][..], &[]] {
        amber.tabs(&[&["undo"], flags].concat()).exit(3).says("would be lost");
    }
    assert!(amber.has("fresh"));
}

#[test]
fn a_collected_tab_comes_back_dead_with_its_ignored_files() {
    let lab = Lab::new();
    lab.commit(".gitignore", ".env\n", "Ignore");
    let (amber, birch) = (lab.enter("amber"), lab.enter("birch"));
    amber.write(".env", "key\n");
    amber.owner.kill();
    birch.tabs(&["gc"]).ok();
    let collected = last_entry(&lab, "leave");
    assert_eq!((&collected["tab"], &collected["actor"]), (&json!("amber"), &json!("birch")));
    land_other(&lab, "cedar", "later", "3\n");

    birch.tabs(&["undo"]).ok().says("tabs enter amber");
    assert_eq!(amber.read(".env"), "key\n");
    birch.tabs(&["undo"]).ok();
    assert!(!amber.dir.exists());
    birch.tabs(&["undo"]).ok();
    assert_eq!(lab.enter("amber").read(".env"), "key\n");
}

#[test]
fn a_tab_comes_back_on_the_branch_or_commit_that_it_was_on() {
    for line in ["git switch -qc feature && git commit -qm More", "git switch -q --detach && git commit -qm More"] {
        let lab = Lab::new();
        let amber = busy_tab(&lab);
        amber.sh(line).ok();
        let before = state(&amber);
        amber.tabs(&["leave", "--force"]).ok();
        lab.tabs(&["undo"]).ok();
        assert_eq!(state(&amber), before, "{line}");
    }
}

#[test]
fn a_tab_with_only_a_sidecar_comes_back() {
    let lab = Lab::new();
    let amber = lab.enter_with("amber", &["--sidecar-only"]);
    amber.tabs(&["draft", "src/b.txt"]).ok();
    amber.write("drafts/src/b.txt", "mine\n");
    amber.tabs(&["leave", "--force"]).ok();
    lab.tabs(&["undo"]).ok();
    amber.tabs(&["promote", "-m", "Mine", "drafts/src/b.txt"]).ok();
    assert_eq!(lab.read("src/b.txt"), "mine\n");
}

#[test]
fn what_others_have_taken_since_stays_theirs() {
    let lab = Lab::new();
    let amber = lab.enter("amber");
    amber.sh("tabs step next --count 2 && tabs reserve src && tabs role claim lead && tabs leave").ok();
    let leave = last(&lab, "leave");
    let birch = lab.enter("birch");
    birch.sh("tabs step claim 1 && tabs reserve src && tabs role claim lead").ok();

    let namesake = lab.enter("amber");
    namesake.write("new", "work\n");
    lab.tabs(&["undo", &leave]).exit(3).says("its name has been taken");
    namesake.sh("rm new && tabs leave").ok();

    lab.tabs(&["undo", &leave]).ok().says("not taken again");
    let claims = |row: &serde_json::Value| json!([row["steps"], row["reservations"], row["roles"]]);
    let rows: Vec<_> = lab.json(&["status"])["tabs"].as_array().unwrap().iter().map(claims).collect();
    assert_eq!(rows, [json!([[2], [], []]), json!([[1], ["src"], ["lead"]])]);
}

#[test]
fn an_undo_that_is_killed_is_finished_by_running_it_again() {
    for point in ["enter.recorded", "enter.registered", "undo.reinstated", "undo.saved", "undo.written"] {
        let lab = Lab::new();
        let amber = busy_tab(&lab);
        let before = state(&amber);
        amber.tabs(&["leave", "--force"]).ok();
        lab.cmd(TABS, &["undo"]).kill_at(point);
        lab.tabs(&["undo"]).ok();
        assert_eq!(state(&amber), before, "{point}");
    }
}

#[test]
fn a_leave_and_then_the_promote_before_it_are_undone() {
    let lab = Lab::new();
    let amber = lab.enter("amber");
    amber.commit("one", "1\n", "STEP 1 one");
    amber.sh("tabs promote && tabs leave").ok();
    land_other(&lab, "birch", "later", "3\n");
    let earlier = amber.at(&lab.dir).json(&["undo"])["earlier"].as_str().unwrap().to_owned();
    amber.tabs(&["undo", &earlier]).ok();
    assert_eq!((lab.has("one"), unlanded(&lab, &amber)), (false, vec!["STEP 1 one".to_owned()]));
    amber.tabs(&["promote"]).ok();
    assert!(lab.has("one"));
}

#[test]
fn a_tab_that_comes_back_can_still_land_the_step_of_a_reverted_promote() {
    let lab = Lab::new();
    let amber = lab.enter("amber");
    amber.commit("one", "1\n", "STEP 1 one");
    amber.tabs(&["promote"]).ok();
    land_other(&lab, "birch", "later", "3\n");
    amber.sh("tabs undo && tabs leave --force").ok();
    lab.tabs(&["--tab", "amber", "undo"]).ok();
    amber.tabs(&["promote"]).ok();
    assert!(lab.has("one"));
}

#[test]
fn a_leave_that_was_killed_and_run_again_is_undone_whole() {
    let lab = Lab::new();
    let tab = lab.enter("amber");
    tab.commit("own.txt", "own\n", "Own");
    tab.write("untracked.txt", "untracked\n");
    let (head, leave) = (tab.head(), ["--tab", "amber", "leave", "--force"]);
    lab.cmd(TABS, &leave).kill_at("leave.removed");
    lab.tabs(&leave).ok().says("tabs-kept/");
    lab.tabs(&["undo"]).ok();
    assert_eq!((tab.head(), tab.read("untracked.txt")), (head, "untracked\n".to_owned()));
}
