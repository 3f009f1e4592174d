//! Reads and writes journals, which are append-only files with a document on each line.
//!
//! Only the user can read them. A line torn by a crash costs that line alone.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use super::document::{self, AnyDocument, Versioned};
use super::{LockName, StateDir};
use crate::os::{self, files};
use crate::util::error::{AtPath, Result};

/// Adds an entry to the end of a journal, and returns the file's new length.
pub fn append<T: Versioned>(path: &Path, entry: &T) -> Result<u64> {
    append_line(path, document::encode(&path.to_string_lossy(), entry, None)?)
}

/// Appends a line, and returns the size of the file. It first ends a line that a crash cut short.
pub(super) fn append_line(path: &Path, mut line: String) -> Result<u64> {
    let mut file = files::open(path, os::create_private(File::options().read(true).append(true).create(true)))?;
    // Release 0.2.0 left journals readable. Only the owner can change that, and anyone else still appends.
    let _ = os::make_private(path);
    let mut last: [u8; 1] = [b'\n'];
    if file.seek(SeekFrom::End(-1)).and_then(|_| file.read(&mut last)).is_ok() && last != [b'\n'] {
        line.insert(0, '\n');
    }
    // One write, so that lines from different processes do not mix.
    file.write_all(line.as_bytes()).and_then(|()| file.stream_position()).at("write", path)
}

/// Reads a journal's entries. It skips lines that are torn or of an unknown kind, but a newer version is an error.
pub fn read<T: Versioned>(path: &Path) -> Result<Vec<T>> {
    let bytes = files::read(path)?.unwrap_or_default();
    lines(&bytes).filter_map(|line| read_line(path, line).transpose()).collect()
}

/// Splits a journal into its lines.
pub(super) fn lines(bytes: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    bytes.split(|byte| *byte == b'\n')
}

/// Reads one line. A damaged line gives `None`, and one from a newer release is an error.
pub(super) fn read_line<T: Versioned>(path: &Path, line: &[u8]) -> Result<Option<T>> {
    match document::decode(&path.to_string_lossy(), line) {
        Err(error) if document::is_newer(&error) => Err(error),
        decoded => Ok(decoded.ok().map(|(entry, _)| entry)),
    }
}

/// Lists every journal of this clone.
pub fn all(state: &StateDir) -> Result<Vec<PathBuf>> {
    let mut paths = files::list(state.root())?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "jsonl"));
    Ok(paths)
}

/// Returns the offset and length of each line that is no document. A line of an unknown kind is not torn.
pub fn torn_lines(path: &Path) -> Result<Vec<(u64, usize)>> {
    let (mut torn, mut offset): (Vec<(u64, usize)>, u64) = (Vec::new(), 0);
    for line in files::read(path)?.unwrap_or_default().split_inclusive(|byte| *byte == b'\n') {
        match document::decode::<AnyDocument>(&path.to_string_lossy(), line) {
            Err(error) if !document::is_damage(&error) => return Err(error),
            Err(_) if !line.trim_ascii().is_empty() => torn.push((offset, line.len())),
            _ => {}
        }
        offset += line.len() as u64;
    }
    Ok(torn)
}

/// Overwrites torn lines with spaces. Writing the journal anew would lose a line that is appended meanwhile.
pub fn blank_torn_lines(path: &Path) -> Result<()> {
    // Opened first: if the journal is replaced before it is read, only the old file is changed.
    let Some(mut file) = files::optional(File::options().write(true).open(path)).at("write", path)? else {
        return Ok(());
    };
    for (offset, length) in torn_lines(path).unwrap_or_default() {
        let blank = " ".repeat(length - 1) + "\n";
        file.seek(SeekFrom::Start(offset)).and_then(|_| file.write_all(blank.as_bytes())).at("write", path)?;
    }
    Ok(())
}

/// A journal of limited size. Once it is full it becomes the older of two files, and the one before that is dropped.
pub struct Rolling<'a> {
    pub state: &'a StateDir,
    pub path: PathBuf,
}

impl Rolling<'_> {
    const MAX_BYTES: u64 = 4 << 20;

    fn older(&self) -> PathBuf {
        self.path.with_extension("old.jsonl")
    }

    /// Adds an entry to the end.
    pub fn append<T: Versioned>(&self, entry: &T) -> Result<()> {
        if append(&self.path, entry)? > Self::MAX_BYTES {
            // Two writers rolling at once would push out the full file with an empty one.
            let lock = self.state.lock(LockName::Journal(self.path.clone()))?;
            if files::stat(&self.path)?.is_some_and(|metadata| metadata.len() > Self::MAX_BYTES) {
                files::rename(&self.path, &self.older()).at("write", &self.path)?;
            }
            lock.remove()?;
        }
        Ok(())
    }

    /// Reads the entries of both files, oldest first.
    pub fn read<T: Versioned>(&self) -> Result<Vec<T>> {
        Ok(read(&self.older())?.into_iter().chain(read(&self.path)?).collect())
    }
}
