//! Creates or resumes the record of the tab that an `enter` means.

use std::collections::BTreeMap;

use super::session::SessionRequest;
use super::{Session, Start, Tab, caller, choice, naming, owner};
use crate::config::Glob;
use crate::os::{self, Liveness, Process, ProcessId, files};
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
    /// The agent's session that the tab is for.
    pub session: Option<SessionRequest>,
    /// The tab is the caller's own, and not one more. So where a hook has chosen its name, `id` becomes its alias.
    pub is_for_caller: bool,
    pub start: Start,
    pub sidecar_only: bool,
    /// A tab that was entered without a worktree stays without.
    pub keeps_folders: bool,
    pub task: Option<String>,
    /// The paths to confine the tab to. With none, it stays as it was.
    pub only: Vec<Glob>,
}

impl EnterOptions {
    fn possible_owners(&self) -> Vec<ProcessId> {
        self.owner.as_ref().filter(|_| !self.owner_is_chosen).map(owner::possible_owners).unwrap_or_default()
    }
}

/// Creates or resumes the record of a tab, and returns it as it was before and as it is now.
pub fn register(project: &Project, request: &EnterOptions) -> Result<(Option<Tab>, Tab)> {
    let records = Records::<Tab>::of(project).lock()?;
    let tabs = Tab::all(project)?;
    let renamed = request.id.as_ref().and_then(|id| with_alias(request, id, &tabs));
    let id = renamed.or(request.id.as_ref()).cloned().map_or_else(|| unnamed_id(project, request, &tabs), Ok)?;
    // The parent is marked first, so that no child is ever overlooked.
    let is_parent = |tab: &&Tab| tab.branch.is_some() && tab.branch == request.start.target && !tab.has_children;
    if let Some(parent) = tabs.iter().find(is_parent) {
        records.update(&parent.id.key(), |slot| {
            slot.iter_mut().for_each(|parent| parent.has_children = true);
            Ok(())
        })?;
    }
    records.update(&id.key(), |slot| {
        let before = slot.clone();
        let mut tab = match before.clone() {
            Some(tab) if tab.id != id => {
                let message = format!("tab {} exists, and ids may not differ in letter case alone", tab.id);
                return Err(Error::usage(message).hint(format!("choose another id, or run: tabs enter {}", tab.id)));
            }
            Some(tab) if request.start.link.as_ref().is_some_and(|link| link.fits(&tab)) => tab,
            Some(tab) if request.start.link.is_some() => {
                return Err(Error::refused(format!("it has a tab {} of its own", tab.id)));
            }
            Some(tab) => resume(project, request, without_main(project, request, tab)?)?,
            None => create(project, request, &id, &tabs)?,
        };
        tab.main = request.start.link.as_ref().map(|link| link.main.clone()).or(tab.main);
        tab.follow_main(project);
        if let Some(this) = ProcessId::own().filter(|this| tab.is_run_by(this)) {
            tab.launched = Some(this);
        }
        tab.task = request.task.clone().or(tab.task);
        if !request.only.is_empty() {
            tab.only.clone_from(&request.only);
        }
        tab.alias = renamed.and(request.id.clone()).or(tab.alias);
        if let Some(session) = &request.session {
            tab.take_session(project, session, caller::inherited_id(project)?);
        }
        let needs_worktree =
            tab.worktree.is_none() && !request.sidecar_only && !(request.keeps_folders && before.is_some());
        request.start.aim(project, &mut tab, &tabs)?;
        if needs_worktree {
            request.start.place(project, &mut tab, &tabs)?;
        } else {
            request.start.require_fit(&tab)?;
        }
        Ok((before, slot.insert(tab).clone()))
    })
}

/// Makes a linked tab an ordinary one if its main tab is gone. Otherwise only its owner may enter it here.
fn without_main(project: &Project, request: &EnterOptions, mut tab: Tab) -> Result<Tab> {
    let Some((main, _)) = tab.find_main(project) else { return Ok(Tab { main: None, ..tab }) };
    tab.follow_main(project);
    if tab.is_own(request) && !tab.liveness().is_dead() {
        return Ok(tab);
    }
    Err(Error::refused(format!("tab {} belongs to {}", tab.id, main.shared.root.display())).hint(format!(
        "to resume it, run: tabs -C {} enter {}",
        os::quote_path(&main.shared.root),
        tab.id
    )))
}

/// Chooses the id for an `enter` that gives none. Work that the user describes does not go into a tab with other work.
fn unnamed_id(project: &Project, request: &EnterOptions, tabs: &[Tab]) -> Result<TabId> {
    let implied = choice::implied_id(project, request, tabs)?;
    match request.start.existing(tabs) {
        _ if !request.start.is_described() => Ok(implied),
        Some(tab) => Ok(tab.id.clone()),
        None if tabs.iter().any(|tab| tab.id == implied && tab.worktree.is_some()) => naming::fresh_id(project, tabs),
        None => Ok(implied),
    }
}

/// Finds the tab that has `id` as its alias, or is to get it. An agent that names itself means the tab that it has.
fn with_alias<'a>(request: &EnterOptions, id: &TabId, tabs: &'a [Tab]) -> Option<&'a TabId> {
    let is_unnamed = |tab: &&Tab| {
        request.is_for_caller
            && !request.start.is_described()
            && tab.is_unnamed
            && tab.alias.is_none()
            && tab.is_own(request)
    };
    let found = || tabs.iter().find(|tab| tab.answers_to(id)).or_else(|| tabs.iter().find(is_unnamed));
    tabs.iter().all(|tab| tab.id.key() != id.key()).then(found)?.map(|tab| &tab.id)
}

fn create(project: &Project, request: &EnterOptions, id: &TabId, tabs: &[Tab]) -> Result<Tab> {
    Ok(Tab {
        id: id.clone(),
        session: Session(text::nonce()),
        owner: request.owner.as_ref().map(Process::id),
        possible_owners: request.possible_owners(),
        agent: None,
        launched: None,
        evicted: None,
        left_running: Vec::new(),
        dead_since: None,
        task: None,
        conversation: None,
        agent_session: None,
        is_unnamed: request.id.is_none() && request.session.is_some(),
        alias: None,
        last_read: None,
        worktree: None,
        subfolder: None,
        main: None,
        branch: None,
        keeps_branch: false,
        brought: None,
        keeps_worktree: false,
        base: None,
        target: None,
        parent: None,
        former_parent: None,
        next_target: None,
        has_children: false,
        review: None,
        only: Vec::new(),
        linked: Default::default(),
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
        _ if tab.is_resumable() || request.owner_is_chosen && tab.is_deserted(project) => {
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
        _ if tab.is_own(request) => return Ok(tab),
        // The owner may be a launcher that has handed the session to a daemon, and is about to end.
        (Liveness::Alive, _) if request.id.is_none() && request.session.as_ref().is_some_and(|it| tab.awaits(it)) => {
            return Ok(Tab { agent: owner.or(tab.agent), ..tab });
        }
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
                worktree: match (&ended.worktree, ended.find_main(project)) {
                    (None, _) => None,
                    (Some(root), Some((_, main))) if main.home().is_some_and(|home| root.starts_with(home)) => {
                        Some(root.clone())
                    }
                    (_, Some((main, Tab { worktree: Some(root), .. }))) => {
                        pathdiff::diff_paths(&project.shared.root, &main.shared.root)
                            .map(|way| files::normalize(&root.join(way)))
                    }
                    _ => Some(ended.place_in(&project.worktrees()?)),
                },
                ..ended.clone()
            };
            Ok(slot.insert(tab).clone())
        }
    })
}
