//! Links, removal and sharing violations. To Rust a junction is a link, so no walk follows one.

use std::fs::{self, File, Metadata};
use std::io::{ErrorKind, Result, Write};
use std::os::windows::fs::{FileTypeExt, MetadataExt, OpenOptionsExt, symlink_dir, symlink_file};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use windows_sys::Win32::Foundation::{
    ERROR_ACCESS_DENIED, ERROR_DELETE_PENDING, ERROR_DIR_NOT_EMPTY, ERROR_PRIVILEGE_NOT_HELD, ERROR_SHARING_VIOLATION,
};

/// Whether git may list files that lie behind a link to a folder.
pub const GIT_FOLLOWS_JUNCTIONS: bool = true;

/// Tells whether git would run this file as a hook, which here is true of any file.
pub fn is_runnable(metadata: &Metadata) -> bool {
    metadata.is_file()
}

/// Returns false, as Windows has no executable bit. Git keeps it in the index.
pub fn is_executable(_metadata: &Metadata) -> bool {
    false
}

/// Returns false. Files take their access lists from their folder, and `tabs` neither reads nor sets them.
pub fn is_private(_metadata: &Metadata) -> bool {
    false
}

/// Does nothing, as `tabs` sets no access lists.
pub fn make_private(_path: &Path) -> Result<()> {
    Ok(())
}

/// Returns `options` unchanged, as `tabs` sets no access lists.
pub fn create_private(options: &mut fs::OpenOptions) -> &mut fs::OpenOptions {
    options
}

/// Waits until a file's content is on the disk. NTFS journals a folder's names by itself. A file is flushed through a
/// handle that may write to it.
pub fn flush(path: &Path) -> Result<()> {
    let found: Metadata = path.metadata()?;
    if found.is_dir() {
        return Ok(());
    }
    let sync = || patiently(|| File::options().write(true).open(path))?.sync_all();
    if !found.permissions().readonly() {
        return sync();
    }
    make_writable(path);
    sync().and(fs::set_permissions(path, found.permissions()))
}

/// Does nothing, as a new file takes its access list from its folder.
pub fn use_default_permissions(_builder: &mut tempfile::Builder, _executable: bool) {}

/// Creates a symbolic link. Without the right to, it makes a junction for a folder, and else a file that holds the
/// target, as git does.
pub fn symlink(target: &Path, link: &Path) -> Result<()> {
    let native: PathBuf = target.to_string_lossy().replace('/', "\\").into();
    let leads_to: PathBuf = link.parent().unwrap_or(link).join(&native);
    match if leads_to.is_dir() { symlink_dir(&native, link) } else { symlink_file(&native, link) } {
        Err(error) if error.raw_os_error() != Some(ERROR_PRIVILEGE_NOT_HELD as i32) => Err(error),
        Err(_) if leads_to.is_dir() => junction::create(leads_to, link),
        Err(_) => File::create_new(link)?.write_all(super::path_bytes(target)),
        Ok(()) => Ok(()),
    }
}

/// Repeats a file operation for up to two seconds while another program's handle may be in the way. Virus scanners,
/// indexers and editors hold files open for a moment, and a removed file lingers until they let go.
pub fn patiently<T>(mut operation: impl FnMut() -> Result<T>) -> Result<T> {
    const PATIENCE: Duration = Duration::from_secs(2);
    const PASSING: [u32; 4] = [ERROR_SHARING_VIOLATION, ERROR_ACCESS_DENIED, ERROR_DELETE_PENDING, ERROR_DIR_NOT_EMPTY];
    let start: Instant = Instant::now();
    loop {
        match operation() {
            Err(error)
                if error.raw_os_error().is_some_and(|code| PASSING.contains(&(code as u32)))
                    && start.elapsed() < PATIENCE =>
            {
                std::thread::sleep(Duration::from_millis(1) + start.elapsed() / 4)
            }
            result => return result,
        }
    }
}

/// Tells whether some process has this file open.
pub fn is_held_open(path: &Path) -> bool {
    let alone: Result<File> = File::options().read(true).share_mode(0).open(path);
    alone.is_err_and(|error| error.raw_os_error() == Some(ERROR_SHARING_VIOLATION as i32))
}

/// Removes whatever `metadata` describes, even if it is read-only, and follows no link.
pub fn remove(path: &Path, metadata: &Metadata) -> Result<()> {
    let remove = || match metadata.file_type() {
        kind if kind.is_dir() => fs::remove_dir_all(path),
        kind if kind.is_symlink_dir() => fs::remove_dir(path),
        _ => fs::remove_file(path),
    };
    patiently(|| {
        remove().inspect_err(|error| {
            if error.kind() == ErrorKind::PermissionDenied {
                make_writable(path);
            }
        })
    })
}

/// Clears a folder's read-only attribute.
pub fn make_writable_folder(path: &Path) -> Result<()> {
    let found: Metadata = path.symlink_metadata()?;
    let mut permissions: fs::Permissions = found.permissions();
    if !found.is_dir() || !permissions.readonly() {
        return Ok(());
    }
    #[expect(clippy::permissions_set_readonly_false, reason = "only on Unix does it open a folder to all")]
    permissions.set_readonly(false);
    fs::set_permissions(path, permissions)
}

/// Returns false, as a mounted volume is a junction here, and so counts as a link.
pub fn is_mount_point(_folder: &Path) -> bool {
    false
}

/// Tells whether a path cannot be renamed over even where its folder can be written. Here that is never known ahead.
pub fn is_pinned(_path: &Path) -> bool {
    false
}

/// Tells whether this is a device. No folder holds one here.
pub fn is_device(_metadata: &Metadata) -> bool {
    false
}

/// Leaves `options` as they are. Making a link to a file takes a right that a sandbox does not have.
pub(in crate::os) fn refuse_link(_options: &mut fs::OpenOptions) {}

/// Clears the read-only attribute at and below `top`. Git's objects are read-only, which stops their removal on all but
/// recent NTFS.
fn make_writable(top: &Path) {
    for entry in walkdir::WalkDir::new(top).follow_root_links(false).into_iter().flatten() {
        let permissions = entry.metadata().ok().filter(|found| !found.is_symlink()).map(|found| found.permissions());
        if let Some(mut permissions) = permissions.filter(fs::Permissions::readonly) {
            #[expect(clippy::permissions_set_readonly_false, reason = "only on Unix does it open a file to all")]
            permissions.set_readonly(false);
            let _ = fs::set_permissions(entry.path(), permissions);
        }
    }
}

/// A value that changes whenever a file is written or replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Stamp([u64; 3]);

impl Stamp {
    /// Makes the stamp from a file's creation time, write time and size.
    pub fn of(metadata: &Metadata) -> Self {
        Self([metadata.creation_time(), metadata.last_write_time(), metadata.file_size()])
    }
}

/// Returns 0, as the standard library does not tell a file's number here.
pub fn inode(_metadata: &Metadata) -> u64 {
    0
}
