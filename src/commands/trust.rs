//! `tabs trust`.

use serde::Serialize;

use super::arguments::NoArguments;
use super::{Command, Context, Impact, Page, Render, Run};
use crate::run::trust;
use crate::util::error::Result;
use crate::util::text;

/// Describes the command to the doors.
pub const COMMAND: Command =
    Command::new("trust", "Let the commands now in .tabs.toml run", Impact::Additive, &Run(run))
        .examples(&["tabs trust"]);

#[derive(Serialize)]
struct Response {
    commands: Vec<String>,
}

fn run(context: &Context, _: NoArguments) -> Result<Response> {
    Ok(Response { commands: trust::grant(&context.project)?.lines().cloned().collect() })
}

impl Render for Response {
    fn render(&self, page: &mut Page) {
        page.remark(format!("trusted {} from .tabs.toml", text::count(self.commands.len(), "command")));
        self.commands.iter().for_each(|line| page.line(text::one_line(line)));
    }
}
