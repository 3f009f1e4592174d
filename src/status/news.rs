//! Finds out what has happened to a tab since its agent last heard, and puts that into the tab's inbox.
//!
//! The tab looks for itself, so a promote need not read every other tab's files, and a job whose supervisor was killed
//! is noticed too.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::ProcessRow;
use super::messages::{self, Inbox};
use super::overlap::Changes;
use crate::claim::role;
use crate::git::{Branch, Oid, RepoPath};
use crate::os::Lock;
use crate::project::Project;
use crate::run::manifest::{self, Item, JobState};
use crate::store::{self, LockName, Versioned};
use crate::tab::Tab;
use crate::util::error::Result;
use crate::util::time::Timestamp;
use crate::util::{notice, text};

/// What a tab's agent has been told.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Told {
    /// When the tab that this is about was entered. An earlier tab may have had its name.
    entered: Option<Timestamp>,
    /// The target's tip at the last look.
    tip: Option<Oid>,
    /// The target itself, unless that was the shared branch.
    target: Option<Branch>,
    /// A key for each lost role and dead job that is still on record.
    losses: BTreeSet<String>,
    /// It has been reminded of its unlanded work.
    reminded: bool,
}

impl Versioned for Told {}

/// Holds a tab's inbox while its news is worked out, so that hooks which run at once tell nothing twice.
pub struct News<'a> {
    project: &'a Project,
    tab: &'a Tab,
    told: Told,
    lock: Lock,
}

impl<'a> News<'a> {
    /// Waits for the tab's inbox, and reads what the tab has been told.
    pub fn open(project: &'a Project, tab: &'a Tab) -> Result<Self> {
        let lock = project.lock(LockName::Inbox(tab.id.key()))?;
        let told = store::read_cache(&path(project, tab)).filter(|told: &Told| told.entered == Some(tab.entered));
        let told = told.unwrap_or_else(|| Told {
            entered: Some(tab.entered),
            tip: tab.base,
            target: tab.target.clone(),
            ..Told::default()
        });
        Ok(Self { project, tab, told, lock })
    }

    /// Sends the tab a notice of each thing that is new, and opens its inbox.
    pub fn into_inbox(self) -> Result<Inbox> {
        notice::or_warn("the tab's news is incomplete", self.send());
        Inbox::under(self.lock, self.project, Some(&self.tab.id), false)
    }

    /// Sends the tab a notice of each thing that is new.
    pub fn post(self) -> Result<()> {
        self.send().and(self.lock.remove())
    }

    /// Notes whether the tab has unlanded work, and tells whether a reminder of it is due.
    pub fn note_unlanded(self, has_work: bool) -> Result<bool> {
        self.store(&Told { reminded: has_work, ..self.told.clone() })?;
        self.lock.remove().map(|()| has_work && !self.told.reminded)
    }

    fn store(&self, told: &Told) -> Result<()> {
        if *told == self.told { Ok(()) } else { store::write_cache(&path(self.project, self.tab), told) }
    }

    fn send(&self) -> Result<()> {
        let (project, tab) = (self.project, self.tab);
        // While the config is broken nothing lands, and every command says why.
        let Ok(tip) = tab.target_tip(project) else { return Ok(()) };
        let losses: BTreeMap<String, String> =
            [lost_roles(project, tab)?, dead_jobs(project, tab)?].concat().into_iter().collect();
        let new = losses.iter().filter(|(key, _)| !self.told.losses.contains(*key)).map(|(_, text)| text.clone());
        // The tip of the last look may have been amended away and pruned.
        let since = self.told.tip.filter(|since| *since != tip && project.repo.objects.has(*since));
        let landing = since.map(|since| landing(project, tab, since, tip)).transpose()?.flatten();
        let target = tab.target(project)?;
        let retargeted = format!("your work is now for {target}; `tabs sync` moves your commits there");
        new.chain(Some(retargeted).filter(|_| self.told.target != tab.target).or(landing))
            .try_for_each(|text| messages::notify(project, &tab.id, &text))?;
        self.store(&Told {
            tip: Some(tip),
            target: tab.target.clone(),
            losses: losses.into_keys().collect(),
            ..self.told.clone()
        })
    }
}

/// Sends a tab its news if it has a job whose supervisor has died, and so could not do that.
pub fn post_if_job_is_lost(project: &Project, tab: &Tab) -> Result<()> {
    let is_lost =
        |item: &Item| item.concerns(Some(&tab.id)) && item.job().is_some_and(|job| job.state() == JobState::Lost);
    if manifest::read(project)?.iter().any(is_lost) { News::open(project, tab)?.post() } else { Ok(()) }
}

fn path(project: &Project, tab: &Tab) -> PathBuf {
    project.state.news().join(tab.id.key())
}

/// Lists the roles that the tab has lost against its will, each with a key. The keeper of a lease on a remote sends
/// notices of its own.
fn lost_roles(project: &Project, tab: &Tab) -> Result<Vec<(String, String)>> {
    let mut lost = Vec::new();
    for (name, role) in role::all(project)? {
        lost.extend(role.losses_of(project, &name, tab)?.into_iter().map(|(token, why)| {
            let text = format!("you have lost role {name} ({why}), so stop acting in it; token {} is void", token.0);
            (format!("role {name} {}", token.0), text)
        }));
    }
    Ok(lost)
}

/// Lists the tab's jobs and services that have ended badly with nobody watching, each with a key.
fn dead_jobs(project: &Project, tab: &Tab) -> Result<Vec<(String, String)>> {
    let mut dead = Vec::new();
    for item in manifest::read(project)?.iter().filter(|item| item.concerns(Some(&tab.id))) {
        if let Some(row) =
            ProcessRow::of(project, item)?.filter(|row| row.notable && row.reason.is_some() && !row.is_reported)
        {
            let how = row.detail.clone().unwrap_or_else(|| row.summary());
            let text = format!("your {} {} has ended ({how}); `tabs logs {1}` has its output", row.kind, row.name);
            dead.push((format!("job {}", item.key.0), text));
        }
    }
    Ok(dead)
}

/// Describes what landed between two tips of the tab's target, if it changes files that the tab has changed too.
fn landing(project: &Project, tab: &Tab, since: Oid, tip: Oid) -> Result<Option<String>> {
    let (repo, objects, tree) = (&project.repo, &project.repo.objects, tab.tree(project));
    let head = tree.as_ref().map(|tree| repo.head_commit(tree)).transpose()?.flatten();
    let dirty = tree.map(|tree| repo.fast_status(&tree).dirty()).transpose()?.unwrap_or_default();
    let touches = Changes::of(project, tab, head, tip)?.touches(project, &dirty)?;
    let landed = objects.diff(objects.tree_of(since)?, objects.tree_of(tip)?)?;
    // The tab's own landings, and what it has synced with, are no news.
    let shared: Vec<RepoPath> = landed
        .into_iter()
        .filter(|change| touches.get(&change.path).is_some_and(|touch| touch.base != change.new))
        .filter(|change| tab.promoted.get(&change.path).is_none_or(|promoted| promoted.entry != change.new))
        .map(|change| change.path)
        .collect();
    let branch = tab.target(project)?;
    Ok((!shared.is_empty()).then(|| {
        format!(
            "work has landed on {branch} in files that you have changed too ({}); `tabs sync` brings it in",
            text::some_of(&shared)
        )
    }))
}
