//! Keeps the counter files that have `update_counter` up to date.

use crate::claim::step::{self, counter};
use crate::git::{Entry, Mode, Oid, RepoPath};
use crate::os::files;
use crate::project::Project;
use crate::store::name::SequenceName;
use crate::util::error::{Error, Result};
use crate::util::notice;

const NEW_FILE: &[u8] = b"{\"next\": 0}\n";

/// Returns `top`, amended so that each counter names the next free number. Only the shared branch counts steps.
pub(super) fn update(project: &Project, onto: Oid, top: Oid) -> Result<Oid> {
    let (objects, counters) = (&project.repo.objects, counter::updated(project));
    if top == onto || counters.is_empty() || project.target_branch()? != project.shared_branch()? {
        return Ok(top);
    }
    let commit = objects.commit(top)?;
    let mut tree = commit.tree;
    for (name, path) in counters {
        let [landed, offered] = [objects.tree_of(onto)?, tree].map(|tree| objects.entry(tree, &path));
        let (landed, offered) = (landed?, offered?);
        let entry = offered.or(landed);
        if entry.is_some_and(|entry| !entry.mode.is_regular()) || entry.is_none() && is_untracked(project, &path)? {
            continue;
        }
        let contents: Vec<Vec<u8>> =
            offered.iter().chain(&landed).map(|it| objects.blob(it.id)).collect::<Result<_>>()?;
        let content = brought_up(project, &name, &path, &contents)?;
        let new = Entry { mode: entry.map_or(Mode::File, |entry| entry.mode), id: objects.write_blob(&content)? };
        if Some(new) != offered && offered == landed && has_edits(project, &path)? {
            notice::warn(format!("{path} has uncommitted edits in the shared tree, so it is not brought up to date"));
        } else {
            tree = objects.edit(tree, [(&path, Some(new))])?;
        }
    }
    // It goes into the last commit, so that the branch's tip is never behind.
    if tree == commit.tree { Ok(top) } else { project.repo.copy_commit(&commit, tree, &commit.parents) }
}

/// Brings up to date, in the shared tree, each counter that no commit has.
pub(super) fn update_untracked(project: &Project) -> Result<()> {
    let objects = &project.repo.objects;
    for (name, path) in counter::updated(project) {
        if objects.entry(objects.tree_of(project.shared_tip()?)?, &path)?.is_none() && is_untracked(project, &path)? {
            // Without the lock, a promote that has read an older number could write last.
            let _lock = super::landing::lock_branch(project, &project.shared_branch()?)?;
            let file = path.on_disk(&project.shared.root);
            let old = files::read(&file)?;
            let new = brought_up(project, &name, &path, old.as_slice())?;
            if old.as_ref() != Some(&new) {
                files::rewrite(&file, new)?;
            }
        }
    }
    Ok(())
}

/// Tells whether going from one commit to another would lower a counter.
pub(super) fn would_go_down(project: &Project, from: Oid, to: Oid) -> Result<bool> {
    let objects = &project.repo.objects;
    for (_, path) in counter::updated(project) {
        let next = |commit: Oid| {
            let entry = objects.entry(objects.tree_of(commit)?, &path)?.filter(|entry| entry.mode.is_regular());
            entry.map_or(Ok(None), |entry| objects.blob(entry.id).map(|content| counter::next_in(&content)))
        };
        if next(to)? < next(from)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Returns the first of a counter's versions with the next free number, or with a higher one that any of them has.
fn brought_up(project: &Project, name: &SequenceName, path: &RepoPath, versions: &[Vec<u8>]) -> Result<Vec<u8>> {
    let next = versions.iter().filter_map(|it| counter::next_in(it)).fold(step::next_free(project, name)?, Ord::max);
    counter::with_next(versions.first().map_or(NEW_FILE, Vec::as_slice), next).ok_or_else(|| {
        Error::refused(format!("the counter file {path} has no number to bring up to date"))
            .hint("write it like {\"next\": 1662}, in UTF-8")
            .fact("paths", [path])
    })
}

/// Tells of a counter that is in no commit whether it is meant to stay so.
fn is_untracked(project: &Project, path: &RepoPath) -> Result<bool> {
    Ok(files::stat(&path.on_disk(&project.shared.root))?.is_some() || !project.shared.ignored_among([path])?.is_empty())
}

fn has_edits(project: &Project, path: &RepoPath) -> Result<bool> {
    Ok(!project.is_away() && project.repo.fast_status(&project.shared).dirty()?.iter().any(|dirty| dirty.path == *path))
}
