//! The parts of the config that run code.

use serde::{Deserialize, Serialize};

use super::Glob;
use crate::store::name::SlotName;
use crate::util::time::Span;

/// A `[[check]]` entry: a command that must pass before work lands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Check {
    pub name: CheckName,
    pub run: String,
    pub timeout: Option<Span>,
    /// If given, the check runs only when one of these changes.
    #[serde(default)]
    pub paths: Vec<Glob>,
    /// If given, the check waits for one of these slots.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slot: Option<SlotName>,
}

/// A `[[generated]]` entry: files that a command makes again, instead of their being merged.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Generated {
    pub paths: Vec<Glob>,
    pub run: String,
    pub timeout: Option<Span>,
    /// If given, it runs only when one of these or of `paths` changes.
    #[serde(default)]
    pub inputs: Vec<Glob>,
}

/// The name of a check, which is trimmed and never empty.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct CheckName(pub String);

impl TryFrom<String> for CheckName {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Some(text.trim())
            .filter(|name| !name.is_empty())
            .map(|name| Self(name.to_owned()))
            .ok_or("a check needs a name")
    }
}
