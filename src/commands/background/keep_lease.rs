//! `tabs keep-lease`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Done;
use crate::clones;
use crate::commands::{Command, Context, Impact, Preparation, Run};
use crate::run::background::{self, KEEP_LEASE};
use crate::store::name::RoleName;
use crate::util::error::Result;

/// Describes the command to the doors.
pub const COMMAND: Command =
    Command::new(KEEP_LEASE, "Renew a role's lease on the remote while its holder lives", Impact::Additive, &Run(run))
        .preparation(Preparation::Background);

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// The role
    role: RoleName,
}

fn run(context: &Context, request: Request) -> Result<Done> {
    let project = &context.project;
    background::logged(&project.state, KEEP_LEASE, || clones::keeper::keep(project, &request.role)).map(|()| Done {})
}
