//! Works out how `HEAD` and branches get back to where they were before an operation.

use super::place::Place;
use crate::git::{Expect, Oid};
use crate::operation::BranchMove;
use crate::project::Project;
use crate::promote::undo::target::require_commits;
use crate::promote::undo::{are_unlanded, reapply_or_refuse};
use crate::promote::{self, landing};
use crate::snapshot::change::Position;
use crate::tab::UNDO_MESSAGE;
use crate::util::error::{Error, Result};
use crate::util::text;

/// How `HEAD` gets back.
pub enum HeadStep {
    Stay,
    /// The branch that is checked out moves, or a detached `HEAD` does.
    Move(Oid),
    /// The tree goes back to another branch, or to none.
    Switch(Position),
}

/// Decides how `HEAD` gets back from where an operation took it, and keeps the commits that were made since.
pub fn head_step(
    project: &Project,
    place: &Place,
    [before, after, now]: [&Position; 3],
    branches: &[BranchMove],
) -> Result<HeadStep> {
    let objects = &project.repo.objects;
    let is_back =
        now.branch == before.branch && (before.branch != after.branch && now.branch.is_some() || now == before);
    if before == after || is_back {
        return Ok(HeadStep::Stay);
    }
    // Leaving a detached `HEAD` would leave its later commits on no branch.
    if now.branch != after.branch || before.branch != after.branch && now.branch.is_none() && now != after {
        let back = after
            .branch
            .as_ref()
            .map_or(format!("--detach {}", after.commit.short()), |branch| text::quote(branch.as_str()));
        let is_gone =
            after.branch.as_ref().is_some_and(|it| project.repo.read_ref(&it.full()).is_ok_and(|id| id.is_none()));
        let hint = if is_gone {
            "if you have renamed its branch, first name it back: git branch -m"
        } else {
            "first go back there: git switch"
        };
        return Err(Error::refused("the tree has been switched elsewhere since").hint(format!("{hint} {back}")));
    }
    if before.branch != after.branch {
        let Some(branch) = &before.branch else { return Ok(HeadStep::Switch(before.clone())) };
        if let Some(other) = project.repo.checkout_of(&project.shared, branch)? {
            return Err(Error::refused(format!("{branch} is checked out in {}", other.root.display()))
                .hint("switch that tree to another branch first"));
        }
        let restored = branches.iter().find(|moved| moved.branch == *branch).map(|moved| moved.before);
        let tip = restored.map_or_else(|| project.repo.read_ref(&branch.full()), Ok)?;
        let deleted = || Error::refused(format!("{branch} has been deleted since")).hint("undo that first");
        return Ok(HeadStep::Switch(Position { branch: Some(branch.clone()), commit: tip.ok_or_else(deleted)? }));
    }
    if now.commit == after.commit {
        return Ok(HeadStep::Move(before.commit));
    }
    if objects.is_ancestor(after.commit, before.commit)? {
        let target = reapply_or_refuse(project, after.commit, before.commit, now.commit)?;
        return Ok(if target == now.commit { HeadStep::Stay } else { HeadStep::Move(target) });
    }
    if !objects.is_ancestor(after.commit, now.commit)?
        || !are_unlanded(project, place.tab.as_ref(), after.commit, now.commit)?
    {
        return Err(Error::refused("the branch has been rewritten, or has taken in other people's commits, since")
            .hint(format!("undo that first, or pick what you need from its old tip, {}", before.commit.short())));
    }
    reapply_or_refuse(project, after.commit, now.commit, before.commit).map(HeadStep::Move)
}

/// Keeps those moves of other branches that have not been taken back yet. One that has moved on stops the undo.
pub fn branches_to_move_back(project: &Project, moves: &[BranchMove]) -> Result<Vec<BranchMove>> {
    require_commits(project, moves.iter().filter_map(|moved| moved.before))?;
    let mut due = Vec::new();
    for moved in moves {
        let now = project.repo.read_ref(&moved.branch.full())?;
        let is_shared =
            moved.branch == project.shared_branch()? && now.is_some() && moved.before.and(moved.after).is_some();
        let is_stuck = moved.before.is_none() && project.repo.checkout_of(&project.shared, &moved.branch)?.is_some();
        if now != moved.before && !is_shared && (now != moved.after || is_stuck) {
            let keep = moved
                .before
                .map(|old| format!("to keep its old commits under another name, run: git branch NAME {}", old.short()));
            return Err(Error::refused(format!("{} has been moved or checked out since", moved.branch))
                .hint(keep.unwrap_or("delete it yourself if you no longer need it".to_owned())));
        }
        due.extend((now != moved.before).then(|| moved.clone()));
    }
    Ok(due)
}

/// Moves a branch back, with its files where it is checked out, or creates or deletes it.
pub fn move_back(project: &Project, BranchMove { branch, before, after }: &BranchMove) -> Result<()> {
    if let Some((old, new)) = after.zip(*before) {
        return promote::undo::shift_branch(project, branch, old, new);
    }
    let lock = landing::lock_branch(project, branch)?;
    let is_swapped =
        project.repo.swap_branch(&lock, &project.shared, branch, Expect::from(*after), *before, UNDO_MESSAGE)?;
    project.repo.release_noted(lock)?;
    if is_swapped {
        Ok(())
    } else {
        Err(Error::refused(format!("{branch} moved meanwhile")).hint("run this command again"))
    }
}
