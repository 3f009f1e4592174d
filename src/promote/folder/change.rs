//! Replaces files in a folder, all or none, and takes that back.
//!
//! The old files and the new go into two snapshots, and then an intent names both. From there on the change is only ever
//! finished, by this process or the next.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::draft::FolderDraft;
use super::land::with_mode;
use super::{Folder, Version, bytes};
use crate::config::OuterPath;
use crate::git::{self, RepoPath};
use crate::merge::Conflicts;
use crate::operation::{Initiator, Operation, Reversal};
use crate::os::{Lock, access, failpoint, files, interrupt};
use crate::project::Project;
use crate::promote::undo::UndoReport;
use crate::snapshot::folder::{self, Files};
use crate::store::name::TabId;
use crate::store::{self, LockName};
use crate::tab::Tab;
use crate::util::error::{AtPath, Error, Kind, Result};
use crate::util::time::Timestamp;
use crate::util::{notice, text};

/// What an operation did to a folder. Its intent is the operation itself.
#[derive(Serialize, Deserialize)]
pub struct FolderChange {
    folder: OuterPath,
    /// The snapshots of the files before and after.
    pub snapshots: [String; 2],
    /// The tab whose drafts these were, and when it was entered.
    tab: Option<(TabId, Timestamp)>,
}

impl Reversal for FolderChange {
    const KEY: &str = "folder";
}

/// Keeps others from changing a folder.
pub(super) struct FolderLock<'a> {
    folder: &'a Folder<'a>,
    _lock: Lock,
    /// Another repository may share the folder, so it is locked itself where the system can do that.
    _itself: Option<File>,
}

impl<'a> FolderLock<'a> {
    /// Waits for the lock, and finishes a change that was interrupted.
    pub fn take(folder: &'a Folder<'a>) -> Result<Self> {
        let _lock = folder.project.lock(LockName::Folder(folder.key.clone()))?;
        let wait = |file: &File| {
            file.try_lock().is_ok() || notice::while_waiting_for("another repository's promote", || file.lock()).is_ok()
        };
        let lock = Self { folder, _lock, _itself: File::open(&folder.root).ok().filter(wait) };
        if let Some(operation) = store::read_file::<Operation>(&intent(folder))? {
            let kept = lock.finish(operation, true)?;
            (!kept.is_empty()).then(|| notice::warn(edited_meanwhile(&kept).message));
            notice::progress(format!("finished an interrupted update of {}", folder.path()));
        }
        Ok(lock)
    }

    /// Writes the files of a change, moves the bases of the tab's drafts along, and logs the operation. Returns
    /// the files that an edit has kept from changing.
    fn finish(&self, operation: Operation, was_interrupted: bool) -> Result<Vec<RepoPath>> {
        let mut kept = Vec::new();
        let (folder, project) = (self.folder, self.folder.project);
        if let Some(change) = operation.reversal::<FolderChange>() {
            let tab = change.find_tab(project)?;
            for (path, [before, after]) in change.read(project)? {
                if was_interrupted {
                    self.remove_strays(&path, [&before, &after])?;
                }
                if !self.replace(&path, [&before, &after])? {
                    kept.push(folder.name_of(&path));
                    continue;
                }
                failpoint::reach("folder.replaced")?;
                let Some(draft) = tab.as_ref().map(|tab| FolderDraft::of(folder, tab, &path)) else { continue };
                let [base, mine] = draft.read()?;
                if let Some(moved) =
                    folder.merged_file(&path).merge([&before, &base, &after].map(bytes), &mut Vec::new())?
                {
                    mine.iter().try_for_each(|_| draft.set_base(&with_mode(moved.clone(), [&base, &after])))?;
                }
            }
        }
        operation.record(project);
        files::remove(&staged(folder)).and_then(|()| files::remove(&intent(folder))).map(|()| kept)
    }

