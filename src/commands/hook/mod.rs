//! `tabs hook`: what each event of a coding agent leads to.

mod briefing;
mod cache;
mod session;
mod tools;
mod worktrees;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use serde_json::Value;

use self::cache::Journals;
use crate::agents::{Agent, ConversationId, HookEvent, StartCause};
use crate::guard::{saving, shell};
use crate::os::files;
use crate::project::{Project, outside_nested};
use crate::run::left_running;
use crate::setup::{self, agents};
use crate::status::messages::Inbox;
use crate::status::news::News;
use crate::status::{notify, pins};
use crate::tab::{self, Activity, Caller, LastActivity, Tab};
use crate::util::error::{Error, Kind, Result};
use crate::{cleanup, clones, linked};

/// Holds the calling tab, if there is one.
type Own = Result<Option<Tab>>;

/// Holds one call of a hook.
pub struct HookRequest {
    pub agent: Agent,
    pub event: HookEvent,
    /// A text in the answer reaches the model.
    pub takes_text: bool,
    /// Where the agent says that it stands.
    pub folder: Option<PathBuf>,
    pub conversation: Option<ConversationId>,
    pub is_from_subagent: bool,
    /// The hook is the one for all of the user's projects.
    pub is_fallback: bool,
    /// The hook is in another agent's settings, which this one reads too.
    pub is_borrowed: bool,
}

impl HookRequest {
    /// Tells what the event shows the agent to be doing.
    fn activity(&self) -> Option<Activity> {
        match self.event {
            HookEvent::Prompt | HookEvent::Shell { .. } | HookEvent::Edit(_) | HookEvent::Work | HookEvent::Ran(_) => {
                Some(Activity::Working)
            }
            HookEvent::Waiting => Some(Activity::Waiting),
            HookEvent::Stop { .. } | HookEvent::Idle | HookEvent::End => Some(Activity::Idle),
            _ => None,
        }
    }
}

/// Says what the agent is to be told.
pub enum HookReply {
    /// There is no objection. An explicit "allow" would skip the user's own prompt.
    Nothing,
    Context(Box<ModelContext>),
    /// The model is not to stop yet, but to read this.
    Continue(String),
    /// The answer that changes a tool's input.
    Input(Value),
    /// The worktree that the agent asked for.
    Worktree(PathBuf),
    Deny(Error),
}

