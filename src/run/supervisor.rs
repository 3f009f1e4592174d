//! Runs one job, and returns only once nothing of its process tree is left to write.
//!
//! It takes over this process's signals and children, so it is the last thing that a process does.

use std::ffi::OsString;
use std::io::{ErrorKind, IsTerminal};
use std::process::{ExitStatus, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use super::manifest::{self, Item, Job, Key, Manifest};
use super::outcome::CANNOT_RUN;
use super::output::{Echo, JobOutput};
use super::slot::SlotTicket;
use super::{MARK, Outcome, Reason, judge, service, tree};
use crate::os::{self, Pid, Process, ProcessId, SignalEvent, failpoint};
use crate::project::Project;
use crate::tab::Tab;
use crate::util::error::{AtPath, Error, Kind, Result};
use crate::util::notice;
use crate::util::time::Timestamp;

/// How often limits are looked at, and how often the tab, the manifest and the tree.
const TICK: Duration = Duration::from_millis(25);
const ROUND: Duration = Duration::from_millis(250);
/// A gap this long between two looks means that we were suspended.
const ABSENCE: Duration = Duration::from_secs(1);

const REMOVED: &str = "its record was removed";

/// How a job is connected to the caller's terminal.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SupervisorMode {
    Foreground,
    /// It runs in the foreground, with stdout kept free.
    Json,
    Background,
}

/// What the supervisor knows once the job is over.
pub struct Finished {
    pub outcome: Outcome,
    /// The command died of Ctrl-C.
    pub interrupted: bool,
    /// Why its output could not be passed on.
    pub unwritten: Option<std::io::Error>,
}

type StopCause = (Reason, String);

struct Supervision<'a> {
    project: &'a Project,
    item: &'a Item,
    job: &'a Job,
    signals: Receiver<SignalEvent>,
    output: JobOutput,
    started: Instant,
    leader: Pid,
    /// We had children before the command, as from `> >(tee log)` or `server & exec tabs run`.
    has_strangers: bool,
    status: Option<ExitStatus>,
    recorded: Vec<ProcessId>,
    unused_since: Option<Instant>,
}

/// Runs the command of a job on record, and records how it ended.
pub fn supervise(project: &Project, key: &Key, words: &[OsString], mode: SupervisorMode) -> Result<Finished> {
    let (tell, signals) = mpsc::channel::<SignalEvent>();
    // Before we are on record, since from then on `stop` may signal us.
    os::listen(move |signal| drop(tell.send(signal)))
        .and_then(|()| os::adopt_orphans())
        .at("supervise", &project.folder)?;
    Manifest::open(project)?.edit_job(key, |job| job.supervisor = ProcessId::own())?;
    let item = manifest::find(project, key)?;
    // If whoever started us has died, the job may have been written off as lost already.
    let (Some(item), Some(job), Some((program, arguments))) =
        (&item, item.as_ref().and_then(Item::job).filter(|job| job.outcome.is_none()), words.split_first())
    else {
        return Err(Error::new(Kind::NotFound, "the job was removed before it started"));
    };

    let mut ticket = SlotTicket::draw(project, item)?;
    if let Some(ticket) = &mut ticket
        && let Some((why, interrupted)) = wait_for_slot(project, item, ticket, &signals)?
    {
        let outcome = Outcome::without_status(item, job, Reason::Stopped, format!("{why} before it had a slot"));
        return publish(project, item, job, Finished { outcome, interrupted, unwritten: None });
    }

    let mut command = os::command(program);
    ticket.iter().for_each(|ticket| ticket.declare_to(&mut command));
    command.args(arguments).current_dir(&job.folder).env(MARK, &key.0).env_remove(failpoint::VARIABLE);
    command.envs(
        item.tab
            .as_ref()
            .map(|id| Tab::find(project, id))
            .transpose()?
            .flatten()
            .iter()
            .flat_map(|tab| tab.environment(project)),
    );
    os::give_own_group(&mut command);
    // Output may hold secrets. A full disk costs the log, and must not cost the job.
    let _ = crate::os::files::make_private_folder(&project.state.logs());
    let mut output = JobOutput::new(item.log(project));
    // A full-screen program needs the terminal itself, so it is shared unless the output must be read.
    let reads_output = job.limits.stall.ms.is_some() || job.outcome_file.is_some() || job.result_file.is_some();
    match mode {
        SupervisorMode::Foreground if std::io::stdout().is_terminal() && !reads_output => Ok(()),
        SupervisorMode::Foreground => output.attach(&mut command, Echo::Same),
        SupervisorMode::Json => output.attach(&mut command, Echo::Stderr),
        SupervisorMode::Background => output.attach(command.stdin(Stdio::null()), Echo::Nowhere),
    }
    .at("supervise", &job.folder)?;

    let stale = judge::result_stamp(job.result_file.as_deref());
    let has_strangers = Process::all().iter().any(|process| process.parent == std::process::id());
    failpoint::reach("run.recorded")?;
    let (started, spawned) = (Instant::now(), os::spawn_watched(&mut command));
    // It holds the writing ends of the channels.
    drop(command);
    let (cause, code, interrupted, (tail, unwritten)): (Option<StopCause>, u8, bool, _) = match spawned {
        Ok(leader) => {
            let mut watch = Supervision {
                project,
                item,
                job,
                signals,
                output,
                started,
                leader,
                has_strangers,
                status: None,
                recorded: Vec::new(),
                unused_since: None,
            };
            let cause = watch.run();
            tree::end(job.limits.grace(), || watch.members())?;
            watch.members();
            (
                cause,
                watch.status.map_or(1, os::exit_code),
                watch.status.is_some_and(os::was_interrupted),
                watch.output.finish(),
            )
        }
        Err(error) => {
            let code: u8 = if error.kind() == ErrorKind::NotFound { 127 } else { 126 };
            (
                Some((Reason::Failed, format!("{CANNOT_RUN} {}: {error}", program.to_string_lossy()))),
                code,
                false,
                Default::default(),
            )
        }
    };

    let result_exists = judge::result_stamp(job.result_file.as_deref()).is_some_and(|now| Some(now) != stale);
    let patterns = project.config().map(|config| config.run.patterns.clone()).unwrap_or_default();
    let (reason, detail) = judge::judge(job, cause, code, result_exists, &patterns, &tail);
    let outcome = Outcome {
        name: item.name.clone(),
        tab: item.tab.clone(),
        reason,
        exit_code: Some(code),
        elapsed_ms: started.elapsed().as_millis() as u64,
        result_exists,
        detail,
        limits: job.limits,
        ended: Timestamp::now(),
    };
    drop(ticket);
    publish(project, item, job, Finished { outcome, interrupted, unwritten })
}

