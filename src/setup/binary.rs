//! Chooses the path by which hooks call `tabs`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::{files, os};

/// `earlier` while that exists, and otherwise this program.
///
/// A package manager keeps the program in a folder that an upgrade removes, behind a link that stays. So a link that
/// leads to it, on `PATH` or as it was called, is preferred.
pub fn choose(earlier: Option<&Path>) -> Result<PathBuf> {
    let binary: PathBuf = earlier.filter(|path| path.exists()).map_or_else(os::this_binary, |path| Ok(path.into()))?;
    let real: PathBuf = files::resolve(&binary);
    if earlier == Some(&binary) && real != binary {
        return Ok(binary);
    }
    let folders: OsString = std::env::var_os("PATH").unwrap_or_default();
    let on_path = std::env::split_paths(&folders).map(|folder| folder.join(files::name_of(&real)));
    let mut names = on_path.chain(std::env::args_os().next().map(PathBuf::from));
    let is_link = |name: &PathBuf| name.is_absolute() && *name != real && name.exists() && files::resolve(name) == real;
    Ok(names.find(is_link).unwrap_or(binary))
}
