//! Records: JSON blobs behind refs under `refs/tabs/`.
//!
//! There is one write operation: read, decide, swap if unchanged, or else decide again. The file
//! lock around it makes racers queue; the swap alone is what makes it correct.

use std::collections::BTreeSet;
use std::marker::PhantomData;

use super::document::{self, Versioned};
use crate::error::{Error, Kind, Result};
use crate::git::Oid;
use crate::os::Lock;
use crate::project::Project;
use crate::{failpoint, files};

pub trait Record: Versioned + Clone + PartialEq {
    /// Its folder under `refs/tabs/`.
    const KIND: &'static str;
    /// Whether `[remote]` asks for it to be decided among all clones.
    const IS_CLAIM: bool = true;
}

/// The records of one kind.
pub struct Store<'a, T> {
    project: &'a Project,
    kind: PhantomData<T>,
}

/// The turn to write records of one kind.
pub struct Turn<'a, T> {
    store: Store<'a, T>,
    lock: Lock,
}

impl<'a, T: Record> Store<'a, T> {
    pub fn of(project: &'a Project) -> Self {
        Self { project, kind: PhantomData }
    }

    pub fn ref_name(key: &str) -> String {
        format!("refs/tabs/{}/{key}", T::KIND)
    }

    pub fn read(&self, key: &str) -> Result<Option<T>> {
        Ok(self.load(&Self::ref_name(key))?.map(|(_, record, _)| record))
    }

    /// Every record by key.
    pub fn list(&self) -> Result<Vec<(String, T)>> {
        let folder: String = Self::ref_name("");
        let refs = self.project.repo.list_refs(&[&folder])?.into_iter();
        refs.map(|(name, id)| Ok((name[folder.len()..].to_owned(), self.parse(&name, id)?.0))).collect()
    }

    /// The keys whose records cannot be read, with the reason for each.
    pub fn unreadable(&self) -> Result<Vec<(String, Error)>> {
        let (repo, folder): (_, String) = (&self.project.repo, Self::ref_name(""));
        // One torn ref fails the whole listing, so the files are looked at too.
        let loose = files::list(&repo.common_dir.join(&folder))?.into_iter().map(|path| files::name_of(&path));
        let listed =
            repo.list_refs(&[&folder]).unwrap_or_default().into_keys().map(|name| name[folder.len()..].to_owned());
        let keys: BTreeSet<String> = loose.filter(|name| !name.ends_with(".lock")).chain(listed).collect();
        Ok(keys.into_iter().filter_map(|key| self.read(&key).err().map(|error| (key, error))).collect())
    }

    fn load(&self, name: &str) -> Result<Option<(Oid, T, u64)>> {
        let found: Option<Oid> = self.project.repo.read_ref(name).map_err(|cause| document::damaged(name, cause))?;
        found.map(|id| self.parse(name, id).map(|(record, generation)| (id, record, generation))).transpose()
    }

    fn parse(&self, name: &str, id: Oid) -> Result<(T, u64)> {
        document::decode(name, &self.project.repo.objects.blob(id).map_err(|cause| document::damaged(name, cause))?)
    }

    pub fn turn(self) -> Result<Turn<'a, T>> {
        // A local grant would break the promise that the setting asks for.
        if T::IS_CLAIM && self.project.config().is_ok_and(|config| config.remote.is_some()) {
            return Err(Error::new(
                Kind::Config,
                "[remote] in .tabs.toml asks for claims to be decided on a remote, which this release cannot do",
            )
            .hint("remove [remote]; `promote --push` and `pull` work without it"));
        }
        Ok(Turn { lock: self.project.lock(T::KIND)?, store: self })
    }

    pub fn update<R>(self, key: &str, decide: impl FnMut(&mut Option<T>) -> Result<R>) -> Result<R> {
        self.turn()?.update(key, decide)
    }
}

impl<T: Record> Turn<'_, T> {
    /// Drops a record that cannot be read, keeping a copy of whatever it holds.
    pub fn discard(&self, key: &str) -> Result<()> {
        let (project, name): (&Project, String) = (self.store.project, Store::<T>::ref_name(key));
        if project.repo.read_ref(&name).is_err() {
            files::remove(&project.repo.common_dir.join(&name))?;
        }
        // An older, packed value may have come to light, and it must not pass for the present one.
        let Some(id) = project.repo.read_ref(&name)? else { return Ok(()) };
        if let Ok(bytes) = project.repo.objects.blob(id) {
            files::write(&project.state("damaged").join(format!("{}-{key}-{}", T::KIND, id.short())), bytes)?;
        }
        project.repo.swap_record(&self.lock, &name, Some(id).into(), None).map(drop)
    }

    /// `decide` edits, creates or clears the record, and may run more than once.
    /// If it fails or changes nothing, nothing is written.
    pub fn update<R>(&self, key: &str, mut decide: impl FnMut(&mut Option<T>) -> Result<R>) -> Result<R> {
        let (repo, name) = (&self.store.project.repo, Store::<T>::ref_name(key));
        loop {
            let (seen, before, generation): (Option<Oid>, Option<T>, u64) = self
                .store
                .load(&name)?
                .map_or((None, None, 0), |(id, record, generation)| (Some(id), Some(record), generation));
            let mut after: Option<T> = before.clone();
            let answer: R = decide(&mut after)?;
            if after == before {
                return Ok(answer);
            }
            let write = |record: T| {
                repo.objects
                    .write_blob(document::encode(&name, &record, Some(generation.saturating_add(1)))?.as_bytes())
            };
            let new: Option<Oid> = after.map(write).transpose()?;
            failpoint::reach("store.decided")?;
            if repo.swap_record(&self.lock, &name, seen.into(), new)? {
                return Ok(answer);
            }
        }
    }
}
