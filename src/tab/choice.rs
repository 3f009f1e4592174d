//! Decides which tab an `enter` means when it names none.

use super::activity::LastActivity;
use super::owner::{self, ProcessKind};
use super::session::SessionRequest;
use super::{EnterOptions, Tab, caller, daemon, naming};
use crate::agents::Agent;
use crate::os::{Liveness, Process};
use crate::project::Project;
use crate::store::name::TabId;
use crate::util::error::Result;
use crate::util::time::Timestamp;

impl EnterOptions {
    /// Asks for a tab for whoever runs this command, which may be a session without a process of its own.
    pub fn for_caller(project: &Project) -> Result<Self> {
        // An agent that the session started has inherited its conversation's id.
        let is_from = |tab: &Tab| {
            let agent = owner::find().as_ref().and_then(owner::as_agent).map(|agent| agent.id());
            tab.is_hosted_for(project) && agent.is_none_or(|agent| tab.is_run_by(&agent) || tab.host() == Some(&agent))
        };
        let own = || Tab::all(project).map(|tabs| tabs.into_iter().find(is_from));
        let (agent, host) = match (&project.conversation, daemon::host()) {
            (None, _) => (None, None),
            (_, Some((host, agent))) => (Some(agent), Some(host.id())),
            // A sandbox hides the host, and an editor is known as one only to its hooks.
            (_, None) => own()?.map_or((None, None), |tab| {
                (tab.current_session().and_then(|session| Agent::named(&session.agent)), tab.host().cloned())
            }),
        };
        let conversation = project.conversation.clone();
        let session = agent.map(|agent| SessionRequest { agent: agent.name, conversation, host, follows_clear: false });
        Ok(Self { owner: session.is_none().then(owner::find).flatten(), session, ..Self::default() })
    }

    /// Asks for a tab for the session whose hook is calling.
    pub fn for_session(project: &Project, agent: Agent, follows_clear: bool) -> Result<Self> {
        let conversation = project.conversation.clone();
        let process = owner::find();
        let is_editor = |process: &&Process| agent.hooks.runs_in_editor && owner::as_agent(process).is_none();
        let (owner, host) = match (&conversation, daemon::host(), process.as_ref().filter(is_editor)) {
            (Some(_), Some((host, _)), _) => (client(project, agent, &host)?, Some(host.id())),
            (Some(_), None, Some(editor)) => (None, Some(editor.id())),
            (Some(_), None, None) if agent.hooks.is_own_host => (process.clone(), process.as_ref().map(Process::id)),
            _ => (process, None),
        };
        // Such an agent's new session is taken to replace the last, unless that is in the middle of a turn.
        let follows_clear = follows_clear || host.is_some() && host == owner.as_ref().map(Process::id);
        let session = SessionRequest { agent: agent.name, conversation, host, follows_clear };
        Ok(Self { owner, session: Some(session), ..Self::default() })
    }
}

/// Finds the process in whose terminal a daemon's session was started, unless that is in doubt.
fn client(project: &Project, agent: Agent, host: &Process) -> Result<Option<Process>> {
    let tabs = Tab::all(project)?;
    let sessions = |client: &Process| {
        let client = client.id();
        tabs.iter().filter(move |tab| tab.is_run_by(&client)).filter_map(|tab| Some((tab, tab.current_session()?)))
    };
    let mut clients = daemon::clients(agent, &project.folder);
    // One that runs a session by itself or on another host did not ask for this one. Nor did one that is in mid-turn,
    // or has had no input since its last turn.
    clients.retain(|client| {
        let has_typed = |tab: &Tab| {
            let times = client.last_input().zip(LastActivity::read(&project.state, &tab.id));
            times.is_none_or(|(input, last)| Timestamp::from(input) >= last.since)
        };
        sessions(client).all(|(tab, session)| {
            session.host == Some(host.id()) && (session.has_ended || !tab.is_in_turn(project) && has_typed(tab))
        })
    });
    if clients.len() > 1 {
        clients.retain(|client| sessions(client).next().is_none());
    }
    Ok(clients.pop().filter(|_| clients.is_empty()))
}

impl Tab {
    /// Tells whether a host runs the tab's session, and that is the one which this command comes from.
    pub fn is_hosted_for(&self, project: &Project) -> bool {
        self.is_in(project.conversation.as_ref()) && self.host().is_some_and(|host| !host.liveness().is_dead())
    }

    /// Tells whether a host runs the tab's session, and that is in the middle of a turn.
    pub(super) fn is_in_turn(&self, project: &Project) -> bool {
        self.host().is_some() && self.is_busy(&project.state)
    }

    /// Tells whether the tab is alive only because a host has yet to end a session whose terminal has gone.
    pub fn is_deserted(&self, project: &Project) -> bool {
        let has_gone = self.owner.is_some() && self.owner.iter().chain(&self.agent).all(|it| it.liveness().is_dead());
        self.host().is_some() && has_gone && !self.is_in_turn(project)
    }

    /// Tells whether the tab was entered for a session like this one, which has not started or has ended.
    pub(super) fn awaits(&self, session: &SessionRequest) -> bool {
        let is_vacant = self.current_session().is_none_or(|current| current.has_ended);
        let is_for_it = |process: &Process| match owner::kind_of(process) {
            ProcessKind::Agent(name) => name == session.agent,
            kind => kind == ProcessKind::InteractiveShell,
        };
        let mut live = self.agent.iter().chain(&self.owner).filter(|it| it.liveness() == Liveness::Alive);
        is_vacant && live.next().and_then(|process| Process::find(process.pid)).as_ref().is_some_and(is_for_it)
    }