    /// Makes a change to one file in one step. Editors take no lock, so it is merged with what they have saved. Returns
    /// false where that conflicts.
    fn replace(&self, path: &RepoPath, [before, after]: [&Version; 2]) -> Result<bool> {
        const ATTEMPTS: usize = 5;
        let (folder, file, staged) = (self.folder, path.on_disk(&self.folder.root), staged(self.folder));
        for _ in 0..ATTEMPTS {
            let (seen, now) = (files::stat(&file)?, folder.read(path)?);
            let Some(merged) = folder.merged_file(path).merge([before, &now, after].map(bytes), &mut Vec::new())?
            else {
                break;
            };
            let is_done = match (with_mode(merged, [&now, after]), &seen) {
                (new, _) if new == now => true,
                (Some((mode, content)), _) => {
                    git::put_file(&staged, mode, &content)?;
                    files::flush(&staged)?;
                    seen.iter()
                        .try_for_each(|seen| std::fs::set_permissions(&staged, seen.permissions()))
                        .at("write", &file)?;
                    git::replace_if_unchanged(&staged, &file, mode, seen.as_ref())?
                }
                (None, seen) => {
                    seen.as_ref().map_or(Ok(true), |seen| git::remove_if_unchanged(&file, &staged, seen))?
                }
            };
            if is_done {
                return file.ancestors().take(2).try_for_each(files::flush_if_present).map(|()| true);
            }
        }
        Ok(false)
    }

    /// Removes the temporary files that a kill has left. A folder on another file system cannot do without those.
    fn remove_strays(&self, path: &RepoPath, [before, after]: [&Version; 2]) -> Result<()> {
        let file = path.on_disk(&self.folder.root);
        self.folder.read(path)?;
        let beside = files::list(file.parent().unwrap_or(&file))?;
        for stray in beside
            .iter()
            .filter(|it| files::name_of(it).starts_with(files::TEMPORARY) && !it.is_symlink() && it.is_file())
        {
            let content = files::read(stray)?.unwrap_or_default();
            let is_old = bytes(before) == Some(&content);
            if is_old && files::stat(&file)?.is_none() {
                files::rename(stray, &file).at("write", &file)?;
            } else if is_old || bytes(after).is_some_and(|after| after.starts_with(&content)) {
                files::remove(stray)?;
            }
        }
        Ok(())
    }
}

fn edited_meanwhile(names: &[RepoPath]) -> Error {
    let message =
        format!("edited during the update, in conflict with it, and so left as they are: {}", text::some_of(names));
    Error::new(Kind::Conflict, message).hint(crate::promote::draft::WAY_OUT_OF_CONFLICT).fact("paths", names)
}

fn intent(folder: &Folder) -> PathBuf {
    folder.project.state.intents().join(format!("folder-{}.json", folder.key))
}

fn staged(folder: &Folder) -> PathBuf {
    intent(folder).with_extension("new")
}

/// Finishes each change to a folder whose process has died.
pub fn settle_abandoned(project: &Project) -> Result<()> {
    let mut interrupted = Folder::all(project)?.into_iter().filter(|folder| intent(folder).exists());
    interrupted.try_for_each(|folder| folder.require_usable().and_then(|()| FolderLock::take(&folder).map(drop)))
}

/// The files that are to change, before and after.
#[derive(Default)]
pub(super) struct Plan([Files; 2]);

impl Plan {
    /// Adds a file, unless it stays as it is.
    pub fn add(&mut self, path: &RepoPath, before: Version, after: Version) {
        if before != after {
            self.0
                .iter_mut()
                .zip([before, after])
                .for_each(|(all, one)| all.extend(one.map(|one| (path.clone(), one))));
        }
    }

    fn paths(&self) -> BTreeSet<&RepoPath> {
        self.0.iter().flat_map(Files::keys).collect()
    }

    /// Names its files for messages.
    pub fn names(&self, folder: &Folder) -> Vec<RepoPath> {
        self.paths().into_iter().map(|path| folder.name_of(path)).collect()
    }

