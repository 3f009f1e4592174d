//! `tabs role renew`.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::claim::role::{self, HeldRole};
use crate::commands::arguments::PositiveSpan;
use crate::commands::{Command, Context, Impact, Preparation, Run};
use crate::store::name::RoleName;
use crate::util::error::Result;

/// Describes the command to the doors.
pub const COMMAND: Command = Command::new("renew", "Extend this tab's lease on a role", Impact::Additive, &Run(run))
    .preparation(Preparation::Claim)
    .examples(&["tabs role renew deployer --ttl 10m"]);

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// The role
    name: RoleName,
    /// The new length of the lease
    #[arg(long, value_name = "DUR")]
    ttl: Option<PositiveSpan>,
}

fn run(context: &Context, request: Request) -> Result<HeldRole> {
    let holder = context.caller()?.as_holder(&context.project)?;
    role::renew(&context.project, holder.as_ref(), &request.name, request.ttl.map(|ttl| ttl.0))
}