fn publish(project: &Project, item: &Item, job: &Job, finished: Finished) -> Result<Finished> {
    // A repository that was deleted meanwhile must not come back as a folder of logs.
    if project.repo.common_dir.exists() {
        finished.outcome.publish(project, item, job)?;
        service::forget_if_closed(project, &item.key)?;
    }
    Ok(finished)
}

/// Waits until the job has its slot. If it must give up, this returns why, and whether that was for Ctrl-C.
fn wait_for_slot(
    project: &Project,
    item: &Item,
    ticket: &mut SlotTicket,
    signals: &Receiver<SignalEvent>,
) -> Result<Option<(&'static str, bool)>> {
    const POLL: Duration = Duration::from_millis(100);
    let Some((first, slot)) = ticket.try_take()?.zip(item.job().and_then(|job| job.slot.as_ref())) else {
        return Ok(None);
    };
    Manifest::open(project)?.edit_job(&item.key, |job| job.has_queued = true)?;
    let place = AtomicUsize::new(first);
    let describe = || format!("waiting at place {} for the slot {slot}", place.load(Ordering::Relaxed));
    notice::progress(describe());
    notice::showing(describe, || {
        loop {
            match signals.recv_timeout(POLL) {
                Ok(SignalEvent::Stop) => return Ok(Some(("it was told to stop", false))),
                Ok(SignalEvent::Interrupt { .. }) => return Ok(Some(("it was interrupted", true))),
                _ => {}
            }
            if let Some(why) = open_item(project, &item.key)?.map_or(Ok(Some(REMOVED)), |it| orphaned(project, &it))? {
                return Ok(Some((why, false)));
            }
            let Some(now) = ticket.try_take()? else { return Ok(None) };
            place.store(now, Ordering::Relaxed);
        }
    })
}

/// Reads a job's item, unless it is gone or has an outcome.
fn open_item(project: &Project, key: &Key) -> Result<Option<Item>> {
    Ok(manifest::find(project, key)?.filter(|item| item.job().is_some_and(|job| job.outcome.is_none())))
}

/// Says who has gone that the job was for, if anyone.
fn orphaned(project: &Project, item: &Item) -> Result<Option<&'static str>> {
    if item.job().and_then(|job| job.tied_to.as_ref()).is_some_and(|process| process.liveness().is_dead()) {
        return Ok(Some("the command that started it ended"));
    }
    let Some(id) = &item.tab else { return Ok(None) };
    Ok(Tab::find(project, id)?.is_none_or(|tab| tab.liveness().is_dead()).then_some("its tab ended"))
}

