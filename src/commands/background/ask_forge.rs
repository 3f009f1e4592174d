//! `tabs ask-forge`.

use super::Done;
use crate::commands::arguments::NoArguments;
use crate::commands::{Command, Context, Impact, Preparation, Run};
use crate::promote::review;
use crate::run::background::{self, ASK_FORGE};
use crate::util::error::Result;

/// Describes the command to the doors.
pub const COMMAND: Command =
    Command::new(ASK_FORGE, "Read the state of the tabs' pull requests", Impact::Additive, &Run(run))
        .preparation(Preparation::Background);

fn run(context: &Context, _: NoArguments) -> Result<Done> {
    let project = &context.project;
    background::logged(&project.state, ASK_FORGE, || review::refresh_pull_requests(project)).map(|()| Done {})
}
