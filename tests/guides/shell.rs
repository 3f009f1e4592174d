//! A shell that stays open between commands, so that it keeps its folder and can own a tab, as a terminal's does.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use tempfile::NamedTempFile;

use super::masks::is_about_waiting;
use crate::lab::Place;

/// A running shell, which ends when it is dropped.
pub struct Shell {
    process: Child,
    /// The shell prints each command's exit code here.
    codes: BufReader<ChildStdout>,
}

impl Shell {
    /// Starts a shell in this place. It reads its commands from stdin, so `tabs` takes it for an interactive one.
    pub fn start(place: &Place) -> Self {
        let mut command = place.cmd("sh", &["-s"]).into_command();
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { codes: BufReader::new(process.stdout.take().unwrap()), process }
    }

    /// Runs a command and returns both of its streams as a terminal would mix them, with `[exit N]` if it failed.
    pub fn run(&mut self, command: &str) -> String {
        // A file, because a background process could keep a pipe open.
        let screen = NamedTempFile::new().unwrap();
        let [command, path] = [command, screen.path().to_str().unwrap()].map(|word| shlex::try_quote(word).unwrap());
        let line = format!("eval {command} </dev/null >>{path} 2>&1; echo $?\n");
        self.process.stdin.as_mut().unwrap().write_all(line.as_bytes()).unwrap();

        let mut code = String::new();
        if self.codes.read_line(&mut code).unwrap() == 0 {
            code = self.process.wait().unwrap().code().expect("a signal ended the shell").to_string();
        }
        let printed = std::fs::read_to_string(screen.path()).unwrap();
        let status = (code.trim() != "0").then(|| format!("[exit {}]", code.trim()));
        // Git writes over its progress line after a carriage return.
        let lines = printed.lines().filter_map(|line| line.rsplit('\r').next());
        // Each shell has its own words for a command that the tripwire has ended.
        let lines = lines.filter(|line| !line.contains("Terminated") && !is_about_waiting(line));
        lines.chain(status.as_deref()).flat_map(|line| [line.trim_end(), "\n"]).collect()
    }

    /// Tells whether the shell has run `exit`.
    pub fn has_ended(&mut self) -> bool {
        self.process.try_wait().unwrap().is_some()
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        // This closes the shell's stdin first, which ends it.
        self.process.wait().unwrap();
    }
}
