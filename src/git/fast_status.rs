//! What `git status` would say, for less: a pass over the files proves most of them unchanged, and
//! git is asked only about the rest. Like git's own answer, it takes no lock and writes nothing.

use super::index::Index;
use super::worktree_scan::WorktreeScan;
use super::{Dirty, DirtyState, Oid, Repo, RepoPath, Worktree};
use crate::util::error::Result;

/// With more paths than this, git is quicker looking at everything.
const FEW: usize = 48;

/// It can be sent to another thread, as a [`Repo`] cannot.
pub struct FastStatus {
    tree: Worktree,
    /// The tree of `HEAD`.
    committed: Option<Oid>,
    trust_filemode: bool,
}

impl Repo {
    pub fn fast_status(&self, tree: &Worktree) -> FastStatus {
        // Where this fails, git is asked, and says why.
        let head = self.head_commit(tree).ok().flatten();
        let committed = head.and_then(|head| self.objects.tree_of(head).ok());
        FastStatus { tree: tree.clone(), committed, trust_filemode: self.trust_filemode(tree) }
    }
}

impl Worktree {
    /// Whether it has so many files, about 1,500, that a pass over them takes noticeable time.
    pub fn is_large(&self) -> bool {
        self.git_dir.join("index").metadata().is_ok_and(|index| index.len() > 128 << 10)
    }
}

impl FastStatus {
    /// As [`Worktree::dirty`].
    pub fn dirty(&self) -> Result<Vec<Dirty>> {
        self.status(self.index().as_ref(), false)
    }

    /// As [`Worktree::dirty_and_ignored`] and [`Worktree::assumed_unchanged`].
    pub fn everything(&self) -> Result<(Vec<Dirty>, Vec<RepoPath>)> {
        let index = self.index();
        let watched =
            index.as_ref().is_some_and(|index| index.state.entries().iter().all(|entry| entry.flags.is_empty()));
        Ok((self.status(index.as_ref(), true)?, if watched { Vec::new() } else { self.tree.assumed_unchanged()? }))
    }

    /// `None` unless it is certain that nothing is staged.
    fn index(&self) -> Option<Index> {
        let committed = self.committed?;
        Index::read(&self.tree.git_dir.join("index"), committed.0.kind(), self.trust_filemode)
            .filter(|index| index.is_tree(committed))
    }

    fn status(&self, index: Option<&Index>, ignored: bool) -> Result<Vec<Dirty>> {
        let suspects = index.and_then(|index| WorktreeScan::find(index, &self.tree.root));
        let Some(WorktreeScan { resized, mut doubted, strange }) = suspects else {
            return self.tree.status(ignored, &[]);
        };
        doubted.extend(strange.into_iter().filter(|path| !path.as_path().ends_with(".git")));
        if doubted.len() > FEW {
            return self.tree.status(ignored, &[]);
        }
        let mut dirty = if doubted.is_empty() { Vec::new() } else { self.tree.status(ignored, &doubted)? };
        dirty.extend(resized.into_iter().map(|path| Dirty { path, state: DirtyState::Changed, staged_only: None }));
        Ok(dirty)
    }
}
