//! Reads and writes commits.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use gix::bstr::{BString, ByteSlice};
use gix::objs::{FindExt, Write};

use super::loose::despite_gc;
use super::{Git, Objects, Oid, Repo, RepoPath};
use crate::util::error::Result;

/// This is a parsed commit.
#[derive(Clone, Debug)]
pub struct Commit {
    pub id: Oid,
    pub tree: Oid,
    pub parents: Vec<Oid>,
    pub message: Vec<u8>,
    pub author: Author,
    pub(super) encoding: Option<String>,
    /// These are the headers that git does not know, such as `change-id`.
    headers: Vec<(BString, BString)>,
}

/// This is the author of a commit, with the date of writing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Author {
    pub(super) name: Vec<u8>,
    pub(super) email: Vec<u8>,
    pub(super) date: String,
}

impl Author {
    /// Makes this the author of the commit that `git` will write.
    pub(super) fn apply(&self, git: Git) -> Git {
        git.env("GIT_AUTHOR_NAME", crate::os::path_from_bytes(&self.name))
            .env("GIT_AUTHOR_EMAIL", crate::os::path_from_bytes(&self.email))
            .env("GIT_AUTHOR_DATE", format!("@{}", self.date))
    }
}

impl std::fmt::Display for Author {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} <{}>", self.name.as_bstr(), self.email.as_bstr())
    }
}

impl Commit {
    /// Returns the subject of its message.
    pub fn subject(&self) -> String {
        subject_of(&self.message)
    }

    /// Tells whether one of two commits is the other, rewritten. A rebase or an amend keeps the author and the date, and
    /// mostly the subject or the files.
    pub fn is_copy_of(&self, other: &Self) -> bool {
        self.author == other.author && (self.subject() == other.subject() || self.tree == other.tree)
    }
}

/// Returns the subject of a commit message as git's `%s` does: the first paragraph, with its lines joined by spaces.
pub fn subject_of(message: &[u8]) -> String {
    let lines = message.lines().map(<[u8]>::trim_ascii_end).skip_while(|line| line.is_empty());
    let paragraph: Vec<&[u8]> = lines.take_while(|line| !line.is_empty()).collect();
    paragraph.join(&b' ').trim().to_str_lossy().into_owned()
}

impl Objects {
    /// Reads a commit.
    pub fn commit(&self, id: Oid) -> Result<Commit> {
        let mut buffer: Vec<u8> = Vec::new();
        let commit = self.find_commit(&id.0, &mut buffer)?;
        let author = commit.author()?;
        // A signature holds only for the commit that it was made for.
        let headers = commit.extra_headers.iter().filter(|(name, _)| !name.starts_with(b"gpgsig"));
        Ok(Commit {
            id,
            headers: headers.map(|(name, value)| ((*name).to_owned(), value.as_ref().to_owned())).collect(),
            tree: Oid(commit.tree()),
            parents: commit.parents().map(Oid).collect(),
            message: commit.message.to_vec(),
            author: Author { name: author.name.to_vec(), email: author.email.to_vec(), date: author.time.to_owned() },
            encoding: commit.encoding.map(ToString::to_string),
        })
    }

    /// Reads the commits that `tip` reaches and no `hidden` commit does, newest first.
    pub fn commits_in(&self, tip: Oid, hidden: &[Oid]) -> Result<Vec<Commit>> {
        self.range(tip, hidden)?.into_iter().map(|id| self.commit(id)).collect()
    }

    /// Returns the tree of a commit.
    pub fn tree_of(&self, commit: Oid) -> Result<Oid> {
        Ok(Oid(self.find_commit_iter(&commit.0, &mut Vec::new())?.tree_id()?))
    }

    /// Writes a commit that no ref will ever name, for commands that take commits and not trees.
    pub fn throwaway_commit(&self, tree: Oid, parent: Option<Oid>) -> Result<Oid> {
        const NOBODY: &str = "tabs <tabs> 1 +0000";
        let parent = parent.map(|id| format!("parent {id}\n")).unwrap_or_default();
        let text = format!("tree {tree}\n{parent}author {NOBODY}\ncommitter {NOBODY}\n\ntemporary\n");
        Ok(Oid(despite_gc(|| self.0.objects.write_buf(gix::objs::Kind::Commit, text.as_bytes()))?))
    }
}

