//! The one way in which `tabs` deletes a folder: a worktree, a sidecar, a spare or the check worktree.
//!
//! The caller has proved that `tabs` made the folder. No link is followed and no mount is entered. Where
//! the folder may hold someone's work, the caller takes an [`Inventory`] before saving it, and only
//! files that still match the inventory are deleted. What cannot go is kept and named.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, Metadata};
use std::hash::{DefaultHasher, Hasher};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::os::{self, failpoint, files};
use crate::util::error::{AtPath, Error, Result};
use crate::util::{notice, parallel, text};

/// On many disks each deletion waits for the device.
const THREADS: usize = 8;

/// The name of a folder that is being compared with its inventory, and so may hold unsaved work.
const LEAVING: &str = "_tabs-leaving";
/// The name of a folder that holds nothing unsaved. No tab id starts with an underscore.
const REMOVED: &str = "_tabs-removed";

fn beside(folder: &Path, prefix: &str) -> PathBuf {
    folder.with_file_name(format!("{prefix}-{}", files::name_of(folder)))
}

#[derive(PartialEq)]
struct InventoryEntry {
    stamp: os::Stamp,
    /// Unlike the stamp, these stay the same when another hard link to the file is deleted.
    size_and_date: (u64, Option<SystemTime>),
    /// A hash of the content, kept for a file so new that a second write could get the same date.
    digest: Option<u64>,
}

/// What a folder held at one moment, by paths from its top.
#[derive(Default)]
pub struct Inventory {
    root: PathBuf,
    files: BTreeMap<PathBuf, InventoryEntry>,
    /// The folders, outermost first and starting with the top. It is empty if there was no folder.
    folders: Vec<PathBuf>,
    unreadable: Vec<PathBuf>,
    /// Paths that are deleted whatever they hold.
    disposable: Vec<PathBuf>,
    /// Paths that must be saved though they lie in something disposable.
    exceptions: Vec<PathBuf>,
    /// Paths that stay whatever they hold.
    kept: Vec<PathBuf>,
}

impl Inventory {
    /// Lists what a folder holds now. The inventory is empty where `root` is missing, a file or a link.
    pub fn take(root: &Path) -> Result<Self> {
        /// FAT dates files to two seconds.
        const COARSEST_CLOCK: Duration = Duration::from_secs(2);
        let recently = SystemTime::now() - COARSEST_CLOCK;
        Self::list(root, &|_, found| found.modified().is_ok_and(|time| time >= recently))
    }

    fn list(root: &Path, is_new: &dyn Fn(&Path, &Metadata) -> bool) -> Result<Self> {
        let mut inventory = Self { root: root.to_owned(), ..Self::default() };
        if !is_folder(root)? {
            return Ok(inventory);
        }
        for entry in walkdir::WalkDir::new(root).follow_root_links(false) {
            let path =
                entry.as_ref().map_or_else(|error| error.path().unwrap_or(root), |entry| entry.path()).to_owned();
            let name = path.strip_prefix(root).unwrap_or(&path).to_owned();
            match files::optional(entry.and_then(|entry| entry.metadata()).map_err(Into::into)) {
                Ok(None) => {}
                Err(_) => inventory.unreadable.push(name),
                Ok(Some(found)) if found.is_dir() => {
                    require_no_mount(&path)?;
                    inventory.folders.push(name);
                }
                Ok(Some(found)) => {
                    let digest = (found.is_file() && is_new(&name, &found)).then(|| digest(&path)).flatten();
                    let state =
                        InventoryEntry { stamp: os::Stamp::of(&found), size_and_date: size_and_date(&found), digest };
                    inventory.files.insert(name, state);
                }
            }
        }
        Ok(inventory)
    }

    /// Lists the folders of this name, as full paths.
    pub fn folders_named(&self, name: &str) -> Vec<PathBuf> {
        self.folders.iter().filter(|folder| folder.ends_with(name)).map(|folder| self.root.join(folder)).collect()
    }

    /// Lists the folders below the top that hold a file or folder of this name, as full paths, outermost first.
    pub fn folders_holding(&self, name: &str) -> Vec<PathBuf> {
        let named = self.folders.iter().chain(self.files.keys()).filter(|path| path.ends_with(name));
        let holders: BTreeSet<&Path> = named.filter_map(|path| path.parent()).collect();
        holders.into_iter().filter(|path| *path != Path::new("")).map(|path| self.root.join(path)).collect()
    }

    /// Lets these paths, such as caches, be deleted even if they change or cannot be read.
    pub fn dispose_of(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        self.disposable.extend(paths);
    }

    /// Makes changes to these paths count, even where they lie in a disposable one.
    pub fn watch(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        self.exceptions.extend(paths);
    }

    /// Marks these paths to stay when the folder is deleted.
    pub fn keep(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        self.kept.extend(paths);
    }

    /// Tells whether a path may be deleted only once it is saved.
    fn must_be_saved(&self, path: &Path) -> bool {
        self.exceptions.iter().any(|other| path.starts_with(other))
            || !self.disposable.iter().chain(&self.kept).any(|other| path.starts_with(other))
    }

    /// Lists the paths that cannot be looked into, and so cannot have been saved.
    pub fn unreadable(&self) -> Vec<PathBuf> {
        self.unreadable.iter().filter(|path| self.must_be_saved(path)).map(|path| self.root.join(path)).collect()
    }

