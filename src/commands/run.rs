//! `tabs run`.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::arguments::{self, PositiveSpan};
use super::{Command, Context, Door, Impact, Page, Render, Run};
use crate::config::Profile;
use crate::os::{self, ProcessId, files};
use crate::project::Project;
use crate::run::manifest::{self, Item, Job};
use crate::run::{self, Limits, Outcome, SupervisorMode, launch, stop, tracked};
use crate::status::ProcessRow;
use crate::store::name::{JobName, ProfileName, SlotName};
use crate::util::error::{AtPath, Error, Kind, Result};
use crate::util::text;
use crate::util::time::Span;

/// Describes the command to the doors.
pub const COMMAND: Command = Command::new(
    "run",
    "Run a command so that its whole process tree ends with it, or with the tab",
    Impact::Destructive,
    &Run(run),
)
.leaves_folder()
.examples(&[
    "tabs run --timeout 10m -- cargo test",
    "tabs run --detach --name web -- npm start",
    "tabs run --slot tests -- make",
]);

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// What `ps`, `logs`, `wait` and `stop` call it; by default the program's name
    #[arg(long, value_name = "N")]
    name: Option<JobName>,
    /// Stop it after this long
    #[arg(long, value_name = "DUR")]
    timeout: Option<PositiveSpan>,
    /// Stop it once its output and result file have been silent this long
    #[arg(long, value_name = "DUR")]
    stall: Option<PositiveSpan>,
    /// The time between SIGTERM and SIGKILL [default: 3s]
    #[arg(long, value_name = "DUR")]
    grace: Option<Span>,
    /// First wait for one of these slots, which [slots] in .tabs.toml names
    #[arg(long, value_name = "NAME")]
    slot: Option<SlotName>,
    /// Take the limits and the slot from [run.profiles.NAME] in .tabs.toml
    #[arg(long, value_name = "NAME")]
    profile: Option<ProfileName>,
    /// A file that the command must write for the run to count as ok
    #[arg(long, value_name = "FILE")]
    result: Option<PathBuf>,
    /// Write how it ended to this file, as JSON
    #[arg(long, value_name = "FILE")]
    outcome: Option<PathBuf>,
    /// Return at once, and leave it running until it or the tab ends
    #[arg(long)]
    #[serde(default)]
    detach: bool,
    /// The command and its arguments
    #[arg(value_name = "CMD", required = true, last = true)]
    #[serde(deserialize_with = "arguments::words")]
    #[schemars(with = "Vec<String>")]
    command: Vec<OsString>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Response {
    Detached(ProcessRow),
    Ended {
        #[serde(flatten)]
        outcome: Outcome,
        /// The end of the output, where the door has no streams for the command to write to.
        #[serde(skip_serializing_if = "Option::is_none")]
        output: Option<String>,
        /// The command died of Ctrl-C.
        #[serde(skip)]
        interrupted: bool,
        /// Why its output could not be passed on.
        #[serde(skip)]
        unwritten: Option<Error>,
    },
}

fn run(context: &Context, request: Request) -> Result<Response> {
    let (project, words) = (&context.project, &request.command);
    let item = register(context, &request)?;
    let response = match context.call.door {
        _ if request.detach => Response::Detached(detach(project, &item, words)?),
        Door::Cli { json, .. } => {
            let mode = if json { SupervisorMode::Json } else { SupervisorMode::Foreground };
            let finished = run::supervise(&project.in_shared_tree()?, &item.key, words, mode)?;
            let unwritten = finished.unwritten.map_or(Ok(()), Err).at("write", "the command's output".as_ref()).err();
            Response::Ended { outcome: finished.outcome, output: None, interrupted: finished.interrupted, unwritten }
        }
        // A supervisor takes over its process's signals, children and streams, so here it gets a process of its own.
        Door::Mcp | Door::Top => {
            launch::detach(project, &item, words, |_| ())?.wait().at("wait for", Path::new(&words[0]))?;
            let outcome = stop::wait(project, &item)?;
            let output = Some(super::logs::tail(&run::read_log(&item.log(project))?));
            Response::Ended { outcome, output, interrupted: false, unwritten: None }
        }
    };
    if let Response::Ended { outcome, .. } = &response {
        super::wait::warn_about(outcome);
    }
    Ok(response)
}

