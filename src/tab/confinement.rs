//! Confines a tab to the paths that `enter --only` has named.

use std::path::Path;

use super::Tab;
use crate::config::{Glob, OuterPath};
use crate::git::RepoPath;
use crate::project::Project;
use crate::util::error::{Error, Result};
use crate::util::text;

impl Tab {
    fn may_change(&self, project: &Project, path: &RepoPath) -> bool {
        let spelling = project.repo.spelling();
        self.only.is_empty() || self.only.iter().any(|glob| glob.key(spelling).matches(&spelling.key(path)))
    }

    /// Returns the globs for the tab's worktree of another repository, which are those that start with its path.
    pub fn only_in(&self, repo: &OuterPath) -> Vec<Glob> {
        let mut globs: Vec<Glob> =
            self.only.iter().filter_map(|glob| glob.below(&repo.join(&RepoPath::default()))).collect();
        // With none it could change everything, and no path has this name.
        globs.extend(Glob::new(".git".as_ref()).ok().filter(|_| globs.is_empty() && !self.only.is_empty()));
        globs
    }

    /// Refuses paths that the tab may not change.
    pub fn require_confined(&self, project: &Project, paths: &[RepoPath]) -> Result<()> {
        let outside: Vec<&RepoPath> = paths.iter().filter(|path| !self.may_change(project, path)).collect();
        if outside.is_empty() {
            return Ok(());
        }
        let allowed = match self.only.iter().all(|glob| glob.fixed_part() == ".git".into()) {
            true => "nothing in this repository".to_owned(),
            false => format!("only {}", text::some_of(&self.only)),
        };
        Err(Error::refused(format!("tab {} may change {allowed}, and not {}", self.id, text::some_of(&outside)))
            .hint("take those changes back, or ask the user or another tab to make them")
            .fact("paths", outside))
    }

    /// Refuses the removal of files in the tab's worktree that it started with and may not change.
    pub fn require_confined_removal(&self, project: &Project, file: &Path) -> Result<()> {
        let path =
            self.worktree.as_ref().filter(|_| !self.only.is_empty()).and_then(|root| RepoPath::within(root, file));
        let (objects, Some(path)) = (&project.repo.objects, path) else { return Ok(()) };
        let start = objects.tree_of(self.base.map_or_else(|| self.target_tip(project), Ok)?)?;
        self.require_confined(project, &objects.files(start, &path)?.into_keys().collect::<Vec<RepoPath>>())
    }

    /// Refuses a write to a file in the tab's worktree or drafts that it could not land. An ignored file never lands.
    pub fn require_confined_file(&self, project: &Project, file: &Path) -> Result<()> {
        let Some(tree) = (!self.only.is_empty()).then(|| self.tree(project).unwrap_or_else(|| project.shared.clone()))
        else {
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
