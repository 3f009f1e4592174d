//! Real file systems and names, and what users hang on git's own way of landing.

#[cfg(unix)]
mod caseless;
#[cfg(unix)]
mod differential;
mod edits;
mod extras;
mod hints;
#[cfg(unix)]
pub mod mount;
mod names;

use crate::lab::{Place, Ran};

/// The command in the backticks of a failure's hint that starts with `start`.
#[track_caller]
fn hinted(ran: &Ran, start: &str) -> String {
    let hints = ran.err.lines().filter(|line| line.starts_with("hint:") || line.starts_with("warning:"));
    let found = hints.flat_map(|hint| hint.split('`').skip(1).step_by(2)).find(|command| command.starts_with(start));
    found.unwrap_or_else(|| panic!("no hint to run `{start}` in: {}", ran.err)).to_owned()
}

fn status(place: &Place) -> String {
    place.git(&["status", "--porcelain"])
}
