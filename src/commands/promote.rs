//! `tabs promote`.

use std::ffi::OsString;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::arguments::{self, Text};
use super::{Command, Context, Impact, Page, Render, Run};
use crate::config::Land;
use crate::git::Upstream;
use crate::promote::review::{self, Proposal};
use crate::promote::{self, CommitMessage, Landed, PromoteOptions, Promoted, Work};
use crate::tab::Tab;
use crate::util::error::{Error, Result};
use crate::util::text;

/// Describes the command to the doors.
pub const COMMAND: Command =
    Command::new("promote", "Land this tab's commits, or named files, on its target", Impact::Destructive, &Run(run))
        .examples(&[
            "tabs promote",
            "tabs promote --squash -m \"Fix the parser\" --push",
            "tabs promote --pr --draft",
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
    /// The message of the new commit, or the title and description of a new pull request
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
    /// Then push the target, merging in whatever the remote has
    #[arg(long)]
    #[serde(default)]
    push: bool,
    /// Push the tab's branch, and open or update a pull request against its target
    #[arg(long)]
    #[serde(default)]
    pr: bool,
    /// Open the pull request as a draft
    #[arg(long)]
    #[serde(default)]
    draft: bool,
    /// Land on the local branch, even where `land` is "pr"
    #[arg(long)]
    #[serde(default)]
    local: bool,
    /// Run every check, even where an earlier result could be reused
    #[arg(long)]
    #[serde(default)]
    rerun: bool,
}

#[derive(Serialize)]
struct Response {
    #[serde(flatten)]
    promoted: Promoted,
    /// Where the tab's branch is on the remote, if the work goes through a pull request.
    #[serde(skip_serializing_if = "Option::is_none")]
    upstream: Option<Upstream>,
}

fn run(context: &Context, request: Request) -> Result<Response> {
    let (project, options) = (&context.project, PromoteOptions { push: request.push, rerun: request.rerun });
    let is_local = request.local || request.push;
    arguments::require(!(request.pr && is_local), "--pr cannot be used with --local or --push")?;
    if request.pr || !is_local && project.config()?.land == Land::PullRequest {
        let (proposal, caller) = (request.into_proposal()?, context.caller()?);
        let promoted = review::propose(project, &caller, &proposal)?;
        let upstream = Tab::get(project, &caller.require()?.id)?.review.map(|review| review.upstream);
        return Ok(Response { promoted, upstream });
    }
    arguments::require(!request.draft, "--draft needs --pr")?;
    let work = request.into_work()?;
    Ok(Response { promoted: promote::promote(project, &context.caller()?, &work, options)?, upstream: None })
}

impl Request {
    fn into_proposal(self) -> Result<Proposal> {
        if !self.paths.is_empty() || self.overwrite {
            return Err(Error::usage("a pull request holds a tab's commits, and not named files")
                .hint("commit them in a tab, or add --local to land them on the local branch"));
        }
        let has_message = !self.message.is_empty();
        arguments::require(has_message || !self.squash, "the new commit needs a message; give it with --message")?;
        arguments::require(self.squash || !self.no_verify, "--no-verify needs --squash or paths")?;
        let message = has_message.then(|| self.commit_message());
        Ok(Proposal { message, squash: self.squash, draft: self.draft, rerun: self.rerun })
    }

    fn commit_message(&self) -> CommitMessage {
        CommitMessage { text: Text::join(&self.message, "\n\n"), verify: !self.no_verify }
    }

    fn into_work(self) -> Result<Work> {
        let (has_paths, has_message) = (!self.paths.is_empty(), !self.message.is_empty());
        let makes_commit = self.squash || has_paths;
        arguments::require(!(self.squash && has_paths), "--squash cannot be used with paths")?;
        arguments::require(has_message || !makes_commit, "the new commit needs a message; give it with --message")?;
        arguments::require(makes_commit || !has_message, "--message needs --squash or paths")?;
        arguments::require(makes_commit || !self.no_verify, "--no-verify needs --squash or paths")?;
        arguments::require(has_paths || !self.overwrite, "--overwrite needs paths")?;
        let message = self.commit_message();
        Ok(match (self.squash, has_paths) {
            (true, _) => Work::Squash { message },
            (false, true) => Work::Paths { message, paths: self.paths, overwrite: self.overwrite },
            (false, false) => Work::Commits,
        })
    }
}

impl Render for Response {
    fn render(&self, page: &mut Page) {
        let (Landed { commit, commits, paths, .. }, branch) = (&self.promoted.landed, &self.promoted.target);
        if let Some(upstream) = self.upstream.as_ref().filter(|_| *commits > 0) {
            page.remark(format!("pushed {} for {branch} to {upstream}", text::count(*commits, "commit")));
            return match &self.promoted.pr {
                Some(request) => {
                    page.remark(format!("pull request {request}"));
                    page.line(text::one_line(&request.url));
                }
                None => {
                    page.remark(
                        "no pull request was opened or updated, as none of gh, glab and tea is logged in to this remote's host",
                    );
                    page.line(commit);
                }
            };
        }
        self.promoted.landed.resolved.iter().for_each(|resolution| page.remark(resolution));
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
