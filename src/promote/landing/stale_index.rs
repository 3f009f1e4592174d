//! Notices an index from before a landing, and keeps it from being committed.
//!
//! Most git commands read the index first and lock it later. If a landing ends in between, git writes the old entries
//! back, and the next commit undoes the landing. No lock can prevent that, and a sandbox may hide such a command. So a
//! landing leaves a file that lists its commits. While that is there, the hooks and other `tabs`
//! commands look for entries of those commits. A hook removes it once no command from before the landing is left.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::recent::{Landings, index_stamp, path};
use super::{is_half_done, key, running_git};
use crate::git::{Branch, Entry, Mode, Oid, RepoPath, Worktree};
use crate::operation;
use crate::os::{Lock, Process, files};
use crate::project::Project;
use crate::store::LockName;
use crate::util::error::{Error, Result};
use crate::util::{notice, text};

/// Paths that are back at a version from before a landing.
#[derive(Default)]
struct RolledBack {
    /// The paths whose working file is not at that version, each with the entry that belongs in the index.
    staged_only: BTreeMap<RepoPath, Option<Entry>>,
    /// The paths whose working file is at that version too. A failed merge does that, but so does a person.
    with_file: Vec<RepoPath>,
}

/// Tells whether the tree has recent landings, and so may have a stale index.
pub fn is_possible(tree: &Worktree) -> bool {
    path(tree).exists()
}

/// Repairs a stale index at the start of any `tabs` command. It starts no process unless git has written the index
/// since the last look.
pub(super) fn look(project: &Project, tree: &Worktree) -> Result<()> {
    if Landings::of(tree).map_or(Ok(false), |landings| landings.is_rewritten(tree))?
        && let Some(lock) = lock_if_idle(project, tree)?
    {
        repair_if_rewritten(project, tree, &lock)?;
        project.repo.release_noted(lock)?;
    }
    Ok(())
}

/// Checks the index if git has written it since the last check, and puts back the entries of what has landed.
pub(super) fn repair_if_rewritten(project: &Project, tree: &Worktree, _lock: &Lock) -> Result<()> {
    let Some(landings) = Landings::of(tree) else { return Ok(()) };
    if !landings.is_rewritten(tree)? {
        return Ok(());
    }
    let index = index_stamp(tree)?;
    let undone = landings.undone_in(project, tree, None)?;
    if undone.staged_only.is_empty() {
        return landings.checked(index).write(tree);
    }
    // While another git holds the index, this is left for the next look.
    match undone.repair(project, tree, None) {
        Ok(()) => landings.ending_now(tree)?.write(tree),
        Err(_) => landings.checked(None).write(tree),
    }
}

/// Repairs the index for the tripwire. Git has read it by now, so a command that `writes_files` from it is refused and
/// must start again.
pub fn before_command(project: &Project, tree: &Worktree, writes_files: bool) -> Result<()> {
    let undone = review(project, tree, None, None)?;
    if !writes_files || undone.staged_only.is_empty() {
        return Ok(());
    }
    Err(undone.refusal("this command would spread that to the files"))
}

/// Repairs the index for the `pre-commit` hook of `git`, which reads its `index` again afterwards.
pub fn before_commit(project: &Project, tree: &Worktree, index: Option<&Path>, git: Option<&Process>) -> Result<()> {
    review(project, tree, index.filter(|index| !index.ends_with("index")), git).map(drop)
}

/// Refuses a branch update that would undo a landing. It runs in the `reference-transaction` hook, which `--no-verify`
/// does not skip.
pub fn before_update(
    project: &Project,
    tree: &Worktree,
    branch: &Branch,
    new: Oid,
    git: Option<&Process>,
) -> Result<()> {
    let repo = &project.repo;
    let objects = &project.repo.objects;
    let Some(landings) = Landings::of(tree).filter(|_| !new.is_null()) else { return Ok(()) };
    let Some(now) = repo.read_ref(&branch.full())?.filter(|now| *now != new) else { return Ok(()) };
    if repo.head(tree)?.branch() != Some(branch) {
        return Ok(());
    }
    if is_half_done(project, branch)? {
        return Err(Error::refused("a promote into this tree is not finished, and this would undo it")
            .hint("run `tabs status`, which finishes it, and try again"));
    }
    let (made, last) = (objects.commit(new)?, objects.commit(now)?);
    if made.parents.first() != Some(&now) && made.parents != last.parents {
        // `git reset` moves the branch to the `HEAD` that it read when it started.
        return match git.filter(|git| landings.predates(git) && !objects.is_ancestor(now, new).unwrap_or(false)) {
            Some(git) => Err(Error::refused(format!(
                "work landed on {branch} after {} began, which would drop it",
                git.describe()
            ))
            .hint("run it again")),
            None => Ok(()),
        };
    }
    let changes = objects.diff(last.tree, made.tree)?.into_iter().map(|change| (change.path, change.new));
    let undone = landings.undone(project, tree, last.tree, changes.collect())?;
    if !undone.staged_only.is_empty() {
        review(project, tree, None, None)?;
        return Err(undone.refusal("this commit would undo it"));
    }
    if undone.with_file.is_empty() {
        return Ok(());
    }
    files::remove(&path(tree))?;
    let names: Vec<String> = undone.with_file.iter().map(|path| format!(":(top,literal){path}")).collect();
    Err(Error::refused(format!("this commit would undo what has just landed in {}", text::some_of(&undone.with_file)))
        .hint(format!(
            "to keep what landed, first run: tabs guard allow --reason 'keep what landed' -- git restore -SW --source=HEAD -- {}\nif you mean to undo it, commit again",
            text::shell_line(&names)
        )))
}

