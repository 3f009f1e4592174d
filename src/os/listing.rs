//! Lists a folder, with what git's index records of each file. A scan of a tree spends most of its time here.

use std::io::Result;
use std::path::Path;

/// The state of a regular file. Times are seconds and nanoseconds, cut to 32 bits as in the index.
#[derive(PartialEq, Eq)]
pub struct FileState {
    pub size: u64,
    pub executable: bool,
    pub inode: u32,
    /// Unlike `modified`, no program can set this back.
    pub changed: (u32, u32),
    pub modified: (u32, u32),
}

/// What a listing found under one name.
pub enum Listed {
    Folder,
    File(FileState),
    /// Anything else, including a file that has gone, or whose state a listing does not tell on this system.
    Other,
}

/// Calls `visit` with each entry of a folder. It reads straight from the kernel, as the standard library allocates
/// twice for each entry and asks for more than is needed.
#[cfg(target_os = "linux")]
#[allow(clippy::unnecessary_cast, reason = "the types of these fields differ between processors")]
pub fn list(folder: &Path, mut visit: impl FnMut(&[u8], Listed)) -> Result<()> {
    use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, RawDir, Stat};
    let folder = fs::open(folder, OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
    let mut buffer = Vec::with_capacity(16 << 10);
    let mut entries = RawDir::new(&folder, buffer.spare_capacity_mut());
    let sort = |found: Stat| match FileType::from_raw_mode(found.st_mode) {
        FileType::Directory => Listed::Folder,
        FileType::RegularFile => Listed::File(FileState {
            size: found.st_size as u64,
            executable: found.st_mode & 0o100 != 0,
            inode: found.st_ino as u32,
            changed: (found.st_ctime as u32, found.st_ctime_nsec as u32),
            modified: (found.st_mtime as u32, found.st_mtime_nsec as u32),
        }),
        _ => Listed::Other,
    };
    while let Some(entry) = entries.next().transpose()? {
        match entry.file_name().to_bytes() {
            b"." | b".." => {}
            name if entry.file_type() == FileType::Directory => visit(name, Listed::Folder),
            name => visit(
                name,
                fs::statat(&folder, entry.file_name(), AtFlags::SYMLINK_NOFOLLOW).map_or(Listed::Other, sort),
            ),
        }
    }
    Ok(())
}

/// Calls `visit` with each entry of a folder.
#[cfg(not(target_os = "linux"))]
pub fn list(folder: &Path, mut visit: impl FnMut(&[u8], Listed)) -> Result<()> {
    for entry in std::fs::read_dir(folder)? {
        let entry = entry?;
        let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
        let listed = if is_folder { Listed::Folder } else { state(&entry).map_or(Listed::Other, Listed::File) };
        visit(super::path_bytes(Path::new(&entry.file_name())), listed);
    }
    Ok(())
}

#[cfg(all(unix, not(target_os = "linux")))]
fn state(entry: &std::fs::DirEntry) -> Option<FileState> {
    use std::os::unix::fs::MetadataExt;
    let found = entry.metadata().ok().filter(std::fs::Metadata::is_file)?;
    Some(FileState {
        size: found.size(),
        executable: super::is_executable(&found),
        inode: found.ino() as u32,
        changed: (found.ctime() as u32, found.ctime_nsec() as u32),
        modified: (found.mtime() as u32, found.mtime_nsec() as u32),
    })
}

#[cfg(not(unix))]
fn state(_: &std::fs::DirEntry) -> Option<FileState> {
    None
}
