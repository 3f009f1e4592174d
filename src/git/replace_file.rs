//! Puts single files into a working tree and takes them out, beside editors that take no lock.
//!
//! An editor may save between the last look at a file and its replacement. So the file is set aside and looked
//! at once more, and goes back if it has changed.

use std::fs::{self, Metadata};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::{Mode, Objects};
use crate::os::{self, failpoint, files};
use crate::util::error::{AtPath, Result};
use crate::util::text;

/// Tells whether a file that was set aside is still as it was `seen`. It does not compare stamps, since a rename
/// changes them.
fn is_as_seen(aside: &Path, seen: &Metadata) -> Result<bool> {
    let state = |found: &Metadata| (found.len(), found.modified().ok(), found.permissions());
    Ok(files::stat(aside)?.as_ref().map(state) == Some(state(seen)))
}

/// Returns a free name in the same folder, and so on the same file system.
fn beside(file: &Path) -> PathBuf {
    file.with_file_name(format!(".tabs-{}", text::nonce()))
}

/// Moves `new` to `file`. If that is no longer as it was `seen`, it leaves it alone and returns false.
pub fn replace(new: &Path, file: &Path, mode: Mode, seen: Option<&Metadata>) -> Result<bool> {
    failpoint::reach("switch.looked")?;
    if let Some(unchanged) = exchange(new, file, seen)? {
        return Ok(unchanged);
    }
    files::make_parent(file)?;
    if seen.is_none() && fs::hard_link(new, file).is_ok() {
        return files::remove(new).map(|()| true);
    }
    // It may have to be copied from another file system, which must not happen while `file` is away.
    let (near, aside) = (beside(file), beside(file));
    move_into_place(new, &near, mode)?;
    let replace = || match exchange(&near, file, seen)? {
        Some(unchanged) => Ok(unchanged),
        None if !seen.map_or(Ok(true), |seen| set_aside(file, &aside, seen))? => Ok(false),
        // Unlike a rename, a link fails where an editor has just made the file anew.
        None => match fs::hard_link(&near, file) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
            Err(_) => files::rename(&near, file).at("write", file).map(|()| true),
            Ok(()) => Ok(true),
        },
    };
    let replaced = replace()?;
    files::remove(&near).and_then(|()| files::remove(&aside)).map(|()| replaced)
}

/// Works like [`replace`] by swapping the two in one step. It returns `None` where there is no `file`, or they cannot
/// be swapped.
fn exchange(new: &Path, file: &Path, seen: Option<&Metadata>) -> Result<Option<bool>> {
    if !os::exchange(new, file) {
        return Ok(None);
    }
    let unchanged = seen.map_or(Ok(false), |seen| is_as_seen(new, seen))?;
    if !unchanged && !os::exchange(new, file) {
        files::rename(new, file).at("write", file)?;
    }
    Ok(Some(unchanged))
}

/// Works like [`replace`], from content. A file that was there passes on its permissions, unless the `mode` has
/// `changed`.
pub(super) fn rewrite(file: &Path, mode: Mode, changed: bool, content: &[u8], seen: Option<&Metadata>) -> Result<bool> {
    let new = beside(file);
    put_file(&new, mode, content)?;
    if let Some(seen) = seen.filter(|_| !changed) {
        fs::set_permissions(&new, seen.permissions()).at("write", file)?;
    }
    let replaced = replace(&new, file, mode, seen);
    replaced.and_then(|replaced| files::remove(&new).map(|()| replaced))
}

/// Removes `file` by way of `aside`. If it is no longer as it was `seen`, it leaves it alone and returns false.
pub fn remove_if_unchanged(file: &Path, aside: &Path, seen: &Metadata) -> Result<bool> {
    failpoint::reach("switch.looked")?;
    // `aside` may be on another file system.
    set_aside(file, aside, seen).or_else(|_| {
        let near = beside(file);
        set_aside(file, &near, seen).and_then(|gone| files::remove(&near).map(|()| gone))
    })
}

fn set_aside(file: &Path, aside: &Path, seen: &Metadata) -> Result<bool> {
    if files::optional(files::rename(file, aside)).at("move", file)?.is_none() {
        return Ok(files::stat(file)?.is_none());
    }
    if is_as_seen(aside, seen)? { Ok(true) } else { files::rename(aside, file).at("write", file).map(|()| false) }
}

fn move_into_place(from: &Path, to: &Path, mode: Mode) -> Result<()> {
    match files::rename(from, to) {
        Err(error) if error.kind() == ErrorKind::CrossesDevices => {
            let mode = files::stat(from)?.as_ref().and_then(Mode::of).unwrap_or(mode);
            put_file(to, mode, &Objects::raw_content(from, mode)?)
        }
        other => other.at("write", to),
    }
}

/// Replaces `path` in one step with a file, or with a link to `content`.
pub fn put_file(path: &Path, mode: Mode, content: &[u8]) -> Result<()> {
    match mode {
        Mode::Link => {
            let make = |link: &Path| os::symlink(os::path_from_bytes(content), link);
            let link =
                tempfile::Builder::new().prefix(".tabs-").make_in(files::make_parent(path)?, make).at("write", path)?;
            files::persist(link.into_temp_path(), path)
        }
        Mode::Executable => files::write_executable(path, content),
        _ => files::write(path, content),
    }
}
