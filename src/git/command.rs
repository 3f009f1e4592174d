//! Runs the `git` program. Every git process that `tabs` waits for itself is started here.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::time::{Duration, Instant};

use super::Oid;
use crate::os::{self, Lock};
use crate::util::error::{Error, Kind, Result};
use crate::util::{text, trace};

/// This variable is set for git commands that `tabs` has already judged, so that its hooks let them pass.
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

/// Removes from a command's environment what a calling git exported about its own repository, index and pathspecs.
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

/// This builds and runs one git command. It is private, so that other modules call named methods instead.
pub(super) struct Git {
    command: Command,
    folder: PathBuf,
    arguments: Vec<OsString>,
    input: Option<Vec<u8>>,
    /// This is true if the command gets no terminal.
    without_terminal: bool,
    /// The command fails with this error, and does not start.
    refusal: Result<()>,
}

impl Git {
    /// Prepares a command in `folder`, with no file-system monitor, no optional lock and no recursion into submodules.
    pub fn at(folder: &Path) -> Self {
        Self::as_user(folder).config("core.fsmonitor", "false").config("submodule.recurse", "false")
    }

    /// Prepares a command that uses the user's config as it is, the monitor included.
    pub fn as_user(folder: &Path) -> Self {
        let mut git = Self::in_callers_repository(folder);
        isolate(&mut git.command);
        git
    }

    /// Prepares a command that keeps what a calling git exported. A pre-receive hook finds the pushed objects only
    /// through that.
    pub fn in_callers_repository(folder: &Path) -> Self {
        let mut command = Command::new("git");
        command.arg("-C").arg(folder).env("GIT_OPTIONAL_LOCKS", "0").env(UNGUARDED, "1");
        // Git's stderr is read and quoted, so a `tabs` that one of its hooks starts must not add a trace to it.
        command.env_remove(trace::VARIABLE);
        Lock::declare_to(&mut command);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Self {
            command,
            folder: folder.to_owned(),
            arguments: Vec::new(),
            input: None,
            without_terminal: false,
            refusal: Ok(()),
        }
    }

    /// Keeps the command from starting if this git folder has been pointed at another's config.
    pub fn checking(self, git_dir: &Path) -> Self {
        Self { refusal: super::worktree_links::require_own_common_dir(git_dir), ..self }
    }

    /// Sets a config key for this command alone.
    pub fn config(mut self, key: &str, value: &str) -> Self {
        self.command.arg("-c").arg(format!("{key}={value}"));
        self
    }

    /// Works like [`Self::config`] for a key that may hold any bytes, `=` included.
    pub fn raw_config(mut self, key: &[u8], value: &[u8]) -> Self {
        let variable = format!("TABS_CONFIG_{}", self.command.get_args().len());
        let option = [b"--config-env=", key, b"=", variable.as_bytes()].concat();
        self.command.arg(os::path_from_bytes(&option)).env(variable, os::path_from_bytes(value));
        self
    }

    /// Turns all hooks off for this command.
    pub fn no_hooks(self) -> Self {
        self.config("core.hooksPath", os::NULL_DEVICE)
    }

    /// Limits the memory of a command that reads a whole tree in the background. That makes a large checkout at least a
    /// fifth slower.
    pub fn in_little_memory(self) -> Self {
        let git = self.config("core.packedGitWindowSize", "2m").config("core.packedGitLimit", "16m");
        git.config("core.deltaBaseCacheLimit", "16m")
    }

    /// Takes the terminal away from the command, so that Ctrl-C does not reach it.
    pub fn without_terminal(self) -> Self {
        Self { without_terminal: true, ..self }
    }

    /// Keeps the terminal's signals from a brief command that runs no hook. A signal that came just as git made a lock
    /// file would leave that file behind.
    pub fn in_new_group(mut self) -> Self {
        os::start_new_group(&mut self.command);
        self
    }

    /// Makes git read paths as names, and not as patterns.
    pub fn literal_paths(self) -> Self {
        self.env("GIT_LITERAL_PATHSPECS", "1")
    }

    /// Sets an environment variable for this command.
    pub fn env(mut self, key: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(key, value);
        self
    }

