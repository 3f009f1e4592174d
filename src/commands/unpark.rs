//! `tabs unpark`.

use serde::Serialize;

use super::arguments::NoArguments;
use super::{Command, Context, Impact, Page, Preparation, Render, Run};
use crate::guard;
use crate::merge::Resolution;
use crate::util::error::Result;

/// Describes the command to the doors.
pub const COMMAND: Command =
    Command::new("unpark", "Bring back the work that was parked last", Impact::Additive, &Run(run))
        .preparation(Preparation::AnyConfig)
        .examples(&["tabs unpark"]);

#[derive(Serialize)]
struct Response {
    /// The snapshot that held the work.
    id: String,
    resolved: Vec<Resolution>,
}

fn run(context: &Context, _: NoArguments) -> Result<Response> {
    context.require_chosen_tree()?;
    let (snapshot, resolved) = guard::unpark(&context.project, &context.caller()?)?;
    Ok(Response { id: snapshot.id, resolved })
}

impl Render for Response {
    fn render(&self, page: &mut Page) {
        self.resolved.iter().for_each(|resolution| page.remark(resolution));
        page.remark(format!("brought back the work parked as {}", self.id));
    }
}
