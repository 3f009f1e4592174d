//! The file in a tree's git folder that lists its recent landings, for [`super::stale_index`].

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Move, running_git};
use crate::git::{Oid, Worktree};
use crate::os::{Process, ProcessId, Stamp, files};
use crate::project::Project;
use crate::store::{self, Versioned};
use crate::util::error::Result;
use crate::util::time::Timestamp;

/// How many landings are told apart. The file is rewritten by each.
const KEPT: usize = 128;

/// The recent landings in one tree. The file changes only under the lock of the branch that the tree has checked out.
#[derive(Serialize, Deserialize)]
pub struct Landings {
    /// Each one's old and new commit, oldest first.
    pub moves: Vec<[Oid; 2]>,
    /// When `tabs` last replaced the index, which process did, and the git commands that it saw running.
    ended: Timestamp,
    writer: Option<ProcessId>,
    running: Vec<ProcessId>,
    /// The index when it was last known to be right.
    index: Option<Stamp>,
}

impl Versioned for Landings {}

/// Returns the file's path. The hook scripts look for this name too.
pub fn path(tree: &Worktree) -> PathBuf {
    tree.git_dir.join("tabs-landed")
}

/// Returns the stamp of the tree's index, which changes whenever git writes it.
pub fn index_stamp(tree: &Worktree) -> Result<Option<Stamp>> {
    files::stamp(&tree.git_dir.join("index"))
}

/// Adds a move to the list. Call it just before the branch moves, so that a landing that is killed is watched too.
pub(super) fn note_start(tree: &Worktree, planned: &Move) -> Result<()> {
    let earlier = Landings::of(tree);
    let unchecked = earlier.as_ref().is_some_and(|earlier| earlier.index.is_none());
    let mut moves = earlier.map(|earlier| earlier.moves).unwrap_or_default();
    moves.retain(|other| *other != [planned.old, planned.new]);
    if moves.len() >= KEPT {
        // Joined into one move, the oldest two still show each path's version from before both.
        moves[0][1] = moves.remove(1)[1];
    }
    moves.push([planned.old, planned.new]);
    let index = index_stamp(tree)?.filter(|_| !unchecked);
    Landings { moves, ended: Timestamp::now(), writer: None, running: Vec::new(), index }.write(tree)
}

/// Notes that a landing has ended. Call it with the new index in place, and `index.lock` still held.
pub fn note_end(project: &Project, tree: &Worktree) -> Result<()> {
    let Some(landings) = Landings::of(tree) else { return Ok(()) };
    let landings = landings.ending_now(tree)?;
    // A tab's own commands run where it can see them, and its commits need not pay for a look.
    if *tree != project.shared && landings.running.is_empty() && landings.moves.len() == 1 {
        return files::remove(&path(tree));
    }
    landings.write(tree)
}

/// Returns the commit that the latest landing started from.
pub fn last_start(tree: &Worktree) -> Option<Oid> {
    Landings::of(tree)?.moves.pop().map(|[old, _]| old)
}

impl Landings {
    /// Reads the file. A damaged one counts as missing: only a power cut damages it, and no git command outlives that.
    pub fn of(tree: &Worktree) -> Option<Self> {
        store::read_file(&path(tree)).ok().flatten()
    }

    /// Replaces the tree's file with this list.
    pub fn write(&self, tree: &Worktree) -> Result<()> {
        store::write_file(&path(tree), self)
    }

    /// Records the stamp of an index that is known to be right. `None` means that the index must be checked again.
    pub fn checked(self, index: Option<Stamp>) -> Self {
        Self { index, ..self }
    }

    /// Tells whether the index has been written since it was last known to be right.
    pub fn is_rewritten(&self, tree: &Worktree) -> Result<bool> {
        Ok(self.index != index_stamp(tree)?)
    }

    /// Records that this process has just replaced the index, and which git commands are running in the tree.
    pub fn ending_now(self, tree: &Worktree) -> Result<Self> {
        Ok(Self {
            running: running_git::in_tree(tree).iter().map(Process::id).collect(),
            ended: Timestamp::now(),
            writer: ProcessId::own(),
            index: self.index.and(index_stamp(tree)?),
            ..self
        })
    }

    /// Tells whether `git` may have read the index before it was last replaced.
    pub fn predates(&self, git: &Process) -> bool {
        let id = git.id();
        let since = self.ended.age().0;
        let was_in_view = self.writer.as_ref().is_some_and(|writer| writer.realm == id.realm);
        // Start times are coarse. The list is exact, but only for what the landing could see.
        let by_age = |age| if was_in_view { age > since + Process::AGE_STEP } else { age + Process::AGE_STEP >= since };
        self.running.contains(&id) || git.age().is_none_or(by_age)
    }
}
