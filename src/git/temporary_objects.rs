//! Gives a repository an object store that is thrown away, so that a merge or a diff leaves nothing behind.

use std::collections::BTreeMap;

use tempfile::TempDir;

use super::staging::IndexInfo;
use super::{Entry, Git, Mode, Objects, Oid, Repo, RepoPath, Worktree};
use crate::os::{self, files};
use crate::util::error::{AtPath, Result};

/// The name of such a store's folder, by which it is told from a repository's own.
const FOLDER: &str = "temporary-objects";

/// This keeps a temporary object store, which is deleted when this is dropped.
pub struct TemporaryObjects(TempDir);

impl TemporaryObjects {
    /// A larger file is not read, and passes for a binary one.
    pub const MAX_BYTES: u64 = 16 << 20;

    /// Makes `repo` write its new objects to a temporary folder. It still reads its own.
    pub fn redirect(repo: &mut Repo) -> Result<Self> {
        let temp = tempfile::Builder::new().prefix("tabs-").tempdir().at("write in", &std::env::temp_dir())?;
        // The objects hold uncommitted work.
        files::make_private_folder(temp.path())?;
        let (folder, own) = (temp.path().join(FOLDER), repo.common_dir.join("objects"));
        files::write(&folder.join("info/alternates"), [os::path_bytes(&os::slashed(&own)), b"\n"].concat())?;
        let format = repo.objects.0.object_hash();
        let store = gix::odb::at_opts(&folder, format, [], Default::default()).at("open", &folder)?;
        repo.objects.0.objects = gix::odb::memory::Proxy::new(store, format).with_write_passthrough();
        Ok(Self(temp))
    }

    /// Stores these files of a worktree as `git add` would over the tree `before`, and returns the new tree.
    pub fn add(&self, repo: &Repo, tree: &Worktree, before: Oid, paths: &[RepoPath]) -> Result<Oid> {
        let (objects, mut index) = (&repo.objects, IndexInfo::default());
        let (mut edits, mut added) = (BTreeMap::<RepoPath, Option<Entry>>::new(), Vec::new());
        for path in paths {
            let (file, old) = (path.on_disk(&tree.root), objects.entry(before, path)?);
            let found = file.symlink_metadata().ok().filter(|_| matches!(path.non_dir_ancestor(&tree.root), Ok(None)));
            let entry = match found.as_ref().map(|found| (Mode::of(found), found.len())) {
                Some((Some(Mode::Folder), _)) if old.is_none() && file.join(".git").exists() => {
                    objects.stand_in(&format!("a repository of its own: {path}\n"))?
                }
                Some((Some(Mode::Folder), _)) => repo.entry_for(tree, &file, path, old)?,
                Some((Some(_), size)) if size > Self::MAX_BYTES => objects.stand_in(&format!("\0{size}"))?,
                Some((Some(_), _)) => {
                    old.filter(|old| old.mode != Mode::Folder).iter().for_each(|old| index.set(path, *old, 0));
                    added.push(path);
                    None
                }
                _ => None,
            };
            // A folder that has taken a file's place is filled by the paths below it.
            edits.insert(path.clone(), entry);
        }
        if !added.is_empty() {
            let file = self.0.path().join("index");
            files::remove(&file)?;
            let git = || {
                let git = objects.storing(tree.git_on_index(Some(&file))).no_hooks();
                ["core.splitIndex", "core.sparseCheckout", "core.safecrlf", "core.ignoreStat"]
                    .into_iter()
                    .fold(git, |git, key| git.config(key, "false"))
            };
            index.apply(git())?;
            git().args(["update-index", "--add", "--remove", "--replace", "-z", "--stdin"]).items(added).run()?;
            let written = git().args(["write-tree", "--missing-ok"]).object_id()?;
            edits.extend(objects.files(written, &RepoPath::default())?.into_iter().map(|(path, it)| (path, Some(it))));
        }
        objects.edit(before, edits.iter().map(|(path, entry)| (path, *entry)))
    }
}

impl Objects {
    /// Points a git command at this store, if it is a temporary one.
    pub(super) fn storing(&self, git: Git) -> Git {
        let folder = self.0.objects.store_ref().path();
        if folder.ends_with(FOLDER) { git.env("GIT_OBJECT_DIRECTORY", folder) } else { git }
    }

    fn stand_in(&self, content: &str) -> Result<Option<Entry>> {
        Ok(Some(Entry { mode: Mode::File, id: self.write_blob(content.as_bytes())? }))
    }
}
