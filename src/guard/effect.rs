//! Works out what a git command would do to uncommitted work and to branches, from its command line alone.

use std::path::{Path, PathBuf};

use super::invocation::{self, Invocation};
use super::options::Options;
use super::push;

/// What a git command does, as far as the guard cares.
#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    Harmless,
    /// Discards, hides or replaces uncommitted work, or moves `HEAD`.
    Discard,
    /// Writes files into this folder, whichever tree holds it. A relative one starts at the top of the tree.
    Overwrite(PathBuf),
    /// Changes the index alone, where a version may exist that is nowhere else.
    Unstage,
    /// Deletes untracked files. Holds the arguments with which `git clean` would name them.
    Clean {
        arguments: Vec<String>,
        thorough: bool,
    },
    /// Takes one entry off the stash stack, or with `None` all of them.
    Unstash {
        entry: Option<String>,
    },
    /// `git merge --abort`, which has dropped its autostash before anyone can object.
    AbortMerge,
    /// Goes on with a rebase, merge or the like that has stopped. Git will not do that over uncommitted edits.
    Resume,
    Commit,
    Merge {
        /// `None` leaves it to `merge.autoStash` in the config files.
        autostash: Option<bool>,
    },
    /// Rebases, unless it turns out to be a fast-forward.
    PullRebase,
    /// A push that forces, deletes or mirrors.
    ForcePush(Box<Invocation>),
    RemoveWorktree(String),
    /// Deletes these branches or points them elsewhere.
    Rewrite(Vec<String>),
    /// Not one of git's own commands, so perhaps an alias.
    Unknown,
}

const HARMLESS: &[&str] = &[
    "",
    "--help",
    "-h",
    "--version",
    "add",
    "archive",
    "blame",
    "cat-file",
    "check-attr",
    "check-ignore",
    "clone",
    "config",
    "describe",
    "diff",
    "diff-files",
    "diff-index",
    "diff-tree",
    "fetch",
    "for-each-ref",
    "fsck",
    "gc",
    "grep",
    "hash-object",
    "help",
    "hook",
    "init",
    "log",
    "ls-files",
    "ls-tree",
    "maintenance",
    "merge-base",
    "merge-tree",
    "pack-objects",
    "pack-refs",
    "prune",
    "reflog",
    "remote",
    "repack",
    "rev-list",
    "rev-parse",
    "show",
    "status",
    "tag",
    "update-index",
    "write-tree",
];

/// Classifies a git command. `folder` is where it runs, which is needed to tell paths from revisions.
pub fn of(git: &Invocation, folder: &Path) -> Effect {
    if HARMLESS.contains(&git.verb.as_str())
        || matches!(git.arguments.first().map(String::as_str), Some("-h" | "--help"))
    {
        return Effect::Harmless;
    }
    let when = |destructive: bool| if destructive { Effect::Discard } else { Effect::Harmless };
    let options = git.options();
    let (forced, dry) = (options.has("force"), options.has("dry-run"));
    match git.verb.as_str() {
        _ if resumes(git) => Effect::Resume,
        "checkout" | "switch" => when(!git.arguments.is_empty()),
        "restore" if options.has("staged") && !options.has("worktree") => Effect::Unstage,
        "restore" | "filter-branch" | "filter-repo" => Effect::Discard,
        "reset" => reset(&options, folder),
        "stash" => stash(git, &options),
        "clean" if dry => Effect::Harmless,
        "clean" => clean(&options),
        "rebase" | "am" => when(!options.has_any(&["show-current-patch", "edit-todo"])),
        "merge" if options.has("abort") => Effect::AbortMerge,
        "merge" | "pull" if options.has("autostash") => Effect::Discard,
        "merge" => Effect::Merge { autostash: options.flag("autostash").or(git.flag("merge.autoStash")) },
        "pull"
            if options.has("rebase")
                && options.value("rebase").is_none_or(invocation::is_true)
                && options.mode(&["ff", "ff-only"]) != Some("ff-only") =>
        {
            Effect::PullRebase
        }
        "push" if push::may_overwrite(&options) => Effect::ForcePush(git.clone().into()),
        "pull" | "push" => Effect::Harmless,
        "cherry-pick" | "revert" if options.has_any(&["abort", "skip"]) => Effect::Discard,
        "commit" if dry || options.mode(&["short", "porcelain", "long"]).is_some() => Effect::Harmless,
        "commit" => Effect::Commit,
        "cherry-pick" | "revert" => Effect::Merge { autostash: Some(false) },
        "rm" if options.has("cached") && forced && !dry => Effect::Unstage,
        "rm" | "mv" => when(forced && !dry),
        "read-tree" => when(options.has("u") && !dry),
        "checkout-index" if !forced || options.has("temp") => Effect::Harmless,
        "checkout-index" => match options.value("prefix") {
            None | Some("" | "./") => Effect::Discard,
            // What follows the last slash only begins the files' names.
            Some(prefix) => {
                Effect::Overwrite(prefix[..prefix.rfind(std::path::is_separator).map_or(0, |at| at + 1)].into())
            }
        },
        "apply" => {
            let looks = options.has_any(&["check", "stat", "numstat", "summary"]) && !options.has("apply");
            when(options.has("reverse") && !looks && !options.has("cached"))
        }
        "bisect" => when(!matches!(git.subcommand(), "" | "log" | "view" | "visualize" | "terms" | "help")),
        "sparse-checkout" => when(!matches!(git.subcommand(), "" | "list" | "check-rules")),
        "submodule" | "submodule--helper" => when(matches!(git.subcommand(), "update" | "deinit") && forced),
        "symbolic-ref" => when(matches!(options.positional()[..], ["HEAD", _])),
        "worktree" => match options.positional()[..] {
            ["remove" | "move", path, ..] => Effect::RemoveWorktree(path.to_owned()),
            _ => Effect::Harmless,
        },
        "branch" => branch(&options),
        "update-ref" => update(options.positional().first().copied().unwrap_or_default()),
        "refs" if let ["update" | "delete" | "rename", name, ..] = options.positional()[..] => update(name),
        _ => Effect::Unknown,
    }
}

