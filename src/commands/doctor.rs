//! `tabs doctor`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Command, Context, Impact, Page, Preparation, Render, Run};
use crate::setup::doctor::{self, Finding};
use crate::util::error::{Error, Kind, Result};

/// Describes the command to the doors.
pub const COMMAND: Command = Command::new(
    "doctor",
    "Prove that each layer of the guard fires, and that the records are whole",
    Impact::Destructive,
    &Run(run),
)
.preparation(Preparation::Setup)
.leaves_folder()
.examples(&["tabs doctor --fix"]);

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// Reinstall the hooks and rebuild damaged records first
    #[arg(long)]
    #[serde(default)]
    fix: bool,
}

#[derive(Serialize)]
struct Response {
    ok: bool,
    checks: Vec<Finding>,
    #[serde(skip)]
    fixed: bool,
}

fn run(context: &Context, request: Request) -> Result<Response> {
    if request.fix {
        doctor::fix(&context.project)?;
    }
    // Opened again, so that it sees the config as it is now.
    let checks = doctor::examine(&context.project.in_shared_tree()?)?;
    Ok(Response { ok: checks.iter().all(|check| check.ok), checks, fixed: request.fix })
}

impl Render for Response {
    fn render(&self, page: &mut Page) {
        for Finding { name, ok, detail } in &self.checks {
            let detail = detail.as_ref().map(|detail| format!(": {detail}")).unwrap_or_default();
            page.line(format!("{} {name}{detail}", if *ok { "ok  " } else { "FAIL" }));
        }
    }

    fn failure(&self) -> Option<Error> {
        let describe = |check: &Finding| format!("{} ({})", check.name, check.detail.as_deref().unwrap_or_default());
        let problems: Vec<String> = self.checks.iter().filter(|check| !check.ok).map(describe).collect();
        let hint = if self.fixed { "this needs fixing by hand" } else { "to repair it, run: tabs doctor --fix" };
        let error = Error::new(Kind::Config, format!("not in order: {}", problems.join(", "))).hint(hint);
        (!self.ok).then(|| error.fact("ok", false).fact("checks", &self.checks))
    }
}
