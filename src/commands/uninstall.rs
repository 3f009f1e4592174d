//! `tabs uninstall`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Command, Context, Impact, Page, Preparation, Render, Run};
use crate::setup;
use crate::store::name::TabId;
use crate::util::error::Result;
use crate::util::text;

/// Describes the command to the doors.
pub const COMMAND: Command =
    Command::new("uninstall", "Put the hooks and git config back as they were", Impact::Destructive, &Run(run))
        .preparation(Preparation::Setup)
        .leaves_folder()
        .examples(&["tabs uninstall", "tabs uninstall --purge"]);

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// Also end every tab and delete the records and snapshots, unless work would be lost
    #[arg(long)]
    #[serde(default)]
    purge: bool,
    /// Purge even tabs' ignored files, and the snapshots of tabs that left with --force
    #[arg(long, requires = "purge")]
    #[serde(default)]
    force: bool,
}

#[derive(Serialize)]
struct Response {
    /// The tabs that remain.
    tabs: Vec<TabId>,
    purged: bool,
}

fn run(context: &Context, request: Request) -> Result<Response> {
    let project = &context.project;
    let tabs = if request.purge {
        setup::purge(project, request.force).map(|()| Vec::new())
    } else {
        setup::uninstall(project)
    }?;
    Ok(Response { tabs: tabs.into_iter().map(|tab| tab.id).collect(), purged: request.purge })
}

impl Render for Response {
    fn render(&self, page: &mut Page) {
        page.remark("the hooks and git config are as they were");
        if self.purged {
            page.remark("the tabs, records and snapshots are gone");
        }
        if !self.tabs.is_empty() {
            page.remark(format!(
                "these tabs keep their files until `tabs --tab ID leave`: {}",
                text::some_of(&self.tabs)
            ));
        }
    }
}
