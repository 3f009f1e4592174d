//! Walks the history of commits.

use std::collections::HashSet;
use std::ops::ControlFlow;

use gix::bstr::ByteSlice;
use gix::objs::{Data, Find, FindExt};
use gix::revision::plumbing::merge_base;
use gix::traverse::commit::{Simple, simple::Sorting};

use super::commit::subject_of;
use super::{Objects, Oid, failure, loose};
use crate::util::error::Result;

type Walk<'a> = Simple<Commits<&'a gix::Repository>, fn(&gix::oid) -> bool>;

/// This gives commits as a walk must see them. At the boundary of a shallow clone they have no parents.
pub(super) struct Commits<S> {
    store: S,
    boundary: Option<gix::shallow::Commits>,
}

impl<S: Find> Find for Commits<S> {
    fn try_find<'a>(&self, id: &gix::oid, buffer: &'a mut Vec<u8>) -> gix::Result<Option<Data<'a>>> {
        let Some(kind) = loose::find_despite_gc(&self.store, id, buffer)?.map(|found| found.kind) else {
            return Ok(None);
        };
        if self.boundary.as_ref().is_some_and(|boundary| boundary.binary_search(&id.to_owned()).is_ok()) {
            // The parents follow the tree, which is the first line.
            let mut lines = buffer.lines_with_terminator();
            let first = lines.next().map_or(0, <[u8]>::len);
            let parents: usize = lines.take_while(|line| line.starts_with(b"parent ")).map(<[u8]>::len).sum();
            buffer.drain(first..first + parents);
        }
        Ok(Some(Data { kind, object_hash: id.kind(), data: buffer }))
    }
}

/// Returns the subject of a raw commit. It parses no header, since old histories hold malformed ones.
pub(super) fn subject_in(commit: &[u8]) -> String {
    subject_of(commit.split_once_str("\n\n").map_or(b"", |(_, message)| message))
}

impl Objects {
    /// Returns the source of commits for a walk.
    pub(super) fn commits(&self) -> Result<Commits<&gix::Repository>> {
        Ok(Commits { store: &self.0, boundary: self.0.shallow_commits()? })
    }

    /// Tells whether `of` reaches `ancestor`. A commit counts as its own ancestor.
    pub fn is_ancestor(&self, ancestor: Oid, of: Oid) -> Result<bool> {
        if ancestor == of || !self.has(ancestor) {
            return Ok(ancestor == of);
        }
        let cache = self.0.commit_graph_if_enabled()?;
        Ok(merge_base::is_ancestor(ancestor.0, of.0, &mut gix::revwalk::Graph::new(self.commits()?, cache.as_ref()))?)
    }

    /// Returns a best common ancestor of two commits, or `None` if they are unrelated.
    pub fn merge_base(&self, one: Oid, two: Oid) -> Result<Option<Oid>> {
        let cache = self.0.commit_graph_if_enabled()?;
        let bases = merge_base(one.0, &[two.0], &mut gix::revwalk::Graph::new(self.commits()?, cache.as_ref()))?;
        Ok(bases.map(|bases| Oid(*bases.first())))
    }

    fn walk(&self, tips: &[Oid], hidden: &[Oid]) -> Result<Walk<'_>> {
        let walk = Simple::new(tips.iter().map(|id| id.0), self.commits()?);
        Ok(walk.sorting(Sorting::ByCommitTime(Default::default()))?.hide(hidden.iter().map(|id| id.0))?)
    }

    /// Lists the commits that `tip` reaches and no `hidden` commit does. Where there are no merges, the newest is
    /// first.
    pub fn range(&self, tip: Oid, hidden: &[Oid]) -> Result<Vec<Oid>> {
        if hidden.contains(&tip) {
            return Ok(Vec::new());
        }
        // A damaged commit graph costs only time.
        let cache = self.0.commit_graph_if_enabled().ok().flatten();
        self.walk(&[tip], hidden)?.commit_graph(cache).map(|info| Ok(Oid(info?.id))).collect()
    }

    /// Shows `visit` the subject of each commit in the range, newest first, until it has an answer.
    pub fn scan_subjects<T>(
        &self,
        tips: &[Oid],
        hidden: &[Oid],
        mut visit: impl FnMut(Oid, &str) -> ControlFlow<T>,
    ) -> Result<Option<T>> {
        let mut walk = self.walk(tips, hidden)?;
        while let Some(info) = walk.next() {
            if let ControlFlow::Break(answer) = visit(Oid(info?.id), &subject_in(walk.commit_data())) {
                return Ok(Some(answer));
            }
        }
        Ok(None)
    }

    /// Shows `visit` every subject in history, in no order. That reads each commit once, in little memory.
    pub fn all_subjects(&self, tips: &[Oid], mut visit: impl FnMut(&str)) -> Result<()> {
        /// After this many commits the packs are opened anew, which lets go of their mapped pages.
        const BATCH: usize = 25_000;
        // Sixteen bytes of an id tell commits apart in half the memory.
        let key = |id: &gix::oid| id.as_bytes().first_chunk::<16>().copied().unwrap_or_default();
        let (mut seen, mut buffer): (HashSet<[u8; 16]>, Vec<u8>) = Default::default();
        let mut pending: Vec<gix::ObjectId> = tips.iter().map(|id| id.0).filter(|id| seen.insert(key(id))).collect();
        while !pending.is_empty() {
            let store = gix::odb::at(self.0.objects.store_ref().path(), self.0.object_hash()).map_err(failure)?;
            let store = store.with_pack_cache(|| Box::<gix::odb::pack::cache::lru::StaticLinkedList<64>>::default());
            let commits = Commits { store, boundary: self.0.shallow_commits()? };
            for _ in 0..BATCH {
                let Some(id) = pending.pop() else { break };
                let commit = commits.find_commit_iter(&id, &mut buffer)?;
                pending.extend(commit.parent_ids().filter(|parent| seen.insert(key(parent))));
                visit(&subject_in(&buffer));
            }
        }
        Ok(())
    }
}
