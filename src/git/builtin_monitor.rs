//! Asks git's built-in file-system monitor what has changed, on behalf of a git that calls a monitor program instead.
//!
//! The daemon takes a token in git's pkt-line format, and answers as version 2 of the program's protocol does.

use std::io::{self, Read, Write};
use std::path::Path;
use std::process::Stdio;

use super::{Git, Repo, Worktree};
use crate::os;
use crate::util::error::{AtPath, Result};

/// The daemon's socket, in the worktree's git folder.
const SOCKET: &str = "fsmonitor--daemon.ipc";

/// Tells whether this git has the daemon. Without it, `core.fsmonitor = true` does nothing.
pub fn has_builtin_monitor(folder: &Path) -> Result<bool> {
    Ok(Git::at(folder).args(["version", "--build-options"]).text()?.contains("fsmonitor--daemon"))
}

impl Repo {
    /// Ends a worktree's daemon, which would otherwise outlive its folder for a while.
    pub(super) fn stop_builtin_monitor(&self, tree: &Worktree) {
        if tree.git_dir.join(SOCKET).exists() {
            // It may have ended already.
            let _ = Git::at(&self.common_dir).env("GIT_DIR", &tree.git_dir).args(["fsmonitor--daemon", "stop"]).run();
        }
    }
}

impl Worktree {
    /// Returns a new token and the paths that have changed since `token`. Where no daemon answers, it starts one for the
    /// next call and fails. The current folder must be the git folder, as a socket's path may be only about 100 bytes long.
    pub fn ask_builtin_monitor(&self, token: &[u8]) -> Result<Vec<u8>> {
        let connection = os::connect(SOCKET.as_ref()).inspect_err(|_| {
            let mut start = os::command("git");
            // The tripwire needs this setting on, but a daemon would miss the edits that other machines make.
            super::isolate(&mut start).args(["-c", "fsmonitor.allowRemote=false"]);
            start.args(["fsmonitor--daemon", "start"]).current_dir(&self.root);
            // Git looks at every file itself for as long as there is none.
            let _ = os::spawn_unattached(start.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()));
        });
        connection.and_then(|connection| exchange(connection, token)).at("ask", &self.git_dir.join(SOCKET))
    }
}

fn exchange(mut connection: impl Read + Write, token: &[u8]) -> io::Result<Vec<u8>> {
    connection.write_all(&[format!("{:04x}", token.len() + 4).as_bytes(), token, b"0000"].concat())?;
    let mut answer: Vec<u8> = Vec::new();
    // Only the flush packet shows that the list is whole. Part of one would hide edits.
    loop {
        let mut header = [0; 4];
        connection.read_exact(&mut header)?;
        match usize::from_str_radix(&String::from_utf8_lossy(&header), 16) {
            Ok(0) if answer.contains(&0) => return Ok(answer),
            Ok(length @ 4..) => {
                let start = answer.len();
                answer.resize(start + length - 4, 0);
                connection.read_exact(&mut answer[start..])?;
            }
            _ => return Err(io::ErrorKind::InvalidData.into()),
        }
    }
}
