//! Keeps a hooks folder of our own that forwards to the user's.
//!
//! Its `core.hooksPath` lives in a file included at the end of `.git/config`. The user's value stays where it was, so
//! husky can set it again on every `npm install` without displacing ours.

use std::path::{Path, PathBuf};

use crate::git::STANDBY_CONFIG;
use crate::os::{self, files};
use crate::project::Project;
use crate::store::StateDir;
use crate::util::error::{AtPath, Result};
use crate::util::{block, text};

const FORWARD: &str = include_str!("../../hooks/forward.sh");
const OWN_PATH: &str = include_str!("../../hooks/own-path.sh");

/// The config file that points git at our folder. It lies beside that.
const CONFIG: &str = "hooks.config";
/// The file that [`CONFIG`] includes while the git folder is where it was. It holds an absolute path, which linked
/// worktrees need.
const IN_PLACE_CONFIG: &str = "hooks-in-place.config";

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

/// Returns our hooks folder from the top of the shared tree. It serves a repository that has been moved or copied, until
/// `tabs` next runs there.
pub fn relative_folder(project: &Project) -> String {
    format!(".git/{}/hooks", project.state.protected_name())
}

fn is_movable(project: &Project) -> bool {
    project.shared.root.join(relative_folder(project)) == folder(project)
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
        ours: [CONFIG, IN_PLACE_CONFIG].iter().any(|name| origin.ends_with(&format!("tabs/{name}"))),
    };
    let all = project.shared.config_paths_by_origin("core.hooksPath")?.into_iter();
    Ok(all.filter(|(origin, _)| !origin.ends_with(STANDBY_CONFIG)).map(setting).collect())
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
            format!("\"${{0%{}/*}}\"{}", relative_folder(project), os::quote_path(inside))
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

/// Copies what a hook manager has installed in a former folder of ours.
fn keep_foreign_scripts(former: &Path, folder: &Path) -> Result<()> {
    for path in files::list(former)?.into_iter().filter(|path| path.is_file()) {
        let (copy, is_ours) =
            (folder.join(files::name_of(&path)), super::script(&path).is_some_and(|it| forwards(&it)));
        if !is_ours && !copy.exists() {
            files::make_folder(folder)?;
            std::fs::copy(&path, &copy).at("write", &copy)?;
        }
    }
    Ok(())
}

fn forwards(script: &str) -> bool {
    script.contains("tabs_hooks=")
}

/// Writes the scripts that forward to the user's folder, and returns our folder.
pub fn write_scripts(project: &Project, theirs: &Path) -> Result<PathBuf> {
    for former in former_homes(project).filter(|home| is_included(project, home)) {
        keep_foreign_scripts(&project.repo.common_dir.join(former).join("hooks"), &folder(project))?;
    }
    let present = IF_PRESENT.iter().filter(|name| project.shared.root.join(theirs).join(name).exists());
    for name in ALWAYS.iter().chain(present) {
        let (path, wanted) = (folder(project).join(name), forwarder(project, theirs, name));
        let current = super::script(&path).map(|script| block::without(&script));
        // A hook manager that installed itself here, as git told it to, keeps its script.
        if current.as_ref().is_none_or(|script| forwards(script) && *script != wanted) || !super::is_runnable(&path) {
            files::write_executable(&path, wanted)?;
        }
    }
    Ok(folder(project))
}

/// Points git at our folder, and away from any former one.
pub fn activate(project: &Project) -> Result<()> {
    point_git(project)?;
    former_homes(project).try_for_each(|home| remove_from(project, home))
}

fn point_git(project: &Project) -> Result<()> {
    let [file, in_place] = [CONFIG, IN_PLACE_CONFIG].map(|name| project.state.protected_root().join(name));
    if in_place.exists() && settings(project)?.last().is_some_and(|setting| setting.folder == folder(project)) {
        return Ok(());
    }
    write_setting(project, &file, &in_place, &folder(project))?;
    let (home, config) = (project.state.protected_name(), project.shared.local_config());
    if is_included(project, home) && settings(project)?.last().is_some_and(|setting| setting.ours) {
        return Ok(());
    }
    config.remove("include.path", &include(home))?;
    config.add("include.path", &include(home))
}

/// Writes a config `file` that points git at a folder of ours, even after a move. It includes `in_place` until then.
pub fn write_setting(project: &Project, file: &Path, in_place: &Path, folder: &Path) -> Result<()> {
    let quoted = |path: &Path| {
        os::slashed(path).to_string_lossy().replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n")
    };
    let setting = |path: &Path| format!("[core]\n\thooksPath = \"{}\"\n", quoted(path));
    files::write(in_place, setting(folder))?;
    // In a pattern `?` stands for each character that would mean something else.
    let pattern = os::slashed(&project.repo.common_dir).to_string_lossy().replace(['*', '[', '\\', '"', '\n'], "?");
    let included = in_place.strip_prefix(project.state.protected_root()).unwrap_or(in_place);
    let here = |end: &str| format!("[includeIf \"gitdir:{pattern}{end}\"]\n\tpath = {}\n", quoted(included));
    let otherwise = folder.strip_prefix(&project.shared.root).ok().filter(|_| is_movable(project)).unwrap_or(folder);
    files::write(file, [setting(otherwise), here(""), here("/")].concat())
}

/// Lists the other places, from the git folder, in which our folder and its config may have been.
fn former_homes(project: &Project) -> impl Iterator<Item = &'static str> {
    let home = project.state.protected_name();
    StateDir::SCRIPT_FOLDERS.into_iter().filter(move |other| *other != home)
}

fn include(home: &str) -> String {
    format!("{home}/{CONFIG}")
}

fn is_included(project: &Project, home: &str) -> bool {
    project.repo.config_paths("include.path").contains(&include(home).into())
}

fn remove_from(project: &Project, home: &str) -> Result<()> {
    let place = project.repo.common_dir.join(home);
    if is_included(project, home) || place.join(CONFIG).exists() {
        project.shared.local_config().remove("include.path", &include(home))?;
    }
    [CONFIG, IN_PLACE_CONFIG, "hooks"].iter().try_for_each(|name| files::remove(&place.join(name)))
}

/// Removes our folder and the config that points at it.
pub fn remove(project: &Project) -> Result<()> {
    StateDir::SCRIPT_FOLDERS.into_iter().try_for_each(|home| remove_from(project, home))
}
