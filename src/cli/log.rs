//! `tabs log`.

use serde_json::json;

use super::{Context, Exit};
use crate::operation::{self};
use crate::util::error::Result;
use crate::util::text;

#[derive(clap::Args)]
pub struct Args {
    /// Show only the last N events
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
}

pub fn run(context: &Context, args: &Args) -> Result<Exit> {
    let mut events = operation::all(&context.project)?;
    events.drain(..events.len().saturating_sub(args.limit.unwrap_or(usize::MAX)));
    for event in &events {
        let who = event.tab.as_ref().map_or("-", |tab| tab.as_str());
        context.ui.print(format!("{}  {who:<10}  {:<8}  {}", event.time, event.kind, text::one_line(&event.text)));
    }
    context.ui.finish(json!({ "events": events }))
}
