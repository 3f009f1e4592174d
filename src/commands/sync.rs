//! `tabs sync`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Command, Context, Impact, Page, Render, Run};
use crate::promote::{self, Synced};
use crate::status::notify;
use crate::util::error::Result;

/// Describes the command to the doors.
pub const COMMAND: Command =
    Command::new("sync", "Bring this tab's worktree and drafts up to its target", Impact::Additive, &Run(run))
        .for_whole_tab()
        .examples(&["tabs sync", "tabs sync --continue"]);

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// Go on after conflicts are resolved and added, as `git rebase --continue` does, but with the merge strategies
    #[arg(long)]
    #[serde(default)]
    r#continue: bool,
}

fn run(context: &Context, request: Request) -> Result<Synced> {
    promote::sync(&context.project, &context.tab()?, request.r#continue)
        .inspect_err(|_| notify::later(&context.project))
}

impl Render for Synced {
    fn render(&self, page: &mut Page) {
        self.repos.iter().for_each(|repo| describe(&repo.result, &format!("{}: ", repo.path), page));
        describe(self, "", page);
    }
}

fn describe(synced: &Synced, place: &str, page: &mut Page) {
    synced.resolved.iter().for_each(|resolution| page.remark(format!("{place}{resolution}")));
    let when = if synced.moved || !synced.drafts.is_empty() { "now" } else { "already" };
    page.remark(format!("{place}{when} up to date with {} at {}", synced.target, synced.commit.short()));
}
