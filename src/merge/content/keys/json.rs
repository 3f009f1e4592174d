//! Finds the keys and values of JSON, which may have comments and trailing commas.

use jsonc_parser::CollectOptions;
use jsonc_parser::ast::Value;
use jsonc_parser::common::Ranged;

use super::layout::{MemberSpan, Shape, Span};
use super::{Conflict, syntax};
use crate::util::text::JSONC;

/// Returns the document's value as a member without a name, or nothing if the document is empty.
pub fn parse(text: &str) -> Result<Vec<MemberSpan>, Conflict> {
    let parsed =
        jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &JSONC).map_err(|it| syntax(it.kind()))?;
    Ok(parsed.value.iter().map(|value| item(text, value)).collect())
}

fn item(text: &str, value: &Value) -> MemberSpan {
    MemberSpan { key: String::new(), start: value.start(), value: span(text, value) }
}

fn span(text: &str, value: &Value) -> Span {
    let range = value.start()..value.end();
    match value {
        Value::Object(object) => {
            let members = object.properties.iter().map(|property| MemberSpan {
                key: property.name.as_str().to_owned(),
                start: property.start(),
                value: span(text, &property.value),
            });
            Span::bracketed(Shape::Map, range, members.collect())
        }
        Value::Array(array) => {
            Span::bracketed(Shape::List, range, array.elements.iter().map(|it| item(text, it)).collect())
        }
        _ => Span::scalar(range, value.text(text).to_owned()),
    }
}
