//! The lock on an open file, on Unix. It lasts until the last copy of the descriptor is closed.

use std::fs::{File, TryLockError};
use std::io::Result;
use std::path::Path;

/// An open lock file. Any lock taken on it is released when this is dropped.
pub struct Hold {
    pub file: File,
}

impl Hold {
    /// Wraps an open file, without locking it yet.
    pub fn new(file: File, _path: &Path) -> Self {
        Self { file }
    }

    /// Takes the lock, waiting for as long as another process holds it.
    pub fn wait(&self) -> Result<()> {
        self.file.lock()
    }

    /// Takes the lock if it is free, and tells whether it was.
    pub fn try_take(&self) -> Result<bool> {
        match self.file.try_lock() {
            Ok(()) => Ok(true),
            Err(TryLockError::WouldBlock) => Ok(false),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// Tells whether `path` still names this very file.
    pub fn is_at(&self, path: &Path) -> Result<bool> {
        Ok(super::same_file(&self.file.metadata()?, &path.symlink_metadata()?))
    }

    /// Returns a copy of the file for a child, which keeps the lock held if this process dies.
    pub fn share(&self) -> Result<File> {
        self.file.try_clone()
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        // Closing is not enough: a stray grandchild may still have a shared copy.
        let _ = self.file.unlock();
    }
}
