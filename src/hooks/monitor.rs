//! Installs the tripwire as git's `core.fsmonitor` program, in submodules too.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::{Deserialize, Serialize};

use crate::git::{self, ConfigFile, Worktree};
use crate::os::{self, files};
use crate::project::Project;
use crate::store::{StateDir, Versioned};
use crate::util::error::Result;
use crate::util::text;

const SCRIPT: &str = include_str!("../../hooks/tripwire.sh");
/// The config key of git's file-system monitor.
pub const MONITOR: &str = "core.fsmonitor";
const VERSION: &str = "core.fsmonitorHookVersion";
/// Without it git drops its monitor on network and FUSE file systems.
const ALLOW_REMOTE: &str = "fsmonitor.allowRemote";

/// What the repository's own config file said before, and the monitor program to call after us.
#[derive(Default, Serialize, Deserialize)]
struct SavedMonitor {
    monitor: Option<String>,
    hook_version: Option<String>,
    chained: Option<String>,
    /// Git's built-in monitor was on, and is asked in place of a program.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    asks_builtin: bool,
    /// Whether `fsmonitor.allowRemote` has been set by us, and if so from what.
    #[serde(default)]
    allows_remote: bool,
    allow_remote: Option<String>,
}

impl Versioned for SavedMonitor {}

/// Tells whether a value of `core.fsmonitor` is the tripwire, of this release or another.
pub fn is_ours(value: &str) -> bool {
    value.contains("/tabs/tripwire")
}

fn boolean(value: &str) -> Option<bool> {
    match value.to_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Some(true),
        "false" | "no" | "off" | "0" | "" => Some(false),
        _ => None,
    }
}

/// Returns the shell line that git runs at the top of a working tree. It holds no path, so it outlasts a move or a
/// copy.
///
/// `depth` is how far a submodule's git folder lies below the repository's. Reading the script in spares a second
/// shell, and the script never returns. The last one named serves once someone has deleted `.git/hooks`.
pub fn setting(project: &Project, depth: usize) -> String {
    // `GIT_DIR` may be relative to another folder than this, and in a submodule it may be the outer repository's.
    let otherwise = if depth == 0 { ".git".to_owned() } else { format!("$tabs_dir{}", "/..".repeat(depth)) };
    let protected = format!("\"$tabs_dir/{}/tripwire\"", project.state.protected_name());
    format!(
        "tabs_dir=${{GIT_DIR:-.git}}; [ -f \"$tabs_dir/commondir\" ] && tabs_dir=$tabs_dir/../..; \
         [ -f {protected} ] || [ -f \"$tabs_dir/tabs/tripwire\" ] || tabs_dir={otherwise}; \
         [ -f {protected} ] && . {protected}; . \"$tabs_dir/tabs/tripwire\""
    )
}

fn script(binary: &Path, chained: &str) -> String {
    text::fill(
        SCRIPT,
        &[("@PASSED@", super::PASSED), ("@FIND@", &super::finder(binary)), ("@THEIRS@", &text::quote(chained))],
    )
}

/// Returns a command that runs today's script in place of the one that 0.2.0 installed, which does not outlive `tabs`.
pub fn todays_tripwire(common_dir: &Path, chained: &OsStr) -> Result<Command> {
    let mut command = os::command("sh");
    let path = StateDir::of(common_dir).tripwire();
    command.arg("-c").arg(script(&os::this_binary()?, &chained.to_string_lossy())).arg(&*os::slashed(&path));
    Ok(command)
}

fn get(git_dir: &Path, key: &str) -> Result<Option<String>> {
    ConfigFile::in_git_dir(git_dir).get(key)
}

fn set(git_dir: &Path, key: &str, value: Option<&str>) -> Result<()> {
    ConfigFile::in_git_dir(git_dir).set(key, value)
}

/// Tells whether the tripwire is missing because git's built-in monitor was there first. Earlier releases left it so.
pub fn has_yielded(project: &Project) -> bool {
    is_builtin(project) && !project.state.tripwire().exists()
}

fn is_builtin(project: &Project) -> bool {
    project.repo.config(MONITOR).is_some_and(|value| boolean(&value) == Some(true))
}

