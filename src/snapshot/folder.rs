//! Saves and reads back single files of a `[[folder]]`, of which git knows nothing.

use std::collections::BTreeMap;
use std::path::Path;

use super::store::{self, SnapshotStore};
use super::{Cause, Content, Snapshot};
use crate::git::{Audit, Entry, Mode, RepoPath};
use crate::project::Project;
use crate::store::name::TabId;
use crate::util::error::{Error, Kind, Result};
use crate::util::notice;
use crate::util::time::Timestamp;

/// The mode and the bytes of some files, by their paths in the folder.
pub type Files = BTreeMap<RepoPath, (Mode, Vec<u8>)>;

/// Saves these files of the folder at `root`, and returns the snapshot's id once that is on the disk. A snapshot that
/// `is_result` holds what is about to be written.
pub fn save(project: &Project, root: &Path, tab: Option<&TabId>, files: &Files, is_result: bool) -> Result<String> {
    let snapshots = SnapshotStore::open(project)?;
    let objects = &snapshots.odb.objects;
    let entries = files
        .iter()
        .map(|(path, (mode, bytes))| Ok((path, Some(Entry { mode: *mode, id: objects.write_blob(bytes)? }))));
    let work = objects.edit(objects.empty_tree(), entries.collect::<Result<Vec<_>>>()?)?;
    let empty = objects.edit(objects.empty_tree(), [])?;
    // These may be a person's own notes, so a restored copy is for them alone.
    let private = files.keys().cloned().collect();
    let mut snapshot = Snapshot {
        id: String::new(),
        time: Timestamp::now(),
        tree: root.to_owned(),
        tab: tab.cloned(),
        cause: Cause::Guard,
        note: "before files in this folder were replaced".to_owned(),
        head: None,
        content: Content { base: empty, work, ignored: empty, sidecars: empty, deleted: empty, staged: empty, private },
        files: files.len(),
        skipped: Vec::new(),
        is_result,
        is_of_folder: true,
        is_dispensable: false,
    };
    let mut audit = Audit::default();
    if !snapshots.is_whole(&mut audit, &snapshot, super::damage::Depth::Everything) {
        return Err(
            Error::new(Kind::Io, "the snapshot cannot be read back").hint("run `tabs doctor --fix`, and try again")
        );
    }
    snapshots.odb.flush(audit.objects())?;
    snapshots.add(&mut snapshot, true)?;
    notice::or_warn("old snapshots were not removed", snapshots.trim(root));
    Ok(snapshot.id)
}

/// Reads the files of a snapshot that [`save`] has made.
pub fn read(project: &Project, id: &str) -> Result<Files> {
    let (snapshot, mut snapshots) = (store::find(project, id)?, SnapshotStore::open(project)?);
    snapshots.require_whole(&snapshot)?;
    let objects = &snapshots.odb.objects;
    let entries = objects.files(snapshot.content.work, &RepoPath::default())?;
    entries.into_iter().map(|(path, entry)| Ok((path, (entry.mode, objects.blob(entry.id)?)))).collect()
}
