//! Installs the tripwire as git's `core.fsmonitor` program, in submodules too.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::git::{Git, Worktree};
use crate::project::Project;
use crate::store::{self, Versioned};
use crate::{files, text};

const SCRIPT: &str = include_str!("../../hooks/tripwire.sh");
const MONITOR: &str = "core.fsmonitor";
const VERSION: &str = "core.fsmonitorHookVersion";

/// What the repository's own config file said before, and the monitor program to call after us.
#[derive(Default, Serialize, Deserialize)]
struct Before {
    monitor: Option<String>,
    hook_version: Option<String>,
    chained: Option<String>,
}

impl Versioned for Before {}

fn is_ours(value: &str) -> bool {
    value.contains("/tabs/tripwire")
}

fn boolean(value: &str) -> Option<bool> {
    match value.to_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Some(true),
        "false" | "no" | "off" | "0" | "" => Some(false),
        _ => None,
    }
}

fn setting(project: &Project) -> String {
    let path: PathBuf = project.state("tripwire");
    // Git hands anything but a plain path to a shell, which must not linger holding stderr open.
    let quoted: String = text::quote_path(&path);
    if quoted == crate::os::slashed(&path).to_string_lossy() { quoted } else { format!("exec {quoted}") }
}

fn config(git_dir: &Path) -> Git {
    Git::at(git_dir.parent().unwrap_or(git_dir)).args(["config", "--file"]).arg(git_dir.join("config"))
}

fn get(git_dir: &Path, key: &str) -> Result<Option<String>> {
    config(git_dir).args(["--get", key]).answer()
}

fn set(git_dir: &Path, key: &str, value: Option<&str>) -> Result<()> {
    match value {
        Some(value) => config(git_dir).args(["--replace-all", key, value]).run().map(drop),
        None if get(git_dir, key)?.is_some() => config(git_dir).args(["--unset-all", key]).run().map(drop),
        None => Ok(()),
    }
}

/// Git's own monitor has no program to chain to, so it stays and the tripwire is missing.
pub fn yields_to_builtin(project: &Project) -> bool {
    project.repo.config(MONITOR).is_some_and(|value| boolean(&value) == Some(true))
}

pub fn install(project: &Project, binary: &Path) -> Result<()> {
    if yields_to_builtin(project) {
        return Ok(());
    }
    let (common, wanted): (&Path, String) = (&project.repo.common_dir, setting(project));
    // No other file would name this repository's tripwire, so git need not be asked where it is set.
    let known: Option<String> = project.repo.config(MONITOR).filter(|value| *value == wanted);
    let current: Option<String> = if known.is_some() { known } else { get(common, MONITOR)? };
    let record: PathBuf = project.state("monitor.json");
    let mut before: Before = store::read_file(&record)?.unwrap_or_default();
    if !current.as_deref().is_some_and(is_ours) {
        let chained: Option<String> =
            project.repo.config(MONITOR).filter(|value| boolean(value).is_none() && !is_ours(value));
        let hook_version: Option<String> = if record.exists() { before.hook_version } else { get(common, VERSION)? };
        before = Before { monitor: current.clone(), hook_version, chained };
        store::write_file(&record, &before)?;
    }
    let theirs: String = text::quote(before.chained.as_deref().unwrap_or_default());
    let (path, script): (PathBuf, String) = (
        project.state("tripwire"),
        text::fill(
            SCRIPT,
            &[("@PASSED@", super::PASSED), ("@TABS@", &text::quote_path(binary)), ("@THEIRS@", &theirs)],
        ),
    );
    if super::script(&path).as_ref() != Some(&script) || !super::is_runnable(&path) {
        files::write_executable(&path, script)?;
    }
    if current.as_ref() != Some(&wanted) {
        // Without it git falls back to version 1 and calls us twice. A chained monitor keeps its own.
        set(common, VERSION, if before.chained.is_some() { before.hook_version.as_deref() } else { Some("2") })?;
        set(common, MONITOR, Some(&wanted))?;
    }
    // A user's monitor watches the outer tree, and would give a submodule wrong answers.
    for git_dir in submodules(project)?.into_iter().filter(|_| before.chained.is_none()) {
        if get(&git_dir, MONITOR)?.is_none_or(|value| is_ours(&value) && value != wanted) {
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

pub fn uninstall(project: &Project) -> Result<()> {
    for git_dir in submodules(project)? {
        if get(&git_dir, MONITOR)?.as_deref().is_some_and(is_ours) {
            set(&git_dir, MONITOR, None)?;
        }
    }
    let (common, record): (&Path, PathBuf) = (&project.repo.common_dir, project.state("monitor.json"));
    let before: Option<Before> = store::read_file(&record).ok().flatten();
    if get(common, MONITOR)?.as_deref().is_some_and(is_ours) {
        set(common, MONITOR, before.as_ref().and_then(|before| before.monitor.as_deref()))?;
    }
    before.map_or(Ok(()), |before| set(common, VERSION, before.hook_version.as_deref()))?;
    files::remove(&record)?;
    files::remove(&project.state("tripwire"))
}
