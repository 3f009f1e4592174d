//! Merges JSON, TOML and YAML by key.
//!
//! A parser says only where each key and value is. The result is put together from the sides' own text, so order,
//! layout and comments stay. It is then parsed again, and counts only if it holds exactly the changes of both sides.

mod audit;
mod json;
mod layout;
mod splice;
mod toml;
mod yaml;

use std::path::Path;

use serde_json::Value;

use self::layout::{Node, Shape, Span};
use super::Conflict;

/// A format that has keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Json,
    Toml,
    Yaml,
}

/// Says what becomes of a list that both sides have changed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lists {
    /// It is one value, and merges only where git's merge of its lines would.
    AsGit,
    /// It keeps the items that both have added.
    Append,
}

/// One version of a file, parsed.
struct Document<'a> {
    root: Node<'a>,
    value: Value,
    anchors: Vec<&'a str>,
}

impl Format {
    /// Tells the format by a file's extension.
    pub fn of_name(name: &Path) -> Option<Self> {
        match name.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "json" | "jsonc" => Some(Self::Json),
            "toml" => Some(Self::Toml),
            "yaml" | "yml" => Some(Self::Yaml),
            _ => None,
        }
    }

    /// Finds the first format in which both sides hold keys, for names such as `.babelrc` and `Pipfile`.
    pub fn of_content([_, ours, theirs]: [&str; 3]) -> Option<Self> {
        let has_keys = |format: Self, text: &str| format.parse(&padded(text)).is_ok_and(|it| it.value.is_object());
        [Self::Json, Self::Toml, Self::Yaml].into_iter().find(|it| has_keys(*it, ours) && has_keys(*it, theirs))
    }

    /// Tells whether a text is in this format.
    pub fn reads(self, text: &str) -> bool {
        self.parse(&padded(text)).is_ok()
    }

    fn parse(self, text: &str) -> Result<Document<'_>, Conflict> {
        let (members, value, anchors) = match self {
            Self::Json => (json::parse(text)?, None, Vec::new()),
            Self::Toml => toml::parse(text).map(|(members, value)| (members, Some(value), Vec::new()))?,
            Self::Yaml => yaml::parse(text).map(|(members, anchors)| (members, None, anchors))?,
        };
        // Several YAML documents have no keys to tell them apart.
        let shape = if self == Self::Yaml && members.len() > 1 { Shape::List } else { Shape::Map };
        let root = Node::of(text, &Span::block(shape, 0..text.len(), members))?;
        let value = value.unwrap_or_else(|| match root.value() {
            Value::Object(mut only) => only.remove("").unwrap_or_default(),
            several => several,
        });
        Ok(Document { root, value, anchors })
    }
}

/// Puts a line feed in front, so that the first line starts like any other.
fn padded(text: &str) -> String {
    format!("\n{text}")
}

fn parse_all(format: Format, texts: &[String; 3]) -> Result<[Document<'_>; 3], Conflict> {
    let [base, ours, theirs] = texts.each_ref().map(|text| format.parse(text));
    Ok([base?, ours?, theirs?])
}

/// Merges three versions, each of which is empty or ends with a line feed.
pub fn merge(format: Format, versions: [&str; 3], lists: Lists) -> Result<String, Conflict> {
    let texts = versions.map(padded);
    let documents = parse_all(format, &texts)?;
    let merged = splice::documents(documents.each_ref().map(|document| &document.root), lists)?;
    let result = format.parse(&merged).map_err(|_| Conflict::Result)?;
    audit::require_values(documents.each_ref().map(|document| &document.value), &result.value, lists)?;
    audit::require_anchors(documents.each_ref().map(|document| &document.anchors[..]), &result.anchors)?;
    audit::require_comments(documents.each_ref().map(|document| &document.root), &result.root)?;
    Ok(merged.strip_prefix('\n').unwrap_or(&merged).to_owned())
}

/// Tells whether a result that git has made parses, and gives no key two values.
pub fn is_merge(format: Format, versions: [&str; 3], merged: &str) -> bool {
    let (texts, merged) = (versions.map(padded), padded(merged));
    let (Ok(documents), Ok(result)) = (parse_all(format, &texts), format.parse(&merged)) else { return false };
    audit::require_values(documents.each_ref().map(|document| &document.value), &result.value, Lists::AsGit).is_ok()
        && audit::require_anchors(documents.each_ref().map(|document| &document.anchors[..]), &result.anchors).is_ok()
}

fn syntax(cause: impl std::fmt::Display) -> Conflict {
    Conflict::Syntax(cause.to_string())
}
