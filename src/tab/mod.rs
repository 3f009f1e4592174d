//! A tab: its record, its owner, its worktree and its sidecar.

mod activity;
mod authorship;
mod base;
mod branch;
mod caller;
mod choice;
mod confinement;
pub mod daemon;
mod guess;
mod link;
mod naming;
mod observed;
pub mod owner;
mod progress;
mod register;
mod review;
mod session;
mod sidecar;
pub mod stack;
mod start;
mod target;
mod worktree;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use activity::{Activity, LastActivity};
pub use base::{Base, UNDO_MESSAGE};
pub use caller::{Caller, VARIABLE};
pub use link::Link;
pub use naming::default_branch;
pub use observed::Observed;
pub use progress::ProgressChange;
pub use register::{EnterOptions, register, reinstate};
pub use review::Review;
pub use session::{AgentSession, end_hosted};
pub use sidecar::Sidecar;
pub use start::{Adoption, Start};
pub use target::has_changes;
pub use worktree::{FolderState, TabWorktree, changes_without_index, is_marked_for, is_tabs_worktree};

use crate::agents::ConversationId;
use crate::config::Glob;
use crate::git::{Branch, Entry, Oid, RepoPath, Worktree};
use crate::operation;
use crate::os::{Liveness, Lock, ProcessId, files};
use crate::project::Project;
use crate::record::{Record, Records};
use crate::store::name::TabId;
use crate::store::{LockName, RecordKind, Versioned};
use crate::util::error::{Error, Kind, Result};
use crate::util::text;
use crate::util::time::Timestamp;

/// The prefix of tabs' branches, which by default are named `tabs/<id>`.
pub const BRANCHES: &str = "tabs";

/// Unlanded commits that no tab holds any more are kept on branches under this name.
pub const KEPT_BRANCHES: &str = "tabs-kept";

/// The date of this file in a tree's git folder says when an agent's hook last asked for a snapshot there.
pub const SNAPSHOT_STAMP: &str = "tabs-snapshot-asked";

/// The stored record of one tab.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tab {
    pub id: TabId,
    /// Changes when a new owner resumes the tab, so that it inherits no role.
    pub session: Session,
    pub owner: Option<ProcessId>,
    /// Where the owner is only a guess, the processes above it that may be the real session, nearest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub possible_owners: Vec<ProcessId>,
    /// The agent that took this tab after being started in its owner's shell.
    pub agent: Option<ProcessId>,
    /// The command that `tabs enter` last started in the tab, which is its owner or its agent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub launched: Option<ProcessId>,
    /// The processes that a hook saw its agent's commands leave running. They may have no other sign of the tab.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_running: Vec<ProcessId>,
    /// Why someone declared the tab dead.
    pub evicted: Option<String>,
    /// When the tab was first seen dead.
    pub dead_since: Option<Timestamp>,
    pub task: Option<String>,
    /// The agent's own session id, by which a resumed conversation finds its dead tab.
    pub conversation: Option<ConversationId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent_session: Option<AgentSession>,
    /// Its id was picked for an agent that had not asked for a tab.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_unnamed: bool,
    /// The name that such an agent then gave itself, which `--tab` and `--to` take too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub alias: Option<TabId>,
    /// The id of the last message that it has read.
    pub last_read: Option<String>,
    pub worktree: Option<PathBuf>,
    /// Where it has worktrees of other repositories too, the part of the worktree's path below the folder of them all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subfolder: Option<PathBuf>,
    /// The ways to its worktrees of other repositories. They are known by these if the config stops listing one.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub linked: BTreeSet<PathBuf>,
    /// For a linked tab, the way from the shared tree to that of its main tab.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub main: Option<PathBuf>,
    pub branch: Option<Branch>,
    /// Its branch is the user's, and stays when it ends.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub keeps_branch: bool,
    /// Where the user's branch was when the tab got it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub brought: Option<Oid>,
    /// Its worktree is the user's, and stays when it ends.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub keeps_worktree: bool,
    /// The commit up to which its history is other people's. That is the target's tip when the tab last caught up with
    /// it. A tab from 0.2.0 has none until then.
    pub base: Option<Oid>,
    /// The branch that its work is for, unless that is the shared branch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<Branch>,
    /// The tab whose branch its target is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<TabId>,
    /// The parent that it has last moved on from, to which an undo gives it back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub former_parent: Option<TabId>,
    /// Where its parent has left with work that waits to be merged, the branch that this work is for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_target: Option<Branch>,
    /// Some tab has had it as its parent. Other tabs' landings need not read every record.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_children: bool,
    /// Set once its work goes through a pull request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub review: Option<Review>,
    /// If there are any, it may change only the paths that match one of these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub only: Vec<Glob>,
    /// The first of its ports.
    pub port: u16,
    pub entered: Timestamp,
    /// Set while the tab's branch still holds commits that have landed under other ids.
    pub landed: Option<LandedCommits>,
    /// For each destination, the version that a draft was copied from or last landed as.
    pub drafted: BTreeMap<RepoPath, Option<Entry>>,
    /// For each destination, the version that a worktree file last landed as.
    pub promoted: BTreeMap<RepoPath, PromotedFile>,
}

