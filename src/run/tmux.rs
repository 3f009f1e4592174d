//! Opens tmux windows for tabs, and finds the pane in which a tab's agent runs.
//!
//! Nothing is stored. A process's own variables name its pane, so an agent that a person started in tmux is found too.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::Serialize;

use super::MARK;
use crate::os::{self, Liveness, Pid, Process, files};
use crate::project::Project;
use crate::tab::Tab;
use crate::util::error::{Error, Kind, Result};

/// The variables that tmux sets for each pane.
pub const PANE_VARIABLES: [&str; 6] =
    ["TMUX", "TMUX_PANE", "TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "COLORTERM"];

const FORMAT: &str = "#{pane_pid} #{pane_id} #{window_id} #{session_id} #{socket_path}";

/// One pane of a tmux server.
#[derive(Serialize)]
pub struct Pane {
    /// Its id, as in `%3`.
    #[serde(rename = "pane")]
    id: String,
    window: String,
    session: String,
    socket: PathBuf,
    /// The process that it was opened for.
    #[serde(skip)]
    pub pid: Pid,
}

fn ask(command: &mut Command) -> Result<String> {
    let output = command.stdin(Stdio::null()).output().map_err(|cause| {
        Error::from_source(Kind::Io, cause).context("cannot run tmux").hint("install tmux 3.0 or newer")
    })?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').to_owned());
    }
    Err(Error::new(Kind::Io, format!("tmux failed: {}", String::from_utf8_lossy(&output.stderr).trim())))
}

/// Returns the socket that a value of `TMUX` names. A pid and a session's number follow it.
fn socket_in(variable: &str) -> Option<&Path> {
    variable.rsplitn(3, ',').nth(2).map(Path::new)
}

/// Fails unless tmux can be run.
pub fn require() -> Result<()> {
    ask(os::command("tmux").arg("-V")).map(drop)
}

impl Pane {
    fn parse(line: &str) -> Option<Self> {
        let [pid, id, window, session, socket] = line.splitn(5, ' ').collect::<Vec<&str>>()[..] else { return None };
        let (id, window, session) = (id.into(), window.into(), session.into());
        Some(Self { pid: pid.parse().ok()?, id, window, session, socket: socket.into() })
    }

    /// Opens a window in the background. Outside tmux, it goes into a session that is named after the repository.
    pub fn open(project: &Project, tab: &Tab, words: &[OsString]) -> Result<Self> {
        let open = |how: &[&str]| {
            let mut command = os::command("tmux");
            // A server that this starts must not keep a tab's folder or variables.
            command.current_dir(&project.shared.root).env_remove(MARK);
            tab.environment(project).iter().for_each(|(name, _)| _ = command.env_remove(name));
            command.arg("-u").args(how).args(["-d", "-P", "-F", FORMAT, "-n", tab.id.as_str(), "--"]).args(words);
            ask(&mut command)
        };
        // Tmux reads other characters in a name as a format or as part of a target.
        let name = files::name_of(&project.shared.root).replace(|c: char| !c.is_alphanumeric() && c != '_', "-");
        let session = format!("tabs-{name}");
        let in_session = || open(&["new-window", "-t", &format!("={session}:")]);
        let line = match std::env::var_os("TMUX").filter(|value| !value.is_empty()) {
            Some(_) => open(&["new-window"]),
            // Another `enter` may make the session between the first two tries.
            None => {
                in_session().or_else(|_| open(&["new-session", "-s", &session]).or_else(|it| in_session().or(Err(it))))
            }
        }?;
        Self::parse(&line).ok_or_else(|| Error::new(Kind::Io, format!("tmux has described its pane as {line:?}")))
    }

    /// Finds the pane in which a tab's agent or owner runs.
    pub fn of(tab: &Tab) -> Option<Self> {
        let worker = tab.worker().filter(|worker| worker.liveness() == Liveness::Alive)?;
        let lineage: Vec<Process> = Process::lineage(worker.pid).collect();
        // A program that sets its title may have overwritten its variables, and one may have inherited them from afar.
        lineage.iter().chain(&Process::find(std::process::id())).find_map(|process| {
            let mut command = os::command("tmux");
            command.arg("-uS").arg(socket_in(&process.variable("TMUX")?)?).args(["list-panes", "-a", "-F", FORMAT]);
            let panes = ask(&mut command).ok()?;
            panes.lines().filter_map(Self::parse).find(|pane| lineage.iter().any(|above| above.pid == pane.pid))
        })
    }

    fn tmux(&self, words: &[&str]) -> Command {
        let mut command = os::command("tmux");
        command.args([OsStr::new("-S"), self.socket.as_os_str()]).args(words);
        command
    }

    /// Makes this the current pane of its session. If the caller runs in the same server, its client goes there, and
    /// this returns true.
    pub fn select(&self) -> Result<bool> {
        let window = format!("{}:{}", self.session, self.window);
        ask(&mut self.tmux(&["select-window", "-t", &window, ";", "select-pane", "-t", &self.id]))?;
        let is_inside = std::env::var("TMUX").is_ok_and(|own| socket_in(&own) == Some(&self.socket));
        if is_inside {
            // This fails where nobody is attached, and then there is no client to move.
            let _ = ask(&mut self.tmux(&["switch-client", "-t", &self.session]));
        }
        Ok(is_inside)
    }

    /// Returns the command that shows its session in the caller's terminal.
    pub fn attach(&self) -> Command {
        let mut command = self.tmux(&["attach-session", "-t", &self.session]);
        command.env_remove("TMUX");
        command
    }
}
