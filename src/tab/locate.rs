//! Finds a tab's worktree again after it or the repository has been moved or copied.

use std::path::{Path, PathBuf};

use super::{Checkout, Folder, Tab};
use crate::error::Result;
use crate::git::Worktree;
use crate::os::Lock;
use crate::project::{self, Project};
use crate::{events, files, notice, removal, snapshot, text};

impl Tab {
    /// Mends the tab's record and git's links if its worktree is found, here or at one of `also`.
    /// The caller holds the tab's lock.
    pub fn locate(self, project: &Project, also: &[PathBuf]) -> Result<Self> {
        let Some(root) = &self.worktree else { return Ok(self) };
        removal::put_back(root)?;
        let Some(entry) = self.entry(project)?.filter(|entry| entry.root != *root || !entry.is_linked()) else {
            return Ok(self);
        };
        let usual: PathBuf = project.worktrees().unwrap_or_else(|_| project.default_worktrees()).join(self.id.as_str());
        match find_folder(project, &entry, [root, &entry.root, &usual].into_iter().chain(also)) {
            Some(found) => self.relink(project, &found),
            None => Ok(self),
        }
    }

    /// In a copy of the repository: if the worktree was not copied too, gives the tab a path of its own,
    /// where `tabs enter` will check it out.
    pub fn give_up_foreign_worktree(self, project: &Project) -> Result<Self> {
        if self.worktree.is_none() || Checkout::of(project, &self)?.folder == Folder::Linked {
            return Ok(self);
        }
        // A configured folder may be the original's too.
        let usual: PathBuf = project.default_worktrees().join(self.id.as_str());
        let root: PathBuf = match files::stat(&usual)? {
            None => usual,
            Some(_) => project.default_worktrees().join(format!("_copy-{}", text::nonce())).join(self.id.as_str()),
        };
        match self.entry(project)? {
            Some(entry) => self.relink(project, &Worktree { root, ..entry }),
            None => self.record_worktree(project, &root),
        }
    }

    /// Makes `tree` the tab's worktree. The record goes last, so that a kill leaves this to be done again.
    fn relink(self, project: &Project, tree: &Worktree) -> Result<Self> {
        let turn: Lock = project.lock("worktrees")?;
        tree.relink()?;
        drop(turn);
        self.record_worktree(project, &tree.root)
    }

    fn record_worktree(self, project: &Project, root: &Path) -> Result<Self> {
        snapshot::relocate(project, &self.folder(project), root)?;
        let report: String = format!("the worktree of tab {} is at {}", self.id, root.display());
        events::record(project, Some(&self.id), "move", &report);
        notice::progress(report);
        Self::edit(project, &self.id, |tab| {
            tab.worktree = Some(root.to_owned());
            Ok(())
        })
    }
}

/// The first of `candidates` that holds the files for this entry, and is no other repository's.
pub fn find_folder<'a>(
    project: &Project,
    entry: &Worktree,
    candidates: impl IntoIterator<Item = &'a PathBuf>,
) -> Option<Worktree> {
    let fits = |root: &PathBuf| {
        // A power cut may have emptied the link.
        let is_torn = || *root == entry.root && root.join(".git").metadata().is_ok_and(|found| found.is_file());
        let Some(git_dir) = Worktree::link_in(root) else { return is_torn() };
        let is_used_there =
            || Worktree::of_entry(&git_dir).map_or(true, |theirs| theirs.is_some_and(|theirs| theirs.root == *root));
        git_dir == entry.git_dir
            || git_dir.ends_with(Path::new("worktrees").join(files::name_of(&entry.git_dir)))
                && (!is_used_there() || is_in_fresh_copy(project, &git_dir))
    };
    let root: PathBuf = candidates.into_iter().map(|root| files::resolve(root)).find(fits)?;
    Some(Worktree { root, git_dir: entry.git_dir.clone() })
}

/// Whether this entry lies in a copy of the repository in which `tabs` has not run yet.
/// `git worktree repair` there points the original's worktrees at such entries.
fn is_in_fresh_copy(project: &Project, git_dir: &Path) -> bool {
    git_dir.ancestors().nth(2).and_then(project::last_root).as_ref() == Some(&project.shared.root)
}

/// Whether `TABS_ID` was exported for a tab of another repository. A copy has tabs of the same names.
pub(super) fn is_inherited_from_elsewhere(project: &Project, id: &str) -> bool {
    let variable = |name: &str| std::env::var_os(name).map(PathBuf::from);
    // An id that was set by hand does not match the rest of what `enter` exported.
    variable("TABS_SIDECAR").is_some_and(|sidecar| sidecar.ends_with(id))
        && variable("TABS_SHARED")
            .and_then(|root| Worktree::at(&root))
            .is_some_and(|shared| shared.git_dir != project.shared.git_dir)
}
