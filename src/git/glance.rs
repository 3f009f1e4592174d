//! What `git status` would say, for less: a pass over the files proves most of them unchanged, and
//! git is asked only about the rest. Like git's own answer, it takes no lock and writes nothing.

use std::ffi::OsString;
use std::fs::DirEntry;
use std::path::Path;

use gix::bstr::ByteSlice;
use gix::index::entry::Flags;

use super::index::{Index, Verdict};
use super::{Dirty, Oid, Repo, RepoPath, State, Worktree};
use crate::error::Result;
use crate::os;

/// With more paths than this, git is quicker looking at everything.
const FEW: usize = 48;

/// It can be sent to another thread, as a [`Repo`] cannot.
pub struct Glance {
    tree: Worktree,
    /// The tree of `HEAD`.
    committed: Option<Oid>,
    modes_count: bool,
}

/// The paths that could not be proved to be as the index has them.
#[derive(Default)]
pub(super) struct Suspects {
    pub resized: Vec<RepoPath>,
    /// Tracked files that may have changed or gone.
    pub doubted: Vec<RepoPath>,
    /// Anything else that is there: untracked, ignored, or in a submodule.
    pub strange: Vec<RepoPath>,
}

/// What the index has under one name in a folder.
struct Tracked<'a> {
    name: &'a [u8],
    is_folder: bool,
    entries: &'a [gix::index::Entry],
}

impl Repo {
    pub fn glance(&self, tree: &Worktree) -> Glance {
        // Where this fails, git is asked, and says why.
        let head: Option<Oid> = self.head_commit(tree).ok().flatten();
        let committed: Option<Oid> = head.and_then(|head| self.objects.tree_of(head).ok());
        Glance { tree: tree.clone(), committed, modes_count: self.modes_count() }
    }
}

impl Worktree {
    /// Whether it has so many files, about 1,500, that a pass over them takes noticeable time.
    pub fn is_large(&self) -> bool {
        self.git_dir.join("index").metadata().is_ok_and(|index| index.len() > 128 << 10)
    }
}

impl Glance {
    /// As [`Worktree::dirty`].
    pub fn dirty(&self) -> Result<Vec<Dirty>> {
        self.status(self.index().as_ref(), false)
    }

    /// As [`Worktree::dirty_and_ignored`] and [`Worktree::unwatched`].
    pub fn everything(&self) -> Result<(Vec<Dirty>, Vec<RepoPath>)> {
        let index: Option<Index> = self.index();
        let watched: bool =
            index.as_ref().is_some_and(|index| index.state.entries().iter().all(|entry| entry.flags.is_empty()));
        Ok((self.status(index.as_ref(), true)?, if watched { Vec::new() } else { self.tree.unwatched()? }))
    }

    /// `None` unless it is certain that nothing is staged.
    fn index(&self) -> Option<Index> {
        let committed: Oid = self.committed?;
        Index::read(&self.tree.git_dir.join("index"), committed.0.kind(), self.modes_count)
            .filter(|index| index.is_tree(committed))
    }

    fn status(&self, index: Option<&Index>, ignored: bool) -> Result<Vec<Dirty>> {
        let suspects: Option<Suspects> = index.and_then(|index| Suspects::find(index, &self.tree.root));
        let Some(Suspects { resized, mut doubted, strange }) = suspects else { return self.tree.status(ignored, &[]) };
        doubted.extend(strange.into_iter().filter(|path| !path.as_path().ends_with(".git")));
        if doubted.len() > FEW {
            return self.tree.status(ignored, &[]);
        }
        let mut dirty: Vec<Dirty> =
            if doubted.is_empty() { Vec::new() } else { self.tree.status(ignored, &doubted)? };
        dirty.extend(resized.into_iter().map(|path| Dirty { path, state: State::Changed, staged_only: None }));
        Ok(dirty)
    }
}

impl Suspects {
    /// `None` if the top folder cannot be listed.
    pub(super) fn find(index: &Index, root: &Path) -> Option<Self> {
        let mut suspects: Self = Self::default();
        suspects.search(index, index.state.entries(), &RepoPath::default(), root).map(|()| suspects)
    }

    /// `entries` are all of those below `folder`.
    fn search(&mut self, index: &Index, entries: &[gix::index::Entry], folder: &RepoPath, place: &Path) -> Option<()> {
        let listing: Vec<DirEntry> = std::fs::read_dir(place).ok()?.collect::<std::io::Result<_>>().ok()?;
        let skip: usize = folder.as_ref().len() + usize::from(!folder.as_ref().is_empty());
        // A name with its slash, where it has one: `a`, `a.b` and `a/b` sort in that order.
        let first_part = |entry: &gix::index::Entry| {
            let rest: &[u8] = &entry.path(&index.state)[skip..];
            &rest[..rest.find_byte(b'/').map_or(rest.len(), |slash| slash + 1)]
        };
        let mut tracked: Vec<Tracked> = Vec::with_capacity(listing.len());
        let mut rest: &[gix::index::Entry] = entries;
        while let Some(part) = rest.first().map(first_part) {
            let name: Option<&[u8]> = part.strip_suffix(b"/");
            let count: usize = name.map_or(1, |_| rest.partition_point(|entry| first_part(entry) == part));
            tracked.push(Tracked { name: name.unwrap_or(part), is_folder: name.is_some(), entries: &rest[..count] });
            rest = &rest[count..];
        }
        tracked.sort_by_key(|tracked| tracked.name);
        for found in listing {
            let name: OsString = found.file_name();
            let name: &[u8] = os::path_bytes(Path::new(&name));
            let is_folder: bool = found.file_type().is_ok_and(|kind| kind.is_dir());
            // Its entries are taken, so that those which remain are of missing files.
            let known = tracked.binary_search_by_key(&name, |tracked| tracked.name).ok();
            let known = known.map(|place| (tracked[place].is_folder, std::mem::take(&mut tracked[place].entries)));
            let list: &mut Vec<RepoPath> = match known {
                Some((true, below)) if is_folder => {
                    match self.search(index, below, &folder.join(name), &found.path()) {
                        Some(()) => continue,
                        None => &mut self.strange,
                    }
                }
                Some((false, [entry])) if !is_folder => {
                    if found.metadata().is_ok_and(|metadata| index.is_untouched(entry, &metadata)) {
                        continue;
                    }
                    match index.compare(entry, &found.path()) {
                        Verdict::Same(_) => continue,
                        Verdict::Resized => &mut self.resized,
                        Verdict::Doubt => &mut self.doubted,
                    }
                }
                Some((false, [entry])) if entry.mode.is_submodule() && is_empty(&found.path()) => continue,
                _ => &mut self.strange,
            };
            list.push(folder.join(name));
        }
        let is_expected = |entry: &gix::index::Entry| !entry.flags.contains(Flags::SKIP_WORKTREE);
        let missing = tracked.iter().filter(|tracked| tracked.entries.iter().any(is_expected));
        self.doubted.extend(missing.map(|tracked| folder.join(tracked.name)));
        Some(())
    }
}

fn is_empty(folder: &Path) -> bool {
    std::fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_none())
}
