//! A private worktree, reused so that build caches stay warm, for running things on an exact tree.

use std::path::PathBuf;

use crate::error::Result;
use crate::files;
use crate::git::{Git, Head, Oid, Worktree};
use crate::os::Lock;
use crate::project::Project;

pub struct Stage {
    pub tree: Worktree,
    lock: Lock,
}

/// No tab id starts with an underscore.
fn root(project: &Project) -> Result<PathBuf> {
    Ok(project.worktrees()?.join("_stage"))
}

impl Stage {
    /// Waits for the stage, and makes it hold exactly `commit`, apart from ignored files.
    pub fn at(project: &Project, commit: Oid) -> Result<Self> {
        let (repo, root, lock) = (&project.repo, root(project)?, project.lock("stage")?);
        let tree: Worktree = match repo.linked_worktree(&root)? {
            Some(tree) if Worktree::at(&root).is_some() => tree,
            broken => {
                let _turn: Lock = project.lock("worktrees")?;
                broken.map_or_else(|| files::remove(&root), |tree| repo.delete_worktree(&tree))?;
                repo.register_worktree(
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
        stage.git()?.no_hooks().args(["checkout", "--quiet", "--force", "--detach", &commit.to_string()]).run()?;
        stage.git()?.args(["clean", "-ffdq"]).run()?;
        Ok(stage)
    }

    pub fn git(&self) -> Result<Git> {
        self.tree.git().holding(&self.lock)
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
