//! Answers the commonest calls without opening the repository.
//!
//! A call that went the long way leaves a note of who called and of how the journals stood. While those are unchanged
//! there is no news, and a harmless call needs no answer.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{HookRequest, tools};
use crate::agents::HookEvent;
use crate::git::Worktree;
use crate::guard::{edits, shell};
use crate::os::{Stamp, files};
use crate::run::left_running;
use crate::store::name::TabId;
use crate::store::{self, StateDir, Versioned};
use crate::tab::{self, LastActivity, Session, Tab, owner};
use crate::util::error::Result;
use crate::util::time::Timestamp;

/// How the journals stood. Whatever a tab is told of is written to one of them, but for what only time brings.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Journals([Option<Stamp>; 3]);

impl Journals {
    /// Looks at them. That is done before they are read, so that an entry which comes meanwhile is not missed.
    pub fn now(state: &StateDir) -> Self {
        Self([state.messages(), state.operations(), state.manifest()].map(|path| files::stamp(&path).ok().flatten()))
    }
}

#[derive(Serialize, Deserialize)]
struct Note {
    tab: Option<(TabId, Session)>,
    /// The folder in which the tab may write anything.
    worktree: Option<PathBuf>,
    journals: Journals,
    until: Timestamp,
}

impl Versioned for Note {}

/// Returns the file of the note, which is named after all that decides who is calling.
fn path(state: &StateDir, request: &HookRequest) -> PathBuf {
    let process = owner::find().map(|process| (process.pid, process.start));
    let mut hasher = DefaultHasher::new();
    let HookRequest { conversation, folder, is_from_subagent, takes_text, .. } = request;
    (conversation, folder, is_from_subagent, takes_text, process, std::env::var_os(tab::VARIABLE)).hash(&mut hasher);
    state.hook_cache().join(format!("{:016x}", hasher.finish()))
}

/// Leaves the note for calls like this one, which holds until the next snapshot is due.
pub fn write(state: &StateDir, request: &HookRequest, tab: Option<&Tab>, journals: Journals, until: Timestamp) {
    let worktree = tab.filter(|tab| tab.only.is_empty()).and_then(|tab| tab.worktree.clone());
    let note = Note { tab: tab.map(|tab| (tab.id.clone(), tab.session.clone())), worktree, journals, until };
    // Without it the next call only takes longer.
    let _ = store::write_cache(&path(state, request), &note);
}

/// Removes the notes that have run out.
pub fn prune(state: &StateDir) -> Result<()> {
    let has_run_out = |path: &PathBuf| files::age(path).ok().flatten().is_some_and(|age| age.as_secs() > 60);
    files::list(&state.hook_cache())?.into_iter().filter(has_run_out).try_for_each(|path| files::remove(&path))
}

/// Removes every note, so that the next call goes the long way.
pub fn clear(state: &StateDir) -> Result<()> {
    files::list(&state.hook_cache())?.iter().try_for_each(|path| files::remove(path))
}

/// Deals with a call that needs no answer, and tells whether this is one.
pub fn answers(request: &HookRequest) -> bool {
    let find = |folder: &'_ Path| {
        let state = StateDir::of(folder.ancestors().find_map(Worktree::at)?.common_dir());
        let note: Note = store::read_cache(&path(&state, request))?;
        let holds = Timestamp::now() < note.until && note.journals == Journals::now(&state);
        (holds && is_harmless(request, folder, &note)).then_some((state, note))
    };
    let Some((state, note)) = request.folder.as_deref().and_then(find) else { return false };
    tracing::debug!(target: "guard", "the call is plainly harmless, there is no news, and no snapshot is due");
    let noted = note.tab.zip(request.activity());
    noted.is_none_or(|((id, session), activity)| LastActivity::note(&state, &id, &session, activity).is_ok())
}

fn is_harmless(request: &HookRequest, folder: &Path, note: &Note) -> bool {
    let is_own = |path: &PathBuf| {
        note.worktree.as_ref().is_some_and(|root| edits::destination(&folder.join(path)).starts_with(root))
    };
    match &request.event {
        HookEvent::Shell { line, is_powershell } => shell::is_plainly_harmless(
            line,
            folder,
            note.worktree.as_deref(),
            tools::shell_setup(request.agent, *is_powershell),
        ),
        HookEvent::Edit(paths) => paths.iter().all(is_own),
        HookEvent::Prompt => !request.agent.hooks.briefs_each_prompt,
        HookEvent::Ran(command) => left_running::candidates(*command).is_empty(),
        HookEvent::Work => true,
        _ => false,
    }
}
