//! `tabs guard`.

mod allow;
mod check;

use crate::commands::Command;

/// Describes the command to the doors.
pub const COMMAND: Command =
    Command::parent("guard", "Ask the guard about a command, or override it once", &[check::COMMAND, allow::COMMAND]);
