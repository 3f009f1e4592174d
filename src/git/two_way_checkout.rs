//! Takes a working tree and its index from one commit to another, touching only what differs.
//!
//! All that can fail slowly (filters, a full disk) happens in [`TwoWayCheckout::prepare`], aside from the
//! tree. [`TwoWayCheckout::apply`] only renames, so no file is ever seen half-written, and after a crash
//! both can simply run again. The caller holds the tree's `index.lock` throughout.
//!
//! All this is done for safety, so it stays on without the fast paths. Git then writes the next index.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, Metadata};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::concurrent_edit;
use super::fast::Index;
use super::overwrite_check::{FoundFile, OverwriteCheck};
use super::path_aliases::PathAliases;
use super::replace_file::{self, put_file};
use super::{Change, Entry, Git, Mode, Oid, Repo, RepoPath, Spelling, Worktree};
use crate::os::{Lock, Stamp, access, failpoint, files};
use crate::util::error::{AtPath, Result};
use crate::util::parallel;

/// This is a checkout that has been prepared, and has yet to change the tree.
pub struct TwoWayCheckout<'a> {
    repo: &'a Repo,
    pub tree: &'a Worktree,
    lock: &'a Lock,
    /// The tree is leaving this commit.
    pub old: Oid,
    steps: Vec<PathUpdate>,
    /// Uncommitted work is in the way at these paths.
    pub overlaps: BTreeSet<RepoPath>,
    /// These changes overlap with the working file alone. [`Self::apply`] merges them.
    blocked: Vec<Change>,
    /// These files will be replaced because git calls them clean, though they hold something that a filter strips.
    pub stripped: Vec<RepoPath>,
    /// This is the next index and what changed in it, unless git has written it.
    edited: Option<(Index, Vec<Change>)>,
}

/// This is a path to write or remove.
struct PathUpdate {
    change: Change,
    /// This is the stamp of the file that is there now.
    stamp: Option<Stamp>,
    /// This is true if that file has another spelling of the path, which would outlast a rename over it.
    respelt: bool,
}

impl Worktree {
    fn next_index(&self) -> PathBuf {
        self.git_dir.join("tabs-index")
    }

    fn incoming(&self) -> PathBuf {
        self.git_dir.join("tabs-incoming")
    }

    fn outgoing(&self) -> PathBuf {
        self.git_dir.join("tabs-outgoing")
    }

    fn merging(&self) -> PathBuf {
        self.git_dir.join("tabs-merging")
    }

    fn git_on_next_index(&self) -> Git {
        self.git().no_hooks().env("GIT_INDEX_FILE", self.next_index())
    }

    /// Removes the files that a [`TwoWayCheckout`] prepared.
    pub fn discard_checkout(&self) -> Result<()> {
        files::remove(&self.incoming())?;
        files::remove(&self.outgoing())?;
        files::remove(&self.merging())?;
        files::remove(&self.next_index().with_extension("lock"))?;
        files::remove(&self.next_index())
    }
}

impl<'a> TwoWayCheckout<'a> {
    /// Fails unless this process may write the index of `tree`, and each file that differs between the commits.
    pub fn require_access(repo: &Repo, tree: &Worktree, old: Oid, new: Oid) -> Result<()> {
        let objects = &repo.objects;
        let changes = objects.diff(objects.tree_of(old)?, objects.tree_of(new)?)?;
        // A path that git would refuse may lead anywhere, and is refused later. A submodule's folder stays as it is.
        let is_written = |change: &&Change| {
            change.path.is_trackable()
                && [change.old, change.new].iter().any(|it| it.is_none_or(|it| it.mode != Mode::Submodule))
        };
        let paths = changes.iter().filter(is_written).map(|change| change.path.on_disk(&tree.root));
        access::require_replaceable(paths.chain([tree.git_dir.join("index")]))
    }

