//! The repository's log of what happened, for people. No decision rests on it.

use serde::{Deserialize, Serialize};

use crate::os::Pid;
use crate::project::Project;
use crate::store::Versioned;
use crate::store::journal::Rolling;
use crate::store::name::TabId;
use crate::util::error::Result;
use crate::util::time::Timestamp;

#[derive(Debug, Serialize, Deserialize)]
pub struct Operation {
    pub time: Timestamp,
    pub kind: String,
    pub tab: Option<TabId>,
    pub pid: Pid,
    pub text: String,
}

impl Versioned for Operation {}

fn journal(project: &Project) -> Rolling<'_> {
    Rolling { state: &project.state, path: project.state.operations() }
}

pub fn record(project: &Project, tab: Option<&TabId>, kind: &str, text: impl Into<String>) {
    let event = Operation {
        time: Timestamp::now(),
        kind: kind.to_owned(),
        tab: tab.cloned(),
        pid: std::process::id(),
        text: text.into(),
    };
    crate::util::notice::or_warn("this was not logged", journal(project).append(&event));
}

/// Oldest first.
pub fn all(project: &Project) -> Result<Vec<Operation>> {
    journal(project).read()
}
