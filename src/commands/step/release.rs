//! `tabs step release`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::claim::step::{self, StepNumber};
use crate::commands::{Command, Context, Impact, Page, Preparation, Render, Run, arguments};
use crate::store::name::SequenceName;
use crate::util::error::Result;

/// Describes the command to the doors.
pub const COMMAND: Command =
    Command::new("release", "Give a step number up; `next` will not draw it again", Impact::Additive, &Run(run))
        .preparation(Preparation::Claim);

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// The number
    #[arg(value_name = "N")]
    #[serde(deserialize_with = "arguments::checked_number")]
    number: StepNumber,
    /// The sequence
    #[arg(long, value_name = "NAME", default_value_t)]
    #[serde(default)]
    seq: SequenceName,
}

#[derive(Serialize)]
struct Response {
    numbers: [StepNumber; 1],
    sequence: SequenceName,
}

fn run(context: &Context, request: Request) -> Result<Response> {
    let project = &context.project;
    project.shared_tip()?;
    let caller = context.caller()?;
    caller.require()?;
    step::release(project, &caller.for_claim(project)?, &request.seq, request.number)?;
    Ok(Response { numbers: [request.number], sequence: request.seq })
}

impl Render for Response {
    fn render(&self, page: &mut Page) {
        page.remark(format!("released {} {}", self.sequence, self.numbers[0]));
    }
}
