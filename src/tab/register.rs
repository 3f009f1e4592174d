//! Decides which tab an `enter` means, and creates or resumes its record.

use std::collections::BTreeMap;

use super::{BRANCHES, Session, Tab, caller, naming, owner};
use crate::git::{Branch, Oid};
use crate::os::{Liveness, Process, ProcessId};
use crate::project::Project;
use crate::record::Records;
use crate::store::name::TabId;
use crate::util::error::{Error, Result};
use crate::util::text;
use crate::util::time::Timestamp;

/// What an `enter` asks for.
#[derive(Default)]
pub struct EnterOptions {
    pub id: Option<TabId>,
    pub owner: Option<Process>,
    /// The user chose the owner, as with `--pid`, so it is no guess.
    pub owner_is_chosen: bool,
    pub sidecar_only: bool,
    pub task: Option<String>,
}

impl EnterOptions {
    fn possible_owners(&self) -> Vec<ProcessId> {
        self.owner.as_ref().filter(|_| !self.owner_is_chosen).map(owner::possible_owners).unwrap_or_default()
    }
}

/// Creates or resumes the record of a tab, and returns it as it was before and as it is now.
pub fn register(project: &Project, request: &EnterOptions, tip: Oid) -> Result<(Option<Tab>, Tab)> {
    let records = Records::<Tab>::of(project).lock()?;
    let tabs = Tab::all(project)?;
    let id = request.id.clone().map_or_else(|| implied_id(project, request, &tabs), Ok)?;
    records.update(&id.key(), |slot| {
        let before = slot.clone();
        let mut tab = match before.clone() {
            Some(tab) if tab.id != id => {
                let message = format!("tab {} exists, and ids may not differ in letter case alone", tab.id);
                return Err(Error::usage(message).hint(format!("choose another id, or run: tabs enter {}", tab.id)));
            }
            Some(tab) => resume(project, request, tab)?,
            None => create(project, request, &id, &tabs)?,
        };
        tab.task = request.task.clone().or(tab.task);
        if !request.sidecar_only && tab.worktree.is_none() {
            tab.worktree = Some(project.worktrees()?.join(id.as_str()));
            tab.branch = Some(Branch::under(BRANCHES, &id));
            tab.base = Some(tip);
        }
        Ok((before, slot.insert(tab).clone()))
    })
}

/// Chooses the id for an `enter` that gives none.
fn implied_id(project: &Project, request: &EnterOptions, tabs: &[Tab]) -> Result<TabId> {
    let inherited = caller::inherited_id(project)?;
    let named = tabs.iter().find(|tab| inherited.as_ref().is_some_and(|id| id.key() == tab.id.key()));
    let here = tabs.iter().find(|tab| tab.holds(project, &project.folder));
    match inherited {
        // Later commands will go by this id, and would not find a tab with another.
        Some(id) if named.is_none() && here.is_none() => Ok(id),
        _ => own_tab(request, tabs, named, here)
            .map_or_else(|| naming::fresh_id(project, tabs), |tab| Ok(tab.id.clone())),
    }
}

/// Finds the tab to return to, given the one that `TABS_ID` names and the one that holds the current folder.
fn own_tab<'a>(
    request: &EnterOptions,
    tabs: &'a [Tab],
    named: Option<&'a Tab>,
    here: Option<&'a Tab>,
) -> Option<&'a Tab> {
    let Some(owner) = &request.owner else {
        return named.or(here).filter(|tab| tab.liveness() != Liveness::Alive);
    };
    let owned = |tab: &&Tab| tab.is_run_by(&owner.id());
    let oldest = tabs.iter().filter(owned).min_by_key(|tab| tab.entered);
    let above = || Process::lineage(owner.pid).find_map(|process| tabs.iter().find(|tab| tab.is_run_by(&process.id())));
    let open = |tab: &&Tab| tab.liveness() == Liveness::Alive && tab.is_open_to(owner);
    here.filter(owned).or(named.filter(owned)).or(oldest).or_else(|| {
        // A shell started from an entered shell, as by a new terminal window, is a tab of its own.
        let takes = owner::kind_of(owner) != owner::ProcessKind::InteractiveShell;
        let above = || above().filter(|_| owner::as_agent(owner).is_some());
        named.or_else(above).filter(|tab| takes && open(tab)).or(named.or(here).filter(|tab| tab.is_resumable()))
    })
}

