//! Keeps command lines and output from other users, in what release 0.2.0 stored too.

use std::path::PathBuf;

use super::journal;
use crate::error::{AtPath, Result};
use crate::project::Project;
use crate::{files, os};

/// Whatever writes one of these protects it too. This reaches those that nothing writes any more.
pub fn make_private(project: &Project) -> Result<()> {
    let folders: [PathBuf; 5] = ["answers", "checks", "damaged", "logs", "snapshots"].map(|name| project.state(name));
    for path in journal::all(project)?.iter().chain(&folders) {
        files::optional(os::make_private(path)).at("protect", path)?;
    }
    Ok(())
}
