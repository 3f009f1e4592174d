//! Deletes the files of a folder that are still as they were saved. Another process can do that from a document.

use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{REMOVED, THREADS, is_folder, keep_aside};
use crate::os::{self, failpoint, files};
use crate::util::error::Result;
use crate::util::parallel;

/// A hash of a file's path, size and date. Unlike its stamp, it stays the same when another hard link is deleted.
///
/// A release that hashes otherwise knows none of another's files, and so keeps them.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Fingerprint(u64);

impl Fingerprint {
    pub(super) fn of(name: &Path, found: &Metadata) -> Self {
        let mut hasher = DefaultHasher::new();
        (name.as_os_str(), found.len(), found.modified().ok()).hash(&mut hasher);
        Self(hasher.finish())
    }
}

/// The paths whose files need not be saved.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Exemptions {
    /// These are deleted whatever they hold.
    pub disposable: HashSet<PathBuf>,
    /// These must be saved though they lie in something disposable.
    pub watched: HashSet<PathBuf>,
    /// These stay whatever they hold.
    pub kept: HashSet<PathBuf>,
}

fn is_under(path: &Path, tops: &HashSet<PathBuf>) -> bool {
    path.ancestors().any(|above| tops.contains(above))
}

impl Exemptions {
    /// Tells whether a path need not be saved.
    pub fn cover(&self, path: &Path) -> bool {
        (is_under(path, &self.disposable) || is_under(path, &self.kept)) && !is_under(path, &self.watched)
    }

    /// Tells whether nothing in a folder need be saved.
    pub fn cover_all_of(&self, folder: &Path) -> bool {
        self.cover(folder) && !self.watched.iter().any(|path| path.starts_with(folder))
    }
}

/// A folder whose files have been saved. Its paths are only compared with those found in it, so none can lead outside.
#[derive(Serialize, Deserialize)]
pub struct Deletion {
    pub(super) root: PathBuf,
    pub(super) saved: HashSet<Fingerprint>,
    pub(super) exemptions: Exemptions,
}

impl Deletion {
    /// Returns the folder.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Notes that the folder is, or is about to be, at another path.
    pub fn set_root(&mut self, root: PathBuf) {
        self.root = root;
    }

    /// Tells whether the folder has been withdrawn. Only `tabs` gives a folder such a name.
    pub fn is_withdrawn(&self) -> bool {
        files::name_of(&self.root).starts_with(REMOVED)
    }

    /// Deletes nothing, and returns where the folder now is.
    pub fn give_up(self) -> Result<PathBuf> {
        if self.is_withdrawn() { keep_aside(&self.root) } else { Ok(self.root) }
    }

    /// Deletes the saved files. A program that stands in the folder can still write there, so each file is looked at
    /// once more, and a folder goes only if it is empty. Returns the folder if it remains.
    pub fn run(mut self) -> Result<Option<PathBuf>> {
        // With a slash at its end, the path would lead through a link.
        self.root = self.root.components().collect();
        failpoint::reach("removal.compared")?;
        let mut level: Vec<PathBuf> = is_folder(&self.root)?.then(PathBuf::new).into_iter().collect();
        let mut folders = Vec::new();
        while !level.is_empty() {
            let below = parallel::map(&level, THREADS.min(level.len() / 4), |folder| self.empty(folder));
            folders.extend(std::mem::replace(&mut level, below.concat()));
        }
        folders.iter().rev().for_each(|folder| drop(fs::remove_dir(self.root.join(folder))));
        files::stat(&self.root)?.map(|_| self.give_up()).transpose()
    }

    /// Deletes the files right in one folder, and returns the folders in it. Whatever fails stays, and so is reported.
    fn empty(&self, folder: &Path) -> Vec<PathBuf> {
        let (place, mut below) = (self.root.join(folder), Vec::new());
        if os::is_mount_point(&place) {
            return below;
        }
        let _ = os::make_writable_folder(&place);
        // Some file systems skip entries if the folder changes while it is read.
        let entries: Vec<fs::DirEntry> = fs::read_dir(&place).into_iter().flatten().flatten().collect();
        for entry in entries {
            let (name, path) = (folder.join(entry.file_name()), entry.path());
            match path.symlink_metadata().ok().filter(|_| !is_under(&name, &self.exemptions.kept)) {
                Some(found) if found.is_dir() => below.push(name),
                Some(found) if self.saved.contains(&Fingerprint::of(&name, &found)) || self.exemptions.cover(&name) => {
                    let _ = os::remove(&path, &found);
                }
                _ => {}
            }
        }
        below
    }
}
