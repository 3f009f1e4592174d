//! Has git run or install hooks.

use std::path::Path;
use std::process::Output;
use std::time::Duration;

use super::{Git, Oid, Repo, UNGUARDED, Worktree};
use crate::util::error::Result;
use crate::util::notice;

/// This is a git command that makes one layer of the guard run.
#[derive(Clone, Copy)]
pub enum HookProbe {
    PreCommit,
    /// It gives the hook the file [`HookProbe::CANARY`] as the message.
    CommitMsg,
    PrePush,
    ReferenceTransaction,
    /// It deletes all untracked files unless it is stopped.
    Tripwire,
}

impl HookProbe {
    /// The caller makes an untracked file of this name at the top of the tree.
    pub const CANARY: &str = "canary";

    fn arguments(self) -> &'static [&'static str] {
        match self {
            Self::PreCommit => &["hook", "run", "pre-commit"],
            Self::CommitMsg => &["hook", "run", "commit-msg", "--", Self::CANARY],
            Self::PrePush => &["hook", "run", "pre-push"],
            Self::ReferenceTransaction => &["update-ref", "--no-deref", "HEAD", "HEAD"],
            Self::Tripwire => &["clean", "-fx"],
        }
    }

    /// Runs the command in a scratch worktree with one more variable set, and tells whether it succeeded.
    pub fn succeeds(self, scratch: &Worktree, variable: &str, value: &Path) -> Result<bool> {
        Ok(scratch.git_with_guard().env(variable, value).args(self.arguments()).output()?.status.success())
    }
}

impl std::fmt::Display for HookProbe {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "git {}", self.arguments().join(" "))
    }
}

impl Worktree {
    /// Prepares a git command that the guard judges as it would the user's own.
    fn git_with_guard(&self) -> Git {
        Git::as_user(&self.root).checking(&self.git_dir).env(UNGUARDED, "")
    }

    /// Points `ORIG_HEAD` at `commit`, and runs no hook.
    pub fn set_orig_head(&self, commit: Oid) -> Result<()> {
        self.git().no_hooks().args(["update-ref", "ORIG_HEAD", &commit.to_string()]).run().map(drop)
    }

    /// Runs the `post-merge` hook, if there is one. It returns `None` if the hook had to be ended at the limit.
    pub fn run_post_merge_hook(&self, limit: Duration) -> Result<Option<Output>> {
        self.git_with_guard().args(["hook", "run", "--ignore-missing", "post-merge", "--", "0"]).output_within(limit)
    }

    /// Has Git LFS install its own hooks.
    pub fn install_lfs_hooks(&self) -> Result<()> {
        self.git().args(["lfs", "update"]).run().map(drop)
    }
}

impl Repo {
    /// Runs `post-checkout` in a worktree that has just been filled, as `git worktree add` does. A failure is only a
    /// warning.
    pub fn run_post_checkout_hook(&self, tree: &Worktree, commit: Oid) {
        if self.runs_only_our_hook("post-checkout") {
            return;
        }
        let arguments = [self.objects.null_id().to_string(), commit.to_string(), "1".to_owned()];
        let hook = tree.git().args(["hook", "run", "--ignore-missing", "post-checkout", "--"]).args(arguments);
        notice::or_warn("the post-checkout hook failed", hook.run());
    }
}