/// A random value that stands for one owner's use of a tab.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Session(String);

/// Which of a tab's commits have landed under other ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LandedCommits {
    /// The tab's newest commit that landed, together with all before it.
    pub source: Oid,
    /// The commit of the target with which they landed.
    pub commit: Oid,
    /// A commit that the tab had only checked out. It and its ancestors did not land.
    pub left_out: Option<Oid>,
}

/// The version of a named file that landed, and the commit that it landed with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PromotedFile {
    pub entry: Option<Entry>,
    pub commit: Oid,
}

impl Versioned for Tab {}

impl Record for Tab {
    const KIND: RecordKind = RecordKind("tabs");
}

impl Tab {
    /// Lists every tab, alive or dead.
    pub fn all(project: &Project) -> Result<Vec<Self>> {
        let mut tabs: Vec<Self> = Records::of(project).list()?.into_iter().map(|(_, tab)| tab).collect();
        tabs.iter_mut().for_each(|tab| tab.follow_main(project));
        Ok(tabs)
    }

    /// Reads a tab's record. Returns `None` if there is no such tab.
    pub fn find(project: &Project, id: &TabId) -> Result<Option<Self>> {
        let mut tab: Option<Self> = Records::of(project).read(&id.key())?;
        tab.iter_mut().for_each(|tab| tab.follow_main(project));
        Ok(tab)
    }

    /// Reads the record of the tab with this id or alias, and fails if there is no such tab.
    pub fn get(project: &Project, id: &TabId) -> Result<Self> {
        let by_alias = || Self::all(project)?.into_iter().find(|tab| tab.answers_to(id)).ok_or_else(|| missing(id));
        Self::find(project, id)?.map_or_else(by_alias, Ok)
    }

    /// Tells whether this is the tab's id or its alias, in any letter case.
    pub fn answers_to(&self, name: &TabId) -> bool {
        self.alias.iter().chain([&self.id]).any(|own| own.key() == name.key())
    }

    /// Finds the tab whose worktree has its top at `root`.
    pub fn at_worktree(project: &Project, root: &std::path::Path) -> Result<Option<Self>> {
        let is_there = |tab: &Self| tab.worktree.as_deref() == Some(root);
        let named = files::name_of(root).parse().map_or(Ok(None), |id| Self::find(project, &id))?.filter(is_there);
        // The folder of an adopted worktree has whatever name its agent gave it.
        if named.is_some() || !Worktree::at(root).as_ref().is_some_and(is_tabs_worktree) {
            return Ok(named);
        }
        let found = Records::<Self>::of(project).readable()?.into_iter().find(is_there);
        found.map_or(Ok(None), |tab| Self::find(project, &tab.id))
    }

    /// Finds the tab whose sidecar holds this path of the shared tree.
    pub fn with_sidecar_path(project: &Project, path: &RepoPath) -> Result<Option<Self>> {
        let below = path.as_path().strip_prefix(crate::project::SIDECARS).ok().and_then(|below| below.iter().next());
        below.and_then(|name| name.to_str()?.parse().ok()).map_or(Ok(None), |id| Self::find(project, &id))
    }

