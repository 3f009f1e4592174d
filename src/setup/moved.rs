//! Follows a repository that has been renamed, moved or copied.
//!
//! After a move, every stored path is brought up to date. A copy does the same, and also gives up all
//! that is still the original's: its worktrees, its tabs' owners, its jobs and what it tracks.
//! Each step can be repeated, and the new root is stored last.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::error::{Error, Kind, Result};
use crate::git::{Repo, Worktree};
use crate::os::{self, Lock};
use crate::project::{self, Project};
use crate::run::manifest::{Item, Manifest, Thing};
use crate::store::Store;
use crate::tab::{self, Tab};
use crate::time::Span;
use crate::{events, files, notice, promote, snapshot, text};

/// Finds the repository that a command in `folder` runs in, and first follows it if it has moved.
pub fn open(folder: &Path) -> Result<Project> {
    if let Some(root) = stray_worktree(folder) {
        reclaim(&root)?;
    }
    let project: Project = Project::discover(folder)?;
    // The config has changed, and so may the repository that a worktree belongs to.
    if follow(&project)? { Project::discover(folder) } else { Ok(project) }
}

/// The top of the linked worktree that holds `folder`, if git's entry does not point back at it.
fn stray_worktree(folder: &Path) -> Option<PathBuf> {
    let root: &Path = folder.ancestors().find(|above| above.join(".git").symlink_metadata().is_ok())?;
    let git_dir: PathBuf =
        Worktree::link_in(root).filter(|git_dir| git_dir.parent().is_some_and(|above| above.ends_with("worktrees")))?;
    let tree: Worktree = Worktree { root: files::resolve(root), git_dir };
    (!tree.is_linked()).then_some(tree.root)
}

/// Links a moved or copied worktree to its own repository. Its `.git` file may still lead to the original.
fn reclaim(root: &Path) -> Result<()> {
    let Some(link) = Worktree::link_in(root) else { return Ok(()) };
    let named: Option<Worktree> = Worktree::of_entry(&link)?;
    if named.as_ref().is_some_and(|entry| !tab::is_tabs_worktree(entry)) {
        return Ok(());
    }
    let original: Option<&Worktree> = named.as_ref().filter(|entry| entry.is_linked());
    let project: Option<Project> = match (nearby_repository(root, &link), &named) {
        (Some(project), _) => Some(project),
        (None, Some(_)) if original.is_some() => None,
        // The worktree alone has moved.
        (None, Some(_)) => {
            Some(Project::at_shared(&Project::new(Repo::open(&link, Some(root))?, root.to_owned())?.shared)?)
        }
        (None, None) => {
            let message: String = format!("{} is a worktree of a repository that has moved or is gone", root.display());
            return Err(Error::new(Kind::Repository, message).hint("in the repository, run: tabs doctor --fix"));
        }
    };
    if let Some(project) = project {
        follow(&project)?;
        locate_all(&project, &[root.to_owned()])?;
    }
    let Some(Worktree { root: original, .. }) = original.filter(|_| Worktree::link_in(root) == Some(link)) else {
        return Ok(());
    };
    let message: String = format!(
        "{} is a copy of the worktree {}, and a command here would act on that",
        root.display(),
        original.display()
    );
    Err(Error::refused(message).hint(format!("work in the original: cd {}", text::quote_path(original))))
}

/// The one repository, around `root` or beside the folder of worktrees, that expects a tab's worktree there.
fn nearby_repository(root: &Path, link: &Path) -> Option<Project> {
    let beside: Vec<PathBuf> = root.ancestors().nth(2).and_then(|folder| files::list(folder).ok()).unwrap_or_default();
    let expects = |place: &Path| {
        let shared: Worktree = Worktree::at(place).filter(|shared| !link.starts_with(&shared.git_dir))?;
        let entry: Worktree = Worktree::of_entry(&shared.git_dir.join("worktrees").join(link.file_name()?)).ok()??;
        let project: Project = Project::at_shared(&shared).ok().filter(|_| tab::is_tabs_worktree(&entry))?;
        let is_usual: bool = project.worktrees().ok()?.join(entry.root.file_name()?) == root;
        (is_usual || entry.root == root).then_some(project)
    };
    let places = beside.iter().map(PathBuf::as_path).chain(root.ancestors().skip(2));
    <[Project; 1]>::try_from(places.filter_map(expects).collect::<Vec<Project>>()).ok().map(|[project]| project)
}

/// Finds each tab's worktree and the check worktree again, wherever the repository was before.
pub fn locate_all(project: &Project, also: &[PathBuf]) -> Result<()> {
    for tab in Store::<Tab>::of(project).readable()? {
        // Whoever holds the lock has located the tab, and may be the command that started this one.
        if let Some(_lock) = Lock::try_take(&Tab::lock_path(project, &tab.id))?
            && let Some(tab) = Tab::find(project, &tab.id)?
        {
            tab.locate(project, also)?;
        }
    }
    promote::locate_stage(project, also)
}

struct Move<'a> {
    project: &'a Project,
    old: PathBuf,
    /// The repository that is still at the old place, if this is a copy.
    original: Option<Worktree>,
}

