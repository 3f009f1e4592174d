//! Finds the paths of a checkout that the file system takes for one, such as `README` and `readme`.

use std::collections::{BTreeMap, BTreeSet};

use super::spelling::{Names, Spelling};
use super::{Change, Objects, Oid, RepoPath, Worktree};
use crate::util::error::{Error, Result};
use crate::util::text;

/// This knows which of the paths that a checkout adds or removes may be spellings of one file.
pub(super) struct PathAliases<'a> {
    tree: &'a Worktree,
    /// These are the new tree's names, or `None` where no two paths can be confused.
    new: Option<Names>,
    removed: Names,
    exactly_removed: BTreeSet<RepoPath>,
}

impl<'a> PathAliases<'a> {
    /// Collects the names that matter to `changes`, which lead to the tree `new`.
    pub fn find(objects: &Objects, tree: &'a Worktree, changes: &[Change], new: Oid) -> Result<Self> {
        let paths = || changes.iter().filter(|change| change.old.and(change.new).is_none()).map(|change| &change.path);
        let possible = paths().any(|path| !path.as_ref().is_ascii()) || tree.ignores_case();
        let removed = || changes.iter().filter(|change| change.new.is_none()).map(|change| &change.path);
        Ok(Self {
            tree,
            new: possible.then(|| Names::in_tree(Spelling::LOOSE, objects, new, paths())).transpose()?,
            removed: Names::new(Spelling::LOOSE, removed().filter(|_| possible)),
            exactly_removed: removed().cloned().collect(),
        })
    }

    /// Refuses to add a path that the file system takes for another. Git would write one file over the other, and then
    /// show the loser as edited.
    pub fn require_distinct(&self, changes: &[Change]) -> Result<()> {
        let Some(new) = &self.new else { return Ok(()) };
        let mut paths: BTreeSet<&RepoPath> = BTreeSet::new();
        for added in changes.iter().filter(|change| change.old.is_none()) {
            for (own, other) in new.collisions(&added.path) {
                if self.tree.confuses(&own, other)? {
                    paths.extend([&added.path, other]);
                }
            }
        }
        if paths.is_empty() {
            return Ok(());
        }
        let root = self.tree.root.display();
        Err(Error::refused(format!("the file system of {root} cannot tell these apart: {}", text::some_of(&paths)))
            .hint("rename one with `git mv`, commit, and try again")
            .fact("paths", paths))
    }

    /// Maps each removed path to the path of the new tree that names the same file, if there is one.
    pub fn successors(&self) -> Result<BTreeMap<RepoPath, RepoPath>> {
        let mut successors: BTreeMap<RepoPath, RepoPath> = BTreeMap::new();
        for path in &self.exactly_removed {
            for alias in self.new.iter().flat_map(|new| new.aliases(path)) {
                if self.tree.confuses(path, alias)? {
                    successors.insert(path.clone(), alias.clone());
                }
            }
        }
        Ok(successors)
    }

    /// Tells whether the file at `path` is one that the changes remove, under any spelling.
    pub fn is_removed(&self, path: &RepoPath) -> bool {
        let is_same = |alias: &RepoPath| self.tree.confuses(path, alias).unwrap_or(false);
        self.exactly_removed.contains(path) || self.removed.aliases(path).into_iter().any(is_same)
    }
}
