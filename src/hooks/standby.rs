//! Takes the `reference-transaction` hook away from one running git command, and from no other.
//!
//! Git reads `core.hooksPath` once, as it starts, but looks for a hook's file before each call. So git is pointed at a
//! standby folder that has all of our hooks, and the file is then moved out of `.git/hooks`. Only a command that was
//! running by then misses it. Each step leaves all new commands guarded, so a crash costs nothing but tidiness.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::{OURS, default_folder, redirect, worktrees};
use crate::git::STANDBY_CONFIG;
use crate::os::{Process, failpoint, files};
use crate::project::Project;
use crate::store::LockName;
use crate::util::block;
use crate::util::error::{AtPath, Result};

/// The hook that is taken away.
pub(super) const HOOK: &str = "reference-transaction";

/// The condition always holds. A plain `include.path` is a key that projects' set-up scripts overwrite.
const INCLUDE: &str = "includeIf.gitdir:**.path";

/// The standby folder serves no longer than this, since some hook managers refuse to install while git is pointed at it.
const LONGEST: Duration = Duration::from_secs(30);

/// Returns the file that points git at the standby folder. At other times it is empty and not removed, because git dies
/// if an included file goes just as it is about to be read.
fn config(project: &Project) -> PathBuf {
    project.state.protected_root().join(STANDBY_CONFIG)
}

fn is_in_force(project: &Project) -> bool {
    config(project).metadata().is_ok_and(|found| found.len() > 0)
}

fn folder(project: &Project) -> PathBuf {
    project.state.protected_root().join("standby")
}

fn include(project: &Project) -> String {
    format!("{}/{STANDBY_CONFIG}", project.state.protected_name())
}

/// Returns where the hook's file is while it is out of `.git/hooks`.
pub(super) fn aside(project: &Project) -> PathBuf {
    project.state.protected_root().join(HOOK)
}

/// Has git's config include our file.
pub(super) fn install(project: &Project) -> Result<()> {
    if project.repo.config_paths(INCLUDE).contains(&include(project).into()) {
        return Ok(());
    }
    uninstall(project).and_then(|()| project.shared.local_config().add(INCLUDE, &include(project)))
}

/// Removes that include.
pub(super) fn uninstall(project: &Project) -> Result<()> {
    project.shared.local_config().remove(INCLUDE, &include(project))
}

/// Takes the hook away from the git commands that are running, if `is_alone` then finds that only the caller's could
/// miss it. First it calls `arrange_restore`, which must see to [`restore_after`]. Returns whether it has been done.
pub fn suspend(
    project: &Project,
    arrange_restore: impl FnOnce() -> Result<()>,
    is_alone: impl FnOnce() -> Result<bool>,
) -> Result<bool> {
    let Some(settings) = project.settings()?.filter(|it| it.hook_protocol == super::PROTOCOL) else { return Ok(false) };
    let Some(_lock) = project.try_lock(LockName::Setup)? else { return Ok(false) };
    let (hook, folder) = (default_folder(project).join(HOOK), folder(project));
    // The user's hooks may look for their parts in git's hooks folder, and a worktree's own config would win over ours.
    if is_in_force(project)
        || project.state.is_sandboxed()
        || super::user_has_hooks(project)?
        || !worktrees::with_own_settings(project).is_empty()
        || !super::script(&hook).is_some_and(|script| block::is_alone_in(&script))
    {
        return Ok(false);
    }
    // The folder stays afterwards, as a command that began meanwhile goes on using it.
    strangers(&folder)?.iter().try_for_each(|path| files::remove(path))?;
    super::add_blocks(&folder, &settings.binary)?;
    arrange_restore()?;
    let in_place = project.state.protected_root().join("in-place").join(STANDBY_CONFIG);
    redirect::write_setting(project, &config(project), &in_place, &folder)?;
    failpoint::reach("standby.in_force")?;
    // The commands are listed only now, so that each one that has read the old config is among them.
    let found = project.shared.config_paths_by_origin("core.hooksPath")?;
    let is_ours = |(origin, _): &(String, PathBuf)| origin.ends_with(STANDBY_CONFIG);
    if found.is_empty() || !found.iter().all(is_ours) || !is_alone()? {
        return restore(project).map(|()| false);
    }
    // After a power cut, the hook must not be gone while its stand-in is empty.
    let relied_on = OURS.iter().map(|(name, _)| folder.join(name)).chain([in_place, config(project)]);
    relied_on.chain([project.state.protected_root()]).try_for_each(|path| files::flush(&path))?;
    files::rename(&hook, &aside(project)).at("move", &hook).map(|()| true)
}

/// Lists what someone else has put into a hooks folder.
fn strangers(folder: &Path) -> Result<Vec<PathBuf>> {
    let is_ours = |path: &PathBuf| super::script(path).is_some_and(|script| block::is_alone_in(&script));
    Ok(files::list(folder)?.into_iter().filter(|path| !is_ours(path)).collect())
}

/// Puts the hook back once `git` has ended, or has had its time.
pub fn restore_after(project: &Project, git: Option<Process>) -> Result<()> {
    let deadline = Instant::now() + LONGEST;
    while git.as_ref().is_some_and(Process::still_runs) && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(5));
    }
    failpoint::reach("standby.restoring")?;
    // Taking the lock would bring back the folders of a repository that has been deleted.
    if !project.state.protected_root().exists() {
        return Ok(());
    }
    let _lock = project.lock(LockName::Setup)?;
    restore(project)
}

/// Puts the hook back, and then points git at `.git/hooks` again. The caller holds the lock of the set-up.
pub(super) fn restore(project: &Project) -> Result<()> {
    let (aside, usual) = (aside(project), default_folder(project));
    if !is_in_force(project) && !aside.exists() {
        return Ok(());
    }
    let hook = usual.join(HOOK);
    if let Some(ours) = super::script(&aside).filter(|_| hook.symlink_metadata().is_err()) {
        files::write_executable(&hook, ours).and_then(|()| files::flush(&hook))?;
    }
    // A hook manager may have installed its hooks meanwhile, where git told it to.
    let taken = strangers(&usual)?;
    for path in strangers(&folder(project))? {
        let place = usual.join(files::name_of(&path));
        if !taken.contains(&place) {
            files::rename(&path, &place).at("move", &path)?;
        }
    }
    if let Some(settings) = project.settings()? {
        super::add_blocks(&folder(project), &settings.binary)?;
        if super::takes_blocks(&usual) {
            super::add_blocks(&usual, &settings.binary)?;
        }
    }
    files::remove(&aside).and_then(|()| files::write(&config(project), ""))
}

/// Tells whether the hook should be back by now, so that whoever was to restore it must have been killed.
pub(super) fn is_overdue(project: &Project) -> bool {
    is_in_force(project) && files::age(&config(project)).is_ok_and(|age| age.is_some_and(|age| age > LONGEST))
}