impl Supervision<'_> {
    /// Waits until the job has ended by itself or must be ended, and says why if it must.
    fn run(&mut self) -> Option<StopCause> {
        let limits = self.job.limits;
        let mut result = (judge::result_stamp(self.job.result_file.as_deref()), self.started);
        let (mut last_round, mut leader_ended): (Option<Instant>, Option<Instant>) = (None, None);
        let mut last_look = self.started;
        loop {
            let mut may_be_over = last_round.is_none_or(|last| last.elapsed() >= ROUND);
            if may_be_over {
                last_round = Some(Instant::now());
                if let Some(why) = notice::or_warn("the job's record was not checked", self.round()).flatten() {
                    return Some((Reason::Stopped, why.to_owned()));
                }
            }
            match self.signals.recv_timeout(TICK) {
                Ok(SignalEvent::Stop) => return Some((Reason::Stopped, "it was told to stop".to_owned())),
                Ok(SignalEvent::Interrupt { .. }) if leader_ended.is_some() => return None,
                Ok(SignalEvent::Interrupt { signal, from_terminal: false }) => {
                    self.members().iter().for_each(|process| process.signal(signal))
                }
                Ok(SignalEvent::Child) => may_be_over = true,
                Ok(SignalEvent::Resize) => self.output.resize(),
                _ => {}
            }
            self.reap();
            if self.status.is_some() {
                // Children that are still writing get the grace period. A service may be such a child.
                let out_of_grace = leader_ended.get_or_insert_with(Instant::now).elapsed() >= limits.grace();
                let daemonised = self.job.service.is_some() && self.status.is_some_and(|status| status.success());
                // Reading the process table at every tick would cost a daemon's supervisor a good part of a core.
                // It is read twice, as one look can miss a child whose parent has just ended.
                if out_of_grace && !daemonised || may_be_over && self.members().is_empty() && self.members().is_empty()
                {
                    return None;
                }
                continue;
            }
            let stamp = judge::result_stamp(self.job.result_file.as_deref());
            // Ctrl-Z suspends the job with us, which is no silence of its own.
            let was_away = std::mem::replace(&mut last_look, Instant::now()).elapsed() >= ABSENCE;
            result = if stamp == result.0 && !was_away { result } else { (stamp, Instant::now()) };
            if limits.timeout.duration().is_some_and(|limit| self.started.elapsed() >= limit) {
                return Some((Reason::Timeout, format!("it ran past its time-out of {}", limits.timeout)));
            }
            if limits.stall.duration().is_some_and(|limit| self.output.silence().min(result.1.elapsed()) >= limit) {
                return Some((Reason::Stalled, format!("it was silent for {}", limits.stall)));
            }
        }
    }

    fn reap(&mut self) {
        self.status = os::reap(self.leader).or(self.status);
    }

    fn members(&mut self) -> Vec<ProcessId> {
        let (us, key) = (std::process::id(), &self.item.key.0);
        let is_marked = |process: &Process| process.variable(MARK).as_deref() == Some(key);
        // Until it is reaped, the leader's pid cannot be another's.
        let is_known = |process: &Process| {
            process.pid == self.leader && self.status.is_none() || self.recorded.contains(&process.id())
        };
        let adopted = os::adopted();
        let is_root = |process: &Process| match process.parent == us {
            _ if adopted.iter().any(|ours| (ours.pid, ours.start) == (process.pid, process.start)) => true,
            // The strangers' orphans come to us as well, so being our child proves nothing then.
            true => !self.has_strangers || is_known(process) || is_marked(process),
            // Where orphans cannot be adopted, only their mark tells them.
            false => !os::ADOPTS_ORPHANS && is_marked(process),
        };
        let members = tree::family(is_root, |process| tree::supervises_for_another(self.project, self.item, process));
        self.reap();
        members
    }

    /// Keeps the record of the tree current, and says why the job should stop, if it should.
    fn round(&mut self) -> Result<Option<&'static str>> {
        let Some(item) = open_item(self.project, &self.item.key)? else { return Ok(Some(REMOVED)) };
        // Most descendants can be found again by their mark, and need no record.
        let unmarked = |process: &ProcessId| {
            Process::find(process.pid).is_some_and(|found| found.variable(MARK).as_ref() != Some(&item.key.0))
        };
        let mut notable = self.members();
        notable.retain(|process| process.pid == self.leader || unmarked(process));
        notable.sort_by_key(|process| process.pid != self.leader);
        if item.job().is_some_and(|job| !job.spawned) || notable.iter().any(|process| !self.recorded.contains(process))
        {
            Manifest::open(self.project)?
                .edit_job(&item.key, |job| (job.spawned, job.processes) = (true, notable.clone()))?;
            self.recorded = notable;
        }
        let is_idle = service::close_if_idle(self.project, &item, &mut self.unused_since)?;
        Ok(orphaned(self.project, &item)?.or(is_idle.then_some("no tab was using it")))
    }
}
