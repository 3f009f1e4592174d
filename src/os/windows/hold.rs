//! The lock on an open file, on Windows.
//!
//! A lock there stops others from reading, so it covers one byte far past any note. It also ends with the process
//! that took it, so children get a second file instead, and a dead holder's successor waits until they have closed it.

#![expect(unsafe_code, reason = "Win32 calls; `File::lock` covers the whole file")]

use std::fs::File;
use std::io::{ErrorKind, Result};
use std::os::windows::io::AsRawHandle;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use same_file::Handle;
use windows_sys::Win32::Foundation::ERROR_LOCK_VIOLATION;
use windows_sys::Win32::Storage::FileSystem::{
    LOCKFILE_EXCLUSIVE_LOCK, LOCKFILE_FAIL_IMMEDIATELY, LockFileEx, UnlockFile,
};
use windows_sys::Win32::System::IO::OVERLAPPED;

use super::handle::check;
use crate::os::files;

/// The upper half of the locked byte's offset.
const FAR: u32 = 1 << 30;

/// An open lock file. Any lock taken on it is released when this is dropped.
pub struct Hold {
    pub file: File,
    /// The file that the holder's children have open.
    token: PathBuf,
    shared: AtomicBool,
}

impl Hold {
    /// Wraps an open file, without locking it yet.
    pub fn new(file: File, path: &Path) -> Self {
        // No lock's own name starts with a dot.
        Self {
            file,
            token: path.with_file_name(format!(".{}.children", files::name_of(path))),
            shared: AtomicBool::new(false),
        }
    }

    fn lock(&self, flags: u32) -> Result<()> {
        let mut place: OVERLAPPED = OVERLAPPED::default();
        place.Anonymous.Anonymous.OffsetHigh = FAR;
        // SAFETY: the file is open for synchronous use, so the call is done with `place` when it returns.
        check(unsafe { LockFileEx(self.file.as_raw_handle(), LOCKFILE_EXCLUSIVE_LOCK | flags, 0, 1, 0, &mut place) })
    }

    /// Tells whether a child of a holder that died is still at work.
    fn has_orphans(&self) -> bool {
        if !self.token.exists() {
            return false;
        }
        let at_work: bool = super::is_held_open(&self.token);
        if !at_work {
            let _ = std::fs::remove_file(&self.token);
        }
        at_work
    }

    /// Takes the lock, waiting for its holder and for any children that a dead holder left.
    pub fn wait(&self) -> Result<()> {
        self.lock(0)?;
        while self.has_orphans() {
            std::thread::sleep(Duration::from_millis(5));
        }
        Ok(())
    }

    /// Tries to take the lock. Returns false while it has a holder, or a dead holder's children are at work.
    pub fn try_take(&self) -> Result<bool> {
        match self.lock(LOCKFILE_FAIL_IMMEDIATELY) {
            Err(error) if error.raw_os_error() == Some(ERROR_LOCK_VIOLATION as i32) => Ok(false),
            locked => locked.map(|()| !self.has_orphans()),
        }
    }

    /// Tells whether `path` still names this very file.
    pub fn is_at(&self, path: &Path) -> Result<bool> {
        match Handle::from_path(path) {
            // It was removed, and lingers until we too have closed it.
            Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(false),
            there => Ok(there? == Handle::from_file(self.file.try_clone()?)?),
        }
    }

    /// Opens the file for a child to keep open, which makes the next holder wait if this process dies.
    pub fn share(&self) -> Result<File> {
        self.shared.store(true, Ordering::Relaxed);
        super::patiently(|| File::options().read(true).write(true).create(true).truncate(false).open(&self.token))
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        // A stray grandchild may still have it open, and must not hold up the next holder.
        if *self.shared.get_mut() {
            let _ = files::remove(&self.token);
        }
        // SAFETY: the file is open. Closing it would release the lock too, but perhaps only later.
        unsafe { UnlockFile(self.file.as_raw_handle(), 0, FAR, 1, 0) };
    }
}
