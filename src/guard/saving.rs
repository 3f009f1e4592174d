//! The snapshots that a command waits for. One that fails, dies or misses what the command destroys stops it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::{Deserialize, Serialize};

use super::effect::Effect;
use super::invocation::Invocation;
use super::policy::Policy;
use super::threatened::{self, ThreatenedFiles};
use crate::git::{self, RepoPath, Worktree};
use crate::os::{self, failpoint};
use crate::project::Project;
use crate::snapshot::change::SavedFiles;
use crate::snapshot::{self, Cause, FileKind, Reach, Saved, SkipReason, Skipped, Subject};
use crate::util::error::{AtPath, Error, Kind, Result};
use crate::util::{notice, text, trace};

/// The hint for a refusal that an agent cannot get past by itself.
pub const ASK_A_PERSON: &str = "fix that, or have a person run the line in a terminal";

/// Snapshots a tree, and warns of files at risk that the snapshot does not hold.
pub fn save(project: &Project, tree: &Worktree, cause: Cause, reach: Reach, note: &str) -> Result<Saved> {
    save_subject(project, &Subject::tree(project, tree)?, cause, reach, note)
}

/// Does what [`save`] does, for a caller that knows more about the tree.
pub(super) fn save_subject(
    project: &Project,
    subject: &Subject,
    cause: Cause,
    reach: Reach,
    note: &str,
) -> Result<Saved> {
    failpoint::reach("guard.saving")?;
    let saved = snapshot::save(project, subject, cause, reach, note)?;
    let at_risk = saved.snapshot.losses().filter(|skipped| reach == Reach::Thorough || skipped.sort == FileKind::Work);
    if let Some(unsaved) = Some(text::some_of(at_risk)).filter(|list| !list.is_empty()) {
        notice::warn(format!("not in the snapshot taken {note}: {unsaved}"));
    }
    Ok(saved)
}

/// Describes a snapshot that a child process has taken.
#[derive(Clone, Serialize, Deserialize)]
pub struct ChildSnapshot {
    pub files: SavedFiles,
    /// What the snapshot left out.
    pub skipped: Vec<Skipped>,
}

/// Saves in a child process, so that this one lives to refuse if a signal or a limit ends that.
pub(super) fn save_in_child(tree: &Worktree, cause: Cause, reach: Reach, note: &str) -> Result<ChildSnapshot> {
    let binary = os::this_binary()?;
    let cause = if cause == Cause::Routine { "routine" } else { "guard" };
    let reach = if reach == Reach::Thorough { "thorough" } else { "usual" };
    let mut command = Command::new(&binary);
    // The note may quote a line that is too long for an argument.
    git::isolate(&mut command).args(["git-hook", "save", cause, reach, &note[..note.floor_char_boundary(4096)]]);
    let output = command.current_dir(&tree.root).stdin(Stdio::null()).output().at("run", &binary)?;
    let said = String::from_utf8_lossy(&output.stderr).into_owned();
    trace::relay(&said);
    let labelled = |label: &'static str| said.lines().filter_map(move |line| line.strip_prefix(label));
    labelled("warning: ").for_each(notice::warn);
    let why = labelled("error: ").next().map_or_else(|| output.status.to_string(), str::to_owned);
    let saved: Option<ChildSnapshot> = serde_json::from_slice(&output.stdout).ok();
    saved.filter(|_| output.status.success()).ok_or_else(|| Error::new(Kind::Io, why))
}

/// Takes the snapshot in the child of [`save_in_child`].
pub fn save_for_parent(project: &Project, cause: &str, reach: &str, note: &str) -> Result<ChildSnapshot> {
    let cause = if cause == "routine" { Cause::Routine } else { Cause::Guard };
    let reach = if reach == "thorough" { Reach::Thorough } else { Reach::Usual };
    let saved = save(project, &project.repo.here, cause, reach, note)?;
    Ok(ChildSnapshot { skipped: saved.snapshot.skipped.clone(), files: saved.into() })
}

