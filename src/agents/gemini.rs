//! Describes Gemini CLI.

use serde_json::json;

use super::claude;
use super::description::{Description, Event, FolderList, Hooks, Meaning, edited_file, shell_command};

/// Says how Gemini CLI is recognised, set up and answered.
pub(super) const AGENT: Description = Description {
    name: "gemini",
    programs: &["gemini", "gemini-cli"],
    wrappers: &[],
    hooks: Some(Hooks {
        settings_file: ".gemini/settings.json",
        required_settings: &[],
        events: &[
            Event { name: "SessionStart", matcher: "", seconds: 600, meaning: Meaning::Start },
            Event {
                name: "BeforeTool",
                matcher: "run_shell_command|write_file|replace",
                seconds: 60,
                meaning: Meaning::ToolCall,
            },
            Event { name: "SessionEnd", matcher: "", seconds: 5, meaning: Meaning::End },
        ],
        // Its time limits are in milliseconds.
        entry: |command, seconds| claude::entry(command, seconds * 1_000),
        folders: FolderList::InSettings(["context", "includeDirectories"]),
        tools: &[("run_shell_command", shell_command), ("write_file", edited_file), ("replace", edited_file)],
        folder_at: &["/cwd"],
        tool_folder_at: &["/tool_input/dir_path", "/tool_input/directory"],
        session_at: &["/session_id"],
        project_variable: None,
        environment_file_variable: None,
        denial: |reason| json!({ "decision": "deny", "reason": reason }),
        briefing: claude::briefing,
        note_at_init: None,
    }),
};
