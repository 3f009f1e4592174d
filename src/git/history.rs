//! A repository's history as a server's hook or a CI job has it: it may be bare, with a push in quarantine.

use std::collections::BTreeSet;
use std::path::Path;

use super::command::split_items;
use super::{Git, Oid, RepoPath};
use crate::util::error::{Error, Result};

/// The commits that some tips reach and no hidden commit does.
#[derive(Default)]
pub struct Revisions {
    pub tips: Vec<Oid>,
    pub hidden: Vec<Oid>,
}

#[derive(Clone)]
pub struct Logged {
    pub id: Oid,
    pub author: String,
    pub subject: String,
    /// The values of the trailer that was asked for.
    pub trailers: Vec<String>,
}

pub struct History<'a>(pub &'a Path);

impl History<'_> {
    fn git(&self) -> Git {
        Git::in_callers_repository(self.0)
    }

    /// `A..B`, or `B` for all its history. A pre-receive hook's zero id stands for a ref that is new or deleted.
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

    pub fn is_shallow(&self) -> Result<bool> {
        Ok(self.git().args(["rev-parse", "--is-shallow-repository"]).text()? == "true")
    }

    /// Oldest first.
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

    pub fn merge_base(&self, one: Oid, two: Oid) -> Result<Option<Oid>> {
        self.git().args(["merge-base", &one.to_string(), &two.to_string()]).answer()?.map(|id| id.parse()).transpose()
    }

    pub fn paths(&self, commit: Oid) -> Result<BTreeSet<RepoPath>> {
        let listing = self.git().args(["ls-tree", "-rz", "--full-tree", "--name-only", &commit.to_string()]).run()?;
        Ok(split_items(&listing).map(RepoPath::from_bytes).collect())
    }

    pub fn text_of(&self, commit: Oid, path: &str) -> Result<Option<String>> {
        let found = self.git().args(["rev-parse", "-q", "--verify", &format!("{commit}:{path}")]).answer()?;
        found.map(|blob| self.git().args(["cat-file", "blob", &blob]).text()).transpose()
    }
}
