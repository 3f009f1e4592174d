//! Rebases commits in the object store.

use super::generated;
use crate::git::{Commit, Oid};
use crate::merge::{self, Conflicts, Merged, Resolution};
use crate::project::Project;
use crate::tab::{self, Base};
use crate::util::error::{Error, Result};
use crate::util::text;

/// The result of a replay: the new tip with the files that strategies have merged, or the conflicts.
pub enum Replayed {
    Clean(Oid, Vec<Resolution>),
    Conflict(Conflicts),
}

impl Replayed {
    /// Describes a replay for which nothing had to be merged.
    pub fn unchanged(tip: Oid) -> Self {
        Self::Clean(tip, Vec::new())
    }
}

/// Puts a tab's own commits on `onto`.
pub fn replay(project: &Project, base: &Base, onto: Oid) -> Result<Replayed> {
    let objects = &project.repo.objects;
    let tip = base.head;
    let ids = &base.own;
    if ids.is_empty() {
        return Ok(Replayed::unchanged(onto));
    }
    // Commits that are on top already land as they are, signatures and all.
    if objects.is_ancestor(onto, tip)? && objects.range(tip, &[onto])?.len() == ids.len() {
        return Ok(Replayed::unchanged(tip));
    }
    if objects.merge_base(tip, onto)?.is_none() {
        return Err(Error::refused(format!("these commits share no history with {}", project.target()?)).hint(
            format!("put them on it with `git rebase {}`, and try again", text::quote(&project.target()?.to_string())),
        ));
    }
    let mut commits: Vec<Commit> = ids.iter().rev().map(|id| objects.commit(*id)).collect::<Result<_>>()?;
    if commits.iter().all(|commit| commit.parents.len() == 1) {
        let picked = pick(project, &commits, onto)?;
        // Commits that have landed as one, by name or in a squash, conflict with their own result.
        let has_landed = |fork: Oid| tab::has_changes(project, onto, [fork, tip]);
        let is_over =
            matches!(picked, Replayed::Conflict(_)) && base.fork_point(project)?.map_or(Ok(false), has_landed)?;
        return Ok(if is_over { Replayed::unchanged(onto) } else { picked });
    }
    if objects.range(tip, &[onto])?.len() <= commits.len() {
        return merge(project, tip, onto, &tip.short());
    }
    // A merge brings along all of its history, with the originals of landed copies and what was taken off since.
    // So the merges are left out, as in a rebase, provided that the result is the same.
    commits.retain(|commit| commit.parents.len() == 1);
    match (net_change(project, base, onto)?, pick(project, &commits, onto)?) {
        (Some(whole), _) if !whole.conflicts.is_empty() => Ok(Replayed::Conflict(whole.conflicts)),
        (Some(whole), clean @ Replayed::Clean(top, _)) if objects.tree_of(top)? == whole.tree => Ok(clean),
        _ => Err(Error::refused("a merge in these commits holds changes of its own, and would bring in again commits that have landed or were taken off")
            .hint("land the rest as one commit: tabs promote --squash -m MSG")),
    }
}

/// Applies all that a tab's own commits change to `onto`'s tree. Returns `None` if they build on nothing.
pub fn net_change(project: &Project, base: &Base, onto: Oid) -> Result<Option<Merged>> {
    let objects = &project.repo.objects;
    let Some(fork) = base.fork_point(project)? else { return Ok(None) };
    // Where the tab merged in other people's commits from two lines, it started from both together.
    let mut start = objects.tree_of(fork)?;
    for other in base.fork_points(project)?.into_iter().filter(|other| *other != fork) {
        let common = objects.merge_base(fork, other)?.map_or(Ok(objects.empty_tree()), |id| objects.tree_of(id))?;
        let both = objects.merge_trees(&project.shared, common, start, objects.tree_of(other)?)?;
        let as_on_tip = both.conflicts.iter().map(|path| Ok((path, objects.entry(start, path)?)));
        start = objects.edit(both.tree, as_on_tip.collect::<Result<Vec<_>>>()?)?;
    }
    merge_trees(project, start, objects.tree_of(onto)?, objects.tree_of(base.head)?).map(Some)
}

