//! Describes OpenCode. Its events and answers are those of our own plugin, `opencode.js`.

use serde_json::{Value, json};

use super::command_line::CommandLine;
use super::description::{Daemon, Description, Hooks, Shell};
use super::event::{self, Event, HookEvent, StartCause, shell_command, text_at};
use super::settings::{Needs, OWN_KEY, SettingsFile, UserSettings};

/// Says how OpenCode is recognised, set up and answered.
pub(super) const AGENT: Description = Description {
    name: "opencode",
    programs: &["opencode"],
    wrappers: &[],
    daemon: Some(Daemon { arguments: &["serve", "web", "acp"], is_host: true }),
    hooks: Some(Hooks {
        settings: &[SettingsFile {
            plugin: Some(include_str!("opencode.js")),
            ..SettingsFile::in_tree(".opencode/plugins/tabs.js", settings)
        }],
        required_settings: || json!({}),
        user: UserSettings {
            folder: ".config/opencode",
            variable: None,
            hooks_file: "plugins/tabs.js",
            serves_own_worktrees: false,
        },
        instructions: &["AGENTS.md", ".opencode/agents", ".opencode/commands", ".opencode/skills"],
        events: &[
            Event::new("SessionStart", |_| Some(HookEvent::Start(StartCause::Prompt))).waits(600).with_text(),
            Event::new("SubagentStart", |_| Some(HookEvent::SubagentStart)).with_text(),
            Event::new("UserPromptSubmit", |_| Some(HookEvent::Prompt)).waits(600).with_text(),
            Event::before_tools("PreToolUse", "bash|write|edit|apply_patch|tabs_.*"),
            Event::new("PostToolUse", |_| Some(HookEvent::Work)).with_text(),
            Event::new("PermissionRequest", |_| Some(HookEvent::Waiting)),
            Event::new("PostCompact", |_| Some(HookEvent::Compaction)),
            Event::new("Stop", event::stop),
            Event::new("Interrupt", |_| Some(HookEvent::Idle)),
            Event::new("SessionEnd", |_| Some(HookEvent::End)).waits(5),
        ],
        entry: |command, seconds| json!({ "command": command, "timeout": seconds }),
        tools: &[
            ("bash", shell_command),
            ("write", edited_file),
            ("edit", edited_file),
            ("apply_patch", |input| event::patch(&input["patchText"])),
            ("tabs_*", |input| event::own_tool(input, |input| json!({ "input": input }))),
        ],
        folder_at: &["/cwd"],
        tool_folder_at: &["/tool_input/workdir"],
        session_at: &["/session_id"],
        session_variable: Some("OPENCODE_SESSION_ID"),
        session_in_mcp: None,
        is_calling: None,
        runs_in_editor: false,
        is_own_host: true,
        project_variable: None,
        environment_file_variable: None,
        denial: |reason| json!({ "reason": reason }),
        context: |_, text, _| json!({ "text": text }),
        continuation: |text| json!({ "reason": text }),
        shell: Shell { keeps_folder: false, folder_parameter: Some("workdir"), ..Shell::PLAIN },
        briefs_each_prompt: false,
        command_line: CommandLine {
            resume: &["--session", "-s"],
            latest: &["--continue", "-c"],
            fork: &["--fork"],
            worktree: &[],
        },
        worktrees_folder: None,
        note_at_init: None,
    }),
};

/// By default it asks before no tool, so ours are made to ask unless they are safe.
fn settings(needs: &Needs) -> Value {
    let safe = needs.safe_tools.iter().map(|tool| (format!("{OWN_KEY}_{tool}"), "allow"));
    let mut settings = json!({
        "server": needs.program.iter().map(String::as_str).chain(["mcp"]).collect::<Vec<_>>(),
        "tools": std::iter::once((format!("{OWN_KEY}_*"), "ask")).chain(safe).collect::<Value>(),
        "folders": needs.folders.iter().map(|folder| (format!("{folder}/*"), "allow")).collect::<Value>(),
    });
    // `/undo` takes back all that changed during a turn in the tree that it started in, and calls no plugin. In the
    // shared tree that would be everyone's work but the session's own.
    if !needs.is_tab {
        settings["snapshot"] = json!(false);
    }
    settings
}

fn edited_file(input: &Value) -> Option<HookEvent> {
    Some(HookEvent::Edit(vec![text_at(input, "/filePath")?.into()]))
}
