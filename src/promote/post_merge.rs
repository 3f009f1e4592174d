//! Runs the user's `post-merge` hook in the tree where work has landed.
//!
//! A landing only notes that the hook is due. It runs later, when no lock is held that anyone waits for,
//! so it may be slow and may run `tabs` or git. Landings that come while it runs share its next run.

use std::path::PathBuf;
use std::process::Output;
use std::time::Duration;

use crate::git::{Oid, Worktree};
use crate::hooks;
use crate::os::{access, files};
use crate::project::Project;
use crate::store::LockName;
use crate::util::error::Result;
use crate::util::notice;

const HOOK: &str = "post-merge";
const BUDGET: Duration = Duration::from_secs(10 * 60);

/// Returns the file that marks the hook as due. It holds the commit that the tree was at when the hook last ran.
fn due(project: &Project) -> PathBuf {
    project.state.post_merge_due()
}

/// Tells whether the user may have this hook. It starts no process, and so may find one in a folder that a later
/// setting overrides.
fn may_exist(project: &Project, tree: &Worktree) -> bool {
    let folders =
        project.repo.config_paths("core.hooksPath").into_iter().chain([project.repo.common_dir.join("hooks")]);
    let is_users = |folder: PathBuf| {
        let script = std::fs::read(tree.root.join(&folder).join(HOOK)).ok();
        // Our own folder has a script for every hook, which calls the user's.
        script.is_some_and(|script| {
            folder != project.state.hooks() || !String::from_utf8_lossy(&script).contains("tabs_hooks=")
        })
    };
    folders.into_iter().any(is_users) || !project.repo.subsections("hook").is_empty()
}

/// Notes that the hook is due, as `tree` is about to leave the commit `old`. This is skipped for a tab's own branch,
/// since following merges nothing.
pub fn note_due(project: &Project, tree: &Worktree, old: Oid) -> Result<()> {
    if !may_exist(project, tree) || project.repo.head(tree)?.branch() != Some(&project.shared_branch()?) {
        return Ok(());
    }
    if due(project).exists() { Ok(()) } else { files::write(&due(project), old.to_string()) }
}

/// Runs the hook if it is due. As with git, a hook that fails changes nothing about the landing.
pub fn run_due(project: &Project) {
    if due(project).exists() && hooks::are_off_in_this_shell(project).unwrap_or(false) {
        return hooks::warn_of_skipped("the post-merge hook waits for the next promote from another shell");
    }
    notice::or_warn("the post-merge hook did not run", run_while_due(project));
}

fn run_while_due(project: &Project) -> Result<()> {
    // In a sandbox the hook stays due, as it could not do its work in the shared tree.
    while due(project).exists() && access::require_writable(&project.shared.root).is_ok() {
        // Whoever holds the lock looks again after releasing it.
        let Some(_lock) = project.try_lock(LockName::PostMerge)? else { break };
        // The note is read between landings, so that the files of every noted one are in place.
        let old = {
            let _branch_lock = super::landing::lock_branch(project, &project.shared_branch()?)?;
            let old = files::read_text(&due(project))?;
            files::remove(&due(project)).map(|()| old)?
        };
        if let Some((old, tree)) = old.zip(project.repo.checkout_of(&project.shared, &project.shared_branch()?)?) {
            run(&tree, old.parse()?)?;
        }
    }
    Ok(())
}

fn run(tree: &Worktree, old: Oid) -> Result<()> {
    // Such hooks find what came in by comparing this with `HEAD`.
    tree.set_orig_head(old)?;
    notice::progress(format!("running the {HOOK} hook in {}", tree.root.display()));
    let Some(Output { status, stdout, stderr }) = tree.run_post_merge_hook(BUDGET)? else {
        notice::warn(format!("the {HOOK} hook was ended after {}", humantime::format_duration(BUDGET)));
        return Ok(());
    };
    let said = String::from_utf8_lossy(&[stdout, stderr].concat()).trim().to_owned();
    if !status.success() {
        notice::warn(format!("the work has landed, but the {HOOK} hook failed ({status})\n{said}").trim_end());
    } else if !said.is_empty() {
        notice::progress(said);
    }
    Ok(())
}
