//! Gives a session its tab.

use std::fs::File;
use std::io::Write;

use super::cache;
use crate::agents::{Agent, StartCause};
use crate::git::Worktree;
use crate::os::files;
use crate::project::Project;
use crate::tab::{self, Activity, EnterOptions, LastActivity, Tab};
use crate::util::error::{AtPath, Result};
use crate::util::{notice, text};
use crate::{clones, run, setup};

/// Enters the session's tab, and hands the tab's variables to the agent if it has a file for them.
pub fn start(project: &Project, agent: Agent, cause: StartCause) -> Result<Tab> {
    let options = EnterOptions::for_session(project, agent, cause == StartCause::Clear)?;
    let tab =
        setup::enter(project, &EnterOptions { keeps_folders: true, adopt: made_by(project, agent), ..options })?.tab;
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

/// Returns the worktree that the agent stands in, if the agent made it and it is no tab's yet.
fn made_by(project: &Project, agent: Agent) -> Option<Worktree> {
    let tree = &project.repo.here;
    (agent.has_made(&tree.root) && *tree != project.shared && !tab::is_tabs_worktree(tree)).then(|| tree.clone())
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
