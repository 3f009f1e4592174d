//! A private worktree, reused so that build caches stay warm, for running things on an exact tree.

use std::path::PathBuf;

use crate::error::{Error, Result};
use crate::git::{Git, Head, Oid, Worktree};
use crate::os::Lock;
use crate::project::Project;
use crate::run::launch::{Errand, ErrandResult};
use crate::run::{Limit, manifest, setup, stop};
use crate::{files, trust};

pub struct Stage {
    pub tree: Worktree,
    lock: Lock,
}

/// No tab id starts with an underscore.
fn root(project: &Project) -> Result<PathBuf> {
    Ok(project.worktrees()?.join("_stage"))
}

/// Names the stage for whatever runs on it.
const INSIDE: &str = "TABS_STAGE";

/// A hook or check that waited for the stage or the queue would wait for the promote that is waiting for it.
pub fn require_outside(project: &Project) -> Result<()> {
    if std::env::var_os(INSIDE).map(PathBuf::from) != Some(root(project)?) {
        return Ok(());
    }
    Err(Error::refused("a hook or check that a promote is running cannot itself check, promote or pull")
        .hint(format!("skip that call where {INSIDE} is set")))
}

impl Stage {
    /// Waits for the stage, makes it hold exactly `commit` apart from ignored files, and sets it up.
    pub fn ready(project: &Project, commit: Oid) -> Result<Self> {
        let stage: Self = Self::at(project, commit)?;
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

    pub fn run(&self, project: &Project, line: &str, timeout: Limit) -> Result<ErrandResult> {
        Errand { line, folder: &self.tree.root, timeout, environment: &self.environment(project) }.run(project)
    }

    fn at(project: &Project, commit: Oid) -> Result<Self> {
        require_outside(project)?;
        let (repo, root, lock) = (&project.repo, root(project)?, project.lock("stage")?);
        // A check whose promote was killed may still be writing here.
        for item in manifest::read(project)?
            .iter()
            .filter(|item| item.job().is_some_and(|job| job.folder == root && job.tied_to.is_some()))
        {
            stop::remove(project, item)?;
        }
        let tree: Worktree = match repo.linked_worktree(&root)? {
            Some(tree) if Worktree::at(&root).is_some() => tree,
            broken => {
                let turn: Lock = project.lock("worktrees")?;
                broken.map_or_else(|| files::remove(&root), |tree| repo.delete_worktree(&tree))?;
                repo.register_worktree(
                    &turn,
                    &project.shared,
                    &root,
                    &Head::Detached(commit),
                    "tabs runs hooks and checks here",
                )?
            }
        };
        let stage: Self = Self { tree, lock };
        // Only the holder of the stage runs git here, so any lock is a dead holder's.
        ["index.lock", "HEAD.lock", "reftable/tables.list.lock"]
            .iter()
            .try_for_each(|name| files::remove(&stage.tree.git_dir.join(name)))?;
        stage
            .git()?
            .no_hooks()
            .config("core.sparseCheckout", "false")
            .args(["checkout", "--quiet", "--force", "--detach", &commit.to_string()])
            .run()?;
        stage.git()?.args(["clean", "-ffdq"]).run()?;
        Ok(stage)
    }

    pub fn git(&self) -> Result<Git> {
        self.tree.git().env(INSIDE, &self.tree.root).holding(&self.lock)
    }
}

/// True if there was one.
pub fn remove_stage(project: &Project) -> Result<bool> {
    let Some(tree) = project.repo.linked_worktree(&root(project)?)? else { return Ok(false) };
    let _locks: [Lock; 2] = [project.lock("stage")?, project.lock("worktrees")?];
    project.repo.delete_worktree(&tree)?;
    let _ = std::fs::remove_dir(project.worktrees()?);
    Ok(true)
}
