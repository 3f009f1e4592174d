//! Reads the operation log together with what the repository says now: which operations can still be undone, and how
//! the logged git commands moved `HEAD`.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use serde::Serialize;

use super::Undoable;
use super::place::Place;
use crate::git::{Branch, ReflogEntry};
use crate::operation::{self, BranchMove, Operation, OperationId};
use crate::os::Pid;
use crate::project::Project;
use crate::snapshot;
use crate::snapshot::change::{self, HeadChange, Position, TreeChange, TreeName};
use crate::store::name::TabId;
use crate::util::error::{Error, Kind, Result};
use crate::util::text;
use crate::util::time::Timestamp;

/// One operation as people and scripts see it.
#[derive(Serialize)]
pub struct LogEntry {
    pub id: OperationId,
    pub time: Timestamp,
    pub kind: String,
    pub tab: Option<TabId>,
    pub pid: Pid,
    pub text: String,
    /// The tab that asked for it. This is `None` for a person.
    pub actor: Option<TabId>,
    pub refs: Vec<BranchMove>,
    pub snapshot: Option<String>,
    pub undoable: bool,
    /// For an undo, the operation that it undid.
    pub undoes: Option<OperationId>,
}

/// The log, oldest first.
pub struct OperationLog<'a> {
    project: &'a Project,
    operations: Vec<Operation>,
    by_id: HashMap<OperationId, usize>,
    snapshots: HashSet<String>,
    reflogs: RefCell<HashMap<TreeName, Vec<ReflogEntry>>>,
}

impl<'a> OperationLog<'a> {
    /// Reads the whole log.
    pub fn read(project: &'a Project) -> Result<Self> {
        let operations = operation::all(project)?;
        let by_id = operations.iter().enumerate().map(|(index, operation)| (operation.id.clone(), index)).collect();
        Ok(Self { project, operations, by_id, snapshots: snapshot::ids(project)?, reflogs: RefCell::default() })
    }

    /// Describes the last `count` operations, oldest first.
    pub fn last(&self, count: usize) -> Vec<LogEntry> {
        self.operations[self.operations.len().saturating_sub(count)..].iter().map(|it| self.entry(it)).collect()
    }

    /// Describes one operation.
    pub(super) fn entry(&self, operation: &Operation) -> LogEntry {
        let mut refs = operation.refs.clone();
        if let Some(change @ TreeChange { head: HeadChange::Logged { .. }, .. }) = operation.reversal() {
            let moved = self.head_move(operation, &change).ok().flatten();
            refs.extend(moved.and_then(|[before, after]| change::branch_move(&before, &after)));
        }
        LogEntry {
            id: operation.id.clone(),
            time: operation.time,
            kind: operation.kind.clone(),
            tab: operation.tab.clone(),
            pid: operation.pid,
            text: operation.text.clone(),
            actor: operation.initiator.actor.clone(),
            refs,
            snapshot: operation.snapshot.clone(),
            undoable: self.in_effect(operation).is_ok_and(|last| self.require_undoable(last).is_ok()),
            undoes: operation.initiator.undoes.clone(),
        }
    }

    fn undo_of(&self, operation: &Operation) -> Option<&Operation> {
        self.by_id.get(&operation.id.of_undo()).map(|index| &self.operations[*index])
    }

    /// Lists an operation, its undo, the undo of that, and so on.
    fn chain<'b>(&'b self, operation: &'b Operation) -> Vec<&'b Operation> {
        std::iter::successors(Some(operation), |last| self.undo_of(last)).collect()
    }

    /// Fails if one of the tab's earlier promotes has been undone or redone since a sync or its undo. Either side of
    /// the sync would then be wrong about which of the tab's work has landed.
    pub(super) fn require_same_promotes(&self, sync: &Operation) -> Result<()> {
        let place = self.by_id[&sync.id];
        for promote in self.operations[..place].iter().filter(|it| it.kind == "promote" && it.tab == sync.tab) {
            let mut since = self.chain(promote);
            since.retain(|step| self.by_id[&step.id] > place);
            if let Some(last) = since.last().filter(|_| since.len() % 2 == 1) {
                return Err(Error::refused(format!("promote {} has been undone or redone since", promote.id))
                    .hint(format!("to take that back first, run: tabs undo {}", last.id)));
            }
        }
        Ok(())
    }

