//! `tabs sync`.

use super::arguments::NoArguments;
use super::{Command, Context, Impact, Page, Render, Run};
use crate::promote::{self, Synced};
use crate::util::error::Result;

/// Describes the command to the doors.
pub const COMMAND: Command =
    Command::new("sync", "Bring this tab's worktree and drafts up to its target", Impact::Additive, &Run(run))
        .examples(&["tabs sync"]);

fn run(context: &Context, _: NoArguments) -> Result<Synced> {
    promote::sync(&context.project, &context.tab()?.id)
}

impl Render for Synced {
    fn render(&self, page: &mut Page) {
        let when = if self.moved || !self.drafts.is_empty() { "now" } else { "already" };
        page.remark(format!("{when} up to date with {} at {}", self.target, self.commit.short()));
    }
}
