//! `tabs untrack`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Command, Context, Impact, Page, Render, Run};
use crate::run::tracked;
use crate::store::name::{JobName, TabId};
use crate::util::error::Result;

/// Describes the command to the doors.
pub const COMMAND: Command =
    Command::new("untrack", "Forget a tracked thing without cleaning it up", Impact::Destructive, &Run(run))
        .examples(&["tabs untrack db"]);

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// What it is called
    name: JobName,
}

#[derive(Serialize)]
struct Response {
    name: JobName,
    tab: TabId,
}

fn run(context: &Context, request: Request) -> Result<Response> {
    // A failed cleanup outlives its tab, and --tab still reaches it.
    let tab = context.tab().map(|tab| tab.id).or_else(|error| context.call.tab.clone().ok_or(error))?;
    tracked::untrack(&context.project, &tab, &request.name)?;
    Ok(Response { name: request.name, tab })
}

impl Render for Response {
    fn render(&self, page: &mut Page) {
        page.remark(format!("no longer tracking {}; its cleanup was not run", self.name));
    }
}
