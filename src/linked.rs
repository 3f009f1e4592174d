//! Finds the other repositories that tabs work in, and the linked tab that each has there.
//!
//! Git and checks run in those, and a sandboxed command can write any record. So the way to one counts only if it is
//! trusted, and the way back only if it was approved from outside a sandbox.

use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::config::{OtherPlace, OuterPath};
use crate::git::{Oid, Worktree};
use crate::os::{self, files};
use crate::project::Project;
use crate::run::trust;
use crate::store::Approval;
use crate::tab::{Link, Tab};
use crate::util::error::{Error, Kind, Result};

/// One `[[repo]]`, opened.
pub struct LinkedRepo {
    pub path: OuterPath,
    pub project: Project,
    /// The way to it from the main repository's shared tree, and so between worktrees.
    pub way: PathBuf,
}

/// A tab's part in one `[[repo]]`.
pub struct LinkedTab {
    pub path: OuterPath,
    /// It is opened from the tab's worktree there.
    pub project: Project,
    pub tab: Tab,
}

/// What a command did in one `[[repo]]`.
#[derive(Serialize)]
pub struct InRepo<T> {
    pub path: OuterPath,
    #[serde(flatten)]
    pub result: T,
}

impl LinkedRepo {
    /// Opens an entry of the config, or says why it cannot be used.
    pub fn open(project: &Project, entry: &OtherPlace) -> Result<Self> {
        trust::require_place(entry, &trust::trusted(project)?.repos)?;
        let (path, root) = (entry.path.clone(), files::resolve(&entry.path.seen_from(&project.shared.root)));
        let unusable = |why: &str| {
            Err(Error::new(Kind::Config, format!("the [[repo]] {path} {why}"))
                .hint("put a clone there, or correct its path in .tabs.toml"))
        };
        let (Some(tree), Some(way)) = (Worktree::at(&root), project.way_to(entry)) else {
            return unusable("is not the top of a git repository");
        };
        let mut other = Project::at_shared(&tree)?;
        other.conversation.clone_from(&project.conversation);
        other.candidates.clone_from(&project.candidates);
        let is_inside = !way.starts_with("..");
        match () {
            () if other.repo.common_dir == project.repo.common_dir => unusable("is this repository"),
            () if other.shared.root != root => unusable("is a linked worktree"),
            () if project.shared.root.starts_with(&root) => {
                unusable("holds this repository, and should list this one instead")
            }
            () if is_inside
                && project
                    .shared
                    .ignored_among([&os::slashed(&way).to_string_lossy().into_owned().into()])?
                    .is_empty() =>
            {
                unusable("lies in this repository, and is not ignored")
            }
            () => Ok(Self { path, project: other, way }),
        }
    }

    /// Opens each entry that can be used.
    pub fn all(project: &Project) -> Vec<Self> {
        entries(project).iter().filter_map(|entry| Self::open(project, entry).ok()).collect()
    }

    /// Returns where the linked tab of a tab belongs, or `None` if that tab has no room for one.
    pub fn link_for(&self, main: &Project, tab: &Tab) -> Option<Link> {
        let worktree = place_beside(tab, &self.way)?;
        Some(Link { main: pathdiff::diff_paths(&main.shared.root, &self.project.shared.root)?, worktree })
    }

    /// Returns the commit that is about to land in it, or else the tip of its shared branch.
    pub fn commit_to_check(&self) -> Result<Oid> {
        let project = &self.project;
        project.candidates.get(&project.repo.common_dir).map_or_else(|| project.shared_tip(), |commit| Ok(*commit))
    }

    /// Lets a command in this repository act on the main one too.
    pub fn approve(&self, link: &Link) -> Result<()> {
        let (state, digest) = (&self.project.state, digest(&self.project, &link.main)?);
        if state.is_approved(Approval::Link, &digest) { Ok(()) } else { state.approve(Approval::Link, &digest) }
    }
}

fn entries(project: &Project) -> &[OtherPlace] {
    project.config().map_or(&[], |config| &config.repo)
}

fn digest(project: &Project, way: &Path) -> Result<String> {
    Ok(project.repo.objects.hash(os::path_bytes(way))?.to_string())
}

fn place_beside(tab: &Tab, way: &Path) -> Option<PathBuf> {
    let place =
        files::normalize(&tab.worktree.as_ref().filter(|_| tab.main.is_none() && !tab.keeps_worktree)?.join(way));
    place.starts_with(tab.home()?).then_some(place)
}

