//! Describes what an operation did to one working tree, as the operation log stores it.
//!
//! A sync, a restore and `guard allow` see how the tree was afterwards. The tripwire runs only before a git command,
//! so for those the rest is worked out later, from the command line and the reflog.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Saved;
use crate::git::{self, Branch, Head, Oid, ReflogEntry, RepoPath, Worktree};
use crate::operation::{BranchMove, Operation, Reversal};
use crate::project::Project;
use crate::store::name::TabId;
use crate::tab::{ProgressChange, Tab};
use crate::util::error::Result;
use crate::util::time::Timestamp;

/// Names a tree in a way that still holds after the repository has moved.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TreeName {
    Shared,
    /// The time tells the tab from an earlier or later one of the same name.
    Tab {
        id: TabId,
        entered: Timestamp,
    },
    Other(PathBuf),
}

impl TreeName {
    /// Names a working tree.
    pub fn of(project: &Project, tree: &Worktree) -> Self {
        match Tab::at_worktree(project, &tree.root) {
            _ if *tree == project.shared => Self::Shared,
            Ok(Some(tab)) => Self::of_tab(&tab),
            _ => Self::Other(tree.root.clone()),
        }
    }

    /// Names the folders of a tab.
    pub fn of_tab(tab: &Tab) -> Self {
        Self::Tab { id: tab.id.clone(), entered: tab.entered }
    }
}

/// Says where a tree's `HEAD` is.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Position {
    /// This is `None` where `HEAD` is detached.
    pub branch: Option<Branch>,
    pub commit: Oid,
}

impl Position {
    /// Reads it, or returns `None` on a branch that has no commit yet.
    pub fn of(project: &Project, tree: &Worktree) -> Result<Option<Self>> {
        let branch = project.repo.head(tree)?.branch().cloned();
        Ok(project.repo.head_commit(tree)?.map(|commit| Self { branch, commit }))
    }

    /// Returns what `HEAD` holds there.
    pub fn head(&self) -> Head {
        self.branch.clone().map_or(Head::Detached(self.commit), Head::On)
    }
}

/// Marks the end of a reflog, by its last entry and by how many entries are like that one.
/// A plain count would not do, as git expires old entries.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct ReflogMark(Option<(Oid, String, usize)>);

impl ReflogMark {
    /// Marks the present end of a reflog.
    pub fn end_of(log: &[ReflogEntry]) -> Self {
        let count = |last: &ReflogEntry| log.iter().filter(|it| it.to == last.to && it.message == last.message).count();
        Self(log.last().map(|last| (last.to, last.message.clone(), count(last))))
    }

    /// Returns the entries that have been added since, or `None` if the marked one has expired.
    pub fn entries_after<'a>(&self, log: &'a [ReflogEntry]) -> Option<&'a [ReflogEntry]> {
        let Some((to, message, count)) = &self.0 else { return Some(log) };
        let alike = log.iter().enumerate().filter(|(_, entry)| entry.to == *to && entry.message == *message);
        alike.take(*count).last().map(|(index, _)| &log[index + 1..])
    }
}

/// Says how an operation moved `HEAD`.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HeadChange {
    /// The tab has no worktree, or the tree has no commit.
    None,
    Known {
        before: Position,
        after: Position,
    },
    /// The move is in the reflog after the mark, in the entries that this git verb wrote.
    Logged {
        before: Position,
        mark: ReflogMark,
        verb: String,
        /// Whether the command was told to detach `HEAD`. The reflog then still names the branch.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        detaches: bool,
    },
}

impl HeadChange {
    /// Describes a move between two positions that were both seen.
    pub fn between(before: Option<Position>, after: Option<Position>) -> Self {
        before.zip(after).map_or(Self::None, |(before, after)| Self::Known { before, after })
    }

    /// Describes the move that a git command with this verb is about to make.
    pub fn logged(project: &Project, tree: &Worktree, verb: &str, detaches: bool) -> Result<Self> {
        let mark = ReflogMark::end_of(&project.repo.head_reflog(tree)?);
        let logged = |before| Self::Logged { before, mark, verb: verb.to_owned(), detaches };
        Ok(Position::of(project, tree)?.map_or(Self::None, logged))
    }
}

