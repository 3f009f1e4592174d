//! `tabs supervise`.

use std::ffi::OsString;

use schemars::JsonSchema;
use serde::Deserialize;

use super::Done;
use crate::commands::{Call, Command, Impact, Run, arguments};
use crate::os;
use crate::project::Project;
use crate::run::background::{self, SUPERVISE};
use crate::run::manifest::{self, Key};
use crate::run::{self, SupervisorMode};
use crate::status::news::News;
use crate::status::{ProcessRow, notify};
use crate::tab::Tab;
use crate::util::error::Result;

/// Describes the command to the doors.
pub const COMMAND: Command =
    Command::new(SUPERVISE, "Supervise a job that is on record", Impact::Destructive, &Run(run));

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// Only for other supervisors to see, so that they spare this one
    #[arg(long)]
    #[serde(default)]
    service: bool,
    /// The job's item in the manifest
    key: String,
    /// The command and its arguments
    #[arg(required = true, last = true)]
    #[serde(deserialize_with = "arguments::words")]
    #[schemars(with = "Vec<String>")]
    command: Vec<OsString>,
}

fn run(call: &Call, request: Request) -> Result<Done> {
    os::detach();
    let (project, key) = (Project::discover(&call.folder)?, Key(request.key));
    background::logged(&project.state, SUPERVISE, || {
        run::supervise(&project, &key, &request.command, SupervisorMode::Background)?;
        tell_of_failure(&project, &key)
    })?;
    Ok(Done {})
}

/// Tells the job's tabs and the person if it has ended badly.
fn tell_of_failure(project: &Project, key: &Key) -> Result<()> {
    let row = manifest::find(project, key)?.map(|item| ProcessRow::of(project, &item)).transpose()?.flatten();
    let Some(row) = row.filter(|row| row.has_failed) else { return Ok(()) };
    // This process has read the config when the job started.
    let project = &project.in_shared_tree()?;
    for id in row.tab.iter().chain(&row.users) {
        Tab::find(project, id)?.map_or(Ok(()), |tab| News::open(project, &tab)?.post())?;
    }
    notify::later(project);
    Ok(())
}
