//! Describes Claude Code. Other agents have copied the shapes of its entries and answers.

use serde_json::{Value, json};

use super::command_line::CommandLine;
use super::description::{Daemon, Description, Environment, Hooks, Shell};
use super::event::{self, Event, HookEvent, edited_file, powershell_command, shell_command, text_at};
use super::settings::{Needs, OWN_KEY, SettingsFile, UserSettings};

/// Says how Claude Code is recognised, set up and answered.
pub(super) const AGENT: Description = Description {
    name: "claude",
    programs: &["claude", "claude-code"],
    wrappers: &[],
    daemon: Some(Daemon { arguments: &["daemon", "--bg-pty-host"], is_host: false }),
    hooks: Some(Hooks {
        settings: &[
            SettingsFile::in_tree(".claude/settings.local.json", settings),
            // It looks for this file in the folders above too, where it cannot be in the way of a tracked one.
            SettingsFile {
                path: ".mcp.json",
                is_above_tabs: true,
                plugin: None,
                content: |needs| json!({ "mcpServers": { OWN_KEY: needs.server() } }),
            },
        ],
        required_settings: || json!({}),
        user: UserSettings {
            folder: ".claude",
            variable: Some("CLAUDE_CONFIG_DIR"),
            hooks_file: "settings.json",
            serves_own_worktrees: false,
        },
        instructions: &[
            "CLAUDE.md",
            "CLAUDE.local.md",
            ".claude/CLAUDE.md",
            ".claude/rules",
            ".claude/commands",
            ".claude/agents",
            ".claude/skills",
        ],
        events: &[
            Event::new("SessionStart", event::start).waits(600).with_text(),
            Event::new("SubagentStart", |_| Some(HookEvent::SubagentStart)).with_text(),
            Event::new("UserPromptSubmit", |_| Some(HookEvent::Prompt)).with_text(),
            Event::before_tools("PreToolUse", "Bash|PowerShell|Monitor|Edit|Write|MultiEdit|NotebookEdit").with_text(),
            Event::new("PostToolUse", |_| Some(HookEvent::Work)).with_text(),
            Event::new("PostToolUseFailure", |_| Some(HookEvent::Work)).with_text(),
            Event::new("PermissionRequest", |_| Some(HookEvent::Waiting)),
            // A turn that a person interrupts ends with no `Stop`.
            Event { matcher: "idle_prompt", ..Event::new("Notification", notification) },
            Event::new("Stop", event::stop),
            Event::new("SessionEnd", |_| Some(HookEvent::End)).waits(5),
            Event { replaces_default: true, ..Event::new("WorktreeCreate", create_worktree).waits(600) },
            Event { replaces_default: true, ..Event::new("WorktreeRemove", remove_worktree).waits(600) },
        ],
        entry,
        tools: &[
            ("Bash", shell_command),
            ("Monitor", shell_command),
            ("PowerShell", powershell_command),
            ("Edit", edited_file),
            ("Write", edited_file),
            ("MultiEdit", edited_file),
            ("NotebookEdit", edited_file),
        ],
        folder_at: &["/cwd"],
        tool_folder_at: &[],
        session_at: &["/session_id"],
        session_variable: None,
        session_in_mcp: None,
        is_calling: None,
        runs_in_editor: false,
        is_own_host: false,
        project_variable: Some("CLAUDE_PROJECT_DIR"),
        environment_file_variable: Some("CLAUDE_ENV_FILE"),
        denial,
        context,
        continuation,
        shell: Shell {
            advice: &["If a sandbox keeps git from writing, call EnterWorktree with your folder as its `path`."],
            ..Shell::PLAIN
        },
        briefs_each_prompt: false,
        command_line: CommandLine {
            resume: &["--resume", "-r"],
            latest: &["--continue", "-c"],
            fork: &["--fork-session"],
            worktree: &["--worktree", "-w"],
        },
        worktrees_folder: None,
        note_at_init: None,
    }),
};

/// Its sandbox takes its writable folders from this list too, and by itself keeps git's config and hooks read-only.
fn settings(needs: &Needs) -> Value {
    let commands = needs.safe_commands.iter().map(|start| format!("Bash({start}:*)"));
    let lines = needs.safe_lines.iter().map(|line| format!("Bash({line})"));
    let tools = needs.safe_tools.iter().map(|tool| format!("mcp__{OWN_KEY}__{tool}"));
    json!({
        "permissions": {
            "additionalDirectories": needs.folders_and_git(),
            "allow": commands.chain(lines).chain(tools).collect::<Vec<_>>(),
        },
        "enabledMcpjsonServers": [OWN_KEY],
        // A path with one slash in front would count from this file.
        "sandbox": { "filesystem": { "denyWrite": needs.ours_read_only.iter().map(|path| format!("/{path}")).collect::<Vec<_>>() } },
    })
}

fn notification(payload: &Value) -> Option<HookEvent> {
    Some(if payload["notification_type"] == "permission_prompt" { HookEvent::Waiting } else { HookEvent::Idle })
}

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

/// Builds the answer that gives the model a text.
pub(super) fn context(event: &str, text: &str, _: &Environment) -> Value {
    json!({ "hookSpecificOutput": { "hookEventName": event, "additionalContext": text } })
}

/// Builds the answer that makes a model which has stopped go on.
pub(super) fn continuation(text: &str) -> Value {
    json!({ "decision": "block", "reason": text })
}
