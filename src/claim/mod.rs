//! What a tab can hold: step numbers, roles and reservations.

#[cfg(test)]
mod properties;
pub mod reservation;
pub mod role;
mod share;
pub mod step;

use std::str::FromStr;

pub use share::RemoteTab;

use crate::project::Project;
use crate::record::{Record, Records};
use crate::tab::Tab;
use crate::util::error::Result;

/// Why the liveness of another clone's tab is unknown.
pub const IN_OTHER_CLONE: &str = "it is in another clone";

/// Gives up everything that a tab holds in this clone. [`reconcile`] tells the remote.
pub fn release_all(project: &Project, tab: &Tab) -> Result<()> {
    role::release_all(project, tab, "the tab ended")?;
    reservation::release_all(project, &tab.id)?;
    step::release_all(project, &tab.id)
}

/// Brings the remote's records into line with what this clone's tabs hold.
pub fn reconcile(project: &Project) -> Result<()> {
    role::remote::release_abandoned(project)?;
    reservation::reconcile(project)?;
    step::remote::reconcile(project)
}

pub fn evict_remote(project: &Project, remote_tab: &RemoteTab) -> Result<()> {
    fn edit<T: Record>(project: &Project, change: impl Fn(&mut T)) -> Result<()> {
        let Some(store) = Records::<T>::remote(project)? else { return Ok(()) };
        let (records, turn) = (store.list()?, store.lock()?);
        records.iter().try_for_each(|(key, _)| {
            turn.update(key, |slot| {
                slot.iter_mut().for_each(&change);
                Ok(())
            })
        })
    }
    edit(project, |ledger: &mut step::Ledger| ledger.held.remove(remote_tab))?;
    edit(project, |reserved: &mut reservation::RemoteReservations| reserved.held.remove(remote_tab))
}

/// Records by name. A key that is no valid name is not ours.
fn named<N: FromStr, T>(records: Vec<(String, T)>) -> Vec<(N, T)> {
    records.into_iter().filter_map(|(key, record)| Some((key.parse().ok()?, record))).collect()
}
