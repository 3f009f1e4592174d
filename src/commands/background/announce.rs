//! `tabs announce`.

use super::Done;
use crate::clones;
use crate::commands::arguments::NoArguments;
use crate::commands::{Command, Context, Impact, Preparation, Run};
use crate::run::background::{self, ANNOUNCE};
use crate::util::error::Result;

/// Describes the command to the doors.
pub const COMMAND: Command =
    Command::new(ANNOUNCE, "Tell the other clones about this one's tabs", Impact::Additive, &Run(run))
        .preparation(Preparation::Background);

fn run(context: &Context, _: NoArguments) -> Result<Done> {
    background::logged(&context.project.state, ANNOUNCE, || clones::announce(&context.project)).map(|()| Done {})
}
