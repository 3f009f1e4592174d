//! Writes loose objects beside a running `git gc`.

/// gix makes an object's folder and then moves the object in. In between, gc may remove the empty folder.
/// It goes over the folders twice, in `prune-packed` and in `prune`.
pub(super) fn despite_gc<T, E>(write: impl Fn() -> Result<T, E>) -> Result<T, E> {
    write().or_else(|_| write()).or_else(|_| write())
}

#[cfg(test)]
mod tests {
    use std::path::PathBuf;
    use std::sync::atomic::{AtomicBool, Ordering};

    use crate::git::Objects;

    #[test]
    fn a_blob_is_written_though_its_folder_is_removed_as_soon_as_it_appears() {
        let temp: tempfile::TempDir = tempfile::tempdir().unwrap();
        let objects: Objects = Objects(gix::init_bare(temp.path()).unwrap());
        for content in (0..300_u32).map(u32::to_le_bytes) {
            let folder: PathBuf = temp.path().join("objects").join(&objects.hash(&content).unwrap().short()[..2]);
            let over: AtomicBool = AtomicBool::new(false);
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
}
