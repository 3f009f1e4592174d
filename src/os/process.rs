//! Names a process so that it is never confused with another, and decides whether it still runs.
//!
//! `Dead` needs proof. Whatever cannot be seen from here is `Unknown`.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::table;

/// The number by which the system knows a process.
pub type Pid = u32;

/// Whether a process still runs. `Unknown` holds the reason why that cannot be told.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Liveness {
    Alive,
    Dead,
    Unknown(String),
}

impl Liveness {
    /// Returns the word for this state in tables and JSON.
    pub fn word(&self) -> &'static str {
        match self {
            Self::Alive => "alive",
            Self::Dead => "dead",
            Self::Unknown(_) => "unknown",
        }
    }

    /// Tells whether the process is proved to have ended.
    pub fn is_dead(&self) -> bool {
        *self == Self::Dead
    }

    /// Returns why the state is unknown, if it is.
    pub fn doubt(&self) -> Option<&str> {
        match self {
            Self::Unknown(reason) => Some(reason),
            _ => None,
        }
    }

    /// Returns the liveness of something that lives as long as either of two processes.
    pub fn or(self, other: Self) -> Self {
        if self.is_dead() || other == Self::Alive { other } else { self }
    }
}

impl Serialize for Liveness {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.word())
    }
}

/// The host, boot and namespaces within which a pid and a start time have meaning. An empty field could not be read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Realm {
    pub host: String,
    pub boot: String,
    pub pid_namespace: String,
    pub time_namespace: String,
}

/// The identity of a process, which can be stored and checked later without mistaking a reused pid for it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProcessId {
    pub pid: Pid,
    /// The start time in the kernel's own ticks, which no later change of the clock moves.
    pub start: u64,
    /// A label for messages, and no part of the identity: `exec` changes it.
    pub name: String,
    #[serde(flatten)]
    pub realm: Realm,
}

impl PartialEq for ProcessId {
    fn eq(&self, other: &Self) -> bool {
        let a = &self.realm;
        let b = &other.realm;
        (self.pid, self.start, &a.pid_namespace) == (other.pid, other.start, &b.pid_namespace)
            && (a.boot == b.boot || a.needs_no_boot(b))
    }
}

impl Realm {
    /// Tells whether pids and start times can be compared with those of `other` although a boot id is missing.
    ///
    /// Sandboxes on macOS hide the boot id. A start time there is a date, so on one host no other boot has it.
    fn needs_no_boot(&self, other: &Self) -> bool {
        cfg!(target_os = "macos") && (self.boot.is_empty() || other.boot.is_empty()) && self.host == other.host
    }
}

/// A signal that `tabs` sends to another process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    Terminate,
    Interrupt,
    Quit,
    Continue,
    Pipe,
    Kill,
}

impl ProcessId {
    /// Returns this process's identity, or `None` where it cannot see itself.
    pub fn own() -> Option<Self> {
        static OWN: LazyLock<Option<ProcessId>> =
            LazyLock::new(|| Process::find(std::process::id()).map(|process| process.id()));
        OWN.clone()
    }

    /// Tells whether the current process descends from this one.
    pub fn is_ancestor(&self) -> bool {
        Process::ancestors().any(|process| process.id() == *self)
    }

    /// Tells whether the process runs on this machine but in another PID namespace, as seen from a sandbox.
    pub fn is_in_other_namespace(&self) -> bool {
        let here = table::realm();
        self.realm.boot == here.boot && self.realm.pid_namespace != here.pid_namespace
    }

    /// Sends a signal, but only if this very process is seen to be alive.
    pub fn signal(&self, signal: Signal) {
        if self.liveness() == Liveness::Alive {
            super::send(self, signal);
        }
    }

