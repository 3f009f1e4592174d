//! Keeps the objects of snapshots in a store of their own, which the repository's gc, clones and pushes never see.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::{Entry, Git, Mode, Objects, Oid, Repo, RepoPath, Worktree};
use crate::os::files;
use crate::util::error::{AtPath, Error, Kind, Result};

/// This is the object store of the snapshots.
pub struct SnapshotOdb {
    pub(super) folder: PathBuf,
    pub objects: Objects,
}

impl SnapshotOdb {
    /// Opens the store. It makes it if need be, and rewrites what a power cut has emptied. Any number of processes may
    /// add to it at once.
    pub fn open(repo: &Repo, folder: &Path) -> Result<Self> {
        let format = repo.gix.object_hash();
        let config =
            format!("[core]\nrepositoryformatversion = 1\nbare = true\n[extensions]\nobjectformat = {format}\n");
        // It holds secrets that git ignores.
        files::make_private_folder(folder)?;
        ["objects/pack", "refs"].iter().try_for_each(|name| files::make_folder(&folder.join(name)))?;
        for (name, content) in [("config", config.as_str()), ("HEAD", "ref: refs/heads/none\n")] {
            if files::read(&folder.join(name))?.as_deref() != Some(content.as_bytes()) {
                files::write(&folder.join(name), content)?;
            }
        }
        super::worktree_links::require_own_common_dir(folder)?;
        let options = gix::open::Options::isolated().open_path_as_is(true);
        Ok(Self { folder: folder.to_owned(), objects: Objects(gix::open_opts(folder, options)?) })
    }

    /// Prepares a git command in the store.
    pub(super) fn git(&self) -> Git {
        Git::at(&self.folder).env("GIT_DIR", ".")
    }

    /// Copies in a tree apart from its large files, which it returns. `known` is one that is here already, to compare with.
    pub fn import_tree(&self, repo: &Repo, tree: Oid, known: Option<Oid>) -> Result<Vec<Oid>> {
        /// Up to this many objects are quicker to copy than to start git for.
        const FEW: usize = 32;
        let mut missing: Vec<Oid> = Vec::new();
        // Someone may have deleted this store to free space, and left the list of snapshots.
        self.find_missing(&repo.objects, tree, known.filter(|known| !self.lacks(*known)), &mut missing)?;
        let large: Vec<Oid> = missing.extract_if(.., |id| repo.is_large(*id)).collect();
        if missing.len() <= FEW {
            return missing.into_iter().try_for_each(|id| self.import(repo, id)).map(|()| large);
        }
        let list: String = missing.iter().map(|id| format!("{id}\n")).collect();
        let git = repo.git().in_little_memory().args(["pack-objects", "-q", "--window=0"]);
        git.arg(self.folder.join("objects/pack/pack")).input(list).run().map(|_| large)
    }

    /// Copies in one object, unless the repository's own copy is missing or damaged.
    pub fn import(&self, repo: &Repo, id: Oid) -> Result<()> {
        use gix::objs::Write;
        let mut buffer: Vec<u8> = Vec::new();
        let object = repo.objects.verified(id, &mut buffer).ok_or_else(|| {
            Error::new(Kind::Repository, format!("object {id} of this repository is missing or damaged"))
        })?;
        Ok(self.objects.0.objects.write_buf_with_known_id(object.kind, object.data, id.0).map(drop)?)
    }

    fn find_missing(&self, source: &Objects, tree: Oid, known: Option<Oid>, missing: &mut Vec<Oid>) -> Result<()> {
        if known == Some(tree) {
            return Ok(());
        }
        let mut had = self.objects.entries(known)?;
        for (name, entry) in source.entries(Some(tree))? {
            let before = had.remove(&name);
            match entry.mode {
                Mode::Folder => self.find_missing(source, entry.id, before.and_then(Entry::folder), missing)?,
                Mode::Submodule => {}
                // A partial clone lacks the files that were never checked out.
                _ if before != Some(entry) && self.lacks(entry.id) && source.has(entry.id) => missing.push(entry.id),
                _ => {}
            }
        }
        missing.extend(self.lacks(tree).then_some(tree));
        Ok(())
    }

