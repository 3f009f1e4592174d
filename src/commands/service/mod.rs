//! `tabs service`.

mod attach;
mod detach;

use crate::commands::Command;

/// Describes the command to the doors.
pub const COMMAND: Command =
    Command::parent("service", "Share one process among tabs", &[attach::COMMAND, detach::COMMAND]);
