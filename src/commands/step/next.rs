//! `tabs step next`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Granted;
use crate::claim::step;
use crate::commands::{Command, Context, Impact, Preparation, Run, arguments};
use crate::store::name::SequenceName;
use crate::util::error::Result;

/// Describes the command to the doors.
pub const COMMAND: Command =
    Command::new("next", "Draw the next step number, which nobody else will get", Impact::Additive, &Run(run))
        .preparation(Preparation::Claim)
        .examples(&["tabs step next", "tabs step next --seq adr --count 3"]);

const MAX_COUNT: u32 = 1_000_000;

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// The sequence
    #[arg(long, value_name = "NAME", default_value_t)]
    #[serde(default)]
    seq: SequenceName,
    /// How many numbers to draw [default: 1]
    #[arg(long, value_name = "N")]
    #[schemars(range(min = 1, max = MAX_COUNT))]
    count: Option<u32>,
}

fn run(context: &Context, request: Request) -> Result<Granted> {
    let (project, count) = (&context.project, request.count.unwrap_or(1));
    arguments::require((1..=MAX_COUNT).contains(&count), &format!("--count must be from 1 to {MAX_COUNT}"))?;
    project.shared_tip()?;
    let caller = context.caller()?;
    let tab = context.means_a_tab(&caller).then(|| caller.for_claim(project)).transpose()?.map(|tab| tab.id);
    let numbers = step::next(project, tab.as_ref(), &request.seq, count)?.iter().collect();
    Ok(Granted { numbers, sequence: request.seq, tab })
}
