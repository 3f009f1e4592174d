//! This clone's last sight of each shared record. Hooks read these, and losing one costs only time.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::RecordBytes;
use crate::git::{Oid, RecordCommit};
use crate::os::{Uptime, files};
use crate::store::{Versioned, document};
use crate::util::error::Result;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct CachedRecord {
    /// `None` where the remote had no such record. The text may then be that of one which has been deleted.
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
    pub fn of(commit: Oid, record_commit: RecordCommit, streak: u32) -> Self {
        let text = String::from_utf8_lossy(&record_commit.document).into_owned();
        Self { commit: Some(commit), text, nonces: record_commit.nonces, since: Uptime::now(), streak, in_doubt: false }
    }

    /// Of a record that the remote no longer has, to be written back from what was last seen.
    pub fn remembered(self) -> Self {
        let since = if self.commit.is_none() && self.is_timed() { self.since } else { Uptime::now() };
        Self { commit: None, since, streak: 0, ..self }
    }

    pub fn doubted(&self) -> Self {
        Self { in_doubt: true, ..self.clone() }
    }

    pub fn document(&self) -> Option<RecordBytes> {
        (self.commit.is_some() || !self.text.is_empty()).then(|| self.text.clone().into_bytes())
    }

    /// False after a reboot, when the watch on the record must start again.
    pub fn is_timed(&self) -> bool {
        self.since.as_ref().and_then(Uptime::elapsed).is_some()
    }

    pub fn age(&self) -> Duration {
        self.since.as_ref().and_then(Uptime::elapsed).map(|elapsed| *elapsed.start()).unwrap_or_default()
    }
}

/// The folder of one kind's sightings.
pub struct RemoteCache(pub PathBuf);

impl RemoteCache {
    pub fn get(&self, key: &str) -> Option<CachedRecord> {
        document::read_cache(&self.0.join(key))
    }

    pub fn put(&self, key: &str, seen: &CachedRecord) -> Result<()> {
        document::write_cache(&self.0.join(key), seen)
    }

    pub fn remove(&self, key: &str) -> Result<()> {
        files::remove(&self.0.join(key))
    }

    pub fn keys(&self) -> Result<Vec<String>> {
        Ok(files::list(&self.0)?.iter().map(|path| files::name_of(path)).filter(|key| !key.starts_with('.')).collect())
    }

    pub fn documents(&self) -> Result<Vec<(String, RecordBytes)>> {
        Ok(self.keys()?.into_iter().filter_map(|key| Some((key.clone(), self.get(&key)?.document()?))).collect())
    }
}
