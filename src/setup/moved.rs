//! Follows a repository that has been renamed, moved or copied.
//!
//! After a move, every stored path is brought up to date. A copy does the same, and also gives up all
//! that is still the original's: its worktrees, its tabs' owners, its jobs and what it tracks.
//! A move to another file system looks like a copy whose original has moved away, and is treated as one.
//! Each step can be repeated, and the new root is stored last.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::git::{Bare, Repo, Worktree};
use crate::os::{self, files};
use crate::project::origin::Origin;
use crate::project::{self, Project};
use crate::record::Records;
use crate::run::manifest::{Item, JobState, Manifest, Resource};
use crate::run::tracked;
use crate::store::{LockName, StateDir};
use crate::tab::{self, Tab};
use crate::util::error::{Error, Kind, Result};
use crate::util::notice;
use crate::util::time::Span;
use crate::{checkout, operation, promote, snapshot};

/// Finds the repository that a command in `folder` runs in, and first follows it if it has moved.
pub fn open(folder: &Path) -> Result<Project> {
    if let Some(root) = stray_worktree(folder) {
        reclaim(&root)?;
    }
    let project = match Project::discover(folder) {
        Err(error) => return open(&error.find().and_then(|Bare(at)| project::worktree_of_bare(at)).ok_or(error)?),
        Ok(project) => project,
    };
    // The config has changed, and so may the repository that a worktree belongs to.
    if follow(&project)? { Project::discover(folder) } else { Ok(project) }
}

/// Returns the top of the linked worktree that holds `folder`, if git's entry does not point back at it.
fn stray_worktree(folder: &Path) -> Option<PathBuf> {
    let root = folder.ancestors().find(|above| above.join(".git").symlink_metadata().is_ok())?;
    let git_dir =
        Worktree::link_in(root).filter(|git_dir| git_dir.parent().is_some_and(|above| above.ends_with("worktrees")))?;
    let tree = Worktree { root: files::resolve(root), git_dir };
    (!tree.is_linked()).then_some(tree.root)
}

/// Links a moved or copied worktree to its own repository. Its `.git` file may still lead to the original.
fn reclaim(root: &Path) -> Result<()> {
    let Some(link) = Worktree::link_in(root) else { return Ok(()) };
    let named = Worktree::of_entry(&link)?;
    if named.as_ref().is_some_and(|entry| !tab::is_tabs_worktree(entry)) {
        return Ok(());
    }
    let original = named.as_ref().filter(|entry| entry.is_linked());
    let project = match (nearby_repository(root, &link), &named) {
        (Some(project), _) => Some(project),
        (None, Some(_)) if original.is_some() => None,
        // The worktree alone has moved.
        (None, Some(_)) => {
            Some(Project::at_shared(&Project::new(Repo::open(&link, Some(root))?, root.to_owned())?.shared)?)
        }
        (None, None) => {
            let message = format!("{} is a worktree of a repository that has moved or is gone", root.display());
            return Err(Error::new(Kind::Repository, message).hint("in the repository, run: tabs doctor --fix"));
        }
    };
    if let Some(project) = project {
        follow(&project)?;
        locate_all(&project, &[root.to_owned()], Ok)?;
    }
    let Some(Worktree { root: original, .. }) = original.filter(|_| Worktree::link_in(root) == Some(link)) else {
        return Ok(());
    };
    let message = format!(
        "{} is a copy of the worktree {}, and a command here would act on that",
        root.display(),
        original.display()
    );
    Err(Error::refused(message).hint(format!("work in the original: cd {}", os::quote_path(original))))
}