    /// Changes a stored tab, and returns it.
    pub fn edit(project: &Project, id: &TabId, mut change: impl FnMut(&mut Self) -> Result<()>) -> Result<Self> {
        Records::<Self>::of(project).update(&id.key(), |slot| {
            let tab = slot.as_mut().ok_or_else(|| missing(id))?;
            tab.follow_main(project);
            change(tab).map(|()| tab.clone())
        })
    }

    /// Deletes a tab's record. Its folders and branch are not touched.
    pub fn forget(project: &Project, id: &TabId) -> Result<()> {
        files::remove(&LastActivity::path(&project.state, id))?;
        files::remove(&project.state.news().join(id.key()))?;
        files::remove(&project.state.failed_checks().join(id.key()))?;
        Records::<Self>::of(project).update(&id.key(), |slot| {
            *slot = None;
            Ok(())
        })
    }

    /// Takes the lock that is held while a tab's folders are made, moved to a new commit or removed.
    pub fn lock(project: &Project, id: &TabId) -> Result<Lock> {
        project.lock(LockName::Tab(id.key()))
    }

    /// Tells whether the tab is alive, which it is while its owner, its agent or its session in a host runs. An
    /// evicted tab is dead. The end of an owner that was only a guess proves nothing.
    pub fn liveness(&self) -> Liveness {
        if self.evicted.is_some() {
            return Liveness::Dead;
        }
        let agent = self.agent.as_ref().map_or(Liveness::Dead, ProcessId::liveness);
        let owner = self.owner.as_ref().map(ProcessId::liveness);
        let own = owner.into_iter().chain(self.hosted_liveness()).reduce(Liveness::or);
        match own.unwrap_or_else(|| liveness_of(None)).or(agent) {
            Liveness::Dead => guess::after_owner(&self.possible_owners),
            liveness => liveness,
        }
    }

    /// Tells whether this process is the tab's owner or its agent.
    pub fn is_run_by(&self, process: &ProcessId) -> bool {
        self.owner.as_ref() == Some(process) || self.agent.as_ref() == Some(process)
    }

    /// Returns the process that works in the tab: its agent while that runs, or else its owner or its session's host.
    pub fn worker(&self) -> Option<&ProcessId> {
        self.agent.as_ref().filter(|agent| !agent.liveness().is_dead()).or(self.owner.as_ref()).or(self.host())
    }

    /// Returns the tab's sidecar, whether or not the folder exists.
    pub fn sidecar(&self, project: &Project) -> Sidecar {
        Sidecar::of(project, &self.id)
    }

    /// Returns the tab's worktree, if it has one and the folder is there.
    ///
    /// A folder of another repository does not count. A record names one in a copy of this repository, and a sandboxed
    /// command could make it name one whose config and hooks it has written.
    pub fn tree(&self, project: &Project) -> Option<Worktree> {
        self.worktree.as_deref().and_then(Worktree::at).filter(|tree| project.repo.has_entry(&tree.git_dir))
    }

    /// Returns the commit that the tab is at: its worktree's, or its branch's where that cannot be found.
    pub fn head(&self, project: &Project) -> Result<Option<Oid>> {
        self.tree(project).map_or_else(|| self.branch_tip(project), |tree| project.repo.head_commit(&tree))
    }

    /// Returns the commit that the tab's branch is at, if it has one.
    pub fn branch_tip(&self, project: &Project) -> Result<Option<Oid>> {
        self.branch.as_ref().map_or(Ok(None), |branch| project.repo.read_ref(&branch.full()))
    }

    /// Returns the folder where the tab works: its worktree, or else its sidecar.
    pub fn folder(&self, project: &Project) -> PathBuf {
        self.worktree.clone().unwrap_or_else(|| self.sidecar(project).root)
    }

    /// Tells whether a resolved path lies in this tab's worktrees or sidecar.
    pub fn holds(&self, project: &Project, path: &std::path::Path) -> bool {
        self.home().or(self.worktree.as_deref()).is_some_and(|root| path.starts_with(root))
            || path.starts_with(self.sidecar(project).root)
    }

