//! Finds the shared tree, and the folder for tabs' worktrees.

use std::path::{Component, Path, PathBuf};

use super::origin::Origin;
use super::{Project, Settings};
use crate::config::OtherPlace;
use crate::git::{Repo, Worktree};
use crate::os::{access, files};
use crate::store::StateDir;
use crate::util::error::{Error, Kind, Result};
use crate::util::notice;

/// The folder of worktrees that lies in the shared tree, where none can lie beside it.
const INSIDE: &str = ".worktrees.tabs";

/// Returns the shared tree. That is the main working tree, or in a bare repository one of the linked ones.
pub(super) fn shared_tree(repo: &Repo, state: &StateDir) -> Result<Worktree> {
    let main = |root: PathBuf| Worktree { root, git_dir: repo.common_dir.clone() };
    let found = match repo.main_root() {
        Some(root) => Some(main(root)),
        None if repo.is_bare() => shared_of_bare(repo)?,
        None => state.read_protected::<Settings>(&state.settings())?.map(|settings| main(settings.shared_root)),
    };
    found.ok_or_else(|| {
        Error::new(Kind::Repository, "cannot tell where this repository's main working tree is")
            .hint("run `tabs init` there first")
    })
}

/// Picks a bare repository's worktree: the one that was chosen before, else the one on the default branch, else any
/// that `tabs` did not make.
fn shared_of_bare(repo: &Repo) -> Result<Option<Worktree>> {
    let is_usable = |tree: &Worktree| repo.has_entry(&tree.git_dir) && !tree.lock_reason().starts_with("tab");
    let chosen = Origin::read(&repo.common_dir).and_then(|origin| Worktree::at(&origin.root));
    if let Some(tree) = chosen.filter(is_usable) {
        return Ok(Some(tree));
    }
    let default = repo.head(&Worktree { root: repo.common_dir.clone(), git_dir: repo.common_dir.clone() })?;
    let mut trees: Vec<Worktree> = repo.linked_worktrees()?.into_iter().filter(Worktree::is_linked).collect();
    trees.insert(0, repo.here.clone());
    trees.retain(is_usable);
    Ok(trees.iter().find(|tree| repo.head(tree).is_ok_and(|head| head == default)).or(trees.first()).cloned())
}

/// Returns the top of the shared tree of the bare repository in this git folder, if it has a worktree.
pub fn worktree_of_bare(git_dir: &Path) -> Option<PathBuf> {
    let entries = files::list(&git_dir.join("worktrees")).ok()?;
    let any = entries.iter().filter_map(|entry| Worktree::of_entry(entry).ok()?).find(Worktree::is_linked)?;
    Some(Project::discover(&any.root).ok()?.shared.root)
}

impl Project {
    /// Returns the folder that holds tabs' worktrees.
    pub fn worktrees(&self) -> Result<PathBuf> {
        let Some(root) = &self.config()?.worktree.root else { return Ok(self.default_worktrees()) };
        let root = root.to_string_lossy().replace("{repo}", &files::name_of(&self.shared.root));
        Ok(files::resolve(&self.shared.root.join(root)))
    }

    /// Returns where worktrees go unless `worktree.root` is set. That is `NAME.tabs` beside the shared tree and beside
    /// any superproject, because `git clean -ffdx` deletes nested worktrees.
    pub fn default_worktrees(&self) -> PathBuf {
        let inside = self.shared.root.join(INSIDE);
        if inside.is_dir() {
            return inside;
        }
        let trees: Vec<&Path> =
            std::iter::successors(Some(&*self.shared.root), |root| Worktree::superproject(root)).collect();
        let name: Vec<String> = trees.iter().rev().map(|root| files::name_of(root)).collect();
        files::resolve(&trees[trees.len() - 1].join(format!("../{}.tabs", name.join("-"))))
    }

    /// Returns the way from the shared tree to another repository, which is also the way between a tab's worktrees.
    pub fn way_to(&self, repo: &OtherPlace) -> Option<PathBuf> {
        pathdiff::diff_paths(repo.path.seen_from(&self.shared.root), &self.shared.root)
    }

    /// Returns where a worktree lies in its tab's folder: so deep that the way to each `[[repo]]` stays in there.
    pub fn worktree_subfolder(&self) -> Result<Option<PathBuf>> {
        let steps_up = |way: PathBuf| way.components().take_while(|part| *part == Component::ParentDir).count();
        let depth =
            self.config()?.repo.iter().filter_map(|repo| self.way_to(repo)).map(steps_up).max().filter(|it| *it > 0);
        Ok(depth
            .and_then(|depth| self.shared.root.strip_prefix(self.shared.root.ancestors().nth(depth)?).ok())
            .map(Path::to_owned))
    }

    /// Moves the default folder of worktrees into the shared tree if it cannot be made beside that.
    ///
    /// In a dev container the repository's own folder is also the only one that outlasts a rebuild. A sandbox's limits
    /// do not count, since they hold for one command.
    pub fn find_room_for_worktrees(&self) -> Result<()> {
        let usual = self.default_worktrees();
        if self.config()?.worktree.root.is_some()
            || usual.exists()
            || access::require_writable(&usual).is_ok()
            || self.state.is_sandboxed()
        {
            return Ok(());
        }
        files::write(&self.shared.root.join(INSIDE).join(".gitignore"), "*\n")?;
        notice::progress(format!(
            "{} cannot be made, so worktrees go into {INSIDE}/; worktree.root or `git config tabs.worktreeRoot` names another place",
            usual.display()
        ));
        Ok(())
    }

    /// Removes the folder that held `worktree`, if it is empty and `tabs` named it. A configured one is the user's.
    pub fn remove_worktrees_folder(&self, worktree: &Path) {
        let _ = worktree.parent().filter(|folder| files::name_of(folder).ends_with(".tabs")).map(std::fs::remove_dir);
    }

    /// Removes the folder of worktrees in the shared tree, unless it holds any. Until then it marks the choice.
    pub fn remove_inside_worktrees(&self) -> Result<()> {
        let inside = self.shared.root.join(INSIDE);
        if files::list(&inside)? == [inside.join(".gitignore")] { files::remove(&inside) } else { Ok(()) }
    }
}
