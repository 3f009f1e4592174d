//! Paths that only one tab may commit or promote, for as long as it is not dead.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::share::{FarTab, Shares};
use crate::config::Glob;
use crate::error::{Error, Kind, Result};
use crate::git::RepoPath;
use crate::name::TabId;
use crate::os::Liveness;
use crate::project::Project;
use crate::store::{Record, Site, Store, Turn, Versioned};
use crate::tab::{self, Tab};
use crate::{events, notice, text};

/// One record holds them all, so that two overlapping globs cannot both be granted.
const KEY: &str = "all";

type Held = BTreeMap<TabId, BTreeSet<Glob>>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reservations {
    pub held: Held,
}

impl Versioned for Reservations {}

impl Record for Reservations {
    const KIND: &'static str = "reservations";
}

/// Every clone's, on the remote.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Shared {
    pub held: Shares<BTreeSet<Glob>>,
}

impl Versioned for Shared {}

impl Record for Shared {
    const KIND: &'static str = Reservations::KIND;
}

/// This clone's.
pub fn all(project: &Project) -> Result<Reservations> {
    Ok(Store::of(project).read(KEY)?.unwrap_or_default())
}

fn update<R>(project: &Project, mut change: impl FnMut(&mut Held) -> Result<R>) -> Result<R> {
    Store::<Reservations>::of(project).update(KEY, |slot| {
        let held: &mut Held = &mut slot.get_or_insert_default().held;
        let answer: R = change(held)?;
        held.retain(|_, globs| !globs.is_empty());
        Ok(answer)
    })
}

fn living(project: &Project, id: &TabId) -> Result<Option<Tab>> {
    Ok(Tab::find(project, id)?.filter(|tab| !tab.liveness().is_dead()))
}

fn way_out(holder: &Tab, glob: &Glob) -> String {
    match holder.liveness() {
        Liveness::Unknown(_) => tab::evict_hint(&holder.id),
        _ => format!("wait until that tab runs `tabs unreserve {}`, or ends", text::quote(&glob.to_string())),
    }
}

fn reserved_far(far: &FarTab, host: &str, glob: &Glob, kind: Kind, more: &str) -> Error {
    Error::new(kind, format!("{glob} is reserved by {}{more}", far.describe(host)))
        .hint(format!(
            "`tabs status --remote` looks again; if you know that it has ended, run: tabs evict {} --reason 'it has ended'",
            text::quote(&far.to_string())
        ))
        .fact("holder", &far.tab)
        .fact("clone", &far.clone)
}

/// The files of the shared branch, by which two globs that do not cover each other can still overlap.
struct Files(Vec<RepoPath>);

impl Files {
    fn of(project: &Project) -> Result<Self> {
        let objects = &project.repo.objects;
        Ok(Self(objects.files(objects.tree_of(project.shared_tip()?)?, &RepoPath::default())?.into_keys().collect()))
    }

    fn overlap(&self, ours: &Glob, theirs: &Glob) -> bool {
        let covers = |one: &Glob, other: &Glob| one.matches(&other.to_string().into());
        covers(ours, theirs)
            || covers(theirs, ours)
            || self.0.iter().any(|file| ours.matches(file) && theirs.matches(file))
    }
}

/// All of the globs or none.
pub fn reserve(project: &Project, tab: &TabId, globs: &[Glob]) -> Result<()> {
    let files: Files = Files::of(project)?;
    let overlaps = |theirs: &Glob| globs.iter().any(|ours| files.overlap(ours, theirs));
    let grant = |held: &mut Held| {
        for (id, theirs) in held.iter_mut().filter(|(id, _)| *id != tab) {
            if let (Some(glob), Some(holder)) = (theirs.iter().find(|glob| overlaps(glob)), living(project, id)?) {
                let kind = holder.require_dead().map_or_else(|error| error.kind, |()| Kind::Refused);
                return Err(Error::new(kind, format!("{glob} is reserved by {}", holder.describe()))
                    .hint(way_out(&holder, glob))
                    .fact("holder", id));
            }
            // A dead tab that is resumed must not find itself sharing them.
            theirs.retain(|glob| !overlaps(glob));
        }
        held.entry(tab.clone()).or_default().extend(globs.iter().cloned());
        Ok(())
    };
    // Held until this clone's record has the grant too, or another swap would write the clone's part without it.
    let turn: Option<Turn<Shared>> = Store::shared(project)?.map(Store::turn).transpose()?;
    if let Some(turn) = &turn {
        exchange(project, turn, &files, |others, held| {
            for (far, host, theirs) in others.holders() {
                if let Some(glob) = theirs.iter().find(|glob| overlaps(glob)) {
                    return Err(reserved_far(&far, host, glob, Kind::Undecided, ""));
                }
            }
            grant(held)
        })?;
    }
    update(project, grant)?;
    events::record(project, Some(tab), "reserve", format!("reserved {}", text::some_of(globs)));
    Ok(())
}

