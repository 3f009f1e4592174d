//! The one door to the `git` program.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use super::Oid;
use crate::os::{self, Lock, Process, Signal};
use crate::util::error::{Error, Kind, Result};
use crate::util::{text, trace};

/// Set for git commands that `tabs` itself has already judged, so that its hooks stand aside.
pub const UNGUARDED: &str = "TABS_UNGUARDED";

/// A git command ended with a failure.
#[derive(Debug, thiserror::Error)]
#[error("`git {verb}` failed in {}: {}", folder.display(), if stderr.is_empty() { status.to_string() } else { stderr.clone() })]
pub(super) struct GitError {
    verb: String,
    folder: PathBuf,
    status: ExitStatus,
    stderr: String,
}

impl GitError {
    /// Tells whether git could not take a lock. Git has one exit code for all failures, so only its own words say.
    pub(super) fn met_a_lock(&self) -> bool {
        self.stderr.contains("lock")
    }
}

/// Tells whether this is the error of a git that died by a signal, and so may have left its locks.
pub fn was_killed(error: &Error) -> bool {
    error.find::<GitError>().is_some_and(|failure| failure.status.code().is_none())
}

/// Drops what a calling git process exported for its own repository, index and pathspecs.
pub fn isolate(command: &mut Command) -> &mut Command {
    const INHERITED: [&str; 13] = [
        "GIT_DIR",
        "GIT_WORK_TREE",
        "GIT_IMPLICIT_WORK_TREE",
        "GIT_COMMON_DIR",
        "GIT_INDEX_FILE",
        "GIT_PREFIX",
        "GIT_NAMESPACE",
        "GIT_OBJECT_DIRECTORY",
        "GIT_ALTERNATE_OBJECT_DIRECTORIES",
        "GIT_LITERAL_PATHSPECS",
        "GIT_GLOB_PATHSPECS",
        "GIT_NOGLOB_PATHSPECS",
        "GIT_ICASE_PATHSPECS",
    ];
    INHERITED.into_iter().fold(command, Command::env_remove)
}

/// One run of `git`, with no file-system monitor and no optional lock.
pub(super) struct Git {
    command: Command,
    folder: PathBuf,
    arguments: Vec<OsString>,
    input: Option<Vec<u8>>,
    apart: bool,
}

impl Git {
    pub fn at(folder: &Path) -> Self {
        Self::as_user(folder).config("core.fsmonitor", "false").config("submodule.recurse", "false")
    }

    /// With the user's config as it is, the monitor included.
    pub fn as_user(folder: &Path) -> Self {
        let mut git = Self::in_callers_repository(folder);
        isolate(&mut git.command);
        git
    }

    /// With what a calling git exported, through which alone a pre-receive hook finds the pushed objects.
    pub fn in_callers_repository(folder: &Path) -> Self {
        let mut command = Command::new("git");
        command.arg("-C").arg(folder).env("GIT_OPTIONAL_LOCKS", "0").env(UNGUARDED, "1");
        // Git's stderr is read and quoted, so a `tabs` that one of its hooks starts must not add a trace to it.
        command.env_remove(trace::VARIABLE);
        Lock::declare_to(&mut command);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Self { command, folder: folder.to_owned(), arguments: Vec::new(), input: None, apart: false }
    }

    pub fn config(mut self, key: &str, value: &str) -> Self {
        self.command.arg("-c").arg(format!("{key}={value}"));
        self
    }

    pub fn no_hooks(self) -> Self {
        self.config("core.hooksPath", os::NULL_DEVICE)
    }

    /// For reading a whole tree in the background. It makes a large checkout a fifth slower or more.
    pub fn in_little_memory(self) -> Self {
        let git = self.config("core.packedGitWindowSize", "2m").config("core.packedGitLimit", "16m");
        git.config("core.deltaBaseCacheLimit", "16m")
    }

    /// With no terminal, and so out of the reach of Ctrl-C.
    pub fn apart(self) -> Self {
        Self { apart: true, ..self }
    }

    /// For a brief command that runs no hook. A signal that came just as git made a lock file would leave it behind.
    pub fn in_new_group(mut self) -> Self {
        os::start_new_group(&mut self.command);
        self
    }

    /// Paths are names, not patterns.
    pub fn literal_paths(self) -> Self {
        self.env("GIT_LITERAL_PATHSPECS", "1")
    }

    pub fn env(mut self, key: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(key, value);
        self
    }

