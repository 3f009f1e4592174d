//! Starting and collecting children, and the streams that they get.

#![expect(unsafe_code, reason = "Win32 calls")]

use std::fs::File;
use std::io::{IsTerminal, Result, stderr, stdin, stdout};
use std::os::windows::io::{AsRawHandle, IntoRawHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::sync::{Mutex, PoisonError};

use windows_sys::Win32::Foundation::{
    CloseHandle, CompareObjectHandles, HANDLE, HANDLE_FLAG_INHERIT, SetHandleInformation,
};
use windows_sys::Win32::System::Console::{STD_ERROR_HANDLE, SetStdHandle};
use windows_sys::Win32::System::Threading::{CREATE_BREAKAWAY_FROM_JOB, CREATE_NEW_PROCESS_GROUP, CREATE_NO_WINDOW};

use crate::os::{Pid, SignalEvent};

static ENDED: Mutex<Vec<(Pid, ExitStatus)>> = Mutex::new(Vec::new());

/// Starts a child whose status [`reap`] will return.
pub fn spawn_watched(command: &mut Command) -> Result<Pid> {
    let mut child: Child = command.spawn()?;
    let pid: Pid = child.id();
    std::thread::spawn(move || {
        let status: Option<(Pid, ExitStatus)> = child.wait().ok().map(|status| (pid, status));
        ENDED.lock().unwrap_or_else(PoisonError::into_inner).extend(status);
        super::signals::announce(SignalEvent::Child);
        // Left open, so that the pid goes to no other process before the status has been collected.
        std::mem::forget(child);
    });
    Ok(pid)
}

/// Returns the status of a child from [`spawn_watched`], once it has ended.
pub fn reap(wanted: Pid) -> Option<ExitStatus> {
    let ended = ENDED.lock().unwrap_or_else(PoisonError::into_inner);
    ended.iter().find(|(pid, _)| *pid == wanted).map(|(_, status)| *status)
}

/// Keeps our standard streams from being inherited. A child inherits every inheritable handle, whatever its own streams
/// are, and whoever reads ours would wait for it.
fn withhold_streams() {
    for stream in [stdin().as_raw_handle(), stdout().as_raw_handle(), stderr().as_raw_handle()] {
        // SAFETY: this only changes a flag, and fails on a stream that is closed.
        unsafe { SetHandleInformation(stream, HANDLE_FLAG_INHERIT, 0) };
    }
}

/// Keeps our streams from the child. It stays in our group, since a group of its own would make it deaf to Ctrl-C.
pub fn give_own_group(_command: &mut Command) {
    withhold_streams();
}

/// Makes a command start in a new process group, which our Ctrl-C does not reach.
pub fn start_new_group(command: &mut Command) {
    command.creation_flags(CREATE_NEW_PROCESS_GROUP);
}

/// Starts a child on a hidden console of its own, and outside the caller's job where that job allows it.
pub fn spawn_apart(command: &mut Command) -> Result<Child> {
    withhold_streams();
    let outside: Result<Child> = command.creation_flags(CREATE_NO_WINDOW | CREATE_BREAKAWAY_FROM_JOB).spawn();
    outside.or_else(|_| command.creation_flags(CREATE_NO_WINDOW).spawn())
}

pub use spawn_apart as spawn_unattached;

/// Does nothing, as [`spawn_apart`] has already detached this process.
pub fn detach() {}

/// Lets other processes go first, before this one and those that it starts.
pub fn lower_priority() {
    use windows_sys::Win32::System::Threading::{GetCurrentProcess, IDLE_PRIORITY_CLASS, SetPriorityClass};
    // SAFETY: a process's handle to itself is always valid.
    unsafe { SetPriorityClass(GetCurrentProcess(), IDLE_PRIORITY_CLASS) };
}

/// Tells whether stdout and stderr go to the same place.
pub fn outputs_are_one() -> bool {
    // SAFETY: this only compares, and fails on a stream that is closed.
    let same: bool = unsafe { CompareObjectHandles(stdout().as_raw_handle(), stderr().as_raw_handle()) != 0 };
    same || stdout().is_terminal() && stderr().is_terminal()
}

/// Opens a pipe for a child's output, and returns our end and the child's.
pub fn output_channel<T>(_target: &T) -> Result<(File, OwnedHandle)> {
    let (reader, writer) = std::io::pipe()?;
    Ok((OwnedHandle::from(reader).into(), writer.into()))
}

/// Does nothing, as a pipe has no window size.
pub fn copy_size<T>(_from: &T, _to: &File) {}

/// Returns the width of the terminal in columns, or `None` unless stdout is one.
pub fn terminal_width() -> Option<usize> {
    let size: Option<(u16, u16)> = stdout().is_terminal().then(ratatui::crossterm::terminal::size)?.ok();
    size.map(|(columns, _)| columns.into()).filter(|width| *width > 0)
}

/// Points stderr at the null device, so that whoever reads it no longer waits for this process.
pub fn close_stderr() {
    let (Ok(null), old): (Result<File>, HANDLE) = (File::create(super::NULL_DEVICE), stderr().as_raw_handle()) else {
        return;
    };
    // SAFETY: Rust looks the stream up anew for each write, so nothing uses the old handle once it is replaced.
    unsafe {
        if SetStdHandle(STD_ERROR_HANDLE, null.into_raw_handle()) != 0 && old != stdout().as_raw_handle() {
            CloseHandle(old);
        }
    }
}
