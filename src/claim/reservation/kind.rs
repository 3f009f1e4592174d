//! Makes reservations a kind of claim.

use super::remote::{self, RemoteReservations};
use super::{Reservations, all, update};
use crate::claim::kind::{ClaimKind, Holdings};
use crate::claim::share::{HostedTab, RemoteTab};
use crate::config::Glob;
use crate::project::Project;
use crate::record::{DamagedRecord, Records};
use crate::store::name::TabId;
use crate::tab::Tab;
use crate::util::error::Result;

/// Reservations as a kind of claim.
pub struct ReservationClaims;

impl ClaimKind for ReservationClaims {
    fn release_all(&self, project: &Project, tab: &Tab) -> Result<()> {
        if all(project)?.held.contains_key(&tab.id) {
            update(project, |held| Ok(held.remove(&tab.id)))?;
        }
        Ok(())
    }

    fn note_held(&self, project: &Project, tab: &TabId) -> Result<Holdings> {
        Ok(Holdings::default().with("reservations", all(project)?.held.remove(tab).unwrap_or_default()))
    }

    fn take_again(&self, project: &Project, tab: &Tab, held: &Holdings) -> Result<()> {
        let globs: Vec<Glob> = held.get("reservations");
        // A reservation lasts only as long as its tab lives.
        if globs.is_empty() || tab.liveness().is_dead() { Ok(()) } else { super::reserve(project, &tab.id, &globs) }
    }

    fn reconcile(&self, project: &Project) -> Result<()> {
        remote::reconcile(project)
    }

    fn evict_remote(&self, project: &Project, remote_tab: &RemoteTab) -> Result<()> {
        Records::<RemoteReservations>::remote(project)?
            .map_or(Ok(()), |store| store.update_all(|reserved| reserved.held.remove(remote_tab)))
    }

    fn no_holdings(&self) -> Holdings {
        show(&[])
    }

    fn holdings(&self, project: &Project) -> Result<Vec<(TabId, Holdings)>> {
        Ok(all(project)?.held.into_iter().map(|(tab, globs)| (tab, show(&Vec::from_iter(globs)))).collect())
    }

    fn remote_holdings(&self, project: &Project) -> Result<Vec<(HostedTab, Holdings)>> {
        let shares = remote::of_every_clone(project)?;
        let held = shares
            .holders()
            .map(|(tab, host, globs)| (HostedTab { tab, host: host.to_owned() }, show(&Vec::from_iter(globs.clone()))));
        Ok(held.collect())
    }

    fn damaged(&self, project: &Project) -> Result<Vec<DamagedRecord>> {
        Records::<Reservations>::of(project).unreadable()
    }

    fn rebuild(&self, project: &Project, key: &str) -> Result<()> {
        Records::<Reservations>::of(project).lock()?.discard(key)
    }
}

fn show(globs: &[Glob]) -> Holdings {
    Holdings::labelled(globs).with("reservations", globs)
}
