//! `tabs git-hook`, which the installed hook scripts call. Exit 3 is a refusal.

use std::ffi::OsString;
use std::io::Read;
use std::io::Write;
use std::path::Path;

use crate::commands::git_hook::{self, GitHook};
use crate::console::{Console, Exit};
use crate::util::error::{AtPath, Error, Result};
use crate::util::notice;

/// Answers a hook script. Git starts this several times for one commit, so it skips the argument parser.
pub fn run(arguments: &[OsString]) -> Exit {
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("tabs: a hook crashed ({panic}); to repair it, run: tabs doctor --fix");
    }));
    let (console, folder) = (Console::new(false, false), std::env::current_dir().unwrap_or_default());
    let (name, arguments): (&str, &[OsString]) =
        arguments.split_first().map_or(("", &[]), |(name, rest)| (name.to_str().unwrap_or_default(), rest));
    notice::listen(console.listener(), || answer(console, &folder, name, arguments))
}

fn answer(console: Console, folder: &Path, name: &str, arguments: &[OsString]) -> Exit {
    let refuse = |error: Error| {
        console.fail(&error);
        Exit::REFUSED
    };
    let hook = match (name, arguments) {
        // Exit 1 lets git go on, as it did in 0.2.0, which the script may find in our place.
        ("tripwire", [common_dir, _, mode]) if mode == "watched" => {
            return git_hook::inspect(folder, common_dir.as_ref()).map_or_else(refuse, |()| Exit::FAILED);
        }
        ("tripwire", [common_dir, monitor, request @ ..]) => {
            git_hook::hand_to_current_tripwire(common_dir.as_ref(), monitor, request);
            return Exit::FAILED;
        }
        // On any failure git looks at every file itself, and nobody need hear of it.
        ("monitor", [version, token]) if version == "2" => {
            let answer = git_hook::ask_monitor(folder, token, crate::console::move_to);
            let mut out = std::io::stdout();
            let is_sent = answer.is_ok_and(|answer| out.write_all(&answer).and_then(|()| out.flush()).is_ok());
            return if is_sent { Exit::DONE } else { Exit::FAILED };
        }
        // After a failure git tries version 1, in which an empty answer means that nothing has changed.
        ("monitor", _) => return Exit::FAILED,
        // The script asks whether `tabs` can start at all.
        ("ping", []) => return Exit::DONE,
        ("stop", [status]) => {
            let died = (status != "3").then(|| format!("status {}", status.display()));
            git_hook::stop(folder, died.as_deref(), |error| _ = console.fail(error));
            return Exit::FAILED;
        }
        ("save", [cause, reach, note]) => {
            let saved = git_hook::save(folder, [cause, reach, note].map(|word| word.to_string_lossy()));
            let printed = saved.and_then(|skipped| Console::new(true, false).finish(skipped));
            return printed.unwrap_or_else(|error| console.fail(&error));
        }
        ("merge", [report, base, ours, theirs, path]) => {
            return match git_hook::merge(
                folder,
                report.as_ref(),
                [base, ours, theirs].map(AsRef::as_ref),
                path.as_ref(),
            ) {
                Ok(Some(true)) => Exit::DONE,
                Ok(Some(false)) => Exit::FAILED,
                Ok(None) => Exit(git_hook::DECLINED),
                Err(error) => console.fail(&error),
            };
        }
        ("commit-msg", [file, ..]) => GitHook::CommitMsg { file: file.as_ref() },
        ("pre-commit", _) => GitHook::PreCommit,
        ("pre-push", _) => GitHook::PrePush { input },
        ("reference-transaction", _) => GitHook::ReferenceTransaction { input },
        _ => GitHook::Other,
    };
    git_hook::check(folder, hook).map_or_else(refuse, |()| Exit::DONE)
}

fn input() -> Result<String> {
    let mut bytes: Vec<u8> = Vec::new();
    std::io::stdin().read_to_end(&mut bytes).at("read", "the hook's input".as_ref())?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
