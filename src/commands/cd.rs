//! `tabs cd`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Command, Context, Impact, Page, Preparation, Render, Run, ShellChange, arguments};
use crate::store::name::TabId;
use crate::tab::{self, Tab};
use crate::util::error::{Error, Kind, Result};

/// Describes the command to the doors.
pub const COMMAND: Command =
    Command::new("cd", "Print a tab's folder, or with `shell-init` go there", Impact::ReadOnly, &Run(run))
        .preparation(Preparation::AnyConfig)
        .for_whole_tab()
        .examples(&["tabs cd amber"]);

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// The tab
    #[arg(value_name = "TAB", add = arguments::tab_ids())]
    id: TabId,
}

#[derive(Serialize)]
struct Response {
    id: TabId,
    folder: PathBuf,
    /// The variables that commands in the tab get.
    env: BTreeMap<&'static str, String>,
    /// The calling shell has those of another tab, for which its commands would go on acting.
    #[serde(skip)]
    has_other_variables: bool,
}

fn run(context: &Context, request: Request) -> Result<Response> {
    let project = &context.project;
    let tab = Tab::get(project, &request.id)?;
    let folder = tab.folder(project);
    if !folder.is_dir() {
        return Err(Error::new(Kind::NotFound, format!("{} is gone", folder.display()))
            .hint(format!("to get it back, run: tabs enter {}", tab.id)));
    }
    let has_other_variables = std::env::var(tab::VARIABLE).is_ok_and(|id| id != tab.id.as_str());
    Ok(Response { env: tab.environment(project).into_iter().collect(), id: tab.id, folder, has_other_variables })
}

impl Render for Response {
    fn render(&self, page: &mut Page) {
        page.line(self.folder.display());
        let variables = self.env.keys().filter(|_| self.has_other_variables).map(|name| (*name, None)).collect();
        page.shell = Some(ShellChange { folder: Some(self.folder.clone()), variables });
    }
}
