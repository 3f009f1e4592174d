//! The envelope of every stored document. A newer `version` is an error, never a guess.

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Kind, Result};
use crate::project::Project;
use crate::{files, text};

pub trait Versioned: Serialize + DeserializeOwned {
    const VERSION: u32 = 1;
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

pub(super) fn encode<T: Versioned>(name: &str, body: &T, generation: Option<u64>) -> Result<String> {
    serde_json::to_string(&Envelope { version: T::VERSION, generation, body })
        .map(|line| line + "\n")
        .map_err(|cause| Error::new(Kind::Record, format!("cannot store {name}: {cause}")))
}

/// The document and its generation.
pub(super) fn decode<T: Versioned>(name: &str, bytes: &[u8]) -> Result<(T, u64)> {
    let damaged = |cause: serde_json::Error| damaged(name, cause);
    let header: Header = serde_json::from_slice(bytes).map_err(damaged)?;
    if header.version > T::VERSION {
        let message: String = format!("{name} has format version {}, which is newer than this tabs", header.version);
        return Err(Error::new(Kind::Record, message).hint("upgrade tabs").fact("newer_version", header.version));
    }
    Ok((serde_json::from_slice(bytes).map_err(damaged)?, header.generation))
}

pub(super) fn damaged(name: &str, cause: impl std::fmt::Display) -> Error {
    Error::new(Kind::Record, format!("{name} is damaged: {cause}"))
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
    error.kind == Kind::Record && !error.facts.contains_key("newer_version")
}

/// Moves a damaged file to where a person can still look at it, and returns that place.
pub fn set_aside(project: &Project, path: &Path) -> Result<PathBuf> {
    let folder: PathBuf = project.state("damaged");
    let place: PathBuf = folder.join(format!("{}-{}", &text::nonce()[..8], files::name_of(path)));
    files::make_private_folder(&folder)?;
    // A sidecar may be on another file system.
    files::write(&place, files::read(path)?.unwrap_or_default())?;
    files::remove(path).map(|()| place)
}
