//! Turns Win32's answers into results, and holds a process so that its pid cannot be reused.

#![expect(unsafe_code, reason = "Win32 calls")]

use std::ffi::OsString;
use std::io::{Error, Result};
use std::os::windows::ffi::OsStringExt;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::path::PathBuf;
use std::ptr::null_mut;

use windows_sys::Wdk::System::Threading::{NtQueryInformationProcess, ProcessBasicInformation};
use windows_sys::Win32::Foundation::{FILETIME, HANDLE, WAIT_OBJECT_0};
use windows_sys::Win32::System::Threading::{
    GetProcessTimes, OpenProcess, PROCESS_BASIC_INFORMATION, PROCESS_QUERY_LIMITED_INFORMATION, PROCESS_SYNCHRONIZE,
    QueryFullProcessImageNameW, WaitForSingleObject,
};
use windows_sys::core::BOOL;

use crate::os::Pid;

/// Turns a Win32 call's `BOOL` into a result that carries the last error.
pub fn check(succeeded: BOOL) -> Result<()> {
    if succeeded == 0 { Err(Error::last_os_error()) } else { Ok(()) }
}

/// Takes ownership of a handle, or returns the last error if it is null.
///
/// # Safety
/// `handle` is null, or open and owned by nothing else.
pub unsafe fn own(handle: HANDLE) -> Result<OwnedHandle> {
    // SAFETY: as the caller promises.
    if handle.is_null() { Err(Error::last_os_error()) } else { Ok(unsafe { OwnedHandle::from_raw_handle(handle) }) }
}

/// Names a kernel object that belongs to one process, and to no later one with its pid.
pub fn object_name(purpose: &str, pid: Pid, start: u64) -> Vec<u16> {
    format!("Local\\tabs-{purpose}-{pid}-{start}\0").encode_utf16().collect()
}

/// An open handle to a process. While it lasts, the pid goes to no other process.
pub struct Opened(OwnedHandle);

impl Opened {
    /// Opens a process with the right to query it and wait for it, and any further `rights`.
    pub fn new(pid: Pid, rights: u32) -> Result<Self> {
        // SAFETY: the call takes no pointer, and returns null or a new handle.
        unsafe { own(OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION | PROCESS_SYNCHRONIZE | rights, 0, pid)) }.map(Self)
    }

    /// Returns the raw handle, for Win32 calls.
    pub fn raw(&self) -> HANDLE {
        self.0.as_raw_handle()
    }

    /// Returns the start time in steps of 100 ns. It is stored once, so setting the clock does not move it.
    pub fn start(&self) -> Result<u64> {
        let [mut start, mut end, mut kernel, mut user]: [FILETIME; 4] = Default::default();
        // SAFETY: the handle is open, and each pointer is to a `FILETIME`.
        check(unsafe { GetProcessTimes(self.raw(), &mut start, &mut end, &mut kernel, &mut user) })?;
        Ok(u64::from(start.dwHighDateTime) << 32 | u64::from(start.dwLowDateTime))
    }

    /// Returns the pid that its creator had, which may since have gone to another process.
    pub fn creator(&self) -> Option<Pid> {
        let mut info: PROCESS_BASIC_INFORMATION = Default::default();
        let size: u32 = size_of_val(&info) as u32;
        // SAFETY: the handle is open, and at most `size` bytes are written to `info`.
        let status: i32 = unsafe {
            NtQueryInformationProcess(self.raw(), ProcessBasicInformation, (&raw mut info).cast(), size, null_mut())
        };
        (status >= 0).then_some(info.InheritedFromUniqueProcessId as Pid)
    }

    /// Returns the path of the program that the process runs.
    pub fn program(&self) -> Option<PathBuf> {
        let mut path: Vec<u16> = vec![0; 32_768];
        let mut length: u32 = path.len() as u32;
        // SAFETY: the handle is open, and at most `length` units are written to `path`.
        check(unsafe { QueryFullProcessImageNameW(self.raw(), 0, path.as_mut_ptr(), &mut length) }).ok()?;
        Some(OsString::from_wide(&path[..length as usize]).into())
    }

    /// Tells whether the process has ended. An ended process keeps its pid for as long as anyone has it open.
    pub fn has_ended(&self) -> bool {
        // SAFETY: the handle is open.
        unsafe { WaitForSingleObject(self.raw(), 0) == WAIT_OBJECT_0 }
    }
}
