//! Reads and writes loose objects beside a running `git gc`.

use std::path::PathBuf;

use gix::objs::{Data, Find, Kind, Write};

use super::{Objects, Oid, Repo};
use crate::os::files;
use crate::util::error::{AtPath, Error, Result};

/// Tries a write up to three times. Gix makes an object's folder and then moves the object in, and in between gc may
/// remove the empty folder. Gc goes over the folders twice, in `prune-packed` and in `prune`.
pub(super) fn despite_gc<T, E>(write: impl Fn() -> Result<T, E>) -> Result<T, E> {
    write().or_else(|_| write()).or_else(|_| write())
}

/// Looks for an object up to twice. Gix sees that an object is loose and then opens it, and calls it missing if gc
/// packs it in between.
pub(super) fn find_despite_gc<'a>(
    store: &impl Find,
    id: &gix::oid,
    buffer: &'a mut Vec<u8>,
) -> gix::Result<Option<Data<'a>>> {
    let mut look = || store.try_find(id, buffer).map(|found| found.map(|found| found.kind));
    let kind = look().transpose().or_else(|| look().transpose()).transpose()?;
    Ok(kind.map(|kind| Data { kind, object_hash: id.kind(), data: buffer }))
}

/// Every read goes through this.
impl Find for Objects {
    fn try_find<'a>(&self, id: &gix::oid, buffer: &'a mut Vec<u8>) -> gix::Result<Option<Data<'a>>> {
        find_despite_gc(&self.0, id, buffer)
    }
}

impl Objects {
    /// Reads an object, unless it is missing or its content does not hash to its name.
    pub(super) fn verified<'a>(&self, id: Oid, buffer: &'a mut Vec<u8>) -> Option<Data<'a>> {
        self.try_find(&id.0, buffer).ok()?.filter(|object| object.verify_checksum(&id.0).is_ok())
    }

    /// Tells whether an object is there and its content hashes to its name.
    pub fn is_whole(&self, id: Oid) -> bool {
        self.verified(id, &mut Vec::new()).is_some()
    }

    /// Returns the file that holds an object while it is loose.
    pub(super) fn loose_path(&self, id: Oid) -> PathBuf {
        let name = id.to_string();
        self.0.common_dir().join("objects").join(&name[..2]).join(&name[2..])
    }

    /// Writes a blob and reads it back. A damaged loose object of that name is replaced.
    pub fn write_blob_verified(&self, bytes: &[u8]) -> Result<Oid> {
        let id = self.write_blob(bytes)?;
        if !self.is_whole(id) {
            files::remove(&self.loose_path(id))?;
            if !self.write_blob(bytes).is_ok_and(|_| self.is_whole(id)) {
                let message = format!("object {id} of this repository is damaged");
                return Err(Error::new(crate::util::error::Kind::Repository, message)
                    .hint("restore its pack from a backup or another clone"));
            }
        }
        Ok(id)
    }
}

impl Repo {
    /// Writes the blob of a record. Unlike [`Objects::write_blob`] it does not first search the packs for it, as a
    /// record is always new, and opening them takes a millisecond for each million objects.
    pub fn write_record(&self, document: &[u8]) -> Result<Oid> {
        let written = despite_gc(|| self.gix.objects.write_buf(Kind::Blob, document)).map_err(|error| {
            // The kind of the cause decides the hint, such as that for a full disk.
            let error = Error::from(error);
            std::io::Error::new(error.find().map_or(std::io::ErrorKind::Other, std::io::Error::kind), error)
        });
        written.map(Oid).at("write", &self.common_dir.join("objects"))
    }
}

#[cfg(test)]
mod tests {

    use std::sync::atomic::{AtomicBool, Ordering};

    use crate::git::Objects;

    #[test]
    fn a_blob_is_written_though_its_folder_is_removed_as_soon_as_it_appears() {
        let temp = tempfile::tempdir().unwrap();
        let objects = Objects(gix::init_bare(temp.path()).unwrap());
        for content in (0..300_u32).map(u32::to_le_bytes) {
            let folder = temp.path().join("objects").join(&objects.hash(&content).unwrap().short()[..2]);
            let over = AtomicBool::new(false);
            let written = std::thread::scope(|scope| {
                scope.spawn(|| while std::fs::remove_dir(&folder).is_err() && !over.load(Ordering::Relaxed) {});
                let written = objects.write_blob(&content);
                over.store(true, Ordering::Relaxed);
                written
            });
            assert_eq!(objects.blob(written.unwrap()).unwrap(), content);
            std::fs::remove_dir_all(folder).unwrap();
        }
    }

    /// An alternate stands in for the pack, as a second place that has the object.
    #[test]
    fn a_blob_is_read_though_its_loose_copy_is_removed_meanwhile() {
        let temp = tempfile::tempdir().unwrap();
        let [own, other] = ["own", "other"].map(|name| temp.path().join(name));
        let stores = [&own, &other].map(|path| Objects(gix::init_bare(path).unwrap()));
        let contents = || (0..500_u32).map(u32::to_le_bytes);
        contents().for_each(|content| stores.iter().for_each(|store| _ = store.write_blob(&content).unwrap()));
        std::fs::write(own.join("objects/info/alternates"), "../../other/objects\n").unwrap();
        let objects = Objects(gix::open(&own).unwrap());
        for content in contents() {
            let id = objects.hash(&content).unwrap();
            let loose = own.join("objects").join(&id.to_string()[..2]).join(&id.to_string()[2..]);
            let remover = std::thread::spawn(move || std::fs::remove_file(loose).unwrap());
            while !remover.is_finished() {
                assert_eq!(objects.blob(id).unwrap(), content);
            }
            remover.join().unwrap();
        }
    }
}
