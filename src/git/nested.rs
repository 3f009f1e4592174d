//! Keeps git from running the programs that a nested repository's own config names.
//!
//! To see whether a submodule has changes, git runs in it, with its filters. That config lies in the working tree or in
//! the worktree's git folder, where a sandboxed command can write it, while `tabs` looks from outside the sandbox.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use gix::bstr::ByteSlice;

use super::command::split_items;
use super::{Git, RepoPath, Worktree};
use crate::os::{self, files};
use crate::util::error::Result;

/// Says whether the config of the repository that git starts in is the user's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Standing {
    Own,
    Nested,
}

/// One setting, as `git config` lists it.
struct Setting {
    /// This is true if the repository's own files set it.
    is_local: bool,
    key: Vec<u8>,
    value: Vec<u8>,
}

impl Worktree {
    /// Prepares a git command that may look into the repositories at `paths`, or into all if there are none.
    ///
    /// A filter that only such a repository sets is off. At worst, a file that it would clean then counts as changed.
    pub(super) fn git_over_nested(&self, standing: Standing, paths: &[RepoPath]) -> Result<Git> {
        let mut pending = match standing {
            Standing::Own if paths.is_empty() => self.submodule_folders()?,
            Standing::Own => paths.iter().map(|path| path.on_disk(&self.root)).collect(),
            Standing::Nested => vec![self.root.clone()],
        };
        let (mut seen, mut keys) = (BTreeSet::new(), BTreeSet::new());
        while let Some(root) = pending.pop() {
            let Some(inner) = Self::at(&root).filter(|inner| seen.insert(inner.git_dir.clone())) else { continue };
            keys.extend(inner.risky_settings()?.into_iter().filter(|it| it.is_local).map(|it| it.key));
            pending.extend(inner.submodule_folders()?);
        }
        if keys.is_empty() {
            return Ok(self.git());
        }
        let users = self.risky_settings()?.into_iter().filter(|it| standing == Standing::Own || !it.is_local);
        let users: BTreeMap<Vec<u8>, Vec<u8>> = users.map(|it| (it.key, it.value)).collect();
        Ok(keys.iter().fold(self.git(), |git, key| match key.starts_with(b"filter.") {
            true => git.raw_config(key, users.get(key).map_or(&[], Vec::as_slice)),
            // A partial clone would fetch what it lacks, by a program of its choice.
            false => git.env("GIT_ALLOW_PROTOCOL", ""),
        }))
    }

    /// Lists the settings by which a mere look at the files can start a program.
    fn risky_settings(&self) -> Result<Vec<Setting>> {
        const KEYS: &str = r"^filter\.|^remote\..*\.(promisor|partialclonefilter)$|^extensions\.partialclone$";
        // In another locale a pattern would pass over a name that is not valid there.
        let mut git = self.git().env("LC_ALL", "C").args(["config", "-z", "--show-scope", "--get-regexp", KEYS]);
        let listing = git.output()?.stdout;
        let items: Vec<&[u8]> = split_items(&listing).collect();
        let setting = |[scope, entry]: &[&[u8]; 2]| {
            let (key, value) = entry.split_once_str("\n").unwrap_or((entry, b"true"));
            Setting { is_local: matches!(*scope, b"local" | b"worktree"), key: key.to_vec(), value: value.to_vec() }
        };
        Ok(items.as_chunks().0.iter().map(setting).collect())
    }

    /// Lists the folders of the submodules in the index. It usually starts no process where there are none.
    fn submodule_folders(&self) -> Result<Vec<PathBuf>> {
        const MODE: u32 = 0o160_000;
        let index = files::read(&self.git_dir.join("index"))?.unwrap_or_default();
        // A split index has its entries in another file, which its `link` extension names.
        if !index.contains_str(MODE.to_be_bytes()) && !index.contains_str(b"link\0") {
            return Ok(Vec::new());
        }
        // The config may name another top than the folder that holds `.git`.
        let top = self.git().args(["rev-parse", "--show-toplevel"]).run()?;
        let top = os::path_from_bytes(top.strip_suffix(b"\n").unwrap_or(&top));
        let listing = self.git().args(["ls-files", "-z", "--stage", "--sparse", "--full-name", "--", ":/"]).run()?;
        let links = split_items(&listing).filter(|item| item.starts_with(b"160000 "));
        Ok(links.filter_map(|item| Some(top.join(os::path_from_bytes(item.split_once_str("\t")?.1)))).collect())
    }
}
