//! Stops commands that would destroy or collide with another tab's work, and makes the rest undoable.
//!
//! There is one [`policy`], and each layer asks it: the [`tripwire`], the [`git_hooks`] and the
//! [`shell`] judge. It prevents accidents between cooperating processes, and is no security boundary.

mod effect;
pub mod git_hooks;
mod invocation;
mod policy;
mod removal;
pub mod shell;
pub mod tripwire;

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use self::effect::Effect;
use self::invocation::Invocation;
use self::policy::Policy;
use crate::error::{Error, Result};
use crate::git::{self, Worktree};
use crate::os::Process;
use crate::project::Project;
use crate::snapshot::{self, Cause, Reach, Snapshot, Subject};
use crate::tab::{Caller, Tab};
use crate::{events, notice, text};

/// Names a folder. A layer that sees it leaves a mark there and refuses, which proves that it fires.
pub const PROBE: &str = "TABS_PROBE";

fn answer_probe(layer: &str) -> Result<()> {
    let Some(folder) = std::env::var_os(PROBE) else { return Ok(()) };
    crate::files::write(&Path::new(&folder).join(layer), "")?;
    Err(Error::refused(format!("{layer} refuses as `tabs doctor` asked")))
}

/// Whether the hooks have been told to stand aside.
pub fn is_lifted() -> bool {
    std::env::var_os(git::UNGUARDED).is_some_and(|value| !value.is_empty())
}

/// Whether this is `git bisect reset` checking out the branch that the tree is still on.
///
/// A bisect writes its state before its first checkout is refused, and only this clears it.
fn ends_bisect_in_place(project: &Project, git: &Invocation) -> bool {
    let head = || project.repo.head(&project.repo.here).ok();
    git.verb == "checkout"
        && git.paths().is_empty()
        && !git.has(&["-f", "--force", "-b", "-B"])
        && head().is_some_and(|head| head.branch().is_some_and(|branch| git.operands() == [branch.as_str()]))
        && Invocation::above().nth(1).is_some_and(|(_, parent)| parent.verb.starts_with("bisect"))
}

fn log_refusal(policy: &Policy, process: Option<&Process>, error: &Error) {
    let by: String = process.map(|process| format!(" [{}]", process.id())).unwrap_or_default();
    events::record(policy.project, policy.caller.as_ref(), "refusal", format!("{}{by}", error.message));
}

fn save(project: &Project, tree: &Worktree, reach: Reach, note: &str) -> Result<Snapshot> {
    let snapshot: Snapshot =
        snapshot::save(project, &Subject::tree(project, tree)?, Cause::Guard, reach, note)?.snapshot;
    let at_risk = snapshot.losses().filter(|skipped| reach == Reach::Thorough || skipped.sort == snapshot::Sort::Work);
    if let Some(unsaved) = Some(text::some_of(at_risk)).filter(|list| !list.is_empty()) {
        notice::warn(format!("not in the snapshot taken {note}: {unsaved}"));
    }
    Ok(snapshot)
}

/// Snapshots every tree, since the command could touch any, and returns the command with the guard off.
pub fn allow(
    project: &Project,
    caller: Option<&crate::name::TabId>,
    reason: &str,
    words: &[OsString],
) -> Result<Command> {
    let line: String = text::shell_line(&words.iter().map(|word| word.to_string_lossy()).collect::<Vec<_>>());
    let mut trees: Vec<Worktree> = Tab::all(project).unwrap_or_default().iter().filter_map(Tab::tree).collect();
    trees.extend([project.shared.clone(), project.repo.here.clone()]);
    trees.sort_by_key(|tree| tree.root.clone());
    trees.dedup();
    for tree in &trees {
        let near: bool = [&project.shared, &project.repo.here].contains(&tree);
        let snapshot: Snapshot =
            save(project, tree, if near { Reach::Thorough } else { Reach::Usual }, &format!("before `{line}`"))?;
        if *tree == project.repo.here {
            notice::progress(format!("to undo this, run: tabs snapshot restore {}", snapshot.id));
        }
    }
    events::record(
        project,
        caller,
        "allow",
        format!("ran `{line}` unguarded in {}: {reason}", project.folder.display()),
    );

    let (program, arguments) = words.split_first().ok_or_else(|| Error::usage("no command was given"))?;
    let mut command: Command = crate::os::command(program);
    // With any monitor set, `git am` can overwrite an edit made while it runs.
    let count: usize = std::env::var("GIT_CONFIG_COUNT").ok().and_then(|count| count.parse().ok()).unwrap_or(0);
    command.args(arguments).env(git::UNGUARDED, "1").env("GIT_CONFIG_COUNT", (count + 1).to_string());
    command.env(format!("GIT_CONFIG_KEY_{count}"), "core.fsmonitor").env(format!("GIT_CONFIG_VALUE_{count}"), "false");
    Ok(command)
}

/// Sets this tree's uncommitted work aside. `None` if there is none.
pub fn park(project: &Project, caller: &Caller) -> Result<Option<Snapshot>> {
    require_own_tree(project, caller, "tabs park")?;
    snapshot::park(project, &project.repo.here)
}

pub fn unpark(project: &Project, caller: &Caller) -> Result<Snapshot> {
    require_own_tree(project, caller, "tabs unpark")?;
    snapshot::unpark(project, &project.repo.here)
}

fn require_own_tree(project: &Project, caller: &Caller, line: &str) -> Result<()> {
    let policy: Policy = Policy::new(project, Ok(caller.tab.clone()));
    policy.require_here(&Effect::Discard, line).inspect_err(|error| log_refusal(&policy, None, error))
}
