//! Takes a snapshot: stores the files, reads them back, and adds a document unless the newest one will do.

use std::sync::mpsc::{self, Sender};

use super::capture::Capture;
use super::damage::Depth;
use super::store::{self, SnapshotStore};
use super::{Cause, Snapshot, Subject};
use crate::git::{Audit, RepoPath, Worktree};
use crate::os::failpoint;
use crate::project::Project;
use crate::util::error::{Error, Kind, Result};
use crate::util::{notice, parallel};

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
enum SnapshotUse {
    /// Something is deleted on the strength of it.
    Backup,
    /// Whoever waits to change the files hears through this that they have been read.
    Routine(Option<Sender<()>>),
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
    let flushed = matches!(purpose, SnapshotUse::Backup);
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
    if let SnapshotUse::Routine(Some(files_read)) = &purpose {
        let _ = files_read.send(());
    }
    // Reading all of `HEAD` back takes as long as a checkout, which is too long for each guarded git command.
    let is_frequent = matches!(cause, Cause::Routine | Cause::Guard) && reach == Reach::Usual || !flushed;
    snapshot.is_result = matches!(purpose, SnapshotUse::Result);
    snapshot.is_dispensable = matches!(purpose, SnapshotUse::Routine(_));
    let depth = if is_frequent || subject.is_read_back_later { Depth::Uncommitted } else { Depth::Everything };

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
            newest.is_dispensable = false;
            snapshots.odb.flush(audit.objects())?;
            snapshots.put(&newest)?;
        }
        tracing::debug!(target: "snapshot", "no new one is needed, as {} holds the same files", newest.id);
        return Ok(Saved { snapshot: newest, new: false, extra });
    }
    // A new tab's files are nearly all the shared tree's.
    let known = known.or_else(|| Some(snapshots.newest(&project.shared.root).ok()??.content.base));
    let imported = snapshots.import_tree(snapshot.content.base, known);
    if imported.is_err() || !snapshots.is_whole(&mut audit, &snapshot, depth) {
        snapshots.drop_damaged()?;
        snapshots.salvage(&mut audit, &mut snapshot)?;
    }
    // The objects are flushed first, so that no document on the disk names one that is not there.
    if flushed {
        notice::showing(|| "writing a snapshot to the disk".to_owned(), || snapshots.odb.flush(audit.objects()))?;
    }
    snapshots.add(&mut snapshot, flushed)?;
    tracing::debug!(target: "snapshot", "took {}; {} paths are left out", snapshot.id, snapshot.skipped.len());
    notice::or_warn("old snapshots were not removed", snapshots.trim(&subject.root));
    Ok(Saved { snapshot, new: true, extra: Vec::new() })
}

/// Takes a routine snapshot, whose failure is only a warning. No deletion waits for it, so it is not flushed.
pub fn routine(project: &Project, tree: &Worktree, note: &str) {
    notice::or_warn("no snapshot was taken", take_routine(project, tree, note, None));
}

/// Takes a routine snapshot while `first` runs, which must leave the tree's files alone. `then` gets the result of
/// `first`, and may change them: it starts once they have been read, while the snapshot is still being written.
pub fn routine_during<A, T>(
    project: &Project,
    tree: &Worktree,
    note: &str,
    first: impl FnOnce() -> A,
    then: impl FnOnce(A) -> T,
) -> T {
    let (shared, (files_read, wait)) = (&project.shared, mpsc::channel());
    let take = move || Project::at_shared(shared).and_then(|own| take_routine(&own, tree, note, Some(files_read)));
    let work = || {
        let result = first();
        // A snapshot that fails hangs up instead.
        let _ = wait.recv();
        then(result)
    };
    parallel::beside(|| _ = notice::or_warn("no snapshot was taken", take()), work)
}

fn take_routine(project: &Project, tree: &Worktree, note: &str, files_read: Option<Sender<()>>) -> Result<Saved> {
    take(project, &Subject::tree(project, tree)?, Cause::Routine, Reach::Usual, note, SnapshotUse::Routine(files_read))
}
