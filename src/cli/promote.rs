//! `tabs promote`, `tabs sync`, `tabs pull` and `tabs draft`.

use std::ffi::OsString;
use std::path::PathBuf;

use serde_json::json;

use super::{Context, Exit};
use crate::promote::{self, CommitMessage, Landed, PromoteOptions, Work, draft};
use crate::util::error::Result;
use crate::util::text;
use crate::{git, os};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("new_commit").args(["squash", "paths"]).requires("message"))]
pub struct Args {
    /// Land only these files, as one commit. A draft lands at its path under drafts/; SRC:DEST names another
    #[arg(value_name = "PATH")]
    paths: Vec<OsString>,
    /// Land the tab's commits as one
    #[arg(long)]
    squash: bool,
    /// The message of the new commit
    #[arg(short, long, value_name = "MSG", requires = "new_commit", allow_hyphen_values = true, value_parser = super::some_text)]
    message: Vec<String>,
    /// Replace the shared version of the files instead of merging with it
    #[arg(long, requires = "paths")]
    overwrite: bool,
    /// Skip the repository's own commit hooks for the new commit
    #[arg(long, requires = "new_commit")]
    no_verify: bool,
    /// Then push the shared branch, merging in whatever the remote has
    #[arg(long)]
    push: bool,
    /// Run every check, even where an earlier result could be reused
    #[arg(long)]
    rerun: bool,
}

pub fn run(context: &Context, args: Args) -> Result<Exit> {
    let (ui, project) = (context.ui, &context.project);
    let message = CommitMessage { text: args.message.join("\n\n"), verify: !args.no_verify };
    let work = match (args.squash, args.paths.is_empty()) {
        (true, _) => Work::Squash { message },
        (false, true) => Work::Commits,
        (false, false) => Work::Paths { message, paths: args.paths, overwrite: args.overwrite },
    };
    let promoted =
        promote::promote(project, &context.caller()?, &work, PromoteOptions { push: args.push, rerun: args.rerun })?;
    let (Landed { commit, commits, paths, .. }, branch) = (&promoted.landed, project.shared_branch()?);
    ui.say(match commits {
        0 => format!("nothing to land; {branch} has all of this already"),
        _ => format!(
            "landed {} on {branch}, changing {}",
            text::count(*commits, "commit"),
            text::count(paths.len(), "file")
        ),
    });
    if promoted.pushed {
        ui.say(format!("pushed {branch}"));
    }
    ui.print(commit.to_string());
    ui.finish(promoted)
}

pub fn pull(context: &Context) -> Result<Exit> {
    let pulled = promote::pull(&context.project)?;
    context.ui.say(format!(
        "{} has the remote's commits; {} changed",
        context.project.shared_branch()?,
        text::count(pulled.paths.len(), "file")
    ));
    context.ui.print(pulled.commit.to_string());
    context.ui.finish(pulled)
}

pub fn sync(context: &Context) -> Result<Exit> {
    let synced = promote::sync(&context.project, &context.tab()?.id)?;
    let verb = if synced.moved || !synced.drafts.is_empty() { "now" } else { "already" };
    context.ui.say(format!("{verb} up to date with {} at {}", context.project.shared_branch()?, synced.commit.short()));
    context.ui.finish(synced)
}

#[derive(clap::Args)]
pub struct DraftArgs {
    /// Files or folders of the shared branch
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
}

pub fn draft(context: &Context, args: &DraftArgs) -> Result<Exit> {
    let drafts = draft::draft(&context.project, &context.tab()?, &args.paths)?;
    let drafts: Vec<_> = drafts.iter().map(|path| git::path_text(os::path_bytes(path))).collect();
    drafts.iter().for_each(|path| context.ui.print(path));
    context.ui.finish(json!({ "drafts": drafts }))
}
