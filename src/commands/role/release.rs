//! `tabs role release`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::claim::role;
use crate::commands::{Command, Context, Impact, Page, Preparation, Render, Run};
use crate::store::name::RoleName;
use crate::util::error::Result;

/// Describes the command to the doors.
pub const COMMAND: Command = Command::new("release", "Give a role up", Impact::Additive, &Run(run))
    .preparation(Preparation::Claim)
    .examples(&["tabs role release reviewer"]);

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// The role
    name: RoleName,
}

#[derive(Serialize)]
struct Response {
    role: RoleName,
}

fn run(context: &Context, request: Request) -> Result<Response> {
    let holder = context.caller()?.as_holder(&context.project)?;
    role::release(&context.project, holder.as_ref(), &request.name)?;
    Ok(Response { role: request.name })
}

impl Render for Response {
    fn render(&self, page: &mut Page) {
        page.remark(format!("released {}", self.role));
    }
}
