//! `tabs undo`: each kind of operation is undone and redone, also after later work.

mod git_commands;
mod leave;
mod log;
mod promote;
mod random;
mod sync;
mod union;

use serde_json::Value;

use crate::lab::{Lab, Place};

/// Every file with its content and mode, the branch and its tip.
fn state(place: &Place) -> String {
    let files = "find . -name .git -prune -o -path ./data -prune -o -type f -printf '%p %m ' -exec cksum {} ';' | sort";
    place.sh(&format!("{files}; git symbolic-ref -q HEAD; git rev-parse HEAD")).ok().out
}

/// The id of the last operation of this kind.
#[track_caller]
fn last(lab: &Lab, kind: &str) -> String {
    last_entry(lab, kind)["id"].as_str().unwrap().to_owned()
}

#[track_caller]
fn last_entry(lab: &Lab, kind: &str) -> Value {
    lab.json(&["log"])["events"].as_array().unwrap().iter().rfind(|event| event["kind"] == kind).unwrap().clone()
}

/// Has a new tab land a file.
fn land_other(lab: &Lab, id: &str, file: &str, content: &str) {
    let other = lab.enter(id);
    other.commit(file, content, &format!("By {id}"));
    other.tabs(&["promote"]).ok();
    other.tabs(&["leave"]).ok();
}

/// The subjects of the commits that a promote of this tab would land, oldest first.
fn unlanded(lab: &Lab, tab: &crate::lab::Tab) -> Vec<String> {
    let rows = lab.json(&["status"])["tabs"].as_array().unwrap().clone();
    let ahead = rows.iter().find(|row| row["id"] == tab.id).unwrap()["ahead"].to_string();
    tab.git(&["log", "--reverse", "--format=%s", "-n", &ahead]).lines().map(str::to_owned).collect()
}
