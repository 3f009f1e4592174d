//! Keeps reservations on the remote, which decides between clones.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{GlobsByTab, KEY, Reservations, TrackedFiles, all, living, update};
use crate::claim::share::{RemoteTab, Shares};
use crate::config::Glob;
use crate::project::Project;
use crate::record::{Record, Records, Site, WriteGuard};
use crate::store::name::TabId;
use crate::store::{RecordKind, Versioned};
use crate::util::error::{Error, Kind, Result};
use crate::util::{notice, text};

/// The remote's record of every clone's reservations.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RemoteReservations {
    pub held: Shares<BTreeSet<Glob>>,
}

impl Versioned for RemoteReservations {}

impl Record for RemoteReservations {
    const KIND: RecordKind = Reservations::KIND;
}

/// Returns the error for a glob that a tab of another clone has reserved.
pub(super) fn reserved_remotely(remote_tab: &RemoteTab, host: &str, glob: &Glob, kind: Kind, more: &str) -> Error {
    Error::new(kind, format!("{glob} is reserved by {}{more}", remote_tab.describe(host)))
        .hint(format!(
            "`tabs status --remote` looks again; if you know that it has ended, run: tabs evict {} --reason 'it has ended'",
            text::quote(&remote_tab.to_string())
        ))
        .fact("holder", &remote_tab.tab)
        .fact("clone", &remote_tab.clone)
}

fn of_the_living(project: &Project) -> Result<GlobsByTab> {
    let kept =
        |(id, globs): (TabId, BTreeSet<Glob>)| living(project, &id).map(|tab| tab.map(|_| (id, globs))).transpose();
    all(project)?.held.into_iter().filter_map(kept).collect()
}

/// Writes this clone's part on the remote, as `change` leaves it. What another clone has taken meanwhile is lost here.
pub(super) fn exchange(
    project: &Project,
    guard: &WriteGuard<RemoteReservations>,
    files: &TrackedFiles,
    change: impl Fn(&Shares<BTreeSet<Glob>>, &mut GlobsByTab) -> Result<()>,
) -> Result<()> {
    let here = Site::here(project)?;
    let lost = guard.update(KEY, |slot| {
        let shares = &mut slot.get_or_insert_default().held;
        let (granted, mut held) = (shares.take_own(project, &here), of_the_living(project)?);
        let is_lost = |ours: &Glob| {
            !granted.values().any(|globs| globs.contains(ours))
                && shares.holders().flat_map(|(.., theirs)| theirs).any(|theirs| files.overlap(ours, theirs))
        };
        let lost: Vec<Glob> =
            held.values_mut().flat_map(|globs| globs.extract_if(.., is_lost).collect::<Vec<Glob>>()).collect();
        change(shares, &mut held)?;
        held.retain(|_, globs| !globs.is_empty());
        shares.put_own(&here, held);
        Ok(lost)
    })?;
    if lost.is_empty() {
        return Ok(());
    }
    notice::warn(format!("another clone has reserved {}, so no tab here does any more", text::some_of(&lost)));
    update(project, |held| {
        held.values_mut().for_each(|globs| globs.retain(|glob| !lost.contains(glob)));
        Ok(())
    })
}

/// Tells the remote what this clone's living tabs have reserved, if that has changed.
pub fn reconcile(project: &Project) -> Result<()> {
    let Some(store) = Records::<RemoteReservations>::remote(project)? else { return Ok(()) };
    let told = store.last_seen(KEY)?.unwrap_or_default().held.take_own(project, &Site::here(project)?);
    if told == of_the_living(project)? && !store.is_in_doubt(KEY) {
        Ok(())
    } else {
        exchange(project, &store.lock()?, &TrackedFiles::of(project)?, |_, _| Ok(()))
    }
}

/// Fetches every clone's reservations. Hooks go by what this last saw.
pub fn of_every_clone(project: &Project) -> Result<Shares<BTreeSet<Glob>>> {
    Ok(Records::<RemoteReservations>::remote(project)?
        .map(|store| store.read(KEY))
        .transpose()?
        .flatten()
        .unwrap_or_default()
        .held)
}

/// Returns the other clones' reservations as they were last seen, without the network.
pub(super) fn last_seen_of_others(project: &Project) -> Result<Shares<BTreeSet<Glob>>> {
    let Some(store) = Records::<RemoteReservations>::remote(project).ok().flatten() else {
        return Ok(Shares::default());
    };
    let mut shares = store.last_seen(KEY)?.unwrap_or_default().held;
    shares.take_own(project, &Site::here(project)?);
    Ok(shares)
}
