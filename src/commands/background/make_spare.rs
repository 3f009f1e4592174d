//! `tabs make-spare`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Done;
use crate::checkout::spare;
use crate::claim::step;
use crate::commands::{Command, Context, Impact, Preparation, Run};
use crate::run::background::{self, MAKE_SPARE};
use crate::run::manifest::Key;
use crate::util::error::Result;

/// Describes the command to the doors.
pub const COMMAND: Command =
    Command::new(MAKE_SPARE, "Check out the files for a worktree to come", Impact::Additive, &Run(run))
        .preparation(Preparation::Background);

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// The spare's item in the manifest
    key: String,
}

fn run(context: &Context, request: Request) -> Result<Done> {
    background::logged(&context.project.state, MAKE_SPARE, || {
        spare::make(&context.project, &Key(request.key))?;
        // Where `init` was never run, this spares the first commit the wait.
        step::scan_history(&context.project).map(|()| Done {})
    })
}
