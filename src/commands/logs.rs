//! `tabs logs`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Block, Command, Context, Door, Impact, Page, Preparation, Render, Run};
use crate::run::{self, manifest};
use crate::store::name::JobName;
use crate::util::error::Result;
use crate::util::notice;

/// Describes the command to the doors.
pub const COMMAND: Command = Command::new("logs", "Show the end of a process's output", Impact::ReadOnly, &Run(run))
    .preparation(Preparation::AnyConfig)
    .examples(&["tabs logs web"]);

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// The process, as `tabs ps` lists it
    name: JobName,
}

#[derive(Serialize)]
struct Response {
    name: JobName,
    output: String,
    /// The job's own bytes, as it would have printed them.
    #[serde(skip)]
    bytes: Vec<u8>,
}

fn run(context: &Context, request: Request) -> Result<Response> {
    let project = &context.project;
    let bytes = run::read_log(&manifest::named(project, context.caller()?.id(), &request.name)?.log(project))?;
    let output = if matches!(context.call.door, Door::Cli { .. }) {
        String::from_utf8_lossy(&bytes).into_owned()
    } else {
        tail(&bytes)
    };
    Ok(Response { name: request.name, output, bytes })
}

/// Returns as much of the end of a log as an agent can take in, and warns if that is not all of it.
pub fn tail(log: &[u8]) -> String {
    const MAX_BYTES: usize = 32 << 10;
    if log.len() > MAX_BYTES {
        notice::warn("this is the last 32 KiB of the output; in a shell, `tabs logs` prints more");
    }
    String::from_utf8_lossy(&log[log.len().saturating_sub(MAX_BYTES)..]).into_owned()
}

impl Render for Response {
    fn render(&self, page: &mut Page) {
        page.blocks.push(Block::Bytes(self.bytes.clone()));
    }
}
