//! `tabs role log`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::claim::role::{self, Handover};
use crate::commands::{Command, Context, Impact, Page, Preparation, Render, Run};
use crate::record::Site;
use crate::store::name::{RoleName, TabId};
use crate::util::error::Result;

/// Describes the command to the doors.
pub const COMMAND: Command =
    Command::new("log", "Show who held a role, and why it changed hands", Impact::ReadOnly, &Run(run))
        .preparation(Preparation::Claim);

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// The role
    name: RoleName,
}

#[derive(Serialize)]
struct Response {
    role: RoleName,
    history: Vec<Handover>,
}

fn run(context: &Context, request: Request) -> Result<Response> {
    Ok(Response { history: role::read(&context.project, &request.name)?.history, role: request.name })
}

impl Render for Response {
    fn render(&self, page: &mut Page) {
        let who = |tab: &Option<TabId>| tab.as_ref().map_or("-".to_owned(), ToString::to_string);
        let cells = |entry: &Handover| {
            [
                entry.time.to_string(),
                entry.token.0.to_string(),
                who(&entry.from),
                Site::qualify(entry.site.as_ref(), who(&entry.to)),
                entry.reason.clone(),
            ]
        };
        page.table(["TIME", "TOKEN", "FROM", "TO", "REASON"], self.history.iter().map(cells));
    }
}
