//! What differs between operating systems. All platform conditions live below this module.

pub mod access;
mod clock;
mod deadline;
mod exchange;
pub mod failpoint;
pub mod files;
mod hook;
pub mod interrupt;
mod listing;
mod lock;
mod process;
pub mod removal;

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
#[cfg_attr(windows, path = "windows/table.rs")]
#[cfg_attr(not(any(target_os = "linux", target_os = "macos", windows)), path = "portable.rs")]
mod table;

#[cfg(not(target_os = "linux"))]
mod details;

#[cfg(unix)]
mod children;
#[cfg(unix)]
mod flock;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use crate::util::error::{AtPath, Result};
use crate::util::text;

#[cfg(unix)]
pub use children::*;
pub use clock::{Uptime, this_host};
pub use deadline::output_within;
pub use exchange::exchange;
#[cfg(unix)]
use flock::Hold;
pub use hook::{AGENTS_USE_SH, exit_when_signalled, run_in_front, survive_file_size_limit};
pub use listing::{FileState, Listed, list};
pub use lock::{Lock, WeakLock};
pub use process::{Liveness, Pid, Process, ProcessId, Signal};
#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;

/// A signal or console event that [`listen`] reports.
pub enum SignalEvent {
    /// A child may have ended.
    Child,
    /// This process is asked to end, as by SIGTERM or a hang-up.
    Stop,
    /// Ctrl-C or Ctrl-\. A terminal has sent it to its whole foreground group already.
    Interrupt { signal: Signal, from_terminal: bool },
    #[cfg_attr(windows, expect(dead_code, reason = "only a pseudo-terminal is resized"))]
    Resize,
}

/// Returns the path of the program that this process runs.
pub fn this_binary() -> Result<PathBuf> {
    std::env::current_exe().at("find", "the tabs program".as_ref())
}

/// Returns the shell that the user works in.
pub fn users_shell() -> std::ffi::OsString {
    let named = ["SHELL", "COMSPEC"].into_iter().filter_map(std::env::var_os).find(|shell| !shell.is_empty());
    named.unwrap_or_else(|| "sh".into())
}

/// Quotes a path as one word of a POSIX shell line.
pub fn quote_path(path: &Path) -> String {
    text::quote(&slashed(path).to_string_lossy())
}
