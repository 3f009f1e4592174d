//! Describes the coding agents that `tabs` knows. No other module names one.
//!
//! To add an agent, describe it in a file of its own and add it to [`ALL`]. Setting it up, reading its payloads,
//! answering it and recognising its process all follow from that.

mod claude;
mod codex;
mod command_line;
mod copilot;
mod cursor;
mod description;
mod event;
mod gemini;
mod opencode;
mod settings;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use clap::builder::PossibleValue;
use serde::{Deserialize, Deserializer, Serialize, de};

pub use command_line::Launch;
pub use description::{Daemon, Description, Hooks};
pub use event::{Event, HookEvent, RanCommand, StartCause, text_at};
pub use settings::{Needs, OWN_KEY, SettingsFile};

/// Every agent that `tabs` knows.
pub const ALL: &[Description] = &[
    claude::AGENT,
    codex::AGENT,
    gemini::AGENT,
    cursor::AGENT,
    opencode::AGENT,
    copilot::AGENT,
    without_hooks(&["aider"]),
    without_hooks(&["amp"]),
    without_hooks(&["auggie"]),
    without_hooks(&["cline"]),
    without_hooks(&["crush"]),
    without_hooks(&["droid"]),
    without_hooks(&["goose"]),
    without_hooks(&["kiro-cli"]),
    without_hooks(&["qwen"]),
];

/// Describes an agent that is known only by the names of its programs.
const fn without_hooks(programs: &'static [&'static str]) -> Description {
    Description { name: programs[0], programs, wrappers: &[], daemon: None, hooks: None }
}

/// An agent's own id for a conversation. It is no identity, since two processes can resume the same one.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ConversationId(String);

impl ConversationId {
    /// Takes an id as an agent gave it. One that is absurdly long is cut.
    pub fn new(text: &str) -> Self {
        Self(text.chars().take(200).collect())
    }

    /// Finds the id among a process's variables, where an agent whose sessions share a process has put it.
    pub fn from_variables(variable: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let text = ALL.iter().find_map(|agent| variable(agent.hooks.as_ref()?.session_variable?))?;
        (!text.is_empty()).then(|| Self::new(&text))
    }
}

/// An agent that calls hooks, and so can be set up.
#[derive(Clone, Copy)]
pub struct Agent {
    pub name: &'static str,
    pub hooks: &'static Hooks,
}

impl Agent {
    /// Lists the agents that call hooks.
    pub fn all() -> &'static [Self] {
        static AGENTS: LazyLock<Vec<Agent>> = LazyLock::new(|| {
            ALL.iter().filter_map(|agent| Some(Agent { name: agent.name, hooks: agent.hooks.as_ref()? })).collect()
        });
        &AGENTS
    }

    /// Finds the agent with this name, if it calls hooks.
    pub fn named(name: &str) -> Option<Self> {
        Self::all().iter().copied().find(|agent| agent.name == name)
    }

    /// Tells whether a worktree lies where this agent makes its own.
    pub fn has_made(self, root: &Path) -> bool {
        let is_place = |folder: &Path, place: &str| match place.strip_prefix("*.") {
            Some(extension) => folder.extension().is_some_and(|it| it == extension),
            None => folder.ends_with(place),
        };
        self.hooks.worktrees_folder.is_some_and(|place| root.ancestors().any(|folder| is_place(folder, place)))
    }

    /// Lists this agent's way of calling hooks first, and then those of the others.
    ///
    /// The name in a hook's command does not prove who calls it: Cursor and Copilot CLI also run Claude Code's.
    pub fn possible_callers(self) -> impl Iterator<Item = &'static Hooks> {
        std::iter::once(self.hooks).chain(Self::all().iter().map(|agent| agent.hooks))
    }

    /// Returns the folder in which the calling agent was started, if it says so.
    pub fn project_folder(self) -> Option<PathBuf> {
        self.possible_callers().find_map(|hooks| std::env::var_os(hooks.project_variable?)).map(PathBuf::from)
    }

    /// Returns the file through which the calling agent takes variables for its shell commands, if it has one.
    pub fn environment_file(self) -> Option<PathBuf> {
        self.possible_callers().find_map(|hooks| std::env::var_os(hooks.environment_file_variable?)).map(PathBuf::from)
    }
}

impl fmt::Display for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl<'de> Deserialize<'de> for Agent {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        clap::ValueEnum::from_str(&String::deserialize(deserializer)?, true).map_err(de::Error::custom)
    }
}

impl clap::ValueEnum for Agent {
    fn value_variants<'a>() -> &'a [Self] {
        Self::all()
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.name))
    }
}
