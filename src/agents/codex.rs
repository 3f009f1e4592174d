//! Describes Codex.

use serde_json::Value;

use super::claude;
use super::description::{Description, Event, FolderList, HookEvent, Hooks, Meaning, TomlList, shell_command};

/// Says how Codex is recognised, set up and answered.
pub(super) const AGENT: Description = Description {
    name: "codex",
    programs: &["codex"],
    // Linux cuts the name of a process to 15 bytes.
    wrappers: &["codex-linux-san", "codex-linux-sandbox"],
    hooks: Some(Hooks {
        settings_file: ".codex/hooks.json",
        required_settings: &[],
        events: &[
            Event { name: "SessionStart", matcher: "", seconds: 600, meaning: Meaning::Start },
            Event { name: "PreToolUse", matcher: "Bash|apply_patch", seconds: 60, meaning: Meaning::ToolCall },
            Event { name: "SessionEnd", matcher: "", seconds: 3, meaning: Meaning::End },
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
        project_variable: None,
        environment_file_variable: None,
        denial: claude::denial,
        briefing: claude::briefing,
        note_at_init: Some("Codex skips hooks until you trust them: run /hooks there"),
    }),
};

fn patched_files(input: &Value) -> Option<HookEvent> {
    const HEADERS: [&str; 4] = ["*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"];
    let lines = input["command"].as_str()?.lines();
    let paths = lines.filter_map(|line| HEADERS.iter().find_map(|header| line.strip_prefix(header)));
    Some(HookEvent::Edit(paths.map(|path| path.trim().into()).collect()))
}
