//! `tabs launch`.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use super::Done;
use crate::commands::{Call, Command, Impact, Run};
use crate::run::window::{self, LAUNCH};
use crate::util::error::Result;

/// Describes the command to the doors.
pub const COMMAND: Command =
    Command::new(LAUNCH, "Become a tab's command, in its window", Impact::Destructive, &Run(run));

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// The file in which `enter` has described the command
    file: PathBuf,
}

fn run(_: &Call, request: Request) -> Result<Done> {
    window::take_over(&request.file).map(|()| Done {})
}
