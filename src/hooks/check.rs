//! Tells, without starting a process, whether git would still run the tripwire and the hooks.

use std::path::PathBuf;

use super::{OURS, monitor, redirect, standby, worktrees};
use crate::git::Repo;
use crate::project::Project;
use crate::util::{block, text};

/// Tells whether an older release installed the hooks, the repository has moved since, the protected folder is gone,
/// or a killed process has left the standby folder in force.
///
/// If so, no other tool is to blame for what is wrong with them.
pub fn are_outdated(project: &Project) -> bool {
    project
        .repo
        .config(monitor::MONITOR)
        .is_some_and(|value| monitor::is_ours(&value) && value != monitor::setting(project, 0))
        || project.repo.config("core.hooksPath").as_deref() == Some(&redirect::relative_folder(project))
        || monitor::has_yielded(project)
        || standby::is_overdue(project)
        || !project.state.is_protected()
}

/// Tells whether git's config, as this tree has it, names our tripwire and no other tool's hooks. It reads no file.
pub fn is_configured(project: &Project) -> bool {
    project.repo.config(monitor::MONITOR) == Some(monitor::setting(project, 0))
        && project.repo.config("core.hooksPath").is_none_or(|folder| folder == redirect::folder(project))
}

/// Lists what has turned a layer of the guard off, here or in a worktree with settings of its own.
pub fn turned_off(project: &Project) -> Vec<String> {
    let here = turned_off_in(project, &project.repo);
    if here.is_empty() { turned_off_by_worktrees(project) } else { here }
}

/// Lists what has turned a layer of the guard off in the worktrees with settings of their own.
pub fn turned_off_by_worktrees(project: &Project) -> Vec<String> {
    let mut problems: Vec<String> = Vec::new();
    for tree in worktrees::with_own_settings(project) {
        let Ok(repo) = Repo::open(&tree.git_dir, Some(&tree.root)) else { continue };
        let own = turned_off_in(project, &repo).into_iter();
        problems.extend(own.map(|problem| format!("in {}, {problem}", tree.root.display())));
    }
    problems
}

/// Tells whether git's config names our tripwire as its file-system monitor.
pub fn has_tripwire(repo: &Repo) -> bool {
    repo.config(monitor::MONITOR).is_some_and(|value| monitor::is_ours(&value))
}

fn turned_off_in(project: &Project, repo: &Repo) -> Vec<String> {
    let mut problems: Vec<String> = Vec::new();
    if !has_tripwire(repo) {
        let value = repo.config(monitor::MONITOR).map_or("unset".to_owned(), |value| text::one_line(&value));
        problems.push(format!("core.fsmonitor is {value}, so checkout, reset and clean are not stopped"));
    }
    let folder = match repo.config("core.hooksPath").map(PathBuf::from) {
        None => super::default_folder(project),
        Some(folder) if folder == redirect::folder(project) => folder,
        Some(other) => {
            problems.push(format!("core.hooksPath is {}, so the hooks of tabs do not run", other.display()));
            return problems;
        }
    };
    let has_block = |path: PathBuf| super::script(&path).is_some_and(|script| block::is_in(&script));
    let lost = OURS
        .iter()
        .map(|(name, _)| name)
        .filter(|name| !has_block(folder.join(name)) && !has_block(super::host(&folder, name)))
        .filter(|name| **name != standby::HOOK || !has_block(standby::aside(project)));
    problems.extend(lost.map(|name| format!("the {name} hook no longer calls tabs")));
    problems
}
