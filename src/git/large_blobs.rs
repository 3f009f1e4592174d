//! Keeps the large committed files of snapshots in the repository, by a ref each, so that they need no copy.

use std::collections::BTreeSet;

use super::{Expect, Oid, Repo, SnapshotOdb};
use crate::os::Lock;
use crate::util::error::Result;

const FOLDER: &str = "refs/tabs/large/";

/// A committed file up to this size is copied.
const MOST_COPIED: u64 = 8 << 20;

impl Repo {
    /// Tells whether a blob is too large to copy. It reads only the header.
    pub(super) fn is_large(&self, blob: Oid) -> bool {
        self.objects.0.find_header(blob.0).is_ok_and(|header| header.kind().is_blob() && header.size() > MOST_COPIED)
    }

    /// Tells whether a blob is here, and safe from `git gc`.
    pub fn keeps_large(&self, blob: Oid) -> bool {
        self.read_ref(&format!("{FOLDER}{blob}")).is_ok_and(|id| id == Some(blob)) && self.objects.has(blob)
    }

    /// Keeps a blob from `git gc`.
    pub fn keep_large(&self, lock: &Lock, blob: Oid) -> Result<()> {
        self.swap_record(lock, &format!("{FOLDER}{blob}"), Expect::Absent, Some(blob)).map(drop)
    }

    /// Leaves a blob to `git gc` again.
    pub fn release_large(&self, lock: &Lock, blob: Oid) -> Result<()> {
        self.swap_record(lock, &format!("{FOLDER}{blob}"), Expect::At(blob), None).map(drop)
    }
}

impl SnapshotOdb {
    /// Lists the blobs that the repository keeps, and that none of these trees needs it to.
    pub fn needless_large(&self, repo: &Repo, trees: &BTreeSet<Oid>) -> Result<Vec<Oid>> {
        let kept = repo.list_refs(&[FOLDER])?;
        if kept.is_empty() {
            return Ok(Vec::new());
        }
        let git = self.git().args(["rev-list", "--objects", "--quiet", "--missing=print", "--stdin"]);
        let missing = git.input(self.roots(trees)).text()?;
        let needed: BTreeSet<Oid> = missing.lines().filter_map(|line| line.strip_prefix('?')?.parse().ok()).collect();
        Ok(kept.into_values().filter(|blob| !needed.contains(blob)).collect())
    }
}
