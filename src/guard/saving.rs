//! The snapshots that a command waits for. One that fails, dies or misses what the command destroys stops it.

use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use super::effect::Effect;
use super::invocation::Invocation;
use super::options::Options;
use super::policy;
use crate::error::{AtPath, Error, Kind, Result};
use crate::git::{self, Git, Worktree};
use crate::project::Project;
use crate::snapshot::{self, Cause, Reach, SkipReason, Skipped, Snapshot, Sort, Subject};
use crate::{failpoint, files, notice, os, text};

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
    // Only `clean -x` is out to delete ignored files.
    let thorough: bool = matches!(effect, Effect::Clean { thorough: true, .. });
    let mut unsaved: Vec<&Skipped> =
        snapshot.losses().filter(|skipped| thorough || skipped.sort == Sort::Work).collect();
    if unsaved.is_empty() {
        return Ok(());
    }
    let doomed: Vec<PathBuf> = match effect {
        Effect::Clean { arguments, .. } if git.verb == "clean" => policy::doomed_by_clean(folder, arguments)?,
        Effect::Discard => {
            unsaved.retain(|skipped| skipped.reason != SkipReason::Repository);
            doomed_by_discard(tree, folder, git)?
        }
        _ => Vec::new(),
    };
    unsaved.retain(|skipped| {
        let unsaved: PathBuf = skipped.path.on_disk(&tree.root);
        doomed.iter().any(|path| unsaved.starts_with(path) || thorough && path.starts_with(&unsaved))
    });
    if unsaved.is_empty() {
        return Ok(());
    }
    let what: String = text::some_of(unsaved);
    Err(Error::new(Kind::Io, format!("there is no copy of {what}; move it away, or raise snapshot.max_file_mb")))
}

/// The tracked files that the command may overwrite. Git itself spares edits in a stash, a merge, a rebase and a plain
/// change of branch.
fn doomed_by_discard(tree: &Worktree, folder: &Path, git: &Invocation) -> Result<Vec<PathBuf>> {
    let options: Options = git.options();
    let (base, pathspecs): (&Path, Vec<&str>) = match git.verb.as_str() {
        "checkout" | "switch" if options.has_any(&["force", "discard-changes"]) && options.rest.is_empty() => {
            (&tree.root, Vec::new())
        }
        "reset" if options.has("hard") => (&tree.root, Vec::new()),
        "read-tree" => (&tree.root, Vec::new()),
        // Without pathspecs they come from a file, or are all.
        "checkout" | "restore" | "rm" | "checkout-index" => (folder, options.positional()),
        _ => return Ok(Vec::new()),
    };
    let listing: Vec<u8> = Git::at(base).args(["ls-files", "-z", "--"]).args(pathspecs).run()?;
    let names = listing.split(|byte| *byte == 0).filter(|name| !name.is_empty());
    Ok(names.map(|name| files::resolve_parent(&base.join(os::path_from_bytes(name)))).collect())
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