/// Repairs an index, and stops watching if nothing was left wrong and only `caller` is older than the last landing.
fn review(project: &Project, tree: &Worktree, index: Option<&Path>, caller: Option<&Process>) -> Result<RolledBack> {
    if !is_possible(tree) {
        return Ok(RolledBack::default());
    }
    let lock = lock_if_idle(project, tree)?;
    let branch = project.repo.head(tree)?.branch().cloned();
    let Some(landings) = Landings::of(tree) else { return files::remove(&path(tree)).map(|()| RolledBack::default()) };
    if branch.as_ref().map_or(Ok(false), |branch| is_half_done(project, branch))? {
        return Ok(RolledBack::default());
    }
    // The commands are listed before the index is read, as one that ended in between may have written it.
    let mut others = running_git::in_tree(tree).into_iter().filter(|git| caller.is_none_or(|ours| ours.pid != git.pid));
    let older = others.find(|git| landings.predates(git));
    let undone = landings.undone_in(project, tree, index)?;
    let repaired = undone.repair(project, tree, index).is_ok();
    if let Some(older) = older.as_ref().filter(|_| !undone.staged_only.is_empty()) {
        notice::warn(format!(
            "if you staged that on purpose, end {}, which is older than the promote, and do it again",
            older.describe()
        ));
    }
    if index.is_none() && (lock.is_some() || branch.is_none()) {
        let was_right = undone.staged_only.is_empty();
        if older.is_none() && undone.with_file.is_empty() && (was_right || repaired && caller.is_some()) {
            files::remove(&path(tree))?;
        } else if !was_right {
            // The calling git holds the old entries still.
            landings.ending_now(tree)?.checked(None).write(tree)?;
        }
    }
    lock.map_or(Ok(()), |lock| project.repo.release_noted(lock)).map(|()| undone)
}

/// Takes the branch's lock. Returns `None` during a landing in this tree, on no branch, and for a caller that may not
/// write here.
fn lock_if_idle(project: &Project, tree: &Worktree) -> Result<Option<Lock>> {
    let Some(branch) = project.repo.head(tree)?.branch().cloned() else { return Ok(None) };
    let lock = project.try_lock(LockName::Branch(key(project, &branch)?)).ok().flatten();
    Ok(if is_half_done(project, &branch)? { None } else { lock })
}

impl Landings {
    fn undone_in(&self, project: &Project, tree: &Worktree, index: Option<&Path>) -> Result<RolledBack> {
        let Some(head) = project.repo.head_commit(tree)? else { return Ok(RolledBack::default()) };
        let current = project.repo.objects.tree_of(head)?;
        // This holds after most commits, and asking git would cost a promote a tenth of its time.
        if index.is_none() && project.repo.index_is_tree(tree, current) {
            return Ok(RolledBack::default());
        }
        let mut undone = self.undone(project, tree, current, tree.staged(index, head)?)?;
        if !undone.staged_only.is_empty() {
            // A conflict has no one entry, which is not the same as a missing one.
            let unmerged = tree.unmerged()?;
            undone.staged_only.retain(|path, _| !unmerged.contains(path));
        }
        Ok(undone)
    }

    /// Finds the `entries` that are back at a version from before a landing. Each of them differs from the tree
    /// `current`.
    fn undone(
        &self,
        project: &Project,
        tree: &Worktree,
        current: Oid,
        entries: BTreeMap<RepoPath, Option<Entry>>,
    ) -> Result<RolledBack> {
        let objects = &project.repo.objects;
        let mut undone = RolledBack::default();
        let mut old = BTreeSet::new();
        for [before, after] in
            self.moves.iter().filter(|ids| !entries.is_empty() && ids.iter().all(|id| objects.has(*id)))
        {
            let landed = objects.diff(objects.tree_of(*before)?, objects.tree_of(*after)?)?.into_iter();
            old.extend(
                landed.filter(|change| entries.get(&change.path) == Some(&change.old)).map(|change| change.path),
            );
        }
        for (path, staged) in entries.into_iter().filter(|(path, _)| old.contains(path)) {
            let right = objects.entry(current, &path)?.filter(|entry| entry.mode != Mode::Folder);
            let on_disk = match path.non_dir_ancestor(&tree.root)? {
                Some(_) => None,
                None => project.repo.entry_for(tree, &path.on_disk(&tree.root), &path, right.or(staged))?,
            };
            if on_disk == staged {
                undone.with_file.push(path);
            } else {
                undone.staged_only.insert(path, right);
            }
        }
        Ok(undone)
    }
}

impl RolledBack {
    /// Puts the right entries into the index. This loses nothing, as each entry that it replaces is in a commit.
    fn repair(&self, project: &Project, tree: &Worktree, index: Option<&Path>) -> Result<()> {
        if self.staged_only.is_empty() {
            return Ok(());
        }
        tree.set_entries(index, &self.staged_only, project.repo.objects.null_id())?;
        let what = format!(
            "a git command had put back the index from before a promote; it has what landed again in {}",
            text::some_of(self.staged_only.keys())
        );
        operation::record(project, None, "recovery", &what);
        notice::warn(what);
        Ok(())
    }

    fn refusal(&self, harm: &str) -> Error {
        let paths = text::some_of(self.staged_only.keys());
        Error::refused(format!("git read an index that lacks what has landed in {paths}, and {harm}"))
            .hint("run `tabs status`, which repairs the index, and try again")
    }
}
