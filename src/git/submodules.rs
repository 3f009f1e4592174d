//! Looks at the files in a tree's submodules.

use super::{Mode, Repo, RepoPath, Worktree};
use crate::util::error::Result;

impl Repo {
    /// Tells whether a file lies in a submodule, and is just as the submodule's commit in `HEAD` has it.
    pub fn is_clean_in_submodule(&self, tree: &Worktree, path: &RepoPath) -> Result<bool> {
        let Some(head) = self.head_commit(tree)? else { return Ok(false) };
        let committed = self.objects.tree_of(head)?;
        for folder in path.parents() {
            let link = self.objects.entry(committed, &folder)?.filter(|entry| entry.mode == Mode::Submodule);
            let Some((link, inner)) = link.zip(Worktree::at(&folder.on_disk(&tree.root))) else { continue };
            let repo = Self::open(&inner.git_dir, Some(&inner.root))?;
            let below = RepoPath::within(&inner.root, &path.on_disk(&tree.root)).unwrap_or_default();
            let is_clean = || Ok(!inner.dirty_as_nested(false)?.iter().any(|dirty| dirty.path == below));
            return match repo.head_commit(&inner)? == Some(link.id) {
                true if inner.tracked(&below)?.is_empty() => repo.is_clean_in_submodule(&inner, &below),
                true => is_clean(),
                false => Ok(false),
            };
        }
        Ok(false)
    }
}