/// True if the repository had moved.
fn follow(project: &Project) -> Result<bool> {
    let stale = || project::last_root(&project.repo.common_dir).filter(|old| *old != project.shared.root);
    let Some(old) = stale() else { return Ok(false) };
    let original: Option<Worktree> = Worktree::at(&old).filter(|original| original.git_dir.join("tabs").is_dir());
    let stamp = |folder: &Path| folder.metadata().ok().as_ref().map(os::Stamp::of);
    // A second mount of the same folder, or a link left at the old place, is no copy.
    let original: Option<Worktree> =
        original.filter(|original| stamp(&original.git_dir) != stamp(&project.shared.git_dir));
    // Where this cannot be written, no command can change anything either.
    let Some(_turn) = notice::or_warn("this repository has moved, and its tabs cannot follow", project.lock("move"))
    else {
        return Ok(false);
    };
    if stale().is_none() {
        return Ok(true);
    }
    let verb: &str = if original.is_some() { "copied" } else { "moved" };
    let report: String = format!("this repository was {verb} from {}", old.display());
    notice::progress(&report);
    Move { project, old, original }.carry_out()?;
    project.store_root(&project.shared.root)?;
    events::record(project, None, "move", report);
    if project.settings().is_ok_and(|settings| settings.is_some()) {
        let hooks: Result<()> = super::ensure(project, None);
        notice::or_warn("the hooks are not all in place, and `tabs doctor --fix` will try again", hooks);
    }
    Ok(true)
}

impl Move<'_> {
    fn carry_out(&self) -> Result<()> {
        let project: &Project = self.project;
        let mut places: Vec<(PathBuf, PathBuf)> = Vec::new();
        if let Some(original) = &self.original {
            self.give_back(original)?;
        }
        for tab in Store::<Tab>::of(project).readable()? {
            let (before, sidecar): (Option<PathBuf>, PathBuf) = (tab.worktree.clone(), tab.sidecar(project).root);
            let old_sidecar: PathBuf = self.old.join(project::SIDECARS).join(tab.id.as_str());
            snapshot::relocate(project, &old_sidecar, &sidecar)?;
            places.extend(before.zip(self.follow_tab(tab)?.worktree));
        }
        places.push((self.old.clone(), project.shared.root.clone()));
        let stage: Vec<PathBuf> =
            project.repo.linked_worktrees()?.iter().filter_map(|tree| self.along(&tree.root)).collect();
        promote::locate_stage(project, &stage)?;
        snapshot::relocate(project, &self.old, &project.shared.root)?;
        self.update_manifest(&places)
    }

    /// Where `path` is now, if it has moved along with the repository.
    fn along(&self, path: &Path) -> Option<PathBuf> {
        let mut levels = self.old.ancestors().zip(self.project.shared.root.ancestors());
        levels.find_map(|(old, new)| Some(new.join(path.strip_prefix(old).ok()?)))
    }

    /// Undoes what `git worktree repair` in this copy has done to the original's tabs.
    fn give_back(&self, original: &Worktree) -> Result<()> {
        for git_dir in files::list(&original.git_dir.join("worktrees"))? {
            let is_taken =
                |tree: &Worktree| Worktree::link_in(&tree.root).is_some_and(|link| self.project.repo.has_entry(&link));
            if let Some(tree) = Worktree::of_entry(&git_dir)?
                .filter(|tree| is_taken(tree) && (tab::is_tabs_worktree(tree) || promote::is_stage(tree)))
            {
                tree.relink()?;
            }
        }
        Ok(())
    }

    fn follow_tab(&self, tab: Tab) -> Result<Tab> {
        let project: &Project = self.project;
        let also: Vec<PathBuf> = tab.worktree.iter().filter_map(|root| self.along(root)).collect();
        if self.original.is_none() {
            // An owner in a container, or outside this one, may be at work under the old path.
            let is_unseen: bool = tab.owner.is_some() && tab.liveness().doubt().is_some();
            return match Lock::try_take(&Tab::lock_path(project, &tab.id))?.filter(|_| !is_unseen) {
                Some(_lock) => tab.locate(project, &also),
                None => Ok(tab),
            };
        }
        let tab: Tab = Tab::edit(project, &tab.id, |tab| {
            (tab.owner, tab.agent, tab.conversation) = (None, None, None);
            tab.evicted = Some(format!("its owner works in {}, of which this is a copy", self.old.display()));
            // Stray processes are known by the tab's id and this time, and the original's must not match.
            tab.entered = tab.entered.after(Span(Duration::from_micros(1)));
            Ok(())
        })?;
        tab.locate(project, &also)?.give_up_foreign_worktree(project)
    }

    fn update_manifest(&self, places: &[(PathBuf, PathBuf)]) -> Result<()> {
        let new_place = |path: &Path| {
            let moved = places.iter().find_map(|(old, new)| Some(new.join(path.strip_prefix(old).ok()?)));
            moved.unwrap_or_else(|| path.to_owned())
        };
        let is_copy: bool = self.original.is_some();
        let mut manifest: Manifest = Manifest::open(self.project)?;
        for item in manifest.items().cloned().collect::<Vec<Item>>() {
            let thing: Option<Thing> = match item.thing.clone() {
                Thing::Scratch(path) => Some(Thing::Scratch(new_place(&path))),
                Thing::Spare { folder, maker } => {
                    let usual = self.project.worktrees().ok().map(|root| root.join(files::name_of(&folder)));
                    let mut found =
                        self.along(&folder).into_iter().chain(usual).filter(|path| *path != folder && path.is_dir());
                    let folder: Option<PathBuf> = found.next().or(Some(folder.clone()).filter(|_| !is_copy));
                    folder.map(|folder| Thing::Spare { folder, maker: maker.filter(|_| !is_copy) })
                }
                Thing::Job(_) | Thing::Tracked { .. } if is_copy => None,
                Thing::Tracked { cleanup, folder, failure } => {
                    Some(Thing::Tracked { cleanup, folder: new_place(&folder), failure })
                }
                job @ Thing::Job(_) => Some(job),
            };
            match thing {
                None => manifest.strike(&item.key)?,
                Some(thing) if thing != item.thing => manifest.put(Item { thing, ..item })?,
                Some(_) => {}
            }
        }
        Ok(())
    }
}
