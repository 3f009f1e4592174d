//! `tabs sync`.

use serde::Serialize;

use super::arguments::NoArguments;
use super::{Command, Context, Impact, Page, Render, Run};
use crate::git::Branch;
use crate::promote::{self, Synced};
use crate::util::error::Result;

/// Describes the command to the doors.
pub const COMMAND: Command =
    Command::new("sync", "Bring this tab's worktree and drafts up to the shared branch", Impact::Additive, &Run(run))
        .examples(&["tabs sync"]);

#[derive(Serialize)]
struct Response {
    #[serde(flatten)]
    synced: Synced,
    #[serde(skip)]
    branch: Branch,
}

fn run(context: &Context, _: NoArguments) -> Result<Response> {
    let project = &context.project;
    Ok(Response { synced: promote::sync(project, &context.tab()?.id)?, branch: project.shared_branch()? })
}

impl Render for Response {
    fn render(&self, page: &mut Page) {
        let when = if self.synced.moved || !self.synced.drafts.is_empty() { "now" } else { "already" };
        page.remark(format!("{when} up to date with {} at {}", self.branch, self.synced.commit.short()));
    }
}
