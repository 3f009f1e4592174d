//! Ends what a tab has running or registered. Its files are not touched.

use serde::Serialize;

use crate::project::Project;
use crate::run::manifest::{self, Item, JobState, Resource};
use crate::run::{Limits, service, stop, stray, tracked};
use crate::store::name::TabId;
use crate::tab::Tab;
use crate::util::error::Result;
use crate::util::text;

/// One thing that was removed or kept, and why.
#[derive(Clone, Serialize)]
pub struct CleanupAction {
    pub tab: Option<TabId>,
    pub what: String,
    pub removed: bool,
    pub reason: String,
}

impl CleanupAction {
    /// Names what the action was about, as in "role reviewer of tab amber".
    pub fn subject(&self) -> String {
        match &self.tab {
            Some(id) if self.what == "tab" => format!("tab {id}"),
            Some(id) => format!("{} of tab {id}", self.what),
            None => self.what.clone(),
        }
    }

    /// Records that `what` was removed or kept, for this reason.
    pub fn new(tab: Option<&TabId>, what: impl Into<String>, removed: bool, reason: impl Into<String>) -> Self {
        Self { tab: tab.cloned(), what: what.into(), removed, reason: reason.into() }
    }
}

/// Stops a tab's processes, detaches it from services and cleans up its tracked resources. With `abandon`, a job that
/// cannot be seen from here is dropped from the record instead of waited for.
pub fn wind_down(project: &Project, tab: &Tab, why: &str, abandon: bool, dry_run: bool) -> Result<Vec<CleanupAction>> {
    let id = Some(&tab.id);
    let items: Vec<Item> = manifest::read(project)?.into_iter().filter(|item| item.concerns(id)).collect();
    let mut actions = Vec::new();
    let jobs = || items.iter().filter(|item| item.job().is_some() && item.service().is_none());
    for item in jobs().filter(|_| !dry_run) {
        // All at once, so that their grace periods overlap.
        stop::ask(item);
    }
    for item in jobs() {
        let unseen = abandon && item.job().is_some_and(|job| job.state() == JobState::Unknown);
        let unfinished = match (dry_run, unseen) {
            (true, _) => item.job().is_some_and(|job| job.outcome.is_none()),
            // Its supervisor stops the job when it finds the record gone.
            (false, true) => manifest::Manifest::open(project)?.remove(&item.key).map(|()| true)?,
            (false, false) => stop::remove(project, item)?,
        };
        actions.extend(unfinished.then(|| CleanupAction::new(id, format!("process {}", item.name), true, why)));
    }
    actions.extend(
        items
            .iter()
            .filter(|item| item.service().is_some())
            .map(|item| CleanupAction::new(id, format!("use of service {}", item.name), true, why)),
    );
    if !dry_run {
        service::detach(project, &tab.id, None)?;
    }
    actions.extend(end_strays(project, tab, why, dry_run)?);
    // Last made, first removed.
    for item in items.iter().rev() {
        actions.extend(clean_up(project, item, why, dry_run)?);
    }
    Ok(actions)
}

fn end_strays(project: &Project, tab: &Tab, why: &str, dry_run: bool) -> Result<Vec<CleanupAction>> {
    let strays = match dry_run {
        true => stray::list(project, |other| other.id == tab.id)?,
        false => stray::end(project, tab, Limits::none(&project.config()?.run).grace())?,
    };
    let ended: Vec<String> = strays.iter().filter(|it| it.spared.is_none()).map(|it| it.process.describe()).collect();
    let what = format!("{} stray {}", ended.len(), if ended.len() == 1 { "process" } else { "processes" });
    let reason = format!("{why} ({})", text::some_of(&ended));
    let spared = strays.iter().filter_map(|stray| {
        let reason = format!("it was left running, as {}", stray.spared?);
        Some(CleanupAction::new(Some(&tab.id), format!("process {}", stray.process.describe()), false, reason))
    });
    Ok((!ended.is_empty())
        .then(|| CleanupAction::new(Some(&tab.id), what, true, reason))
        .into_iter()
        .chain(spared)
        .collect())
}

/// Runs the cleanup of a tracked resource. Returns `None` for any other kind of item.
pub fn clean_up(project: &Project, item: &Item, why: &str, dry_run: bool) -> Result<Option<CleanupAction>> {
    if !matches!(item.resource, Resource::Tracked { .. }) {
        return Ok(None);
    }
    let failure = if dry_run { None } else { tracked::clean_up(project, item)? };
    let reason = failure
        .as_ref()
        .map_or(why.to_owned(), |failure| format!("its cleanup failed, and `tabs gc` will try again: {failure}"));
    Ok(Some(CleanupAction::new(item.tab.as_ref(), format!("tracked {}", item.name), failure.is_none(), reason)))
}
