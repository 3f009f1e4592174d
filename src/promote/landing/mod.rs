//! Moves a branch together with the files where it is checked out, surviving a kill at any point.
//!
//! The intent is written first, and the swap of the ref decides: before it, recovery undoes; after
//! it, recovery finishes. `index.lock` is held from the overlap check until the index is in place,
//! because a commit made in between would undo the landing.

mod intent;
mod recent;
mod recovery;
mod running_git;
pub mod stale_index;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use recovery::{is_half_done, settle_abandoned};
pub(super) use running_git::index_holder;

use self::intent::Intent;
use self::recovery::recover;
use super::checkout;
use super::receipt::{Answer, deliver};
use crate::error::{Error, Result};
use crate::git::{Branch, Expect, Head, KILLED, Oid, RepoPath, Switch, Worktree};
use crate::os::Lock;
use crate::os::interrupt::{self, Shield};
use crate::project::Project;
use crate::{failpoint, text};

/// How long another git command's `index.lock` is waited for.
pub(super) const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Serialize, Deserialize)]
pub(super) struct Move {
    pub branch: Branch,
    pub old: Oid,
    pub new: Oid,
    /// For the reflog.
    pub why: String,
    pub answers: Vec<Answer>,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Outcome {
    Done,
    /// The branch was no longer at `old`, or a promote in the batch was cancelled. Nothing changed.
    Overtaken,
}

fn key(project: &Project, branch: &Branch) -> Result<String> {
    Ok(format!("move-{}", project.repo.objects.hash(branch.as_str().as_bytes())?.short()))
}

fn intent_path(project: &Project, key: &str) -> PathBuf {
    project.state("intents").join(key)
}

/// Keeps others from moving the branch. A move that was interrupted is first finished or undone.
pub(super) fn lock_branch(project: &Project, branch: &Branch) -> Result<Lock> {
    let key: String = key(project, branch)?;
    let lock: Lock = project.lock(&key)?;
    recover(project, &lock, &key).map(|()| lock)
}

/// Like [`lock_branch`], for a caller that only needs no move to be half done.
pub(super) fn settle(project: &Project, branch: &Branch) -> Result<()> {
    if intent_path(project, &key(project, branch)?).exists() { lock_branch(project, branch).map(drop) } else { Ok(()) }
}

/// Fails with the overlapping `paths` where uncommitted work is in the way.
pub(super) fn advance(project: &Project, planned: Move) -> Result<Outcome> {
    let (key, lock): (String, Lock) = (key(project, &planned.branch)?, lock_branch(project, &planned.branch)?);
    // A waiter that is cancelled leaves the queue under this lock.
    for answer in planned.answers.iter().skip(1) {
        if !answer.ticket.is_in_line(project)? {
            return Ok(Outcome::Overtaken);
        }
    }
    if planned.old == planned.new {
        return deliver(project, &planned.branch, &planned.answers).map(|()| Outcome::Done);
    }
    let tree: Option<Worktree> = project.repo.checkout_of(&project.shared, &planned.branch)?;
    if planned.branch == project.shared_branch()? {
        // A rebase detaches HEAD, and will move the branch when it ends.
        super::require_at_rest(&project.shared)?;
    }
    if let Some(tree) = &tree {
        if *tree == project.shared {
            running_git::let_finish(tree)?;
        }
        stale_index::repair_if_rewritten(project, tree, &lock)?;
    }
    let (intent, path): (Intent, PathBuf) = (Intent::new(planned, tree.as_ref()), intent_path(project, &key));
    intent.write(&path)?;
    let mut shield: Option<Shield> = None;
    let mut outcome: Result<Outcome> = carry_out(project, &lock, &intent, tree.as_ref(), &mut shield);
    let _shield: Shield = shield.unwrap_or_else(interrupt::shield);
    // Ctrl-C reaches our git commands too.
    for _ in 0..3 {
        if outcome.as_ref().is_err_and(|error| error.facts.contains_key(KILLED)) && intent.has_swapped(project)? {
            outcome = recover(project, &lock, &key).map(|()| Outcome::Done);
        }
    }
    if outcome.is_err() && intent.has_swapped(project)? {
        let landed: String = format!(
            "{} is at {} now, but its files are not all in place",
            intent.planned.branch,
            intent.planned.new.short()
        );
        return outcome.map_err(|error| {
            Error::new(error.kind, format!("{landed}: {error}"))
                .hint("mend the cause; the next tabs command finishes it")
        });
    }
    intent.close(&path, tree.as_ref())?;
    project.repo.release_noted(lock)?;
    outcome
}

fn carry_out(
    project: &Project,
    lock: &Lock,
    intent: &Intent,
    tree: Option<&Worktree>,
    shield: &mut Option<Shield>,
) -> Result<Outcome> {
    let (repo, planned) = (&project.repo, &intent.planned);
    failpoint::reach("land.intended")?;
    let mut switch: Option<Switch> = None;
    if let Some(tree) = tree {
        intent.lock_index(tree)?;
        failpoint::reach("land.locked")?;
        if repo.head(tree)? != Head::On(planned.branch.clone())
            || repo.read_ref(&planned.branch.full())? != Some(planned.old)
        {
            return Ok(Outcome::Overtaken);
        }
        super::require_at_rest(tree)?;
        let prepared: Result<Switch> = checkout::prepare(project, tree, lock, planned.old, planned.new);
        let prepared: Switch = prepared.map_err(|error| unresolved_in(tree).unwrap_or(error))?;
        let overlaps: &BTreeSet<RepoPath> = &switch.insert(prepared).overlaps;
        if !overlaps.is_empty() {
            return Err(Error::refused(format!(
                "uncommitted work in {} is in the way: {}",
                tree.root.display(),
                text::some_of(overlaps)
            ))
            .hint("whoever made those changes must commit them or move them away; then try again")
            .fact("paths", overlaps));
        }
    }
    failpoint::reach("land.prepared")?;
    *shield = Some(interrupt::check_and_shield()?);
    tree.map_or(Ok(()), |tree| recent::note_start(tree, planned))?;
    let (from, old): (&Worktree, Expect) = (tree.unwrap_or(&project.shared), Expect::At(planned.old));
    // A git that is killed just after moving the ref reports failure, so the ref has the last word.
    if !repo.swap_branch(lock, from, &planned.branch, old, Some(planned.new), &planned.why)?
        && !intent.has_swapped(project)?
    {
        return Ok(Outcome::Overtaken);
    }
    failpoint::reach("land.swapped")?;
    switch.map_or(Ok(()), |switch| checkout::apply(project, switch))?;
    tree.map_or(Ok(()), |tree| recent::note_end(project, tree))?;
    failpoint::reach("land.applied")?;
    deliver(project, &planned.branch, &planned.answers)?;
    failpoint::reach("land.delivered").map(|()| Outcome::Done)
}

/// Git updates no index that holds a conflict, such as `stash pop` leaves with no merge under way.
fn unresolved_in(tree: &Worktree) -> Option<Error> {
    let paths: String = text::some_of(tree.unmerged().ok()?);
    (!paths.is_empty()).then(|| {
        Error::refused(format!("{} has unresolved conflicts: {paths}", tree.root.display()))
            .hint("resolve them there and `git add` the files; then try again")
    })
}
