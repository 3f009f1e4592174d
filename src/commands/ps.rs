//! `tabs ps`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Command, Context, Impact, Page, Preparation, Render, Run};
use crate::run::manifest;
use crate::status::ProcessRow;
use crate::util::error::Result;
use crate::util::text;

/// Describes the command to the doors.
pub const COMMAND: Command =
    Command::new("ps", "List this tab's jobs and services, and what it tracks", Impact::ReadOnly, &Run(run))
        .preparation(Preparation::AnyConfig)
        .examples(&["tabs ps --all"]);

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// Show every tab's
    #[arg(long)]
    #[serde(default)]
    all: bool,
}

#[derive(Serialize)]
struct Response {
    processes: Vec<ProcessRow>,
    #[serde(skip)]
    of_all_tabs: bool,
}

fn run(context: &Context, request: Request) -> Result<Response> {
    let (project, caller) = (&context.project, context.caller()?);
    let items = manifest::read(project)?.into_iter().filter(|item| request.all || item.concerns(caller.id()));
    let processes = items.filter_map(|item| ProcessRow::of(project, &item).transpose()).collect::<Result<_>>()?;
    Ok(Response { processes, of_all_tabs: request.all })
}

impl Render for Response {
    fn render(&self, page: &mut Page) {
        let cells = |row: &ProcessRow| {
            let tabs = text::some_of(row.tab.iter().filter(|_| self.of_all_tabs).chain(&row.users));
            let pid = row.pid.map(|pid| pid.to_string()).unwrap_or_default();
            [row.name.to_string(), tabs, row.summary(), pid, row.since.age().rough(), row.command.clone()]
        };
        page.table(["NAME", "TABS", "STATE", "PID", "AGE", "COMMAND"], self.processes.iter().map(cells));
    }
}
