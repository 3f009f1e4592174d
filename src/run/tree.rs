//! Finds and ends whole process trees. Every signal goes to a process whose identity was just checked.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use super::background::SUPERVISE;
use super::manifest::{self, Item, Key};
use crate::os::{Pid, Process, ProcessId, Signal};
use crate::project::Project;
use crate::tab::Tab;
use crate::util::error::{Error, Result};
use crate::util::notice::Waiting;
use crate::util::text;

/// The variable by which a process that has lost its parents can still be told as a job's or a tab's.
pub const MARK: &str = "TABS_RUN";

/// Returns the mark of what a tab starts outside any job. Only such a mark has an `@` in it.
pub fn tab_mark(tab: &Tab) -> String {
    format!("{}@{}", tab.id, String::from(tab.entered))
}

/// Tells whether this is the supervisor of a service, which outlives whoever happened to start it.
pub fn supervises_a_service(process: &Process) -> bool {
    process.arguments().get(1..3).is_some_and(|words| words == [SUPERVISE, "--service"])
}

/// Tells whether this is the supervisor of a job that was detached for another tab than `item`'s.
pub fn supervises_for_another(project: &Project, item: &Item, process: &Process) -> bool {
    let words = process.arguments();
    let [_, verb, key, ..] = words.as_slice() else { return false };
    let theirs = || manifest::find(project, &Key(key.clone())).ok().flatten();
    verb == SUPERVISE && theirs().is_some_and(|theirs| theirs.tab.is_some() && theirs.tab != item.tab)
}

/// Lists the roots and their descendants, without this process or the subtrees of `spared` ones.
pub fn family(is_root: impl Fn(&Process) -> bool, spared: impl Fn(&Process) -> bool) -> Vec<ProcessId> {
    let all = Process::all();
    let mut children: BTreeMap<Pid, Vec<&Process>> = BTreeMap::new();
    all.iter().for_each(|process| children.entry(process.parent).or_default().push(process));
    let mut pending: Vec<&Process> = all.iter().filter(|process| is_root(process)).collect();
    let (mut seen, mut found): (BTreeSet<Pid>, Vec<ProcessId>) = Default::default();
    while let Some(process) = pending.pop() {
        if process.pid != std::process::id()
            && seen.insert(process.pid)
            && !supervises_a_service(process)
            && !spared(process)
        {
            found.push(process.id());
            pending
                .extend(children.get(&process.pid).into_iter().flatten().filter(|child| child.start >= process.start));
        }
    }
    // Parents first: a shell that saw its child die before its own signal came would run its next command.
    found.sort_by_key(|process| (process.start, process.pid));
    found
}

/// Asks a process to end. A suspended one handles nothing until it runs again, so it is continued too.
pub fn ask_to_end(process: &ProcessId) {
    [Signal::Terminate, Signal::Continue].into_iter().for_each(|signal| process.signal(signal));
}

/// Asks processes to end, and kills them after the grace period. Returns how many there were once none is left.
pub fn end(grace: Duration, mut members: impl FnMut() -> Vec<ProcessId>) -> Result<usize> {
    /// Only a process stuck in the kernel, or another user's, outlasts SIGKILL this long.
    const HOPELESS: Duration = Duration::from_secs(30);
    let start = Instant::now();
    let (mut asked, mut waiting): (Vec<ProcessId>, Waiting) = (Vec::new(), Waiting::begin());
    loop {
        // One look can miss a child forked while it ran, if that child's parent then ended.
        let mut left = Some(members()).filter(|left| !left.is_empty()).unwrap_or_else(&mut members);
        left.extend(
            asked
                .iter()
                .filter(|process| !left.contains(process) && !process.liveness().is_dead())
                .cloned()
                .collect::<Vec<ProcessId>>(),
        );
        if left.is_empty() {
            return Ok(asked.len());
        }
        if start.elapsed() > grace + HOPELESS {
            return Err(Error::refused(format!(
                "these processes would not end: {}",
                text::some_of(left.iter().map(|process| process.pid))
            ))
            .hint("end them by hand"));
        }
        waiting.name(|| {
            format!(
                "{} to end",
                text::some_of(left.iter().map(|process| format!("{} (pid {})", process.name, process.pid)))
            )
        });
        for process in left {
            if !asked.contains(&process) {
                ask_to_end(&process);
                asked.push(process.clone());
            }
            if start.elapsed() >= grace {
                process.signal(Signal::Kill);
            }
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}
