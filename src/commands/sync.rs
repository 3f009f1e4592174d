//! `tabs sync`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Command, Context, Impact, Page, Render, Run};
use crate::promote::{self, Synced};
use crate::util::error::Result;

/// Describes the command to the doors.
pub const COMMAND: Command =
    Command::new("sync", "Bring this tab's worktree and drafts up to its target", Impact::Additive, &Run(run))
        .examples(&["tabs sync", "tabs sync --continue"]);

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// Go on after conflicts are resolved and added, as `git rebase --continue` does, but with the merge strategies
    #[arg(long)]
    #[serde(default)]
    r#continue: bool,
}

fn run(context: &Context, request: Request) -> Result<Synced> {
    promote::sync(&context.project, &context.tab()?.id, request.r#continue)
}

impl Render for Synced {
    fn render(&self, page: &mut Page) {
        self.resolved.iter().for_each(|resolution| page.remark(resolution));
        let when = if self.moved || !self.drafts.is_empty() { "now" } else { "already" };
        page.remark(format!("{when} up to date with {} at {}", self.target, self.commit.short()));
    }
}
