//! `tabs uninstall`.

use serde::Serialize;

use super::arguments::NoArguments;
use super::{Command, Context, Impact, Page, Preparation, Render, Run};
use crate::setup;
use crate::store::name::TabId;
use crate::util::error::Result;
use crate::util::text;

/// Describes the command to the doors.
pub const COMMAND: Command =
    Command::new("uninstall", "Put the hooks and git config back as they were", Impact::Destructive, &Run(run))
        .preparation(Preparation::Setup)
        .examples(&["tabs uninstall"]);

#[derive(Serialize)]
struct Response {
    /// The tabs that remain.
    tabs: Vec<TabId>,
}

fn run(context: &Context, _: NoArguments) -> Result<Response> {
    Ok(Response { tabs: setup::uninstall(&context.project)?.into_iter().map(|tab| tab.id).collect() })
}

impl Render for Response {
    fn render(&self, page: &mut Page) {
        page.remark("the hooks and git config are as they were");
        if !self.tabs.is_empty() {
            page.remark(format!(
                "these tabs keep their files until `tabs --tab ID leave`: {}",
                text::some_of(&self.tabs)
            ));
        }
    }
}
