//! Remembers what has been put into agents' settings.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::needs::{Grant, record_folders};
use crate::agents::Agent;
use crate::project::{Project, SIDECARS};
use crate::store::Versioned;
use crate::tab::Tab;
use crate::util::error::Result;

/// What has been put into agents' settings, so that it can be taken out again.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Installed {
    /// The names of the agents. One that only a later release knows is kept, and left alone.
    pub agents: Vec<String>,
    /// Each settings file as it was before, or `None` if it did not exist.
    pub originals: BTreeMap<PathBuf, Option<String>>,
    /// Each folder of worktrees that agents were told of. By the time of uninstall the config may be changed or broken.
    #[serde(default)]
    pub roots: BTreeSet<PathBuf>,
    /// Folders that agents were told of and must lose access to, as after a move or when a tab gives a worktree back.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub former: BTreeSet<PathBuf>,
    /// What the files were last given. Release 0.2.0 gave nothing.
    #[serde(default)]
    pub grant: Option<Grant>,
}

impl Versioned for Installed {}

impl Installed {
    /// Reads the record, with its paths as they are now if the repository has been moved or copied.
    pub fn read(project: &Project) -> Result<Option<Self>> {
        let Some(mut installed) = project.state.read_protected::<Self>(&project.state.agents())? else {
            return Ok(None);
        };
        let shared_file =
            installed.originals.keys().find(|path| !installed.roots.iter().any(|root| path.starts_with(root)));
        let old = shared_file.and_then(|path| tree_of(path)).map(Path::to_owned);
        let is_home = |path: &PathBuf| tree_of(path) == Some(&project.shared.root);
        let Some(old) = old.filter(|_| !installed.originals.keys().any(is_home)) else { return Ok(Some(installed)) };
        let (roots, root) = (std::mem::take(&mut installed.roots), project.worktrees()?);
        let moved = |path: &Path| {
            let in_worktree = roots.iter().find_map(|old| Some(root.join(path.strip_prefix(old).ok()?)));
            in_worktree.or_else(|| Some(project.shared.root.join(path.strip_prefix(&old).ok()?)))
        };
        let originals = std::mem::take(&mut installed.originals).into_iter();
        installed.originals = originals.filter_map(|(path, text)| Some((moved(&path)?, text))).collect();
        let sidecars = Tab::all(project)?.into_iter().map(|tab| old.join(SIDECARS).join(tab.id.as_str()));
        installed
            .former
            .extend(sidecars.chain([old.join(".git")]).chain(record_folders(&old.join(".git"))).chain(roots));
        installed.roots.insert(root);
        Ok(Some(installed))
    }

    /// Lists the agents that were set up.
    pub fn agents(&self) -> Vec<Agent> {
        Agent::all().iter().copied().filter(|agent| self.agents.iter().any(|name| name == agent.name)).collect()
    }
}

/// Returns the top of the tree that a settings file belongs to.
pub(super) fn tree_of(path: &Path) -> Option<&Path> {
    let file = Agent::all().iter().flat_map(|agent| agent.hooks.settings).find(|file| path.ends_with(file.path))?;
    path.ancestors().nth(Path::new(file.path).iter().count())
}
