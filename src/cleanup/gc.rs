//! Cleans up after dead tabs. A tab that is alive, or may be, is left alone.

use std::collections::BTreeSet;

use super::unlanded::Unlanded;
use super::wind_down::{self, CleanupAction};
use super::{WithWork, teardown, trash};
use crate::checkout::spare;
use crate::claim::reservation::Reservations;
use crate::claim::role::{self, Role};
use crate::claim::step::Steps;
use crate::operation::Initiator;
use crate::os::{Liveness, files};
use crate::project::Project;
use crate::record::Record;
use crate::run::manifest::{self, Item, JobState, Manifest, Resource};
use crate::run::{service, stop};
use crate::store::LockName;
use crate::store::name::TabId;
use crate::tab::{self, Tab};
use crate::util::error::Result;
use crate::util::time::{Span, Timestamp};
use crate::util::{notice, text};
use crate::{linked, promote, snapshot};

const DEAD: &str = "its tab is dead";

/// What a run of gc may do.
#[derive(Clone, Copy)]
pub struct GcOptions<'a> {
    pub dry_run: bool,
    /// How long a dead tab's folders stay, so that it can be resumed.
    pub older_than: Span,
    /// A tab to pass over.
    pub except: Option<&'a TabId>,
    /// Finds the tab that asked for the clean-up. That reads every tab's record, so it waits until one is removed.
    pub actor: &'a dyn Fn() -> Option<TabId>,
}

/// Cleans up after every dead tab and expires old snapshots. Returns what was removed or kept, and why.
pub fn gc(project: &Project, options: GcOptions) -> Result<Vec<CleanupAction>> {
    let project = project.in_shared_tree()?;
    let _lock = (!options.dry_run).then(|| project.lock(LockName::Gc)).transpose()?;
    collect(&project, options)
}

/// Runs the cleanup that `enter` and `whoami` do on the side. Newly dead tabs are handled at once, the rest hourly.
pub fn in_passing(project: &Project, except: &TabId) -> Result<()> {
    let stamp = project.state.gc_stamp();
    let due = files::age(&stamp)?.is_none_or(|age| age.as_secs() > 3_600);
    let mut newly_dead = Tab::all(project)?;
    newly_dead.retain(|tab| tab.id != *except && tab.dead_since.is_none() && tab.liveness().is_dead());
    if !due && newly_dead.is_empty() {
        return Ok(());
    }
    // Another gc is running, or this process may not write here.
    let Ok(Some(_lock)) = project.try_lock(LockName::Gc) else { return Ok(()) };
    let options =
        GcOptions { dry_run: false, older_than: project.config()?.gc.after, except: Some(except), actor: &|| None };
    let project = project.in_shared_tree()?;
    let mut actions = Vec::new();
    if due {
        files::write(&stamp, "")?;
        actions = collect(&project, options)?;
    } else {
        // Going over the earlier dead too would make each `enter` slower than the last.
        for tab in &newly_dead {
            notice::or_warn(
                &format!("tab {} was not cleaned up", tab.id),
                collect_tab(&project, &tab.id, options, &mut actions),
            );
        }
    }
    for action in actions.iter().filter(|action| action.removed) {
        notice::progress(format!("cleaned up {}: {}", action.subject(), action.reason));
    }
    Ok(())
}

/// Clears the ref locks that a killed writer of records has left. The next writer would too, but none may come.
fn clear_record_locks(project: &Project) -> Result<()> {
    for kind in [Tab::KIND, Steps::KIND, Role::KIND, Reservations::KIND] {
        project.try_lock(LockName::Records(kind))?.map_or(Ok(()), |lock| project.repo.clear_abandoned_locks(&lock))?;
    }
    Ok(())
}

fn collect(project: &Project, options: GcOptions) -> Result<Vec<CleanupAction>> {
    // Listed before the tabs, so that what a new tab has just added is never taken for ownerless.
    let items = manifest::read(project)?;
    let tabs = Tab::all(project)?;
    let mut actions = Vec::new();
    for tab in tabs.iter().filter(|tab| Some(&tab.id) != options.except) {
        let kept = |reason: String| CleanupAction::new(Some(&tab.id), "tab", false, reason);
        match tab.liveness() {
            Liveness::Alive => actions.push(kept("it is alive".to_owned())),
            Liveness::Unknown(doubt) => {
                actions.push(kept(format!("it may be alive, as {doubt}; {}", tab::evict_hint(&tab.id))))
            }
            // An error in one tab must not keep the others from being cleaned up.
            Liveness::Dead => collect_tab(project, &tab.id, options, &mut actions)
                .unwrap_or_else(|error| actions.push(kept(error.message))),
        }
    }
    let known: BTreeSet<&TabId> = tabs.iter().map(|tab| &tab.id).collect();
    for item in items.iter().filter(|item| item.tab.as_ref().is_none_or(|id| !known.contains(id))) {
        actions.extend(collect_ownerless(project, item, options.dry_run)?);
    }
    for folder in spare::trim(project, spare::wanted(project)?, options.dry_run)? {
        let reason = format!("someone wrote in it; its place is now {}", folder.display());
        actions.push(CleanupAction::new(None, "a spare worktree", false, reason));
    }
    if !options.dry_run {
        // A clean-up on the side must not keep its command waiting.
        if options.except.is_none() { trash::empty(project) } else { trash::empty_later(project) }?;
        notice::or_warn("the spares keep their old dependencies", spare::refresh(project));
        notice::or_warn("some logs can be read by other users", crate::store::make_private(&project.state));
        notice::or_warn("the lock files of a killed command stay", clear_record_locks(project));
    }
    let mut expired = snapshot::expire(project, options.dry_run)?;
    if options.except.is_none() {
        expired += snapshot::shrink(project, options.dry_run)?;
    }
    if !options.dry_run && snapshot::is_too_large(project)? {
        let advice = match options.except {
            Some(_) => "to remove old routine ones, run: tabs gc",
            None => {
                "those that are left may hold the only copy of work, so raise that, or lower snapshot.keep or snapshot.max_age"
            }
        };
        notice::warn(format!("the snapshots take more than snapshot.max_total_mb; {advice}"));
    }
    actions.extend((expired > 0).then(|| {
        CleanupAction::new(
            None,
            text::count(expired, "snapshot"),
            true,
            "past their age or count, or over the size limit",
        )
    }));
    if !options.dry_run && options.except.is_none() {
        snapshot::routine(project, &project.shared, "at gc");
        let has_live_tab = tabs.iter().any(|tab| tab.liveness() == Liveness::Alive);
        if !has_live_tab && Tab::all(project)?.is_empty() && promote::remove_check_worktrees(project)? {
            actions.push(CleanupAction::new(None, "the private worktree for hooks and checks", true, "no tab is left"));
        }
    }
    Ok(actions)
}

