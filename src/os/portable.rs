//! The process table on Unix systems other than Linux and macOS, through sysinfo.

use std::sync::LazyLock;
use std::time::{Duration, UNIX_EPOCH};

use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

use super::details::inspect;
pub use super::details::{arguments, environment, folder};
use super::process::{Pid, Process, Realm};

/// Returns the host in which this process runs.
pub fn realm() -> &'static Realm {
    static REALM: LazyLock<Realm> = LazyLock::new(|| {
        let host: String = System::host_name().unwrap_or_default();
        // Start times are absolute here and tell boots apart, whereas the boot time moves with the clock.
        Realm { boot: host.clone(), host, pid_namespace: "none".to_owned(), time_namespace: String::new() }
    });
    &REALM
}

/// Reads a process's row, even a zombie's. Returns `None` if it cannot be seen.
pub fn find(pid: Pid) -> Option<Process> {
    let row = |process: &sysinfo::Process| Process {
        pid,
        parent: process.parent().map_or(0, sysinfo::Pid::as_u32),
        start: process.start_time(),
        name: process.name().to_string_lossy().into_owned(),
        forked: false,
        suspended: process.status() == ProcessStatus::Stop,
        ended: process.status() == ProcessStatus::Zombie,
    };
    // Another user's process has no start time, and so no identity.
    inspect(pid, ProcessRefreshKind::nothing(), row).filter(|process| process.start != 0)
}

/// How far off [`age`] may be.
pub const AGE_STEP: Duration = Duration::from_secs(1);

/// Returns how long ago a process with this start time began.
pub fn age(start: u64) -> Option<Duration> {
    (UNIX_EPOCH + Duration::from_secs(start)).elapsed().ok()
}

/// Lists the pids of all processes that can be seen.
pub fn pids() -> Vec<Pid> {
    let Ok(mut system) = System::new() else { return Vec::new() };
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, ProcessRefreshKind::nothing());
    system.processes().keys().map(|pid| pid.as_u32()).collect()
}

/// Always answers that the signal is not ignored, since that cannot be asked here without unsafe code.
pub fn ignores(_signal: i32) -> bool {
    false
}
