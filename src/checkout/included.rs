//! Gives each new worktree a copy of the ignored files that `.worktreeinclude` names, and of agents' instructions.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::agents::Agent;
use crate::git::{self, Mode, Objects, RepoPath, Worktree};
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
    let mark = tree.git_dir.join(MARK);
    let paths = if mark.exists() { None } else { listed(project, &project.shared)? };
    let Some(paths) = paths else { return Ok(()) };
    for path in paths {
        let (from, to) = (path.on_disk(&project.shared.root), path.on_disk(&tree.root));
        if from.starts_with(project.sidecars())
            || files::stat(&to)?.is_some()
            || path.non_dir_ancestor(&tree.root)?.is_some()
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
    files::write(&mark, "")
}

/// Lists the copies that were edited in this worktree, and differ from the shared tree's files.
pub fn edited_copies(project: &Project, tree: &Worktree) -> Result<Vec<RepoPath>> {
    let date = |path: PathBuf| path.symlink_metadata().and_then(|found| found.modified()).ok();
    let copied = date(tree.git_dir.join(MARK));
    let hash = |path: PathBuf| path.is_file().then(|| project.repo.objects.hash_file(&path).ok()).flatten();
    let mut paths = listed(project, tree)?.unwrap_or_default();
    paths.retain(|path| {
        date(path.on_disk(&tree.root)) >= copied
            && hash(path.on_disk(&tree.root)) != hash(path.on_disk(&project.shared.root))
    });
    Ok(paths)
}
