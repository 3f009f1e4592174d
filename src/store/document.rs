//! The envelope of every stored document. A newer `version` is an error, never a guess.

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::StateDir;
use crate::os::files;
use crate::util::error::{Error, Kind, Result, Source};
use crate::util::text;

pub trait Versioned: Serialize + DeserializeOwned {
    const VERSION: u32 = 1;
}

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

pub fn encode<T: Versioned>(name: &str, body: &T, generation: Option<u64>) -> Result<String> {
    serde_json::to_string(&Envelope { version: T::VERSION, generation, body })
        .map(|line| line + "\n")
        .map_err(|cause| Error::new(Kind::Record, format!("cannot store {name}: {cause}")))
}

/// The document and its generation.
pub fn decode<T: Versioned>(name: &str, bytes: &[u8]) -> Result<(T, u64)> {
    let damaged = |cause: serde_json::Error| damaged(name, cause);
    let header: Header = serde_json::from_slice(bytes).map_err(damaged)?;
    if header.version > T::VERSION {
        let newer = DocumentError::Newer { name: name.to_owned(), version: header.version };
        return Err(Error::from_source(Kind::Record, newer).hint("upgrade tabs").fact("newer_version", header.version));
    }
    Ok((serde_json::from_slice(bytes).map_err(damaged)?, header.generation))
}

pub fn damaged(name: &str, cause: impl Into<Source>) -> Error {
    Error::from_source(Kind::Record, DocumentError::Damaged { name: name.to_owned(), source: cause.into() })
        .hint("`tabs doctor --fix` sets it aside and rebuilds it")
}

pub fn read_file<T: Versioned>(path: &Path) -> Result<Option<T>> {
    files::read(path)?.map(|bytes| Ok(decode(&path.to_string_lossy(), &bytes)?.0)).transpose()
}

pub fn write_file<T: Versioned>(path: &Path, body: &T) -> Result<()> {
    files::write(path, encode(&path.to_string_lossy(), body, None)?)
}

/// Like [`write_file`], but the document survives a power cut once this returns.
pub fn write_file_flushed<T: Versioned>(path: &Path, body: &T) -> Result<()> {
    files::write_flushed(path, encode(&path.to_string_lossy(), body, None)?)
}

/// Whether reading failed because of what is stored. A newer release's document is whole, and not ours to replace.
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
