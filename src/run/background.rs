//! Starts the processes in which `tabs` goes on working after its caller has an answer, and logs their failures.

use std::ffi::OsString;
use std::panic::{self, AssertUnwindSafe};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use super::MARK;
use super::manifest::{Item, Key};
use crate::git::{self, Worktree};
use crate::os::{self, Pid};
use crate::project::Project;
use crate::store::journal::Rolling;
use crate::store::name::RoleName;
use crate::store::{StateDir, Versioned};
use crate::util::error::{AtPath, Result};
use crate::util::notice::{self, Level, Sink};
use crate::util::time::Timestamp;

/// The hidden command of [`BackgroundJob::Announce`].
pub const ANNOUNCE: &str = "announce";
/// The hidden command of [`BackgroundJob::AskForge`].
pub const ASK_FORGE: &str = "ask-forge";
/// The hidden command of [`BackgroundJob::EmptyTrash`].
pub const EMPTY_TRASH: &str = "empty-trash";
/// The hidden command of [`BackgroundJob::KeepLease`].
pub const KEEP_LEASE: &str = "keep-lease";
/// The hidden command of [`BackgroundJob::MakeSpare`].
pub const MAKE_SPARE: &str = "make-spare";
/// The hidden command of [`BackgroundJob::Notify`].
pub const NOTIFY: &str = "notify";
/// The hidden command of [`BackgroundJob::RestoreHook`].
pub const RESTORE_HOOK: &str = "restore-hook";
/// The hidden command of [`BackgroundJob::Supervise`].
pub const SUPERVISE: &str = "supervise";

/// Work that `tabs` does in a process of its own.
#[derive(Clone, Copy)]
pub enum BackgroundJob<'a> {
    /// Tells the other clones about this one's tabs.
    Announce,
    /// Reads the state of the tabs' pull requests.
    AskForge,
    /// Deletes the worktrees of ended tabs.
    EmptyTrash,
    /// Renews a role's lease on the remote. It must end with its last tab, so its
    /// [command line](Self::command_line) is run as a service.
    KeepLease(&'a RoleName),
    /// Checks out the spare with this key.
    MakeSpare(&'a Key),
    /// Runs `tabs.notify` for whatever is new.
    Notify,
    /// Does the same once this process has ended.
    NotifyAfter(Pid),
    /// Puts the `reference-transaction` hook back once this rebase has ended.
    RestoreHook(Pid),
    /// Takes a routine snapshot of a tree.
    Snapshot { tree: &'a Worktree, note: &'a str },
    /// Runs and watches the command of a job on record.
    Supervise { item: &'a Item, words: &'a [OsString] },
}

impl BackgroundJob<'_> {
    /// Returns the program and its arguments.
    ///
    /// Running processes of other releases start these lines and recognise supervisors by them, so they never change.
    pub fn command_line(self, project: &Project) -> Result<Vec<OsString>> {
        let pid: String;
        let (folder, words) = match self {
            Self::Notify => (Some(&project.shared.root), vec![NOTIFY]),
            Self::NotifyAfter(process) => {
                pid = process.to_string();
                (Some(&project.shared.root), vec![NOTIFY, "--after", &pid])
            }
            Self::RestoreHook(process) => {
                pid = process.to_string();
                (Some(&project.shared.root), vec![RESTORE_HOOK, &pid])
            }
            Self::EmptyTrash => (Some(&project.shared.root), vec![EMPTY_TRASH]),
            Self::Announce => (Some(&project.shared.root), vec![ANNOUNCE]),
            Self::AskForge => (Some(&project.shared.root), vec![ASK_FORGE]),
            Self::KeepLease(role) => (None, vec![KEEP_LEASE, role.as_str()]),
            Self::MakeSpare(key) => (Some(&project.shared.root), vec![MAKE_SPARE, &key.0]),
            Self::Snapshot { tree, note } => (Some(&tree.root), vec!["snapshot", "save", "--routine", note]),
            Self::Supervise { item, .. } if item.service().is_some() => {
                (None, vec![SUPERVISE, "--service", &item.key.0, "--"])
            }
            Self::Supervise { item, .. } => (None, vec![SUPERVISE, &item.key.0, "--"]),
        };
        let mut line = vec![os::this_binary()?.into_os_string()];
        line.extend(folder.into_iter().flat_map(|folder| ["-C".into(), folder.into()]));
        line.extend(words.into_iter().map(OsString::from));
        if let Self::Supervise { words, .. } = self {
            line.extend_from_slice(words);
        }
        Ok(line)
    }

    /// Starts the job, and does not wait for it.
    pub fn start(self, project: &Project) -> Result<Pid> {
        let mut child = self.spawn(project, |_| ())?;
        let pid = child.id();
        // A caller that lives on, as the MCP server does, would collect zombies.
        std::thread::spawn(move || child.wait());
        Ok(pid)
    }

    /// Starts the job for a caller that will wait for it. `prepare` may change its environment.
    pub fn spawn(self, project: &Project, prepare: impl FnOnce(&mut Command)) -> Result<Child> {
        let line = self.command_line(project)?;
        let mut command = Command::new(&line[0]);
        git::isolate(&mut command).args(&line[1..]);
        // It must hold neither the caller's folder nor its streams, which the caller's caller may wait on.
        command.current_dir(&project.shared.root).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        match self {
            Self::MakeSpare(key) => command.env(MARK, &key.0),
            Self::Supervise { .. } => command.env_remove(MARK),
            // It is no stray of the tab that happened to start it.
            _ => command.env(MARK, "background"),
        };
        prepare(&mut command);
        // A supervisor passes what it has inherited on to its command, and leaves the session by itself.
        let spawn = if matches!(self, Self::Supervise { .. }) { os::spawn_apart } else { os::spawn_unattached };
        spawn(&mut command).at("run", line[0].as_ref())
    }
}