    /// Finds out whether the process still runs. One on another machine or in another namespace is unknown.
    pub fn liveness(&self) -> Liveness {
        let there = &self.realm;
        let here = table::realm();
        let unknown = |reason: &str| Liveness::Unknown(reason.to_owned());
        let needs_boot = !there.needs_no_boot(here);
        if needs_boot && (there.boot.is_empty() || here.boot.is_empty()) {
            return unknown("the system's boot id cannot be read");
        }
        if needs_boot && there.boot != here.boot {
            let rebooted = !here.host.is_empty() && there.host == here.host;
            return if rebooted { Liveness::Dead } else { unknown("it runs on another machine") };
        }
        if here.pid_namespace.is_empty() || there.pid_namespace != here.pid_namespace {
            return unknown("it runs in another PID namespace");
        }
        if there.time_namespace != here.time_namespace {
            return unknown("it runs in another time namespace");
        }
        match table::find(self.pid) {
            Some(now) if now.start == self.start && !now.ended => Liveness::Alive,
            Some(_) => Liveness::Dead,
            None if super::is_gone(self.pid) => Liveness::Dead,
            None => unknown("its process is hidden from this user"),
        }
    }
}

impl fmt::Display for ProcessId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, pid {}", crate::util::text::one_line(&self.name), self.pid)
    }
}

/// One row of the process table, as it was when read.
#[derive(Clone, Debug)]
pub struct Process {
    pub pid: Pid,
    pub parent: Pid,
    pub start: u64,
    pub name: String,
    /// A zombie: it runs no more code.
    pub ended: bool,
    /// A copy of its parent that has started no program of its own, such as a subshell.
    pub forked: bool,
    /// Stopped by Ctrl-Z, a signal or a debugger.
    pub suspended: bool,
}

impl Process {
    /// Looks up a running process. Returns `None` if it has ended or cannot be seen.
    pub fn find(pid: Pid) -> Option<Self> {
        table::find(pid).filter(|process| !process.ended)
    }

    /// Lists every running process that can be seen.
    pub fn all() -> Vec<Self> {
        table::pids().into_iter().filter_map(Self::find).collect()
    }

    /// Lists the running processes from `first` up to this one, by pid. Unix hands pids out in a cycle, so there these
    /// include all that were started in between, unless that took a whole cycle.
    pub fn since(first: Pid) -> Vec<Self> {
        let own = std::process::id();
        let is_between = |pid: &Pid| pid.wrapping_sub(first) < own.wrapping_sub(first);
        table::pids().into_iter().filter(is_between).filter_map(Self::find).collect()
    }

    /// Lists the processes called `name` whose current folder is `folder`.
    pub fn at_work_in(folder: &Path, name: &str) -> Vec<Self> {
        let is_there = |pid: Pid| table::folder(pid).as_deref() == Some(folder);
        // On Linux the folder is the cheapest thing to ask about a process, and elsewhere the dearest.
        let likely = table::pids().into_iter().filter(|pid| !cfg!(target_os = "linux") || is_there(*pid));
        let fits = |process: &Self| process.name.trim_end_matches(".exe") == name && is_there(process.pid);
        likely.filter_map(Self::find).filter(fits).collect()
    }

    /// Lists the process `pid` and then its ancestors, nearest first.
    pub fn lineage(pid: Pid) -> impl Iterator<Item = Self> {
        // A parent younger than its child is a reused pid.
        std::iter::successors(Self::find(pid), |child| {
            Self::find(child.parent).filter(|parent| parent.start <= child.start && parent.pid != child.pid)
        })
    }

    /// Lists the ancestors of the current process, nearest first.
    pub fn ancestors() -> impl Iterator<Item = Self> {
        Self::lineage(std::process::id()).skip(1)
    }

    /// Lists the descendants of `pid`, parents first. It goes on below a process only where `descend` says so.
    pub fn descendants(pid: Pid, descend: impl Fn(&Self) -> bool) -> Vec<Self> {
        let mut rest = Self::all();
        let mut found = Vec::new();
        let mut parents = vec![pid];
        while let Some(parent) = parents.pop() {
            for child in rest.extract_if(.., |process| process.parent == parent) {
                parents.extend(descend(&child).then_some(child.pid));
                found.push(child);
            }
        }
        found
    }

