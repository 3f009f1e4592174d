//! Finds other people's git commands that are at work in a tree.

use std::time::Duration;

use super::intent::index_lock;
use crate::git::Worktree;
use crate::os::{Process, failpoint, interrupt};
use crate::util::error::Result;
use crate::util::notice::Waiting;
use crate::util::text;

/// A git command that has run for longer than this is likely to be waiting for its user.
const YOUNG: Duration = Duration::from_secs(5);

/// These read the index or `HEAD` first and change the tree later, so a landing in between makes them fail halfway.
const WRITERS: [&str; 11] =
    ["am", "checkout", "cherry-pick", "clean", "commit", "merge", "rebase", "reset", "revert", "stash", "switch"];

/// These never write back an index that they read earlier, and may sit in a pager for days.
const READERS: [&str; 16] = [
    "blame",
    "branch",
    "cat-file",
    "diff",
    "difftool",
    "fetch",
    "fsmonitor--daemon",
    "grep",
    "help",
    "log",
    "push",
    "reflog",
    "shortlog",
    "show",
    "tag",
    "upload-pack",
];

/// Lists the git commands in a tree that might write the index. An alias counts, as it may stand for anything.
pub fn in_tree(tree: &Worktree) -> Vec<Process> {
    let mut gits = Process::at_work_in(&tree.root, "git");
    gits.retain(|git| git.parent != std::process::id() && !runs(git, &READERS));
    gits
}

/// Tells whether a git command in a tree may be about to check out another branch.
pub fn is_switching(tree: &Worktree) -> bool {
    in_tree(tree).iter().any(|git| runs(git, &["checkout", "switch"]))
}

fn runs(git: &Process, verbs: &[&str]) -> bool {
    let arguments = git.arguments();
    let mut words = arguments.iter().skip(1).map(String::as_str);
    while let Some(word) = words.next() {
        match word {
            "-c" | "-C" | "--git-dir" | "--work-tree" => drop(words.next()),
            option if option.starts_with('-') => {}
            verb => return verbs.contains(&verb),
        }
    }
    false
}

/// Gives a person's command the time to end before the tree changes under it. Safety does not rest on this.
pub fn let_finish(tree: &Worktree) -> Result<()> {
    let mut gits = in_tree(tree);
    gits.retain(|git| runs(git, &WRITERS) && Process::ancestors().all(|above| above.pid != git.pid));
    let mut waiting = Waiting::begin();
    loop {
        let is_busy = |git: &Process| {
            let now = Process::find(git.pid).filter(|now| now.start == git.start);
            now.is_some_and(|now| !now.suspended && now.age().is_some_and(|age| age < YOUNG)) && !is_in_editor(git)
        };
        gits.retain(is_busy);
        let Some(git) = gits.first() else { return Ok(()) };
        failpoint::reach("land.outwaiting")?;
        interrupt::check()?;
        waiting.name(|| format!("{} in {}", git.describe(), tree.root.display()));
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Tells whether a commit has reached its hooks or editor. Git names its prepared index to those, and not to the
/// monitor, which runs earlier.
fn is_in_editor(git: &Process) -> bool {
    Process::descendants(git.pid, |_| false).iter().any(|child| child.variable("GIT_INDEX_FILE").is_some())
}

/// Describes who may hold `index.lock`, for a message. Git's lock does not say whose it is.
pub fn index_holder(tree: &Worktree) -> String {
    let gits: Vec<String> = in_tree(tree).iter().map(Process::describe).collect();
    let who = if gits.is_empty() { "a git command that cannot be seen".to_owned() } else { text::some_of(gits) };
    format!("{} to be released by {who}", index_lock(tree).display())
}
