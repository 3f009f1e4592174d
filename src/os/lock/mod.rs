//! Takes file locks. Waiters queue in the kernel, and a holder's death frees the lock.

mod held;
mod holder;
mod waiting;

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Weak};

use self::holder::LockHolder;
use super::Hold;
use crate::os::files;
use crate::util::error::{AtPath, Result};

/// This variable lists the tokens of the locks that stay held until a child ends. A `tabs` below that child must not
/// wait for one of them.
const INHERITED_LOCKS: &str = "TABS_LOCKS";

/// This is a file lock that is held until it is dropped. Its file also holds a note for the next holder.
pub struct Lock(Arc<HeldLock>);

/// This tells whether a [`Lock`] is still held, without keeping it so.
pub struct WeakLock(Weak<HeldLock>);

impl WeakLock {
    /// Returns false once the lock has been released.
    pub fn is_held(&self) -> bool {
        self.0.strong_count() > 0
    }
}

struct HeldLock {
    hold: Hold,
    path: PathBuf,
    holder: LockHolder,
}

impl Lock {
    /// Takes the lock, and waits for it if need be. It fails where the wait could never end, or is cancelled.
    pub fn wait(path: &Path) -> Result<Self> {
        if let Some(lock) = Self::try_take(path)? {
            return Ok(lock);
        }
        let mut wait = waiting::Wait::begin(path);
        loop {
            if let Some(lock) = Self::adopt(wait.until_taken(open(path)?)?, path)? {
                return Ok(lock);
            }
        }
    }

    /// Takes the lock, or returns `None` while another process holds it.
    pub fn try_take(path: &Path) -> Result<Option<Self>> {
        loop {
            let hold = open(path)?;
            if !hold.try_take().at("lock", path)? {
                tracing::debug!(target: "lock", "{} is held by {}", lock_name(path), waiting::describe_holder(path));
                return Ok(None);
            }
            if let Some(lock) = Self::adopt(hold, path)? {
                return Ok(Some(lock));
            }
        }
    }

    /// Writes this process into a file that it has just locked. It returns `None` if the holder before removed the
    /// file.
    fn adopt(hold: Hold, path: &Path) -> Result<Option<Self>> {
        if files::optional(hold.is_at(path)).at("inspect", path)? != Some(true) {
            return Ok(None);
        }
        let lock = Self(Arc::new(HeldLock { hold, path: path.to_owned(), holder: LockHolder::this_process() }));
        let mut content: Vec<u8> = Vec::with_capacity(2 * holder::WIDTH);
        (&lock.0.hold.file).take(u64::MAX).read_to_end(&mut content).at("read", path)?;
        // On a full disk the lock still works, and only goes unnamed.
        let _ = lock.0.write(&[&lock.0.holder.header(), holder::split(&content).1].concat());
        held::add(&lock.0);
        tracing::debug!(target: "lock", "took {}", lock_name(path));
        Ok(Some(lock))
    }

    /// Returns a handle that outlives the lock.
    pub fn downgrade(&self) -> WeakLock {
        WeakLock(Arc::downgrade(&self.0))
    }

    /// Releases the lock and leaves no file behind.
    pub fn remove(self) -> Result<()> {
        files::remove(&self.0.path)
    }

    /// Returns a stdin for a child that keeps the lock held until the child ends, even if this process is killed first.
    /// So the next holder never races a step that a dead holder had already started.
    pub fn for_child(&self) -> Result<Stdio> {
        self.0.hold.share().map(Stdio::from).at("share", &self.0.path)
    }

    /// Tells a child which locks this thread will hold while it waits for that child.
    pub fn declare_to(child: &mut Command) {
        let own = held::while_waiting().into_iter().map(|held| held.holder.token.clone());
        let tokens: Vec<String> = std::env::var(INHERITED_LOCKS).into_iter().chain(own).collect();
        child.env(INHERITED_LOCKS, tokens.join(" "));
    }

    /// Returns what an earlier holder wrote down and did not clear.
    pub fn note(&self) -> Result<String> {
        let mut bytes: Vec<u8> = Vec::with_capacity(2 * holder::WIDTH);
        let mut file = &self.0.hold.file;
        file.rewind().and_then(|()| file.take(u64::MAX).read_to_end(&mut bytes)).at("read", &self.0.path)?;
        Ok(note_in(&bytes))
    }

    /// Returns the note of a lock that another process may hold, or `None` if it cannot be read.
    pub fn note_at(path: &Path) -> Option<String> {
        std::fs::read(path).ok().map(|bytes| note_in(&bytes))
    }

    /// Returns the last holder of a lock with its note, unless that process has ended. It takes no lock.
    pub fn live_holder(path: &Path) -> Option<(super::ProcessId, String)> {
        let bytes = std::fs::read(path).ok()?;
        let process = serde_json::from_slice::<LockHolder>(holder::split(&bytes).0).ok()?.process?;
        (!process.liveness().is_dead()).then(|| (process, note_in(&bytes)))
    }

    /// Replaces the note, which outlasts this process.
    pub fn set_note(&self, note: &str) -> Result<()> {
        let mut content: Vec<u8> = [&self.0.holder.header(), note.as_bytes()].concat();
        // Blanking is much cheaper than truncating, which makes ext4 flush the file on close.
        let width = self.0.hold.file.metadata().at("read", &self.0.path)?.len() as usize;
        content.resize(width.max(content.len()), b' ');
        self.0.write(&content).at("write", &self.0.path)
    }
}

impl HeldLock {
    fn write(&self, start: &[u8]) -> std::io::Result<()> {
        let mut file = &self.hold.file;
        file.rewind().and_then(|()| file.write_all(start))
    }
}

impl Drop for HeldLock {
    fn drop(&mut self) {
        tracing::debug!(target: "lock", "released {}", lock_name(&self.path));
    }
}

fn open(path: &Path) -> Result<Hold> {
    let mut options = File::options();
    Ok(Hold::new(files::open(path, options.read(true).write(true).create(true).truncate(false))?, path))
}

fn note_in(content: &[u8]) -> String {
    String::from_utf8_lossy(holder::split(content).1).trim_end().to_owned()
}

/// Returns the last two parts of a lock's path, which name it in messages.
fn lock_name(path: &Path) -> String {
    format!("{}/{}", path.parent().map(files::name_of).unwrap_or_default(), files::name_of(path))
}
