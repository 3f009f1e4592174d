//! Starts a short `tabs` command that the caller does not wait for.

use std::path::Path;
use std::process::{Command, Stdio};

use crate::git;
use crate::os::{self, Pid};
use crate::util::error::{AtPath, Result};

pub fn start(folder: &Path, arguments: &[&str], prepare: impl FnOnce(&mut Command) -> &mut Command) -> Result<Pid> {
    let binary = os::this_binary()?;
    let mut command = Command::new(&binary);
    git::isolate(&mut command).arg("-C").arg(folder).args(arguments);
    // It must not hold the caller's streams, which the caller's caller may wait on.
    command.current_dir(folder).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let mut child = os::spawn_unattached(prepare(&mut command)).at("run", &binary)?;
    let pid = child.id();
    // A caller that lives on, as the MCP server does, would collect zombies.
    std::thread::spawn(move || child.wait());
    Ok(pid)
}
