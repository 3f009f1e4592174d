//! `tabs pull`.

use serde::Serialize;

use super::arguments::NoArguments;
use super::{Command, Context, Impact, Page, Render, Run};
use crate::git::Branch;
use crate::promote::{self, Pulled};
use crate::util::error::Result;
use crate::util::text;

/// Describes the command to the doors.
pub const COMMAND: Command =
    Command::new("pull", "Bring the remote's commits into the shared branch", Impact::Additive, &Run(run))
        .examples(&["tabs pull"]);

#[derive(Serialize)]
struct Response {
    #[serde(flatten)]
    pulled: Pulled,
    #[serde(skip)]
    branch: Branch,
}

fn run(context: &Context, _: NoArguments) -> Result<Response> {
    Ok(Response { pulled: promote::pull(&context.project)?, branch: context.project.shared_branch()? })
}

impl Render for Response {
    fn render(&self, page: &mut Page) {
        let changed = text::count(self.pulled.paths.len(), "file");
        page.remark(format!("{} has the remote's commits; {changed} changed", self.branch));
        page.line(self.pulled.commit);
    }
}
