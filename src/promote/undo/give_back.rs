//! Gives a tab the work of an undone promote back, as unlanded.
//!
//! A tab that followed the promote has those commits among other people's. Its branch is rewritten to hold their
//! revert, then copies of them, and then its later commits. The revert becomes its base, so the copies are its own.
//! Where uncommitted work allows it, the revert is the one on the target. Otherwise no file of the tab changes.

use std::collections::BTreeMap;

use super::target::{Reverted, revert_on};
use super::{Landing, are_unlanded};
use crate::git::Oid;
use crate::os::failpoint;
use crate::project::Project;
use crate::promote::follow::{branch_of, record_base, shift};
use crate::promote::receipt::Receipt;
use crate::promote::replay::{self, Replayed};
use crate::tab::{Base, Tab, UNDO_MESSAGE};
use crate::util::error::Result;

/// Returns false where the tab cannot take the work. The receipt afterwards names the commits that the tab holds.
/// The caller holds the tab's lock.
pub(super) fn give_back(project: &Project, tab: &Tab, landing: &mut Landing, reverted: &Reverted) -> Result<bool> {
    failpoint::reach("undo.reverted")?;
    let was_behind = tab.landed.is_some_and(|landed| Some(landed.source) == landing.receipt.source);
    let tab = Tab::edit(project, &tab.id, |tab| {
        landing.progress.undo(tab);
        Ok(())
    })?;
    let drafts = tab.sidecar(project).drafts();
    let has_drafts = landing.receipt.drafted.iter().all(|(path, entry)| {
        landing.progress.is_draft_as_before(&tab, path) && path.on_disk(&drafts).exists() == entry.is_some()
    });
    // A redo may name neither commits nor files.
    let Receipt { source, drafted, promoted, .. } = &landing.receipt;
    let only_files = source.is_none() && !(drafted.is_empty() && promoted.is_empty());
    let only_drafts = only_files && promoted.is_empty();
    let Some(tree) = tab.tree(project) else { return Ok(has_drafts && only_drafts) };
    let Some(head) = project.repo.head_commit(&tree)? else { return Ok(false) };
    if !project.repo.objects.is_ancestor(landing.to, head)? {
        // The tab never followed, so it still has the files, or the originals unless a later promote hides those.
        if only_files {
            let dirty = tree.dirty()?;
            return Ok(has_drafts && promoted.keys().all(|path| dirty.iter().any(|dirty| dirty.path == *path)));
        }
        if was_behind || would_land_again(project, &tab, head, landing)? {
            return Ok(true);
        }
    }
    let Ok(branch) = branch_of(project, &tab, &tree) else { return Ok(false) };
    if only_drafts && has_drafts {
        if reverted.is_reset && head == landing.to && shift(project, branch, head, landing.from, UNDO_MESSAGE).is_ok() {
            record_base(project, &tab.id, landing.from)?;
        }
        return Ok(true);
    }

    let mut base = Base::of(project, Some(&tab), head, project.target_tip()?)?;
    base.settle(project, [landing.to])?;
    let Some(fork) = base.fork_point(project)? else { return Ok(false) };
    let Some(start) = without_landing(project, landing, reverted, fork)? else { return Ok(false) };
    let work = copy_work(project, landing, start, fork)?;
    let new_head = reparent(project, &base, fork, work)?;
    let [start, work, _] = match on_top_of(project, &base, reverted.after, [start, work, new_head])? {
        Some(moved @ [_, _, top]) if super::move_with_files(project, &branch, head, top)? => moved,
        _ => shift(project, branch, head, new_head, UNDO_MESSAGE).map(|()| [start, work, new_head])?,
    };
    failpoint::reach("undo.given_back")?;
    landing.receipt.source = Some(work);
    landing.receipt.squashed_from = landing.receipt.squashed_from.map(|_| start);
    record_base(project, &tab.id, start).map(|()| true)
}

