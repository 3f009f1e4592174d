//! `tabs make-spare`, which `enter` starts in the background.

use std::path::Path;

use super::Exit;
use crate::checkout::spare;
use crate::claim::step;
use crate::project::Project;
use crate::run::manifest::Key;
use crate::util::error::Result;

#[derive(clap::Args)]
pub struct Args {
    /// Its item in the manifest
    key: String,
}

pub fn run(folder: &Path, args: Args) -> Result<Exit> {
    let project = Project::discover(folder)?;
    spare::make(&project, &Key(args.key))?;
    // Where `init` was never run, this spares the first commit the wait.
    step::scan_history(&project).map(|()| Exit::DONE)
}
