//! File operations whose errors name the path, and writes that a crash cannot tear.

use std::fs::{self, File, Metadata};
use std::io::{ErrorKind, Write};
use std::path::{Component, Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::{NamedTempFile, TempPath};

use crate::os;
use crate::util::error::{AtPath, Error, Kind, Result};

/// Turns the error for a missing path, or a missing folder on the way to it, into `None`.
pub fn optional<T>(result: std::io::Result<T>) -> std::io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        other => other.map(Some),
    }
}

/// Reads a whole file. Returns `None` if it is missing.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    optional(os::patiently(|| fs::read(path))).at("read", path)
}

/// Reads a UTF-8 file without its byte-order mark. Returns `None` if it is missing.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    let text = optional(os::patiently(|| fs::read_to_string(path))).at("read", path)?;
    Ok(text.map(|text| text.trim_start_matches('\u{feff}').to_owned()))
}

/// Reads and parses a JSON file. Returns `None` if it is missing.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let Some(text) = read_text(path)? else { return Ok(None) };
    serde_json::from_str(&text)
        .map_err(|cause| Error::new(Kind::Record, format!("{} is damaged: {cause}", path.display())))
}

/// Reads a path's metadata, without following a link at its end. Returns `None` if it is missing.
pub fn stat(path: &Path) -> Result<Option<Metadata>> {
    optional(fs::symlink_metadata(path)).at("inspect", path)
}

/// Returns a file's stamp, which changes when the file does, or `None` if it is missing.
pub fn stamp(path: &Path) -> Result<Option<os::Stamp>> {
    Ok(stat(path)?.as_ref().map(os::Stamp::of))
}

/// Returns how long ago a file was written, or `None` if it is missing or dated in the future.
pub fn age(path: &Path) -> Result<Option<std::time::Duration>> {
    Ok(stat(path)?.and_then(|found| found.modified().ok()?.elapsed().ok()))
}

/// Lists a folder's entries in name order. A missing folder has none.
pub fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = optional(fs::read_dir(folder)).at("list", folder)?.into_iter().flatten();
    let mut paths: Vec<PathBuf> =
        entries.map(|entry| Ok(entry?.path())).collect::<std::io::Result<_>>().at("list", folder)?;
    paths.sort();
    Ok(paths)
}

/// Returns the last part of a path as text, or an empty string if there is none.
pub fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Creates a folder and any missing folders above it.
pub fn make_folder(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).at("create", folder)
}

/// Creates a folder that only its owner can look into, or makes an existing one so.
pub fn make_private_folder(folder: &Path) -> Result<()> {
    if optional(os::make_private(folder)).at("protect", folder)?.is_none() {
        make_folder(folder)?;
        os::make_private(folder).at("protect", folder)?;
    }
    Ok(())
}

/// Creates the folder that is to hold `path`, and returns that folder.
pub fn make_parent(path: &Path) -> Result<&Path> {
    let parent = path.parent().unwrap_or(Path::new("."));
    make_folder(parent).map(|()| parent)
}

/// Opens a file, making its folder only if that turns out to be missing.
///
/// It fails on a link, by which a sandboxed command could have a journal or a lock written into any file.
pub fn open(path: &Path, options: &fs::OpenOptions) -> Result<File> {
    let mut options = options.clone();
    os::refuse_link(&mut options);
    let open = || os::patiently(|| options.open(path));
    if let Some(file) = optional(open()).at("write", path)? {
        return Ok(file);
    }
    make_parent(path)?;
    open().at("write", path)
}

/// The name of each temporary file starts with this.
pub const TEMPORARY: &str = ".tabs-";

/// Writes a complete temporary file beside `path`, ready to be renamed to it.
pub fn write_beside(path: &Path, bytes: &[u8], executable: bool) -> Result<NamedTempFile> {
    let mut builder = tempfile::Builder::new();
    os::use_default_permissions(&mut builder, executable);
    let mut file = builder.prefix(TEMPORARY).tempfile_in(make_parent(path)?).at("write", path)?;
    file.write_all(bytes).at("write", path)?;
    Ok(file)
}

/// Renames `from` in one step, replacing whatever file is at `to`.
pub fn rename(from: &Path, to: &Path) -> std::io::Result<()> {
    os::patiently(|| fs::rename(from, to))
}

/// Renames a temporary file to `path`, or else removes it.
pub fn persist(staged: TempPath, path: &Path) -> Result<()> {
    // On Windows tempfile's own rename fails while anyone reads the old file, and `keep` clears its temporary flag.
    let staged = staged.keep().at("write", path)?;
    rename(&staged, path).inspect_err(|_| drop(remove(&staged))).at("write", path)
}

