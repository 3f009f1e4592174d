//! Gives paths in a working tree their own type, which holds any bytes that git allows.

use std::ffi::OsStr;
use std::fmt;
use std::path::{Path, PathBuf};

use gix::bstr::{BStr, ByteSlice};
use gix::validate::path::component;
use serde::{Deserialize, Serialize};

use super::{Mode, Repo};
use crate::os;
use crate::util::error::{Error, Result};
use crate::util::text;

/// This is a path from the top of a working tree. It is bytes, with `/` between its parts.
///
/// As text, one that is not UTF-8 is quoted the way git quotes it, so that it reads back the same.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RepoPath(Vec<u8>);

impl RepoPath {
    /// Takes a path as git prints it, without the slash that may end a folder.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self(bytes.strip_suffix(b"/").unwrap_or(bytes).to_vec())
    }

    /// Returns `path` as seen from `root`, if it lies at or below it.
    pub fn within(root: &Path, path: &Path) -> Option<Self> {
        path.strip_prefix(root).ok().map(|rest| Self::from_bytes(os::path_bytes(&os::slashed(rest))))
    }

    /// Returns false for a path that git would refuse to check out on some system, such as `../x` or `.git/config`.
    pub fn is_trackable(&self) -> bool {
        self.is_valid(Mode::File, true, true)
    }

    fn is_valid(&self, mode: Mode, protect_hfs: bool, protect_ntfs: bool) -> bool {
        let options = component::Options { protect_windows: os::HAS_WINDOWS_NAMES, protect_hfs, protect_ntfs };
        let mode = (mode == Mode::Link).then_some(component::Mode::Symlink);
        let fault = |part: &[u8]| component(part.as_bstr(), mode, options).err();
        // Git looks for its own names behind a backslash too, on every system.
        let hides_git = |part: &[u8]| {
            matches!(fault(part), Some(component::Error::DotGitDir | component::Error::SymlinkedGitModules))
        };
        self.0
            .split_str("/")
            .all(|part| fault(part).is_none() && !(protect_ntfs && part.split_str("\\").any(hides_git)))
    }

    /// Returns this path with more parts added.
    pub fn join(&self, rest: impl AsRef<[u8]>) -> Self {
        let parts: Vec<&[u8]> = [&self.0[..], rest.as_ref()].into_iter().filter(|part| !part.is_empty()).collect();
        Self(parts.join(&b'/'))
    }

    /// Returns where this path is in the working tree at `root`.
    pub fn on_disk(&self, root: &Path) -> PathBuf {
        if self.0.is_empty() { root.to_owned() } else { root.join(self.as_path()) }
    }

    /// Returns it as a relative path of the operating system.
    pub fn as_path(&self) -> &Path {
        os::path_from_bytes(&self.0)
    }

    /// Lists the folders on the way to this path, outermost first.
    pub fn parents(&self) -> impl Iterator<Item = Self> + '_ {
        self.0.find_iter("/").map(|end| Self(self.0[..end].to_vec()))
    }

    /// Returns the file or link below `root` that stands where this path needs a folder.
    pub fn non_dir_ancestor(&self, root: &Path) -> Result<Option<Self>> {
        for parent in self.parents() {
            match crate::os::files::stat(&parent.on_disk(root))? {
                Some(metadata) if metadata.is_dir() => {}
                other => return Ok(other.map(|_| parent)),
            }
        }
        Ok(None)
    }

    /// Returns what this path is called once `source`, which is the path or a folder above it, has become `target`.
    pub fn moved(&self, source: &Self, target: &Self) -> Self {
        Self::from_bytes(&[target.as_ref(), self.as_ref().strip_prefix(source.as_ref()).unwrap_or_default()].concat())
    }

    /// Tells whether this path is `folder` or lies below it.
    pub fn is_under(&self, folder: &Self) -> bool {
        self.as_path().starts_with(folder.as_path())
    }

    /// Returns it in the form that gix takes.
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
        f.write_str(&path_text(&self.0))
    }
}

