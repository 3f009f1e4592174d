//! The values that requests hold. Each is checked in the same way whether it comes as a flag or as JSON.

use std::borrow::Cow;
use std::ffi::OsString;
use std::fmt::Display;
use std::str::FromStr;

use clap_complete::engine::{ArgValueCandidates, CompletionCandidate};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer};

use crate::claim::step::StepNumber;
use crate::forge::PullNumber;
use crate::git::Branch;
use crate::project::Project;
use crate::store::name::{JobName, ProfileName, RoleName, SequenceName, SlotName, TabId};
use crate::tab::Tab;
use crate::util::error::{Error, Result};
use crate::util::text;
use crate::util::time::Span;

/// This is the request of a command that takes no arguments.
#[derive(clap::Args, Deserialize, JsonSchema)]
pub struct NoArguments {}

/// Holds a reason, a message or a name that must say something. It is trimmed.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Text(pub String);

impl FromStr for Text {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const MAX_BYTES: usize = 64 << 10;
        match text.trim_start_matches('\u{feff}').trim() {
            "" => Err("it is empty".to_owned()),
            long if long.len() > MAX_BYTES => Err("it is longer than 64 KiB".to_owned()),
            text => Ok(Self(text.to_owned())),
        }
    }
}

impl TryFrom<String> for Text {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl Text {
    /// Joins several texts into one.
    pub fn join(parts: &[Self], separator: &str) -> String {
        parts.iter().map(|part| part.0.as_str()).collect::<Vec<_>>().join(separator)
    }
}

/// Holds a limit or a lease, for which zero would be a mistake.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Span")]
pub struct PositiveSpan(pub Span);

impl FromStr for PositiveSpan {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Span::positive(text).map(Self)
    }
}

impl TryFrom<Span> for PositiveSpan {
    type Error = String;

    fn try_from(span: Span) -> Result<Self, String> {
        span.to_string().parse()
    }
}

macro_rules! schema {
    ($($type:ty),+ => $schema:tt) => {$(
        impl JsonSchema for $type {
            fn schema_name() -> Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    )+};
}

schema!(Text, Branch, TabId, JobName, ProfileName, RoleName, SequenceName, SlotName => { "type": "string" });
schema!(Span, PositiveSpan => { "type": "string", "examples": ["90s", "5m", "1h30m"] });
schema!(StepNumber, PullNumber => { "type": "integer", "minimum": 1 });

/// Reads a JSON number through the parser of its flag, which knows the range.
pub fn checked_number<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(from: D) -> Result<T, D::Error> {
    u64::deserialize(from)?.to_string().parse().map_err(serde::de::Error::custom)
}

/// Reads one JSON value for an argument that a command line may give in several parts.
pub fn one_part<'de, D: Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<Vec<T>, D::Error> {
    Ok(vec![T::deserialize(from)?])
}

/// Reads JSON strings for words that need not be UTF-8 on a command line.
pub fn words<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<OsString>, D::Error> {
    Ok(Vec::<String>::deserialize(from)?.into_iter().map(OsString::from).collect())
}

/// Fails with a usage error unless a rule between arguments holds.
pub fn require(holds: bool, rule: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::usage(rule).hint("see `tabs --help`")) }
}

/// Offers the ids of this repository's tabs as completions.
pub fn tab_ids() -> ArgValueCandidates {
    ArgValueCandidates::new(|| {
        let tabs = Project::discover(".".as_ref()).and_then(|project| Tab::all(&project)).unwrap_or_default();
        let candidate = |tab: &Tab| {
            CompletionCandidate::new(tab.id.as_str()).help(tab.task.as_deref().map(|task| text::one_line(task).into()))
        };
        tabs.iter().map(candidate).collect::<Vec<_>>()
    })
}
