//! Finds the folders that a logged operation worked on.

use crate::git::Worktree;
use crate::project::Project;
use crate::snapshot::Subject;
use crate::snapshot::change::{Position, TreeName};
use crate::tab::Tab;
use crate::util::error::{Error, Kind, Result};

/// The folders that a [`TreeName`] means now.
pub struct Place {
    /// This is `None` for a tab that has only a sidecar.
    pub tree: Option<Worktree>,
    pub tab: Option<Tab>,
}

impl Place {
    /// Finds them, or says why they are gone.
    pub fn find(project: &Project, name: &TreeName) -> Result<Self> {
        let gone = |what: String, hint: &str| Error::new(Kind::NotFound, what).hint(hint);
        match name {
            TreeName::Shared => Ok(Self { tree: Some(project.shared.clone()), tab: None }),
            TreeName::Other(root) => match project.repo.linked_worktree(root)?.filter(|tree| tree.root.exists()) {
                Some(tree) => Ok(Self { tree: Some(tree), tab: None }),
                None => {
                    Err(gone(format!("{} is gone", root.display()), "`tabs snapshot list --all` shows its snapshots"))
                }
            },
            TreeName::Tab { id, entered } => match Tab::find(project, id)?.filter(|tab| tab.entered == *entered) {
                Some(tab) if tab.worktree.is_some() && tab.tree(project).is_none() => Err(gone(
                    format!("the worktree of tab {id} is gone"),
                    &format!("to get it back, run: tabs enter {id}"),
                )),
                Some(tab) => Ok(Self { tree: tab.tree(project), tab: Some(tab) }),
                None => Err(gone(format!("tab {id} has ended"), "undo its leave first; `tabs log` shows that")),
            },
        }
    }

    /// Returns what a snapshot of these folders is taken of.
    pub fn subject(&self, project: &Project) -> Result<Subject> {
        match (&self.tab, &self.tree) {
            (Some(tab), _) => Ok(Subject::tab(project, tab)),
            (None, tree) => Subject::tree(project, tree.as_ref().unwrap_or(&project.shared)),
        }
    }

    /// Reads where its `HEAD` is.
    pub fn position(&self, project: &Project) -> Result<Option<Position>> {
        Ok(self.tree.as_ref().map(|tree| Position::of(project, tree)).transpose()?.flatten())
    }
}