/// Finds the one repository, around `root` or beside the folder of worktrees, that expects a tab's worktree there.
fn nearby_repository(root: &Path, link: &Path) -> Option<Project> {
    // A tab of several repositories has its worktrees one folder deeper.
    let beside: Vec<PathBuf> = root.ancestors().skip(2).take(2).flat_map(files::list).flatten().collect();
    let expects = |place: &Path| {
        let shared = Worktree::at(place).filter(|shared| !link.starts_with(&shared.git_dir))?;
        let entry = Worktree::of_entry(&shared.git_dir.join("worktrees").join(link.file_name()?)).ok()??;
        let project = Project::at_shared(&shared).ok().filter(|_| tab::is_tabs_worktree(&entry))?;
        let is_usual = project.worktrees().ok()?.join(entry.root.file_name()?) == root;
        let origin = Origin::read(&shared.git_dir);
        let is_copy = origin.as_ref().is_some_and(|origin| origin.is_other_than(&shared.git_dir));
        let has_moved_along = origin.is_some_and(|Origin { root: old, .. }| {
            old != place && old.file_name() == place.file_name() && along(&old, place, &entry.root) == Some(root.into())
        });
        (is_usual || has_moved_along || entry.root == root && !is_copy).then_some(project)
    };
    let places: BTreeSet<&Path> = beside.iter().map(PathBuf::as_path).chain(root.ancestors().skip(2)).collect();
    <[Project; 1]>::try_from(Vec::from_iter(places.into_iter().filter_map(expects))).ok().map(|[project]| project)
}

/// Returns where `path` is now, if it has moved along with a repository that went from `old` to `new`.
fn along(old: &Path, new: &Path, path: &Path) -> Option<PathBuf> {
    old.ancestors().zip(new.ancestors()).find_map(|(old, new)| Some(new.join(path.strip_prefix(old).ok()?)))
}

/// Finds every worktree again, and takes back those that a copy of the repository has taken.
pub fn repair(project: &Project) -> Result<()> {
    locate_all(project, &[], |tab| tab.take_back(project))
}

/// Finds each tab's worktree and the check worktree again, wherever the repository was before.
fn locate_all(project: &Project, also: &[PathBuf], then: impl Fn(Tab) -> Result<Tab>) -> Result<()> {
    for tab in Records::<Tab>::of(project).readable()? {
        // Whoever holds the lock has located the tab, and may be the command that started this one.
        if let Some(_lock) = project.try_lock(LockName::Tab(tab.id.key()))?
            && let Some(tab) = Tab::find(project, &tab.id)?
        {
            then(tab.locate(project, also)?)?;
        }
    }
    promote::locate_check_worktrees(project, also)
}

struct Relocation<'a> {
    project: &'a Project,
    old: PathBuf,
    how: How,
}

/// How the repository came to its new place.
#[derive(PartialEq)]
enum How {
    Renamed,
    /// It was copied from this repository, which is at the old place.
    Copied(Worktree),
    /// It was copied, or moved to another file system. If there is an original, it is out of sight.
    PerhapsCopied,
}

/// Tells how the repository came here, or returns `None` if it is where it was.
fn what_happened(project: &Project, origin: &Origin) -> Option<How> {
    let git_dir = &project.repo.common_dir;
    let is_other = origin.is_other_than(git_dir);
    if origin.root == project.shared.root {
        // A backup that is put back carries on, unless the original has kept the tabs at another path.
        let is_taken = |tabs: Vec<Tab>| tabs.iter().any(|tab| tab.taken_by(project).is_some());
        return (is_other && Records::<Tab>::of(project).readable().is_ok_and(is_taken)).then_some(How::PerhapsCopied);
    }
    let stamp = |folder: &Path| folder.metadata().ok().as_ref().map(os::Stamp::of);
    // A new clone at the old place is no original, and nor is a second mount of this folder or a link to it.
    let is_original = |there: &Worktree| {
        let is_related = match origin.first {
            Some(first) => Origin::read(there.common_dir()).is_some_and(|theirs| theirs.first == Some(first)),
            None => StateDir::of(there.common_dir()).root().is_dir(),
        };
        is_related && stamp(there.common_dir()) != stamp(git_dir)
    };
    Some(match Worktree::at(&origin.root).filter(is_original) {
        Some(original) => How::Copied(original),
        None if is_other => How::PerhapsCopied,
        None => How::Renamed,
    })
}

