//! Makes whichever of a tab's sidecar, branch and worktree are missing, and can take that back.

use std::path::{Path, PathBuf};

use crate::git::{Branch, Expect, Head, Oid, Worktree};
use crate::os::{self, Lock, access, failpoint, files, removal};
use crate::project::Project;
use crate::snapshot::{self, Cause, FileKind, Reach, Subject};
use crate::store::LockName;
use crate::tab::Tab;
use crate::util::error::{Error, Kind, Result};
use crate::util::{notice, text};

/// A quicker source than git for the files of a new worktree.
pub trait CheckoutSource {
    /// Announces that a worktree is about to be registered, and that [`Self::fill`] will follow.
    fn expect(&mut self) {}

    /// Puts in a commit's files and index, or returns false and leaves that to git.
    fn fill(&mut self, _empty: &Worktree, _commit: Oid) -> Result<bool> {
        Ok(false)
    }
}

impl CheckoutSource for () {}

/// Makes a tab's folders and branch, and remembers which ones it made. Only those are undone, as a branch or folder
/// that was there may hold work.
pub struct Provisioning<'a> {
    project: &'a Project,
    tab: &'a Tab,
    /// Whether the tab's record named its worktree before this run.
    had_worktree: bool,
    sidecar: Option<PathBuf>,
    branch: Option<(&'a Branch, Oid)>,
    worktree: Option<Worktree>,
}

impl<'a> Provisioning<'a> {
    /// Starts with nothing made yet.
    pub fn new(project: &'a Project, tab: &'a Tab, had_worktree: bool) -> Self {
        Self { project, tab, had_worktree, sidecar: None, branch: None, worktree: None }
    }

    /// Makes whichever of the sidecar, branch and worktree are missing. `lock` is the tab's lock, and `start` is
    /// where a missing branch is made.
    pub fn complete(&mut self, lock: &Lock, start: Oid, source: &mut dyn CheckoutSource) -> Result<()> {
        failpoint::reach("enter.recorded")?;
        let sidecar = self.tab.sidecar(self.project);
        self.sidecar = files::stat(&sidecar.root)?.is_none().then(|| sidecar.root.clone());
        sidecar.create(self.project)?;
        let (Some(root), Some(branch)) = (&self.tab.worktree, &self.tab.branch) else { return Ok(()) };
        let repo = &self.project.repo;

        // The lock is taken before looking, as the git of an `enter` that was killed may still be registering this
        // worktree.
        let worktrees_lock = self.project.lock(LockName::Worktrees)?;
        // A checkout source replaces the folder, and an existing one may be someone's current folder.
        let is_new = files::stat(root)?.is_none();
        let tree = match repo.linked_worktree(root)? {
            // `worktree.root` may name the folder that holds the user's own worktrees.
            Some(tree) if !self.had_worktree && !self.tab.owns(self.project, &tree) => {
                let message = format!("{} is a worktree that tabs did not make", root.display());
                return Err(Error::refused(message).hint("choose another id"));
            }
            Some(tree) if Worktree::at(root).as_ref() == Some(&tree) || files::list(root)?.is_empty() => tree,
            _ => {
                if is_new {
                    source.expect();
                }
                self.register(&worktrees_lock, root, branch, start)?
            }
        };
        drop(worktrees_lock);
        if Worktree::at(root).is_none() {
            // Checking it out anew would hide the work that is on a disk which is not mounted.
            if let Some(above) = self.tab.home().unwrap_or(root).ancestors().nth(2).filter(|above| !above.exists()) {
                let id = &self.tab.id;
                let message = format!("{} cannot be found", above.display());
                return Err(Error::new(Kind::NotFound, format!("{message}, and the worktree of tab {id} was in it"))
                    .hint(format!("mount it or move it back, or give its files up: tabs --tab {id} leave --force")));
            }
            notice::warn(format!("{} was gone; checking it out again", root.display()));
            repo.refill_worktree(&tree)?;
        }
        failpoint::reach("enter.registered")?;
        // The index is written last, so without one an earlier `enter` died before it finished.
        if !tree.git_dir.join("index").exists() {
            files::remove(&tree.git_dir.join("index.lock"))?;
            let commit = repo.head_commit(&tree)?.unwrap_or(start);
            let empty = self.worktree.is_some() && is_new;
            if !empty && !crate::tab::changes_without_index(self.project, &tree)?.is_empty() {
                self.save_before_checkout(&tree)?;
            }
            if !(empty && notice::or_warn("a spare worktree was not used", source.fill(&tree, commit)) == Some(true)) {
                repo.fill_worktree(lock, &tree)?;
            }
            repo.run_post_checkout_hook(&tree, commit);
        }
        failpoint::reach("enter.filled")
    }

