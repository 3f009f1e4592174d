//! One person watches many tabs: what `status` and `top` say, the ways to reach a tab, messages and slots.

mod activity;
mod diff;
mod ending;
mod forecast;
mod messages;
mod progress;
mod slots;
mod terminal;
mod top;
mod windows;

use serde_json::{Value, json};

use crate::lab::{Lab, Place, TABS};

/// This check fails where a file called `broken` is committed.
const CHECK: &str = "[[check]]\nname = \"tests\"\nrun = \"echo running the tests; ! cat broken 2>/dev/null\"\n";

fn configured(config: &str) -> Lab {
    let lab = Lab::new();
    lab.commit(".tabs.toml", &format!("{config}\n[worktree]\nspares = 0\n"), "Configure");
    lab.tabs(&["init"]).ok();
    lab
}

/// Calls Claude Code's hook for a tab, and returns what the model is told.
fn hook(place: &Place, event: &str) -> String {
    let payload = json!({ "hook_event_name": event, "cwd": place.dir, "stop_hook_active": true });
    place.cmd(TABS, &["hook", "claude"]).stdin(payload.to_string()).run().ok().out
}

/// Returns a tab's entry in `status`.
#[track_caller]
fn row(lab: &Lab, id: &str) -> Value {
    let status = lab.json(&["status"]);
    status["tabs"].as_array().unwrap().iter().find(|tab| tab["id"] == id).unwrap().clone()
}

/// Returns a checksum of every file in the repository and its worktrees.
fn every_file(lab: &Lab) -> String {
    lab.sh("find . ../repo.tabs -type f -exec cksum {} + | sort").ok().out
}

fn is_running(pid: &str) -> bool {
    crate::lab::system::is_running(pid.trim().parse().unwrap())
}