/// Installs the tripwire, and saves the settings that it replaces.
pub fn install(project: &Project, binary: &Path) -> Result<()> {
    let (common, wanted): (&Path, String) = (&project.repo.common_dir, setting(project, 0));
    // No other file would name the tripwire, so git need not be asked where it is set.
    let known = project.repo.config(MONITOR).filter(|value| *value == wanted);
    let current = if known.is_some() { known } else { get(common, MONITOR)? };
    let record = project.state.monitor();
    let mut before: SavedMonitor = project.state.read_protected(&record)?.unwrap_or_default();
    if !current.as_deref().is_some_and(is_ours) {
        let chained = project.repo.config(MONITOR).filter(|value| boolean(value).is_none() && !is_ours(value));
        let hook_version = if record.exists() { before.hook_version } else { get(common, VERSION)? };
        let asks_builtin = is_builtin(project) && git::has_builtin_monitor(&project.shared.root)?;
        before = SavedMonitor { monitor: current.clone(), hook_version, chained, asks_builtin, ..before };
        project.state.write_protected(&record, &before)?;
    }
    if project.repo.config_flag(ALLOW_REMOTE) != Some(true) {
        if !before.allows_remote {
            (before.allows_remote, before.allow_remote) = (true, get(common, ALLOW_REMOTE)?);
            project.state.write_protected(&record, &before)?;
        }
        set(common, ALLOW_REMOTE, Some("true"))?;
    }
    let builtin = before.asks_builtin.then(|| format!("{} git-hook monitor", os::quote_path(binary)));
    let script = script(binary, &before.chained.clone().or(builtin).unwrap_or_default());
    for path in [project.state.protected_tripwire(), project.state.tripwire()] {
        if super::script(&path).as_ref() != Some(&script) || !super::is_runnable(&path) {
            files::write_executable(&path, &script)?;
        }
    }
    if current.as_ref() != Some(&wanted) {
        // Without it git falls back to version 1 and calls us twice. A chained monitor keeps its own.
        set(common, VERSION, if before.chained.is_some() { before.hook_version.as_deref() } else { Some("2") })?;
        set(common, MONITOR, Some(&wanted))?;
    }
    // A user's monitor watches the outer tree, and would give a submodule wrong answers.
    for git_dir in submodules(project)?.into_iter().filter(|_| before.chained.is_none()) {
        let wanted = setting(project, git_dir.components().count().saturating_sub(common.components().count()));
        if get(&git_dir, MONITOR)?.is_none_or(|value| is_ours(&value) && value != wanted) {
            set(&git_dir, ALLOW_REMOTE, Some("true"))?;
            set(&git_dir, MONITOR, Some(&wanted))?;
        }
    }
    Ok(())
}

fn submodules(project: &Project) -> Result<Vec<PathBuf>> {
    Ok(project
        .repo
        .linked_worktrees()?
        .iter()
        .chain([&project.shared])
        .flat_map(Worktree::submodule_git_dirs)
        .collect())
}

/// Removes the tripwire, and restores the settings that it replaced.
pub fn uninstall(project: &Project) -> Result<()> {
    for git_dir in submodules(project)? {
        if get(&git_dir, MONITOR)?.as_deref().is_some_and(is_ours) {
            set(&git_dir, MONITOR, None)?;
            set(&git_dir, ALLOW_REMOTE, None)?;
        }
    }
    let (common, record) = (&project.repo.common_dir, project.state.monitor());
    let before: Option<SavedMonitor> = project.state.read_protected(&record).ok().flatten();
    if get(common, MONITOR)?.as_deref().is_some_and(is_ours) {
        set(common, MONITOR, before.as_ref().and_then(|before| before.monitor.as_deref()))?;
    }
    if let Some(before) = before.as_ref().filter(|before| before.allows_remote) {
        set(common, ALLOW_REMOTE, before.allow_remote.as_deref())?;
    }
    before.map_or(Ok(()), |before| set(common, VERSION, before.hook_version.as_deref()))?;
    files::remove(&record)?;
    files::remove(&project.state.tripwire())
}
