//! Ends tabs. `leave` and `gc` share one teardown.

pub mod gc;
mod keeper;
mod nested;
mod saving;
mod teardown;
pub mod trash;
mod unlanded;
mod wind_down;

pub use teardown::{Departure, Ended};
pub use wind_down::CleanupAction;

use self::unlanded::Unlanded;
use crate::linked::LinkedTab;
use crate::operation::Initiator;
use crate::os::Process;
use crate::project::Project;
use crate::promote::review::{self, Urgency};
use crate::run::{Limits, launched};
use crate::store::name::TabId;
use crate::tab::Tab;
use crate::util::error::Result;
use crate::util::notice;

/// What a `leave` does if the tab has unlanded work.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WithWork {
    Refuse,
    /// Its files go into the snapshot, and its commits onto a branch.
    Keep,
    /// Its commits go with the snapshot too, and expire with it.
    Discard,
}

impl WithWork {
    /// Tells whether the tab ends whatever it holds.
    pub fn is_forced(self) -> bool {
        self != Self::Refuse
    }
}

/// Ends a tab: stops its processes, saves its files and removes its folders.
pub fn leave(project: &Project, id: &TabId, with_work: WithWork) -> Result<Ended> {
    leave_for(project, id, with_work, &Initiator::new(Some(id)))
}

/// Describes each kind of work that a tab has neither landed nor pushed.
pub fn unlanded_work(project: &Project, tab: &Tab) -> Result<Vec<String>> {
    let elsewhere = in_linked(project, tab, unlanded_work)?;
    let Unlanded { reasons, pending, branch_tip, .. } = Unlanded::of(project, tab)?;
    let is_pushed = tab.review.as_ref().is_some_and(|review| review.seen == branch_tip);
    Ok([reasons, if is_pushed { Vec::new() } else { pending }, elsewhere].concat())
}

/// Describes each kind of work that would be lost if a tab and its snapshots were removed.
pub fn work_at_stake(project: &Project, tab: &Tab) -> Result<Vec<String>> {
    let elsewhere = in_linked(project, tab, work_at_stake)?;
    let tab = teardown::to_remove(&up_to_date(project, tab)?);
    Ok([Unlanded::of(project, &tab)?.at_stake(project, &tab)?, elsewhere].concat())
}

/// Collects descriptions of work from the tab's linked tabs, each with its repository.
fn in_linked(
    project: &Project,
    tab: &Tab,
    find: impl Fn(&Project, &Tab) -> Result<Vec<String>>,
) -> Result<Vec<String>> {
    let mut all = Vec::new();
    for linked in LinkedTab::all(project, tab)? {
        all.extend(
            linked.within(find(&linked.project, &linked.tab))?.iter().map(|work| format!("{work} in {}", linked.path)),
        );
    }
    Ok(all)
}

/// Returns the tab, once the remote has been asked whether its pushed work has landed.
fn up_to_date(project: &Project, tab: &Tab) -> Result<Tab> {
    let tab = &tab.clone().with_present_names(project)?;
    if tab.review.is_none() {
        return Ok(tab.clone());
    }
    notice::or_warn("this goes by the remote as last fetched", review::refresh(project, tab, Urgency::Brief));
    Tab::get(project, &tab.id)
}

/// Fails where [`leave`] would refuse for unlanded work.
pub fn require_may_leave(project: &Project, tab: &Tab, force: bool) -> Result<()> {
    let mut unlanded = Unlanded::of(project, &teardown::to_remove(tab))?;
    if !force {
        unlanded.reasons.extend(in_linked(project, tab, |other, linked| {
            Ok(Unlanded::of(other, &up_to_date(other, linked)?)?.reasons)
        })?);
    }
    unlanded.require_none(tab, force).map(drop)
}

/// Does as [`leave`] does, and logs who asked for it.
pub fn leave_for(project: &Project, id: &TabId, with_work: WithWork, initiator: &Initiator) -> Result<Ended> {
    const WHY: &str = "its tab left";
    let (called_from, project, force) = (project, project.in_shared_tree()?, with_work.is_forced());
    let lock = Tab::lock(&project, id)?;
    let tab = up_to_date(&project, &Tab::get(&project, id)?.locate(&project, &[])?)?;
    // Checked first too, so that a refusal leaves the tab's processes running.
    require_may_leave(&project, &tab, force)?;
    teardown::require_access(&project, &tab)?;
    let agents = launched::to_end(called_from, &tab, force)?;
    let ends = |agent: &Process| CleanupAction::new(Some(id), format!("process {}", agent.describe()), true, WHY);
    let mut actions: Vec<CleanupAction> = agents.iter().map(ends).collect();
    launched::end(&project, &tab, &agents, Limits::none(&project.config()?.run).grace())?;
    actions.extend(wind_down::wind_down(&project, &tab, WHY, force || tab.evicted.is_some(), false)?);
    let ended = Ended { actions, ..teardown::remove(&project, &tab, with_work, initiator)? };
    lock.remove()?;
    crate::checkout::spare::end_with_last_tab(&project);
    Ok(ended)
}
