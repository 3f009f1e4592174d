//! Keeps a hooks folder of our own that forwards to the user's.
//!
//! Its `core.hooksPath` lives in a file included at the end of `.git/config`. The user's value stays where it was, so
//! husky can set it again on every `npm install` without displacing ours.

use std::path::{Path, PathBuf};

use crate::os::{self, files};
use crate::project::Project;
use crate::store::StateDir;
use crate::util::error::Result;
use crate::util::{block, text};

const FORWARD: &str = include_str!("../../hooks/forward.sh");
const OWN_PATH: &str = include_str!("../../hooks/own-path.sh");

const ALWAYS: &[&str] = &[
    "applypatch-msg",
    "pre-applypatch",
    "post-applypatch",
    "pre-commit",
    "pre-merge-commit",
    "prepare-commit-msg",
    "commit-msg",
    "post-commit",
    "pre-rebase",
    "post-checkout",
    "post-merge",
    "pre-push",
    "pre-receive",
    "update",
    "post-receive",
    "post-update",
    "reference-transaction",
    "pre-auto-gc",
    "post-rewrite",
];

/// Git acts differently, or slower, merely because these exist.
const IF_PRESENT: &[&str] = &[
    "push-to-checkout",
    "proc-receive",
    "post-index-change",
    "sendemail-validate",
    "p4-changelist",
    "p4-prepare-changelist",
    "p4-post-changelist",
    "p4-pre-submit",
];

/// Returns our hooks folder.
pub fn folder(project: &Project) -> PathBuf {
    project.state.hooks()
}

fn is_movable(project: &Project) -> bool {
    project.shared.root.join(StateDir::RELATIVE_HOOKS) == folder(project)
}

struct Setting {
    folder: PathBuf,
    /// Whether one of our files sets it. The folder cannot tell: a user's may have any name, and ours moves.
    ours: bool,
}

/// Lists every `core.hooksPath`, with the one that wins last.
fn settings(project: &Project) -> Result<Vec<Setting>> {
    let setting = |(origin, folder): (String, PathBuf)| Setting {
        folder,
        ours: origin.ends_with(StateDir::HOOKS_CONFIG) || origin.ends_with(StateDir::HOOKS_IN_PLACE_CONFIG),
    };
    Ok(project.shared.config_paths_by_origin("core.hooksPath")?.into_iter().map(setting).collect())
}

/// Returns the `core.hooksPath` that git would use without `tabs`.
pub fn users_folder(project: &Project) -> Result<Option<PathBuf>> {
    // Forwarding to our own folder would never end.
    let is_theirs = |setting: &Setting| {
        !setting.ours && files::resolve(&project.shared.root.join(&setting.folder)) != folder(project)
    };
    Ok(settings(project)?.into_iter().rfind(is_theirs).map(|setting| setting.folder))
}

/// Writes a path as a shell word.
///
/// A path in the repository is given from the script's own, so that a copy never runs the original's hooks.
fn spell(project: &Project, path: &Path) -> String {
    match path.strip_prefix(&project.shared.root) {
        Ok(inside) if is_movable(project) => {
            format!("\"${{0%{}/*}}\"{}", StateDir::RELATIVE_HOOKS, os::quote_path(inside))
        }
        _ => os::quote_path(path),
    }
}

/// Tells whether our scripts forward to this folder.
pub fn forwards_to(project: &Project, theirs: &Path) -> bool {
    let script = super::script(&folder(project).join("post-rewrite")).unwrap_or_default();
    // The second spelling is that of 0.2.0.
    [spell(project, theirs), os::quote_path(theirs)]
        .iter()
        .any(|word| script.contains(&format!("\ntabs_hooks={word}\n")))
}

fn forwarder(project: &Project, theirs: &Path, name: &str) -> String {
    let [shared, usual] = [&project.shared.root.join(theirs), theirs].map(|path| spell(project, path));
    let own = if super::worktrees::any_has_own_hooks(project) { OWN_PATH } else { "" };
    let body =
        text::fill(FORWARD, &[("@HOOK@", name), ("@OWN@", own), ("@THEIRS@", &usual), ("@SHARED_THEIRS@", &shared)]);
    format!("#!/bin/sh\n{body}")
}

/// Writes the scripts that forward to the user's folder, and returns our folder.
pub fn write_scripts(project: &Project, theirs: &Path) -> Result<PathBuf> {
    let present = IF_PRESENT.iter().filter(|name| project.shared.root.join(theirs).join(name).exists());
    for name in ALWAYS.iter().chain(present) {
        let (path, wanted) = (folder(project).join(name), forwarder(project, theirs, name));
        let current = super::script(&path).map(|script| block::without(&script));
        // A hook manager that installed itself here, as git told it to, keeps its script.
        let is_ours = |script: &String| script.contains("tabs_hooks=");
        if current.as_ref().is_none_or(|script| is_ours(script) && *script != wanted) || !super::is_runnable(&path) {
            files::write_executable(&path, wanted)?;
        }
    }
    Ok(folder(project))
}

/// Points git at our folder.
pub fn activate(project: &Project) -> Result<()> {
    let [file, in_place] =
        [StateDir::HOOKS_CONFIG, StateDir::HOOKS_IN_PLACE_CONFIG].map(|name| project.repo.common_dir.join(name));
    if in_place.exists() && settings(project)?.last().is_some_and(|setting| setting.folder == folder(project)) {
        return Ok(());
    }
    let quoted = |path: &Path| {
        os::slashed(path).to_string_lossy().replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n")
    };
    let setting = |path: &Path| format!("[core]\n\thooksPath = \"{}\"\n", quoted(path));
    files::write(&in_place, setting(&folder(project)))?;
    // In a pattern `?` stands for each character that would mean something else.
    let pattern = os::slashed(&project.repo.common_dir).to_string_lossy().replace(['*', '[', '\\', '"', '\n'], "?");
    let here = |end: &str| format!("[includeIf \"gitdir:{pattern}{end}\"]\n\tpath = {}\n", files::name_of(&in_place));
    let otherwise = if is_movable(project) { StateDir::RELATIVE_HOOKS.into() } else { folder(project) };
    files::write(&file, [setting(&otherwise), here(""), here("/")].concat())?;
    if settings(project)?.last().is_some_and(|setting| setting.ours) {
        return Ok(());
    }
    drop_include(project)?;
    project.shared.local_config().add("include.path", StateDir::HOOKS_CONFIG)
}

fn drop_include(project: &Project) -> Result<()> {
    project.shared.local_config().remove("include.path", StateDir::HOOKS_CONFIG)
}

/// Removes our folder and the config that points at it.
pub fn remove(project: &Project) -> Result<()> {
    let file = project.repo.common_dir.join(StateDir::HOOKS_CONFIG);
    if file.exists() {
        drop_include(project)?;
        files::remove(&file)?;
        files::remove(&project.repo.common_dir.join(StateDir::HOOKS_IN_PLACE_CONFIG))?;
    }
    files::remove(&folder(project))
}
