//! Paths that only one tab may commit or promote, for as long as it is not dead.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::config::Glob;
use crate::error::{Error, Result};
use crate::git::RepoPath;
use crate::name::TabId;
use crate::os::Liveness;
use crate::project::Project;
use crate::store::{Record, Store, Versioned};
use crate::tab::{self, Tab};
use crate::{events, text};

/// One record holds them all, so that two overlapping globs cannot both be granted.
const KEY: &str = "all";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reservations {
    pub held: BTreeMap<TabId, BTreeSet<Glob>>,
}

impl Versioned for Reservations {}

impl Record for Reservations {
    const KIND: &'static str = "reservations";
}

pub fn all(project: &Project) -> Result<Reservations> {
    Ok(Store::of(project).read(KEY)?.unwrap_or_default())
}

fn update<R>(
    project: &Project,
    mut change: impl FnMut(&mut BTreeMap<TabId, BTreeSet<Glob>>) -> Result<R>,
) -> Result<R> {
    Store::<Reservations>::of(project).update(KEY, |slot| {
        let held: &mut BTreeMap<TabId, BTreeSet<Glob>> = &mut slot.get_or_insert_default().held;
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

/// All of the globs or none.
pub fn reserve(project: &Project, tab: &TabId, globs: &[Glob]) -> Result<()> {
    let objects = &project.repo.objects;
    let files: Vec<RepoPath> =
        objects.files(objects.tree_of(project.shared_tip()?)?, &RepoPath::default())?.into_keys().collect();
    let covers = |one: &Glob, other: &Glob| one.matches(&other.to_string().into());
    let overlaps = |theirs: &Glob| {
        globs.iter().any(|ours| {
            covers(ours, theirs)
                || covers(theirs, ours)
                || files.iter().any(|file| ours.matches(file) && theirs.matches(file))
        })
    };
    update(project, |held| {
        for (id, theirs) in held.iter_mut().filter(|(id, _)| *id != tab) {
            if let (Some(glob), Some(holder)) = (theirs.iter().find(|glob| overlaps(glob)), living(project, id)?) {
                let kind = holder.require_dead().map_or_else(|error| error.kind, |()| crate::error::Kind::Refused);
                return Err(Error::new(kind, format!("{glob} is reserved by {}", holder.describe()))
                    .hint(way_out(&holder, glob))
                    .fact("holder", id));
            }
            // A dead tab that is resumed must not find itself sharing them.
            theirs.retain(|glob| !overlaps(glob));
        }
        held.entry(tab.clone()).or_default().extend(globs.iter().cloned());
        Ok(())
    })?;
    events::record(project, Some(tab), "reserve", format!("reserved {}", text::some_of(globs)));
    Ok(())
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
    Ok(())
}

pub(super) fn release_all(project: &Project, tab: &TabId) -> Result<()> {
    if all(project)?.held.contains_key(tab) { update(project, |held| Ok(held.remove(tab))).map(drop) } else { Ok(()) }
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
    Ok(())
}
