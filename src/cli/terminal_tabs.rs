//! ncurses has a `tabs` too, which sets tab stops, and shell profiles call it as `tabs -4`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use crate::os::{self, files};

fn sets_tab_stops(word: &str) -> bool {
    word.trim_start_matches(['-', '+']).starts_with(|c: char| c.is_ascii_digit())
        || word.starts_with("+m")
        || word.starts_with("-T")
        || ["-a", "-a2", "-c", "-c2", "-c3", "-d", "-f", "-n", "-p", "-s", "-u"].contains(&word)
}

/// Becomes the next `tabs` on PATH if the arguments are meant for it.
pub fn hand_over(arguments: &[OsString]) {
    if !arguments.get(1).and_then(|word| word.to_str()).is_some_and(sets_tab_stops) {
        return;
    }
    let (Ok(this), Some(path)) = (std::env::current_exe(), std::env::var_os("PATH")) else { return };
    let mut found: Vec<PathBuf> = std::env::split_paths(&path)
        .map(|folder| files::resolve(&folder.join("tabs")))
        .filter(|path| path.is_file())
        .collect();
    // Only onwards, so that two copies of this program cannot call each other forever.
    found.drain(..found.iter().rposition(|path| *path == files::resolve(&this)).map_or(0, |index| index + 1));
    if let Some(next) = found.first() {
        os::replace_with(Command::new(next).args(&arguments[1..]));
    }
}
