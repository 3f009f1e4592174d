//! Edits TOML so that comments, order and spacing stay.

use serde::Serialize;
use serde_json::Value;
use toml_edit::ser::ValueSerializer;
use toml_edit::{Array, DocumentMut, Item, Table, TableLike, TomlError};

use crate::util::block;

fn parse(text: &str) -> Result<DocumentMut, TomlError> {
    // The block of release 0.2.0 makes the file invalid once the user adds a table of the same name.
    text.parse().or_else(|cause| block::without(text).parse().map_err(|_| cause))
}

/// Returns what a text says.
pub(super) fn read(text: &str) -> anyhow::Result<Value> {
    Ok(toml_edit::de::from_document(parse(text)?)?)
}

/// Returns the text with the fewest changes that make it say `new`.
pub(super) fn edit(text: &str, new: &Value) -> anyhow::Result<String> {
    let (mut document, mut comments) = (parse(text)?, String::new());
    edit_table(document.as_table_mut(), &read(text)?, new, &mut comments)?;
    document.set_trailing(comments + document.trailing().as_str().unwrap_or_default());
    // Release 0.2.0 put its table between two marker lines, and the agent may have added settings between them since.
    Ok(document.to_string().lines().filter(|line| !block::is_marker(line)).flat_map(|line| [line, "\n"]).collect())
}

/// The comments above what is removed are the user's, and are added to `comments`.
fn edit_table(table: &mut dyn TableLike, old: &Value, new: &Value, comments: &mut String) -> anyhow::Result<()> {
    for key in old.as_object().into_iter().flatten().map(|(key, _)| key).filter(|key| new.get(key).is_none()) {
        let of_key = table.key(key).map(|key| key.leaf_decor().clone());
        let of_table = table.remove(key).and_then(|item| Some(item.as_table()?.decor().clone()));
        let above = [of_key, of_table].into_iter().flatten().filter_map(|it| Some(it.prefix()?.as_str()?.to_owned()));
        comments.extend(above.filter(|text| text.contains('#')));
    }
    for (key, value) in new.as_object().into_iter().flatten().filter(|(key, value)| old.get(key) != Some(value)) {
        if let (Some(list), Value::Array(items)) = (table.get_mut(key).and_then(Item::as_array_mut), value) {
            edit_list(list, &old[key], items)?;
        } else if let Some(inner) = table.get_mut(key).and_then(Item::as_table_like_mut).filter(|_| value.is_object()) {
            edit_table(inner, &old[key], value, comments)?;
        } else {
            table.insert(key, item(value)?);
        }
    }
    Ok(())
}

fn edit_list(list: &mut Array, old: &Value, new: &[Value]) -> anyhow::Result<()> {
    let old = old.as_array().map_or(&[][..], Vec::as_slice);
    for (index, _) in old.iter().enumerate().rev().filter(|(_, value)| !new.contains(value)) {
        // A comment before an entry is about the entry above, and so it stays.
        let removed = list.remove(index);
        let around = [removed.decor().prefix(), removed.decor().suffix()];
        let comments: String = around.iter().filter_map(|text| (*text)?.as_str()).collect();
        if comments.contains('#') {
            list.set_trailing(comments + list.trailing().as_str().unwrap_or_default());
        }
    }
    for value in new.iter().filter(|value| !old.contains(value)) {
        list.push(value.serialize(ValueSerializer::new())?);
    }
    Ok(())
}

/// Returns a value as it is usually written, with a header for each table that has values of its own.
fn item(value: &Value) -> anyhow::Result<Item> {
    let Value::Object(values) = value else { return Ok(Item::Value(value.serialize(ValueSerializer::new())?)) };
    let mut table = Table::new();
    table.set_implicit(true);
    for (key, value) in values {
        table.insert(key, item(value)?);
    }
    Ok(Item::Table(table))
}
