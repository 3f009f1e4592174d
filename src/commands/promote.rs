//! `tabs promote`.

use std::ffi::OsString;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::arguments::{self, Text};
use super::{Command, Context, Impact, Page, Render, Run};
use crate::git::Branch;
use crate::promote::{self, CommitMessage, Landed, PromoteOptions, Promoted, Work};
use crate::util::error::Result;
use crate::util::text;

/// Describes the command to the doors.
pub const COMMAND: Command = Command::new(
    "promote",
    "Land this tab's commits, or named files, on the shared branch",
    Impact::Destructive,
    &Run(run),
)
.examples(&[
    "tabs promote",
    "tabs promote --squash -m \"Fix the parser\" --push",
    "tabs promote -m \"Update the notes\" notes.md",
]);

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// Land only these files, as one commit. A draft lands at its path under drafts/; SRC:DEST names another
    #[arg(value_name = "PATH")]
    #[serde(default, deserialize_with = "arguments::words")]
    #[schemars(with = "Option<Vec<String>>")]
    paths: Vec<OsString>,
    /// Land the tab's commits as one
    #[arg(long)]
    #[serde(default)]
    squash: bool,
    /// The message of the new commit
    #[arg(short, long, value_name = "MSG", allow_hyphen_values = true)]
    #[serde(default, deserialize_with = "arguments::one_part")]
    #[schemars(with = "Option<Text>")]
    message: Vec<Text>,
    /// Replace the shared version of the files instead of merging with it
    #[arg(long)]
    #[serde(default)]
    overwrite: bool,
    /// Skip the repository's own commit hooks for the new commit
    #[arg(long)]
    #[serde(default)]
    no_verify: bool,
    /// Then push the shared branch, merging in whatever the remote has
    #[arg(long)]
    #[serde(default)]
    push: bool,
    /// Run every check, even where an earlier result could be reused
    #[arg(long)]
    #[serde(default)]
    rerun: bool,
}

#[derive(Serialize)]
struct Response {
    #[serde(flatten)]
    promoted: Promoted,
    #[serde(skip)]
    branch: Branch,
}

fn run(context: &Context, request: Request) -> Result<Response> {
    let (project, options) = (&context.project, PromoteOptions { push: request.push, rerun: request.rerun });
    let work = request.into_work()?;
    let promoted = promote::promote(project, &context.caller()?, &work, options)?;
    Ok(Response { promoted, branch: project.shared_branch()? })
}

impl Request {
    fn into_work(self) -> Result<Work> {
        let (has_paths, has_message) = (!self.paths.is_empty(), !self.message.is_empty());
        let makes_commit = self.squash || has_paths;
        arguments::require(!(self.squash && has_paths), "--squash cannot be used with paths")?;
        arguments::require(has_message || !makes_commit, "the new commit needs a message; give it with --message")?;
        arguments::require(makes_commit || !has_message, "--message needs --squash or paths")?;
        arguments::require(makes_commit || !self.no_verify, "--no-verify needs --squash or paths")?;
        arguments::require(has_paths || !self.overwrite, "--overwrite needs paths")?;
        let message = CommitMessage { text: Text::join(&self.message, "\n\n"), verify: !self.no_verify };
        Ok(match (self.squash, has_paths) {
            (true, _) => Work::Squash { message },
            (false, true) => Work::Paths { message, paths: self.paths, overwrite: self.overwrite },
            (false, false) => Work::Commits,
        })
    }
}

impl Render for Response {
    fn render(&self, page: &mut Page) {
        let (Landed { commit, commits, paths, .. }, branch) = (&self.promoted.landed, &self.branch);
        page.remark(match commits {
            0 => format!("nothing to land; {branch} has all of this already"),
            _ => format!(
                "landed {} on {branch}, changing {}",
                text::count(*commits, "commit"),
                text::count(paths.len(), "file")
            ),
        });
        if self.promoted.pushed {
            page.remark(format!("pushed {branch}"));
        }
        page.line(commit);
    }
}
