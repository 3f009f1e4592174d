//! Merges three versions of one file by what they hold. Nothing here reads a file or knows of git.
//!
//! Versions always come in the order base, ours, theirs. Our side is the one that has landed first.

mod keys;
mod lines;
mod outline;
#[cfg(test)]
mod properties;
mod sequence;
mod text;

use std::path::Path;

use self::keys::{Format, Lists};
use self::text::Texts;

/// Says why a file does not merge.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Conflict {
    #[error("both sides changed the same lines")]
    Lines,
    #[error("the two sides disagree about {}", if .0.is_empty() { "the whole content".to_owned() } else { .0.join(".") })]
    Key(Vec<String>),
    #[error("it does not parse: {0}")]
    Syntax(String),
    #[error("the result would not keep what both sides wrote")]
    Result,
    #[error("it is not text")]
    Binary,
}

/// Takes the side that differs from the base. It returns `None` if both do, in different ways.
pub fn pick<T: PartialEq>([base, ours, theirs]: [T; 3]) -> Option<T> {
    if theirs == base || theirs == ours { Some(ours) } else { (ours == base).then_some(theirs) }
}

/// Keeps what both sides have added. `by_git` is git's own result, if that is clean.
///
/// In JSON, TOML and YAML it adds keys and items of lists, since lines alone would lack commas or repeat a key.
pub fn append(name: &Path, versions: [&[u8]; 3], by_git: Option<&[u8]>) -> Result<Vec<u8>, Conflict> {
    let Some(texts) = Texts::read(versions) else { return by_git.map(<[u8]>::to_vec).ok_or(Conflict::Binary) };
    // A template, or a log in JSON lines, has such a name too.
    match Format::of_name(name).filter(|format| texts.utf8().is_ok_and(|[base, ..]| format.reads(base))) {
        Some(format) => {
            by_key(format, &texts, by_git, Lists::AsGit).or_else(|_| by_key(format, &texts, None, Lists::Append))
        }
        None => {
            by_git.map_or_else(|| lines::append(texts.bodies()).map(|body| texts.write(&body)), |it| Ok(it.to_vec()))
        }
    }
}

/// Merges JSON, TOML or YAML by key. A file in none of these formats gets git's result.
pub fn keys(name: &Path, versions: [&[u8]; 3], by_git: Option<&[u8]>) -> Result<Vec<u8>, Conflict> {
    let texts = Texts::read(versions);
    let format = Format::of_name(name).or_else(|| Format::of_content(texts.as_ref()?.utf8().ok()?));
    match format {
        Some(format) => by_key(format, &texts.ok_or(Conflict::Binary)?, by_git, Lists::AsGit),
        None => by_git.map(<[u8]>::to_vec).ok_or(Conflict::Lines),
    }
}

fn by_key(format: Format, texts: &Texts, by_git: Option<&[u8]>, lists: Lists) -> Result<Vec<u8>, Conflict> {
    let versions = texts.utf8()?;
    let is_sound = |merged: &&[u8]| {
        let text = std::str::from_utf8(merged).map(|text| text.trim_start_matches('\u{feff}').replace("\r\n", "\n"));
        text.is_ok_and(|text| keys::is_merge(format, versions, &text))
    };
    match by_git.filter(is_sound) {
        Some(merged) => Ok(merged.to_vec()),
        None => keys::merge(format, versions, lists).map(|body| texts.write(body.as_bytes())),
    }
}
