//! `tabs promote`.

use std::ffi::OsString;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::arguments::{self, Text};
use super::{Command, Context, Impact, Page, Render, Run};
use crate::checkout::{dependencies, spare};
use crate::config::{Land, OuterPath};
use crate::linked::InRepo;
use crate::promote::folder::{self, Sources};
use crate::promote::review::Proposal;
use crate::promote::{self, CommitMessage, Landed, PromoteOptions, Promoted, Work};
use crate::status::{failed_check, notify};
use crate::util::error::{Error, Result};
use crate::util::notice;
use crate::util::text;

/// Describes the command to the doors.
pub const COMMAND: Command =
    Command::new("promote", "Land this tab's commits, or named files, on its target", Impact::Destructive, &Run(run))
        .for_whole_tab()
        .examples(&[
            "tabs promote",
            "tabs promote --squash -m \"Fix the parser\" --push",
            "tabs promote --pr --draft",
            "tabs promote -m \"Update the notes\" notes.md",
        ]);

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// Land only these files, as one commit. A draft lands where it was copied from; SRC:DEST names another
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
    /// The `[[folder]]` that the files have landed in, if not in the repository.
    #[serde(skip_serializing_if = "Option::is_none")]
    folder: Option<OuterPath>,
}

fn run(context: &Context, request: Request) -> Result<Response> {
    let (project, is_local) = (&context.project, request.local || request.push);
    let options = PromoteOptions { push: request.push, rerun: request.rerun, is_local };
    arguments::require(!(request.pr && is_local), "--pr cannot be used with --local or --push")?;
    let caller = context.caller()?;
    if let Some(tab) = &caller.tab
        && let Some(sources) = Sources::named(project, tab, &request.paths)?
    {
        arguments::require(!(request.pr || request.push || request.draft), "files of a folder are not pushed")?;
        caller.require_unambiguous()?;
        let (message, overwrite) = (request.commit_message().text, request.overwrite);
        let landed = request.into_work().and_then(|_| folder::land(tab, &sources, &message, overwrite))?;
        let promoted = Promoted::new(landed, tab.target_branch(project)?);
        return Ok(Response { promoted, folder: Some(sources.folder.path().clone()) });
    }
    let promoted = failed_check::noting(project, caller.tab.as_ref(), || {
        if request.pr || !is_local && project.config()?.land == Land::PullRequest {
            return promote::propose(project, &caller, &request.into_proposal()?);
        }
        arguments::require(!request.draft, "--draft needs --pr")?;
        promote::promote(project, &caller, &request.into_work()?, options)
    });
    // A landing may have put other tabs in conflict.
    notify::later(project);
    let promoted = promoted?;
    let prepare = project.config().map_or(&[][..], |config| &config.worktree.prepare);
    if !prepare.is_empty() && promoted.landed.paths.iter().any(|path| dependencies::depend_on(prepare, path)) {
        notice::or_warn("the spares keep their old dependencies", spare::refresh(project));
    }
    Ok(Response { promoted, folder: None })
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
        let Promoted { landed: Landed { paths, resolved, .. }, repos, .. } = &self.promoted;
        if let Some(folder) = &self.folder {
            resolved.iter().for_each(|resolution| page.remark(resolution));
            return page.remark(match paths.len() {
                0 => format!("nothing to land; {folder} has all of this already"),
                files => format!("landed {} in {folder}", text::count(files, "file")),
            });
        }
        for InRepo { path, result } in repos.iter().filter(|repo| repo.result.landed.commits > 0 || repo.result.pushed)
        {
            let answer = describe(result, &format!("{path}: "), page);
            result.pr.iter().for_each(|_| page.remark(format!("{path}: {answer}")));
        }
        let answer = describe(&self.promoted, "", page);
        page.line(answer);
    }
}

/// Tells what happened in one repository, and returns the new commit or the pull request's address.
fn describe(promoted: &Promoted, place: &str, page: &mut Page) -> String {
    let (Landed { commit, commits, paths, resolved, .. }, branch) = (&promoted.landed, &promoted.target);
    let mut remark = |text: String| page.remark(format!("{place}{text}"));
    if let Some(upstream) = promoted.upstream.as_ref().filter(|_| *commits > 0) {
        remark(format!("pushed {} for {branch} to {upstream}", text::count(*commits, "commit")));
        let no_forge =
            "no pull request was opened or updated, as none of gh, glab and tea is logged in to this remote's host";
        remark(promoted.pr.as_ref().map_or(no_forge.to_owned(), |request| format!("pull request {request}")));
        return promoted.pr.as_ref().map_or(commit.to_string(), |request| text::one_line(&request.url));
    }
    resolved.iter().for_each(|resolution| remark(resolution.to_string()));
    remark(match commits {
        0 if promoted.repos.iter().any(|repo| repo.result.landed.commits > 0) => {
            format!("nothing was to land on {branch} here")
        }
        0 => format!("nothing to land; {branch} has all of this already"),
        _ => format!(
            "landed {} on {branch}, changing {}",
            text::count(*commits, "commit"),
            text::count(paths.len(), "file")
        ),
    });
    if promoted.pushed {
        remark(format!("pushed {branch}"));
    }
    commit.to_string()
}