    /// Returns the operation itself, or the redo that has brought it back. It fails if the operation is undone now.
    fn in_effect<'b>(&'b self, operation: &'b Operation) -> Result<&'b Operation> {
        let chain = self.chain(operation);
        let last = chain[chain.len() - 1];
        if chain.len() % 2 == 1 { Ok(last) } else { Err(already_undone(&operation.id, &last.id)) }
    }

    /// Finds the operation that an id, or the start of one, asks to undo.
    pub(super) fn to_undo(&self, typed: &str) -> Result<&Operation> {
        const SHORTEST: usize = 4;
        let start = text::fold(typed.trim_start_matches('\u{feff}').trim());
        let is_meant = |operation: &&Operation| start.len() >= SHORTEST && operation.id.as_str().starts_with(&start);
        match self.operations.iter().filter(is_meant).collect::<Vec<_>>()[..] {
            [operation] => self.in_effect(operation),
            [] => Err(Error::new(Kind::NotFound, format!("there is no operation {}", text::one_line(typed)))
                .hint("`tabs log` lists their ids; give the first four digits or more")),
            ref several => {
                let ids = text::some_of(several.iter().map(|operation| &operation.id));
                Err(Error::usage(format!("{start} is the start of several ids: {ids}")).hint("give more of it"))
            }
        }
    }

    /// Lists the operations that can be undone and have not been, newest first.
    pub(super) fn latest_undoable(&self) -> impl Iterator<Item = &Operation> {
        self.operations.iter().rev().filter(|it| self.undo_of(it).is_none() && self.require_undoable(it).is_ok())
    }

    /// Returns what is needed to undo an operation, or says why it cannot be undone.
    pub(super) fn require_undoable(&self, operation: &Operation) -> Result<Undoable> {
        let refusal = |why: String| Error::refused(format!("operation {} cannot be undone: {why}", operation.id));
        let Some(undoable) = Undoable::of(operation) else {
            let hint = match &operation.snapshot {
                Some(id) => format!("to get the files from before it, run: tabs snapshot restore {id} --to DIR"),
                None => "`tabs log` marks those that can with a star".to_owned(),
            };
            return Err(refusal(format!("it is \"{}\"", text::one_line(&operation.text))).hint(hint));
        };
        match undoable.snapshots().into_iter().find(|id| !self.snapshots.contains(*id)) {
            Some(id) => Err(refusal(format!("its snapshot {id} has expired"))
                .hint("snapshot.keep and snapshot.max_age in .tabs.toml say how long snapshots last")),
            None => Ok(undoable),
        }
    }

    /// Returns where `HEAD` was before and after an operation, or `None` if the tree had none.
    pub(super) fn head_move(&self, operation: &Operation, change: &TreeChange) -> Result<Option<[Position; 2]>> {
        let (before, mark, verb, detaches) = match &change.head {
            HeadChange::None => return Ok(None),
            HeadChange::Known { before, after } => return Ok(Some([before.clone(), after.clone()])),
            HeadChange::Logged { before, mark, verb, detaches } => (before, mark, verb, *detaches),
        };
        let mut reflogs = self.reflogs.borrow_mut();
        if !reflogs.contains_key(&change.tree) {
            let tree = Place::find(self.project, &change.tree)?.tree;
            let reflog = tree.map(|tree| self.project.repo.head_reflog(&tree)).transpose()?;
            reflogs.insert(change.tree.clone(), reflog.unwrap_or_default());
        }
        let reflog = &reflogs[&change.tree];
        let mut entries = mark.entries_after(reflog).unwrap_or_default();
        // What the tree's next command wrote is not this one's, even if it has the same verb.
        let later =
            self.operations[self.by_id[&operation.id] + 1..].iter().filter_map(Operation::reversal::<TreeChange>);
        let next = later.filter(|next| next.tree == change.tree).find_map(|next| match next.head {
            HeadChange::Logged { mark, .. } => mark.entries_after(reflog).map(<[ReflogEntry]>::len),
            _ => None,
        });
        let is_rebase =
            |entry: &ReflogEntry| entry.message.starts_with(verb.as_str()) && entry.message.contains(" (start)");
        if let Some(left) = next.filter(|left| *left >= entries.len() || !entries.first().is_some_and(is_rebase)) {
            entries = &entries[..entries.len().saturating_sub(left)];
        }
        let mut after = self.position_after(before, verb, entries)?;
        after.branch.take_if(|_| detaches && !entries.is_empty());
        Ok(Some([before.clone(), after]))
    }