impl<'de> Deserialize<'de> for RepoPath {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(|text| unquoted(text.as_bytes()).map_or_else(|| text.into(), Self))
    }
}

/// Turns a path into text. It quotes one that is not UTF-8, or that could be taken for the quoted form of such a path.
pub fn path_text(bytes: &[u8]) -> String {
    if !needs_quotes(bytes) {
        return bytes.to_str_lossy().into_owned();
    }
    let escape = |byte: &u8| match byte {
        b'"' | b'\\' => format!("\\{}", char::from(*byte)),
        b' '..=b'~' => char::from(*byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", bytes.iter().map(escape).collect::<String>())
}

/// Reads a path that someone gave, either as it is or as [`path_text`] writes it.
pub fn path_argument(given: &OsStr) -> PathBuf {
    unquoted(os::path_bytes(given.as_ref()))
        .map_or_else(|| given.into(), |bytes| os::path_from_bytes(&bytes).to_owned())
}

fn needs_quotes(bytes: &[u8]) -> bool {
    !bytes.is_utf8() || unquoted(bytes).is_some()
}

fn unquoted(text: &[u8]) -> Option<Vec<u8>> {
    let (bytes, used) = gix::quote::ansi_c::undo(text.starts_with(b"\"").then_some(text)?.as_bstr()).ok()?;
    (used == text.len() && bytes.len() < used && needs_quotes(&bytes)).then(|| bytes.to_vec())
}

impl Repo {
    /// Refuses what git would not check out here, by `core.protectHFS` and `core.protectNTFS`.
    pub fn require_trackable<'a>(&self, entries: impl IntoIterator<Item = (&'a RepoPath, Mode)>) -> Result<()> {
        let hfs = self.config_flag("core.protectHFS").unwrap_or(std::env::consts::OS == "macos");
        let ntfs = self.config_flag("core.protectNTFS").unwrap_or(true);
        let invalid = entries.into_iter().filter(|(path, mode)| !path.is_valid(*mode, hfs, ntfs));
        let paths: Vec<&RepoPath> = invalid.map(|(path, _)| path).collect();
        if paths.is_empty() {
            return Ok(());
        }
        Err(Error::refused(format!("git would refuse to check out {}", text::some_of(&paths)))
            .hint("rename these or take them out, and try again")
            .fact("paths", paths))
    }
}

impl Serialize for RepoPath {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Matches a path by git's glob rules, in which `*` stays within one folder and `**` crosses folders.
pub fn glob_matches(pattern: impl AsRef<[u8]>, path: &RepoPath) -> bool {
    gix::glob::wildmatch(pattern.as_ref().as_bstr(), path.as_bstr(), gix::glob::wildmatch::Mode::NO_MATCH_SLASH_LITERAL)
}

/// Tells whether Windows keeps this name for a device, as it does `NUL` and `COM1`.
pub fn is_device_name(name: &str) -> bool {
    gix::validate::path::component_is_windows_device(name.into())
}

#[cfg(test)]
mod tests {
    use super::RepoPath;

    #[test]
    fn any_path_reads_back_from_json_and_plain_ones_are_written_as_they_are() {
        let pieces: [&[u8]; 9] = [b"\"", b"\\", b"351", b"\xe9", b"\\351", "\u{e9}".as_bytes(), b"a", b"\n", b"\\\""];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let bytes: Vec<u8> =
                (0..random.usize(1..7)).flat_map(|_| random.choice(pieces).unwrap()).copied().collect();
            let path = RepoPath::from_bytes(&bytes);
            assert_eq!(serde_json::from_value::<RepoPath>(serde_json::json!(path)).unwrap(), path);
        }
        assert_eq!(RepoPath::from_bytes(b"caf\xe9").to_string(), r#""caf\351""#);
        assert_eq!(RepoPath::from(r#""caf\303\251""#).to_string(), r#""caf\303\251""#);
    }
}
