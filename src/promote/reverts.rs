//! Refuses work that undoes what others landed without saying so.
//!
//! `git reset --soft main` moves a tab onto newer commits and leaves its files as they were. The next commit then takes
//! back all that those commits did, and merges cleanly. A rebase or a merge brings the files along, so what a tab
//! removes after one is its own decision.

use std::collections::BTreeSet;

use super::follow::AFTER_PROMOTE;
use crate::error::{Error, Result};
use crate::git::{Change, Commit, Merged, Objects, Oid, ReflogEntry, RepoPath, Worktree};
use crate::project::Project;
use crate::tab::{Base, Tab};
use crate::text;

/// A move of `HEAD` that may have left the files behind.
struct Reset {
    from: Oid,
    to: Oid,
}

/// `committed` is false for named files, whose commit is not in the tab's worktree.
pub(super) fn require_none(project: &Project, tab: &Tab, offered: &Base, committed: bool) -> Result<()> {
    let (objects, tip): (&Objects, Oid) = (&project.repo.objects, offered.settled[0]);
    let Some(tree) = tab.tree().filter(|_| !offered.own.is_empty()) else { return Ok(()) };
    for reset in resets(project, tab, &tree, tip)? {
        let forks: [Option<Oid>; 3] = [
            tab.fork_point(project, reset.from, tip)?,
            tab.fork_point(project, reset.to, tip)?,
            offered.fork_point(project)?,
        ];
        let [Some(old), Some(new), Some(fork)] = forks else { continue };
        if objects.is_ancestor(new, old)? {
            continue;
        }
        let [old, new, fork, before, work] = [old, new, fork, reset.from, offered.head].map(|id| objects.tree_of(id));
        let (old, new, fork, before, work): (Oid, Oid, Oid, Oid, Oid) = (old?, new?, fork?, before?, work?);
        let changed: BTreeSet<RepoPath> = objects.diff(fork, work)?.into_iter().map(|change| change.path).collect();
        let deliberate: BTreeSet<RepoPath> = declared(objects, &offered.own)?;
        let mut skipped: Vec<Change> = objects.diff(old, new)?;
        skipped.retain(|change| changed.contains(&change.path) && !deliberate.contains(&change.path));
        if skipped.is_empty() {
            continue;
        }
        // Whatever has the skipped changes in it stays the same when they are merged in again.
        let new: Oid = objects.edit(old, skipped.iter().map(|change| (&change.path, change.new)))?;
        let again = |tree: Oid| objects.merge_trees(&project.shared, old, tree, new);
        let (into_work, into_fork): (Merged, Merged) = (again(work)?, again(fork)?);
        let mut undone: Vec<Change> = Vec::new();
        for change in skipped {
            let at = |tree: Oid| objects.entry(tree, &change.path);
            let lacks: bool = match into_work.conflicts.contains(&change.path) {
                // Both changed these lines. If the file is as it was before the reset, the tab never saw their version.
                true => at(work)? == at(before)?,
                false => at(into_work.tree)? != at(work)?,
            };
            // Someone else may have taken it back since.
            let stands: bool = into_fork.conflicts.contains(&change.path) || at(into_fork.tree)? == at(fork)?;
            undone.extend((lacks && stands).then_some(change));
        }
        if !undone.is_empty() {
            return Err(refusal(project, old, &undone, committed)?);
        }
    }
    Ok(())
}

/// Those since the tab last landed a commit.
fn resets(project: &Project, tab: &Tab, tree: &Worktree, tip: Oid) -> Result<Vec<Reset>> {
    let (objects, log): (&Objects, Vec<ReflogEntry>) = (&project.repo.objects, project.repo.head_reflog(tree)?);
    if log.is_empty() {
        return Ok(tab
            .base
            .zip(project.repo.head_commit(tree)?)
            .map(|(from, to)| Reset { from, to })
            .into_iter()
            .collect());
    }
    // `git update-ref` leaves no message.
    let is_reset = |pair: &[ReflogEntry]| {
        let message: &str = &pair[1].message;
        (message.starts_with("reset:") || message.is_empty()) && pair[0].to != pair[1].to && objects.has(pair[0].to)
    };
    let first: usize = log.windows(2).position(is_reset).unwrap_or(log.len());
    let mut resets: Vec<Reset> = Vec::new();
    for pair in log[first..].windows(2).rev() {
        let (from, ReflogEntry { to, message }): (Oid, &ReflogEntry) = (pair[0].to, &pair[1]);
        let landed_as_it_is: bool = message.starts_with("commit") && objects.is_ancestor(*to, tip)?;
        if landed_as_it_is || message == AFTER_PROMOTE && !objects.is_ancestor(from, tip)? {
            break;
        }
        resets.extend((is_reset(pair) && objects.has(*to)).then_some(Reset { from, to: *to }));
    }
    Ok(resets)
}

/// The paths changed by commits that call themselves reverts, as those of `git revert` do.
fn declared(objects: &Objects, commits: &[Oid]) -> Result<BTreeSet<RepoPath>> {
    let mut paths: BTreeSet<RepoPath> = BTreeSet::new();
    for id in commits {
        let commit: Commit = objects.commit(*id)?;
        let message: String = text::fold(&String::from_utf8_lossy(&commit.message));
        let first_word: &str =
            message.split(|letter: char| !letter.is_alphabetic()).find(|word| !word.is_empty()).unwrap_or("");
        if let Some(parent) =
            commit.parents.first().filter(|_| first_word == "revert" || message.contains("this reverts commit"))
        {
            paths.extend(objects.diff(objects.tree_of(*parent)?, commit.tree)?.into_iter().map(|change| change.path));
        }
    }
    Ok(paths)
}

fn refusal(project: &Project, old: Oid, undone: &[Change], committed: bool) -> Result<Error> {
    let objects: &Objects = &project.repo.objects;
    let new: Oid = objects.edit(old, undone.iter().map(|change| (&change.path, change.new)))?;
    let theirs: String = objects.throwaway_commit(new, Some(objects.throwaway_commit(old, None)?))?.short();
    let way_on: String = match committed {
        true => format!("git cherry-pick -n {theirs} && git commit --amend --no-edit --allow-empty"),
        false => format!("git add -u && git cherry-pick -n {theirs}"),
    };
    let paths: Vec<&RepoPath> = undone.iter().map(|change| &change.path).collect();
    let message: String = format!(
        "this would undo what landed in {}: the tab was reset onto newer commits, and its files lack their changes",
        text::some_of(&paths)
    );
    Ok(Error::refused(message)
        .hint(format!(
            "put their changes back, then promote again: {way_on}\nif you mean to undo them, use `git revert`, or begin the commit's message with \"Revert\""
        ))
        .fact("paths", paths))
}
