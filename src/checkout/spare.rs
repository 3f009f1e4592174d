//! Manages spares: the files of a worktree, checked out in the background for the next `enter` to take.
//!
//! Each is in the manifest before it exists, and has a lock that its maker, its taker and their git
//! commands hold. `enter` never waits for one. Only a spare that nobody wrote in is used or deleted.

use std::path::{Path, PathBuf};
use std::thread::JoinHandle;
use std::time::Duration;

use super::CheckoutSource;
use super::installed::Installed;
use crate::git::{CheckoutState, Oid, PreparedCheckout, VerifiedIndex, Worktree};
use crate::operation;
use crate::os::{self, Liveness, Lock, Process, ProcessId, files};
use crate::project::Project;
use crate::run::background::BackgroundJob;
use crate::run::manifest::{self, Item, Key, Manifest, Resource};
use crate::run::{MARK, tree};
use crate::store::LockName;
use crate::store::name::JobName;
use crate::tab::Tab;
use crate::util::error::{AtPath, Error, Result};
use crate::util::time::Timestamp;
use crate::util::{notice, parallel, text};

/// One spare, with the background process that makes it.
pub struct Spare {
    key: Key,
    prepared: PreparedCheckout,
    maker: Option<ProcessId>,
}

type Taken = (Spare, VerifiedIndex, Lock);

/// Lists the spares, oldest first.
pub fn all(project: &Project) -> Result<Vec<Spare>> {
    Ok(manifest::read(project)?.iter().filter_map(Spare::of).collect())
}

/// Returns how many spares there should be. There are none once the last tab with a worktree has ended.
pub fn wanted(project: &Project) -> Result<usize> {
    let in_use = Tab::all(project)?.iter().any(|tab| tab.worktree.is_some());
    if in_use { allowed(project) } else { Ok(0) }
}

fn allowed(project: &Project) -> Result<usize> {
    // A sparse checkout has few files to write.
    let sparse = project.shared.git_dir.join("info/sparse-checkout").exists()
        && Project::at_shared(&project.shared)?.repo.config_flag("core.sparseCheckout") == Some(true);
    // Inside the shared tree, every snapshot of that would take the spare along.
    Ok(if sparse || project.worktrees()?.starts_with(&project.shared.root) {
        0
    } else {
        project.config()?.worktree.spares.0.into()
    })
}

/// Starts a maker for each spare that is lacking, and waits for none.
pub fn replenish(project: &Project) -> Result<()> {
    let count = allowed(project)?;
    if count == 0 || !PreparedCheckout::is_turned_on() {
        return Ok(());
    }
    let root = project.worktrees()?;
    let mut manifest = Manifest::open(project)?;
    let listed = manifest.items().filter_map(Spare::of).filter(|spare| spare.is_in(&root));
    let (usable, unusable): (Vec<Spare>, Vec<Spare>) =
        listed.partition(|spare| spare.is_being_made() || spare.prepared.is_made());
    // One that is of no use is made again in its place, so that its maker has the work of deleting it.
    let keys = unusable.into_iter().map(|spare| spare.key).chain(std::iter::repeat_with(|| Key(text::nonce())));
    for key in keys.take(count.saturating_sub(usable.len())) {
        // No tab id starts with an underscore.
        let folder = root.join(format!("_spare-{}", key.0.chars().take(8).collect::<String>()));
        let resource = Resource::Spare { folder, maker: start_maker(project, &key)? };
        let name: JobName = "spare".parse().map_err(Error::usage)?;
        manifest.put(Item { key, tab: None, name, since: Timestamp::now(), resource })?;
    }
    Ok(())
}

/// Has those spares made again whose dependencies are not the shared branch's any more.
pub fn refresh(project: &Project) -> Result<()> {
    let mut has_retired = false;
    for spare in all(project)? {
        let Some(installed) = Installed::of(&spare.prepared) else { continue };
        let Some(_lock) = spare.try_take(project)? else { continue };
        if !installed.fits(project, project.shared_tip()?)?
            && spare.prepared.state(&project.repo)? == CheckoutState::Whole
        {
            spare.prepared.retire()?;
            has_retired = true;
        }
    }
    if has_retired { replenish(project) } else { Ok(()) }
}

fn start_maker(project: &Project, key: &Key) -> Result<Option<ProcessId>> {
    let pid = BackgroundJob::MakeSpare(key).start(project)?;
    Ok(Process::find(pid).map(|process| process.id()))
}

