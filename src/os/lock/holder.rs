//! Reads and writes the header of a lock file, which says who holds it. The note follows the header.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::os::ProcessId;
use crate::util::text;

/// The header has this fixed size, so that it can change while another process reads the note.
pub const WIDTH: usize = 1024;
/// No note starts with this, so a file that has only a note is told apart.
const LEAD: u8 = b'@';

/// This describes the holder of a lock. It stays in the file after the release, until the next holder writes its own.
#[derive(Clone, Serialize, Deserialize)]
pub struct LockHolder {
    /// This random word names this one hold of the lock.
    pub token: String,
    pub process: Option<ProcessId>,
    /// The holder is itself waiting for this lock.
    pub waits_for: Option<PathBuf>,
}

impl LockHolder {
    /// Describes this process, with a new token.
    pub fn this_process() -> Self {
        Self { token: text::nonce(), process: ProcessId::own(), waits_for: None }
    }

    /// Reads the last holder of a lock, or returns `None` if its file names none.
    pub fn of(lock: &Path) -> Option<Self> {
        serde_json::from_slice(split(&std::fs::read(lock).ok()?).0).ok()
    }

    /// Returns the header for this holder, which is blank if the description does not fit.
    pub fn header(&self) -> Vec<u8> {
        let mut header = vec![LEAD];
        header.extend(serde_json::to_vec(self).ok().filter(|json| json.len() < WIDTH).unwrap_or_default());
        header.resize(WIDTH, b' ');
        header
    }
}

/// Splits the content of a lock file into the holder's part and the note.
pub fn split(content: &[u8]) -> (&[u8], &[u8]) {
    match content {
        [LEAD, rest @ ..] => rest.split_at(rest.len().min(WIDTH - 1)),
        note => (&[], note),
    }
}
