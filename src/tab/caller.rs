//! Works out which tab, if any, a command comes from.

use std::path::{Path, PathBuf};

use super::owner::{self, ProcessKind};
use super::{Tab, daemon};
use crate::agents::ConversationId;
use crate::git::Worktree;
use crate::os::{Liveness, Process, ProcessId};
use crate::project::Project;
use crate::store::name::TabId;
use crate::util::error::{Error, Kind, Result};

/// The environment variable that names the current tab.
pub const VARIABLE: &str = "TABS_ID";

/// Who runs a command: a tab, a person, or an agent that has no tab yet.
pub struct Caller {
    /// The calling tab, or `None` for a person.
    pub tab: Option<Tab>,
    /// The agent that the command runs under, where that is not on the tab's record yet.
    pub newcomer: Option<Process>,
    /// It comes from a session that a host runs, and the tab that was found is another session's.
    is_another_session: bool,
    /// A `TABS_ID` that names no tab.
    pub unclaimed: Option<TabId>,
    /// The tab whose folder this is, where only the process's ancestry names another.
    in_folder_of: Option<TabId>,
}

/// Tells whether `TABS_ID` was exported for a tab of another repository. A copy has tabs of the same names.
fn is_inherited_from_elsewhere(project: &Project, id: &str) -> bool {
    let variable = |name: &str| std::env::var_os(name).map(PathBuf::from);
    let is_linked_to = |shared: &Worktree| {
        let linked = id.parse().ok().and_then(|id| Tab::find(project, &id).ok()?);
        linked.and_then(|tab| tab.find_main(project)).is_some_and(|(main, _)| main.shared.git_dir == shared.git_dir)
    };
    // An id that was set by hand does not match the rest of what `enter` exported.
    variable("TABS_SIDECAR").is_some_and(|sidecar| sidecar.ends_with(id))
        && variable("TABS_SHARED")
            .and_then(|root| Worktree::at(&root))
            .is_some_and(|shared| shared.git_dir != project.shared.git_dir && !is_linked_to(&shared))
}

/// Reads `TABS_ID`. Returns `None` if it is unset, empty, or meant for another repository.
pub(super) fn inherited_id(project: &Project) -> Result<Option<TabId>> {
    let Some(text) = std::env::var(VARIABLE).ok().filter(|text| !text.trim().is_empty()) else { return Ok(None) };
    if is_inherited_from_elsewhere(project, text.trim()) {
        return Ok(None);
    }
    text.parse()
        .map(Some)
        .map_err(|why: String| Error::usage(format!("{VARIABLE}: {why}")).hint(format!("unset {VARIABLE}")))
}

/// Returns the one item, if there is exactly one.
fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}

impl Tab {
    /// Tells what kind of process the owner is. Returns `None` unless it is seen to be alive.
    fn owner_kind(&self) -> Option<ProcessKind> {
        let owner = self.owner.as_ref().filter(|owner| owner.liveness() == Liveness::Alive)?;
        Process::find(owner.pid).as_ref().map(owner::kind_of)
    }

    /// Tells whether `process`, started under this live tab, may become its agent. Only the first one may.
    pub(super) fn is_open_to(&self, process: &Process) -> bool {
        let vacant = self.agent.as_ref().is_none_or(|agent| agent.liveness().is_dead());
        vacant
            && self.host().is_none_or(|host| host.liveness().is_dead())
            && match self.owner_kind() {
                Some(ProcessKind::Agent(_)) => false,
                Some(ProcessKind::InteractiveShell) => true,
                _ => owner::as_agent(process).is_some(),
            }
    }
}

impl Caller {
    /// Returns a caller that is no tab.
    pub fn person() -> Self {
        Self { tab: None, newcomer: None, is_another_session: false, unclaimed: None, in_folder_of: None }
    }

    /// Works out who is calling from the command's folder. `flag` is the value of `--tab`.
    pub fn identify(project: &Project, flag: Option<&TabId>) -> Result<Self> {
        Self::in_folder(project, flag, &project.folder)
    }