/// Checks out the spare with this key. It runs in the background process that [`replenish`] starts.
pub fn make(project: &Project, key: &Key) -> Result<()> {
    // Whoever started us holds the manifest until the item is in it, or died first.
    let Some(spare) = Manifest::open(project)?.items().filter_map(Spare::of).find(|spare| spare.key == *key) else {
        return Ok(());
    };
    let Some(lock) = project.try_lock(spare.lock_name())? else { return Ok(()) };
    if manifest::find(project, key)?.is_none() {
        return lock.remove();
    }
    if spare.prepared.is_made() {
        return Ok(());
    }
    // From here on it takes no lock that others wait for, since it may get no processor for long.
    os::lower_priority();
    match project.shared_tip().and_then(|tip| spare.make(project, tip, &lock)) {
        Ok(true) => Ok(()),
        // Half a checkout must not go on filling a full disk.
        failed => spare.prepared.delete().and(failed.map(drop)),
    }
}

/// Fills a new worktree from a spare, if one is ready.
pub struct SpareSource<'a> {
    project: &'a Project,
    /// The spare's files are looked over while git registers the worktree.
    search: Option<JoinHandle<Result<Option<Taken>>>>,
}

impl<'a> SpareSource<'a> {
    /// Makes a source that looks for a spare only once a worktree is expected.
    pub fn new(project: &'a Project) -> Self {
        Self { project, search: None }
    }
}

impl CheckoutSource for SpareSource<'_> {
    fn expect(&mut self) {
        let shared = self.project.shared.clone();
        self.search = PreparedCheckout::is_turned_on()
            .then(|| std::thread::spawn(notice::carry(move || take_intact(&Project::at_shared(&shared)?))));
    }

    fn fill(&mut self, tree: &Worktree, commit: Oid) -> Result<bool> {
        let join = |search: JoinHandle<_>| parallel::rethrow(search.join());
        let Some((spare, verified, lock)) = self.search.take().map_or(Ok(None), join)? else { return Ok(false) };
        if !spare.prepared.fill(&self.project.repo, verified, tree, commit, &lock)? {
            return spare.prepared.retire().and_then(|()| lock.remove()).map(|()| false);
        }
        let is_beside = tree.root.parent() == spare.prepared.folder.parent();
        if let Some(installed) = Installed::of(&spare.prepared).filter(|_| is_beside) {
            let take = |fits: bool| if fits { installed.move_into(&spare.prepared, tree) } else { Ok(()) };
            notice::or_warn(
                "the spare's dependencies were not used",
                installed.fits(self.project, commit).and_then(take),
            );
        }
        notice::or_warn("a spare worktree is still listed", spare.dispose(self.project, lock));
        Ok(true)
    }
}

fn take_intact(project: &Project) -> Result<Option<Taken>> {
    let root = project.worktrees()?;
    for spare in all(project)?.into_iter().filter(|spare| spare.is_in(&root)) {
        let Some(lock) = spare.try_take(project)? else { continue };
        match spare.prepared.verify(&project.repo)? {
            Ok(verified) => return Ok(Some((spare, verified, lock))),
            Err(CheckoutState::WrittenIn) => {
                spare.dispose(project, lock)?.iter().for_each(|folder| warn_of_kept(folder))
            }
            Err(_) => spare.prepared.retire().and_then(|()| lock.remove())?,
        }
    }
    Ok(None)
}

/// Removes all spares but the oldest `keep`, and those that can never be used. Returns where the files of those that
/// someone wrote in have gone.
pub fn trim(project: &Project, keep: usize, dry_run: bool) -> Result<Vec<PathBuf>> {
    let mut set_aside = Vec::new();
    let mut kept = 0;
    for spare in all(project)? {
        if kept < keep && spare.is_usable(project)? {
            kept += 1;
        } else if dry_run {
            set_aside.extend(
                (spare.prepared.state(&project.repo)? == CheckoutState::WrittenIn).then(|| spare.place_aside()),
            );
        } else {
            spare.stop_maker()?;
            set_aside.extend(spare.dispose(project, project.lock(spare.lock_name())?)?);
            let _lock = project.lock(LockName::Worktrees)?;
            project.remove_worktrees_folder(&spare.prepared.folder);
        }
    }
    Ok(set_aside)
}

/// Runs [`trim`] for a command that has other work, so that a failure is only a warning.
pub fn trim_in_passing(project: &Project, keep: Result<usize>) {
    let set_aside = keep.and_then(|keep| trim(project, keep, false));
    notice::or_warn("the spare worktrees were not seen to", set_aside)
        .iter()
        .flatten()
        .for_each(|folder| warn_of_kept(folder));
}

/// Removes the spares if the tab that has just ended was the last with a worktree. It looks at no spare that is still
/// wanted.
pub fn end_with_last_tab(project: &Project) {
    if all(project).is_ok_and(|spares| !spares.is_empty()) && wanted(project).is_ok_and(|count| count == 0) {
        trim_in_passing(project, Ok(0));
    }
}

