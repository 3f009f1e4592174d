//! `tabs status`.

use super::{Context, Exit, table};
use crate::record::Site;
use crate::status::{self, Overview, Row};
use crate::util::error::Result;
use crate::util::text;
use crate::{clones, os};

#[derive(clap::Args)]
pub struct Args {
    /// Also show the tabs and claims of the other clones that share [remote]
    #[arg(long)]
    remote: bool,
}

pub fn run(context: &Context, args: &Args) -> Result<Exit> {
    let survey = if args.remote { clones::survey } else { status::survey };
    let (ui, overview) = (context.ui, survey(&context.project)?);
    if overview.tabs.is_empty() {
        ui.say("no tabs; `tabs enter` starts one");
    }
    lines(&overview, os::terminal_width()).iter().for_each(|line| ui.print(line));
    ui.finish(overview)
}

pub fn lines(overview: &Overview, width: Option<usize>) -> Vec<String> {
    let header = ["TAB", "STATE", "DIRTY", "DRAFTS", "AHEAD", "BEHIND", "CLAIMS", "RUNS", "TASK"];
    let overlaps = overview.overlaps.iter().map(|overlap| {
        let verdict = if overlap.conflict { "conflict" } else { "overlap" };
        format!("{verdict}: {} ({})", text::one_line(&overlap.path.to_string()), text::some_of(&overlap.tabs))
    });
    let unfinished =
        overview.unfinished.map(|command| format!("unfinished: a {command} in the shared tree holds up every promote"));
    table::lines(header, overview.tabs.iter().map(cells), width).into_iter().chain(overlaps).chain(unfinished).collect()
}

fn cells(row: &Row) -> [String; 9] {
    let number = |count: usize| if count == 0 { String::new() } else { count.to_string() };
    let steps = row.held.iter().map(|(name, numbers)| format!("{name} {numbers}"));
    [
        Site::qualify(row.site.as_ref(), &row.id),
        row.site.as_ref().map_or_else(|| row.liveness.word().to_owned(), |site| format!("on {}", site.host)),
        row.dirty.map_or("?".to_owned(), number),
        number(row.drafts),
        number(row.ahead),
        number(row.behind),
        steps
            .chain(row.roles.iter().map(ToString::to_string))
            .chain(row.reservations.iter().map(ToString::to_string))
            .collect::<Vec<String>>()
            .join("; "),
        text::some_of(row.processes.iter().filter(|process| process.notable).map(|process| match process.reason {
            Some(_) => format!("{} ({})", process.name, process.standing()),
            None => process.name.to_string(),
        })),
        row.task.clone().unwrap_or_default(),
    ]
}
