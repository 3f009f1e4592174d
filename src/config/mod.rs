//! `.tabs.toml`, read from the top of the shared tree.

mod parse;

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;

use crate::git::{Branch, RepoPath};
use crate::name::SequenceName;
use crate::time::Span;

pub const FILE: &str = ".tabs.toml";

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub shared_branch: Option<Branch>,
    pub worktree: WorktreeConfig,
    pub steps: BTreeMap<SequenceName, SequenceConfig>,
    pub guard: GuardConfig,
    pub snapshot: SnapshotConfig,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GuardConfig {
    pub mode: GuardMode,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum GuardMode {
    /// While any tab is not dead.
    #[default]
    Live,
    Always,
    Off,
}

impl TryFrom<String> for GuardMode {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match crate::text::fold(text.trim()).as_str() {
            "live" => Ok(Self::Live),
            "always" => Ok(Self::Always),
            "off" => Ok(Self::Off),
            _ => Err(format!("{text:?} is no guard mode; use \"live\", \"always\" or \"off\"")),
        }
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WorktreeConfig {
    /// Holds the worktrees; relative to the shared tree.
    pub root: Option<PathBuf>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SequenceConfig {
    pub pattern: Option<Pattern>,
    pub counter_file: Option<PathBuf>,
    pub files: Option<Glob>,
    pub max_gap: u64,
}

impl Default for SequenceConfig {
    fn default() -> Self {
        Self { pattern: None, counter_file: None, files: None, max_gap: 500 }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SnapshotConfig {
    pub max_file_mb: u64,
    pub max_ignored_file_mb: u64,
    pub keep: std::num::NonZeroUsize,
    pub max_age: Span,
}

impl Default for SnapshotConfig {
    fn default() -> Self {
        let keep = std::num::NonZeroUsize::MIN.saturating_add(99);
        Self { max_file_mb: 100, max_ignored_file_mb: 1, keep, max_age: Span::days(30) }
    }
}

/// A regular expression, blind to letter case, with a group to capture.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(pub regex_lite::Regex);

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        use unicode_normalization::UnicodeNormalization;
        let plain: String = text.nfkc().collect();
        match regex_lite::RegexBuilder::new(&plain).case_insensitive(true).build() {
            Ok(regex) if regex.captures_len() > 1 => Ok(Self(regex)),
            Ok(_) => Err("the pattern needs a group around the number, as in '^ADR-(\\d+)'".to_owned()),
            Err(cause) => Err(format!("not a regular expression: {cause}")),
        }
    }
}

/// Paths from the top of the repository. A folder stands for everything in it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Glob(String);

impl Glob {
    pub fn matches(&self, path: &RepoPath) -> bool {
        std::iter::once(path.clone()).chain(path.parents()).any(|path| crate::git::glob_matches(&self.0, &path))
            || path.is_under(&self.0.as_str().into())
    }

    /// The leading folders that hold no wildcard.
    pub fn fixed_part(&self) -> RepoPath {
        let fixed = self.0.split('/').take_while(|part| !part.contains(['*', '?', '[', '\\']));
        fixed.collect::<Vec<&str>>().join("/").into()
    }
}

impl TryFrom<String> for Glob {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let parts: Vec<&str> = text.trim().split('/').filter(|part| !matches!(*part, "" | ".")).collect();
        if parts.is_empty() || parts.contains(&"..") {
            return Err(format!("{text:?} names no path inside the repository; write it like docs/adr/*.md"));
        }
        Ok(Self(parts.join("/")))
    }
}

impl std::fmt::Display for Glob {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl Config {
    pub fn sequence(&self, name: &SequenceName) -> SequenceConfig {
        self.steps.get(name).cloned().unwrap_or_default()
    }

    /// The default sequence and every configured one.
    pub fn sequences(&self) -> std::collections::BTreeSet<SequenceName> {
        self.steps.keys().cloned().chain([SequenceName::default()]).collect()
    }
}
