//! Judges a shell line before it runs.
//!
//! What it cannot work out, such as a folder held in a command's output, it leaves to the tripwire.

mod action;
mod change;
mod cmd;
mod find;
mod git;
mod judge;
mod limits;
mod parallel;
mod powershell;
mod program;
#[cfg(test)]
mod properties;
mod walk;
mod windows;
mod word;
mod wrapper;
mod writers;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};

use self::action::{Action, FileChange};
pub use self::judge::Judgement;
use self::limits::{Budget, Excess, MAX_DEPTH};
use self::walk::ShellState;
use super::effect::{self, Effect};
use super::invocation::Invocation;
use super::policy::{self, Policy};
use crate::config::GuardMode;
use crate::linked::LinkedTab;
use crate::os::{self, Process};
use crate::project::Project;
use crate::tab::Tab;
use crate::util::error::Result;
use crate::util::{notice, text};

/// The language that a line is written in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ShellSyntax {
    /// The line is for bash or another POSIX shell.
    #[default]
    Posix,
    /// The line is for PowerShell.
    PowerShell,
}

impl ShellSyntax {
    fn quote(self, word: &str) -> String {
        match self {
            Self::Posix => text::quote(word),
            // PowerShell takes curly quotes for straight ones.
            Self::PowerShell => {
                let doubled = |c: char| std::iter::repeat_n(c, 1 + usize::from(powershell::quote_of(c) == Some('\'')));
                format!("'{}'", word.chars().flat_map(doubled).collect::<String>())
            }
        }
    }

    /// Returns a command, in this language, that starts a shell and runs `line`. A long line is not repeated.
    fn command_for(self, line: &str) -> String {
        let line = if line.len() > 500 { "LINE".to_owned() } else { self.quote(line) };
        match self {
            Self::Posix => format!("bash -c {line}"),
            Self::PowerShell => format!("pwsh -Command {line}"),
        }
    }

    /// Returns what a line begins with in order to run in `folder`.
    fn change_to(self, folder: &Path) -> String {
        match self {
            Self::Posix => format!("cd {} &&", os::quote_path(folder)),
            Self::PowerShell => format!("cd {};", self.quote(&folder.to_string_lossy())),
        }
    }
}

/// Describes the shell that will run a line. The default is a POSIX shell in which git works as usual.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ShellSetup {
    pub syntax: ShellSyntax,
    /// Git runs no hook and no monitor in this shell, so the check has to do their work.
    pub git_hooks_off: bool,
    /// Git runs no monitor in this shell, though it may run hooks.
    pub monitor_off: bool,
}

/// Judges a shell line without running it, and fails with the refusal if there is one. A caller that then lets the line
/// run calls [`Judgement::prepare`].
pub fn check<'a>(
    project: &'a Project,
    own: Result<Option<Tab>>,
    line: &'a str,
    setup: ShellSetup,
) -> Result<Judgement<'a>> {
    let mut judgement = Judgement::new(Policy::new(project, own), line, setup);
    // With the guard off, the hooks still check steps and reservations.
    if judgement.policy.mode != GuardMode::Off || setup.git_hooks_off {
        let outcome = judgement.judge().map_err(|error| policy::undecidable(line, error));
        outcome
            .inspect_err(|error| super::log_refusal(&judgement.policy, Process::ancestors().next().as_ref(), error))?;
    }
    if !judgement.parsed && (setup.git_hooks_off || setup.monitor_off) {
        notice::warn("this line could not be read in full, so only a snapshot guards against it");
    } else if !judgement.parsed {
        notice::warn("this line could not be read in full, so it is left to the tripwire and the git hooks");
    }
    Ok(judgement)
}

/// Judges a line in each other repository that the tab works in. Unless that refuses it, `then` gets each judgement.
pub fn check_linked(
    project: &Project,
    own: Option<&Tab>,
    line: &str,
    setup: ShellSetup,
    then: fn(Judgement) -> Result<()>,
) -> Result<()> {
    let linked = own.and_then(|tab| LinkedTab::all(project, tab).ok()).unwrap_or_default();
    let judgements = linked.iter().map(|linked| check(&linked.project, Ok(Some(linked.tab.clone())), line, setup));
    judgements.collect::<Result<Vec<Judgement>>>()?.into_iter().try_for_each(then)
}

/// Tells whether a line is harmless in any repository, for a tab whose worktree is `own`. It reads only short, flat
/// lines, which need no safeguards against the parser.
pub fn is_plainly_harmless(line: &str, folder: &Path, own: Option<&Path>, setup: ShellSetup) -> bool {
    let is_harmless = |action: &Action| match action {
        Action::File { path, change: FileChange::Add, .. } => own.is_some_and(|own| path.starts_with(own)),
        other => other.is_harmless(),
    };
    let is_flat = !line.contains(['$', '`', '~', '(', '{', '\r', '\u{feff}']) && line.matches([';', '\n']).count() < 8;
    let read = || {
        let budget = Arc::new(Budget::default());
        let actions = follow(line, ShellState::new(folder, environment(), setup, budget.clone()), setup.syntax);
        budget.excess().is_none() && actions.iter().all(is_harmless)
    };
    line.len() <= 400 && is_flat && std::panic::catch_unwind(read).unwrap_or(false)
}

fn environment() -> BTreeMap<String, String> {
    std::env::vars_os().filter_map(|(key, value)| Some((key.into_string().ok()?, value.into_string().ok()?))).collect()
}

fn actions(
    line: &str,
    folder: &Path,
    variables: &BTreeMap<String, String>,
    setup: ShellSetup,
) -> Result<Vec<Action>, Excess> {
    limits::screen(line)?;
    let walk =
        |budget: Arc<Budget>| walk(line, ShellState::new(folder, variables.clone(), setup, budget), setup.syntax);
    // The first items of a long range show whether the line does anything of concern. If so, every item counts.
    let sampling = Arc::new(Budget::sampling());
    let actions = walk(sampling.clone())?;
    if sampling.has_sampled() && !actions.iter().all(Action::is_harmless) {
        return walk(Arc::default());
    }
    Ok(actions)
}

fn follow(script: &str, mut shell: ShellState, syntax: ShellSyntax) -> Vec<Action> {
    let mut actions = Vec::new();
    match syntax {
        ShellSyntax::Posix => drop(shell.script(script, &mut actions)),
        ShellSyntax::PowerShell => drop(shell.powershell(script, &mut actions)),
    }
    actions
}

fn walk(line: &str, shell: ShellState, syntax: ShellSyntax) -> Result<Vec<Action>, Excess> {
    let script = line.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let budget = shell.budget.clone();
    let (sender, receiver) = mpsc::channel::<Vec<Action>>();
    // The parser runs on a thread of its own, so that neither a panic nor a stall in it keeps the answer back.
    let thread = std::thread::Builder::new().stack_size(limits::stack_size(line));
    let worker = thread.spawn(move || sender.send(follow(&script, shell, syntax)));
    worker.map_err(|_| Excess::Memory)?;
    match receiver.recv_timeout(limits::patience(line)) {
        Ok(actions) => budget.excess().map_or(Ok(actions), Err),
        Err(RecvTimeoutError::Timeout) => Err(budget.excess().unwrap_or(Excess::Time)),
        Err(RecvTimeoutError::Disconnected) => Ok(vec![Action::Unparsed("the parser gave up".to_owned())]),
    }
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
