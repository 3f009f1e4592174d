//! Lists a folder before it is saved, so that whatever is written there later can be told from what was saved.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::hash::{DefaultHasher, Hasher};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::deletion::{Deletion, Exemptions, Fingerprint};
use super::{LEAVING, REMOVED, beside, finish, is_folder, put_back, require_no_mount};
use crate::os::{self, failpoint, files};
use crate::util::error::{AtPath, Result};
use crate::util::parallel;

#[derive(PartialEq)]
struct InventoryEntry {
    stamp: os::Stamp,
    fingerprint: Fingerprint,
    /// A hash of the content, kept for a file so new that a second write could get the same date.
    digest: Option<u64>,
}

/// What lies right in one folder.
#[derive(Default)]
struct FolderListing {
    files: Vec<(OsString, InventoryEntry)>,
    folders: Vec<PathBuf>,
    unreadable: Vec<PathBuf>,
}

/// Tells whether the file at a path needs a digest.
type IsNew<'a> = &'a (dyn Fn(&Path, &Metadata) -> bool + Sync);

/// What a folder held at one moment, by paths from its top.
#[derive(Default)]
pub struct Inventory {
    root: PathBuf,
    files: BTreeMap<OsString, InventoryEntry>,
    /// The folders, outermost first and starting with the top. It is empty if there was no folder.
    folders: Vec<PathBuf>,
    unreadable: Vec<PathBuf>,
    exemptions: Exemptions,
}

impl Inventory {
    /// Lists what a folder holds now. The inventory is empty where `root` is missing, a file or a link.
    pub fn take(root: &Path) -> Result<Self> {
        let now = SystemTime::now();
        Self::list(root, &Exemptions::default(), &|_, found| found.modified().is_ok_and(|date| may_recur(date, now)))
    }

    /// Lists all but the folders in which nothing has to be saved.
    fn list(root: &Path, exemptions: &Exemptions, is_new: IsNew) -> Result<Self> {
        /// A thread is worth starting for about this many folders.
        const FOLDERS_PER_THREAD: usize = 8;
        let mut inventory = Self { root: root.to_owned(), ..Self::default() };
        let mut level: Vec<PathBuf> = is_folder(root)?.then(PathBuf::new).into_iter().collect();
        let mut files = Vec::new();
        while !level.is_empty() {
            let threads = parallel::cores().min(level.len() / FOLDERS_PER_THREAD);
            let listings = parallel::map(&level, threads, |folder| FolderListing::of(root, folder, is_new));
            inventory.folders.append(&mut level);
            for listing in listings {
                let listing = listing?;
                files.extend(listing.files);
                inventory.unreadable.extend(listing.unreadable);
                level.extend(listing.folders.into_iter().filter(|folder| !exemptions.cover_all_of(folder)));
            }
        }
        Ok(Self { files: files.into_iter().collect(), ..inventory })
    }

    /// Returns how many files it lists.
    pub fn count(&self) -> usize {
        self.files.len()
    }

    /// Lists the folders of this name, as full paths.
    pub fn folders_named(&self, name: &str) -> Vec<PathBuf> {
        self.folders.iter().filter(|folder| folder.ends_with(name)).map(|folder| self.root.join(folder)).collect()
    }

    /// Lists the folders below the top that hold a file or folder of this name, as full paths, outermost first.
    pub fn folders_holding(&self, name: &str) -> Vec<PathBuf> {
        let all = self.folders.iter().map(PathBuf::as_path).chain(self.files.keys().map(Path::new));
        let holders: BTreeSet<&Path> = all.filter(|path| path.ends_with(name)).filter_map(Path::parent).collect();
        holders.into_iter().filter(|path| *path != Path::new("")).map(|path| self.root.join(path)).collect()
    }

    /// Lets these paths, such as caches, be deleted even if they change or cannot be read.
    pub fn dispose_of(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        self.exemptions.disposable.extend(paths);
    }

    /// Makes changes to these paths count, even where they lie in a disposable one.
    pub fn watch(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        self.exemptions.watched.extend(paths);
    }

    /// Marks these paths to stay when the folder is deleted.
    pub fn keep(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        self.exemptions.kept.extend(paths);
    }