    /// Writes the new files and the next index aside, and finds what is in their way. It changes nothing in the tree.
    pub fn prepare(repo: &'a Repo, tree: &'a Worktree, lock: &'a Lock, old: Oid, new: Oid) -> Result<Self> {
        let objects = &repo.objects;
        let mut changes = objects.diff(objects.tree_of(old)?, objects.tree_of(new)?)?;
        repo.require_trackable(changes.iter().filter_map(|change| Some((&change.path, change.new?.mode))))?;
        let aliases = PathAliases::find(objects, tree, &changes, objects.tree_of(new)?)?;
        aliases.require_distinct(&changes)?;
        let (steps, overlaps, blocked, stripped) = Default::default();
        let mut checkout = Self { repo, tree, lock, old, steps, overlaps, blocked, stripped, edited: None };
        tree.discard_checkout()?;
        files::make_folder(&tree.incoming())?;

        if let Some(mut index) = repo.editable_index(tree, &changes) {
            let (git, trees) =
                (checkout.checkout_of_excerpt(repo, &index, &changes)?, [objects.tree_of(old)?, objects.tree_of(new)?]);
            let (written, taken) = parallel::both(|| git.run(), || index.apply(objects, &changes, trees));
            written.and(taken)?;
            checkout.edited = Some((index, changes.clone()));
        } else {
            let staged = tree.staged(None, old)?;
            checkout.overlaps = staged_overlaps(&changes, &staged);
            // Where the index has the new version already, the working file is that user's business.
            changes.retain(|change| !staged.contains_key(&change.path) && !checkout.overlaps.contains(&change.path));
            let target =
                objects.edit(objects.tree_of(old)?, changes.iter().map(|change| (&change.path, change.new)))?;
            checkout.check_out_aside(repo, old, target, &changes)?;
        }

        let check = OverwriteCheck::new(repo, tree);
        let successors = aliases.successors()?;
        let inherited: BTreeSet<&RepoPath> = changes.iter().filter_map(|change| successors.get(&change.path)).collect();
        let mut planned: BTreeSet<&RepoPath> = BTreeSet::new();
        for change in changes.iter().filter(|change| !inherited.contains(&change.path)) {
            match successors.get(&change.path) {
                None => checkout.plan(&check, &aliases, change, &change.path)?,
                // The two paths are one file, so the removal of one and the arrival of the other are one step.
                Some(successor) if planned.insert(successor) => {
                    let new = objects.entry(objects.tree_of(new)?, successor)?;
                    checkout.write_aside(successor, new)?;
                    checkout.plan(&check, &aliases, &Change { new, ..change.clone() }, successor)?;
                }
                Some(_) => {}
            }
        }
        Ok(checkout)
    }

    /// Writes a file aside that git has not written, because only another spelling of its path changes.
    fn write_aside(&self, path: &RepoPath, entry: Option<Entry>) -> Result<()> {
        let aside = path.on_disk(&self.tree.incoming());
        let is_due = files::stat(&aside)?.is_none() && files::stat(&path.on_disk(&self.tree.root))?.is_some();
        match entry.filter(|entry| is_due && entry.mode != Mode::Submodule) {
            Some(entry) => put_file(&aside, entry.mode, &self.repo.checked_out(self.tree, path, entry)?),
            None => Ok(()),
        }
    }

    /// Decides whether `change` can be made. `path` is how its path is spelt afterwards.
    fn plan(&mut self, check: &OverwriteCheck, aliases: &PathAliases, change: &Change, path: &RepoPath) -> Result<()> {
        let (root, respelt) = (&self.tree.root, *path != change.path);
        let file = path.on_disk(root);
        let arrives = change.new.is_some() && files::stat(&path.on_disk(&self.tree.incoming()))?.is_some();
        let non_dir_ancestor = path.non_dir_ancestor(root)?;
        // Behind a link there is someone else's file, not this path.
        let metadata = if non_dir_ancestor.is_some() { None } else { files::stat(&file)? };
        let in_the_way = match check.classify(change, metadata.as_ref())? {
            FoundFile::New if !respelt => return Ok(()),
            FoundFile::Old | FoundFile::New => {
                self.stripped.extend(check.holds_more(change)?.then(|| change.path.clone()));
                false
            }
            FoundFile::Other if metadata.as_ref().is_some_and(Metadata::is_dir) => {
                let is_removed =
                    |file: &PathBuf| RepoPath::within(root, file).is_some_and(|path| aliases.is_removed(&path));
                arrives && !files::walk(&file)?.iter().all(is_removed)
            }
            FoundFile::Other => true,
            // Nothing arrives outside a sparse checkout, and there a missing file is no deletion.
            FoundFile::Nothing if !arrives => return Ok(()),
            FoundFile::Nothing => {
                change.old.is_some() || non_dir_ancestor.is_some_and(|path| !aliases.is_removed(&path))
            }
        };
        if in_the_way {
            self.overlaps.insert(change.path.clone());
            self.blocked.push(Change { path: path.clone(), ..*change });
        } else {
            let stamp = metadata.filter(|found| !found.is_dir()).map(|found| Stamp::of(&found));
            let change = Change { path: path.clone(), old: change.old, new: change.new.filter(|_| arrives) };
            self.steps.push(PathUpdate { change, stamp, respelt });
        }
        Ok(())
    }

