//! The record of a move that is under way, and the `index.lock` that goes with it.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::{Move, PATIENCE, index_holder};
use crate::git::Worktree;
use crate::os::{ProcessId, files, interrupt};
use crate::project::Project;
use crate::store::{self, Versioned};
use crate::util::error::{AtPath, Error, Result};
use crate::util::notice::Waiting;
use crate::util::text;

/// How the content of each `index.lock` of ours begins.
const MARK: &str = "held by tabs (";

/// The record of a branch move that has begun. It lets another process finish or undo the move.
#[derive(Clone, Serialize, Deserialize)]
pub struct Intent {
    pub writer: Option<ProcessId>,
    /// The content of our `index.lock`, which proves it ours.
    mark: String,
    /// The top of the working tree that has the branch checked out.
    checkout: Option<PathBuf>,
    /// Set until a move in several repositories has been decided.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) decision: Option<PathBuf>,
    /// The shared trees of the repositories whose branches move together with this one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) together_with: Vec<PathBuf>,
    #[serde(rename = "move")]
    pub(in crate::promote) planned: Move,
}

impl Versioned for Intent {}

impl Intent {
    /// Describes a move that this process is about to make.
    pub(super) fn new(planned: Move, tree: Option<&Worktree>) -> Self {
        Self {
            writer: ProcessId::own(),
            mark: format!("{MARK}{}); any tabs command clears this if it died\n", text::nonce()),
            checkout: tree.map(|tree| tree.root.clone()),
            decision: None,
            together_with: Vec::new(),
            planned,
        }
    }

    /// Replaces a damaged intent. Returns `None` unless the move left its `index.lock` in this tree.
    pub(super) fn taking_over(planned: Move, tree: &Worktree) -> Result<Option<Self>> {
        let mark = files::read(&index_lock(tree))?.and_then(|bytes| String::from_utf8(bytes).ok());
        Ok(mark.filter(|mark| mark.starts_with(MARK)).map(|mark| Self { mark, ..Self::new(planned, Some(tree)) }))
    }

    /// Writes the intent and flushes it. After a power cut it is all that explains the lock and the half-written tree.
    pub fn write(&self, path: &Path) -> Result<()> {
        // It holds the checks' report.
        path.parent().map_or(Ok(()), files::make_private_folder)?;
        store::write_file_flushed(path, self)
    }

    /// Finds the tree that the move updates. If the recorded path no longer leads into this repository, as after a move
    /// or a copy, the tree is found by its branch.
    pub fn tree(&self, project: &Project) -> Result<Option<Worktree>> {
        let Some(root) = &self.checkout else { return Ok(None) };
        match Worktree::at(root).filter(|tree| tree.git_dir.starts_with(&project.repo.common_dir)) {
            Some(tree) => Ok(Some(tree)),
            None => project.repo.checkout_of(&project.shared, &self.planned.branch),
        }
    }

    /// Tells whether the branch has already been moved to the new commit.
    pub fn has_swapped(&self, project: &Project) -> Result<bool> {
        let Move { branch, old, new, .. } = &self.planned;
        match project.repo.read_ref(&branch.full())? {
            // A move may go backwards, where commits were taken off the shared branch.
            Some(now) if now != *old => project.repo.objects.is_ancestor(*new, now).and_then(|reaches_new| {
                Ok(reaches_new && (now == *new || !project.repo.objects.is_ancestor(*new, *old)?))
            }),
            _ => Ok(false),
        }
    }

    fn holds(&self, index_lock: &Path) -> Result<bool> {
        Ok(files::stat(index_lock)?.is_some_and(|found| found.len() == self.mark.len() as u64)
            && files::read(index_lock)?.as_deref() == Some(self.mark.as_bytes()))
    }

    /// Takes the tree's `index.lock`, waiting a while for another git command. The lock appears with its content in one
    /// step, so there is never an empty one to doubt, even after a power cut.
    pub fn lock_index(&self, tree: &Worktree) -> Result<()> {
        let path = index_lock(tree);
        if self.holds(&path)? {
            return Ok(());
        }
        let mut staged = files::write_beside(&path, self.mark.as_bytes(), false)?.into_temp_path();
        files::flush(&staged)?;
        let deadline = Instant::now() + PATIENCE;
        let mut waiting = Waiting::begin();
        loop {
            staged = match staged.persist_noclobber(&path) {
                Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => failure.path,
                other => return other.at("create", &path),
            };
            if Instant::now() > deadline {
                return Err(Error::refused(format!("another git command holds {}", path.display()))
                    .hint("try again when it has finished; if none is running, remove that file"));
            }
            interrupt::check()?;
            waiting.name(|| index_holder(tree));
            std::thread::sleep(Duration::from_millis(if waiting.is_long() { 50 } else { 5 }));
        }
    }

    /// Releases our `index.lock`, if it is still there, and removes the intent's file.
    pub fn close(&self, path: &Path, tree: Option<&Worktree>) -> Result<()> {
        if let Some(tree) = tree
            && self.holds(&index_lock(tree))?
        {
            tree.discard_checkout()?;
            files::remove(&index_lock(tree))?;
        }
        files::remove(path)
    }
}

/// Returns the path of a tree's `index.lock`.
pub fn index_lock(tree: &Worktree) -> PathBuf {
    tree.git_dir.join("index.lock")
}
