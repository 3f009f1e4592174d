//! Tells when git would run no hook but ours, which stand aside for our own commands anyway.

use super::{Git, Repo};
use crate::util::block;

impl Repo {
    /// False wherever there is doubt.
    pub fn runs_only_our_hook(&self, name: &str) -> bool {
        let folder = self.common_dir.join("hooks");
        let is_ours =
            |name: &str| std::fs::read_to_string(folder.join(name)).is_ok_and(|script| block::is_alone_in(&script));
        // gix can miss git's system config. But set-up asks git, and puts no script here if that names another folder.
        self.config("core.hooksPath").is_none()
            && self.subsections("hook").is_empty()
            && is_ours("reference-transaction")
            && (is_ours(name) || folder.join(name).symlink_metadata().is_err())
    }

    /// For a command that changes refs, and would start a shell for each phase of each change.
    pub(super) fn sparing_ref_hook(&self, git: Git) -> Git {
        if self.runs_only_our_hook("reference-transaction") { git.no_hooks().in_new_group() } else { git }
    }
}
