//! `tabs draft`.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Command, Context, Impact, Page, Render, Run};
use crate::promote::draft;
use crate::util::error::Result;
use crate::{git, os};

/// Describes the command to the doors.
pub const COMMAND: Command = Command::new(
    "draft",
    "Copy shared files into this tab's drafts, remembering their version",
    Impact::Additive,
    &Run(run),
)
.examples(&["tabs draft notes.md"]);

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// Files or folders of the shared branch, or of a [[folder]] in .tabs.toml
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
}

#[derive(Serialize)]
struct Response {
    drafts: Vec<String>,
}

fn run(context: &Context, request: Request) -> Result<Response> {
    let drafts = draft::draft(&context.project, &context.tab()?, &request.paths)?;
    Ok(Response { drafts: drafts.iter().map(|path| git::path_text(os::path_bytes(path)).to_string()).collect() })
}

impl Render for Response {
    fn render(&self, page: &mut Page) {
        self.drafts.iter().for_each(|path| page.line(path));
    }
}
