//! `tabs role`.

mod check;
mod claim;
mod list;
mod log;
mod release;
mod renew;

use crate::claim::role::HeldRole;
use crate::commands::{Command, Page, Render};

/// Describes the command to the doors.
pub const COMMAND: Command = Command::parent(
    "role",
    "Hold a role that only one tab may have",
    &[claim::COMMAND, renew::COMMAND, release::COMMAND, check::COMMAND, list::COMMAND, log::COMMAND],
);

impl Render for HeldRole {
    fn render(&self, page: &mut Page) {
        let lease = self.expires.map(|end| format!(", until {end}")).unwrap_or_default();
        page.line(format!("tab {} holds {} with token {}{lease}", self.holder, self.role, self.token.0));
    }
}