/// Makes the changes between two commits again on `onto`: commit by commit, or as one where there are merges among them.
pub fn reapply(project: &Project, from: Oid, to: Oid, onto: Oid) -> Result<Replayed> {
    let objects = &project.repo.objects;
    if from == onto || from == to {
        return Ok(Replayed::unchanged(if from == to { onto } else { to }));
    }
    let mut commits: Vec<Commit> =
        objects.range(to, &[from])?.into_iter().map(|id| objects.commit(id)).collect::<Result<_>>()?;
    commits.reverse();
    if commits.iter().all(|commit| commit.parents.len() == 1)
        && commits.first().is_some_and(|first| first.parents == [from])
    {
        return pick(project, &commits, onto);
    }
    let ours = objects.tree_of(onto)?;
    match merge_trees(project, objects.tree_of(from)?, ours, objects.tree_of(to)?)? {
        merged if !merged.conflicts.is_empty() => Ok(Replayed::Conflict(merged.conflicts)),
        merged if merged.tree == ours => Ok(Replayed::unchanged(onto)),
        merged => {
            Ok(Replayed::Clean(project.repo.copy_commit(&objects.commit(to)?, merged.tree, &[onto])?, merged.resolved))
        }
    }
}

/// Makes each commit, which has one parent, again on top of the one before. The first goes on `onto`.
pub fn pick(project: &Project, commits: &[Commit], onto: Oid) -> Result<Replayed> {
    let objects = &project.repo.objects;
    let (mut top, mut resolved) = (onto, Vec::new());
    for commit in commits {
        let (before, ours) = (objects.tree_of(commit.parents[0])?, objects.tree_of(top)?);
        let merged = merge_trees(project, before, ours, commit.tree)?;
        if !merged.conflicts.is_empty() {
            return Ok(Replayed::Conflict(merged.conflicts));
        }
        // As in a rebase: a change that is there already is dropped, and a commit made empty is kept.
        if merged.tree != ours || commit.tree == before {
            top = project.repo.copy_commit(commit, merged.tree, &[top])?;
        }
        merge::add_resolutions(&mut resolved, merged.resolved);
    }
    Ok(Replayed::Clean(top, resolved))
}

/// Makes a merge commit of `tip` on `onto`. Flattening a history with merges in it would lose the conflicts that they
/// resolved.
pub fn merge(project: &Project, tip: Oid, onto: Oid, name: &str) -> Result<Replayed> {
    let merged = merge::commits(project, onto, tip)?;
    let merged = generated::resolve_generated(project, merged, project.repo.objects.tree_of(onto)?)?;
    if !merged.conflicts.is_empty() {
        return Ok(Replayed::Conflict(merged.conflicts));
    }
    let message = format!("Merge {name} into {}\n", project.target_branch()?);
    Ok(Replayed::Clean(
        project.repo.write_commit(merged.tree, &[onto, tip], message.as_bytes(), None)?,
        merged.resolved,
    ))
}

/// Tells whether `copy` makes the same changes as `original`, as it does after a rebase without conflicts.
pub fn is_rebase_of(project: &Project, copy: &Commit, original: &Commit) -> Result<bool> {
    let (&[onto], &[from]) = (&copy.parents[..], &original.parents[..]) else { return Ok(false) };
    let objects = &project.repo.objects;
    let rebased =
        || objects.merge_trees(&project.shared, objects.tree_of(from)?, objects.tree_of(onto)?, original.tree);
    Ok(copy.is_copy_of(original)
        && copy.message.trim_ascii() == original.message.trim_ascii()
        && rebased().map(|it| it.conflicts.is_empty() && it.tree == copy.tree)?)
}

/// Tells whether a commit is a merge that somebody has edited. A rebase drops those edits, and asks again only about
/// the lines that conflict.
pub fn is_merge_with_changes(project: &Project, commit: &Commit) -> Result<bool> {
    let &[ours, theirs] = &commit.parents[..] else { return Ok(commit.parents.len() > 2) };
    Ok(merge::commits(project, ours, theirs)?.tree != commit.tree)
}

/// Merges three trees by the strategies, and regenerates the generated files that conflict.
pub fn merge_trees(project: &Project, base: Oid, ours: Oid, theirs: Oid) -> Result<Merged> {
    generated::resolve_generated(project, merge::trees(project, [base, ours, theirs])?, ours)
}
