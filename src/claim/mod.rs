//! What a tab can hold: step numbers, roles and reservations.

#[cfg(test)]
mod properties;
pub mod reservation;
pub mod role;
pub mod step;

use crate::error::Result;
use crate::project::Project;
use crate::tab::Tab;

/// Gives up everything that a tab holds.
pub fn release_all(project: &Project, tab: &Tab) -> Result<()> {
    role::release_all(project, tab, "the tab ended")?;
    reservation::release_all(project, &tab.id)?;
    step::release_all(project, &tab.id)
}