    /// Lists the files that have been made or written since the inventory was taken.
    pub fn changes(&self) -> Result<Vec<PathBuf>> {
        let was_new = |path: &Path, _: &Metadata| self.files.get(path).is_some_and(|state| state.digest.is_some());
        let now = Self::list(&self.root, &was_new)?;
        let written = now.files.iter().filter(|(path, state)| self.files.get(*path) != Some(state));
        Ok(written
            .map(|(path, _)| path)
            .chain(&now.unreadable)
            .filter(|path| self.must_be_saved(path))
            .cloned()
            .collect())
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

    /// Deletes what the inventory lists. A program that stands in the folder can still write there, so each
    /// file is looked at once more, and a folder goes only if it is empty. Returns the folder if it remains.
    pub fn delete(self) -> Result<Option<PathBuf>> {
        if self.folders.is_empty() {
            return Ok(None);
        }
        failpoint::reach("removal.compared")?;
        let is_kept = |path: &Path| self.kept.iter().any(|kept| path.starts_with(kept));
        let folders: Vec<PathBuf> =
            self.folders.iter().filter(|folder| !is_kept(folder)).map(|folder| self.root.join(folder)).collect();
        // Whatever fails from here on stays, and so is reported.
        folders.iter().for_each(|folder| drop(os::make_writable_folder(folder)));
        for path in self.disposable.iter().filter(|path| !is_kept(path)) {
            let _ = delete_all(&self.root.join(path));
        }
        let saved: Vec<(&PathBuf, &InventoryEntry)> =
            self.files.iter().filter(|(path, _)| self.must_be_saved(path)).collect();
        parallel::map(&saved, THREADS.min(saved.len() / 16), |(name, state)| {
            let path = self.root.join(name);
            let found = path.symlink_metadata().ok().filter(|found| !found.is_dir());
            found
                .filter(|found| size_and_date(found) == state.size_and_date)
                .map(|found| os::remove(&path, &found).is_ok())
        });
        folders.iter().rev().for_each(|folder| drop(fs::remove_dir(folder)));
        match files::stat(&self.root)? {
            Some(_) if files::name_of(&self.root).starts_with(REMOVED) => keep_aside(&self.root).map(Some),
            found => Ok(found.map(|_| self.root)),
        }
    }
}

fn size_and_date(found: &Metadata) -> (u64, Option<SystemTime>) {
    (found.len(), found.modified().ok())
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

fn is_folder(path: &Path) -> Result<bool> {
    Ok(files::stat(path)?.is_some_and(|found| found.is_dir()))
}

fn require_no_mount(folder: &Path) -> Result<()> {
    if os::is_mount_point(folder) {
        return Err(Error::refused(format!("{} is a mount point", folder.display())).hint("unmount it first"));
    }
    Ok(())
}

/// Gives a folder a name that nothing deletes.
fn keep_aside(folder: &Path) -> Result<PathBuf> {
    let name = files::name_of(folder).replacen(&format!("{REMOVED}-"), "", 1);
    let place = folder.with_file_name(format!("_kept-{name}-{}", &text::nonce()[..8]));
    files::rename(folder, &place).at("move", folder).map(|()| place)
}

/// Returns a folder to its place, if a removal was killed before it had compared it with its inventory.
pub fn put_back(folder: &Path) -> Result<()> {
    let leaving = beside(folder, LEAVING);
    if files::stat(&leaving)?.is_none() {
        return Ok(());
    }
    // An editor that saved a file meanwhile may have made the path anew.
    if files::stat(folder)?.is_some() {
        let place = keep_aside(folder)?;
        notice::warn(format!("files written while {} was away are in {}", folder.display(), place.display()));
    }
    files::rename(&leaving, folder).at("create", folder)
}

/// Tells whether the folder is missing because a removal that had saved it was killed.
pub fn is_under_way(folder: &Path) -> bool {
    beside(folder, REMOVED).is_dir()
}

/// Deletes what a killed removal has left of the folder.
pub fn finish(folder: &Path) -> Result<()> {
    delete_or_keep(&beside(folder, REMOVED))
}

/// Deletes a folder that holds nobody's work. It first moves into `aside`, in one step: a half-deleted tree
/// would look like uncommitted deletions, and git reads the worktrees' entries at any time.
pub fn discard(folder: &Path, aside: &Path) -> Result<()> {
    let removed = beside(&aside.join(files::name_of(folder)), REMOVED);
    delete_or_keep(&removed)?;
    if files::stat(folder)?.is_none() {
        return Ok(());
    }
    make_writable(folder)?;
    files::optional(files::rename(folder, &removed)).at("remove", folder)?;
    delete_or_keep(&removed)
}

/// Deletes a folder, or sets aside what cannot be deleted. Another user's files, such as a container leaves, must not
/// stop every later command.
fn delete_or_keep(removed: &Path) -> Result<()> {
    if let Err(error) = delete_all(removed) {
        notice::warn(format!("{error}; what is left is in {}", keep_aside(removed)?.display()));
    }
    Ok(())
}

fn delete_all(path: &Path) -> Result<()> {
    make_writable(path)?;
    let top = walkdir::WalkDir::new(path).follow_root_links(false).min_depth(1).max_depth(2).into_iter().flatten();
    let whole = top.filter(|entry| entry.depth() == 2 || !entry.file_type().is_dir());
    let parts: Vec<PathBuf> = whole.map(walkdir::DirEntry::into_path).collect();
    // What fails here fails again below, and is reported there.
    parallel::map(&parts, THREADS.min(parts.len() / 16), |part| drop(files::remove(part)));
    files::remove(path)
}

/// Lets files be deleted from every folder at or below `root`. Go, Bazel and Nix leave theirs read-only.
pub fn make_writable(root: &Path) -> Result<()> {
    let mut pending: Vec<PathBuf> = is_folder(root)?.then(|| root.to_owned()).into_iter().collect();
    while let Some(folder) = pending.pop() {
        require_no_mount(&folder)?;
        // The deletion reports a folder that stays closed.
        let _ = os::make_writable_folder(&folder);
        let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
        pending.extend(
            entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path()),
        );
    }
    Ok(())
}
