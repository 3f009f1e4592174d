//! The regular expressions and globs that config values hold.

use regex_lite::{Regex, RegexBuilder};
use serde::Deserialize;
use unicode_normalization::UnicodeNormalization;

use crate::git::RepoPath;

/// A regular expression, blind to letter case.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct OutputPattern(pub Regex);

impl TryFrom<String> for OutputPattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        RegexBuilder::new(&text)
            .case_insensitive(true)
            .build()
            .map(Self)
            .map_err(|cause| format!("not a regular expression: {cause}"))
    }
}

/// One for commit subjects, with a group around the number.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(pub Regex);

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let OutputPattern(regex) = text.nfkc().collect::<String>().try_into()?;
        match regex.captures_len() {
            1 => Err("the pattern needs a group around the number, as in '^ADR-(\\d+)'".to_owned()),
            _ => Ok(Self(regex)),
        }
    }
}

/// Paths from the top of the repository. A folder stands for everything in it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Glob(String);

impl Glob {
    pub fn matches(&self, path: &RepoPath) -> bool {
        std::iter::once(path.clone()).chain(path.parents()).any(|path| crate::git::glob_matches(&self.0, &path))
            || path.is_under(&self.0.as_str().into())
    }

    /// The leading folders that hold no wildcard.
    pub fn fixed_part(&self) -> RepoPath {
        let fixed = self.0.split('/').take_while(|part| !part.contains(['*', '?', '[', '\\']));
        fixed.collect::<Vec<&str>>().join("/").into()
    }
}

impl TryFrom<String> for Glob {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let parts: Vec<&str> = text.trim().split('/').filter(|part| !matches!(*part, "" | ".")).collect();
        if parts.is_empty() || parts.contains(&"..") {
            return Err(format!("{text:?} names no path inside the repository; write it like docs/adr/*.md"));
        }
        Ok(Self(parts.join("/")))
    }
}

impl std::fmt::Display for Glob {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}
