//! The one way in which `tabs` deletes a folder: a worktree, a sidecar, a spare or the check worktree.
//!
//! The caller has proved that `tabs` made the folder. No link is followed and no mount is entered. Where
//! the folder may hold someone's work, the caller takes an [`Inventory`] before saving it, and only
//! files that still match the inventory are deleted. What cannot go is kept and named.

mod deletion;
mod inventory;

use std::fs;
use std::path::{Path, PathBuf};

pub use self::deletion::Deletion;
pub use self::inventory::Inventory;
use crate::os::{self, files};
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

fn is_folder(path: &Path) -> Result<bool> {
    Ok(files::stat(path)?.is_some_and(|found| found.is_dir()))
}

fn require_no_mount(folder: &Path) -> Result<()> {
    if os::is_mount_point(folder) {
        return Err(Error::refused(format!("{} is a mount point", folder.display())).hint("unmount it first"));
    }
    Ok(())
}

/// Gives a folder a name that nothing deletes, and returns its new path.
pub fn keep_aside(folder: &Path) -> Result<PathBuf> {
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
    withdrawn(folder).is_dir()
}

/// Returns where a folder is once it has been saved and withdrawn.
pub fn withdrawn(folder: &Path) -> PathBuf {
    beside(folder, REMOVED)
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
