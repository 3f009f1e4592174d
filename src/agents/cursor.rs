//! Describes Cursor.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::description::{
    Description, Environment, Event, FolderList, HookEvent, Hooks, Meaning, edited_file, shell_command, text_at,
};

/// Says how Cursor is recognised, set up and answered.
pub(super) const AGENT: Description = Description {
    name: "cursor",
    programs: &["cursor-agent"],
    wrappers: &[],
    hooks: Some(Hooks {
        settings_file: ".cursor/hooks.json",
        required_settings: &[("version", 1)],
        events: &[
            Event { name: "sessionStart", matcher: "", seconds: 600, meaning: Meaning::Start },
            Event { name: "beforeShellExecution", matcher: "", seconds: 60, meaning: Meaning::Custom(shell_line) },
            Event { name: "preToolUse", matcher: "Write|Delete", seconds: 60, meaning: Meaning::ToolCall },
            Event { name: "sessionEnd", matcher: "", seconds: 5, meaning: Meaning::End },
        ],
        entry: |command, seconds| json!({ "command": command, "timeout": seconds }),
        folders: FolderList::Absent,
        tools: &[("Shell", shell_command), ("Write", edited_file), ("Delete", edited_file)],
        folder_at: &["/cwd", "/workspace_roots/0"],
        tool_folder_at: &["/tool_input/working_directory"],
        session_at: &["/session_id", "/conversation_id"],
        project_variable: None,
        environment_file_variable: None,
        denial: |reason| json!({ "permission": "deny", "user_message": reason, "agent_message": reason }),
        briefing,
        note_at_init: None,
    }),
};

fn shell_line(payload: &Value) -> Option<HookEvent> {
    Some(HookEvent::Shell(text_at(payload, "/command")?.to_owned()))
}

fn briefing(text: &str, environment: &Environment) -> Value {
    json!({ "additional_context": text, "env": environment.iter().cloned().collect::<BTreeMap<_, _>>() })
}
