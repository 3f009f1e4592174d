//! Edits JSON so that comments, order and spacing stay.

use std::collections::BTreeSet;

use jsonc_parser::cst::{CstArray, CstInputValue, CstObject, CstRootNode};
use jsonc_parser::errors::ParseError;
use serde_json::{Value, json};

use crate::util::text::JSONC;

/// Returns what a text says. An empty one has no settings.
pub(super) fn read(text: &str) -> Result<Value, ParseError> {
    Ok(CstRootNode::parse(text, &JSONC)?.to_serde_value().unwrap_or(json!({})))
}

/// Returns the text with the fewest changes that make it say `new`.
pub(super) fn edit(text: &str, new: &Value) -> Result<String, ParseError> {
    let root = CstRootNode::parse(text, &JSONC)?;
    edit_object(&root.object_value_or_set(), new);
    Ok(root.to_string())
}

fn edit_object(object: &CstObject, new: &Value) {
    // Of two keys with one name, only the last counts.
    let mut names = BTreeSet::new();
    for property in object.properties().into_iter().rev().filter(|property| names.insert(property.decoded_name())) {
        match (property.decoded_name().and_then(|name| new.get(name)), property.object_value(), property.array_value())
        {
            (None, ..) => property.remove(),
            (Some(value @ Value::Object(_)), Some(inner), _) => edit_object(&inner, value),
            (Some(Value::Array(items)), _, Some(list)) => edit_list(&list, items),
            (Some(value), ..) if property.to_serde_value().as_ref() != Some(value) => property.set_value(input(value)),
            _ => {}
        }
    }
    for (name, value) in new.as_object().into_iter().flatten().filter(|(name, _)| object.get(name).is_none()) {
        object.append(name, input(value));
    }
}

fn edit_list(list: &CstArray, new: &[Value]) {
    let mut new = new.iter().peekable();
    for element in list.elements() {
        if new.next_if(|value| element.to_serde_value().as_ref() == Some(value)).is_none() {
            element.remove();
        }
    }
    new.for_each(|value| _ = list.append(input(value)));
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(table) => CstInputValue::Object(table.iter().map(|(key, it)| (key.clone(), input(it))).collect()),
    }
}
