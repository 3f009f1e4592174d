//! `tabs role check`.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::claim::role::{self, HeldRole, Token};
use crate::commands::{Command, Context, Impact, Preparation, Run};
use crate::store::name::RoleName;
use crate::util::error::Result;

/// Describes the command to the doors.
pub const COMMAND: Command =
    Command::new("check", "Fail unless this tab, or the token, still holds the role", Impact::Additive, &Run(run))
        .preparation(Preparation::Claim)
        .examples(&["tabs role check deployer --token 7"]);

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// The role
    name: RoleName,
    /// The token that the claim gave
    #[arg(long, value_name = "N")]
    token: Option<u64>,
}

fn run(context: &Context, request: Request) -> Result<HeldRole> {
    let (project, caller) = (&context.project, context.caller()?);
    // A token speaks for itself, so whoever checks one takes no tab.
    let tab = if request.token.is_some() { caller.tab } else { caller.as_holder(project)? };
    role::check(project, tab.as_ref(), &request.name, request.token.map(Token))
}