    /// Adds one argument.
    pub fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    /// Adds several arguments.
    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.arguments.extend(arguments.into_iter().map(|argument| argument.as_ref().to_owned()));
        self
    }

    /// Gives the command these bytes on stdin.
    pub fn input(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.command.stdin(Stdio::piped());
        self.input = Some(bytes.into());
        self
    }

    /// Gives the command these items on stdin with a NUL after each, as `-z --stdin` expects.
    pub fn items(self, items: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        self.input(items.into_iter().flat_map(|item| [item.as_ref(), b"\0"].concat()).collect::<Vec<u8>>())
    }

    /// Keeps `lock` held until git ends, even if this process is killed first.
    pub fn holding(mut self, lock: &Lock) -> Result<Self> {
        self.command.stdin(lock.for_child()?);
        Ok(self)
    }

    /// Runs the command and returns its output, whatever the exit status.
    pub fn output(&mut self) -> Result<Output> {
        self.refusal.clone()?;
        let spawn: fn(&mut Command) -> std::io::Result<Child> =
            if self.without_terminal { os::spawn_unattached } else { Command::spawn };
        let start = Instant::now();
        let mut child = spawn(self.command.args(&self.arguments)).map_err(cannot_run)?;
        let feed = child.stdin.take().zip(self.input.take());
        std::thread::scope(|scope| {
            if let Some((mut stdin, bytes)) = feed {
                // A failed write means that git ended early, and its status says why.
                scope.spawn(move || stdin.write_all(&bytes));
            }
            child.wait_with_output().map_err(cannot_run)
        })
        .inspect(|output| self.trace(start, output.status))
    }

    /// Returns the command with this process's streams, for a door to run.
    pub fn into_command(mut self) -> Result<Command> {
        self.refusal?;
        // A person may start a shell from the pager, and its git commands must be guarded.
        self.command.args(&self.arguments).env_remove(UNGUARDED);
        self.command.stdin(Stdio::inherit()).stdout(Stdio::inherit()).stderr(Stdio::inherit());
        Ok(self.command)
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

    /// Works like [`Self::output`], with a time limit. At the limit it ends the command and all that it started, and
    /// returns `None`.
    pub fn output_within(mut self, limit: Duration) -> Result<Option<Output>> {
        self.refusal.clone()?;
        let start = Instant::now();
        let output = os::output_within(self.command.args(&self.arguments), limit).map_err(cannot_run)?;
        self.trace(start, output.as_ref().map_or("ended at its time limit".to_owned(), |it| it.status.to_string()));
        Ok(output)
    }

    /// Runs the command and returns its stdout. Any exit status but 0 is an error.
    pub fn run(mut self) -> Result<Vec<u8>> {
        let output = self.output()?;
        if output.status.success() { Ok(output.stdout) } else { Err(self.failed(&output)) }
    }

    /// Works like [`Self::run`], and returns text without the final line break.
    pub fn text(self) -> Result<String> {
        self.run().map(|bytes| trimmed(&bytes))
    }

    /// Works like [`Self::run`] for a command that prints one object id.
    pub fn object_id(self) -> Result<Oid> {
        self.text()?.parse()
    }

    /// Works like [`Self::text`] for a command whose exit status 1 means "no", and returns `None` then.
    pub fn text_if_yes(mut self) -> Result<Option<String>> {
        let output = self.output()?;
        match output.status.code() {
            Some(0) => Ok(Some(trimmed(&output.stdout))),
            Some(1) => Ok(None),
            _ => Err(self.failed(&output)),
        }
    }

    /// Builds the error for this command from its output.
    pub fn failed(&self, output: &Output) -> Error {
        let verb = self.arguments.first().map(|verb| verb.to_string_lossy().into_owned()).unwrap_or_default();
        let failure =
            GitError { verb, folder: self.folder.clone(), status: output.status, stderr: trimmed(&output.stderr) };
        let error = Error::from_source(Kind::Git, failure);
        if was_killed(&error) { error.fact("killed", true) } else { error }
    }
}

fn cannot_run(cause: std::io::Error) -> Error {
    Error::from_source(Kind::Git, cause).context("cannot run git").hint("install git 2.39 or newer and put it on PATH")
}

fn trimmed(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches(['\n', '\r']).to_owned()
}

/// Splits the output of a command with `-z` into its items.
pub(super) fn split_items(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split(|byte| *byte == 0).filter(|item| !item.is_empty())
}
