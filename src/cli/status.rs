//! `tabs status`.

use super::{Context, Exit, table};
use crate::board::{self, Board, Row};
use crate::error::Result;
use crate::text;

pub fn run(context: &Context) -> Result<Exit> {
    let (ui, board): (_, Board) = (context.ui, board::survey(&context.project)?);
    if board.tabs.is_empty() {
        ui.say("no tabs; `tabs enter` starts one");
    }
    table::print(
        ui,
        ["TAB", "STATE", "DIRTY", "DRAFTS", "AHEAD", "BEHIND", "CLAIMS", "PROCESSES", "TASK"],
        board.tabs.iter().map(cells),
    );
    for overlap in &board.overlaps {
        let verdict: &str = if overlap.conflict { "conflict" } else { "overlap" };
        ui.print(format!(
            "{verdict}: {} ({})",
            text::one_line(&overlap.path.to_string()),
            text::some_of(&overlap.tabs)
        ));
    }
    ui.finish(board)
}

fn cells(row: &Row) -> [String; 9] {
    let number = |count: usize| if count == 0 { String::new() } else { count.to_string() };
    let steps = row.held.iter().map(|(name, numbers)| format!("{name} {numbers}"));
    [
        row.id.to_string(),
        row.liveness.word().to_owned(),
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
