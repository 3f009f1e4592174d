//! Describes Gemini CLI.

use serde_json::{Value, json};

use super::claude;
use super::command_line::CommandLine;
use super::description::{Description, Hooks, Shell};
use super::event::{self, Event, HookEvent, RanCommand, edited_file, shell_command, text_at};
use super::settings::{Needs, OWN_KEY, SettingsFile, UserSettings};
use crate::os::Pid;

const POLICY: &str = ".gemini/tabs-policy.toml";

/// Says how Gemini CLI is recognised, set up and answered.
pub(super) const AGENT: Description = Description {
    name: "gemini",
    programs: &["gemini", "gemini-cli"],
    wrappers: &[],
    daemon: None,
    hooks: Some(Hooks {
        settings: &[SettingsFile::in_tree(".gemini/settings.json", settings), SettingsFile::in_tree(POLICY, policy)],
        required_settings: || json!({}),
        user: UserSettings {
            folder: ".gemini",
            variable: None,
            hooks_file: "settings.json",
            serves_own_worktrees: false,
        },
        instructions: &["GEMINI.md", ".gemini/commands"],
        events: &[
            Event { takes_text: is_first_start, ..Event::new("SessionStart", event::start).waits(600) },
            Event::new("BeforeAgent", |_| Some(HookEvent::Prompt)).with_text(),
            Event::before_tools("BeforeTool", "run_shell_command|write_file|replace|invoke_agent"),
            Event::new("AfterTool", after_tool).with_text(),
            Event::new("Notification", |_| Some(HookEvent::Waiting)),
            Event::new("AfterAgent", event::stop),
            Event::new("SessionEnd", |_| Some(HookEvent::End)).waits(5),
        ],
        // Its time limits are in milliseconds.
        entry: |command, seconds| claude::entry(command, seconds * 1_000),
        tools: &[
            ("run_shell_command", shell_command),
            ("write_file", edited_file),
            ("replace", edited_file),
            ("invoke_agent", delegate),
        ],
        folder_at: &["/cwd"],
        tool_folder_at: &["/tool_input/dir_path", "/tool_input/directory"],
        session_at: &["/session_id"],
        session_variable: None,
        session_in_mcp: None,
        is_calling: None,
        runs_in_editor: false,
        is_own_host: false,
        project_variable: None,
        environment_file_variable: None,
        denial,
        context: claude::context,
        continuation: denial,
        shell: Shell {
            keeps_folder: false,
            folder_parameter: Some("dir_path"),
            git_hooks_off: true,
            advice: &[
                "If a sandbox keeps git from writing, ask for write access to the path that it names, through `additional_permissions`.",
                "Git has no editor here, so go on after a conflict with `GIT_EDITOR=true git rebase --continue`.",
            ],
            ..Shell::PLAIN
        },
        briefs_each_prompt: true,
        command_line: CommandLine { resume: &["--resume", "-r"], worktree: &["--worktree", "-w"], ..CommandLine::NONE },
        worktrees_folder: Some(".gemini/worktrees"),
        note_at_init: Some("Gemini CLI trusts one folder at a time: when it asks in a tab, trust the parent folder"),
    }),
};

fn settings(needs: &Needs) -> Value {
    // A list of policies takes the place of the user's folder of them, so that must be in it.
    let usual = needs.user("/policyPaths").is_none().then_some("~/.gemini/policies");
    let mut settings = json!({
        "policyPaths": usual.into_iter().chain([POLICY]).collect::<Vec<_>>(),
        "context": { "includeDirectories": needs.folders_and_git() },
        "mcpServers": { OWN_KEY: needs.server() },
    });
    // A checkpoint covers only the folder that it started in, and `/restore` rewrites that with no hook. In the shared
    // tree that would undo everyone's work but the session's own.
    if !needs.is_tab {
        settings["general"] = json!({ "checkpointing": { "enabled": false } });
    }
    settings
}

/// Approves the safe commands and tools. Any rule of the user's has a higher priority.
fn policy(needs: &Needs) -> Value {
    json!({ "rule": [
        { "toolName": "run_shell_command", "commandPrefix": needs.safe_commands, "decision": "allow", "priority": 0 },
        { "mcpName": OWN_KEY, "toolName": needs.safe_tools, "decision": "allow", "priority": 0 },
    ] })
}

/// It drops the answer to a start after `/clear` or `--resume`.
fn is_first_start(payload: &Value) -> bool {
    !matches!(text_at(payload, "/source"), Some("clear" | "resume"))
}

fn after_tool(payload: &Value) -> Option<HookEvent> {
    let ran = |shell: Pid| HookEvent::Ran(RanCommand { shell, variable: "GEMINI_CLI" });
    Some(process_group(payload).map_or(HookEvent::Work, ran))
}

/// Its shell gets no variable that names the session, but a command's result gives the command's process group. The
/// id stands before or after all of the command's own output.
fn process_group(payload: &Value) -> Option<Pid> {
    let result =
        text_at(payload, "/tool_response/llmContent").filter(|_| payload["tool_name"] == "run_shell_command")?;
    let result =
        result.strip_prefix("<untrusted_context").and_then(|rest| rest.split_once('\n')).map_or(result, |it| it.1);
    let after = |lead: &str| result.strip_prefix(lead);
    let rest = after("Command is running in background. PID: ")
        .or_else(|| after("Command moved to background (PID: "))
        .or_else(|| Some(after("Output: ")?.rsplit_once("\nProcess Group PGID: ")?.1))?;
    rest.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()
}

/// It has no event for the start of a subagent, so the briefing goes into the subagent's prompt.
fn delegate(input: &Value) -> Option<HookEvent> {
    let replace = |input: Value| json!({ "hookSpecificOutput": { "tool_input": input } });
    text_at(input, "/prompt").and(input.as_object()).map(|input| HookEvent::Delegate { input: input.clone(), replace })
}

fn denial(reason: &str) -> Value {
    json!({ "decision": "deny", "reason": reason })
}
