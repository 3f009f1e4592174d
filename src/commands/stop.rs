//! `tabs stop`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Command, Context, Impact, Page, Preparation, Render, Run};
use crate::run::{Outcome, manifest, service, stop};
use crate::store::name::JobName;
use crate::util::error::Result;

/// Describes the command to the doors.
pub const COMMAND: Command =
    Command::new("stop", "End a process and everything that it started", Impact::Destructive, &Run(run))
        .preparation(Preparation::AnyConfig)
        .examples(&["tabs stop web"]);

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// The process, as `tabs ps` lists it
    name: JobName,
}

#[derive(Serialize)]
struct Response(Outcome);

fn run(context: &Context, request: Request) -> Result<Response> {
    let (project, caller) = (&context.project, context.caller()?);
    let item = manifest::named(project, caller.id(), &request.name)?;
    service::require_unshared(project, &item, caller.id())?;
    stop::stop(project, &item).inspect(|outcome| stop::note_reported(project, &item, outcome)).map(Response)
}

impl Render for Response {
    fn render(&self, page: &mut Page) {
        page.remark(format!("{} has ended ({})", self.0.name, self.0.reason));
    }
}
