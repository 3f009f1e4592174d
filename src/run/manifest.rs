//! Keeps the one list of everything that must be ended or removed. An item is written before it exists.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Limits, Outcome};
use crate::os::{Liveness, Lock, ProcessId, files};
use crate::project::Project;
use crate::store::name::{JobName, SlotName, TabId};
use crate::store::{KeyedJournal, LockName, StateDir};
use crate::util::error::{Error, Kind, Result};
use crate::util::text;
use crate::util::time::{Span, Timestamp};

/// The random key of an item, which is never used twice.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Key(#[serde(deserialize_with = "text::read_nonce")] pub String);

/// One entry of the manifest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Item {
    pub key: Key,
    /// The tab that it ends with. A service, a spare and what a person runs have none.
    pub tab: Option<TabId>,
    pub name: JobName,
    pub since: Timestamp,
    #[serde(rename = "thing")]
    pub resource: Resource,
}

/// What an item stands for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Resource {
    /// A supervised command.
    Job(Box<Job>),
    /// A tab's folder for throwaway files.
    Scratch(PathBuf),
    /// Files for a worktree to come, and the process that checks them out.
    Spare { folder: PathBuf, maker: Option<ProcessId> },
    /// Something outside, with the shell line that ends it.
    Tracked { cleanup: String, folder: PathBuf, failure: Option<String> },
}

/// A supervised command.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    /// The command, for people to read. The supervisor gets the real words as its arguments.
    pub command: String,
    pub folder: PathBuf,
    pub limits: Limits,
    pub result_file: Option<PathBuf>,
    pub outcome_file: Option<PathBuf>,
    pub detached: bool,
    /// The supervisor or, until that has started, the process that is starting it.
    pub supervisor: Option<ProcessId>,
    /// Whether the command has started. `processes` cannot tell, since a command may end before it is ever seen.
    #[serde(default)]
    pub spawned: bool,
    /// The command and the descendants last seen, for when the supervisor is killed.
    pub processes: Vec<ProcessId>,
    /// The job ends when this process does.
    pub tied_to: Option<ProcessId>,
    pub service: Option<Service>,
    pub outcome: Option<Outcome>,
    /// It starts only once it has one of these slots.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slot: Option<SlotName>,
    /// Its supervisor has had to wait for the slot.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_queued: bool,
    /// What `tabs` runs it for, as in `check tests`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub purpose: Option<String>,
    /// A `wait` or a `stop` has reported its end, which then needs no more attention.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_reported: bool,
}

/// What a job needs in order to be shared by several tabs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Service {
    pub users: BTreeSet<TabId>,
    pub idle: Span,
    /// Its supervisor has decided to stop it, and nobody may attach to it any more.
    pub closing: bool,
}

/// Whether a job is still running. It is lost if its supervisor died, and unknown if that cannot be checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum JobState {
    Running,
    Ended,
    Lost,
    Unknown,
}

impl Job {
    /// Describes a job that this process is about to start.
    pub fn new(command: &[std::ffi::OsString], folder: PathBuf, limits: Limits) -> Self {
        Self {
            command: text::shell_line(&command.iter().map(|word| word.to_string_lossy()).collect::<Vec<_>>())
                .chars()
                .take(1_000)
                .collect(),
            folder,
            limits,
            result_file: None,
            outcome_file: None,
            detached: false,
            supervisor: ProcessId::own(),
            spawned: false,
            processes: Vec::new(),
            tied_to: None,
            service: None,
            outcome: None,
            slot: None,
            has_queued: false,
            purpose: None,
            is_reported: false,
        }
    }

    /// Returns the slot that it is waiting for, if it is.
    pub fn awaited_slot(&self) -> Option<&SlotName> {
        self.slot.as_ref().filter(|_| self.has_queued && !self.spawned && self.outcome.is_none())
    }

    /// Tells from its outcome and its supervisor whether the job is running.
    pub fn state(&self) -> JobState {
        match (&self.outcome, crate::tab::liveness_of(self.supervisor.as_ref())) {
            (Some(outcome), _) if outcome.reason == super::Reason::Lost => JobState::Lost,
            (Some(_), _) => JobState::Ended,
            (None, Liveness::Alive) => JobState::Running,
            (None, Liveness::Dead) => JobState::Lost,
            (None, Liveness::Unknown(_)) => JobState::Unknown,
        }
    }
}

