//! `tabs git-hook`, which the installed hook scripts call. They act on exit 0 and exit 3 only.

use std::ffi::OsString;
use std::io::Read;
use std::path::Path;

use super::{Exit, Ui};
use crate::error::{AtPath, Result};
use crate::git::Repo;
use crate::guard::{self, git_hooks, tripwire};
use crate::project::Project;
use crate::{failpoint, files, os};

/// Git starts this several times for one commit, so it skips the argument parser.
pub fn run(arguments: &[OsString]) -> Exit {
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("tabs: a hook crashed and was skipped ({panic}); to repair it, run: tabs doctor --fix");
    }));
    let (ui, folder) = (Ui::new(false, false), std::env::current_dir().unwrap_or_default());
    let (hook, arguments): (&str, &[OsString]) =
        arguments.split_first().map_or(("", &[]), |(hook, rest)| (hook.to_str().unwrap_or_default(), rest));
    if let ("tripwire", [common_dir, monitor, request @ ..]) = (hook, arguments) {
        return trip(&ui, common_dir.as_ref(), &folder, monitor, request);
    }
    if guard::is_lifted() {
        return Exit::DONE;
    }
    // A check that could not be made is not a check that passed.
    check(hook, &folder, arguments).map_or_else(
        |error| {
            ui.fail(&error);
            Exit::REFUSED
        },
        |()| Exit::DONE,
    )
}

fn check(hook: &str, folder: &Path, arguments: &[OsString]) -> Result<()> {
    failpoint::reach("hook.started")?;
    let project = || Project::new(Repo::of_hook(folder)?, files::resolve(folder));
    match (hook, arguments) {
        ("commit-msg", [file, ..]) => git_hooks::commit_msg(&project()?, file.as_ref()),
        ("pre-commit", _) => git_hooks::pre_commit(&project()?),
        ("reference-transaction", _) => {
            let mut updates: Vec<u8> = Vec::new();
            std::io::stdin().read_to_end(&mut updates).at("read", "the hook's input".as_ref())?;
            // `git worktree add` calls from a worktree that is not a repository yet.
            project().map_or(Ok(()), |project| {
                git_hooks::reference_transaction(&project, &String::from_utf8_lossy(&updates))
            })
        }
        _ => Ok(()),
    }
}

fn trip(ui: &Ui, common_dir: &Path, top: &Path, monitor: &OsString, request: &[OsString]) -> Exit {
    if let Some(refusal) = tripwire::inspect(common_dir, top) {
        ui.fail(&refusal.error);
        refusal.enforce();
    } else if !monitor.is_empty() {
        let mut line: OsString = monitor.clone();
        line.push(" \"$@\"");
        os::replace_with(os::command("sh").arg("-c").arg(line).arg(monitor).args(request));
    }
    // Failing makes git look at every file itself. The protocol's "everything changed" can hide an edit.
    Exit::FAILED
}
