//! What a git command would do to uncommitted work and to branches, from its command line alone.

use std::path::Path;

use super::invocation::Invocation;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Effect {
    Harmless,
    /// Discards, hides or replaces uncommitted work, or moves `HEAD`.
    Discard,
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
    Commit,
    Merge {
        /// `None` leaves it to `merge.autoStash` in the config files.
        autostash: Option<bool>,
    },
    /// Rebases, unless it turns out to be a fast-forward.
    PullRebase,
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
    "push",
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

/// `folder` is where the command runs, to tell paths from revisions.
pub fn of(git: &Invocation, folder: &Path) -> Effect {
    let when = |destructive: bool| if destructive { Effect::Discard } else { Effect::Harmless };
    let (forced, dry) = (|| git.has(&["-f", "--force"]), || git.has(&["-n", "--dry-run"]));
    match git.verb.as_str() {
        verb if HARMLESS.contains(&verb) => Effect::Harmless,
        _ if matches!(git.arguments.first().map(String::as_str), Some("-h" | "--help")) => Effect::Harmless,
        "checkout" | "switch" => when(!git.arguments.is_empty()),
        "restore" if git.has(&["-S", "--staged"]) && !git.has(&["-W", "--worktree"]) => Effect::Unstage,
        "restore" | "filter-branch" | "filter-repo" => Effect::Discard,
        "reset" => reset(git, folder),
        "stash" => stash(git),
        "clean" if dry() => Effect::Harmless,
        "clean" => Effect::Clean {
            arguments: git.arguments.clone(),
            thorough: git.has(&["-x", "-X"]) || git.count(&["-f", "--force"]) > 1,
        },
        "rebase" | "am" => when(!git.has(&["--show-current-patch", "--edit-todo"])),
        "merge" if git.has(&["--abort"]) => Effect::AbortMerge,
        "merge" | "pull" if git.has(&["--autostash"]) => Effect::Discard,
        "merge" => {
            Effect::Merge { autostash: git.has(&["--no-autostash"]).then_some(false).or(git.flag("merge.autoStash")) }
        }
        "pull"
            if git.has(&["-r", "--rebase"])
                && !git.has(&["--ff-only"])
                && !git.arguments.iter().any(|word| word == "--rebase=false") =>
        {
            Effect::PullRebase
        }
        "pull" => Effect::Harmless,
        "cherry-pick" | "revert" if git.has(&["--abort", "--skip"]) => Effect::Discard,
        "commit" if git.has(&["--dry-run", "--short", "--porcelain"]) => Effect::Harmless,
        "commit" | "cherry-pick" | "revert" => Effect::Commit,
        "rm" if git.has(&["--cached"]) && forced() => Effect::Unstage,
        "rm" | "mv" => when(forced() && !dry()),
        "read-tree" => when(git.has(&["-u"]) && !dry()),
        "checkout-index" => when(forced() && !git.has(&["--prefix", "--temp"])),
        "apply" => when(
            git.has(&["-R", "--reverse"]) && !git.has(&["--check", "--stat", "--numstat", "--summary", "--cached"]),
        ),
        "bisect" => when(!matches!(git.subcommand(), "" | "log" | "view" | "visualize" | "terms" | "help")),
        "sparse-checkout" => when(!matches!(git.subcommand(), "" | "list" | "check-rules")),
        "submodule" | "submodule--helper" => when(matches!(git.subcommand(), "update" | "deinit") && forced()),
        "symbolic-ref" => when(matches!(git.operands()[..], ["HEAD", _])),
        "worktree" => match git.operands()[..] {
            ["remove" | "move", path, ..] => Effect::RemoveWorktree(path.to_owned()),
            _ => git
                .paths()
                .first()
                .filter(|_| git.subcommand() == "remove")
                .cloned()
                .map_or(Effect::Harmless, Effect::RemoveWorktree),
        },
        "branch" => branch(git),
        "update-ref" => update(git.subcommand()),
        "refs" if let ["update" | "delete" | "rename", name, ..] = git.operands()[..] => update(name),
        _ => Effect::Unknown,
    }
}

fn update(name: &str) -> Effect {
    match name {
        "HEAD" => Effect::Discard,
        _ => Effect::Rewrite(name.strip_prefix("refs/heads/").map(str::to_owned).into_iter().collect()),
    }
}

fn reset(git: &Invocation, folder: &Path) -> Effect {
    let operands: Vec<&str> = git.operands();
    let stays: bool = match operands[..] {
        [] | ["HEAD" | "@"] => true,
        [word] => !git.paths().is_empty() || folder.join(word).symlink_metadata().is_ok() || word.contains('*'),
        _ => true,
    };
    if stays && !git.has(&["--hard", "--merge", "--keep", "--soft"]) { Effect::Unstage } else { Effect::Discard }
}

fn stash(git: &Invocation) -> Effect {
    match git.operands()[..] {
        ["list" | "show" | "create" | "store" | "export" | "import", ..] => Effect::Harmless,
        ["clear", ..] => Effect::Unstash { entry: None },
        ["pop" | "apply" | "drop", entry, ..] | ["branch", _, entry] => {
            Effect::Unstash { entry: Some(entry.to_owned()) }
        }
        ["pop" | "apply" | "drop" | "branch", ..] => Effect::Unstash { entry: Some("0".to_owned()) },
        _ if git.has(&["-a", "--all"]) => Effect::Clean {
            arguments: ["-fdx", "--"].map(str::to_owned).into_iter().chain(git.paths().to_vec()).collect(),
            thorough: true,
        },
        _ => Effect::Discard,
    }
}

fn branch(git: &Invocation) -> Effect {
    let names: Vec<String> = git.operands().into_iter().map(str::to_owned).collect();
    match (git.has(&["-m", "-M", "--move"]), &names[..]) {
        _ if git.has(&["-r", "--remotes"]) => Effect::Harmless,
        (true, [_]) => Effect::Discard,
        _ if git.has(&["-d", "-D", "--delete", "-m", "-M", "--move"]) => Effect::Rewrite(names),
        (_, [.., target]) if git.has(&["-C"]) => Effect::Rewrite(vec![target.clone()]),
        (_, [target, ..]) if git.has(&["-f", "--force"]) => Effect::Rewrite(vec![target.clone()]),
        _ => Effect::Harmless,
    }
}
