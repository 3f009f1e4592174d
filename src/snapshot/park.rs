//! Sets a tree's uncommitted work aside and brings it back, without the stash stack that worktrees share.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::respelling::{self};
use super::store::SnapshotStore;
use super::watch::Watch;
use super::{Cause, FileKind, Reach, Snapshot, Subject};
use crate::git::{self, Dirty, DirtyState, Entry, Mode, Objects, RepoPath, Worktree};
use crate::merge::{self, Conflicts, Resolution};
use crate::operation;
use crate::os::{self, files};
use crate::project::Project;
use crate::util::error::{AtPath, Error, Kind, Result};
use crate::util::text;

type File = (Mode, Vec<u8>);

/// Moves a tree's uncommitted work into a snapshot, leaving the tree clean. Returns `None` if there is nothing to park.
pub fn park(project: &Project, tree: &Worktree) -> Result<Option<Snapshot>> {
    if let Some(command) = tree.unfinished() {
        return Err(Error::refused(format!("a {command} is under way here")).hint("finish it first"));
    }
    let dirty = tree.dirty()?;
    if dirty.is_empty() {
        return Ok(None);
    }
    require_nothing_in_the_way(tree, &dirty)?;
    let watch = Watch::start(dirty.iter().map(|dirty| dirty.path.on_disk(&tree.root)))?;
    let mut snapshot =
        super::save(project, &Subject::tree(project, tree)?, Cause::Parked, Reach::Usual, "parked")?.snapshot;
    let nested = dirty.iter().map(|dirty| &dirty.path).filter(|path| path.on_disk(&tree.root).join(".git").exists());
    let unsaved = text::some_of(
        snapshot
            .skipped
            .iter()
            .filter(|skipped| skipped.sort == FileKind::Work)
            .map(|skipped| &skipped.path)
            .chain(nested),
    );
    let too_large = || {
        Error::refused(format!("these are too large to park, or are repositories: {unsaved}"))
            .hint("commit them or move them away")
    };
    if let Some(refusal) = (!unsaved.is_empty()).then(too_large).or_else(|| watch.require_unchanged().err()) {
        snapshot.cause = Cause::Manual;
        return SnapshotStore::open(project)?.put(&snapshot).and(Err(refusal));
    }
    merge::newest::note_files(project, tree, snapshot.tab.as_ref(), dirty.iter().map(|dirty| &dirty.path))?;
    // Only the files that were saved are removed, where `git clean` would also take any made since.
    for dirty in dirty.iter().filter(|dirty| dirty.state == DirtyState::Untracked) {
        let file = dirty.path.on_disk(&tree.root);
        files::remove(&file)?;
        files::prune_empty(file.parent().unwrap_or(&tree.root), &tree.root);
    }
    // Likewise `reset --hard` would also take edits to files marked assume-unchanged, which were not parked.
    let changed = dirty.iter().filter(|dirty| dirty.state != DirtyState::Untracked).map(|dirty| &dirty.path);
    let known: BTreeSet<&Path> = changed.clone().map(RepoPath::as_path).collect();
    // Where a file and a folder have swapped, git takes only the outer name.
    let tracked: Vec<&RepoPath> =
        changed.filter(|path| !path.as_path().ancestors().skip(1).any(|outer| known.contains(outer))).collect();
    // Where case is ignored, git would write the committed spelling of a name and then remove the new one.
    let exact = project.repo.spelling().is_exact();
    let is_new =
        |path: &&RepoPath| !exact && matches!(project.repo.objects.entry(snapshot.content.base, path), Ok(None));
    let (new, committed): (Vec<&RepoPath>, Vec<&RepoPath>) = tracked.into_iter().partition(is_new);
    for tracked in [new, committed].into_iter().filter(|paths| !paths.is_empty()) {
        tree.restore(snapshot.content.base, tracked)?;
    }
    operation::record(
        project,
        snapshot.tab.as_ref(),
        "park",
        format!("parked {} as {}", text::count(dirty.len(), "file"), snapshot.id),
    );
    Ok(Some(snapshot))
}

/// Refuses if an unparked file is in a tracked file's way. To put a tracked file back, git removes whatever is in its
/// place, and ignored files are not parked.
fn require_nothing_in_the_way(tree: &Worktree, dirty: &[Dirty]) -> Result<()> {
    let mut threatened = BTreeSet::new();
    for dirty in dirty.iter().filter(|dirty| dirty.state != DirtyState::Untracked) {
        let file = dirty.path.on_disk(&tree.root);
        match dirty.path.non_dir_ancestor(&tree.root)? {
            Some(non_dir_ancestor) => threatened.extend([non_dir_ancestor]),
            // A repository is refused as such.
            None if file.join(".git").exists() => {}
            None => {
                threatened.extend(files::walk(&file)?.iter().filter_map(|inner| RepoPath::within(&tree.root, inner)))
            }
        }
    }
    let parked: BTreeSet<&RepoPath> = dirty.iter().map(|dirty| &dirty.path).collect();
    threatened.retain(|path| !parked.contains(path));
    if threatened.is_empty() {
        return Ok(());
    }
    Err(Error::refused(format!(
        "these cannot be parked, and are in a tracked file's way: {}",
        text::some_of(&threatened)
    ))
    .hint("move them away"))
}

