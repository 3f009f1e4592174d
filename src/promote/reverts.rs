//! Refuses work that undoes what others landed without saying so.
//!
//! `git reset --soft main` moves a tab onto newer commits and leaves its files as they were. The next commit then takes
//! back all that those commits did, and merges cleanly. A rebase, a merge or a hard reset brings the files along, so what a tab
//! removes after one is its own decision.

use std::collections::BTreeSet;

use crate::git::{Change, Dirty, Objects, Oid, RepoPath, Worktree};
use crate::project::Project;
use crate::tab::{Base, Observed, Tab};
use crate::util::error::{Error, Result};
use crate::util::text;

/// A move of `HEAD` that may have left the files behind.
struct Reset {
    from: Oid,
    to: Oid,
}

/// Refuses an offer that takes back landed changes which a reset skipped. `committed` is false for named files, whose
/// commit is not in the tab's worktree.
pub(super) fn require_none(project: &Project, tab: &Tab, offered: &Base, committed: bool) -> Result<()> {
    let objects = &project.repo.objects;
    let tip = offered.settled[0];
    let Some(tree) = tab.tree(project).filter(|_| !offered.own.is_empty()) else { return Ok(()) };
    for reset in resets(project, tab, &tree)? {
        let forks = tab.fork_point(project, reset.from, tip)?.zip(tab.fork_point(project, reset.to, tip)?);
        if let Some((old, new)) = forks
            && !objects.is_ancestor(new, old)?
        {
            let (old, new) = (objects.tree_of(old)?, objects.tree_of(new)?);
            let skipped = objects.diff(old, new)?;
            let undone = undone(project, offered, &reset, old, &skipped)?;
            if !undone.is_empty() {
                return Err(refusal(project, old, &undone, committed)?);
            }
            // A file that is still as it was before the reset may be in the next commit.
            let is_skipped = |dirty: &Dirty| skipped.iter().any(|change| change.path == dirty.path);
            if !committed || tree.dirty()?.iter().any(is_skipped) {
                continue;
            }
        }
        // From here on, what the tab removes is its own decision.
        Observed::Reset { from: reset.from, to: reset.to }.note(&tree)?;
    }
    Ok(())
}

/// Finds the skipped changes that the offer takes back. `skipped` counts from the tree `old`.
fn undone<'a>(
    project: &Project,
    offered: &Base,
    reset: &Reset,
    old: Oid,
    skipped: &'a [Change],
) -> Result<Vec<&'a Change>> {
    let objects = &project.repo.objects;
    let Some(fork) = offered.fork_point(project)? else { return Ok(Vec::new()) };
    let (fork, work) = (objects.tree_of(fork)?, objects.tree_of(offered.head)?);
    let changed: BTreeSet<RepoPath> = objects.diff(fork, work)?.into_iter().map(|change| change.path).collect();
    let suspect = &changed - &declared_reverts(objects, &offered.own)?;
    let skipped: Vec<&Change> = skipped.iter().filter(|change| suspect.contains(&change.path)).collect();
    // Whatever has the skipped changes in it stays the same when they are merged in again.
    let new = objects.edit(old, skipped.iter().map(|change| (&change.path, change.new)))?;
    let again = |tree: Oid| objects.merge_trees(&project.shared, old, tree, new);
    let (into_work, into_fork) = (again(work)?, again(fork)?);
    let mut undone = Vec::new();
    for change in skipped {
        let at = |tree: Oid| objects.entry(tree, &change.path);
        let lacks = match into_work.conflicts.contains(&change.path) {
            // Both changed these lines. If the file is as it was before the reset, the tab never saw their version.
            true => at(work)? == at(objects.tree_of(reset.from)?)?,
            false => at(into_work.tree)? != at(work)?,
        };
        // Someone else may have taken it back since.
        let stands = into_fork.conflicts.contains(&change.path) || at(into_fork.tree)? == at(fork)?;
        undone.extend((lacks && stands).then_some(change));
    }
    Ok(undone)
}

/// Lists the resets that the files are not known to have caught up with.
fn resets(project: &Project, tab: &Tab, tree: &Worktree) -> Result<Vec<Reset>> {
    let objects = &project.repo.objects;
    let log = project.repo.head_reflog(tree)?;
    // `git update-ref` leaves no message.
    let moves = log.windows(2).filter(|pair| pair[1].message.starts_with("reset:") || pair[1].message.is_empty());
    let mut resets: Vec<Reset> = moves.map(|pair| Reset { from: pair[0].to, to: pair[1].to }).collect();
    if log.is_empty() {
        resets.extend(tab.base.zip(project.repo.head_commit(tree)?).map(|(from, to)| Reset { from, to }));
    }
    resets.retain(|reset| reset.from != reset.to);
    for observed in if resets.is_empty() { Vec::new() } else { Observed::all(tree)? } {
        // The same move may have been made twice, and only once with the files.
        let same = |reset: &Reset| observed == Observed::Reset { from: reset.from, to: reset.to };
        if let Some(place) = resets.iter().position(same) {
            resets.remove(place);
        }
    }
    resets.retain(|reset| objects.has(reset.from) && objects.has(reset.to));
    Ok(resets)
}

/// Lists the paths changed by commits that call themselves reverts, as those of `git revert` do.
fn declared_reverts(objects: &Objects, commits: &[Oid]) -> Result<BTreeSet<RepoPath>> {
    let mut paths = BTreeSet::new();
    for id in commits {
        let commit = objects.commit(*id)?;
        let message = text::fold(&String::from_utf8_lossy(&commit.message));
        let first_word =
            message.split(|letter: char| !letter.is_alphabetic()).find(|word| !word.is_empty()).unwrap_or("");
        if let Some(parent) =
            commit.parents.first().filter(|_| first_word == "revert" || message.contains("this reverts commit"))
        {
            paths.extend(objects.diff(objects.tree_of(*parent)?, commit.tree)?.into_iter().map(|change| change.path));
        }
    }
    Ok(paths)
}

fn refusal(project: &Project, old: Oid, undone: &[&Change], committed: bool) -> Result<Error> {
    let objects = &project.repo.objects;
    let new = objects.edit(old, undone.iter().map(|change| (&change.path, change.new)))?;
    let theirs = objects.throwaway_commit(new, Some(objects.throwaway_commit(old, None)?))?.short();
    let command = match committed {
        true => format!("git cherry-pick -n {theirs} && git commit --amend --no-edit --allow-empty"),
        false => format!("git add -u && git cherry-pick -n {theirs}"),
    };
    let paths: Vec<&RepoPath> = undone.iter().map(|change| &change.path).collect();
    let message = format!(
        "this would undo what landed in {}: the tab was reset onto newer commits, and its files lack their changes",
        text::some_of(&paths)
    );
    Ok(Error::refused(message)
        .hint(format!(
            "put their changes back, then promote again: {command}\nif you mean to undo them, use `git revert`, or begin the commit's message with \"Revert\""
        ))
        .fact("paths", paths))
}
