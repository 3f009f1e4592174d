//! Ties a tab to the session of a coding agent, which need not be a process of its own.
//!
//! The process says whether the tab lives, and the conversation's id says who is calling.

use std::cmp::Reverse;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Session, Tab};
use crate::agents::ConversationId;
use crate::operation;
use crate::os::{Liveness, ProcessId};
use crate::project::Project;
use crate::store::name::TabId;
use crate::util::error::Result;
use crate::util::time::Timestamp;

/// How many earlier conversations a tab remembers.
const EARLIER: usize = 20;

/// What a tab remembers of the agent's session that last started in it, besides the conversation's id.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AgentSession {
    /// The agent's name.
    pub agent: String,
    /// The use of the tab in which it started.
    pub(super) session: Session,
    pub started: Timestamp,
    /// The folder that it started in. Agents keep their conversations by folder.
    pub folder: PathBuf,
    /// The process that runs it among other sessions, if it has none of its own.
    pub(super) host: Option<ProcessId>,
    /// Its host has said that it has ended.
    pub(super) has_ended: bool,
    /// A compaction has dropped its briefing.
    #[serde(default)]
    pub(super) needs_briefing: bool,
    /// Another tab's id that it has in `TABS_ID`, from a daemon or from before it came to this tab.
    pub(super) stale_id: Option<TabId>,
    /// The conversations that the tab had before, oldest first.
    pub(super) earlier: Vec<ConversationId>,
}

/// A session that asks for a tab.
pub struct SessionRequest {
    pub agent: &'static str,
    pub conversation: Option<ConversationId>,
    /// The process that runs it among other sessions, if it has none of its own.
    pub host: Option<ProcessId>,
    /// It replaces the conversation that its terminal showed.
    pub follows_clear: bool,
}

impl Tab {
    /// Returns the agent's session, if one has started since the tab got its owner.
    pub fn current_session(&self) -> Option<&AgentSession> {
        self.agent_session.as_ref().filter(|agent| agent.session == self.session)
    }

    /// Returns the process that runs the tab's session among others, unless that session has ended.
    pub fn host(&self) -> Option<&ProcessId> {
        self.current_session().filter(|session| !session.has_ended)?.host.as_ref()
    }

    /// Returns the liveness of a session that a host runs or ran, or `None` if the tab has no such session.
    pub(super) fn hosted_liveness(&self) -> Option<Liveness> {
        self.current_session()?.host.as_ref()?;
        Some(self.host().map_or(Liveness::Dead, ProcessId::liveness))
    }

    /// Returns when an agent's session last started in the tab.
    pub fn last_started(&self) -> Option<Timestamp> {
        self.agent_session.as_ref().map(|session| session.started)
    }

    /// Orders the tabs of one process. Its latest session's comes first, and then the oldest.
    pub(super) fn precedence(&self) -> impl Ord + use<> {
        (Reverse(self.current_session().map(|session| session.started)), self.entered)
    }

    /// Tells whether the tab's session has this id in `TABS_ID`, though it is not its own.
    pub fn has_stale_id(&self, id: &TabId) -> bool {
        self.current_session().is_some_and(|session| session.stale_id.as_ref() == Some(id))
    }

    /// Tells whether a host ran the last session that started in the tab.
    pub fn was_hosted(&self) -> bool {
        self.agent_session.as_ref().is_some_and(|session| session.host.is_some())
    }

    /// Tells whether the tab has or had this conversation.
    pub fn has_had(&self, conversation: &ConversationId) -> bool {
        let earlier = self.agent_session.iter().flat_map(|session| &session.earlier);
        self.conversation.iter().chain(earlier).any(|had| had == conversation)
    }

    /// Tells whether this is the conversation that the tab has now.
    pub fn is_in(&self, conversation: Option<&ConversationId>) -> bool {
        conversation.is_some() && self.conversation.as_ref() == conversation
    }

    /// Tells whether a compaction has dropped the briefing of the tab's session.
    pub fn needs_briefing(&self) -> bool {
        self.current_session().is_some_and(|session| session.needs_briefing)
    }

    /// Notes that the tab's session has lost its briefing, or has it again.
    pub fn set_needs_briefing(&self, project: &Project, needs_it: bool) -> Result<()> {
        let edit = |tab: &mut Self| {
            tab.agent_session.iter_mut().for_each(|session| session.needs_briefing = needs_it);
            Ok(())
        };
        Self::edit(project, &self.id, edit).map(drop)
    }

    /// Makes a session the tab's own. `inherited` is the id in its `TABS_ID`.
    pub(super) fn take_session(&mut self, project: &Project, request: &SessionRequest, inherited: Option<TabId>) {
        // A conversation that goes on stays where it began.
        let goes_on = self.is_in(request.conversation.as_ref());
        let before = self.agent_session.take();
        let folder = before.as_ref().filter(|_| goes_on).map_or(&project.folder, |before| &before.folder).clone();
        let mut earlier = before.map(|before| before.earlier).unwrap_or_default();
        earlier.extend(std::mem::replace(&mut self.conversation, request.conversation.clone()));
        earlier.retain(|had| Some(had) != request.conversation.as_ref());
        earlier.drain(..earlier.len().saturating_sub(EARLIER));
        self.agent_session = Some(AgentSession {
            agent: request.agent.to_owned(),
            session: self.session.clone(),
            started: Timestamp::now(),
            folder,
            host: request.host.clone(),
            has_ended: false,
            needs_briefing: false,
            stale_id: inherited.filter(|id| *id != self.id),
            earlier,
        });
    }
}

/// Notes that a host has ended the calling session. Its tabs are dead unless they also have an owner that lives.
pub fn end_hosted(project: &Project) -> Result<()> {
    let is_its = |tab: &Tab| tab.is_in(project.conversation.as_ref()) && tab.host().is_some_and(ProcessId::is_ancestor);
    for tab in Tab::all(project)?.iter().filter(|tab| is_its(tab)) {
        Tab::edit(project, &tab.id, |tab| {
            let ends = is_its(tab);
            tab.agent_session.iter_mut().for_each(|session| session.has_ended |= ends);
            Ok(())
        })?;
        operation::record(project, Some(&tab.id), "session", "its agent's session ended");
    }
    Ok(())
}
