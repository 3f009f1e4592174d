//! Puts jobs on record and starts their supervisors.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Child, Command};
use std::time::Duration;

use super::background::BackgroundJob;
use super::manifest::{self, Item, Job, JobState, Manifest, Resource};
use super::{Limit, Limits, Outcome, Reason, last_line, read_log, stop};
use crate::git;
use crate::os::{self, Lock, files, interrupt};
use crate::project::Project;
use crate::store::name::{JobName, SlotName, TabId};
use crate::tab::Tab;
use crate::util::error::{AtPath, Error, Kind, Result};
use crate::util::{notice, text};

/// Puts a job on record. One without a name of its own is called after its program, with a number if that is taken.
pub fn register(
    project: &Project,
    tab: Option<&TabId>,
    name: Option<JobName>,
    program: &Path,
    job: Job,
) -> Result<Item> {
    let stem: JobName = files::name_of(program).parse().or_else(|_| "job".parse()).map_err(Error::usage)?;
    loop {
        let mut manifest = Manifest::open(project)?;
        let namesake = |name: &JobName| {
            manifest.items().find(|item| {
                item.name == *name && item.service().is_none() && item.concerns(tab) && item.job().is_some()
            })
        };
        let is_free = |name: &JobName| {
            namesake(name).and_then(Item::job).is_none_or(|job| matches!(job.state(), JobState::Ended | JobState::Lost))
        };
        // Whoever detached a job may still come for its outcome and log under that name.
        let is_spare = |name: &JobName| is_free(name) && !namesake(name).and_then(Item::job).is_some_and(is_awaited);
        let numbered = (2..u16::MAX).filter_map(|number| format!("{stem}-{number}").parse().ok());
        let chosen = name
            .clone()
            .or_else(|| std::iter::once(stem.clone()).chain(numbered).find(is_spare))
            .unwrap_or(stem.clone());
        if !is_free(&chosen) {
            return Err(Error::refused(format!("{chosen} is running already"))
                .hint(format!("choose another name, or run: tabs stop {chosen}")));
        }
        match namesake(&chosen).cloned() {
            // What is left of the last run must not write into this one's result.
            Some(lost) if lost.job().is_some_and(|job| job.outcome.is_none()) => {
                drop(manifest);
                stop::stop(project, &lost)?;
            }
            earlier => {
                earlier.map_or(Ok(()), |earlier| manifest.remove(&earlier.key))?;
                job.outcome_file.as_deref().filter(|path| path.is_file()).map_or(Ok(()), files::remove)?;
                let item = Item::new(tab, chosen, Resource::Job(Box::new(job)));
                return manifest.put(item.clone()).map(|()| item);
            }
        }
    }
}

fn is_awaited(job: &Job) -> bool {
    const KEPT: Duration = Duration::from_secs(3_600);
    job.detached
        && job.outcome.as_ref().is_none_or(|outcome| outcome.reason != Reason::Stopped && outcome.ended.age().0 < KEPT)
}

/// Refuses to leave a job running from a sandbox that hides the tab's owner. The job would end with the sandbox, which
/// lasts for one command, and nobody outside could tell that it had.
pub fn require_lasting(project: &Project, tab: &Tab) -> Result<()> {
    if tab.liveness().doubt().is_none() || !project.state.is_sandboxed() {
        // A sandbox that leaves the hooks writable looks like a container, which may last.
        if tab.owner.as_ref().is_some_and(os::ProcessId::is_in_other_namespace) {
            notice::warn(
                "the tab's owner is in another PID namespace; in a sandbox, this job ends when this command does",
            );
        }
        return Ok(());
    }
    Err(Error::refused("a job that is left running in this sandbox would end as soon as this command does").hint(
        "call the MCP tool `run` or `service_attach` of the `tabs` server, or run the command outside the sandbox",
    ))
}

