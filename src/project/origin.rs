//! Where a repository was when `tabs` last ran in it, and which folder it was. A move or a copy is noticed by this.

use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use crate::git::Worktree;
use crate::os::{self, files};
use crate::project::Settings;
use crate::store::{self, StateDir};
use crate::util::error::Result;

/// A git folder's inode and birth time, which a rename keeps and a copy does not.
/// The device is left out, since its number may change with each mount.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Identity {
    inode: u64,
    /// The birth time in nanoseconds, or 0 where the file system keeps none.
    born: u128,
}

impl Identity {
    /// Reads the identity of a git folder. Returns `None` if the folder cannot be seen.
    pub fn of(git_dir: &Path) -> Option<Self> {
        let found = git_dir.metadata().ok()?;
        let born = found.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        Some(Self { inode: os::inode(&found), born: born.map_or(0, |born| born.as_nanos()) })
    }

    fn parse(field: &[u8]) -> Option<Self> {
        let (inode, born) = std::str::from_utf8(field).ok()?.split_once(' ')?;
        Some(Self { inode: inode.parse().ok()?, born: born.parse().ok()? })
    }

    fn field(self) -> Vec<u8> {
        format!("\0{} {}", self.inode, self.born).into_bytes()
    }
}

/// Where a repository was, and which folder it was. Its file holds the fields with a NUL between them, and is kept
/// apart from the settings because tabs and jobs can exist without those.
pub struct Origin {
    /// The top of the shared tree.
    pub root: PathBuf,
    /// Release 0.2.0 stored none.
    pub identity: Option<Identity>,
    /// The identity that the repository started out with. A copy shares it until `tabs` has seen that it is one.
    pub first: Option<Identity>,
}

impl Origin {
    /// Reads the stored origin. It falls back on the settings, where alone release 0.2.0 kept the path.
    pub fn read(common_dir: &Path) -> Option<Self> {
        let bytes = std::fs::read(StateDir::of(common_dir).origin()).unwrap_or_default();
        let mut fields = bytes.split(|byte| *byte == 0);
        let root = os::path_from_bytes(fields.next()?).to_path_buf();
        if root.is_absolute() {
            let mut next = || fields.next().and_then(Identity::parse);
            return Some(Self { root, identity: next(), first: next() });
        }
        let settings: Settings = store::read_file(&StateDir::of(common_dir).settings()).ok()??;
        Some(Self { root: settings.shared_root, identity: None, first: None })
    }

    /// Stores where the repository is now. Without `first`, its present identity becomes the first one.
    pub fn store(shared: &Worktree, first: Option<Identity>) -> Result<()> {
        let now = Identity::of(shared.common_dir());
        let fields = now.into_iter().chain(now.and(first.or(now))).flat_map(Identity::field);
        let bytes: Vec<u8> = os::path_bytes(&shared.root).iter().copied().chain(fields).collect();
        files::write(&StateDir::of(shared.common_dir()).origin(), bytes)
    }

    /// Tells whether this git folder is known to be a different one from that on record.
    pub fn is_other_than(&self, git_dir: &Path) -> bool {
        self.identity.zip(Identity::of(git_dir)).is_some_and(|(then, now)| {
            // A sandbox may hide birth times.
            then.inode != now.inode || then.born != now.born && then.born != 0 && now.born != 0
        })
    }
}
