//! Handles names that differ as bytes and still mean one file, by letter case or by how Unicode composes a letter.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};

use gix::bstr::ByteSlice;
use unicode_normalization::UnicodeNormalization;

use super::{Objects, Oid, Repo, RepoPath, Worktree};
use crate::os::{self, files};
use crate::util::error::Result;

/// This says which differences between two names do not count.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Spelling {
    ignore_case: bool,
    precompose: bool,
}

/// This holds paths and the folders on the way to them, grouped by [`Spelling::key`].
pub struct Names {
    spelling: Spelling,
    known: BTreeMap<RepoPath, BTreeSet<Name>>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Name {
    path: RepoPath,
    is_folder: bool,
}

impl Repo {
    /// Returns the rules that `core.ignoreCase` and `core.precomposeUnicode` give. People turn the first off where the
    /// file system ignores case all the same, so that is tested too.
    pub fn spelling(&self) -> Spelling {
        Spelling {
            ignore_case: self.config_flag("core.ignoreCase") == Some(true) || self.here.ignores_case(),
            precompose: self.config_flag("core.precomposeUnicode") == Some(true),
        }
    }
}

impl Worktree {
    /// Tells whether the tree's file system ignores letter case.
    pub(super) fn ignores_case(&self) -> bool {
        self.root.join(".GIT").symlink_metadata().is_ok()
    }

    /// Tells whether the file system takes two paths for one. Beyond ASCII each has rules of its own, so this tries it
    /// out.
    pub(super) fn confuses(&self, one: &RepoPath, other: &RepoPath) -> Result<bool> {
        if one.as_ref().eq_ignore_ascii_case(other.as_ref()) {
            return Ok(one == other || self.ignores_case());
        }
        let scratch = self.git_dir.join("tabs-spelling");
        files::remove(&scratch)?;
        files::make_folder(&one.on_disk(&scratch))?;
        let found = files::stat(&other.on_disk(&scratch))?.is_some();
        files::remove(&scratch).map(|()| found)
    }
}

impl Spelling {
    /// This overlooks every difference that some file system overlooks.
    pub(super) const LOOSE: Self = Self { ignore_case: true, precompose: true };

    /// Tells whether every difference counts.
    pub fn is_exact(self) -> bool {
        !self.ignore_case && !self.precompose
    }

    /// Returns what all spellings of a path have in common. Bytes that are not UTF-8 stay as they are.
    pub fn key(self, path: &RepoPath) -> RepoPath {
        RepoPath::from_bytes(&self.fold(path.as_ref()))
    }

    fn fold(self, bytes: &[u8]) -> Vec<u8> {
        if bytes.is_ascii() {
            return if self.ignore_case { bytes.to_ascii_lowercase() } else { bytes.to_vec() };
        }
        let fold = |text: &str| {
            let text = if self.precompose { text.nfc().collect() } else { text.to_owned() };
            // Folding goes by way of capitals, since some have two small forms.
            let folded = text.chars().flat_map(char::to_uppercase).flat_map(char::to_lowercase);
            if self.ignore_case { folded.collect() } else { text }
        };
        <[u8]>::utf8_chunks(bytes)
            .flat_map(|chunk| [fold(chunk.valid()).as_bytes(), chunk.invalid()].concat())
            .collect()
    }

    /// Returns the name under which git would add a new file.
    pub fn precomposed(self, path: &RepoPath) -> RepoPath {
        Self { ignore_case: false, ..self }.key(path)
    }

    /// Tells whether `path` leads to a file below `root` whose folders list it in other letter case.
    pub fn is_misspelt(self, root: &Path, path: &RepoPath) -> bool {
        let listed = || RepoPath::within(&self.on_disk(root), &self.on_disk(&path.on_disk(root)));
        self.ignore_case && listed().is_some_and(|listed| self.precomposed(&listed) != self.precomposed(path))
    }

    /// Returns an absolute path with each part spelt as its folder lists it, as far as the path exists.
    pub fn on_disk(self, path: &Path) -> PathBuf {
        if self.is_exact() {
            return path.to_owned();
        }
        let key = |name: &OsStr| self.fold(os::path_bytes(name.as_ref()));
        path.components().fold(PathBuf::new(), |folder, part| {
            let given = folder.join(part);
            let (Component::Normal(name), Ok(_)) = (part, given.symlink_metadata()) else { return given };
            let mut listed = files::list(&folder).unwrap_or_default();
            listed.retain(|other| other.file_name().map(key) == Some(key(name)));
            if listed.contains(&given) { given } else { listed.pop().unwrap_or(given) }
        })
    }
}

impl Names {
    /// Collects these files and the folders on the way to them.
    pub fn new<'a>(spelling: Spelling, files: impl IntoIterator<Item = &'a RepoPath>) -> Self {
        let mut names = Self { spelling, known: BTreeMap::new() };
        files.into_iter().for_each(|file| names.add_file(file));
        names
    }

    /// Collects the names in a tree that are some spelling of one of `paths`, or of a folder on the way to one.
    pub fn in_tree<'a>(
        spelling: Spelling,
        objects: &Objects,
        tree: Oid,
        paths: impl IntoIterator<Item = &'a RepoPath>,
    ) -> Result<Self> {
        let wanted = Self::new(spelling, paths);
        let (mut names, mut folders) = (Self::new(spelling, []), vec![(RepoPath::default(), tree)]);
        while let Some((folder, id)) = folders.pop() {
            for (name, entry) in objects.entries(Some(id))? {
                let path = folder.join(name);
                if wanted.spellings(&path).next().is_some() {
                    folders.extend(entry.folder().map(|id| (path.clone(), id)));
                    names.add(path, entry.folder().is_some());
                }
            }
        }
        Ok(names)
    }

    /// Adds a file and the folders on the way to it.
    pub fn add_file(&mut self, file: &RepoPath) {
        file.parents().for_each(|folder| self.add(folder, true));
        self.add(file.clone(), false);
    }

    fn add(&mut self, path: RepoPath, is_folder: bool) {
        self.known.entry(self.spelling.key(&path)).or_default().insert(Name { path, is_folder });
    }

    fn spellings(&self, path: &RepoPath) -> impl Iterator<Item = &Name> + use<'_> {
        self.known.get(&self.spelling.key(path)).into_iter().flatten()
    }

    /// Returns `path` with each part spelt as it is known, and the new parts as git would add them.
    pub fn respell(&self, path: &RepoPath) -> RepoPath {
        let mut spelt = RepoPath::default();
        for (part, given) in path.as_ref().split_str("/").zip(path.parents().chain([path.clone()])) {
            let known = || self.spellings(&given).map(|name| &name.path);
            let found = known().find(|known| **known == given).or_else(|| known().next());
            spelt =
                found.cloned().unwrap_or_else(|| spelt.join(self.spelling.precomposed(&RepoPath::from_bytes(part))));
        }
        spelt
    }

    /// Lists the files whose path is another spelling of `path`.
    pub fn aliases(&self, path: &RepoPath) -> Vec<&RepoPath> {
        self.spellings(path).filter(|name| !name.is_folder && name.path != *path).map(|name| &name.path).collect()
    }

    /// Lists what cannot exist beside the file `path`, each after the part of `path` whose name it takes.
    pub fn collisions(&self, path: &RepoPath) -> Vec<(RepoPath, &RepoPath)> {
        let same = self.spellings(path).filter(|name| name.path != *path).map(|name| (path.clone(), &name.path));
        let above = |folder: RepoPath| self.aliases(&folder).into_iter().map(move |file| (folder.clone(), file));
        same.chain(path.parents().flat_map(above)).collect()
    }
}
