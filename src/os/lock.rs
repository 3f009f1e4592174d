//! File locks. Waiters queue in the kernel, and a holder's death frees the lock.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use super::Hold;
use crate::error::{AtPath, Result};
use crate::files;

pub struct Lock {
    hold: Hold,
    path: PathBuf,
}

impl Lock {
    pub fn wait(path: &Path) -> Result<Self> {
        loop {
            let lock: Self = Self::open(path)?;
            lock.hold.wait().at("lock", path)?;
            if lock.is_current()? {
                return Ok(lock);
            }
        }
    }

    /// `None` while another process holds it.
    pub fn try_take(path: &Path) -> Result<Option<Self>> {
        loop {
            let lock: Self = Self::open(path)?;
            if !lock.hold.try_take().at("lock", path)? {
                return Ok(None);
            }
            if lock.is_current()? {
                return Ok(Some(lock));
            }
        }
    }

    /// False if the holder before us removed the file.
    fn is_current(&self) -> Result<bool> {
        Ok(files::optional(self.hold.is_at(&self.path)).at("inspect", &self.path)?.unwrap_or(false))
    }

    /// Releases the lock and leaves no file behind.
    pub fn remove(self) -> Result<()> {
        files::remove(&self.path)
    }

    fn open(path: &Path) -> Result<Self> {
        let file: File = files::open(path, File::options().read(true).write(true).create(true).truncate(false))?;
        Ok(Self { hold: Hold::new(file, path), path: path.to_owned() })
    }

    /// As a child's stdin, this keeps the lock held until the child ends, even if we are killed
    /// first. So the next holder never races a step that a dead holder had already started.
    pub fn for_child(&self) -> Result<Stdio> {
        self.hold.share().map(Stdio::from).at("share", &self.path)
    }

    /// What an earlier holder wrote down and did not clear.
    pub fn note(&self) -> Result<String> {
        let mut bytes: Vec<u8> = Vec::new();
        let mut file: &File = &self.hold.file;
        file.rewind().and_then(|()| file.read_to_end(&mut bytes)).at("read", &self.path)?;
        Ok(String::from_utf8_lossy(&bytes).trim_end().to_owned())
    }

    pub fn set_note(&self, note: &str) -> Result<()> {
        let mut file: &File = &self.hold.file;
        // Blanking is much cheaper than truncating, which makes ext4 flush the file on close.
        let width: usize = file.metadata().at("read", &self.path)?.len() as usize;
        let padded: String = note.to_owned() + &" ".repeat(width.saturating_sub(note.len()));
        file.rewind().and_then(|()| file.write_all(padded.as_bytes())).at("write", &self.path)
    }
}
