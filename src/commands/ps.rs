//! `tabs ps`.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Command, Context, Impact, Page, Preparation, Render, Run};
use crate::os::Pid;
use crate::run::manifest;
use crate::run::stray::{self, Stray};
use crate::status::ProcessRow;
use crate::store::name::TabId;
use crate::util::error::Result;
use crate::util::text;
use crate::util::time::Span;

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
    strays: Vec<StrayRow>,
    #[serde(skip)]
    of_all_tabs: bool,
}

/// A process that a tab started outside any job, or that stands in its folder.
#[derive(Serialize)]
struct StrayRow {
    name: String,
    tab: TabId,
    pid: Pid,
    command: String,
    age_ms: Option<u64>,
    /// Why `leave` and `gc` will leave it running, if they will.
    spared: Option<&'static str>,
}

impl From<Stray> for StrayRow {
    fn from(Stray { process, tab, spared }: Stray) -> Self {
        let command = text::shell_line(&process.arguments()).chars().take(200).collect();
        let age_ms = process.age().map(|age| age.as_millis() as u64);
        Self { name: process.name, tab, pid: process.pid, command, age_ms, spared }
    }
}

fn run(context: &Context, request: Request) -> Result<Response> {
    let (project, caller) = (&context.project, context.caller()?);
    let items = manifest::read(project)?.into_iter().filter(|item| request.all || item.concerns(caller.id()));
    let processes = items.filter_map(|item| ProcessRow::of(project, &item).transpose()).collect::<Result<_>>()?;
    let strays = stray::list(project, |tab| request.all || caller.id() == Some(&tab.id))?;
    Ok(Response { processes, strays: strays.into_iter().map(StrayRow::from).collect(), of_all_tabs: request.all })
}

impl Render for Response {
    fn render(&self, page: &mut Page) {
        let cells = |row: &ProcessRow| {
            let tabs = text::some_of(row.tab.iter().filter(|_| self.of_all_tabs).chain(&row.users));
            let pid = row.pid.map(|pid| pid.to_string()).unwrap_or_default();
            [row.name.to_string(), tabs, row.summary(), pid, row.since.age().rough(), row.command.clone()]
        };
        let stray_cells = |row: &StrayRow| {
            let tab = if self.of_all_tabs { row.tab.to_string() } else { String::new() };
            let state = if row.spared.is_some() { "stray, spared" } else { "stray" };
            let age = row.age_ms.map(|ms| Span(Duration::from_millis(ms)).rough()).unwrap_or_default();
            [row.name.clone(), tab, state.to_owned(), row.pid.to_string(), age, row.command.clone()]
        };
        let rows = self.processes.iter().map(cells).chain(self.strays.iter().map(stray_cells));
        page.table(["NAME", "TABS", "STATE", "PID", "AGE", "COMMAND"], rows);
    }
}
