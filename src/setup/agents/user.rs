//! Keeps hooks in a user's settings for all projects, for the worktrees that cannot have hooks of their own.
//!
//! Several repositories share these hooks. A file beside them lists which, so that the last to go takes them out.

use std::path::{Path, PathBuf};

use super::file::SettingsText;
use super::{hook_line, merge};
use crate::agents::Agent;
use crate::git::Worktree;
use crate::os::files;
use crate::project::Project;
use crate::store::StateDir;
use crate::util::error::Result;
use crate::util::notice;

const USERS: &str = "tabs-repositories.json";

fn arguments(agent: Agent) -> String {
    format!(" hook --fallback {agent}")
}

fn users(folder: &Path) -> Vec<PathBuf> {
    files::read_json(&folder.join(USERS)).ok().flatten().unwrap_or_default()
}

/// Tells whether the user's hooks are there for the repository with this git folder.
pub(super) fn has_hooks(git_dir: &Path, agent: Agent) -> bool {
    agent.hooks.user.find().is_some_and(|folder| {
        let text = files::read_text(&folder.join(agent.hooks.user.hooks_file)).ok().flatten().unwrap_or_default();
        text.contains(&arguments(agent)) && users(&folder).iter().any(|user| user == git_dir)
    })
}

/// Says whether this repository needs the user's hooks, which then call `binary`. An agent that has never been run has
/// no folder, and gets none.
pub(super) fn set(project: &Project, agent: Agent, binary: Option<&Path>) -> Result<()> {
    let Some(folder) = agent.hooks.user.find() else { return Ok(()) };
    let mut all = users(&folder);
    // Another repository may call another binary, and an agent asks for trust again after each change.
    if binary.map_or(!all.contains(&project.repo.common_dir), |_| has_hooks(&project.repo.common_dir, agent)) {
        return Ok(());
    }
    all.retain(|git_dir| *git_dir != project.repo.common_dir && StateDir::of(git_dir).agents().exists());
    let file = SettingsText::read(&folder.join(agent.hooks.user.hooks_file))?;
    let mut settings = file.settings()?;
    if binary.is_some() || all.is_empty() {
        merge::remove_hooks(&mut settings, &arguments(agent));
    }
    if let Some(binary) = binary {
        file.add(&mut settings, &(agent.hooks.required_settings)())?;
        file.add(&mut settings, &merge::hooks(agent, &hook_line(Some(binary), &arguments(agent)), true))?;
        all.push(project.repo.common_dir.clone());
        notice::progress(format!("added hooks to {}, for worktrees that have none of their own", file.path.display()));
    }
    let new = file.saying(&settings)?;
    let absent = SettingsText { text: None, ..file };
    if new.is_like(&absent) && !new.path.is_symlink() { absent.write() } else { new.write() }?;
    if all.is_empty() { files::remove(&folder.join(USERS)) } else { files::write_json(&folder.join(USERS), &all) }
}

/// Tells whether a call of the user's hooks from `folder` is theirs to answer. It reads one file at most.
///
/// A session that started without hooks of its tree's own goes on without them, so hooks that a commit has brought
/// since do not count.
pub fn stands_in(agent: Agent, folder: &Path) -> bool {
    let Some(tree) = folder.ancestors().find_map(Worktree::at) else { return false };
    let own = || files::read_text(&tree.root.join(agent.hooks.settings[0].path)).ok().flatten().unwrap_or_default();
    let is_set_up = tree.common_dir() != tree.git_dir && StateDir::of(tree.common_dir()).agents().exists();
    is_set_up && !super::has_local_hooks(agent, &own())
}
