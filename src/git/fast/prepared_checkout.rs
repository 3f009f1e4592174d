//! Checks out a commit's files and their index ahead of the worktree that they will fill.
//!
//! Git has no entry for a prepared checkout, so making one can disturb no git command. Its files are named `files` only
//! while they are whole. A kill at any point leaves `unfinished`, which is never used.
//!
//! One that exists is scanned before it is deleted even while the fast paths are off. That is for safety, as git would
//! not list a nested `.git`, or a file that someone put in a submodule's folder.

use std::path::{Path, PathBuf};

use super::eligibility::{self, Decline, FastPath};
use super::index::Index;
use super::worktree_scan::WorktreeScan;
use crate::git::command::split_items;
use crate::git::{Change, Git, Oid, Repo, RepoPath, Worktree};
use crate::os::removal::{self, Inventory};
use crate::os::{Lock, failpoint, files};
use crate::util::error::{AtPath, Error, Result};
use crate::util::notice;

/// The subfolder for what goes with the files, but is no part of the commit.
const EXTRAS: &str = "extras";

/// This is a folder that holds, or will hold, the files and the index of a future worktree.
pub struct PreparedCheckout {
    pub folder: PathBuf,
}

/// This says whether a prepared checkout can be used, and whether it can be deleted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CheckoutState {
    /// It is just as git wrote it.
    Whole,
    /// It was never finished, or only lacks files. It holds nothing of anyone's.
    Useless,
    /// Someone has changed or added a file, or that cannot be ruled out.
    WrittenIn,
}

/// This is the index of a prepared checkout that has just been found whole.
pub struct VerifiedIndex(Index);

impl PreparedCheckout {
    /// Tells whether this process may make or use one. If not, those of other processes are left alone.
    pub fn is_turned_on() -> bool {
        eligibility::require_turned_on().map_err(|reason| FastPath::PreparedCheckout.report::<()>(Err(reason))).is_ok()
    }

    /// Returns the folder that holds its files once they are whole.
    pub fn files(&self) -> PathBuf {
        self.folder.join("files")
    }

    /// Tells whether its files were checked out to the end.
    pub fn is_made(&self) -> bool {
        self.files().symlink_metadata().is_ok()
    }

    /// Returns the folder in which its files are checked out.
    pub fn unfinished(&self) -> PathBuf {
        self.folder.join("unfinished")
    }

    /// Returns the folder that [`Self::set_untracked_aside`] fills. Its parent is deleted with the rest.
    pub fn untracked(&self) -> PathBuf {
        self.folder.join(EXTRAS).join("untracked")
    }

    fn index(&self) -> PathBuf {
        self.folder.join("index")
    }

    fn read_index(&self, repo: &Repo) -> Option<Index> {
        Index::read(&self.index(), repo.gix.object_hash(), repo.trust_filemode(&repo.here)).ok()
    }

    /// Returns the file that holds the [`Repo::checkout_settings`] that it was made under.
    fn settings(&self) -> PathBuf {
        self.folder.join("settings")
    }

    fn git(&self, git_dir: &Path, files: &Path) -> Git {
        let git = Git::at(files).no_hooks().env("GIT_DIR", git_dir).env("GIT_WORK_TREE", files);
        git.env("GIT_INDEX_FILE", self.index()).config("core.splitIndex", "false")
    }

    /// Checks out `commit`, for [`Self::finish`] to follow. It returns false where a file passes through a filter, which
    /// may need the network, a password or its final path, and where a later look could not tell an edit from what git
    /// wrote.
    pub fn check_out(&self, repo: &Repo, commit: Oid, lock: &Lock) -> Result<bool> {
        self.delete()?;
        let ignores_stat = repo.config_flag("core.ignoreStat") == Some(true);
        let require_stat = || Decline::when(ignores_stat, "core.ignoreStat is on");
        if FastPath::PreparedCheckout.attempt(&repo.objects, require_stat).is_none() {
            return Ok(false);
        }
        files::make_folder(&self.unfinished())?;
        // It has no `.git` to keep a repository around it from taking its files for new work.
        files::write(&self.folder.join(".gitignore"), "*\n")?;
        files::write(&self.settings(), repo.checkout_settings()?)?;
        let git = || self.git(&repo.common_dir, &self.unfinished()).env("GIT_NO_LAZY_FETCH", "1").holding(lock);
        // An attribute that names no configured driver does nothing.
        let query = ["config", "--name-only", "--get-regexp", r"^filter\..*\.(smudge|process)$"];
        if let Some(keys) = git()?.args(query).text_if_yes()? {
            let drivers = keys.lines().filter_map(|key| Some(key.strip_prefix("filter.")?.rsplit_once('.')?.0));
            git()?.args(["read-tree", &commit.to_string()]).run()?;
            let filtered = drivers.map(|name| format!(":(attr:filter={name})"));
            if !git()?.args(["ls-files", "--"]).args(filtered).run()?.is_empty() {
                return Ok(false);
            }
        }
        let checkout = git()?.in_little_memory().config("checkout.workers", "1");
        checkout.args(["read-tree", "--reset", "-u", &commit.to_string()]).run()?;
        failpoint::reach("spare.checked-out").map(|()| true)
    }

