//! The lock on an open file, on Unix. It lasts until the last copy of the descriptor is closed.

use std::fs::{File, TryLockError};
use std::io::Result;
use std::path::Path;

pub struct Hold {
    pub file: File,
}

impl Hold {
    pub fn new(file: File, _path: &Path) -> Self {
        Self { file }
    }

    pub fn wait(&self) -> Result<()> {
        self.file.lock()
    }

    pub fn try_take(&self) -> Result<bool> {
        match self.file.try_lock() {
            Ok(()) => Ok(true),
            Err(TryLockError::WouldBlock) => Ok(false),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    pub fn is_at(&self, path: &Path) -> Result<bool> {
        Ok(super::same_file(&self.file.metadata()?, &path.symlink_metadata()?))
    }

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
