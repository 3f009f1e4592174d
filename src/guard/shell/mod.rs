//! Judges a shell line before it runs.
//!
//! What it cannot work out, such as a folder held in a command's output, it leaves to the tripwire.

mod find;
mod limits;
mod overwrite;
mod parallel;
mod program;
#[cfg(test)]
mod properties;
mod walk;
mod word;
mod wrapper;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};

use self::limits::{Budget, Excess, MAX_DEPTH};
use self::walk::ShellState;
use super::effect::{self, Effect};
use super::invocation::Invocation;
use super::policy::{self, Policy, Verdict};
use super::saving::{self, Threat};
use crate::config::GuardMode;
use crate::git::{Spelling, Worktree};
use crate::os::{Process, files};
use crate::project::Project;
use crate::snapshot::{Cause, Reach};
use crate::tab::Tab;
use crate::util::error::Result;
use crate::util::{notice, text};
use crate::{hooks, operation};

/// The language that a line is written in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ShellSyntax {
    /// The line is for bash or another POSIX shell.
    #[default]
    Posix,
    /// The line is for PowerShell.
    PowerShell,
}

/// Describes the shell that will run a line. The default is a POSIX shell in which git works as usual.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ShellSetup {
    pub syntax: ShellSyntax,
    /// Git runs no hook and no monitor in this shell, so the check has to do their work.
    pub git_hooks_off: bool,
}

/// Something that a line does.
enum Action {
    Git {
        folder: PathBuf,
        invocation: Invocation,
    },
    /// A path is deleted or overwritten. `whole` is set for a folder with all it holds, and `survives` where the
    /// content is only moved or edited.
    Remove {
        path: PathBuf,
        whole: bool,
        survives: bool,
        line: Arc<str>,
    },
    /// Some files are removed, but which ones is known only once the line runs.
    RemoveSome,
    /// Files may go in this folder, should a `cd` fail.
    RemoveSomeIn(PathBuf),
    KillByName {
        line: String,
    },
    Unparsed(String),
}

impl Action {
    fn is_harmless(&self) -> bool {
        match self {
            Self::Git { folder, invocation } => {
                effect::of(invocation, &folder.join(&invocation.folder)) == Effect::Harmless
            }
            _ => false,
        }
    }
}

/// What is known about a line that was not refused.
pub struct Judgement {
    /// False if some part was left to the later layers unread.
    pub parsed: bool,
    /// The trees in which it removes or overwrites files, or may do so in a part that is not known.
    pub at_risk: Vec<Worktree>,
    /// The files and folders whose content it is known to destroy.
    pub threatened: Vec<PathBuf>,
}

/// Judges a shell line without running it, and fails with the refusal if there is one.
pub fn check(project: &Project, own: Result<Option<Tab>>, line: &str, setup: ShellSetup) -> Result<Judgement> {
    tracing::debug!(target: "guard", "the line is judged for {setup:?}");
    let policy = Policy::new(project, own);
    if policy.mode == GuardMode::Off {
        return Ok(Judgement { parsed: true, at_risk: Vec::new(), threatened: Vec::new() });
    }
    let mut variables = environment();
    variables.extend(
        policy
            .own_tab()
            .into_iter()
            .flat_map(|tab| tab.environment(project))
            .map(|(key, value)| (key.to_owned(), value)),
    );
    let mut judge = Judge {
        policy: &policy,
        variables,
        parsed: true,
        at_risk: Vec::new(),
        threatened: Vec::new(),
        spelling: project.repo.spelling(),
        folders: BTreeMap::new(),
    };
    let outcome = judge.line(line, &project.folder, 0).map_err(|error| policy::undecidable(line, error));
    outcome.inspect_err(|error| super::log_refusal(&policy, Process::ancestors().next().as_ref(), error))?;
    if !judge.parsed {
        notice::warn("this line could not be read in full, so it is left to the tripwire and the git hooks");
    }
    Ok(Judgement { parsed: judge.parsed, at_risk: judge.at_risk, threatened: judge.threatened })
}

/// Tells whether a line is harmless in any tab and any repository. It reads only short, flat lines, which need no
/// safeguards against the parser.
pub fn is_plainly_harmless(line: &str, folder: &Path, setup: ShellSetup) -> bool {
    let is_flat = !line.contains(['$', '`', '~', '(', '{', '\r', '\u{feff}']) && line.matches([';', '\n']).count() < 8;
    let read = || {
        let mut shell = ShellState::new(folder, environment());
        let mut actions = Vec::new();
        shell.script(line, &mut actions);
        shell.budget.excess().is_none() && actions.iter().all(Action::is_harmless)
    };
    setup == ShellSetup::default() && line.len() <= 400 && is_flat && std::panic::catch_unwind(read).unwrap_or(false)
}

