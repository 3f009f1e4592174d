//! `tabs pull`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Command, Context, Impact, Page, Render, Run};
use crate::git::Branch;
use crate::project::Target;
use crate::promote::{self, Join, Pulled};
use crate::util::error::Result;
use crate::util::text;

/// Describes the command to the doors.
pub const COMMAND: Command =
    Command::new("pull", "Bring the remote's commits into the branch that work lands on", Impact::Additive, &Run(run))
        .examples(&["tabs pull", "tabs pull --rebase"]);

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// Replay unpushed commits on the remote's, with no merge commit
    #[arg(long)]
    #[serde(default)]
    rebase: bool,
}

#[derive(Serialize)]
struct Response {
    #[serde(flatten)]
    pulled: Pulled,
    #[serde(skip)]
    branch: Branch,
}

fn run(context: &Context, request: Request) -> Result<Response> {
    let project = &context.project;
    let mut tab = context.caller()?.tab;
    // A stack lands where its first tab does.
    while let Some(parent) = tab.as_ref().map_or(Ok(None), |tab| tab.find_parent(project))? {
        tab = Some(parent);
    }
    let branch = tab.and_then(|tab| tab.next_target.or(tab.target)).map_or_else(|| project.shared_branch(), Ok)?;
    let join = if request.rebase { Join::Rebase } else { Join::Merge };
    Ok(Response { pulled: promote::pull(&project.with_target(Target::local(branch.clone())), join)?, branch })
}

impl Render for Response {
    fn render(&self, page: &mut Page) {
        self.pulled.resolved.iter().for_each(|resolution| page.remark(resolution));
        let changed = text::count(self.pulled.paths.len(), "file");
        page.remark(format!("{} has the remote's commits; {changed} changed", self.branch));
        page.line(self.pulled.commit);
    }
}