    /// Works out who is calling from `folder`. It tries `--tab`, then `TABS_ID`, then the agent's conversation, then
    /// the nearest ancestor process that runs a tab, and then the tab that holds `folder`.
    pub fn in_folder(project: &Project, flag: Option<&TabId>, folder: &Path) -> Result<Self> {
        let mut caller = Self::person();
        if let Some(id) = flag {
            caller.tab = Some(Tab::get(project, id)?);
            return Ok(caller.because("--tab names it"));
        }
        let inherited = inherited_id(project)?;
        let named = inherited.as_ref().map(|id| Tab::find(project, id)).transpose()?.flatten();
        // The common case, a tab at work in its own folder, reads no other record.
        if let Some(tab) = named.as_ref().filter(|tab| tab.holds(project, folder))
            && (project.conversation.is_none() || tab.is_in(project.conversation.as_ref()))
            && caller.belongs_to(project, tab)
        {
            caller.tab = named;
            return Ok(caller.because("TABS_ID names it, and this is its folder"));
        }

        let mut tabs = Tab::all(project)?;
        tabs.sort_by_key(Tab::precedence);
        let by_ancestor = || {
            let ancestors = daemon::ancestors().take_while(|_| !tabs.is_empty()).map(|process| process.id());
            ancestors.into_iter().find_map(|process| tabs.iter().find(|tab| tab.is_run_by(&process)))
        };
        let by_conversation = || {
            let own = tabs.iter().filter(|tab| tab.is_in(project.conversation.as_ref()));
            let is_above = |tab: &&Tab| tab.owner.iter().chain(&tab.agent).any(ProcessId::is_ancestor);
            // Two processes may have resumed it, and a sandbox hides which of them this is.
            own.clone().find(|tab| tab.is_hosted_for(project) || is_above(tab)).or_else(|| only(own))
        };
        // An editor does not tell a command which chat it is from.
        let by_editor = || {
            let editor = tabs.iter().any(|tab| tab.host().is_some()).then(owner::find)??.id();
            only(tabs.iter().filter(|tab| tab.host() == Some(&editor)))
        };
        let is_stale = |id: &TabId| {
            let is_its = |tab: &Tab| tab.has_stale_id(id);
            tabs.iter().any(is_its) && by_conversation().or_else(by_ancestor).is_some_and(is_its)
        };
        let inherited = inherited.filter(|id| !is_stale(id));
        let named = inherited.as_ref().and_then(|id| tabs.iter().find(|tab| tab.answers_to(id)));
        caller.unclaimed = inherited.filter(|_| named.is_none());
        let here = tabs.iter().find(|tab| tab.holds(project, folder));
        let chosen = named.filter(|tab| caller.belongs_to(project, tab));
        let is_named = chosen.is_some();
        // Two new ids given by one parent process mean two tabs, not that parent's tab twice.
        let searches = caller.unclaimed.is_none();
        let chosen = chosen
            .or_else(|| by_conversation().filter(|tab| searches && caller.belongs_to(project, tab)))
            .or_else(|| by_ancestor().or_else(by_editor).filter(|tab| searches && caller.belongs_to(project, tab)));
        let here = here.filter(|here| chosen.is_some() || !here.is_hosted_for_another(project));
        let (tab, reason) = match (chosen, here) {
            (Some(tab), Some(here)) if tab.also_runs(here) || tab.is_guess_beside(project, here) => {
                (Some(here), "this is its folder, and its owner runs this command")
            }
            // A second agent standing in the first one's folder is still not that tab.
            (None, _) if caller.newcomer.is_some() => (None, "the tab that was found is another agent's"),
            (Some(tab), _) if is_named => (Some(tab), "TABS_ID names it"),
            (Some(tab), _) => (Some(tab), "its conversation or a process above this one runs it"),
            (None, Some(here)) => (Some(here), "this is its folder"),
            (None, None) if caller.unclaimed.is_some() => (None, "TABS_ID names a tab that does not exist"),
            (None, None) => (None, "neither TABS_ID, a process above nor the folder leads to one"),
        };
        caller.tab = tab.cloned();
        let elsewhere = here.filter(|here| !is_named && caller.id().is_some_and(|id| *id != here.id));
        caller.in_folder_of = elsewhere.map(|here| here.id.clone());
        Ok(caller.because(reason))
    }

    /// Adds to the trace who the caller is, and why.
    fn because(self, reason: &str) -> Self {
        match self.id() {
            Some(id) => tracing::debug!(target: "caller", "tab {id}, because {reason}"),
            None => tracing::debug!(target: "caller", "no tab, because {reason}"),
        }
        self
    }

    /// Tells whether this command may count as the tab's. It may not under another agent, which only inherited the
    /// tab's id.
    fn belongs_to(&mut self, project: &Project, tab: &Tab) -> bool {
        if tab.is_hosted_for_another(project) {
            self.is_another_session = true;
            return false;
        }
        // A process older than the owner can have inherited nothing from it. But an owner that is
        // an agent may have inherited the id itself, along with its elder siblings.
        let born = match tab.owner_kind() {
            Some(ProcessKind::Agent(_)) => 0,
            _ if tab.host().is_some() => 0,
            _ => tab.owner.as_ref().map_or(u64::MAX, |owner| owner.start),
        };
        let mut between =
            daemon::ancestors().take_while(|process| process.start >= born && !tab.is_run_by(&process.id()));
        self.newcomer =
            between.find_map(|process| owner::as_agent(&process)).filter(|agent| !tab.is_run_by(&agent.id()));
        self.newcomer.as_ref().is_none_or(|agent| tab.liveness() != Liveness::Alive || tab.is_open_to(agent))
    }

