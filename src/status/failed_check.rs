//! Remembers that a tab's work has failed its checks, until the tab has other commits or passes them.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::git::Oid;
use crate::linked::LinkedTab;
use crate::operation;
use crate::os::files;
use crate::project::Project;
use crate::store::{self, Versioned};
use crate::tab::Tab;
use crate::util::error::{Error, Kind, Result};
use crate::util::time::Timestamp;
use crate::util::{notice, text};

/// How a tab's last `promote` or `check` has failed.
#[derive(Serialize, Deserialize)]
pub struct FailedCheck {
    pub message: String,
    /// The run whose report has the output. There is none if a generator or a set-up command failed.
    pub run: Option<String>,
    pub time: Timestamp,
    /// The commit that each of the tab's worktrees was at.
    heads: Vec<Option<Oid>>,
}

impl Versioned for FailedCheck {}

fn path(project: &Project, tab: &Tab) -> PathBuf {
    project.state.failed_checks().join(tab.id.key())
}

fn heads(project: &Project, tab: &Tab) -> Vec<Option<Oid>> {
    let linked = LinkedTab::all(project, tab).unwrap_or_default();
    let heads = [tab.head(project)].into_iter().chain(linked.iter().map(|it| it.tab.head(&it.project)));
    heads.map(|head| head.ok().flatten()).collect()
}

impl FailedCheck {
    /// Reads the failure that still stands for a tab, if there is one.
    pub(super) fn of(project: &Project, tab: &Tab) -> Option<Self> {
        let failed: Self = store::read_cache(&path(project, tab))?;
        (failed.time >= tab.entered && failed.heads == heads(project, tab)).then_some(failed)
    }

    fn new(error: &Error, heads: Vec<Option<Oid>>) -> Self {
        let checks = error.facts.get("checks").and_then(|checks| checks.as_array());
        let failed: Vec<_> = checks.into_iter().flatten().filter(|check| check["reason"] != "ok").collect();
        let names = text::some_of(failed.iter().filter_map(|check| check["name"].as_str()));
        let first_line = error.message.lines().next().unwrap_or_default().chars().take(200).collect();
        // A result that was reused has its output in the report that it came from.
        let run = failed.first().and_then(|check| check["source_run"].as_str().or(error.facts.get("run")?.as_str()));
        Self {
            message: if failed.is_empty() { first_line } else { format!("failed the check {names}") },
            run: run.filter(|_| !error.facts.contains_key("repo")).map(str::to_owned),
            time: Timestamp::now(),
            heads,
        }
    }
}

/// Does `work`, which checks a tab's commits, and notes whether they have failed or passed.
pub fn noting<T>(project: &Project, tab: Option<&Tab>, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let Some(tab) = tab else { return work() };
    let (heads, result) = (heads(project, tab), work());
    let noted = match &result {
        Ok(_) => files::remove(&path(project, tab)),
        Err(error) if error.kind == Kind::Check => {
            let failed = FailedCheck::new(error, heads);
            store::write_cache(&path(project, tab), &failed)
                .map(|()| operation::record(project, Some(&tab.id), "check", &failed.message))
        }
        Err(_) => Ok(()),
    };
    notice::or_warn("`tabs status` may be wrong about this tab's checks", noted);
    result
}
