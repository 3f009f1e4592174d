//! The repository's log of what happened, for people. No decision rests on it.

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::name::TabId;
use crate::os::Pid;
use crate::project::Project;
use crate::store::Versioned;
use crate::store::journal::Rolling;
use crate::time::Timestamp;

#[derive(Debug, Serialize, Deserialize)]
pub struct Event {
    pub time: Timestamp,
    pub kind: String,
    pub tab: Option<TabId>,
    pub pid: Pid,
    pub text: String,
}

impl Versioned for Event {}

fn journal(project: &Project) -> Rolling {
    Rolling(project.state("events.jsonl"))
}

pub fn record(project: &Project, tab: Option<&TabId>, kind: &str, text: impl Into<String>) {
    let event: Event = Event {
        time: Timestamp::now(),
        kind: kind.to_owned(),
        tab: tab.cloned(),
        pid: std::process::id(),
        text: text.into(),
    };
    crate::notice::or_warn("this was not logged", journal(project).append(&event));
}

/// Oldest first.
pub fn all(project: &Project) -> Result<Vec<Event>> {
    journal(project).read()
}
