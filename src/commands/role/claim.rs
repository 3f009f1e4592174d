//! `tabs role claim`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::claim::role::{self, HeldRole, RoleStatus, Terms};
use crate::commands::arguments::{self, PositiveSpan, Text};
use crate::commands::{Command, Context, Impact, Page, Preparation, Render, Run};
use crate::store::name::RoleName;
use crate::util::error::Result;
use crate::util::notice;
use crate::util::time::Span;

/// Describes the command to the doors.
pub const COMMAND: Command = Command::new("claim", "Take a role if it is free", Impact::Destructive, &Run(run))
    .preparation(Preparation::Claim)
    .examples(&["tabs role claim reviewer", "tabs role claim deployer --ttl 10m --wait 5m"]);

/// The exit code for a role that was granted, though nobody will be able to tell when its holder ends.
const DEGRADED: u8 = 5;

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// The role
    name: RoleName,
    /// Hold it only this long, unless renewed; on a remote it renews itself while the owner lives
    #[arg(long, value_name = "DUR")]
    ttl: Option<PositiveSpan>,
    /// Wait this long for it to come free
    #[arg(long, value_name = "DUR")]
    wait: Option<Span>,
    /// Take it from whoever holds it
    #[arg(long)]
    #[serde(default)]
    force: bool,
    /// Why it is taken by force, for the log
    #[arg(long, value_name = "TEXT")]
    reason: Option<Text>,
}

#[derive(Serialize)]
struct Response(HeldRole);

fn run(context: &Context, request: Request) -> Result<Response> {
    arguments::require(request.force == request.reason.is_some(), "--force and --reason go together")?;
    arguments::require(!request.force || request.wait.is_none(), "--force cannot be used with --wait")?;
    let terms =
        Terms { ttl: request.ttl.map(|ttl| ttl.0), wait: request.wait, force: request.reason.map(|reason| reason.0) };
    let response = Response(role::claim(&context.project, &context.caller()?, &request.name, &terms)?);
    if let Some(doubt) = response.doubt() {
        notice::warn(format!(
            "nobody can tell when this tab ends ({doubt}), so the role stays held until released; --ttl bounds that"
        ));
        if response.0.is_guess {
            let (tab, role) = (&response.0.holder, &request.name);
            notice::warn(format!(
                "release it with `tabs --tab {tab} role release {role}`, or name the session's process with `tabs enter {tab} --sidecar-only --pid PID`"
            ));
        }
    }
    Ok(response)
}

impl Response {
    fn doubt(&self) -> Option<&String> {
        self.0.doubt.as_ref().filter(|_| self.0.status == RoleStatus::Degraded)
    }
}

impl Render for Response {
    fn render(&self, page: &mut Page) {
        self.0.render(page);
        page.exit_code = self.doubt().map_or(0, |_| DEGRADED);
    }
}
