//! The process table, read from macOS's libproc.
//!
//! sysinfo's start times are whole seconds, and it cannot tell a subshell from its parent.

#![expect(unsafe_code, reason = "the libproc crate needs bindgen and Apple's headers to build")]

use std::ffi::{CStr, c_char, c_int};
use std::mem::MaybeUninit;
use std::ptr::{null, null_mut};
use std::sync::LazyLock;
use std::time::{Duration, UNIX_EPOCH};

pub use super::details::{arguments, environment, folder};
use super::process::{Pid, Process, Realm};

/// From `sys/proc_info.h`: the process has called `exec`.
const PROC_FLAG_EXEC: u32 = 0x4000;

/// Returns the host and boot in which this process runs.
pub fn realm() -> &'static Realm {
    static REALM: LazyLock<Realm> = LazyLock::new(|| Realm {
        // Cloned virtual machines share ids and laptops share names, so one host needs both.
        host: format!("{}/{:032x}", rustix::system::uname().nodename().to_string_lossy(), machine_id()),
        boot: boot_id().unwrap_or_default(),
        pid_namespace: "none".to_owned(),
        time_namespace: String::new(),
    });
    &REALM
}

fn machine_id() -> u128 {
    let mut id: [u8; 16] = [0; 16];
    // SAFETY: `id` has the 16 bytes of a UUID. It stays zero on failure.
    unsafe { libc::gethostuuid(id.as_mut_ptr(), &libc::timespec { tv_sec: 1, tv_nsec: 0 }) };
    u128::from_be_bytes(id)
}

fn boot_id() -> Option<String> {
    let (name, mut id): (&CStr, [u8; 64]) = (c"kern.bootsessionuuid", [0; 64]);
    let mut size: usize = id.len();
    // SAFETY: at most `size` bytes are written to `id`.
    let status: c_int = unsafe { libc::sysctlbyname(name.as_ptr(), id.as_mut_ptr().cast(), &mut size, null_mut(), 0) };
    Some(CStr::from_bytes_until_nul(&id).ok().filter(|_| status == 0)?.to_string_lossy().into_owned())
}

fn text(letters: &[c_char]) -> String {
    let bytes: Vec<u8> = letters.iter().map(|letter| *letter as u8).take_while(|byte| *byte != 0).collect();
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Reads a process's row, even a zombie's. Returns `None` if it cannot be seen, as for another user's process.
pub fn find(pid: Pid) -> Option<Process> {
    const WITH_ZOMBIES: u64 = 1;
    let (native, size): (c_int, c_int) = (pid.try_into().ok()?, size_of::<libc::proc_bsdinfo>() as c_int);
    let mut info: MaybeUninit<libc::proc_bsdinfo> = MaybeUninit::zeroed();
    // SAFETY: at most `size` bytes are written, to a struct of integers for which any bytes are valid.
    let info: libc::proc_bsdinfo = unsafe {
        let written = libc::proc_pidinfo(native, libc::PROC_PIDTBSDINFO, WITH_ZOMBIES, info.as_mut_ptr().cast(), size);
        (written == size).then(|| info.assume_init())?
    };
    Some(Process {
        pid,
        parent: info.pbi_ppid,
        // Stored once, at the fork, so setting the clock does not move it.
        start: info.pbi_start_tvsec * 1_000_000 + info.pbi_start_tvusec,
        name: text(&info.pbi_comm),
        forked: info.pbi_flags & PROC_FLAG_EXEC == 0,
        suspended: info.pbi_status == libc::SSTOP,
        ended: info.pbi_status == libc::SZOMB,
    })
}

/// How far off [`age`] may be.
pub const AGE_STEP: Duration = Duration::from_millis(1);

/// Returns how long ago a process with this start time began.
pub fn age(start: u64) -> Option<Duration> {
    (UNIX_EPOCH + Duration::from_micros(start)).elapsed().ok()
}

/// Lists the pids of all processes.
pub fn pids() -> Vec<Pid> {
    // No pid is larger than this.
    let mut pids: Vec<Pid> = vec![0; 99_999];
    // SAFETY: the size given is the buffer's, in bytes.
    let count: c_int = unsafe { libc::proc_listallpids(pids.as_mut_ptr().cast(), size_of_val(&pids[..]) as c_int) };
    pids.truncate(count.try_into().unwrap_or(0));
    pids
}

/// Tells whether this process was started with the signal ignored.
pub fn ignores(signal: i32) -> bool {
    let mut action: MaybeUninit<libc::sigaction> = MaybeUninit::zeroed();
    // SAFETY: with no new action this only reads, and a zeroed `sigaction` is valid.
    unsafe {
        libc::sigaction(signal, null(), action.as_mut_ptr()) == 0 && action.assume_init().sa_sigaction == libc::SIG_IGN
    }
}
