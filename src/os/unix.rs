//! Permissions, links, signals and `exec` on Unix.

use std::ffi::OsStr;
use std::fs::{Metadata, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::Command;

use rustix::io::Errno;
use rustix::process;

use super::{Pid, Signal};

pub const NULL_DEVICE: &str = "/dev/null";

pub fn path_from_bytes(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

pub fn path_bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

pub fn is_executable(metadata: &Metadata) -> bool {
    metadata.is_file() && metadata.mode() & 0o100 != 0
}

pub fn is_private(metadata: &Metadata) -> bool {
    metadata.is_file() && metadata.mode() & 0o077 == 0
}

/// Leaves only the owner's permissions.
pub fn make_private(path: &Path) -> std::io::Result<()> {
    std::fs::set_permissions(path, Permissions::from_mode(path.metadata()?.mode() & 0o700))
}

/// Lets the umask decide, where tempfile would make a private file.
pub fn use_default_permissions(builder: &mut tempfile::Builder, executable: bool) {
    builder.permissions(Permissions::from_mode(if executable { 0o777 } else { 0o666 }));
}

pub fn symlink(target: &Path, link: &Path) -> std::io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

pub fn same_file(one: &Metadata, other: &Metadata) -> bool {
    (one.dev(), one.ino()) == (other.dev(), other.ino())
}

/// Changes whenever a file is written or replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp([i64; 4]);

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        Self([metadata.ino() as i64, metadata.size() as i64, metadata.ctime(), metadata.ctime_nsec()])
    }
}

fn native(pid: Pid) -> Option<process::Pid> {
    process::Pid::from_raw(i32::try_from(pid).ok()?)
}

/// True only if the kernel says that no such process exists.
pub fn is_gone(pid: Pid) -> bool {
    native(pid).is_none_or(|pid| process::test_kill_process(pid) == Err(Errno::SRCH))
}

/// Ends this process with no clean-up at all.
pub fn die() -> ! {
    let _ = process::kill_process(process::getpid(), process::Signal::KILL);
    std::process::abort()
}

/// Becomes `command`, keeping this process's identity. Returns only on failure.
pub fn replace_with(command: &mut Command) -> std::io::Error {
    command.exec()
}

/// `None` unless stdout is a terminal.
pub fn terminal_width() -> Option<usize> {
    rustix::termios::tcgetwinsize(std::io::stdout()).ok().map(|size| size.ws_col.into()).filter(|width| *width > 0)
}

pub(super) fn send(pid: Pid, signal: Signal) {
    let signal: process::Signal = match signal {
        Signal::Terminate => process::Signal::TERM,
        Signal::Interrupt => process::Signal::INT,
        Signal::Quit => process::Signal::QUIT,
        Signal::Continue => process::Signal::CONT,
        Signal::Pipe => process::Signal::PIPE,
        Signal::Kill => process::Signal::KILL,
    };
    // The callers watch for the process to end, which is the only answer that counts.
    let _ = native(pid).map(|pid| process::kill_process(pid, signal));
}

pub fn close_stderr() {
    let _ = std::fs::File::create(NULL_DEVICE).map(rustix::stdio::dup2_stderr);
}

/// As a shell reports it: 128 plus the number of a signal that ended the process.
pub fn exit_code(status: std::process::ExitStatus) -> u8 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8
}
