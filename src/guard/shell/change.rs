//! Turns a word that names a file into the action on that file, and remembers what the line has written.

use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError};

use super::super::edits;
use super::action::{Action, FileChange};
use super::walk::ShellState;
use super::word::UNKNOWN;
use crate::os::files;

/// Stands for the name of a file that is known only by the folder that it is in or under, as one that `find` prints.
pub const SOME_FILE: &str = "\0file";

/// Returns a word for some file in or under `folder`.
pub fn some_file_in(folder: &str) -> String {
    format!("{folder}/{SOME_FILE}")
}

/// Tells whether a word names a stream. Resolved here, `/dev/stdout` would lead to this process's own.
fn is_stream(word: &str) -> bool {
    let device = word.strip_prefix("/dev/");
    device.is_some_and(|name| matches!(name, "null" | "stdin" | "stdout" | "stderr" | "tty") || name.starts_with("fd/"))
}

impl ShellState {
    /// Adds the action of changing the path that `word` names. `line` is the command that does it.
    pub fn change(&self, word: &str, change: FileChange, line: &Arc<str>, actions: &mut Vec<Action>) {
        if is_stream(word) || self.has_windows_paths && word.eq_ignore_ascii_case("nul") {
            return;
        }
        let file = |path: PathBuf, change: FileChange| Action::File { path, change, line: line.clone() };
        if let Some(path) = self.path(word) {
            let named = if word.ends_with('/') { files::resolve(&path) } else { files::resolve_parent(&path) };
            let target = if change.writes() { edits::destination(&path) } else { named.clone() };
            self.remember(&target, |old| match old.filter(|_| change == FileChange::Add) {
                Some(old) => format!("{old}{UNKNOWN}"),
                None => UNKNOWN.into(),
            });
            match change {
                FileChange::Add | FileChange::Overwrite => actions.push(file(target, change)),
                // Some programs edit a link's target, and others put a file in the link's place.
                FileChange::Edit if target != named => actions.extend([file(target, change), file(named, change)]),
                _ => actions.push(file(named, change)),
            }
        } else {
            let folder = self.folder_of_unknown(word);
            let in_folder = if change.writes() { FileChange::Add } else { FileChange::Delete };
            actions.extend(folder.clone().map(|folder| file(folder, in_folder)));
            match (change, folder) {
                (FileChange::Edit, Some(folder)) => actions.push(Action::RemoveSomeIn(folder)),
                (FileChange::Edit | FileChange::Delete | FileChange::DeleteAll, _) => actions.push(Action::RemoveSome),
                _ => {}
            }
        }
        if change != FileChange::Add && Path::new(word).is_relative() {
            actions.extend(self.left_in.clone().map(Action::RemoveSomeIn));
        }
    }

    /// Returns the folder of a path of which only the last part is unknown, such as `logs/run-$(date +%s)`.
    fn folder_of_unknown(&self, word: &str) -> Option<PathBuf> {
        let word = self.slashed(word);
        let (known, _) = word.split_once(UNKNOWN).filter(|(known, rest)| !known.is_empty() && !rest.contains('/'))?;
        Some(files::resolve(&self.path(known.rfind('/').map_or(".", |end| &known[..=end]))?))
    }

    /// Adds the actions of copying or moving `sources` to `target`. They go into it if it is a folder and `may_enter`.
    pub fn put(
        &self,
        (sources, target): (&[&str], &str),
        may_enter: bool,
        change: FileChange,
        line: &Arc<str>,
        actions: &mut Vec<Action>,
    ) {
        let is_folder = may_enter && self.path(target).is_some_and(|path| path.is_dir());
        for source in sources {
            let inside = format!("{target}/{}", files::name_of(Path::new(&*self.slashed(source))));
            self.change(if is_folder { &inside } else { target }, change, line, actions);
        }
    }

    fn remember(&self, path: &Path, content: impl FnOnce(Option<String>) -> String) {
        let mut written = self.written.lock().unwrap_or_else(PoisonError::into_inner);
        let old = written.remove(path);
        written.insert(path.to_owned(), content(old));
    }

    /// Notes that the file which `word` names now holds `content`.
    pub fn note_content(&self, word: &str, content: &str) {
        if let Some(path) = self.path(word).filter(|_| !is_stream(word) && self.budget.allows_text(content)) {
            self.remember(&edits::destination(&path), |_| content.to_owned());
        }
    }

    /// Returns what this line has written to the file that `word` names, or `None` if it has not touched that file.
    pub fn written_to(&self, word: &str) -> Option<String> {
        let written = self.written.lock().unwrap_or_else(PoisonError::into_inner);
        let path = self.path(word).filter(|_| !written.is_empty())?;
        written.get(&edits::destination(&path)).filter(|content| self.budget.allows_text(content)).cloned()
    }

    /// Tells whether `word` may name a file by the time that this point of the line is reached.
    pub fn may_exist(&self, word: &str) -> bool {
        self.path(word).is_none_or(|path| path.symlink_metadata().is_ok()) || self.written_to(word).is_some()
    }
}
