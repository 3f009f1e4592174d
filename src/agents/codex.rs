//! Describes Codex.

use serde_json::Value;

use super::claude;
use super::command_line::CommandLine;
use super::description::{Daemon, Description, FolderList, Hooks, Shell, TomlList};
use super::event::{self, Event, HookEvent, shell_command};

/// Says how Codex is recognised, set up and answered.
pub(super) const AGENT: Description = Description {
    name: "codex",
    programs: &["codex"],
    // Linux cuts the name of a process to 15 bytes.
    wrappers: &["codex-linux-san", "codex-linux-sandbox"],
    daemon: Some(Daemon { arguments: &["app-server", "mcp-server"], is_host: true }),
    hooks: Some(Hooks {
        settings_file: ".codex/hooks.json",
        required_settings: &[],
        events: &[
            Event::new("SessionStart", event::start).waits(600).with_text(),
            Event::new("SubagentStart", |_| Some(HookEvent::SubagentStart)).with_text(),
            Event::new("UserPromptSubmit", |_| Some(HookEvent::Prompt)).with_text(),
            Event::before_tools("PreToolUse", "Bash|apply_patch").with_text(),
            Event::new("PostToolUse", |_| Some(HookEvent::Work)).with_text(),
            Event::new("PermissionRequest", |_| Some(HookEvent::Waiting)),
            Event::new("Stop", event::stop),
            Event::new("Interrupt", |_| Some(HookEvent::Idle)).waits(3),
            Event::new("SessionEnd", |_| Some(HookEvent::End)).waits(3),
        ],
        entry: claude::entry,
        folders: FolderList::InToml(TomlList {
            file: ".codex/config.toml",
            table: "sandbox_workspace_write",
            key: "writable_roots",
        }),
        tools: &[("Bash", shell_command), ("shell", shell_command), ("apply_patch", patched_files)],
        folder_at: &["/cwd"],
        tool_folder_at: &["/tool_input/workdir"],
        session_at: &["/session_id"],
        session_variable: Some("CODEX_SESSION_ID"),
        session_in_mcp: Some("sessionId"),
        signature_at: None,
        runs_in_editor: false,
        project_variable: None,
        environment_file_variable: None,
        denial: claude::denial,
        context: claude::context,
        continuation: claude::continuation,
        shell: Shell { folder_parameter: Some("workdir"), is_login: true, git_hooks_off: false },
        briefs_each_prompt: false,
        command_line: CommandLine {
            resume: &["resume"],
            latest: &["--last"],
            fork: &["fork"],
            worktree: &["--worktree"],
        },
        worktrees_folder: Some(".codex/worktrees"),
        note_at_init: Some("Codex skips hooks until you trust them: run /hooks there"),
    }),
};

fn patched_files(input: &Value) -> Option<HookEvent> {
    const HEADERS: [&str; 4] = ["*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"];
    let lines = input["command"].as_str()?.lines();
    let paths = lines.filter_map(|line| HEADERS.iter().find_map(|header| line.trim_start().strip_prefix(header)));
    Some(HookEvent::Edit(paths.map(|path| path.trim().into()).collect()))
}
