//! Has git change entries of an index.

use std::collections::BTreeMap;
use std::path::Path;

use super::{Entry, Git, Oid, RepoPath, Worktree};
use crate::util::error::Result;

/// This is the input of `git update-index --index-info`, which git applies in order.
#[derive(Default)]
pub(super) struct IndexInfo(Vec<Vec<u8>>);

impl IndexInfo {
    /// Sets a path. Stage 0 is the merged version, and stages 1 to 3 are the base, ours and theirs in a conflict.
    pub fn set(&mut self, path: &RepoPath, Entry { mode, id }: Entry, stage: u8) {
        self.0.push([format!("{} {id} {stage}\t", mode.octal()).as_bytes(), path.as_ref()].concat());
    }

    /// Removes all stages of a path. `null` is the id of zeros, whose length depends on the repository's hash.
    pub fn remove(&mut self, path: &RepoPath, null: Oid) {
        self.0.push([format!("0 {null}\t").as_bytes(), path.as_ref()].concat());
    }

    /// Makes the changes in the index that `git` uses.
    pub fn apply(self, git: Git) -> Result<()> {
        git.args(["update-index", "-z", "--index-info"]).items(self.0).run().map(drop)
    }
}

impl Worktree {
    /// Prepares a git command that uses the index file `index`, or the tree's own if that is `None`.
    pub(super) fn git_on_index(&self, index: Option<&Path>) -> Git {
        index.into_iter().fold(self.git(), |git, index| git.env("GIT_INDEX_FILE", index))
    }

    /// Sets entries in the index, and changes no file.
    pub fn stage(&self, entries: &BTreeMap<RepoPath, Entry>) -> Result<()> {
        let mut info = IndexInfo::default();
        entries.iter().for_each(|(path, entry)| info.set(path, *entry, 0));
        if entries.is_empty() { Ok(()) } else { info.apply(self.git()) }
    }

    /// Works like [`Self::stage`], but in any index and with no hook. An entry of `None` removes its path.
    pub fn set_entries(
        &self,
        index: Option<&Path>,
        entries: &BTreeMap<RepoPath, Option<Entry>>,
        null: Oid,
    ) -> Result<()> {
        let mut info = IndexInfo::default();
        for (path, entry) in entries {
            match entry {
                Some(entry) => info.set(path, *entry, 0),
                None => info.remove(path, null),
            }
        }
        info.apply(self.git_on_index(index).no_hooks())
    }

    /// Removes paths from the index, and leaves their files.
    pub fn untrack<'a>(&self, paths: impl IntoIterator<Item = &'a RepoPath>) -> Result<()> {
        self.git().no_hooks().args(["update-index", "--force-remove", "-z", "--stdin"]).items(paths).run().map(drop)
    }

    /// Removes every path from the index, and leaves the files.
    pub fn empty_index(&self) -> Result<()> {
        self.git().args(["read-tree", "--empty"]).run().map(drop)
    }

    /// Overwrites these paths, in the index and in the files, with their versions in `source`. It removes those
    /// that `source` lacks.
    pub fn restore<'a>(&self, source: Oid, paths: impl IntoIterator<Item = &'a RepoPath>) -> Result<()> {
        let git = self.git().no_hooks().literal_paths().args(["restore", "--staged", "--worktree"]);
        let git = git.arg(format!("--source={source}")).args(["--pathspec-from-file=-", "--pathspec-file-nul"]);
        git.items(paths).run().map(drop)
    }
}