    /// Tells whether an object is missing. It does not look for packs that have just appeared.
    pub(super) fn lacks(&self, id: Oid) -> bool {
        !self.objects.0.objects.exists_without_refresh(&id.0)
    }

    /// Writes these files of `tree` below `target`, through the filters of `through`.
    pub fn check_out(&self, through: &Worktree, tree: Oid, paths: &[&RepoPath], target: &Path) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let scratch = tempfile::tempdir_in(&self.folder).at("write", &self.folder)?;
        let index = scratch.path().join("index");
        // The path is quoted, since a colon would end it.
        let alternate =
            format!("\"{}\"", self.folder.join("objects").to_string_lossy().replace('\\', "\\\\").replace('"', "\\\""));
        let git = || {
            let git =
                through.git().no_hooks().config("core.sparseCheckout", "false").config("core.splitIndex", "false");
            git.env("GIT_INDEX_FILE", &index).env("GIT_ALTERNATE_OBJECT_DIRECTORIES", &alternate)
        };
        git().args(["read-tree", &tree.to_string()]).run()?;
        git()
            .args(["checkout-index", "-f", "-z", "--stdin", "--prefix"])
            .arg(target.join(""))
            .items(paths)
            .run()
            .map(drop)
    }

    /// Lists the trees that no other tree holds.
    pub fn outermost_trees(&self) -> Result<BTreeSet<Oid>> {
        let listing =
            self.git().args(["cat-file", "--batch-all-objects", "--batch-check=%(objecttype) %(objectname)"]).text()?;
        let all: BTreeSet<Oid> =
            listing.lines().filter_map(|line| line.strip_prefix("tree ")).map(str::parse).collect::<Result<_>>()?;
        let entries = all.iter().filter_map(|id| self.objects.entries(Some(*id)).ok()).flat_map(BTreeMap::into_values);
        Ok(&all - &entries.filter_map(Entry::folder).collect())
    }

    /// Lists trees for git's input. Git and gix know the empty tree without reading it.
    pub(super) fn roots(&self, trees: &BTreeSet<Oid>) -> String {
        trees.iter().filter(|id| **id != self.objects.empty_tree()).map(|id| format!("{id}\n")).collect()
    }

    /// Writes all that these trees reach into one flushed pack. Returns the files that it supersedes.
    pub fn repack(&self, trees: &BTreeSet<Oid>) -> Result<Vec<PathBuf>> {
        let objects = self.folder.join("objects");
        let mut old = files::walk(&objects)?;
        let git = self.git().args(["pack-objects", "-q", "--revs", "--missing=allow-any", "--window=0"]);
        let names = git.arg(objects.join("pack/pack")).input(self.roots(trees)).text()?;
        self.flush([])?;
        old.retain(|file| !names.lines().any(|name| files::name_of(file).contains(name)));
        // Indexes go first. A pack without one is passed over, but an index without its pack is an error.
        old.sort_by_key(|file| file.extension().is_none_or(|extension| extension != "idx"));
        Ok(old)
    }

    /// Waits until these objects, and every pack, are on the disk.
    pub fn flush(&self, ids: impl IntoIterator<Item = Oid>) -> Result<()> {
        /// The file system serves flushes that wait together with one write.
        const THREADS: usize = 16;
        let objects = self.folder.join("objects");
        let loose = ids.into_iter().map(|id| self.objects.loose_path(id)).filter(|file| file.exists());
        let stored: Vec<PathBuf> = loose.chain(files::list(&objects.join("pack"))?).collect();
        let folders: BTreeSet<&Path> =
            stored.iter().filter_map(|file| file.parent()).chain(objects.ancestors().take(3)).collect();
        let all: Vec<&Path> = stored.iter().map(PathBuf::as_path).chain(folders).collect();
        // Another writer's temporary file may be gone by now.
        crate::util::parallel::map(&all, THREADS, |path| files::flush_if_present(path)).into_iter().collect()
    }
}
