//! Reads what an agent sends to a hook, going by the descriptions in [`crate::agents`].

use std::io::Read;
use std::path::PathBuf;

use regex_lite::Regex;
use serde_json::Value;

use crate::agents::{Agent, ConversationId, Event, HookEvent, Hooks, text_at};
use crate::commands::hook::HookRequest;
use crate::util::error::{AtPath, Error, Result};

/// The limit is high because a payload holds the whole of a file that is being written.
const MAX_BYTES: u64 = 64 << 20;

/// Reads a payload that was sent to `agent`'s hook, and returns it with the event's name as the agent spells it.
///
/// A refusal means a call that is too large to judge. Any other failure means that this is no call at all.
pub fn read(agent: Agent, is_fallback: bool, input: impl Read) -> Result<(HookRequest, &'static str)> {
    let mut bytes: Vec<u8> = Vec::new();
    input.take(MAX_BYTES + 1).read_to_end(&mut bytes).at("read", "the hook's input".as_ref())?;
    let payload = parse(&bytes)?;
    let is_calling = |agent: &Agent| agent.hooks.is_calling.is_some_and(|is_calling| is_calling(&payload));
    let caller = Agent::all().iter().copied().find(is_calling).filter(|caller| caller.name != agent.name);
    let agent = caller.unwrap_or(agent);
    let text = |pointers: fn(&Hooks) -> &[&str]| {
        agent.possible_callers().flat_map(pointers).find_map(|pointer| text_at(&payload, pointer))
    };
    let base = text(|hooks| hooks.folder_at).map(PathBuf::from);
    let inner = text(|hooks| hooks.tool_folder_at);
    let is_meant = |event: &&Event| match text_at(&payload, "/hook_event_name") {
        Some(name) => event.name.eq_ignore_ascii_case(name),
        None => event.nameless_at.is_some_and(|at| payload.pointer(at).is_some()),
    };
    let event = agent.possible_callers().flat_map(|hooks| hooks.events).find(is_meant);
    let read = |event: &Event| match event.read {
        Some(read) => read(&payload).unwrap_or(HookEvent::Other),
        None => tool_call(agent, &payload).unwrap_or(HookEvent::Work),
    };
    let request = HookRequest {
        agent,
        event: event.map_or(HookEvent::Other, read),
        takes_text: event.is_some_and(|event| (event.takes_text)(&payload)),
        folder: inner.map(|inner| base.clone().unwrap_or_default().join(inner)).or(base),
        conversation: text(|hooks| hooks.session_at).map(ConversationId::new),
        is_from_subagent: text_at(&payload, "/agent_id").is_some(),
        is_fallback,
        is_borrowed: caller.is_some(),
    };
    Ok((request, event.map_or("", |event| event.name)))
}

fn tool_call(agent: Agent, payload: &Value) -> Option<HookEvent> {
    let tool = text_at(payload, "/tool_name")?;
    let is_meant = |name: &str| name.strip_suffix('*').map_or(name == tool, |start| tool.starts_with(start));
    let (_, read) = agent.possible_callers().flat_map(|hooks| hooks.tools).find(|(name, _)| is_meant(name))?;
    read(&payload["tool_input"])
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
