//! Judges a tool call before it is made, and keeps snapshots coming while an agent works.

use std::path::PathBuf;

use super::Own;
use crate::agents::Agent;
use crate::config::GuardMode;
use crate::git::Worktree;
use crate::guard::edits;
use crate::guard::shell::{ShellSetup, ShellSyntax};
use crate::linked::LinkedTab;
use crate::os::files;
use crate::project::Project;
use crate::run::background::BackgroundJob;
use crate::tab::{EnterOptions, SNAPSHOT_STAMP, Tab};
use crate::util::error::Result;
use crate::util::notice;
use crate::util::time::{Span, Timestamp};
use crate::{clones, operation, setup};

const SNAPSHOT_EVERY: Span = Span::seconds(20);

/// Describes the shell in which an agent runs a line.
pub fn shell_setup(agent: Agent, is_powershell: bool) -> ShellSetup {
    let syntax = if is_powershell { ShellSyntax::PowerShell } else { ShellSyntax::Posix };
    ShellSetup { syntax, git_hooks_off: agent.hooks.shell.git_hooks_off, monitor_off: agent.hooks.shell.monitor_off }
}

/// Fails if a file is not the agent's to edit.
pub fn before_edit(project: &Project, agent: Agent, own: &Own, paths: &[PathBuf]) -> Result<()> {
    if project.config().is_ok_and(|config| config.guard.mode == GuardMode::Off) {
        return Ok(());
    }
    let mut tab = own.clone()?;
    for file in
        paths.iter().map(|path| project.repo.spelling().on_disk(&edits::destination(&project.folder.join(path))))
    {
        if edits::is_broken_config(project, &file) {
            continue;
        }
        // The start-up hook may never have run. Set-up commands wait, as a hook that times out lets the edit through.
        if tab.is_none() && edits::guarded_place(project, &file)?.is_some() {
            tab = Some(crate::checkout::enter(project, &EnterOptions::for_session(project, agent, false)?)?.tab);
            tab.iter().try_for_each(|tab| setup::linked::enter(project, tab))?;
            notice::or_warn("the git hooks are not all in place", setup::ensure(project, tab.as_ref()));
            clones::announce_later(project);
        }
        let Some(tab) = &tab else { continue };
        let linked = LinkedTab::all(project, tab).unwrap_or_default();
        (linked.iter().try_for_each(|linked| edits::require_own(&linked.project, &linked.tab, &file)))
            .and_then(|()| edits::require_own(project, tab, &file))
            .inspect_err(|error| operation::record(project, Some(&tab.id), "refusal", &error.message))?;
    }
    Ok(())
}

/// Starts a snapshot of the tree that the agent stands in and of those that it works in, unless they have recent
/// ones. Returns when the next is due.
pub fn snapshot_later(project: &Project, own: Option<&Tab>, even_if_recent: bool) -> Timestamp {
    let linked = own.and_then(|tab| LinkedTab::all(project, tab).ok()).unwrap_or_default();
    let own = own.and_then(|tab| tab.tree(project)).filter(|tree| *tree != project.repo.here);
    let trees = own.iter().chain([&project.repo.here]).map(|tree| (project, tree));
    let mut oldest = Span::seconds(0);
    for (project, tree) in trees.chain(linked.iter().map(|linked| (&linked.project, &linked.project.repo.here))) {
        let age = files::age(&stamp(tree)).ok().flatten().map(Span);
        if let Some(age) = age.filter(|age| *age < SNAPSHOT_EVERY && !even_if_recent) {
            tracing::debug!(target: "snapshot", "none is taken of {}: it has a recent one", tree.root.display());
            oldest = oldest.max(age);
        // Where the git folder is read-only there can be no snapshot either.
        } else if files::write(&stamp(tree), "").is_ok() {
            tracing::debug!(target: "snapshot", "a routine one of {} starts in the background", tree.root.display());
            let job = BackgroundJob::Snapshot { tree, note: "while an agent worked" };
            notice::or_warn("no snapshot was taken", job.start(project));
        }
    }
    Timestamp::now().after(Span(SNAPSHOT_EVERY.0 - oldest.0))
}

fn stamp(tree: &Worktree) -> PathBuf {
    tree.git_dir.join(SNAPSHOT_STAMP)
}
