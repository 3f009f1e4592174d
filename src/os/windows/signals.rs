//! What stands in for signals: console events, a stop event for each supervisor, and ending a process.

#![expect(unsafe_code, reason = "Win32 calls")]

use std::ffi::c_void;
use std::io::{Error, Result};
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::process::ExitStatus;
use std::ptr::{null, null_mut};
use std::sync::{Mutex, PoisonError};

use windows_sys::Win32::Foundation::{ERROR_INVALID_PARAMETER, STATUS_CONTROL_C_EXIT, WAIT_OBJECT_0};
use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, CTRL_C_EVENT, SetConsoleCtrlHandler};
use windows_sys::Win32::System::LibraryLoader::{GetModuleHandleW, GetProcAddress};
use windows_sys::Win32::System::Threading::{
    CreateEventW, CreateRemoteThread, EVENT_MODIFY_STATE, GetCurrentProcess, INFINITE, IsWow64Process, OpenEventW,
    PROCESS_CREATE_THREAD, PROCESS_QUERY_INFORMATION, PROCESS_TERMINATE, PROCESS_VM_OPERATION, PROCESS_VM_READ,
    PROCESS_VM_WRITE, SetEvent, TerminateProcess, WaitForSingleObject,
};
use windows_sys::core::{BOOL, s, w};

use super::handle::{Opened, check, object_name, own};
use crate::os::{Pid, ProcessId, Signal, SignalEvent};

/// The exit codes that a shell shows for SIGTERM and SIGKILL, and that of a git that gave up.
const TERMINATED: u32 = 143;
const KILLED: u32 = 137;
const GIT_DIED: u32 = 128;

type SignalHandler = Box<dyn Fn(SignalEvent) + Send>;
static LISTENER: Mutex<Option<SignalHandler>> = Mutex::new(None);

/// Passes an event to the callback that [`listen`] was given, if any.
pub(super) fn announce(heard: SignalEvent) {
    if let Some(tell) = LISTENER.lock().unwrap_or_else(PoisonError::into_inner).as_ref() {
        tell(heard);
    }
}

extern "system" fn on_console_event(event: u32) -> BOOL {
    match event {
        CTRL_C_EVENT => announce(SignalEvent::Interrupt { signal: Signal::Interrupt, from_terminal: true }),
        CTRL_BREAK_EVENT => announce(SignalEvent::Interrupt { signal: Signal::Quit, from_terminal: true }),
        _ => {
            announce(SignalEvent::Stop);
            // The console is closing, and Windows ends this process as soon as the handler returns.
            std::thread::sleep(std::time::Duration::from_secs(5));
        }
    }
    1
}

/// Keeps Ctrl-C from ending this process. Its children still get theirs from the console.
pub(super) fn catch_console_events() -> Result<()> {
    // SAFETY: the handler is a plain function, which may run on any thread.
    check(unsafe { SetConsoleCtrlHandler(Some(on_console_event), 1) })
}

/// Calls `tell` from another thread for each console event, request to stop, or end of a watched child.
pub fn listen(tell: impl Fn(SignalEvent) + Send + 'static) -> Result<()> {
    *LISTENER.lock().unwrap_or_else(PoisonError::into_inner) = Some(Box::new(tell));
    let name: Vec<u16> = object_name("stop", std::process::id(), Opened::new(std::process::id(), 0)?.start()?);
    // SAFETY: the name ends in NUL, and the call returns null or a new handle.
    let event: OwnedHandle = unsafe { own(CreateEventW(null(), 0, 0, name.as_ptr())) }?;
    std::thread::spawn(move || {
        // SAFETY: this thread owns the handle.
        while unsafe { WaitForSingleObject(event.as_raw_handle(), INFINITE) } == WAIT_OBJECT_0 {
            announce(SignalEvent::Stop);
        }
    });
    catch_console_events()
}

/// A console event or stop request that asks this process to end.
#[derive(Clone, Copy)]
pub struct Termination {
    interrupt: bool,
}

impl Termination {
    /// Makes such requests call `tell` from another thread, instead of ending the process.
    pub fn catch(tell: impl Fn(Self) + Send + 'static) -> Result<()> {
        listen(move |heard| match heard {
            SignalEvent::Interrupt { .. } => tell(Self { interrupt: true }),
            SignalEvent::Stop => tell(Self { interrupt: false }),
            SignalEvent::Child | SignalEvent::Resize => {}
        })
    }

    /// Exits with the code that shows the parent why.
    pub fn obey(self) {
        std::process::exit(if self.interrupt { STATUS_CONTROL_C_EXIT } else { TERMINATED as i32 })
    }
}

