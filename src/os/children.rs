//! What supervising a process tree needs from Unix: groups, orphans, signals and terminals.

use std::fs::File;
use std::io::IsTerminal;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};

use rustix::process::{self, WaitOptions};
use rustix::{pty, termios};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGWINCH};
use signal_hook::iterator::exfiltrator::WithRawSiginfo;
use signal_hook::iterator::{Signals, SignalsInfo};

use super::{Pid, Process, Signal, SignalEvent, table};

/// Calls `tell` from another thread for each signal that a supervisor cares about. Signals that the caller ignores, as
/// under `nohup`, stay ignored.
pub fn listen(tell: impl Fn(SignalEvent) + Send + 'static) -> std::io::Result<()> {
    let optional = [SIGHUP, SIGINT, SIGQUIT].into_iter().filter(|signal| !table::ignores(*signal));
    let mut signals = SignalsInfo::<WithRawSiginfo>::new(optional.chain([SIGCHLD, SIGTERM, SIGWINCH]))?;
    std::thread::spawn(move || {
        for info in signals.forever() {
            // A positive code means that the kernel sent it, and not another process.
            let interrupt = |signal: Signal| SignalEvent::Interrupt { signal, from_terminal: info.si_code > 0 };
            tell(match info.si_signo {
                SIGCHLD => SignalEvent::Child,
                SIGWINCH => SignalEvent::Resize,
                SIGINT => interrupt(Signal::Interrupt),
                SIGQUIT => interrupt(Signal::Quit),
                _ => SignalEvent::Stop,
            });
        }
    });
    Ok(())
}

/// A signal that asks this process to end.
#[derive(Clone, Copy)]
pub struct Termination(i32);

impl Termination {
    /// Makes a hang-up, an interrupt or a termination call `tell` from another thread, instead of ending the process.
    /// Signals that the caller ignores stay ignored.
    pub fn catch(tell: impl Fn(Self) + Send + 'static) -> std::io::Result<()> {
        let mut signals =
            Signals::new([SIGHUP, SIGINT, SIGTERM].into_iter().filter(|signal| !table::ignores(*signal)))?;
        std::thread::spawn(move || signals.forever().map(Self).for_each(tell));
        Ok(())
    }

    /// Dies of this signal, so that the parent sees why.
    pub fn obey(self) {
        let _ = signal_hook::low_level::emulate_default_handler(self.0);
    }
}

/// Ends this process as Ctrl-C would. A shell goes on with a loop unless its command died of the Ctrl-C.
pub fn die_of_interrupt() {
    let _ = signal_hook::low_level::emulate_default_handler(SIGINT);
}

/// Tells whether a process was ended by Ctrl-C.
pub fn was_interrupted(status: ExitStatus) -> bool {
    status.signal() == Some(SIGINT)
}

/// Whether [`adopt_orphans`] works on this system.
pub const ADOPTS_ORPHANS: bool = cfg!(target_os = "linux");

/// Makes descendants that lose their parent ours, so that `setsid` and a double fork hide nothing.
pub fn adopt_orphans() -> std::io::Result<()> {
    #[cfg(target_os = "linux")]
    process::set_child_subreaper(Some(process::getpid()))?;
    Ok(())
}

/// Lists the descendants that are known to be ours other than by their parent. Unix has none.
pub fn adopted() -> Vec<Process> {
    Vec::new()
}

/// Starts a child whose status [`reap`] will return.
pub fn spawn_watched(command: &mut Command) -> std::io::Result<Pid> {
    command.spawn().map(|child| child.id())
}

/// Starts a child that outlives this process and its terminal, once it has called [`detach`].
pub fn spawn_apart(command: &mut Command) -> std::io::Result<Child> {
    command.spawn()
}

/// Starts a child that neither the terminal's signals reach, nor keeps a lock or pipe of our caller's open.
#[expect(unsafe_code, reason = "the standard library has no way to close what a child would inherit")]
pub fn spawn_unattached(command: &mut Command) -> std::io::Result<Child> {
    let let_go = || {
        close_fds::set_fds_cloexec(3, &[]);
        process::setsid().map(drop).map_err(std::io::Error::from)
    };
    // SAFETY: both calls are async-signal-safe, as their documentation says.
    unsafe { command.pre_exec(let_go) }.spawn()
}

/// Collects the children that have ended. Returns `wanted`'s status if it is among them.
pub fn reap(wanted: Pid) -> Option<ExitStatus> {
    let ended = std::iter::from_fn(|| process::wait(WaitOptions::NOHANG).ok().flatten());
    ended.fold(None, |found, (pid, status)| {
        found.or((pid.as_raw_nonzero().get() as Pid == wanted).then(|| ExitStatus::from_raw(status.as_raw())))
    })
}

/// Makes a command start in a process group of its own, unless there is a terminal. Then it stays in our group, the
/// only one that may read the keyboard.
pub fn give_own_group(command: &mut Command) {
    if File::open("/dev/tty").is_err() {
        command.process_group(0);
    }
}

/// Makes a command start in a new process group, which signals to ours do not reach. It must never read the terminal.
pub fn start_new_group(command: &mut Command) {
    command.process_group(0);
}

/// Leaves the caller's session, so that neither its hang-up nor its group's signals reach us.
pub fn detach() {
    let _ = process::setsid();
}

/// Lets other processes go first, before this one and those that it starts.
pub fn lower_priority() {
    let _ = process::nice(19);
}

/// Tells whether stdout and stderr go to the same place.
pub fn outputs_are_one() -> bool {
    let metadata = |fd: std::os::fd::BorrowedFd| File::from(fd.try_clone_to_owned().ok()?).metadata().ok();
    metadata(std::io::stdout().as_fd())
        .zip(metadata(std::io::stderr().as_fd()))
        .is_some_and(|(out, err)| super::same_file(&out, &err))
}

/// Opens a channel for a child's output that is bound for `target`, and returns our end and the child's. Where `target`
/// is a terminal the child gets one too, so that it keeps its colours and line buffering.
pub fn output_channel(target: &impl AsFd) -> std::io::Result<(File, OwnedFd)> {
    if !target.as_fd().is_terminal() {
        let (reader, writer) = std::io::pipe()?;
        return Ok((OwnedFd::from(reader).into(), writer.into()));
    }
    let master = pty::openpt(pty::OpenptFlags::RDWR | pty::OpenptFlags::NOCTTY)?;
    rustix::io::fcntl_setfd(&master, rustix::io::FdFlags::CLOEXEC)?;
    pty::grantpt(&master).and_then(|()| pty::unlockpt(&master))?;
    let flags = rustix::fs::OFlags::RDWR | rustix::fs::OFlags::NOCTTY | rustix::fs::OFlags::CLOEXEC;
    let slave = rustix::fs::open(pty::ptsname(&master, Vec::new())?, flags, rustix::fs::Mode::empty())?;
    // The real terminal does the output processing.
    let mut modes = termios::tcgetattr(&slave)?;
    modes.output_modes.remove(termios::OutputModes::OPOST);
    termios::tcsetattr(&slave, termios::OptionalActions::Now, &modes)?;
    let master = File::from(master);
    copy_size(target, &master);
    Ok((master, slave))
}

/// Gives `to` the window size of `from`. It does nothing unless both are terminals.
pub fn copy_size(from: &impl AsFd, to: &File) {
    let _ = termios::tcgetwinsize(from).and_then(|size| termios::tcsetwinsize(to, size));
}