/// Starts a supervisor of its own for a job on record, and returns once the command is running or over.
pub fn detach(project: &Project, item: &Item, words: &[OsString], prepare: impl FnOnce(&mut Command)) -> Result<Child> {
    let mut child = BackgroundJob::Supervise { item, words }.spawn(project, prepare)?;
    loop {
        let ended = child.try_wait().at("wait for a supervisor in", &project.shared.root)?.is_some();
        if manifest::find(project, &item.key)?.as_ref().and_then(Item::job).is_none_or(has_started) {
            return Ok(child);
        }
        if ended {
            Manifest::open(project)?.remove(&item.key)?;
            return Err(Error::new(
                Kind::Io,
                format!("the supervisor of {} ended before it started anything", item.name),
            )
            .hint("run `tabs doctor`"));
        }
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// Tells whether the job's command is running, waits for a slot or has ended.
pub(super) fn has_started(job: &Job) -> bool {
    job.spawned || job.has_queued || job.outcome.is_some()
}

/// A shell line that `tabs` runs for its own ends, such as a cleanup or a check.
pub struct InternalJob<'a> {
    pub line: &'a str,
    /// What it is for, as in `check tests`.
    pub purpose: &'a str,
    pub slot: Option<&'a SlotName>,
    pub folder: &'a Path,
    pub timeout: Limit,
    pub environment: &'a [(&'static str, String)],
}

/// How an internal job ended, and what it printed.
pub struct InternalJobResult {
    pub outcome: Outcome,
    pub output: Vec<u8>,
}

impl InternalJob<'_> {
    /// Runs it under a supervisor, which ends it if this process dies.
    pub fn run(&self, project: &Project) -> Result<InternalJobResult> {
        interrupt::check()?;
        let words = ["sh", "-c", self.line].map(OsString::from);
        let limits = Limits::only_timeout(self.timeout, &project.config()?.run);
        let job = Job {
            tied_to: os::ProcessId::own(),
            slot: self.slot.cloned(),
            purpose: Some(self.purpose.to_owned()),
            ..Job::new(&words, self.folder.to_owned(), limits)
        };
        let name: JobName = format!("errand-{}", &text::nonce()[..8]).parse().map_err(Error::usage)?;
        let item = register(project, None, Some(name), "sh".as_ref(), job)?;
        let mut supervisor = detach(project, &item, &words, |command| {
            Lock::declare_to(command);
            command
                .envs(self.environment.iter().cloned())
                .env_remove(git::UNGUARDED)
                .env_remove(crate::os::failpoint::VARIABLE);
        })?;
        // A signal that came while the supervisor was starting did not reach it.
        if interrupt::check().is_err() {
            manifest::find(project, &item.key)?.iter().for_each(stop::ask);
        }
        let what = format!("`{}`", text::one_line(&self.line.chars().take(120).collect::<String>()));
        let (state, log, key) = (&project.state, item.log(project), &item.key);
        let describe = || {
            let now = self.slot.and_then(|_| manifest::find_in(state, key).ok()?);
            match (now.as_ref().and_then(|item| item.job()?.awaited_slot()), last_line(&log)) {
                (Some(slot), _) => format!("{}: waiting for the slot {slot}", self.purpose),
                (None, line) => format!("{}: {}", self.purpose, if line.is_empty() { self.line } else { &line }),
            }
        };
        notice::showing(describe, || notice::while_waiting_for(&what, || supervisor.wait()))
            .at("wait for a command in", self.folder)?;
        let result = InternalJobResult { outcome: stop::wait(project, &item)?, output: read_log(&item.log(project))? };
        Manifest::open(project)?.remove(&item.key)?;
        // A command that we stopped has not failed.
        interrupt::check().map(|()| result)
    }
}

impl InternalJobResult {
    /// Returns the last lines of the output, each cut to a length that fits a message.
    pub fn last_lines(&self, count: usize) -> String {
        let text = String::from_utf8_lossy(&self.output);
        let mut lines: Vec<String> =
            text.lines().rev().take(count).map(|line| line.chars().take(400).collect()).collect();
        lines.reverse();
        lines.join("\n")
    }
}