    fn save_before_checkout(&self, tree: &Worktree) -> Result<()> {
        let subject = Subject::tree(self.project, tree)?;
        let saved =
            snapshot::save(self.project, &subject, Cause::Guard, Reach::Usual, "before a new checkout")?.snapshot;
        let unsaved = text::some_of(saved.losses().filter(|skipped| skipped.sort == FileKind::Work));
        if !unsaved.is_empty() {
            let message = format!("{} has no index, and a checkout could replace {unsaved}", tree.root.display());
            return Err(Error::refused(message).hint("move them away"));
        }
        notice::warn(format!(
            "{} had no index, so it is checked out again; to get its edits back, run there: tabs snapshot restore {}",
            tree.root.display(),
            saved.id
        ));
        Ok(())
    }

    fn register(&mut self, worktrees_lock: &Lock, root: &Path, branch: &'a Branch, start: Oid) -> Result<Worktree> {
        let project = self.project;
        let repo = &self.project.repo;
        if files::stat(root)?.is_some_and(|metadata| !metadata.is_dir()) || !files::list(root)?.is_empty() {
            return Err(Error::refused(format!("{} exists and is not a worktree of this repository", root.display()))
                .hint("move it away, or choose another id"));
        }
        [root, &repo.common_dir.join("worktrees")].into_iter().try_for_each(access::require_writable)?;
        if repo.read_ref(&branch.full())?.is_some() {
            if let Some(other) = repo.checkout_of(&project.shared, branch)? {
                let hint = match other == project.shared {
                    true => "switch the shared tree to another branch first".to_owned(),
                    false => {
                        format!("to make a tab of that, run: tabs -C {} enter --adopt", os::quote_path(&other.root))
                    }
                };
                return Err(Error::refused(format!("{branch} is checked out in {}", other.root.display())).hint(hint));
            }
            notice::progress(format!("continuing on the existing branch {branch}"));
        } else if repo.swap_branch(
            worktrees_lock,
            &project.shared,
            branch,
            Expect::Absent,
            Some(start),
            "tabs: enter",
        )? {
            self.branch = Some((branch, start));
        }
        let reason = self.tab.lock_reason();
        let tree = repo.register_worktree(worktrees_lock, &project.shared, root, &Head::On(branch.clone()), &reason)?;
        Ok(self.worktree.insert(tree).clone())
    }

    /// Removes the worktree, branch and sidecar that this run made.
    pub fn undo(&self) -> Result<()> {
        let project = self.project;
        let repo = &self.project.repo;
        let lock = project.lock(LockName::Worktrees)?;
        if let Some(tree) = &self.worktree {
            repo.delete_worktree(tree)?;
            self.tab.remove_empty_home(project);
        }
        if let Some((branch, tip)) = self.branch {
            repo.swap_branch(&lock, &project.shared, branch, Expect::At(tip), None, "tabs: undo enter")?;
        }
        if let Some(sidecar) = &self.sidecar {
            removal::discard(sidecar, sidecar.parent().unwrap_or(sidecar))?;
            files::prune_empty(&project.sidecars(), &project.shared.root);
        }
        Ok(())
    }
}
