//! One person's choices, which are under `tabs` in git's config.

use super::Config;
use crate::git::Repo;
use crate::util::error::{Error, Kind, Result};
use crate::util::text;

/// Whom the guard refuses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum GuardScope {
    #[default]
    Everyone,
    /// A person gets a snapshot in place of a refusal.
    Agents,
}

impl GuardScope {
    /// Reads `tabs.guard`.
    pub fn of(repo: &Repo) -> Result<Self> {
        Config::personal(repo, "tabs.guard").map(Option::unwrap_or_default)
    }
}

impl TryFrom<String> for GuardScope {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text::fold(text.trim()).as_str() {
            "everyone" => Ok(Self::Everyone),
            "agents" => Ok(Self::Agents),
            _ => Err(format!("{text:?} is not whom the guard can refuse; use \"everyone\" or \"agents\"")),
        }
    }
}

impl Config {
    /// Reads a key of git's config. An empty value counts as none, so a repository can take back a global one.
    pub fn personal<T: TryFrom<String, Error = String>>(repo: &Repo, key: &str) -> Result<Option<T>> {
        repo.config(key).filter(|value| !value.trim().is_empty()).map(T::try_from).transpose().map_err(|why| {
            Error::new(Kind::Config, format!("{key} in git's config: {why}"))
                .hint(format!("to see where it is set, run: git config --show-origin {key}"))
        })
    }

    /// Puts the person's choices in place of the file's.
    pub fn with_personal(mut self, repo: &Repo) -> Result<Self> {
        GuardScope::of(repo)?;
        self.land = Self::personal(repo, "tabs.land")?.unwrap_or(self.land);
        self.worktree.branch = Self::personal(repo, "tabs.branch")?.or(self.worktree.branch);
        let root = repo.config_paths("tabs.worktreeRoot").pop().filter(|root| !root.as_os_str().is_empty());
        self.worktree.root = root.or(self.worktree.root);
        Ok(self)
    }
}
