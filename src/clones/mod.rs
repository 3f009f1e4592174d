//! Tells the other clones of a remote about this one's tabs, and shows and evicts theirs.

pub mod keeper;
mod survey;

use serde::{Deserialize, Serialize};

pub use survey::survey;

use crate::claim::{self, RemoteTab};
use crate::operation;
use crate::project::Project;
use crate::record::{Record, Records, Site};
use crate::run::background::BackgroundJob;
use crate::store::name::TabId;
use crate::store::{RecordKind, Versioned};
use crate::tab::Tab;
use crate::util::error::{Error, Kind, Result};
use crate::util::notice;

/// The list of one clone's tabs. Only that clone writes it, except to evict, and no decision rests on it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Roster {
    host: String,
    tabs: Vec<RosterEntry>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct RosterEntry {
    id: TabId,
    task: Option<String>,
}

impl Versioned for Roster {}

impl Record for Roster {
    const KIND: RecordKind = RecordKind("clones");
    const IS_DELETED: bool = true;
}

/// Tells the remote what has changed here. It uses the network only for what has.
pub fn announce(project: &Project) -> Result<()> {
    let Some(store) = Records::<Roster>::remote(project)? else { return Ok(()) };
    claim::reconcile(project)?;
    let here = Site::here(project)?;
    let roster = || {
        let living = Tab::all(project)?.into_iter().filter(|tab| !tab.liveness().is_dead());
        let cut = |task: String| task.chars().take(200).collect();
        let tabs: Vec<RosterEntry> = living.map(|tab| RosterEntry { id: tab.id, task: tab.task.map(cut) }).collect();
        Ok::<_, Error>((!tabs.is_empty()).then(|| Roster { host: here.host.clone(), tabs }))
    };
    if store.last_seen(&here.clone.0)? == roster()? && !store.is_in_doubt(&here.clone.0) {
        return Ok(());
    }
    store.update(&here.clone.0, |slot| roster().map(|roster| *slot = roster))
}

/// Calls [`announce`], and only warns if that fails. It is for a command that has done its work either way.
pub fn try_announce(project: &Project) {
    if project.has_remote_claims() {
        // The command may have removed the folder that it ran in.
        let announced = Project::at_shared(&project.shared).and_then(|project| announce(&project));
        notice::or_warn("the other clones were not told (`tabs gc` will try again)", announced);
    }
}

/// Runs [`announce`] in the background. It is for an agent's hooks, which never wait on the network.
pub fn announce_later(project: &Project) {
    if project.has_remote_claims() {
        notice::or_warn("the other clones were not told", BackgroundJob::Announce.start(project));
    }
}

/// Frees the reservations of another clone's tab, and lets its steps be reopened. Its roles go by their leases.
pub fn evict(project: &Project, by: Option<&TabId>, remote_tab: &RemoteTab, reason: &str) -> Result<()> {
    let Some(store) = Records::<Roster>::remote(project)? else { return Err(no_remote()) };
    if !self::survey::remote_tabs(project)?.contains_key(remote_tab) {
        return Err(Error::new(Kind::NoTab, format!("no other clone has a tab {remote_tab}"))
            .hint("`tabs status --remote` lists them"));
    }
    claim::evict_remote(project, remote_tab)?;
    store.update(&remote_tab.clone.0, |slot| {
        slot.iter_mut().for_each(|roster| roster.tabs.retain(|tab| tab.id != remote_tab.tab));
        slot.take_if(|roster| roster.tabs.is_empty());
        Ok(())
    })?;
    operation::record(project, by, "evict", format!("declared tab {remote_tab} dead: {reason}"));
    try_announce(project);
    Ok(())
}

fn no_remote() -> Error {
    Error::new(Kind::Config, "this clone shares its claims with no other")
        .hint("to share them, add [remote] with name = \"origin\" to .tabs.toml")
}
