//! Puts a snapshot's files back. Files made since then stay.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::change::{FileEffect, HeadChange, Position, SavedFiles, TreeChange, TreeName};
use super::respelling::{self, Rename};
use super::store::SnapshotStore;
use super::watch::Watch;
use super::{Cause, Reach, Snapshot, Subject};
use crate::git::{self, DirtyState, Entry, Mode, Objects, Oid, RepoPath, Worktree};
use crate::operation::Operation;
use crate::os::{self, failpoint, files};
use crate::project::{Project, SIDECARS};
use crate::store::LockName;
use crate::store::name::TabId;
use crate::tab::Tab;
use crate::util::error::{AtPath, Error, Kind, Result};
use crate::util::{notice, text};

type Files = BTreeMap<RepoPath, Entry>;

/// What a restore did.
#[derive(Default, Serialize)]
pub struct Restored {
    pub id: String,
    pub folder: PathBuf,
    pub paths: Vec<RepoPath>,
    /// Sidecar files that have changed since and were left alone.
    pub kept: Vec<RepoPath>,
    /// The snapshot of what was replaced.
    pub undo: Option<String>,
}

/// The files to write: through git's filters, byte for byte, and to remove.
struct Plan {
    base: Oid,
    filtered: Files,
    raw: Files,
    removed: Vec<RepoPath>,
}

/// Restores a snapshot into this tree, or into the folder `to`. With no `id` it takes this tree's newest. Files that it
/// replaces are saved first.
pub fn restore(project: &Project, caller: Option<&TabId>, id: Option<&str>, to: Option<&Path>) -> Result<Restored> {
    let snapshot = find(project, id)?;
    // Saving what it replaces could otherwise push this snapshot over the count.
    let pin = project.lock(LockName::SnapshotPin(snapshot.id.clone()))?;
    let whole = SnapshotStore::open(project).and_then(|mut snapshots| snapshots.require_whole(&snapshot));
    let outcome = whole.and_then(|()| match to {
        Some(folder) => into_folder(project, &snapshot, &files::resolve(&project.folder.join(folder))),
        None if snapshot.is_of_folder => Err(Error::usage(format!("this snapshot is of {}", snapshot.tree.display()))
            .hint(format!("use `tabs undo`, or get its files with: tabs snapshot restore {} --to DIR", snapshot.id))),
        None => in_place(project, caller, &snapshot, &project.repo.here),
    });
    let restored = pin.remove().and(outcome)?;
    let mut operation =
        Operation::new(caller, "snapshot", format!("restored {} into {}", snapshot.id, restored.folder.display()));
    if let Some(id) = restored.undo.clone() {
        let change = describe(project, &project.repo.here, SavedFiles { id, except: Vec::new() });
        if let Some(change) = notice::or_warn("`tabs undo` will not work for this", change) {
            operation = change.attach_to(operation);
        }
    }
    operation.record(project);
    Ok(restored)
}

/// Describes a restore that has just replaced the files in `saved`.
fn describe(project: &Project, tree: &Worktree, saved: SavedFiles) -> Result<TreeChange> {
    let after = super::save_result(project, &Subject::tree(project, tree)?, Reach::Thorough)?;
    let position = Position::of(project, tree)?;
    let head = HeadChange::between(position.clone(), position);
    Ok(TreeChange::new(TreeName::of(project, tree), head, FileEffect::Compared(after.id), Some(saved)))
}

fn find(project: &Project, id: Option<&str>) -> Result<Snapshot> {
    let root = &project.repo.here.root;
    let found = match id {
        Some(id) => super::list(project, None)?.into_iter().find(|snapshot| snapshot.id == id.trim()),
        None => super::list(project, Some(root))?.into_iter().next(),
    };
    found.ok_or_else(|| {
        let message =
            id.map_or_else(|| format!("{} has no snapshot", root.display()), |id| format!("there is no snapshot {id}"));
        Error::new(Kind::NotFound, message).hint("`tabs snapshot list --all` shows every tree's")
    })
}

fn all_files(objects: &Objects, tree: Oid) -> Result<Files> {
    objects.files(tree, &RepoPath::default())
}

impl Plan {
    fn whole(objects: &Objects, snapshot: &Snapshot, base: Oid) -> Result<Self> {
        let content = &snapshot.content;
        let mut raw = all_files(objects, content.ignored)?;
        raw.extend(all_files(objects, content.work)?.into_iter().chain(all_files(objects, content.sidecars)?));
        let deleted = all_files(objects, content.deleted)?;
        let mut filtered = all_files(objects, base)?;
        // The committed version is no stand-in for an edit that was too large to save.
        let unsaved = |path: &RepoPath| snapshot.skipped.iter().any(|skipped| path.is_under(&skipped.path));
        filtered.retain(|path, entry| {
            entry.mode != Mode::Submodule && !raw.contains_key(path) && !deleted.contains_key(path) && !unsaved(path)
        });
        let removed: Vec<RepoPath> = deleted.into_keys().filter(|path| !raw.contains_key(path)).collect();
        Ok(Self { base, filtered, raw, removed })
    }

