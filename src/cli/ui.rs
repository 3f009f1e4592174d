//! All output. Answers go to stdout and everything else to stderr.

use std::io::{IsTerminal, Write};
use std::process::ExitCode;
use std::sync::OnceLock;

use serde::Serialize;

use crate::util::error::{Error, Kind, Result};
use crate::util::notice::{self, Level};
use crate::util::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exit(pub u8);

impl Exit {
    pub const DONE: Self = Self(0);
    pub const FAILED: Self = Self(1);
    pub const REFUSED: Self = Self(3);
    pub const DEGRADED: Self = Self(5);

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

#[derive(Clone, Copy)]
pub struct Ui {
    pub json: bool,
    quiet: bool,
}

/// Why a write to stdout failed, if one has.
static UNWRITTEN: OnceLock<std::io::Error> = OnceLock::new();

/// There is nowhere to report a failure of this.
fn remark(text: &str) {
    let _ = std::io::stderr().write_all(format!("{text}\n").as_bytes());
}

fn labelled(label: &str, colour: u8, message: &str) {
    let plain = !std::io::stderr().is_terminal() || std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    let label = if plain { format!("{label}:") } else { format!("\x1b[1;{colour}m{label}:\x1b[0m") };
    remark(&format!("{label} {}", text::printable(message)));
}

impl Ui {
    pub fn new(json: bool, quiet: bool) -> Self {
        let ui = Self { json, quiet };
        notice::listen(Box::new(move |level, text| match level {
            Level::Progress => ui.say(text),
            Level::Warning => labelled("warning", 33, text),
        }));
        ui
    }

    /// Narration.
    pub fn say(&self, message: impl AsRef<str>) {
        if !self.quiet {
            remark(&text::printable(message.as_ref()));
        }
    }

    /// A line of the answer for people. `--json` leaves it out.
    pub fn print(&self, line: impl AsRef<str>) {
        if !self.json {
            self.write((text::printable(line.as_ref()) + "\n").as_bytes());
        }
    }

    /// Writes to stdout as it is. A failure ends the command only later, since its work is done by now.
    pub fn write(&self, bytes: &[u8]) {
        let mut stdout = std::io::stdout();
        if UNWRITTEN.get().is_none()
            && let Err(cause) = stdout.write_all(bytes).and_then(|()| stdout.flush())
        {
            UNWRITTEN.get_or_init(|| cause);
        }
    }

    /// Whether all that was printed has been written.
    pub fn is_written(&self) -> bool {
        UNWRITTEN.get().is_none()
    }

    /// A reader that has gone away is no failure of the command.
    pub fn require_written(&self) -> Result<()> {
        match UNWRITTEN.get().filter(|cause| cause.kind() != std::io::ErrorKind::BrokenPipe) {
            Some(cause) => {
                Err(Error::new(Kind::Io, format!("the command ran, but cannot write its answer to stdout: {cause}")))
            }
            None => Ok(()),
        }
    }

    /// The answer for programs, which ends the command.
    pub fn finish(&self, answer: impl Serialize) -> Result<Exit> {
        if self.json {
            let line = serde_json::to_string(&answer)
                .map_err(|cause| Error::new(Kind::Io, format!("cannot write JSON: {cause}")))?;
            self.write((line + "\n").as_bytes());
        }
        Ok(Exit::DONE)
    }

    pub fn fail(&self, error: &Error) -> Exit {
        labelled("error", 31, &error.message);
        error.hint.iter().flat_map(|hint| hint.lines()).for_each(|hint| labelled("hint", 36, hint));
        let _ = self.finish(error.to_json());
        Exit::of(error.kind)
    }
}
