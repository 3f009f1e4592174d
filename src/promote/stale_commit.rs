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

/// One that is suspended, or waits for a passphrase, must not stop all landings.
const PATIENCE: Duration = Duration::from_secs(2);

/// The caller holds the tree's `index.lock`, and has put the new index in place.
pub(super) fn outwait(tree: &Worktree) -> Result<()> {
    let mut commits: Vec<Process> = Process::at_work_in(&tree.root, "git");
    commits.retain(|process| {
        process.arguments().iter().any(|word| word == "commit")
            && Process::ancestors().all(|above| above.pid != process.pid)
    });
    let deadline: Instant = Instant::now() + PATIENCE;
    loop {
        commits.retain(|commit| !commit.id().liveness().is_dead() && !is_past_its_lock(commit));
        if commits.is_empty() || Instant::now() > deadline {
            return Ok(());
        }
        failpoint::reach("land.outwaiting")?;
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// Git names the index that it has prepared to its hooks and its editor, and not to the monitor, which runs earlier.
fn is_past_its_lock(commit: &Process) -> bool {
    Process::all().iter().any(|child| child.parent == commit.pid && child.variable("GIT_INDEX_FILE").is_some())
}