    fn paths(&self) -> Vec<RepoPath> {
        self.filtered
            .keys()
            .chain(self.raw.keys())
            .chain(&self.removed)
            .cloned()
            .collect::<BTreeSet<RepoPath>>()
            .into_iter()
            .collect()
    }

    fn carry_out(
        &self,
        project: &Project,
        snapshots: &SnapshotStore,
        snapshot: &Snapshot,
        root: &Path,
        place: impl Fn(&RepoPath) -> (PathBuf, RepoPath),
    ) -> Result<()> {
        let spelling = project.repo.spelling();
        let written: BTreeSet<RepoPath> = self.raw.keys().map(|path| spelling.key(path)).collect();
        for path in &self.removed {
            let file = path.on_disk(root);
            files::remove(&file)?;
            // The folder may be about to come back in other letter case.
            if written.contains(&spelling.key(path)) {
                files::prune_empty(file.parent().unwrap_or(root), root);
            }
        }
        snapshots.odb.check_out(&project.repo.here, self.base, &self.filtered.keys().collect::<Vec<_>>(), root)?;
        for (path, entry) in &self.raw {
            let (root, below) = place(path);
            let file = below.on_disk(&root);
            // Never write through a link that has taken a folder's place.
            let in_the_way = below.non_dir_ancestor(&root)?.map(|non_dir_ancestor| non_dir_ancestor.on_disk(&root));
            in_the_way.or(file.is_dir().then(|| file.clone())).map_or(Ok(()), |path| files::remove(&path))?;
            git::put_file(&file, entry.mode, &snapshots.odb.objects.blob(entry.id)?)?;
            if snapshot.content.private.contains(path) {
                os::make_private(&file).at("protect", &file)?;
            }
        }
        Ok(())
    }
}

fn into_folder(project: &Project, snapshot: &Snapshot, folder: &Path) -> Result<Restored> {
    let snapshots = SnapshotStore::open(project)?;
    let mut plan =
        Plan { removed: Vec::new(), ..Plan::whole(&snapshots.odb.objects, snapshot, snapshot.content.base)? };
    let staged = all_files(&snapshots.odb.objects, snapshot.content.staged)?.into_iter();
    plan.raw.extend(staged.map(|(path, entry)| (RepoPath::from(".tabs-staged").join(path), entry)));
    let paths = plan.paths();
    for path in &paths {
        if files::stat(&path.on_disk(folder))?.is_some() || path.non_dir_ancestor(folder)?.is_some() {
            return Err(Error::refused(format!("{} is in the way", path.on_disk(folder).display()))
                .hint("give --to a new or empty folder"));
        }
    }
    files::make_folder(folder)?;
    plan.carry_out(project, &snapshots, snapshot, folder, |path| (folder.to_owned(), path.clone()))?;
    Ok(Restored { id: snapshot.id.clone(), folder: folder.to_owned(), paths, ..Restored::default() })
}

