//! Changes a few entries of an ordinary index, with no process started.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use gix::bstr::{BStr, ByteSlice};
use gix::index::entry::{self, Flags, Stat, stat};
use gix::index::extension::Tree;
use gix::index::{State, Version, write};

use super::eligibility::{Decline, FastPath};
use super::index::{FileMatch, Index};
use crate::git::overwrite_check::EXACT;
use crate::git::{Change, Entry, Mode, Objects, Oid, Repo, RepoPath, Worktree};
use crate::util::error::{AtPath, Result};

impl Index {
    /// Declines unless [`Self::apply`] would do just what git does, and sooner. Each change must be to a plain file
    /// that nobody has staged, and writing the index anew must drop no feature that it uses.
    pub(super) fn require_editable(&self, changes: &[Change]) -> Result<(), Decline> {
        /// Beyond this, reading each new file back costs more than git's own way.
        const FEW: usize = 500;
        let state = &self.state;
        let is_plain = |change: &Change| {
            let path = &change.path;
            let unstaged = match (state.entry_by_path(path.as_bstr()), change.old) {
                (Some(found), Some(old)) => {
                    found.id == old.id.0 && found.mode == mode_of(old) && found.flags.is_empty()
                }
                (None, None) => {
                    state.prefixed_entries(below(path).as_bstr()).is_none()
                        && path.parents().all(|parent| state.entry_by_path(parent.as_bstr()).is_none())
                }
                _ => false,
            };
            let submodule = [change.old, change.new].iter().flatten().any(|side| side.mode == Mode::Submodule);
            unstaged && !submodule && !is_special(path)
        };
        // `refresh` cannot vouch for one of these, and git would not look at it again.
        let assumed_unchanged = |entry: &gix::index::Entry| !entry.flags.is_empty() && self.is_racy(entry);
        Decline::when(state.version() == Version::V4, "the index is of version 4")?;
        Decline::when(state.untracked().is_some(), "the index has an untracked cache")?;
        Decline::when(changes.len() > FEW, "many files change")?;
        Decline::when(!changes.iter().all(is_plain), "a changed path is staged, flagged or no plain file")?;
        Decline::when(state.entries().iter().any(assumed_unchanged), "a flagged file is as new as the index")
    }

    /// Tells whether an entry is as new as the index by git's measure, which is whole seconds.
    fn is_racy(&self, entry: &gix::index::Entry) -> bool {
        entry.stat.is_racy(self.state.timestamp(), stat::Options { use_nsec: false, ..EXACT })
    }

    /// Makes the `changes` that lead from the tree `old` to the tree `new`.
    pub fn apply(&mut self, objects: &Objects, changes: &[Change], [old, new]: [Oid; 2]) -> Result<()> {
        let nothing_staged = self.is_tree(old);
        let is_changed = |path: &BStr| changes.binary_search_by(|change| change.path.as_bstr().cmp(path)).is_ok();
        self.state.remove_entries(|_, path, _| is_changed(path));
        changes.iter().for_each(|change| push(&mut self.state, &change.path, change.new));
        self.state.sort_entries();
        // `git commit` believes these cached trees, so a stale one would undo the changes.
        let Some(mut root) = self.state.tree().cloned() else { return Ok(()) };
        if nothing_staged {
            self.recache(objects, &mut root, &RepoPath::default(), new)?;
        } else {
            changes.iter().for_each(|change| invalidate(&mut root, change.path.as_ref()));
        }
        self.state.tree_mut().into_iter().for_each(|cached| *cached = root.clone());
        Ok(())
    }

    fn recache(&self, objects: &Objects, node: &mut Tree, folder: &RepoPath, tree: Oid) -> Result<()> {
        if node.num_entries.is_some() && node.id == tree.0 {
            return Ok(());
        }
        let mut before = std::mem::take(&mut node.children);
        for (name, entry) in objects.entries(Some(tree))? {
            let Some(id) = entry.folder() else { continue };
            let mut child = match before.iter().position(|child| *child.name == *name) {
                Some(place) => before.swap_remove(place),
                None => Tree { name: name.as_slice().into(), id: id.0, num_entries: None, children: Vec::new() },
            };
            self.recache(objects, &mut child, &folder.join(name), id)?;
            node.children.push(child);
        }
        let count = self.state.prefixed_entries(below(folder).as_bstr()).map_or(0, <[_]>::len);
        (node.id, node.num_entries) = (tree.0, u32::try_from(count).ok());
        Ok(())
    }

