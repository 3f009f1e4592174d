//! `tabs init`.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Command, Context, Impact, Page, Preparation, Render, Run};
use crate::agents::Agent;
use crate::checkout::dependencies;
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
    /// Lines for `worktree.prepare`, where the project has dependencies and the config installs none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    suggested_prepare: Vec<String>,
    #[serde(skip)]
    agents: Vec<Agent>,
}

fn run(context: &Context, request: Request) -> Result<Response> {
    let config = &context.project.config()?.worktree;
    let settings = setup::init(&context.project, &request.agent)?;
    clones::try_announce(&context.project);
    let tip = context.project.shared_tip().ok().filter(|_| config.prepare.is_empty() && config.setup.is_empty());
    let suggested_prepare = tip.and_then(|tip| dependencies::suggest(&context.project, tip).ok()).unwrap_or_default();
    Ok(Response {
        shared: settings.shared_root,
        shared_branch: settings.shared_branch,
        suggested_prepare,
        agents: request.agent,
    })
}

impl Render for Response {
    fn render(&self, page: &mut Page) {
        for note in self.agents.iter().filter_map(|agent| agent.hooks.note_at_init) {
            page.remark(note);
        }
        if !self.suggested_prepare.is_empty() {
            page.remark(
                "to give each tab its dependencies, put this under [worktree] in .tabs.toml, and run `tabs trust`:",
            );
            page.remark(format!("prepare = {}", serde_json::Value::from(self.suggested_prepare.clone())));
        }
        page.remark(format!("hooks are in place, and tabs land on {}; `tabs enter` starts one", self.shared_branch));
    }
}
