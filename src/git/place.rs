//! Puts single files into a working tree and takes them out, beside editors that take no lock.
//!
//! An editor may save between the last look at a file and its replacement. So the file is set aside and looked
//! at once more, and goes back if it has changed.

use std::fs::{self, Metadata};
use std::io::ErrorKind;
use std::path::Path;

use super::{Mode, Objects};
use crate::error::{AtPath, Result};
use crate::{failpoint, files, os};

/// Not by its stamp, since a rename changes that.
fn is_as_seen(aside: &Path, seen: &Metadata) -> Result<bool> {
    let state = |found: &Metadata| (found.len(), found.modified().ok(), found.permissions());
    Ok(files::stat(aside)?.as_ref().map(state) == Some(state(seen)))
}

/// Moves `new` to `file`. False, with `file` left alone, if that is no longer as it was `seen`.
pub(super) fn replace(new: &Path, file: &Path, mode: Mode, seen: Option<&Metadata>) -> Result<bool> {
    failpoint::reach("switch.looked")?;
    if os::exchange(new, file) {
        let unchanged: bool = seen.map_or(Ok(false), |seen| is_as_seen(new, seen))?;
        if !unchanged && !os::exchange(new, file) {
            files::rename(new, file).at("write", file)?;
        }
        return Ok(unchanged);
    }
    move_into_place(new, file, mode).map(|()| true)
}

/// Removes `file` by way of `aside`. False, with `file` left alone, if it is no longer as it was `seen`.
pub(super) fn take_out(file: &Path, aside: &Path, seen: &Metadata) -> Result<bool> {
    failpoint::reach("switch.looked")?;
    if files::rename(file, aside).is_err() {
        return files::remove(file).map(|()| true);
    }
    if is_as_seen(aside, seen)? { Ok(true) } else { files::rename(aside, file).at("write", file).map(|()| false) }
}

pub(super) fn remove_empty_folders(folder: &Path) {
    for entry in walkdir::WalkDir::new(folder).contents_first(true).into_iter().flatten() {
        // Fails, as it should, on anything that is not an empty folder.
        let _ = fs::remove_dir(entry.path());
    }
}

fn move_into_place(from: &Path, to: &Path, mode: Mode) -> Result<()> {
    files::make_parent(to)?;
    match files::rename(from, to) {
        Err(error) if error.kind() == ErrorKind::CrossesDevices => {
            let mode: Mode = files::stat(from)?.as_ref().and_then(Mode::of).unwrap_or(mode);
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
