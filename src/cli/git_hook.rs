//! `tabs git-hook`, which the installed hook scripts call. They act on exit 0 and exit 3 only.

use std::path::{Path, PathBuf};

use super::{Exit, Ui};
use crate::error::Result;
use crate::git::{self, Repo};
use crate::guard::git_hooks;
use crate::project::Project;

#[derive(clap::Args)]
pub struct Args {
    hook: String,
    #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
    arguments: Vec<PathBuf>,
}

pub fn run(ui: &Ui, folder: &Path, args: &Args) -> Exit {
    if std::env::var_os(git::UNGUARDED).is_some_and(|value| !value.is_empty()) {
        return Exit::DONE;
    }
    // A check that could not be made is not a check that passed.
    check(folder, args).map_or_else(
        |error| {
            ui.fail(&error);
            Exit::REFUSED
        },
        |()| Exit::DONE,
    )
}

fn check(folder: &Path, args: &Args) -> Result<()> {
    let project: Project = Project::new(Repo::of_hook(folder)?, crate::files::resolve(folder))?;
    match (args.hook.as_str(), args.arguments.first()) {
        ("commit-msg", Some(file)) => git_hooks::commit_msg(&project, file),
        _ => Ok(()),
    }
}
