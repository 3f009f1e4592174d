//! Describes GitHub Copilot CLI.

use serde_json::{Value, json};

use super::claude;
use super::command_line::CommandLine;
use super::description::{Description, Hooks, Shell};
use super::event::{self, Event, HookEvent, StartCause, edited_file, shell_command, text_at};
use super::settings::{OWN_KEY, SettingsFile, UserSettings};

/// It sets this variable for hooks, and not for what its shell starts.
const PROJECT_VARIABLE: &str = "COPILOT_PROJECT_DIR";

/// Says how Copilot CLI is recognised, set up and answered. It takes no permissions from a repository's files.
pub(super) const AGENT: Description = Description {
    name: "copilot",
    programs: &["copilot"],
    wrappers: &[],
    daemon: None,
    hooks: Some(Hooks {
        settings: &[
            SettingsFile::in_tree(".github/copilot/settings.local.json", |_| json!({})),
            SettingsFile::in_tree(".github/mcp.json", |needs| json!({ "mcpServers": { OWN_KEY: needs.server() } })),
        ],
        required_settings: || json!({}),
        user: UserSettings {
            folder: ".copilot",
            variable: Some("COPILOT_HOME"),
            hooks_file: "settings.json",
            serves_own_worktrees: true,
        },
        instructions: &["AGENTS.md", ".github/copilot-instructions.md", ".github/instructions"],
        // Names that start in lower case would get payloads of another shape.
        events: &[
            Event::new("SessionStart", start).waits(600).with_text(),
            Event {
                nameless_at: Some("/agentName"),
                ..Event::new("SubagentStart", |_| Some(HookEvent::SubagentStart)).with_text()
            },
            Event::new("UserPromptSubmit", |_| Some(HookEvent::Prompt)).waits(600).with_text(),
            Event::before_tools("PreToolUse", "Bash|Edit|Write|tabs-.*").with_text(),
            Event::new("PostToolUse", |_| Some(HookEvent::Work)).with_text(),
            Event::new("Notification", notification),
            Event::new("PreCompact", |payload| is_main(payload).then_some(HookEvent::Compaction)),
            Event::new("Stop", |payload| event::stop(payload).filter(|_| is_main(payload))),
            Event::new("SessionEnd", |_| Some(HookEvent::End)).waits(5),
        ],
        entry: claude::entry,
        tools: &[
            ("Bash", shell_command),
            ("Write", edited_file),
            // With some models the whole input is a patch.
            ("Edit", |input| event::patch(input).or_else(|| edited_file(input))),
            ("tabs-*", |input| event::own_tool(input, |input| json!({ "modifiedArgs": input }))),
        ],
        folder_at: &["/cwd"],
        tool_folder_at: &[],
        // A subagent has a `session_id` of its own.
        session_at: &["/parent_agent_id", "/session_id", "/sessionId"],
        session_variable: Some("COPILOT_AGENT_SESSION_ID"),
        session_in_mcp: None,
        is_calling: Some(|_| std::env::var_os(PROJECT_VARIABLE).is_some()),
        runs_in_editor: false,
        is_own_host: true,
        project_variable: Some(PROJECT_VARIABLE),
        environment_file_variable: None,
        denial: |reason| json!({ "permissionDecision": "deny", "permissionDecisionReason": reason }),
        context: |_, text, _| json!({ "additionalContext": text }),
        continuation: claude::continuation,
        shell: Shell { keeps_folder: false, monitor_off: true, ..Shell::PLAIN },
        briefs_each_prompt: false,
        command_line: CommandLine {
            resume: &["--resume", "-r"],
            latest: &["--continue"],
            worktree: &["--worktree", "-w"],
            ..CommandLine::NONE
        },
        worktrees_folder: Some("*.worktrees"),
        note_at_init: Some(
            "Copilot CLI asks before each `tabs` command: do not approve them all at once, since that includes `tabs run`",
        ),
    }),
};

fn start(payload: &Value) -> Option<HookEvent> {
    Some(HookEvent::Start(text_at(payload, "/initial_prompt").map_or(StartCause::Launch, |_| StartCause::Prompt)))
}

fn is_main(payload: &Value) -> bool {
    text_at(payload, "/agent_id").is_none()
}

/// Its `PermissionRequest` also comes for calls that need no permission.
fn notification(payload: &Value) -> Option<HookEvent> {
    (payload["notification_type"] == "permission_prompt").then_some(HookEvent::Waiting)
}
