//! Keeps the guard on in a worktree whose own `config.worktree` sets `core.hooksPath` or `core.fsmonitor`.
//!
//! That file wins over the repository's. So it gets an include at its end, and the user's values stay as they are.

use std::path::PathBuf;

use super::monitor;
use crate::git::Worktree;
use crate::os::files;
use crate::project::Project;
use crate::util::error::Result;

/// The config file, in the protected folder, that keeps the guard on in a worktree with settings of its own.
const NAME: &str = "worktree.config";
/// The path by which that file is included ends like this, in every release.
const INCLUDE: &str = "tabs/worktree.config";

fn file(tree: &Worktree) -> PathBuf {
    tree.git_dir.join("config.worktree")
}

/// Lists the trees whose own config mentions one of these words. It starts no process.
fn mentioning(project: &Project, words: &[&str]) -> Vec<Worktree> {
    if project.repo.config_flag("extensions.worktreeConfig") != Some(true) {
        return Vec::new();
    }
    let mentions = |tree: &Worktree| {
        let text = String::from_utf8_lossy(&std::fs::read(file(tree)).unwrap_or_default()).to_lowercase();
        words.iter().any(|word| text.contains(word))
    };
    project
        .repo
        .linked_worktrees()
        .unwrap_or_default()
        .into_iter()
        .chain([project.shared.clone()])
        .filter(mentions)
        .collect()
}

/// Lists the trees whose own config mentions the hooks folder or the monitor.
pub fn with_own_settings(project: &Project) -> Vec<Worktree> {
    mentioning(project, &["hookspath", "fsmonitor"])
}

/// Tells whether a linked worktree sets a hooks folder of its own.
pub fn any_has_own_hooks(project: &Project) -> bool {
    mentioning(project, &["hookspath"]).iter().any(|tree| tree.git_dir != project.repo.common_dir)
}

fn drop_include(project: &Project, tree: &Worktree) -> Result<()> {
    project.shared.config_file(file(tree)).remove_matching("include.path", &format!("{INCLUDE}$"))
}

/// Includes our settings at the end of each such tree's config.
pub fn install(project: &Project) -> Result<()> {
    let (trees, path) = (with_own_settings(project), project.state.protected_root().join(NAME));
    if trees.is_empty() {
        return Ok(());
    }
    let quoted = monitor::setting(project, 0).replace('"', "\\\"");
    // Git passes over an included file that is missing, as `hooks.config` is while the hooks are in `.git/hooks`.
    let wanted = format!("[core]\n\tfsmonitor = \"{quoted}\"\n[include]\n\tpath = hooks.config\n");
    if super::script(&path).as_ref() != Some(&wanted) {
        files::write(&path, wanted)?;
    }
    for tree in trees {
        let include = format!(
            "{}{}/{NAME}",
            if tree.git_dir == project.repo.common_dir { "" } else { "../../" },
            project.state.protected_name()
        );
        if !super::script(&file(&tree)).is_some_and(|text| text.ends_with(&format!("= {include}\n"))) {
            drop_include(project, &tree)?;
            project.shared.config_file(file(&tree)).add("include.path", &include)?;
        }
    }
    Ok(())
}

/// Removes those includes.
pub fn uninstall(project: &Project) -> Result<()> {
    mentioning(project, &[INCLUDE]).iter().try_for_each(|tree| drop_include(project, tree))?;
    files::remove(&project.state.protected_root().join(NAME))
}
