//! `tabs wait`.

use std::time::Instant;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Command, Context, Impact, Page, Preparation, Render, Run};
use crate::run::manifest::{self, Item};
use crate::run::{Outcome, stop};
use crate::store::name::JobName;
use crate::util::error::Result;
use crate::util::time::Span;
use crate::util::{notice, text};

/// Describes the command to the doors.
pub const COMMAND: Command =
    Command::new("wait", "Wait for processes, and report their ends as `run` would have", Impact::ReadOnly, &Run(run))
        .preparation(Preparation::AnyConfig)
        .examples(&["tabs wait web", "tabs wait lint tests --timeout 9m"]);

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// The process, as `tabs ps` lists it
    name: JobName,
    /// Further processes to wait for
    #[arg(value_name = "NAME")]
    #[serde(default)]
    others: Vec<JobName>,
    /// Give up after this long, with exit code 124; the processes go on
    #[arg(long, value_name = "DUR")]
    timeout: Option<Span>,
}

#[derive(Serialize)]
struct Response {
    /// The outcome of the only process that was named, if it has ended.
    #[serde(flatten)]
    only: Option<Outcome>,
    outcomes: Vec<Outcome>,
    /// The processes that had not ended when the time ran out.
    running: Vec<JobName>,
}

fn run(context: &Context, request: Request) -> Result<Response> {
    let (project, caller) = (&context.project, context.caller()?);
    let deadline = request.timeout.map(|limit| Instant::now() + limit.0);
    let mut items: Vec<Item> = Vec::new();
    for name in [&request.name].into_iter().chain(&request.others) {
        let item = manifest::named(project, caller.id(), name)?;
        items.extend(Some(item).filter(|item| items.iter().all(|known| known.key != item.key)));
    }
    let (mut outcomes, mut running) = (Vec::new(), Vec::new());
    for item in &items {
        match stop::wait_until(project, item, deadline)? {
            Some(outcome) => {
                warn_about(&outcome);
                stop::note_reported(project, item, &outcome);
                outcomes.push(outcome);
            }
            None => running.push(item.name.clone()),
        }
    }
    if !running.is_empty() {
        notice::warn(format!("the time is up, and these go on: {}", text::some_of(&running)));
    }
    Ok(Response { only: outcomes.first().filter(|_| items.len() == 1).cloned(), outcomes, running })
}

/// Warns of an end that the command's own output does not explain, such as a time-out.
pub fn warn_about(outcome: &Outcome) {
    if outcome.needs_telling() {
        notice::warn(format!("{} ended as {}: {}", outcome.name, outcome.reason, outcome.detail));
    }
}

impl Render for Response {
    fn render(&self, page: &mut Page) {
        const TIMED_OUT: u8 = 124;
        for outcome in self.outcomes.iter().filter(|_| self.only.is_none()) {
            page.line(format!("{}: {}", outcome.name, outcome.reason));
        }
        let failure = self.outcomes.iter().map(Outcome::status).find(|status| *status != 0);
        page.exit_code = if self.running.is_empty() { failure.unwrap_or(0) } else { TIMED_OUT };
    }
}
