//! Describes Claude Code. Other agents have copied the shapes of its entries and answers.

use serde_json::{Value, json};

use super::description::{
    Description, Environment, Event, FolderList, HookEvent, Hooks, Meaning, edited_file, shell_command, text_at,
};

/// Says how Claude Code is recognised, set up and answered.
pub(super) const AGENT: Description = Description {
    name: "claude",
    programs: &["claude", "claude-code"],
    wrappers: &[],
    hooks: Some(Hooks {
        settings_file: ".claude/settings.local.json",
        required_settings: &[],
        events: &[
            Event { name: "SessionStart", matcher: "", seconds: 600, meaning: Meaning::Start },
            Event {
                name: "PreToolUse",
                matcher: "Bash|Edit|Write|MultiEdit|NotebookEdit",
                seconds: 60,
                meaning: Meaning::ToolCall,
            },
            Event { name: "SessionEnd", matcher: "", seconds: 5, meaning: Meaning::End },
            Event { name: "WorktreeCreate", matcher: "", seconds: 600, meaning: Meaning::Custom(create_worktree) },
            Event { name: "WorktreeRemove", matcher: "", seconds: 600, meaning: Meaning::Custom(remove_worktree) },
        ],
        entry,
        folders: FolderList::InSettings(["permissions", "additionalDirectories"]),
        tools: &[
            ("Bash", shell_command),
            ("Edit", edited_file),
            ("Write", edited_file),
            ("MultiEdit", edited_file),
            ("NotebookEdit", edited_file),
        ],
        folder_at: &["/cwd"],
        tool_folder_at: &[],
        session_at: &["/session_id"],
        project_variable: Some("CLAUDE_PROJECT_DIR"),
        environment_file_variable: Some("CLAUDE_ENV_FILE"),
        denial,
        briefing,
        note_at_init: None,
    }),
};

fn create_worktree(payload: &Value) -> Option<HookEvent> {
    Some(HookEvent::WorktreeCreate(text_at(payload, "/name").unwrap_or_default().to_owned()))
}

fn remove_worktree(payload: &Value) -> Option<HookEvent> {
    Some(HookEvent::WorktreeRemove(text_at(payload, "/worktree_path")?.into()))
}

/// Builds the entry for one hook in the settings file.
pub(super) fn entry(command: &str, timeout: u32) -> Value {
    json!({ "hooks": [{ "type": "command", "command": command, "timeout": timeout }] })
}

/// Builds the answer that stops a tool call.
pub(super) fn denial(reason: &str) -> Value {
    let output =
        json!({ "hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason });
    json!({ "hookSpecificOutput": output })
}

/// Builds the answer that adds text to the context of a new session.
pub(super) fn briefing(text: &str, _: &Environment) -> Value {
    json!({ "hookSpecificOutput": { "hookEventName": "SessionStart", "additionalContext": text } })
}
