//! `tabs service`, `tabs track` and `tabs untrack`.

use std::ffi::OsString;

use serde_json::json;

use super::{Context, Exit};
use crate::run::service::{self, Attached};
use crate::run::tracked;
use crate::status::ProcessRow;
use crate::store::name::JobName;
use crate::util::error::{Error, Kind, Result};
use crate::util::time::Span;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Use a shared process, starting it if no tab has
    Attach {
        /// The service
        name: JobName,
        /// How long it runs on after its last tab has gone [default: 1m]
        #[arg(long, value_name = "DUR")]
        idle: Option<Span>,
        /// The command that starts it
        #[arg(value_name = "CMD", required = true, last = true)]
        command: Vec<OsString>,
    },
    /// Stop using a shared process
    Detach {
        /// The service
        name: JobName,
    },
}

pub fn run(context: &Context, command: Command) -> Result<Exit> {
    let (ui, project) = (context.ui, &context.project);
    match command {
        Command::Attach { name, idle, command } => {
            let tab = context.caller()?.for_live_claim(project)?;
            let Attached { item, started } = service::attach(project, &tab, &name, idle, &command)?;
            ui.say(format!("{} service {name}", if started { "started" } else { "attached to" }));
            let mut answer = json!(ProcessRow::of(project, &item)?);
            answer["started"] = started.into();
            ui.finish(answer)
        }
        Command::Detach { name } => {
            let tab = context.tab()?;
            if service::detach(project, &tab.id, Some(&name))?.is_empty() {
                return Err(Error::new(Kind::NotFound, format!("tab {} is not attached to {name}", tab.id))
                    .hint("`tabs ps` lists its services"));
            }
            ui.say(format!("detached from {name}"));
            ui.finish(json!({ "name": name }))
        }
    }
}

#[derive(clap::Args)]
pub struct TrackArgs {
    /// What to call it
    name: JobName,
    /// Run by `sh` when the tab ends
    #[arg(long, value_name = "SHELL LINE", value_parser = super::some_text)]
    cleanup: String,
}

pub fn track(context: &Context, args: &TrackArgs) -> Result<Exit> {
    let tab = context.caller()?.for_live_claim(&context.project)?;
    tracked::track(&context.project, &tab.id, &args.name, &args.cleanup)?;
    context.ui.say(format!("{} will be cleaned up when tab {} ends", args.name, tab.id));
    context.ui.finish(json!({ "name": args.name, "tab": tab.id }))
}

#[derive(clap::Args)]
pub struct UntrackArgs {
    /// What it is called
    name: JobName,
}

pub fn untrack(context: &Context, args: &UntrackArgs) -> Result<Exit> {
    // A failed cleanup outlives its tab, and --tab still reaches it.
    let tab = context.tab().map(|tab| tab.id).or_else(|error| context.flag.clone().ok_or(error))?;
    tracked::untrack(&context.project, &tab, &args.name)?;
    context.ui.say(format!("no longer tracking {}; its cleanup was not run", args.name));
    context.ui.finish(json!({ "name": args.name, "tab": tab }))
}
