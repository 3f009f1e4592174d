//! A private worktree, reused so that build caches stay warm, for running things on an exact tree. Each target
//! has its own, so that no queue waits for another.

use std::path::{Path, PathBuf};

use crate::checkout::{dependencies, virtualenv};
use crate::git::{Head, Oid, ScratchWorktree, Worktree};
use crate::linked::LinkedRepo;
use crate::os::{self, Lock, access, files, removal};
use crate::project::Project;
use crate::run::launch::{InternalJob, InternalJobResult};
use crate::run::{Limit, manifest, setup, slot, stop, trust};
use crate::store::name::SlotName;
use crate::store::{LockName, TargetKey};
use crate::util::error::{Error, Result};

/// The check worktree, locked for the use of one process.
pub struct CheckWorktree {
    pub tree: Worktree,
    lock: Lock,
    /// Those of the other repositories, which lie where relative paths from this one expect them.
    beside: Vec<CheckWorktree>,
}

/// The folder's name. It cannot clash with a tab's, as no tab id starts with an underscore.
const NAME: &str = "_stage";
const LOCK_REASON: &str = "tabs runs hooks and checks here";

/// Lists git's entries for the check worktrees. After a move of the repository they still point at the old place.
fn entries(project: &Project) -> Result<Vec<Worktree>> {
    Ok(project.repo.linked_worktrees()?.into_iter().filter(is_check_worktree).collect())
}

/// Returns the key of the target that a check worktree is for, which ends the reason on its lock.
fn key_of(entry: &Worktree) -> TargetKey {
    TargetKey(entry.lock_reason().trim_end().split_once('.').map(|(_, key)| key.to_owned()))
}

/// Tells whether `tree` is a check worktree, by the reason on its lock.
pub fn is_check_worktree(tree: &Worktree) -> bool {
    tree.lock_reason().starts_with(LOCK_REASON)
}

/// Links the check worktrees to their entries again after a move, so that their caches stay warm. If one is not found,
/// the next check makes another.
pub fn locate_check_worktrees(project: &Project, also: &[PathBuf]) -> Result<()> {
    let _lock = project.lock(LockName::Worktrees)?;
    for entry in entries(project)?.into_iter().filter(|entry| !entry.is_linked()) {
        let folder = project.worktrees().unwrap_or_else(|_| project.default_worktrees());
        let usual = folder.join(files::name_of(&entry.root));
        match crate::checkout::find_folder(project, &entry, [&entry.root, &usual].into_iter().chain(also)) {
            Some(found) => found.relink()?,
            None => project.repo.delete_entry(&entry)?,
        }
    }
    Ok(())
}

/// Chooses the folder. It is the usual one unless something else is there, such as the check worktree of another
/// repository with the same `worktree.root`.
fn root(project: &Project) -> Result<PathBuf> {
    let folder = project.worktrees()?;
    let repo = &project.repo;
    let suffix = repo.objects.hash(os::path_bytes(&repo.common_dir))?.short();
    let key = project.target_key()?.suffix();
    let subfolder = project.worktree_subfolder()?;
    let place =
        |name: String| subfolder.as_ref().map_or(folder.join(&name), |below| folder.join(name + "s").join(below));
    let [usual, other] = [format!("{NAME}{key}"), format!("{NAME}-{suffix}{key}")].map(place);
    let root = if files::stat(&other)?.is_none() && is_ours(project, &usual)? { usual } else { other };
    require_ours(project, root)
}

fn require_ours(project: &Project, root: PathBuf) -> Result<PathBuf> {
    if is_ours(project, &root)? {
        return Ok(root);
    }
    Err(Error::refused(format!("{} is in the way of the check worktree", root.display())).hint("move it away"))
}

/// Tells whether `root` is free, or is a check worktree that this repository made.
fn is_ours(project: &Project, root: &Path) -> Result<bool> {
    Ok(match (files::stat(root)?, Worktree::link_in(root)) {
        (None, _) => true,
        (Some(found), _) if !found.is_dir() => false,
        (_, Some(git_dir)) => {
            let tree = Worktree { root: root.to_owned(), git_dir };
            project.repo.has_entry(&tree.git_dir) && (is_check_worktree(&tree) || !tree.git_dir.join("HEAD").exists())
        }
        (_, None) => files::list(root)?.is_empty(),
    })
}

/// Deletes git's entry, and the folder too if that is still the check worktree.
fn delete(project: &Project, entry: &Worktree) -> Result<()> {
    if is_ours(project, &entry.root)? { project.repo.delete_worktree(entry) } else { project.repo.delete_entry(entry) }
}

/// This variable gives the check worktree's path to whatever runs in it.
const INSIDE: &str = "TABS_STAGE";

/// Refuses a call from a hook or check that a promote is running. If it waited for the check worktree or the queue, it
/// would wait for the promote that is waiting for it.
pub fn require_outside(project: &Project) -> Result<()> {
    if std::env::var_os(INSIDE)
        .and_then(|root| Worktree::link_in(root.as_ref()))
        .is_none_or(|git_dir| !project.repo.has_entry(&git_dir))
    {
        return Ok(());
    }
    Err(Error::refused("a hook or check that a promote is running cannot itself check, promote or pull")
        .hint(format!("skip that call where {INSIDE} is set")))
}

