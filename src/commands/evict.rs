//! `tabs evict`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::arguments::{self, Text};
use super::{Command, Context, Impact, Page, Render, Run};
use crate::claim::RemoteTab;
use crate::os::Liveness;
use crate::store::name::TabId;
use crate::util::error::{Error, Result};
use crate::{clones, tab};

/// Describes the command to the doors.
pub const COMMAND: Command =
    Command::new("evict", "Declare dead a tab whose owner cannot be checked", Impact::Destructive, &Run(run))
        .examples(&["tabs evict amber --reason \"its container was deleted\""]);

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// The tab to declare dead; TAB@CLONE for another clone's
    #[arg(add = arguments::tab_ids())]
    id: String,
    /// How you know, for the log
    #[arg(long, value_name = "TEXT")]
    reason: Text,
}

#[derive(Serialize)]
struct Response {
    id: TabId,
    #[serde(skip_serializing_if = "Option::is_none")]
    clone: Option<String>,
    liveness: Liveness,
}

fn run(context: &Context, request: Request) -> Result<Response> {
    let (project, reason) = (&context.project, &request.reason.0);
    if let Ok(remote_tab) = request.id.parse::<RemoteTab>() {
        clones::evict(project, context.caller()?.id(), &remote_tab, reason)?;
        return Ok(Response {
            id: remote_tab.tab,
            clone: Some(remote_tab.clone.to_string()),
            liveness: Liveness::Dead,
        });
    }
    let id: TabId = request.id.parse().map_err(|why: String| Error::usage(why).hint("`tabs status` lists the tabs"))?;
    let tab = tab::evict(project, context.caller()?.id(), &id, reason)?;
    clones::try_announce(project);
    Ok(Response { liveness: tab.liveness(), id: tab.id, clone: None })
}

impl Render for Response {
    fn render(&self, page: &mut Page) {
        let id = &self.id;
        page.remark(match &self.clone {
            Some(clone) => {
                format!("tab {id}@{clone} holds no steps or reservations now; its roles go with their leases")
            }
            None => format!("tab {id} now counts as dead; its files stay, and `tabs enter {id}` resumes it"),
        });
    }
}
