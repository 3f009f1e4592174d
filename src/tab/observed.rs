//! What `tabs` has seen git do in a linked worktree, where the reflog leaves it out.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::git::{Branch, Oid, Worktree};
use crate::store::{Versioned, journal};
use crate::util::error::Result;

/// One thing that was seen. A missing entry only makes `tabs` more careful.
#[derive(PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Observed {
    /// The branch was created from this worktree.
    Branch { name: Branch },
    /// The files have caught up with a reset: it was `--hard`, or a promote has found them right since.
    Reset { from: Oid, to: Oid },
    /// The tab wrote the commit before it ended and was brought back, with new reflogs.
    Written { commit: Oid },
}

impl Versioned for Observed {}

fn path(tree: &Worktree) -> PathBuf {
    tree.git_dir.join("tabs-observed.jsonl")
}

impl Observed {
    /// Appends this entry to the worktree's list.
    pub fn note(&self, tree: &Worktree) -> Result<()> {
        journal::append(&path(tree), self).map(drop)
    }

    /// Lists a worktree's entries, oldest first.
    pub fn all(tree: &Worktree) -> Result<Vec<Self>> {
        journal::read(&path(tree))
    }
}
