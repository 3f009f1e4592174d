//! Runs a service: one process that the attached tabs share, and that stops once none of them is left.

use std::ffi::OsString;
use std::time::{Duration, Instant};

use super::manifest::{self, Item, Job, JobState, Key, Manifest, Resource, Service};
use super::{Limits, launch, stop};
use crate::git::RepoPath;
use crate::operation;
use crate::os::interrupt;
use crate::project::Project;
use crate::store::name::{JobName, TabId};
use crate::tab::Tab;
use crate::util::error::{Error, Kind, Result, even_if_gone};
use crate::util::notice;
use crate::util::time::Span;

const DEFAULT_IDLE: Span = Span::seconds(60);

/// The service that a tab has attached to, and whether it had to be started.
pub struct Attached {
    pub item: Item,
    pub started: bool,
}

/// Attaches a tab to a service, and starts the service unless it is running.
pub fn attach(
    project: &Project,
    tab: &Tab,
    name: &JobName,
    idle: Option<Span>,
    words: &[OsString],
) -> Result<Attached> {
    // It outlives this tab, so it runs at the same place in the shared tree.
    let inside = tab.worktree.as_ref().and_then(|root| RepoPath::within(root, &project.folder));
    let folder = inside.map_or(project.folder.clone(), |inside| inside.on_disk(&project.shared.root));
    let folder = if folder.is_dir() && !tab.holds(project, &folder) { folder } else { project.shared.root.clone() };
    let wanted = Job { detached: true, ..Job::new(words, folder, Limits::none(&project.config()?.run)) };
    let (key, started) = loop {
        let mut manifest = Manifest::open(project)?;
        let existing = manifest.items().find(|item| item.name == *name && item.service().is_some()).cloned();
        let mut users =
            existing.as_ref().and_then(Item::service).map(|service| service.users.clone()).unwrap_or_default();
        users.insert(tab.id.clone());
        match existing.as_ref().and_then(|item| Some((item, item.job()?, item.service()?))) {
            Some((item, job, service))
                if matches!(job.state(), JobState::Running | JobState::Unknown) && !service.closing =>
            {
                if job.command != wanted.command {
                    notice::warn(format!("service {name} is already running as `{}`", job.command));
                }
                manifest.edit_job(&item.key, |job| {
                    job.service = Some(Service { users, idle: idle.unwrap_or(service.idle), closing: false })
                })?;
                break (item.key.clone(), false);
            }
            // The old one must be gone, ports and all, before the next starts.
            Some((item, job, _)) if job.outcome.is_none() => {
                drop(manifest);
                even_if_gone(stop::wait(project, item))?;
            }
            _ => {
                launch::require_lasting(project, tab)?;
                existing.map_or(Ok(()), |ended| manifest.remove(&ended.key))?;
                let service = Service { users, idle: idle.unwrap_or(DEFAULT_IDLE), closing: false };
                let item = Item::new(
                    None,
                    name.clone(),
                    Resource::Job(Box::new(Job { service: Some(service), ..wanted.clone() })),
                );
                manifest.put(item.clone())?;
                drop(manifest);
                let supervisor = launch::detach(project, &item, words, |command| {
                    tab.environment(project)
                        .into_iter()
                        .fold(&mut *command, |command, (name, _)| command.env_remove(name));
                    command.env("TABS_SHARED", &project.shared.root);
                })?;
                interrupt::let_run(supervisor);
                break (item.key, true);
            }
        }
    };
    operation::record(
        project,
        Some(&tab.id),
        "service",
        format!("{} {name}", if started { "started" } else { "attached to" }),
    );
    loop {
        let item = manifest::find(project, &key)?
            .ok_or_else(|| Error::new(Kind::NotFound, format!("service {name} could not be started")))?;
        match item.job().map(|job| (job, &job.outcome)) {
            Some((_, Some(outcome))) if outcome.status() != 0 => {
                return Err(Error::new(Kind::Io, format!("service {name} ended at once: {}", outcome.detail))
                    .hint(format!("see: tabs logs {name}")));
            }
            Some((job, _)) if !launch::has_started(job) && job.state() == JobState::Running => {
                std::thread::sleep(Duration::from_millis(2))
            }
            _ => return Ok(Attached { item, started }),
        }
    }
}

/// Detaches a tab from one service, or with `None` from all. Returns those that the tab was attached to.
pub fn detach(project: &Project, tab: &TabId, name: Option<&JobName>) -> Result<Vec<JobName>> {
    let mut manifest = Manifest::open(project)?;
    let matches = |item: &&Item| {
        item.service().is_some() && item.concerns(Some(tab)) && name.is_none_or(|name| item.name == *name)
    };
    let attached: Vec<Item> = manifest.items().filter(matches).cloned().collect();
    for item in &attached {
        let leave = |job: &mut Job| {
            job.service.as_mut().is_some_and(|service| service.users.remove(tab) && service.users.is_empty())
                && job.outcome.is_some()
        };
        if manifest.edit_job(&item.key, leave)? == Some(true) {
            manifest.remove(&item.key)?;
        }
        operation::record(project, Some(tab), "service", format!("detached from {}", item.name));
    }
    Ok(attached.into_iter().map(|item| item.name).collect())
}

/// Lists the attached tabs that are not dead.
pub fn users(project: &Project, service: &Service) -> Result<Vec<TabId>> {
    let tabs: Vec<Option<Tab>> = service.users.iter().map(|id| Tab::find(project, id)).collect::<Result<_>>()?;
    Ok(tabs.into_iter().flatten().filter(|tab| !tab.liveness().is_dead()).map(|tab| tab.id).collect())
}

/// Marks a service as closing once it has been unused for long enough, and tells whether it is to stop.
///
/// Its supervisor calls this now and then.
pub(super) fn close_if_idle(project: &Project, item: &Item, unused_since: &mut Option<Instant>) -> Result<bool> {
    let Some(service) = item.service() else { return Ok(false) };
    if !users(project, service)?.is_empty() {
        *unused_since = None;
        return Ok(false);
    }
    if unused_since.get_or_insert_with(Instant::now).elapsed() < service.idle.0 {
        return Ok(false);
    }
    // Decided again under the lock, since a tab may be attaching just now.
    let close =
        |job: &mut Job| job.service.as_mut().filter(|now| *now == service).map(|now| now.closing = true).is_some();
    Ok(Manifest::open(project)?.edit_job(&item.key, close)?.unwrap_or(true))
}

/// Removes a service that has closed from the manifest. One that died stays listed, for its tabs to see.
pub(super) fn forget_if_closed(project: &Project, key: &Key) -> Result<()> {
    let mut manifest = Manifest::open(project)?;
    let closed = manifest.items().any(|item| item.key == *key && item.service().is_some_and(|service| service.closing));
    if closed { manifest.remove(key) } else { Ok(()) }
}

/// Fails if another tab uses this service, since only its last user may stop it outright.
pub fn require_unshared(project: &Project, item: &Item, caller: Option<&TabId>) -> Result<()> {
    let mut others = item.service().map_or(Ok(Vec::new()), |service| users(project, service))?;
    others.retain(|id| Some(id) != caller);
    if others.is_empty() {
        return Ok(());
    }
    Err(Error::refused(format!("service {} is in use by {}", item.name, crate::util::text::some_of(others)))
        .hint(format!("to stop using it yourself, run: tabs service detach {}", item.name)))
}
