//! Makes a new worktree ready for work. Each step is tried again at the next `enter` until it has succeeded.

use crate::checkout::{self, virtualenv};
use crate::git::Worktree;
use crate::os::files;
use crate::project::Project;
use crate::run::{setup, trust};
use crate::tab::Tab;
use crate::util::error::Result;
use crate::util::notice;

/// Copies the included files, fills the submodules and runs the set-up commands.
pub fn prepare(project: &Project, tab: &Tab, tree: &Worktree) -> Result<()> {
    if tab.keeps_worktree {
        // The user has been working in it.
        return Ok(());
    }
    checkout::copy_included(project, tree)?;
    fill_submodules(project, tree)?;
    if !virtualenv::imported_from_elsewhere(project, tree)?.is_empty() {
        notice::warn(format!(
            "the active Python environment imports this project from another worktree, so tests in tab {} would not \
             run its code; activate one of its own there",
            tab.id
        ));
    }
    let config = &project.config()?.worktree;
    if !(config.prepare.is_empty() && config.setup.is_empty()) {
        trust::warn_if_changed(project)?;
    }
    setup::set_up(project, tree, "", &tab.environment(project))
}

/// Checks out the submodules, unless that has been done.
pub fn fill_submodules(project: &Project, tree: &Worktree) -> Result<()> {
    let mark = tree.git_dir.join("tabs-submodules-filled");
    if tree.root.join(".gitmodules").exists() && !mark.exists() {
        setup::fill_submodules(project, tree)?;
        files::write(&mark, "")?;
    }
    Ok(())
}
