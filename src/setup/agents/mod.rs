//! Merges our hooks and permissions into coding agents' settings, in the shared tree and every tab's worktree.

mod file;
mod installed;
mod json;
mod merge;
mod needs;
mod plugin;
pub mod survey;
mod target;
mod toml;
mod user;

use std::path::Path;

use self::file::SettingsText;
use self::installed::Installed;
use self::needs::Grant;
use self::target::Target;
pub use self::user::stands_in;
use crate::agents::Agent;
use crate::git::Worktree;
use crate::os::{self, files};
use crate::project::Project;
use crate::tab::Tab;
use crate::util::error::Result;
use crate::util::{block, notice};

/// How a tracked file calls `tabs`. It reaches other clones, so it names no path of this machine's.
const PORTABLE: &str = "git tabs";

/// Returns the shell line of a hook. It falls back on `git tabs`, since the binary may be gone after an upgrade, and an
/// agent lets a call through if its hook is missing.
fn hook_line(binary: Option<&Path>, arguments: &str) -> String {
    match binary.map(os::quote_path) {
        Some(binary) if os::AGENTS_USE_SH => {
            format!("test -x {binary} || exec {PORTABLE}{arguments}; exec {binary}{arguments}")
        }
        Some(binary) => format!("{binary}{arguments}"),
        None => format!("{PORTABLE}{arguments}"),
    }
}

/// Tells whether the text of a settings file has our hooks.
fn has_hooks(agent: Agent, text: &str) -> bool {
    text.contains(&format!(" hook {agent}\""))
}

/// Tells whether it has those that only an untracked file gets.
fn has_local_hooks(agent: Agent, text: &str) -> bool {
    has_hooks(agent, text) && !text.contains(&format!("\"{PORTABLE} hook {agent}\""))
}

/// Tells whether the tree that holds `folder` has our hooks in this agent's own settings, or in its user's.
pub fn has_own_hooks(agent: Agent, folder: &Path) -> bool {
    let Some(tree) = folder.ancestors().find_map(Worktree::at) else { return false };
    let text = files::read_text(&tree.root.join(agent.hooks.settings[0].path)).ok().flatten();
    text.is_some_and(|text| has_hooks(agent, &text))
        || tree.common_dir() != tree.git_dir && user::has_hooks(tree.common_dir(), agent)
}

/// Tells whether this agent was set up.
pub fn is_set_up(project: &Project, agent: Agent) -> Result<bool> {
    Ok(Installed::read(project)?.is_some_and(|installed| installed.agents.iter().any(|name| name == agent.name)))
}

/// Adds `more` agents, and brings every tree, or the shared one and `only`'s, up to date.
///
/// The caller holds the set-up lock.
pub fn install(project: &Project, binary: &Path, more: &[Agent], only: Option<&Tab>) -> Result<()> {
    let mut installed = Installed::read(project)?.unwrap_or_default();
    for agent in more {
        if !installed.agents.iter().any(|name| name == agent.name) {
            installed.agents.push(agent.name.to_owned());
        }
    }
    if installed.agents.is_empty() {
        return Ok(());
    }
    let (root, grant) = (project.worktrees()?, Grant::new(project, binary)?);
    installed.originals.retain(|path, _| path.exists());
    installed.roots.insert(root.clone());
    installed.former.extend(only.filter(|tab| tab.keeps_worktree).map(|tab| tab.sidecar(project).root));
    let only = only.filter(|_| installed.grant.as_ref() == Some(&grant));
    // Everything is worked out before anything is written, so that one bad file changes nothing.
    let mut writes: Vec<SettingsText> = Vec::new();
    for target in Target::all(project, &installed, std::slice::from_ref(&root), only)? {
        let old = SettingsText::read(&target.path)?;
        let original = target.original(&installed, &grant, &old)?;
        let new = target.revised(&installed, &grant, &old, &original, !more.is_empty())?;
        if new.text != old.text || original.text != old.text {
            installed.originals.insert(target.path, original.text);
        }
        writes.extend((new.text != old.text).then_some(new));
    }
    installed.grant = Some(grant);
    project.state.write_protected(&project.state.agents(), &installed)?;
    // Agents reject a listed folder that does not exist, and the last tab to leave would remove it.
    files::write(&root.join("_keep"), "")?;
    let in_trees = installed.agents().into_iter().flat_map(|agent| agent.hooks.settings).filter(|it| !it.is_above_tabs);
    set_excluded(project, Some(&in_trees.map(|file| format!("/{}\n", file.path)).collect::<String>()))?;
    writes.iter().try_for_each(SettingsText::write)?;
    for agent in installed.agents() {
        let is_needed = match committed_hooks(project, agent)? {
            Some(text) => !has_hooks(agent, &text) && agent.hooks.settings[0].plugin.is_none(),
            None => agent.hooks.user.serves_own_worktrees,
        };
        notice::or_warn("some worktrees get no hooks", user::set(project, agent, is_needed.then_some(binary)));
    }
    Ok(())
}

/// Returns the agent's file of hooks as the shared branch has it, or `None` if it is not tracked there.
fn committed_hooks(project: &Project, agent: Agent) -> Result<Option<String>> {
    let objects = &project.repo.objects;
    let Some(head) = project.repo.head_commit(&project.shared)? else { return Ok(None) };
    let entry = objects.entry(objects.tree_of(head)?, &agent.hooks.settings[0].path.into())?;
    entry.map(|entry| Ok(String::from_utf8_lossy(&objects.blob(entry.id)?).into_owned())).transpose()
}

fn set_excluded(project: &Project, lines: Option<&str>) -> Result<()> {
    let path = project.repo.common_dir.join("info/exclude");
    let old = SettingsText::read(&path)?.text.unwrap_or_default();
    let new = lines.map_or_else(|| block::without(&old), |lines| block::after(&old, lines));
    if new == old { Ok(()) } else { files::rewrite(&path, new) }
}

/// Takes our hooks and permissions out of every agent's settings.
pub fn uninstall(project: &Project) -> Result<()> {
    let Some(installed) = Installed::read(project)? else { return Ok(()) };
    let roots =
        if installed.roots.is_empty() { vec![project.worktrees()?] } else { installed.roots.iter().cloned().collect() };
    let grant = installed.grant.clone().unwrap_or(Grant {
        binary: os::this_binary()?,
        approves_landing: true,
        repos: Vec::new(),
    });
    for target in Target::all(project, &installed, &roots, None)? {
        let now = SettingsText::read(&target.path)?;
        if let Some(original) = installed.originals.get(&target.path).filter(|_| now.text.is_some()) {
            let original = SettingsText { path: target.path.clone(), text: original.clone() };
            target.restored(&installed, &grant, &now, original)?.write()?;
            target.prune_folders();
        }
    }
    for agent in installed.agents() {
        notice::or_warn("the hooks for all projects stay", user::set(project, agent, None));
    }
    set_excluded(project, None)?;
    for root in roots {
        files::remove(&root.join("_keep"))?;
        let _ = std::fs::remove_dir(root);
    }
    files::remove(&project.state.agents_seen())?;
    files::remove(&project.state.agents())
}