    /// Prepares the git command that writes the new files. It gets an index that holds little else, so that it need not
    /// read the whole one.
    fn checkout_of_excerpt(&self, repo: &Repo, index: &Index, changes: &[Change]) -> Result<Git> {
        let tree = self.tree;
        index.excerpt(changes).write(&tree.next_index())?;
        let git = tree.git_on_next_index().args(["checkout-index", "--all"]);
        // A filter's command may be a path in the real tree, so it cannot run in the stand-in.
        let git = match repo.own_filters().is_empty() {
            true => git.env("GIT_DIR", &tree.git_dir).env("GIT_WORK_TREE", tree.incoming()),
            false => git.arg("--prefix").arg(tree.incoming().join("")),
        };
        git.holding(self.lock)
    }

    /// Has git write the next index and the new files, the latter into an empty stand-in for the tree.
    fn check_out_aside(&self, repo: &Repo, old: Oid, target: Oid, changes: &[Change]) -> Result<()> {
        let (tree, index) = (self.tree, self.tree.git_dir.join("index"));
        let written = files::stat(&index)?.and_then(|metadata| metadata.modified().ok());
        files::optional(fs::copy(&index, tree.next_index())).at("copy", &index)?;
        // Git distrusts the cached state of files as new as the index. A later date would make it
        // trust them, and so overlook an edit made in the second that the old index was written.
        let backdate = || {
            let set = |written: SystemTime| File::options().write(true).open(tree.next_index())?.set_modified(written);
            written.map_or(Ok(()), set).at("write", &tree.next_index())
        };
        backdate()?;
        let aside = tree.git_on_next_index().env("GIT_DIR", &tree.git_dir).env("GIT_WORK_TREE", tree.incoming());
        let own_filter = repo.has_own_filters();
        let attributes_change = changes.iter().any(|change| change.path.as_path().ends_with(".gitattributes"));
        // A filter's command may be a path in the real tree, so it cannot run in the stand-in.
        let redo = own_filter && !attributes_change;
        let aside = if redo { repo.without_own_filters(aside) } else { aside };
        // Git would refuse the index of a checkout that left a conflict, which recovery may find in place.
        if !changes.is_empty() || written.is_none() {
            aside.args(["read-tree", "-m", "-u", &old.to_string(), &target.to_string()]).holding(self.lock)?.run()?;
        }
        if redo {
            self.filter_arrivals(changes)?;
        }
        backdate()
    }

    /// Writes the new files again, this time through their filters.
    fn filter_arrivals(&self, changes: &[Change]) -> Result<()> {
        let (tree, incoming) = (self.tree, self.tree.incoming());
        let arrived = changes.iter().filter(|change| change.path.on_disk(&incoming).is_file());
        let arrived: Vec<(&Path, Entry)> =
            arrived.filter_map(|change| Some((change.path.as_path(), change.new?))).collect();
        // The paths go as arguments, since stdin carries the lock. Without it, a git that outlived this process would
        // rewrite files during recovery.
        for some in arrived.chunks(100) {
            let git = tree.git_on_next_index().args(["checkout-index", "-f", "--prefix"]).arg(incoming.join(""));
            git.arg("--").args(some.iter().map(|(path, _)| path)).holding(self.lock)?.run()?;
            // The index has their unfiltered sizes, and git takes another size for an edit.
            let forget = |git: Git, (path, Entry { mode, id }): &(&Path, Entry)| {
                git.args(["--cacheinfo", &mode.octal(), &id.to_string()]).arg(path)
            };
            some.iter().fold(tree.git_on_next_index().arg("update-index"), forget).holding(self.lock)?.run()?;
        }
        Ok(())
    }

