//! `tabs say` and `tabs inbox`.

use serde_json::json;

use super::{Context, Exit};
use crate::status::messages::{self, Message};
use crate::store::name::TabId;
use crate::util::error::Result;

#[derive(clap::Args)]
pub struct Args {
    /// Tell only this tab
    #[arg(long, value_name = "ID", add = super::shell::tab_ids())]
    to: Option<TabId>,
    /// The message
    #[arg(value_name = "TEXT", required = true, value_parser = super::some_text)]
    words: Vec<String>,
}

pub fn say(context: &Context, args: &Args) -> Result<Exit> {
    let message = messages::say(&context.project, context.caller()?.id(), args.to.as_ref(), &args.words.join(" "))?;
    context.ui.say(format!("sent to {}", message.to.as_ref().map_or("every tab".to_owned(), |id| format!("tab {id}"))));
    context.ui.finish(message)
}

#[derive(clap::Args)]
pub struct InboxArgs {
    /// Show the messages that were read before, too
    #[arg(long)]
    all: bool,
}

pub fn inbox(context: &Context, args: &InboxArgs) -> Result<Exit> {
    let ui = context.ui;
    let show = |messages: &[Message]| {
        if messages.is_empty() {
            ui.say("no new messages");
        }
        messages
            .iter()
            .for_each(|message| ui.print(format!("{} ago, {}", message.time.age().rough(), message.quoted())));
        ui.finish(json!({ "messages": messages })).is_ok() && ui.is_written()
    };
    messages::deliver(&context.project, &context.tab()?.id, args.all, show).map(|()| Exit::DONE)
}
