//! Only what is ours and saved gets deleted, wherever the repository is, and what is saved can be restored.

mod damage;
mod hints;
mod moves;
mod removal;
mod sharing;
mod trash;

use serde_json::Value;

use crate::lab::{Lab, Place, Ran};

/// Runs the command that a message gave, from where it starts with `start`.
#[track_caller]
fn follow(place: &Place, ran: &Ran, start: &str) -> Ran {
    let said: String = format!("{}\n{}", ran.err, ran.out);
    let from: usize = said.find(start).unwrap_or_else(|| panic!("no {start:?} in {ran:?}"));
    place.sh(said[from..].split(['`', '\n']).next().unwrap())
}

/// Unpacks a snapshot beside the repository.
#[track_caller]
fn unpack(lab: &Lab, id: &Value) -> Place {
    let folder: String = format!("../{}", id.as_str().unwrap());
    lab.tabs(&["snapshot", "restore", id.as_str().unwrap(), "--to", &folder]).ok();
    lab.at(folder)
}

fn tab_ids(place: &Place) -> Vec<String> {
    let tabs: Value = place.json(&["status"])["tabs"].clone();
    tabs.as_array().unwrap().iter().map(|tab| tab["id"].as_str().unwrap().to_owned()).collect()
}

/// A repository that keeps no spare.
fn without_spares(config: &str) -> Lab {
    let lab: Lab = Lab::new();
    lab.commit(".tabs.toml", &format!("worktree.spares = 0\n{config}\n"), "Configure");
    lab
}

const CHECK: &str = "[[check]]\nname = 'c'\nrun = 'true'";
