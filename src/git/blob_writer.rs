//! Stores many files in the snapshots' object store at once.

use std::io::Write;

use super::{Oid, SnapshotOdb};
use crate::util::error::Result;

/// Up to this many blobs are quicker to write loose than to start git for.
const FEW: usize = 100;

/// No more than about this many bytes wait in memory.
const BATCH_BYTES: usize = 16 << 20;

/// Collects new blobs, and has git write them as a pack. Loose, each would cost a file, a block of the disk and a flush.
pub struct BlobWriter<'a> {
    odb: &'a SnapshotOdb,
    waiting: Vec<Vec<u8>>,
    bytes: usize,
}

impl<'a> BlobWriter<'a> {
    /// Starts with no blobs.
    pub fn new(odb: &'a SnapshotOdb) -> Self {
        Self { odb, waiting: Vec::new(), bytes: 0 }
    }

    /// Returns the id of a blob, which is in the store once [`Self::write`] has been called.
    pub fn add(&mut self, content: Vec<u8>) -> Result<Oid> {
        if content.len() > BATCH_BYTES / FEW {
            return self.odb.objects.write_blob(&content);
        }
        let id = self.odb.objects.hash(&content)?;
        if self.odb.lacks(id) {
            self.bytes += content.len();
            self.waiting.push(content);
        }
        if self.bytes > BATCH_BYTES { self.write().map(|()| id) } else { Ok(id) }
    }

    /// Stores the blobs that are waiting.
    pub fn write(&mut self) -> Result<()> {
        let (waiting, bytes) = (std::mem::take(&mut self.waiting), std::mem::take(&mut self.bytes));
        if waiting.len() <= FEW {
            return waiting.iter().try_for_each(|content| self.odb.objects.write_blob(content).map(drop));
        }
        let mut stream = Vec::with_capacity(bytes);
        for content in waiting {
            // A vector takes all that is written to it.
            let _ = writeln!(stream, "blob\ndata {}", content.len());
            stream.extend(content);
        }
        let git = self.odb.git().no_hooks().config("fastimport.unpackLimit", "0").config("pack.compression", "1");
        git.args(["fast-import", "--quiet", "--depth=0"]).input(stream).run().map(drop)
    }
}
