//! Carries notes over to a rewritten commit.
//!
//! `git notes copy` moves its ref without a comparison, so two tabs that ran it at once would drop each other's notes.

use gix::glob::wildmatch::Mode as Wildcards;

use super::commit::commit_tree;
use super::{Entry, Mode, Oid, Repo, RepoPath};
use crate::util::error::Result;

impl Repo {
    /// Gives `copy` the notes of `originals`, joined as a rebase joins those of squashed commits.
    pub fn copy_notes(&self, originals: &[Oid], copy: Oid) -> Result<()> {
        if self.config_flag("notes.rewrite.rebase") == Some(false) || originals.contains(&copy) {
            return Ok(());
        }
        let mut patterns = match std::env::var("GIT_NOTES_REWRITE_REF") {
            Ok(list) => list.split(':').map(String::from).collect(),
            Err(_) => self.config_values("notes.rewriteRef"),
        };
        // Git leaves these behind unless it is told otherwise. But nobody asked for this rewrite.
        patterns.push(self.config("core.notesRef").unwrap_or("refs/notes/commits".to_owned()));
        for name in self.list_refs(&["refs/notes/"])?.into_keys() {
            if patterns
                .iter()
                .any(|glob| gix::glob::wildmatch(glob.as_str().into(), name.as_str().into(), Wildcards::empty()))
            {
                self.copy_notes_in(&name, originals, copy)?;
            }
        }
        Ok(())
    }

    fn copy_notes_in(&self, name: &str, originals: &[Oid], copy: Oid) -> Result<()> {
        while let Some(old) = self.read_ref(name)? {
            let tree = self.objects.tree_of(old)?;
            let (mut depth, mut notes): (usize, Vec<Vec<u8>>) = (0, Vec::new());
            for original in originals {
                if let Some((found_at, note)) = self.note_of(tree, *original)? {
                    depth = found_at;
                    notes.push(self.objects.blob(note)?);
                }
            }
            if notes.is_empty() || self.note_of(tree, copy)?.is_some() {
                break;
            }
            let note = Entry { mode: Mode::File, id: self.objects.write_blob(&notes.join(&b'\n'))? };
            let tree = self.objects.edit(tree, [(&note_path(copy, depth), Some(note))])?;
            let new = commit_tree(self.git(), false, tree, &[old], b"Notes copied by tabs\n")?;
            let git = self.git().no_hooks().config("core.filesRefLockTimeout", "2000");
            let swapped = git.args(["update-ref", name, &new.to_string(), &old.to_string()]).run();
            if swapped.is_ok() || self.read_ref(name)? == Some(old) {
                return swapped.map(drop);
            }
        }
        Ok(())
    }

    /// Finds the note of a commit, and returns it after the number of folders that it lies in.
    fn note_of(&self, tree: Oid, commit: Oid) -> Result<Option<(usize, Oid)>> {
        /// Git adds a level of folders each time that the number of notes grows 256-fold.
        const DEEPEST: usize = 4;
        for depth in 0..=DEEPEST {
            if let Some(note) = self.objects.entry(tree, &note_path(commit, depth))? {
                return Ok(Some((depth, note.id)));
            }
        }
        Ok(None)
    }
}

fn note_path(commit: Oid, depth: usize) -> RepoPath {
    let mut path = commit.to_string();
    (1..=depth).rev().for_each(|level| path.insert(2 * level, '/'));
    path.into()
}
