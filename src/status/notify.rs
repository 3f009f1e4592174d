//! Runs the user's `tabs.notify` command when a tab starts to need them, and when they get a message.
//!
//! Whatever may have changed a tab's state only asks for a look. One process at a time then compares the status with
//! what the user has been told, so that nothing is told twice.

use std::collections::BTreeSet;
use std::io::{Seek, Write};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::messages::{Mailbag, Reader};
use super::{Condition, Row};
use crate::git;
use crate::os::{self, Pid, files};
use crate::project::Project;
use crate::run::MARK;
use crate::run::background::BackgroundJob;
use crate::store::{self, LockName, Versioned};
use crate::tab;
use crate::util::error::{AtPath, Error, Kind, Result};
use crate::util::time::Timestamp;
use crate::util::{notice, text};

const LIMIT: Duration = Duration::from_secs(30);

/// The alerts and the unread messages that the command has been run for.
#[derive(Default, Serialize, Deserialize)]
struct Notified {
    keys: BTreeSet<String>,
}

impl Versioned for Notified {}

fn command(project: &Project) -> Option<String> {
    project.repo.config("tabs.notify").filter(|line| !line.trim().is_empty())
}

/// Has the status looked at in the background, if the user has a command.
pub fn later(project: &Project) {
    if command(project).is_none() {
        return;
    }
    // A sandbox would end the process, and keep the command from the desktop. The agent's next hook runs outside.
    let started = match project.state.is_sandboxed() {
        true => files::write(&project.state.notify_due(), ""),
        false => BackgroundJob::Notify.start(project).map(drop),
    };
    notice::or_warn("tabs.notify is not run", started);
}

/// Does as [`later`] does, if a sandboxed command has asked for that.
pub fn if_due(project: &Project) {
    if project.state.notify_due().exists() {
        later(project);
    }
}

/// Has the status looked at once a process has ended. An agent without hooks, or one that crashes, tells nobody.
pub fn after_end_of(project: &Project, process: Pid) {
    if command(project).is_some() && !project.state.is_sandboxed() {
        let job = BackgroundJob::NotifyAfter(process);
        // As a child of that process, the job starts itself again and ends.
        let started = match process == std::process::id() {
            true => job.spawn(project, |_| ()).map(|mut first| drop(first.wait())),
            false => job.start(project).map(drop),
        };
        notice::or_warn("tabs.notify will not be run when this ends", started);
    }
}

fn about(row: &Row) -> Value {
    let finished = if row.liveness.is_dead() { "has ended" } else { "has finished its turn" };
    let reason = row.needs.as_ref().map_or(finished, |need| &need.reason);
    json!({
        "event": if row.activity == Condition::Idle { Condition::Done } else { row.activity },
        "tab": row.id,
        "activity": row.activity,
        "task": row.task,
        "text": format!("{}: {reason}", row.id),
        "command": row.needs.as_ref().map(|need| &need.command),
    })
}

/// Runs the command once for each alert and each message that is new.
pub fn send_new(project: &Project) -> Result<()> {
    let Some(line) = command(project) else { return Ok(()) };
    let (_lock, path) = (project.lock(LockName::Notify)?, project.state.notified());
    files::remove(&project.state.notify_due())?;
    let mut overview = super::survey(project)?;
    overview.tabs.iter_mut().flat_map(|row| &mut row.needs).for_each(|need| need.name_repository(project));
    let mut events: Vec<(String, Value)> =
        overview.tabs.iter().filter_map(|row| Some((row.alert.clone()?, about(row)))).collect();
    for message in Mailbag::read(project)?.unread(&Reader::person(project)) {
        let text = format!("{}: {}", message.from.as_ref().map_or("a person", |id| id.as_str()), message.text);
        events.push((message.id.clone(), json!({ "event": "message", "tab": message.from, "text": text })));
    }
    let before: Notified = store::read_cache(&path).unwrap_or_default();
    // This is stored first, so that a command that hangs or crashes is not run again and again.
    store::write_cache(&path, &Notified { keys: events.iter().map(|(key, _)| key.clone()).collect() })?;
    for (_, mut event) in events.into_iter().filter(|(key, _)| !before.keys.contains(key)) {
        (event["shared"], event["time"]) = (json!(project.shared.root), json!(Timestamp::now()));
        notice::or_warn("tabs.notify has failed", run(project, &line, &event));
    }
    Ok(())
}

fn run(project: &Project, line: &str, event: &Value) -> Result<()> {
    let mut command = os::command("sh");
    git::isolate(&mut command).args(["-c", line]).current_dir(&project.shared.root);
    // It runs for the person, whichever tab has asked for the look.
    command.env_remove(tab::VARIABLE).env(MARK, "background");
    command.env("TABS_NOTIFY_TEXT", text::one_line(event["text"].as_str().unwrap_or_default()));
    let output = tempfile::tempfile().and_then(|mut input| {
        writeln!(input, "{event}").and_then(|()| input.rewind())?;
        os::output_within(command.stdin(input), LIMIT)
    });
    match output.at("run", "sh".as_ref())? {
        Some(output) if output.status.success() => Ok(()),
        Some(output) => {
            let said = String::from_utf8_lossy(&output.stderr);
            Err(Error::new(Kind::Io, format!("{}: {}", output.status, said.trim())))
        }
        None => Err(Error::new(Kind::Io, "it ran for 30 seconds, and was ended")),
    }
}
