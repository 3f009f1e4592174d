//! Paths between Windows, git and Git Bash.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

pub const NULL_DEVICE: &str = "NUL";
pub const HAS_WINDOWS_NAMES: bool = true;

/// Git for Windows speaks UTF-8. Other bytes name no file here, and are rare enough for their stand-in to be leaked.
pub fn path_from_bytes(bytes: &[u8]) -> &Path {
    match String::from_utf8_lossy(bytes) {
        Cow::Borrowed(text) => Path::new(text),
        Cow::Owned(text) => Path::new(text.leak()),
    }
}

pub fn path_bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_encoded_bytes()
}

/// Without the `\\?\` of a long path, which neither git nor a shell reads with slashes.
pub fn slashed(path: &Path) -> Cow<'_, Path> {
    let Some(text) = path.to_str().filter(|text| text.contains('\\')) else { return path.into() };
    let plain: String = match text.strip_prefix(r"\\?\UNC\") {
        Some(share) => format!("//{share}"),
        None => text.strip_prefix(r"\\?\").unwrap_or(text).to_owned(),
    };
    PathBuf::from(plain.replace('\\', "/")).into()
}

/// Git Bash calls `C:\` `/c`, and the user's temporary folder `/tmp`.
pub fn shell_path(word: &str) -> Cow<'_, Path> {
    let Some(rooted) = word.strip_prefix('/') else { return Path::new(word).into() };
    match rooted.split_once('/').unwrap_or((rooted, "")) {
        ("tmp", rest) => std::env::temp_dir().join(rest).into(),
        (drive, rest) if matches!(drive.as_bytes(), [letter] if letter.is_ascii_alphabetic()) => {
            PathBuf::from(format!("{}:/{rest}", drive.to_uppercase())).into()
        }
        _ => Path::new(word).into(),
    }
}