    /// Changes the files, and logs the operation. `tab` has their drafts.
    pub fn carry_out(&self, lock: &FolderLock, tab: Option<&Tab>, mut operation: Operation) -> Result<()> {
        let (folder, project) = (lock.folder, lock.folder.project);
        if self.paths().is_empty() {
            return Ok(());
        }
        access::require_replaceable(self.paths().iter().map(|path| path.on_disk(&folder.root)))?;
        let save = |side: usize| folder::save(project, &folder.root, tab.map(|tab| &tab.id), &self.0[side], side == 1);
        let (snapshots, tab) = ([save(0)?, save(1)?], tab.map(|tab| (tab.id.clone(), tab.entered)));
        operation.snapshot = Some(snapshots[0].clone());
        let operation = operation.reversed_by(&FolderChange { folder: folder.path().clone(), snapshots, tab });
        failpoint::reach("folder.saved")?;
        let _shield = interrupt::check_and_shield()?;
        interrupt::finish();
        files::make_private_folder(&project.state.intents())?;
        store::write_file_flushed(&intent(folder), &operation)?;
        failpoint::reach("folder.intended")?;
        let kept =
            lock.finish(operation, false).map_err(|it| it.hint("fix the cause; the next tabs command finishes it"))?;
        if kept.is_empty() { Ok(()) } else { Err(edited_meanwhile(&kept)) }
    }
}

impl FolderChange {
    fn find_tab(&self, project: &Project) -> Result<Option<Tab>> {
        let Some((id, entered)) = &self.tab else { return Ok(None) };
        Ok(Tab::find(project, id)?.filter(|tab| tab.entered == *entered))
    }

    /// Reads each file's versions before and after.
    fn read(&self, project: &Project) -> Result<Vec<(RepoPath, [Version; 2])>> {
        let plan = Plan([folder::read(project, &self.snapshots[0])?, folder::read(project, &self.snapshots[1])?]);
        Ok(plan
            .paths()
            .into_iter()
            .map(|path| (path.clone(), plan.0.each_ref().map(|all| all.get(path).cloned())))
            .collect())
    }

    /// Takes the change out of the files, and keeps what came later. The tab's drafts count as unlanded again.
    pub fn undo(&self, project: &Project, initiator: &Initiator, dry_run: bool) -> Result<UndoReport> {
        let folder =
            Folder::all(project)?.into_iter().find(|folder| *folder.path() == self.folder).ok_or_else(|| {
                Error::refused(format!("{} is no [[folder]] of .tabs.toml any more", self.folder))
                    .hint(format!("to get its old files, run: tabs snapshot restore {} --to DIR", self.snapshots[0]))
            })?;
        folder.require_usable()?;
        let (lock, mut plan, mut conflicts) = (FolderLock::take(&folder)?, Plan::default(), Conflicts::default());
        for (path, [before, after]) in self.read(project)? {
            let (file, now) = (folder.merged_file(&path), folder.read(&path)?);
            bytes(&now).map(|now| folder.note_time(&path, now)).transpose()?;
            let versions = [&after, &now, &before].map(bytes);
            match file.merge(versions, &mut Vec::new())? {
                Some(merged) => plan.add(&path, now.clone(), with_mode(merged, [&now, &before])),
                None => conflicts.add(&file, versions)?,
            }
        }
        if !conflicts.is_empty() {
            let error =
                Error::new(Kind::Conflict, format!("later changes conflict in {}", text::some_of(&conflicts.paths)));
            let hint = format!(
                "to merge them by hand, get the old files: tabs snapshot restore {} --to DIR",
                self.snapshots[0]
            );
            return Err(conflicts.attach_to(error, &hint));
        }
        let (paths, tab) = (plan.names(&folder), self.find_tab(project)?);
        let action = format!("reverse the change to {}", text::some_of(&paths));
        if !dry_run {
            let operation = Operation::new(self.tab.as_ref().map(|(id, _)| id), "undo", &action).by(initiator);
            plan.carry_out(&lock, tab.as_ref(), operation)?;
        }
        Ok(UndoReport { actions: (!paths.is_empty()).then_some(action).into_iter().collect(), paths })
    }
}
