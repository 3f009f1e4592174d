//! Proves that what lies at a tab's path is the worktree that `tabs` made for it.

use super::Tab;
use crate::git::{DirtyState, Objects, RepoPath, Worktree};
use crate::os::{files, removal};
use crate::project::Project;
use crate::store::name::TabId;
use crate::util::error::Result;

/// What is left of a tab's worktree.
pub struct TabWorktree {
    /// Git's entry for it.
    pub entry: Option<Worktree>,
    pub folder: FolderState,
}

/// What is found at the path of a tab's worktree.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FolderState {
    /// The tab has no folder there, and is not supposed to.
    Absent,
    Linked,
    /// It is the tab's, but its `.git` file or git's entry is gone.
    Unlinked,
    /// It may have been deleted, moved or unmounted.
    Missing,
    /// Something else is at its path.
    Foreign,
}

impl TabWorktree {
    /// Looks at git's entry for a tab's worktree, and at what lies at its path.
    pub fn of(project: &Project, tab: &Tab) -> Result<Self> {
        let Some(root) = &tab.worktree else { return Ok(Self { entry: None, folder: FolderState::Absent }) };
        let entry = tab.entry(project)?;
        let is_here = entry.as_ref().is_some_and(|entry| entry.root == *root);
        let was_filled = entry.as_ref().is_some_and(|entry| entry.git_dir.join("index").exists());
        let folder = match (files::stat(root)?, Worktree::link_in(root)) {
            (None, _) if was_filled && !removal::is_under_way(root) => FolderState::Missing,
            (None, _) => FolderState::Absent,
            (Some(found), _) if !found.is_dir() => FolderState::Foreign,
            _ if is_here && Worktree::at(root) == entry => FolderState::Linked,
            (_, Some(git_dir)) if project.repo.has_entry(&git_dir) && !git_dir.join("HEAD").exists() => {
                FolderState::Unlinked
            }
            // An empty folder is what a mount point looks like when nothing is mounted.
            _ if was_filled && files::list(root)?.is_empty() => FolderState::Missing,
            (_, None) if is_here && !root.join(".git").is_dir() => FolderState::Unlinked,
            _ => FolderState::Foreign,
        };
        Ok(Self { entry, folder })
    }

    /// Returns the worktree, if git can be run in it.
    pub fn tree(&self) -> Option<&Worktree> {
        self.entry.as_ref().filter(|_| self.folder == FolderState::Linked)
    }

    /// Tells whether the folder is the tab's, and so may be deleted once it is saved.
    pub fn is_ours(&self) -> bool {
        matches!(self.folder, FolderState::Linked | FolderState::Unlinked)
    }
}

impl Tab {
    /// Returns the reason with which the tab's worktree is locked. It is also the mark by which `tabs` knows the
    /// worktrees that it made.
    pub fn lock_reason(&self) -> String {
        lock_reason(&self.id)
    }

    /// Tells whether a linked worktree was made for this tab. A user may have unlocked it or switched its branch, but
    /// hardly both.
    pub fn owns(&self, project: &Project, tree: &Worktree) -> bool {
        is_marked_for(tree, &self.id)
            || self.worktree.as_ref() == Some(&tree.root)
                && project
                    .repo
                    .head(tree)
                    .is_ok_and(|head| head.branch().is_some() && head.branch() == self.branch.as_ref())
    }

    /// Finds git's entry for the tab's worktree, with the path that git has on record.
    pub fn entry(&self, project: &Project) -> Result<Option<Worktree>> {
        let repo = &project.repo;
        let root = self.worktree.as_deref();
        let usual = root.and_then(Worktree::at).filter(|tree| repo.has_entry(&tree.git_dir));
        if let Some(tree) = usual.filter(|tree| tree.is_linked() && self.owns(project, tree)) {
            return Ok(Some(tree));
        }
        Ok(repo.linked_worktrees()?.into_iter().find(|tree| self.owns(project, tree)))
    }
}

fn lock_reason(id: &TabId) -> String {
    format!("tab {id}; end it with `tabs --tab {id} leave`")
}

/// Tells whether a worktree's entry has the mark of this tab.
pub fn is_marked_for(tree: &Worktree, id: &TabId) -> bool {
    tree.lock_reason().trim_end() == lock_reason(id)
}

/// Tells whether a worktree's entry has the mark of some tab.
pub fn is_tabs_worktree(tree: &Worktree) -> bool {
    tree.lock_reason().starts_with("tab ") && tree.lock_reason().contains("; end it with `tabs --tab ")
}

/// Lists the files that differ from `HEAD` in a worktree without an index. A killed `enter` leaves no index, but so
/// does a user who deletes a damaged one.
pub fn changes_without_index(project: &Project, tree: &Worktree) -> Result<Vec<RepoPath>> {
    let objects = &project.repo.objects;
    let head = project.repo.head_commit(tree)?.map_or(Ok(objects.empty_tree()), |head| objects.tree_of(head))?;
    let committed = objects.files(head, &RepoPath::default())?;
    let is_committed = |path: &RepoPath| {
        committed.get(path).is_some_and(|entry| {
            let content = Objects::raw_content(&path.on_disk(&tree.root), entry.mode);
            content.and_then(|content| objects.hash(&content)).is_ok_and(|id| id == entry.id)
        })
    };
    let present =
        tree.dirty()?.into_iter().filter(|dirty| dirty.state == DirtyState::Untracked).map(|dirty| dirty.path);
    Ok(present.filter(|path| !is_committed(path)).collect())
}
