//! The commands that `tabs` starts for itself, to go on after the caller has its answer.

mod announce;
mod ask_forge;
mod empty_trash;
mod keep_lease;
mod launch;
mod make_spare;
mod notify;
mod restore_hook;
mod supervise;

use serde::Serialize;

use crate::commands::{Command, Page, Render};

/// Lists them all.
pub const COMMANDS: &[Command] = &[
    supervise::COMMAND,
    keep_lease::COMMAND,
    announce::COMMAND,
    ask_forge::COMMAND,
    make_spare::COMMAND,
    notify::COMMAND,
    launch::COMMAND,
    empty_trash::COMMAND,
    restore_hook::COMMAND,
];

/// Nobody reads the response of a background command.
#[derive(Serialize)]
struct Done {}

impl Render for Done {
    fn render(&self, _: &mut Page) {}
}
