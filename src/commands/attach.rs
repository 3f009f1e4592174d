//! `tabs attach`.

use std::io::IsTerminal;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Block, Command, Context, Impact, Page, Preparation, Render, Run, arguments};
use crate::run::tmux::Pane;
use crate::store::name::TabId;
use crate::tab::Tab;
use crate::util::error::{Error, Kind, Result};

/// Describes the command to the doors.
pub const COMMAND: Command =
    Command::new("attach", "Go to the tmux window in which a tab's agent runs", Impact::ReadOnly, &Run(run))
        .preparation(Preparation::AnyConfig)
        .for_whole_tab()
        .examples(&["tabs attach amber"]);

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// The tab
    #[arg(value_name = "TAB", add = arguments::tab_ids())]
    id: TabId,
}

#[derive(Serialize)]
struct Response {
    id: TabId,
    tmux: Pane,
    /// The caller is outside that server, and has a terminal to show it in.
    #[serde(skip)]
    needs_client: bool,
}

fn run(context: &Context, request: Request) -> Result<Response> {
    let tab = Tab::get(&context.project, &request.id)?;
    let id = &tab.id;
    let pane = Pane::of(&tab).ok_or_else(|| match tab.liveness().is_dead() {
        true => Error::new(Kind::NotFound, format!("nothing runs in tab {id} any more"))
            .hint(format!("to start an agent there, run: tabs enter {id} --tmux -- CMD")),
        false => Error::new(Kind::NotFound, format!("{} does not run in tmux", tab.describe()))
            .hint(format!("go to the terminal in which it was started, or to its folder: tabs cd {id}")),
    })?;
    let needs_client = !pane.select()? && std::io::stdin().is_terminal();
    Ok(Response { id: tab.id, tmux: pane, needs_client })
}

impl Render for Response {
    fn render(&self, page: &mut Page) {
        match self.needs_client {
            true => page.blocks.push(Block::Program(Box::new(self.tmux.attach()))),
            false => page.remark(format!("the window of tab {} is now the current one", self.id)),
        }
    }
}