fn create(project: &Project, request: &EnterOptions, id: &TabId, tabs: &[Tab]) -> Result<Tab> {
    Ok(Tab {
        id: id.clone(),
        session: Session(text::nonce()),
        owner: request.owner.as_ref().map(Process::id),
        possible_owners: request.possible_owners(),
        agent: None,
        evicted: None,
        dead_since: None,
        task: None,
        conversation: None,
        last_read: None,
        worktree: None,
        branch: None,
        base: None,
        port: naming::free_port(project, tabs)?,
        entered: Timestamp::now(),
        landed: None,
        drafted: BTreeMap::new(),
        promoted: BTreeMap::new(),
    })
}

fn resume(project: &Project, request: &EnterOptions, mut tab: Tab) -> Result<Tab> {
    let owner = request.owner.as_ref().map(Process::id);
    if tab.is_continued_by_caller(request.owner_is_chosen) {
        return Ok(Tab { owner, possible_owners: request.possible_owners(), ..tab });
    }
    match (tab.liveness(), &request.owner) {
        _ if tab.is_resumable() => {
            return Ok(Tab {
                session: Session(text::nonce()),
                owner,
                possible_owners: request.possible_owners(),
                agent: None,
                evicted: None,
                dead_since: None,
                ..tab
            });
        }
        (_, Some(process)) if tab.is_run_by(&process.id()) => return Ok(tab),
        // Without a process to go by, the id is all the identity that a tab has.
        (Liveness::Unknown(_), None) => {
            let inside =
                caller::inherited_id(project)?.as_ref() == Some(&tab.id) || tab.holds(project, &project.folder);
            if tab.owner.is_none() || inside {
                return Ok(tab);
            }
        }
        (Liveness::Alive, Some(process)) => {
            let started_here = Process::lineage(process.pid).any(|above| tab.is_run_by(&above.id()));
            let is_agent = process.pid == std::process::id() || owner::as_agent(process).is_some();
            if (request.id.is_none() || started_here && is_agent) && tab.is_open_to(process) {
                tab.take_if_open(process);
                return Ok(tab);
            }
        }
        _ => {}
    }
    tab.require_dead().map_err(|error| match error.hint {
        Some(_) => error,
        None => error.hint("choose another id, or run `tabs enter` without one"),
    })?;
    // It died between the two looks.
    resume(project, request, tab)
}

/// Puts the record of an ended tab back, unless that has been done. It gets a new session, and so none of its old roles.
pub fn reinstate(project: &Project, ended: &Tab) -> Result<Tab> {
    let records = Records::<Tab>::of(project).lock()?;
    let tabs = Tab::all(project)?;
    records.update(&ended.id.key(), |slot| match slot {
        Some(tab) if tab.entered == ended.entered => Ok(tab.clone()),
        Some(tab) => Err(Error::refused(format!("its name has been taken since, by {}", tab.describe()))),
        None => {
            let is_taken = tabs.iter().any(|other| other.port == ended.port);
            let tab = Tab {
                session: Session(text::nonce()),
                dead_since: None,
                port: if is_taken { naming::free_port(project, &tabs)? } else { ended.port },
                // The repository may have moved since.
                worktree: ended
                    .worktree
                    .as_ref()
                    .map(|_| project.worktrees().map(|root| root.join(ended.id.as_str())))
                    .transpose()?,
                ..ended.clone()
            };
            Ok(slot.insert(tab).clone())
        }
    })
}
