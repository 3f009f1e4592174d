//! Describes Cursor.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::command_line::CommandLine;
use super::description::{Description, Environment, Hooks, Shell};
use super::event::{self, Event, HookEvent, edited_file, shell_command};
use super::settings::{SettingsFile, UserSettings};

/// Says how Cursor is recognised, set up and answered.
pub(super) const AGENT: Description = Description {
    name: "cursor",
    programs: &["cursor-agent"],
    wrappers: &[],
    daemon: None,
    hooks: Some(Hooks {
        settings: &[SettingsFile::in_tree(".cursor/hooks.json", |_| json!({}))],
        required_settings: || json!({ "version": 1 }),
        user: UserSettings { folder: ".cursor", variable: None, hooks_file: "hooks.json", serves_own_worktrees: false },
        instructions: &[".cursorrules", ".cursor/rules"],
        events: &[
            Event::new("sessionStart", event::start).waits(600).with_text(),
            Event::new("beforeSubmitPrompt", |_| Some(HookEvent::Prompt)),
            Event::new("beforeShellExecution", shell_command),
            Event::before_tools("preToolUse", "Write|Delete"),
            Event::new("postToolUse", |_| Some(HookEvent::Work)).with_text(),
            Event::new("stop", stop),
            Event::new("sessionEnd", |_| Some(HookEvent::End)).waits(5),
        ],
        entry: |command, seconds| json!({ "command": command, "timeout": seconds }),
        tools: &[("Shell", shell_command), ("Write", edited_file), ("Delete", edited_file)],
        folder_at: &["/cwd", "/workspace_roots/0"],
        tool_folder_at: &["/tool_input/working_directory"],
        session_at: &["/session_id", "/conversation_id"],
        session_variable: None,
        session_in_mcp: None,
        is_calling: Some(|payload| payload.get("cursor_version").is_some()),
        runs_in_editor: true,
        is_own_host: false,
        project_variable: None,
        environment_file_variable: None,
        denial: |reason| json!({ "permission": "deny", "user_message": reason, "agent_message": reason }),
        context,
        continuation: |text| json!({ "followup_message": text }),
        shell: Shell::PLAIN,
        briefs_each_prompt: false,
        command_line: CommandLine { resume: &["--resume"], latest: &["--continue"], ..CommandLine::NONE },
        worktrees_folder: Some(".cursor/worktrees"),
        note_at_init: None,
    }),
};

/// Only a turn that the model ended by itself, and no hook has prolonged, may be made to go on.
fn stop(payload: &Value) -> Option<HookEvent> {
    let is_repeat = payload["loop_count"].as_u64().is_some_and(|count| count > 0);
    Some(if payload["status"] == "completed" { HookEvent::Stop { is_repeat } } else { HookEvent::Idle })
}

fn context(_event: &str, text: &str, environment: &Environment) -> Value {
    let mut answer = json!({ "additional_context": text });
    if !environment.is_empty() {
        answer["env"] = json!(environment.iter().cloned().collect::<BTreeMap<_, _>>());
    }
    answer
}
