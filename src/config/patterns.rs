//! The regular expressions and globs that config values hold.

use std::path::Path;

use regex_lite::{Regex, RegexBuilder};
use serde::Deserialize;
use unicode_normalization::UnicodeNormalization;

use crate::git::{self, RepoPath, Spelling};
use crate::os;

/// A regular expression for a command's output, which ignores letter case.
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

/// A regular expression for commit subjects, with a group around the step number.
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

/// A pattern for paths from the top of the repository. A folder stands for everything in it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Glob(RepoPath);

impl Glob {
    /// Makes a glob from a path, dropping empty and `.` parts. It fails if nothing is left, or a part is `..`.
    pub fn new(path: &Path) -> Result<Self, String> {
        let bytes = os::path_bytes(path);
        let bytes = std::str::from_utf8(bytes).map_or(bytes, |text| text.trim().as_bytes());
        let parts: Vec<&[u8]> = bytes.split(|byte| *byte == b'/').filter(|part| !matches!(*part, b"" | b".")).collect();
        if parts.is_empty() || parts.contains(&&b".."[..]) {
            return Err(format!("{path:?} names no path inside the repository; write it like docs/adr/*.md"));
        }
        Ok(Self(RepoPath::from_bytes(&parts.join(&b'/'))))
    }

    /// Works like [`Self::new`] for a glob that may start like the path of a `[[repo]]` or a `[[folder]]`.
    pub fn anywhere(path: &Path) -> Result<Self, String> {
        Self::new(std::iter::successors(Some(path), |rest| rest.strip_prefix("..").ok()).last().unwrap_or(path))
    }

    /// Tells whether the glob matches this path or a folder above it.
    pub fn matches(&self, path: &RepoPath) -> bool {
        std::iter::once(path.clone()).chain(path.parents()).any(|path| git::glob_matches(&self.0, &path))
            || path.is_under(&self.0)
    }

    /// Tells whether this glob matches the other one, taken as a path.
    pub fn covers(&self, other: &Self) -> bool {
        self.matches(&other.0)
    }

    /// Returns the glob that matches the [`Spelling::key`] of each path that this one matches in some spelling.
    pub fn key(&self, spelling: Spelling) -> Self {
        Self(spelling.key(&self.0))
    }

    /// Returns the rest of a glob that starts with this folder, as seen from there.
    pub fn below(&self, folder: &RepoPath) -> Option<Self> {
        let rest = RepoPath::within(folder.as_path(), self.0.as_path())?;
        Some(Self(if rest.as_ref().is_empty() { "**".into() } else { rest }))
    }

    /// Returns the leading parts that hold no wildcard.
    pub fn fixed_part(&self) -> RepoPath {
        let parts = self.0.as_ref().split(|byte| *byte == b'/');
        let fixed = parts.take_while(|part| !part.iter().any(|byte| b"*?[\\".contains(byte)));
        fixed.fold(RepoPath::default(), |path, part| path.join(part))
    }
}

impl TryFrom<String> for Glob {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::new(&git::path_argument(text.as_ref()))
    }
}

impl std::fmt::Display for Glob {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}
