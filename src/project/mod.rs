//! One repository as `tabs` sees it: the shared tree, the shared branch, and where state is kept.

mod layout;
pub mod origin;
pub mod registry;
mod target;

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde::{Deserialize, Serialize};

pub use self::layout::worktree_of_bare;
pub use self::target::Target;
use crate::agents::ConversationId;
use crate::config::{self, Config, SnapshotConfig};
use crate::git::{Branch, Oid, Repo, TemporaryObjects, Worktree};
use crate::os::{self, Lock, files};
use crate::project::origin::Origin;
use crate::store::{self, LockName, StateDir, Versioned};
use crate::util::error::{Error, Kind, Result};

/// The folder that holds the sidecars, from the top of the shared tree.
pub const SIDECARS: &str = "data/tabs";

/// What was decided when `tabs` was set up in this clone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings {
    pub shared_root: PathBuf,
    pub shared_branch: Branch,
    /// The `tabs` that hooks call.
    pub binary: PathBuf,
    /// That binary's hook protocol number. 0.2.0 wrote none.
    #[serde(default)]
    pub hook_protocol: u32,
}

impl Versioned for Settings {}

/// Returns `folder`, or the tree around it if it lies in a repository that a sandboxed command may have made.
///
/// Such a repository is in a tab's worktree, a sidecar or the git folder, and has hooks and trusted commands of its own.
pub fn outside_nested(folder: &Path) -> PathBuf {
    let folder = files::resolve(folder);
    let trees: Vec<Worktree> = folder.ancestors().filter_map(Worktree::at).collect();
    let [nearest, around @ ..] = &trees[..] else { return folder };
    let encloses = |outer: &&Worktree| {
        let is_linked = outer.git_dir.parent().is_some_and(|above| above.ends_with("worktrees"));
        let common_dir = outer.git_dir.ancestors().nth(if is_linked { 2 } else { 0 }).unwrap_or(&outer.git_dir);
        StateDir::of(common_dir).root().exists()
            && nearest.git_dir.parent() != Some(&common_dir.join("worktrees"))
            && (is_linked || folder.starts_with(common_dir) || folder.starts_with(outer.root.join(SIDECARS)))
    };
    around.iter().rfind(encloses).map_or(folder.clone(), |outer| outer.root.clone())
}

/// A repository with its shared tree, its state folder and its config, which is read on first use.
#[derive(Clone)]
pub struct Project {
    pub repo: Repo,
    pub shared: Worktree,
    pub state: StateDir,
    /// The folder that the command was run in.
    pub folder: PathBuf,
    /// The agent's conversation that the command comes from, where that is known.
    pub conversation: Option<ConversationId>,
    /// Where the work at hand lands, unless that is on the shared branch.
    target: Option<Target>,
    /// The commits that are about to land in other repositories, by their git folders. Checks see these.
    pub candidates: BTreeMap<PathBuf, Oid>,
    config: Rc<OnceCell<Result<Config>>>,
}

impl Project {
    /// Finds the project that a folder belongs to.
    pub fn discover(folder: &Path) -> Result<Self> {
        let folder = files::resolve(folder);
        Self::new(Repo::discover(&folder)?, folder)
    }

    /// Makes a project of an open repository, for a command that runs in `folder`.
    pub fn new(repo: Repo, folder: PathBuf) -> Result<Self> {
        let state = StateDir::of(&repo.common_dir);
        let shared = layout::shared_tree(&repo, &state)?;
        let conversation = ConversationId::from_variables(|name| std::env::var(name).ok());
        Ok(Self {
            repo,
            shared,
            state,
            folder,
            conversation,
            target: None,
            candidates: BTreeMap::new(),
            config: Rc::default(),
        })
    }

    /// Opens the project again from the shared tree, for work that may delete the folder that it was opened from.
    pub fn in_shared_tree(&self) -> Result<Self> {
        Self::at_shared(&self.shared)
    }

    /// Opens the project anew, as seen from the top of the shared tree. Each thread needs one of its own.
    pub fn at_shared(shared: &Worktree) -> Result<Self> {
        Self::new(Repo::open(&shared.git_dir, Some(&shared.root))?, shared.root.clone())
    }

    /// Returns the project with an object store that lasts as long as the second result, for merges and diffs that
    /// must change nothing.
    pub fn with_temporary_objects(&self) -> Result<(Self, TemporaryObjects)> {
        let mut project = self.clone();
        TemporaryObjects::redirect(&mut project.repo).map(|objects| (project, objects))
    }

    /// Tells whether claims are decided on a remote. It is false while the config is broken, when no claim can be made.
    pub fn has_remote_claims(&self) -> bool {
        self.config().is_ok_and(|config| config.remote.is_some())
    }

    /// Returns the settings of `.tabs.toml`, reading them on first use.
    pub fn config(&self) -> Result<&Config> {
        let load = || {
            let mut config = Config::load(&self.shared.root)?.map_or_else(|| self.config_while_away(), Ok)?;
            // Checking out an old branch must not make a clone that shares its claims grant them alone.
            if config.remote.is_none() && self.state.clone_id().exists() {
                config.remote = self.committed_config(config.shared_branch.clone())?.and_then(|config| config.remote);
            }
            config.with_personal(&self.repo)
        };
        self.config.get_or_init(load).as_ref().map_err(Clone::clone)
    }