    /// Lists the branches that an operation moved, other than the one that the tree had checked out before it.
    pub(super) fn other_branches(
        &self,
        operation: &Operation,
        change: &TreeChange,
        moved: Option<&[Position; 2]>,
    ) -> Result<Vec<BranchMove>> {
        if operation.kind != "git" {
            return Ok(change.branches.clone());
        }
        let mut branches = operation.refs.clone();
        let Some([before, after]) = moved else { return Ok(branches) };
        branches.retain(|moved| Some(&moved.branch) != before.branch.as_ref());
        // `git rebase UPSTREAM BRANCH` switches to the branch that it rewrites.
        let is_rebase = matches!(&change.head, HeadChange::Logged { verb, .. } if verb == "rebase");
        if let Some(branch) = after.branch.as_ref().filter(|_| is_rebase && after.branch != before.branch) {
            let log = self.project.repo.branch_reflog(branch)?;
            let ends = |pair: &&[ReflogEntry]| pair[1].to == after.commit && pair[1].message.contains(" (finish): ");
            let rebased = log.windows(2).rfind(ends).map(|pair| pair[0].to);
            branches.extend(rebased.map(|old| BranchMove {
                branch: branch.clone(),
                before: Some(old),
                after: Some(after.commit),
            }));
        }
        Ok(branches)
    }

    /// Lists the commands that worked on files after an operation, newest first.
    pub(super) fn commands_after(&self, operation: &Operation) -> impl Iterator<Item = &Operation> {
        let later = self.operations[self.by_id[&operation.id] + 1..].iter().rev();
        later.filter(|later| ["git", "allow", "park", "unpark"].contains(&later.kind.as_str()))
    }

    /// Follows the entries that a git command wrote, which are the first of `entries`.
    fn position_after(&self, before: &Position, verb: &str, entries: &[ReflogEntry]) -> Result<Position> {
        let action = if verb == "switch" { "checkout" } else { verb };
        // After a conflict it is `git commit` that writes the entry.
        let concluded = match action {
            "merge" | "pull" => Some("commit (merge): "),
            "cherry-pick" => Some("commit (cherry-pick): "),
            "revert" => Some("commit: Revert "),
            _ => None,
        };
        let is_own = |entry: &&ReflogEntry| {
            entry.message.split([' ', ':']).next() == Some(action)
                || concluded.is_some_and(|start| entry.message.starts_with(start))
        };
        let Some(first) = entries.first().filter(is_own) else { return Ok(before.clone()) };
        let ends = |entry: &&ReflogEntry| [" (finish): ", " (abort): "].iter().any(|end| entry.message.contains(end));
        let (last, name) = match action {
            // The person who resolves a rebase's conflicts may make commits of their own in between.
            _ if first.message.contains(" (start): ") => {
                let last = entries.iter().find(ends).unwrap_or(&entries[entries.len() - 1]);
                (last, last.message.rsplit_once("returning to refs/heads/").map(|(_, name)| name))
            }
            "checkout" => (first, first.message.rsplit_once(" to ").map(|(_, name)| name)),
            "am" | "cherry-pick" | "revert" => {
                (entries.iter().take_while(is_own).last().unwrap_or(first), before.branch.as_ref().map(Branch::as_str))
            }
            _ => (first, before.branch.as_ref().map(Branch::as_str)),
        };
        let branch = name.and_then(|name| Branch::try_from(name.to_owned()).ok());
        let exists = |branch: &Branch| self.project.repo.read_ref(&branch.full()).is_ok_and(|tip| tip.is_some());
        Ok(Position { branch: branch.filter(exists), commit: last.to })
    }
}

/// Makes the refusal for an operation that is undone already. `last` is the undo that is in effect.
pub(super) fn already_undone(id: &OperationId, last: &OperationId) -> Error {
    Error::refused(format!("operation {id} has been undone already")).hint(format!("to redo it, run: tabs undo {last}"))
}
