//! `tabs git-hook`, which the installed hook scripts call. Exit 3 is a refusal.

use std::ffi::OsString;
use std::io::Read;
use std::path::Path;

use super::{Exit, Ui};
use crate::git::Repo;
use crate::guard::{self, git_hooks, saving, tripwire};
use crate::hooks;
use crate::os::{self, failpoint, files};
use crate::project::Project;
use crate::util::error::{AtPath, Error, Result};
use crate::util::notice;

/// Git starts this several times for one commit, so it skips the argument parser.
pub fn run(arguments: &[OsString]) -> Exit {
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("tabs: a hook crashed ({panic}); to repair it, run: tabs doctor --fix");
    }));
    let (ui, folder) = (Ui::new(false, false), std::env::current_dir().unwrap_or_default());
    let (hook, arguments): (&str, &[OsString]) =
        arguments.split_first().map_or(("", &[]), |(hook, rest)| (hook.to_str().unwrap_or_default(), rest));
    match (hook, arguments) {
        ("tripwire", [common_dir, _, mode]) if mode == "watched" => {
            // Exit 1 lets git go on, as it did in 0.2.0, which the script may find in our place.
            return tripwire::inspect(common_dir.as_ref(), &folder)
                .map_or_else(|error| refuse(&ui, &error), |()| Exit::FAILED);
        }
        ("tripwire", [common_dir, monitor, request @ ..]) => {
            let script = hooks::todays_tripwire(common_dir.as_ref(), monitor);
            notice::or_warn(
                "the tripwire did not run",
                script.map(|mut script| os::replace_with(script.args(request))),
            );
            return Exit::FAILED;
        }
        // The script asks whether `tabs` can start at all.
        ("ping", []) => return Exit::DONE,
        ("stop", [status]) => {
            let died: Option<String> = (status != "3").then(|| format!("status {}", status.display()));
            tripwire::stop(&folder, died.as_deref(), |error| _ = ui.fail(error));
            return Exit::FAILED;
        }
        ("save", [cause, reach, note]) => {
            let [cause, reach, note] = [cause, reach, note].map(|word| word.to_string_lossy());
            let saved =
                Project::discover(&folder).and_then(|project| saving::save_for_parent(&project, &cause, &reach, &note));
            return saved.map_or_else(|error| ui.fail(&error), |()| Exit::DONE);
        }
        // A refusal must not die of writing its line in the log.
        _ => os::survive_file_size_limit(),
    }
    if guard::is_lifted() {
        return Exit::DONE;
    }
    // A check that could not be made is not a check that passed.
    check(hook, &folder, arguments).map_or_else(|error| refuse(&ui, &error), |()| Exit::DONE)
}

fn refuse(ui: &Ui, error: &Error) -> Exit {
    ui.fail(error);
    Exit::REFUSED
}

fn input() -> Result<String> {
    let mut bytes: Vec<u8> = Vec::new();
    std::io::stdin().read_to_end(&mut bytes).at("read", "the hook's input".as_ref())?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn check(hook: &str, folder: &Path, arguments: &[OsString]) -> Result<()> {
    failpoint::reach("hook.started")?;
    let project = || Project::new(Repo::of_hook(folder)?, files::resolve(folder));
    match (hook, arguments) {
        ("commit-msg", [file, ..]) => git_hooks::commit_msg(&project()?, file.as_ref()),
        ("pre-commit", _) => git_hooks::pre_commit(&project()?),
        ("pre-push", _) => git_hooks::pre_push(&project()?, &input()?),
        ("reference-transaction", _) => {
            let updates = input()?;
            // `git worktree add` calls from a worktree that is not a repository yet.
            project().map_or(Ok(()), |project| git_hooks::reference_transaction(&project, &updates))
        }
        _ => Ok(()),
    }
}
