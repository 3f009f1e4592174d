//! The process table on systems without `/proc`, through sysinfo.

use std::path::PathBuf;
use std::sync::LazyLock;

use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use super::process::{Pid, Process, Realm};

pub fn realm() -> &'static Realm {
    static REALM: LazyLock<Realm> = LazyLock::new(|| {
        let host: String = System::host_name().unwrap_or_default();
        // Start times are absolute here and tell boots apart, whereas the boot time moves with the clock.
        Realm { boot: host.clone(), host, pid_namespace: "none".to_owned(), time_namespace: String::new() }
    });
    &REALM
}

fn inspect<T>(pid: Pid, kind: ProcessRefreshKind, read: impl FnOnce(&sysinfo::Process) -> T) -> Option<T> {
    let pid: sysinfo::Pid = sysinfo::Pid::from_u32(pid);
    let mut system: System = System::new().ok()?;
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, kind);
    system.process(pid).map(read)
}

pub fn find(pid: Pid) -> Option<Process> {
    let row = |process: &sysinfo::Process| Process {
        pid,
        parent: process.parent().map_or(0, sysinfo::Pid::as_u32),
        start: process.start_time(),
        name: process.name().to_string_lossy().into_owned(),
        forked: false,
        ended: process.status() == ProcessStatus::Zombie,
    };
    // Another user's process has no start time, and so no identity.
    inspect(pid, ProcessRefreshKind::nothing(), row).filter(|process| process.start != 0)
}

pub fn pids() -> Vec<Pid> {
    let Ok(mut system) = System::new() else { return Vec::new() };
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, ProcessRefreshKind::nothing());
    system.processes().keys().map(|pid| pid.as_u32()).collect()
}

pub fn arguments(pid: Pid) -> Vec<String> {
    let words = |process: &sysinfo::Process| process.cmd().iter().map(|word| word.to_string_lossy().into()).collect();
    inspect(pid, ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always), words).unwrap_or_default()
}

pub fn folder(pid: Pid) -> Option<PathBuf> {
    inspect(pid, ProcessRefreshKind::nothing().with_cwd(UpdateKind::Always), |process| process.cwd().map(Into::into))?
}

pub fn environment(pid: Pid) -> Vec<String> {
    let pairs =
        |process: &sysinfo::Process| process.environ().iter().map(|pair| pair.to_string_lossy().into()).collect();
    inspect(pid, ProcessRefreshKind::nothing().with_environ(UpdateKind::Always), pairs).unwrap_or_default()
}

/// Cannot be asked without unsafe code here.
pub fn ignores(_signal: i32) -> bool {
    false
}
