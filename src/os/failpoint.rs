//! Named places where a test can stop, fail or hold this process.
//!
//! `TABS_FAILPOINT=NAME=kill` dies there as by SIGKILL, `NAME=error` fails there, and
//! `NAME=pause:FILE` creates `FILE` and waits until it is removed.

use std::path::Path;
use std::time::Duration;

use crate::util::error::{AtPath, Error, Kind, Result};

/// The environment variable that turns a fail point on.
pub const VARIABLE: &str = "TABS_FAILPOINT";

/// Marks a named place in the code. It does nothing unless [`VARIABLE`] names this place.
pub fn reach(name: &str) -> Result<()> {
    let Ok(setting) = std::env::var(VARIABLE) else { return Ok(()) };
    let Some(action) = setting.strip_prefix(name).and_then(|rest| rest.strip_prefix('=')) else {
        return Ok(());
    };
    if action == "kill" {
        crate::os::die();
    }
    let Some(gate) = action.strip_prefix("pause:").map(Path::new) else {
        return Err(Error::new(Kind::Io, format!("stopped at fail point {name}")));
    };
    std::fs::write(gate, name).at("write", gate)?;
    while gate.exists() {
        std::thread::sleep(Duration::from_millis(2));
    }
    Ok(())
}