    /// Moves out of an unfinished one all that git did not put there.
    pub fn set_untracked_aside(&self, repo: &Repo) -> Result<()> {
        let git = self.git(&repo.common_dir, &self.unfinished()).args(["ls-files", "-z", "--others", "--directory"]);
        for item in split_items(&git.run()?) {
            let path = RepoPath::from_bytes(item.strip_suffix(b"/").unwrap_or(item));
            let (from, to) = (path.on_disk(&self.unfinished()), path.on_disk(&self.untracked()));
            files::make_parent(&to)?;
            files::rename(&from, &to).at("move", &from)?;
        }
        Ok(())
    }

    /// Makes it ready for use. It returns false unless its files are just those of the commit.
    pub fn finish(&self, repo: &Repo) -> Result<bool> {
        // Names that differ in letter case alone, for one, overwrite each other on some file systems.
        if self.state_of(repo, &self.unfinished(), self.read_index(repo).as_ref())? != CheckoutState::Whole {
            return Ok(false);
        }
        files::rename(&self.unfinished(), &self.files()).at("create", &self.files()).map(|()| true)
    }

    /// Compares its files with its index.
    pub fn state(&self, repo: &Repo) -> Result<CheckoutState> {
        self.state_of(repo, &self.files(), self.read_index(repo).as_ref())
    }

    fn state_of(&self, repo: &Repo, root: &Path, index: Option<&Index>) -> Result<CheckoutState> {
        if files::stat(root)?.is_none() {
            return Ok(CheckoutState::Useless);
        }
        let scan = index.and_then(|index| WorktreeScan::run(index, root));
        let Some(WorktreeScan { uncertain, .. }) =
            scan.filter(|found| found.resized.is_empty() && found.unknown.is_empty())
        else {
            return Ok(CheckoutState::WrittenIn);
        };
        if uncertain.is_empty() {
            return Ok(CheckoutState::Whole);
        }
        let git = self
            .git(&repo.common_dir, root)
            .config("core.trustctime", "true")
            .config("core.checkStat", "default")
            .args(["ls-files", "-z", "--modified"]);
        let listing = git.run()?;
        let mut paths = split_items(&listing).map(RepoPath::from_bytes);
        Ok(match paths.any(|path| path.on_disk(root).symlink_metadata().is_ok()) {
            true => CheckoutState::WrittenIn,
            false if listing.is_empty() => CheckoutState::Whole,
            false => CheckoutState::Useless,
        })
    }

    /// Works like [`Self::state`] for the holder of its lock, and returns the index of a whole one. That index is dated
    /// to just before this look, or git would read again all the files from the second in which it was written.
    pub fn verify(&self, repo: &Repo) -> Result<Result<VerifiedIndex, CheckoutState>> {
        // The time comes from the file system's clock, which dates the files too.
        let now = tempfile::tempfile_in(&self.folder).and_then(|file| file.metadata()?.modified());
        let index = self.read_index(repo);
        let state = self.state_of(repo, &self.files(), index.as_ref())?;
        let Some(mut index) = index.filter(|_| state == CheckoutState::Whole) else { return Ok(Err(state)) };
        if let Ok(now) = now {
            let file = std::fs::File::options().write(true).open(self.index());
            file.and_then(|file| file.set_modified(now)).at("write", &self.index())?;
            index.state.set_timestamp(now.into());
        }
        Ok(Ok(VerifiedIndex(index)))
    }

