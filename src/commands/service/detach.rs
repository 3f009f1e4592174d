//! `tabs service detach`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::commands::{Command, Context, Impact, Page, Render, Run};
use crate::run::service;
use crate::store::name::JobName;
use crate::util::error::{Error, Kind, Result};

/// Describes the command to the doors.
pub const COMMAND: Command = Command::new("detach", "Stop using a shared process", Impact::Destructive, &Run(run))
    .examples(&["tabs service detach db"]);

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// The service
    name: JobName,
}

#[derive(Serialize)]
struct Response {
    name: JobName,
}

fn run(context: &Context, Request { name }: Request) -> Result<Response> {
    let tab = context.tab()?;
    if service::detach(&context.project, &tab.id, Some(&name))?.is_empty() {
        return Err(Error::new(Kind::NotFound, format!("tab {} is not attached to {name}", tab.id))
            .hint("`tabs ps` lists its services"));
    }
    Ok(Response { name })
}

impl Render for Response {
    fn render(&self, page: &mut Page) {
        page.remark(format!("detached from {}", self.name));
    }
}