fn environment() -> BTreeMap<String, String> {
    std::env::vars_os().filter_map(|(key, value)| Some((key.into_string().ok()?, value.into_string().ok()?))).collect()
}

fn actions(line: &str, folder: &Path, variables: &BTreeMap<String, String>) -> Result<Vec<Action>, Excess> {
    limits::screen(line)?;
    // The first items of a long range show whether the line does anything of concern. If so, every item counts.
    let sampling = Arc::new(Budget::sampling());
    let actions = walk(line, folder, variables, sampling.clone())?;
    if sampling.has_sampled() && !actions.iter().all(Action::is_harmless) {
        return walk(line, folder, variables, Arc::default());
    }
    Ok(actions)
}

fn walk(
    line: &str,
    folder: &Path,
    variables: &BTreeMap<String, String>,
    budget: Arc<Budget>,
) -> Result<Vec<Action>, Excess> {
    let script = line.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let mut shell = ShellState::new(folder, variables.clone());
    shell.budget = budget.clone();
    let (sender, receiver) = mpsc::channel::<Vec<Action>>();
    // The parser runs on a thread of its own, so that neither a panic nor a stall in it keeps the answer back.
    let worker = std::thread::Builder::new().stack_size(limits::stack_size(line)).spawn(move || {
        let mut actions = Vec::new();
        shell.script(&script, &mut actions);
        sender.send(actions)
    });
    worker.map_err(|_| Excess::Memory)?;
    match receiver.recv_timeout(limits::patience(line)) {
        Ok(actions) => budget.excess().map_or(Ok(actions), Err),
        Err(RecvTimeoutError::Timeout) => Err(budget.excess().unwrap_or(Excess::Time)),
        Err(RecvTimeoutError::Disconnected) => Ok(vec![Action::Unparsed("the parser gave up".to_owned())]),
    }
}

struct Judge<'a> {
    policy: &'a Policy<'a>,
    variables: BTreeMap<String, String>,
    parsed: bool,
    at_risk: Vec<Worktree>,
    threatened: Vec<PathBuf>,
    spelling: Spelling,
    /// Each folder as it is spelt on disk, since a glob may name thousands of files in one.
    folders: BTreeMap<PathBuf, PathBuf>,
}

