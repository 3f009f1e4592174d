//! Asks git what is uncommitted in a working tree. Asking takes no lock and writes nothing.

use std::collections::BTreeMap;
use std::path::Path;

use gix::bstr::ByteSlice;

use super::command::split_items;
use super::nested::Standing;
use super::{Entry, Mode, Oid, RepoPath, Worktree};
use crate::os;
use crate::util::error::Result;

/// This says in which way a path is not as committed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DirtyState {
    Changed,
    Unmerged,
    Untracked,
    Ignored,
}

/// This is one path that `git status` lists.
#[derive(Clone, Debug)]
pub struct Dirty {
    pub path: RepoPath,
    pub state: DirtyState,
    /// This is the index's version, where it differs from both `HEAD` and the working file.
    pub staged_only: Option<Entry>,
}

impl Worktree {
    /// Lists the changed and untracked files. A nested repository counts as one.
    pub fn dirty(&self) -> Result<Vec<Dirty>> {
        self.status(false, &[])
    }

    /// Lists the paths that have a conflict in the index.
    pub fn unmerged(&self) -> Result<Vec<RepoPath>> {
        Ok(self
            .dirty()?
            .into_iter()
            .filter(|dirty| dirty.state == DirtyState::Unmerged)
            .map(|dirty| dirty.path)
            .collect())
    }

    /// Works like [`Self::dirty`], and lists ignored files too. A folder that is ignored as a whole counts as one.
    pub fn dirty_and_ignored(&self) -> Result<Vec<Dirty>> {
        self.status(true, &[])
    }

    /// Works like [`Self::dirty`], or with `ignored` like [`Self::dirty_and_ignored`], in a repository that lies in
    /// another's tree. It runs no program that this repository's own config names.
    pub fn dirty_as_nested(&self, ignored: bool) -> Result<Vec<Dirty>> {
        self.status_as(Standing::Nested, ignored, &[])
    }

    /// Runs `git status` at or below `paths`, or everywhere if there are none.
    pub(super) fn status(&self, ignored: bool, paths: &[RepoPath]) -> Result<Vec<Dirty>> {
        self.status_as(Standing::Own, ignored, paths)
    }

    fn status_as(&self, standing: Standing, ignored: bool, paths: &[RepoPath]) -> Result<Vec<Dirty>> {
        let git = self.git_over_nested(standing, paths)?.args([
            "status",
            "--porcelain=v2",
            "-z",
            "--no-renames",
            "--untracked-files=all",
        ]);
        let git = git.arg("--ignore-submodules=none").args(ignored.then_some("--ignored=matching"));
        // This does not use `GIT_LITERAL_PATHSPECS`, which filters would inherit.
        let literal = |path: &RepoPath| os::path_from_bytes(&[b":(literal)", path.as_ref()].concat()).to_path_buf();
        // Git would start threads to look at a few files.
        let git = if paths.is_empty() { git } else { git.config("core.preloadIndex", "false") };
        let output = git.arg("--").args(paths.iter().map(literal)).run()?;
        Ok(split_items(&output).filter_map(parse_status).filter(|dirty| !self.is_placeholder(dirty)).collect())
    }

    /// Tells whether a listed path only holds what a sandbox puts there to keep it from being written.
    ///
    /// Inside the sandbox that is the null device. From outside, it is the empty, read-only file that this is mounted on.
    pub(super) fn is_placeholder(&self, dirty: &Dirty) -> bool {
        let Ok(found) = dirty.path.on_disk(&self.root).symlink_metadata() else { return false };
        let is_new_dot_file = dirty.state == DirtyState::Untracked && dirty.path.as_ref().starts_with(b".");
        dirty.state != DirtyState::Unmerged && os::is_device(&found)
            || is_new_dot_file && found.is_file() && found.len() == 0 && found.permissions().readonly()
    }

    /// Lists the tracked files that git has been told not to look at, by `assume-unchanged` or `skip-worktree`.
    pub fn assumed_unchanged(&self) -> Result<Vec<RepoPath>> {
        let output = self.git().args(["ls-files", "-v", "-z"]).run()?;
        let hidden = split_items(&output).filter(|item| item[0] == b'S' || item[0].is_ascii_lowercase());
        Ok(hidden.filter_map(|item| item.get(2..)).map(RepoPath::from_bytes).collect())
    }

    /// Lists the paths in the index at or below `path`.
    pub fn tracked(&self, path: &RepoPath) -> Result<Vec<RepoPath>> {
        let git = self.git().literal_paths().args(["ls-files", "-z", "--"]).arg(Path::new(".").join(path.as_path()));
        Ok(split_items(&git.run()?).map(RepoPath::from_bytes).collect())
    }

    /// Lists the paths where an index differs from `commit`, with the index's entry. An unmerged path has none.
    pub fn staged(&self, index: Option<&Path>, commit: Oid) -> Result<BTreeMap<RepoPath, Option<Entry>>> {
        let git = self.git_on_index(index);
        let output = git.args(["diff-index", "--cached", "--raw", "-z", "--no-renames", &commit.to_string()]).run()?;
        let items: Vec<&[u8]> = split_items(&output).collect();
        let staged = items.chunks_exact(2).map(|pair| {
            let fields: Vec<&[u8]> = pair[0].fields().collect();
            (RepoPath::from_bytes(pair[1]), fields.get(1).zip(fields.get(3)).and_then(|(mode, id)| entry(mode, id)))
        });
        Ok(staged.collect())
    }

    /// Lists those of `paths` that are untracked here and match an ignore rule.
    pub fn ignored_among<'a>(&self, paths: impl IntoIterator<Item = &'a RepoPath>) -> Result<Vec<RepoPath>> {
        // With `./`, a name that starts with a colon is not read as a pathspec's magic.
        let paths = paths.into_iter().map(|path| [b"./", path.as_ref()].concat());
        let mut git = self.git().args(["check-ignore", "-z", "--stdin"]).items(paths);
        let output = git.output()?;
        if !matches!(output.status.code(), Some(0 | 1)) {
            return Err(git.failed(&output));
        }
        Ok(split_items(&output.stdout)
            .map(|path| RepoPath::from_bytes(path.strip_prefix(b"./").unwrap_or(path)))
            .collect())
    }

    /// Lists the ignored files that the patterns in the file `list` name.
    pub fn ignored_and_listed(&self, list: &Path) -> Result<Vec<RepoPath>> {
        let output = self.git().args(["ls-files", "-z", "--others", "--ignored", "--exclude-from"]).arg(list).run()?;
        self.ignored_among(&split_items(&output).map(RepoPath::from_bytes).collect::<Vec<RepoPath>>())
    }
}

fn entry(mode: &[u8], id: &[u8]) -> Option<Entry> {
    Some(Entry { mode: Mode::from_octal(mode)?, id: id.to_str().ok()?.parse().ok()? })
}

fn parse_status(item: &[u8]) -> Option<Dirty> {
    let (state, width) = match item[0] {
        b'1' => (DirtyState::Changed, 9),
        b'u' => (DirtyState::Unmerged, 11),
        b'?' => (DirtyState::Untracked, 2),
        b'!' => (DirtyState::Ignored, 2),
        _ => return None,
    };
    let fields: Vec<&[u8]> = item.splitn_str(width, " ").collect();
    let path = RepoPath::from_bytes(fields.get(width - 1)?);
    let staged_only =
        (state == DirtyState::Changed && !fields[1].contains(&b'.')).then(|| entry(fields[4], fields[7])).flatten();
    Some(Dirty { path, state, staged_only })
}
