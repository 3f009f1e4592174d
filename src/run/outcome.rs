//! Describes how a run ended, and keeps the journal of all such endings.

use serde::{Deserialize, Serialize};

use super::Limits;
use super::manifest::{Item, Job, Manifest};
use crate::operation;
use crate::os::files;
use crate::project::Project;
use crate::store::Versioned;
use crate::store::journal::Rolling;
use crate::store::name::{JobName, TabId};
use crate::util::error::Result;
use crate::util::notice;
use crate::util::time::Timestamp;

/// Why a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    Ok,
    Failed,
    Timeout,
    Stalled,
    Missing,
    EarlyError,
    UsageLimit,
    CliTimeout,
    Stopped,
    /// The supervisor died, so how the command ended is not known.
    Lost,
}

impl std::fmt::Display for Reason {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// How a run ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub name: JobName,
    pub tab: Option<TabId>,
    pub reason: Reason,
    /// The command's own status, as a shell reports it.
    pub exit_code: Option<u8>,
    pub elapsed_ms: u64,
    /// Whether there is a result file that is not empty and was written by this run.
    pub result_exists: bool,
    pub detail: String,
    pub limits: Limits,
    pub ended: Timestamp,
}

impl Versioned for Outcome {}

/// How two kinds of `detail` start. Stored outcomes tell them apart in no other way.
pub(super) const CANNOT_RUN: &str = "cannot run";
/// Starts the reason of a job that ended by itself.
pub(super) const EXITED: &str = "it exited with";

fn journal(project: &Project) -> Rolling<'_> {
    Rolling { state: &project.state, path: project.state.outcomes() }
}

impl Outcome {
    /// Looks up how a job ended that is no longer in the manifest.
    pub(super) fn from_journal(project: &Project, item: &Item) -> Result<Option<Self>> {
        let is_its =
            |outcome: &Self| outcome.name == item.name && outcome.tab == item.tab && outcome.ended >= item.since;
        Ok(journal(project).read()?.into_iter().find(is_its))
    }

    /// Describes the end of a job whose command has no known status.
    pub(super) fn without_status(item: &Item, job: &Job, reason: Reason, detail: String) -> Self {
        Self {
            name: item.name.clone(),
            tab: item.tab.clone(),
            reason,
            exit_code: None,
            elapsed_ms: 0,
            result_exists: false,
            detail,
            limits: job.limits,
            ended: Timestamp::now(),
        }
    }

    /// Tells whether the command could not be started at all.
    pub fn never_started(&self) -> bool {
        self.detail.starts_with(CANNOT_RUN)
    }

    /// Tells whether the user must be told. A success need not be, nor an ordinary failure, which has spoken for
    /// itself.
    pub fn needs_telling(&self) -> bool {
        self.reason != Reason::Ok && !(self.reason == Reason::Failed && self.detail.starts_with(EXITED))
    }

    /// Returns the status that `run` and `wait` exit with.
    pub fn status(&self) -> u8 {
        match (self.reason, self.exit_code) {
            (Reason::Ok, _) => 0,
            (Reason::Timeout | Reason::Stalled, _) => 124,
            (_, Some(0) | None) => 125,
            (_, Some(code)) => code,
        }
    }

    /// Records the outcome. The `--outcome` file comes first, so that it is there for whoever sees the job finished.
    pub(super) fn publish(&self, project: &Project, item: &Item, job: &Job) -> Result<()> {
        let written = job.outcome_file.as_ref().map_or(Ok(()), |path| files::write_json(path, self));
        notice::or_warn("the outcome was not journalled", journal(project).append(self));
        // An internal job is a step of some command, which logs what it has done.
        if self.tab.is_some() || job.tied_to.is_none() {
            let report = format!("{} ended as {}: {}", self.name, self.reason, self.detail);
            operation::record(project, self.tab.as_ref(), "run", report);
        }
        Manifest::open(project)?.edit_job(&item.key, |job| job.outcome = Some(self.clone()))?;
        written
    }
}
