//! The snapshots that a command waits for. One that fails, dies or misses what the command destroys stops it.

use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use super::effect::Effect;
use super::invocation::Invocation;
use super::policy;
use crate::error::{AtPath, Error, Kind, Result};
use crate::git::{self, RepoPath, Worktree};
use crate::project::Project;
use crate::snapshot::{self, Cause, Reach, Skipped, Snapshot, Sort, Subject};
use crate::{failpoint, notice, os, text};

pub const ASK_A_PERSON: &str = "mend that, or have a person run the line in a terminal";

pub fn save(project: &Project, tree: &Worktree, cause: Cause, reach: Reach, note: &str) -> Result<Snapshot> {
    failpoint::reach("guard.saving")?;
    let snapshot: Snapshot = snapshot::save(project, &Subject::tree(project, tree)?, cause, reach, note)?.snapshot;
    let at_risk = snapshot.losses().filter(|skipped| reach == Reach::Thorough || skipped.sort == Sort::Work);
    if let Some(unsaved) = Some(text::some_of(at_risk)).filter(|list| !list.is_empty()) {
        notice::warn(format!("not in the snapshot taken {note}: {unsaved}"));
    }
    Ok(snapshot)
}

/// Saves in a child process, so that this one lives to refuse if a signal or a limit ends that.
pub fn save_in_child(tree: &Worktree, cause: Cause, reach: Reach, note: &str) -> Result<()> {
    let binary: PathBuf = os::this_binary()?;
    let cause: &str = if cause == Cause::Routine { "routine" } else { "guard" };
    let reach: &str = if reach == Reach::Thorough { "thorough" } else { "usual" };
    let mut command: Command = Command::new(&binary);
    // The note may quote a line that is too long for an argument.
    git::isolate(&mut command).args(["git-hook", "save", cause, reach, &note[..note.floor_char_boundary(4096)]]);
    let output: Output = command.current_dir(&tree.root).stdin(Stdio::null()).output().at("run", &binary)?;
    let said: String = String::from_utf8_lossy(&output.stderr).into_owned();
    let labelled = |label: &'static str| said.lines().filter_map(move |line| line.strip_prefix(label));
    labelled("warning: ").for_each(notice::warn);
    let why: String = labelled("error: ").next().map_or_else(|| output.status.to_string(), str::to_owned);
    if output.status.success() { Ok(()) } else { Err(Error::new(Kind::Io, why)) }
}

/// The child's half of [`save_in_child`].
pub fn save_for_parent(project: &Project, cause: &str, reach: &str, note: &str) -> Result<()> {
    let cause: Cause = if cause == "routine" { Cause::Routine } else { Cause::Guard };
    let reach: Reach = if reach == "thorough" { Reach::Thorough } else { Reach::Usual };
    save(project, &project.repo.here, cause, reach, note).map(drop)
}

/// Fails if the command could destroy uncommitted work that the snapshot had to leave out.
pub fn require_whole(
    snapshot: &Snapshot,
    tree: &Worktree,
    folder: &Path,
    git: &Invocation,
    effect: &Effect,
) -> Result<()> {
    let mut unsaved: Vec<&Skipped> = snapshot.losses().filter(|skipped| skipped.sort == Sort::Work).collect();
    let options = git.options();
    // Git itself spares edits in a plain change of branch, a stash, a merge and a rebase.
    let discards: bool = match git.verb.as_str() {
        "checkout" => {
            options.has("force")
                || options.positional().iter().any(|word| folder.join(word).exists() || word.contains(['*', ':']))
        }
        "reset" => options.has("hard"),
        "switch" => options.has_any(&["force", "discard-changes"]),
        verb => ["restore", "rm", "read-tree", "checkout-index"].contains(&verb),
    };
    match effect {
        _ if unsaved.is_empty() => {}
        Effect::Clean { arguments, .. } if git.verb == "clean" => {
            let doomed: Vec<PathBuf> = policy::doomed_by_clean(folder, arguments)?;
            unsaved.retain(|skipped| doomed.iter().any(|path| skipped.path.on_disk(&tree.root).starts_with(path)));
        }
        Effect::Discard if discards => {
            let tracked: Vec<RepoPath> = tree.tracked(&RepoPath::default())?;
            unsaved.retain(|skipped| {
                skipped.reason != snapshot::SkipReason::Repository && tracked.contains(&skipped.path)
            });
        }
        _ => unsaved.clear(),
    }
    match unsaved.is_empty() {
        true => Ok(()),
        false => Err(Error::new(Kind::Io, format!("there is no copy of {}", text::some_of(unsaved)))),
    }
}

/// The refusal of `line`, for want of a snapshot.
pub fn refusal(line: &str, cause: &dyn std::fmt::Display) -> Error {
    let error: Error = Error::refused(format!(
        "tabs stopped `{}`, as it could not take a snapshot first: {cause}",
        text::one_line(line)
    ));
    match line.strip_prefix("git ") {
        Some(rest) => error.hint(format!("mend that, or go without one: git -c core.fsmonitor=false {rest}")),
        None => error.hint(ASK_A_PERSON),
    }
}
