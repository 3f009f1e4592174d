//! Reads attributes, and runs the filters between a working file and its blob.

use std::collections::BTreeMap;
use std::path::Path;

use gix::bstr::ByteSlice;

use super::{Entry, Git, Mode, Objects, Oid, Repo, RepoPath, Worktree};
use crate::os::{self, files};
use crate::util::error::Result;

impl Worktree {
    /// Returns an attribute of a path as `git check-attr` words it, such as `union` or `unspecified`.
    pub fn attribute(&self, path: &RepoPath, name: &str) -> Result<String> {
        Ok(self.attributes([path], name)?.pop().unwrap_or_default())
    }

    /// Returns one attribute of each path, in the order of the paths.
    pub fn attributes<'a>(&self, paths: impl IntoIterator<Item = &'a RepoPath>, name: &str) -> Result<Vec<String>> {
        let mut paths = paths.into_iter().peekable();
        if paths.peek().is_none() {
            return Ok(Vec::new());
        }
        let output = self.git().args(["check-attr", "-z", "--stdin", name]).items(paths).run()?;
        // Each answer is a path, a name and a value, which may be empty.
        Ok(output.split_str("\0").skip(2).step_by(3).map(|value| value.to_str_lossy().into_owned()).collect())
    }

    /// Returns the blob that `file` would become if it were added here as `path`, with filters applied. It writes the
    /// blob only if `store` is true.
    pub fn clean_blob(&self, file: &Path, path: &RepoPath, store: bool) -> Result<Oid> {
        hash_object(self.git(), file, Some(path), store)
    }

    /// Works like [`Self::clean_blob`], but keeps the line ends unless an attribute says outright that the file is
    /// text.
    fn blob_keeping_line_ends(&self, git: Git, file: &Path, path: &RepoPath, store: bool) -> Result<Oid> {
        let mut raw = self.attribute(path, "text")? == "auto";
        for name in ["filter", "ident", "working-tree-encoding"] {
            raw = raw && self.attribute(path, name)? == "unspecified";
        }
        hash_object(git.config("core.autocrlf", "false"), file, Some(path).filter(|_| !raw), store)
    }

    /// Returns what git would check out here for `blob` at `path`, with filters applied.
    pub fn smudged(&self, blob: Oid, path: &RepoPath) -> Result<Vec<u8>> {
        let as_path: Vec<u8> = [b"--path=", path.as_ref()].concat();
        self.git().args(["cat-file", "--filters"]).arg(os::path_from_bytes(&as_path)).arg(blob.to_string()).run()
    }
}

/// The blobs of a worktree's files, which one git has stored for [`Repo::entry_among`].
#[derive(Default)]
pub struct CleanBlobs(BTreeMap<RepoPath, Oid>);

/// Has git hash a file through the filters of `path`, or through none if that is `None`.
fn hash_object(git: Git, file: &Path, path: Option<&RepoPath>, store: bool) -> Result<Oid> {
    let filters = path.map_or(b"--no-filters".to_vec(), |path| [b"--path=", path.as_ref()].concat());
    let git = git.config("core.safecrlf", "false").arg("hash-object").args(store.then_some("-w"));
    git.arg(os::path_from_bytes(&filters)).arg("--").arg(file).object_id()
}

impl Repo {
    /// Returns the blob for a file or link, as if it were added to `tree` as `path` over `before`. It returns `None`
    /// for anything else.
    pub fn blob_for(
        &self,
        tree: &Worktree,
        file: &Path,
        path: &RepoPath,
        before: Option<Entry>,
        store: bool,
    ) -> Result<Option<Oid>> {
        self.blob_among(&CleanBlobs::default(), tree, (file, path), before, store)
    }