fn warn_of_kept(set_aside: &Path) {
    notice::warn(format!("someone wrote in a spare worktree; its files are kept in {}", set_aside.display()));
}

impl Spare {
    fn of(item: &Item) -> Option<Self> {
        let Resource::Spare { folder, maker } = &item.resource else { return None };
        // A sandboxed command can write the manifest, and must not have another folder emptied by it.
        files::name_of(folder).starts_with("_spare-").then(|| Self {
            key: item.key.clone(),
            prepared: PreparedCheckout { folder: folder.clone() },
            maker: maker.clone(),
        })
    }

    fn lock_name(&self) -> LockName {
        LockName::Spare(self.key.0.clone())
    }

    /// Checks it out, with its dependencies if they can be made here. Returns whether it is ready.
    fn make(&self, project: &Project, commit: Oid, lock: &Lock) -> Result<bool> {
        let (repo, prepared) = (&project.repo, &self.prepared);
        if !prepared.check_out(repo, commit, lock)? {
            return Ok(false);
        }
        let installed = Installed::make(project, prepared, commit);
        if matches!(installed, Ok(false)) {
            return prepared.finish(repo);
        }
        // What the commands have left running must not go on writing in a tab.
        self.end_processes()?;
        let why = match installed {
            Ok(_) if prepared.finish(repo)? => return Ok(true),
            Ok(_) => "it changes tracked files".to_owned(),
            Err(error) => error.message,
        };
        notice::warn(format!("worktree.prepare cannot run ahead, so `enter` will run it: {why}"));
        Ok(prepared.check_out(repo, commit, lock)? && prepared.finish(repo)?)
    }

    /// Tells whether the spare lies in `root`. It no longer does once `worktree.root` has changed.
    fn is_in(&self, root: &Path) -> bool {
        self.prepared.folder.parent() == Some(root)
    }

    fn is_being_made(&self) -> bool {
        self.maker.as_ref().is_some_and(|maker| maker.liveness() == Liveness::Alive)
    }

    /// Takes the spare's lock. Returns `None` while someone else is making or taking it.
    fn try_take(&self, project: &Project) -> Result<Option<Lock>> {
        // A maker that has only just started has no lock yet, and one that has finished may be slow to end.
        if !self.prepared.is_made() && self.is_being_made() { Ok(None) } else { project.try_lock(self.lock_name()) }
    }

    fn is_usable(&self, project: &Project) -> Result<bool> {
        let usable = || self.prepared.state(&project.repo).map(|condition| condition == CheckoutState::Whole);
        Ok(self.is_in(&project.worktrees()?) && (self.is_being_made() || usable()?))
    }

    /// Returns the folder of the spare's files if someone has written in it.
    pub fn is_written_in(&self, project: &Project) -> Result<Option<PathBuf>> {
        let Some(_lock) = self.try_take(project)? else { return Ok(None) };
        Ok((self.prepared.state(&project.repo)? == CheckoutState::WrittenIn).then(|| self.prepared.files()))
    }

    /// Ends the maker and its git too, which outlives a maker that was killed.
    fn stop_maker(&self) -> Result<()> {
        if self.prepared.is_made() && !self.is_being_made() { Ok(()) } else { self.end_processes() }
    }

    /// Ends the maker, unless that is this process, and all that it has started.
    fn end_processes(&self) -> Result<()> {
        let is_root = |process: &Process| {
            Some(process.id()) == self.maker || process.variable(MARK).as_ref() == Some(&self.key.0)
        };
        tree::end(Duration::ZERO, || tree::family(is_root, |_| false)).map(drop)
    }

    fn place_aside(&self) -> PathBuf {
        self.prepared.folder.with_file_name(files::name_of(&self.prepared.folder).replace("_spare", "_kept"))
    }

    /// Removes the spare, and returns where its files went if someone wrote in it. The manifest's item goes last, so
    /// that a kill leaves nothing unlisted.
    fn dispose(&self, project: &Project, lock: Lock) -> Result<Option<PathBuf>> {
        let mut set_aside = None;
        if !self.prepared.delete_if_untouched(&project.repo)? {
            let aside = self.place_aside();
            files::rename(&self.prepared.files(), &aside).at("create", &aside)?;
            operation::record(
                project,
                None,
                "spare",
                format!("kept a spare that was written in as {}", aside.display()),
            );
            set_aside = Some(aside);
            self.prepared.delete()?;
        }
        Manifest::open(project)?.remove(&self.key)?;
        lock.remove().map(|()| set_aside)
    }
}
