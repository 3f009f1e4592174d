//! Proves that the objects of snapshots can be read back, and replaces those that cannot.
//!
//! Git and gix skip writing an object whose name exists. So one that a power cut emptied stays empty until it is taken
//! out.

use std::collections::BTreeSet;
use std::path::Path;

use super::{Entry, Mode, Objects, Oid, Repo, RepoPath, SnapshotOdb};
use crate::os::files;
use crate::util::error::{AtPath, Result};
use crate::util::text;

/// This says which of a tree's files must be in the snapshot object store.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Needs {
    /// Every file must be there.
    Contents,
    /// Every file must be there, apart from those that a partial clone has never fetched, and the large ones that the
    /// repository keeps.
    CommittedContents,
    /// Only the trees must be there.
    NamesOnly,
}

/// This checks trees in the snapshot object store, and reads each object only once.
#[derive(Default)]
pub struct Audit {
    /// These objects were found whole, with all that they reach.
    whole: BTreeSet<Oid>,
    /// These trees were read for their names alone.
    names: BTreeSet<Oid>,
    /// The large files that the repository keeps are read too.
    reads_large: bool,
}

impl Audit {
    /// Starts an audit that also reads the large committed files, for which a new snapshot has no time.
    pub fn with_large() -> Self {
        Self { reads_large: true, ..Self::default() }
    }

    /// Lists every object that has been read back.
    pub fn objects(self) -> impl Iterator<Item = Oid> {
        self.whole.into_iter().chain(self.names)
    }

    /// Lists the paths in `tree` that cannot be read back. The empty path stands for the whole tree.
    pub fn lost(&mut self, repo: &Repo, odb: &SnapshotOdb, tree: Oid, needs: Needs) -> Vec<RepoPath> {
        self.walk(repo, odb, tree, needs, &|_, _| false)
    }

    /// Works like [`Self::lost`], after copying what it can from the repository and from files in `folder` that still
    /// match. Call [`SnapshotOdb::drop_damaged`] first.
    pub fn recover(&mut self, repo: &Repo, odb: &SnapshotOdb, tree: Oid, needs: Needs, folder: &Path) -> Vec<RepoPath> {
        let from_file = |path: &RepoPath, entry: Entry| {
            let file = path.on_disk(folder);
            let mode = Mode::of(&file.symlink_metadata().ok()?)?;
            let content = Objects::raw_content(&file, mode).ok()?;
            (odb.objects.hash(&content).ok()? == entry.id).then(|| odb.objects.write_blob(&content).ok())?
        };
        self.walk(repo, odb, tree, needs, &|path, entry| {
            odb.import(repo, entry.id).is_ok() || from_file(path, entry).is_some()
        })
    }

    fn walk(
        &mut self,
        repo: &Repo,
        odb: &SnapshotOdb,
        tree: Oid,
        needs: Needs,
        fetch: &dyn Fn(&RepoPath, Entry) -> bool,
    ) -> Vec<RepoPath> {
        let is_partial = needs == Needs::CommittedContents && repo.is_partial_clone();
        let reads_large = self.reads_large;
        let is_sound = |id: Oid| !reads_large || repo.objects.verified(id, &mut Vec::new()).is_some();
        let may_lack = &|id: Oid| if repo.keeps_large(id) { is_sound(id) } else { is_partial };
        let whole = if needs == Needs::NamesOnly { &mut self.names } else { &mut self.whole };
        let mut walk = AuditWalk { odb, needs, may_lack, fetch, whole, lost: Vec::new(), buffer: Vec::new() };
        if tree != odb.objects.empty_tree() {
            walk.visit(RepoPath::default(), Entry { mode: Mode::Folder, id: tree });
        }
        walk.lost
    }
}

struct AuditWalk<'a> {
    odb: &'a SnapshotOdb,
    needs: Needs,
    may_lack: &'a dyn Fn(Oid) -> bool,
    fetch: &'a dyn Fn(&RepoPath, Entry) -> bool,
    whole: &'a mut BTreeSet<Oid>,
    lost: Vec<RepoPath>,
    buffer: Vec<u8>,
}

impl AuditWalk<'_> {
    fn visit(&mut self, path: RepoPath, entry: Entry) {
        let is_optional = match entry.mode {
            Mode::Folder => false,
            Mode::Submodule => true,
            _ if self.needs == Needs::CommittedContents => self.odb.lacks(entry.id) && (self.may_lack)(entry.id),
            _ => self.needs == Needs::NamesOnly,
        };
        if is_optional || self.whole.contains(&entry.id) {
            return;
        }
        let objects = &self.odb.objects;
        let mut reads = || objects.verified(entry.id, &mut self.buffer).is_some();
        let readable = reads() || (self.fetch)(&path, entry) && reads();
        let Some(entries) = readable.then(|| objects.entries(entry.folder()).ok()).flatten() else {
            return self.lost.push(path);
        };
        let lost_before = self.lost.len();
        entries.into_iter().for_each(|(name, inner)| self.visit(path.join(name), inner));
        if self.lost.len() == lost_before {
            self.whole.insert(entry.id);
        }
    }
}

impl Repo {
    fn is_partial_clone(&self) -> bool {
        let is_promisor = |remote: &String| self.config_flag(&format!("remote.{remote}.promisor")) == Some(true);
        self.config("extensions.partialClone").is_some() || self.subsections("remote").iter().any(is_promisor)
    }
}

impl SnapshotOdb {
    /// Moves each damaged pack and loose object into `damaged/`, keeping what a pack still holds whole.
    /// Callers hold a lock, or one could move an object that another has just written anew.
    pub fn drop_damaged(&mut self, repo: &Repo) -> Result<()> {
        let (objects, aside) = (self.folder.join("objects"), self.folder.join("damaged").join(text::nonce()));
        let set_aside = |file: &Path, name: String| {
            files::make_folder(&aside)?;
            files::optional(files::rename(file, &aside.join(name))).map(drop).at("move", file)
        };
        for index in files::list(&objects.join("pack"))? {
            if index.extension().is_none_or(|extension| extension != "idx")
                || self.git().arg("verify-pack").arg(&index).output()?.status.success()
            {
                continue;
            }
            for file in ["idx", "rev", "pack"].map(|extension| index.with_extension(extension)) {
                set_aside(&file, files::name_of(&file))?;
            }
            if let Some(pack) = files::read(&aside.join(files::name_of(&index.with_extension("pack"))))? {
                self.git().args(["unpack-objects", "-r", "-q"]).input(pack).output()?;
            }
        }
        *self = Self::open(repo, &self.folder)?;
        // It is never read, so damage to it would never show.
        files::remove(&self.objects.loose_path(self.objects.empty_tree()))?;
        let mut buffer: Vec<u8> = Vec::new();
        for file in files::walk(&objects)? {
            let name = files::name_of(file.parent().unwrap_or(&file)) + &files::name_of(&file);
            if name.parse().is_ok_and(|id| self.objects.verified(id, &mut buffer).is_none()) {
                set_aside(&file, name)?;
            }
        }
        Ok(())
    }
}
