//! Records: JSON documents behind refs, in this clone or on its remote.
//!
//! There is one write operation: read, decide, swap if unchanged, or else decide again. The file
//! lock around it makes racers queue; the swap alone is what makes it correct.

mod back_off;
mod clone_id;
mod local;
mod remote;
mod remote_cache;

use std::marker::PhantomData;
use std::time::Duration;

use crate::os::Lock;
use crate::project::Project;
use crate::store::{self, LockName, RecordKind, Versioned, document};
use crate::util::error::{Error, Result};
pub use back_off::BackOff;
pub use clone_id::{CloneId, Site};

use self::local::LocalStore;
use self::remote::RemoteStore;

/// A document that is stored behind a ref.
pub trait Record: Versioned + Clone + PartialEq {
    /// Its kind, which names its folder under `refs/tabs/`.
    const KIND: RecordKind;
    /// Whether one on the remote is ever deleted on purpose. If not, a clone that finds it gone puts it back.
    const IS_DELETED: bool = false;

    /// Tells whether this remote record may still be acted on, while it is not known if `next` has replaced it.
    fn holds_despite(&self, _next: &Self) -> bool {
        false
    }
}

/// A record as it is stored.
pub(super) type RecordBytes = Vec<u8>;

/// What is to become of a record that has been read.
pub(super) enum Revision {
    Keep,
    Write {
        /// `None` deletes the record.
        document: Option<RecordBytes>,
        voids_the_old: bool,
    },
}

enum Backend<'a> {
    Local(LocalStore<'a>),
    Remote(RemoteStore<'a>),
}

/// One of this clone's records that cannot be read.
pub struct DamagedRecord {
    pub key: String,
    /// The name of its ref.
    pub name: String,
    pub error: Error,
}

/// The records of one kind, in this clone or on the remote.
pub struct Records<'a, T> {
    backend: Backend<'a>,
    kind: PhantomData<T>,
}

/// The lock on the records of one kind, through which they are written.
pub struct WriteGuard<'a, T> {
    store: Records<'a, T>,
    lock: Lock,
}

impl<'a, T: Record> Records<'a, T> {
    /// Opens this clone's own records.
    pub fn of(project: &'a Project) -> Self {
        Self { backend: Backend::Local(LocalStore { project, kind: T::KIND }), kind: PhantomData }
    }

    /// Opens the records on the remote, which all clones use. Returns `None` unless `[remote]` is set.
    pub fn remote(project: &'a Project) -> Result<Option<Self>> {
        let is_worth_restoring = |document: &[u8]| !T::IS_DELETED && document::decode::<T>("", document).is_ok();
        let remote = |config| Self {
            backend: Backend::Remote(RemoteStore::new(project, config, T::KIND, is_worth_restoring)),
            kind: PhantomData,
        };
        Ok(project.config()?.remote.as_ref().map(remote))
    }

