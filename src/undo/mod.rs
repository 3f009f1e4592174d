//! Chooses an operation from the log and undoes it. Each undo is logged as an operation that can be undone in turn.

mod log;
mod place;
mod refs;
mod tab;
mod together;
mod tree;

use std::collections::BTreeSet;
use std::path::Path;

use serde::Serialize;

pub use self::log::{LogEntry, OperationLog};
pub use self::together::undo;
use crate::cleanup::Departure;
use crate::git::RepoPath;
use crate::linked::InRepo;
use crate::operation::{Initiator, Operation, OperationId};
use crate::os::Lock;
use crate::project::Project;
use crate::promote::folder::FolderChange;
use crate::promote::undo::{Landing, UndoReport, Withdrawal};
use crate::snapshot::change::TreeChange;
use crate::store::LockName;
use crate::store::name::TabId;
use crate::tab::{Caller, Tab, owner};
use crate::util::error::{Error, Kind, Result};
use crate::util::text;

/// What is stored with an operation that can be undone. A new kind of operation is added here.
enum Undoable {
    Promote(Landing),
    UndonePromote(Withdrawal),
    /// A `leave`, or a gc of a tab.
    Leave(Box<Departure>),
    UndoneLeave(tab::Comeback),
    /// A sync, a restore, a git command, a `guard allow`, or the undo of one of these.
    Tree(TreeChange),
    /// A promote into a `[[folder]]`, or the undo of one.
    Folder(FolderChange),
}

impl Undoable {
    fn of(operation: &Operation) -> Option<Self> {
        (operation.reversal().map(Self::Promote))
            .or_else(|| operation.reversal().map(Self::UndonePromote))
            .or_else(|| operation.reversal().map(|departure| Self::Leave(Box::new(departure))))
            .or_else(|| operation.reversal().map(Self::UndoneLeave))
            .or_else(|| operation.reversal().map(Self::Tree))
            .or_else(|| operation.reversal().map(Self::Folder))
    }

    /// Fails for a promote that would be undone in only this many of its repositories.
    fn require_whole(&self, repositories: usize) -> Result<()> {
        match self {
            Self::Promote(landing) => landing.require_whole(repositories),
            Self::UndonePromote(withdrawal) => withdrawal.landing().require_whole(repositories),
            _ => Ok(()),
        }
    }

    /// Lists the snapshots without which it cannot be undone.
    fn snapshots(&self) -> Vec<&String> {
        match self {
            Self::Promote(_) | Self::UndonePromote(_) | Self::UndoneLeave(_) => Vec::new(),
            Self::Leave(departure) => vec![&departure.snapshot],
            Self::Tree(change) => change.snapshots().collect(),
            Self::Folder(change) => change.snapshots.iter().collect(),
        }
    }
}

/// How to undo.
#[derive(Clone, Copy)]
pub struct UndoOptions {
    pub dry_run: bool,
    /// Refuse if a branch that the operation moved has moved again.
    pub exact: bool,
}

/// Who asks for an undo.
pub enum Asker {
    /// A tab, which is `None` once it has ended.
    Tab(TabId, Option<Box<Tab>>),
    /// An agent with no tab, or whose tab has ended.
    Agent,
    Person,
}

impl Asker {
    /// Identifies the caller. Unlike other commands this accepts the name of a tab that has ended.
    pub fn identify(project: &Project, flag: Option<&TabId>, folder: &Path, is_agent: bool) -> Result<Self> {
        if let Some(id) = flag {
            let tab = Tab::find(project, id)?;
            return Ok(Self::Tab(tab.as_ref().map_or(id, |tab| &tab.id).clone(), tab.map(Box::new)));
        }
        let caller = Caller::in_folder(project, None, folder)?;
        Ok(match (caller.tab, caller.unclaimed) {
            (Some(tab), _) => Self::Tab(tab.id.clone(), Some(Box::new(tab))),
            (None, Some(id)) => Self::Tab(id, None),
            (None, None)
                if is_agent
                    || project.conversation.is_some()
                    || owner::find().is_some_and(|owner| owner::as_agent(&owner).is_some()) =>
            {
                Self::Agent
            }
            (None, None) => Self::Person,
        })
    }

    fn id(&self) -> Option<&TabId> {
        if let Self::Tab(id, _) = self { Some(id) } else { None }
    }