/// A text for the model. The messages in it count as read only once it has arrived.
pub struct ModelContext {
    pub text: String,
    /// The tab's variables, at the start of a session.
    pub environment: Vec<(&'static str, String)>,
    inbox: Option<(Project, Inbox)>,
}

impl ModelContext {
    /// Lets other readers of the tab's messages in.
    pub fn finish(self, has_arrived: bool) -> Result<()> {
        self.inbox.map_or(Ok(()), |(project, inbox)| inbox.close(&project, has_arrived))
    }
}

/// Deals with a call that needs no answer, without opening the repository, and tells whether this is one.
pub fn needs_nothing(request: &HookRequest) -> bool {
    // A tool call may name any folder, but the hook runs where the session started.
    let stands_in = || std::env::current_dir().is_ok_and(|folder| agents::stands_in(request.agent, &folder));
    let is_second = || {
        let folder = request.agent.project_folder().or_else(|| std::env::current_dir().ok());
        folder.is_some_and(|folder| agents::has_own_hooks(request.agent, &folder))
    };
    request.is_fallback && !stands_in() || request.is_borrowed && is_second() || cache::answers(request)
}

/// Answers an event. `folder` is where the hook's process stands, and `move_to` takes it away before that is deleted.
///
/// A crash while a command is being judged is a denial, since its snapshot may be missing.
pub fn run(folder: Result<PathBuf>, move_to: fn(&Path), request: &HookRequest) -> Result<HookReply> {
    let project = open(folder, request)?;
    if matches!(request.event, HookEvent::Start(_) | HookEvent::WorktreeCreate(_) | HookEvent::WorktreeRemove(_)) {
        move_to(&project.shared.root);
    }
    catch_unwind(AssertUnwindSafe(|| handle(&project, request))).unwrap_or_else(|_| {
        let error = Error::refused("tabs crashed while it judged this call").hint(saving::ASK_A_PERSON);
        if matches!(request.event, HookEvent::Shell { .. }) { Ok(HookReply::Deny(error)) } else { Err(error) }
    })
}

fn open(folder: Result<PathBuf>, request: &HookRequest) -> Result<Project> {
    // The agent may have changed to a folder outside the repository, and can still reach back in.
    let found = |folder: &PathBuf| {
        setup::moved::open(&outside_nested(folder)).ok().filter(|project| project.state.root().exists())
    };
    let launched = request.agent.project_folder();
    let mut project = match request.folder.iter().chain(&launched).chain(&folder).find_map(found) {
        Some(project) => project,
        None => setup::moved::open(&outside_nested(&request.folder.clone().map_or(folder, Ok)?))?,
    };
    if let Some(folder) = &request.folder {
        project.folder = files::resolve(folder);
    }
    project.conversation.clone_from(&request.conversation);
    // A session that has changed to another of its repositories is still its main tab's.
    if linked::is_linked_to(&project) {
        let tab = Caller::identify(&project, None).ok().and_then(|caller| caller.tab);
        project = tab.and_then(|tab| linked::main_of(&project, &tab).ok()?).unwrap_or(project);
    }
    // A subagent's subagent may name only its parent, and then its process has to say whose it is.
    let is_known = |tab: &Tab| tab.is_in(request.conversation.as_ref());
    if request.is_from_subagent && request.agent.hooks.is_own_host && !Tab::all(&project)?.iter().any(is_known) {
        project.conversation = None;
    }
    Ok(project)
}

fn handle(project: &Project, request: &HookRequest) -> Result<HookReply> {
    let announce = |_: &HookReply| clones::announce_later(project);
    // An agent that was started before `tabs uninstall` still calls, and must not bring it all back.
    let is_set_up =
        if request.is_fallback { agents::is_set_up(project, request.agent)? } else { !setup::was_uninstalled(project) };
    if is_set_up {
        agents::survey::note_seen(project, request.agent);
    }
    match &request.event {
        HookEvent::WorktreeCreate(name) => worktrees::create(project, name).map(HookReply::Worktree).inspect(announce),
        HookEvent::WorktreeRemove(path) => {
            worktrees::remove(project, path).map(|()| HookReply::Nothing).inspect(announce)
        }
        _ if !is_set_up => Ok(HookReply::Nothing),
        HookEvent::Other => Ok(HookReply::Nothing),
        HookEvent::Start(cause) => start(project, request, *cause),
        _ => in_session(project, request),
    }
}

fn start(project: &Project, request: &HookRequest, cause: StartCause) -> Result<HookReply> {
    let tab = session::start(project, request.agent, cause)?;
    let mut reply = tell(project, request, &tab, true)?;
    if let HookReply::Context(context) = &mut reply {
        context.environment = tab.environment(project);
    }
    Ok(reply)
}

/// Answers an event of a session that is under way.
fn in_session(project: &Project, request: &HookRequest) -> Result<HookReply> {
    let (journals, event) = (Journals::now(&project.state), &request.event);
    let mut own: Own = Caller::identify(project, None).map(|caller| caller.tab);
    let is_back = matches!(event, HookEvent::Prompt) && session::has_come_back(project, own.clone()?.as_ref())?;
    if is_back {
        own = session::start(project, request.agent, StartCause::Launch).map(Some);
    }
    let note = |activity: Option<Activity>| {
        if let (Ok(Some(tab)), Some(activity)) = (&own, activity) {
            // A sandbox may not let a hook write here, and the hook must still answer.
            let _ = LastActivity::note(&project.state, &tab.id, &tab.session, activity);
        }
    };
    note(request.activity());
    let judged = match event {
        HookEvent::Shell { line, is_powershell } => {
            let setup = tools::shell_setup(request.agent, *is_powershell);
            shell::check_linked(project, own.as_ref().ok().and_then(Option::as_ref), line, setup, |it| it.prepare())
                .and_then(|()| shell::check(project, own.clone(), line, setup)?.prepare())
        }
        HookEvent::Edit(paths) => tools::before_edit(project, request.agent, &own, paths),
        HookEvent::Ran(command) => own.clone()?.map_or(Ok(()), |tab| left_running::note(project, &tab, *command)),
        // This also fires on `/clear`, so a session with a process of its own ends only with that.
        HookEvent::End => tab::end_hosted(project),
        _ => Ok(()),
    };
    match judged {
        Err(error) if error.kind == Kind::Refused => return Ok(HookReply::Deny(error)),
        other => other?,
    }
    let tab = own.clone()?;
    let until = tools::snapshot_later(project, tab.as_ref(), matches!(event, HookEvent::Stop { .. } | HookEvent::End));
    let reply = match (event, &tab) {
        (_, None) => HookReply::Nothing,
        (HookEvent::Stop { is_repeat }, Some(tab)) => {
            let reminder = remind(project, tab, *is_repeat)?;
            note(reminder.as_ref().map(|_| Activity::Working));
            reminder.map_or(HookReply::Nothing, HookReply::Continue)
        }
        (HookEvent::Delegate { input, replace }, Some(tab)) => {
            let mut input = input.clone();
            if let Some(serde_json::Value::String(prompt)) = input.get_mut("prompt") {
                *prompt = format!("{}\n\n{prompt}", briefing::rules(project, request.agent, tab)?);
            }
            HookReply::Input(replace(input.into()))
        }
        (HookEvent::OwnTool { input, replace }, Some(tab)) => {
            let mut input = input.clone();
            input.insert("tab".to_owned(), tab.id.as_str().into());
            HookReply::Input(replace(input.into()))
        }
        (HookEvent::Compaction, Some(tab)) => {
            tab.set_needs_briefing(project, true)?;
            return cache::clear(&project.state).map(|()| HookReply::Nothing);
        }
        (HookEvent::Prompt, Some(tab)) => {
            tell(project, request, tab, is_back || request.agent.hooks.briefs_each_prompt)?
        }
        (_, Some(tab)) => tell(project, request, tab, matches!(event, HookEvent::SubagentStart))?,
    };
    match request.activity().filter(|_| !matches!(reply, HookReply::Continue(_))) {
        Some(Activity::Waiting | Activity::Idle) => notify::later(project),
        _ => notify::if_due(project),
    }
    if matches!(reply, HookReply::Nothing) {
        cache::write(&project.state, request, tab.as_ref(), journals, until);
    }
    Ok(reply)
}

/// Gives the model the tab's news, after its rules if `briefs` is set.
fn tell(project: &Project, request: &HookRequest, tab: &Tab, briefs: bool) -> Result<HookReply> {
    let is_due = tab.needs_briefing() && request.takes_text && !request.is_from_subagent;
    if is_due {
        tab.set_needs_briefing(project, false)?;
    }
    let mut lines: Vec<String> =
        (briefs || is_due).then(|| briefing::rules(project, request.agent, tab)).into_iter().collect::<Result<_>>()?;
    // What a subagent reads, the session that started it never sees. One with a tab of its own has its own messages.
    let is_parents = tab.is_in(request.conversation.as_ref()) || request.agent.hooks.is_own_host;
    let reads = request.takes_text && !(request.is_from_subagent && is_parents);
    let open = || News::open(project, tab)?.into_inbox();
    // Where the git folder is read-only a message cannot be marked as read, and would come again with each call.
    let mut inbox =
        reads.then(|| open().inspect_err(|error| tracing::debug!("no messages are read: {error}")).ok()).flatten();
    if briefs || is_due {
        // A new context has lost the pinned messages that the tab has read.
        let mut pinned = pins::all(project).unwrap_or_default();
        pinned.retain(|pin| inbox.iter().flat_map(|inbox| &inbox.messages).all(|unread| unread.id != pin.id));
        lines.extend(briefing::pinned(&pinned));
    }
    lines.extend(inbox.as_mut().and_then(briefing::news));
    if lines.is_empty() {
        return inbox.map_or(Ok(()), |inbox| inbox.close(project, false)).map(|()| HookReply::Nothing);
    }
    let inbox = inbox.map(|inbox| project.in_shared_tree().map(|project| (project, inbox))).transpose()?;
    Ok(HookReply::Context(Box::new(ModelContext { text: lines.join("\n"), environment: Vec::new(), inbox })))
}

/// Returns the reminder for an agent that stops with unlanded work, unless it has had one for this work.
fn remind(project: &Project, tab: &Tab, is_repeat: bool) -> Result<Option<String>> {
    let work = cleanup::unlanded_work(project, tab)?;
    if is_repeat && !work.is_empty() {
        return Ok(None);
    }
    let is_due = News::open(project, tab)?.note_unlanded(!work.is_empty())?;
    Ok(is_due.then(|| briefing::reminder(tab, &work.join("; "))))
}