    /// Returns the settings for a shared tree without the file. It may be on a branch from before there was one.
    fn config_while_away(&self) -> Result<Config> {
        let Some(Settings { shared_branch, .. }) = store::read_cache(&self.state.settings()) else {
            return Ok(Config::default());
        };
        let is_away = self.repo.head(&self.shared).is_ok_and(|head| head.branch() != Some(&shared_branch));
        Ok(if is_away { self.committed_config(Some(shared_branch))? } else { None }.unwrap_or_default())
    }

    /// Reads the config that is committed on the shared branch. A broken one is ignored, as it may be under repair
    /// here.
    fn committed_config(&self, branch: Option<Branch>) -> Result<Option<Config>> {
        let Some(branch) = branch.or(self.settings().ok().flatten().map(|settings| settings.shared_branch)) else {
            return Ok(None);
        };
        let (objects, Some(tip)) = (&self.repo.objects, self.repo.read_ref(&branch.full())?) else { return Ok(None) };
        let Some(entry) = objects.entry(objects.tree_of(tip)?, &config::FILE.into())? else { return Ok(None) };
        let text = String::from_utf8_lossy(&objects.blob(entry.id)?).into_owned();
        Ok(Config::parse(&text, config::FILE.as_ref()).ok())
    }

    /// Returns the snapshot settings, or the defaults if the config is broken. That must not stand between work and its
    /// snapshot.
    pub fn snapshot_config(&self) -> SnapshotConfig {
        self.config().map(|config| config.snapshot.clone()).unwrap_or_default()
    }

    /// Waits for a lock. It fails where the wait could never end, or is cancelled.
    pub fn lock(&self, name: LockName) -> Result<Lock> {
        self.state.lock(name)
    }

    /// Takes a lock, or returns `None` while another process holds it.
    pub fn try_lock(&self, name: LockName) -> Result<Option<Lock>> {
        self.state.try_lock(name)
    }

    /// Reads this clone's settings. Returns `None` until `tabs` is set up here.
    pub fn settings(&self) -> Result<Option<Settings>> {
        let path = self.state.settings();
        let stored = store::read_file(&path).map_err(|error| error.hint("`tabs init` writes it anew"))?;
        let Some(stored) = stored else { return Ok(None) };
        // With no binary, the next command sets up again with its own.
        let binary = self.state.read_protected::<Settings>(&path)?.map(|protected| protected.binary);
        Ok(Some(Settings { binary: binary.unwrap_or_default(), ..stored }))
    }

    /// Stores this clone's settings, or removes them if given `None`.
    pub fn set_settings(&self, settings: Option<&Settings>) -> Result<()> {
        let path = self.state.settings();
        settings.map_or_else(|| files::remove(&path), |settings| self.state.write_protected(&path, settings))
    }

    /// Stores where the shared tree is, unless a place is on record. A later move or copy is noticed by this.
    pub fn note_root(&self) -> Result<()> {
        if Origin::read(&self.repo.common_dir).is_some() { Ok(()) } else { Origin::store(&self.shared, None) }
    }

    /// Returns the branch that work lands on: the configured one, else the one chosen at setup, else the one checked
    /// out in the shared tree.
    pub fn shared_branch(&self) -> Result<Branch> {
        if let Some(branch) = self.config()?.shared_branch.clone() {
            return Ok(branch);
        }
        self.settings()?.map_or_else(|| self.checked_out_branch(), |settings| Ok(settings.shared_branch))
    }

    /// Tells whether the shared tree is on another branch than the shared one, is rebasing another, or is bisecting.
    pub fn is_away(&self) -> bool {
        let on = self.repo.head(&self.shared).ok().and_then(|head| head.branch().cloned());
        match on.or_else(|| self.shared.rebased_branch()) {
            Some(on) => self.shared_branch().is_ok_and(|shared| shared != on),
            None => self.shared.unfinished() == Some("bisect"),
        }
    }

    /// Returns the branch that the shared tree has checked out, and fails if there is none.
    pub fn checked_out_branch(&self) -> Result<Branch> {
        self.repo.head(&self.shared)?.branch().cloned().ok_or_else(|| {
            Error::new(Kind::Repository, "the shared tree is on no branch, so tabs would have nowhere to land")
                .hint("switch it to a branch, or set shared_branch in .tabs.toml")
        })
    }

    /// Returns the commit that the shared branch is at now.
    pub fn shared_tip(&self) -> Result<Oid> {
        self.tip_of(&self.shared_branch()?)
    }

    /// Returns the tip of the given shared branch, or an error that explains why it has none.
    pub fn tip_of(&self, shared_branch: &Branch) -> Result<Oid> {
        if let Some(tip) = self.repo.read_ref(&shared_branch.full())? {
            return Ok(tip);
        }
        Err(if self.repo.head_commit(&self.shared)?.is_none() {
            Error::new(Kind::Repository, "this repository has no commits yet")
                .hint("make one first: git commit --allow-empty -m 'Start'")
        } else {
            Error::new(Kind::Repository, format!("the shared branch {shared_branch} does not exist")).hint(format!(
                "correct shared_branch in .tabs.toml, or adopt the branch that is checked out: tabs -C {} init",
                os::quote_path(&self.shared.root)
            ))
        })
    }

    /// Returns the folder that holds the sidecars.
    pub fn sidecars(&self) -> PathBuf {
        self.shared.root.join(SIDECARS)
    }
}
