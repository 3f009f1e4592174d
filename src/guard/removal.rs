//! The policy for what git never sees: deleting and overwriting files, and killing processes by name.

use std::path::Path;

use super::policy::Policy;
use crate::git::RepoPath;
use crate::util::error::Result;

impl Policy<'_> {
    /// Refuses to delete or overwrite a path that others depend on. `path` is already resolved, and `whole` means that
    /// a folder goes with all it holds.
    pub fn require_may_remove(&self, path: &Path, whole: bool, line: &str) -> Result<()> {
        let project = self.project;
        let takes = |root: &Path| whole && root.starts_with(path);
        let own = self.own_tab();
        let own_git_dir = own.and_then(|tab| tab.tree(project)).map(|tree| tree.git_dir);
        let refuse = |why: &str, instead: &str| Err(self.refusal(line, why, instead, &[]));

        if takes(&project.shared.root) || takes(&project.repo.common_dir) {
            return refuse(
                "it would delete the repository, and every tab's work with it",
                "name only the files that should go",
            );
        }
        for tab in self.others()? {
            if tab.holds(project, path)
                || tab.worktree.iter().chain([&tab.sidecar(project).root]).any(|root| takes(root))
            {
                let instead =
                    format!("leave it to that tab; `tabs --tab {} leave` ends it without losing work", tab.id);
                return Err(self.refusal(
                    line,
                    &format!("it would destroy files of {}", tab.describe()),
                    &instead,
                    &[tab],
                ));
            }
        }
        if own.and_then(|tab| tab.worktree.as_ref()).is_some_and(|root| takes(root) || path == root.join(".git")) {
            return refuse("it would destroy this tab's worktree", "`tabs leave` ends the tab without losing work");
        }
        if own.is_some_and(|tab| tab.holds(project, path))
            || own_git_dir.is_some_and(|own| path.starts_with(&own) && path != own)
            || !self.is_active()?
        {
            return Ok(());
        }
        if path.starts_with(&project.repo.common_dir) && (whole || own.is_some()) {
            return refuse(
                "it would destroy part of the git folder that all tabs share",
                "`tabs doctor --fix` clears what a crash left behind",
            );
        }
        if let Some(inside) = RepoPath::within(&project.shared.root, path).filter(|_| whole && path.is_dir()) {
            // A person's untracked build folder is theirs to clear; a tab cannot know whose it is.
            let uncommitted = own.is_some() && project.shared.dirty()?.iter().any(|dirty| dirty.path.is_under(&inside));
            if uncommitted || !project.shared.tracked(&inside)?.is_empty() {
                return refuse(
                    &format!("it would delete {inside} from the shared tree, with any uncommitted work in it"),
                    &self.own_place(),
                );
            }
        }
        Ok(())
    }

    /// Refuses to kill processes by name while the guard is active, as that would hit other tabs' processes too.
    pub fn require_may_kill_by_name(&self, line: &str) -> Result<()> {
        if !self.is_active()? {
            return Ok(());
        }
        let instead = "start it with `tabs run --name NAME` and end it with `tabs stop NAME`, or kill one pid";
        Err(self.refusal(line, "killing by name would hit other tabs' processes too", instead, &[]))
    }
}
