//! Job objects, which keep a supervised tree together whatever becomes of its parents.

#![expect(unsafe_code, reason = "Win32 calls; the win32job crate has no named jobs")]

use std::io::Result;
use std::mem::offset_of;
use std::os::windows::io::{AsRawHandle, IntoRawHandle, OwnedHandle};
use std::process::Child;
use std::ptr::{null, null_mut};

use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
    JOB_OBJECT_LIMIT_SILENT_BREAKAWAY_OK, JOBOBJECT_BASIC_PROCESS_ID_LIST, JOBOBJECT_EXTENDED_LIMIT_INFORMATION,
    JobObjectBasicProcessIdList, JobObjectExtendedLimitInformation, OpenJobObjectW, QueryInformationJobObject,
    SetInformationJobObject,
};
use windows_sys::Win32::System::Threading::GetCurrentProcess;

use super::handle::{Opened, check, object_name, own};
use crate::os::{Pid, Process};

/// Whether [`adopt_orphans`] works on this system.
pub const ADOPTS_ORPHANS: bool = true;

/// Puts this process in a job, so that every descendant is in it from its first instruction.
///
/// Nothing may break away, because Git Bash takes its children out of any job that lets it. So a service that
/// a descendant starts is in the job too, and the job must not end its members when it closes.
pub fn adopt_orphans() -> Result<()> {
    let name: Vec<u16> = object_name("job", std::process::id(), Opened::new(std::process::id(), 0)?.start()?);
    // SAFETY: the name ends in NUL, and the new handle stays open, as the name lasts only that long.
    unsafe {
        let job: OwnedHandle = own(CreateJobObjectW(null(), name.as_ptr()))?;
        check(AssignProcessToJobObject(job.into_raw_handle(), GetCurrentProcess()))
    }
}

/// Lists the members of this process's job, less those that a supervisor among them answers for.
pub fn adopted() -> Vec<Process> {
    let us: Pid = std::process::id();
    let members: Vec<Pid> = Process::find(us).and_then(|us| members_of(&us).ok()).unwrap_or_default();
    let mut ours: Vec<Process> = members.into_iter().filter(|pid| *pid != us).filter_map(Process::find).collect();
    let mut theirs: Vec<Pid> = Vec::new();
    for (inner, members) in ours.iter().filter_map(|inner| Some((inner.pid, members_of(inner).ok()?))) {
        theirs.extend(members.into_iter().filter(|pid| *pid != inner));
        // Its hidden console is its child, though older than its job.
        theirs.extend(ours.iter().filter(|process| process.parent == inner).map(|child| child.pid));
    }
    ours.retain(|process| !theirs.contains(&process.pid));
    ours
}

/// Lists the members of a supervisor's job. It fails if `supervisor` has made none.
fn members_of(supervisor: &Process) -> Result<Vec<Pid>> {
    const JOB_OBJECT_QUERY: u32 = 4;
    const ROOM: usize = 1 << 16;
    let name: Vec<u16> = object_name("job", supervisor.pid, supervisor.start);
    // SAFETY: the name ends in NUL, and the call returns null or a new handle.
    let job: OwnedHandle = unsafe { own(OpenJobObjectW(JOB_OBJECT_QUERY, 0, name.as_ptr())) }?;
    let mut words: Vec<usize> = vec![0; ROOM];
    let (size, list): (u32, *mut JOBOBJECT_BASIC_PROCESS_ID_LIST) =
        (size_of_val(&words[..]) as u32, words.as_mut_ptr().cast());
    // SAFETY: `words` is aligned for the list, larger than its head, and `size` bytes long.
    let count: u32 = unsafe {
        check(QueryInformationJobObject(
            job.as_raw_handle(),
            JobObjectBasicProcessIdList,
            list.cast(),
            size,
            null_mut(),
        ))?;
        (*list).NumberOfProcessIdsInList
    };
    let head: usize = offset_of!(JOBOBJECT_BASIC_PROCESS_ID_LIST, ProcessIdList) / size_of::<usize>();
    Ok(words[head..].iter().take(count as usize).map(|pid| *pid as Pid).collect())
}

/// Ends `child`, but not its descendants, once the returned handle is closed, as by our death.
pub(super) fn tie(child: &Child) -> Result<OwnedHandle> {
    let mut limits: JOBOBJECT_EXTENDED_LIMIT_INFORMATION = Default::default();
    limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_SILENT_BREAKAWAY_OK;
    let size: u32 = size_of_val(&limits) as u32;
    // SAFETY: both handles are open, and `limits` is `size` bytes long.
    unsafe {
        let job: OwnedHandle = own(CreateJobObjectW(null(), null()))?;
        let class = JobObjectExtendedLimitInformation;
        check(SetInformationJobObject(job.as_raw_handle(), class, (&raw const limits).cast(), size))?;
        check(AssignProcessToJobObject(job.as_raw_handle(), child.as_raw_handle())).map(|()| job)
    }
}
