//! Finds the keys and values of JSON, which may have comments and trailing commas.

use jsonc_parser::ast::Value;
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions};

use super::layout::{MemberSpan, Shape, Span};
use super::{Conflict, syntax};

const OPTIONS: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// Returns the document's value as a member without a name, or nothing if the document is empty.
pub fn parse(text: &str) -> Result<Vec<MemberSpan>, Conflict> {
    let parsed =
        jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &OPTIONS).map_err(|it| syntax(it.kind()))?;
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
