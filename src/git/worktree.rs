//! Finds, adds and removes working trees.

use std::path::{Path, PathBuf};

use super::{Branch, Entry, Git, Head, Oid, Repo, RepoPath};
use crate::os::{Lock, files, removal};
use crate::util::error::{AtPath, Error, Kind, Result};

/// This is a working tree, either the main one or a linked one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Worktree {
    pub root: PathBuf,
    /// This folder holds the tree's `HEAD` and index.
    pub git_dir: PathBuf,
}

impl Worktree {
    /// Returns the working tree whose top is exactly `root`.
    pub fn at(root: &Path) -> Option<Self> {
        let dot_git = root.join(".git");
        let git_dir = if dot_git.is_dir() { dot_git } else { gix::discover::path::from_gitdir_file(&dot_git).ok()? };
        git_dir.join("HEAD").exists().then(|| Self { root: root.to_owned(), git_dir: files::resolve(&git_dir) })
    }

    /// Prepares a git command at the top of this tree.
    pub(super) fn git(&self) -> Git {
        Git::at(&self.root).checking(&self.git_dir)
    }

    /// Prepares a git command that works even when the tree's folder is gone.
    ///
    /// It fetches nothing, since a nested repository's config could name any program for that.
    pub(super) fn git_without_files(&self) -> Git {
        Git::at(&self.git_dir)
            .checking(&self.git_dir)
            .env("GIT_ALLOW_PROTOCOL", "")
            .env("GIT_DIR", ".")
            .env("GIT_WORK_TREE", ".")
    }

    /// Tells whether it has so many files, about 1,500, that a pass over them takes noticeable time.
    pub fn is_large(&self) -> bool {
        self.git_dir.join("index").metadata().is_ok_and(|index| index.len() > 128 << 10)
    }

    /// Names the git command that stopped halfway here, if any.
    pub fn unfinished(&self) -> Option<&'static str> {
        const MARKS: [(&str, &str); 8] = [
            ("rebase-merge", "rebase"),
            ("rebase-apply/applying", "am"),
            ("rebase-apply", "rebase"),
            ("MERGE_HEAD", "merge"),
            ("CHERRY_PICK_HEAD", "cherry-pick"),
            ("REVERT_HEAD", "revert"),
            ("sequencer", "cherry-pick"),
            ("BISECT_LOG", "bisect"),
        ];
        let marked = MARKS.into_iter().find(|(mark, _)| self.git_dir.join(mark).exists());
        marked.map(|(_, command)| command).or_else(|| {
            // A reftable keeps these two as refs, not files.
            let mut pseudo_refs = MARKS[4..6].iter().filter(|_| self.git_dir.join("reftable").exists());
            pseudo_refs.find(|(name, _)| self.resolve(name).is_ok_and(|id| id.is_some())).map(|(_, command)| *command)
        })
    }

    /// Returns the branch on which a rebase that is under way here will end.
    pub fn rebased_branch(&self) -> Option<Branch> {
        let read = |folder: &str| files::read_text(&self.git_dir.join(folder).join("head-name")).ok()?;
        Branch::from_ref(["rebase-merge", "rebase-apply"].into_iter().find_map(read)?.trim())
    }

    /// Returns the top of the working tree that has this one as a submodule, if one has.
    pub fn superproject(root: &Path) -> Option<&Path> {
        let above = root.ancestors().skip(1).find(|above| above.join(".git").exists())?;
        let listing = files::read_text(&above.join(".gitmodules")).ok()??;
        let paths = listing.lines().filter_map(|line| line.split_once('=').filter(|(key, _)| key.trim() == "path"));
        paths.map(|(_, path)| above.join(path.trim().trim_matches('"'))).any(|path| path == root).then_some(above)
    }

    /// Lists the git folders of this tree's submodules, and of theirs.
    pub fn submodule_git_dirs(&self) -> Vec<PathBuf> {
        let is_git_dir = |path: &Path| path.join("HEAD").is_file() && path.join("objects").is_dir();
        let leads_on = |entry: &walkdir::DirEntry| {
            entry.file_type().is_dir()
                && (entry.file_name() == "modules" || !entry.path().parent().is_some_and(is_git_dir))
        };
        let folders = walkdir::WalkDir::new(self.git_dir.join("modules")).into_iter().filter_entry(leads_on).flatten();
        folders.map(walkdir::DirEntry::into_path).filter(|path| is_git_dir(path)).collect()
    }

    /// Moves the git folders of the submodules to `target`, as bare repositories that can be fetched from.
    pub fn move_submodule_git_dirs(&self, target: &Path) -> Result<()> {
        for git_dir in self.submodule_git_dirs() {
            let git = || Self { root: git_dir.clone(), git_dir: git_dir.clone() }.git_without_files();
            git().args(["config", "--unset", "core.worktree"]).output()?;
            git().args(["config", "core.bare", "true"]).run()?;
        }
        files::make_parent(target)?;
        files::rename(&self.git_dir.join("modules"), target).at("create", target)
    }

    /// Returns what a revision such as `REBASE_HEAD` means in this tree.
    pub fn resolve(&self, revision: &str) -> Result<Option<Oid>> {
        let git = self.git_without_files().args(["rev-parse", "--verify", "-q", "--end-of-options", revision]);
        git.text_if_yes()?.map(|id| id.parse()).transpose()
    }
}

impl Repo {
    /// Lists every linked worktree that git knows, whether or not its folder still exists.
    pub fn linked_worktrees(&self) -> Result<Vec<Worktree>> {
        let entries = files::list(&self.common_dir.join("worktrees"))?;
        entries.iter().filter_map(|git_dir| Worktree::of_entry(git_dir).transpose()).collect()
    }

