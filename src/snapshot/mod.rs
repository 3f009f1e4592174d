//! Copies of uncommitted work, kept in an object store that only `tabs` prunes.
//!
//! A snapshot is the tree of `HEAD`, plus the exact bytes of every file that differs from it.
//! It depends on nothing in the repository's own object store, and taking one touches no index.

mod capture;
pub mod change;
mod damage;
mod park;
mod respelling;
mod restore;
pub mod reverse;
mod store;
mod torn;
mod watch;

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use damage::{repair, verify};
pub use park::{park, unpark};
pub use restore::{Restored, restore};
pub use store::{expire, ids, list, relocate};
pub use torn::perhaps_parked;

use self::capture::Capture;
use self::damage::Depth;
use self::store::SnapshotStore;
use crate::git::{Audit, Oid, RepoPath, Worktree};
use crate::os::failpoint;
use crate::project::Project;
use crate::store::Versioned;
use crate::store::name::TabId;
use crate::tab::{FolderState, Sidecar, Tab, TabWorktree};
use crate::util::error::{Error, Kind, Result};
use crate::util::time::Timestamp;
use crate::util::{notice, parallel};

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
        Self::new(tab.folder(project), tab.tree(), Some(tab.id.clone()), vec![tab.sidecar(project).root])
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
        }
    }

    /// Adds tracked files that must be saved even if git calls them clean.
    pub fn including(self, also: Vec<RepoPath>) -> Self {
        Self { also, ..self }
    }
}

/// How much a snapshot holds beyond ordinary work.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// It holds small ignored files, and no nested repository's history.
    Usual,
    /// It holds large ignored files and nested repositories too, for when those are about to go.
    Thorough,
}

/// The snapshot that holds the files now.
pub struct Saved {
    pub snapshot: Snapshot,
    /// False if the newest snapshot held all this already.
    pub new: bool,
    /// The paths that an older snapshot, which stands in for the new one, holds beyond it.
    pub extra: Vec<RepoPath>,
}

/// Takes a snapshot and reads it back. It is on the disk when this returns.
pub fn save(project: &Project, subject: &Subject, cause: Cause, reach: Reach, note: &str) -> Result<Saved> {
    take(project, subject, cause, reach, note, SnapshotUse::Backup)
}

/// Takes a snapshot of how an operation has left the files. No deletion depends on it, so it is not flushed.
pub fn save_result(project: &Project, subject: &Subject, reach: Reach) -> Result<Snapshot> {
    Ok(take(project, subject, Cause::Restore, reach, "after an operation", SnapshotUse::Result)?.snapshot)
}

/// Tells whether the uncommitted work and the sidecar are as a snapshot has them. Ignored files do not count.
pub fn is_unchanged_since(project: &Project, subject: &Subject, id: &str) -> Result<bool> {
    let snapshots = SnapshotStore::open(project)?;
    let now = Capture::survey(project, subject, Cause::Restore, Reach::Usual)?;
    let now = now.store(project, &snapshots.odb, Cause::Restore, "")?;
    let work = |Snapshot { content, .. }: Snapshot| [content.work, content.deleted, content.staged, content.sidecars];
    Ok(store::find(project, id).is_ok_and(|then| work(then) == work(now)))
}

/// What a snapshot is for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum SnapshotUse {
    /// Something is deleted on the strength of it.
    Backup,
    Routine,
    Result,
}

