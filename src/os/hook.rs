//! What the guard's hooks need from the system, so that no signal or sandbox turns a refusal into a pass.

use std::process::{Command, ExitStatus};

use super::{Process, Signal, SignalEvent};

/// Whether coding agents hand their hooks' command lines to a POSIX shell.
pub const AGENTS_USE_SH: bool = cfg!(unix);

/// These methods act on a row that this process has read itself, so unlike a stored [`super::ProcessId`] it needs no
/// boot id.
impl Process {
    /// Tells whether this very process is still running.
    pub fn still_runs(&self) -> bool {
        Self::find(self.pid).is_some_and(|now| now.start == self.start)
    }

    /// Sends a signal, if this very process is still running.
    pub fn signal(&self, signal: Signal) {
        if self.still_runs() {
            super::send(&self.id(), signal);
        }
    }
}

/// Makes a write past `ulimit -f` an error. By default it ends the process.
pub fn survive_file_size_limit() {
    #[cfg(unix)]
    let _ = signal_hook::flag::register(signal_hook::consts::SIGXFSZ, std::sync::Arc::default());
}

/// Turns the signals that would end this process, as far as they can be caught, into an exit with `code`.
#[cfg(unix)]
pub fn exit_when_signalled(code: u8) {
    use signal_hook::consts::{SIGABRT, SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU};
    for signal in [SIGABRT, SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU] {
        let _ = signal_hook::flag::register_conditional_shutdown(signal, code.into(), std::sync::Arc::new(true.into()));
    }
}

/// Does nothing, as Windows has no such signals.
#[cfg(windows)]
pub fn exit_when_signalled(_code: u8) {}

/// Runs a command to its end, and passes on to it the signals that are meant for us.
pub fn run_in_front(command: &mut Command) -> std::io::Result<ExitStatus> {
    let mut child = command.spawn()?;
    let process = Process::find(child.id());
    super::listen(move |heard| match (heard, &process) {
        (SignalEvent::Stop, Some(process)) => process.signal(Signal::Terminate),
        (SignalEvent::Interrupt { signal, from_terminal: false }, Some(process)) => process.signal(signal),
        _ => {}
    })?;
    child.wait()
}