    /// Turns a whole one into the files and index of an empty worktree at `commit`. Where a checkout there could come
    /// out differently, it leaves the worktree as it was and returns false.
    pub fn fill(
        &self,
        repo: &Repo,
        VerifiedIndex(index): VerifiedIndex,
        tree: &Worktree,
        commit: Oid,
        lock: &Lock,
    ) -> Result<bool> {
        let compare = || self.changes_to(repo, &index, tree, commit);
        let Some((changes, [old, new])) = FastPath::PreparedCheckout.attempt(&repo.objects, compare) else {
            return Ok(false);
        };
        let (files, link) = (self.unfinished(), tree.root.join(".git"));
        files::rename(&self.files(), &files).at("move", &self.files())?;
        if old != new {
            self.update(repo, index, || self.git(&tree.git_dir, &files).holding(lock), &changes, [old, new])?;
        }
        failpoint::reach("spare.updated")?;
        // A worktree with no index is checked out afresh, so a kill from here on costs only time.
        files::rename(&link, &files.join(".git")).at("move", &link)?;
        let replace = || std::fs::remove_dir(&tree.root).and_then(|()| files::rename(&files, &tree.root));
        if let Err(error) = failpoint::reach("spare.unlinked").and_then(|()| replace().at("replace", &tree.root)) {
            files::make_folder(&tree.root)?;
            return files::rename(&files.join(".git"), &link).at("move", &link).and(Err(error));
        }
        failpoint::reach("spare.moved")?;
        move_keeping_date(&self.index(), &tree.git_dir.join("index")).map(|()| true)
    }

    /// Returns the changes that bring it to `commit`, with the old tree and the new one. It declines where a checkout
    /// in `tree` could come out differently.
    fn changes_to(
        &self,
        repo: &Repo,
        index: &Index,
        tree: &Worktree,
        commit: Oid,
    ) -> Result<(Vec<Change>, [Oid; 2]), Decline> {
        let old = index.state.tree().map(|root| Oid(root.id)).filter(|old| repo.objects.has(*old));
        let (old, new) = (old.ok_or(Decline::Case("its tree is gone"))?, repo.objects.tree_of(commit)?);
        let changes = repo.objects.diff(old, new)?;
        let permissions = |folder: &Path| folder.metadata().map(|found| found.permissions()).at("inspect", folder);
        // Config can depend on the worktree and its branch, and permissions on the caller's umask.
        let there = Repo::open(&tree.git_dir, Some(&tree.root))?;
        Decline::when(files::read(&self.settings())? != Some(there.checkout_settings()?), "the settings differ")?;
        Decline::when(permissions(&self.files())? != permissions(&tree.root)?, "the umask differs")?;
        let is_attributes = |change: &Change| change.path.as_path().ends_with(".gitattributes");
        Decline::when(changes.iter().any(is_attributes), "the attributes have changed")?;
        Decline::when(repo.read_ref(&format!("refs/replace/{commit}"))?.is_some(), "the commit is replaced")?;
        Decline::when(!changes.is_empty() && there.has_own_filters(), "a changed file may pass through a filter")?;
        Ok((changes, [old, new]))
    }

    /// Takes the unfinished files and the index from one tree to another.
    fn update(
        &self,
        repo: &Repo,
        mut index: Index,
        git: impl Fn() -> Result<Git>,
        changes: &[Change],
        [old, new]: [Oid; 2],
    ) -> Result<()> {
        if FastPath::IndexEdit.attempt(&repo.objects, || index.require_editable(changes)).is_none() {
            let git = git()?.config("checkout.workers", &repo.checkout_workers());
            return git.args(["read-tree", "-m", "-u", &old.to_string(), &new.to_string()]).run().map(drop);
        }
        let root = self.unfinished();
        for file in changes.iter().filter(|change| change.old.is_some()).map(|change| change.path.on_disk(&root)) {
            files::remove(&file)?;
            files::prune_empty(file.parent().unwrap_or(&root), &root);
        }
        index.excerpt(changes).write(&self.index())?;
        // The excerpt holds the attributes files too, and those stay as they are.
        let arriving: Vec<&Path> =
            changes.iter().filter(|change| change.new.is_some()).map(|change| change.path.as_path()).collect();
        for paths in arriving.chunks(100) {
            git()?.args(["checkout-index", "--"]).args(paths).run()?;
        }
        index.apply(&repo.objects, changes, [old, new])?;
        let fresh = index.refresh(&root, changes);
        index.write(&self.index())?;
        if fresh { Ok(()) } else { git()?.args(["update-index", "-q", "--refresh"]).text_if_yes().map(drop) }
    }

    /// Gives its files up for deletion, in one step.
    pub fn retire(&self) -> Result<()> {
        self.require_own_folder()?;
        files::optional(files::rename(&self.files(), &self.unfinished())).map(drop).at("remove", &self.files())
    }

