//! Saves a tab's folders, and takes its worktree away once that is proved to hold nothing else.

use std::path::{Path, PathBuf};

use super::WithWork;
use super::unlanded::Unlanded;
use crate::git::RepoPath;
use crate::os::removal::Inventory;
use crate::os::{failpoint, files};
use crate::project::{Project, SIDECARS};
use crate::snapshot::{self, Cause, FileKind, Reach, SkipReason, Skipped, Snapshot, Subject};
use crate::tab::{Tab, TabWorktree};
use crate::util::error::{Error, Result};
use crate::util::{parallel, text};

/// A tab whose files may now be deleted.
pub struct SavedTab {
    pub snapshot: Snapshot,
    pub unlanded: Unlanded,
    pub checkout: TabWorktree,
    /// The repositories in its worktree that held work.
    pub nested: Vec<RepoPath>,
    /// The files of its worktree, which has already been moved away from its path.
    pub worktree: Inventory,
    pub sidecar: Inventory,
}

/// Snapshots a tab's folders and moves its worktree out of the way, trying again if files change meanwhile. With
/// `expects_work`, unlanded work that is there already is saved and stops nothing.
pub fn save(project: &Project, tab: &Tab, with_work: WithWork, expects_work: bool) -> Result<SavedTab> {
    const ATTEMPTS: usize = 3;
    let (mut changes, force) = (Vec::new(), with_work.is_forced());
    for attempt in 0..ATTEMPTS {
        // The files are listed before anything is judged or saved, so that each later write shows as a change.
        let checkout = TabWorktree::of(project, tab)?;
        let (worktree, sidecar) = parallel::both(|| list_worktree(tab, &checkout), || list_sidecar(project, tab));
        let (mut worktree, mut sidecar) = (worktree?, sidecar?);
        let head = checkout.tree().map(|tree| project.repo.head_commit(tree)).transpose()?.flatten();
        let unlanded = Unlanded::of(project, tab)?.require_none(tab, force || expects_work && attempt == 0)?;

        let (snapshot, nested) = take_snapshot(project, tab, &checkout, (&mut worktree, &sidecar), force)?;
        // `tabs` itself rewrites it as the tab's steps are released.
        sidecar.dispose_of(tab.sidecar(project).step_claims().file_name().map(PathBuf::from));
        failpoint::reach("leave.saved")?;

        changes = sidecar.changes()?;
        if checkout.tree().map(|tree| project.repo.head_commit(tree)).transpose()?.flatten() != head {
            changes.push("HEAD".into());
        }
        if changes.is_empty() {
            // This comes before the files go, as nothing else may reach a detached commit or an autostash.
            unlanded.keep_commits(project, tab, (with_work == WithWork::Discard).then_some(&snapshot))?;
            changes = worktree.withdraw()?;
        }
        if changes.is_empty() {
            return Ok(SavedTab { snapshot, unlanded, checkout, nested, worktree, sidecar });
        }
    }
    let changes = text::some_of(changes.iter().map(|path| path.display()));
    let flag = match with_work {
        WithWork::Refuse => "",
        WithWork::Keep => " --force",
        WithWork::Discard => " --discard",
    };
    Err(Error::refused(format!("files of tab {} keep changing while they are being saved: {changes}", tab.id))
        .hint(format!("stop what writes them, then run: tabs --tab {} leave{flag}", tab.id)))
}

/// Fails where [`save`] would find files that it cannot save.
pub fn require_savable(project: &Project, tab: &Tab, force: bool) -> Result<()> {
    let checkout = TabWorktree::of(project, tab)?;
    let (mut worktree, sidecar) = (list_worktree(tab, &checkout)?, list_sidecar(project, tab)?);
    take_snapshot(project, tab, &checkout, (&mut worktree, &sidecar), force).map(drop)
}

/// Saves the listed files, and fails unless that has got all of them. It also returns the nested repositories with work.
fn take_snapshot(
    project: &Project,
    tab: &Tab,
    checkout: &TabWorktree,
    (worktree, sidecar): (&mut Inventory, &Inventory),
    force: bool,
) -> Result<(Snapshot, Vec<RepoPath>)> {
    let (roots, root) = (super::nested::with_work(worktree, checkout), tab.worktree.as_deref());
    let nested: Vec<RepoPath> = roots.iter().filter_map(|inner| RepoPath::within(root?, inner)).collect();
    worktree.watch(nested.iter().map(|path| path.as_path().to_owned()));
    let subject = Subject::remains(project, tab, checkout, worktree.folders_named(".git"), roots)
        .read_back_later(super::trash::takes(tab, worktree));
    let note = format!("when tab {} ended", tab.id);
    let snapshot = snapshot::save(project, &subject, Cause::Teardown, Reach::Thorough, &note)?.snapshot;
    require_saved(tab, &snapshot, force)?;
    let caches = snapshot.skipped.iter().filter(|skipped| skipped.reason == SkipReason::Rebuildable);
    worktree.dispose_of(caches.map(|skipped| skipped.path.as_path().to_owned()));
    require_readable(tab, [worktree.unreadable(), sidecar.unreadable()].concat())?;
    Ok((snapshot, nested))
}

fn list_worktree(tab: &Tab, checkout: &TabWorktree) -> Result<Inventory> {
    tab.worktree.as_deref().filter(|_| checkout.is_ours()).map_or(Ok(Inventory::default()), Inventory::take)
}

/// Lists the sidecar's files. Those that the repository tracks, or that were there before the tab, are marked to stay.
fn list_sidecar(project: &Project, tab: &Tab) -> Result<Inventory> {
    let sidecar = tab.sidecar(project);
    let path = RepoPath::from(SIDECARS).join(tab.id.as_str());
    if !files::stat(&sidecar.root)?.is_some_and(|found| found.is_dir()) {
        return Ok(Inventory::default());
    }
    let mut inventory = Inventory::take(&sidecar.root)?;
    let tracked = project.shared.tracked(&path)?;
    inventory
        .keep(tracked.iter().filter_map(|file| file.as_path().strip_prefix(path.as_path()).ok().map(Path::to_owned)));
    inventory.keep(sidecar.adopted(tab.entered)?);
    Ok(inventory)
}

fn require_saved(tab: &Tab, snapshot: &Snapshot, force: bool) -> Result<()> {
    let unsaved: Vec<&Skipped> =
        snapshot.losses().filter(|skipped| !force || skipped.sort != FileKind::Ignored).collect();
    if unsaved.is_empty() {
        return Ok(());
    }
    let or_force = if unsaved.iter().all(|skipped| skipped.sort == FileKind::Ignored) {
        "; --force deletes ignored files unsaved"
    } else {
        ""
    };
    Err(Error::refused(format!("tab {} has files that no snapshot could hold: {}", tab.id, text::some_of(&unsaved)))
        .hint(format!("move or delete them, or raise snapshot.max_file_mb in .tabs.toml{or_force}")))
}

/// Refuses if a folder cannot be read. Git passes over a folder that it cannot open, and so calls the tree clean.
fn require_readable(tab: &Tab, unreadable: Vec<PathBuf>) -> Result<()> {
    if unreadable.is_empty() {
        return Ok(());
    }
    let list = text::some_of(unreadable.iter().map(|path| path.display()));
    Err(Error::refused(format!("tab {} has folders that cannot be read: {list}", tab.id))
        .hint("make them readable, or move them away"))
}