/// What is about to be done to a tree's files.
pub(super) enum Threat<'a> {
    /// `folder` is where in the tree the command runs.
    Git { git: &'a Invocation, effect: &'a Effect, folder: &'a Path },
    /// A program such as `rm` is given these paths.
    Removal(&'a [PathBuf]),
}

/// Takes a snapshot with `save`, which returns what it left out, and fails if any of that would be destroyed.
pub(super) fn cover(
    policy: &Policy,
    tree: &Worktree,
    threat: &Threat,
    reach: Reach,
    mut save: impl FnMut(Reach) -> Result<Vec<Skipped>>,
) -> Result<()> {
    let skipped = save(reach)?;
    if skipped.iter().all(|skipped| skipped.reason == SkipReason::Rebuildable) {
        return Ok(());
    }
    let (threatened, asks_for_ignored) = match threat {
        Threat::Git { git, effect, folder } => {
            (threatened::by(git, effect, tree, folder)?, git.verb == "clean" && git.options().has_any(&["x", "X"]))
        }
        Threat::Removal(paths) => (ThreatenedFiles { paths: paths.to_vec(), ..ThreatenedFiles::default() }, true),
    };
    let mut lost = among(policy, tree, &threatened, skipped);
    // A thorough snapshot holds larger ignored files, and nested repositories.
    let may_fit = |skipped: &Skipped| skipped.sort == FileKind::Ignored || skipped.reason == SkipReason::Repository;
    if reach == Reach::Usual && lost.iter().any(may_fit) {
        let names = text::some_of(lost.iter().map(|skipped| &skipped.path));
        lost = among(policy, tree, &threatened, save(Reach::Thorough)?);
        if lost.is_empty() && !asks_for_ignored {
            notice::warn(format!("this may overwrite {names}, which a snapshot now holds"));
        }
    }
    // The snapshot has named these in a warning.
    if asks_for_ignored && policy.is_callers_own(tree)? {
        lost.retain(|skipped| {
            skipped.sort != FileKind::Ignored || !matches!(skipped.reason, SkipReason::TooLarge | SkipReason::TooMany)
        });
    }
    if lost.is_empty() {
        return Ok(());
    }
    let is_large = lost.iter().any(|skipped| skipped.reason == SkipReason::TooLarge);
    let raise = if is_large { ", or raise snapshot.max_file_mb" } else { "" };
    Err(Error::new(Kind::Io, format!("there is no copy of {}; move it away{raise}", text::some_of(lost))))
}

/// Returns those of `skipped` that the command would destroy and that could not simply be made again.
fn among(policy: &Policy, tree: &Worktree, threatened: &ThreatenedFiles, mut skipped: Vec<Skipped>) -> Vec<Skipped> {
    let project = policy.project;
    let spelling = policy.project.repo.spelling();
    let key = |path: &Path| spelling.key(&RepoPath::from_bytes(os::path_bytes(path))).as_path().to_owned();
    let keys = |paths: &[PathBuf]| paths.iter().map(|path| key(path)).collect::<BTreeSet<PathBuf>>();
    let [paths, if_ignored, unless_ignored, tracked] =
        [&threatened.paths, &threatened.if_ignored, &threatened.unless_ignored, &threatened.tracked]
            .map(|paths| keys(paths));
    let scratch = policy.own_tab().map(|tab| key(&tab.sidecar(project).scratch()));
    skipped.retain(|skipped| {
        let root = if skipped.sort == FileKind::Sidecar { &project.shared.root } else { &tree.root };
        let unsaved = key(&skipped.path.on_disk(root));
        let takes = |paths: &BTreeSet<PathBuf>| unsaved.ancestors().any(|path| paths.contains(path));
        // A folder that was left out loses only a file that is there, and a file gives way to a folder.
        let reaches_into = |paths: &BTreeSet<PathBuf>| {
            let mut inside = paths.range(unsaved.clone()..).take_while(|path| path.starts_with(&unsaved));
            inside.any(|path| {
                let nearest = path.ancestors().find_map(|near| Some((near, near.symlink_metadata().ok()?)));
                nearest.is_some_and(|(near, found)| near == path || !found.is_dir())
            })
        };
        let hits = |paths: &BTreeSet<PathBuf>| takes(paths) || reaches_into(paths);
        skipped.reason != SkipReason::Rebuildable
            && !scratch.as_ref().is_some_and(|scratch| unsaved.starts_with(scratch))
            && (hits(&paths)
                || if skipped.sort == FileKind::Work {
                    hits(&unless_ignored) && skipped.reason != SkipReason::Repository
                } else {
                    hits(&if_ignored)
                }
                || takes(&tracked) && skipped.reason != SkipReason::Repository)
    });
    skipped
}

/// Saves `tree` before an agent's `line`, which deletes or overwrites `paths` and perhaps more. `command` runs that line.
pub(super) fn before_removal(
    policy: &Policy,
    tree: &Worktree,
    paths: &[PathBuf],
    line: &str,
    command: &str,
) -> Result<()> {
    let mut is_saved = false;
    let save = |reach: Reach| {
        let cause = if reach == Reach::Thorough { Cause::Guard } else { Cause::Routine };
        let skipped = save_in_child(tree, cause, reach, "before an agent deleted files").map(|saved| saved.skipped);
        is_saved = skipped.is_ok();
        skipped
    };
    cover(policy, tree, &Threat::Removal(paths), Reach::Usual, save).map_err(|cause| {
        let anyway = format!("or go without: tabs guard allow --reason WHY -- {command}");
        refusal(line, &cause).hint(if is_saved { &anyway } else { ASK_A_PERSON })
    })
}

/// Builds the refusal of `line` for when no snapshot could be taken.
pub fn refusal(line: &str, cause: &dyn std::fmt::Display) -> Error {
    let error = Error::refused(format!(
        "tabs stopped `{}`, as it could not take a snapshot first: {cause}",
        text::one_line(line)
    ));
    match line.strip_prefix("git ") {
        Some(rest) => error.hint(format!("fix that, or go without one: git -c core.fsmonitor=false {rest}")),
        None => error.hint(ASK_A_PERSON),
    }
}
