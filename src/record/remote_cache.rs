//! Keeps each of the remote's records as this clone last saw it. Hooks read these, and losing one costs only time.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::RecordBytes;
use crate::git::{Oid, RecordCommit};
use crate::os::{Uptime, files};
use crate::store::{Versioned, document};
use crate::util::error::Result;

/// One of the remote's records, as it was last seen.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct CachedRecord {
    /// The record's commit, or `None` if the remote had none. The text may then be that of a deleted record.
    pub commit: Option<Oid>,
    text: String,
    pub nonces: Vec<String>,
    /// When this commit was first seen, which is after it was written.
    since: Option<Uptime>,
    /// How many of the last writes in a row were this clone's.
    pub streak: u32,
    /// A push has been sent that may have replaced it, or may yet.
    pub in_doubt: bool,
}

impl Versioned for CachedRecord {}

impl CachedRecord {
    /// Makes the entry for a commit that has just been fetched or pushed.
    pub fn of(commit: Oid, record_commit: RecordCommit, streak: u32) -> Self {
        let text = String::from_utf8_lossy(&record_commit.document).into_owned();
        Self { commit: Some(commit), text, nonces: record_commit.nonces, since: Uptime::now(), streak, in_doubt: false }
    }

    /// Notes that the remote no longer has the record, and keeps its text so that it can be written back.
    pub fn remembered(self) -> Self {
        let since = if self.commit.is_none() && self.is_timed() { self.since } else { Uptime::now() };
        Self { commit: None, since, streak: 0, ..self }
    }

    /// Notes that a push is on its way which may replace the record.
    pub fn doubted(&self) -> Self {
        Self { in_doubt: true, ..self.clone() }
    }

    /// Returns the record's bytes, or `None` if there is no such record.
    pub fn document(&self) -> Option<RecordBytes> {
        (self.commit.is_some() || !self.text.is_empty()).then(|| self.text.clone().into_bytes())
    }

    /// Tells whether its age is known. After a reboot it is not, and the timing must start again.
    pub fn is_timed(&self) -> bool {
        self.since.as_ref().and_then(Uptime::elapsed).is_some()
    }

    /// Returns the least time that has passed since this version was first seen.
    pub fn age(&self) -> Duration {
        self.since.as_ref().and_then(Uptime::elapsed).map(|elapsed| *elapsed.start()).unwrap_or_default()
    }
}

/// The folder of the cached records of one kind.
pub struct RemoteCache(pub PathBuf);

impl RemoteCache {
    /// Reads an entry. One that is damaged counts as missing.
    pub fn get(&self, key: &str) -> Option<CachedRecord> {
        document::read_cache(&self.0.join(key))
    }

    /// Writes an entry.
    pub fn put(&self, key: &str, seen: &CachedRecord) -> Result<()> {
        document::write_cache(&self.0.join(key), seen)
    }

    /// Removes an entry.
    pub fn remove(&self, key: &str) -> Result<()> {
        files::remove(&self.0.join(key))
    }

    /// Lists the keys of the entries.
    pub fn keys(&self) -> Result<Vec<String>> {
        Ok(files::list(&self.0)?.iter().map(|path| files::name_of(path)).filter(|key| !key.starts_with('.')).collect())
    }

    /// Lists the cached records with their keys.
    pub fn documents(&self) -> Result<Vec<(String, RecordBytes)>> {
        Ok(self.keys()?.into_iter().filter_map(|key| Some((key.clone(), self.get(&key)?.document()?))).collect())
    }
}
