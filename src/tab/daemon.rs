//! Finds the processes behind a session that does not run in a process of its own.

use std::path::Path;
use std::time::SystemTime;

use super::owner::{self, ProcessKind};
use crate::agents::{self, Agent, Description};
use crate::os::Process;
use crate::util::time::{Span, Timestamp};

/// Returns the agent whose daemon this process is, if it is one.
fn daemon_of(process: &Process) -> Option<&'static Description> {
    // The name is checked first, since reading the arguments takes time.
    let is_named =
        |agent: &&Description| agent.daemon.is_some() && agent.programs.contains(&&*owner::stem(&process.name));
    agents::ALL.iter().find(is_named).filter(|_| owner::kind_of(process) == ProcessKind::Server)
}

/// Tells whether a process is anything but an agent's daemon.
pub(super) fn is_no_daemon(process: &Process) -> bool {
    daemon_of(process).is_none()
}

/// Lists this process's ancestors, nearest first, up to an agent's daemon. Those above it only happened to start it.
pub fn ancestors() -> impl Iterator<Item = Process> {
    Process::ancestors().take_while(is_no_daemon)
}

/// Tells whether an agent's daemon is among this process's ancestors, so that its variables may be another session's.
pub(super) fn is_above() -> bool {
    !Process::ancestors().all(|process| is_no_daemon(&process))
}

/// Finds the daemon that runs the calling session among others, and its agent.
pub(super) fn host() -> Option<(Process, Agent)> {
    let is_session = |process: &Process| matches!(owner::kind_of(process), ProcessKind::Agent(_) | ProcessKind::Server);
    let process = Process::ancestors().find(is_session)?;
    let agent = daemon_of(&process).filter(|agent| agent.daemon.as_ref().is_some_and(|daemon| daemon.is_host))?;
    Some((process, Agent::named(agent.name)?))
}

/// Lists the processes of an agent that stand in `folder`, where one of them has just given a daemon a prompt.
///
/// The daemon does not say which, but the prompt was typed. So only those with the latest input are listed, and
/// none if that was long ago: the session is then from a client elsewhere.
pub(super) fn clients(agent: Agent, folder: &Path) -> Vec<Process> {
    let mut clients = Process::all();
    clients.retain(|process| {
        process.folder().as_deref() == Some(folder)
            && owner::kind_of(process) == ProcessKind::Agent(agent.name)
            && owner::as_agent(process).is_some_and(|outermost| outermost.pid == process.pid)
    });
    let latest = clients.iter().map(Process::last_input).max();
    let is_recent = |time: SystemTime| Timestamp::from(time).age() < Span::seconds(30);
    clients.retain(|client| Some(client.last_input()) >= latest && client.last_input().is_none_or(is_recent));
    clients
}
