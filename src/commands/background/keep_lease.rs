//! `tabs keep-lease`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Done;
use crate::claim::role::remote::KEEPER;
use crate::clones;
use crate::commands::{Command, Context, Impact, Preparation, Run};
use crate::store::name::RoleName;
use crate::util::error::Result;

/// Describes the command to the doors.
pub const COMMAND: Command =
    Command::new(KEEPER, "Renew a role's lease on the remote while its holder lives", Impact::Additive, &Run(run))
        .preparation(Preparation::Background);

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// The role
    role: RoleName,
}

fn run(context: &Context, request: Request) -> Result<Done> {
    clones::keeper::keep(&context.project, &request.role).map(|()| Done {})
}
