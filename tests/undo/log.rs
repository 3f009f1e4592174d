//! What the log shows, and which operation an undo means.

use std::io::Write;

use serde_json::json;

use super::{land_other, last, last_entry};
use crate::lab::Lab;

#[test]
fn an_operation_has_its_actor_its_refs_and_its_snapshot() {
    let lab = Lab::new();
    let (amber, start) = (lab.enter("amber"), lab.head());
    amber.commit("one", "1\n", "One");
    let one = amber.head();
    amber.git(&["reset", "--hard", "HEAD~"]);
    let reset = last_entry(&lab, "git");
    assert_eq!(reset["refs"], json!([{ "branch": "tabs/amber", "before": one, "after": start }]));
    assert_eq!((&reset["actor"], &reset["undoable"]), (&json!("amber"), &json!(true)));
    assert_eq!(reset["snapshot"], amber.json(&["snapshot", "list"])["snapshots"][0]["id"]);

    let undone = lab.json(&["undo"]);
    let undo = last_entry(&lab, "undo");
    assert_eq!(
        [&undo["id"], &undo["undoes"], &undo["tab"], &undo["actor"]],
        [&undone["id"], &reset["id"], &json!("amber"), &json!(null)]
    );
    assert_eq!(last_entry(&lab, "git")["undoable"], false);
    let again = lab.tabs(&["undo", reset["id"].as_str().unwrap()]).exit(3);
    lab.sh(again.hint_after("to redo it, run: ")).ok();
    assert_eq!((amber.head(), &last_entry(&lab, "git")["undoable"]), (start, &json!(true)));
    lab.tabs(&["undo", reset["id"].as_str().unwrap()]).ok();

    amber.tabs(&["promote"]).ok();
    assert_eq!(last_entry(&lab, "promote")["refs"][0]["after"], one);
    assert_eq!(last_entry(&lab, "enter")["undoable"], false);
    lab.tabs(&["undo", &last(&lab, "enter")]).exit(3).says("cannot be undone");
}

#[test]
fn a_tab_undoes_only_its_own_operations_and_a_person_anyones() {
    let lab = Lab::new();
    let (amber, birch) = (lab.enter("amber"), lab.enter("birch"));
    amber.tabs(&["undo"]).exit(1).says("no operation of tab amber");
    birch.commit("one", "1\n", "One");
    birch.tabs(&["promote"]).ok();
    amber.tabs(&["undo"]).exit(1);
    amber.tabs(&["undo", &last(&lab, "promote")]).exit(3).says("belongs to tab birch");
    assert!(lab.has("one"));
    lab.tabs(&["undo"]).ok();
    assert!(!lab.has("one"));
}

#[test]
fn a_shell_that_has_left_its_tab_means_that_and_not_anothers_later_promote() {
    let lab = Lab::new();
    let birch = lab.enter("birch");
    birch.commit("one", "1\n", "One");
    let script = "tabs enter amber --pid $$ && tabs leave && tabs --tab birch promote && tabs undo";
    lab.sh(script).ok().says("bring back tab amber");
    assert!(lab.has("one"));
}

#[test]
fn an_id_is_read_as_people_type_it() {
    let lab = Lab::new();
    land_other(&lab, "amber", "one", "1\n");
    let id = last(&lab, "promote");
    for typed in [id.to_uppercase(), format!(" {id}\r\n"), id[..6].to_owned()] {
        assert_eq!(lab.json(&["undo", "--dry-run", &typed])["undone"]["id"], id);
    }
    for typed in ["", &id[..2], "zzzzzz", "\u{1b}[2J"] {
        assert!(!lab.tabs(&["undo", typed]).exit(1).says("tabs log").err.contains('\u{1b}'));
    }
    assert!(lab.has("one"));
}

#[test]
fn events_of_older_and_newer_releases_show_as_not_undoable() {
    let lab = Lab::new();
    lab.tabs(&["init"]).ok();
    let old = json!({ "version": 1, "time": "2026-01-02T03:04:05.000000Z", "kind": "promote", "tab": "amber", "pid": 7, "text": "landed" });
    let mut new = old.clone();
    new["id"] = "0123456789ab".into();
    new["reversal"] = json!({ "pull_request": { "number": 1 } });
    let mut log = std::fs::File::options().append(true).open(lab.path(".git/tabs/events.jsonl")).unwrap();
    writeln!(log, "{old}\n{new}").unwrap();

    let events = lab.json(&["log", "-n", "2"])["events"].clone();
    assert_eq!(events, lab.json(&["log", "-n", "2"])["events"]);
    for event in events.as_array().unwrap() {
        assert_eq!((&event["undoable"], &event["text"]), (&json!(false), &json!("landed")));
        lab.tabs(&["undo", event["id"].as_str().unwrap()]).exit(3).says("cannot be undone");
    }
    lab.tabs(&["undo"]).exit(1);
}

#[test]
fn an_operation_whose_snapshot_has_expired_is_not_undoable() {
    let lab = Lab::new();
    lab.commit(".tabs.toml", "[snapshot]\nkeep = 1\n", "Keep one");
    let amber = lab.enter("amber");
    amber.sh("echo edit >README.md && git restore README.md").ok();
    let restore = last(&lab, "git");
    amber.sh("echo other >README.md && tabs snapshot save").ok();
    assert_eq!(last_entry(&lab, "git")["undoable"], false);
    amber.tabs(&["undo", &restore]).exit(3).says("has expired");
}

#[test]
fn an_operation_is_undone_after_the_repository_has_moved() {
    let lab = Lab::with("old/repo", &[]);
    let amber = lab.enter("amber");
    amber.sh("echo edit >README.md && git restore README.md").ok();
    std::fs::rename(lab.home.join("old"), lab.home.join("new")).unwrap();
    lab.at(lab.home.join("new/repo")).tabs(&["undo"]).ok();
    assert_eq!(lab.at(&lab.home).read("new/repo.tabs/amber/README.md"), "edit\n");
}