    /// Returns this repository's linked worktree at `root`, whether or not its folder still exists.
    pub fn linked_worktree(&self, root: &Path) -> Result<Option<Worktree>> {
        match Worktree::at(root).filter(|tree| self.has_entry(&tree.git_dir)) {
            Some(tree) => Ok(Some(tree)),
            None => Ok(self.linked_worktrees()?.into_iter().find(|tree| tree.root == root)),
        }
    }

    /// Tells whether `git_dir` is where this repository keeps, or kept, the entry of a linked worktree.
    pub fn has_entry(&self, git_dir: &Path) -> bool {
        git_dir.parent() == Some(&self.common_dir.join("worktrees"))
    }

    /// Lists the staged changes of a worktree whose folder may be gone.
    pub fn staged_without_files(&self, entry: &Worktree) -> Result<Vec<(RepoPath, Entry)>> {
        let head = self.head_commit(entry)?.filter(|_| entry.git_dir.join("index").exists());
        let inside = Worktree { root: entry.git_dir.clone(), git_dir: entry.git_dir.clone() };
        let staged = head.map(|head| inside.staged(None, head)).transpose()?.into_iter().flatten();
        Ok(staged.filter_map(|(path, entry)| Some((path, entry?))).collect())
    }

    /// Returns the working tree that has `branch` checked out.
    pub fn checkout_of(&self, main: &Worktree, branch: &Branch) -> Result<Option<Worktree>> {
        let wanted = Head::On(branch.clone());
        if self.head(main)? == wanted {
            return Ok(Some(main.clone()));
        }
        // A worktree that is being made or removed has no readable HEAD, and not this branch either.
        let holds = |tree: &Worktree| self.head(tree).is_ok_and(|head| head == wanted) && tree.root.exists();
        if holds(&self.here) {
            return Ok(Some(self.here.clone()));
        }
        Ok(self.linked_worktrees()?.into_iter().find(holds))
    }

    /// Registers an empty worktree on a branch or, detached, on a commit, locked against pruning.
    ///
    /// Callers hold one `lock`, as `git worktree add` reads every other entry and dies on a half-written one.
    pub fn register_worktree(
        &self,
        lock: &Lock,
        main: &Worktree,
        root: &Path,
        head: &Head,
        reason: &str,
    ) -> Result<Worktree> {
        let git = self.skipping_ref_hook(main.git()).holding(lock)?.args([
            "worktree",
            "add",
            "--quiet",
            "--no-checkout",
            "--lock",
            "--reason",
            reason,
        ]);
        match head {
            Head::On(branch) => git.arg(root).arg(branch.as_str()).run()?,
            Head::Detached(id) => git.arg("--detach").arg(root).arg(id.to_string()).run()?,
        };
        let tree = Worktree::at(root)
            .ok_or_else(|| Error::new(Kind::Git, format!("git made no worktree at {}", root.display())))?;
        // Git-crypt looks for its keys in each worktree's own git folder. With a link, locking the repository locks all.
        if let Some(keys) = main.git_dir.strip_prefix(&self.common_dir).ok().map(|main| main.join("git-crypt"))
            && self.common_dir.join(&keys).is_dir()
        {
            let link = tree.git_dir.join("git-crypt");
            crate::os::symlink(&Path::new("../..").join(keys), &link).at("create", &link)?;
        }
        Ok(tree)
    }

    /// Returns the user's `checkout.workers`, or else the value that asks for one worker for each core.
    pub(super) fn checkout_workers(&self) -> String {
        self.config("checkout.workers").unwrap_or_else(|| "0".to_owned())
    }

    /// Checks out a registered worktree's files.
    pub fn fill_worktree(&self, lock: &Lock, tree: &Worktree) -> Result<()> {
        let git = tree.git().config("checkout.workers", &self.checkout_workers());
        git.args(["read-tree", "--reset", "-u", "HEAD"]).holding(lock)?.run().map(drop)
    }

    /// Brings back the files of a worktree whose folder was deleted, staged changes included.
    pub fn refill_worktree(&self, tree: &Worktree) -> Result<()> {
        files::write(&tree.root.join(".git"), [b"gitdir: ", crate::os::path_bytes(&tree.git_dir), b"\n"].concat())?;
        // With no index it was never filled, and writing one would pass for that.
        let filled = tree.git_dir.join("index").exists();
        if filled { tree.git().args(["checkout-index", "--all", "--index"]).run().map(drop) } else { Ok(()) }
    }

    /// Deletes a worktree that holds nobody's work, and git's entry for it.
    pub fn delete_worktree(&self, tree: &Worktree) -> Result<()> {
        removal::discard(&tree.root, tree.root.parent().unwrap_or(&tree.root))?;
        self.delete_entry(tree)
    }

    /// Deletes git's entry for a worktree, with its index and `HEAD`, and leaves the files.
    pub fn delete_entry(&self, tree: &Worktree) -> Result<()> {
        self.stop_builtin_monitor(tree);
        removal::discard(&tree.git_dir, &self.common_dir)
    }

    /// Waits until a branch's present value is on the disk, unless it is in `packed-refs`, which git flushes.
    pub fn flush_branch(&self, branch: &Branch) -> Result<()> {
        let mut paths = files::list(&self.common_dir.join("reftable"))?;
        paths.push(self.common_dir.join(if self.reftable { "reftable".to_owned() } else { branch.full() }));
        let changed = paths.iter().flat_map(|path| path.ancestors().take_while(|path| *path != self.common_dir));
        changed.collect::<std::collections::BTreeSet<&Path>>().into_iter().try_for_each(files::flush_if_present)
    }
}