    /// Returns how long ago it started, to within [`Self::AGE_STEP`].
    pub fn age(&self) -> Option<Duration> {
        table::age(self.start)
    }

    /// How far off [`Self::age`] may be on this system.
    pub const AGE_STEP: Duration = table::AGE_STEP;

    /// Names the process for a message, by its program, verb and pid. Later arguments are left out, as they may be long
    /// or secret.
    pub fn describe(&self) -> String {
        let arguments = self.arguments();
        let is_verb = |word: &&String| word.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-');
        let verb = arguments.iter().skip(1).filter(|word| !word.starts_with('-')).find(is_verb);
        let line = verb.map_or(self.name.clone(), |verb| format!("{} {verb}", self.name));
        format!("`{}` (pid {})", crate::util::text::one_line(&line), self.pid)
    }

    /// Returns the identity by which this process can be recognised later.
    pub fn id(&self) -> ProcessId {
        ProcessId { pid: self.pid, start: self.start, name: self.name.clone(), realm: table::realm().clone() }
    }

    /// Returns its command line, or nothing if that cannot be read.
    pub fn arguments(&self) -> Vec<String> {
        table::arguments(self.pid)
    }

    /// Reads a variable from the environment that it started with.
    pub fn variable(&self, name: &str) -> Option<String> {
        self.variables()(name)
    }

    /// Reads the environment that it started with once, and returns a function that looks a variable up in it.
    pub fn variables(&self) -> impl Fn(&str) -> Option<String> + use<> {
        let pairs = table::environment(self.pid);
        move |name| pairs.iter().find_map(|pair| pair.strip_prefix(name)?.strip_prefix('=')).map(str::to_owned)
    }

    /// Tells whether its stdin may be a pipe. Only Linux can rule that out.
    pub fn may_read_a_pipe(&self) -> bool {
        let stdin = std::fs::read_link(format!("/proc/{}/fd/0", self.pid));
        stdin.ok().is_none_or(|target| target.to_string_lossy().starts_with("pipe:"))
    }

    /// Returns the latest time at which it may have last read from its terminal. Only Linux tells, in steps of 8 seconds.
    pub fn last_input(&self) -> Option<SystemTime> {
        let read = std::fs::metadata(format!("/proc/{}/fd/0", self.pid)).and_then(|terminal| terminal.accessed());
        Some(UNIX_EPOCH + Duration::from_secs((read.ok()?.duration_since(UNIX_EPOCH).ok()?.as_secs() / 8 + 1) * 8))
    }

    /// Returns its current folder, if that can be read.
    pub fn folder(&self) -> Option<PathBuf> {
        table::folder(self.pid)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn me(change: impl FnOnce(&mut ProcessId)) -> &'static str {
        let mut id = Process::find(std::process::id()).unwrap().id();
        change(&mut id);
        id.liveness().word()
    }

    #[test]
    fn only_proof_reads_as_dead() {
        assert_eq!(me(|_| ()), "alive");
        assert_eq!(me(|id| id.realm.host = "renamed".into()), "alive");
        assert_eq!(me(|id| id.start -= 1), "dead", "the pid was reused");
        assert_eq!(me(|id| id.realm.boot = "earlier".into()), "dead", "this host rebooted");
        assert_eq!(me(|id| (id.realm.boot, id.realm.host) = ("other".into(), "other".into())), "unknown");
        assert_eq!(me(|id| id.realm.boot.clear()), if cfg!(target_os = "macos") { "alive" } else { "unknown" });
        assert_eq!(me(|id| id.realm.pid_namespace = "other".into()), "unknown");
        assert_eq!(me(|id| id.realm.time_namespace = "other".into()), "unknown");
    }
}
