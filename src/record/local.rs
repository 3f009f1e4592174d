//! Stores this clone's own records, as blobs behind refs under `refs/tabs/`.

use std::collections::BTreeSet;

use super::{RecordBytes, Revision};
use crate::git::Oid;
use crate::os::{Lock, failpoint, files};
use crate::project::Project;
use crate::store::{RecordKind, document};
use crate::util::error::Result;

/// This clone's records of one kind, as bytes.
pub struct LocalStore<'a> {
    pub project: &'a Project,
    pub kind: RecordKind,
}

impl LocalStore<'_> {
    /// Returns the name of a record's ref.
    pub fn name(&self, key: &str) -> String {
        format!("refs/tabs/{}/{key}", self.kind.name())
    }

    fn find(&self, name: &str) -> Result<Option<Oid>> {
        self.project.repo.read_ref(name).map_err(|cause| document::damaged(name, cause))
    }

    fn load(&self, name: &str, id: Oid) -> Result<RecordBytes> {
        self.project.repo.objects.blob(id).map_err(|cause| document::damaged(name, cause))
    }

    /// Reads a record, or returns `None` if there is none with this key.
    pub fn read(&self, key: &str) -> Result<Option<RecordBytes>> {
        let name = self.name(key);
        self.find(&name)?.map(|id| self.load(&name, id)).transpose()
    }

    /// Lists every record with its key. It fails if one of them is damaged.
    pub fn list(&self) -> Result<Vec<(String, RecordBytes)>> {
        let folder = self.name("");
        let refs = self.project.repo.list_refs(&[&folder])?.into_iter();
        refs.map(|(name, id)| Ok((name[folder.len()..].to_owned(), self.load(&name, id)?))).collect()
    }

    /// Lists the keys, including those whose ref file is damaged. Git's own listing fails on the first such ref.
    pub fn keys(&self) -> Result<Vec<String>> {
        let (repo, folder) = (&self.project.repo, self.name(""));
        let loose = files::list(&repo.common_dir.join(&folder))?.into_iter().map(|path| files::name_of(&path));
        let listed =
            repo.list_refs(&[&folder]).unwrap_or_default().into_keys().map(|name| name[folder.len()..].to_owned());
        Ok(loose
            .filter(|name| !name.ends_with(".lock"))
            .chain(listed)
            .collect::<BTreeSet<String>>()
            .into_iter()
            .collect())
    }

    /// Deletes a damaged record, after copying what can still be read of it into the folder for damaged files.
    pub fn discard(&self, lock: &Lock, key: &str) -> Result<()> {
        let (project, name) = (self.project, self.name(key));
        if project.repo.read_ref(&name).is_err() {
            files::remove(&project.repo.common_dir.join(&name))?;
        }
        // An older, packed value may have come to light, and it must not pass for the present one.
        let Some(id) = project.repo.read_ref(&name)? else { return Ok(()) };
        if let Ok(bytes) = project.repo.objects.blob(id) {
            files::make_private_folder(&project.state.damaged())?;
            files::write(&project.state.damaged().join(format!("{}-{key}-{}", self.kind.name(), id.short())), bytes)?;
        }
        project.repo.swap_record(lock, &name, Some(id).into(), None).map(drop)
    }

    /// Replaces a record with what `revise` makes of it, and starts again if the ref has moved meanwhile.
    pub fn update<R>(
        &self,
        lock: &Lock,
        key: &str,
        mut revise: impl FnMut(Option<RecordBytes>) -> Result<(R, Revision)>,
    ) -> Result<R> {
        let (repo, name) = (&self.project.repo, self.name(key));
        loop {
            let seen = self.find(&name)?;
            let (answer, revision) = revise(seen.map(|id| self.load(&name, id)).transpose()?)?;
            let Revision::Write { document, .. } = revision else { return Ok(answer) };
            let new = document.map(|document| repo.write_record(&document)).transpose()?;
            failpoint::reach("store.decided")?;
            if repo.swap_record(lock, &name, seen.into(), new)? {
                return Ok(answer);
            }
        }
    }
}
