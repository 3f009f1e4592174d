//! Reads an ordinary index, and compares its entries with the working files.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use gix::bstr::ByteSlice;
use gix::index::State;
use gix::index::entry::{self, Stat};

use super::eligibility::{Decline, FastPath};
use crate::git::overwrite_check::EXACT;
use crate::git::{Mode, Objects, Oid, Repo, Worktree};
use crate::os::FileState;

/// Larger files are left to git, which streams them.
const HASH_IN_MEMORY: u64 = 8 << 20;

/// This is a decoded index that is neither split nor sparse, and holds no conflict.
pub(in crate::git) struct Index {
    pub(super) state: State,
    /// This is the value of `core.fileMode`.
    pub(super) trust_filemode: bool,
}

/// This says how a working file compares with its entry.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum FileMatch {
    /// It is unchanged, and has this stat data now, for the index to remember.
    Same(Stat),
    /// Its size has changed, which git takes for an edit without reading it.
    Resized,
    /// Only git can say.
    Uncertain,
}

impl Index {
    /// Reads an index. It declines one that is missing, damaged, split or sparse, or that holds a conflict.
    pub(super) fn read(path: &Path, format: gix::hash::Kind, trust_filemode: bool) -> Result<Self, Decline> {
        let decode = || {
            let (mut file, mut bytes) = (File::open(path).ok()?, Vec::new());
            let written = file.metadata().ok()?.modified().ok()?;
            file.read_to_end(&mut bytes).ok()?;
            State::from_bytes(&bytes, written.into(), format, Default::default()).ok()
        };
        let (state, _) = decode().ok_or(Decline::Case("the index cannot be read"))?;
        Decline::when(state.entries().iter().any(|entry| entry.stage_raw() != 0), "the index holds a conflict")?;
        Decline::when(state.link().is_some() || state.is_sparse(), "the index is split or sparse")?;
        Ok(Self { state, trust_filemode })
    }

    /// Tells whether git has noted that the entries are exactly this tree's.
    pub(super) fn is_tree(&self, tree: Oid) -> bool {
        self.state.tree().is_some_and(|root| root.num_entries.is_some() && root.id == tree.0)
    }

    /// Proves the commonest case of [`FileMatch::Same`] from a folder's listing, without a look-up of the whole path.
    pub(super) fn is_untouched(&self, entry: &gix::index::Entry, found: &FileState) -> bool {
        let known = &entry.stat;
        let executable = entry.mode == entry::Mode::FILE_EXECUTABLE;
        let recorded = FileState {
            size: known.size.into(),
            executable: if self.trust_filemode { executable } else { found.executable },
            inode: known.ino,
            changed: (known.ctime.secs, known.ctime.nsecs),
            modified: (known.mtime.secs, known.mtime.nsecs),
        };
        (executable || entry.mode == entry::Mode::FILE)
            && entry.flags.is_empty()
            && self.trusts(known)
            && *found == recorded
    }

    /// Tells whether stat data can prove a file unchanged. A file as new as the index may have been written again
    /// within one tick of the clock.
    fn trusts(&self, known: &Stat) -> bool {
        known.size != 0 && !known.is_racy(self.state.timestamp(), EXACT)
    }

    /// Compares a working file with its entry, by its stat data or else by its content.
    pub(super) fn compare(&self, entry: &gix::index::Entry, file: &Path) -> FileMatch {
        let Ok(metadata) = gix::index::fs::Metadata::from_path_no_follow(file) else { return FileMatch::Uncertain };
        let mode = match entry.mode {
            entry::Mode::SYMLINK if metadata.is_symlink() => Mode::Link,
            entry::Mode::FILE | entry::Mode::FILE_EXECUTABLE if metadata.is_file() => Mode::File,
            _ => return FileMatch::Uncertain,
        };
        let executable = entry.mode == entry::Mode::FILE_EXECUTABLE;
        let same_mode = mode == Mode::Link || !self.trust_filemode || metadata.is_executable() == executable;
        let Some(now) = Stat::from_fs(&metadata).ok().filter(|_| same_mode && entry.flags.is_empty()) else {
            return FileMatch::Uncertain;
        };
        // A size of zero is how git marks an entry that it does not trust.
        if entry.stat.size != 0 && entry.stat.size != now.size && mode == Mode::File {
            return FileMatch::Resized;
        }
        let trusted = self.trusts(&entry.stat);
        let holds_blob = || {
            let id = |bytes: Vec<u8>| gix::objs::compute_hash(entry.id.kind(), gix::objs::Kind::Blob, &bytes).ok();
            metadata.len() <= HASH_IN_MEMORY && Objects::raw_content(file, mode).ok().and_then(id) == Some(entry.id)
        };
        if trusted && entry.stat.matches(&now, EXACT) || holds_blob() {
            FileMatch::Same(now)
        } else {
            FileMatch::Uncertain
        }
    }
}

impl Repo {
    /// Tells whether git has noted that the index of `worktree` holds exactly `tree`. It decodes no entry, and returns
    /// false wherever there is doubt.
    pub fn index_is_tree(&self, worktree: &Worktree, tree: Oid) -> bool {
        let found = FastPath::CachedTree.attempt(&self.objects, || {
            let bytes = std::fs::read(worktree.git_dir.join("index")).unwrap_or_default();
            // The extension follows the entries: its name and size, then the root's empty path, two counts and its id.
            let root = bytes.rfind_iter("TREE").filter_map(|start| bytes.get(start + 8..)?.strip_prefix(b"\0"));
            let is_cached = root.filter_map(|root| root.split_once_str("\n")).any(|(counts, rest)| {
                counts.iter().all(|byte| byte.is_ascii_digit() || *byte == b' ') && rest.starts_with(tree.0.as_slice())
            });
            Decline::when(!is_cached, "something may be staged")
        });
        found.is_some()
    }
}
