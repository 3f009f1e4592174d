//! The line that promotes wait in, in order of arrival.
//!
//! Each holds the lock on a numbered ticket, and waits for the lock on the ticket before its own.
//! So there is no polling, and the kernel frees a dead waiter's place.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Landed, Offer};
use crate::error::Result;
use crate::os::Lock;
use crate::project::Project;
use crate::{files, notice, text};

pub struct Ticket<'a> {
    project: &'a Project,
    path: PathBuf,
    pub name: TicketName,
    _lock: Lock,
}

/// Unlike a ticket's number, never used twice.
#[derive(Clone, Serialize, Deserialize)]
pub struct TicketName(String);

#[derive(Serialize, Deserialize)]
pub(super) struct Waiting {
    /// Another release may judge an offer differently, so it lands its own.
    release: String,
    pub name: TicketName,
    pub offer: Offer,
}

const RELEASE: &str = env!("CARGO_PKG_VERSION");

fn tickets(project: &Project) -> Result<Vec<PathBuf>> {
    files::list(&project.state("queue"))
}

impl Waiting {
    fn at(ticket: &Path) -> Option<Self> {
        serde_json::from_str(&Lock::note_at(ticket)?).ok()
    }
}

impl TicketName {
    fn answer_path(&self, project: &Project) -> PathBuf {
        project.state("answers").join(&self.0)
    }

    /// Tells this ticket's holder that its work has landed.
    pub fn answer(&self, project: &Project, landed: &Landed) -> Result<()> {
        // It holds the checks' report.
        files::make_private_folder(&project.state("answers"))?;
        files::write_json(&self.answer_path(project), landed)
    }

    /// False once its promote has been cancelled.
    pub fn is_in_line(&self, project: &Project) -> Result<bool> {
        Ok(tickets(project)?.iter().filter_map(|path| Waiting::at(path)).any(|waiting| waiting.name.0 == self.0))
    }
}

impl<'a> Ticket<'a> {
    pub(super) fn draw(project: &'a Project, offer: Option<&Offer>) -> Result<Self> {
        super::stage::require_outside(project)?;
        let _drawing: Lock = project.lock("queue")?;
        let last: Option<u64> = tickets(project)?.iter().filter_map(|path| files::name_of(path).parse().ok()).max();
        if last.is_none() {
            // Answers that dead waiters never read.
            files::remove(&project.state("answers"))?;
        }
        let path: PathBuf = project.state("queue").join(format!("{:012}", last.map_or(0, |last| last + 1)));
        let ticket: Self = Self { project, _lock: Lock::wait(&path)?, path, name: TicketName(text::nonce()) };
        if let Some(offer) = offer {
            let waiting: Waiting =
                Waiting { release: RELEASE.to_owned(), name: ticket.name.clone(), offer: offer.clone() };
            ticket._lock.set_note(&serde_json::to_string(&waiting).unwrap_or_default())?;
        }
        Ok(ticket)
    }

    /// Returns at the head of the queue.
    pub fn wait(&self) -> Result<()> {
        let mut announced: bool = false;
        loop {
            let ahead: Vec<PathBuf> = tickets(self.project)?.into_iter().filter(|path| *path < self.path).collect();
            let Some(previous) = ahead.last() else { return Ok(()) };
            let lock: Lock = match Lock::try_take(previous)? {
                Some(abandoned) => abandoned,
                None => {
                    if !std::mem::replace(&mut announced, true) {
                        notice::progress(format!("waiting at place {} in the promote queue", ahead.len() + 1));
                    }
                    crate::failpoint::reach("queue.waiting")?;
                    Lock::wait(previous)?
                }
            };
            lock.remove()?;
        }
    }

    /// What a process ahead landed for this ticket.
    pub fn answer(&self) -> Result<Option<Landed>> {
        files::read_json(&self.name.answer_path(self.project))
    }

    /// The live, unanswered offers behind this one, in order.
    pub(super) fn behind(&self) -> Result<Vec<Waiting>> {
        let mut waiting: Vec<Waiting> = Vec::new();
        for path in tickets(self.project)?.into_iter().filter(|path| *path > self.path) {
            match Lock::try_take(&path)? {
                Some(abandoned) => abandoned.remove()?,
                None => waiting.extend(
                    Waiting::at(&path)
                        .filter(|found| found.release == RELEASE && !found.name.answer_path(self.project).exists()),
                ),
            }
        }
        Ok(waiting)
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        // Whoever comes next clears what this fails to.
        let _ = files::remove(&self.name.answer_path(self.project));
        let _ = files::remove(&self.path);
    }
}