    /// Lists the paths that cannot be looked into, and so cannot have been saved.
    pub fn unreadable(&self) -> Vec<PathBuf> {
        self.unreadable.iter().filter(|path| !self.exemptions.cover(path)).map(|path| self.root.join(path)).collect()
    }

    /// Lists the files that have been made or written since the inventory was taken.
    pub fn changes(&self) -> Result<Vec<PathBuf>> {
        let had_digest = |path: &Path| self.files.get(path.as_os_str()).is_some_and(|state| state.digest.is_some());
        let now = Self::list(&self.root, &self.exemptions, &|path, _| had_digest(path))?;
        let written = now.files.into_iter().filter(|(path, state)| self.files.get(path) != Some(state));
        let all = written.map(|(path, _)| PathBuf::from(path)).chain(now.unreadable);
        Ok(all.filter(|path| !self.exemptions.cover(path)).collect())
    }

    /// Takes the folder away in one step, so that later writes to its path fail, and then compares it.
    /// If it has changed it is put back, and the changes are returned.
    pub fn withdraw(&mut self) -> Result<Vec<PathBuf>> {
        if self.folders.is_empty() {
            return Ok(Vec::new());
        }
        let home = self.root.clone();
        let (leaving, removed) = (beside(&home, LEAVING), beside(&home, REMOVED));
        finish(&home)?;
        files::rename(&home, &leaving).at("remove", &home)?;
        self.root = leaving;
        let changes = failpoint::reach("removal.withdrawn").and_then(|()| self.changes());
        if changes.as_ref().is_ok_and(Vec::is_empty) {
            files::rename(&self.root, &removed).at("remove", &home)?;
            self.root = removed;
        } else {
            put_back(&home)?;
            self.root = home;
        }
        changes
    }

    /// Returns what may be deleted once the listed files are saved, or `None` if there was no folder.
    pub fn into_deletion(self) -> Option<Deletion> {
        let saved = self.files.into_values().map(|state| state.fingerprint).collect();
        (!self.folders.is_empty()).then_some(Deletion { root: self.root, saved, exemptions: self.exemptions })
    }

    /// Deletes what the inventory lists, and returns the folder if it remains.
    pub fn delete(self) -> Result<Option<PathBuf>> {
        self.into_deletion().map_or(Ok(None), Deletion::run)
    }
}

impl FolderListing {
    fn of(root: &Path, folder: &Path, is_new: IsNew) -> Result<Self> {
        let (place, mut listing) = (root.join(folder), Self::default());
        require_no_mount(&place)?;
        let entries = fs::read_dir(&place).and_then(Iterator::collect::<std::io::Result<Vec<fs::DirEntry>>>);
        let Ok(entries) = files::optional(entries) else {
            return Ok(Self { unreadable: vec![folder.to_owned()], ..listing });
        };
        for entry in entries.into_iter().flatten() {
            let name = folder.join(entry.file_name());
            match files::optional(entry.metadata()) {
                Ok(None) => {}
                Err(_) => listing.unreadable.push(name),
                Ok(Some(found)) if found.is_dir() => listing.folders.push(name),
                Ok(Some(found)) => {
                    let digest = (found.is_file() && is_new(&name, &found)).then(|| digest(&entry.path())).flatten();
                    let (stamp, fingerprint) = (os::Stamp::of(&found), Fingerprint::of(&name, &found));
                    listing.files.push((name.into(), InventoryEntry { stamp, fingerprint, digest }));
                }
            }
        }
        Ok(listing)
    }
}

/// Tells whether a write after `now` could still get this date. Only FAT and a few others date files in whole seconds,
/// at worst in two. The rest go by a clock that ticks at least every 16 ms.
fn may_recur(date: SystemTime, now: SystemTime) -> bool {
    let is_whole = date.duration_since(UNIX_EPOCH).is_ok_and(|since| since.subsec_nanos() == 0);
    date >= now - Duration::from_millis(if is_whole { 2_000 } else { 100 })
}

fn digest(path: &Path) -> Option<u64> {
    let mut file = File::open(path).ok()?;
    let mut hasher = DefaultHasher::new();
    let mut buffer = [0; 1 << 15];
    loop {
        match file.read(&mut buffer).ok()? {
            0 => return Some(hasher.finish()),
            count => hasher.write(&buffer[..count]),
        }
    }
}
