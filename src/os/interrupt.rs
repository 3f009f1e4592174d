//! Turns SIGINT, SIGHUP and SIGTERM into an error, so that work which holds git's locks can put them back.
//!
//! A signal is for the whole process, which may be an MCP server with several commands under way. Each of those is
//! cancelled or finishes by its own state. Their children cannot be told apart, so they are ended only if all are cancelled.

use std::process::Child;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};

use super::{Pid, Process, Signal, Termination};
use crate::util::error::{AtPath, Error, Result};
use crate::util::notice::{Level, Sink};

struct SignalState {
    listening: bool,
    /// The outermost calls of [`cancellable`] that are under way. With none, a signal ends the process at once.
    deferrals: Vec<Deferral>,
    /// How many [`Shield`]s are alive.
    shields: usize,
    last: Option<Termination>,
    received: usize,
    /// The children that belong to no command any more; see [`let_run`].
    spared: Vec<Pid>,
}

struct Deferral {
    thread: ThreadId,
    /// How many signals cancel nothing.
    tolerated: usize,
    sink: Sink,
}

fn state() -> MutexGuard<'static, SignalState> {
    static STATE: Mutex<SignalState> = Mutex::new(SignalState::IDLE);
    STATE.lock().unwrap_or_else(PoisonError::into_inner)
}

impl SignalState {
    const IDLE: Self =
        Self { listening: false, deferrals: Vec::new(), shields: 0, last: None, received: 0, spared: Vec::new() };

    fn own(&mut self) -> Option<&mut Deferral> {
        self.deferrals.iter_mut().find(|deferral| deferral.thread == thread::current().id())
    }

    /// A thread with no deferral, such as a helper or the one that hears signals, goes by the most tolerant.
    fn tolerated(&mut self) -> usize {
        let most = self.deferrals.iter().map(|deferral| deferral.tolerated).max().unwrap_or(0);
        self.own().map_or(most, |own| own.tolerated)
    }

    fn is_cancelled(&mut self) -> bool {
        self.received > self.tolerated() && self.shields == 0
    }

    fn check(&mut self) -> Result<()> {
        if self.is_cancelled() { Err(Error::refused("cancelled by a signal")) } else { Ok(()) }
    }

    fn tell(&self, text: &str) {
        self.deferrals.iter().for_each(|deferral| deferral.sink.send(Level::Progress, text));
    }
}

fn receive(signal: Termination) {
    // It stays locked to the end, so that no child of a step that must finish is among those ended here.
    let mut state = state();
    if state.deferrals.is_empty() {
        return signal.obey();
    }
    state.last = Some(signal);
    cancel_in(&mut state);
}

/// Cancels all work that is under way, as a signal would.
pub fn cancel() {
    cancel_in(&mut state());
}

fn cancel_in(state: &mut SignalState) {
    state.received += 1;
    if !state.is_cancelled() {
        return state.tell("finishing first");
    }
    // Our own supervisors end their trees, and must live to do it.
    let own = Process::find(std::process::id());
    let is_foreign = |process: &Process| own.as_ref().is_none_or(|own| own.name != process.name);
    let insists = state.received > state.tolerated() + 2;
    let children = Process::descendants(std::process::id(), is_foreign);
    for child in children.into_iter().filter(|child| !state.spared.contains(&child.pid)) {
        let end = if insists && is_foreign(&child) { Signal::Kill } else { Signal::Terminate };
        [end, Signal::Continue].into_iter().for_each(|signal| child.signal(signal));
    }
    state.tell("cancelling");
}

/// Ends this thread's deferral, after a panic too, or a server could never be signalled again.
struct Deferring;

impl Drop for Deferring {
    fn drop(&mut self) {
        let mut state = state();
        state.deferrals.retain(|deferral| deferral.thread != thread::current().id());
        if state.deferrals.is_empty() {
            state.received = 0;
        }
    }
}

/// Does `work`, during which a signal ends this process's children and makes [`check`] fail.
pub fn cancellable<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let _outermost = {
        let mut state = state();
        if !state.listening {
            Termination::catch(receive).at("catch", "signals".as_ref())?;
            state.listening = true;
        }
        state.own().is_none().then(|| {
            state.deferrals.push(Deferral { thread: thread::current().id(), tolerated: 0, sink: Sink::current() });
            Deferring
        })
    };
    // The failure of a child that we ended is not what went wrong.
    work().map_err(|error| {
        let mut state = state();
        state.check().err().filter(|_| state.tolerated() == 0).unwrap_or(error)
    })
}

/// Notes that this thread's work has taken effect. What is left of it stops only for a further signal.
pub fn finish() {
    let mut state = state();
    let tolerated = state.received.max(1);
    if let Some(own) = state.own() {
        own.tolerated = tolerated;
    }
}

/// Keeps signals from cancelling anything while it lives.
pub struct Shield(());

/// Starts steps that must all happen.
pub fn shield() -> Shield {
    state().shields += 1;
    Shield(())
}

/// Gives a last chance to cancel, and then starts steps that must all happen.
pub fn check_and_shield() -> Result<Shield> {
    let mut state = state();
    state.check()?;
    state.shields += 1;
    Ok(Shield(()))
}

impl Drop for Shield {
    fn drop(&mut self) {
        state().shields -= 1;
    }
}

/// Fails if a signal has cancelled this thread's work.
pub fn check() -> Result<()> {
    state().check()
}

/// Lets a supervisor outlive the command that started it. Cancelling a later command leaves it alone.
///
/// It is also reaped, or a process that lives on, as the MCP server does, would collect zombies.
pub fn let_run(mut supervisor: Child) {
    state().spared.push(supervisor.id());
    thread::spawn(move || {
        let _ = supervisor.wait();
        state().spared.retain(|pid| *pid != supervisor.id());
    });
}

/// Dies of a signal that was deferred, unless other work still defers it.
pub fn obey() {
    let state = state();
    state.last.filter(|_| state.deferrals.is_empty()).into_iter().for_each(Termination::obey);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_that_has_taken_effect_does_not_keep_other_work_from_being_cancelled() {
        let deferral = |thread: ThreadId, tolerated: usize| Deferral { thread, tolerated, sink: Sink::default() };
        let finishing = deferral(thread::spawn(|| ()).thread().id(), 1);
        let deferrals = vec![finishing, deferral(thread::current().id(), 0)];
        let mut state = SignalState { deferrals, received: 1, ..SignalState::IDLE };
        assert!(state.is_cancelled());
        // The thread that hears signals must spare the children, since some are those of the work that finishes.
        assert!(!thread::spawn(move || state.is_cancelled()).join().unwrap());
    }
}
