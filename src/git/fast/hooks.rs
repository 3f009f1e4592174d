//! Tells when git would run no hook but those of `tabs`, which do nothing for its own commands anyway.

use super::eligibility::{Decline, FastPath};
use crate::git::{Git, Repo};
use crate::util::block;

impl Repo {
    /// Tells whether the hook of this name is missing or only calls `tabs`. It returns false wherever there is doubt.
    pub fn runs_only_our_hook(&self, name: &str) -> bool {
        let folder = self.common_dir.join("hooks");
        let is_ours =
            |name: &str| std::fs::read_to_string(folder.join(name)).is_ok_and(|script| block::is_alone_in(&script));
        let skip = FastPath::SkipHooks.attempt(&self.objects, || {
            Decline::when(!self.subsections("hook").is_empty(), "the config defines hooks")?;
            // Gix can miss git's system config. But set-up asks git, and puts no script here if `core.hooksPath`
            // names another folder there. So our script shows that git looks in this folder.
            Decline::when(
                !is_ours("reference-transaction"),
                "tabs did not write all of the reference-transaction hook",
            )?;
            Decline::when(!is_ours(name) && folder.join(name).symlink_metadata().is_ok(), "the user has such a hook")
        });
        skip.is_some()
    }

    /// Turns hooks off for a command that changes refs, unless the user has one. Git starts a shell for each phase of
    /// each change.
    pub(in crate::git) fn skipping_ref_hook(&self, git: Git) -> Git {
        if self.runs_only_our_hook("reference-transaction") { git.no_hooks().in_new_group() } else { git }
    }
}
