//! Turns SIGINT, SIGHUP and SIGTERM into an error, so that work which holds git's locks can put them back.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{Process, Signal, Termination};
use crate::util::error::{AtPath, Error, Result};
use crate::util::notice;

struct SignalState {
    listening: bool,
    /// How many calls of [`cancellable`] are under way. With none, a signal ends the process at once.
    deferrals: usize,
    /// How many [`Shield`]s are alive.
    shields: usize,
    last: Option<Termination>,
    received: usize,
    /// How many signals cancel nothing.
    tolerated: usize,
}

fn state() -> MutexGuard<'static, SignalState> {
    static STATE: Mutex<SignalState> =
        Mutex::new(SignalState { listening: false, deferrals: 0, shields: 0, last: None, received: 0, tolerated: 0 });
    STATE.lock().unwrap_or_else(PoisonError::into_inner)
}

impl SignalState {
    fn is_cancelled(&self) -> bool {
        self.received > self.tolerated && self.shields == 0
    }

    fn check(&self) -> Result<()> {
        if self.is_cancelled() { Err(Error::refused("cancelled by a signal")) } else { Ok(()) }
    }
}

fn receive(signal: Termination) {
    // It stays locked to the end, so that no child of a step that must finish is among those ended here.
    let mut state = state();
    if state.deferrals == 0 {
        return signal.obey();
    }
    (state.last, state.received) = (Some(signal), state.received + 1);
    if !state.is_cancelled() {
        return notice::progress("finishing first");
    }
    // Our own supervisors end their trees, and must live to do it.
    let own = Process::find(std::process::id());
    let is_foreign = |process: &Process| own.as_ref().is_none_or(|own| own.name != process.name);
    let insists = state.received > state.tolerated + 2;
    for child in Process::descendants(std::process::id(), is_foreign) {
        let end = if insists && is_foreign(&child) { Signal::Kill } else { Signal::Terminate };
        [end, Signal::Continue].into_iter().for_each(|signal| child.signal(signal));
    }
    notice::progress("cancelling");
}

/// During `work`, a signal ends this process's children and makes [`check`] fail.
pub fn cancellable<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    {
        let mut state = state();
        if !state.listening {
            Termination::catch(receive).at("catch", "signals".as_ref())?;
        }
        (state.listening, state.deferrals) = (true, state.deferrals + 1);
    }
    let result = work();
    let mut state = state();
    state.deferrals -= 1;
    // The failure of a child that we ended is not what went wrong.
    let result = result.map_err(|error| state.check().err().filter(|_| state.tolerated == 0).unwrap_or(error));
    if state.deferrals == 0 {
        (state.received, state.tolerated) = (0, 0);
    }
    result
}

/// The work has taken effect. What is left of it stops only for a further signal.
pub fn finish() {
    let mut state = state();
    state.tolerated = state.received.max(1);
}

/// While it lives, no signal cancels anything.
pub struct Shield(());

pub fn shield() -> Shield {
    state().shields += 1;
    Shield(())
}

/// The last chance to cancel, and the start of steps that must all happen.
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

pub fn check() -> Result<()> {
    state().check()
}

/// Dies of a signal that was deferred, unless other work still defers it.
pub fn obey() {
    let state = state();
    state.last.filter(|_| state.deferrals == 0).into_iter().for_each(Termination::obey);
}
