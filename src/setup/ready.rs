//! Makes a new worktree ready for work. Each step is tried again at the next `enter` until it has succeeded.

use std::path::{Path, PathBuf};

use crate::error::{AtPath, Result};
use crate::git::{self, Mode, Objects, Worktree};
use crate::project::Project;
use crate::run::setup;
use crate::tab::Tab;
use crate::{files, trust};

const INCLUDE: &str = ".worktreeinclude";

pub fn prepare(project: &Project, tab: &Tab, tree: &Worktree) -> Result<()> {
    let once = |mark: &str, needed: bool, step: &dyn Fn() -> Result<()>| {
        let mark: PathBuf = tree.git_dir.join(mark);
        if needed && !mark.exists() { step().and_then(|()| files::write(&mark, "")) } else { Ok(()) }
    };
    let list: PathBuf = project.shared.root.join(INCLUDE);
    once("tabs-included", list.exists(), &|| copy_included(project, tree, &list))?;
    once("tabs-submodules-filled", tree.root.join(".gitmodules").exists(), &|| setup::fill_submodules(project, tree))?;
    if !project.config()?.worktree.setup.is_empty() {
        trust::warn_if_changed(project)?;
    }
    setup::set_up(project, tree, "", &tab.environment(project))
}

/// Copies the ignored files that the list names, sharing their blocks where the file system can.
fn copy_included(project: &Project, tree: &Worktree, list: &Path) -> Result<()> {
    for path in project.shared.ignored_and_listed(list)? {
        let (from, to): (PathBuf, PathBuf) = (path.on_disk(&project.shared.root), path.on_disk(&tree.root));
        if from.starts_with(project.sidecars()) || files::stat(&to)?.is_some() || path.blocker(&tree.root)?.is_some() {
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
    Ok(())
}