    fn own(&self) -> Option<&LocalStore<'a>> {
        if let Backend::Local(local) = &self.backend { Some(local) } else { None }
    }

    /// Returns what messages call a record.
    pub fn name(&self, key: &str) -> String {
        match &self.backend {
            Backend::Local(local) => local.name(key),
            Backend::Remote(remote) => remote.name(key),
        }
    }

    fn parse(&self, key: &str, document: &[u8]) -> Result<(T, u64)> {
        document::decode(&self.name(key), document).map_err(|error| match &self.backend {
            Backend::Remote(remote) if !store::is_newer(&error) => remote.damaged(key, error),
            _ => error,
        })
    }

    fn parse_one(&self, key: &str, document: Option<RecordBytes>) -> Result<Option<T>> {
        document.map(|document| Ok(self.parse(key, &document)?.0)).transpose()
    }

    fn parse_all(&self, documents: Vec<(String, RecordBytes)>) -> Result<Vec<(String, T)>> {
        documents
            .into_iter()
            .map(|(key, document)| self.parse(&key, &document).map(|(record, _)| (key, record)))
            .collect()
    }

    /// Reads a record as it is now, fetching it if it is on the remote.
    pub fn read(&self, key: &str) -> Result<Option<T>> {
        match &self.backend {
            Backend::Local(_) => self.last_seen(key),
            Backend::Remote(remote) => self.parse_one(key, remote.read(&remote.lock()?, key)?),
        }
    }

    /// Lists every record with its key, fetching them if they are on the remote.
    pub fn list(&self) -> Result<Vec<(String, T)>> {
        match &self.backend {
            Backend::Local(_) => self.all_last_seen(),
            Backend::Remote(remote) => self.parse_all(remote.list(&remote.lock()?)?),
        }
    }

    /// Reads a record without waiting on the network, so a remote one may be out of date.
    pub fn last_seen(&self, key: &str) -> Result<Option<T>> {
        match &self.backend {
            Backend::Local(local) => self.parse_one(key, local.read(key)?),
            Backend::Remote(remote) => self.parse_one(key, remote.cache.get(key).and_then(|seen| seen.document())),
        }
    }

    /// Lists every record with its key, without waiting on the network.
    pub fn all_last_seen(&self) -> Result<Vec<(String, T)>> {
        self.parse_all(match &self.backend {
            Backend::Local(local) => local.list()?,
            Backend::Remote(remote) => remote.cache.documents()?,
        })
    }

    /// Tells whether a write of this clone's, whose answer never came, may have made [`Self::last_seen`] wrong.
    pub fn is_in_doubt(&self, key: &str) -> bool {
        matches!(&self.backend, Backend::Remote(remote) if remote.cache.get(key).is_some_and(|seen| seen.in_doubt))
    }

    /// Returns the least time for which this machine has itself seen a remote record unchanged.
    pub fn unchanged_for(&self, key: &str) -> Duration {
        match &self.backend {
            Backend::Local(_) => Duration::ZERO,
            Backend::Remote(remote) => remote.cache.get(key).map(|seen| seen.age()).unwrap_or_default(),
        }
    }

    /// Lists this clone's own records that cannot be read.
    pub fn unreadable(&self) -> Result<Vec<DamagedRecord>> {
        let keys = self.own().map_or(Ok(Vec::new()), LocalStore::keys)?;
        Ok(keys
            .into_iter()
            .filter_map(|key| {
                self.last_seen(&key).err().map(|error| DamagedRecord { name: self.name(&key), key, error })
            })
            .collect())
    }

    /// Lists this clone's own records, without those that cannot be read.
    pub fn readable(&self) -> Result<Vec<T>> {
        let keys = self.own().map_or(Ok(Vec::new()), LocalStore::keys)?;
        Ok(keys.iter().filter_map(|key| self.last_seen(key).ok().flatten()).collect())
    }

    /// Waits for the lock on these records.
    pub fn lock(self) -> Result<WriteGuard<'a, T>> {
        let lock = match &self.backend {
            Backend::Local(local) => local.project.lock(LockName::Records(T::KIND))?,
            Backend::Remote(remote) => remote.lock()?,
        };
        Ok(WriteGuard { store: self, lock })
    }

    /// Takes the lock, and calls [`WriteGuard::update`].
    pub fn update<R>(self, key: &str, decide: impl FnMut(&mut Option<T>) -> Result<R>) -> Result<R> {
        self.lock()?.update(key, decide)
    }

    /// Applies `change` to every record, one at a time.
    pub fn update_all(self, change: impl Fn(&mut T)) -> Result<()> {
        let (records, guard) = (self.list()?, self.lock()?);
        records.iter().try_for_each(|(key, _)| {
            guard.update(key, |slot| {
                slot.iter_mut().for_each(&change);
                Ok(())
            })
        })
    }
}

impl<T: Record> WriteGuard<'_, T> {
    /// Drops one of this clone's own records that cannot be read, keeping a copy of whatever it holds.
    pub fn discard(&self, key: &str) -> Result<()> {
        self.store.own().map_or(Ok(()), |local| local.discard(&self.lock, key))
    }

    /// Reads a record, lets `decide` edit, create or clear it, and writes it back.
    ///
    /// `decide` runs again if another process wrote first. If it fails or changes nothing, nothing is written. Fields
    /// that a later release has added are kept.
    pub fn update<R>(&self, key: &str, mut decide: impl FnMut(&mut Option<T>) -> Result<R>) -> Result<R> {
        let revise = |stored: Option<RecordBytes>| {
            let (before, generation): (Option<T>, u64) = match &stored {
                Some(stored) => self.store.parse(key, stored).map(|(record, generation)| (Some(record), generation))?,
                None => (None, 0),
            };
            let mut after = before.clone();
            let answer = decide(&mut after)?;
            if after == before {
                return Ok((answer, Revision::Keep));
            }
            let encode = |record: T| {
                let line = document::encode(&self.store.name(key), &record, Some(generation.saturating_add(1)))?;
                Ok::<_, Error>(match before.as_ref().zip(stored.as_ref()) {
                    Some((before, stored)) => document::keep_unknown_fields(line, stored, before, generation),
                    None => line,
                })
            };
            let voids_the_old =
                !before.as_ref().zip(after.as_ref()).is_some_and(|(before, after)| before.holds_despite(after));
            Ok((
                answer,
                Revision::Write { document: after.map(encode).transpose()?.map(String::into_bytes), voids_the_old },
            ))
        };
        match &self.store.backend {
            Backend::Local(local) => local.update(&self.lock, key, revise),
            Backend::Remote(remote) => remote.update(&self.lock, key, revise),
        }
    }
}
