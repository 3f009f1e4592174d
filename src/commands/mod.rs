//! The commands. Each is one file with a `Request`, a function `run` and a `COMMAND` that describes them.
//!
//! A request derives its flags, its JSON form and its MCP schema from one struct, so a new flag is one new field.
//! Rules between flags go into `run`, where they hold for every door. A new command is one new file and its entry in
//! [`TASKS`]. Nothing here prints, reads stdin or changes this process's folder.

mod arguments;
mod attach;
mod background;
mod cd;
mod check;
mod context;
mod definition;
mod diff;
mod doctor;
mod draft;
mod enter;
mod evict;
mod gc;
pub mod git_hook;
mod guard;
pub mod hook;
mod inbox;
mod init;
mod leave;
mod log;
mod logs;
mod park;
mod promote;
mod ps;
mod pull;
mod reserve;
mod response;
mod role;
mod run;
mod say;
mod service;
mod snapshot;
mod status;
mod step;
mod stop;
mod sync;
mod table;
mod track;
mod trust;
mod undo;
mod uninstall;
mod unpark;
mod unreserve;
mod untrack;
mod verify;
mod wait;
mod whoami;

pub use self::arguments::tab_ids;
use self::context::{Anywhere, Context, Preparation};
pub use self::context::{Call, Door, shared_root};
use self::definition::Run;
pub use self::definition::{Command, Impact, Runnable, Verb};
use self::response::Render;
pub use self::response::{Block, Page, Reply, ShellChange};
pub use self::table::{Table, TableRow, Tone};
pub use crate::status::watch::Watch;
use crate::util::error::{Error, Result};

/// Lists every command under the task that it serves, in the order of `--help`.
pub const TASKS: &[(&str, &[Command])] = &[
    ("Work in a tab", &[enter::COMMAND, whoami::COMMAND, sync::COMMAND, draft::COMMAND, leave::COMMAND]),
    ("Land work", &[promote::COMMAND, check::COMMAND, pull::COMMAND]),
    (
        "See and tell the other tabs",
        &[status::COMMAND, diff::COMMAND, cd::COMMAND, attach::COMMAND, log::COMMAND, say::COMMAND, inbox::COMMAND],
    ),
    (
        "Claim numbers, roles and paths",
        &[step::COMMAND, role::COMMAND, reserve::COMMAND, unreserve::COMMAND, verify::COMMAND],
    ),
    (
        "Run processes",
        &[
            run::COMMAND,
            ps::COMMAND,
            logs::COMMAND,
            wait::COMMAND,
            stop::COMMAND,
            service::COMMAND,
            track::COMMAND,
            untrack::COMMAND,
        ],
    ),
    ("Keep work and get it back", &[undo::COMMAND, snapshot::COMMAND, park::COMMAND, unpark::COMMAND, guard::COMMAND]),
    (
        "Set up and clean up",
        &[init::COMMAND, trust::COMMAND, doctor::COMMAND, gc::COMMAND, evict::COMMAND, uninstall::COMMAND],
    ),
];

/// Lists the commands that only `tabs` itself starts. They are in no help.
pub const BACKGROUND: &[Command] = background::COMMANDS;

/// Returns the top-level commands that people use.
pub fn public() -> impl Iterator<Item = &'static Command> {
    TASKS.iter().flat_map(|(_, commands)| *commands)
}

/// Finds the command that these words name, such as `["step", "next"]`.
pub fn find(words: &[&str]) -> Result<&'static Verb> {
    let unknown = || Error::usage(format!("there is no command `{}`", words.join(" ")));
    let (first, rest) = words.split_first().ok_or_else(unknown)?;
    let below = |parent: &'static Command, word: &&str| parent.subcommands.iter().find(|command| command.name == *word);
    let top = public().chain(BACKGROUND).find(|command| command.name == *first);
    top.and_then(|top| rest.iter().try_fold(top, below)?.verb.as_ref()).ok_or_else(unknown)
}

/// Makes the request of the command that these words name from a JSON object.
pub fn parse_json(words: &[&str], arguments: serde_json::Value) -> Result<Runnable> {
    find(words)?.parse_json(arguments)
}
