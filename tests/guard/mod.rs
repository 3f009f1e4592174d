//! The guard's layers. `.ci/run` runs these on several versions of git.

mod allow;
mod doctor;
mod dying;
mod git_hooks;
mod hints;
mod moves;
mod park;
mod person;
mod powershell;
mod push;
mod rebase;
mod shell;
mod tripwire;
mod unhooked;
mod unsaved;
mod writes;

use crate::lab::{Lab, Place, Ran, Tab};

/// A live tab, a second branch, and in the shared tree an edit, a staged file and an untracked one.
fn busy(folder: &str) -> (Lab, Tab) {
    let lab: Lab = Lab::with(folder, &[]);
    lab.git(&["switch", "-qc", "other"]);
    lab.commit("src/a.txt", "other\n", "On other");
    lab.git(&["switch", "-q", "main"]);
    lab.commit("second.txt", "second\n", "Second");
    let amber: Tab = lab.enter("amber");
    lab.write("src/a.txt", "uncommitted\n");
    lab.write("staged.txt", "staged\n");
    lab.git(&["add", "staged.txt"]);
    lab.write("untracked.txt", "untracked\n");
    (lab, amber)
}

/// Every file's content, the index, where the refs point, and what git has under way.
fn state(place: &Place) -> String {
    let files: &str = "find . -name .git -prune -o -type f -exec cksum {} + | sort";
    let refs: &str = "git symbolic-ref HEAD; git for-each-ref refs/heads refs/stash refs/bisect; git stash list";
    let marks: &str = "ls \"$(git rev-parse --git-dir)\" | sed -nE '/^(BISECT_|MERGE_[HA]|CHERRY|REVERT|rebase|seq)/p'";
    place.sh(&format!("{files}; git ls-files -s; {refs}; {marks}")).ok().out
}

#[track_caller]
fn assert_stopped(lab: &Lab, tree: &Place, act: impl FnOnce() -> Ran) -> Ran {
    let before: String = state(tree);
    let ran: Ran = act().fails().says("tabs stopped");
    assert_eq!(state(tree), before, "{}", ran.line);
    lab.assert_no_locks();
    assert!(!lab.has(".git/rebase-merge") && !lab.has(".git/rebase-apply"), "{} left a rebase behind", ran.line);
    ran
}

fn unguarded(place: &Place, line: &str) -> Ran {
    place.tabs(&["guard", "allow", "--reason", "test set-up", "--", "sh", "-c", line])
}

/// Ends the daemons of git's built-in monitor in these worktrees.
struct Daemons<'a>(Vec<&'a Place>);

impl Drop for Daemons<'_> {
    fn drop(&mut self) {
        self.0
            .iter()
            .filter(|place| place.dir.exists())
            .for_each(|place| _ = place.try_git(&["fsmonitor--daemon", "stop"]));
    }
}
