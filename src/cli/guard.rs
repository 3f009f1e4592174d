//! `tabs guard`, `tabs park` and `tabs unpark`.

use std::ffi::OsString;
use std::path::Path;

use serde_json::json;

use super::{Context, Exit};
use crate::guard::{self, shell};
use crate::os;
use crate::util::error::{AtPath, Result};
use crate::util::{notice, text};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Judge a shell line without running it: exit 0 or 3
    Check {
        /// One shell line, or a command and its arguments
        #[arg(value_name = "LINE", required = true, trailing_var_arg = true)]
        words: Vec<String>,
    },
    /// Snapshot every tree, log the reason, and run one command unguarded
    Allow {
        /// Why, for the log
        #[arg(long, value_name = "TEXT", value_parser = super::some_text)]
        reason: String,
        /// The command and its arguments
        #[arg(value_name = "CMD", required = true, last = true)]
        words: Vec<OsString>,
    },
}

pub fn run(context: &Context, command: Command) -> Result<Exit> {
    let (ui, project) = (context.ui, &context.project);
    match command {
        Command::Check { words } => {
            let line = if words.len() == 1 { words.concat() } else { text::shell_line(&words) };
            let judgement = shell::check(project, context.caller().map(|caller| caller.tab), &line)
                .map_err(|error| error.fact("allowed", false))?;
            ui.finish(json!({ "allowed": true, "parsed": judgement.parsed }))
        }
        Command::Allow { reason, words } => {
            let caller = context.caller().ok().and_then(|caller| caller.id().cloned());
            let (mut command, before) = guard::allow(project, caller.as_ref(), &reason, &words)?;
            if ui.json {
                command.stdout(std::io::stderr());
            }
            let code = os::exit_code(os::run_in_front(&mut command).at("run", Path::new(&words[0]))?);
            let undo = notice::or_warn("how to undo this is not known", before.undo_line(project)).flatten();
            undo.iter().for_each(|line| ui.say(format!("to undo this, run: {line}")));
            ui.finish(json!({ "exit_code": code, "undo": undo })).map(|_| Exit(code))
        }
    }
}

pub fn park(context: &Context) -> Result<Exit> {
    let parked = guard::park(&context.project, &context.caller()?)?;
    context.ui.say(if parked.is_some() { "parked; `tabs unpark` brings it back" } else { "nothing to park" });
    context.ui.finish(json!({ "id": parked.map(|snapshot| snapshot.id) }))
}

pub fn unpark(context: &Context) -> Result<Exit> {
    let snapshot = guard::unpark(&context.project, &context.caller()?)?;
    context.ui.say(format!("brought back the work parked as {}", snapshot.id));
    context.ui.finish(json!({ "id": snapshot.id }))
}
