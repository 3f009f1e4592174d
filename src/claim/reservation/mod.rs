//! Reserves paths, which only one tab may then commit or promote for as long as it is not dead.

mod kind;
mod remote;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

pub use kind::ReservationClaims;
pub use remote::of_every_clone;

use self::remote::{exchange, last_seen_of_others, reconcile, reserved_remotely};
use crate::config::Glob;
use crate::git::{RepoPath, Spelling};
use crate::operation;
use crate::os::Liveness;
use crate::project::Project;
use crate::record::{Record, Records};
use crate::store::name::TabId;
use crate::store::{RecordKind, Versioned};
use crate::tab::{self, Tab};
use crate::util::error::{Error, Kind, Result};
use crate::util::{notice, text};

/// One record holds them all, so that two overlapping globs cannot both be granted.
const KEY: &str = "all";

type GlobsByTab = BTreeMap<TabId, BTreeSet<Glob>>;

/// The record of the globs that this clone's tabs have reserved.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reservations {
    pub held: GlobsByTab,
}

impl Versioned for Reservations {}

impl Record for Reservations {
    const KIND: RecordKind = RecordKind("reservations");
}

/// Reads this clone's reservations.
pub fn all(project: &Project) -> Result<Reservations> {
    Ok(Records::of(project).read(KEY)?.unwrap_or_default())
}

fn update<R>(project: &Project, mut change: impl FnMut(&mut GlobsByTab) -> Result<R>) -> Result<R> {
    Records::<Reservations>::of(project).update(KEY, |slot| {
        let held = &mut slot.get_or_insert_default().held;
        let answer = change(held)?;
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

/// The files of the shared branch, by which two globs that do not cover each other can still overlap.
struct TrackedFiles {
    spelling: Spelling,
    keys: Vec<RepoPath>,
}

impl TrackedFiles {
    fn of(project: &Project) -> Result<Self> {
        let (objects, spelling) = (&project.repo.objects, project.repo.spelling());
        let files = objects.files(objects.tree_of(project.shared_tip()?)?, &RepoPath::default())?;
        Ok(Self { spelling, keys: files.keys().map(|path| spelling.key(path)).collect() })
    }

    fn overlap(&self, ours: &Glob, theirs: &Glob) -> bool {
        let (ours, theirs) = (ours.key(self.spelling), theirs.key(self.spelling));
        ours.covers(&theirs)
            || theirs.covers(&ours)
            || self.keys.iter().any(|file| ours.matches(file) && theirs.matches(file))
    }
}

/// Returns the paths that the glob matches, in any spelling that means the same file here.
fn covered<'a>(project: &Project, glob: &Glob, paths: &'a [RepoPath]) -> Vec<&'a RepoPath> {
    let spelling = project.repo.spelling();
    let key = glob.key(spelling);
    paths.iter().filter(|path| key.matches(&spelling.key(path))).collect()
}

/// Reserves all of the globs for a tab, or none if one overlaps another tab's.
pub fn reserve(project: &Project, tab: &TabId, globs: &[Glob]) -> Result<()> {
    let files = TrackedFiles::of(project)?;
    let overlaps = |theirs: &Glob| globs.iter().any(|ours| files.overlap(ours, theirs));
    let grant = |held: &mut GlobsByTab| {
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
    let guard = Records::remote(project)?.map(Records::lock).transpose()?;
    if let Some(guard) = &guard {
        exchange(project, guard, &files, |others, held| {
            for (remote_tab, host, theirs) in others.holders() {
                if let Some(glob) = theirs.iter().find(|glob| overlaps(glob)) {
                    return Err(reserved_remotely(&remote_tab, host, glob, Kind::Undecided, ""));
                }
            }
            grant(held)
        })?;
    }
    update(project, grant)?;
    operation::record(project, Some(tab), "reserve", format!("reserved {}", text::some_of(globs)));
    Ok(())
}

/// Gives up reservations. It fails and changes nothing unless the tab holds each of them.
pub fn unreserve(project: &Project, tab: &TabId, globs: &[Glob]) -> Result<()> {
    let spelling = project.repo.spelling();
    let is_same = |one: &Glob, other: &Glob| one.key(spelling) == other.key(spelling);
    update(project, |held| {
        let own = held.entry(tab.clone()).or_default();
        if let Some(glob) = globs.iter().find(|glob| !own.iter().any(|held| is_same(held, glob))) {
            let holds = if own.is_empty() {
                "it holds none".to_owned()
            } else {
                format!("it holds {}", text::some_of(own.iter()))
            };
            return Err(Error::refused(format!("tab {tab} has not reserved {glob}")).hint(holds));
        }
        own.retain(|held| !globs.iter().any(|glob| is_same(held, glob)));
        Ok(())
    })?;
    operation::record(project, Some(tab), "reserve", format!("gave up {}", text::some_of(globs)));
    notice::or_warn("the other clones were not told (`tabs gc` will try again)", reconcile(project));
    Ok(())
}

/// Tells whether any other tab, here or in another clone, has reserved anything.
pub fn any_but(project: &Project, tab: &TabId) -> Result<bool> {
    Ok(all(project)?.held.keys().any(|id| id != tab) || last_seen_of_others(project)?.holders().next().is_some())
}

/// Fails if another tab has reserved one of these paths. Other clones count as they were last seen.
pub fn require_unreserved(project: &Project, tab: Option<&TabId>, paths: &[RepoPath]) -> Result<()> {
    for (id, globs) in all(project)?.held.iter().filter(|(id, _)| Some(*id) != tab) {
        for glob in globs {
            let hit = covered(project, glob, paths);
            if let Some(holder) = if hit.is_empty() { None } else { living(project, id)? } {
                let message =
                    format!("{glob} is reserved by {}, and this changes {}", holder.describe(), text::some_of(&hit));
                return Err(Error::refused(message).hint(way_out(&holder, glob)).fact("paths", hit).fact("holder", id));
            }
        }
    }
    let others = last_seen_of_others(project)?;
    for (remote_tab, host, glob) in others
        .holders()
        .flat_map(|(remote_tab, host, globs)| globs.iter().map(move |glob| (remote_tab.clone(), host, glob)))
    {
        let hit = covered(project, glob, paths);
        if !hit.is_empty() {
            let more = format!(", and this changes {}", text::some_of(&hit));
            return Err(reserved_remotely(&remote_tab, host, glob, Kind::Refused, &more).fact("paths", hit));
        }
    }
    Ok(())
}
