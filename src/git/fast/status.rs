//! Gives the answer of `git status` in less time. A pass over the files proves most of them unchanged, and git is asked
//! only about the rest. Like git's own answer, it takes no lock and writes nothing.

use super::eligibility::{Decline, FastPath};
use super::index::Index;
use super::worktree_scan::WorktreeScan;
use crate::git::{Dirty, DirtyState, Oid, Repo, RepoPath, Worktree};
use crate::util::error::Result;

/// With more paths than this, git is quicker looking at everything.
const FEW: usize = 48;

/// This finds what is uncommitted in one working tree. Unlike a [`Repo`], it can be sent to another thread.
pub struct FastStatus {
    tree: Worktree,
    /// This is the tree of `HEAD`, or the reason why git has to look at everything.
    committed: Result<Oid, Decline>,
    trust_filemode: bool,
}

impl Repo {
    /// Reads what a [`FastStatus`] of `tree` needs from the repository.
    pub fn fast_status(&self, tree: &Worktree) -> FastStatus {
        let committed = FastPath::Status.require_eligible(&self.objects).and_then(|()| {
            Ok(self.objects.tree_of(self.head_commit(tree)?.ok_or(Decline::Case("the branch has no commit"))?)?)
        });
        FastStatus { tree: tree.clone(), committed, trust_filemode: self.trust_filemode(tree) }
    }
}

impl FastStatus {
    /// Returns what [`Worktree::dirty`] does.
    pub fn dirty(&self) -> Result<Vec<Dirty>> {
        self.status(self.index().as_ref(), false, &[])
    }

    /// Returns what [`Worktree::dirty_and_ignored`] and [`Worktree::assumed_unchanged`] do. None of the `doubted` files is
    /// called unchanged unless git says so.
    pub fn everything(&self, doubted: &[RepoPath]) -> Result<(Vec<Dirty>, Vec<RepoPath>)> {
        let index = self.index();
        let no_flags =
            index.as_ref().is_ok_and(|index| index.state.entries().iter().all(|entry| entry.flags.is_empty()));
        Ok((
            self.status(index.as_ref(), true, doubted)?,
            if no_flags { Vec::new() } else { self.tree.assumed_unchanged()? },
        ))
    }

    /// Reads the index, if it is certain that nothing is staged.
    fn index(&self) -> Result<Index, Decline> {
        let committed = self.committed.clone()?;
        let index = Index::read(&self.tree.git_dir.join("index"), committed.0.kind(), self.trust_filemode)?;
        Decline::when(!index.is_tree(committed), "something may be staged").map(|()| index)
    }

    /// Returns the files that have changed for certain, and the few paths that git has to look at.
    fn scan(&self, index: &Index, doubted: &[RepoPath]) -> Result<(Vec<RepoPath>, Vec<RepoPath>), Decline> {
        let WorktreeScan { resized, mut uncertain, unknown } =
            WorktreeScan::run(index, &self.tree.root).ok_or(Decline::Case("the top folder cannot be listed"))?;
        uncertain.extend(unknown.into_iter().filter(|path| !path.as_path().ends_with(".git")));
        uncertain.extend(doubted.iter().filter(|path| !resized.contains(path)).cloned());
        Decline::when(uncertain.len() > FEW, "many paths may have changed").map(|()| (resized, uncertain))
    }

    fn status(&self, index: Result<&Index, &Decline>, ignored: bool, doubted: &[RepoPath]) -> Result<Vec<Dirty>> {
        let scan = index.map_err(Decline::clone).and_then(|index| self.scan(index, doubted));
        let Some((resized, uncertain)) = FastPath::Status.report(scan) else { return self.tree.status(ignored, &[]) };
        let mut dirty = if uncertain.is_empty() { Vec::new() } else { self.tree.status(ignored, &uncertain)? };
        let resized = resized.into_iter().map(|path| Dirty { path, state: DirtyState::Changed, staged_only: None });
        dirty.extend(resized.filter(|dirty| !self.tree.is_placeholder(dirty)));
        Ok(dirty)
    }
}
