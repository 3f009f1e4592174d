//! Describes Codex.

use serde_json::{Value, json};

use super::claude;
use super::command_line::CommandLine;
use super::description::{Daemon, Description, Hooks, Shell};
use super::event::{self, Event, HookEvent, shell_command};
use super::settings::{Needs, OWN_KEY, SettingsFile, UserSettings};

/// Says how Codex is recognised, set up and answered.
pub(super) const AGENT: Description = Description {
    name: "codex",
    programs: &["codex"],
    // Linux cuts the name of a process to 15 bytes.
    wrappers: &["codex-linux-san", "codex-linux-sandbox"],
    daemon: Some(Daemon { arguments: &["app-server", "mcp-server"], is_host: true }),
    hooks: Some(Hooks {
        settings: &[
            SettingsFile::in_tree(".codex/hooks.json", |_| json!({})),
            SettingsFile::in_tree(".codex/config.toml", config),
        ],
        required_settings: || json!({}),
        user: UserSettings {
            folder: ".codex",
            variable: Some("CODEX_HOME"),
            hooks_file: "hooks.json",
            serves_own_worktrees: true,
        },
        instructions: &["AGENTS.md", "AGENTS.override.md", ".agents/skills"],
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
        tools: &[
            ("Bash", shell_command),
            ("shell", shell_command),
            ("apply_patch", |input| event::patch(&input["command"])),
        ],
        folder_at: &["/cwd"],
        tool_folder_at: &["/tool_input/workdir"],
        session_at: &["/session_id"],
        session_variable: Some("CODEX_SESSION_ID"),
        session_in_mcp: Some("sessionId"),
        is_calling: None,
        runs_in_editor: false,
        is_own_host: false,
        project_variable: None,
        environment_file_variable: None,
        denial: claude::denial,
        context: claude::context,
        continuation: claude::continuation,
        shell: Shell { keeps_folder: false, folder_parameter: Some("workdir"), is_login: true, ..Shell::PLAIN },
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

/// A commit needs the whole git folder, and as a writable root that would include git's config and hooks. Only a
/// permission profile can keep those read-only. The roots serve where the user or a flag has chosen another sandbox.
fn config(needs: &Needs) -> Value {
    let roots = [&needs.folders[..], &needs.record_folders].concat();
    let mut config = json!({ "sandbox_workspace_write": { "writable_roots": roots } });
    // A project's profile would override the user's choice.
    let is_chosen = needs.user("/default_permissions").is_some()
        || needs.user("/sandbox_mode").is_some_and(|mode| mode != "workspace-write");
    if !is_chosen {
        config["default_permissions"] = json!(OWN_KEY);
        config["permissions"] = json!({ OWN_KEY: profile(needs) });
    }
    // Only a session in a tab cannot write the shared tree, and needs the server to land.
    if needs.is_tab {
        let mut server = needs.server();
        server["default_tools_approval_mode"] = json!("prompt");
        // A promote may wait for checks for longer than the usual minute.
        server["tool_timeout_sec"] = json!(3_600);
        server["tools"] = needs.safe_tools.iter().map(|tool| (tool, json!({ "approval_mode": "approve" }))).collect();
        config["mcp_servers"] = json!({ OWN_KEY: server });
    }
    config
}

/// A profile ignores what the user has set for `workspace-write`, so that is repeated in it.
fn profile(needs: &Needs) -> Value {
    let users = needs.user("/sandbox_workspace_write/writable_roots").and_then(Value::as_array);
    let ours = needs.folders_and_git().into_iter().chain(&needs.own_git_folders).map(String::as_str);
    let writable = users.into_iter().flatten().filter_map(Value::as_str).chain(ours).map(|path| (path, "write"));
    let paths: Value = writable.chain(needs.read_only.iter().map(|path| (path.as_str(), "read"))).collect();
    let mut profile = json!({ "extends": ":workspace", "filesystem": paths });
    if needs.user("/sandbox_workspace_write/network_access") == Some(&json!(true)) {
        profile["network"] = json!({ "enabled": true });
    }
    profile
}
