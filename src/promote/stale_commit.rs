//! Keeps a person's `git commit` from putting back the index that a landing has just replaced.
//!
//! That command reads the index first and locks it afterwards. If a landing ends in between, git
//! writes the old index over the new one, and this commit or the next undoes the landing. While
//! the landing holds `index.lock`, the command fails instead and changes nothing.

use std::time::{Duration, Instant};

use crate::error::Result;
use crate::failpoint;
use crate::git::Worktree;
use crate::os::Process;

/// A commit that was already past its lock may sit in an editor for any length of time.
const PATIENCE: Duration = Duration::from_secs(2);

/// The caller holds the tree's `index.lock`. A commit older than this process is taken to be past its lock.
pub(super) fn outwait(tree: &Worktree) -> Result<()> {
    let Some(own) = Process::find(std::process::id()) else { return Ok(()) };
    let mut commits: Vec<Process> = Process::at_work_in(&tree.root, "git");
    commits.retain(|process| {
        process.start >= own.start
            && Process::ancestors().all(|above| above.pid != process.pid)
            && process.arguments().iter().any(|word| word == "commit")
    });
    let deadline: Instant = Instant::now() + PATIENCE;
    while commits.iter().any(|commit| !commit.id().liveness().is_dead()) && Instant::now() < deadline {
        failpoint::reach("land.outwaiting")?;
        std::thread::sleep(Duration::from_millis(2));
    }
    Ok(())
}
