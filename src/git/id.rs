//! Object ids, branch names and paths as git knows them.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use gix::bstr::{BStr, ByteSlice};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Kind, Result};
use crate::os;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Oid(pub(super) gix::ObjectId);

impl Oid {
    pub fn short(&self) -> String {
        self.0.to_hex_with_len(10).to_string()
    }

    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }
}

impl fmt::Display for Oid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for Oid {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        gix::ObjectId::from_hex(text.trim().as_bytes())
            .map(Self)
            .map_err(|_| Error::new(Kind::Git, format!("{text:?} is not an object id")))
    }
}

impl TryFrom<String> for Oid {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Oid> for String {
    fn from(id: Oid) -> Self {
        id.to_string()
    }
}

pub fn is_ref_name(name: &str) -> bool {
    gix::validate::reference::name(name.into()).is_ok()
}

/// A local branch, by its short name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Branch(String);

impl Branch {
    pub fn from_ref(name: &str) -> Option<Self> {
        name.strip_prefix("refs/heads/").map(|short| Self(short.to_owned()))
    }

    /// `folder/name`, from parts that are known to be valid.
    pub fn under(folder: &str, name: impl fmt::Display) -> Self {
        Self(format!("{folder}/{name}"))
    }

    pub fn full(&self) -> String {
        format!("refs/heads/{}", self.0)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Branch {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let branch: Self = Self::from_ref(text.trim()).unwrap_or_else(|| Self(text.trim().to_owned()));
        let valid: bool = !branch.0.starts_with('-') && is_ref_name(&branch.full());
        if valid { Ok(branch) } else { Err(format!("{text:?} is not a valid branch name")) }
    }
}

impl fmt::Display for Branch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A path from the top of a working tree: bytes, with `/` between its parts.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(from = "String")]
pub struct RepoPath(Vec<u8>);

impl RepoPath {
    pub(super) fn from_bytes(bytes: &[u8]) -> Self {
        Self(bytes.strip_suffix(b"/").unwrap_or(bytes).to_vec())
    }

    /// `path` as seen from `root`, if it lies at or below it.
    pub fn within(root: &Path, path: &Path) -> Option<Self> {
        path.strip_prefix(root).ok().map(|rest| Self::from_bytes(os::path_bytes(&os::slashed(rest))))
    }

    /// False for a path that git would refuse to check out, such as `../x` or `.git/config`.
    pub fn is_trackable(&self) -> bool {
        let options = gix::validate::path::component::Options {
            protect_windows: os::HAS_WINDOWS_NAMES,
            protect_hfs: true,
            protect_ntfs: true,
        };
        self.0.split_str("/").all(|part| gix::validate::path::component(part.as_bstr(), None, options).is_ok())
    }

    pub fn join(&self, rest: impl AsRef<[u8]>) -> Self {
        let parts: Vec<&[u8]> = [&self.0[..], rest.as_ref()].into_iter().filter(|part| !part.is_empty()).collect();
        Self(parts.join(&b'/'))
    }

    pub fn on_disk(&self, root: &Path) -> PathBuf {
        if self.0.is_empty() { root.to_owned() } else { root.join(self.as_path()) }
    }

    pub fn as_path(&self) -> &Path {
        os::path_from_bytes(&self.0)
    }

    /// The folders on the way to this path, outermost first.
    pub fn parents(&self) -> impl Iterator<Item = Self> + '_ {
        self.0.find_iter("/").map(|end| Self(self.0[..end].to_vec()))
    }

    /// The file or link below `root` that stands where this path needs a folder.
    pub fn blocker(&self, root: &Path) -> Result<Option<Self>> {
        for parent in self.parents() {
            match crate::files::stat(&parent.on_disk(root))? {
                Some(metadata) if metadata.is_dir() => {}
                other => return Ok(other.map(|_| parent)),
            }
        }
        Ok(None)
    }

    /// True for `folder` itself too.
    pub fn is_under(&self, folder: &Self) -> bool {
        self.as_path().starts_with(folder.as_path())
    }

    pub(super) fn as_bstr(&self) -> &BStr {
        self.0.as_bstr()
    }
}

impl AsRef<[u8]> for RepoPath {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl From<String> for RepoPath {
    fn from(text: String) -> Self {
        Self::from_bytes(text.as_bytes())
    }
}

impl From<&str> for RepoPath {
    fn from(text: &str) -> Self {
        Self::from_bytes(text.as_bytes())
    }
}

impl fmt::Display for RepoPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.to_str_lossy())
    }
}

impl Serialize for RepoPath {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Git's glob rules: `*` stays within one folder, `**` crosses folders.
pub fn glob_matches(pattern: &str, path: &RepoPath) -> bool {
    gix::glob::wildmatch(pattern.into(), path.as_bstr(), gix::glob::wildmatch::Mode::NO_MATCH_SLASH_LITERAL)
}

pub fn is_device_name(name: &str) -> bool {
    gix::validate::path::component_is_windows_device(name.into())
}
