//! `tabs diff`.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Block, Command, Context, Door, Impact, Page, Render, Run, arguments};
use crate::git::{Oid, RepoPath};
use crate::status::work::{self, OwnCommit, TabWork};
use crate::store::name::TabId;
use crate::util::error::{Error, Result};
use crate::util::notice;

/// Describes the command to the doors.
pub const COMMAND: Command = Command::new(
    "diff",
    "Show all of a tab's work since its base: committed, uncommitted, untracked and drafts",
    Impact::ReadOnly,
    &Run(run),
)
.for_whole_tab()
.examples(&["tabs diff amber", "tabs diff amber --stat -- src"]);

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// The tab; by default this one
    #[arg(value_name = "TAB", add = arguments::tab_ids())]
    id: Option<TabId>,
    /// Show only how much each file has changed
    #[arg(long)]
    #[serde(default)]
    stat: bool,
    /// Show only these paths
    #[arg(value_name = "PATH", last = true)]
    #[serde(default)]
    paths: Vec<PathBuf>,
}

#[derive(Serialize)]
struct Response {
    tab: TabId,
    base: Option<Oid>,
    commits: Vec<OwnCommit>,
    paths: Vec<RepoPath>,
    /// At a terminal this stays empty, and git shows each part.
    diff: String,
    #[serde(skip)]
    shown: Vec<TabWork>,
    #[serde(skip)]
    stat: bool,
}

fn run(context: &Context, request: Request) -> Result<Response> {
    let hint = |error: Error| if request.id.is_none() { error.hint("name one, as in: tabs diff amber") } else { error };
    let (tab, stat) = (context.named_tab(request.id.as_ref()).map_err(hint)?, request.stat);
    let parts = work::collect(&context.project, &tab, &request.paths)?;
    let base = parts.iter().find(|part| part.diff.prefix.is_none()).map(|part| part.base);
    let (commits, paths, diff, shown) = Default::default();
    let (mut response, mut patch) = (Response { tab: tab.id, base, commits, paths, diff, shown, stat }, Vec::new());
    for mut part in parts {
        response.commits.append(&mut part.commits);
        let (paths, way) = (part.diff.paths()?, part.diff.prefix.clone());
        response
            .paths
            .extend(paths.iter().map(|path| way.clone().map_or(path.clone(), |way| RepoPath::from(way).join(path))));
        match context.call.door {
            _ if paths.is_empty() => {}
            Door::Cli { json: false, .. } => response.shown.push(part),
            _ => patch.extend(part.diff.plain(stat)?),
        }
    }
    let most: usize = match context.call.door {
        Door::Mcp => 32 << 10,
        Door::Top => 1 << 20,
        Door::Cli { .. } => usize::MAX,
    };
    if patch.len() > most {
        patch.truncate(most);
        notice::warn(format!("this is the first {} KiB of the diff; `tabs diff` in a shell shows it all", most >> 10));
    }
    Ok(Response { diff: String::from_utf8_lossy(&patch).into_owned(), ..response })
}

impl Render for Response {
    fn render(&self, page: &mut Page) {
        if self.paths.is_empty() {
            page.remark(format!("tab {} has no changes to show", self.tab));
        }
        // Git has just run in each of these trees, so none is refused now.
        let programs = self.shown.iter().filter_map(|part| part.diff.for_user(self.stat).ok());
        page.blocks.extend(programs.map(|command| Block::Program(Box::new(command))));
    }
}
