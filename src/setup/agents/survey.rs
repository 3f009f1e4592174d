//! Finds out where each agent has hooks, and in which of its sessions they have been seen to fire.

use std::path::PathBuf;

use super::has_own_hooks;
use super::installed::Installed;
use crate::agents::Agent;
use crate::git::Worktree;
use crate::os::{Liveness, Process, files};
use crate::project::Project;
use crate::tab::owner::{self, ProcessKind};
use crate::tab::{self, LastActivity, Tab};
use crate::util::error::Result;

/// What is known about the hooks of one agent that was set up.
pub struct AgentHooks {
    pub agent: Agent,
    /// The shared tree's settings have them.
    pub is_configured: bool,
    /// One has fired at some time.
    pub has_fired: bool,
    /// The worktrees in which a session would have none. Each says whether it is a tab's.
    pub missing: Vec<(PathBuf, bool)>,
    /// A name for each live session, and whether a hook has fired in it.
    pub sessions: Vec<(String, bool)>,
}

fn seen_path(project: &Project, agent: Agent) -> PathBuf {
    project.state.agents_seen().join(agent.to_string())
}

/// Notes that an agent has called a hook.
pub fn note_seen(project: &Project, agent: Agent) {
    if !seen_path(project, agent).exists() {
        // A sandbox may not let a hook write here, and the hook must still answer.
        let _ = files::write(&seen_path(project, agent), "");
    }
}

/// Examines each agent that was set up.
pub fn all(project: &Project) -> Result<Vec<AgentHooks>> {
    let agents = Installed::read(project)?.unwrap_or_default().agents();
    let (mut trees, tabs) = (project.repo.linked_worktrees()?, Tab::all(project).unwrap_or_default());
    // The others that are locked are those in which `tabs` runs checks and probes.
    trees.retain(|tree| tree.root.exists() && (tab::is_tabs_worktree(tree) || !tree.lock_reason().starts_with("tabs")));
    let examine = |agent: Agent| {
        let has_own = |tree: &Worktree| has_own_hooks(agent, &tree.root);
        let missing = trees.iter().filter(|tree| !has_own(tree));
        AgentHooks {
            agent,
            is_configured: has_own(&project.shared),
            has_fired: seen_path(project, agent).exists(),
            missing: missing.map(|tree| (tree.root.clone(), tab::is_tabs_worktree(tree))).collect(),
            sessions: sessions(project, agent, &tabs, &trees),
        }
    };
    Ok(agents.into_iter().map(examine).collect())
}

/// Lists the sessions that a host runs, and the agent's processes that run a tab or stand in the repository.
fn sessions(project: &Project, agent: Agent, tabs: &[Tab], trees: &[Worktree]) -> Vec<(String, bool)> {
    let is_hosted = |tab: &&Tab| {
        tab.host().is_some_and(|host| host.liveness() == Liveness::Alive)
            && tab.current_session().is_some_and(|session| session.agent == agent.name)
    };
    let hosted = tabs.iter().filter(is_hosted).map(|tab| (tab.describe(), tab.last_activity(&project.state).is_some()));
    let is_its = |process: &Process| {
        owner::kind_of(process) == ProcessKind::Agent(agent.name)
            && owner::as_agent(process).is_some_and(|outermost| outermost.pid == process.pid)
    };
    let describe = |process: Process| match tabs.iter().filter(|tab| tab.is_run_by(&process.id())).collect::<Vec<_>>()[..]
    {
        [] => {
            let folder = process.folder()?;
            let is_here = trees.iter().chain([&project.shared]).any(|tree| folder.starts_with(&tree.root));
            is_here.then(|| (format!("pid {}, which has no tab", process.pid), false))
        }
        ref own if own.iter().any(is_hosted) => None,
        ref own @ [first, ..] => {
            // An earlier agent may have had the same tab.
            let is_its =
                |last: LastActivity| process.age().is_none_or(|age| last.since.age().0 <= age + Process::AGE_STEP);
            let has_fired = |tab: &&Tab| LastActivity::read(&project.state, &tab.id).is_some_and(is_its);
            Some((first.describe(), own.iter().any(has_fired)))
        }
    };
    hosted.chain(Process::all().into_iter().filter(is_its).filter_map(describe)).collect()
}