/// Tells whether this command finishes something that has stopped halfway, as `rebase --continue` does.
pub fn resumes(git: &Invocation) -> bool {
    match git.verb.as_str() {
        "am" | "cherry-pick" | "merge" | "rebase" | "revert" => git.options().has("continue"),
        "bisect" => git.arguments == ["reset"],
        _ => false,
    }
}

fn update(name: &str) -> Effect {
    match name {
        "HEAD" => Effect::Discard,
        _ => Effect::Rewrite(name.strip_prefix("refs/heads/").map(str::to_owned).into_iter().collect()),
    }
}

fn reset(options: &Options, folder: &Path) -> Effect {
    let stays = match options.operands[..] {
        [] | ["HEAD" | "@"] => true,
        [word] => !options.rest.is_empty() || folder.join(word).symlink_metadata().is_ok() || word.contains('*'),
        _ => true,
    };
    let mixed = matches!(options.mode(&["hard", "merge", "keep", "soft", "mixed"]), None | Some("mixed"));
    if stays && mixed { Effect::Unstage } else { Effect::Discard }
}

fn clean(options: &Options) -> Effect {
    let flags = ["d", "x", "X"].into_iter().filter(|flag| options.has(flag)).map(|flag| format!("-{flag}"));
    let excluded = options.given.iter().filter_map(|given| given.value).map(|pattern| format!("--exclude={pattern}"));
    let forced = std::iter::repeat_n("-f".to_owned(), options.count("force"));
    let paths = ["--"].into_iter().chain(options.positional()).map(str::to_owned);
    Effect::Clean {
        arguments: flags.chain(excluded).chain(forced).chain(paths).collect(),
        thorough: options.has_any(&["x", "X"]) || options.count("force") > 1,
    }
}

fn stash(git: &Invocation, options: &Options) -> Effect {
    // Only the very first word names a subcommand. In `stash -p list` the last is a path.
    let named = git.arguments.first().is_some_and(|word| !word.starts_with('-'));
    match (if named { options.positional() } else { Vec::new() })[..] {
        ["list" | "show" | "create" | "store" | "export" | "import", ..] => Effect::Harmless,
        ["clear", ..] => Effect::Unstash { entry: None },
        ["pop" | "apply" | "drop", entry, ..] | ["branch", _, entry] => {
            Effect::Unstash { entry: Some(entry.to_owned()) }
        }
        ["pop" | "apply" | "drop" | "branch", ..] => Effect::Unstash { entry: Some("0".to_owned()) },
        _ if options.has("all") => Effect::Clean {
            arguments: ["-fdx", "--"].map(str::to_owned).into_iter().chain(options.rest.to_vec()).collect(),
            thorough: true,
        },
        _ => Effect::Discard,
    }
}

fn branch(options: &Options) -> Effect {
    let names: Vec<String> = options.positional().into_iter().map(str::to_owned).collect();
    let moves = options.has_any(&["move", "M"]);
    let forced = options.has("force");
    match &names[..] {
        _ if options.mode(&["remotes", "all"]) == Some("remotes") && !moves && !forced && !options.has("C") => {
            Effect::Harmless
        }
        [_] if moves => Effect::Discard,
        _ if moves || options.has_any(&["delete", "D"]) => Effect::Rewrite(names),
        [.., target] if options.has("C") || options.has("copy") && forced => Effect::Rewrite(vec![target.clone()]),
        [target, ..] if forced => Effect::Rewrite(vec![target.clone()]),
        _ => Effect::Harmless,
    }
}
