//! Reads and applies stashes, and runs the rebase that makes one.

use super::{Branch, Git, Oid, OwnDriver, Repo, Worktree};
use crate::os::files;
use crate::util::error::Result;

impl Worktree {
    /// Lists the subjects of the stash stack, newest first. They read like `On main: message`.
    pub fn stash_subjects(&self) -> Result<Vec<String>> {
        Ok(self.git().args(["stash", "list", "--format=%gs"]).text()?.lines().map(str::to_owned).collect())
    }

    /// Makes a stash commit of the edits, or returns `None` if there are none. The files and the stack do not change.
    pub fn create_stash(&self) -> Result<Option<Oid>> {
        Ok(self.git().args(["stash", "create"]).text()?.parse().ok())
    }

    /// Merges the edits of a stash commit into the files, and leaves the stack as it is.
    pub fn apply_stash(&self, stash: Oid) -> Result<()> {
        self.git().args(["stash", "apply", "--quiet", &stash.to_string()]).run().map(drop)
    }

    /// Returns the stash commit with the edits that an unfinished rebase or merge has put aside. No ref keeps it.
    pub fn autostash(&self) -> Result<Option<Oid>> {
        for name in ["rebase-merge/autostash", "rebase-apply/autostash"] {
            if let Some(text) = files::read_text(&self.git_dir.join(name))? {
                return text.trim().parse().map(Some);
            }
        }
        if self.git_dir.join("MERGE_HEAD").exists() { self.resolve("MERGE_AUTOSTASH") } else { Ok(None) }
    }

    /// Lists the edits that rebases of `branch` could not put back, and left on the stash stack.
    pub fn stranded_autostashes(&self, branch: &Branch) -> Result<Vec<Oid>> {
        let git = self.git().args(["stash", "list", "--no-show-signature", "--format=%H %s"]);
        let subject = format!(" On {branch}: autostash");
        git.text()?.lines().filter_map(|line| line.strip_suffix(&subject)).map(str::parse).collect()
    }
}

impl Repo {
    /// Moves the commits after `upstream` onto `onto`. Uncommitted edits wait in an autostash meanwhile.
    pub fn rebase(&self, tree: &Worktree, [onto, upstream]: [Oid; 2], driver: Option<&OwnDriver>) -> Result<()> {
        let git = self.git_rebase(tree, driver).args(["--merge", "--autostash", "--no-autosquash", "--onto"]);
        git.args([onto.to_string(), upstream.to_string()]).run().map(drop)
    }

    /// Goes on with a rebase that has stopped. Each commit keeps its message.
    pub fn continue_rebase(&self, tree: &Worktree, driver: Option<&OwnDriver>) -> Result<()> {
        self.git_rebase(tree, driver).env("GIT_EDITOR", ":").arg("--continue").run().map(drop)
    }

    fn git_rebase(&self, tree: &Worktree, driver: Option<&OwnDriver>) -> Git {
        let git = driver.into_iter().fold(tree.git(), |git, driver| driver.apply(git));
        let git = git.config("rebase.updateRefs", "false").arg("rebase");
        // Signing may ask for a passphrase on the terminal.
        if self.signs() { git } else { git.without_terminal() }
    }
}
