//! `tabs gc`.

use std::cell::OnceCell;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Command, Context, Impact, Page, Render, Run};
use crate::cleanup::CleanupAction;
use crate::cleanup::gc::{self, GcOptions};
use crate::clones;
use crate::util::error::Result;
use crate::util::text;
use crate::util::time::Span;

/// Describes the command to the doors.
pub const COMMAND: Command = Command::new("gc", "Clean up after dead tabs", Impact::Destructive, &Run(run))
    .leaves_folder()
    .examples(&["tabs gc --dry-run", "tabs gc --older-than 1d"]);

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// Only say what would be done
    #[arg(long)]
    #[serde(default)]
    dry_run: bool,
    /// Keep the folders of tabs first seen dead more recently than this [default: 0]
    #[arg(long, value_name = "DUR")]
    older_than: Option<Span>,
}

#[derive(Serialize)]
struct Response {
    dry_run: bool,
    removed: Vec<CleanupAction>,
    kept: Vec<CleanupAction>,
    /// Both lists, in the order that things were done.
    #[serde(skip)]
    actions: Vec<CleanupAction>,
}

fn run(context: &Context, request: Request) -> Result<Response> {
    let (dry_run, older_than) = (request.dry_run, request.older_than.unwrap_or(Span::seconds(0)));
    let caller = OnceCell::new();
    let actor = &|| caller.get_or_init(|| context.actor()).clone();
    let actions = gc::gc(&context.project, GcOptions { dry_run, older_than, except: None, actor })?;
    if !dry_run {
        clones::try_announce(&context.project);
    }
    let (removed, kept) = actions.iter().cloned().partition(|action| action.removed);
    Ok(Response { dry_run, removed, kept, actions })
}

impl Render for Response {
    fn render(&self, page: &mut Page) {
        for action in &self.actions {
            let verb = match (self.dry_run, action.removed) {
                (false, false) => "kept",
                (false, true) => "removed",
                (true, false) => "would keep",
                (true, true) => "would remove",
            };
            page.line(format!("{verb} {}: {}", action.subject(), text::one_line(&action.reason)));
        }
        if self.actions.is_empty() {
            page.remark("nothing to clean up");
        }
    }
}
