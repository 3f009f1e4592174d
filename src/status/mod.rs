//! Finds out what every tab is doing. Looking takes no lock and writes nothing; messages and news do both.

mod attention;
pub mod failed_check;
mod forecast;
pub mod messages;
pub mod news;
pub mod notify;
mod overlap;
pub mod pins;
mod processes;
mod queue;
mod row;
pub mod watch;
pub mod work;

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;

pub use attention::Condition;
pub use overlap::Overlap;
pub use processes::ProcessRow;
pub use queue::QueueEntry;
pub use row::Row;

use self::forecast::Forecaster;
use self::messages::{Mailbag, Message, Reader};
use self::overlap::Touch;
use crate::git::{Branch, FastStatus, Oid, RepoPath};
use crate::linked::{InRepo, LinkedRepo};
use crate::project::Project;
use crate::promote::folder;
use crate::run::manifest::{self, Item};
use crate::run::slot::{self, Slots};
use crate::tab::Tab;
use crate::util::error::Result;
use crate::util::{notice, parallel};

/// All that `tabs status` shows.
#[derive(Serialize)]
pub struct Overview {
    pub shared: PathBuf,
    pub shared_branch: Branch,
    pub tabs: Vec<Row>,
    pub overlaps: Vec<Overlap>,
    /// The git command that stopped halfway in the shared tree, where nothing lands meanwhile.
    pub unfinished: Option<&'static str>,
    /// The promotes that are under way or wait, in order.
    pub queue: Vec<QueueEntry>,
    pub slots: Vec<Slots>,
    pub pinned: Vec<Message>,
    /// How many messages the person has not read.
    pub unread: usize,
}

/// Collects the status of every tab in this clone, and the files that several of them have changed.
pub fn survey(project: &Project) -> Result<Overview> {
    let (tabs, items) = (Tab::all(project)?, manifest::read(project)?);
    let (mut rows, mut overlaps) = survey_tabs(project, &tabs, &items)?;
    for repo in LinkedRepo::all(project) {
        let linked = add_linked(project, &tabs, &repo, &mut rows);
        overlaps.extend(notice::or_warn(&format!("{} is not shown", repo.path), linked).unwrap_or_default());
    }
    let mut drafts = Vec::new();
    for (tab, row) in tabs.iter().zip(&mut rows).filter(|_| project.config().is_ok_and(|it| !it.folder.is_empty())) {
        let edited = folder::edited(project, tab)?;
        row.drafts += edited.len();
        row.facts.has_edited_drafts |= !edited.is_empty();
        drafts.extend(edited.into_iter().map(|draft| (&tab.id, draft)));
    }
    overlaps.extend(overlap::among_folder_drafts(drafts)?);
    let mail = notice::or_warn("unread messages are not counted", Mailbag::read(project)).unwrap_or_default();
    for (tab, row) in tabs.iter().zip(&mut rows) {
        row.unread = mail.unread(&Reader::Tab(tab)).len();
        attention::judge(project, tab, row)?;
    }
    Ok(Overview {
        shared: project.shared.root.clone(),
        shared_branch: project.shared_branch()?,
        tabs: rows,
        overlaps,
        unfinished: project.shared.unfinished().filter(|_| !project.is_away()),
        queue: queue::list(project, &items)?,
        slots: slot::list(project)?,
        unread: mail.unread(&Reader::person(project)).len(),
        pinned: mail.pinned,
    })
}

/// Adds each tab's work in another repository, and returns the files there that they and its own tabs have both changed.
fn add_linked(project: &Project, tabs: &[Tab], repo: &LinkedRepo, rows: &mut [Row]) -> Result<Vec<Overlap>> {
    let there = Tab::all(&repo.project)?;
    let (linked_rows, overlaps) = survey_tabs(&repo.project, &there, &manifest::read(&repo.project)?)?;
    let named = |path: &RepoPath| RepoPath::from(repo.path.to_string()).join(path);
    let mut ours = Vec::new();
    for (linked, result) in there.iter().zip(linked_rows) {
        let is_main =
            |tab: &Tab| tab.id == linked.id && repo.link_for(project, tab).is_some_and(|link| link.fits(linked));
        if let Some(index) = tabs.iter().position(is_main) {
            let row = &mut rows[index];
            row.conflicts.extend(result.conflicts.iter().map(named));
            row.last_active = row.last_active.max(result.last_active);
            row.repos.push(InRepo { path: repo.path.clone(), result });
            ours.push(&linked.id);
        }
    }
    let overlaps = overlaps.into_iter().filter(|it| it.tabs.iter().any(|id| ours.contains(&id)));
    Ok(overlaps.map(|overlap| Overlap { path: named(&overlap.path), ..overlap }).collect())
}

fn survey_tabs(project: &Project, tabs: &[Tab], items: &[Item]) -> Result<(Vec<Row>, Vec<Overlap>)> {
    project.shared_tip()?;
    let statuses: Vec<(&Tab, Option<FastStatus>)> =
        tabs.iter().map(|tab| (tab, tab.tree(project).map(|tree| project.repo.fast_status(&tree)))).collect();
    let dirty_files = |(tab, fast_status): &(&Tab, Option<FastStatus>)| match fast_status {
        Some(fast_status) => notice::or_warn(&format!("tab {}", tab.id), fast_status.dirty()),
        None => tab.worktree.is_none().then(Vec::new),
    };
    let (dirty, begun) = parallel::both(
        || parallel::map(&statuses, parallel::cores(), dirty_files),
        || row::begin(project, tabs, items),
    );
    // Only work for the same branch can collide.
    let mut by_target = BTreeMap::<Option<Branch>, (Oid, BTreeMap<RepoPath, Vec<Touch>>)>::new();
    let (mut rows, mut forecaster) = (Vec::new(), Forecaster::new(project));
    for ((mut row, changes), dirty) in begun?.into_iter().zip(dirty) {
        let touches = changes.touches(project, dirty.as_deref().unwrap_or_default())?;
        row.finish(project, &changes, dirty.as_deref(), &touches, &mut forecaster);
        let (_, all) = by_target.entry(row.target.clone()).or_insert((changes.tip, BTreeMap::new()));
        let unlanded = touches.into_iter().filter(|(_, touch)| touch.is_uncommitted || row.facts.has_unlanded_commits);
        unlanded.for_each(|(path, touch)| all.entry(path).or_default().push(touch));
        rows.push(row);
    }
    let mut overlaps = Vec::new();
    for (tip, touches) in by_target.into_values() {
        overlaps.extend(overlap::among(project, tip, touches)?);
    }
    Ok((rows, overlaps))
}