    /// Stores those of the paths that are regular files in `tree`, each through its filters.
    pub fn clean_blobs<'a>(
        &self,
        tree: &Worktree,
        paths: impl IntoIterator<Item = &'a RepoPath>,
    ) -> Result<CleanBlobs> {
        // Git reads one path from each line, and unquotes it. Other names are left for a git of their own.
        let is_plain = |path: &&RepoPath| path.as_ref().find_byteset(b"\"\r\n").is_none();
        let is_file = |path: &&RepoPath| {
            path.on_disk(&tree.root).symlink_metadata().is_ok_and(|found| found.is_file())
                && matches!(path.non_dir_ancestor(&tree.root), Ok(None))
        };
        let paths: Vec<&RepoPath> = paths.into_iter().filter(is_plain).filter(is_file).collect();
        if paths.is_empty() {
            return Ok(CleanBlobs::default());
        }
        let lines: Vec<u8> = paths.iter().flat_map(|path| [path.as_ref(), b"\n"].concat()).collect();
        let git = self.objects.storing(tree.git()).config("core.safecrlf", "false");
        let ids = git.args(["hash-object", "-w", "--stdin-paths"]).input(lines).text()?;
        let blobs = paths.into_iter().zip(ids.lines()).map(|(path, id)| Ok((path.clone(), id.parse()?)));
        blobs.collect::<Result<_>>().map(CleanBlobs)
    }

    fn blob_among(
        &self,
        known: &CleanBlobs,
        tree: &Worktree,
        (file, path): (&Path, &RepoPath),
        before: Option<Entry>,
        store: bool,
    ) -> Result<Option<Oid>> {
        Ok(match files::stat(file)?.as_ref().and_then(Mode::of) {
            Some(Mode::Link) if store => Some(self.objects.write_blob(&Objects::raw_content(file, Mode::Link)?)?),
            Some(Mode::Link) => Some(self.objects.hash(&Objects::raw_content(file, Mode::Link)?)?),
            Some(Mode::File | Mode::Executable) => {
                let git = || self.objects.storing(tree.git());
                let cleaned =
                    known.0.get(path).map_or_else(|| hash_object(git(), file, Some(path), store), |id| Ok(*id))?;
                // `git add` guesses no conversion for a file committed with CRLF. `hash-object` does not know that it
                // was.
                let keep =
                    before.is_some() && self.objects.hash_file(file).ok() != Some(cleaned) && self.has_crlf(before);
                Some(if keep { tree.blob_keeping_line_ends(git(), file, path, store)? } else { cleaned })
            }
            _ => None,
        })
    }

    /// Returns a file's content or a link's target, as git would check it out in `tree`.
    pub fn checked_out(&self, tree: &Worktree, path: &RepoPath, entry: Entry) -> Result<Vec<u8>> {
        if entry.mode == Mode::Link { self.objects.blob(entry.id) } else { tree.smudged(entry.id, path) }
    }

    fn has_crlf(&self, entry: Option<Entry>) -> bool {
        // A draft's remembered version may have been pruned.
        let blob = entry.filter(|entry| entry.mode.is_regular()).and_then(|entry| self.objects.blob(entry.id).ok());
        blob.is_some_and(|blob| blob.contains_str("\r\n") && !blob.contains(&0))
    }

    /// Stores a file as `git add` would, and returns its entry. Where the file system keeps no mode, that of `before`
    /// is used.
    pub fn entry_for(
        &self,
        tree: &Worktree,
        file: &Path,
        path: &RepoPath,
        before: Option<Entry>,
    ) -> Result<Option<Entry>> {
        self.entry_among(&CleanBlobs::default(), tree, (file, path), before)
    }

    /// Works like [`Self::entry_for`], and starts no git for a file that is among the `known` ones.
    pub fn entry_among(
        &self,
        known: &CleanBlobs,
        tree: &Worktree,
        (file, path): (&Path, &RepoPath),
        before: Option<Entry>,
    ) -> Result<Option<Entry>> {
        let mode = match files::stat(file)?.as_ref().and_then(Mode::of) {
            Some(Mode::Folder) => {
                let Some(submodule) = before.filter(|before| before.mode == Mode::Submodule) else { return Ok(None) };
                let head = Worktree::at(file).map(|inner| inner.resolve("HEAD")).transpose()?.flatten();
                return Ok(Some(Entry { id: head.unwrap_or(submodule.id), ..submodule }));
            }
            Some(_) if before.is_some_and(|before| before.mode == Mode::Link) && !self.links_work(tree) => Mode::Link,
            Some(mode) if mode.is_regular() && !self.trust_filemode(tree) => {
                before.map(|before| before.mode).filter(|mode| mode.is_regular()).unwrap_or(Mode::File)
            }
            Some(mode) => mode,
            None => return Ok(None),
        };
        Ok(self.blob_among(known, tree, (file, path), before, true)?.map(|id| Entry { mode, id }))
    }

    /// Tells whether any filter other than LFS is configured.
    pub fn has_own_filters(&self) -> bool {
        !self.own_filters().is_empty()
    }

    /// Lists the configured filters other than LFS. Unlike the others, LFS works from any folder.
    pub(super) fn own_filters(&self) -> Vec<String> {
        self.subsections("filter").into_iter().filter(|name| name != "lfs").collect()
    }

    /// Tells whether the config has a filter or a merge driver of the user's, which may be a script in the tree.
    pub fn has_own_drivers(&self) -> bool {
        !self.own_filters().is_empty() || self.has_merge_drivers()
    }

    /// Turns those filters off for a command that checks files out.
    pub(super) fn without_own_filters(&self, git: Git) -> Git {
        self.own_filters().iter().fold(git, |git, name| {
            let key = |key: &str| format!("filter.{name}.{key}");
            git.config(&key("smudge"), "").config(&key("process"), "").config(&key("required"), "false")
        })
    }
}
