//! Passes once over a tree's files, and proves most of them to be as the index has them.

use std::path::Path;

use gix::bstr::ByteSlice;
use gix::index::Entry;
use gix::index::entry::Flags;

use super::index::{FileMatch, Index};
use crate::git::RepoPath;
use crate::os::{self, Listed};
use crate::util::parallel;

/// A thread is worth starting for about this many files.
const FILES_PER_THREAD: usize = 500;

/// This holds the paths that could not be proved to be as the index has them.
#[derive(Default)]
pub(super) struct WorktreeScan {
    /// These tracked files have another size, and so have changed.
    pub resized: Vec<RepoPath>,
    /// These tracked files may have changed or gone.
    pub uncertain: Vec<RepoPath>,
    /// These paths are untracked, ignored, or in a submodule.
    pub unknown: Vec<RepoPath>,
}

/// This is a folder that is yet to be listed, with all the entries below it.
struct PendingFolder<'a> {
    path: RepoPath,
    entries: &'a [Entry],
}

/// This is what the index has under one name in a folder.
struct Tracked<'a> {
    name: &'a [u8],
    is_folder: bool,
    entries: &'a [Entry],
}

impl WorktreeScan {
    /// Scans the tree at `root`. It returns `None` if the top folder cannot be listed.
    pub fn run(index: &Index, root: &Path) -> Option<Self> {
        let top = PendingFolder { path: RepoPath::default(), entries: index.state.entries() };
        let (mut all, mut level) = top.search(index, root)?;
        while !level.is_empty() {
            let files: usize = level.iter().map(|folder| folder.entries.len()).sum();
            let threads = (files / FILES_PER_THREAD).min(parallel::cores());
            let found = parallel::map(&level, threads, |folder| folder.search(index, root));
            for (folder, found) in std::mem::take(&mut level).into_iter().zip(found) {
                let unlisted = || (Self { unknown: vec![folder.path], ..Self::default() }, Vec::new());
                let (more, below) = found.unwrap_or_else(unlisted);
                all.resized.extend(more.resized);
                all.uncertain.extend(more.uncertain);
                all.unknown.extend(more.unknown);
                level.extend(below);
            }
        }
        Some(all)
    }
}

impl<'a> PendingFolder<'a> {
    /// Lists what the index has right in this folder, in name order.
    fn tracked(&self, index: &'a Index) -> Vec<Tracked<'a>> {
        let skip = self.path.as_ref().len() + usize::from(!self.path.as_ref().is_empty());
        // This gives a name with its slash, where it has one, since `a`, `a.b` and `a/b` sort in that order.
        let first_part = |entry: &Entry| {
            let rest = &entry.path(&index.state)[skip..];
            &rest[..rest.find_byte(b'/').map_or(rest.len(), |slash| slash + 1)]
        };
        let mut tracked: Vec<Tracked> = Vec::with_capacity(self.entries.len().min(64));
        let mut rest = self.entries;
        while let Some(part) = rest.first().map(first_part) {
            let name = part.strip_suffix(b"/");
            let count = name.map_or(1, |_| rest.partition_point(|entry| first_part(entry) == part));
            tracked.push(Tracked { name: name.unwrap_or(part), is_folder: name.is_some(), entries: &rest[..count] });
            rest = &rest[count..];
        }
        tracked.sort_by_key(|tracked| tracked.name);
        tracked
    }

    /// Scans the files right in this folder, and returns its tracked folders too. It returns `None` if the folder
    /// cannot be listed.
    fn search(&self, index: &'a Index, root: &Path) -> Option<(WorktreeScan, Vec<Self>)> {
        let (mut scan, mut below): (WorktreeScan, Vec<Self>) = Default::default();
        let (mut tracked, place) = (self.tracked(index), self.path.on_disk(root));
        let visit = |name: &[u8], found: Listed| {
            let file = || place.join(os::path_from_bytes(name));
            // Its entries are taken, so that those which remain are of missing files.
            let known = tracked.binary_search_by_key(&name, |tracked| tracked.name).ok();
            let known = known.map(|place| (tracked[place].is_folder, std::mem::take(&mut tracked[place].entries)));
            let list = match (known, found) {
                (Some((true, entries)), Listed::Folder) => {
                    return below.push(Self { path: self.path.join(name), entries });
                }
                (Some((false, [entry])), Listed::File(state)) if index.is_untouched(entry, &state) => return,
                (Some((false, [entry])), Listed::Folder) if entry.mode.is_submodule() && is_empty(&file()) => return,
                (Some((false, [entry])), Listed::File(_) | Listed::Other) => match index.compare(entry, &file()) {
                    FileMatch::Same(_) => return,
                    FileMatch::Resized => &mut scan.resized,
                    FileMatch::Uncertain => &mut scan.uncertain,
                },
                _ => &mut scan.unknown,
            };
            list.push(self.path.join(name));
        };
        os::list(&place, visit).ok()?;
        let is_expected = |entry: &Entry| !entry.flags.contains(Flags::SKIP_WORKTREE);
        let missing = tracked.iter().filter(|tracked| tracked.entries.iter().any(is_expected));
        scan.uncertain.extend(missing.map(|tracked| self.path.join(tracked.name)));
        Some((scan, below))
    }
}

fn is_empty(folder: &Path) -> bool {
    std::fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_none())
}