    /// Finds the newest of other people's commits that `head` is built on.
    pub fn fork_point(&self, project: &Project, head: Oid, target_tip: Oid) -> Result<Option<Oid>> {
        Base::of(project, Some(self), head, target_tip)?.fork_point(project)
    }

    /// The names of the variables in [`Self::environment`].
    pub const VARIABLES: [&str; 6] =
        [VARIABLE, "TABS_WORKTREE", "TABS_SIDECAR", "TABS_SHARED", "TABS_SCRATCH", "TABS_PORT"];

    /// Lists the environment variables that commands in this tab get.
    pub fn environment(&self, project: &Project) -> Vec<(&'static str, String)> {
        let sidecar = self.sidecar(project);
        let path = |path: &std::path::Path| path.to_string_lossy().into_owned();
        let values = [
            self.id.to_string(),
            self.worktree.as_deref().map(path).unwrap_or_default(),
            path(&sidecar.root),
            path(&project.shared.root),
            path(&sidecar.scratch()),
            self.port.to_string(),
        ];
        Self::VARIABLES.into_iter().zip(values).collect()
    }

    /// Describes the tab in JSON, for scripts and agents.
    pub fn to_json(&self, project: &Project) -> serde_json::Value {
        serde_json::json!({
            "id": self.id,
            "alias": self.alias,
            "worktree": self.worktree.as_deref().map(std::path::Path::to_string_lossy),
            "sidecar": self.sidecar(project).root.to_string_lossy(),
            "branch": self.branch,
            "target": self.target_branch(project).ok(),
            "task": self.task,
            "only": self.only,
            "liveness": self.liveness(),
            "pid": self.owner.as_ref().map(|owner| owner.pid),
            "port": self.port,
            "env": self.environment(project).into_iter().collect::<BTreeMap<&str, String>>(),
        })
    }

    /// Names the tab for a message, as in `tab amber (claude, pid 4121)`.
    pub fn describe(&self) -> String {
        describe(&self.id, self.worker())
    }

    /// Fails unless the tab is dead.
    pub fn require_dead(&self) -> Result<()> {
        match self.liveness() {
            Liveness::Dead => Ok(()),
            Liveness::Alive => Err(Error::refused(format!("{} is alive", self.describe()))),
            Liveness::Unknown(reason) => {
                Err(Error::new(Kind::Undecided, format!("{} may be alive: {reason}", self.describe()))
                    .hint(evict_hint(&self.id)))
            }
        }
    }
}

/// Tells whether an owner process is alive. With none on record, that is unknown.
pub fn liveness_of(owner: Option<&ProcessId>) -> Liveness {
    owner.map_or_else(|| Liveness::Unknown("it has no owner process on record".to_owned()), ProcessId::liveness)
}

/// Names a tab for a message, with its process if one is given.
pub fn describe(id: &TabId, process: Option<&ProcessId>) -> String {
    process.map_or_else(|| format!("tab {id}"), |process| format!("tab {id} ({process})"))
}

/// Returns the hint on how to evict a tab that cannot be checked.
pub fn evict_hint(id: &TabId) -> String {
    format!("if you know that it has ended, run: tabs evict {} --reason 'it has ended'", text::quote(id.as_str()))
}

fn missing(id: &TabId) -> Error {
    Error::new(Kind::NoTab, format!("there is no tab {id}"))
        .hint("`tabs status` lists the tabs, and `tabs enter` starts one")
}

/// Declares dead a tab that cannot be checked. Its files stay.
pub fn evict(project: &Project, by: Option<&TabId>, id: &TabId, reason: &str) -> Result<Tab> {
    let id = &Tab::get(project, id)?.id;
    let tab = Tab::edit(project, id, |tab| match tab.liveness() {
        Liveness::Alive => Err(Error::refused(format!("{} is alive, so it cannot be evicted", tab.describe()))
            .hint(format!("end that process, or end the tab: tabs --tab {id} leave"))),
        Liveness::Unknown(_) => {
            tab.evicted = Some(reason.to_owned());
            Ok(())
        }
        Liveness::Dead => Ok(()),
    })?;
    operation::record(project, by, "evict", format!("declared tab {id} dead: {reason}"));
    Ok(tab)
}
