//! The process table, read from `/proc`.
//!
//! sysinfo will not do here: its start times are whole seconds and move when the clock is set.

use std::fs;
use std::io::Read;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use super::process::{Pid, Process, Realm};

/// Whether `/proc` lists our own namespace's pids. It does not under `unshare --pid` without a fresh mount.
static PROC_IS_OURS: LazyLock<bool> = LazyLock::new(|| link("/proc/self") == std::process::id().to_string());

const PF_FORKNOEXEC: u64 = 0x40;

fn link(path: &str) -> String {
    fs::read_link(path).map(|target| target.to_string_lossy().into_owned()).unwrap_or_default()
}

fn read(path: &str) -> String {
    // These files show no size, so `fs::read` would ask for it in vain and then read in small pieces.
    let mut bytes = Vec::with_capacity(1024);
    let _ = fs::File::open(path).and_then(|file| file.take(u64::MAX).read_to_end(&mut bytes));
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Returns the host, boot and namespaces in which this process runs.
pub fn realm() -> &'static Realm {
    static REALM: LazyLock<Realm> = LazyLock::new(|| Realm {
        // Images share machine ids and laptops share names, so one host needs both.
        host: format!("{}/{}", rustix::system::uname().nodename().to_string_lossy(), read("/etc/machine-id").trim()),
        boot: read("/proc/sys/kernel/random/boot_id").trim().to_owned(),
        pid_namespace: if *PROC_IS_OURS { link("/proc/self/ns/pid") } else { String::new() },
        time_namespace: link("/proc/self/ns/time"),
    });
    &REALM
}

/// Reads a process's row, even a zombie's. Returns `None` if it cannot be seen.
pub fn find(pid: Pid) -> Option<Process> {
    if !*PROC_IS_OURS {
        return None;
    }
    // The name may itself hold spaces and brackets. Field numbers are in proc_pid_stat(5).
    let stat = read(&format!("/proc/{pid}/stat"));
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(')')?;
    let fields: Vec<&str> = rest.split_whitespace().collect();
    let field = |number: usize| fields.get(number - 3).copied();
    Some(Process {
        pid,
        parent: field(4)?.parse().ok()?,
        start: field(22)?.parse().ok()?,
        name: name.to_owned(),
        forked: field(9)?.parse::<u64>().ok()? & PF_FORKNOEXEC != 0,
        suspended: matches!(field(3)?, "T" | "t"),
        // A first thread that has exited shows as a zombie while the others run on.
        ended: matches!(field(3)?, "Z" | "X") && matches!(field(20)?, "0" | "1"),
    })
}

/// How far off [`age`] may be. The start time and the uptime are each rounded down to a hundredth of a second.
pub const AGE_STEP: Duration = Duration::from_millis(20);

/// Returns how long ago a process with this start time began.
pub fn age(start: u64) -> Option<Duration> {
    Some(super::clock::since_boot()?.saturating_sub(Duration::from_millis(start * 10)))
}

/// Lists the pids of all processes that can be seen.
pub fn pids() -> Vec<Pid> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// Returns a process's command line, or nothing if it cannot be read.
pub fn arguments(pid: Pid) -> Vec<String> {
    read(&format!("/proc/{pid}/cmdline")).split_terminator('\0').map(str::to_owned).collect()
}

/// Returns a process's current folder, if it can be read.
pub fn folder(pid: Pid) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/cwd")).ok()
}

/// Returns a process's environment as `NAME=value` strings, or nothing if it cannot be read.
pub fn environment(pid: Pid) -> Vec<String> {
    read(&format!("/proc/{pid}/environ")).split_terminator('\0').map(str::to_owned).collect()
}

/// Tells whether this process was started with the signal ignored.
pub fn ignores(signal: i32) -> bool {
    let status = read("/proc/self/status");
    let mask = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
}
