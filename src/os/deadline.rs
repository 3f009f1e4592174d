//! Runs a program within a time limit.

use std::fs::File;
use std::io::{Read, Seek};
use std::process::{Command, Output};
use std::sync::mpsc;
use std::time::Duration;

use super::{Process, Signal};

/// Runs a command and returns its output. At the limit it ends the command and all that it started, and returns `None`.
pub fn output_within(command: &mut Command, limit: Duration) -> std::io::Result<Option<Output>> {
    // The output goes to files, as an ssh master or a credential cache would hold a pipe open.
    let [mut out, mut err] = [tempfile::tempfile()?, tempfile::tempfile()?];
    let mut child = command.stdout(out.try_clone()?).stderr(err.try_clone()?).spawn()?;
    let (pid, (tell, ended)) = (child.id(), mpsc::channel());
    std::thread::spawn(move || drop(tell.send(child.wait())));
    let Ok(status) = ended.recv_timeout(limit) else {
        let started = Process::descendants(pid, |_| true);
        Process::find(pid).iter().chain(&started).for_each(|process| process.signal(Signal::Kill));
        // This reaps it, unless it could not be seen and so runs on.
        let _ = ended.recv_timeout(Duration::from_secs(1));
        return Ok(None);
    };
    let read = |file: &mut File| {
        let mut bytes: Vec<u8> = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut bytes)).map(|_| bytes)
    };
    Ok(Some(Output { status: status?, stdout: read(&mut out)?, stderr: read(&mut err)? }))
}
