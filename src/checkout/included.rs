//! Gives each new worktree a copy of the ignored files that `.worktreeinclude` names, and of agents' instructions.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::virtualenv;
use crate::agents::Agent;
use crate::git::{self, Mode, Objects, Oid, RepoPath, Worktree};
use crate::os::files;
use crate::project::Project;
use crate::util::error::{AtPath, Result};

const LIST: &str = ".worktreeinclude";
/// This file is written in the worktree's git folder once all the copies are made.
const MARK: &str = "tabs-included";

/// Lists the ignored files in a tree that are to be copied. Returns `None` if nothing asks for any.
fn listed(project: &Project, tree: &Worktree) -> Result<Option<Vec<RepoPath>>> {
    let list = project.shared.root.join(LIST);
    let mut paths = list.exists().then(|| tree.ignored_and_listed(&list)).transpose()?;
    let (objects, head) = (&project.repo.objects, project.repo.head_commit(tree)?);
    let mut instructions = Vec::new();
    for name in Agent::all().iter().flat_map(|agent| agent.hooks.instructions) {
        let found = walkdir::WalkDir::new(tree.root.join(name)).follow_root_links(false).into_iter().flatten();
        for path in found.filter(|it| !it.file_type().is_dir()).filter_map(|it| RepoPath::within(&tree.root, it.path()))
        {
            // Most are tracked, and then git need not be asked.
            let entry = head.map(|head| objects.entry(objects.tree_of(head)?, &path)).transpose()?.flatten();
            instructions.extend(entry.is_none().then_some(path));
        }
    }
    if !instructions.is_empty() {
        let all: BTreeSet<RepoPath> = paths.into_iter().flatten().chain(tree.ignored_among(&instructions)?).collect();
        paths = Some(all.into_iter().collect());
    }
    Ok(paths)
}

/// Copies the listed files into a worktree once, sharing their blocks where the file system can.
pub fn copy_included(project: &Project, tree: &Worktree) -> Result<()> {
    if !tree.git_dir.join(MARK).exists() && copy_into(project, &tree.root)? { note_copied(tree) } else { Ok(()) }
}

/// Notes that a worktree has its copies.
pub(super) fn note_copied(tree: &Worktree) -> Result<()> {
    files::write(&tree.git_dir.join(MARK), "")
}

/// Returns a hash that changes whenever one of the files to be copied does.
pub(super) fn digest(project: &Project) -> Result<Oid> {
    let describe = |path: RepoPath| {
        let found = path.on_disk(&project.shared.root).symlink_metadata().ok();
        format!("{path} {:?}\n", found.map(|found| (found.len(), found.modified().ok())))
    };
    let all: String = listed(project, &project.shared)?.into_iter().flatten().map(describe).collect();
    project.repo.objects.hash(all.as_bytes())
}

/// Copies those of the listed files that a checkout lacks. Returns false if nothing asks for any.
pub(super) fn copy_into(project: &Project, root: &Path) -> Result<bool> {
    let Some(paths) = listed(project, &project.shared)? else { return Ok(false) };
    for path in &paths {
        let (from, to) = (path.on_disk(&project.shared.root), path.on_disk(root));
        if from.starts_with(project.sidecars()) || files::stat(&to)?.is_some() || path.non_dir_ancestor(root)?.is_some()
        {
            continue;
        }
        match files::stat(&from)?.as_ref().and_then(Mode::of) {
            Some(Mode::Link) => git::put_file(&to, Mode::Link, &Objects::raw_content(&from, Mode::Link)?)?,
            Some(Mode::File | Mode::Executable) => {
                files::make_parent(&to)?;
                reflink_copy::reflink_or_copy(&from, &to).at("copy", &from)?;
            }
            _ => {}
        }
    }
    // This needs all the copies to be there, and also finishes what a kill has cut short.
    for path in &paths {
        let (from, to) = (path.on_disk(&project.shared.root), path.on_disk(root));
        if let Some(text) = virtualenv::relocated(project, root, path)?
            && let Some(mode) = files::stat(&to)?.as_ref().and_then(Mode::of).filter(|mode| mode.is_regular())
            && files::read(&to)? == files::read(&from)?
        {
            git::put_file(&to, mode, text.as_bytes())?;
        }
    }
    Ok(true)
}

/// Lists the copies that were edited in this worktree, and differ from the shared tree's files.
pub fn edited_copies(project: &Project, tree: &Worktree) -> Result<Vec<RepoPath>> {
    let date = |path: PathBuf| path.symlink_metadata().and_then(|found| found.modified()).ok();
    let copied = date(tree.git_dir.join(MARK));
    let hash = |path: PathBuf| path.is_file().then(|| project.repo.objects.hash_file(&path).ok()).flatten();
    let is_relocated = |path: &RepoPath| {
        let expected = virtualenv::relocated(project, &tree.root, path).ok().flatten();
        expected.is_some_and(|text| std::fs::read(path.on_disk(&tree.root)).is_ok_and(|now| now == text.as_bytes()))
    };
    let mut paths = listed(project, tree)?.unwrap_or_default();
    paths.retain(|path| {
        date(path.on_disk(&tree.root)) >= copied
            && hash(path.on_disk(&tree.root)) != hash(path.on_disk(&project.shared.root))
            && !is_relocated(path)
    });
    Ok(paths)
}
