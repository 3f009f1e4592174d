//! Runs the command of `tabs enter -- CMD`. An agent that resumes a conversation or makes a worktree may get another
//! tab than a new one.

use std::convert::Infallible;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::agents::{ConversationId, Launch};
use crate::os;
use crate::project::Project;
use crate::store::name::TabId;
use crate::tab::{LastActivity, Tab, owner};
use crate::util::error::{AtPath, Error, Result};
use crate::{git, run, setup};

/// What `enter` does before it runs a command.
pub enum Plan {
    /// It enters this tab, or the usual one. The command runs in `folder`, or else in the tab's.
    Enter { id: Option<TabId>, folder: Option<PathBuf> },
    /// It enters no tab, since the agent's hooks will know better which. The command runs in this folder.
    LeaveToHooks(PathBuf),
}

/// Decides which tab a command gets. `has_options` says that the user has described a tab, and so expects one.
pub fn plan(project: &Project, command: &[OsString], id: Option<TabId>, has_options: bool) -> Result<Plan> {
    let words: Vec<String> = command.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    let usual = Plan::Enter { id: id.clone(), folder: None };
    let Some(agent) = owner::agent_run_by(&words) else { return Ok(usual) };
    let has_hooks = || setup::agents::is_set_up(project, agent);
    let names = match agent.hooks.command_line.read(&words[1..]) {
        Launch::Worktree if has_hooks()? && (id.is_some() || has_options) => {
            return Err(Error::usage(format!("the worktree that {agent} makes would be a second tab"))
                .hint("a tab is a worktree already, so leave out --worktree"));
        }
        Launch::Worktree if has_hooks()? => return Ok(Plan::LeaveToHooks(project.folder.clone())),
        Launch::New | Launch::Worktree => return Ok(usual),
        Launch::ResumeLatest => None,
        Launch::Resume(names) => Some(names.into_iter().map(ConversationId::new).collect::<Vec<_>>()),
    };
    let mut tabs = Tab::all(project)?;
    tabs.retain(|tab| {
        id.as_ref().is_none_or(|id| tab.answers_to(id))
            && (tab.liveness().is_dead() || tab.is_deserted(project))
            && match &names {
                Some(names) => names.iter().any(|name| tab.has_had(name)),
                None => tab.agent_session.as_ref().is_some_and(|session| session.agent == agent.name),
            }
    });
    // As with the agent itself, the latest is that of the current folder, if that is a tab's.
    let rank = |tab: &Tab| {
        let last = LastActivity::read(&project.state, &tab.id).map(|last| last.since);
        (tab.holds(project, &project.folder), last.or(tab.last_started()))
    };
    let tab = tabs.into_iter().max_by_key(rank);
    let folder = tab.as_ref().and_then(|tab| {
        let folder = &tab.agent_session.as_ref()?.folder;
        (folder.is_dir() && (folder.starts_with(&project.shared.root) || tab.holds(project, folder)))
            .then(|| folder.clone())
    });
    // The latest conversation in the shared tree may be another tab's.
    let is_sure = |tab: &Tab| names.is_some() || folder.as_ref().is_none_or(|folder| tab.holds(project, folder));
    if !tab.as_ref().is_some_and(is_sure) && id.is_none() && !has_options && has_hooks()? {
        return Ok(Plan::LeaveToHooks(folder.unwrap_or_else(|| project.folder.clone())));
    }
    Ok(tab.map_or(usual, |tab| Plan::Enter { id: Some(tab.id), folder }))
}

/// Returns the command as it is to run in a tab, or without one.
pub fn command(project: &Project, tab: Option<&Tab>, folder: &Path, words: &[OsString]) -> Command {
    let program = Path::new(&words[0]);
    // A relative path is meant from where the user typed it.
    let program = if program.components().count() > 1 { project.folder.join(program) } else { program.into() };
    let mut command = os::command(&program);
    git::isolate(&mut command).args(&words[1..]).current_dir(folder).env("PWD", folder);
    if let Some(tab) = tab {
        command.envs(tab.environment(project)).env(run::MARK, run::tab_mark(tab));
    }
    command
}

/// Runs the command in this process's place. It returns only if the command cannot start.
pub fn replace_with(mut command: Command) -> Error {
    Err::<Infallible, _>(os::replace_with(&mut command)).at("run", command.get_program().as_ref()).unwrap_err()
}
