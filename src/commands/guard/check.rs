//! `tabs guard check`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::commands::{Command, Context, Impact, Page, Preparation, Render, Run, arguments};
use crate::guard::shell::{self, ShellSetup};
use crate::util::error::Result;
use crate::util::text;

/// Describes the command to the doors.
pub const COMMAND: Command = Command::new(
    "check",
    "Judge a shell line without running it, and fail if the guard would stop it",
    Impact::ReadOnly,
    &Run(run),
)
.preparation(Preparation::AnyConfig)
.for_whole_tab()
.examples(&["tabs guard check 'git reset --hard'"]);

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// One shell line, or a command and its arguments
    #[arg(value_name = "LINE", required = true, trailing_var_arg = true)]
    #[serde(deserialize_with = "arguments::one_part")]
    #[schemars(with = "String", description = "One shell line")]
    line: Vec<String>,
}

#[derive(Serialize)]
struct Response {
    allowed: bool,
    parsed: bool,
}

fn run(context: &Context, request: Request) -> Result<Response> {
    let line = if request.line.len() == 1 { request.line.concat() } else { text::shell_line(&request.line) };
    let (project, own, setup) = (&context.project, context.caller().map(|caller| caller.tab), ShellSetup::default());
    let judgement = shell::check_linked(project, own.as_ref().ok().and_then(Option::as_ref), &line, setup, |_| Ok(()))
        .and_then(|()| shell::check(project, own, &line, setup))
        .map_err(|error| error.fact("allowed", false))?;
    Ok(Response { allowed: true, parsed: judgement.parsed })
}

impl Render for Response {
    /// The exit code is the whole answer.
    fn render(&self, _: &mut Page) {}
}
