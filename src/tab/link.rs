//! Ties a tab to the tab of the same name that it has in each `[[repo]]`.
//!
//! Such a linked tab is an ordinary one in its repository, so the guard and snapshots there need nothing special. Only
//! its owner is always that of its main tab.

use std::path::{Path, PathBuf};

use super::Tab;
use crate::os::files;
use crate::project::Project;
use crate::record::Records;
use crate::store::name::TabId;
use crate::util::error::{Error, Result};

/// Where a linked tab belongs.
pub struct Link {
    /// The way from its repository's shared tree to that of its main tab.
    pub main: PathBuf,
    pub worktree: PathBuf,
}

impl Link {
    /// Tells whether a tab is the one for this link. After a move, one of the two paths still fits.
    pub fn fits(&self, tab: &Tab) -> bool {
        tab.main.is_some() && (tab.main.as_ref() == Some(&self.main) || tab.worktree.as_ref() == Some(&self.worktree))
    }
}

impl Tab {
    /// Finds the main tab of a linked one, with its project. Only reading is safe there, as a sandboxed command may have
    /// written the link.
    pub fn find_main(&self, project: &Project) -> Option<(Project, Self)> {
        let main = Project::discover(&project.shared.root.join(self.main.as_ref()?)).ok()?;
        let tab: Self = Records::of(&main).read(&self.id.key()).ok()??;
        tab.main.is_none().then_some((main, tab))
    }

    /// Gives a linked tab the owner and the session of its main tab. Without that, it keeps the ones last stored.
    pub(super) fn follow_main(&mut self, project: &Project) {
        if let Some((_, main)) = self.find_main(project) {
            (self.session, self.owner, self.possible_owners) = (main.session, main.owner, main.possible_owners);
            (self.agent, self.evicted) = (main.agent, main.evicted);
            (self.conversation, self.agent_session) = (main.conversation, main.agent_session);
        }
    }

    /// Returns the folder that holds the tab's worktrees of all repositories.
    pub fn home(&self) -> Option<&Path> {
        let (root, below) = (self.worktree.as_deref()?, self.subfolder.as_deref().unwrap_or(Path::new("")));
        root.ancestors().nth(below.components().count()).filter(|_| root.ends_with(below))
    }

    /// Removes the folders that held the tab's worktrees, as far as they are empty.
    pub fn remove_empty_home(&self, project: &Project) {
        if let Some(home) = self.home().filter(|_| self.main.is_none()) {
            self.subfolder.iter().for_each(|_| files::remove_empty_folders(home));
            project.remove_worktrees_folder(home);
        }
    }

    /// Returns where the tab's worktree goes in a folder of worktrees.
    pub fn place_in(&self, worktrees: &Path) -> PathBuf {
        self.subfolder.iter().fold(worktrees.join(self.id.as_str()), |home, below| home.join(below))
    }
}

/// Refuses an id that a tab of its own has in one of the other repositories.
pub(super) fn require_free(project: &Project, id: &TabId) -> Result<()> {
    for repo in &project.config()?.repo {
        let Ok(other) = Project::discover(&repo.path.seen_from(&project.shared.root)) else { continue };
        let is_foreign = |tab: &Tab| {
            tab.main.as_ref().is_none_or(|main| files::resolve(&other.shared.root.join(main)) != project.shared.root)
        };
        if other.shared != project.shared && Tab::find(&other, id).ok().flatten().as_ref().is_some_and(is_foreign) {
            return Err(Error::refused(format!("{} has a tab {id} of its own", repo.path)).hint("choose another id"));
        }
    }
    Ok(())
}