    /// Tells whether the operation is the caller's own.
    fn made(&self, operation: &Operation) -> bool {
        let is_by = |id: &TabId| operation.initiator.actor.as_ref().is_some_and(|actor| actor.key() == id.key());
        match (self, operation.reversal::<Departure>()) {
            (Self::Tab(id, Some(tab)), _) => is_by(id) && operation.time >= tab.entered,
            (Self::Tab(id, None), departure) => {
                is_by(id) || departure.is_some_and(|gone| gone.tab.id.key() == id.key())
            }
            // A shell or an agent whose tab has left is known only by its process.
            (_, Some(gone)) => crate::tab::daemon::ancestors().any(|process| gone.tab.is_run_by(&process.id())),
            (_, None) => false,
        }
    }

    /// Only a person may undo what another live tab did, since that changes its files.
    fn require_may_undo(&self, project: &Project, operation: &Operation) -> Result<()> {
        let other = operation.tab.as_ref().filter(|id| !matches!(self, Self::Person) && Some(*id) != self.id());
        let other = other.map(|id| Tab::find(project, id)).transpose()?.flatten();
        match other.filter(|tab| !tab.liveness().is_dead() && tab.entered <= operation.time && !self.made(operation)) {
            Some(tab) => Err(Error::refused(format!("operation {} belongs to {}", operation.id, tab.describe()))
                .hint(format!("ask that tab or a person to run: tabs undo {}", operation.id))),
            None => Ok(()),
        }
    }
}

/// The result of an undo.
#[derive(Serialize)]
pub struct Undone {
    /// The id of the undo itself. It is `None` in a dry run, and where there was nothing to do.
    pub id: Option<OperationId>,
    /// The operation that was undone.
    pub undone: LogEntry,
    pub dry_run: bool,
    /// One line for each step.
    pub actions: Vec<String>,
    pub paths: Vec<RepoPath>,
    /// The caller's operation before the undone one, which is the next to undo.
    pub earlier: Option<OperationId>,
    /// What was undone of the same operation in each `[[repo]]`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub repos: Vec<InRepo<UndoReport>>,
}

/// Undoes the operation with this id, or else the caller's last one that can be undone, in this repository alone.
fn undo_here(project: &Project, asker: &Asker, id: Option<&str>, options: UndoOptions) -> Result<Undone> {
    let log = OperationLog::read(project)?;
    let mut candidates = candidates(&log, asker);
    if let Some(id) = id {
        let operation = log.to_undo(id)?;
        let earlier = candidates.iter().find(|other| other.time < operation.time);
        return undo_one(project, asker, &log, operation, earlier.copied(), options);
    }
    candidates.reverse();
    while let Some(operation) = candidates.pop() {
        require_no_later_command(&log, asker, operation)?;
        let undone = undo_one(project, asker, &log, operation, candidates.last().copied(), options)?;
        // The guard logs a git command before it runs, and the command may then have failed or changed nothing.
        if !undone.actions.is_empty() || operation.kind != "git" {
            return Ok(undone);
        }
    }
    let whose = asker.id().map_or(String::new(), |id| format!(" of tab {id}"));
    Err(Error::new(Kind::NotFound, format!("there is no operation{whose} that can be undone"))
        .hint("`tabs log` lists the operations, and `tabs snapshot list --all` the saved files"))
}

/// Stops a plain undo from reaching past the caller's last git command or `park` to something as different as a promote.
/// A sync is let through, since the commands that resolve its conflicts belong to it.
fn require_no_later_command(log: &OperationLog, asker: &Asker, operation: &Operation) -> Result<()> {
    let is_own =
        |later: &&Operation| asker.made(later) || matches!(asker, Asker::Person) && later.initiator.actor.is_none();
    let later = log.commands_after(operation).find(is_own);
    let Some(later) = later.filter(|_| !["git", "sync"].contains(&operation.kind.as_str())) else { return Ok(()) };
    let files = later
        .snapshot
        .iter()
        .map(|id| format!("to get the files from before it, run: tabs snapshot restore {id} --to DIR\n"));
    Err(Error::refused(format!("nothing can be undone of the last operation, which {}", text::one_line(&later.text)))
        .hint(format!(
            "{}to undo the {} before it, run: tabs undo {}",
            files.collect::<String>(),
            operation.kind,
            operation.id
        )))
}