fn take(
    project: &Project,
    subject: &Subject,
    cause: Cause,
    reach: Reach,
    note: &str,
    purpose: SnapshotUse,
) -> Result<Saved> {
    let flushed = purpose == SnapshotUse::Backup;
    tracing::debug!(target: "snapshot", "looking at {} (cause {cause:?}): {note}", subject.root.display());
    let capture = Capture::survey(project, subject, cause, reach)?;
    let mut snapshots = SnapshotStore::open(project)?;
    let mut audit = Audit::default();
    let mut store = |snapshots: &SnapshotStore| {
        let snapshot = capture.store(project, &snapshots.odb, cause, note)?;
        let unreadable = || Error::new(Kind::Io, "the snapshot cannot be read back").hint("check the disk");
        snapshots.is_whole(&mut audit, &snapshot, Depth::Uncommitted).then_some(snapshot).ok_or_else(unreadable)
    };
    // An object that was there already may be damaged, and is written anew once it is out of the way.
    let mut snapshot = store(&snapshots).or_else(|_| snapshots.drop_damaged().and_then(|()| store(&snapshots)))?;
    failpoint::reach("snapshot.stored")?;
    // Reading all of `HEAD` back takes as long as a checkout, which is too long for each guarded git command.
    let is_frequent = matches!(cause, Cause::Routine | Cause::Guard) && reach == Reach::Usual || !flushed;
    snapshot.is_result = purpose == SnapshotUse::Result;
    let depth = if is_frequent { Depth::Uncommitted } else { Depth::Everything };

    let newest = snapshots.newest(&subject.root)?;
    let known = newest.as_ref().map(|newest| newest.content.base);
    if let Some(mut newest) = newest.filter(|_| cause != Cause::Parked && !snapshot.is_result)
        && snapshots.makes_needless(&newest, &snapshot).unwrap_or(false)
        && snapshots.is_whole(&mut audit, &newest, depth)
    {
        let mut extra = Vec::new();
        for (old, new) in newest.content.trees().into_iter().zip(snapshot.content.trees()).skip(1) {
            extra.extend(snapshots.odb.objects.diff(old, new)?.into_iter().map(|change| change.path));
        }
        newest.skipped = snapshot.skipped;
        if cause != Cause::Routine {
            // It is now relied on, so it must last as long as a new one would.
            newest.time = snapshot.time;
            newest.cause =
                if newest.cause == Cause::Routine || cause == Cause::Teardown { cause } else { newest.cause };
        }
        if flushed {
            snapshots.odb.flush(audit.objects())?;
            snapshots.put(&newest)?;
        }
        tracing::debug!(target: "snapshot", "no new one is needed, as {} holds the same files", newest.id);
        return Ok(Saved { snapshot: newest, new: false, extra });
    }
    // A new tab's files are nearly all the shared tree's.
    let known = known.or_else(|| Some(snapshots.newest(&project.shared.root).ok()??.content.base));
    let imported = snapshots.odb.import_tree(&project.repo, snapshot.content.base, known);
    if imported.is_err() || !snapshots.is_whole(&mut audit, &snapshot, depth) {
        snapshots.drop_damaged()?;
        snapshots.salvage(&mut audit, &mut snapshot)?;
    }
    // The objects are flushed first, so that no document on the disk names one that is not there.
    if flushed {
        snapshots.odb.flush(audit.objects())?;
    }
    snapshots.add(&mut snapshot, flushed)?;
    tracing::debug!(target: "snapshot", "took {}; {} paths are left out", snapshot.id, snapshot.skipped.len());
    notice::or_warn("old snapshots were not removed", snapshots.trim(&subject.root));
    Ok(Saved { snapshot, new: true, extra: Vec::new() })
}

/// Takes a routine snapshot, whose failure is only a warning. No deletion waits for it, so it is not flushed.
pub fn routine(project: &Project, tree: &Worktree, note: &str) {
    let saved = Subject::tree(project, tree)
        .and_then(|subject| take(project, &subject, Cause::Routine, Reach::Usual, note, SnapshotUse::Routine));
    notice::or_warn("no snapshot was taken", saved);
}

/// Takes a routine snapshot while `work` runs, which must leave the tree's files alone.
pub fn routine_during<T>(project: &Project, tree: &Worktree, note: &str, work: impl FnOnce() -> T) -> T {
    let shared = &project.shared;
    let take = || Project::at_shared(shared).map(|own| routine(&own, tree, note));
    parallel::beside(|| _ = notice::or_warn("no snapshot was taken", take()), work)
}
