//! The queue that promotes wait in, in order of arrival. Each target has its own.
//!
//! Each holds the lock on a numbered ticket, and waits for the lock on the ticket before its own.
//! So there is no polling, and the kernel frees a dead waiter's place.

use std::cmp::Reverse;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Landed, Offer};
use crate::git::Branch;
use crate::operation::OperationId;
use crate::os::{Lock, ProcessId, files};
use crate::project::Project;
use crate::run::slot;
use crate::store::name::TabId;
use crate::store::{Approval, LockName, TargetKey};
use crate::util::error::Result;
use crate::util::time::Timestamp;
use crate::util::{notice, text};

/// A place in the queue, which is given up when this is dropped.
pub struct Ticket<'a> {
    project: &'a Project,
    key: TargetKey,
    number: u64,
    pub name: TicketName,
    _lock: Lock,
    _loans: Vec<Lock>,
}

/// Says whose a ticket is. It is the note in the ticket's lock, together with any offer.
#[derive(Default, Serialize, Deserialize)]
pub struct TicketHolder {
    /// This is `None` for a person, and for a pull or an undo.
    pub tab: Option<TabId>,
    /// Earlier releases have stored neither of these two.
    pub target: Option<Branch>,
    pub since: Option<Timestamp>,
}

#[derive(Serialize)]
struct TicketNote {
    #[serde(flatten)]
    holder: TicketHolder,
    #[serde(flatten)]
    offer: Option<QueuedOffer>,
}

/// Lists the live tickets of every target's queue in order, each with its process. It takes no lock.
pub fn holders(project: &Project) -> Result<Vec<(TicketHolder, ProcessId)>> {
    let held = files::list(&project.state.queue())?.into_iter().filter_map(|path| Lock::live_holder(&path));
    Ok(held.map(|(process, note)| (serde_json::from_str(&note).unwrap_or_default(), process)).collect())
}

/// A ticket's unique name. Unlike its number, it is never used twice.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct TicketName(#[serde(deserialize_with = "text::read_nonce")] String);

/// An offer as it waits in the queue, where the process ahead can read it.
#[derive(Serialize, Deserialize)]
pub(super) struct QueuedOffer {
    /// Another release may judge an offer differently, so it lands its own.
    release: String,
    pub name: TicketName,
    pub offer: Offer,
}

const RELEASE: &str = env!("CARGO_PKG_VERSION");

fn lock_name(key: &TargetKey, ticket: u64) -> LockName {
    LockName::Ticket(key.clone(), Reverse(ticket))
}

fn digest(project: &Project, note: &str) -> Result<String> {
    Ok(project.repo.objects.hash(note.as_bytes())?.to_string())
}

impl QueuedOffer {
    /// Reads the offer on a ticket. One from a sandbox does not count, or its code would be checked outside.
    fn at(project: &Project, key: &TargetKey, ticket: u64) -> Option<Self> {
        let note = Lock::note_at(&project.state.lock_path(&lock_name(key, ticket)))?;
        let is_approved = project.state.is_approved(Approval::Offer, &digest(project, &note).ok()?);
        serde_json::from_str(&note).ok().filter(|_| is_approved)
    }
}

impl TicketName {
    /// Makes a name that no ticket has had.
    pub fn new() -> Self {
        Self(text::nonce())
    }

    /// Returns the id under which this ticket's promote is logged.
    pub fn operation_id(&self) -> OperationId {
        OperationId::from_seed(&self.0)
    }

    fn answer_path(&self, project: &Project) -> PathBuf {
        project.state.answers().join(&self.0)
    }

    /// Tells this ticket's holder that its work has landed.
    pub fn answer(&self, project: &Project, landed: &Landed) -> Result<()> {
        // It holds the checks' report.
        files::make_private_folder(&project.state.answers())?;
        files::write_json(&self.answer_path(project), landed)
    }
}

/// Lists the offers that are in the queue. A promote that has been cancelled is no longer among them.
pub(super) fn in_line(project: &Project) -> Result<Vec<TicketName>> {
    let key = project.target_key()?;
    let offers = project.state.tickets(&key)?.into_iter().filter_map(|ticket| QueuedOffer::at(project, &key, ticket));
    Ok(offers.map(|offer| offer.name).collect())
}

