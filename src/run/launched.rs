//! Keeps a tab's folder from being deleted under a running agent, when someone else ends the tab.
//!
//! What `tabs enter -- CMD` has started is ended with the tab. Any other agent gets no signal, and stops the `leave`.

use std::time::{Duration, Instant};

use super::background::SUPERVISE;
use super::{MARK, stray, tab_mark, tree};
use crate::os::{Liveness, Process, ProcessId};
use crate::project::Project;
use crate::tab::owner::{self, ProcessKind};
use crate::tab::{self, Tab};
use crate::util::error::{Error, Kind, Result};

/// Tells whether this command comes from the tab's own session. A sandbox hides the processes above it.
fn is_from_inside(project: &Project, tab: &Tab) -> bool {
    tab.is_in(project.conversation.as_ref())
        || tab.worker().is_some_and(|worker| match worker.liveness() {
            Liveness::Unknown(_) => std::env::var(MARK).is_ok_and(|mark| mark == tab_mark(tab)),
            _ => {
                is_above(worker)
                    && (tab.host() != Some(worker) || project.conversation.is_none() || tab.is_run_by(worker))
            }
        })
}

fn is_above(process: &ProcessId) -> bool {
    process.is_ancestor() || ProcessId::own().as_ref() == Some(process)
}

fn family(process: &Process) -> Vec<Process> {
    [vec![process.clone()], Process::descendants(process.pid, |_| true)].concat()
}

/// Lists the processes that must end before the tab can, and fails if there is an agent that may not be ended. `force`
/// overrides what is only a sign of one.
pub fn to_end(project: &Project, tab: &Tab, force: bool) -> Result<Vec<Process>> {
    if tab.main.is_some() || tab.liveness().is_dead() || is_from_inside(project, tab) {
        return Ok(Vec::new());
    }
    let id = &tab.id;
    let refusal = |what: String, next: &str| Error::refused(format!("tab {id} is in use: {what}")).hint(next);
    let or_force = format!("or end the tab anyway: tabs --tab {id} leave --force");
    let mut launched = Vec::new();
    for runner in tab.owner.iter().chain(&tab.agent).filter(|runner| !is_above(runner)) {
        let is_recorded = tab.launched.as_ref() == Some(runner);
        let process = match runner.liveness() {
            Liveness::Unknown(doubt) if is_recorded && !force => {
                let message = format!("{} cannot be ended from here: {doubt}", tab.describe());
                return Err(Error::new(Kind::Undecided, message).hint(tab::evict_hint(id)));
            }
            liveness => Process::find(runner.pid).filter(|_| liveness == Liveness::Alive),
        };
        let Some(process) = process else { continue };
        // An agent that was started in such a shell has the mark too, and so has what an earlier release started.
        if is_recorded || process.variable(MARK) == Some(tab_mark(tab)) {
            if let Some(editor) = family(&process).iter().find(|it| !force && stray::may_have_unsaved_work(it)) {
                let what = format!("{} may have unsaved work", editor.describe());
                return Err(refusal(what, &format!("close it, {or_force}")));
            }
            launched.push(process);
        } else if !tab.keeps_worktree && works_in(project, tab, &process) {
            let what = format!("{} runs in its folder, and was not started by tabs", process.describe());
            return Err(refusal(what, "end that first, or have it run: tabs leave"));
        }
    }
    let ends = |process: &ProcessId| launched.iter().any(|it| it.id() == *process);
    let outlasts = tab.host().or(tab.worker()).filter(|it| it.liveness() == Liveness::Alive && !ends(it));
    if let Some(agent) = outlasts.filter(|_| !force && tab.is_busy(&project.state)) {
        let what = format!("its agent ({agent}) is in the middle of a turn");
        return Err(refusal(what, &format!("let it finish, {or_force}")));
    }
    Ok(launched)
}

/// Tells whether an owner is an agent that stands in the tab's folders, or whose commands do. A program that `tabs`
/// does not know may be an agent too. A person's shell only needs a `cd` afterwards.
fn works_in(project: &Project, tab: &Tab, process: &Process) -> bool {
    let is_inside = |it: &Process| it.folder().is_some_and(|folder| tab.holds(project, &folder));
    match owner::kind_of(process) {
        ProcessKind::Agent(_) => family(process).iter().any(is_inside),
        ProcessKind::InteractiveShell | ProcessKind::Server => false,
        _ => is_inside(process),
    }
}

/// Ends the processes that [`to_end`] has listed, with what they have started. What others rely on is spared.
pub fn end(project: &Project, tab: &Tab, launched: &[Process], grace: Duration) -> Result<()> {
    if launched.is_empty() {
        return Ok(());
    }
    let others: Vec<Tab> = Tab::all(project)?.into_iter().filter(|other| other.id != tab.id).collect();
    let is_root = |process: &Process| launched.iter().any(|it| (it.pid, it.start) == (process.pid, process.start));
    let is_spared = |process: &Process| {
        !is_root(process)
            && (stray::is_shared_server(process)
                || process.arguments().get(1).is_some_and(|word| word == SUPERVISE)
                || others.iter().any(|other| other.is_run_by(&process.id())))
    };
    // What an agent starts as it shuts down, such as its last hook, has until the agent has ended.
    let (first, start) = (tree::family(is_root, is_spared), Instant::now());
    first.iter().for_each(tree::ask_to_end);
    while start.elapsed() < grace && launched.iter().any(|agent| !agent.id().liveness().is_dead()) {
        std::thread::sleep(Duration::from_millis(10));
    }
    let is_left = |process: &Process| first.iter().any(|it| (it.pid, it.start) == (process.pid, process.start));
    tree::end(grace.saturating_sub(start.elapsed()), || tree::family(is_left, is_spared)).map(drop)
}
