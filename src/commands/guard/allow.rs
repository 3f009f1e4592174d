//! `tabs guard allow`.

use std::ffi::OsString;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::commands::arguments::{self, Text};
use crate::commands::{Command, Context, Door, Impact, Page, Preparation, Render, Run};
use crate::util::error::{AtPath, Result};
use crate::util::notice;
use crate::{guard, os};

/// Describes the command to the doors.
pub const COMMAND: Command = Command::new(
    "allow",
    "Snapshot every tree, log the reason, and run one command unguarded",
    Impact::Destructive,
    &Run(run),
)
.preparation(Preparation::AnyConfig)
.examples(&["tabs guard allow --reason \"drop my experiment\" -- git reset --hard"]);

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// Why, for the log
    #[arg(long, value_name = "TEXT")]
    reason: Text,
    /// The command and its arguments
    #[arg(value_name = "CMD", required = true, last = true)]
    #[serde(deserialize_with = "arguments::words")]
    #[schemars(with = "Vec<String>")]
    command: Vec<OsString>,
}

#[derive(Serialize)]
struct Response {
    exit_code: u8,
    undo: Option<String>,
}

fn run(context: &Context, request: Request) -> Result<Response> {
    let project = &context.project;
    let (mut command, before) = guard::allow(project, context.actor().as_ref(), &request.reason.0, &request.command)?;
    if !matches!(context.call.door, Door::Cli { json: false, .. }) {
        command.stdout(std::io::stderr());
    }
    let exit_code = os::exit_code(os::run_in_front(&mut command).at("run", Path::new(&request.command[0]))?);
    let undo = notice::or_warn("how to undo this is not known", before.undo_line(project)).flatten();
    Ok(Response { exit_code, undo })
}

impl Render for Response {
    fn render(&self, page: &mut Page) {
        self.undo.iter().for_each(|line| page.remark(format!("to undo this, run: {line}")));
        page.exit_code = self.exit_code;
    }
}