impl LinkedTab {
    /// Lists a tab's linked tabs. It fails if the tab has a worktree of a repository that cannot be used now, since work
    /// there would be passed over.
    pub fn all(project: &Project, tab: &Tab) -> Result<Vec<Self>> {
        let all = Self::listed(project, tab)?;
        let is_left_out = |place: &PathBuf| {
            place.join(".git").is_file() && all.iter().all(|linked| linked.tab.worktree.as_ref() != Some(place))
        };
        let Some(place) = tab.linked.iter().filter_map(|way| place_beside(tab, way)).find(is_left_out) else {
            return Ok(all);
        };
        let message = format!("tab {} works in {}, but .tabs.toml has no such [[repo]]", tab.id, place.display());
        Err(Error::refused(message).hint(format!(
            "put the entry back; or promote that work from there, and end that part with: cd {} && tabs leave",
            os::quote_path(&place)
        )))
    }

    /// Lists a tab's linked tabs in the repositories that the config has.
    fn listed(project: &Project, tab: &Tab) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        for entry in entries(project) {
            let Some(place) = project.way_to(entry).and_then(|way| place_beside(tab, &way)) else { continue };
            let repo = match LinkedRepo::open(project, entry) {
                Err(error) if place.join(".git").is_file() => {
                    return Err(error.context(format!("tab {} works in {}", tab.id, entry.path)));
                }
                Err(_) => continue,
                Ok(repo) => repo,
            };
            let fits = |linked: &Tab| repo.link_for(project, tab).is_some_and(|link| link.fits(linked));
            if let Some(linked) = Tab::find(&repo.project, &tab.id)?.filter(fits) {
                let mut there =
                    linked.tree(&repo.project).map_or(Ok(repo.project), |tree| Project::at_shared(&tree))?;
                (there.folder, there.conversation) = (project.folder.clone(), project.conversation.clone());
                all.push(Self { path: repo.path, project: there, tab: linked });
            }
        }
        Ok(all)
    }

    /// Says in an error which repository it is about.
    pub fn within<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|mut error| {
            let root = self.tab.worktree.as_deref().filter(|_| error.kind == Kind::Conflict);
            if let (Some(root), Some(hint)) = (root, &mut error.hint) {
                *hint = format!("this is about the repository at {}, so go there first\n{hint}", root.display());
            }
            error.context(format!("in {}", self.path)).fact("repo", &self.path)
        })
    }

    /// Names the repository that a result is from.
    pub fn result<T>(&self, result: Result<T>) -> Result<InRepo<T>> {
        self.within(result).map(|result| InRepo { path: self.path.clone(), result })
    }
}

/// Tells whether work is about to land in a `[[repo]]` of this project.
pub fn has_candidates(project: &Project) -> bool {
    let changes = |repo: &LinkedRepo| project.candidates.contains_key(&repo.project.repo.common_dir);
    !project.candidates.is_empty() && LinkedRepo::all(project).iter().any(changes)
}

/// Tells whether some other repository's tabs may have linked tabs here.
pub fn is_linked_to(project: &Project) -> bool {
    project.state.has_approvals(Approval::Link)
}

/// Opens the main repository of a linked tab, as seen from the main tab's worktree.
pub fn main_of(project: &Project, tab: &Tab) -> Result<Option<Project>> {
    let Some(way) = tab.main.as_ref().filter(|_| is_linked_to(project)) else { return Ok(None) };
    let is_approved = project.state.is_approved(Approval::Link, &digest(project, way)?);
    let Some((main, main_tab)) = is_approved.then(|| tab.find_main(project)).flatten() else { return Ok(None) };
    // The main repository may have dropped this one from its config.
    if !LinkedTab::listed(&main, &main_tab)?.iter().any(|linked| linked.project.shared == project.shared) {
        return Ok(None);
    }
    let mut main = main_tab.tree(&main).map_or(Ok(main), |tree| Project::at_shared(&tree))?;
    (main.folder, main.conversation) = (project.folder.clone(), project.conversation.clone());
    Ok(Some(main))
}

/// Opens the repository with this shared tree, provided that it is linked with this one in either direction.
pub fn related(project: &Project, root: &Path) -> Result<Option<Project>> {
    let way = pathdiff::diff_paths(root, &project.shared.root).unwrap_or_default();
    if is_linked_to(project) && project.state.is_approved(Approval::Link, &digest(project, &way)?) {
        return Ok(Project::discover(root).ok());
    }
    Ok(LinkedRepo::all(project).into_iter().map(|repo| repo.project).find(|other| other.shared.root == root))
}