    /// Moves the prepared files and index into place. It returns the paths that kept someone's staged version.
    pub fn apply(mut self) -> Result<BTreeSet<RepoPath>> {
        let (root, incoming) = (&self.tree.root, self.tree.incoming());
        let aside = self.tree.outgoing();
        let stamp_of = |now: &Option<Metadata>| now.as_ref().filter(|now| !now.is_dir()).map(Stamp::of);
        // All of these go before any comes back, so that their folders take the new spelling too.
        for step in self.steps.iter_mut().filter(|step| step.respelt) {
            let file = step.change.path.on_disk(root);
            let now = files::stat(&file)?;
            if step.change.path.non_dir_ancestor(root)?.is_none() && stamp_of(&now) == step.stamp {
                match now.filter(|now| !now.is_dir()) {
                    Some(now) if !replace_file::remove_if_unchanged(&file, &aside, &now)? => continue,
                    Some(_) => step.stamp = None,
                    // This is a submodule's folder, which goes only if it is empty.
                    None => drop(fs::remove_dir(&file)),
                }
                files::prune_empty(file.parent().unwrap_or(root), root);
                failpoint::reach("switch.file")?;
            }
        }
        // Removals go first, so that a file can take the place of a folder, and the reverse.
        self.steps.sort_by_key(|step| step.change.new.is_some());
        for PathUpdate { change, stamp, .. } in self.steps {
            let file = change.path.on_disk(root);
            let blocked = change.path.non_dir_ancestor(root)?.is_some();
            let now = files::stat(&file)?;
            // An editor does not ask for `index.lock`.
            if blocked || stamp_of(&now) != stamp {
                self.blocked.push(change);
                continue;
            }
            let is_folder = now.as_ref().is_some_and(Metadata::is_dir);
            let seen = now.as_ref().filter(|_| !is_folder);
            let done = match change.new.map(|new| new.mode).filter(|mode| *mode != Mode::Submodule) {
                Some(mode) => {
                    if is_folder {
                        files::remove_empty_folders(&file);
                    }
                    !(is_folder && file.is_dir())
                        && replace_file::replace(&change.path.on_disk(&incoming), &file, mode, seen)?
                }
                None => seen.map_or(Ok(true), |seen| replace_file::remove_if_unchanged(&file, &aside, seen))?,
            };
            match change.new.map(|new| new.mode) {
                _ if !done => self.blocked.push(change),
                // A submodule that is checked out stays whole, as only empty folders go.
                None => files::prune_empty(if is_folder { &file } else { file.parent().unwrap_or(root) }, root),
                Some(Mode::Submodule) => files::make_folder(&file)?,
                Some(_) => {}
            }
            failpoint::reach("switch.file")?;
        }
        let key = |path: &RepoPath| Spelling::LOOSE.key(path);
        let merging: BTreeSet<RepoPath> = self.blocked.iter().map(|change| key(&change.path)).collect();
        self.overlaps.retain(|path| !merging.contains(&key(path)));
        // This comes before the index is in place, since recovery takes a path that is new there for done.
        let conflicts = concurrent_edit::merge(self.repo, self.tree, self.blocked, &self.tree.merging())?;
        let mut fresh = false;
        if let Some((mut index, changes)) = self.edited {
            fresh = index.refresh(root, &changes);
            index.write(&self.tree.next_index())?;
        }
        if !fresh {
            let refresh = ["update-index", "-q", "--unmerged", "--ignore-submodules", "--refresh"];
            self.tree.git_on_next_index().args(refresh).holding(self.lock)?.text_if_yes()?;
        }
        if !conflicts.is_empty() {
            concurrent_edit::mark(&self.repo.objects, self.tree.git_on_next_index(), &conflicts)?;
        }
        failpoint::reach("switch.index")?;
        let index = self.tree.git_dir.join("index");
        files::rename(&self.tree.next_index(), &index).at("write", &index)?;
        Ok(self.overlaps)
    }
}

/// Lists the changed paths that clash with something staged, as the same path or as a file against a folder.
fn staged_overlaps(changes: &[Change], staged: &BTreeMap<RepoPath, Option<Entry>>) -> BTreeSet<RepoPath> {
    let added = |path: &RepoPath| staged.get(path).is_some_and(Option::is_some);
    let folders: BTreeSet<RepoPath> = staged.keys().filter(|path| added(path)).flat_map(RepoPath::parents).collect();
    let clashes = |change: &&Change| match staged.get(&change.path) {
        Some(entry) => *entry != change.new,
        None => {
            change.new.is_some()
                && (folders.contains(&change.path) || change.path.parents().any(|parent| added(&parent)))
        }
    };
    changes.iter().filter(clashes).map(|change| change.path.clone()).collect()
}
