//! Copies of uncommitted work, kept in an object store that only `tabs` prunes.
//!
//! A snapshot is the tree of `HEAD`, plus the exact bytes of every file that differs from it.
//! It depends on nothing in the repository's own object store, and taking one touches no index.

mod capture;
pub mod change;
pub mod commits;
mod damage;
pub mod folder;
mod park;
mod respelling;
mod restore;
pub mod reverse;
mod store;
mod take;
mod torn;
mod watch;

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use capture::is_rebuildable;
pub use damage::{read_back_committed, repair, verify};
pub use park::{park, unpark};
pub use restore::{Restored, restore};
pub use store::{expire, ids, is_too_large, list, relocate, shrink};
pub use take::{Reach, Saved, is_unchanged_since, routine, routine_during, save, save_result};
pub use torn::perhaps_parked;

use crate::git::{Oid, RepoPath, Worktree};
use crate::project::Project;
use crate::store::Versioned;
use crate::store::name::TabId;
use crate::tab::{FolderState, Sidecar, Tab, TabWorktree};
use crate::util::error::Result;
use crate::util::time::Timestamp;

/// Why a snapshot was taken, which decides how long it is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// Taken in passing. These never crowd out the others.
    Routine,
    Manual,
    /// Taken because something was about to be destroyed.
    Guard,
    Restore,
    Teardown,
    /// The only copy of work that `park` took out of the tree. It does not expire.
    Parked,
}

/// The stored description of one snapshot.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Snapshot {
    pub id: String,
    pub time: Timestamp,
    /// The top of the folder that it was taken of.
    pub tree: PathBuf,
    pub tab: Option<TabId>,
    pub cause: Cause,
    pub note: String,
    pub head: Option<Oid>,
    pub content: Content,
    /// How many files it holds beyond those of `head`.
    pub files: usize,
    pub skipped: Vec<Skipped>,
    /// Whether it shows the result of an operation, for an undo to compare with. Nothing lists or restores those.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_result: bool,
    /// It holds some files of a `[[folder]]`, and fits no working tree.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_of_folder: bool,
    /// Nothing was deleted on the strength of it, so it may go early to make room.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_dispensable: bool,
}

impl Versioned for Snapshot {}

/// A snapshot's files, as trees in the snapshot object store.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Content {
    /// The tree of `head`.
    base: Oid,
    /// Changed and untracked files, byte for byte.
    work: Oid,
    ignored: Oid,
    /// Sidecar files, by their paths in the shared tree.
    sidecars: Oid,
    /// The files of `base` that had been deleted.
    deleted: Oid,
    /// Versions that existed in the index alone.
    staged: Oid,
    /// Files that only their owner could read.
    private: BTreeSet<RepoPath>,
}

/// A file or folder that a snapshot does not hold.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Skipped {
    pub path: RepoPath,
    pub reason: SkipReason,
    pub sort: FileKind,
}

/// Why a snapshot does not hold a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SkipReason {
    TooLarge,
    TooMany,
    Unreadable,
    /// Dependencies and caches.
    Rebuildable,
    Repository,
    /// Its stored copy cannot be read back, and no other was found.
    Damaged,
}

/// Whether a file is ordinary work, ignored by git, or in a sidecar.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileKind {
    Work,
    Ignored,
    Sidecar,
}

impl std::fmt::Display for Skipped {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let reason = match self.reason {
            SkipReason::TooLarge => "too large",
            SkipReason::TooMany => "too much ignored content",
            SkipReason::Unreadable => "unreadable",
            SkipReason::Rebuildable => "dependencies or cache",
            SkipReason::Repository => "a nested repository",
            SkipReason::Damaged => "damaged",
        };
        write!(f, "{} ({reason})", self.path)
    }
}

impl Content {
    fn trees(&self) -> [Oid; 6] {
        [self.base, self.work, self.ignored, self.sidecars, self.deleted, self.staged]
    }
}

impl Snapshot {
    /// Lists what was left out and could not simply be made again.
    pub fn losses(&self) -> impl Iterator<Item = &Skipped> {
        self.skipped.iter().filter(|skipped| skipped.reason != SkipReason::Rebuildable)
    }
}

/// What a snapshot is taken of.
pub struct Subject {
    root: PathBuf,
    tree: Option<Worktree>,
    tab: Option<TabId>,
    /// Sidecar folders that go with it.
    sidecars: Vec<PathBuf>,
    /// Whether git no longer knows `root`, so that all of it may be work.
    whole_folder: bool,
    /// Git's entry for a worktree whose files are not to be had. Its index may hold the only copy of a change.
    entry: Option<Worktree>,
    /// The `.git` folders below `root`. Git lists none that lies in a tracked folder.
    git_folders: Vec<PathBuf>,
    /// Repositories below `root` to save even from a dependency folder, outermost first.
    nested: Vec<PathBuf>,
    /// Tracked files to save even if git calls them clean.
    also: Vec<RepoPath>,
    /// The only files that are about to be destroyed, where that is known.
    threatened: Option<Vec<RepoPath>>,
    /// Whether its files stay on the disk until [`read_back_committed`] has passed.
    is_read_back_later: bool,
}

impl Subject {
    /// Describes the shared tree with every sidecar, or a worktree with its tab's sidecar.
    pub fn tree(project: &Project, tree: &Worktree) -> Result<Self> {
        let shared = *tree == project.shared;
        // A damaged record must not stand between work and its snapshot.
        let tab = Tab::at_worktree(project, &tree.root).ok().flatten().filter(|_| !shared);
        let sidecars = if shared {
            Sidecar::all(project)?.into_iter().map(|sidecar| sidecar.root).collect()
        } else {
            tab.iter().map(|tab| tab.sidecar(project).root).collect()
        };
        Ok(Self::new(tree.root.clone(), Some(tree.clone()), tab.map(|tab| tab.id), sidecars))
    }

    /// Describes a tab's worktree and sidecar.
    pub fn tab(project: &Project, tab: &Tab) -> Self {
        Self::new(tab.folder(project), tab.tree(project), Some(tab.id.clone()), vec![tab.sidecar(project).root])
    }

    /// Describes whatever is left of a tab that is about to be removed.
    pub fn remains(
        project: &Project,
        tab: &Tab,
        checkout: &TabWorktree,
        git_folders: Vec<PathBuf>,
        nested: Vec<PathBuf>,
    ) -> Self {
        Self {
            tree: checkout.tree().cloned(),
            whole_folder: checkout.folder == FolderState::Unlinked,
            entry: checkout.entry.clone().filter(|_| checkout.tree().is_none()),
            git_folders,
            nested,
            ..Self::tab(project, tab)
        }
    }

    fn new(root: PathBuf, tree: Option<Worktree>, tab: Option<TabId>, sidecars: Vec<PathBuf>) -> Self {
        Self {
            root,
            tree,
            tab,
            sidecars,
            whole_folder: false,
            entry: None,
            git_folders: Vec::new(),
            nested: Vec::new(),
            also: Vec::new(),
            threatened: None,
            is_read_back_later: false,
        }
    }

    /// Names the only files that are about to be destroyed, if they are known.
    pub fn threatened_only_in(self, threatened: Option<Vec<RepoPath>>) -> Self {
        Self { threatened, ..self }
    }

    /// Says whether the caller will call [`read_back_committed`] before it deletes a file.
    pub fn read_back_later(self, is_read_back_later: bool) -> Self {
        Self { is_read_back_later, ..self }
    }

    /// Adds tracked files that must be saved even if git calls them clean.
    pub fn including(self, also: Vec<RepoPath>) -> Self {
        Self { also, ..self }
    }
}