impl<'a> Ticket<'a> {
    /// Takes the last place in the queue. A process ahead may land `offer` together with its own.
    pub(super) fn draw(project: &'a Project, tab: Option<&TabId>, offer: Option<&Offer>) -> Result<Self> {
        Self::draw_as(project, TicketName::new(), tab, offer)
    }

    /// Works like [`Self::draw`]. A promote has the same name in the queue of each of its repositories.
    pub(super) fn draw_as(
        project: &'a Project,
        name: TicketName,
        tab: Option<&TabId>,
        offer: Option<&Offer>,
    ) -> Result<Self> {
        super::check_worktree::require_outside(project)?;
        let _drawing = project.lock(LockName::Queue)?;
        let key = project.target_key()?;
        let last = project.state.tickets(&key)?.pop();
        if last.is_none() && files::list(&project.state.queue())?.is_empty() {
            // Answers that dead waiters never read.
            files::remove(&project.state.answers())?;
            project.state.revoke(Approval::Offer, |_| true);
        }
        let number = last.map_or(0, |last| last + 1);
        let lock = project.state.lock_new(lock_name(&key, number))?;
        let ticket = Self { project, key, _lock: lock, _loans: slot::lend(project)?, number, name };
        let queued = |offer: &Offer| QueuedOffer {
            release: RELEASE.to_owned(),
            name: ticket.name.clone(),
            offer: offer.clone(),
        };
        let holder =
            TicketHolder { tab: tab.cloned(), target: Some(project.target_branch()?), since: Some(Timestamp::now()) };
        let note = TicketNote { holder, offer: offer.filter(|_| last.is_some()).map(queued) };
        let text = serde_json::to_string(&note).unwrap_or_default();
        if note.offer.is_some() {
            // In a sandbox this fails, and the offer waits for its own turn.
            let _ = project.state.approve(Approval::Offer, &digest(project, &text)?);
        }
        ticket._lock.set_note(&text).map(|()| ticket)
    }

    /// Waits until this ticket is at the head of the queue.
    pub fn wait(&self) -> Result<()> {
        let (state, key, number) = (&self.project.state, &self.key, self.number);
        let ahead = || state.tickets(key).map(|all| Vec::from_iter(all.into_iter().filter(|it| *it < number)));
        let describe = || format!("waiting at place {} in the promote queue", ahead().map_or(0, |it| it.len()) + 1);
        let mut announced = false;
        while let Some(previous) = ahead()?.pop() {
            let lock = match self.project.try_lock(lock_name(key, previous))? {
                Some(abandoned) => abandoned,
                None => {
                    if !std::mem::replace(&mut announced, true) {
                        notice::progress(describe());
                    }
                    crate::os::failpoint::reach("queue.waiting")?;
                    notice::showing(describe, || self.project.lock(lock_name(key, previous)))?
                }
            };
            lock.remove()?;
        }
        Ok(())
    }

    /// Returns what a process ahead has landed for this ticket, if anything.
    pub fn answer(&self) -> Result<Option<Landed>> {
        files::read_json(&self.name.answer_path(self.project))
    }

    /// Lists the live, unanswered offers behind this one, in order.
    ///
    /// A sandboxed promote gets none, since their checks might fail only for being run in its sandbox.
    pub(super) fn behind(&self) -> Result<Vec<QueuedOffer>> {
        let mut waiting = Vec::new();
        for ticket in self.project.state.tickets(&self.key)?.into_iter().filter(|ticket| *ticket > self.number) {
            match self.project.try_lock(lock_name(&self.key, ticket))? {
                Some(abandoned) => abandoned.remove()?,
                None => waiting.extend(
                    QueuedOffer::at(self.project, &self.key, ticket)
                        .filter(|found| found.release == RELEASE && !found.name.answer_path(self.project).exists()),
                ),
            }
        }
        Ok(if waiting.is_empty() || self.project.state.is_sandboxed() { Vec::new() } else { waiting })
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        // Whoever comes next clears what this fails to.
        let _ = files::remove(&self.name.answer_path(self.project));
        let _ = files::remove(&self.project.state.lock_path(&lock_name(&self.key, self.number)));
    }
}