/// Brings the stored paths up to date, and returns whether the repository had moved.
fn follow(project: &Project) -> Result<bool> {
    let git_dir = &project.repo.common_dir;
    let Some(origin) = Origin::read(git_dir) else { return Ok(false) };
    if what_happened(project, &origin).is_none() {
        if origin.identity.is_none() || origin.is_other_than(git_dir) {
            // The git folder may be read-only, and the next command tries again.
            let _ = Origin::store(&project.shared, origin.first);
        }
        return Ok(false);
    }
    // Where this cannot be written, no command can change anything either.
    let Some(_lock) =
        notice::or_warn("this repository has moved, and its tabs cannot follow", project.lock(LockName::Relocation))
    else {
        return Ok(false);
    };
    // Another command may have followed it while this one waited.
    let Some(origin) = Origin::read(git_dir) else { return Ok(true) };
    let Some(how) = what_happened(project, &origin) else { return Ok(true) };
    let (verb, first) = match how {
        How::Renamed => ("moved", origin.first),
        How::Copied(_) => ("copied", None),
        How::PerhapsCopied => ("copied, or moved across file systems,", None),
    };
    let report = format!("this repository was {verb} from {}", origin.root.display());
    notice::progress(&report);
    Relocation { project, old: origin.root, how }.carry_out()?;
    Origin::store(&project.shared, first)?;
    operation::record(project, None, "move", report);
    if project.settings().is_ok_and(|settings| settings.is_some()) {
        let hooks = super::ensure(project, None);
        notice::or_warn("the hooks are not all in place, and `tabs doctor --fix` will try again", hooks);
    }
    Ok(true)
}

