//! Defines what there is to know about a coding agent, and the parts that several agents have in common.

use std::path::PathBuf;

use serde_json::Value;

use crate::util::text;

/// All that `tabs` knows about one coding agent.
pub struct Description {
    /// Its name in `init --agent` and `tabs hook`. The name is stored, so it never changes.
    pub name: &'static str,
    /// The names of its programs and npm packages, in lower case, by which its processes are recognised.
    pub programs: &'static [&'static str],
    /// The names of the programs that it puts around a command. They end with that command, so they own no tab.
    pub wrappers: &'static [&'static str],
    /// How it calls hooks. Without this it is known only by its process, and can still own a tab.
    pub hooks: Option<Hooks>,
}

/// How an agent is told of our hooks, what it sends them, and which answers it understands.
pub struct Hooks {
    /// The JSON file that lists its hooks. It must lie one folder below the top of the tree.
    pub settings_file: &'static str,
    /// The numbers that the top level of that file must have, unless the user has set them.
    pub required_settings: &'static [(&'static str, u32)],
    /// The events that `tabs` asks to be called for.
    pub events: &'static [Event],
    /// Builds an entry in an event's list from a shell line and a time limit in seconds.
    pub entry: fn(&str, u32) -> Value,
    /// Where it lists the folders that it may write besides its own.
    pub folders: FolderList,
    /// The tools that run commands or change files.
    pub tools: &'static [ToolReader],
    /// The JSON pointers at which a payload may give the agent's folder.
    pub folder_at: &'static [&'static str],
    /// The JSON pointers at which a payload may give the folder of one tool call, from the agent's folder.
    pub tool_folder_at: &'static [&'static str],
    /// The JSON pointers at which a payload may give the id of the conversation.
    pub session_at: &'static [&'static str],
    /// The variable that names the folder in which the agent was started.
    pub project_variable: Option<&'static str>,
    /// The variable that names a file of `export` lines, which the agent reads before each shell command.
    pub environment_file_variable: Option<&'static str>,
    /// Builds the answer that says why a call is denied. It is exit status 2 that blocks the call.
    pub denial: fn(&str) -> Value,
    /// Builds the answer at the start of a session from the tab's rules and its variables.
    pub briefing: fn(&str, &Environment) -> Value,
    /// What `init` tells the user to do next.
    pub note_at_init: Option<&'static str>,
}

/// The variables of a tab, by name.
pub type Environment = [(&'static str, String)];

/// Where an agent lists the folders that it may write besides its own.
pub enum FolderList {
    /// It has no such list.
    Absent,
    /// The list is under these two keys of its settings file.
    InSettings([&'static str; 2]),
    /// The list is in a TOML file of its own.
    InToml(TomlList),
}

/// The place of a list of strings in a TOML file.
pub struct TomlList {
    /// The file, which must lie one folder below the top of the tree.
    pub file: &'static str,
    pub table: &'static str,
    pub key: &'static str,
}

/// An event for which an agent calls our hook.
pub struct Event {
    /// Its name in the settings and, in any letter case, in a payload.
    pub name: &'static str,
    /// The pattern for the tools that it is about, or nothing if it is about no tool.
    pub matcher: &'static str,
    /// How long the agent waits for the hook.
    pub seconds: u32,
    pub meaning: Meaning,
}

/// What an event means to `tabs`.
pub enum Meaning {
    /// A session starts.
    Start,
    /// A session ends.
    End,
    /// The tool in `tool_name` is about to be called with `tool_input`.
    ToolCall,
    /// This function tells from the payload what is happening.
    Custom(fn(&Value) -> Option<HookEvent>),
}

/// A tool's name, and the function that tells from its input what it is about to do.
pub type ToolReader = (&'static str, fn(&Value) -> Option<HookEvent>);

/// What an agent is doing when it calls a hook.
pub enum HookEvent {
    /// It starts a session.
    Start,
    /// It is about to run this shell line.
    Shell(String),
    /// It is about to change these files.
    Edit(Vec<PathBuf>),
    /// It ends a session.
    End,
    /// It asks for a worktree with this name.
    WorktreeCreate(String),
    /// It asks for this worktree to be removed.
    WorktreeRemove(PathBuf),
    /// It does something that `tabs` has no view on.
    Other,
}

/// Returns the text at a JSON pointer, unless it is missing or empty.
pub fn text_at<'a>(payload: &'a Value, pointer: &str) -> Option<&'a str> {
    payload.pointer(pointer)?.as_str().filter(|text| !text.is_empty())
}

/// Reads the input of a tool that runs a command, which is given as one line or as a list of words.
pub(super) fn shell_command(input: &Value) -> Option<HookEvent> {
    Some(HookEvent::Shell(match &input["command"] {
        Value::Array(words) => text::shell_line(&words.iter().filter_map(Value::as_str).collect::<Vec<_>>()),
        line => line.as_str()?.to_owned(),
    }))
}

/// Reads the input of a tool that changes one file.
pub(super) fn edited_file(input: &Value) -> Option<HookEvent> {
    let path = ["file_path", "notebook_path", "path"].iter().find_map(|key| input[key].as_str())?;
    Some(HookEvent::Edit(vec![path.into()]))
}