/// Replaces a file in one step, creating its folder if needed. A reader sees the old content or the new, never a part.
pub fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    persist(write_beside(path, bytes.as_ref(), false)?.into_temp_path(), path)
}

/// Writes a file like [`write()`], but only the owner can read it.
pub fn write_private(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    // Private is what tempfile makes by default.
    let mut file = NamedTempFile::with_prefix_in(".tabs-", make_parent(path)?).at("write", path)?;
    file.write_all(bytes.as_ref()).at("write", path)?;
    persist(file.into_temp_path(), path)
}

/// Writes a file like [`write()`], but it survives a power cut once this returns.
pub fn write_flushed(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    let existing = path.ancestors().skip(1).find(|folder| folder.is_dir());
    let staged = write_beside(path, bytes.as_ref(), false)?.into_temp_path();
    flush(&staged)?;
    persist(staged, path)?;
    // A folder that was made on the way is itself a new name in its parent.
    let changed = path.ancestors().skip(1).take_while(|folder| Some(*folder) != existing);
    changed.chain(existing).try_for_each(flush)
}

/// Waits until a file's content, or a folder's list of names, is on the disk.
pub fn flush(path: &Path) -> Result<()> {
    os::flush(path).at("flush", path)
}

/// Flushes like [`flush`], but a missing path is no error.
pub fn flush_if_present(path: &Path) -> Result<()> {
    optional(os::flush(path)).map(drop).at("flush", path)
}

/// Writes a file like [`write()`], and makes it executable.
pub fn write_executable(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    persist(write_beside(path, bytes.as_ref(), true)?.into_temp_path(), path)
}

/// Replaces the content of a file that a user owns, keeping its permissions.
pub fn rewrite(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    let file = write_beside(path, bytes.as_ref(), false)?;
    if let Some(old) = stat(path)? {
        file.as_file().set_permissions(old.permissions()).at("write", path)?;
    }
    persist(file.into_temp_path(), path)
}

/// Writes a value as indented JSON, in one step.
pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write(path, serde_json::to_string_pretty(value).at("write", path)? + "\n")
}

/// Removes a file, a link or a whole folder. Links are never followed, and a missing path is no error.
pub fn remove(path: &Path) -> Result<()> {
    let Some(metadata) = stat(path)? else { return Ok(()) };
    optional(os::remove(path, &metadata)).map(drop).at("remove", path)
}

/// Removes `folder` and its parents below `root`, as far as they are empty.
pub fn prune_empty(folder: &Path, root: &Path) {
    for folder in folder.ancestors().take_while(|folder| *folder != root && folder.starts_with(root)) {
        if fs::remove_dir(folder).is_err() {
            break;
        }
    }
}

/// Lists everything below `folder` that is not itself a folder. Links are not followed.
pub fn walk(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in walkdir::WalkDir::new(folder).follow_root_links(false).sort_by_file_name() {
        let entry = optional(entry.map_err(Into::into)).at("list", folder)?;
        found.extend(entry.filter(|entry| !entry.file_type().is_dir()).map(walkdir::DirEntry::into_path));
    }
    Ok(found)
}

/// Returns where an absolute path really leads, even if its last parts do not exist yet.
pub fn resolve(path: &Path) -> PathBuf {
    if let Ok(real) = dunce::canonicalize(path) {
        return real;
    }
    let mut resolved = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(part);
            resolved = dunce::canonicalize(&resolved).unwrap_or(resolved);
        }
    }
    resolved
}

/// Resolves a path like [`resolve`], but does not follow a link at the very end.
pub fn resolve_parent(path: &Path) -> PathBuf {
    match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => resolve(parent).join(name),
        _ => resolve(path),
    }
}

/// Takes `.` and `..` out of an absolute path, without looking at the disk.
pub fn normalize(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir {
            plain.pop();
        } else {
            plain.push(part);
        }
    }
    plain
}

/// Puts the home folder in the place of a leading `~`.
pub fn expand_home(path: &Path) -> PathBuf {
    path.strip_prefix("~")
        .ok()
        .zip(std::env::home_dir())
        .map_or_else(|| path.to_owned(), |(rest, home)| home.join(rest))
}

/// Removes `folder` and the folders in it, as far as they hold no file.
pub fn remove_empty_folders(folder: &Path) {
    for entry in walkdir::WalkDir::new(folder).contents_first(true).into_iter().flatten() {
        // This fails, as it should, on anything that is not an empty folder.
        let _ = fs::remove_dir(entry.path());
    }
}
