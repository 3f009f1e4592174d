//! What differs between operating systems. All platform conditions live below this module.

mod clock;
mod lock;
mod process;

#[cfg(target_os = "linux")]
#[path = "linux.rs"]
mod table;
#[cfg(not(target_os = "linux"))]
#[path = "portable.rs"]
mod table;

#[cfg(unix)]
mod children;
#[cfg(unix)]
mod unix;
#[cfg(not(unix))]
compile_error!("tabs runs on Unix systems only; on Windows, use it under WSL");

use std::path::PathBuf;

use crate::error::{AtPath, Result};

#[cfg(unix)]
pub use children::*;
pub use clock::{Uptime, this_host};
pub use lock::Lock;
pub use process::{Liveness, Pid, Process, ProcessId, Signal};
#[cfg(unix)]
pub use unix::*;

/// The file that this process runs.
pub fn this_binary() -> Result<PathBuf> {
    std::env::current_exe().at("find", "the tabs program".as_ref())
}
