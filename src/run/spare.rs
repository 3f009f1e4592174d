//! Spares: the files of a worktree, checked out in the background for the next `enter` to take.
//!
//! Each is in the manifest before it exists, and has a lock that its maker, its taker and their git
//! commands hold. `enter` never waits for one. Only a spare that nobody wrote in is used or deleted.

use std::path::{Path, PathBuf};
use std::thread::JoinHandle;
use std::time::Duration;

use super::manifest::{self, Item, Key, Manifest, Thing};
use super::{MARK, background, tree};
use crate::error::{AtPath, Error, Result};
use crate::git::{Certificate, Condition, Oid, Stock, Worktree};
use crate::name::JobName;
use crate::os::{self, Liveness, Lock, Pid, Process, ProcessId};
use crate::project::Project;
use crate::tab::{Supply, Tab};
use crate::time::Timestamp;
use crate::{events, files, notice, parallel, text};

pub struct Spare {
    key: Key,
    stock: Stock,
    maker: Option<ProcessId>,
}

type Taken = (Spare, Certificate, Lock);

/// Oldest first.
pub fn all(project: &Project) -> Result<Vec<Spare>> {
    Ok(manifest::read(project)?.iter().filter_map(Spare::of).collect())
}

/// How many there should be. They end with the last tab that has a worktree.
pub fn wanted(project: &Project) -> Result<usize> {
    let in_use: bool = Tab::all(project)?.iter().any(|tab| tab.worktree.is_some());
    if in_use { allowed(project) } else { Ok(0) }
}

fn allowed(project: &Project) -> Result<usize> {
    // A sparse checkout has few files to write.
    let sparse: bool = project.shared.git_dir.join("info/sparse-checkout").exists()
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
    let count: usize = allowed(project)?;
    if count == 0 {
        return Ok(());
    }
    let (root, mut manifest): (PathBuf, Manifest) = (project.worktrees()?, Manifest::open(project)?);
    let listed = manifest.items().filter_map(Spare::of).filter(|spare| spare.is_in(&root));
    let (sound, spent): (Vec<Spare>, Vec<Spare>) =
        listed.partition(|spare| spare.is_being_made() || spare.stock.is_made());
    // One that is of no use is made again in its place, so that its maker has the work of deleting it.
    let keys = spent.into_iter().map(|spare| spare.key).chain(std::iter::repeat_with(|| Key(text::nonce())));
    for key in keys.take(count.saturating_sub(sound.len())) {
        // No tab id starts with an underscore.
        let folder: PathBuf = root.join(format!("_spare-{}", key.0.chars().take(8).collect::<String>()));
        let thing: Thing = Thing::Spare { folder, maker: start_maker(project, &key)? };
        let name: JobName = "spare".parse().map_err(Error::usage)?;
        manifest.put(Item { key, tab: None, name, since: Timestamp::now(), thing })?;
    }
    Ok(())
}

fn start_maker(project: &Project, key: &Key) -> Result<Option<ProcessId>> {
    let pid: Pid =
        background::start(&project.shared.root, &["make-spare", &key.0], |command| command.env(MARK, &key.0))?;
    Ok(Process::find(pid).map(|process| process.id()))
}

/// The work of a maker.
pub fn make(project: &Project, key: &Key) -> Result<()> {
    // Whoever started us holds the manifest until the item is in it, or died first.
    let Some(spare) = Manifest::open(project)?.items().filter_map(Spare::of).find(|spare| spare.key == *key) else {
        return Ok(());
    };
    let Some(lock) = Lock::try_take(&spare.lock_path(project))? else { return Ok(()) };
    if manifest::find(project, key)?.is_none() {
        return lock.remove();
    }
    if spare.stock.is_made() {
        return Ok(());
    }
    // From here on it takes no lock that others wait for, since it may get no processor for long.
    os::lower_priority();
    match project.shared_tip().and_then(|tip| spare.stock.make(&project.repo, tip, &lock)) {
        Ok(true) => Ok(()),
        // Half a checkout must not go on filling a full disk.
        failed => spare.stock.delete().and(failed.map(drop)),
    }
}

/// Fills a new worktree from a spare, if one is ready.
pub struct Handover<'a> {
    project: &'a Project,
    /// The spare's files are looked over while git registers the worktree.
    search: Option<JoinHandle<Result<Option<Taken>>>>,
}

impl<'a> Handover<'a> {
    pub fn new(project: &'a Project) -> Self {
        Self { project, search: None }
    }
}

impl Supply for Handover<'_> {
    fn expect(&mut self) {
        let shared: Worktree = self.project.shared.clone();
        self.search = Some(std::thread::spawn(move || take_whole(&Project::at_shared(&shared)?)));
    }

    fn fill(&mut self, tree: &Worktree, commit: Oid) -> Result<bool> {
        let join = |search: JoinHandle<_>| parallel::rethrow(search.join());
        let Some((spare, certificate, lock)) = self.search.take().map_or(Ok(None), join)? else { return Ok(false) };
        if !spare.stock.fill(&self.project.repo, certificate, tree, commit, &lock)? {
            return spare.stock.retire().and_then(|()| lock.remove()).map(|()| false);
        }
        notice::or_warn("a spare worktree is still listed", spare.dispose(self.project, lock));
        Ok(true)
    }
}

