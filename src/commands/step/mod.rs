//! `tabs step`.

mod claim;
mod list;
mod next;
mod release;

use serde::Serialize;

use crate::claim::step::StepNumber;
use crate::commands::{Command, Page, Render};
use crate::store::name::{SequenceName, TabId};

/// Describes the command to the doors.
pub const COMMAND: Command = Command::parent(
    "step",
    "Draw, claim and release step numbers",
    &[next::COMMAND, claim::COMMAND, release::COMMAND, list::COMMAND],
);

/// Lists the numbers that a caller has just got.
#[derive(Serialize)]
struct Granted {
    numbers: Vec<StepNumber>,
    sequence: SequenceName,
    tab: Option<TabId>,
}

impl Render for Granted {
    fn render(&self, page: &mut Page) {
        page.line(self.numbers.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"));
    }
}
