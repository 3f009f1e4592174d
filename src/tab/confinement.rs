//! Confines a tab to the paths that `enter --only` has named.

use std::path::Path;

use super::Tab;
use crate::git::RepoPath;
use crate::project::Project;
use crate::util::error::{Error, Result};
use crate::util::text;

impl Tab {
    fn may_change(&self, project: &Project, path: &RepoPath) -> bool {
        let spelling = project.repo.spelling();
        self.only.is_empty() || self.only.iter().any(|glob| glob.key(spelling).matches(&spelling.key(path)))
    }

    /// Refuses paths that the tab may not change.
    pub fn require_confined(&self, project: &Project, paths: &[RepoPath]) -> Result<()> {
        let outside: Vec<&RepoPath> = paths.iter().filter(|path| !self.may_change(project, path)).collect();
        if outside.is_empty() {
            return Ok(());
        }
        let (only, others) = (text::some_of(&self.only), text::some_of(&outside));
        Err(Error::refused(format!("tab {} may change only {only}, and not {others}", self.id))
            .hint("take those changes back, or ask the user or another tab to make them")
            .fact("paths", outside))
    }

    /// Refuses the removal of files in the tab's worktree that it started with and may not change.
    pub fn require_confined_removal(&self, project: &Project, file: &Path) -> Result<()> {
        let path = self.worktree.as_ref().filter(|_| !self.only.is_empty()).and_then(|root| RepoPath::within(root, file));
        let (objects, Some(path)) = (&project.repo.objects, path) else { return Ok(()) };
        let start = objects.tree_of(self.base.map_or_else(|| self.target_tip(project), Ok)?)?;
        self.require_confined(project, &objects.files(start, &path)?.into_keys().collect::<Vec<RepoPath>>())
    }

    /// Refuses a write to a file in the tab's worktree or drafts that it could not land. An ignored file never lands.
    pub fn require_confined_file(&self, project: &Project, file: &Path) -> Result<()> {
        let Some(tree) = (!self.only.is_empty()).then(|| self.tree(project).unwrap_or_else(|| project.shared.clone())) else {
            return Ok(());
        };
        let mut roots = self.worktree.iter().cloned().chain([self.sidecar(project).drafts()]);
        // A folder is judged by the files that go into it.
        let leads_to_own = |path: &RepoPath| file.is_dir() || self.only.iter().any(|it| it.fixed_part().is_under(path));
        let path = roots.find_map(|root| RepoPath::within(&root, file));
        match path.filter(|path| !self.may_change(project, path) && !leads_to_own(path)) {
            Some(path) if tree.ignored_among([&path])?.is_empty() => self.require_confined(project, &[path]),
            _ => Ok(()),
        }
    }
}
