//! Defines the events for which agents call hooks, and reads the parts of payloads that several agents have in common.

use std::path::PathBuf;

use serde_json::{Map, Value};

use crate::os::Pid;
use crate::util::text;

/// An event for which an agent calls our hook.
pub struct Event {
    /// Its name in the settings and, in any letter case, in a payload.
    pub name: &'static str,
    /// The JSON pointer of a value by which its payload is known, if that has no name in it.
    pub nameless_at: Option<&'static str>,
    /// The pattern for the tools that it is about, or nothing if it is about all or none.
    pub matcher: &'static str,
    /// How long the agent waits for the hook.
    pub seconds: u32,
    /// Tells from the payload what is happening. Without this it is a call of `tool_name` with `tool_input`.
    pub read: Option<EventReader>,
    /// Tells from the payload whether a text in the answer reaches the model.
    pub takes_text: fn(&Value) -> bool,
    /// A hook for it takes the place of what the agent would do, so it must not be set for all projects.
    pub replaces_default: bool,
}

impl Event {
    /// Describes an event that is about no tool in particular, and takes no text.
    pub(super) const fn new(name: &'static str, read: EventReader) -> Self {
        Self {
            name,
            nameless_at: None,
            matcher: "",
            seconds: 60,
            read: Some(read),
            takes_text: |_| false,
            replaces_default: false,
        }
    }

    /// Describes the event before a call of the tools that match.
    pub(super) const fn before_tools(name: &'static str, matcher: &'static str) -> Self {
        Self { matcher, read: None, ..Self::new(name, |_| None) }
    }

    /// Sets how long the agent waits for the hook.
    pub(super) const fn waits(self, seconds: u32) -> Self {
        Self { seconds, ..self }
    }

    /// Says that a text in the answer reaches the model.
    pub(super) const fn with_text(self) -> Self {
        Self { takes_text: |_| true, ..self }
    }
}

/// A function that tells from a payload, or from a tool's input, what is happening.
pub type EventReader = fn(&Value) -> Option<HookEvent>;

/// A tool's name, and the function that tells from its input what it is about to do. A `*` at the end of the name stands
/// for any ending.
pub type ToolReader = (&'static str, EventReader);

/// What an agent is doing when it calls a hook.
pub enum HookEvent {
    /// It starts a session, or starts one again.
    Start(StartCause),
    /// It starts a subagent, which knows nothing of its briefing.
    SubagentStart,
    /// It is about to start a subagent with this input, which has a `prompt` and which the answer may replace.
    Delegate { input: Map<String, Value>, replace: fn(Value) -> Value },
    /// It is about to call one of our MCP tools, and the server will not be told from which session.
    OwnTool { input: Map<String, Value>, replace: fn(Value) -> Value },
    /// It shortens its context, which drops the briefing, and no start follows.
    Compaction,
    /// A person has given it a prompt.
    Prompt,
    /// It is about to run this shell line.
    Shell { line: String, is_powershell: bool },
    /// It is about to change these files.
    Edit(Vec<PathBuf>),
    /// It has called a tool, or is about to call one that can do no harm.
    Work,
    /// It has run a command, which may have left processes running.
    Ran(RanCommand),
    /// It waits for a person's permission or answer.
    Waiting,
    /// It is about to end its turn. With `is_repeat`, a hook has already made it go on once.
    Stop { is_repeat: bool },
    /// Its turn has ended, and cannot be made to go on.
    Idle,
    /// It ends a session.
    End,
    /// It asks for a worktree with this name.
    WorktreeCreate(String),
    /// It asks for this worktree to be removed.
    WorktreeRemove(PathBuf),
    /// It does something that `tabs` has no view on.
    Other,
}

/// What an agent tells of a command whose shell had no variable that names the session.
#[derive(Clone, Copy)]
pub struct RanCommand {
    /// The pid of the shell, which led a process group of its own.
    pub shell: Pid,
    /// The variable that the agent sets in all its shells, in every session.
    pub variable: &'static str,
}

/// Why a session starts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StartCause {
    /// It is new, or is resumed.
    Launch,
    /// It has been given its first prompt, so it is at work already.
    Prompt,
    /// It replaces the conversation that its terminal showed.
    Clear,
    /// It goes on with a shorter context, perhaps in the middle of a turn.
    Compaction,
}

/// Returns the text at a JSON pointer, unless it is missing or empty.
pub fn text_at<'a>(payload: &'a Value, pointer: &str) -> Option<&'a str> {
    payload.pointer(pointer)?.as_str().filter(|text| !text.is_empty())
}

/// Reads the start of a session.
pub(super) fn start(payload: &Value) -> Option<HookEvent> {
    Some(HookEvent::Start(match text_at(payload, "/source") {
        Some("clear") => StartCause::Clear,
        Some("compact") => StartCause::Compaction,
        _ => StartCause::Launch,
    }))
}

/// Reads the end of a turn.
pub(super) fn stop(payload: &Value) -> Option<HookEvent> {
    Some(HookEvent::Stop { is_repeat: payload["stop_hook_active"] == true })
}

/// Reads the input of a tool that runs a command, which is given as one line or as a list of words.
pub(super) fn shell_command(input: &Value) -> Option<HookEvent> {
    let line = match &input["command"] {
        Value::Array(words) => text::shell_line(&words.iter().filter_map(Value::as_str).collect::<Vec<_>>()),
        line => line.as_str()?.to_owned(),
    };
    Some(HookEvent::Shell { line, is_powershell: false })
}

/// Reads the input of a tool that runs a line of PowerShell.
pub(super) fn powershell_command(input: &Value) -> Option<HookEvent> {
    Some(HookEvent::Shell { line: input["command"].as_str()?.to_owned(), is_powershell: true })
}

/// Reads the input of a tool that changes one file.
pub(super) fn edited_file(input: &Value) -> Option<HookEvent> {
    let path = ["file_path", "notebook_path", "path"].iter().find_map(|key| input[key].as_str())?;
    Some(HookEvent::Edit(vec![path.into()]))
}

/// Reads a patch in the format of the tool `apply_patch`.
pub(super) fn patch(text: &Value) -> Option<HookEvent> {
    const HEADERS: [&str; 4] = ["*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"];
    let lines = text.as_str()?.lines();
    let paths = lines.filter_map(|line| HEADERS.iter().find_map(|header| line.trim_start().strip_prefix(header)));
    Some(HookEvent::Edit(paths.map(|path| path.trim().into()).collect()))
}

/// Reads the input of one of our MCP tools, unless it names a tab. `replace` builds the answer that changes it.
pub(super) fn own_tool(input: &Value, replace: fn(Value) -> Value) -> Option<HookEvent> {
    input["tab"]
        .is_null()
        .then(|| HookEvent::OwnTool { input: input.as_object().cloned().unwrap_or_default(), replace })
}
