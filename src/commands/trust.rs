//! `tabs trust`.

use serde::Serialize;

use super::arguments::NoArguments;
use super::{Command, Context, Impact, Page, Render, Run};
use crate::run::trust;
use crate::setup;
use crate::util::error::Result;
use crate::util::{notice, text};

/// Describes the command to the doors.
pub const COMMAND: Command =
    Command::new("trust", "Let the commands now in .tabs.toml run", Impact::Additive, &Run(run))
        .examples(&["tabs trust"]);

#[derive(Serialize)]
struct Response {
    commands: Vec<String>,
    /// The other repositories and the folders.
    paths: Vec<String>,
}

fn run(context: &Context, _: NoArguments) -> Result<Response> {
    let project = &context.project;
    let trusted = trust::grant(project)?;
    // What an agent may call without a prompt depends on what is trusted.
    if project.settings().is_ok_and(|settings| settings.is_some()) {
        notice::or_warn("the agents' settings were not brought up to date", setup::ensure(project, None));
    }
    Ok(Response {
        commands: trusted.lines().cloned().collect(),
        paths: trusted.places().map(ToString::to_string).collect(),
    })
}

impl Render for Response {
    fn render(&self, page: &mut Page) {
        page.remark(format!("trusted {} from .tabs.toml", text::count(self.commands.len(), "command")));
        self.commands.iter().for_each(|line| page.line(text::one_line(line)));
        self.paths.iter().for_each(|path| page.remark(format!("tabs may write in {}", text::one_line(path))));
    }
}
