//! The header of a lock file, which says who holds it. The note follows.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::os::ProcessId;
use crate::util::text;

/// Fixed, so that the header can change while another process reads the note.
pub const WIDTH: usize = 1024;
/// No note starts with this, so a file that has only a note is told apart.
const LEAD: u8 = b'@';

/// It stays in the file after the lock is released, until the next holder writes its own.
#[derive(Clone, Serialize, Deserialize)]
pub struct LockHolder {
    /// Names this one hold of the lock.
    pub token: String,
    pub process: Option<ProcessId>,
    /// The lock that the holder is itself waiting for.
    pub waits_for: Option<PathBuf>,
}

impl LockHolder {
    pub fn this_process() -> Self {
        Self { token: text::nonce(), process: ProcessId::own(), waits_for: None }
    }

    pub fn of(lock: &Path) -> Option<Self> {
        serde_json::from_slice(split(&std::fs::read(lock).ok()?).0).ok()
    }

    /// Blank if it does not fit.
    pub fn header(&self) -> Vec<u8> {
        let mut header = vec![LEAD];
        header.extend(serde_json::to_vec(self).ok().filter(|json| json.len() < WIDTH).unwrap_or_default());
        header.resize(WIDTH, b' ');
        header
    }
}

/// The holder's part of a lock file, and the note.
pub fn split(content: &[u8]) -> (&[u8], &[u8]) {
    match content {
        [LEAD, rest @ ..] => rest.split_at(rest.len().min(WIDTH - 1)),
        note => (&[], note),
    }
}
