//! Ends tabs. `leave` and `gc` share one teardown.

pub mod gc;
mod nested;
mod saving;
mod teardown;
mod unlanded;
mod wind_down;

pub use teardown::Ended;
pub use wind_down::CleanupAction;

use self::unlanded::Unlanded;
use crate::project::Project;
use crate::store::name::TabId;
use crate::tab::Tab;
use crate::util::error::Result;

/// Ends a tab: stops its processes, saves its files and removes its folders. Unlanded work is refused without `force`.
pub fn leave(project: &Project, id: &TabId, force: bool) -> Result<Ended> {
    let project = project.in_shared_tree()?;
    let lock = Tab::lock(&project, id)?;
    let tab = Tab::get(&project, id)?.locate(&project, &[])?;
    // Checked first too, so that a refusal leaves the tab's processes running.
    Unlanded::of(&project, &tab)?.require_none(&tab, force)?;
    let actions = wind_down::wind_down(&project, &tab, "its tab left", force || tab.evicted.is_some(), false)?;
    let ended = Ended { actions, ..teardown::remove(&project, &tab, force)? };
    lock.remove()?;
    crate::checkout::spare::end_with_last_tab(&project);
    Ok(ended)
}
