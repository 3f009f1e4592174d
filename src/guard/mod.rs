//! Stops commands that would destroy or collide with another tab's work, and makes the rest undoable.
//!
//! There is one [`policy`], and each layer asks it: the [`tripwire`], the [`git_hooks`] and the
//! [`shell`] judge. It prevents accidents between cooperating processes, and is no security boundary.

mod allow;
pub mod edits;
mod effect;
pub mod git_hooks;
mod git_options;
mod invocation;
mod options;
mod person;
mod policy;
mod push;
mod rebase;
mod recording;
mod removal;
pub mod saving;
pub mod shell;
mod threatened;
pub mod tripwire;
mod unhooked;

use std::path::Path;

pub use self::allow::allow;
use self::effect::Effect;
use self::invocation::Invocation;
use self::policy::Policy;
use crate::merge::Resolution;
use crate::os::Process;
use crate::project::Project;
use crate::snapshot::{self, Snapshot};
use crate::tab::Caller;
use crate::util::error::{Error, Result};
use crate::{git, operation};

/// The variable by which `tabs doctor` tests the guard. It names a folder. A layer that sees it leaves a mark there and
/// refuses, which proves that the layer runs.
pub const PROBE: &str = "TABS_PROBE";

fn answer_probe(layer: &str) -> Result<()> {
    let Some(folder) = std::env::var_os(PROBE) else { return Ok(()) };
    crate::os::files::write(&Path::new(&folder).join(layer), "")?;
    Err(Error::refused(format!("{layer} refuses as `tabs doctor` asked")))
}

/// Tells whether the guard has been turned off for this command.
pub fn is_lifted() -> bool {
    let is_lifted = std::env::var_os(git::UNGUARDED).is_some_and(|value| !value.is_empty());
    if is_lifted {
        tracing::debug!(target: "guard", "nothing is checked, as {} is set", git::UNGUARDED);
    }
    is_lifted
}

/// Tells whether the git command above this process is the `--continue` or `bisect reset` of its tree, or a step of
/// that.
fn is_resuming(project: &Project) -> bool {
    let mut above = Invocation::above();
    let Some((_, git)) = above.next() else { return false };
    // An `exec` line of a rebase may run anything, so only the steps that git takes by itself count.
    let is_step_of = |parent: &Invocation| match git.verb.as_str() {
        "checkout" => parent.verb == "bisect",
        "stash" => matches!(git.subcommand(), "apply" | "store"),
        verb => matches!(verb, "commit" | "merge"),
    };
    let is_here = |process: &Process| process.folder().is_none_or(|folder| folder == project.repo.here.root);
    let resumed = |(process, parent): (Process, Invocation)| {
        // A script's `git bisect` stays in the folder that it was started in.
        effect::resumes(&parent) && is_step_of(&parent) && (parent.verb == "bisect" || is_here(&process))
    };
    effect::resumes(&git) || above.any(resumed)
}

/// Logs which process was refused, and which program started it.
fn log_refusal(policy: &Policy, process: Option<&Process>, error: &Error) {
    let starter = |process: &Process| {
        let is_git = |above: &Process| Invocation::parse(&above.arguments()).is_some();
        let starter = Process::lineage(process.pid).skip(1).find(|above| !is_git(above))?;
        // A script that is handed to its interpreter goes by the interpreter's name.
        let script = starter.arguments().into_iter().skip(1).take(1).filter(|word| !word.starts_with('-'));
        let script = script.map(|path| crate::os::files::name_of(path.as_ref())).filter(|name| *name != starter.name);
        let script: String = script.map(|name| format!(" ({name})")).collect();
        Some(format!(" started by {}{script}", starter.id()))
    };
    let by = |process: &Process| format!(" [{}]{}", process.id(), starter(process).unwrap_or_default());
    let text = format!("{}{}", error.message, process.map(by).unwrap_or_default());
    operation::record(policy.project, policy.caller.as_ref(), "refusal", text);
}

/// Sets this tree's uncommitted work aside, if the caller may change the tree. Returns `None` if there is no such work.
pub fn park(project: &Project, caller: &Caller) -> Result<Option<Snapshot>> {
    require_own_tree(project, caller, "tabs park")?;
    snapshot::park(project, &project.repo.here)
}

/// Brings back this tree's newest parked work, if the caller may change the tree.
pub fn unpark(project: &Project, caller: &Caller) -> Result<(Snapshot, Vec<Resolution>)> {
    require_own_tree(project, caller, "tabs unpark")?;
    snapshot::unpark(project, &project.repo.here)
}

fn require_own_tree(project: &Project, caller: &Caller, line: &str) -> Result<()> {
    let policy = Policy::new(project, Ok(caller.tab.clone()));
    policy.require_here(&Effect::Discard, line).inspect_err(|error| log_refusal(&policy, None, error))
}
