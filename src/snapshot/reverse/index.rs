//! Takes an operation's changes out of the index, and keeps what has been staged since.

use std::collections::BTreeMap;

use super::{FileChange, FileContent, FilePlan, Uncommitted, merge_file};
use crate::git::{Entry, Mode, Oid, RepoPath};
use crate::snapshot::Snapshot;
use crate::snapshot::change::FileEffect;
use crate::util::error::Result;

impl FilePlan<'_> {
    /// Decides which versions are to be in the index alone again.
    pub(super) fn plan_index(&mut self, change: &FileChange, before: &Uncommitted, after: &Uncommitted) -> Result<()> {
        let is_reached = |path: &RepoPath| match change.effect {
            FileEffect::Followed | FileEffect::DraftsMerged(_) => false,
            FileEffect::Moved(_) => self.writes.contains_key(path),
            FileEffect::Discarded(discarded) => discarded.tracked && discarded.reaches(path),
            FileEffect::Untouched | FileEffect::Compared(_) => before.staged.get(path) != after.staged.get(path),
        };
        // A move takes index entries along, and at their new paths they are staged changes.
        let mut after = after.staged.clone();
        for [source, target] in change.effect.moves() {
            let mut entries = self.project.repo.objects.files(change.committed[0], source)?;
            entries.extend(
                before
                    .staged
                    .iter()
                    .filter(|(path, _)| path.is_under(source))
                    .map(|(path, entry)| (path.clone(), *entry)),
            );
            after.extend(entries.into_iter().map(|(path, entry)| (path.moved(source, target), entry)));
        }
        let paths: Vec<&RepoPath> = before.staged.keys().chain(after.keys()).filter(|it| is_reached(it)).collect();
        let Some(tree) = self.tree.filter(|_| !paths.is_empty()) else { return Ok(()) };
        let Some(head) = self.project.repo.head_commit(tree)? else { return Ok(()) };
        let now = tree.staged(None, head)?;
        for path in paths {
            let (was, is) = (before.staged.get(path), now.get(path).copied().flatten());
            // What has been staged since then stays. A version that is still staged must outlast the write of its file.
            if is.as_ref() == after.get(path) || is.as_ref() == was && self.writes.contains_key(path) {
                self.staged.insert(path.clone(), was.copied());
            }
        }
        Ok(())
    }

    /// Brings the index into line, where `HEAD` goes from the commit `from` to the commit `to`.
    /// It must be called before `HEAD` moves.
    pub fn write_index(&self, [from, to]: [Oid; 2], saved: &Snapshot) -> Result<()> {
        let Some(tree) = self.tree else { return Ok(()) };
        let (repo, odb) = (&self.project.repo, &self.snapshots.odb.objects);
        let target = repo.objects.tree_of(to)?;
        let staged_now = tree.staged(None, from)?;
        // A version that is in the index alone is later work, and one that is in the file too has been merged.
        let only_staged = odb.files(saved.content.staged, &RepoPath::default())?;
        let moved = repo.objects.diff(repo.objects.tree_of(from)?, target)?;
        let rewritten =
            staged_now.keys().filter(|path| self.writes.contains_key(path) && !only_staged.contains_key(path));
        let mut entries = BTreeMap::new();
        // Left as it is, such a version would take back the change that `HEAD` is about to get.
        for change in moved.iter().filter(|change| only_staged.contains_key(&change.path)) {
            let staged = staged_now.get(&change.path).copied().flatten();
            entries.insert(change.path.clone(), self.merge_entries(change.old, staged, change.new)?.or(change.new));
        }
        for path in moved
            .into_iter()
            .map(|change| change.path)
            .filter(|path| !staged_now.contains_key(path))
            .chain(rewritten.cloned())
            .chain(self.staged.keys().cloned())
        {
            let staged = self.staged.get(&path).copied().flatten();
            staged.map_or(Ok(()), |entry| repo.objects.write_blob_verified(&odb.blob(entry.id)?).map(drop))?;
            let committed = repo.objects.entry(target, &path)?.filter(|entry| entry.mode != Mode::Folder);
            entries.insert(path, staged.or(committed));
        }
        if entries.is_empty() { Ok(()) } else { tree.set_entries(None, &entries, repo.objects.null_id()) }
    }

    /// Merges three versions of an index entry. It returns `None` where they conflict, or leave no file.
    fn merge_entries(&self, base: Option<Entry>, ours: Option<Entry>, theirs: Option<Entry>) -> Result<Option<Entry>> {
        let objects = &self.project.repo.objects;
        let read = |entry: Option<Entry>| -> Result<FileContent> {
            entry.filter(|it| it.mode != Mode::Submodule).map(|it| Ok((it.mode, objects.blob(it.id)?))).transpose()
        };
        let merged = merge_file(read(base)?, read(ours)?, read(theirs)?).flatten();
        merged.map(|(mode, bytes)| Ok(Entry { mode, id: objects.write_blob(&bytes)? })).transpose()
    }
}
