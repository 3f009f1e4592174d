//! `tabs gc`.

use std::cell::OnceCell;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Anywhere, Command, Context, Impact, Page, Render, Run};
use crate::cleanup::CleanupAction;
use crate::cleanup::gc::{self, GcOptions};
use crate::clones;
use crate::util::error::Result;
use crate::util::text;
use crate::util::time::Span;

/// Describes the command to the doors.
pub const COMMAND: Command = Command::new("gc", "Clean up after dead tabs", Impact::Destructive, &Run(run))
    .leaves_folder()
    .examples(&["tabs gc --dry-run", "tabs gc --all --older-than 1d"]);

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// Only say what would be done
    #[arg(long)]
    #[serde(default)]
    dry_run: bool,
    /// Keep the folders of tabs first seen dead more recently than this [default: 0]
    #[arg(long, value_name = "DUR")]
    older_than: Option<Span>,
    /// Clean up every repository in which you use tabs, from any folder
    #[arg(long)]
    #[serde(skip)]
    all: bool,
}

#[derive(Serialize)]
struct Response {
    dry_run: bool,
    removed: Vec<Action>,
    kept: Vec<Action>,
    /// Both lists, in the order that things were done.
    #[serde(skip)]
    actions: Vec<Action>,
}

#[derive(Clone, Serialize)]
struct Action {
    #[serde(flatten)]
    action: CleanupAction,
    /// With `--all`, the shared tree of its repository.
    #[serde(skip_serializing_if = "Option::is_none")]
    shared: Option<PathBuf>,
}

fn run(anywhere: &Anywhere, request: Request) -> Result<Response> {
    let actions = match request.all {
        true => anywhere.everywhere(!request.dry_run, |context| collect(context, &request))?.concat(),
        false => collect(&anywhere.here()?, &request)?,
    };
    let (removed, kept) = actions.iter().cloned().partition(|it| it.action.removed);
    Ok(Response { dry_run: request.dry_run, removed, kept, actions })
}

fn collect(context: &Context, request: &Request) -> Result<Vec<Action>> {
    let (dry_run, older_than) = (request.dry_run, request.older_than.unwrap_or(Span::seconds(0)));
    let caller = OnceCell::new();
    let actor = &|| caller.get_or_init(|| context.actor()).clone();
    let actions = gc::gc(&context.project, GcOptions { dry_run, older_than, except: None, actor })?;
    if !dry_run {
        clones::try_announce(&context.project);
    }
    let shared = request.all.then_some(&context.project.shared.root);
    Ok(actions.into_iter().map(|action| Action { action, shared: shared.cloned() }).collect())
}

impl Render for Response {
    fn render(&self, page: &mut Page) {
        for of_one in self.actions.chunk_by(|one, other| one.shared == other.shared) {
            of_one[0].shared.iter().for_each(|root| page.line(root.display()));
            for Action { action, shared } in of_one {
                let verb = match (self.dry_run, action.removed) {
                    (false, false) => "kept",
                    (false, true) => "removed",
                    (true, false) => "would keep",
                    (true, true) => "would remove",
                };
                let indent = if shared.is_some() { "  " } else { "" };
                page.line(format!("{indent}{verb} {}: {}", action.subject(), text::one_line(&action.reason)));
            }
        }
        if self.actions.is_empty() {
            page.remark("nothing to clean up");
        }
    }
}
