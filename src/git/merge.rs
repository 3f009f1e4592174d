//! Merges trees and commits in the object store, and touches no index or working file.

use std::collections::BTreeMap;

use gix::bstr::ByteSlice;

use super::command::split_items;
use super::{Entry, Mode, Objects, Oid, RepoPath, Worktree};
use crate::util::error::Result;

/// This is the result of a three-way merge.
pub struct Merged {
    /// This tree holds conflict markers if `conflicts` is not empty.
    pub tree: Oid,
    pub conflicts: Vec<RepoPath>,
    /// What the base, our side and their side have of each file in conflict, under whatever name.
    pub stages: BTreeMap<RepoPath, [Option<Entry>; 3]>,
    /// The files with `merge=union` in which git's own merge would have brought removed lines back.
    pub kept_removals: Vec<RepoPath>,
}

impl Objects {
    /// Merges three trees. Attributes, and so merge drivers, come from the files of `attributes`.
    pub fn merge_trees(&self, attributes: &Worktree, base: Oid, ours: Oid, theirs: Oid) -> Result<Merged> {
        if let Some(tree) = self.merge_disjoint([base, ours, theirs]) {
            return Ok(Merged { tree, conflicts: Vec::new(), stages: BTreeMap::new(), kept_removals: Vec::new() });
        }
        // Git 2.39 has no `merge-tree --merge-base`; throwaway parents give the same result.
        let parent = Some(self.throwaway_commit(base, None)?);
        let [left, right] = [ours, theirs].map(|tree| self.throwaway_commit(tree, parent));
        self.keep_removals(attributes, [base, ours, theirs], self.merge_in_git(attributes, left?, right?)?)
    }

    /// Merges two commits from their merge base, with the attributes in the files of `attributes`.
    pub fn merge_commits(&self, attributes: &Worktree, ours: Oid, theirs: Oid) -> Result<Merged> {
        let merged = self.merge_in_git(attributes, ours, theirs)?;
        let Some(base) = self.merge_base(ours, theirs)? else { return Ok(merged) };
        self.keep_removals(attributes, [self.tree_of(base)?, self.tree_of(ours)?, self.tree_of(theirs)?], merged)
    }

    fn merge_in_git(&self, attributes: &Worktree, ours: Oid, theirs: Oid) -> Result<Merged> {
        let mut git = self.storing(attributes.git()).args(["merge-tree", "--write-tree", "-z", "--no-messages"]);
        git = git.args([ours.to_string(), theirs.to_string()]);
        let output = git.output()?;
        let mut items = split_items(&output.stdout);
        let tree = items.next().and_then(|id| String::from_utf8_lossy(id).parse().ok());
        let mut stages = BTreeMap::<RepoPath, [Option<Entry>; 3]>::new();
        for (fields, path) in items.filter_map(|item| item.split_once_str("\t")) {
            let entries = stages.entry(RepoPath::from_bytes(path)).or_default();
            if let [mode, id, [stage @ b'1'..=b'3']] = fields.split_str(" ").collect::<Vec<&[u8]>>()[..] {
                let id: Oid = id.to_str_lossy().parse()?;
                entries[usize::from(stage - b'1')] = Mode::from_octal(mode).map(|mode| Entry { mode, id });
            }
        }
        let mut conflicts: Vec<RepoPath> = stages.keys().cloned().collect();
        match (output.status.code(), tree) {
            (Some(0), Some(tree)) => Ok(Merged { tree, conflicts, stages, kept_removals: Vec::new() }),
            (Some(1), Some(tree)) => {
                if conflicts.is_empty() {
                    // Some conflicts over renamed folders belong to no one file.
                    conflicts.push(".".into());
                }
                Ok(Merged { tree, conflicts, stages, kept_removals: Vec::new() })
            }
            _ => Err(git.failed(&output)),
        }
    }
}