impl Repo {
    /// Writes a new commit, whose author is by default the configured user. It runs no hook.
    pub fn write_commit(&self, tree: Oid, parents: &[Oid], message: &[u8], author: Option<&Author>) -> Result<Oid> {
        let git = author.into_iter().fold(self.git(), |git, author| author.apply(git));
        commit_tree(git, self.signs(), tree, parents, message)
    }

    /// Writes a commit with the author, message, extra headers and notes of `original`, on another tree and parents.
    pub fn copy_commit(&self, original: &Commit, tree: Oid, parents: &[Oid]) -> Result<Oid> {
        let git = self.git().config("i18n.commitEncoding", original.encoding.as_deref().unwrap_or("UTF-8"));
        let git = original.author.apply(git);
        // `commit-tree` takes no headers, and a signature must cover them.
        let signs_now = self.signs() && original.headers.is_empty();
        let written = if signs_now { None } else { self.write_copy(original, tree, parents) };
        let plain = written.map_or_else(|| commit_tree(git, signs_now, tree, parents, &original.message), Ok)?;
        let copy = if original.headers.is_empty() {
            plain
        } else {
            let mut commit = self.objects.find_commit(&plain.0, &mut Vec::new())?.into_owned()?;
            commit.extra_headers.clone_from(&original.headers);
            let unsigned = Oid(despite_gc(|| self.objects.0.write_object(&commit))?.detach());
            if self.signs() { self.signed(unsigned)? } else { unsigned }
        };
        self.copy_notes(&[original.id], copy).map(|()| copy)
    }

    /// Tells whether `commit.gpgSign` is on. `git commit-tree` ignores that setting.
    pub(super) fn signs(&self) -> bool {
        self.config_flag("commit.gpgSign").unwrap_or(false)
    }
}

/// Runs `git commit-tree`, and returns the new commit.
pub(super) fn commit_tree(git: Git, sign: bool, tree: Oid, parents: &[Oid], message: &[u8]) -> Result<Oid> {
    let parents = parents.iter().flat_map(|id| ["-p".to_owned(), id.to_string()]);
    git.arg("commit-tree").args(sign.then_some("-S")).args(parents).arg(tree.to_string()).input(message).object_id()
}

/// The commit that brought one version of a file.
pub struct Introduction {
    pub commit: Oid,
    pub author: String,
    pub time: SystemTime,
}

impl Objects {
    /// Returns when a commit was made, in whole seconds.
    pub fn commit_time(&self, id: Oid) -> Result<SystemTime> {
        let seconds = self.find_commit(&id.0, &mut Vec::new())?.committer()?.seconds();
        Ok(UNIX_EPOCH + Duration::from_secs(seconds.try_into().unwrap_or(0)))
    }
}

impl Repo {
    /// Finds the newest commit on any branch that gave `path` one of these blobs. A rebase does not change its time.
    pub fn introduction(&self, path: &RepoPath, blobs: &[Oid]) -> Result<Option<Introduction>> {
        let git = self.git().literal_paths().args(["log", "--branches", "--remotes", "HEAD", "--no-show-signature"]);
        let git =
            git.args(["--no-follow", "--no-renames", "--root", "--raw", "--no-abbrev", "--format=%x00%H %at %an"]);
        let listing =
            git.args(blobs.iter().map(|id| format!("--find-object={id}"))).arg("--").arg(path.as_path()).text()?;
        let parse = |entry: &str| {
            let (header, change) = entry.split_once('\n')?;
            let [commit, seconds, author] = header.splitn(3, ' ').collect::<Vec<&str>>()[..] else { return None };
            let time = UNIX_EPOCH + Duration::from_secs(seconds.parse().ok()?);
            let found = Introduction { commit: commit.parse().ok()?, author: author.to_owned(), time };
            blobs.contains(&change.split(' ').nth(3)?.parse().ok()?).then_some(found)
        };
        Ok(listing.split('\0').find_map(parse))
    }
}
