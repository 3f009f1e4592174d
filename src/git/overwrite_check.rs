//! Says whether a working file may be replaced: whether it holds a commit's version, or someone's work.

use std::cell::OnceCell;
use std::fs::Metadata;
use std::path::Path;

use gix::index::entry::Stat;
use gix::index::entry::stat::{self, Time};

use super::{Change, Entry, Mode, Objects, Oid, Repo, RepoPath, Worktree};
use crate::util::error::Result;

/// These options compare a file's stat data more strictly than git, which by default compares whole seconds.
pub(super) const EXACT: stat::Options =
    stat::Options { trust_ctime: true, check_stat: true, use_nsec: true, use_stdev: false };

/// This says what a working file holds, compared with the two sides of a change.
#[derive(PartialEq, Eq)]
pub(super) enum FoundFile {
    Nothing,
    Old,
    New,
    Other,
}

/// This compares the files of one working tree with the changes that are about to replace them.
pub(super) struct OverwriteCheck<'a> {
    repo: &'a Repo,
    tree: &'a Worktree,
    trust_filemode: bool,
    links_work: bool,
    has_filters: bool,
    /// The index is read only once a file differs from its blob.
    index: OnceCell<Option<gix::index::File>>,
}

impl<'a> OverwriteCheck<'a> {
    /// Reads the settings of `tree` that decide how files compare.
    pub fn new(repo: &'a Repo, tree: &'a Worktree) -> Self {
        let (trust_filemode, links_work) = (repo.trust_filemode(tree), repo.links_work(tree));
        Self { repo, tree, trust_filemode, links_work, has_filters: repo.has_own_filters(), index: OnceCell::new() }
    }

    /// Says which side of a change the file holds. It compares content, because git's own answer leaves out ignored and
    /// `assume-unchanged` files.
    pub fn classify(&self, change: &Change, metadata: Option<&Metadata>) -> Result<FoundFile> {
        let Some(metadata) = metadata else { return Ok(FoundFile::Nothing) };
        let is_submodule = |entry: Option<Entry>| entry.is_some_and(|entry| entry.mode == Mode::Submodule);
        let mode = match Mode::of(metadata) {
            // As with git, a submodule's own files stay where they are.
            Some(Mode::Folder) if is_submodule(change.new) && is_submodule(change.old) => return Ok(FoundFile::New),
            Some(Mode::Folder) | None => return Ok(FoundFile::Other),
            Some(mode) => mode,
        };
        let fits = |entry: &Entry| match entry.mode {
            Mode::Link => mode == Mode::Link || !self.links_work,
            other => other == mode || !self.trust_filemode && other.is_regular() && mode.is_regular(),
        };
        let sides = [change.new, change.old].map(|side| side.filter(fits).map(|entry| entry.id));
        let side_with = |id: Oid| match sides.map(|side| side == Some(id)) {
            // Both fit where only the mode changes and modes do not count. Git writes such a file anew.
            [_, true] => FoundFile::Old,
            [true, _] => FoundFile::New,
            _ => FoundFile::Other,
        };
        let (objects, file) = (&self.repo.objects, change.path.on_disk(&self.tree.root));
        if mode == Mode::Link {
            return Ok(side_with(objects.hash(&Objects::raw_content(&file, mode)?)?));
        }
        // It can fail because the file is being edited, which is no error.
        let raw = objects.hash_file(&file).map_or(FoundFile::Other, side_with);
        if raw != FoundFile::Other {
            return Ok(raw);
        }
        // It may have been checked out under attributes that have changed since.
        if sides[1].is_some_and(|old| self.is_untouched(&change.path, &file, old)) {
            return Ok(FoundFile::Old);
        }
        // A clean filter can strip an edit, such as a notebook's outputs. Git tells by the size.
        let resized = || !self.is_as_recorded(&change.path, metadata.len());
        let stripped = || self.repo.stripped_by_filters(self.tree, std::slice::from_ref(&change.path));
        Ok(match side_with(self.tree.clean_blob(&file, &change.path, false)?) {
            FoundFile::Old if resized() => FoundFile::Other,
            // It would stay for now, but pass for clean at the next landing.
            FoundFile::New if resized() && !stripped()?.is_empty() => FoundFile::Other,
            cleaned => cleaned,
        })
    }

    /// Tells whether a file that git calls clean differs from what a checkout of either side would give back.
    pub fn holds_more(&self, change: &Change) -> Result<bool> {
        let file = change.path.on_disk(&self.tree.root);
        if !self.has_filters || file.is_symlink() || !file.is_file() {
            return Ok(false);
        }
        let mut sides = [change.old, change.new].into_iter().flatten().filter(|side| side.mode.is_regular());
        let raw = self.repo.objects.hash_file(&file)?;
        let checkout = |side: Entry| self.repo.objects.hash(&self.tree.smudged(side.id, &change.path)?);
        Ok(!sides.any(|side| side.id == raw || checkout(side).is_ok_and(|id| id == raw)))
    }

    fn index(&self) -> Option<&gix::index::File> {
        let format = self.repo.gix.object_hash();
        // `Index::read` declines a split index.
        let read = || gix::index::File::at(self.tree.git_dir.join("index"), format, true, Default::default()).ok();
        self.index.get_or_init(read).as_ref()
    }

    /// Tells whether nothing has written the file since git noted that it holds `blob`.
    fn is_untouched(&self, path: &RepoPath, file: &Path, blob: Oid) -> bool {
        let now = gix::index::fs::Metadata::from_path_no_follow(file).ok().and_then(|found| Stat::from_fs(&found).ok());
        let Some((index, now)) = self.index().zip(now) else { return false };
        index.entry_by_path(path.as_bstr()).is_some_and(|entry| {
            // The rename that landed the file may have come just after git's look, within the same second.
            let now = Stat { ctime: Time { nsecs: entry.stat.ctime.nsecs, ..now.ctime }, ..now };
            entry.id == blob.0 && entry.stat.matches(&now, EXACT) && !entry.stat.is_racy(index.timestamp(), EXACT)
        })
    }

    fn is_as_recorded(&self, path: &RepoPath, size: u64) -> bool {
        let entry = self.index().and_then(|index| index.entry_by_path(path.as_bstr()));
        // The index keeps the low 32 bits, or zero where it knows no size.
        entry.is_some_and(|entry| [0, size as u32].contains(&entry.stat.size))
    }
}
