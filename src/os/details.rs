//! Another process's command line, folder and environment on systems without `/proc`, through sysinfo.

use std::ffi::OsString;
use std::path::PathBuf;

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use super::Pid;

/// Loads the `kind` details of one process and passes them to `read`. Returns `None` if the process cannot be seen.
pub fn inspect<T>(pid: Pid, kind: ProcessRefreshKind, read: impl FnOnce(&sysinfo::Process) -> T) -> Option<T> {
    let pid: sysinfo::Pid = sysinfo::Pid::from_u32(pid);
    let mut system: System = System::new().ok()?;
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, kind);
    system.process(pid).map(read)
}

/// Turns words into strings, replacing what is not Unicode.
pub fn texts(words: &[OsString]) -> Vec<String> {
    words.iter().map(|word| word.to_string_lossy().into_owned()).collect()
}

/// Returns a process's command line, or nothing if it cannot be read.
pub fn arguments(pid: Pid) -> Vec<String> {
    let kind: ProcessRefreshKind = ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always);
    inspect(pid, kind, |process| texts(process.cmd())).unwrap_or_default()
}

/// Returns a process's current folder, if it can be read.
pub fn folder(pid: Pid) -> Option<PathBuf> {
    inspect(pid, ProcessRefreshKind::nothing().with_cwd(UpdateKind::Always), |process| process.cwd().map(Into::into))?
}

/// Returns a process's environment as `NAME=value` strings, or nothing if it cannot be read.
pub fn environment(pid: Pid) -> Vec<String> {
    let kind: ProcessRefreshKind = ProcessRefreshKind::nothing().with_environ(UpdateKind::Always);
    inspect(pid, kind, |process| texts(process.environ())).unwrap_or_default()
}
