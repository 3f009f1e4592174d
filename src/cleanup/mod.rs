//! Ends tabs. `leave` and `gc` share one teardown.

mod teardown;
mod unlanded;

pub use teardown::Ended;

use crate::error::Result;
use crate::name::TabId;
use crate::os::Lock;
use crate::project::Project;
use crate::tab::Tab;

pub fn leave(project: &Project, id: &TabId, force: bool) -> Result<Ended> {
    let project: Project = project.in_shared_tree()?;
    let lock: Lock = Tab::lock(&project, id)?;
    let ended: Ended = teardown::end(&project, &Tab::get(&project, id)?, force)?;
    lock.remove().map(|()| ended)
}