/// Merges the newest parked work into the tree. On a conflict nothing changes, and it stays parked.
pub fn unpark(project: &Project, tree: &Worktree) -> Result<(Snapshot, Vec<Resolution>)> {
    let parked = super::list(project, Some(&tree.root))?.into_iter().find(|snapshot| snapshot.cause == Cause::Parked);
    let mut snapshot = parked.ok_or_else(|| {
        Error::new(Kind::NotFound, "nothing is parked in this tree").hint("`tabs park` sets work aside")
    })?;
    let mut snapshots = SnapshotStore::open(project)?;
    snapshots.require_whole(&snapshot)?;
    let odb = &snapshots.odb.objects;
    let content = &snapshot.content;
    let all = |tree| odb.files(tree, &RepoPath::default());
    let mut wanted: BTreeMap<RepoPath, Option<Entry>> =
        all(content.deleted)?.into_keys().map(|path| (path, None)).collect();
    wanted.extend(all(content.work)?.into_iter().map(|(path, entry)| (path, Some(entry))));

    let watch = Watch::start(wanted.keys().map(|path| path.on_disk(&tree.root)))?;
    // Such a file is merged once, under its new name.
    let renames = respelling::renames(project, odb, content, tree)?;
    let mut writes: Vec<(&RepoPath, Option<File>)> = renames.values().map(|rename| (&rename.old, None)).collect();
    wanted.retain(|path, _| !writes.iter().any(|(old, _)| *old == path));
    let (mut conflicts, mut resolved) = (Conflicts::default(), Vec::new());
    if merge::has_strategies(project) {
        merge::newest::note_files(project, tree, snapshot.tab.as_ref(), tree.dirty()?.iter().map(|dirty| &dirty.path))?;
    }
    for (path, entry) in &wanted {
        let file = path.on_disk(&tree.root);
        let mode = files::stat(&file)?.as_ref().and_then(Mode::of).filter(|mode| *mode != Mode::Folder);
        let now = mode.map(|mode| Objects::raw_content(&file, mode)).transpose()?;
        let as_checked_out = |base: Entry| {
            super::store::copy_back(project, odb, base.id)?;
            project.repo.checked_out(tree, path, base)
        };
        let base = odb
            .entry(content.base, path)?
            .or(renames.get(path).map(|rename| rename.base))
            .filter(|base| base.mode != Mode::Folder)
            .map(as_checked_out)
            .transpose()?;
        let theirs = entry.map(|entry| odb.blob(entry.id)).transpose()?;
        let leaves = |path: &RepoPath| wanted.get(path) == Some(&None);
        let inside = files::walk(&file)?
            .into_iter()
            .filter_map(|inner| RepoPath::within(&tree.root, &inner))
            .filter(|inner| inner != path);
        let blocked = entry.is_some() && !inside.chain(path.non_dir_ancestor(&tree.root)?).all(|other| leaves(&other));
        let (merged, versions) = (merge::File::in_tree(project, path), [&base, &now, &theirs].map(Option::as_deref));
        match merged.merge(versions, &mut resolved)?.filter(|_| !blocked) {
            Some(None) if mode.is_none() => {}
            Some(merged) => writes.push((path, entry.map(|entry| entry.mode).or(mode).zip(merged))),
            None => conflicts.add(&merged, versions)?,
        }
    }
    if !conflicts.is_empty() {
        let message = format!("the parked work conflicts with this tree in {}", text::some_of(&conflicts.paths));
        let hint = format!("it stays parked; to merge it by hand, run: tabs snapshot restore {} --to DIR", snapshot.id);
        return Err(conflicts.attach_to(Error::new(Kind::Conflict, message), &hint));
    }
    // A merged file cannot be taken apart again, and a version that only the index holds may be replaced.
    super::save(project, &Subject::tree(project, tree)?, Cause::Restore, Reach::Usual, "before unpark")?;
    watch.require_unchanged()?;
    writes.sort_by_key(|(_, new)| new.is_some());
    for (path, new) in writes {
        let file = path.on_disk(&tree.root);
        if new.is_none() || file.is_dir() {
            files::remove(&file)?;
        }
        if renames.values().any(|rename| rename.old == *path) {
            // The folder's name may be what changes.
            files::prune_empty(file.parent().unwrap_or(&tree.root), &tree.root);
        }
        new.map_or(Ok(()), |(mode, bytes)| git::put_file(&file, mode, &bytes))?;
        if content.private.contains(path) && files::stat(&file)?.is_some_and(|found| found.is_file()) {
            os::make_private(&file).at("protect", &file)?;
        }
    }
    merge::newest::restore_times(project, tree, wanted.keys())?;
    respelling::restage(project, odb, content, tree, &renames)?;
    snapshot.cause = Cause::Manual;
    snapshot.time = crate::util::time::Timestamp::now();
    snapshots.put(&snapshot)?;
    operation::record(project, snapshot.tab.as_ref(), "unpark", format!("unparked {}", snapshot.id));
    Ok((snapshot, resolved))
}
