//! Ends jobs from outside their supervisors, which may have been killed.

use std::time::{Duration, Instant};

use super::manifest::{self, Item, Job, JobState, Manifest};
use super::{MARK, Outcome, Reason, judge, launch, tree};
use crate::os::{Process, Signal};
use crate::project::Project;
use crate::util::error::{Error, Kind, Result, even_if_gone};
use crate::util::notice::Waiting;

/// Tells the job's supervisor to stop it, and does not wait.
pub fn ask(item: &Item) {
    item.job().into_iter().for_each(|job| signal(job, Signal::Terminate));
}

fn signal(job: &Job, signal: Signal) {
    // Before the command has started, the process on record may be the one starting it.
    if let Some(supervisor) = job.supervisor.as_ref().filter(|_| launch::has_started(job) && job.outcome.is_none()) {
        supervisor.signal(signal);
        supervisor.signal(Signal::Continue);
    }
}

/// Stops a job, and returns once its whole tree has ended.
pub fn stop(project: &Project, item: &Item) -> Result<Outcome> {
    let start = Instant::now();
    finish(project, item, |job| {
        if let Some(doubt) = crate::tab::liveness_of(job.supervisor.as_ref()).doubt() {
            return Err(Error::new(Kind::Undecided, format!("{} cannot be stopped from here: {doubt}", item.name))
                .hint("stop it where it was started"));
        }
        // A supervisor that hangs is killed, and its job swept up as lost.
        let overdue = start.elapsed() > job.limits.grace() + Duration::from_secs(10);
        signal(job, if overdue { Signal::Kill } else { Signal::Terminate });
        Ok(())
    })
}

/// Waits for a job to end, and returns how it did.
pub fn wait(project: &Project, item: &Item) -> Result<Outcome> {
    finish(project, item, |job| require_outside(item, job))
}

fn require_outside(item: &Item, job: &Job) -> Result<()> {
    if Process::ancestors().all(|above| job.supervisor != Some(above.id())) {
        return Ok(());
    }
    Err(Error::refused(format!("this command is part of {}, so it cannot wait for its end", item.name)))
}

/// The time for a wait has run out.
#[derive(Debug, thiserror::Error)]
#[error("the time has run out")]
struct TimeIsUp;

/// Works like [`wait`], but returns `None` if the job is still running at the deadline.
pub fn wait_until(project: &Project, item: &Item, deadline: Option<Instant>) -> Result<Option<Outcome>> {
    let waited = finish(project, item, |job| match deadline.is_some_and(|deadline| Instant::now() >= deadline) {
        true => Err(Error::from_source(Kind::Refused, TimeIsUp)),
        false => require_outside(item, job),
    });
    waited.map(Some).or_else(|error| if error.find::<TimeIsUp>().is_some() { Ok(None) } else { Err(error) })
}

/// Notes that somebody has been told how a job ended badly, so that its tab no longer counts as failed for it.
pub fn note_reported(project: &Project, item: &Item, outcome: &Outcome) {
    if !matches!(outcome.reason, Reason::Stopped) && (outcome.reason != Reason::Ok || item.service().is_some()) {
        // The git folder may be read-only, and the answer must still be given.
        let _ = Manifest::open(project).and_then(|mut all| all.edit_job(&item.key, |job| job.is_reported = true));
    }
}

/// Calls `meanwhile` for as long as the supervisor may be at work.
fn finish(project: &Project, item: &Item, meanwhile: impl Fn(&Job) -> Result<()>) -> Result<Outcome> {
    let (mut seen_lost, mut waiting) = (false, Waiting::begin());
    loop {
        let now = manifest::find(project, &item.key)?;
        let Some(job) = now.as_ref().and_then(Item::job) else {
            return Outcome::from_journal(project, item)?
                .ok_or_else(|| Error::new(Kind::NotFound, format!("{} is no longer on record", item.name)));
        };
        match (&job.outcome, job.state()) {
            (Some(outcome), _) => return Ok(outcome.clone()),
            // It may have written its outcome between our reading and its end, so read once more.
            (None, JobState::Lost) if !std::mem::replace(&mut seen_lost, true) => {}
            (None, JobState::Lost) => return sweep(project, item, job),
            (None, _) => {
                meanwhile(job)?;
                let supervisor = job.supervisor.as_ref().map(|process| format!(" ({process})"));
                waiting.name(|| format!("{}{} to end", item.name, supervisor.unwrap_or_default()));
                std::thread::sleep(Duration::from_millis(20));
            }
        }
    }
}

fn sweep(project: &Project, item: &Item, job: &Job) -> Result<Outcome> {
    let is_root = |process: &Process| {
        job.processes.contains(&process.id()) || process.variable(MARK).as_ref() == Some(&item.key.0)
    };
    let spared = |process: &Process| tree::supervises_for_another(project, item, process);
    let orphans = tree::end(job.limits.grace(), || tree::family(is_root, spared))?;
    let fresh = |path: &&std::path::Path| {
        path.metadata()
            .and_then(|found| found.modified())
            .is_ok_and(|time| time.elapsed().unwrap_or_default() <= item.since.age().0)
    };
    let detail = format!("its supervisor died; {orphans} of its processes were still running, and were ended");
    let outcome = Outcome {
        elapsed_ms: item.since.age().0.as_millis() as u64,
        result_exists: judge::result_stamp(job.result_file.as_deref().filter(fresh)).is_some(),
        ..Outcome::without_status(item, job, Reason::Lost, detail)
    };
    // The run began by removing this file. One that is there now may be any file, if a sandbox wrote the record.
    let outcome_file = job.outcome_file.clone().filter(|path| path.symlink_metadata().is_err());
    outcome.publish(project, item, &Job { outcome_file, ..job.clone() }).map(|()| outcome)
}

/// Stops a job for good, and drops its record and log. Returns whether it was still running or lost.
pub fn remove(project: &Project, item: &Item) -> Result<bool> {
    let unfinished = item.job().is_some_and(|job| job.outcome.is_none());
    if unfinished {
        even_if_gone(stop(project, item))?;
    }
    Manifest::open(project)?.remove(&item.key).map(|()| unfinished)
}