/// Checks the request and puts the job on record, which comes before anything starts.
fn register(context: &Context, request: &Request) -> Result<Item> {
    let project = &context.project;
    arguments::require(!request.command.is_empty(), "no command was given")?;
    let config = project.config()?;
    let flags = Profile {
        timeout: request.timeout.map(|limit| limit.0),
        stall: request.stall.map(|limit| limit.0),
        grace: request.grace,
        slot: request.slot.clone(),
    };
    let profile = request.profile.as_ref().map(|name| configured(&config.run.profiles, name, "run.profiles"));
    let profile = profile.transpose()?.cloned().unwrap_or_default();
    let limits = Limits::resolve(&flags, &profile, &config.run)?;
    let slot = flags.slot.or(profile.slot);
    slot.iter().try_for_each(|name| configured(&config.slots, name, "slots").map(drop))?;
    let [result_file, outcome_file] = [&request.result, &request.outcome]
        .map(|path| path.as_ref().map(|path| files::resolve(&project.folder.join(path))));
    if let Some(path) =
        outcome_file.as_ref().filter(|path| result_file.as_ref() == Some(path) || path.exists() && !path.is_file())
    {
        return Err(Error::usage(format!("the outcome cannot go to {}", path.display()))
            .hint("give --outcome an ordinary file of its own"));
    }
    let caller = context.caller()?;
    // With no tab, nothing would ever end a detached job.
    let tab = (request.detach || context.means_a_tab(&caller)).then(|| caller.for_live_claim(project)).transpose()?;
    tab.iter().filter(|_| request.detach).try_for_each(|tab| launch::require_lasting(project, tab))?;
    tab.iter().try_for_each(|tab| tracked::make_scratch(project, tab))?;
    let job = Job {
        result_file,
        outcome_file,
        slot,
        detached: request.detach,
        tied_to: (context.call.door == Door::Mcp && !request.detach).then(ProcessId::own).flatten(),
        ..Job::new(&request.command, project.folder.clone(), limits)
    };
    launch::register(
        project,
        tab.as_ref().map(|tab| &tab.id),
        request.name.clone(),
        Path::new(&request.command[0]),
        job,
    )
}

/// Looks a name up in a table of the config.
fn configured<'a, N: Ord + std::fmt::Display, T>(table: &'a BTreeMap<N, T>, name: &N, key: &str) -> Result<&'a T> {
    table.get(name).ok_or_else(|| {
        let known = Some(text::some_of(table.keys())).filter(|known| !known.is_empty());
        Error::usage(format!("{name} is not in [{key}] of .tabs.toml"))
            .hint(format!("add it there{}", known.map(|known| format!(", or use one of: {known}")).unwrap_or_default()))
    })
}

fn detach(project: &Project, item: &Item, words: &[OsString]) -> Result<ProcessRow> {
    os::interrupt::let_run(launch::detach(project, item, words, |_| ())?);
    let item = manifest::find(project, &item.key)?.unwrap_or(item.clone());
    if let Some(outcome) = item.job().and_then(|job| job.outcome.as_ref()).filter(|outcome| outcome.never_started()) {
        return Err(Error::new(Kind::Io, &outcome.detail).hint("check the command's name and PATH"));
    }
    ProcessRow::of(project, &item)?.ok_or_else(|| Error::new(Kind::NotFound, format!("{} is not listed", item.name)))
}

impl Render for Response {
    fn render(&self, page: &mut Page) {
        match self {
            Self::Detached(ProcessRow { name, waits_for, .. }) => {
                let begun = waits_for
                    .as_ref()
                    .map_or(format!("started {name}"), |slot| format!("{name} waits for the slot {slot}"));
                page.remark(format!("{begun}; `tabs logs {name}` shows its output, and `tabs stop {name}` ends it"));
                page.line(name.as_str());
            }
            Self::Ended { outcome, .. } => page.exit_code = outcome.status(),
        }
    }

    fn finish(self, _: bool) -> Result<()> {
        let Self::Ended { interrupted, unwritten, .. } = self else { return Ok(()) };
        if interrupted {
            os::die_of_interrupt();
        }
        unwritten.map_or(Ok(()), Err)
    }
}
