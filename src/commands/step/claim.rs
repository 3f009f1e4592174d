//! `tabs step claim`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Granted;
use crate::claim::step::{self, StepNumber, Waivers};
use crate::commands::{Command, Context, Impact, Preparation, Run, arguments};
use crate::store::name::SequenceName;
use crate::util::error::Result;

/// Describes the command to the doors.
pub const COMMAND: Command = Command::new("claim", "Take a particular step number", Impact::Additive, &Run(run))
    .preparation(Preparation::Claim)
    .examples(&["tabs step claim 42 --reopen"]);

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
    /// Take a number that has landed, for a follow-up
    #[arg(long)]
    #[serde(default)]
    reopen: bool,
    /// Take a number far past the next one
    #[arg(long)]
    #[serde(default)]
    far: bool,
}

fn run(context: &Context, request: Request) -> Result<Granted> {
    let (project, Request { number, seq, reopen, far }) = (&context.project, request);
    project.shared_tip()?;
    let caller = context.caller()?;
    let tab = if context.means_a_tab(&caller) { caller.for_claim(project)? } else { caller.require()?.clone() };
    step::claim(project, &tab, &seq, number, Waivers { reopen, far })?;
    Ok(Granted { numbers: vec![number], sequence: seq, tab: Some(tab.id) })
}