impl Relocation<'_> {
    fn carry_out(&self) -> Result<()> {
        let project = self.project;
        let mut places: Vec<(PathBuf, PathBuf)> = Vec::new();
        if let How::Copied(original) = &self.how {
            self.give_back(original)?;
        }
        for tab in Records::<Tab>::of(project).readable()? {
            let (before, sidecar) = (tab.worktree.clone(), tab.sidecar(project).root);
            let old_sidecar = self.old.join(project::SIDECARS).join(tab.id.as_str());
            snapshot::relocate(project, &old_sidecar, &sidecar)?;
            places.extend(before.zip(self.follow_tab(tab)?.worktree));
        }
        places.push((self.old.clone(), project.shared.root.clone()));
        self.follow_check_worktree()?;
        snapshot::relocate(project, &self.old, &project.shared.root)?;
        self.update_manifest(&places)
    }

    fn along(&self, path: &Path) -> Option<PathBuf> {
        along(&self.old, &self.project.shared.root, path)
    }

    /// Lists the new places of a folder that was at `path`, where it cannot be that of an original out of sight.
    fn own_places(&self, path: &Path) -> Vec<PathBuf> {
        // Under another name this may be a backup beside the original, and have moved along with that.
        let is_its_own =
            |_: &PathBuf| self.old.file_name() == self.project.shared.root.file_name() || path.starts_with(&self.old);
        let usual = self.project.default_worktrees().join(files::name_of(path));
        self.along(path).filter(is_its_own).into_iter().chain([usual]).filter(|place| place != path).collect()
    }

    fn follow_check_worktree(&self) -> Result<()> {
        let (project, trees) = (self.project, self.project.repo.linked_worktrees()?);
        if self.how != How::PerhapsCopied {
            return promote::locate_check_worktrees(
                project,
                &Vec::from_iter(trees.iter().filter_map(|tree| self.along(&tree.root))),
            );
        }
        let _lock = project.lock(LockName::Worktrees)?;
        trees.iter().filter(|tree| promote::is_check_worktree(tree) && !tree.is_linked()).try_for_each(|entry| {
            let found = checkout::find_folder(project, entry, &self.own_places(&entry.root));
            found.map_or_else(|| project.repo.delete_entry(entry), |found| found.relink())
        })
    }

    /// Undoes what `git worktree repair` in this copy has done to the original's tabs.
    fn give_back(&self, original: &Worktree) -> Result<()> {
        for git_dir in files::list(&original.git_dir.join("worktrees"))? {
            let is_taken =
                |tree: &Worktree| Worktree::link_in(&tree.root).is_some_and(|link| self.project.repo.has_entry(&link));
            if let Some(tree) = Worktree::of_entry(&git_dir)?
                .filter(|tree| is_taken(tree) && (tab::is_tabs_worktree(tree) || promote::is_check_worktree(tree)))
            {
                tree.relink()?;
            }
        }
        Ok(())
    }

    fn follow_tab(&self, tab: Tab) -> Result<Tab> {
        let project = self.project;
        let also: Vec<PathBuf> = tab.worktree.iter().filter_map(|root| self.along(root)).collect();
        if is_unseen(&tab) && !matches!(self.how, How::Copied(_)) {
            return Ok(tab);
        }
        if self.how == How::Renamed {
            return match project.try_lock(LockName::Tab(tab.id.key()))? {
                Some(_lock) => tab.locate(project, &also),
                None => Ok(tab),
            };
        }
        let tab = Tab::edit(project, &tab.id, |tab| {
            (tab.owner, tab.agent, tab.conversation, tab.agent_session) = (None, None, None, None);
            (tab.possible_owners, tab.left_running) = Default::default();
            tab.evicted = Some(format!("it was entered in {}, of which this is a copy", self.old.display()));
            // Stray processes are known by the tab's id and this time, and the original's must not match.
            tab.entered = tab.entered.after(Span(Duration::from_micros(1)));
            Ok(())
        })?;
        if self.how == How::PerhapsCopied {
            let own: Vec<PathBuf> = tab.worktree.iter().flat_map(|root| self.own_places(root)).collect();
            return tab.locate_or_copy(project, &own, &also);
        }
        tab.locate(project, &also)?.give_up_foreign_worktree(project)
    }

    fn update_manifest(&self, places: &[(PathBuf, PathBuf)]) -> Result<()> {
        let new_place = |path: &Path| {
            let moved = places.iter().find_map(|(old, new)| Some(new.join(path.strip_prefix(old).ok()?)));
            moved.unwrap_or_else(|| path.to_owned())
        };
        let (is_copy, is_in_doubt) = (self.how != How::Renamed, self.how == How::PerhapsCopied);
        let tabs = Records::<Tab>::of(self.project).readable()?;
        let mut manifest = Manifest::open(self.project)?;
        for item in manifest.items().cloned().collect::<Vec<Item>>() {
            let stays = is_in_doubt
                && (tabs.iter().any(|tab| item.tab.as_ref() == Some(&tab.id) && is_unseen(tab))
                    || matches!(&item.resource, Resource::Job(job) if matches!(job.state(), JobState::Unknown)));
            let resource = match item.resource.clone() {
                Resource::Scratch(path) => Some(Resource::Scratch(new_place(&path))),
                Resource::Spare { folder, maker } => {
                    let usual = self.project.worktrees().ok().map(|root| root.join(files::name_of(&folder)));
                    let places = if is_in_doubt {
                        self.own_places(&folder)
                    } else {
                        self.along(&folder).into_iter().chain(usual).collect()
                    };
                    let mut found = places.into_iter().filter(|path| *path != folder && path.is_dir());
                    let folder = found.next().or(Some(folder.clone()).filter(|_| !is_copy));
                    folder.map(|folder| Resource::Spare { folder, maker: maker.filter(|_| !is_copy) })
                }
                Resource::Tracked { cleanup, .. } if is_in_doubt && !stays => {
                    notice::warn(format!("{} is no longer tracked here; its cleanup was: {cleanup}", item.name));
                    None
                }
                Resource::Job(_) | Resource::Tracked { .. } if is_copy && !stays => None,
                Resource::Tracked { cleanup, folder, failure } => {
                    Some(Resource::Tracked { cleanup, folder: new_place(&folder), failure })
                }
                job @ Resource::Job(_) => Some(job),
            };
            match resource {
                None => manifest.remove(&item.key)?,
                Some(resource) if resource != item.resource => {
                    let moved = Item { resource, ..item.clone() };
                    if tracked::is_approved(self.project, &item)? {
                        tracked::approve(self.project, &moved)?;
                    }
                    manifest.put(moved)?;
                }
                Some(_) => {}
            }
        }
        Ok(())
    }
}

/// Tells whether a tab has an owner that cannot be checked.
///
/// An owner in a container, or outside this one, may be at work in this very repository under the old path.
fn is_unseen(tab: &Tab) -> bool {
    tab.owner.is_some() && tab.liveness().doubt().is_some()
}
