//! What the doors share: all output, and the folder of this process.
//!
//! Answers go to stdout and everything else to stderr.

mod spinner;
pub mod table;

use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::OnceLock;

use serde::Serialize;

use crate::commands::{Block, Page, Reply};
use crate::os;
use crate::util::error::{AtPath, Error, Kind, Result};
use crate::util::notice::{Level, Listener};
use crate::util::text;

/// Holds the exit code of this process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exit(pub u8);

impl Exit {
    /// The command succeeded.
    pub const DONE: Self = Self(0);
    /// The command failed.
    pub const FAILED: Self = Self(1);
    /// `tabs` refused.
    pub const REFUSED: Self = Self(3);

    fn of(kind: Kind) -> Self {
        match kind {
            Kind::Io | Kind::Git | Kind::Repository | Kind::Config | Kind::Record | Kind::NoTab | Kind::NotFound => {
                Self::FAILED
            }
            Kind::Unreachable | Kind::Unauthorised => Self::FAILED,
            Kind::Usage => Self(2),
            Kind::Refused | Kind::Contended => Self::REFUSED,
            Kind::Undecided => Self(4),
            Kind::Conflict => Self(6),
            Kind::Check => Self(7),
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        exit.0.into()
    }
}

/// Prints for people, or with `json` for programs.
#[derive(Clone, Copy)]
pub struct Console {
    pub json: bool,
    quiet: bool,
}

/// Why a write to stdout failed, if one has.
static UNWRITTEN: OnceLock<std::io::Error> = OnceLock::new();

/// There is nowhere to report a failure of this.
fn remark(text: &str) {
    spinner::above(|| drop(std::io::stderr().write_all(format!("{text}\n").as_bytes())));
}

/// Tells whether the user has asked for no colour, or has a terminal without any.
pub fn is_colourless() -> bool {
    std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
        || std::env::var_os("TERM").is_some_and(|name| name == "dumb")
}

fn labelled(label: &str, colour: u8, message: &str) {
    let plain = !std::io::stderr().is_terminal() || is_colourless();
    let label = if plain { format!("{label}:") } else { format!("\x1b[1;{colour}m{label}:\x1b[0m") };
    remark(&format!("{label} {}", text::printable(message)));
}

impl Console {
    /// Makes a console. With `quiet` it leaves narration out.
    pub fn new(json: bool, quiet: bool) -> Self {
        Self { json, quiet }
    }

    /// Returns a listener that shows progress and warnings as they come.
    pub fn listener(self) -> impl Listener {
        move |level: Level, text: &str| match level {
            Level::Progress => self.say(text),
            Level::Warning => labelled("warning", 33, text),
            Level::Ongoing(_) if self.json || self.quiet => {}
            Level::Ongoing(number) => spinner::update(number, text),
        }
    }

    /// Prints a command's reply and ends the command. Its warnings have been shown by [`Self::listener`].
    pub fn show(&self, reply: Reply, page: Page) -> Result<Exit> {
        let mut exit_code = page.exit_code;
        for block in page.blocks {
            match block {
                Block::Line(line) => self.print(line),
                Block::Remark(line) => self.say(line),
                Block::Bytes(bytes) => self.print_bytes(&bytes),
                Block::Table(table) => {
                    let has_colour = std::io::stdout().is_terminal() && !is_colourless();
                    for line in table::lines(&table, os::terminal_width(), has_colour) {
                        self.print_bytes((line + "\n").as_bytes());
                    }
                }
                Block::Program(_) if self.json => {}
                Block::Program(mut command) => exit_code = exit_code.max(run(&mut command)?),
            }
        }
        let exit = reply.error.as_ref().map_or(Exit(exit_code), explain);
        if self.json {
            self.finish(reply.json()?)?;
        }
        reply.finish(UNWRITTEN.get().is_none()).map(|()| exit)
    }

    /// Prints a line of narration.
    pub fn say(&self, message: impl AsRef<str>) {
        if !self.quiet {
            remark(&text::printable(message.as_ref()));
        }
    }

    /// Prints a line of the answer for people. `--json` leaves it out.
    pub fn print(&self, line: impl AsRef<str>) {
        if !self.json {
            self.write((text::printable(line.as_ref()) + "\n").as_bytes());
        }
    }

    /// Prints bytes of the answer as they are. `--json` leaves them out.
    pub fn print_bytes(&self, bytes: &[u8]) {
        if !self.json {
            self.write(bytes);
        }
    }

    /// Writes to stdout as it is. A failure ends the command only later, since its work is done by now.
    fn write(&self, bytes: &[u8]) {
        let mut stdout = std::io::stdout();
        if UNWRITTEN.get().is_none()
            && let Err(cause) = stdout.write_all(bytes).and_then(|()| stdout.flush())
        {
            UNWRITTEN.get_or_init(|| cause);
        }
    }

    /// Fails if the answer could not be written. A reader that has gone away is no failure of the command.
    pub fn require_written(&self) -> Result<()> {
        match UNWRITTEN.get().filter(|cause| cause.kind() != std::io::ErrorKind::BrokenPipe) {
            Some(cause) => {
                Err(Error::new(Kind::Io, format!("the command ran, but cannot write its answer to stdout: {cause}")))
            }
            None => Ok(()),
        }
    }

    /// Prints the answer for programs, which ends the command.
    pub fn finish(&self, answer: impl Serialize) -> Result<Exit> {
        if self.json {
            let line = serde_json::to_string(&answer)
                .map_err(|cause| Error::new(Kind::Io, format!("cannot write JSON: {cause}")))?;
            self.write((line + "\n").as_bytes());
        }
        Ok(Exit::DONE)
    }

    /// Reports a failure, and returns its exit code.
    pub fn fail(&self, error: &Error) -> Exit {
        let exit = explain(error);
        let _ = self.finish(error.to_json());
        exit
    }
}

/// Gives a program the terminal, and returns our exit code. A pager that is closed early ends git, which is no failure.
fn run(command: &mut Command) -> Result<u8> {
    const BY_SIGPIPE: u8 = 141;
    let status = os::run_in_front(command).at("run", command.get_program().as_ref())?;
    Ok(u8::from(![0, BY_SIGPIPE].contains(&os::exit_code(status))))
}

fn explain(error: &Error) -> Exit {
    labelled("error", 31, &error.message);
    error.hint.iter().flat_map(|hint| hint.lines()).for_each(|hint| labelled("hint", 36, hint));
    Exit::of(error.kind)
}

/// Returns the folder that this process stands in.
pub fn current_folder() -> Result<PathBuf> {
    std::env::current_dir()
        .at("find", "the current folder".as_ref())
        .map_err(|error| error.hint("it may have been removed; change to another"))
}

/// Moves this process to a folder. Windows cannot delete a folder that a process stands in, and gix needs one that exists.
pub fn move_to(folder: &Path) {
    // If that folder is missing, the command says so in its own words.
    let _ = std::env::set_current_dir(folder);
}
