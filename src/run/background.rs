//! Starts a short `tabs` command that the caller does not wait for.

use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use crate::error::{AtPath, Result};
use crate::git;
use crate::os::{self, Pid};
use crate::project::Project;

/// In the shared tree.
pub fn start(project: &Project, arguments: &[&str], prepare: impl FnOnce(&mut Command) -> &mut Command) -> Result<Pid> {
    let binary: PathBuf = os::this_binary()?;
    let mut command: Command = Command::new(&binary);
    git::isolate(&mut command).arg("-C").arg(&project.shared.root).args(arguments);
    // It must hold neither the caller's folder nor its streams, which the caller's caller may wait on.
    command.current_dir(&project.shared.root).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    os::give_own_group(prepare(&mut command));
    let mut child: Child = os::spawn_apart(&mut command).at("run", &binary)?;
    let pid: Pid = child.id();
    // A caller that lives on, as the MCP server does, would collect zombies.
    std::thread::spawn(move || child.wait());
    Ok(pid)
}
