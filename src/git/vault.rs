//! An object store of its own, which the repository's gc, clones and pushes never see.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{Entry, Git, Mode, Objects, Oid, Repo, RepoPath, Worktree};
use crate::error::{AtPath, Result};
use crate::{files, os};

pub struct Vault {
    folder: PathBuf,
    pub objects: Objects,
}

impl Vault {
    /// Makes it if need be. The caller holds a lock on it for as long as it is open.
    pub fn open(repo: &Repo, folder: &Path) -> Result<Self> {
        if !folder.join("HEAD").exists() {
            ["objects/pack", "refs"].iter().try_for_each(|name| files::make_folder(&folder.join(name)))?;
            // It holds secrets that git ignores.
            os::make_private(folder).at("protect", folder)?;
            let format: gix::hash::Kind = repo.gix.object_hash();
            let config: String =
                format!("[core]\nrepositoryformatversion = 1\nbare = true\n[extensions]\nobjectformat = {format}\n");
            files::write(&folder.join("config"), config)?;
            files::write(&folder.join("HEAD"), "ref: refs/heads/none\n")?;
        }
        let options = gix::open::Options::isolated().open_path_as_is(true);
        Ok(Self { folder: folder.to_owned(), objects: Objects(gix::open_opts(folder, options)?) })
    }

    /// Copies in a whole tree. `known` is one that is here already, to compare with.
    pub fn import_tree(&self, repo: &Repo, tree: Oid, known: Option<Oid>) -> Result<()> {
        /// Up to this many objects are quicker to copy than to start git for.
        const FEW: usize = 32;
        let mut missing: Vec<Oid> = Vec::new();
        // Someone may have deleted the vault to free space, and left the list of snapshots.
        self.find_missing(&repo.objects, tree, known.filter(|known| !self.lacks(*known)), &mut missing)?;
        if missing.len() <= FEW {
            return missing.into_iter().try_for_each(|id| self.import(repo, id));
        }
        let list: String = missing.iter().map(|id| format!("{id}\n")).collect();
        let git: Git = repo.git().in_little_memory().args(["pack-objects", "-q", "--window=0"]);
        git.arg(self.folder.join("objects/pack/pack")).input(list).run().map(drop)
    }

    pub fn import(&self, repo: &Repo, id: Oid) -> Result<()> {
        use gix::objs::{FindExt, Write};
        let mut buffer: Vec<u8> = Vec::new();
        let object: gix::objs::Data<'_> = repo.objects.find(&id.0, &mut buffer)?;
        Ok(self.objects.0.objects.write_buf_with_known_id(object.kind, object.data, id.0).map(drop)?)
    }

    fn find_missing(&self, source: &Objects, tree: Oid, known: Option<Oid>, missing: &mut Vec<Oid>) -> Result<()> {
        if known == Some(tree) {
            return Ok(());
        }
        let mut had: BTreeMap<Vec<u8>, Entry> = self.objects.entries(known)?;
        for (name, entry) in source.entries(Some(tree))? {
            let before: Option<Entry> = had.remove(&name);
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

    fn lacks(&self, id: Oid) -> bool {
        !self.objects.0.objects.exists_without_refresh(&id.0)
    }

    /// Writes these files of `tree` below `target`, through the filters of `through`.
    pub fn check_out(&self, through: &Worktree, tree: Oid, paths: &[&RepoPath], target: &Path) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let index: PathBuf = self.folder.join("restore-index");
        files::remove(&index.with_extension("lock"))?;
        // Quoted, since a colon would end the path.
        let alternate: String =
            format!("\"{}\"", self.folder.join("objects").to_string_lossy().replace('\\', "\\\\").replace('"', "\\\""));
        let git = || {
            let git: Git =
                through.git().no_hooks().config("core.sparseCheckout", "false").config("core.splitIndex", "false");
            git.env("GIT_INDEX_FILE", &index).env("GIT_ALTERNATE_OBJECT_DIRECTORIES", &alternate)
        };
        git().args(["read-tree", &tree.to_string()]).run()?;
        git().args(["checkout-index", "-f", "-z", "--stdin", "--prefix"]).arg(target.join("")).items(paths).run()?;
        files::remove(&index)
    }

    /// Drops every object that none of these trees reaches.
    pub fn keep_only(self, trees: impl IntoIterator<Item = Oid>) -> Result<()> {
        let objects: PathBuf = self.folder.join("objects");
        let roots: String = trees.into_iter().map(|id| format!("{id}\n")).collect();
        let git: Git = Git::at(&self.folder).env("GIT_DIR", ".").args([
            "pack-objects",
            "-q",
            "--revs",
            "--missing=allow-any",
            "--window=0",
        ]);
        let kept: String = git.arg(objects.join("pack/pack")).input(roots).text()?;
        let (mut old, is_kept) =
            (files::walk(&objects)?, |file: &PathBuf| kept.lines().any(|name| files::name_of(file).contains(name)));
        // Indexes first: a pack without one is passed over, but an index without its pack is an error.
        old.sort_by_key(|file| file.extension().is_none_or(|extension| extension != "idx"));
        old.iter().filter(|file| !is_kept(file)).try_for_each(|file| files::remove(file))
    }
}
