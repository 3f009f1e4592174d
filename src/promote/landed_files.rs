//! Deals with files that a tab has landed by name, and that a strategy has merged with other work on the way.
//!
//! Until the tab moves up, its history does not show that they have landed. `append` would take a landed line that has
//! been edited since for a second addition, and keep both.

use std::collections::BTreeSet;

use crate::git::{self, Entry, Oid, RepoPath, Worktree};
use crate::merge::{File, Method};
use crate::os::files;
use crate::project::Project;
use crate::tab::{Base, Tab};
use crate::util::error::{AtPath, Error, Kind, Result};
use crate::util::text;

/// Gives these files the versions of `tip`, provided that each has a strategy and is still as the tab has landed it.
/// Returns whether it did.
pub(super) fn bring_up(
    project: &Project,
    tab: &Tab,
    tree: &Worktree,
    paths: &BTreeSet<RepoPath>,
    tip: Oid,
) -> Result<bool> {
    let (objects, mut writes) = (&project.repo.objects, Vec::new());
    for path in paths {
        let (file, is_regular) = (path.on_disk(&tree.root), |entry: &Entry| entry.mode.is_regular());
        let landed = tab.promoted.get(path).and_then(|promoted| promoted.entry).filter(is_regular);
        let new = objects.entry(objects.tree_of(tip)?, path)?.filter(is_regular);
        let seen = files::stat(&file)?.filter(|found| found.is_file() && File::in_tree(project, path).method.is_some());
        let (Some(landed), Some(new), Some(seen)) = (landed, new, seen) else { return Ok(false) };
        if files::read(&file)? != Some(tree.smudged(landed.id, path)?) {
            return Ok(false);
        }
        writes.push((file, seen, new.mode, tree.smudged(new.id, path)?));
    }
    let staged = tree.git_dir.join("tabs-landed-file");
    for (file, seen, mode, content) in writes {
        git::put_file(&staged, mode, &content)?;
        std::fs::set_permissions(&staged, seen.permissions()).at("write", &file)?;
        git::replace_if_unchanged(&staged, &file, mode, Some(&seen))?;
    }
    files::remove(&staged).map(|()| true)
}

/// Refuses a merge in which `append` would add again what the tab has landed by name. It looks at the committed
/// versions, and at those in the working tree `edited`.
pub(super) fn require_single_landing(
    project: &Project,
    tab: &Tab,
    base: &Base,
    edited: Option<&Worktree>,
) -> Result<()> {
    let (objects, mut paths) = (&project.repo.objects, Vec::new());
    let read = |entry: Option<Entry>| entry.filter(|it| it.mode.is_regular()).map(|it| objects.blob(it.id)).transpose();
    for (path, promoted) in &tab.promoted {
        let file = File::in_tree(project, path);
        if file.method != Some(Method::Append) || objects.is_ancestor(promoted.commit, base.head)? {
            continue;
        }
        let at = |commit: Oid| read(objects.entry(objects.tree_of(commit)?, path)?);
        let (start, ours) = (base.fork_point(project)?.map_or(Ok(None), at)?, at(project.target_tip()?)?);
        let on_disk = edited.map(|tree| (tree, path.on_disk(&tree.root))).filter(|(_, file)| file.is_file());
        let theirs = match on_disk {
            Some((tree, file)) => Some(objects.blob(tree.clean_blob(&file, path, true)?)?),
            None => at(base.head)?,
        };
        let from = |start: &Option<Vec<u8>>| file.merge([start, &ours, &theirs].map(Option::as_deref), &mut Vec::new());
        // What git merges without a strategy stays as it was.
        let by_git = git::merge_versions(&start, ours.clone(), theirs.clone());
        let merged = from(&start)?.filter(|merged| *merged != ours && by_git.is_none());
        if merged.is_some() && merged != from(&read(promoted.entry)?)? {
            paths.push(path);
        }
    }
    if paths.is_empty() {
        return Ok(());
    }
    let line = text::shell_line(&["git", "rebase", "--autostash", &project.target()?.to_string()]);
    Err(Error::new(
        Kind::Conflict,
        format!("lines that this tab has landed would land again in {}", text::some_of(&paths)),
    )
    .hint(format!("merge by hand, and keep the right version of each: {line}"))
    .fact("paths", paths))
}