    /// Deletes it, unless someone has written in its files. Those are then still in place, and this returns false.
    pub fn delete_if_untouched(&self, repo: &Repo) -> Result<bool> {
        self.require_own_folder()?;
        removal::put_back(&self.files())?;
        let mut inventory = Inventory::take(&self.files())?;
        if self.state(repo)? == CheckoutState::WrittenIn || !inventory.withdraw()?.is_empty() {
            return Ok(false);
        }
        inventory.delete()?;
        self.delete().map(|()| true)
    }

    /// Deletes what an unfinished or retired one consists of. Anything else in its folder stays, with a warning.
    pub fn delete(&self) -> Result<()> {
        self.require_own_folder()?;
        removal::finish(&self.files())?;
        removal::discard(&self.unfinished(), &self.folder)?;
        removal::discard(&self.folder.join(EXTRAS), &self.folder)?;
        let (own, others): (Vec<PathBuf>, Vec<PathBuf>) = files::list(&self.folder)?.into_iter().partition(|path| {
            let name = files::name_of(path);
            ["index", "index.lock", "settings", ".gitignore"].contains(&name.as_str()) || name.starts_with(".tabs-")
        });
        own.iter().try_for_each(|path| files::remove(path))?;
        if others.is_empty() {
            return files::optional(std::fs::remove_dir(&self.folder)).map(drop).at("remove", &self.folder);
        }
        notice::warn(format!("{} is kept, since it holds files that tabs did not put there", self.folder.display()));
        Ok(())
    }

    fn require_own_folder(&self) -> Result<()> {
        if files::stat(&self.folder)?.is_some_and(|found| !found.is_dir()) {
            let message = format!("{} is no longer the folder that tabs made", self.folder.display());
            return Err(Error::refused(message).hint("move it away"));
        }
        Ok(())
    }
}

/// Moves an index, perhaps to another file system, and keeps its date. The date tells git which entries to distrust.
fn move_keeping_date(from: &Path, to: &Path) -> Result<()> {
    if files::rename(from, to).is_ok() {
        return Ok(());
    }
    let copy = files::write_beside(to, &std::fs::read(from).at("read", from)?, false)?;
    from.metadata().and_then(|found| copy.as_file().set_modified(found.modified()?)).at("write", to)?;
    files::persist(copy.into_temp_path(), to)
}

impl Repo {
    /// Returns a hash of all that decides, besides the commit, what a checkout writes.
    fn checkout_settings(&self) -> Result<Vec<u8>> {
        const KEYS: [&str; 14] = [
            "attr.tree",
            "core.autocrlf",
            "core.eol",
            "core.fileMode",
            "core.ignoreCase",
            "core.ignoreStat",
            "core.sharedRepository",
            "core.sparseCheckout",
            "core.splitIndex",
            "core.symlinks",
            "core.untrackedCache",
            "feature.manyFiles",
            "index.skipHash",
            "index.version",
        ];
        const VARIABLES: [&str; 4] =
            ["GIT_ATTR_NOSYSTEM", "GIT_ATTR_SOURCE", "GIT_CONFIG_PARAMETERS", "GIT_INDEX_VERSION"];
        let variable = |name: &str| std::env::var_os(name).filter(|value| !value.is_empty());
        let driver = |name: String| ["smudge", "process"].map(|key| self.config(&format!("filter.{name}.{key}")));
        let drivers: Vec<[Option<String>; 2]> = self.subsections("filter").into_iter().map(driver).collect();
        let values = (KEYS.map(|key| self.config(key)), VARIABLES.map(variable), drivers);
        let home = std::env::home_dir();
        let users = match self.config("core.attributesFile") {
            Some(path) => {
                Some(path.strip_prefix("~/").zip(home).map_or(path.clone().into(), |(rest, home)| home.join(rest)))
            }
            None => (variable("XDG_CONFIG_HOME").map(PathBuf::from).or(home.map(|home| home.join(".config"))))
                .map(|folder| folder.join("git/attributes")),
        };
        let lists = [self.common_dir.join("info/attributes"), "/etc/gitattributes".into()].into_iter().chain(users);
        let lists: Vec<Option<Vec<u8>>> = lists.map(|path| std::fs::read(path).ok()).collect();
        Ok(self.objects.hash(format!("{values:?}{lists:?}").as_bytes())?.to_string().into_bytes())
    }
}