/// Does what comes nearest to sending a signal. Only a supervisor can be asked to end, and only git gets to clean up.
/// Any other process ends at once.
pub(in crate::os) fn send(target: &ProcessId, signal: Signal) {
    // The callers watch for the process to end, which is the only answer that counts.
    let _ = match signal {
        Signal::Continue | Signal::Pipe => Ok(()),
        Signal::Kill => terminate(target, KILLED),
        Signal::Terminate | Signal::Interrupt | Signal::Quit if target.name == "git" => {
            make_exit(target, GIT_DIED).or_else(|_| terminate(target, GIT_DIED))
        }
        Signal::Terminate | Signal::Interrupt | Signal::Quit => {
            ask_to_stop(target).or_else(|_| terminate(target, TERMINATED))
        }
    };
}

/// Opens this very process, and fails if its pid was reused. While it is open, its pid goes to no other.
fn open(target: &ProcessId, rights: u32) -> Result<Opened> {
    let process: Opened = Opened::new(target.pid, rights)?;
    if process.start()? == target.start { Ok(process) } else { Err(Error::other("its pid was reused")) }
}

fn ask_to_stop(target: &ProcessId) -> Result<()> {
    let name: Vec<u16> = object_name("stop", target.pid, target.start);
    // SAFETY: the name ends in NUL, and the event is open while it is set.
    unsafe { check(SetEvent(own(OpenEventW(EVENT_MODIFY_STATE, 0, name.as_ptr()))?.as_raw_handle())) }
}

fn terminate(target: &ProcessId, code: u32) -> Result<()> {
    let process: Opened = open(target, PROCESS_TERMINATE)?;
    // SAFETY: the handle is open.
    check(unsafe { TerminateProcess(process.raw(), code) })
}

/// Has the process call `ExitProcess`, so that its exit handlers remove its lock files.
/// Git for Windows' own `kill` does the same.
fn make_exit(target: &ProcessId, code: u32) -> Result<()> {
    type Start = unsafe extern "system" fn(*mut c_void) -> u32;
    let memory: u32 = PROCESS_VM_OPERATION | PROCESS_VM_READ | PROCESS_VM_WRITE;
    let process: Opened = open(target, PROCESS_CREATE_THREAD | PROCESS_QUERY_INFORMATION | memory)?;
    let [mut theirs, mut ours]: [BOOL; 2] = [0; 2];
    // SAFETY: the handles are open and the names end in NUL. Every process of one architecture has kernel32 at
    // the same address, and `ExitProcess` takes one integer, as a thread's start does.
    unsafe {
        check(IsWow64Process(process.raw(), &mut theirs)).and(check(IsWow64Process(GetCurrentProcess(), &mut ours)))?;
        if theirs != ours {
            return Err(Error::other("it has another architecture"));
        }
        let exit =
            GetProcAddress(GetModuleHandleW(w!("kernel32")), s!("ExitProcess")).ok_or_else(Error::last_os_error)?;
        let start: Start = std::mem::transmute::<unsafe extern "system" fn() -> isize, Start>(exit);
        own(CreateRemoteThread(process.raw(), null(), 0, Some(start), code as usize as _, 0, null_mut())).map(drop)
    }
}

/// Tells whether Windows says that no such process exists. Any other answer counts as false.
pub fn is_gone(pid: Pid) -> bool {
    Opened::new(pid, 0).is_err_and(|error| error.raw_os_error() == Some(ERROR_INVALID_PARAMETER as i32))
}

/// Ends this process with no clean-up at all.
pub fn die() -> ! {
    // SAFETY: this process's own handle is always valid.
    unsafe { TerminateProcess(GetCurrentProcess(), KILLED) };
    std::process::abort()
}

/// Exits with the code of a process that Ctrl-C ended.
pub fn die_of_interrupt() {
    std::process::exit(STATUS_CONTROL_C_EXIT)
}

/// Tells whether a process was ended by Ctrl-C.
pub fn was_interrupted(status: ExitStatus) -> bool {
    status.code() == Some(STATUS_CONTROL_C_EXIT)
}

/// Returns an exit code as a shell reports it. Exit codes have 32 bits here, and a failure such as 256 must not be cut
/// down to success.
pub fn exit_code(status: ExitStatus) -> u8 {
    if was_interrupted(status) { 130 } else { status.code().and_then(|code| code.try_into().ok()).unwrap_or(1) }
}

/// Returns the id of a process's group, which Windows does not tell.
pub fn group_of(_pid: Pid) -> Option<Pid> {
    None
}
