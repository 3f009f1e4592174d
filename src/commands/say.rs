//! `tabs say`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::{self, Text};
use super::{Command, Context, Impact, Page, Render, Run};
use crate::status::messages::{self, Message};
use crate::store::name::TabId;
use crate::util::error::Result;

/// Describes the command to the doors.
pub const COMMAND: Command = Command::new("say", "Send a message to the other tabs", Impact::Additive, &Run(run))
    .for_whole_tab()
    .examples(&["tabs say \"I am renaming the parser module\"", "tabs say --to amber \"your branch has landed\""]);

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// Tell only this tab
    #[arg(long, value_name = "ID", add = arguments::tab_ids())]
    to: Option<TabId>,
    /// The message
    #[arg(value_name = "TEXT", required = true)]
    #[serde(deserialize_with = "arguments::one_part")]
    #[schemars(with = "Text")]
    text: Vec<Text>,
}

fn run(context: &Context, request: Request) -> Result<Message> {
    messages::say(&context.project, context.caller()?.id(), request.to.as_ref(), &Text::join(&request.text, " "))
}

impl Render for Message {
    fn render(&self, page: &mut Page) {
        page.remark(self.to.as_ref().map_or("sent to every tab".to_owned(), |id| format!("sent to tab {id}")));
    }
}
