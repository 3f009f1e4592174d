//! Copies commits out of the repository and back in, as a pack.

use super::{Oid, Worktree};
use crate::util::error::Result;

impl Worktree {
    /// Returns a pack of all that `tip` reaches and `known` does not.
    pub fn pack(&self, tip: Oid, known: Oid) -> Result<Vec<u8>> {
        self.git().args(["pack-objects", "--revs", "--stdout", "-q"]).input(format!("{tip}\n^{known}\n")).run()
    }

    /// Adds the objects of a pack to the repository.
    pub fn unpack(&self, pack: Vec<u8>) -> Result<()> {
        self.git().args(["index-pack", "--stdin"]).input(pack).run().map(drop)
    }
}
