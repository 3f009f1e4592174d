//! Keeps track of what a tab can hold: step numbers, roles and reservations.
//!
//! To add a kind of claim, implement [`ClaimKind`] in a module of its own and add it to [`KINDS`].

mod kind;
#[cfg(test)]
mod properties;
pub mod reservation;
pub mod role;
mod share;
pub mod step;

use std::collections::BTreeMap;

pub use kind::{ClaimKind, Holdings};
pub use share::{HostedTab, IN_OTHER_CLONE, RemoteTab};

use crate::project::Project;
use crate::store::name::TabId;
use crate::tab::Tab;
use crate::util::error::Result;

/// Every kind of claim, in the order in which `status` shows them.
pub const KINDS: &[&dyn ClaimKind] = &[&step::StepClaims, &role::RoleClaims, &reservation::ReservationClaims];

/// Gives up everything that a tab holds in this clone. [`reconcile`] tells the remote.
pub fn release_all(project: &Project, tab: &Tab) -> Result<()> {
    // Steps come last, here and below. They block nobody, and may need a read of history that fails.
    KINDS.iter().rev().try_for_each(|kind| kind.release_all(project, tab))
}

/// Notes what an ending tab holds, for [`take_again`].
pub fn note_held(project: &Project, tab: &TabId) -> Result<Holdings> {
    let mut all = Holdings::default();
    KINDS.iter().try_for_each(|kind| kind.note_held(project, tab).map(|held| all.extend(held))).map(|()| all)
}

/// Gives a tab that an undo has brought back its claims, as far as nobody else has taken them since.
pub fn take_again(project: &Project, tab: &Tab, held: &Holdings) -> Result<()> {
    let results: Vec<Result<()>> = KINDS.iter().map(|kind| kind.take_again(project, tab, held)).collect();
    results.into_iter().collect()
}

/// Brings the remote's records into line with what this clone's tabs hold.
pub fn reconcile(project: &Project) -> Result<()> {
    KINDS.iter().rev().try_for_each(|kind| kind.reconcile(project))
}

/// Frees what a tab of another clone holds.
pub fn evict_remote(project: &Project, remote_tab: &RemoteTab) -> Result<()> {
    KINDS.iter().try_for_each(|kind| kind.evict_remote(project, remote_tab))
}

/// Returns what `status` shows for a tab that holds nothing.
pub fn no_holdings() -> Holdings {
    let mut none = Holdings::default();
    KINDS.iter().for_each(|kind| none.extend(kind.no_holdings()));
    none
}

/// Returns what each tab of this clone holds. It never waits on the network.
pub fn holdings(project: &Project) -> Result<BTreeMap<TabId, Holdings>> {
    collect(|kind| kind.holdings(project))
}

/// Asks the remote what the tabs of all clones hold.
pub fn remote_holdings(project: &Project) -> Result<BTreeMap<HostedTab, Holdings>> {
    collect(|kind| kind.remote_holdings(project))
}

fn collect<K: Ord>(of: impl Fn(&dyn ClaimKind) -> Result<Vec<(K, Holdings)>>) -> Result<BTreeMap<K, Holdings>> {
    let mut all = BTreeMap::new();
    for kind in KINDS {
        for (tab, holdings) in of(*kind)? {
            all.entry(tab).or_insert_with(no_holdings).extend(holdings);
        }
    }
    Ok(all)
}
