//! Finds a tab's worktree again after it or the repository has been moved or copied.

use std::path::{Path, PathBuf};

use crate::git::{Repo, Worktree};
use crate::os::{self, files, removal};
use crate::project::Project;
use crate::project::origin::Origin;
use crate::store::LockName;
use crate::tab::{FolderState, Tab, TabWorktree};
use crate::util::error::{AtPath, Result};
use crate::util::time::Span;
use crate::util::{notice, text};
use crate::{operation, snapshot};

impl Tab {
    /// Repairs the tab's record and git's links if its worktree is found, here or at one of `also`. The caller holds
    /// the tab's lock.
    pub fn locate(self, project: &Project, also: &[PathBuf]) -> Result<Self> {
        let Some(root) = &self.worktree else { return Ok(self) };
        removal::put_back(root)?;
        let Some(entry) = self.entry(project)?.filter(|entry| entry.root != *root || !entry.is_linked()) else {
            return Ok(self);
        };
        let usual = self.place_in(&project.worktrees().unwrap_or_else(|_| project.default_worktrees()));
        match find_folder(project, &entry, [root, &entry.root, &usual].into_iter().chain(also)) {
            Some(found) => self.relink(project, &found),
            None => Ok(self),
        }
    }

    /// Gives the tab a path of its own in a copy of the repository, if its worktree was not copied too. `tabs enter`
    /// will check it out there.
    pub fn give_up_foreign_worktree(self, project: &Project) -> Result<Self> {
        if self.worktree.is_none() || TabWorktree::of(project, &self)?.folder == FolderState::Linked {
            return Ok(self);
        }
        let root = self.free_place(project)?;
        match self.entry(project)? {
            Some(entry) => self.relink(project, &Worktree { root, ..entry }),
            None => self.record_worktree(project, &root),
        }
    }

    fn free_place(&self, project: &Project) -> Result<PathBuf> {
        // A configured folder may be the original's too.
        let usual = self.place_in(&project.default_worktrees());
        Ok(match files::stat(&usual)? {
            None => usual,
            Some(_) => self.place_in(&project.default_worktrees().join(format!("_copy-{}", text::nonce()))),
        })
    }

    /// Finds the tab's worktree for a copy of the repository whose original cannot be seen. A worktree at one of the
    /// `own` places is taken. One at its old path or `elsewhere` may still be the original's, so the tab gets a copy of
    /// it.
    pub fn locate_or_copy(self, project: &Project, own: &[PathBuf], elsewhere: &[PathBuf]) -> Result<Self> {
        let (Some(root), Some(entry)) = (self.worktree.clone(), self.entry(project)?) else {
            return self.give_up_foreign_worktree(project);
        };
        let linked = Some(entry.clone()).filter(Worktree::is_linked);
        if let Some(found) = linked.or_else(|| find_folder(project, &entry, own)) {
            return if found.root == root { Ok(self) } else { self.relink(project, &found) };
        }
        let Some(found) = find_folder(project, &entry, [&root].into_iter().chain(elsewhere)) else {
            return if files::stat(&root)?.is_none() { Ok(self) } else { self.give_up_foreign_worktree(project) };
        };
        let from = found.root.display();
        let place = self.free_place(project)?;
        notice::progress(format!("copying {from}"));
        if notice::or_warn(&format!("the files of tab {} stay in {from}", self.id), copy(&found.root, &place)).is_some()
        {
            notice::warn(format!(
                "{from} may belong to another repository, so tab {} goes on in a copy; if this one was moved, delete that",
                self.id
            ));
        }
        self.relink(project, &Worktree { root: place, ..entry })
    }

    /// Returns the other repository that the tab's worktree is linked to, if this very tab is on record there too.
    pub fn taken_by(&self, project: &Project) -> Option<Project> {
        let tree = self
            .worktree
            .as_deref()
            .and_then(Worktree::at)
            .filter(|tree| !project.repo.has_entry(&tree.git_dir) && tree.is_linked())?;
        let other = Project::new(Repo::open(&tree.git_dir, Some(&tree.root)).ok()?, tree.root).ok()?;
        let twin = Self::find(&other, &self.id).ok()??;
        // A repository that knows that it is a copy has advanced this time, and so takes nothing from its original.
        (self.entered..self.entered.after(Span::seconds(1))).contains(&twin.entered).then_some(other)
    }

    /// Takes the worktree back from a copy of the repository. The caller holds the tab's lock.
    pub fn take_back(self, project: &Project) -> Result<Self> {
        let entry = self.entry(project)?.filter(|entry| Some(&entry.root) == self.worktree.as_ref());
        let Some((entry, other)) = entry.zip(self.taken_by(project)) else { return Ok(self) };
        let other = other.shared.root.display();
        notice::warn(format!("took tab {} back from {other}; what was committed there stays there", self.id));
        self.relink(project, &entry)
    }

    /// Makes `tree` the tab's worktree. The record goes last, so that a kill leaves this to be done again.
    fn relink(self, project: &Project, tree: &Worktree) -> Result<Self> {
        let lock = project.lock(LockName::Worktrees)?;
        tree.relink()?;
        drop(lock);
        self.record_worktree(project, &tree.root)
    }

    fn record_worktree(self, project: &Project, root: &Path) -> Result<Self> {
        snapshot::relocate(project, &self.folder(project), root)?;
        let report = format!("the worktree of tab {} is at {}", self.id, root.display());
        operation::record(project, Some(&self.id), "move", &report);
        notice::progress(report);
        Self::edit(project, &self.id, |tab| {
            tab.worktree = Some(root.to_owned());
            Ok(())
        })
    }
}

/// Copies a folder so that the copy appears whole or not at all.
fn copy(from: &Path, to: &Path) -> Result<()> {
    let partial = to.with_file_name(format!("_copying-{}", files::name_of(to)));
    let discard = || removal::discard(&partial, files::make_parent(to)?);
    discard()?;
    let copy_one = |found: walkdir::DirEntry| {
        let target = partial.join(found.path().strip_prefix(from).unwrap_or(found.path()));
        match found.file_type() {
            kind if kind.is_dir() => std::fs::create_dir_all(&target),
            kind if kind.is_symlink() => os::symlink(&std::fs::read_link(found.path())?, &target),
            kind if kind.is_file() => std::fs::copy(found.path(), &target).map(drop),
            _ => Ok(()),
        }
    };
    let copied = walkdir::WalkDir::new(from).into_iter().try_for_each(|found| copy_one(found?));
    copied.and_then(|()| files::rename(&partial, to)).at("copy", from).inspect_err(|_| drop(discard()))
}

/// Returns the first of `candidates` that holds the files for this entry, and is no other repository's.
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
    let root = candidates.into_iter().map(|root| files::resolve(root)).find(fits)?;
    Some(Worktree { root, git_dir: entry.git_dir.clone() })
}

/// Tells whether this entry lies in a copy of the repository in which `tabs` has not run yet. `git worktree repair`
/// there points the original's worktrees at such entries.
fn is_in_fresh_copy(project: &Project, git_dir: &Path) -> bool {
    git_dir.ancestors().nth(2).and_then(Origin::read).is_some_and(|origin| origin.root == project.shared.root)
}
