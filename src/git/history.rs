//! Reads history in a server's hook or a CI job, where the repository may be bare and a push may be in quarantine.

use std::collections::BTreeSet;
use std::path::Path;

use super::command::split_items;
use super::{Git, Oid, RepoPath};
use crate::util::error::{Error, Result};

/// This stands for the commits that some tips reach and no hidden commit does.
#[derive(Default)]
pub struct Revisions {
    pub tips: Vec<Oid>,
    pub hidden: Vec<Oid>,
}

/// This is one commit of [`History::log`].
#[derive(Clone)]
pub struct Logged {
    pub id: Oid,
    pub author: String,
    pub subject: String,
    /// These are the values of the trailer that was asked for.
    pub trailers: Vec<String>,
}

/// This reads the repository that git finds from a folder, with what a calling git exported.
pub struct History<'a>(pub &'a Path);

impl History<'_> {
    fn git(&self) -> Git {
        Git::in_callers_repository(self.0)
    }

    /// Resolves `A..B`, or `B` for all its history. The zero id of a pre-receive hook stands for a ref that is new or
    /// deleted.
    pub fn revisions(&self, range: &str) -> Result<Revisions> {
        let is_zero = |id: &str| id.parse::<Oid>().is_ok_and(|id| id.is_null());
        let range = match range.split_once("..") {
            Some((_, new)) if is_zero(new) => return Ok(Revisions::default()),
            Some((old, new)) if is_zero(old) => new,
            _ => range,
        };
        let listing = self.git().args(["rev-parse", "--revs-only", "--end-of-options", range]).text().ok();
        let mut revisions = Revisions::default();
        for line in listing.iter().flat_map(|listing| listing.lines()).filter(|line| !line.starts_with('-')) {
            let (side, id) =
                line.strip_prefix('^').map_or((&mut revisions.tips, line), |id| (&mut revisions.hidden, id));
            side.push(id.parse()?);
        }
        if revisions.tips.is_empty() {
            return Err(Error::usage(format!("{range:?} names no commits here"))
                .hint("write it like origin/main..HEAD, and fetch both ends"));
        }
        Ok(revisions)
    }

    /// Tells whether the repository is a shallow clone.
    pub fn is_shallow(&self) -> Result<bool> {
        Ok(self.git().args(["rev-parse", "--is-shallow-repository"]).text()? == "true")
    }

    /// Lists the commits in a range, oldest first, each with its values of one trailer.
    pub fn log(&self, range: &Revisions, trailer: &str) -> Result<Vec<Logged>> {
        let format = format!("--format=%H%n%aN <%aE>%n%s%n%(trailers:key={trailer},valueonly,unfold)");
        let ends = range.tips.iter().map(Oid::to_string).chain(range.hidden.iter().map(|id| format!("^{id}")));
        let git = self.git().args(["log", "-z", "--reverse", "--no-show-signature", "--encoding=UTF-8", &format]);
        let parse = |item: &[u8]| {
            let text = String::from_utf8_lossy(item);
            let mut lines = text.lines().map(str::to_owned);
            let mut next = || lines.next().unwrap_or_default();
            Ok(Logged { id: next().parse()?, author: next(), subject: next(), trailers: lines.collect() })
        };
        split_items(&git.args(ends).arg("--").run()?).map(parse).collect()
    }

    /// Returns a best common ancestor of two commits, or `None` if they are unrelated.
    pub fn merge_base(&self, one: Oid, two: Oid) -> Result<Option<Oid>> {
        self.git()
            .args(["merge-base", &one.to_string(), &two.to_string()])
            .text_if_yes()?
            .map(|id| id.parse())
            .transpose()
    }

    /// Lists the paths of all files in a commit.
    pub fn paths(&self, commit: Oid) -> Result<BTreeSet<RepoPath>> {
        let listing = self.git().args(["ls-tree", "-rz", "--full-tree", "--name-only", &commit.to_string()]).run()?;
        Ok(split_items(&listing).map(RepoPath::from_bytes).collect())
    }

    /// Returns the text of a file in a commit, or `None` if the commit has no such path.
    pub fn text_of(&self, commit: Oid, path: &str) -> Result<Option<String>> {
        let found = self.git().args(["rev-parse", "-q", "--verify", &format!("{commit}:{path}")]).text_if_yes()?;
        found.map(|blob| self.git().args(["cat-file", "blob", &blob]).text()).transpose()
    }
}
