//! Keeps a discarded tab's commits with its last snapshot, where no branch shows them and `git gc` cannot prune them.

use std::path::{Path, PathBuf};

use super::{Snapshot, store};
use crate::git::{Expect, Oid};
use crate::os::files;
use crate::project::Project;
use crate::store::LockName;
use crate::util::error::Result;

/// Names the ref that keeps what a pack builds on.
fn base_ref(pack: &Path) -> String {
    format!("refs/tabs/discarded/{}", files::name_of(&pack.with_extension("")))
}

/// Splits the name of a pack into the id of its snapshot and its newest commit.
fn parts(path: &Path) -> Option<(String, Oid)> {
    let name = files::name_of(path);
    let (snapshot, tip) = name.strip_suffix(".pack")?.rsplit_once('_')?;
    Some((snapshot.to_owned(), tip.parse().ok()?))
}

fn packs(project: &Project) -> Result<Vec<PathBuf>> {
    files::list(&project.state.discarded_commits())
}

/// Stores the commits up to `tip` that the shared branch lacks. They are on the disk when this returns.
pub fn keep(project: &Project, snapshot: &Snapshot, tip: Oid) -> Result<()> {
    let path = project.state.discarded_commits().join(format!("{}_{tip}.pack", snapshot.id));
    let below = project.shared_tip()?;
    files::write_flushed(&path, project.shared.pack(tip, below)?)?;
    // The pack builds on this commit, which an amend of the shared branch would leave to `git gc`.
    project
        .repo
        .swap_record(&project.lock(LockName::Worktrees)?, &base_ref(&path), Expect::Absent, Some(below))
        .map(drop)
}

/// Puts the commits up to `tip` back into the repository, if they were kept.
pub fn bring_back(project: &Project, tip: Oid) -> Result<()> {
    let is_its = |path: &&PathBuf| parts(path).is_some_and(|(_, kept)| kept == tip);
    let pack = packs(project)?.iter().rfind(is_its).map(|path| files::read(path)).transpose()?.flatten();
    pack.map_or(Ok(()), |pack| project.shared.unpack(pack))
}

/// Removes the commits whose snapshots have expired.
pub(super) fn expire(project: &Project) -> Result<()> {
    // A snapshot is stored before its pack, so the packs are listed first.
    let packs = packs(project)?;
    let snapshots = if packs.is_empty() { Default::default() } else { store::ids(project)? };
    let has_expired = |path: &&PathBuf| parts(path).is_some_and(|(snapshot, _)| !snapshots.contains(&snapshot));
    for path in packs.iter().filter(has_expired) {
        let name = base_ref(path);
        if let Some(below) = project.repo.read_ref(&name)? {
            project.repo.swap_record(&project.lock(LockName::Worktrees)?, &name, Expect::At(below), None)?;
        }
        files::remove(path)?;
    }
    Ok(())
}
