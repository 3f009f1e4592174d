//! Spares a rebase the hooks that have nothing left to judge. Git would start them about twenty times for each commit.

use std::path::PathBuf;

use super::git_hooks;
use super::invocation::Invocation;
use super::policy::Policy;
use crate::git::Worktree;
use crate::hooks::{self, standby};
use crate::os::{Liveness, Process, files};
use crate::run::background::BackgroundJob;
use crate::util::error::Result;

/// With only these options, a rebase moves no branch but the one that is checked out, and waits for no editor.
const PLAIN_OPTIONS: [&str; 17] = [
    "--autosquash",
    "--autostash",
    "--force-rebase",
    "--fork-point",
    "--keep-base",
    "--merge",
    "--no-autosquash",
    "--no-autostash",
    "--no-ff",
    "--no-fork-point",
    "--no-update-refs",
    "--onto",
    "--quiet",
    "--signoff",
    "-f",
    "-m",
    "-q",
];

/// These commands change no ref.
const READERS: [&str; 14] = [
    "blame",
    "cat-file",
    "check-ignore",
    "diff",
    "diff-index",
    "for-each-ref",
    "fsmonitor--daemon",
    "grep",
    "log",
    "ls-files",
    "rev-list",
    "rev-parse",
    "show",
    "status",
];

/// Lets a command that the tripwire has cleared go on unwatched, if it is a tab's plain rebase of its own branch.
pub(super) fn spare_hooks(policy: &Policy, process: &Process, git: &Invocation) -> Result<()> {
    let project = policy.project;
    let Some(tab) = policy.own_tab().filter(|tab| !tab.has_children && is_plain(git)) else { return Ok(()) };
    let Some(branch) = tab.branch.as_ref() else { return Ok(()) };
    if !git_hooks::is_at_rest_on_own_branch(project, tab)?
        || policy.require_may_rewrite(branch, None, "").is_err()
        || project.repo.here.effective_flag("rebase.updateRefs")?
    {
        return Ok(());
    }
    hooks::give_pass(project, process)?;
    // The commands of a tab that cannot be seen cannot be seen either.
    if policy.tabs()?.iter().any(|tab| matches!(tab.liveness(), Liveness::Unknown(_))) {
        return Ok(());
    }
    let arrange_restore = || BackgroundJob::RestoreHook(process.pid).start(project).map(drop);
    let is_done = standby::suspend(project, arrange_restore, || is_alone(policy, process))?;
    tracing::debug!(target: "guard", "the rebase runs {} the ref hook", if is_done { "without" } else { "with" });
    Ok(())
}

fn is_plain(git: &Invocation) -> bool {
    let is_known = |word: &String| {
        !word.starts_with('-') || word.split('=').next().is_some_and(|name| PLAIN_OPTIONS.contains(&name))
    };
    git.verb == "rebase" && git.arguments.iter().all(is_known) && git.options().positional().len() < 2
}

/// Tells whether no git command but the rebase could be about to change a ref of this repository.
fn is_alone(policy: &Policy, rebase: &Process) -> Result<bool> {
    let project = policy.project;
    let trees: Vec<Worktree> = project.repo.linked_worktrees()?.into_iter().chain([project.shared.clone()]).collect();
    let places: Vec<PathBuf> =
        trees.into_iter().map(|tree| tree.root).chain([project.repo.common_dir.clone()]).collect();
    let may_miss_hook = |process: &Process| {
        let git = Invocation::parse(&process.arguments()).unwrap_or_default();
        // A pull leaves all of its work to its children.
        if READERS.contains(&git.verb.as_str()) || git.verb == "pull" && process.pid == rebase.parent {
            return false;
        }
        // One that is ending has lost its folder, and its arguments before that.
        let Some(folder) = process.folder() else { return !process.arguments().is_empty() };
        let variable = process.variables();
        let git_dir = git.git_dir.or_else(|| variable("GIT_DIR").map(PathBuf::from));
        // A command that was given a working tree has moved there, so its folder says nothing of its repository.
        let has_moved = git.work_tree.is_some() || variable("GIT_WORK_TREE").is_some_and(|tree| tree != ".");
        let is_unknown = has_moved && !git_dir.as_ref().is_some_and(|path| path.is_absolute());
        let named = git_dir.into_iter().chain(variable("GIT_COMMON_DIR").map(PathBuf::from));
        let mut paths = named.map(|path| files::resolve(&folder.join(path))).chain([folder.clone()]);
        is_unknown || paths.any(|path| places.iter().any(|place| path.starts_with(place)))
    };
    let is_git = |process: &Process| process.name.starts_with("git") && !process.name.starts_with("git-tabs");
    Ok(!Process::all().iter().filter(|process| is_git(process) && process.pid != rebase.pid).any(may_miss_hook))
}
