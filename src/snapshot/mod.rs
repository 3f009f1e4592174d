//! Copies of uncommitted work, kept in an object store that only `tabs` prunes.
//!
//! A snapshot is the tree of `HEAD`, plus the exact bytes of every file that differs from it.
//! It depends on nothing in the repository's own object store, and taking one touches no index.

mod capture;
mod park;
mod restore;
mod shelf;

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use park::{park, unpark};
pub use restore::{Restored, restore};
pub use shelf::{expire, list};

use self::capture::Capture;
use self::shelf::Shelf;
use crate::error::Result;
use crate::git::{Oid, RepoPath, Worktree};
use crate::name::TabId;
use crate::project::Project;
use crate::store::Versioned;
use crate::tab::Tab;
use crate::time::Timestamp;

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
}

impl Versioned for Snapshot {}

/// Trees in the vault.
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

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Skipped {
    pub path: RepoPath,
    pub reason: SkipReason,
    pub sort: Sort,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SkipReason {
    TooLarge,
    TooMany,
    Unreadable,
    /// Dependencies and caches.
    Rebuildable,
    Repository,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sort {
    Work,
    Ignored,
    Sidecar,
}

impl std::fmt::Display for Skipped {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let reason: &str = match self.reason {
            SkipReason::TooLarge => "too large",
            SkipReason::TooMany => "too much ignored content",
            SkipReason::Unreadable => "unreadable",
            SkipReason::Rebuildable => "dependencies or cache",
            SkipReason::Repository => "a nested repository",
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
    /// What was left out and could not simply be made again.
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
}

impl Subject {
    /// The shared tree with every sidecar, or a worktree with its tab's.
    pub fn tree(project: &Project, tree: &Worktree) -> Result<Self> {
        let shared: bool = *tree == project.shared;
        // A damaged record must not stand between work and its snapshot.
        let tab: Option<Tab> = Tab::at_worktree(project, &tree.root).ok().flatten().filter(|_| !shared);
        let sidecars: Vec<PathBuf> = if shared {
            crate::files::list(&project.sidecars())?
        } else {
            tab.iter().map(|tab| tab.sidecar(project).root).collect()
        };
        Ok(Self { root: tree.root.clone(), tree: Some(tree.clone()), tab: tab.map(|tab| tab.id), sidecars })
    }

    /// Whatever is left of a tab's worktree and sidecar.
    pub fn tab(project: &Project, tab: &Tab) -> Self {
        Self {
            root: tab.folder(project),
            tree: tab.tree(),
            tab: Some(tab.id.clone()),
            sidecars: vec![tab.sidecar(project).root],
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// Small ignored files, and no nested repository's history.
    Usual,
    /// For when ignored files and nested repositories are about to go too.
    Thorough,
}

pub struct Saved {
    pub snapshot: Snapshot,
    /// False if the newest snapshot held all this already.
    pub new: bool,
}

pub fn save(project: &Project, subject: &Subject, cause: Cause, reach: Reach, note: &str) -> Result<Saved> {
    let capture: Capture = Capture::survey(project, subject, cause, reach)?;
    let shelf: Shelf = Shelf::open(project)?;
    let newest: Option<Snapshot> = shelf.newest(&subject.root)?;
    let mut snapshot: Snapshot = capture.store(project, &shelf.vault, cause, note)?;
    let known: Option<Oid> = newest.as_ref().map(|newest| newest.content.base);
    if let Some(mut newest) = newest.filter(|_| cause != Cause::Parked)
        && shelf.makes_needless(&newest, &snapshot)?
    {
        newest.skipped = snapshot.skipped;
        if cause != Cause::Routine {
            // It is now relied on, so it must last as long as a new one would.
            newest.time = snapshot.time;
            newest.cause =
                if newest.cause == Cause::Routine || cause == Cause::Teardown { cause } else { newest.cause };
            shelf.put(&newest)?;
        }
        return Ok(Saved { snapshot: newest, new: false });
    }
    // A new tab's files are nearly all the shared tree's.
    let known: Option<Oid> = known.or_else(|| Some(shelf.newest(&project.shared.root).ok()??.content.base));
    shelf.vault.import_tree(&project.repo, snapshot.content.base, known)?;
    shelf.add(&mut snapshot)?;
    crate::notice::or_warn("old snapshots were not removed", shelf.trim(&subject.root));
    Ok(Saved { snapshot, new: true })
}

/// A snapshot in passing, whose failure stops nothing.
pub fn routine(project: &Project, tree: &Worktree, note: &str) {
    let saved =
        Subject::tree(project, tree).and_then(|subject| save(project, &subject, Cause::Routine, Reach::Usual, note));
    crate::notice::or_warn("no snapshot was taken", saved);
}

/// Takes one while `work` runs, which must leave the tree's files alone.
pub fn routine_during<T>(project: &Project, tree: &Worktree, note: &str, work: impl FnOnce() -> T) -> T {
    let shared: &Worktree = &project.shared;
    let take = || Project::at_shared(shared).map(|own| routine(&own, tree, note));
    crate::parallel::both(|| crate::notice::or_warn("no snapshot was taken", take()), work).1
}
