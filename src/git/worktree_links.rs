//! Reads and repairs the two links between a worktree and git's entry for it, which a move or a copy breaks.
//!
//! `git worktree repair` is of no use for this. When it runs in a copy of a repository, it takes over the original's
//! worktrees.

use std::path::{Path, PathBuf};

use super::{Git, Worktree};
use crate::os::{self, files};
use crate::util::error::{Error, Kind, Result};

impl Worktree {
    /// Returns the worktree as git's entry describes it, whether or not its folder is there.
    pub fn of_entry(git_dir: &Path) -> Result<Option<Self>> {
        let Some(link) = files::read(&git_dir.join("gitdir"))? else { return Ok(None) };
        let dot_git = files::resolve(&git_dir.join(os::path_from_bytes(link.trim_ascii_end())));
        Ok(dot_git.parent().map(|root| Self { root: root.to_owned(), git_dir: git_dir.to_owned() }))
    }

    /// Returns where the `.git` file in `root` points, whether or not anything is there.
    pub fn link_in(root: &Path) -> Option<PathBuf> {
        gix::discover::path::from_gitdir_file(&root.join(".git")).ok().map(|git_dir| files::resolve(&git_dir))
    }

    /// Tells whether the folder and the entry point at each other.
    pub fn is_linked(&self) -> bool {
        Self::link_in(&self.root).as_ref() == Some(&self.git_dir)
            && Self::of_entry(&self.git_dir).is_ok_and(|entry| entry.as_ref() == Some(self))
    }

    /// Returns what was given to `git worktree lock --reason`. That is empty if the worktree is not locked.
    pub fn lock_reason(&self) -> String {
        files::read_text(&self.git_dir.join("locked")).ok().flatten().unwrap_or_default()
    }

    /// Keeps git from pruning or removing the worktree, as `git worktree lock --reason` does.
    pub fn lock(&self, reason: &str) -> Result<()> {
        files::write(&self.git_dir.join("locked"), reason)
    }

    /// Takes the lock off again.
    pub fn unlock(&self) -> Result<()> {
        files::remove(&self.git_dir.join("locked"))
    }

    /// Returns the git folder that all the repository's worktrees share, without opening the repository.
    pub fn common_dir(&self) -> &Path {
        let entries = self.git_dir.parent().filter(|parent| parent.ends_with("worktrees"));
        entries.and_then(Path::parent).unwrap_or(&self.git_dir)
    }

    /// Points the entry at the folder, and the folder, if it is there, at the entry.
    pub fn relink(&self) -> Result<()> {
        if Self::of_entry(&self.git_dir)?.as_ref() != Some(self) {
            files::write_flushed(&self.git_dir.join("gitdir"), line("", &self.root.join(".git")))?;
        }
        if self.root.is_dir() { self.point_at_git_dir() } else { Ok(()) }
    }

    /// Points the folder at its git folder. It does the same for the submodules, whose git folders lie inside that one.
    fn point_at_git_dir(&self) -> Result<()> {
        if Self::link_in(&self.root).as_ref() != Some(&self.git_dir) {
            files::write_flushed(&self.root.join(".git"), line("gitdir: ", &self.git_dir))?;
        }
        let config =
            |file: PathBuf| Git::at(&self.git_dir).env("GIT_DIR", os::NULL_DEVICE).args(["config", "--file"]).arg(file);
        if !self.root.join(".gitmodules").is_file() {
            return Ok(());
        }
        let query = ["-z", "--get-regexp", r"^submodule\..*\.path$"];
        let listing = config(self.root.join(".gitmodules")).args(query).text_if_yes()?.unwrap_or_default();
        let known = self.submodule_git_dirs();
        for (key, path) in listing.split('\0').filter_map(|item| item.split_once('\n')) {
            let Some(name) = key.strip_prefix("submodule.").and_then(|key| key.strip_suffix(".path")) else { continue };
            let inner =
                Self { root: files::resolve(&self.root.join(path)), git_dir: self.git_dir.join("modules").join(name) };
            // The list is a tracked file, so it may name anything.
            if known.contains(&inner.git_dir)
                && inner.root.starts_with(&self.root)
                && inner.root != self.root
                && Self::link_in(&inner.root).is_some()
            {
                config(inner.git_dir.join("config")).arg("core.worktree").arg(&*os::slashed(&inner.root)).run()?;
                inner.point_at_git_dir()?;
            }
        }
        Ok(())
    }
}

/// Fails if a git folder takes its config and hooks from anywhere but itself or the repository whose worktree it serves.
///
/// Git never writes such a `commondir`, but a sandbox that keeps the config read-only may let a command write one.
pub(super) fn require_own_common_dir(git_dir: &Path) -> Result<()> {
    let file = git_dir.join("commondir");
    let Ok(content) = std::fs::read(&file) else { return Ok(()) };
    let usual = if git_dir.parent().is_some_and(|above| above.ends_with("worktrees")) { "../.." } else { "." };
    let named = os::path_from_bytes(content.trim_ascii_end());
    let place = |path: &Path| files::resolve(&git_dir.join(path));
    if named == Path::new(usual) || place(named) == place(usual.as_ref()) {
        return Ok(());
    }
    let repair = if usual == "." { "rm" } else { "echo ../.. >" };
    Err(Error::new(Kind::Repository, format!("{} sends git to another repository's config and hooks", file.display()))
        .hint(format!("run no git command there until you have run: {repair} {}", os::quote_path(&file))))
}

fn line(start: &str, path: &Path) -> Vec<u8> {
    [start.as_bytes(), os::path_bytes(&os::slashed(path)), b"\n"].concat()
}
