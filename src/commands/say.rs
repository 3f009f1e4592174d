//! `tabs say`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::arguments::{self, Text};
use super::{Command, Context, Impact, Page, Render, Run};
use crate::status::messages::{self, Message};
use crate::status::{notify, pins};
use crate::store::name::TabId;
use crate::util::error::Result;

/// Describes the command to the doors.
pub const COMMAND: Command =
    Command::new("say", "Send a message to the other tabs, or to the person", Impact::Additive, &Run(run))
        .for_whole_tab()
        .examples(&[
            "tabs say \"I am renaming the parser module\"",
            "tabs say --to person \"which API version do you want?\"",
            "tabs say --pin \"do not touch the schema\"",
        ]);

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// Tell only this tab, or `person`
    #[arg(long, value_name = "ID", add = arguments::tab_ids())]
    to: Option<TabId>,
    /// Tell later tabs too, until the message is unpinned
    #[arg(long)]
    #[serde(default)]
    pin: bool,
    /// Take down the pinned message with this id
    #[arg(long, value_name = "ID", conflicts_with_all = ["to", "pin", "text"])]
    #[serde(skip)]
    unpin: Option<Text>,
    /// The message
    #[arg(value_name = "TEXT", required = true)]
    #[serde(deserialize_with = "arguments::one_part")]
    #[schemars(with = "Text")]
    text: Vec<Text>,
}

#[derive(Serialize)]
struct Response {
    #[serde(flatten)]
    message: Message,
    #[serde(skip)]
    is_unpinned: bool,
}

fn run(context: &Context, request: Request) -> Result<Response> {
    let (project, caller) = (&context.project, context.caller()?);
    if let Some(id) = &request.unpin {
        let message = Message { pinned: false, ..pins::remove(project, caller.id(), &id.0)? };
        return Ok(Response { message, is_unpinned: true });
    }
    arguments::require(!(request.pin && request.to.is_some()), "a pinned message is for every tab, so leave out --to")?;
    let text = Text::join(&request.text, " ");
    let message = messages::say(project, caller.id(), request.to.as_ref(), &text, request.pin)?;
    if message.is_for_person {
        notify::later(project);
    }
    Ok(Response { message, is_unpinned: false })
}

impl Render for Response {
    fn render(&self, page: &mut Page) {
        let Message { id, to, pinned, is_for_person, .. } = &self.message;
        page.remark(match to {
            _ if self.is_unpinned => format!("unpinned {id}"),
            _ if *pinned => format!("pinned for every tab; to take it down, run: tabs say --unpin {id}"),
            _ if *is_for_person => "sent to the person".to_owned(),
            Some(id) => format!("sent to tab {id}"),
            None => "sent to every tab".to_owned(),
        });
    }
}
