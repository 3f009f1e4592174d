//! `tabs park`.

use serde::Serialize;

use super::arguments::NoArguments;
use super::{Command, Context, Impact, Page, Preparation, Render, Run};
use crate::guard;
use crate::util::error::Result;

/// Describes the command to the doors.
pub const COMMAND: Command = Command::new(
    "park",
    "Set this tree's uncommitted work aside, in place of `git stash`",
    Impact::Destructive,
    &Run(run),
)
.preparation(Preparation::AnyConfig)
.examples(&["tabs park"]);

#[derive(Serialize)]
struct Response {
    /// The snapshot that holds the work, if there was any.
    id: Option<String>,
}

fn run(context: &Context, _: NoArguments) -> Result<Response> {
    context.require_chosen_tree()?;
    Ok(Response { id: guard::park(&context.project, &context.caller()?)?.map(|snapshot| snapshot.id) })
}

impl Render for Response {
    fn render(&self, page: &mut Page) {
        page.remark(if self.id.is_some() { "parked; `tabs unpark` brings it back" } else { "nothing to park" });
    }
}
