//! `tabs wait`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Command, Context, Impact, Page, Preparation, Render, Run};
use crate::run::{Outcome, manifest, stop};
use crate::store::name::JobName;
use crate::util::error::Result;
use crate::util::notice;

/// Describes the command to the doors.
pub const COMMAND: Command =
    Command::new("wait", "Wait for a process, and report its end as `run` would have", Impact::ReadOnly, &Run(run))
        .preparation(Preparation::AnyConfig)
        .examples(&["tabs wait web"]);

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// The process, as `tabs ps` lists it
    name: JobName,
}

#[derive(Serialize)]
struct Response(Outcome);

fn run(context: &Context, request: Request) -> Result<Response> {
    let project = &context.project;
    let outcome = stop::wait(project, &manifest::named(project, context.caller()?.id(), &request.name)?)?;
    warn_about(&outcome);
    Ok(Response(outcome))
}

/// Warns of an end that the command's own output does not explain, such as a time-out.
pub fn warn_about(outcome: &Outcome) {
    if outcome.needs_telling() {
        notice::warn(format!("{} ended as {}: {}", outcome.name, outcome.reason, outcome.detail));
    }
}

impl Render for Response {
    fn render(&self, page: &mut Page) {
        page.exit_code = self.0.status();
    }
}
