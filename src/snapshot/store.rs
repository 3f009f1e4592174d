//! Where snapshots are kept, and for how long.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::{Cause, Snapshot};
use crate::config::SnapshotConfig;
use crate::git::{Objects, Oid, SnapshotOdb};
use crate::os::{self, Lock, failpoint, files};
use crate::project::Project;
use crate::store::{self, LockName};
use crate::util::error::{Error, Kind, Result};
use crate::util::time::Span;
use crate::util::{notice, text};

/// The object store is repacked once this many snapshots have expired.
const REPACK_AFTER: usize = 100;

/// Whatever `.tabs.toml` says, which may come from a stranger, a snapshot that a deletion relied on lasts this long.
const SHORTEST_LIFE: Span = Span::days(1);

/// An open store of snapshots. Many processes may have one at once, and no object is deleted meanwhile.
///
/// The lock `snapshots` is held only to open it and to change documents, never while files are read or stored.
pub struct SnapshotStore<'a> {
    pub project: &'a Project,
    pub odb: SnapshotOdb,
    /// The lock that shows this use to others, with its name.
    user: (LockName, Lock),
}

impl Drop for SnapshotStore<'_> {
    fn drop(&mut self) {
        // The next repack removes one that is left.
        let _ = files::remove(&self.project.state.lock_path(&self.user.0));
    }
}

/// Returns the folder for the documents of the snapshots of the tree at `root`.
pub fn folder_for(project: &Project, root: &Path) -> Result<PathBuf> {
    Ok(project.state.snapshot_documents().join(project.repo.objects.hash(os::path_bytes(root))?.short()))
}

/// Lists the snapshot documents in and below a folder.
pub fn manifests(folder: &Path) -> Result<Vec<PathBuf>> {
    Ok(files::walk(folder)?
        .into_iter()
        .filter(|path| path.extension().is_some_and(|extension| extension == "json"))
        .collect())
}

/// Lists the snapshot documents of every tree.
pub fn all_documents(project: &Project) -> Result<Vec<PathBuf>> {
    manifests(&project.state.snapshot_documents())
}

fn read(path: &Path) -> Option<Snapshot> {
    notice::or_warn("a snapshot was passed over", store::read_file(path)).flatten()
}

/// Lists the snapshots of one tree, or of all, newest first.
pub fn list(project: &Project, root: Option<&Path>) -> Result<Vec<Snapshot>> {
    let folder = root.map_or_else(|| Ok(project.state.snapshot_documents()), |root| folder_for(project, root))?;
    let mut snapshots: Vec<Snapshot> = manifests(&folder)?.iter().filter_map(|path| read(path)).collect();
    snapshots.retain(|snapshot| !snapshot.is_result);
    snapshots.sort_by(|a, b| b.id.cmp(&a.id));
    Ok(snapshots)
}

/// Returns the id of every snapshot, without reading any.
pub fn ids(project: &Project) -> Result<HashSet<String>> {
    Ok(all_documents(project)?.iter().filter_map(|path| Some(path.file_stem()?.to_str()?.to_owned())).collect())
}

/// Reads the snapshot with this id, whichever tree it is of.
pub fn find(project: &Project, id: &str) -> Result<Snapshot> {
    let path = all_documents(project)?.into_iter().find(|path| path.file_stem().is_some_and(|stem| stem == id));
    let found = path.map(|path| store::read_file(&path)).transpose()?.flatten();
    found.ok_or_else(|| Error::new(Kind::NotFound, format!("snapshot {id} has expired")))
}

/// Puts a snapshot's blob into the repository. A large committed one has stayed there.
pub(super) fn copy_back(project: &Project, odb: &Objects, blob: Oid) -> Result<()> {
    if !odb.has(blob) && project.repo.keeps_large(blob) {
        return Ok(());
    }
    project.repo.objects.write_blob_verified(&odb.blob(blob)?).map(drop)
}

