//! Chooses the path by which hooks call `tabs`.

use std::path::{Path, PathBuf};

use crate::hooks;
use crate::os::{self, files};
use crate::project::Settings;
use crate::util::error::Result;

/// Tells whether the hooks should call this program instead: theirs is gone or older, or this one was installed over
/// it.
///
/// Of two installed copies only the newer takes over, so they do not take turns.
pub fn is_superseded(settings: &Settings) -> bool {
    let is_this = || os::this_binary().is_ok_and(|this| files::resolve(&this) == files::resolve(&settings.binary));
    !settings.binary.exists()
        || settings.hook_protocol < hooks::PROTOCOL
        || settings.hook_protocol > hooks::PROTOCOL && is_this()
}

/// Tells whether a newer release keeps the hooks, which this one must then leave alone.
pub fn is_newer(settings: &Settings) -> bool {
    settings.hook_protocol > hooks::PROTOCOL && !is_superseded(settings)
}

/// Returns `earlier` while that exists, and otherwise this program.
///
/// A package manager keeps the program in a folder that an upgrade removes, behind a link that stays. So a link that
/// leads to it, on `PATH` or as it was called, is preferred.
pub fn choose(earlier: Option<&Path>) -> Result<PathBuf> {
    let binary = earlier.filter(|path| path.exists()).map_or_else(os::this_binary, |path| Ok(path.into()))?;
    let real = files::resolve(&binary);
    if earlier == Some(&binary) && real != binary {
        return Ok(binary);
    }
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let on_path = std::env::split_paths(&folders).map(|folder| folder.join(files::name_of(&real)));
    let mut names = on_path.chain(std::env::args_os().next().map(PathBuf::from));
    let is_link = |name: &PathBuf| name.is_absolute() && *name != real && name.exists() && files::resolve(name) == real;
    Ok(names.find(is_link).unwrap_or(binary))
}
