//! What the agents send to a hook, and the answers that they understand.

use std::io::Read;
use std::path::PathBuf;

use regex_lite::Regex;
use serde_json::{Value, json};

use crate::commands::hook::HookEvent;
use crate::setup::agents::Agent;
use crate::util::error::{AtPath, Error, Result};

/// A payload holds the whole of a file that is being written.
const MAX_BYTES: u64 = 64 << 20;

pub struct Payload {
    pub event: HookEvent,
    pub folder: Option<PathBuf>,
    /// A label only: two processes can share one.
    pub session: Option<String>,
}

impl Payload {
    /// A refusal means a call that is too large to judge. Any other failure means that this is no call at all.
    pub fn read(input: impl Read) -> Result<Self> {
        let mut bytes: Vec<u8> = Vec::new();
        input.take(MAX_BYTES + 1).read_to_end(&mut bytes).at("read", "the hook's input".as_ref())?;
        let value = parse(&bytes)?;
        let text = |pointers: &[&str]| {
            pointers.iter().find_map(|pointer| value.pointer(pointer)?.as_str().filter(|text| !text.is_empty()))
        };
        let event = match text(&["/hook_event_name"]).unwrap_or_default().to_lowercase().as_str() {
            "sessionstart" => Some(HookEvent::Start),
            "sessionend" => Some(HookEvent::End),
            "worktreecreate" => Some(HookEvent::WorktreeCreate(text(&["/name"]).unwrap_or_default().to_owned())),
            "worktreeremove" => text(&["/worktree_path"]).map(|path| HookEvent::WorktreeRemove(path.into())),
            "beforeshellexecution" => text(&["/command"]).map(|line| HookEvent::Shell(line.to_owned())),
            "pretooluse" | "beforetool" => tool_call(text(&["/tool_name"]).unwrap_or_default(), &value["tool_input"]),
            _ => None,
        };
        let base = text(&["/cwd", "/workspace_roots/0"]).map(PathBuf::from);
        let inner = text(&[
            "/tool_input/dir_path",
            "/tool_input/directory",
            "/tool_input/workdir",
            "/tool_input/working_directory",
        ]);
        let folder = inner.map(|inner| base.clone().unwrap_or_default().join(inner)).or(base);
        Ok(Self {
            event: event.unwrap_or(HookEvent::Other),
            folder,
            session: text(&["/session_id", "/conversation_id"]).map(str::to_owned),
        })
    }
}

fn parse(bytes: &[u8]) -> Result<Value> {
    let too_much = |what: &str| {
        Error::refused(format!("tabs stopped this call: it is {what}, which is too much to judge"))
            .hint("make it in smaller parts, or from a script")
    };
    if bytes.len() as u64 > MAX_BYTES {
        return Err(too_much("over 64 MiB long"));
    }
    let text = String::from_utf8_lossy(bytes);
    let text = text.trim_start_matches('\u{feff}').trim_start();
    // JavaScript writes half of a surrogate pair where a string was cut, and that must not hide the command.
    let mended = || Regex::new(r"\\u[dD][89a-fA-F]").expect("a test uses this pattern").replace_all(text, r"\uff");
    serde_json::from_str(text).or_else(|_| serde_json::from_str(&mended())).map_err(|cause| {
        // Serde has no other way to tell this error.
        match text.starts_with('{') && cause.to_string().starts_with("recursion limit") {
            true => too_much("nested over 127 deep"),
            false => Error::usage(format!("the hook's input is not JSON: {cause}")),
        }
    })
}

fn tool_call(tool: &str, input: &Value) -> Option<HookEvent> {
    match tool {
        "Bash" | "Shell" | "shell" | "run_shell_command" => match &input["command"] {
            Value::Array(words) => Some(HookEvent::Shell(crate::util::text::shell_line(
                &words.iter().filter_map(Value::as_str).collect::<Vec<&str>>(),
            ))),
            line => Some(HookEvent::Shell(line.as_str()?.to_owned())),
        },
        "apply_patch" => {
            const HEADERS: [&str; 4] = ["*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"];
            let named = input["command"]
                .as_str()?
                .lines()
                .filter_map(|line| HEADERS.iter().find_map(|header| line.strip_prefix(header)));
            Some(HookEvent::Edit(named.map(|path| path.trim().into()).collect()))
        }
        "Edit" | "Write" | "MultiEdit" | "NotebookEdit" | "Delete" | "write_file" | "replace" => {
            Some(HookEvent::Edit(vec![
                ["file_path", "notebook_path", "path"].iter().find_map(|key| input[key].as_str())?.into(),
            ]))
        }
        _ => None,
    }
}

/// Exit 2 blocks the call in all four agents, and this says why.
pub fn denial(agent: Agent, reason: &str) -> Value {
    match agent {
        Agent::Claude | Agent::Codex => {
            json!({ "hookSpecificOutput": { "hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason } })
        }
        Agent::Gemini => json!({ "decision": "deny", "reason": reason }),
        Agent::Cursor => json!({ "permission": "deny", "user_message": reason, "agent_message": reason }),
    }
}

pub fn briefing(agent: Agent, text: &str, environment: &[(&str, String)]) -> Value {
    match agent {
        Agent::Cursor => {
            json!({ "additional_context": text, "env": environment.iter().cloned().collect::<std::collections::BTreeMap<&str, String>>() })
        }
        _ => json!({ "hookSpecificOutput": { "hookEventName": "SessionStart", "additionalContext": text } }),
    }
}
