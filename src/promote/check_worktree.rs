//! A private worktree, reused so that build caches stay warm, for running things on an exact tree.

use std::path::{Path, PathBuf};

use crate::git::{Git, Head, Oid, Worktree};
use crate::os::{self, Lock, files, removal};
use crate::project::Project;
use crate::run::launch::{InternalJob, InternalJobResult};
use crate::run::{Limit, manifest, setup, stop, trust};
use crate::store::LockName;
use crate::util::error::{Error, Result};

pub struct CheckWorktree {
    pub tree: Worktree,
    lock: Lock,
}

/// No tab id starts with an underscore.
const NAME: &str = "_stage";
const LOCK_REASON: &str = "tabs runs hooks and checks here";

/// Git's entry for it, which a move of the repository leaves pointing at the old place.
fn stage_entry(project: &Project) -> Result<Option<Worktree>> {
    Ok(project.repo.linked_worktrees()?.into_iter().find(is_check_worktree))
}

pub fn is_check_worktree(tree: &Worktree) -> bool {
    tree.lock_reason().starts_with(LOCK_REASON)
}

/// Links it to its entry again after a move, so that its caches stay warm. If it is not found, the next check makes another.
pub fn locate_check_worktree(project: &Project, also: &[PathBuf]) -> Result<()> {
    let _turn = project.lock(LockName::Worktrees)?;
    let Some(entry) = stage_entry(project)?.filter(|entry| !entry.is_linked()) else { return Ok(()) };
    let usual = project.worktrees().unwrap_or_else(|_| project.default_worktrees()).join(files::name_of(&entry.root));
    match crate::checkout::find_folder(project, &entry, [&entry.root, &usual].into_iter().chain(also)) {
        Some(found) => found.relink(),
        None => project.repo.delete_entry(&entry),
    }
}

/// Its usual place, unless something else is there, such as the stage of another repository with the same `worktree.root`.
fn root(project: &Project) -> Result<PathBuf> {
    let (folder, repo) = (project.worktrees()?, &project.repo);
    let suffix = repo.objects.hash(os::path_bytes(&repo.common_dir))?.short();
    let [usual, other] = [NAME.to_owned(), format!("{NAME}-{suffix}")].map(|name| folder.join(name));
    let root = if files::stat(&other)?.is_none() && is_ours(project, &usual)? { usual } else { other };
    if is_ours(project, &root)? {
        return Ok(root);
    }
    Err(Error::refused(format!("{} is in the way of the check worktree", root.display())).hint("move it away"))
}

/// Whether `root` is free, or is a stage that this repository made.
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

/// Deletes git's entry, and the folder too if that is still the stage.
fn delete(project: &Project, entry: &Worktree) -> Result<()> {
    if is_ours(project, &entry.root)? { project.repo.delete_worktree(entry) } else { project.repo.delete_entry(entry) }
}

/// Names the stage for whatever runs on it.
const INSIDE: &str = "TABS_STAGE";

/// A hook or check that waited for the stage or the queue would wait for the promote that is waiting for it.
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
    /// Waits for the stage, makes it hold exactly `commit` apart from ignored files, and sets it up.
    pub fn ready(project: &Project, commit: Oid) -> Result<Self> {
        let stage = Self::at(project, commit)?;
        if stage.tree.root.join(".gitmodules").exists() {
            stage
                .git()?
                .args(["submodule", "foreach", "--quiet", "--recursive", "git reset -q --hard && git clean -fdq"])
                .run()?;
            setup::fill_submodules(project, &stage.tree)?;
        }
        if !trust::trusted(project)?.setup.is_empty() {
            // Dependencies are installed again when a file at the top that pins them changes.
            let pins = |path: &PathBuf| {
                ["lock", "requirements", "go.sum"].iter().any(|word| files::name_of(path).to_lowercase().contains(word))
            };
            let pinned: Vec<u8> = files::list(&stage.tree.root)?
                .into_iter()
                .filter(pins)
                .flat_map(|path| std::fs::read(path).unwrap_or_default())
                .collect();
            setup::set_up(
                project,
                &stage.tree,
                &project.repo.objects.hash(&pinned)?.to_string(),
                &stage.environment(project),
            )?;
        }
        Ok(stage)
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

    pub fn run(&self, project: &Project, line: &str, timeout: Limit) -> Result<InternalJobResult> {
        InternalJob { line, folder: &self.tree.root, timeout, environment: &self.environment(project) }.run(project)
    }

    fn at(project: &Project, commit: Oid) -> Result<Self> {
        require_outside(project)?;
        let (repo, root, lock) = (&project.repo, root(project)?, project.lock(LockName::CheckWorktree)?);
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
                let turn = project.lock(LockName::Worktrees)?;
                stage_entry(project)?.map_or(Ok(()), |entry| delete(project, &entry))?;
                removal::discard(&root, &project.worktrees()?)?;
                repo.register_worktree(&turn, &project.shared, &root, &Head::Detached(commit), LOCK_REASON)?
            }
        };
        let stage = Self { tree, lock };
        // Only the holder of the stage runs git here, so any lock is a dead holder's.
        ["index.lock", "HEAD.lock", "reftable/tables.list.lock"]
            .iter()
            .try_for_each(|name| files::remove(&stage.tree.git_dir.join(name)))?;
        let reset = || {
            let git = stage.git()?.no_hooks().config("core.sparseCheckout", "false");
            git.args(["checkout", "--quiet", "--force", "--detach", &commit.to_string()]).run()?;
            stage.git()?.args(["clean", "-ffdq"]).run()
        };
        // A check may have left folders that are read-only.
        reset().or_else(|_| removal::make_writable(&stage.tree.root).and_then(|()| reset()))?;
        Ok(stage)
    }

    pub fn git(&self) -> Result<Git> {
        self.tree.git().env(INSIDE, &self.tree.root).holding(&self.lock)
    }
}

/// True if there was one.
pub fn remove_check_worktree(project: &Project) -> Result<bool> {
    let Some(entry) = stage_entry(project)? else { return Ok(false) };
    let _locks = [project.lock(LockName::CheckWorktree)?, project.lock(LockName::Worktrees)?];
    delete(project, &entry)?;
    project.remove_worktrees_folder(&entry.root);
    Ok(true)
}
