//! Finds snapshots that could not be restored, and repairs them as far as their files can be found.

use std::path::{Path, PathBuf};

use super::store::{SnapshotStore, all_documents};
use super::{Content, FileKind, SkipReason, Skipped, Snapshot};
use crate::git::{Audit, Needs, Oid, RepoPath};
use crate::operation;
use crate::project::Project;
use crate::store::{self, LockName};
use crate::util::error::{Error, Kind, Result};
use crate::util::{notice, text};

/// How much of a snapshot is read back.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// The files that exist nowhere else. The repository can stand in for the rest.
    Uncommitted,
    Everything,
}

impl Content {
    /// Lists each tree with what must be readable in it. The tree of `HEAD` is last.
    fn parts(&mut self) -> [(&mut Oid, Needs, FileKind); 6] {
        [
            (&mut self.work, Needs::Contents, FileKind::Work),
            (&mut self.ignored, Needs::Contents, FileKind::Ignored),
            (&mut self.sidecars, Needs::Contents, FileKind::Sidecar),
            (&mut self.staged, Needs::Contents, FileKind::Work),
            (&mut self.deleted, Needs::NamesOnly, FileKind::Work),
            (&mut self.base, Needs::CommittedContents, FileKind::Work),
        ]
    }
}

impl SnapshotStore<'_> {
    /// Tells whether a snapshot's objects can all be read back, as far as `depth` asks.
    pub fn is_whole(&self, audit: &mut Audit, snapshot: &Snapshot, depth: Depth) -> bool {
        let mut content = snapshot.content.clone();
        let parts = content.parts().into_iter();
        parts
            .filter(|(_, needs, _)| depth == Depth::Everything || *needs != Needs::CommittedContents)
            .all(|(tree, needs, _)| audit.lost(&self.project.repo, &self.odb, *tree, needs).is_empty())
    }

    /// Removes the objects that cannot be read, so that they can be written again.
    pub fn drop_damaged(&mut self) -> Result<()> {
        let _lock = self.project.lock(LockName::SnapshotRepair)?;
        self.odb.drop_damaged(&self.project.repo)
    }

    /// Copies in again what the snapshot object store lacks. What cannot be found is taken out of `snapshot`, listed
    /// there as skipped, and returned. Call [`Self::drop_damaged`] first.
    pub fn salvage(&self, audit: &mut Audit, snapshot: &mut Snapshot) -> Result<Vec<Skipped>> {
        let project = self.project;
        let objects = &self.odb.objects;
        let mut all = Vec::new();
        for (tree, needs, sort) in snapshot.content.parts() {
            let folder = if sort == FileKind::Sidecar { &project.shared.root } else { &snapshot.tree };
            let mut lost = audit.recover(&project.repo, &self.odb, *tree, needs, folder);
            if lost == [RepoPath::default()] {
                (*tree, lost) = (objects.edit(objects.empty_tree(), [])?, vec![".".into()]);
            } else if !lost.is_empty() {
                *tree = objects.edit(*tree, lost.iter().map(|path| (path, None)))?;
            }
            // The new trees must be among those that get flushed.
            audit.lost(&project.repo, &self.odb, *tree, needs);
            all.extend(lost.into_iter().map(|path| Skipped { path, reason: SkipReason::Damaged, sort }));
        }
        snapshot.skipped.extend(all.iter().cloned());
        Ok(all)
    }

    /// Fails before a restore changes anything, if it could not finish.
    pub fn require_whole(&mut self, snapshot: &Snapshot) -> Result<()> {
        let mut audit = Audit::with_large();
        if !self.is_whole(&mut audit, snapshot, Depth::Everything) {
            self.drop_damaged()?;
            let lost = self.salvage(&mut audit, &mut snapshot.clone())?;
            if !lost.is_empty() {
                let message = format!("snapshot {} has lost {}", snapshot.id, text::some_of(&lost));
                return Err(Error::new(Kind::Record, message).hint("to keep the rest, run: tabs doctor --fix"));
            }
        }
        let lost = text::some_of(snapshot.skipped.iter().filter(|found| found.reason == SkipReason::Damaged));
        if !lost.is_empty() {
            notice::warn(format!("snapshot {} no longer holds {lost}", snapshot.id));
        }
        Ok(())
    }
}

/// Reads all of a snapshot back and flushes it, and tells whether it is whole. What is damaged is replaced from the
/// repository, or from the files in `folder`.
pub fn read_back_committed(project: &Project, id: &str, folder: &Path) -> Result<bool> {
    let (mut snapshots, mut audit) = (SnapshotStore::open(project)?, Audit::default());
    let snapshot = match super::store::find(project, id) {
        // It has had its time, or someone has deleted it to free space.
        Err(error) if error.kind == Kind::NotFound => return Ok(true),
        found => found?,
    };
    let mut lost = Vec::new();
    if !snapshots.is_whole(&mut audit, &snapshot, Depth::Everything) {
        snapshots.drop_damaged()?;
        lost = snapshots.salvage(&mut audit, &mut Snapshot { tree: folder.to_owned(), ..snapshot })?;
    }
    snapshots.odb.flush(audit.objects()).map(|()| lost.is_empty())
}

/// Describes each snapshot that could not be restored.
pub fn verify(project: &Project) -> Result<Vec<String>> {
    let snapshots = SnapshotStore::open(project)?;
    let mut audit = Audit::with_large();
    let problem = |path: PathBuf| match store::read_file::<Snapshot>(&path) {
        Ok(found) => found
            .filter(|snapshot| !snapshots.is_whole(&mut audit, snapshot, Depth::Everything))
            .map(|snapshot| format!("snapshot {} has damaged objects", snapshot.id)),
        Err(error) => Some(error.message),
    };
    Ok(all_documents(project)?.into_iter().filter_map(problem).collect())
}

/// Leaves every snapshot restorable, and says what was lost.
pub fn repair(project: &Project) -> Result<()> {
    let mut snapshots = SnapshotStore::open(project)?;
    let mut audit = Audit::with_large();
    snapshots.drop_damaged()?;
    for path in all_documents(project)? {
        let mut snapshot: Snapshot = match store::read_file(&path) {
            Ok(Some(snapshot)) => snapshot,
            Ok(None) => continue,
            Err(error) if store::is_damage(&error) => match super::torn::repair(&snapshots, &path)? {
                Some(snapshot) => snapshot,
                None => continue,
            },
            Err(_) => continue,
        };
        let lost = snapshots.salvage(&mut audit, &mut snapshot)?;
        if !lost.is_empty() {
            snapshots.put(&snapshot)?;
            let report = format!("snapshot {} has lost {}", snapshot.id, text::some_of(&lost));
            operation::record(project, None, "repair", &report);
            notice::warn(report);
        }
    }
    snapshots.odb.flush(audit.objects())
}
