//! The process table on Windows.
//!
//! sysinfo will not do for identity: its start times are whole seconds, and pids are reused within one.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::{Duration, UNIX_EPOCH};

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};
use windows_sys::Win32::System::ProcessStatus::EnumProcesses;

use super::details;
use super::process::{Pid, Process, Realm};
use super::windows::handle::{Opened, check};

/// Returns the host in which this process runs.
pub fn realm() -> &'static Realm {
    static REALM: LazyLock<Realm> = LazyLock::new(|| {
        let host: String = System::host_name().unwrap_or_default();
        // Start times are absolute here and tell boots apart, whereas the boot time moves with the clock.
        Realm { boot: host.clone(), host, pid_namespace: "none".to_owned(), time_namespace: String::new() }
    });
    &REALM
}

/// Returns what the clock read when this boot began. Should that ever move, one boot passes for two, never two for one.
#[expect(unsafe_code, reason = "an NT call")]
pub fn boot_time() -> Option<i64> {
    #[link(name = "ntdll", kind = "raw-dylib")]
    unsafe extern "system" {
        fn NtQuerySystemInformation(class: i32, info: *mut [i64; 6], size: u32, written: *mut u32) -> i32;
    }
    const TIME_OF_DAY: i32 = 3;
    let mut info: [i64; 6] = [0; 6];
    // SAFETY: `info` has the 48 bytes of a `SYSTEM_TIMEOFDAY_INFORMATION`.
    let status: i32 = unsafe { NtQuerySystemInformation(TIME_OF_DAY, &mut info, 48, std::ptr::null_mut()) };
    let [boot, _, _, _, changes_of_the_clock, _] = info;
    (status >= 0).then(|| boot.wrapping_sub(changes_of_the_clock))
}

/// Reads a process's row, even an ended one's. Returns `None` if it cannot be opened.
pub fn find(pid: Pid) -> Option<Process> {
    let process: Opened = Opened::new(pid, 0).ok()?;
    let (start, program): (u64, PathBuf) = (process.start().ok()?, process.program().unwrap_or_default());
    // An orphan goes on naming its parent's pid, whoever has that now.
    let parent: Option<(Pid, Opened)> = process.creator().and_then(|pid| Some((pid, Opened::new(pid, 0).ok()?)));
    let parent: Option<(Pid, Opened)> = parent.filter(|(_, parent)| parent.start().is_ok_and(|born| born <= start));
    // Git Bash forks by starting its own program again.
    let is_copy: bool = parent.as_ref().is_some_and(|(_, parent)| parent.program().as_ref() == Some(&program));
    Some(Process {
        pid,
        parent: parent.map_or(0, |(pid, _)| pid),
        start,
        name: plain_name(&program),
        forked: is_copy && program.with_file_name("msys-2.0.dll").exists(),
        suspended: false,
        ended: process.has_ended(),
    })
}

/// How far off [`age`] may be. Start times are taken from the coarse clock, which ticks 64 times a second.
pub const AGE_STEP: Duration = Duration::from_millis(20);

/// Returns how long ago a process began. `start` counts tenths of a microsecond since 1601.
pub fn age(start: u64) -> Option<Duration> {
    const MICROS_BEFORE_1970: u64 = 11_644_473_600_000_000;
    (UNIX_EPOCH + Duration::from_micros((start / 10).checked_sub(MICROS_BEFORE_1970)?)).elapsed().ok()
}

/// Shortens a program's path to its name, so that `C:\Git\cmd\Git.EXE` gives `git`.
fn plain_name(program: &Path) -> String {
    let name: String = crate::os::files::name_of(program).to_lowercase();
    name.strip_suffix(".exe").unwrap_or(&name).to_owned()
}

/// Lists the pids of all processes.
#[expect(unsafe_code, reason = "a Win32 call")]
pub fn pids() -> Vec<Pid> {
    let (mut pids, mut bytes): (Vec<Pid>, u32) = (vec![0; 1 << 17], 0);
    // SAFETY: the size given is the buffer's, in bytes.
    let _ = check(unsafe { EnumProcesses(pids.as_mut_ptr(), size_of_val(&pids[..]) as u32, &mut bytes) });
    pids.truncate(bytes as usize / size_of::<Pid>());
    pids
}

/// Returns a process's command line, with the program shortened to its plain name.
pub fn arguments(pid: Pid) -> Vec<String> {
    let mut words: Vec<String> = details::arguments(pid);
    if let Some(program) = words.first_mut() {
        *program = plain_name(program.as_ref());
    }
    words
}

/// Returns a process's current folder, resolved, since as it was typed it may have short names or the wrong case.
pub fn folder(pid: Pid) -> Option<PathBuf> {
    details::folder(pid).map(|folder| crate::os::files::resolve(&folder))
}

/// Returns a process's environment as `NAME=value` strings. sysinfo lists every process to read one, and callers ask
/// about them all. So all are read at once, and kept.
pub fn environment(pid: Pid) -> Vec<String> {
    type Known = HashMap<(Pid, u64), Vec<String>>;
    static KNOWN: LazyLock<Mutex<Known>> = LazyLock::new(Mutex::default);
    let identify = |pid: Pid| Some((pid, Opened::new(pid, 0).ok()?.start().ok()?));
    let Some(wanted) = identify(pid) else { return Vec::new() };
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    if !known.contains_key(&wanted)
        && let Ok(mut system) = System::new()
    {
        // Before the reading, so that a pid reused meanwhile is not credited with its last owner's variables.
        let present: Vec<(Pid, u64)> = pids().into_iter().filter_map(identify).collect();
        let kind: ProcessRefreshKind = ProcessRefreshKind::nothing().with_environ(UpdateKind::Always);
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, kind);
        let read = |pid: Pid| system.process(sysinfo::Pid::from_u32(pid)).map(|found| details::texts(found.environ()));
        *known = present.into_iter().map(|id| (id, read(id.0).unwrap_or_default())).collect();
    }
    // A process that was only just starting had none to read.
    known.get(&wanted).filter(|pairs| !pairs.is_empty()).cloned().unwrap_or_else(|| details::environment(pid))
}
