//! `tabs status`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Command, Context, Impact, Page, Render, Run};
use crate::clones;
use crate::forge::PullState;
use crate::git::Branch;
use crate::linked::InRepo;
use crate::os::Liveness;
use crate::promote::review;
use crate::record::Site;
use crate::status::{self, Overview, Row};
use crate::tab::Activity;
use crate::util::error::Result;
use crate::util::text;

/// Describes the command to the doors.
pub const COMMAND: Command =
    Command::new("status", "Show every tab, and the files that several have changed", Impact::ReadOnly, &Run(run))
        .for_whole_tab()
        .examples(&["tabs status", "tabs status --remote --json"]);

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// Also show the tabs and claims of the other clones that share claims through a remote
    #[arg(long)]
    #[serde(default)]
    remote: bool,
}

fn run(context: &Context, request: Request) -> Result<Overview> {
    let project = &context.project;
    let overview = if request.remote { clones::survey(project) } else { status::survey(project) }?;
    let open = overview.tabs.iter().filter(|row| row.pr.as_ref().is_some_and(|pr| pr.state == PullState::Open));
    // The git folder may be read-only, and a later call tries again.
    let _ = review::ask_forge_later(project, open.count());
    Ok(overview)
}

impl Render for Overview {
    fn render(&self, page: &mut Page) {
        if self.tabs.is_empty() {
            page.remark("no tabs; `tabs enter` starts one");
        }
        let header = ["TAB", "STATE", "DIRTY", "DRAFTS", "AHEAD", "BEHIND", "TARGET", "PR", "CLAIMS", "RUNS", "TASK"];
        let in_repo = |repo: &InRepo<Row>| {
            let mut cells = cells(&repo.result, &self.shared_branch);
            (cells[0], cells[1], cells[10]) = (format!("  {}", repo.path), String::new(), String::new());
            cells
        };
        let lines = |row: &Row| {
            Vec::from_iter([cells(row, &self.shared_branch)].into_iter().chain(row.repos.iter().map(in_repo)))
        };
        page.table(header, self.tabs.iter().flat_map(lines));
        for overlap in &self.overlaps {
            let verdict = if overlap.conflict { "conflict" } else { "overlap" };
            page.line(format!(
                "{verdict}: {} ({})",
                text::one_line(&overlap.path.to_string()),
                text::some_of(&overlap.tabs)
            ));
        }
        if let Some(command) = self.unfinished {
            page.line(format!("unfinished: a {command} in the shared tree holds up every promote"));
        }
    }
}

fn cells(row: &Row, shared_branch: &Branch) -> [String; 11] {
    let number = |count: usize| if count == 0 { String::new() } else { count.to_string() };
    let state = row.activity.filter(|_| row.liveness == Liveness::Alive).map_or(row.liveness.word(), Activity::word);
    [
        Site::qualify(row.site.as_ref(), &row.id)
            + &row.alias.as_ref().map(|alias| format!(" ({alias})")).unwrap_or_default(),
        row.site.as_ref().map_or_else(|| state.to_owned(), |site| format!("on {}", site.host)),
        row.dirty.map_or("?".to_owned(), number),
        number(row.drafts),
        number(row.ahead),
        number(row.behind),
        row.target.iter().filter(|target| *target != shared_branch).map(Branch::to_string).collect(),
        row.pr.iter().map(ToString::to_string).collect(),
        row.claims.labels.join("; "),
        text::some_of(row.processes.iter().filter(|process| process.notable).map(|process| match process.reason {
            Some(_) => format!("{} ({})", process.name, process.summary()),
            None => process.name.to_string(),
        })),
        row.task.clone().unwrap_or_default(),
    ]
}
