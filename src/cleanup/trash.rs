//! Deletes an ended tab's worktree in the background, if it is large.
//!
//! A document says which files were saved. Whoever holds its lock is deleting them, and `gc` takes over after a kill.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::operation;
use crate::os::removal::{self, Deletion, Inventory};
use crate::os::{failpoint, files};
use crate::project::Project;
use crate::run::background::BackgroundJob;
use crate::snapshot;
use crate::store::name::TabId;
use crate::store::{self, LockName, Versioned};
use crate::tab::Tab;
use crate::util::error::{AtPath, Result};
use crate::util::{notice, text};

/// Up to this many files are deleted before anyone notices a wait.
const FEW: usize = 1_000;

/// A worktree that has yet to be deleted.
#[derive(Serialize, Deserialize)]
struct Trashed {
    tab: TabId,
    /// The snapshot that holds its files. Its committed ones have not been read back yet.
    snapshot: String,
    files: Deletion,
}

impl Versioned for Trashed {}

/// Tells whether a tab's worktree is to be deleted in the background. One that lies in another folder of the tab's
/// would keep that from being removed.
pub(super) fn takes(tab: &Tab, worktree: &Inventory) -> bool {
    worktree.count() > FEW && tab.main.is_none() && tab.subfolder.is_none()
}

/// Deletes a tab's withdrawn worktree, or has that done. Returns the folder if it is known to remain.
pub(super) fn delete(project: &Project, tab: &Tab, worktree: Inventory, snapshot: &str) -> Result<Option<PathBuf>> {
    let is_large = takes(tab, &worktree);
    let Some(files) = worktree.into_deletion() else { return finish_killed(project, tab, snapshot) };
    if !is_large {
        return files.run();
    }
    failpoint::reach("leave.withdrawn")?;
    let (key, old_place) = (text::nonce(), files.root().to_owned());
    let mut trashed = Trashed { tab: tab.id.clone(), snapshot: snapshot.to_owned(), files };
    // With a name of its own, the folder is not in the way when a new tab of this id ends.
    trashed.files.set_root(old_place.with_added_extension(&key[..8]));
    let (document, lock) = (project.state.trash().join(&key), project.state.lock_new(LockName::Trash(key))?);
    // The document comes first, as nothing else leads to that name. A full disk takes none.
    if store::write_file_flushed(&document, &trashed).is_err() {
        trashed.files.set_root(old_place);
        return lock.remove().and_then(|()| trashed.delete(project));
    }
    files::rename(&old_place, trashed.files.root()).at("remove", &old_place)?;
    failpoint::reach("leave.trashed")?;
    notice::or_warn("its files stay until `tabs gc`", BackgroundJob::EmptyTrash.start(project));
    Ok(None)
}

/// Deletes a worktree that a killed `leave` had withdrawn, and may not have read back.
fn finish_killed(project: &Project, tab: &Tab, snapshot: &str) -> Result<Option<PathBuf>> {
    let Some(root) = tab.worktree.as_deref().filter(|root| removal::is_under_way(root)) else { return Ok(None) };
    match snapshot::read_back_committed(project, snapshot, &removal::withdrawn(root))? {
        true => removal::finish(root).map(|()| None),
        false => removal::keep_aside(&removal::withdrawn(root)).map(Some),
    }
}

fn documents(project: &Project) -> Result<Vec<PathBuf>> {
    let is_document = |path: &PathBuf| files::name_of(path).bytes().all(|byte| byte.is_ascii_hexdigit());
    Ok(files::list(&project.state.trash())?.into_iter().filter(is_document).collect())
}

/// Deletes all that is in the trash, and waits for what others are deleting.
pub fn empty(project: &Project) -> Result<()> {
    for document in documents(project)? {
        notice::or_warn("the worktree of an ended tab was not deleted", finish(project, &document));
    }
    Ok(())
}

/// Has the trash emptied in the background, if there is anything in it.
pub(super) fn empty_later(project: &Project) -> Result<()> {
    if documents(project)?.is_empty() { Ok(()) } else { BackgroundJob::EmptyTrash.start(project).map(drop) }
}

fn finish(project: &Project, document: &Path) -> Result<()> {
    let lock = project.lock(LockName::Trash(files::name_of(document)))?;
    // A sandboxed command can write the document, but cannot give another folder such a name.
    if let Some(trashed) = store::read_file::<Trashed>(document)?.filter(|it| it.files.is_withdrawn()) {
        let (tab, place) = (trashed.tab.clone(), trashed.files.root().to_owned());
        if let Some(kept) = trashed.delete(project)? {
            let report = format!("files of tab {tab} that are unsaved or cannot be deleted are in {}", kept.display());
            operation::record(project, None, "recovery", &report);
            notice::warn(report);
        }
        let _lock = is_there(project).then(|| project.lock(LockName::Worktrees)).transpose()?;
        project.remove_worktrees_folder(&place);
    }
    files::remove(document).and_then(|()| lock.remove())
}

/// Tells whether the repository is still there. A lock or a snapshot would bring back the folders of a deleted one.
fn is_there(project: &Project) -> bool {
    project.state.root().exists()
}

impl Trashed {
    fn delete(self, project: &Project) -> Result<Option<PathBuf>> {
        if files::stat(self.files.root())?.is_none() {
            return Ok(None);
        }
        failpoint::reach("trash.deleting")?;
        match !is_there(project) || snapshot::read_back_committed(project, &self.snapshot, self.files.root())? {
            true => self.files.run(),
            false => self.files.give_up().map(Some),
        }
    }
}
