//! A hooks folder of our own that forwards to the user's.
//!
//! Its `core.hooksPath` lives in a file included at the end of `.git/config`. The user's value stays
//! where it was, so husky can set it again on every `npm install` without displacing ours.

use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::project::Project;
use crate::{block, files, text};

const FORWARD: &str = include_str!("../../hooks/forward.sh");

/// From the git folder.
const INCLUDE: &str = "tabs/hooks.config";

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

pub fn folder(project: &Project) -> PathBuf {
    project.state("hooks")
}

struct Setting {
    folder: PathBuf,
    /// Told by the file that sets it: a user's folder may have any name, and ours moves with the repository.
    ours: bool,
}

/// Every `core.hooksPath`, the one that wins last.
fn settings(project: &Project) -> Result<Vec<Setting>> {
    let query: [&str; 6] = ["config", "-z", "--show-origin", "--type=path", "--get-all", "core.hooksPath"];
    let listing: String = project.shared.git().args(query).answer()?.unwrap_or_default();
    let fields: Vec<&str> = listing.split_terminator('\0').collect();
    let setting = |[origin, folder]: &[&str; 2]| Setting { folder: folder.into(), ours: origin.ends_with(INCLUDE) };
    Ok(fields.as_chunks().0.iter().map(setting).collect())
}

/// The `core.hooksPath` that git would use without `tabs`.
pub fn users_folder(project: &Project) -> Result<Option<PathBuf>> {
    // Forwarding to our own folder would never end.
    let is_theirs = |setting: &Setting| {
        !setting.ours && files::resolve(&project.shared.root.join(&setting.folder)) != folder(project)
    };
    Ok(settings(project)?.into_iter().rfind(is_theirs).map(|setting| setting.folder))
}

pub fn forwarder(project: &Project, theirs: &Path, name: &str) -> String {
    let [shared, own] = [&project.shared.root.join(theirs), theirs].map(text::quote_path);
    let body: String = text::fill(FORWARD, &[("@HOOK@", name), ("@THEIRS@", &own), ("@SHARED_THEIRS@", &shared)]);
    format!("#!/bin/sh\n{body}")
}

pub fn write_scripts(project: &Project, theirs: &Path) -> Result<PathBuf> {
    let present = IF_PRESENT.iter().filter(|name| project.shared.root.join(theirs).join(name).exists());
    for name in ALWAYS.iter().chain(present) {
        let (path, wanted): (PathBuf, String) = (folder(project).join(name), forwarder(project, theirs, name));
        let current: Option<String> = super::script(&path).map(|script| block::without(&script));
        // A hook manager that installed itself here, as git told it to, keeps its script.
        let is_ours = |script: &String| script.contains("tabs_hooks=");
        if current.as_ref().is_none_or(|script| is_ours(script) && *script != wanted) || !super::is_runnable(&path) {
            files::write_executable(&path, wanted)?;
        }
    }
    Ok(folder(project))
}

pub fn activate(project: &Project) -> Result<()> {
    if settings(project)?.last().is_some_and(|setting| setting.folder == folder(project)) {
        return Ok(());
    }
    let file: PathBuf = project.repo.common_dir.join(INCLUDE);
    project.shared.git().args(["config", "--file"]).arg(file).arg("core.hooksPath").arg(folder(project)).run()?;
    drop_include(project)?;
    project.local_config().args(["--add", "include.path", INCLUDE]).run().map(drop)
}

fn drop_include(project: &Project) -> Result<()> {
    if project.local_config().args(["--fixed-value", "--get", "include.path", INCLUDE]).answer()?.is_some() {
        project.local_config().args(["--fixed-value", "--unset-all", "include.path", INCLUDE]).run()?;
    }
    Ok(())
}

pub fn remove(project: &Project) -> Result<()> {
    let file: PathBuf = project.repo.common_dir.join(INCLUDE);
    if file.exists() {
        drop_include(project)?;
        files::remove(&file)?;
    }
    files::remove(&folder(project))
}
