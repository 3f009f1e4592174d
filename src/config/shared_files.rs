//! How files merge, and which other repositories and folders tabs share.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Glob;
use crate::git::{self, RepoPath};
use crate::os::files;
use crate::util::text;

/// A `[[merge]]` entry.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MergeRule {
    pub paths: Vec<MergeGlob>,
    pub strategy: Strategy,
}

/// A glob that may start like the path of a `[[folder]]`.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct MergeGlob(pub Glob);

impl TryFrom<String> for MergeGlob {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Glob::anywhere(&git::path_argument(text.trim().as_ref())).map(Self)
    }
}

/// Says how a file merges that both sides have changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", rename_all = "snake_case")]
pub enum Strategy {
    Append,
    Keys,
    Newest,
    Git,
}

impl TryFrom<String> for Strategy {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let is_meant = |strategy: &Self| strategy.to_string() == text::fold(text.trim());
        let found = [Self::Append, Self::Keys, Self::Newest, Self::Git].into_iter().find(is_meant);
        found.ok_or_else(|| format!("{text:?} is no strategy; use \"append\", \"keys\", \"newest\" or \"git\""))
    }
}

impl fmt::Display for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// A `[[repo]]` or `[[folder]]` entry.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OtherPlace {
    pub path: OuterPath,
}

/// A path as the config has it. It may be absolute, start with `~/`, or count from the shared tree.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct OuterPath(String);

impl OuterPath {
    /// Returns the absolute path that it names. No link is followed.
    pub fn seen_from(&self, shared_root: &Path) -> PathBuf {
        files::normalize(&shared_root.join(files::expand_home(self.0.as_ref())))
    }

    /// Returns a path below it in the form that a [`MergeGlob`] matches.
    pub fn join(&self, below: &RepoPath) -> RepoPath {
        let parts = self.0.split('/').filter(|part| !matches!(*part, "." | ".."));
        parts.fold(RepoPath::default(), |path, part| path.join(part)).join(below)
    }
}

impl TryFrom<String> for OuterPath {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let path = text.trim().trim_end_matches('/');
        if path.is_empty() { Err("name a folder, as in \"../lib\" or \"~/notes\"") } else { Ok(Self(path.to_owned())) }
    }
}

impl fmt::Display for OuterPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
