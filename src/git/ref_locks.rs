//! Clears the `.lock` files of a ref writer that was killed, and no others.
//!
//! Age is no proof: removing the lock of a paused `git pack-refs` rolls a ref back. So a writer
//! notes under its own file lock which ref locks it is about to take, and the next holder of that
//! file lock, finding the note still there, knows that the writer died.

use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Oid, Repo, Worktree, was_killed};
use crate::os::{Lock, Pid, Process, Stamp, access, files};
use crate::util::error::Result;

/// The file that holds a record's next value has a name that begins like this. The rest is random, so only its writer
/// ever uses it.
pub(super) const STAGED: &str = "refs/tabs-";

/// This describes a ref lock that a writer is about to take. It is stored in the writer's own file lock.
#[derive(Clone, Serialize, Deserialize)]
struct Note {
    /// This path starts from the common git folder.
    file: PathBuf,
    new: Option<Oid>,
    /// This is another git's lock that was there when the writer began. Git waits for it, so a later one may be ours.
    theirs: Option<Stamp>,
}

impl Repo {
    /// Lists the lock files that git takes to change this ref.
    pub(super) fn ref_locks(&self, name: &str, deleting: bool, tree: Option<&Worktree>) -> Vec<PathBuf> {
        let (own, head) = match self.reftable {
            true => ("reftable/tables.list.lock".to_owned(), "reftable/tables.list.lock"),
            false => (format!("{name}.lock"), "HEAD.lock"),
        };
        let mut locks = vec![self.common_dir.join(own)];
        locks.extend(tree.map(|tree| tree.git_dir.join(head)));
        if deleting && !self.reftable {
            locks.extend(["packed-refs.lock", "packed-refs.new"].map(|name| self.common_dir.join(name)));
        }
        locks
    }

    /// Runs `write` while the note of `lock` names the ref locks that it takes. The inner result is that of `write`.
    pub(super) fn with_lock_note(
        &self,
        lock: &Lock,
        files: &[PathBuf],
        new: Option<Oid>,
        write: impl FnOnce() -> Result<()>,
    ) -> Result<Result<()>> {
        let unsettled = self.clear_noted_locks(lock)?;
        let mut notes = unsettled.clone();
        for path in files {
            if let Ok(file) = path.strip_prefix(&self.common_dir) {
                notes.push(Note { file: file.to_owned(), new, theirs: files::stamp(path)? });
            }
        }
        lock.set_note(&serde_json::to_string(&notes).unwrap_or_default())?;
        crate::os::failpoint::reach("ref.noted")?;
        let result = write();
        if result.as_ref().is_err_and(was_killed) {
            return self.clear_abandoned_locks(lock).map(|()| result);
        }
        // The write has happened either way, and a stale note explains no lock by itself.
        let _ = lock.set_note(&serde_json::to_string(&unsettled).unwrap_or_default());
        Ok(result)
    }

    /// Clears what the last holder of `lock` left behind if it died.
    pub fn clear_abandoned_locks(&self, lock: &Lock) -> Result<()> {
        lock.set_note(&serde_json::to_string(&self.clear_noted_locks(lock)?).unwrap_or_default())
    }

    /// Releases a lock and removes its file, unless its note still explains a ref lock.
    pub fn release_noted(&self, lock: Lock) -> Result<()> {
        if self.clear_noted_locks(&lock)?.is_empty() { lock.remove() } else { Ok(()) }
    }

    /// Returns the notes whose lock may belong to someone else for now.
    fn clear_noted_locks(&self, lock: &Lock) -> Result<Vec<Note>> {
        let mut unsettled: Vec<Note> = Vec::new();
        for note in serde_json::from_str::<Vec<Note>>(&lock.note()?).unwrap_or_default() {
            // A sandboxed command can write a note, and must not have other files removed by it.
            let is_inside = note.file.components().all(|part| matches!(part, Component::Normal(_)));
            if !is_inside || note.file.extension().is_none_or(|extension| extension != "lock" && extension != "new") {
                continue;
            }
            let path = self.common_dir.join(&note.file);
            let Some(content) = files::read(&path)? else { continue };
            if note.theirs.is_some() && note.theirs == files::stamp(&path)? {
                continue;
            }
            let holds_our_value = note.new.is_some_and(|new| content.starts_with(new.to_string().as_bytes()));
            // An empty lock could be anyone's, so it goes only when no git process is left to own it.
            if holds_our_value || note.file.to_string_lossy().starts_with(STAGED) || self.is_ownerless(&path)? {
                files::remove(&path)?;
            } else {
                unsettled.push(note);
            }
        }
        Ok(unsettled)
    }

    fn is_ownerless(&self, lock_file: &Path) -> Result<bool> {
        let before = files::stamp(lock_file)?;
        let above: Vec<Pid> = Process::lineage(std::process::id()).map(|process| process.pid).collect();
        let works_here = |process: &Process| {
            let found = process.folder().and_then(|folder| Repo::discover(&folder).ok());
            found.is_some_and(|repo| repo.common_dir == self.common_dir)
                || process.arguments().iter().any(|word| word.contains(&*self.common_dir.to_string_lossy()))
        };
        let rival = |process: &Process| process.name == "git" && !above.contains(&process.pid) && works_here(process);
        // With no view of the process table there is no proof, and a sandbox shows only its own processes.
        Ok(!above.is_empty()
            && access::require_writable(&self.common_dir.join("hooks")).is_ok()
            && !Process::all().iter().any(rival)
            && before.is_some()
            && files::stamp(lock_file)? == before)
    }
}
