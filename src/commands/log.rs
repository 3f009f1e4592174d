//! `tabs log`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Command, Context, Impact, Page, Preparation, Render, Run};
use crate::operation::{self, Operation};
use crate::util::error::Result;
use crate::util::text;

/// Describes the command to the doors.
pub const COMMAND: Command =
    Command::new("log", "Show what has happened in this repository", Impact::ReadOnly, &Run(run))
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
    events: Vec<Operation>,
}

fn run(context: &Context, request: Request) -> Result<Response> {
    let mut events = operation::all(&context.project)?;
    events.drain(..events.len().saturating_sub(request.limit.unwrap_or(usize::MAX)));
    Ok(Response { events })
}

impl Render for Response {
    fn render(&self, page: &mut Page) {
        for event in &self.events {
            let who = event.tab.as_ref().map_or("-", |tab| tab.as_str());
            page.line(format!("{}  {who:<10}  {:<8}  {}", event.time, event.kind, text::one_line(&event.text)));
        }
    }
}
