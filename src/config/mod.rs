//! `.tabs.toml`, read from the top of the shared tree, and the keys of git's config that win over it.

mod branches;
mod commands;
mod parse;
mod patterns;
mod personal;
mod remote;
mod shared_files;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use serde::Deserialize;

pub use branches::{BranchTemplate, Land};
pub use commands::{Check, Generated};
pub use patterns::{Glob, OutputPattern, Pattern};
pub use personal::GuardScope;
pub use remote::RemoteConfig;
pub use shared_files::{MergeRule, OtherPlace, OuterPath, Strategy};

use crate::git::{Branch, RepoPath};
use crate::store::name::{ProfileName, SequenceName, SlotName};
use crate::util::time::Span;

/// The name of the config file.
pub const FILE: &str = ".tabs.toml";

/// All the settings in `.tabs.toml`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub shared_branch: Option<Branch>,
    pub land: Land,
    pub worktree: WorktreeConfig,
    pub steps: BTreeMap<SequenceName, SequenceConfig>,
    pub guard: GuardConfig,
    pub snapshot: SnapshotConfig,
    pub run: RunConfig,
    /// How many jobs may have each slot at once.
    pub slots: BTreeMap<SlotName, NonZeroUsize>,
    pub gc: GcConfig,
    pub check: Vec<Check>,
    pub generated: Vec<Generated>,
    pub merge: Vec<MergeRule>,
    pub repo: Vec<OtherPlace>,
    pub folder: Vec<OtherPlace>,
    pub push: PushConfig,
    pub remote: Option<RemoteConfig>,
}

/// The `[push]` section, for exchanging the shared branch with a remote.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PushConfig {
    /// The time limit for each fetch and each push.
    pub timeout: Option<Span>,
}

/// The `[run]` section: default limits for supervised commands.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RunConfig {
    pub timeout: Option<Span>,
    pub stall: Option<Span>,
    pub grace: Option<Span>,
    pub patterns: OutputPatterns,
    pub profiles: BTreeMap<ProfileName, Profile>,
}

/// A `[run.profiles.NAME]` section, or the same choices as flags.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    pub timeout: Option<Span>,
    pub stall: Option<Span>,
    pub grace: Option<Span>,
    pub slot: Option<SlotName>,
}

/// The patterns that show in a command's output why it gave up. A list given here replaces the built-in one.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OutputPatterns {
    pub usage_limit: Option<Vec<OutputPattern>>,
    pub cli_timeout: Option<Vec<OutputPattern>>,
    pub early_error: Option<Vec<OutputPattern>>,
}

/// The `[gc]` section, for cleaning up after dead tabs.
#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GcConfig {
    /// How long the automatic cleanup leaves a dead tab's folders.
    pub after: Span,
}

impl Default for GcConfig {
    fn default() -> Self {
        Self { after: Span::days(1) }
    }
}

/// The `[guard]` section.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GuardConfig {
    pub mode: GuardMode,
}

/// When the guard protects the shared tree.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum GuardMode {
    /// It does so while any tab is alive, or may be.
    #[default]
    Live,
    Always,
    Off,
}

impl TryFrom<String> for GuardMode {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match crate::util::text::fold(text.trim()).as_str() {
            "live" => Ok(Self::Live),
            "always" => Ok(Self::Always),
            "off" => Ok(Self::Off),
            _ => Err(format!("{text:?} is no guard mode; use \"live\", \"always\" or \"off\"")),
        }
    }
}

/// The `[worktree]` section: where tabs' worktrees go, and how they are set up.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WorktreeConfig {
    /// The folder that holds the worktrees, relative to the shared tree.
    pub root: Option<PathBuf>,
    pub branch: Option<BranchTemplate>,
    /// These install dependencies, and may run in a spare.
    pub prepare: Vec<String>,
    pub setup: Vec<String>,
    pub teardown: Vec<String>,
    pub spares: Spares,
}

/// How many worktrees to keep ready.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(from = "u32")]
pub struct Spares(pub u8);

impl Default for Spares {
    fn default() -> Self {
        Self(1)
    }
}

impl From<u32> for Spares {
    /// Caps the count at 16, since each spare is a whole checkout and they are made at once.
    fn from(count: u32) -> Self {
        Self(count.min(16) as u8)
    }
}

/// A `[steps.NAME]` section: where the numbers of one sequence are found.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SequenceConfig {
    pub pattern: Option<Pattern>,
    pub counter_file: Option<PathBuf>,
    /// Each landing brings the counter file up to date.
    pub update_counter: bool,
    pub files: Option<Glob>,
    pub max_gap: u64,
}

impl Default for SequenceConfig {
    fn default() -> Self {
        Self { pattern: None, counter_file: None, update_counter: false, files: None, max_gap: 500 }
    }
}

/// The `[snapshot]` section: how large a saved file may be, and how long snapshots are kept.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SnapshotConfig {
    pub max_file_mb: u64,
    pub max_ignored_file_mb: u64,
    pub max_total_mb: u64,
    pub keep: NonZeroUsize,
    pub max_age: Span,
}

impl Default for SnapshotConfig {
    fn default() -> Self {
        let keep = NonZeroUsize::MIN.saturating_add(99);
        Self { max_file_mb: 100, max_ignored_file_mb: 1, max_total_mb: 2048, keep, max_age: Span::days(30) }
    }
}

impl Config {
    /// Returns the strategy of the last `[[merge]]` entry that matches one of a file's names.
    pub fn strategy(&self, names: &[&RepoPath]) -> Strategy {
        let matches = |rule: &&MergeRule| rule.paths.iter().any(|glob| names.iter().any(|name| glob.0.matches(name)));
        self.merge.iter().rfind(matches).map_or(Strategy::Git, |rule| rule.strategy)
    }

    /// Returns a sequence's settings, or the defaults if it has no section.
    pub fn sequence(&self, name: &SequenceName) -> SequenceConfig {
        self.steps.get(name).cloned().unwrap_or_default()
    }

    /// Lists the default sequence and every configured one.
    pub fn sequences(&self) -> std::collections::BTreeSet<SequenceName> {
        self.steps.keys().cloned().chain([SequenceName::default()]).collect()
    }
}
