//! Reads and writes documents, which are JSON objects with a format `version`. A newer version is an error.

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{StateDir, unknown};
use crate::os::files;
use crate::util::error::{Error, Kind, Result, Source};
use crate::util::text;

/// A type that is stored as a document.
pub trait Versioned: Serialize + DeserializeOwned {
    /// The version of its format. Adding an optional field needs no new one, since earlier releases keep that field.
    const VERSION: u32 = 1;
}

/// Any document, read only to see that it is one.
#[derive(Serialize, Deserialize)]
pub struct AnyDocument {}

impl Versioned for AnyDocument {}

/// Why a stored document cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum DocumentError {
    /// A later release wrote it. It is whole, and not this release's to replace.
    #[error("{name} has format version {version}, which is newer than this tabs")]
    Newer { name: String, version: u32 },
    #[error("{name} is damaged: {source}")]
    Damaged { name: String, source: Source },
}

#[derive(Serialize)]
struct Envelope<'a, T> {
    version: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    generation: Option<u64>,
    #[serde(flatten)]
    body: &'a T,
}

#[derive(Deserialize)]
struct Header {
    version: u32,
    #[serde(default)]
    generation: u64,
}

/// Returns a document as one line of JSON. `name` only names it in errors.
pub fn encode<T: Versioned>(name: &str, body: &T, generation: Option<u64>) -> Result<String> {
    serde_json::to_string(&Envelope { version: T::VERSION, generation, body })
        .map(|line| line + "\n")
        .map_err(|cause| Error::new(Kind::Record, format!("cannot store {name}: {cause}")))
}

/// Encodes a document that replaces `stored`, and keeps the fields of that one which this release does not know.
pub fn encode_over<T: Versioned>(name: &str, body: &T, stored: &[u8]) -> Result<String> {
    let line = encode(name, body, None)?;
    Ok(match decode::<T>(name, stored) {
        Ok((old, old_generation)) => keep_unknown_fields(line, stored, &old, old_generation),
        Err(_) => line,
    })
}

/// Adds to an encoded document the unknown fields of `stored`, which has been read as `old` with this generation.
pub fn keep_unknown_fields<T: Versioned>(line: String, stored: &[u8], old: &T, generation: u64) -> String {
    let as_read = |body: &T, generation: u64| encode("", body, (generation > 0).then_some(generation)).ok();
    let merged = || {
        // What this release wrote comes back byte for byte, so the usual write builds no JSON tree.
        let known = as_read(old, generation).filter(|known| known.trim_end().as_bytes() != stored.trim_ascii_end())?;
        let mut new: Value = serde_json::from_str(&line).ok()?;
        unknown::carry_over(&serde_json::from_slice(stored).ok()?, &serde_json::from_str(&known).ok()?, &mut new);
        let merged = format!("{new}\n");
        // A key that was only spelt another way looks unknown too, and must not bring its old value back.
        let (body, generation) = decode("", merged.as_bytes()).ok()?;
        (as_read(&body, generation)? == line).then_some(merged)
    };
    merged().unwrap_or(line)
}

/// Reads a document, and returns it with its generation, which counts the writes of a record.
pub fn decode<T: Versioned>(name: &str, bytes: &[u8]) -> Result<(T, u64)> {
    let damaged = |cause: serde_json::Error| damaged(name, cause);
    let header: Header = serde_json::from_slice(bytes).map_err(damaged)?;
    if header.version > T::VERSION {
        let newer = DocumentError::Newer { name: name.to_owned(), version: header.version };
        return Err(Error::from_source(Kind::Record, newer).hint("upgrade tabs").fact("newer_version", header.version));
    }
    Ok((serde_json::from_slice(bytes).map_err(damaged)?, header.generation))
}

/// Returns the error for a document that cannot be read.
pub fn damaged(name: &str, cause: impl Into<Source>) -> Error {
    Error::from_source(Kind::Record, DocumentError::Damaged { name: name.to_owned(), source: cause.into() })
        .hint("`tabs doctor --fix` sets it aside and rebuilds it")
}

/// Reads the document in a file, or returns `None` if there is no such file.
pub fn read_file<T: Versioned>(path: &Path) -> Result<Option<T>> {
    files::read(path)?.map(|bytes| Ok(decode(&path.to_string_lossy(), &bytes)?.0)).transpose()
}

/// Replaces the document in a file in one step, and keeps the fields that this release does not know.
pub fn write_file<T: Versioned>(path: &Path, body: &T) -> Result<()> {
    files::write(path, encode_over_file(path, body)?)
}

/// Does what [`write_file`] does, and the document survives a power cut once this returns.
pub fn write_file_flushed<T: Versioned>(path: &Path, body: &T) -> Result<()> {
    copy_file_flushed(path, path, body)
}

/// Does what [`write_file_flushed`] does for a document that was read from another file, `from`.
pub fn copy_file_flushed<T: Versioned>(from: &Path, to: &Path, body: &T) -> Result<()> {
    files::write_flushed(to, encode_over_file(from, body)?)
}

fn encode_over_file<T: Versioned>(path: &Path, body: &T) -> Result<String> {
    // Writing is also how a file that cannot be read is repaired.
    let stored = files::read(path).ok().flatten().unwrap_or_default();
    encode_over(&path.to_string_lossy(), body, &stored)
}

/// Reads a document that can be worked out again. One that cannot be read counts as missing.
pub fn read_cache<T: Versioned>(path: &Path) -> Option<T> {
    read_file(path).ok().flatten()
}

/// Writes a document that can be worked out again. Unknown fields are dropped, since they would be out of date.
pub fn write_cache<T: Versioned>(path: &Path, body: &T) -> Result<()> {
    files::write(path, encode(&path.to_string_lossy(), body, None)?)
}

/// Tells whether reading failed because what is stored is damaged. A later release's document is not.
pub fn is_damage(error: &Error) -> bool {
    error.kind == Kind::Record && !is_newer(error)
}

/// Tells whether reading failed because a later release wrote the document.
pub fn is_newer(error: &Error) -> bool {
    matches!(error.find(), Some(DocumentError::Newer { .. }))
}

/// Moves a damaged file to where a person can still look at it, and returns that place.
pub fn set_aside(state: &StateDir, path: &Path) -> Result<PathBuf> {
    let folder = state.damaged();
    let place = folder.join(format!("{}-{}", &text::nonce()[..8], files::name_of(path)));
    files::make_private_folder(&folder)?;
    // A sidecar may be on another file system.
    files::write(&place, files::read(path)?.unwrap_or_default())?;
    files::remove(path).map(|()| place)
}
