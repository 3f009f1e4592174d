//! Bounds how many jobs run at once, in order of arrival.
//!
//! Each job holds the lock on a numbered ticket, and starts once fewer live tickets than slots are ahead of it. The
//! kernel frees the ticket of a killed holder, even one in another PID namespace.

use std::process::Command;

use serde::{Deserialize, Serialize};

use super::manifest::{Item, Key};
use crate::os::{Lock, files};
use crate::project::Project;
use crate::store::LockName;
use crate::store::name::{SlotName, TabId};
use crate::util::error::Result;
use crate::util::text;
use crate::util::time::Timestamp;

/// This variable lists the keys of the jobs that have a slot, and that this process is a part of.
const INSIDE: &str = "TABS_SLOTS";

/// The job that has a ticket, which is the note in its lock.
#[derive(Clone, Serialize, Deserialize)]
pub struct SlotUser {
    key: Key,
    pub tab: Option<TabId>,
    pub name: String,
    /// When it began to wait, or got the slot.
    pub since: Timestamp,
    holds: bool,
}

/// Who has the slots of one name, and who waits for them, in order.
#[derive(Serialize)]
pub struct Slots {
    pub name: SlotName,
    pub limit: usize,
    pub holders: Vec<SlotUser>,
    pub waiting: Vec<SlotUser>,
}

/// A job's place in the line for a slot, which is given up when this is dropped.
pub(super) struct SlotTicket<'a> {
    project: &'a Project,
    name: &'a SlotName,
    number: u64,
    limit: usize,
    /// A promote or a check waits for this job.
    may_borrow: bool,
    user: SlotUser,
    lock: Lock,
}

fn users(project: &Project, name: &SlotName) -> Result<Vec<SlotUser>> {
    let read = |number: u64| {
        let (_, note) = Lock::live_holder(&project.state.lock_path(&LockName::Slot(name.clone(), number)))?;
        serde_json::from_str(&note).ok()
    };
    Ok(project.state.slot_tickets(name)?.into_iter().filter_map(read).collect())
}

/// Describes every configured slot. It takes no lock.
pub fn list(project: &Project) -> Result<Vec<Slots>> {
    let mut all = Vec::new();
    for (name, limit) in &project.config()?.slots {
        let (holders, waiting) = users(project, name)?.into_iter().partition(|user| user.holds);
        all.push(Slots { name: name.clone(), limit: limit.get(), holders, waiting });
    }
    Ok(all)
}

/// Tells whether this process is part of a job that has one of these slots.
fn is_inside(project: &Project, name: &SlotName) -> Result<bool> {
    let Ok(keys) = std::env::var(INSIDE) else { return Ok(false) };
    Ok(users(project, name)?.iter().any(|user| keys.split(' ').any(|key| key == user.key.0)))
}

/// Lets checks use the slots that this process runs in, for as long as the result is kept. A command that waits for
/// another's check calls this, since that check might be waiting for its slot.
pub fn lend(project: &Project) -> Result<Vec<Lock>> {
    let mut loans = Vec::new();
    for name in project.config()?.slots.keys() {
        if is_inside(project, name)? {
            loans.push(project.state.lock_new(LockName::SlotLoan(name.clone(), text::nonce()))?);
        }
    }
    Ok(loans)
}

/// Counts the locks that are held, and removes the others.
fn count_held(project: &Project, locks: impl IntoIterator<Item = LockName>) -> Result<usize> {
    let mut held: usize = 0;
    for name in locks {
        match project.try_lock(name)? {
            Some(abandoned) => abandoned.remove()?,
            None => held += 1,
        }
    }
    Ok(held)
}

impl<'a> SlotTicket<'a> {
    /// Takes the last place in line. A job needs none if it has no slot, or was started by a job with the same one.
    pub fn draw(project: &'a Project, item: &'a Item) -> Result<Option<Self>> {
        let Some((job, name)) = item.job().and_then(|job| Some((job, job.slot.as_ref()?))) else { return Ok(None) };
        let Some(limit) = project.config()?.slots.get(name).map(|limit| limit.get()) else { return Ok(None) };
        if is_inside(project, name)? {
            return Ok(None);
        }
        let _drawing = project.lock(LockName::SlotQueue)?;
        let number = project.state.slot_tickets(name)?.pop().map_or(0, |last| last + 1);
        let lock = project.state.lock_new(LockName::Slot(name.clone(), number))?;
        let user = SlotUser {
            key: item.key.clone(),
            tab: item.tab.clone(),
            name: job.purpose.clone().unwrap_or_else(|| item.name.to_string()),
            since: Timestamp::now(),
            holds: false,
        };
        let ticket = Self { project, name, number, limit, may_borrow: job.purpose.is_some(), user, lock };
        ticket.write_note().map(|()| Some(ticket))
    }

    fn write_note(&self) -> Result<()> {
        self.lock.set_note(&serde_json::to_string(&self.user).unwrap_or_default())
    }

    /// Takes a slot if it is this job's turn, and otherwise returns its place among those that wait.
    pub fn try_take(&mut self) -> Result<Option<usize>> {
        let (project, name) = (self.project, self.name);
        let ahead = project.state.slot_tickets(name)?.into_iter().filter(|number| *number < self.number);
        let ahead = count_held(project, ahead.map(|number| LockName::Slot(name.clone(), number)))?;
        let is_lent = count_held(project, project.state.slot_loans(name)?)? > 0;
        if ahead >= self.limit && !(self.may_borrow && is_lent) {
            return Ok(Some(ahead - self.limit + 1));
        }
        (self.user.holds, self.user.since) = (true, Timestamp::now());
        self.write_note().map(|()| None)
    }

    /// Tells the job's command that it has this slot, so that what it starts does not wait for a second one.
    pub fn declare_to(&self, command: &mut Command) {
        let keys: Vec<String> = std::env::var(INSIDE).into_iter().chain([self.user.key.0.clone()]).collect();
        command.env(INSIDE, keys.join(" "));
    }
}

impl Drop for SlotTicket<'_> {
    fn drop(&mut self) {
        // Whoever comes next clears what this fails to.
        let _ = files::remove(&self.project.state.lock_path(&LockName::Slot(self.name.clone(), self.number)));
    }
}
