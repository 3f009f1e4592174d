//! `tabs service attach`.

use std::ffi::OsString;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::commands::{Command, Context, Impact, Page, Render, Run, arguments};
use crate::run::service::{self, Attached};
use crate::status::ProcessRow;
use crate::store::name::JobName;
use crate::util::error::Result;
use crate::util::time::Span;

/// Describes the command to the doors.
pub const COMMAND: Command =
    Command::new("attach", "Use a shared process, starting it if no tab has", Impact::Destructive, &Run(run))
        .examples(&["tabs service attach db --idle 5m -- postgres -D data/db"]);

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// The service
    name: JobName,
    /// How long it runs on after its last tab has gone [default: 1m]
    #[arg(long, value_name = "DUR")]
    idle: Option<Span>,
    /// The command that starts it
    #[arg(value_name = "CMD", required = true, last = true)]
    #[serde(deserialize_with = "arguments::words")]
    #[schemars(with = "Vec<String>")]
    command: Vec<OsString>,
}

#[derive(Serialize)]
struct Response {
    #[serde(flatten)]
    process: Option<ProcessRow>,
    started: bool,
    #[serde(skip)]
    name: JobName,
}

fn run(context: &Context, request: Request) -> Result<Response> {
    let (project, Request { name, idle, command }) = (&context.project, request);
    arguments::require(!command.is_empty(), "no command was given")?;
    let tab = context.caller()?.for_live_claim(project)?;
    let Attached { item, started } = service::attach(project, &tab, &name, idle, &command)?;
    Ok(Response { process: ProcessRow::of(project, &item)?, started, name })
}

impl Render for Response {
    fn render(&self, page: &mut Page) {
        page.remark(format!("{} service {}", if self.started { "started" } else { "attached to" }, self.name));
    }
}