fn in_place(project: &Project, caller: Option<&TabId>, snapshot: &Snapshot, tree: &Worktree) -> Result<Restored> {
    let sidecars: RepoPath = SIDECARS.into();
    // A worktree has its own copy of whatever the repository tracks under that folder.
    let from_sidecars = all_files(&SnapshotStore::open(project)?.odb.objects, snapshot.content.sidecars)?;
    let is_shared = |path: &RepoPath| *tree == project.shared || from_sidecars.contains_key(path);
    let place = |path: &RepoPath| match RepoPath::within(sidecars.as_path(), path.as_path()) {
        Some(below) if is_shared(path) => (project.sidecars(), below),
        _ => (tree.root.clone(), path.clone()),
    };
    let on_disk = |path: &RepoPath| {
        let (root, below) = place(path);
        below.on_disk(&root)
    };
    // The store stays open throughout, since the plan may name a tree that no snapshot keeps.
    let snapshots = SnapshotStore::open(project)?;
    let mut renames = respelling::renames(project, &snapshots.odb.objects, &snapshot.content, tree)?;
    renames.retain(|new, _| project.repo.spelling().is_misspelt(&tree.root, new));
    let mut plan = differences(project, &snapshots, snapshot, tree, &renames, &on_disk)?;

    // Undoing a reset in a worktree should not roll back drafts, and nobody should roll back another live tab's files.
    let tabs = Tab::all(project).unwrap_or_default();
    let others = tabs.iter().filter(|tab| Some(&tab.id) != caller && !tab.liveness().is_dead());
    let guarded = if *tree == project.shared {
        others.map(|tab| sidecars.join(tab.id.as_str())).collect()
    } else {
        vec![sidecars.clone()]
    };
    let is_kept = |path: &RepoPath| {
        is_shared(path)
            && guarded.iter().any(|folder| path.is_under(folder))
            && on_disk(path).symlink_metadata().is_ok()
    };
    let mut kept: Vec<RepoPath> = plan.removed.extract_if(.., |path| is_kept(path)).collect();
    for files in [&mut plan.raw, &mut plan.filtered] {
        kept.extend(files.extract_if(.., |path, _| is_kept(path)).map(|(path, _)| path));
    }

    let paths = plan.paths();
    let watch = Watch::start(paths.iter().map(on_disk))?;
    let mut restored = Restored { id: snapshot.id.clone(), folder: tree.root.clone(), paths, kept, undo: None };
    if !restored.paths.is_empty() || snapshot.content.staged != project.repo.objects.empty_tree() {
        let note = format!("before restoring {}", snapshot.id);
        let undo = super::save(project, &Subject::tree(project, tree)?, Cause::Restore, Reach::Thorough, &note)?;
        let touches = |unsaved: &RepoPath| {
            // A file goes too where a folder of its name comes back.
            let is_file = on_disk(unsaved).is_file();
            let replaced = |path: &RepoPath| {
                unsaved.is_under(path) || path.is_under(unsaved) && (is_file || on_disk(path).exists())
            };
            restored.paths.iter().any(replaced)
        };
        if let Some(unsaved) = undo.snapshot.skipped.iter().find(|skipped| touches(&skipped.path)) {
            return Err(Error::refused(format!("restoring would replace {unsaved}, which no snapshot holds"))
                .hint(format!("move it away, or run: tabs snapshot restore {} --to DIR", text::quote(&snapshot.id))));
        }
        restored.undo = Some(undo.snapshot.id);
    }
    failpoint::reach("restore.saved")?;
    watch.require_unchanged()?;
    plan.carry_out(project, &snapshots, snapshot, &tree.root, place)?;
    respelling::restage(project, &snapshots.odb.objects, &snapshot.content, tree, &renames).map(|()| restored)
}

/// Plans to restore only the part of the snapshot that the tree does not match.
fn differences(
    project: &Project,
    snapshots: &SnapshotStore,
    snapshot: &Snapshot,
    tree: &Worktree,
    renames: &BTreeMap<RepoPath, Rename>,
    on_disk: &impl Fn(&RepoPath) -> PathBuf,
) -> Result<Plan> {
    let repo = &project.repo;
    let head = repo.head_commit(tree)?;
    let head_tree = head.map_or(Ok(repo.objects.empty_tree()), |head| repo.objects.tree_of(head))?;
    let changed: BTreeSet<RepoPath> = tree
        .dirty()?
        .into_iter()
        .filter(|dirty| dirty.state != DirtyState::Untracked)
        .map(|dirty| dirty.path)
        .collect();
    let objects = &snapshots.odb.objects;

    let mut base = snapshot.content.base;
    // What tabs have landed in the shared tree since then is not ours to roll back.
    if let (Some(then), Some(now)) = (snapshot.head, head)
        && *tree == project.shared
        && repo.objects.is_ancestor(then, now)?
    {
        snapshots.import_tree(head_tree, Some(base))?;
        base = head_tree;
    }
    let mut plan = Plan::whole(objects, snapshot, base)?;
    let committed = all_files(&repo.objects, head_tree)?;
    plan.filtered.retain(|path, entry| changed.contains(path) || committed.get(path) != Some(entry));
    let holds = |file: PathBuf, entry: &Entry| {
        let mode = file.symlink_metadata().ok().as_ref().and_then(Mode::of);
        mode == Some(entry.mode)
            && Objects::raw_content(&file, entry.mode)
                .and_then(|content| objects.hash(&content))
                .is_ok_and(|id| id == entry.id)
    };
    let is_old = |path: &RepoPath| renames.values().any(|rename| rename.old == *path);
    plan.raw.retain(|path, entry| !is_old(path) && (renames.contains_key(path) || !holds(on_disk(path), entry)));
    let is_there = |path: &RepoPath| on_disk(path).symlink_metadata().is_ok_and(|found| !found.is_dir());
    plan.removed.retain(|path| {
        is_there(path) && path.non_dir_ancestor(&tree.root).is_ok_and(|non_dir_ancestor| non_dir_ancestor.is_none())
    });
    // In other letter case it is another file, and may be one that the snapshot holds.
    let spelling = repo.spelling();
    plan.removed.retain(|path| !is_old(path) && !spelling.is_misspelt(&tree.root, path));
    plan.removed.extend(renames.values().map(|rename| rename.old.clone()));
    Ok(plan)
}
