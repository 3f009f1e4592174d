//! Moves a branch together with the files where it is checked out, surviving a kill at any point.
//!
//! It is first proved that everything can be written. Then the intent is written, and the swap of the ref decides: before it, recovery undoes; after
//! it, recovery finishes. `index.lock` is held from the overlap check until the index is in place,
//! because a commit made in between would undo the landing.

mod intent;
mod recent;
mod recovery;
mod running_git;
pub mod stale_index;
mod steps;
mod together;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use recovery::{is_half_done, settle_abandoned};
pub(super) use running_git::index_holder;
pub(super) use together::advance_together;

use self::intent::Intent;
use self::recovery::recover;
use self::steps::Steps;
use super::receipt::{LandedOffer, deliver};
use crate::git::{self, Branch, Oid, RepoPath, TwoWayCheckout, Worktree};
use crate::os::Lock;
use crate::os::interrupt::{self, Shield};
use crate::project::Project;
use crate::store::LockName;
use crate::util::error::Result;
use crate::util::text;

/// How long another git command's `index.lock` is waited for.
pub(super) const PATIENCE: Duration = Duration::from_secs(10);

/// A planned move of a branch from one commit to another, with the offers that it lands.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Move {
    pub branch: Branch,
    pub old: Oid,
    pub new: Oid,
    /// The message for the reflog.
    pub why: String,
    pub answers: Vec<LandedOffer>,
}

/// Uncommitted work keeps a branch from being moved together with its files.
#[derive(Debug, thiserror::Error)]
#[error("uncommitted work in {} is in the way: {}", root.display(), text::some_of(paths))]
pub(super) struct InTheWay {
    root: PathBuf,
    pub paths: BTreeSet<RepoPath>,
}

/// How an attempt to move a branch ended.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum MoveOutcome {
    Done,
    /// The branch was no longer at `old`, or a promote in the batch was cancelled. Nothing changed.
    Overtaken,
}

fn key(project: &Project, branch: &Branch) -> Result<String> {
    Ok(project.repo.objects.hash(branch.as_str().as_bytes())?.short())
}

/// Keeps others from moving the branch. A move that was interrupted is first finished or undone.
pub fn lock_branch(project: &Project, branch: &Branch) -> Result<Lock> {
    let key = key(project, branch)?;
    let lock = project.lock(LockName::Branch(key.clone()))?;
    recover(project, &lock, &key).map(|()| lock)
}

/// Finishes or undoes an interrupted move, like [`lock_branch`], but does not keep the lock.
pub(super) fn settle(project: &Project, branch: &Branch) -> Result<()> {
    if project.state.intent(&key(project, branch)?).exists() { lock_branch(project, branch).map(drop) } else { Ok(()) }
}

/// Fails unless this process may write all that a move of the branch from `old` to `new` does.
///
/// Found out after the branch has moved, that would leave half a landing which this process cannot finish.
pub(super) fn require_access(project: &Project, branch: &Branch, old: Oid, new: Oid) -> Result<()> {
    let repo = &project.repo;
    if let Some(tree) = repo.checkout_of(&project.shared, branch)? {
        TwoWayCheckout::require_access(repo, &tree, old, new)?;
    }
    repo.require_writable_ref(&branch.full())
}

/// Moves a branch and its files. It fails with [`InTheWay`] where that would touch uncommitted work.
pub(super) fn advance(project: &Project, planned: Move) -> Result<MoveOutcome> {
    let key = key(project, &planned.branch)?;
    let lock = lock_branch(project, &planned.branch)?;
    // A waiter that is cancelled leaves the queue under this lock.
    if let [_, waiters @ ..] = &planned.answers[..]
        && !waiters.is_empty()
    {
        let in_line = super::queue::in_line(project)?;
        if waiters.iter().any(|waiter| !in_line.contains(&waiter.ticket)) {
            return Ok(MoveOutcome::Overtaken);
        }
    }
    if planned.old == planned.new {
        return deliver(project, &planned.branch, &planned.answers).map(|()| MoveOutcome::Done);
    }
    let tree = tree_to_update(project, &lock, &planned)?;
    let intent = Intent::new(planned, tree.as_ref());
    let path = project.state.intent(&key);
    intent.write(&path)?;
    let mut shield: Option<Shield> = None;
    let mut outcome =
        Steps { project, lock: &lock, intent: &intent, tree: tree.as_ref(), checkout: None }.carry_out(&mut shield);
    let _shield = shield.unwrap_or_else(interrupt::shield);
    // Ctrl-C reaches our git commands too.
    for _ in 0..3 {
        if outcome.as_ref().is_err_and(git::was_killed) && intent.has_swapped(project)? {
            outcome = recover(project, &lock, &key).map(|()| MoveOutcome::Done);
        }
    }
    if outcome.is_err() && intent.has_swapped(project)? {
        let landed = format!(
            "{} is at {} now, but its files are not all in place",
            intent.planned.branch,
            intent.planned.new.short()
        );
        return outcome
            .map_err(|error| error.context(&landed).hint("fix the cause; the next tabs command finishes it"));
    }
    intent.close(&path, tree.as_ref())?;
    project.repo.release_noted(lock)?;
    outcome
}

/// Proves that a move may begin, and returns the tree whose files go with it.
fn tree_to_update(project: &Project, lock: &Lock, planned: &Move) -> Result<Option<Worktree>> {
    require_access(project, &planned.branch, planned.old, planned.new)?;
    planned.answers.iter().try_for_each(|answer| answer.require_access(project))?;
    let tree = checkout_at_rest(project, &planned.branch)?;
    tree.iter().try_for_each(|tree| stale_index::repair_if_rewritten(project, tree, lock)).map(|()| tree)
}

/// Returns the tree that has the branch checked out, once a person's git commands there have ended. It fails while the
/// branch is being rebased, since a rebase detaches `HEAD` and will move the branch when it ends.
fn checkout_at_rest(project: &Project, branch: &Branch) -> Result<Option<Worktree>> {
    let (repo, shared) = (&project.repo, &project.shared);
    let is_shared = *branch == project.shared_branch()?;
    if is_shared || repo.head(shared)?.branch().is_none_or(|on| on == branch) {
        running_git::let_finish(shared)?;
    }
    if is_shared && !project.is_away() {
        super::require_at_rest(shared)?;
    }
    let tree = repo.checkout_of(shared, branch)?;
    if tree.is_none() {
        let trees = repo.linked_worktrees()?.into_iter().chain([shared.clone()]);
        trees
            .filter(|tree| tree.rebased_branch().as_ref() == Some(branch))
            .try_for_each(|it| super::require_at_rest(&it))?;
    }
    Ok(tree)
}