    /// Notes the stat data of the changed files. It returns false if git must look at some file itself.
    ///
    /// Git distrusts entries from the second in which the index was written. The next index is
    /// newer, so those whose files differ are marked now, or their edits would be overlooked.
    pub fn refresh(&mut self, root: &Path, changes: &[Change]) -> bool {
        let mut is_fresh = true;
        for place in 0..self.state.entries().len() {
            let entry = self.state.entry(place);
            let path = entry.path(&self.state);
            let is_new = || changes.binary_search_by(|change| change.path.as_bstr().cmp(path)).is_ok();
            if entry.mode.is_submodule() || !(self.is_racy(entry) || entry.stat.size == 0 && is_new()) {
                continue;
            }
            let verdict = self.compare(entry, &RepoPath::from_bytes(path).on_disk(root));
            let stat = &mut self.state.entries_mut()[place].stat;
            match verdict {
                FileMatch::Same(now) => *stat = now,
                FileMatch::Resized => {}
                FileMatch::Uncertain => (stat.size, is_fresh) = (0, false),
            }
        }
        is_fresh
    }

    /// Returns an index of only the files that `changes` bring, and of the attributes that apply to them.
    pub fn excerpt(&self, changes: &[Change]) -> Self {
        let mut state = State::new(self.state.object_hash());
        let folders = changes.iter().flat_map(|change| change.path.parents()).chain([RepoPath::default()]);
        for folder in folders.collect::<std::collections::BTreeSet<RepoPath>>() {
            let path = folder.join(".gitattributes");
            if let Some(found) = self.state.entry_by_path(path.as_bstr()) {
                state.dangerously_push_entry(Stat::default(), found.id, Flags::empty(), found.mode, path.as_bstr());
            }
        }
        changes.iter().for_each(|change| push(&mut state, &change.path, change.new));
        state.sort_entries();
        Self { state, ..*self }
    }

    /// Writes the index in place, so `path` must be a file that nobody reads yet.
    pub fn write(&self, path: &Path) -> Result<()> {
        let extensions =
            write::Extensions::Given { tree_cache: true, untracked_cache: false, end_of_index_entry: false };
        let file = gix::hash::io::Write::new(File::create(path).at("write", path)?, self.state.object_hash());
        // The buffer has it hashed in large pieces, which is much quicker than field by field.
        let mut buffered = BufWriter::with_capacity(64 << 10, file);
        self.state.write_to(&mut buffered, write::Options { extensions, skip_hash: false })?;
        let gix::hash::io::Write { hash, inner: mut file } = buffered.into_inner().at("write", path)?;
        file.write_all(hash.try_finalize()?.as_slice()).at("write", path)
    }
}

impl Repo {
    /// Reads the index of `tree`, if these changes can be made in it without git.
    pub(in crate::git) fn editable_index(&self, tree: &Worktree, changes: &[Change]) -> Option<Index> {
        FastPath::IndexEdit.attempt(&self.objects, || {
            // Only git can say which files a sparse checkout gets.
            Decline::when(tree.git_dir.join("info/sparse-checkout").exists(), "the checkout is sparse")?;
            let index = Index::read(&tree.git_dir.join("index"), self.gix.object_hash(), self.trust_filemode(tree))?;
            index.require_editable(changes).map(|()| index)
        })
    }
}

/// Tells whether git reads this file while it checks out.
fn is_special(path: &RepoPath) -> bool {
    let name = path.as_ref().rsplit_str("/").next().unwrap_or_default();
    [".gitattributes", ".gitmodules"].iter().any(|special| name.eq_ignore_ascii_case(special.as_bytes()))
}

/// Returns what the paths in a folder start with.
fn below(folder: &RepoPath) -> Vec<u8> {
    if folder.as_ref().is_empty() { Vec::new() } else { [folder.as_ref(), b"/"].concat() }
}

fn mode_of(entry: Entry) -> entry::Mode {
    match entry.mode {
        Mode::File => entry::Mode::FILE,
        Mode::Executable => entry::Mode::FILE_EXECUTABLE,
        Mode::Link => entry::Mode::SYMLINK,
        Mode::Submodule => entry::Mode::COMMIT,
        Mode::Folder => entry::Mode::DIR,
    }
}

fn push(state: &mut State, path: &RepoPath, entry: Option<Entry>) {
    if let Some(entry) = entry {
        state.dangerously_push_entry(Stat::default(), entry.id.0, Flags::empty(), mode_of(entry), path.as_bstr());
    }
}

fn invalidate(node: &mut Tree, path: &[u8]) {
    node.num_entries = None;
    match path.split_once_str("/") {
        Some((name, rest)) => {
            node.children.iter_mut().filter(|child| *child.name == *name).for_each(|child| invalidate(child, rest))
        }
        None => node.children.retain(|child| *child.name != *path),
    }
}
