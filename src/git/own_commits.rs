//! Finds commits that exist only in a git folder that is about to be deleted.

use super::{Git, Worktree};
use crate::os::files;
use crate::util::error::Result;

/// These are the refs whose commits are taken to exist elsewhere too.
#[derive(Clone, Copy)]
pub enum KnownRefs {
    Remotes,
    RemotesAndTags,
}

impl Worktree {
    /// Tells whether deleting this repository, or this linked worktree, would lose commits that were made in it.
    pub fn has_own_commits(&self) -> Result<bool> {
        /// The reflog's entries start with these words for commits that came from elsewhere.
        const RECEIVED: [&str; 6] = ["clone", "fetch", "pull", "checkout", "reset", "branch"];
        let git = || self.git_without_files();
        let finds = |git: Git| Ok(!git.text()?.is_empty());
        if self.git_dir.join("commondir").exists() {
            // A linked worktree's branches outlast it.
            return finds(git().args(["rev-list", "-1", "HEAD", "--not", "--branches", "--tags", "--remotes"]));
        }
        // Package managers check out commits that no remote branch has, so only the reflog tells which were made here.
        let log = git().args(["log", "-g", "--all", "--no-show-signature", "--format=%H %gs"]).text()?;
        if log.is_empty() {
            return finds(git().args(["rev-list", "-1", "--all", "--not", "--remotes"]));
        }
        let is_made_here = |what: &str| !RECEIVED.iter().any(|start| what.starts_with(start));
        let entries = log.lines().filter_map(|line| line.trim_end().split_once(' '));
        let made: String = entries.filter(|(_, what)| is_made_here(what)).map(|(id, _)| format!("{id}\n")).collect();
        Ok(!made.is_empty() && finds(git().args(["rev-list", "-1", "--stdin", "--not", "--remotes"]).input(made))?)
    }

    /// Names the submodules that have commits which the `known` refs do not reach. A worktree's submodules have git
    /// folders of their own, which go with it.
    pub fn submodules_with_commits_beyond(&self, known: KnownRefs) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for git_dir in self.submodule_git_dirs() {
            let git = Self { root: git_dir.clone(), git_dir: git_dir.clone() }.git_without_files();
            let git = git.args(["rev-list", "-1", "--reflog", "--all", "--not", "--remotes"]);
            let own = git.args(matches!(known, KnownRefs::RemotesAndTags).then_some("--tags")).text()?;
            names.extend((!own.is_empty()).then(|| files::name_of(&git_dir)));
        }
        Ok(names)
    }
}
