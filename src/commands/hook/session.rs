//! Gives a session its tab.

use std::fs::File;
use std::io::Write;

use super::cache;
use crate::agents::{Agent, StartCause};
use crate::git::Worktree;
use crate::os::files;
use crate::project::Project;
use crate::tab::{Activity, Adoption, EnterOptions, LastActivity, Start, Tab};
use crate::util::error::{AtPath, Result};
use crate::util::{notice, text};
use crate::{clones, run, setup};

/// Enters the session's tab, and hands the tab's variables to the agent if it has a file for them.
pub fn start(project: &Project, agent: Agent, cause: StartCause) -> Result<Tab> {
    let options = EnterOptions::for_session(project, agent, cause == StartCause::Clear)?;
    let adoption = made_by(project, agent)?.map(|tree| Adoption { tree, is_users: false });
    let start = Start { adoption, ..Start::default() };
    let tab = setup::enter(project, &EnterOptions { keeps_folders: true, start, ..options })?.tab;
    if cause != StartCause::Compaction {
        let activity = if cause == StartCause::Prompt { Activity::Working } else { Activity::Idle };
        LastActivity::write(&project.state, &tab.id, &tab.session, activity)?;
    }
    clones::announce_later(project);
    notice::or_warn("old notes of hooks were not removed", cache::prune(&project.state));
    if let Some(path) = agent.environment_file() {
        let variables = tab.environment(project).into_iter().chain([(run::MARK, run::tab_mark(&tab))]);
        let lines: String = variables.map(|(name, value)| format!("export {name}={}\n", text::quote(&value))).collect();
        let mut file = files::open(&path, File::options().append(true).create(true))?;
        file.write_all(lines.as_bytes()).at("write", &path)?;
    }
    Ok(tab)
}

/// Returns the worktree that the agent stands in, if the agent has made it and nobody has put it to another use.
///
/// The tab's end will remove it, so in doubt it stays the user's.
fn made_by(project: &Project, agent: Agent) -> Result<Option<Worktree>> {
    let (repo, tree) = (&project.repo, &project.repo.here);
    if !agent.has_made(&tree.root) || agent.has_made(&project.shared.root) || tree.git_dir.join("locked").exists() {
        return Ok(None);
    }
    // An agent makes it on no branch, or on one that is named after the folder.
    let is_agents =
        repo.head(tree)?.branch().is_none_or(|branch| branch.as_str().ends_with(&files::name_of(&tree.root)));
    let Some(head) = repo.head_commit(tree)?.filter(|_| is_agents) else { return Ok(None) };
    Ok(repo.objects.is_ancestor(head, project.shared_tip()?)?.then(|| tree.clone()))
}

/// Tells whether a session that had a tab is back with no start event, as when a terminal attaches to it again.
pub fn has_come_back(project: &Project, own: Option<&Tab>) -> Result<bool> {
    let Some(conversation) = &project.conversation else { return Ok(false) };
    if own.is_some_and(|tab| tab.is_hosted_for(project) || tab.is_in(Some(conversation)) && !tab.was_hosted()) {
        return Ok(false);
    }
    let was_hosted = |tab: &Tab| tab.has_had(conversation) && tab.was_hosted();
    Ok(Tab::all(project)?.iter().any(was_hosted))
}
