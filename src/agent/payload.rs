//! Reads what an agent sends to a hook, going by the descriptions in [`crate::agents`].

use std::io::Read;
use std::path::PathBuf;

use regex_lite::Regex;
use serde_json::Value;

use crate::agents::{Agent, HookEvent, Hooks, Meaning, text_at};
use crate::util::error::{AtPath, Error, Result};

/// The limit is high because a payload holds the whole of a file that is being written.
const MAX_BYTES: u64 = 64 << 20;

/// One call of a hook.
pub struct Payload {
    pub event: HookEvent,
    /// The folder in which the agent acts.
    pub folder: Option<PathBuf>,
    /// The agent's id for the conversation. It is no identity, since two processes can share one.
    pub session: Option<String>,
}

impl Payload {
    /// Reads a payload.
    ///
    /// A refusal means a call that is too large to judge. Any other failure means that this is no call at all.
    pub fn read(agent: Agent, input: impl Read) -> Result<Self> {
        let mut bytes: Vec<u8> = Vec::new();
        input.take(MAX_BYTES + 1).read_to_end(&mut bytes).at("read", "the hook's input".as_ref())?;
        let value = parse(&bytes)?;
        let text = |pointers: fn(&Hooks) -> &[&str]| {
            agent.possible_callers().flat_map(pointers).find_map(|pointer| text_at(&value, pointer))
        };
        let base = text(|hooks| hooks.folder_at).map(PathBuf::from);
        let inner = text(|hooks| hooks.tool_folder_at);
        Ok(Self {
            event: event(agent, &value).unwrap_or(HookEvent::Other),
            folder: inner.map(|inner| base.clone().unwrap_or_default().join(inner)).or(base),
            session: text(|hooks| hooks.session_at).map(str::to_owned),
        })
    }
}

fn event(agent: Agent, payload: &Value) -> Option<HookEvent> {
    let name = text_at(payload, "/hook_event_name")?;
    let mut events = agent.possible_callers().flat_map(|hooks| hooks.events);
    match events.find(|event| event.name.eq_ignore_ascii_case(name))?.meaning {
        Meaning::Start => Some(HookEvent::Start),
        Meaning::End => Some(HookEvent::End),
        Meaning::Custom(read) => read(payload),
        Meaning::ToolCall => {
            let tool = text_at(payload, "/tool_name")?;
            let (_, read) = agent.possible_callers().flat_map(|hooks| hooks.tools).find(|(name, _)| *name == tool)?;
            read(&payload["tool_input"])
        }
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
    let repaired = || Regex::new(r"\\u[dD][89a-fA-F]").expect("a test uses this pattern").replace_all(text, r"\uff");
    serde_json::from_str(text).or_else(|_| serde_json::from_str(&repaired())).map_err(|cause| {
        // Serde has no other way to tell this error.
        match text.starts_with('{') && cause.to_string().starts_with("recursion limit") {
            true => too_much("nested over 127 deep"),
            false => Error::usage(format!("the hook's input is not JSON: {cause}")),
        }
    })
}