    /// Tells whether the tab is already this caller's.
    pub(super) fn is_own(&self, request: &EnterOptions) -> bool {
        let is_hosted = |session: &SessionRequest| {
            session.host.is_some() && self.host() == session.host.as_ref() && self.is_in(session.conversation.as_ref())
        };
        request.owner.as_ref().is_some_and(|owner| self.is_run_by(&owner.id()))
            || request.session.as_ref().is_some_and(is_hosted)
    }
}

/// Chooses the id for an `enter` that gives none.
pub(super) fn implied_id(project: &Project, request: &EnterOptions, tabs: &[Tab]) -> Result<TabId> {
    let has_other_host =
        |session: &SessionRequest| session.host.is_some() && session.host != request.owner.as_ref().map(Process::id);
    let is_detached = request.session.as_ref().is_some_and(|session| has_other_host(session) || daemon::is_above());
    let inherited = caller::inherited_id(project)?.filter(|_| !is_detached && request.start.adoption.is_none());
    let named = tabs.iter().find(|tab| inherited.as_ref().is_some_and(|id| tab.answers_to(id)));
    let here = tabs.iter().find(|tab| tab.holds(project, &project.folder));
    // An agent that has made a worktree works there, whatever tab its process has.
    let by_process = process_tab(request, tabs, named, here).filter(|_| request.start.adoption.is_none());
    let chosen = match &request.session {
        None => by_process,
        Some(session) => {
            // A client shows one session after another, and each gets a tab unless it replaces the last.
            let may_take = |tab: &&Tab| {
                tab.host().is_none() || session.follows_clear || here.is_some_and(|here| here.id == tab.id)
            };
            // A launcher that hands its session to a daemon may still be running.
            let is_unknown = is_detached && (session.host.is_none() || request.owner.is_none());
            let waiting = || here.filter(|tab| is_unknown && tab.awaits(session));
            // Sessions that run at once never share a tab.
            let is_free = |tab: &&Tab| {
                tab.host() != session.host.as_ref()
                    || tab.is_in(session.conversation.as_ref())
                    || !tab.is_in_turn(project)
            };
            let earlier = conversation_tab(request, session, tabs, by_process).filter(is_free);
            earlier.or(by_process.filter(may_take).filter(is_free)).or_else(waiting)
        }
    };
    match (chosen, inherited) {
        // Later commands will go by this id, and would not find a tab with another.
        (_, Some(id)) if named.is_none() && here.is_none() && request.session.is_none() => Ok(id),
        (Some(tab), _) => Ok(tab.id.clone()),
        (None, Some(id)) if named.is_none() && here.is_none() => Ok(id),
        (None, _) => naming::fresh_id(project, tabs),
    }
}

/// Finds the tab that a conversation has, or had and can have again. `by_process` is the tab that its process has.
fn conversation_tab<'a>(
    request: &EnterOptions,
    session: &SessionRequest,
    tabs: &'a [Tab],
    by_process: Option<&'a Tab>,
) -> Option<&'a Tab> {
    let conversation = session.conversation.as_ref()?;
    let earlier = || tabs.iter().filter(|tab| tab.has_had(conversation));
    let is_free =
        |tab: &&Tab| tab.is_resumable() || tab.owner.is_none() && request.owner.is_none() && tab.host().is_none();
    // A tab that was just made for this process is where the user wants the conversation to go on.
    let is_placed = by_process.is_some_and(|tab| tab.is_own(request) && tab.conversation.is_none());
    let free = || earlier().filter(is_free).max_by_key(|tab| tab.last_started()).filter(|_| !is_placed);
    earlier()
        .filter(|tab| tab.is_own(request))
        .min_by_key(|tab| (!tab.is_in(Some(conversation)), tab.entered))
        .or_else(free)
}

/// Finds the tab to return to, given the one that `TABS_ID` names and the one that holds the current folder.
fn process_tab<'a>(
    request: &EnterOptions,
    tabs: &'a [Tab],
    named: Option<&'a Tab>,
    here: Option<&'a Tab>,
) -> Option<&'a Tab> {
    let Some(owner) = &request.owner else {
        return named.or(here).filter(|tab| {
            tab.liveness() != Liveness::Alive && tab.host().is_none_or(|host| host.liveness().is_dead())
        });
    };
    let owned = |tab: &&Tab| tab.is_run_by(&owner.id());
    let main = tabs.iter().filter(owned).min_by_key(|tab| tab.precedence());
    let above = || {
        let mut lineage = Process::lineage(owner.pid).take_while(daemon::is_no_daemon);
        lineage.find_map(|process| tabs.iter().find(|tab| tab.is_run_by(&process.id())))
    };
    let open = |tab: &&Tab| tab.liveness() == Liveness::Alive && tab.is_open_to(owner);
    here.filter(owned).or(named.filter(owned)).or(main).or_else(|| {
        // A shell started from an entered shell, as by a new terminal window, is a tab of its own.
        let takes = owner::kind_of(owner) != ProcessKind::InteractiveShell;
        let above = || above().filter(|_| owner::as_agent(owner).is_some());
        named.or_else(above).filter(|tab| takes && open(tab)).or(named.or(here).filter(|tab| tab.is_resumable()))
    })
}
