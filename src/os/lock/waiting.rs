//! Waits for a lock. It names the holder, resumes one that is suspended, and refuses to wait for its own caller.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant, SystemTime};

use super::holder::LockHolder;
use super::{HeldLock, INHERITED_LOCKS, held, lock_name};
use crate::os::{Hold, Liveness, Process, ProcessId, Signal, interrupt};
use crate::util::error::{AtPath, Error, Result};
use crate::util::notice::{self, Waiting};
use crate::util::text;

/// Signals are looked for this often, and the holder is checked every fifth time. The kernel hands over the lock at
/// once.
const TICK: Duration = Duration::from_millis(100);
/// A holder is resumed this many times. One that needs the terminal, or is in a debugger, does not stay resumed.
const MAX_RESUMES: u32 = 3;

/// A holder that cannot be seen may go this long without a heartbeat.
const MAX_SILENCE: Duration = Duration::from_secs(20);

/// This is one wait for a lock.
pub struct Wait<'a> {
    path: &'a Path,
    start: Instant,
    waiting: Waiting,
    /// These are this thread's locks, once their headers say what it waits for.
    published: Option<Vec<Arc<HeldLock>>>,
    /// This says which process was resumed last, when, and how often.
    resumed: Option<(ProcessId, Instant, u32)>,
    /// These are the dates of the locks that are waited for, each with the moment at which it was first seen.
    heartbeats: Vec<(Option<SystemTime>, Instant)>,
}

impl<'a> Wait<'a> {
    /// Starts a wait for the lock at `path`.
    pub fn begin(path: &'a Path) -> Self {
        tracing::debug!(target: "lock", "waiting for {}", lock_name(path));
        Self {
            path,
            start: Instant::now(),
            waiting: Waiting::begin(),
            published: None,
            resumed: None,
            heartbeats: Vec::new(),
        }
    }

    /// Blocks until the open file is locked, and checks on its holder meanwhile.
    pub fn until_taken(&mut self, hold: Hold) -> Result<Hold> {
        let (tell, taken) = mpsc::channel();
        // If we have given up by the time that this thread gets the lock, it drops it again.
        std::thread::spawn(move || drop(tell.send(hold.wait().map(|()| hold))));
        let mut ticks: u64 = 0;
        loop {
            match taken.recv_timeout(TICK) {
                Err(RecvTimeoutError::Timeout) => interrupt::check()?,
                other => return other.map_err(std::io::Error::other).flatten().at("lock", self.path),
            }
            ticks += 1;
            if ticks % 5 == 4 {
                self.check_holders()?;
            }
        }
    }

    fn check_holders(&mut self) -> Result<()> {
        if self.published.is_none() {
            publish(self.published.insert(held::while_waiting()), Some(self.path));
        }
        // Each holder may be waiting in turn. The last one is whom they all wait for.
        let chain =
            std::iter::successors(LockHolder::of(self.path), |holder| LockHolder::of(holder.waits_for.as_deref()?));
        let chain: Vec<LockHolder> = chain.take(1_000).collect();
        let callers = std::env::var(INHERITED_LOCKS).unwrap_or_default();
        if let Some(caller) = chain.iter().find(|holder| callers.split(' ').any(|token| token == holder.token)) {
            let caller = describe(caller.process.as_ref());
            return Err(Error::refused(format!("this would wait for {caller}, which is itself waiting for this"))
                .hint("run it after that command has ended, and not from one of its hooks or checks"));
        }
        if !self.waiting.is_long() {
            return Ok(());
        }
        let last = chain.last().and_then(|holder| holder.process.as_ref());
        self.waiting.name(|| format!("{}, which holds {}", describe(last), lock_name(self.path)));
        self.require_heartbeats(&chain)?;
        // A waiter that is suspended would not take its turn when it came.
        let mut holders = chain.iter().filter_map(|holder| visible(holder.process.as_ref()?));
        holders.find(|holder| holder.suspended).map_or(Ok(()), |holder| self.resume(&holder))
    }

    /// Refuses to go on waiting for a silent holder in another PID namespace, which can be neither seen nor resumed.
    fn require_heartbeats(&mut self, chain: &[LockHolder]) -> Result<()> {
        let paths = [self.path].into_iter().chain(chain.iter().filter_map(|holder| holder.waits_for.as_deref()));
        self.heartbeats.resize(chain.len(), (None, Instant::now()));
        for ((holder, path), (date, since)) in chain.iter().zip(paths).zip(&mut self.heartbeats) {
            let now = path.metadata().and_then(|found| found.modified()).ok();
            if std::mem::replace(date, now) != now {
                *since = Instant::now();
            }
            let is_unseen = || holder.process.as_ref().is_none_or(|process| process.liveness().doubt().is_some());
            if since.elapsed() > MAX_SILENCE && is_unseen() {
                let who = describe(holder.process.as_ref());
                return Err(Error::refused(format!("{who} holds {}, and seems to be suspended", lock_name(path)))
                    .hint("resume or end it where it was started, and try again"));
            }
        }
        Ok(())
    }

    fn resume(&mut self, holder: &Process) -> Result<()> {
        let (id, who) = (holder.id(), describe(Some(&holder.id())));
        let tries: u32 = match &self.resumed {
            Some((_, when, _)) if when.elapsed() < Duration::from_secs(1) => return Ok(()),
            Some((same, _, tries)) if *same == id => *tries,
            _ => 0,
        };
        if tries == MAX_RESUMES {
            return Err(Error::refused(format!("{who} stays suspended, and holds {}", lock_name(self.path)))
                .hint(format!("bring it to the foreground in its terminal, or end it: kill -KILL {}", holder.pid)));
        }
        if tries == 0 {
            notice::warn(format!("{who} was suspended while others need it to finish, so it is being resumed"));
        }
        // Ctrl-Z stopped its children too.
        let children = Process::descendants(holder.pid, |child| child.suspended).into_iter();
        children.filter(|child| child.suspended).for_each(|child| child.id().signal(Signal::Continue));
        id.signal(Signal::Continue);
        self.resumed = Some((id, Instant::now(), tries + 1));
        Ok(())
    }
}

impl Drop for Wait<'_> {
    fn drop(&mut self) {
        tracing::debug!(target: "lock", "waited {:.1?} for {}", self.start.elapsed(), lock_name(self.path));
        publish(self.published.as_deref().unwrap_or_default(), None);
    }
}

fn publish(locks: &[Arc<HeldLock>], waits_for: Option<&Path>) {
    for held in locks {
        // Without it, others only name the wrong holder.
        let _ = held.write(&LockHolder { waits_for: waits_for.map(PathBuf::from), ..held.holder.clone() }.header());
    }
}

fn visible(id: &ProcessId) -> Option<Process> {
    (id.liveness() == Liveness::Alive).then(|| Process::find(id.pid))?
}

/// Names the process that holds the lock at `path`.
pub fn describe_holder(path: &Path) -> String {
    describe(LockHolder::of(path).and_then(|holder| holder.process).as_ref())
}

fn describe(id: Option<&ProcessId>) -> String {
    let Some(id) = id else { return "another tabs command".to_owned() };
    match (visible(id), id.liveness()) {
        (Some(process), _) => {
            let folder = process.folder().map(|folder| text::one_line(&folder.to_string_lossy()));
            process.describe() + &folder.map(|folder| format!(" in {folder}")).unwrap_or_default()
        }
        (None, Liveness::Unknown(why)) => format!("{id} ({why})"),
        (None, _) => format!("a git command that was left running by {id}"),
    }
}
