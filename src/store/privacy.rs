//! Keeps command lines and output from other users, in what release 0.2.0 stored too.

use super::{StateDir, journal};
use crate::os::{self, files};
use crate::util::error::{AtPath, Result};

/// Makes the journals and the folders that hold output readable by their owner alone.
///
/// Whatever writes one of them protects it too. This reaches those that nothing writes any more.
pub fn make_private(state: &StateDir) -> Result<()> {
    let folders = [state.answers(), state.checks(), state.damaged(), state.logs(), state.snapshots()];
    for path in journal::all(state)?.iter().chain(&folders) {
        files::optional(os::make_private(path)).at("protect", path)?;
    }
    Ok(())
}