/// Names the snapshot of the files from before an operation.
#[derive(Clone, Serialize, Deserialize)]
pub struct SavedFiles {
    pub id: String,
    /// An older snapshot that holds more may stand in for a new one. These are the paths that only it had.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub except: Vec<RepoPath>,
}

impl From<Saved> for SavedFiles {
    fn from(saved: Saved) -> Self {
        Self { id: saved.snapshot.id, except: saved.extra }
    }
}

/// Says what an operation did to the files.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileEffect {
    /// It changed no file, as `git reset --soft` does.
    Untouched,
    /// The files followed `HEAD` and kept their uncommitted edits, as in a merge.
    Followed,
    /// The files followed `HEAD`, and these uncommitted changes were thrown away.
    Discarded(Discarded),
    /// Each of these files or folders was moved from the first path to the second, over what was there.
    Moved(Vec<[RepoPath; 2]>),
    /// The files followed `HEAD`, and this snapshot shows the sidecar afterwards.
    DraftsMerged(String),
    /// This snapshot shows all files afterwards.
    Compared(String),
}

impl FileEffect {
    /// Lists the source and the target of each move.
    pub fn moves(&self) -> &[[RepoPath; 2]] {
        if let Self::Moved(moves) = self { moves } else { &[] }
    }
}

/// Says which uncommitted changes a command throws away.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Discarded {
    /// The paths, folders and globs that it was given, from the top of the tree. With none it reaches everything.
    pub pathspecs: Vec<RepoPath>,
    /// The tree that it takes tracked files from, where that is not the one that `HEAD` goes to.
    pub source: Option<Oid>,
    pub tracked: bool,
    pub ignored: bool,
    pub sidecars: bool,
}

impl Discarded {
    /// Tells whether the command's pathspecs reach a path.
    pub fn reaches(&self, path: &RepoPath) -> bool {
        // In a pathspec a star matches slashes too, so a glob may match any end of the path.
        let matches = |pathspec: &RepoPath| {
            let deep = String::from_utf8_lossy(pathspec.as_ref()).replacen('*', "**/*", 1);
            let is_match = |path: &RepoPath| git::glob_matches(pathspec, path) || git::glob_matches(&deep, path);
            path.is_under(pathspec) || is_match(path) || path.parents().any(|folder| is_match(&folder))
        };
        self.pathspecs.is_empty() || self.pathspecs.iter().any(matches)
    }
}

/// All that is needed to undo an operation on one tree.
#[derive(Clone, Serialize, Deserialize)]
pub struct TreeChange {
    pub tree: TreeName,
    pub head: HeadChange,
    pub files: FileEffect,
    pub saved: Option<SavedFiles>,
    /// The moves of branches that the tree does not have checked out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub branches: Vec<BranchMove>,
    /// The entries that were on the stash stack, where the operation may drop some.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stashes: Vec<Oid>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub progress: Option<ProgressChange>,
}

impl Reversal for TreeChange {
    const KEY: &str = "tree";
}

impl TreeChange {
    /// Describes a change of `HEAD` and the files alone.
    pub fn new(tree: TreeName, head: HeadChange, files: FileEffect, saved: Option<SavedFiles>) -> Self {
        Self { tree, head, files, saved, branches: Vec::new(), stashes: Vec::new(), progress: None }
    }

    /// Lists the snapshots without which it cannot be undone.
    pub fn snapshots(&self) -> impl Iterator<Item = &String> {
        let after = match &self.files {
            FileEffect::DraftsMerged(id) | FileEffect::Compared(id) => Some(id),
            _ => None,
        };
        self.saved.iter().map(|saved| &saved.id).chain(after)
    }

    /// Returns the operation with this change, its refs and its snapshot.
    pub fn attach_to(&self, mut operation: Operation) -> Operation {
        if let HeadChange::Known { before, after } = &self.head {
            operation.refs.extend(branch_move(before, after));
        }
        operation.refs.extend(self.branches.iter().cloned());
        operation.snapshot = self.saved.as_ref().map(|saved| saved.id.clone());
        operation.reversed_by(self)
    }
}

/// Returns the move of the branch that was checked out throughout, if it moved.
pub fn branch_move(before: &Position, after: &Position) -> Option<BranchMove> {
    let branch = before.branch.clone().filter(|_| before.branch == after.branch && before.commit != after.commit)?;
    Some(BranchMove { branch, before: Some(before.commit), after: Some(after.commit) })
}