/// Lists the operations that a plain `tabs undo` may mean, newest first.
fn candidates<'a>(log: &'a OperationLog, asker: &Asker) -> Vec<&'a Operation> {
    const ENOUGH: usize = 100;
    let all: Vec<&Operation> = log.latest_undoable().collect();
    let own: Vec<&Operation> = all.iter().copied().filter(|operation| asker.made(operation)).take(ENOUGH).collect();
    if !matches!(asker, Asker::Person) {
        return own;
    }
    // A person who has just ended their own tab means that, whatever other tabs have done since.
    let last_own = all.iter().find(|operation| operation.initiator.actor.is_none() || asker.made(operation));
    let first = last_own.filter(|operation| asker.made(operation));
    let rest = all.iter().filter(|operation| first.is_none_or(|first| first.id != operation.id));
    first.into_iter().chain(rest).copied().take(ENOUGH).collect()
}

fn undo_one(
    project: &Project,
    asker: &Asker,
    log: &OperationLog,
    operation: &Operation,
    earlier: Option<&Operation>,
    options: UndoOptions,
) -> Result<Undone> {
    asker.require_may_undo(project, operation)?;
    let undoable = log.require_undoable(operation)?;
    let name = LockName::Undo(operation.id.to_string());
    let lock = (!options.dry_run).then(|| project.lock(name)).transpose()?;
    // Saving the present files could otherwise push these snapshots over the count.
    let pinned: BTreeSet<&String> = undoable.snapshots().into_iter().filter(|_| !options.dry_run).collect();
    let pins =
        pinned.into_iter().map(|id| project.lock(LockName::SnapshotPin(id.clone()))).collect::<Result<Vec<_>>>()?;
    let id = operation.id.of_undo();
    let is_logged = || Ok::<_, Error>(crate::operation::all(project)?.iter().any(|operation| operation.id == id));
    let initiator = Initiator { actor: asker.id().cloned(), undoes: Some(operation.id.clone()), shared_id: None };
    let carry_out = || -> Result<UndoReport> {
        if lock.is_some() && is_logged()? {
            return Err(log::already_undone(&operation.id, &id));
        }
        if options.exact {
            require_unmoved(project, &log.entry(operation))?;
        }
        undoable.require_whole(1)?;
        match undoable {
            Undoable::Promote(landing) => landing.undo(project, &initiator, options.dry_run),
            Undoable::UndonePromote(withdrawal) => withdrawal.undo(project, &initiator, options.dry_run),
            Undoable::Leave(departure) => tab::bring_back(project, &departure, &initiator, options.dry_run),
            Undoable::UndoneLeave(comeback) => comeback.undo(project, &initiator, options.dry_run),
            Undoable::Folder(change) => change.undo(project, &initiator, options.dry_run),
            Undoable::Tree(mut change) => {
                change.progress.iter().try_for_each(|_| log.require_same_promotes(operation))?;
                let moved = log.head_move(operation, &change)?;
                change.branches = log.other_branches(operation, &change, moved.as_ref())?;
                tree::undo(project, operation, &change, moved, &initiator, options.dry_run)
            }
        }
    };
    let report = carry_out().map_err(|error| error.context(format!("cannot undo {}", operation.id)));
    pins.into_iter().chain(lock).try_for_each(Lock::remove)?;
    let UndoReport { actions, paths } = report?;
    Ok(Undone {
        id: (!options.dry_run && is_logged()?).then_some(id),
        undone: log.entry(operation),
        dry_run: options.dry_run,
        actions,
        paths,
        earlier: earlier.map(|earlier| earlier.id.clone()),
        repos: Vec::new(),
    })
}

fn require_unmoved(project: &Project, entry: &LogEntry) -> Result<()> {
    let mut moved = Vec::new();
    for change in &entry.refs {
        moved.extend((project.repo.read_ref(&change.branch.full())? != change.after).then_some(&change.branch));
    }
    if moved.is_empty() {
        return Ok(());
    }
    Err(Error::refused(format!("{} has moved again since", text::some_of(moved)))
        .hint(format!("to undo it and keep what came later, run: tabs undo {}", entry.id)))
}