impl Item {
    /// Makes an item with a new key.
    pub fn new(tab: Option<&TabId>, name: JobName, resource: Resource) -> Self {
        Self { key: Key(text::nonce()), tab: tab.cloned(), name, since: Timestamp::now(), resource }
    }

    /// Returns the job, if the item is one.
    pub fn job(&self) -> Option<&Job> {
        match &self.resource {
            Resource::Job(job) => Some(job),
            _ => None,
        }
    }

    /// Returns the service, if the item is one.
    pub fn service(&self) -> Option<&Service> {
        self.job()?.service.as_ref()
    }

    /// Tells whether this is the tab's own item, or a service that the tab is attached to.
    pub fn concerns(&self, tab: Option<&TabId>) -> bool {
        self.service().map_or(self.tab.as_ref() == tab, |service| tab.is_some_and(|tab| service.users.contains(tab)))
    }

    /// Returns the folder of the job's output.
    pub fn log(&self, project: &Project) -> PathBuf {
        project.state.logs().join(&self.key.0)
    }
}

fn load(project: &Project) -> Result<KeyedJournal<Item>> {
    KeyedJournal::read(project.state.manifest())
}

/// Lists the items, oldest first. It takes no lock.
pub fn read(project: &Project) -> Result<Vec<Item>> {
    let mut items: Vec<Item> = load(project)?.items().cloned().collect();
    items.sort_by_key(|item| item.since);
    Ok(items)
}

/// Returns the item with this key, if it is still listed.
pub fn find(project: &Project, key: &Key) -> Result<Option<Item>> {
    find_in(&project.state, key)
}

/// Does as [`find`] does, on a thread that has no project.
pub fn find_in(state: &StateDir, key: &Key) -> Result<Option<Item>> {
    Ok(KeyedJournal::<Item>::read(state.manifest())?.get(&key.0).cloned())
}

/// Finds the caller's job of this name, or else the service of this name.
pub fn named(project: &Project, tab: Option<&TabId>, name: &JobName) -> Result<Item> {
    let jobs = read(project)?.into_iter().filter(|item| item.name == *name && item.job().is_some());
    jobs.filter(|item| item.concerns(tab) || item.service().is_some())
        .min_by_key(|item| item.service().is_some())
        .ok_or_else(|| {
            Error::new(Kind::NotFound, format!("this tab has no process named {name}"))
                .hint("`tabs ps --all` lists every tab's")
        })
}

/// The manifest, locked so that it can be changed.
pub struct Manifest<'a> {
    project: &'a Project,
    items: KeyedJournal<Item>,
    _lock: Lock,
}

impl<'a> Manifest<'a> {
    /// Waits for the lock, and reads the manifest.
    pub fn open(project: &'a Project) -> Result<Self> {
        let lock = project.lock(LockName::Manifest)?;
        project.note_root()?;
        let items = load(project)?;
        items.compact()?;
        Ok(Self { project, items, _lock: lock })
    }

    /// Lists the items.
    pub fn items(&self) -> impl Iterator<Item = &Item> {
        self.items.items()
    }

    /// Adds an item, or replaces the one with its key.
    pub fn put(&mut self, item: Item) -> Result<()> {
        self.items.put(item.key.0.clone(), item)
    }

    /// Removes an item together with its log.
    pub fn remove(&mut self, key: &Key) -> Result<()> {
        let Some(item) = self.items.get(&key.0) else { return Ok(()) };
        files::remove(&item.log(self.project))?;
        self.items.remove(&key.0)
    }

    /// Changes a job and returns what `change` does, or returns `None` if the job is no longer listed.
    pub fn edit_job<R>(&mut self, key: &Key, change: impl FnOnce(&mut Job) -> R) -> Result<Option<R>> {
        let Some(mut item) = self.items.get(&key.0).cloned() else { return Ok(None) };
        let Resource::Job(job) = &mut item.resource else { return Ok(None) };
        let answer = change(job);
        if self.items.get(&key.0) != Some(&item) {
            self.put(item)?;
        }
        Ok(Some(answer))
    }
}
