//! Adds our hooks and settings to what an agent's settings file says, and takes them out again.

use serde_json::{Value, json};

use crate::agents::{Agent, OWN_KEY};

/// Adds the settings in `ours`. Returns `None` if something of another kind is in the place of a list or a table.
pub(super) fn add(settings: &mut Value, ours: &Value) -> Option<()> {
    match ours {
        Value::Object(ours) => {
            let table = settings.as_object_mut()?;
            for (key, value) in ours.iter().filter(|(_, value)| !is_empty(value)) {
                match table.get_mut(key) {
                    Some(own) if key == OWN_KEY => own.clone_from(value),
                    Some(theirs) => add(theirs, value)?,
                    None => _ = table.insert(key.clone(), value.clone()),
                }
            }
        }
        Value::Array(ours) => {
            let list = settings.as_array_mut()?;
            let missing: Vec<Value> = ours.iter().filter(|item| !list.contains(item)).cloned().collect();
            list.extend(missing);
        }
        _ => {}
    }
    Some(())
}

/// Tells whether settings hold nothing but empty lists and tables.
pub(super) fn is_empty(value: &Value) -> bool {
    value.as_array().is_some_and(Vec::is_empty) || value.as_object().is_some_and(|table| table.values().all(is_empty))
}

/// Takes out the settings in `ours`, and whatever held nothing else. Tells whether that leaves nothing.
pub(super) fn remove(settings: &mut Value, ours: &Value) -> bool {
    match (settings, ours) {
        (Value::Object(table), Value::Object(ours)) if !table.is_empty() => {
            table.retain(|key, value| !ours.get(key).is_some_and(|ours| key == OWN_KEY || remove(value, ours)));
            table.is_empty()
        }
        (Value::Array(list), Value::Array(ours)) if !list.is_empty() => {
            list.retain(|item| !ours.contains(item));
            list.is_empty()
        }
        (value, ours) => value == ours,
    }
}

/// Returns `settings` without what is in `other`.
pub(super) fn without(mut settings: Value, other: &Value) -> Value {
    remove(&mut settings, other);
    settings
}

/// Returns the hooks that call `line`. With `for_all_projects` it leaves out those that only one project may have.
pub(super) fn hooks(agent: Agent, line: &str, for_all_projects: bool) -> Value {
    let events = agent.hooks.events.iter().filter(|event| !(for_all_projects && event.replaces_default));
    let lists = events.map(|event| {
        let mut entry = (agent.hooks.entry)(line, event.seconds);
        if !event.matcher.is_empty() {
            entry["matcher"] = event.matcher.into();
        }
        (event.name, json!([entry]))
    });
    json!({ "hooks": lists.collect::<Value>() })
}

/// Takes out the handlers that end in `arguments`, whichever `tabs` they call, and whatever held nothing else.
pub(super) fn remove_hooks(settings: &mut Value, arguments: &str) {
    let is_ours = |handler: &Value| {
        let program = handler["command"].as_str().and_then(|command| command.strip_suffix(arguments));
        program.is_some_and(|program| program.contains("tabs"))
    };
    let Some(events) = settings.get_mut("hooks").and_then(Value::as_object_mut) else { return };
    let mut ours = json!({});
    for (event, entries) in events {
        let Some(entries) = entries.as_array_mut() else { continue };
        let mut whole: Vec<Value> = Vec::new();
        for entry in entries {
            match entry.get_mut("hooks").and_then(Value::as_array_mut) {
                Some(handlers) if !handlers.iter().all(is_ours) => handlers.retain(|handler| !is_ours(handler)),
                Some(handlers) if !handlers.is_empty() => whole.push(entry.clone()),
                _ => whole.extend(is_ours(entry).then(|| entry.clone())),
            }
        }
        if !whole.is_empty() {
            ours[event] = whole.into();
        }
    }
    if !is_empty(&ours) {
        remove(settings, &json!({ "hooks": ours }));
    }
}
