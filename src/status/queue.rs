//! Describes the promotes that are under way, and those that wait.

use serde::Serialize;

use crate::os::Pid;
use crate::project::Project;
use crate::promote::queue::{self, TicketHolder};
use crate::run;
use crate::run::manifest::Item;
use crate::store::name::SlotName;
use crate::util::error::Result;
use crate::util::time::Timestamp;

/// One place in a target's queue.
#[derive(Serialize)]
pub struct QueueEntry {
    #[serde(flatten)]
    pub holder: TicketHolder,
    pub pid: Pid,
    pub running: Option<RunningCheck>,
}

/// The check, generator or set-up command that a promote is running.
#[derive(Serialize)]
pub struct RunningCheck {
    /// What it is, as in `check tests`.
    pub name: String,
    pub since: Timestamp,
    pub waits_for: Option<SlotName>,
    pub last_line: String,
}

/// Lists the entries of every queue, in order.
pub fn list(project: &Project, items: &[Item]) -> Result<Vec<QueueEntry>> {
    let mut entries = Vec::new();
    for (holder, process) in queue::holders(project)? {
        // One process may have several promotes, and only the first in a queue runs anything.
        let is_first = entries.iter().all(|it: &QueueEntry| it.holder.target != holder.target);
        let running = items.iter().filter(|_| is_first).find_map(|item| {
            let job = item.job().filter(|job| job.outcome.is_none() && job.tied_to.as_ref() == Some(&process))?;
            Some(RunningCheck {
                name: job.purpose.clone()?,
                since: item.since,
                waits_for: job.awaited_slot().cloned(),
                last_line: run::last_line(&item.log(project)),
            })
        });
        entries.push(QueueEntry { holder, pid: process.pid, running });
    }
    Ok(entries)
}
