//! `tabs empty-trash`.

use super::Done;
use crate::cleanup::trash;
use crate::commands::arguments::NoArguments;
use crate::commands::{Command, Context, Impact, Preparation, Run};
use crate::run::background::{self, EMPTY_TRASH};
use crate::util::error::Result;

/// Describes the command to the doors.
pub const COMMAND: Command =
    Command::new(EMPTY_TRASH, "Delete the worktrees of ended tabs", Impact::Destructive, &Run(run))
        .preparation(Preparation::Background);

fn run(context: &Context, _: NoArguments) -> Result<Done> {
    let project = &context.project;
    background::logged(&project.state, EMPTY_TRASH, || trash::empty(project)).map(|()| Done {})
}
