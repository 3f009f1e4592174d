//! Branches, targets, stacks and pull requests, and the layouts and hosts that teams have.

mod adopt;
mod branches;
#[cfg(unix)]
mod forges;
mod gitea;
mod hosts;
mod layouts;
#[cfg(unix)]
mod mock;
mod purge;
mod pushing;
mod reviewers;
mod stacks;
mod targets;

use serde_json::Value;

use crate::lab::{Lab, Place};

/// A tab's entry in `status`.
#[track_caller]
fn row(lab: &Place, id: &str) -> Value {
    lab.json(&["status"])["tabs"].as_array().unwrap().iter().find(|row| row["id"] == id).unwrap().clone()
}

/// The subjects of a range of commits, oldest first.
#[track_caller]
fn subjects(place: &Place, range: &str) -> Vec<String> {
    place.git(&["log", "--reverse", "--format=%s", range, "--"]).lines().map(str::to_owned).collect()
}

fn branches(place: &Place) -> Vec<String> {
    place.git(&["branch", "--format=%(refname:short)"]).lines().map(str::to_owned).collect()
}

/// The bare repository of a [`published`](crate::lab::server::published) one.
fn origin(lab: &Lab) -> Place {
    lab.at("../origin.git")
}

/// The ways in which a forge merges.
const STYLES: [&str; 3] = ["merge", "squash", "rebase"];

/// Merges one of the remote's branches into another, from a clone that has no tabs.
#[track_caller]
fn merge(clone: &Lab, style: &str, branch: &str, base: &str) {
    let join = match style {
        "merge" => format!("git merge -q --no-ff origin/{branch}"),
        "squash" => format!("git merge -q --squash origin/{branch} && git commit -qm Squashed"),
        _ => format!("GIT_COMMITTER_NAME=Forge git cherry-pick HEAD..origin/{branch}"),
    };
    clone
        .sh(&format!(
            "git fetch -q && git checkout -q --detach origin/{base} && {join} && git push -q origin HEAD:{base}"
        ))
        .ok();
}

/// Has a clone that has no tabs add a commit to one of the remote's branches.
#[track_caller]
fn push_commit(clone: &Lab, branch: &str, file: &str) {
    clone
        .sh(&format!(
            "git fetch -q && git checkout -q --detach origin/{branch} || git checkout -q --detach origin/main"
        ))
        .ok();
    clone.write(file, "theirs\n");
    clone.git(&["add", "-A"]);
    clone.git(&["commit", "-qm", &format!("Their {file}"), "--author=Colleague <colleague@example.com>"]);
    clone.git(&["push", "-q", "origin", &format!("HEAD:refs/heads/{branch}")]);
}