fn take_whole(project: &Project) -> Result<Option<Taken>> {
    let root: PathBuf = project.worktrees()?;
    for spare in all(project)?.into_iter().filter(|spare| spare.is_in(&root)) {
        let Some(lock) = spare.try_take(project)? else { continue };
        match spare.stock.certify(&project.repo)? {
            Ok(certificate) => return Ok(Some((spare, certificate, lock))),
            Err(Condition::WrittenIn) => spare.dispose(project, lock)?.iter().for_each(|folder| tell_of(folder)),
            Err(_) => spare.stock.retire().and_then(|()| lock.remove())?,
        }
    }
    Ok(None)
}

/// Does away with all but the oldest `keep`, and with those that can never be handed over.
/// Returns where the files of those that someone wrote in have gone.
pub fn trim(project: &Project, keep: usize, dry_run: bool) -> Result<Vec<PathBuf>> {
    let (mut set_aside, mut kept): (Vec<PathBuf>, usize) = (Vec::new(), 0);
    for spare in all(project)? {
        if kept < keep && spare.is_sound(project)? {
            kept += 1;
        } else if dry_run {
            set_aside
                .extend((spare.stock.condition(&project.repo)? == Condition::WrittenIn).then(|| spare.place_aside()));
        } else {
            spare.stop_maker()?;
            set_aside.extend(spare.dispose(project, Lock::wait(&spare.lock_path(project))?)?);
            let _turn: Lock = project.lock("worktrees")?;
            project.remove_worktrees_folder(&spare.stock.folder);
        }
    }
    Ok(set_aside)
}

/// [`trim`] for a command that has other work, and that a spare must not fail.
pub fn trim_in_passing(project: &Project, keep: Result<usize>) {
    let set_aside: Result<Vec<PathBuf>> = keep.and_then(|keep| trim(project, keep, false));
    notice::or_warn("the spare worktrees were not seen to", set_aside)
        .iter()
        .flatten()
        .for_each(|folder| tell_of(folder));
}

/// After a tab has ended. It looks at no spare that is still wanted.
pub fn end_with_last_tab(project: &Project) {
    if all(project).is_ok_and(|spares| !spares.is_empty()) && wanted(project).is_ok_and(|count| count == 0) {
        trim_in_passing(project, Ok(0));
    }
}

fn tell_of(set_aside: &Path) {
    notice::warn(format!("someone wrote in a spare worktree; its files are kept in {}", set_aside.display()));
}

impl Spare {
    fn of(item: &Item) -> Option<Self> {
        let Thing::Spare { folder, maker } = &item.thing else { return None };
        Some(Self { key: item.key.clone(), stock: Stock { folder: folder.clone() }, maker: maker.clone() })
    }

    fn lock_path(&self, project: &Project) -> PathBuf {
        project.lock_path(&format!("spare-{}", self.key.0))
    }

    /// False once `worktree.root` has changed.
    fn is_in(&self, root: &Path) -> bool {
        self.stock.folder.parent() == Some(root)
    }

    fn is_being_made(&self) -> bool {
        self.maker.as_ref().is_some_and(|maker| maker.liveness() == Liveness::Alive)
    }

    /// `None` while someone makes it or takes it.
    fn try_take(&self, project: &Project) -> Result<Option<Lock>> {
        // A maker that has only just started has no lock yet, and one that has finished may be slow to end.
        if !self.stock.is_made() && self.is_being_made() { Ok(None) } else { Lock::try_take(&self.lock_path(project)) }
    }

    fn is_sound(&self, project: &Project) -> Result<bool> {
        let usable = || self.stock.condition(&project.repo).map(|condition| condition == Condition::Whole);
        Ok(self.is_in(&project.worktrees()?) && (self.is_being_made() || usable()?))
    }

    pub fn is_written_in(&self, project: &Project) -> Result<Option<PathBuf>> {
        let Some(_lock) = self.try_take(project)? else { return Ok(None) };
        Ok((self.stock.condition(&project.repo)? == Condition::WrittenIn).then(|| self.stock.files()))
    }

    /// Its git too, which outlives a maker that was killed.
    fn stop_maker(&self) -> Result<()> {
        let is_root = |process: &Process| {
            Some(process.id()) == self.maker || process.variable(MARK).as_ref() == Some(&self.key.0)
        };
        if self.stock.is_made() && !self.is_being_made() {
            return Ok(());
        }
        tree::end(Duration::ZERO, || tree::family(is_root, |_| false)).map(drop)
    }

    fn place_aside(&self) -> PathBuf {
        self.stock.folder.with_file_name(files::name_of(&self.stock.folder).replace("_spare", "_kept"))
    }

    /// Returns where its files went if someone wrote in it. The item goes last, so that a kill leaves nothing unlisted.
    fn dispose(&self, project: &Project, lock: Lock) -> Result<Option<PathBuf>> {
        let mut set_aside: Option<PathBuf> = None;
        if !self.stock.delete_if_untouched(&project.repo)? {
            let aside: PathBuf = self.place_aside();
            files::rename(&self.stock.files(), &aside).at("create", &aside)?;
            events::record(project, None, "spare", format!("kept a spare that was written in as {}", aside.display()));
            set_aside = Some(aside);
            self.stock.delete()?;
        }
        Manifest::open(project)?.strike(&self.key)?;
        lock.remove().map(|()| set_aside)
    }
}
