//! Paths between Windows, git and Git Bash.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

/// The file that discards what is written to it.
pub const NULL_DEVICE: &str = "NUL";
/// Whether a name such as `NUL`, `C:x` or `a\b` means something other than a file of that name.
pub const HAS_WINDOWS_NAMES: bool = true;

/// Turns the bytes of a name from git into a path. Git for Windows speaks UTF-8. Other bytes name no file here, and are
/// rare enough for their stand-in to be leaked.
pub fn path_from_bytes(bytes: &[u8]) -> &Path {
    match String::from_utf8_lossy(bytes) {
        Cow::Borrowed(text) => Path::new(text),
        Cow::Owned(text) => Path::new(text.leak()),
    }
}

/// Returns the bytes of a path, which are UTF-8 for any name that git can store.
pub fn path_bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_encoded_bytes()
}

/// Returns the path with `/` between its parts. It drops the `\\?\` of a long path, which neither git nor a shell reads
/// with slashes.
pub fn slashed(path: &Path) -> Cow<'_, Path> {
    let Some(text) = path.to_str().filter(|text| text.contains('\\')) else { return path.into() };
    let plain: String = match text.strip_prefix(r"\\?\UNC\") {
        Some(share) => format!("//{share}"),
        None => text.strip_prefix(r"\\?\").unwrap_or(text).to_owned(),
    };
    PathBuf::from(plain.replace('\\', "/")).into()
}

/// Returns the path that a word in a shell line stands for. Git Bash calls `C:\` `/c`, and the user's temporary folder
/// `/tmp`. WSL calls that drive `/mnt/c`.
pub fn shell_path(word: &str) -> Cow<'_, Path> {
    let Some(rooted) = word.strip_prefix("/mnt/").or(word.strip_prefix('/')) else { return Path::new(word).into() };
    match rooted.split_once('/').unwrap_or((rooted, "")) {
        ("tmp", rest) => std::env::temp_dir().join(rest).into(),
        (drive, rest) if matches!(drive.as_bytes(), [letter] if letter.is_ascii_alphabetic()) => {
            PathBuf::from(format!("{}:/{rest}", drive.to_uppercase())).into()
        }
        _ => Path::new(word).into(),
    }
}
