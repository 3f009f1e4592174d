//! Defines what there is to know about a coding agent.

use serde_json::Value;

use super::command_line::CommandLine;
use super::event::{Event, ToolReader};
use super::settings::{SettingsFile, UserSettings};

/// All that `tabs` knows about one coding agent.
pub struct Description {
    /// Its name in `init --agent` and `tabs hook`. The name is stored, so it never changes.
    pub name: &'static str,
    /// The names of its programs and npm packages, in lower case, by which its processes are recognised.
    pub programs: &'static [&'static str],
    /// The names of the programs that it puts around a command. They end with that command, so they own no tab.
    pub wrappers: &'static [&'static str],
    /// How its program goes on in the background, if it does.
    pub daemon: Option<Daemon>,
    /// How it calls hooks. Without this it is known only by its process, and can still own a tab.
    pub hooks: Option<Hooks>,
}

/// A process that outlives an agent's sessions and serves many. It keeps the environment of whoever started it, so
/// neither that nor the processes above it say who is calling.
pub struct Daemon {
    /// The arguments, of which it has one, that tell it from the agent's other processes.
    pub arguments: &'static [&'static str],
    /// It runs the sessions itself. Otherwise it starts a process for each.
    pub is_host: bool,
}

/// How an agent is told of our hooks, what it sends them, and which answers it understands.
pub struct Hooks {
    /// The files that `tabs` adds to. The first is in a tree, and lists the hooks.
    pub settings: &'static [SettingsFile],
    /// Returns the settings that any file with hooks must have.
    pub required_settings: fn() -> Value,
    /// Its settings for all of a user's projects.
    pub user: UserSettings,
    /// The files and folders with instructions for it, from the top of a tree. A tab gets those that git ignores.
    pub instructions: &'static [&'static str],
    /// The events that `tabs` asks to be called for.
    pub events: &'static [Event],
    /// Builds an entry in an event's list from a shell line and a time limit in seconds.
    pub entry: fn(&str, u32) -> Value,
    /// The tools that run commands or change files.
    pub tools: &'static [ToolReader],
    /// The JSON pointers at which a payload may give the agent's folder.
    pub folder_at: &'static [&'static str],
    /// The JSON pointers at which a payload may give the folder of one tool call, from the agent's folder.
    pub tool_folder_at: &'static [&'static str],
    /// The JSON pointers at which a payload may give the id of the conversation.
    pub session_at: &'static [&'static str],
    /// The variable that gives shell commands that id. It is needed only where sessions share a process.
    pub session_variable: Option<&'static str>,
    /// The key under which the `_meta` of an MCP call has that id.
    pub session_in_mcp: Option<&'static str>,
    /// Tells from a payload or the hook's variables whether it is the caller, if it also runs other agents' hooks.
    pub is_calling: Option<fn(&Value) -> bool>,
    /// It also runs inside an editor, whose one process has all its chats.
    pub runs_in_editor: bool,
    /// The process in its terminal can run several sessions at once, and does not say whether a new one replaces the last.
    pub is_own_host: bool,
    /// The variable that names the folder in which the agent was started.
    pub project_variable: Option<&'static str>,
    /// The variable that names a file of `export` lines, which the agent reads before each shell command.
    pub environment_file_variable: Option<&'static str>,
    /// Builds the answer that says why a call is denied. It is exit status 2 that blocks the call.
    pub denial: fn(&str) -> Value,
    /// Builds the answer that gives the model a text, from the event's name, the text and the tab's variables.
    pub context: fn(&str, &str, &Environment) -> Value,
    /// Builds the answer that makes a model which has stopped go on, with this text.
    pub continuation: fn(&str) -> Value,
    /// How its shell differs from the one that it was started in.
    pub shell: Shell,
    /// It has no event after a compaction, so each prompt gets the briefing.
    pub briefs_each_prompt: bool,
    /// The arguments with which it resumes a conversation or makes a worktree.
    pub command_line: CommandLine,
    /// The end of the path of the folder in which it makes worktrees without asking a hook, or `*.` and
    /// the extension of its name.
    pub worktrees_folder: Option<&'static str>,
    /// What `init` tells the user to do next.
    pub note_at_init: Option<&'static str>,
}

/// How the shell that runs an agent's commands differs from the one that the agent was started in.
pub struct Shell {
    /// A `cd` lasts from one command to the next.
    pub keeps_folder: bool,
    /// The tool's parameter that chooses a command's folder.
    pub folder_parameter: Option<&'static str>,
    /// It is a login shell, which may have another `PATH`.
    pub is_login: bool,
    /// What the briefing says about the differences that no setting can safely remove.
    pub advice: &'static [&'static str],
    /// It keeps git from running hooks and the monitor.
    pub git_hooks_off: bool,
    /// It keeps git from running the monitor, whatever it does about hooks.
    pub monitor_off: bool,
}

impl Shell {
    /// Describes a shell that differs in none of these ways.
    pub(super) const PLAIN: Self = Self {
        keeps_folder: true,
        folder_parameter: None,
        is_login: false,
        advice: &[],
        git_hooks_off: false,
        monitor_off: false,
    };
}

/// The variables of a tab, by name.
pub type Environment = [(&'static str, String)];