    /// Returns the calling tab's id, or `None` for a person.
    pub fn id(&self) -> Option<&TabId> {
        self.tab.as_ref().map(|tab| &tab.id)
    }

    /// Returns the calling tab, and fails if there is none.
    pub fn require(&self) -> Result<&Tab> {
        self.tab.as_ref().ok_or_else(|| {
            Error::new(Kind::NoTab, "this command comes from no tab")
                .hint("start one with `tabs enter`, or name one with --tab ID")
        })
    }

    /// Refuses if the folder and the process's ancestry name different tabs. A promote would land the wrong tab's work
    /// if the guess were wrong.
    pub fn require_unambiguous(&self) -> Result<()> {
        let (Some(above), Some(here)) = (self.id(), &self.in_folder_of) else { return Ok(()) };
        let message = format!("this is the folder of tab {here}, but the command was started from tab {above}");
        Err(Error::refused(message)
            .hint(format!(
                "for this folder's work, run: tabs --tab {here} promote\nfor the other's: tabs --tab {above} promote"
            ))
            .fact("tabs", [here, above]))
    }

    /// Tells whether a claim would come from a tab, once [`Self::for_claim`] has run.
    pub fn means_a_tab(&self) -> bool {
        self.tab.is_some() || self.unclaimed.is_some() || self.newcomer.is_some() || self.is_another_session
    }

    /// Returns the tab whose claims this command may use. A new agent takes the tab first, so that a second cannot.
    pub fn as_holder(&self, project: &Project) -> Result<Option<Tab>> {
        match (&self.tab, &self.newcomer) {
            (Some(tab), Some(agent)) if tab.liveness() == Liveness::Alive => {
                let taken = Tab::edit(project, &tab.id, |tab| {
                    tab.take_if_open(agent);
                    Ok(())
                })?;
                Ok(taken.is_run_by(&agent.id()).then_some(taken))
            }
            (tab, _) => Ok(tab.clone()),
        }
    }
}

impl Tab {
    /// Tells whether a host runs the tab's session, and this command comes from another conversation.
    fn is_hosted_for_another(&self, project: &Project) -> bool {
        let is_hosted = self.host().is_some_and(|host| !host.liveness().is_dead());
        // Where the agent is its own host, a subagent's shell and an MCP server may have an id that no session has.
        let says_nothing = || {
            self.host().is_some_and(|host| self.is_run_by(host) && host.is_ancestor())
                && project.conversation == ConversationId::from_variables(|name| std::env::var(name).ok())
                && Self::all(project).is_ok_and(|tabs| !tabs.iter().any(|tab| tab.is_in(project.conversation.as_ref())))
        };
        is_hosted
            && project.conversation.as_ref().is_some_and(|conversation| !self.has_had(conversation))
            && !says_nothing()
    }

    /// Tells whether one host runs this tab's session and `other`'s, and the command does not say that it is this one's.
    fn is_guess_beside(&self, project: &Project, other: &Self) -> bool {
        self.host().is_some() && self.host() == other.host() && !self.is_in(project.conversation.as_ref())
    }

    /// Tells whether whoever runs this tab runs `other` too.
    pub fn also_runs(&self, other: &Self) -> bool {
        match other.host() {
            Some(host) => self.host() == Some(host) && self.is_in(other.conversation.as_ref()),
            None => other.owner.as_ref().is_some_and(|owner| self.is_run_by(owner)),
        }
    }

    /// Makes `process` the tab's agent, if the tab is open to it.
    pub(super) fn take_if_open(&mut self, process: &Process) {
        if self.is_open_to(process) {
            self.agent = Some(process.id());
        }
    }

    /// Returns the process whose end frees a role claimed now. That is the host of its session, if it has one. Else
    /// it is the agent if the claim comes from it or the owner has ended, and otherwise the owner.
    pub fn claimant(&self) -> Option<ProcessId> {
        let owner_ended = self.owner.as_ref().is_some_and(|owner| owner.liveness().is_dead());
        let agent = self.agent.as_ref().filter(|agent| owner_ended || agent.is_ancestor());
        self.host().filter(|host| !host.liveness().is_dead()).or(agent).or(self.owner.as_ref()).cloned()
    }
}
