//! Resets and commits in a worktree that belongs to `tabs` alone.

use std::process::Output;

use super::{Author, Git, Oid, Worktree};
use crate::os::{Lock, files};
use crate::util::error::Result;

/// This is a worktree that holds nobody's work, so its files may be overwritten.
pub struct ScratchWorktree<'a> {
    pub tree: &'a Worktree,
    /// Each git command keeps this lock held, even if this process is killed first.
    pub lock: &'a Lock,
    /// Hooks find the top of the tree in the variable of this name, and so can tell where they run.
    pub variable: &'a str,
}

impl ScratchWorktree<'_> {
    fn git(&self) -> Result<Git> {
        self.tree.git().env(self.variable, &self.tree.root).holding(self.lock)
    }

    /// Detaches `HEAD` at `commit`, and makes the tree hold exactly its files, apart from ignored ones.
    pub fn reset(&self, commit: Oid) -> Result<()> {
        let git = self.git()?.no_hooks().config("core.sparseCheckout", "false");
        git.args(["checkout", "--quiet", "--force", "--detach", &commit.to_string()]).run()?;
        self.git()?.args(["clean", "-ffdq"]).run().map(drop)
    }

    /// Discards the edits and the untracked files of every submodule.
    pub fn reset_submodules(&self) -> Result<()> {
        let git = self.git()?.args(["submodule", "foreach", "--quiet", "--recursive"]);
        git.arg("git reset -q --hard && git clean -fdq").run().map(drop)
    }

    /// Checks out and stages `tree`, and leaves `HEAD` where it is.
    pub fn stage_tree(&self, tree: Oid) -> Result<()> {
        self.git()?.no_hooks().args(["read-tree", "--reset", "-u", &tree.to_string()]).run().map(drop)
    }

    /// Runs `git commit`, whose hooks get the further `variable`, and returns its output whether or not it succeeded.
    pub fn commit(&self, message: Vec<u8>, author: Option<&Author>, variable: Option<(&str, &str)>) -> Result<Output> {
        // The message goes in a file, as stdin carries the lock. Without the lock, a commit that outlived this
        // process could end up under the next holder's commit.
        let file = self.tree.git_dir.join("tabs-message");
        files::write(&file, message)?;
        let git = author.into_iter().fold(self.git()?, |git, author| author.apply(git));
        let git = variable.into_iter().fold(git, |git, (name, value)| git.env(name, value));
        git.args(["commit", "--quiet", "--cleanup=whitespace", "--file"]).arg(file).output()
    }
}
