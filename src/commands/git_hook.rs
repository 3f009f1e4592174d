//! `tabs git-hook`: what the installed hook scripts ask for.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::path::Path;

use crate::git::{OwnDriver, Repo, RepoPath, Worktree};
use crate::guard::{self, git_hooks, saving, tripwire};
use crate::os::{self, failpoint, files};
use crate::project::Project;
use crate::util::error::{Error, Result};
use crate::util::notice;
use crate::{hooks, merge};

/// The status by which the merge driver leaves a file to another.
pub const DECLINED: u8 = OwnDriver::DECLINED;

/// Names one of git's hooks, with what git gave it. Input is read only if the guard is on.
pub enum GitHook<'a> {
    CommitMsg {
        file: &'a Path,
    },
    PreCommit,
    PrePush {
        input: fn() -> Result<String>,
    },
    ReferenceTransaction {
        input: fn() -> Result<String>,
    },
    /// A hook that this release has no check for.
    Other,
}

/// Fails unless git may go on. A check that could not be made is not a check that passed.
pub fn check(folder: &Path, hook: GitHook) -> Result<()> {
    // A refusal must not die of writing its line in the log.
    os::survive_file_size_limit();
    if guard::is_lifted() {
        return Ok(());
    }
    failpoint::reach("hook.started")?;
    let project = || Project::new(Repo::of_hook(folder)?, files::resolve(folder));
    match hook {
        GitHook::CommitMsg { file } => git_hooks::commit_msg(&project()?, file),
        GitHook::PreCommit => git_hooks::pre_commit(&project()?),
        GitHook::PrePush { input } => git_hooks::pre_push(&project()?, &input()?),
        GitHook::ReferenceTransaction { input } => {
            let updates = input()?;
            // `git worktree add` calls from a worktree that is not a repository yet.
            project().map_or(Ok(()), |project| git_hooks::reference_transaction(&project, &updates))
        }
        GitHook::Other => Ok(()),
    }
}

/// Judges the git command above this process, and fails if it must be stopped.
pub fn inspect(folder: &Path, common_dir: &Path) -> Result<()> {
    tripwire::inspect(common_dir, folder)
}

/// Runs today's tripwire script in this process's place, for a script that an older release installed.
pub fn hand_to_current_tripwire(common_dir: &Path, monitor: &OsStr, request: &[OsString]) {
    let script = hooks::todays_tripwire(common_dir, monitor);
    notice::or_warn("the tripwire did not run", script.map(|mut script| os::replace_with(script.args(request))));
}

/// Returns what git's built-in monitor has seen in the tree at `top` since `token`. It uses `move_to` to change folder.
pub fn ask_monitor(top: &Path, token: &OsStr, move_to: fn(&Path)) -> Result<Vec<u8>> {
    // The worktree in which `doctor` tries the guard is gone before a daemon has started.
    let tree = Worktree::at(top).filter(|_| std::env::var_os(guard::PROBE).is_none());
    let tree = tree.ok_or_else(|| Error::usage("this is no working tree to watch"))?;
    move_to(&tree.git_dir);
    tree.ask_builtin_monitor(token.as_encoded_bytes())
}

/// Ends the git command above this process, after the tripwire refused it or `died`. The reason goes to `tell` first.
pub fn stop(folder: &Path, died: Option<&str>, tell: impl FnOnce(&Error)) {
    tripwire::stop(folder, died, tell);
}

/// Takes a snapshot for the hook that started this process, and describes it.
pub fn save(folder: &Path, [cause, reach, note]: [Cow<str>; 3]) -> Result<saving::ChildSnapshot> {
    saving::save_for_parent(&Project::discover(folder)?, &cause, &reach, &note)
}

/// Merges one file as the merge driver of a sync's rebase, and tells whether the result is free of conflicts.
/// Returns `None` for a file that no strategy takes.
pub fn merge(folder: &Path, report: &Path, versions: [&Path; 3], path: &Path) -> Result<Option<bool>> {
    merge::driver::run(&Project::discover(folder)?, report, versions, &RepoPath::from_bytes(os::path_bytes(path)))
}
