//! Tells a repository that someone works in, inside a tab's worktree, from one that a package manager cloned.

use std::path::{Path, PathBuf};

use crate::git::{Dirty, DirtyState, Worktree};
use crate::os::removal::Inventory;
use crate::project::Project;
use crate::tab::TabWorktree;
use crate::util::error::Result;
use crate::util::parallel;

/// Files and folders that package managers and interpreters leave in a clone have names that end like this.
const LEFT_BY_TOOLS: [&str; 5] =
    [".cargo-ok", ".egg-info", "__pycache__", "node_modules", "pip-delete-this-directory.txt"];

/// Lists the repositories and worktrees in the inventory that hold work, outermost first. Submodules are judged
/// elsewhere.
pub fn with_work(inventory: &Inventory, checkout: &TabWorktree) -> Vec<PathBuf> {
    const THREADS: usize = 4;
    let is_submodule =
        |tree: &Worktree| checkout.entry.as_ref().is_some_and(|own| tree.git_dir.starts_with(&own.git_dir));
    let found = inventory.folders_holding(".git").into_iter().filter_map(|root| Worktree::at(&root));
    let trees: Vec<Worktree> = found.filter(|tree| !is_submodule(tree)).collect();
    let judge = |tree: &Worktree| has_work(tree).then(|| tree.root.clone());
    parallel::map(&trees, THREADS.min(trees.len()), judge).into_iter().flatten().collect()
}

/// Lists this repository's worktrees below `root` that hold work. No snapshot of the tab has their index or `HEAD`.
pub fn worktrees_with_work(project: &Project, root: &Path) -> Result<Vec<PathBuf>> {
    let is_below = |tree: &Worktree| tree.root != root && tree.root.starts_with(root) && tree.is_linked();
    Ok(project.repo.linked_worktrees()?.into_iter().filter(is_below).filter(has_work).map(|tree| tree.root).collect())
}

/// Tells whether a repository has changes or commits of its own. One that git cannot read counts as having some.
fn has_work(tree: &Worktree) -> bool {
    let is_litter = |dirty: &Dirty| {
        let is_tools = |name: &std::ffi::OsStr| LEFT_BY_TOOLS.iter().any(|end| name.to_string_lossy().ends_with(end));
        dirty.state == DirtyState::Untracked && dirty.path.as_path().iter().any(is_tools)
    };
    !tree.dirty_as_nested(false).is_ok_and(|all| all.iter().all(is_litter)) || tree.has_own_commits().unwrap_or(true)
}
