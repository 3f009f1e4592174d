//! Gives each new worktree a copy of the ignored files that `.worktreeinclude` names.

use std::path::PathBuf;

use crate::git::{self, Mode, Objects, RepoPath, Worktree};
use crate::os::files;
use crate::project::Project;
use crate::util::error::{AtPath, Result};

const LIST: &str = ".worktreeinclude";
/// This file is written in the worktree's git folder once all the copies are made.
const MARK: &str = "tabs-included";

/// Copies the listed files into a worktree once, sharing their blocks where the file system can.
pub fn copy_included(project: &Project, tree: &Worktree) -> Result<()> {
    let list = project.shared.root.join(LIST);
    let mark = tree.git_dir.join(MARK);
    if !list.exists() || mark.exists() {
        return Ok(());
    }
    for path in project.shared.ignored_and_listed(&list)? {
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
    let list = project.shared.root.join(LIST);
    if !list.exists() {
        return Ok(Vec::new());
    }
    let date = |path: PathBuf| path.symlink_metadata().and_then(|found| found.modified()).ok();
    let copied = date(tree.git_dir.join(MARK));
    let hash = |path: PathBuf| path.is_file().then(|| project.repo.objects.hash_file(&path).ok()).flatten();
    let mut paths = tree.ignored_and_listed(&list)?;
    paths.retain(|path| {
        date(path.on_disk(&tree.root)) >= copied
            && hash(path.on_disk(&tree.root)) != hash(path.on_disk(&project.shared.root))
    });
    Ok(paths)
}