/// Removes the snapshots of every tree that are past their age or count, and frees their space.
pub fn expire(project: &Project, dry_run: bool) -> Result<usize> {
    let folders = files::list(&project.state.snapshot_documents())?;
    if dry_run || !project.state.snapshots().exists() {
        return folders.iter().map(|folder| Ok(overdue(project, folder)?.len())).sum();
    }
    let expired = SnapshotStore::open(project)?.discard(&folders, 1, overdue)?;
    super::commits::expire(project).map(|()| expired)
}

/// Tells whether the stored files take more than `snapshot.max_total_mb`.
pub fn is_too_large(project: &Project) -> Result<bool> {
    let Ok(limit) = project.config().map(|config| config.snapshot.max_total_mb) else { return Ok(false) };
    let all = files::walk(&project.state.snapshot_odb())?;
    let size: u64 = all.iter().filter_map(|file| file.metadata().ok()).map(|found| found.len()).sum();
    Ok(size > limit.saturating_mul(1 << 20))
}

/// Removes old routine snapshots while the store is too large, and returns how many. Each round repacks the store, so a
/// dry run can count only the first.
pub fn shrink(project: &Project, dry_run: bool) -> Result<usize> {
    let (folders, mut removed) = (files::list(&project.state.snapshot_documents())?, 0);
    while is_too_large(project)? {
        if dry_run {
            return folders.iter().map(|folder| Ok(dispensable(project, folder)?.len())).sum();
        }
        // The size says nothing while it includes expired snapshots, as it does if another user kept them there.
        if !matches!(project.lock(LockName::Snapshots)?.note()?.as_str(), "" | "0") {
            break;
        }
        match SnapshotStore::open(project)?.discard(&folders, 1, dispensable)? {
            0 => break,
            count => removed += count,
        }
    }
    Ok(removed)
}

/// Files the snapshots of a tree that has moved under its new path.
pub fn relocate(project: &Project, old: &Path, new: &Path) -> Result<()> {
    let (from, to) = (folder_for(project, old)?, folder_for(project, new)?);
    if from == to || !from.exists() {
        return Ok(());
    }
    let _lock = project.lock(LockName::Snapshots)?;
    for path in manifests(&from)? {
        if let Some(snapshot) = read(&path) {
            store::copy_file_flushed(
                &path,
                &to.join(files::name_of(&path)),
                &Snapshot { tree: new.to_owned(), ..snapshot },
            )?;
        } else if let Some(damaged) = files::read(&path)? {
            // It must stay with its tree, for `doctor --fix` to rebuild.
            files::write_flushed(&to.join(files::name_of(&path)), damaged)?;
        }
        files::remove(&path)?;
    }
    files::prune_empty(&from, &project.state.snapshot_documents());
    Ok(())
}

fn overdue(project: &Project, folder: &Path) -> Result<Vec<Snapshot>> {
    // Defaults in place of a broken config could cut short what the user asked to keep.
    let Ok(SnapshotConfig { keep, max_age, .. }) = project.config().map(|config| config.snapshot.clone()) else {
        return Ok(Vec::new());
    };
    let mut counts = [0; 3];
    let is_overdue = |snapshot: &Snapshot| match snapshot.cause {
        Cause::Parked => false,
        // An id such as `amber` comes round again, and its namesakes must not push this out.
        Cause::Teardown => snapshot.time.age() > max_age.max(SHORTEST_LIFE),
        cause => {
            let count = &mut counts[if snapshot.is_result { 2 } else { usize::from(cause == Cause::Routine) }];
            *count += 1;
            let life = if cause == Cause::Routine { max_age } else { max_age.max(SHORTEST_LIFE) };
            *count > keep.get() || snapshot.time.age() > life
        }
    };
    Ok(manifests(folder)?
        .iter()
        .rev()
        .filter_map(|path| read(path))
        .filter(is_overdue)
        .filter(|it| is_free(project, it))
        .collect())
}

/// Lists the older half of those of a tree's snapshots that may go to make room. The newest and the last day's stay.
fn dispensable(project: &Project, folder: &Path) -> Result<Vec<Snapshot>> {
    let all = manifests(folder)?.into_iter().rev().filter_map(|path| read(&path)).filter(|it| !it.is_result).skip(1);
    let may_go = |it: &Snapshot| it.is_dispensable && it.time.age() > SHORTEST_LIFE && is_free(project, it);
    let mut found: Vec<Snapshot> = all.filter(may_go).collect();
    Ok(found.split_off(found.len() / 2))
}