/// A warning, an error or a crash of a background job.
#[derive(Serialize, Deserialize)]
pub struct LoggedProblem {
    pub time: Timestamp,
    /// The name of the job's command.
    pub job: String,
    pub pid: Pid,
    pub message: String,
}

impl Versioned for LoggedProblem {}

fn journal(state: &StateDir) -> Rolling<'_> {
    Rolling { state, path: state.background_log() }
}

/// Lists what has gone wrong in the background, oldest first.
pub fn problems(state: &StateDir) -> Result<Vec<LoggedProblem>> {
    journal(state).read()
}

fn log(state: &StateDir, job: &str, message: &str) {
    // A repository that was deleted meanwhile must not come back as a log.
    if state.root().exists() {
        let message = message.chars().take(2_000).collect();
        let problem = LoggedProblem { time: Timestamp::now(), job: job.to_owned(), pid: std::process::id(), message };
        // There is nowhere to report a failure of this.
        let _ = journal(state).append(&problem);
    }
}

/// Does the work of a background job, and logs its warnings and its error or crash, which nobody else would see.
pub fn logged<T>(state: &StateDir, job: &'static str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let (outer, own_state, last) = (Sink::current(), state.clone(), Mutex::new(String::new()));
    let listener = move |level: Level, text: &str| {
        outer.send(level, text);
        // A job that works in rounds gives the same warning in each.
        let is_new = || last.lock().is_ok_and(|mut last| std::mem::replace(&mut *last, text.to_owned()) != text);
        if level == Level::Warning && is_new() {
            log(&own_state, job, text);
        }
    };
    let result = panic::catch_unwind(AssertUnwindSafe(|| notice::listen(listener, work))).unwrap_or_else(|cause| {
        let text = cause.downcast_ref::<String>().map(String::as_str).or(cause.downcast_ref::<&str>().copied());
        log(state, job, &format!("it crashed: {}", text.unwrap_or_default()));
        panic::resume_unwind(cause)
    });
    result.inspect_err(|error| log(state, job, &error.message))
}