fn of_the_living(project: &Project) -> Result<Held> {
    let kept =
        |(id, globs): (TabId, BTreeSet<Glob>)| living(project, &id).map(|tab| tab.map(|_| (id, globs))).transpose();
    all(project)?.held.into_iter().filter_map(kept).collect()
}

/// Writes this clone's part on the remote, as `change` leaves it. What another clone has taken meanwhile is lost here.
fn exchange(
    project: &Project,
    turn: &Turn<Shared>,
    files: &Files,
    change: impl Fn(&Shares<BTreeSet<Glob>>, &mut Held) -> Result<()>,
) -> Result<()> {
    let here: Site = Site::here(project)?;
    let lost: Vec<Glob> = turn.update(KEY, |slot| {
        let shares: &mut Shares<BTreeSet<Glob>> = &mut slot.get_or_insert_default().held;
        let (granted, mut held): (Held, Held) = (shares.take_own(project, &here), of_the_living(project)?);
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

pub(super) fn reconcile(project: &Project) -> Result<()> {
    let Some(store) = Store::<Shared>::shared(project)? else { return Ok(()) };
    let told: Held = store.last_seen(KEY)?.unwrap_or_default().held.take_own(project, &Site::here(project)?);
    if told == of_the_living(project)? && !store.is_in_doubt(KEY) {
        Ok(())
    } else {
        exchange(project, &store.turn()?, &Files::of(project)?, |_, _| Ok(()))
    }
}

/// As they are now on the remote. Hooks go by what this last saw.
pub fn of_every_clone(project: &Project) -> Result<Shares<BTreeSet<Glob>>> {
    Ok(Store::<Shared>::shared(project)?.map(|store| store.read(KEY)).transpose()?.flatten().unwrap_or_default().held)
}

pub fn unreserve(project: &Project, tab: &TabId, globs: &[Glob]) -> Result<()> {
    update(project, |held| {
        let own: &mut BTreeSet<Glob> = held.entry(tab.clone()).or_default();
        if let Some(glob) = globs.iter().find(|glob| !own.contains(glob)) {
            let holds: String = if own.is_empty() {
                "it holds none".to_owned()
            } else {
                format!("it holds {}", text::some_of(own.iter()))
            };
            return Err(Error::refused(format!("tab {tab} has not reserved {glob}")).hint(holds));
        }
        own.retain(|glob| !globs.contains(glob));
        Ok(())
    })?;
    events::record(project, Some(tab), "reserve", format!("gave up {}", text::some_of(globs)));
    notice::or_warn("the other clones were not told; `tabs gc` will tell them", reconcile(project));
    Ok(())
}

pub(super) fn release_all(project: &Project, tab: &TabId) -> Result<()> {
    if all(project)?.held.contains_key(tab) { update(project, |held| Ok(held.remove(tab))).map(drop) } else { Ok(()) }
}

fn last_seen_of_others(project: &Project) -> Result<Shares<BTreeSet<Glob>>> {
    let Some(store) = Store::<Shared>::shared(project).ok().flatten() else { return Ok(Shares::default()) };
    let mut shares: Shares<BTreeSet<Glob>> = store.last_seen(KEY)?.unwrap_or_default().held;
    shares.take_own(project, &Site::here(project)?);
    Ok(shares)
}

/// Whether any other tab, here or elsewhere, has reserved anything.
pub fn any_but(project: &Project, tab: &TabId) -> Result<bool> {
    Ok(all(project)?.held.keys().any(|id| id != tab) || last_seen_of_others(project)?.holders().next().is_some())
}

pub fn require_unreserved(project: &Project, tab: Option<&TabId>, paths: &[RepoPath]) -> Result<()> {
    for (id, globs) in all(project)?.held.iter().filter(|(id, _)| Some(*id) != tab) {
        for glob in globs {
            let hit: Vec<&RepoPath> = paths.iter().filter(|path| glob.matches(path)).collect();
            if let Some(holder) = if hit.is_empty() { None } else { living(project, id)? } {
                let message: String =
                    format!("{glob} is reserved by {}, and this changes {}", holder.describe(), text::some_of(&hit));
                return Err(Error::refused(message).hint(way_out(&holder, glob)).fact("paths", hit).fact("holder", id));
            }
        }
    }
    let others: Shares<BTreeSet<Glob>> = last_seen_of_others(project)?;
    for (far, host, glob) in
        others.holders().flat_map(|(far, host, globs)| globs.iter().map(move |glob| (far.clone(), host, glob)))
    {
        let hit: Vec<&RepoPath> = paths.iter().filter(|path| glob.matches(path)).collect();
        if !hit.is_empty() {
            let more: String = format!(", and this changes {}", text::some_of(&hit));
            return Err(reserved_far(&far, host, glob, Kind::Refused, &more).fact("paths", hit));
        }
    }
    Ok(())
}