fn is_free(project: &Project, snapshot: &Snapshot) -> bool {
    let pin = LockName::SnapshotPin(snapshot.id.clone());
    !project.state.lock_path(&pin).exists()
        || project.try_lock(pin).is_ok_and(|lock| lock.is_some_and(|lock| lock.remove().is_ok()))
}

impl<'a> SnapshotStore<'a> {
    /// Opens the store and registers this use of it, so that no object is deleted meanwhile.
    pub fn open(project: &'a Project) -> Result<Self> {
        let name = LockName::SnapshotUser(text::nonce());
        let store_lock = project.lock(LockName::Snapshots)?;
        let lock = project.state.lock_new(name.clone())?;
        drop(store_lock);
        // The documents hold command lines.
        files::make_private_folder(&project.state.snapshots())?;
        Ok(Self { project, odb: SnapshotOdb::open(&project.repo, &project.state.snapshot_odb())?, user: (name, lock) })
    }

    fn path_of(&self, snapshot: &Snapshot) -> Result<PathBuf> {
        Ok(folder_for(self.project, &snapshot.tree)?.join(format!("{}.json", snapshot.id)))
    }

    /// Makes a committed tree safe from `git gc`. `known` is one that is already, to compare with.
    pub fn import_tree(&self, tree: Oid, known: Option<Oid>) -> Result<()> {
        let repo = &self.project.repo;
        for blob in self.odb.import_tree(repo, tree, known)?.into_iter().filter(|blob| !repo.keeps_large(*blob)) {
            // No ref can be written while git waits for this in the middle of a reftable's transaction.
            let _ = self.project.lock(LockName::LargeBlobs).and_then(|lock| repo.keep_large(&lock, blob));
            if !repo.keeps_large(blob) {
                self.odb.import(repo, blob)?;
            }
        }
        Ok(())
    }

    /// Returns the newest readable snapshot of the tree at `root`.
    pub fn newest(&self, root: &Path) -> Result<Option<Snapshot>> {
        Ok(manifests(&folder_for(self.project, root)?)?
            .iter()
            .rev()
            .filter_map(|path| read(path))
            .find(|it| !it.is_result))
    }

