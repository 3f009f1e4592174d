//! Rebases commits in the object store.

use super::generated;
use crate::error::{Error, Result};
use crate::git::{Commit, Merged, Objects, Oid, RepoPath};
use crate::project::Project;
use crate::text;

pub enum Replayed {
    Clean(Oid),
    Conflict(Vec<RepoPath>),
}

/// Puts on `onto` the commits that `tip` reaches and the `settled` ones do not.
pub fn replay(project: &Project, tip: Oid, settled: &[Oid], onto: Oid) -> Result<Replayed> {
    let objects: &Objects = &project.repo.objects;
    let ids: Vec<Oid> = objects.range(tip, settled)?;
    if ids.is_empty() {
        return Ok(Replayed::Clean(onto));
    }
    // Commits that are on top already land as they are, signatures and all.
    if objects.is_ancestor(onto, tip)? && objects.range(tip, &[onto])?.len() == ids.len() {
        return Ok(Replayed::Clean(tip));
    }
    if objects.merge_base(tip, onto)?.is_none() {
        return Err(Error::refused("these commits share no history with the shared branch").hint(format!(
            "put them on it with `git rebase {}`, and try again",
            text::quote(project.shared_branch()?.as_str())
        )));
    }
    let commits: Vec<Commit> = ids.into_iter().rev().map(|id| objects.commit(id)).collect::<Result<_>>()?;
    if commits.iter().any(|commit| commit.parents.len() != 1) {
        // A merge brings along all of its history, the originals of landed copies included.
        if objects.range(tip, &[onto])?.len() > commits.len() {
            return Err(Error::refused("a merge in these commits would bring in again commits that have landed")
                .hint("land the rest as one commit: tabs promote --squash -m MSG"));
        }
        return merge(project, tip, onto, &tip.short());
    }
    let mut top: Oid = onto;
    for commit in &commits {
        let (before, ours): (Oid, Oid) = (objects.tree_of(commit.parents[0])?, objects.tree_of(top)?);
        let merged: Merged = merge_trees(project, before, ours, commit.tree)?;
        if !merged.conflicts.is_empty() {
            return Ok(Replayed::Conflict(merged.conflicts));
        }
        // As in a rebase: a change that is there already is dropped, and a commit made empty is kept.
        if merged.tree != ours || commit.tree == before {
            top = project.repo.copy_commit(commit, merged.tree, &[top])?;
        }
    }
    Ok(Replayed::Clean(top))
}

/// Flattening a history with merges in it would lose the conflicts that they resolved.
pub fn merge(project: &Project, tip: Oid, onto: Oid, name: &str) -> Result<Replayed> {
    let merged: Merged = Objects::merge_commits(&project.shared, onto, tip)?;
    let merged: Merged = generated::excuse(project, merged, project.repo.objects.tree_of(onto)?)?;
    if !merged.conflicts.is_empty() {
        return Ok(Replayed::Conflict(merged.conflicts));
    }
    let message: String = format!("Merge {name} into {}\n", project.shared_branch()?);
    project.repo.write_commit(merged.tree, &[onto, tip], message.as_bytes(), None).map(Replayed::Clean)
}

/// A three-way merge that regenerates the generated files which conflict.
pub fn merge_trees(project: &Project, base: Oid, ours: Oid, theirs: Oid) -> Result<Merged> {
    generated::excuse(project, project.repo.objects.merge_trees(&project.shared, base, ours, theirs)?, ours)
}
