//! `tabs track`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::arguments::Text;
use super::{Command, Context, Impact, Page, Render, Run};
use crate::run::tracked;
use crate::store::name::{JobName, TabId};
use crate::util::error::Result;

/// Describes the command to the doors.
pub const COMMAND: Command = Command::new(
    "track",
    "Register something outside, such as a container, to end with the tab",
    Impact::Destructive,
    &Run(run),
)
.examples(&["tabs track db --cleanup 'docker rm -f db'"]);

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// What to call it
    name: JobName,
    /// Run by `sh` when the tab ends
    #[arg(long, value_name = "SHELL LINE")]
    cleanup: Text,
}

#[derive(Serialize)]
struct Response {
    name: JobName,
    tab: TabId,
}

fn run(context: &Context, request: Request) -> Result<Response> {
    let tab = context.caller()?.for_live_claim(&context.project)?.id;
    tracked::track(&context.project, &tab, &request.name, &request.cleanup.0)?;
    Ok(Response { name: request.name, tab })
}

impl Render for Response {
    fn render(&self, page: &mut Page) {
        page.remark(format!("{} will be cleaned up when tab {} ends", self.name, self.tab));
    }
}
