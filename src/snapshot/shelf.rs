//! Where snapshots are kept, and for how long.

use std::path::{Path, PathBuf};

use super::{Cause, Snapshot};
use crate::config::SnapshotConfig;
use crate::error::{Error, Result};
use crate::git::{Objects, Vault};
use crate::os::{self, Lock};
use crate::project::Project;
use crate::{files, notice, store};

/// Expired snapshots whose objects may lie about before the vault is repacked.
const REPACK_AFTER: usize = 100;

/// The turn to use the snapshots.
pub struct Shelf<'a> {
    project: &'a Project,
    pub vault: Vault,
    /// Its note counts the snapshots that expired since the last repack.
    lock: Lock,
}

fn folder_for(project: &Project, root: &Path) -> Result<PathBuf> {
    Ok(project.state("snapshots/trees").join(project.repo.objects.hash(os::path_bytes(root))?.short()))
}

fn manifests(folder: &Path) -> Result<Vec<PathBuf>> {
    Ok(files::walk(folder)?
        .into_iter()
        .filter(|path| path.extension().is_some_and(|extension| extension == "json"))
        .collect())
}

fn read(path: &Path) -> Option<Snapshot> {
    notice::or_warn("a snapshot was passed over", store::read_file(path)).flatten()
}

/// The snapshots of one tree, or of all, newest first.
pub fn list(project: &Project, root: Option<&Path>) -> Result<Vec<Snapshot>> {
    let folder: PathBuf =
        root.map_or_else(|| Ok(project.state("snapshots/trees")), |root| folder_for(project, root))?;
    let mut snapshots: Vec<Snapshot> = manifests(&folder)?.iter().filter_map(|path| read(path)).collect();
    snapshots.sort_by(|a, b| b.id.cmp(&a.id));
    Ok(snapshots)
}

/// Removes the snapshots of every tree that are past their age or count, and frees their space.
pub fn expire(project: &Project, dry_run: bool) -> Result<usize> {
    let mut expired: Vec<Snapshot> = Vec::new();
    let shelf: Option<Shelf> =
        (!dry_run && project.state("snapshots").exists()).then(|| Shelf::open(project)).transpose()?;
    for folder in files::list(&project.state("snapshots/trees"))? {
        expired.extend(overdue(project, &folder)?);
    }
    shelf.map_or(Ok(()), |shelf| shelf.discard(&expired, 1)).map(|()| expired.len())
}

fn overdue(project: &Project, folder: &Path) -> Result<Vec<Snapshot>> {
    // Defaults in place of a broken config could cut short what the user asked to keep.
    let Ok(SnapshotConfig { keep, max_age, .. }) = project.config().map(|config| config.snapshot.clone()) else {
        return Ok(Vec::new());
    };
    let mut counts: [usize; 2] = [0, 0];
    let is_overdue = |snapshot: &Snapshot| match snapshot.cause {
        Cause::Parked => false,
        // An id such as `amber` comes round again, and its namesakes must not push this out.
        Cause::Teardown => snapshot.time.age() > max_age,
        cause => {
            let count: &mut usize = &mut counts[usize::from(cause == Cause::Routine)];
            *count += 1;
            *count > keep.get() || snapshot.time.age() > max_age
        }
    };
    let is_free = |snapshot: &Snapshot| {
        let pin: PathBuf = pin_path(project, snapshot);
        !pin.exists() || Lock::try_take(&pin).is_ok_and(|lock| lock.is_some_and(|lock| lock.remove().is_ok()))
    };
    Ok(manifests(folder)?.iter().rev().filter_map(|path| read(path)).filter(is_overdue).filter(is_free).collect())
}

/// While this file is locked the snapshot does not expire. Unlike a mark in it, a lock ends with a crash.
pub fn pin_path(project: &Project, snapshot: &Snapshot) -> PathBuf {
    project.lock_path(&format!("snapshot-{}", snapshot.id))
}

impl<'a> Shelf<'a> {
    pub fn open(project: &'a Project) -> Result<Self> {
        let lock: Lock = project.lock("snapshots")?;
        Ok(Self { project, vault: Vault::open(&project.repo, &project.state("snapshots/vault"))?, lock })
    }

    fn path_of(&self, snapshot: &Snapshot) -> Result<PathBuf> {
        Ok(folder_for(self.project, &snapshot.tree)?.join(format!("{}.json", snapshot.id)))
    }

    pub fn newest(&self, root: &Path) -> Result<Option<Snapshot>> {
        Ok(manifests(&folder_for(self.project, root)?)?.iter().rev().find_map(|path| read(path)))
    }

    /// Whether `older` stands in for `newer`.
    pub fn makes_needless(&self, older: &Snapshot, newer: &Snapshot) -> Result<bool> {
        if older.cause == Cause::Parked || older.tab != newer.tab {
            return Ok(false);
        }
        if older.content == newer.content {
            return Ok(true);
        }
        // After `reset --hard` and then `clean`, the newest snapshot should still undo both.
        let objects: &Objects = &self.vault.objects;
        let nothing_at_stake: bool = [newer.content.work, newer.content.deleted] == [objects.empty_tree(); 2];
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

    /// Names the snapshot by its time, so that names sort oldest first even if the clock was set back.
    pub fn add(&self, snapshot: &mut Snapshot) -> Result<()> {
        let digits =
            |text: &str| text.chars().filter(char::is_ascii_digit).collect::<String>().parse::<u128>().unwrap_or(0);
        let last: u128 = manifests(&folder_for(self.project, &snapshot.tree)?)?
            .last()
            .map_or(0, |path| digits(&files::name_of(path)));
        let id: String = format!("{:020}", digits(&String::from(snapshot.time)).max(last + 1));
        snapshot.id = format!("{}-{}-{}", &id[..8], &id[8..14], &id[14..]);
        self.put(snapshot)
    }

    pub fn put(&self, snapshot: &Snapshot) -> Result<()> {
        store::write_file(&self.path_of(snapshot)?, snapshot)
    }

    pub fn trim(self, root: &Path) -> Result<()> {
        let expired: Vec<Snapshot> = overdue(self.project, &folder_for(self.project, root)?)?;
        self.discard(&expired, REPACK_AFTER)
    }

    fn discard(self, expired: &[Snapshot], repack_after: usize) -> Result<()> {
        for snapshot in expired {
            let path: PathBuf = self.path_of(snapshot)?;
            files::remove(&path)?;
            files::prune_empty(path.parent().unwrap_or(&path), &self.project.state("snapshots"));
        }
        let garbage: usize = self.lock.note()?.parse().unwrap_or(0) + expired.len();
        if garbage < repack_after {
            return self.lock.set_note(&garbage.to_string());
        }
        // An unreadable manifest stops this: its objects could not be told from garbage.
        let all = manifests(&self.project.state("snapshots/trees"))?;
        let kept: Vec<Option<Snapshot>> = all.iter().map(|path| store::read_file(path)).collect::<Result<_>>()?;
        self.vault.keep_only(kept.iter().flatten().flat_map(|snapshot| snapshot.content.trees()))?;
        self.lock.set_note("0")
    }
}