    pub fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.arguments.extend(arguments.into_iter().map(|argument| argument.as_ref().to_owned()));
        self
    }

    pub fn input(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.command.stdin(Stdio::piped());
        self.input = Some(bytes.into());
        self
    }

    /// NUL-terminated items on stdin, for `-z --stdin`.
    pub fn items(self, items: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        self.input(items.into_iter().flat_map(|item| [item.as_ref(), b"\0"].concat()).collect::<Vec<u8>>())
    }

    /// Keeps `lock` held until git ends, even if this process is killed first.
    pub fn holding(mut self, lock: &Lock) -> Result<Self> {
        self.command.stdin(lock.for_child()?);
        Ok(self)
    }

    /// Whatever the exit status.
    pub fn output(&mut self) -> Result<Output> {
        let spawn: fn(&mut Command) -> std::io::Result<Child> =
            if self.apart { os::spawn_unattached } else { Command::spawn };
        let start = Instant::now();
        let mut child = spawn(self.command.args(&self.arguments)).map_err(broken)?;
        let feed = child.stdin.take().zip(self.input.take());
        std::thread::scope(|scope| {
            if let Some((mut stdin, bytes)) = feed {
                // A failed write means that git ended early, and its status says why.
                scope.spawn(move || stdin.write_all(&bytes));
            }
            child.wait_with_output().map_err(broken)
        })
        .inspect(|output| self.trace(start, output.status))
    }

    /// Adds the finished command to the trace. Its `-c` settings, environment and input are left out.
    fn trace(&self, start: Instant, ending: impl std::fmt::Display) {
        tracing::debug!(
            target: "git",
            "`git {}` took {:.1?} in {} ({ending})",
            text::shell_line(&self.arguments.iter().map(|word| word.to_string_lossy()).collect::<Vec<_>>()),
            start.elapsed(),
            self.folder.display(),
        );
    }

    /// `None` if it had to be ended, with all that it had started.
    pub fn output_within(mut self, limit: Duration) -> Result<Option<Output>> {
        // Not pipes, which an ssh master or a credential cache would hold open.
        let [mut out, mut err] = [tempfile::tempfile().map_err(broken)?, tempfile::tempfile().map_err(broken)?];
        self.command.stdout(out.try_clone().map_err(broken)?).stderr(err.try_clone().map_err(broken)?);
        let start = Instant::now();
        let mut child = self.command.args(&self.arguments).spawn().map_err(broken)?;
        let (pid, (tell, ended)) = (child.id(), mpsc::channel());
        std::thread::spawn(move || drop(tell.send(child.wait())));
        let Ok(status) = ended.recv_timeout(limit) else {
            let started = Process::descendants(pid, |_| true);
            Process::find(pid).iter().chain(&started).for_each(|process| process.signal(Signal::Kill));
            // Reaps it, unless it could not be seen and so runs on.
            let _ = ended.recv_timeout(Duration::from_secs(1));
            self.trace(start, "ended at its time limit");
            return Ok(None);
        };
        let status = status.map_err(broken)?;
        self.trace(start, status);
        let read = |file: &mut File| {
            let mut bytes: Vec<u8> = Vec::new();
            file.rewind().and_then(|()| file.read_to_end(&mut bytes)).map(|_| bytes).map_err(broken)
        };
        Ok(Some(Output { status, stdout: read(&mut out)?, stderr: read(&mut err)? }))
    }

    pub fn run(mut self) -> Result<Vec<u8>> {
        let output = self.output()?;
        if output.status.success() { Ok(output.stdout) } else { Err(self.failed(&output)) }
    }

    pub fn text(self) -> Result<String> {
        self.run().map(|bytes| trimmed(&bytes))
    }

    pub fn object_id(self) -> Result<Oid> {
        self.text()?.parse()
    }

    /// For commands whose exit status 1 means "no".
    pub fn answer(mut self) -> Result<Option<String>> {
        let output = self.output()?;
        match output.status.code() {
            Some(0) => Ok(Some(trimmed(&output.stdout))),
            Some(1) => Ok(None),
            _ => Err(self.failed(&output)),
        }
    }

    pub fn failed(&self, output: &Output) -> Error {
        let verb = self.arguments.first().map(|verb| verb.to_string_lossy().into_owned()).unwrap_or_default();
        let failure =
            GitError { verb, folder: self.folder.clone(), status: output.status, stderr: trimmed(&output.stderr) };
        let error = Error::from_source(Kind::Git, failure);
        if was_killed(&error) { error.fact("killed", true) } else { error }
    }
}

fn broken(cause: std::io::Error) -> Error {
    Error::from_source(Kind::Git, cause).context("cannot run git").hint("install git 2.39 or newer and put it on PATH")
}

fn trimmed(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches(['\n', '\r']).to_owned()
}

/// The items of `-z` output.
pub(super) fn split_items(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split(|byte| *byte == 0).filter(|item| !item.is_empty())
}
