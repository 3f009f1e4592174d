//! `tabs init`.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Command, Context, Impact, Page, Preparation, Render, Run};
use crate::agents::Agent;
use crate::git::Branch;
use crate::util::error::Result;
use crate::{clones, setup};

/// Describes the command to the doors.
pub const COMMAND: Command = Command::new(
    "init",
    "Install the hooks, adopt the current branch as the shared one, and trust .tabs.toml",
    Impact::Additive,
    &Run(run),
)
.preparation(Preparation::Setup)
.examples(&["tabs init", "tabs init --agent claude,codex"]);

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// Also put hooks into this coding agent's settings
    #[arg(long, value_name = "NAME", ignore_case = true, value_delimiter = ',')]
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    agent: Vec<Agent>,
}

#[derive(Serialize)]
struct Response {
    shared: PathBuf,
    shared_branch: Branch,
    #[serde(skip)]
    agents: Vec<Agent>,
}

fn run(context: &Context, request: Request) -> Result<Response> {
    context.project.config()?;
    let settings = setup::init(&context.project, &request.agent)?;
    clones::try_announce(&context.project);
    Ok(Response { shared: settings.shared_root, shared_branch: settings.shared_branch, agents: request.agent })
}

impl Render for Response {
    fn render(&self, page: &mut Page) {
        for note in self.agents.iter().filter_map(|agent| agent.hooks.note_at_init) {
            page.remark(note);
        }
        page.remark(format!("hooks are in place, and tabs land on {}; `tabs enter` starts one", self.shared_branch));
    }
}
