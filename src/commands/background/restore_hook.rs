//! `tabs restore-hook`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Done;
use crate::commands::{Command, Context, Impact, Preparation, Run};
use crate::hooks::standby;
use crate::os::{Pid, Process};
use crate::run::background::{self, RESTORE_HOOK};
use crate::util::error::Result;

/// Describes the command to the doors.
pub const COMMAND: Command =
    Command::new(RESTORE_HOOK, "Put the reference-transaction hook back", Impact::Additive, &Run(run))
        .preparation(Preparation::Background);

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// The rebase to wait for
    after: Pid,
}

fn run(context: &Context, request: Request) -> Result<Done> {
    let project = &context.project;
    let restore = || standby::restore_after(project, Process::find(request.after));
    background::logged(&project.state, RESTORE_HOOK, restore).map(|()| Done {})
}
