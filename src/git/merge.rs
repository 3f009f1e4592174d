//! Merges trees and commits in the object store, and touches no index or working file.

use super::command::split_items;
use super::{Objects, Oid, RepoPath, Worktree};
use crate::util::error::Result;

/// This is the result of a three-way merge.
pub struct Merged {
    /// This tree holds conflict markers if `conflicts` is not empty.
    pub tree: Oid,
    pub conflicts: Vec<RepoPath>,
}

impl Objects {
    /// Merges three trees. Attributes, and so merge drivers, come from the files of `attributes`.
    pub fn merge_trees(&self, attributes: &Worktree, base: Oid, ours: Oid, theirs: Oid) -> Result<Merged> {
        if let Some(tree) = self.merge_disjoint([base, ours, theirs]) {
            return Ok(Merged { tree, conflicts: Vec::new() });
        }
        // Git 2.39 has no `merge-tree --merge-base`; throwaway parents give the same result.
        let base = Some(self.throwaway_commit(base, None)?);
        Self::merge_commits(attributes, self.throwaway_commit(ours, base)?, self.throwaway_commit(theirs, base)?)
    }

    /// Has git merge two commits from their merge base, with the attributes in the files of `attributes`.
    pub fn merge_commits(attributes: &Worktree, ours: Oid, theirs: Oid) -> Result<Merged> {
        let mut git = attributes.git().args(["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages"]);
        git = git.args([ours.to_string(), theirs.to_string()]);
        let output = git.output()?;
        let mut items = split_items(&output.stdout);
        let tree = items.next().and_then(|id| String::from_utf8_lossy(id).parse().ok());
        let mut conflicts: Vec<RepoPath> = items.map(RepoPath::from_bytes).collect();
        match (output.status.code(), tree) {
            (Some(0), Some(tree)) => Ok(Merged { tree, conflicts }),
            (Some(1), Some(tree)) => {
                if conflicts.is_empty() {
                    // Some conflicts over renamed folders belong to no one file.
                    conflicts.push(".".into());
                }
                Ok(Merged { tree, conflicts })
            }
            _ => Err(git.failed(&output)),
        }
    }
}
