//! `tabs role list`.

use serde::Serialize;

use crate::claim::role::{self, HeldRole};
use crate::commands::arguments::NoArguments;
use crate::commands::{Command, Context, Impact, Page, Preparation, Render, Run};
use crate::record::Site;
use crate::util::error::Result;

/// Describes the command to the doors.
pub const COMMAND: Command =
    Command::new("list", "Show the roles that are held", Impact::ReadOnly, &Run(run)).preparation(Preparation::Claim);

#[derive(Serialize)]
struct Response {
    roles: Vec<HeldRole>,
}

fn run(context: &Context, _: NoArguments) -> Result<Response> {
    Ok(Response { roles: role::held_anywhere(&context.project)? })
}

impl Render for Response {
    fn render(&self, page: &mut Page) {
        let cells = |held: &HeldRole| {
            [
                held.role.to_string(),
                Site::qualify(held.site.as_ref(), &held.holder),
                held.token.0.to_string(),
                held.expires.map(|end| end.remaining().rough()).unwrap_or_default(),
                held.doubt.clone().unwrap_or_default(),
            ]
        };
        page.table(["ROLE", "HOLDER", "TOKEN", "LEASE", "DOUBT"], self.roles.iter().map(cells));
    }
}