impl CheckWorktree {
    /// Waits for the check worktree, makes it hold exactly `commit` apart from ignored files, and sets it up.
    /// Each `[[repo]]` gets one beside it, with what is about to land there or else with its shared branch.
    pub fn ready(project: &Project, commit: Oid) -> Result<Self> {
        require_outside(project)?;
        project.find_room_for_worktrees()?;
        let mut worktree = Self::at(project, root(project)?, project.target_key()?, commit)?;
        for repo @ LinkedRepo { project: other, way, .. } in &LinkedRepo::all(project) {
            let root = require_ours(other, files::normalize(&worktree.tree.root.join(way)))?;
            let key = TargetKey(Some(other.repo.objects.hash(os::path_bytes(&root))?.short()));
            let commit = repo.commit_to_check()?;
            worktree.beside.push(Self::at(other, root, key, commit)?.set_up(other, commit)?);
        }
        worktree.set_up(project, commit)
    }

    fn set_up(self, project: &Project, commit: Oid) -> Result<Self> {
        if self.tree.root.join(".gitmodules").exists() {
            self.scratch().reset_submodules()?;
            setup::fill_submodules(project, &self.tree)?;
        }
        let trusted = trust::trusted(project)?;
        if !(trusted.prepare.is_empty() && trusted.setup.is_empty()) {
            // Dependencies are installed again when a file that pins them changes.
            let basis = dependencies::digest(project, &trusted.prepare, commit)?.to_string();
            setup::set_up(project, &self.tree, &basis, &self.environment(project))?;
        }
        Ok(self)
    }

    fn environment(&self, project: &Project) -> [(&'static str, String); 4] {
        let text = |path: &PathBuf| path.to_string_lossy().into_owned();
        // What runs here may be running for a whole batch of tabs.
        [
            (crate::tab::VARIABLE, String::new()),
            (INSIDE, text(&self.tree.root)),
            ("TABS_WORKTREE", text(&self.tree.root)),
            ("TABS_SHARED", text(&project.shared.root)),
        ]
    }

    /// Runs a shell line in the check worktree, under a supervisor and with a time limit.
    pub fn run(
        &self,
        project: &Project,
        (purpose, line): (&str, &str),
        timeout: Limit,
        slot: Option<&SlotName>,
    ) -> Result<InternalJobResult> {
        // An editable install would have a check pass on code that is not landing.
        let first = virtualenv::python_path(&virtualenv::imported_from_elsewhere(project, &self.tree)?);
        let python = first.clone().map(|folders| ("PYTHONPATH", folders));
        let environment = &Vec::from_iter(self.environment(project).into_iter().chain(python));
        let mut result =
            InternalJob { line, purpose, slot, folder: &self.tree.root, timeout, environment }.run(project)?;
        if first.is_some() && String::from_utf8_lossy(&result.output).contains("ModuleNotFoundError") {
            result.output.extend(
                b"tabs: Python was made to import the code that would land, and not the editable install's; \
                  worktree.setup can build the modules that git does not track\n",
            );
        }
        Ok(result)
    }

    fn at(project: &Project, root: PathBuf, key: TargetKey, commit: Oid) -> Result<Self> {
        let repo = &project.repo;
        let entry = Worktree::link_in(&root).unwrap_or_else(|| repo.common_dir.join("worktrees"));
        [&root, &entry].into_iter().try_for_each(|folder| access::require_writable(folder))?;
        let lock = slot::lend(project).and_then(|_loans| project.lock(LockName::CheckWorktree(key.clone())))?;
        // A check whose promote was killed may still be writing here.
        for item in manifest::read(project)?
            .iter()
            .filter(|item| item.job().is_some_and(|job| job.folder == root && job.tied_to.is_some()))
        {
            stop::remove(project, item)?;
        }
        let tree = match Worktree::at(&root).filter(Worktree::is_linked) {
            Some(tree) => tree,
            None => {
                let worktrees_lock = project.lock(LockName::Worktrees)?;
                entries(project)?.iter().filter(|entry| key_of(entry) == key).try_for_each(|it| delete(project, it))?;
                removal::discard(&root, root.parent().unwrap_or(&root))?;
                let reason = format!("{LOCK_REASON}{}", key.suffix());
                repo.register_worktree(&worktrees_lock, &project.shared, &root, &Head::Detached(commit), &reason)?
            }
        };
        let worktree = Self { tree, lock, beside: Vec::new() };
        // Only the holder of the check worktree runs git here, so any git lock was left by a holder that died.
        ["index.lock", "HEAD.lock", "reftable/tables.list.lock"]
            .iter()
            .try_for_each(|name| files::remove(&worktree.tree.git_dir.join(name)))?;
        let reset = || worktree.scratch().reset(commit);
        // A check may have left folders that are read-only.
        reset().or_else(|_| removal::make_writable(&worktree.tree.root).and_then(|()| reset()))?;
        Ok(worktree)
    }

    /// Returns the means to reset it and to commit in it.
    pub fn scratch(&self) -> ScratchWorktree<'_> {
        ScratchWorktree { tree: &self.tree, lock: &self.lock, variable: INSIDE }
    }
}

/// Removes the check worktrees, with those of other repositories beside them. Returns true if there was one.
pub fn remove_check_worktrees(project: &Project) -> Result<bool> {
    let (repos, worktrees) =
        (LinkedRepo::all(project), project.worktrees().unwrap_or_else(|_| project.default_worktrees()));
    let mut has_removed = false;
    for (owner, is_own) in repos.iter().map(|repo| (&repo.project, false)).chain([(project, true)]) {
        for entry in entries(owner)?.iter().filter(|entry| is_own || entry.root.starts_with(&worktrees)) {
            let _locks = [owner.lock(LockName::CheckWorktree(key_of(entry)))?, owner.lock(LockName::Worktrees)?];
            delete(owner, entry)?;
            let top =
                entry.root.ancestors().find(|above| files::name_of(above).starts_with(NAME)).unwrap_or(&entry.root);
            files::prune_empty(entry.root.parent().unwrap_or(top), top.parent().unwrap_or(top));
            project.remove_worktrees_folder(top);
            has_removed = true;
        }
    }
    Ok(has_removed)
}
