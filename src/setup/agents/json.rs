//! Puts our hooks and folders into an agent's JSON settings, and takes them out again.

use serde_json::{Value, json};

use crate::agents::{Agent, FolderList};

fn folders_key(agent: Agent) -> Option<[&'static str; 2]> {
    if let FolderList::InSettings(key) = agent.hooks.folders { Some(key) } else { None }
}

fn is_ours(agent: Agent, handler: &Value) -> bool {
    let program = handler["command"].as_str().and_then(|command| command.strip_suffix(&format!(" hook {agent}")));
    program.is_some_and(|program| program.contains("tabs"))
}

/// Takes our handlers out of an entry, and tells whether that leaves nothing of it.
fn strip_entry(agent: Agent, entry: &mut Value) -> bool {
    match entry.get_mut("hooks").and_then(Value::as_array_mut).filter(|handlers| !handlers.is_empty()) {
        Some(handlers) => {
            handlers.retain(|handler| !is_ours(agent, handler));
            handlers.is_empty()
        }
        None => is_ours(agent, entry),
    }
}

/// Removes items from a list, and then the list and its parent if that has emptied them.
fn remove_from(settings: &mut Value, [outer, inner]: [&str; 2], is_unwanted: impl Fn(&mut Value) -> bool) {
    let list = settings.get_mut(outer).and_then(|outer| outer.get_mut(inner)?.as_array_mut());
    let Some(list) = list.filter(|list| !list.is_empty()) else { return };
    list.retain_mut(|item| !is_unwanted(item));
    if list.is_empty() {
        settings[outer].as_object_mut().map(|outer| outer.shift_remove(inner));
        if settings[outer] == json!({}) {
            settings.as_object_mut().map(|top| top.shift_remove(outer));
        }
    }
}

/// Returns a list, which it adds if need be, or `None` if something else is in its place.
fn list_in<'a>(settings: &'a mut Value, [outer, inner]: [&str; 2]) -> Option<&'a mut Vec<Value>> {
    let outer = settings.as_object_mut()?.entry(outer).or_insert(json!({}));
    outer.as_object_mut()?.entry(inner).or_insert(json!([])).as_array_mut()
}

/// Takes out our handlers and these folders, and whatever held nothing else.
pub(super) fn strip(agent: Agent, settings: &mut Value, folders: &[String]) {
    for event in agent.hooks.events {
        remove_from(settings, ["hooks", event.name], |entry| strip_entry(agent, entry));
    }
    if let Some(key) = folders_key(agent) {
        remove_from(settings, key, |listed| folders.iter().any(|folder| listed == folder));
    }
}

/// Adds our handlers and these folders. Returns `None` if the settings have another shape than the agent documents.
pub(super) fn merge(agent: Agent, settings: &mut Value, program: &str, folders: &[String]) -> Option<()> {
    strip(agent, settings, folders);
    for (key, value) in agent.hooks.required_settings {
        settings.as_object_mut()?.entry(*key).or_insert(json!(value));
    }
    for event in agent.hooks.events {
        let mut entry = (agent.hooks.entry)(&format!("{program} hook {agent}"), event.seconds);
        if !event.matcher.is_empty() {
            entry["matcher"] = event.matcher.into();
        }
        list_in(settings, ["hooks", event.name])?.push(entry);
    }
    if let Some(key) = folders_key(agent).filter(|_| !folders.is_empty()) {
        list_in(settings, key)?.extend(folders.iter().map(|folder| json!(folder)));
    }
    Some(())
}
