//! Points a tree's `HEAD` elsewhere, asks which refs hold a commit, and reads and refills the stash stack.

use super::{Head, Oid, Repo, Worktree};
use crate::util::error::Result;

impl Worktree {
    /// Points `HEAD` at a branch or a commit. The index and the files stay as they are.
    pub fn set_head(&self, head: &Head, why: &str) -> Result<()> {
        match head {
            Head::On(branch) => self.git().args(["symbolic-ref", "-m", why, "HEAD", &branch.full()]),
            Head::Detached(id) => self.git().args(["update-ref", "--no-deref", "-m", why, "HEAD", &id.to_string()]),
        }
        .run()
        .map(drop)
    }
}

impl Repo {
    /// Lists the branches, remote-tracking branches and tags that have one of these commits in their history.
    pub fn refs_containing(&self, commits: &[Oid]) -> Result<Vec<String>> {
        let git = self.git().args(["for-each-ref", "--format=%(refname)"]);
        let git = git.args(commits.iter().map(|id| format!("--contains={id}")));
        Ok(git.args(["refs/heads", "refs/remotes", "refs/tags"]).text()?.lines().map(str::to_owned).collect())
    }

    /// Lists the entries of the stash stack, newest first.
    pub fn stash_entries(&self) -> Result<Vec<Oid>> {
        let listing = self.git().args(["stash", "list", "--no-show-signature", "--format=%H"]).text()?;
        listing.lines().map(str::parse).collect()
    }

    /// Puts an entry that was dropped back on top of the stash stack.
    pub fn store_stash_entry(&self, entry: Oid) -> Result<()> {
        let subject = self.objects.commit(entry)?.subject();
        self.git().args(["stash", "store", "--quiet", "-m", &subject, &entry.to_string()]).run().map(drop)
    }
}
