//! Files that tabs share: merge strategies, counters, other repositories, and folders outside git.

mod confinement;
mod counter;
mod drivers;
mod folders;
mod newest;
mod repos;
mod strategies;

use serde_json::{Value, json};

use crate::lab::{Lab, Place, TABS};

/// A repository with these files and this config committed, and the config trusted.
fn configured(config: &str, files: &[(&str, &str)]) -> Lab {
    let lab = Lab::new();
    files.iter().for_each(|(name, content)| lab.write(name, content));
    lab.commit(".tabs.toml", &format!("{config}\n[worktree]\nspares = 0\n"), "Configure");
    lab.tabs(&["init"]).ok();
    lab
}

fn rule(glob: &str, strategy: &str) -> String {
    format!("[[merge]]\npaths = [\"{glob}\"]\nstrategy = \"{strategy}\"\n")
}

fn append(place: &Place, name: &str, text: &str) {
    place.write(name, place.read(name) + text);
}

fn commit_more(place: &Place, name: &str, text: &str) {
    place.commit(name, &(place.read(name) + text), text.trim());
}

/// Asks Claude Code's hook about a tool call, and returns the reason if that is denied.
fn denial(place: &Place, tool: &str, input: Value) -> Option<String> {
    let payload = json!({ "hook_event_name": "PreToolUse", "cwd": place.dir, "tool_name": tool, "tool_input": input });
    let ran = place.cmd(TABS, &["hook", "claude"]).stdin(payload.to_string()).run();
    let answer: Value = if ran.out.is_empty() { Value::Null } else { ran.json() };
    answer["hookSpecificOutput"]["permissionDecisionReason"].as_str().map(str::to_owned)
}

fn edit_denial(place: &Place, file: impl AsRef<std::path::Path>) -> Option<String> {
    denial(place, "Write", json!({ "file_path": place.dir.join(file) }))
}

fn shell_denial(place: &Place, line: &str) -> Option<String> {
    denial(place, "Bash", json!({ "command": line }))
}