/// Tells whether the tab's next promote would bring all the changes of this one back.
fn would_land_again(project: &Project, tab: &Tab, head: Oid, landing: &Landing) -> Result<bool> {
    let (objects, tip) = (&project.repo.objects, project.target_tip()?);
    let next = replay::net_change(project, &Base::of(project, Some(tab), head, tip)?, tip)?;
    let Some(next) = next.filter(|next| next.conflicts.is_empty()) else { return Ok(false) };
    let both = replay::merge_trees(project, objects.tree_of(landing.from)?, next.tree, objects.tree_of(landing.to)?)?;
    Ok(both.conflicts.is_empty() && both.tree == next.tree)
}

/// Replays the promote's work and the tab's later commits on `tip`. It returns `None` where that is needless or not clean.
fn on_top_of(project: &Project, base: &Base, tip: Oid, [start, work, head]: [Oid; 3]) -> Result<Option<[Oid; 3]>> {
    let is_merge = |id: &Oid| project.repo.objects.commit(*id).is_ok_and(|commit| commit.parents.len() > 1);
    if project.repo.objects.is_ancestor(start, tip)? || base.own.iter().any(is_merge) {
        return Ok(None);
    }
    let Replayed::Clean(moved, _) = replay::reapply(project, start, work, tip)? else { return Ok(None) };
    let Replayed::Clean(top, _) = replay::reapply(project, work, head, moved)? else { return Ok(None) };
    // A copy that is made in the same second as its original can have the same id.
    Ok(are_unlanded(project, None, tip, moved)?.then_some([tip, moved, top]))
}

/// Returns a commit that is like `fork` without the promote's changes, or `None` if there can be none.
fn without_landing(project: &Project, landing: &Landing, reverted: &Reverted, fork: Oid) -> Result<Option<Oid>> {
    let objects = &project.repo.objects;
    if fork == landing.to && are_unlanded(project, None, landing.from, landing.to)? {
        return Ok(Some(landing.from));
    }
    let revert = Some(reverted.after).filter(|after| !reverted.is_reset && *after != reverted.before);
    if revert.is_some() && fork == reverted.before {
        return Ok(revert);
    }
    match (revert_on(project, [landing.from, landing.to], fork)?, revert) {
        (Replayed::Conflict(_), _) => Ok(None),
        (Replayed::Clean(own, _), _) if own == fork => Ok(None),
        (Replayed::Clean(own, _), None) => Ok(Some(own)),
        // With the same author, date and message, a sync knows it for a copy of the revert that landed.
        (Replayed::Clean(own, _), Some(revert)) => {
            project.repo.copy_commit(&objects.commit(revert)?, objects.tree_of(own)?, &[fork]).map(Some)
        }
    }
}

/// Puts the promote's work on `start`, so that the files are those of `fork`. A squash is taken apart where it can be.
fn copy_work(project: &Project, landing: &Landing, start: Oid, fork: Oid) -> Result<Oid> {
    let objects = &project.repo.objects;
    let files = objects.tree_of(fork)?;
    let originals =
        landing.receipt.squashed_from.zip(landing.receipt.source).filter(|(_, source)| objects.has(*source));
    for (from, to) in originals.into_iter().chain([(landing.from, landing.to)]) {
        if let Replayed::Clean(copy, _) = replay::reapply(project, from, to, start)?
            && objects.tree_of(copy)? == files
        {
            return Ok(copy);
        }
    }
    project.repo.copy_commit(&objects.commit(landing.to)?, files, &[start])
}

/// Copies the tab's own commits with their files unchanged, and with `new` as a parent wherever `old` was.
fn reparent(project: &Project, base: &Base, old: Oid, new: Oid) -> Result<Oid> {
    if old == new {
        return Ok(base.head);
    }
    let mut copies = BTreeMap::from([(old, new)]);
    let mut pending = vec![base.head];
    while let Some(id) = pending.pop() {
        if copies.contains_key(&id) {
            continue;
        }
        let commit = project.repo.objects.commit(id)?;
        match commit.parents.iter().find(|parent| base.own.contains(parent) && !copies.contains_key(parent)) {
            Some(parent) => pending.extend([id, *parent]),
            None => {
                let parents: Vec<Oid> =
                    commit.parents.iter().map(|parent| *copies.get(parent).unwrap_or(parent)).collect();
                let is_same = parents == commit.parents;
                copies.insert(id, if is_same { id } else { project.repo.copy_commit(&commit, commit.tree, &parents)? });
            }
        }
    }
    Ok(copies[&base.head])
}