    /// Tells whether `older` holds all that `newer` would save, so that it can stand in for it.
    pub fn makes_needless(&self, older: &Snapshot, newer: &Snapshot) -> Result<bool> {
        if older.cause == Cause::Parked || older.tab != newer.tab {
            return Ok(false);
        }
        if older.content == newer.content {
            return Ok(true);
        }
        // After `reset --hard` and then `clean`, the newest snapshot should still undo both.
        let objects = &self.odb.objects;
        let nothing_at_stake = [newer.content.work, newer.content.deleted] == [objects.empty_tree(); 2];
        // But restoring it in a worktree would take out whatever has been committed or synced since.
        let has_no_new_commit = || match (newer.head, older.head) {
            (Some(now), Some(then)) if newer.tree != self.project.shared.root => {
                Ok(self.project.repo.objects.has(then) && self.project.repo.objects.is_ancestor(now, then)?)
            }
            _ => Ok::<bool, Error>(true),
        };
        if !matches!(newer.cause, Cause::Guard | Cause::Routine)
            || older.head != newer.head && !(nothing_at_stake && has_no_new_commit()?)
        {
            return Ok(false);
        }
        for (old, new) in older.content.trees().into_iter().zip(newer.content.trees()).skip(1) {
            if objects.diff(old, new)?.iter().any(|change| change.new.is_some()) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Stores a new snapshot's document. Its id comes from its time, but sorts after the earlier ones even if the clock
    /// was set back.
    pub fn add(&self, snapshot: &mut Snapshot, flushed: bool) -> Result<()> {
        let store_lock = self.project.lock(LockName::Snapshots)?;
        let digits =
            |text: &str| text.chars().filter(char::is_ascii_digit).collect::<String>().parse::<u128>().unwrap_or(0);
        let last = manifests(&folder_for(self.project, &snapshot.tree)?)?
            .last()
            .map_or(0, |path| digits(&files::name_of(path)));
        let id = format!("{:020}", digits(&String::from(snapshot.time)).max(last + 1));
        snapshot.id = format!("{}-{}-{}", &id[..8], &id[8..14], &id[14..]);
        let path = self.path_of(snapshot)?;
        store::write_file(&path, snapshot)?;
        drop(store_lock);
        if flushed { path.ancestors().take(4).try_for_each(files::flush) } else { Ok(()) }
    }

    /// Replaces a snapshot's document, which is on the disk when this returns.
    pub fn put(&self, snapshot: &Snapshot) -> Result<()> {
        let path = self.path_of(snapshot)?;
        // Without the lock, an expiry that has read the old date could remove the new document.
        let store_lock = self.project.lock(LockName::Snapshots)?;
        store::write_file_flushed(&path, snapshot)?;
        drop(store_lock);
        path.ancestors().skip(2).take(2).try_for_each(files::flush)
    }

    /// Removes one tree's snapshots that are past their age or count.
    pub fn trim(&self, root: &Path) -> Result<()> {
        self.discard(&[folder_for(self.project, root)?], REPACK_AFTER, overdue).map(drop)
    }

    /// Removes the snapshots that `pick` lists in each of these folders, and returns how many there were.
    fn discard(
        &self,
        folders: &[PathBuf],
        repack_after: usize,
        pick: fn(&Project, &Path) -> Result<Vec<Snapshot>>,
    ) -> Result<usize> {
        // Its note counts the snapshots that expired since the last repack.
        let store_lock = self.project.lock(LockName::Snapshots)?;
        let mut expired: usize = 0;
        for folder in folders {
            for snapshot in pick(self.project, folder)? {
                files::remove(&folder.join(format!("{}.json", snapshot.id)))?;
                files::prune_empty(folder, &self.project.state.snapshots());
                expired += 1;
            }
        }
        let garbage = store_lock.note()?.parse().unwrap_or(0) + expired;
        let repacks = garbage >= repack_after && self.is_only_user()?;
        // A repack that comes to nothing is tried again by gc, but not by every snapshot.
        store_lock.set_note(&if repacks { 1 } else { garbage }.to_string())?;
        drop(store_lock);
        if repacks {
            notice::or_warn("no space was freed, and `tabs doctor --fix` repairs damaged snapshots", self.repack());
        }
        Ok(expired)
    }

    /// Frees the space of expired snapshots, unless someone else has begun to use the store meanwhile.
    fn repack(&self) -> Result<()> {
        let kept = self.trees_in_use()?;
        let (repo, superseded) = (&self.project.repo, self.odb.repack(&kept)?);
        let needless = self.odb.needless_large(repo, &kept)?;
        failpoint::reach("snapshot.repacked")?;
        let store_lock = self.project.lock(LockName::Snapshots)?;
        if self.is_only_user()? && self.trees_in_use()?.is_subset(&kept) {
            superseded.iter().try_for_each(|file| files::remove(file))?;
            needless
                .into_iter()
                .try_for_each(|it| repo.release_large(&self.project.lock(LockName::LargeBlobs)?, it))?;
            store_lock.set_note("0")?;
        }
        Ok(())
    }

    /// Collects the trees that snapshots name. An unreadable document is an error: its objects could not be told from
    /// garbage.
    fn trees_in_use(&self) -> Result<BTreeSet<Oid>> {
        let all: Vec<Option<Snapshot>> =
            all_documents(self.project)?.iter().map(|path| store::read_file(path)).collect::<Result<_>>()?;
        Ok(all.iter().flatten().flat_map(|snapshot| snapshot.content.trees()).collect())
    }

    /// Tells whether no other process has the store open. The caller holds the lock `snapshots`, so the answer stays
    /// true.
    fn is_only_user(&self) -> Result<bool> {
        for user in self.project.state.snapshot_users()?.into_iter().filter(|user| *user != self.user.0) {
            let Some(abandoned) = self.project.try_lock(user)? else { return Ok(false) };
            abandoned.remove()?;
        }
        Ok(true)
    }
}