impl Judge<'_> {
    /// Spells a path as the policy knows it, where the file system takes `.GIT` for `.git`. Another file's name may
    /// stay.
    fn respell(&mut self, path: PathBuf) -> PathBuf {
        let (Some(folder), Some(name), false) = (path.parent(), path.file_name(), self.spelling.is_exact()) else {
            return path;
        };
        if name.eq_ignore_ascii_case(".git") || path.is_dir() {
            return self.spelling.on_disk(&path);
        }
        self.folders.entry(folder.to_owned()).or_insert_with(|| self.spelling.on_disk(folder)).join(name)
    }

    /// Notes as at risk the tree whose snapshot would hold `path`. With no path, it notes the caller's own tree and the
    /// current one.
    fn note_at_risk(&mut self, path: Option<&Path>) {
        let project = self.policy.project;
        let own = self.policy.own_tab();
        let trees = match path {
            Some(path) if own.is_some_and(|tab| tab.holds(project, path)) => {
                vec![own.and_then(Tab::tree).unwrap_or_else(|| project.shared.clone())]
            }
            Some(path) => {
                let holder =
                    [&project.repo.here, &project.shared].into_iter().find(|tree| path.starts_with(&tree.root));
                holder.cloned().into_iter().collect()
            }
            None => own.and_then(Tab::tree).into_iter().chain([project.repo.here.clone()]).collect(),
        };
        for tree in trees {
            if !self.at_risk.contains(&tree) {
                self.at_risk.push(tree);
            }
        }
    }

    fn line(&mut self, line: &str, folder: &Path, depth: usize) -> Result<()> {
        for action in actions(line, folder, &self.variables).map_err(Excess::refusal)? {
            match action {
                Action::Git { folder, invocation } => self.git(&folder, invocation, depth)?,
                Action::Remove { path, whole, survives, line } => {
                    let path = self.respell(path);
                    if path.is_file() || whole && path.is_dir() {
                        self.note_at_risk(Some(&path));
                        self.threatened.extend((!survives).then(|| path.clone()));
                    }
                    self.policy.require_may_remove(&path, whole, &line)?;
                }
                Action::RemoveSome => self.note_at_risk(None),
                Action::RemoveSomeIn(folder) => self.note_at_risk(Some(&self.spelling.on_disk(&folder))),
                Action::KillByName { line } => self.policy.require_may_kill_by_name(&line)?,
                Action::Unparsed(why) => {
                    self.parsed = false;
                    self.note_at_risk(None);
                    let start: String = line.chars().take(200).collect();
                    operation::record(
                        self.policy.project,
                        self.policy.caller.as_ref(),
                        "unparsed",
                        format!("left `{start}` to the later layers: {why}"),
                    );
                }
            }
        }
        Ok(())
    }

    fn git(&mut self, folder: &Path, mut invocation: Invocation, depth: usize) -> Result<()> {
        let project = self.policy.project;
        if effect::of(&invocation, folder) == Effect::Unknown {
            let Some(real) = resolve_alias(project, invocation) else { return Ok(()) };
            invocation = real;
        }
        let folder = self.respell(files::resolve(&folder.join(&invocation.folder)));
        let effect = effect::of(&invocation, &folder);
        if effect == Effect::Harmless {
            return Ok(());
        }
        // No tripwire will take the snapshot for these.
        let unseen = matches!(effect, Effect::RemoveWorktree(_))
            || invocation.verb == "apply"
            || invocation.setting("core.fsmonitor").is_some()
            || !hooks::has_tripwire(&project.repo);
        for tree in trees(project, &folder, &invocation) {
            if let Some(script) = invocation.verb.strip_prefix('!') {
                if depth >= MAX_DEPTH {
                    return Err(Excess::Shells.refusal());
                }
                self.line(&format!("{script} {}", text::shell_line(&invocation.arguments)), &tree.root, depth + 1)?;
            }
            let (tree, effect) = self.policy.aim(&tree, &tree.root, effect.clone());
            let inside = if folder.starts_with(&tree.root) { &folder } else { &tree.root };
            match self.policy.judge(&tree, inside, &effect, &invocation.line()) {
                Verdict::Refuse(error) => return Err(error),
                Verdict::Snapshot(tree, reach) if unseen && tree.root.exists() => {
                    let note = format!("before `{}`", invocation.line());
                    let save = |reach: Reach| saving::save_in_child(&tree, Cause::Guard, reach, &note);
                    // Turning the monitor off is how one goes without a whole snapshot.
                    let saved = if invocation.setting("core.fsmonitor").is_some() {
                        save(reach).map(drop)
                    } else {
                        let threat = Threat::Git { git: &invocation, effect: &effect, folder: inside };
                        saving::cover(self.policy, &tree, &threat, reach, save)
                    };
                    saved.map_err(|cause| saving::refusal(&invocation.line(), &cause).hint(saving::ASK_A_PERSON))?;
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// Lists the trees of this repository whose files, index or `HEAD` the command works on.
fn trees(project: &Project, folder: &Path, invocation: &Invocation) -> Vec<Worktree> {
    let place = |path: &PathBuf| project.repo.spelling().on_disk(&files::resolve(&folder.join(path)));
    let by_git_dir = invocation.git_dir.as_ref().map(place).and_then(|git_dir| {
        let linked = project.repo.linked_worktrees().unwrap_or_default();
        linked
            .into_iter()
            .chain([project.shared.clone()])
            .find(|tree| tree.git_dir == git_dir || tree.root.join(".git") == git_dir)
    });
    let starts = [
        invocation.work_tree.as_ref().map(place),
        (invocation.git_dir.is_none() || invocation.work_tree.is_none()).then(|| folder.to_owned()),
    ];
    by_git_dir
        .into_iter()
        .chain(starts.iter().flatten().filter_map(|start| policy::tree_holding(project, start)))
        .collect()
}

/// Returns the command that an alias stands for. A shell alias comes back as a verb that starts with `!`.
pub(super) fn resolve_alias(project: &Project, mut invocation: Invocation) -> Option<Invocation> {
    for _ in 0..MAX_DEPTH {
        let key = format!("alias.{}", invocation.verb);
        let expansion = invocation.setting(&key).map(str::to_owned).or_else(|| project.repo.config(&key))?;
        if expansion.starts_with('!') {
            return Some(Invocation { verb: expansion, ..invocation });
        }
        invocation.read(&[shlex::split(&expansion)?, invocation.arguments.clone()].concat());
        if effect::of(&invocation, Path::new("")) != Effect::Unknown {
            return Some(invocation);
        }
    }
    None
}
