//! `tabs log`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Command, Context, Impact, Page, Preparation, Render, Run};
use crate::undo::{LogEntry, OperationLog};
use crate::util::error::Result;
use crate::util::text;

/// Describes the command to the doors.
pub const COMMAND: Command = Command::new(
    "log",
    "Show what has happened here; a star marks what `undo` can reverse",
    Impact::ReadOnly,
    &Run(run),
)
.preparation(Preparation::AnyConfig)
.examples(&["tabs log -n 20"]);

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// Show only the last N events
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
}

#[derive(Serialize)]
struct Response {
    events: Vec<LogEntry>,
}

fn run(context: &Context, request: Request) -> Result<Response> {
    Ok(Response { events: OperationLog::read(&context.project)?.last(request.limit.unwrap_or(usize::MAX)) })
}

impl Render for Response {
    fn render(&self, page: &mut Page) {
        for event in &self.events {
            let who = event.tab.as_ref().map_or("-", |tab| tab.as_str());
            let id = format!("{}{}", event.id, if event.undoable { '*' } else { ' ' });
            page.line(format!("{}  {id}  {who:<10}  {:<8}  {}", event.time, event.kind, text::one_line(&event.text)));
        }
    }
}
