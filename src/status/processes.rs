//! The manifest as people and scripts see it.

use serde::Serialize;

use crate::os::Pid;
use crate::project::Project;
use crate::run::manifest::{Item, JobState, Resource};
use crate::run::{Reason, service};
use crate::store::name::{JobName, SlotName, TabId};
use crate::util::error::Result;
use crate::util::time::Timestamp;

/// A job, service or tracked resource as it is listed.
#[derive(Clone, Serialize)]
pub struct ProcessRow {
    pub name: JobName,
    pub tab: Option<TabId>,
    /// `job`, `service` or `tracked`.
    pub kind: &'static str,
    /// The state of a job or service. A tracked resource has none.
    pub state: Option<JobState>,
    pub reason: Option<Reason>,
    pub detail: Option<String>,
    pub pid: Option<Pid>,
    pub supervisor_pid: Option<Pid>,
    pub since: Timestamp,
    pub command: String,
    /// The tabs attached to a service.
    pub users: Vec<TabId>,
    /// The slot that it waits for, before its command can start.
    pub waits_for: Option<SlotName>,
    /// It has ended badly with nobody watching, and no `wait` or `stop` has reported that.
    pub has_failed: bool,
    #[serde(skip)]
    pub(super) is_reported: bool,
    /// Whether it is running, or ended badly with nobody watching.
    #[serde(skip)]
    pub notable: bool,
}

impl ProcessRow {
    /// Describes an item of the manifest. Returns `None` for a scratch folder or a spare.
    pub fn of(project: &Project, item: &Item) -> Result<Option<Self>> {
        let row = |kind: &'static str, command: &str, detail: Option<String>| Self {
            name: item.name.clone(),
            tab: item.tab.clone(),
            kind,
            state: None,
            reason: None,
            detail,
            pid: None,
            supervisor_pid: None,
            since: item.since,
            command: command.to_owned(),
            users: Vec::new(),
            waits_for: None,
            has_failed: false,
            is_reported: false,
            notable: false,
        };
        let job = match &item.resource {
            Resource::Scratch(_) | Resource::Spare { .. } => return Ok(None),
            Resource::Tracked { cleanup, failure, .. } => return Ok(Some(row("tracked", cleanup, failure.clone()))),
            Resource::Job(job) => job,
        };
        let state = job.state();
        let reason =
            job.outcome.as_ref().map(|outcome| outcome.reason).or((state == JobState::Lost).then_some(Reason::Lost));
        let unfinished = job.outcome.is_none();
        let is_bad = reason.is_some_and(|it| it != Reason::Stopped && (it != Reason::Ok || job.service.is_some()));
        Ok(Some(Self {
            waits_for: job.awaited_slot().filter(|_| reason.is_none()).cloned(),
            has_failed: job.detached && is_bad && !job.is_reported,
            is_reported: job.is_reported,
            state: Some(state),
            reason,
            pid: job.processes.first().filter(|_| unfinished).map(|process| process.pid),
            supervisor_pid: job.supervisor.as_ref().filter(|_| unfinished).map(|process| process.pid),
            users: job.service.as_ref().map_or(Ok(Vec::new()), |service| service::users(project, service))?,
            notable: unfinished
                || job.service.is_some()
                || job.detached && !matches!(reason, Some(Reason::Ok | Reason::Stopped)),
            ..row(
                if job.service.is_some() { "service" } else { "job" },
                &job.command,
                job.outcome.as_ref().map(|outcome| outcome.detail.clone()),
            )
        }))
    }

    /// Sums up its state in a word or two, for tables.
    pub fn summary(&self) -> String {
        match (self.reason, self.state, &self.detail) {
            (Some(Reason::Ok), ..) if self.kind == "service" => "exited".to_owned(),
            (Some(reason), ..) => reason.to_string(),
            _ if self.waits_for.is_some() => "waiting".to_owned(),
            (None, Some(state), _) => format!("{state:?}").to_lowercase(),
            (None, None, Some(_)) => "cleanup failed".to_owned(),
            (None, None, None) => "tracked".to_owned(),
        }
    }
}