fn collect_tab(project: &Project, id: &TabId, options: GcOptions, actions: &mut Vec<CleanupAction>) -> Result<()> {
    let lock = (!options.dry_run).then(|| Tab::lock(project, id)).transpose()?;
    // It may have been resumed or ended while we waited.
    let Some(mut tab) = Tab::find(project, id)?.filter(|tab| tab.liveness().is_dead()) else { return Ok(()) };
    let roles = if options.dry_run {
        let is_its = |role: &Role| role.holder.as_ref().is_some_and(|holder| holder.tab == *id);
        role::all(project)?.into_iter().filter(|(_, role)| is_its(role)).map(|(name, _)| name).collect()
    } else {
        tab = Tab::edit(project, id, |tab| {
            tab.dead_since = tab.dead_since.or(Some(Timestamp::now())).filter(|_| tab.liveness().is_dead());
            Ok(())
        })?;
        tab.require_dead()?;
        tab = tab.locate(project, &[])?;
        role::release_all(project, &tab, "the tab died")?
    };
    actions.extend(roles.iter().map(|name| CleanupAction::new(Some(id), format!("role {name}"), true, DEAD)));
    actions.extend(wind_down::wind_down(project, &tab, DEAD, tab.evicted.is_some(), options.dry_run)?);

    if let Some(main) = linked::main_of(project, &tab)? {
        actions.push(CleanupAction::new(
            Some(id),
            "tab",
            false,
            format!("it ends with its tab in {}", main.shared.root.display()),
        ));
        return Ok(());
    }
    let dead_for = tab.dead_since.map_or(Span::seconds(0), Timestamp::age);
    let is_due = dead_for >= options.older_than;
    // A clean-up on the side must not keep its command waiting for the network.
    if is_due && options.except.is_none() {
        tab = super::up_to_date(project, &tab)?;
    }
    let work = || {
        let elsewhere = super::in_linked(project, &tab, |other, linked| match options.except {
            None => unfinished_work(other, &super::up_to_date(other, linked)?),
            Some(_) => unfinished_work(other, linked),
        })?;
        unfinished_work(project, &tab).map(|own| [own, elsewhere].concat().join("; "))
    };
    let (removed, mut reason) = match is_due.then(work).transpose()? {
        None => (
            false,
            format!("it has been dead for under {}, and `tabs enter {id}` resumes it", options.older_than.rough()),
        ),
        Some(work) if work.is_empty() => (true, "it is dead, and all its work has landed".to_owned()),
        Some(work) => (
            false,
            format!("it has {work}; resume it with `tabs enter {id}`, or end it with `tabs --tab {id} leave --force`"),
        ),
    };
    if let Some(lock) = lock.filter(|_| removed) {
        let initiator = Initiator::new((options.actor)().as_ref());
        reason = [vec![reason], teardown::remove(project, &tab, WithWork::Refuse, &initiator)?.warnings()]
            .concat()
            .join("; ");
        lock.remove()?;
    }
    actions.push(CleanupAction::new(Some(id), "tab", removed, reason));
    Ok(())
}

/// Describes what keeps a dead tab in one repository.
fn unfinished_work(project: &Project, tab: &Tab) -> Result<Vec<String>> {
    let removed = teardown::to_remove(tab);
    let mut unlanded = Unlanded::of(project, &removed)?;
    unlanded.reasons.append(&mut unlanded.pending);
    unlanded.at_stake(project, &removed)
}

/// Cleans up an item that no tab owns: a service, a job that a person ran, or what an ended tab left on record.
fn collect_ownerless(project: &Project, item: &Item, dry_run: bool) -> Result<Option<CleanupAction>> {
    let job = match &item.resource {
        Resource::Tracked { .. } => return wind_down::clean_up(project, item, "its tab has ended", dry_run),
        Resource::Scratch(path) if dry_run || path.exists() => return Ok(None),
        Resource::Scratch(_) => return Manifest::open(project)?.remove(&item.key).map(|()| None),
        Resource::Spare { .. } => return Ok(None),
        Resource::Job(job) => job,
    };
    let awaited = job.tied_to.as_ref().is_some_and(|process| !process.liveness().is_dead());
    let in_use = item
        .service()
        .map(|service| service::users(project, service))
        .transpose()?
        .is_some_and(|users| !users.is_empty());
    if matches!(job.state(), JobState::Running | JobState::Unknown) || awaited || in_use {
        return Ok(None);
    }
    let lost = if dry_run { job.outcome.is_none() } else { stop::remove(project, item)? };
    Ok(lost
        .then(|| CleanupAction::new(item.tab.as_ref(), format!("process {}", item.name), true, "its supervisor died")))
}
