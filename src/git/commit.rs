//! Reads, walks and writes commits.

use std::ops::ControlFlow;

use gix::bstr::ByteSlice;
use gix::objs::Write;
use gix::revision::walk::Sorting;

use super::loose::despite_gc;
use super::{Git, Objects, Oid, Repo};
use crate::error::Result;

#[derive(Clone, Debug)]
pub struct Commit {
    pub tree: Oid,
    pub parents: Vec<Oid>,
    pub message: Vec<u8>,
    pub author: Author,
    encoding: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Author {
    name: Vec<u8>,
    email: Vec<u8>,
    date: String,
}

impl Author {
    pub fn apply(&self, git: Git) -> Git {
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
    pub fn subject(&self) -> String {
        subject_of(&self.message)
    }
}

fn subject_of(message: &[u8]) -> String {
    message.lines().map(ByteSlice::trim).find(|line| !line.is_empty()).unwrap_or_default().to_str_lossy().into_owned()
}

impl Objects {
    pub fn commit(&self, id: Oid) -> Result<Commit> {
        let object: gix::Commit<'_> = self.0.find_commit(id.0)?;
        let commit: gix::objs::CommitRef<'_> = object.decode()?;
        let author: gix::actor::SignatureRef<'_> = commit.author()?;
        Ok(Commit {
            tree: Oid(commit.tree()),
            parents: commit.parents().map(Oid).collect(),
            message: commit.message.to_vec(),
            author: Author { name: author.name.to_vec(), email: author.email.to_vec(), date: author.time.to_owned() },
            encoding: commit.encoding.map(ToString::to_string),
        })
    }

    pub fn tree_of(&self, commit: Oid) -> Result<Oid> {
        Ok(Oid(self.0.find_commit(commit.0)?.tree_id()?.detach()))
    }

    /// A commit counts as its own ancestor.
    pub fn is_ancestor(&self, ancestor: Oid, of: Oid) -> Result<bool> {
        Ok(ancestor == of || self.has(ancestor) && self.0.is_ancestor(ancestor.0, of.0)?)
    }

    pub fn merge_base(&self, one: Oid, two: Oid) -> Result<Option<Oid>> {
        Ok(self.0.merge_base(one.0, two.0)?.map(|id| Oid(id.detach())))
    }

    fn walk(&self, tips: &[Oid], hidden: &[Oid]) -> Result<impl Iterator<Item = Result<Oid>> + '_> {
        let walk = self.0.rev_walk(tips.iter().map(|id| id.0)).with_hidden(hidden.iter().map(|id| id.0));
        Ok(walk.sorting(Sorting::ByCommitTime(Default::default())).all()?.map(|info| Ok(Oid(info?.id))))
    }

    /// The commits that `tip` reaches and no `hidden` commit does. Without merges, newest first.
    pub fn range(&self, tip: Oid, hidden: &[Oid]) -> Result<Vec<Oid>> {
        if hidden.contains(&tip) { Ok(Vec::new()) } else { self.walk(&[tip], hidden)?.collect() }
    }

    /// Shows `visit` the subject of each commit in the range, newest first, until it has an answer.
    pub fn scan_subjects<T>(
        &self,
        tips: &[Oid],
        hidden: &[Oid],
        mut visit: impl FnMut(Oid, &str) -> ControlFlow<T>,
    ) -> Result<Option<T>> {
        for id in self.walk(tips, hidden)? {
            let id: Oid = id?;
            let object: gix::Object<'_> = self.0.find_object(id.0)?;
            // Old histories hold malformed headers, and only the message matters here.
            let message: &[u8] = object.data.split_once_str("\n\n").map_or(b"", |(_, message)| message);
            if let ControlFlow::Break(answer) = visit(id, &subject_of(message)) {
                return Ok(Some(answer));
            }
        }
        Ok(None)
    }

    /// A commit that no ref will ever name, for commands that take commits and not trees.
    pub fn throwaway_commit(&self, tree: Oid, parent: Option<Oid>) -> Result<Oid> {
        const NOBODY: &str = "tabs <tabs> 1 +0000";
        let parent: String = parent.map(|id| format!("parent {id}\n")).unwrap_or_default();
        let text: String = format!("tree {tree}\n{parent}author {NOBODY}\ncommitter {NOBODY}\n\ntemporary\n");
        Ok(Oid(despite_gc(|| self.0.objects.write_buf(gix::objs::Kind::Commit, text.as_bytes()))?))
    }
}

impl Repo {
    /// A new commit, by default the configured user's. It runs no hook.
    pub fn write_commit(&self, tree: Oid, parents: &[Oid], message: &[u8], author: Option<&Author>) -> Result<Oid> {
        self.commit_tree(author.into_iter().fold(self.git(), |git, author| author.apply(git)), tree, parents, message)
    }

    /// `original`'s author and message on another tree and parents.
    pub fn copy_commit(&self, original: &Commit, tree: Oid, parents: &[Oid]) -> Result<Oid> {
        let git: Git = self.git().config("i18n.commitEncoding", original.encoding.as_deref().unwrap_or("UTF-8"));
        self.commit_tree(original.author.apply(git), tree, parents, &original.message)
    }

    fn commit_tree(&self, git: Git, tree: Oid, parents: &[Oid], message: &[u8]) -> Result<Oid> {
        // `commit-tree` ignores commit.gpgSign.
        let sign: Option<&str> = self.config_flag("commit.gpgSign").unwrap_or(false).then_some("-S");
        let parents = parents.iter().flat_map(|id| ["-p".to_owned(), id.to_string()]);
        git.arg("commit-tree").args(sign).args(parents).arg(tree.to_string()).input(message).object_id()
    }
}
