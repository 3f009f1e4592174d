//! Chooses which files a snapshot holds, and stores them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Cause, Content, FileKind, Reach, SkipReason, Skipped, Snapshot, Subject};
use crate::config::SnapshotConfig;
use crate::git::{
    BlobWriter, DirtyState, Entry, Mode, Names, Objects, Oid, Repo, RepoPath, SnapshotOdb, Spelling, Worktree,
};
use crate::os::{self, failpoint, files};
use crate::project::{Project, SIDECARS};
use crate::util::error::Result;
use crate::util::time::Timestamp;
use crate::util::{notice, parallel};

const MB: u64 = 1 << 20;

const REBUILDABLE: &[&str] = &[
    "node_modules",
    "__pycache__",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".tox",
    ".gradle",
    ".next",
    ".nuxt",
    ".turbo",
    ".parcel-cache",
    ".svelte-kit",
    ".dart_tool",
    ".zig-cache",
];

/// What venv, virtualenv, uv and pip put at the top of a virtualenv.
const IN_VIRTUALENV: &[&str] = &[
    "bin",
    "Scripts",
    "lib",
    "Lib",
    "lib64",
    "include",
    "Include",
    "share",
    "etc",
    "man",
    "pyvenv.cfg",
    "CACHEDIR.TAG",
    ".gitignore",
    ".lock",
];

/// Tells whether a folder holds only dependencies or a cache.
pub fn is_rebuildable(folder: &Path) -> bool {
    let is_virtualenv = |folder: &Path| folder.join("pyvenv.cfg").exists();
    // Pip clones editable dependencies into `src`.
    let is_clone = |path: &Path| path.join(".git").exists();
    let is_standard = |path: &Path| {
        IN_VIRTUALENV.contains(&files::name_of(path).as_str())
            || path.ends_with("src") && files::list(path).is_ok_and(|all| all.iter().all(|inner| is_clone(inner)))
    };
    if REBUILDABLE.contains(&files::name_of(folder).as_str()) {
        true
    } else if is_virtualenv(folder) {
        files::list(folder).is_ok_and(|all| all.iter().all(|path| is_standard(path)))
    } else {
        folder.join("CACHEDIR.TAG").exists() || folder.parent().is_some_and(is_virtualenv) && is_standard(folder)
    }
}

struct Picked {
    path: RepoPath,
    file: PathBuf,
    sort: FileKind,
    mode: Mode,
    size: u64,
    private: bool,
}

/// The files chosen for a snapshot, before they are stored.
pub struct Capture<'a> {
    subject: &'a Subject,
    reach: Reach,
    limits: SnapshotConfig,
    sidecars: PathBuf,
    head: Option<Oid>,
    picked: Vec<Picked>,
    /// Paths that are no longer files.
    gone: Vec<RepoPath>,
    staged: Vec<(RepoPath, Entry)>,
    skipped: Vec<Skipped>,
}

impl<'a> Capture<'a> {
    /// Chooses which of the subject's files to save, and notes those that are left out.
    pub fn survey(project: &Project, subject: &'a Subject, cause: Cause, reach: Reach) -> Result<Self> {
        let mut capture = Self {
            subject,
            reach,
            limits: project.snapshot_config(),
            sidecars: project.sidecars(),
            head: subject.tree.as_ref().map(|tree| project.repo.head_commit(tree)).transpose()?.flatten(),
            picked: Vec::new(),
            gone: Vec::new(),
            staged: Vec::new(),
            skipped: Vec::new(),
        };
        if let Some(tree) = &subject.tree {
            // No fast path may vouch for a file that is about to be destroyed. Git itself is asked about each.
            let (listed, assumed_unchanged) = match (cause, &subject.threatened) {
                (Cause::Routine, _) => project.repo.fast_status(tree).everything(&[])?,
                (_, Some(files)) => project.repo.fast_status(tree).everything(files)?,
                _ => {
                    let (hidden, listed) = parallel::both(|| tree.assumed_unchanged(), || tree.dirty_and_ignored());
                    (listed?, hidden?)
                }
            };
            let mut stripped = match capture.head.filter(|_| !matches!(cause, Cause::Routine)) {
                Some(head) => project.repo.longer_than_committed(tree, head)?.into_iter().collect(),
                None => BTreeSet::new(),
            };
            stripped.extend(subject.also.iter().cloned());
            for dirty in listed {
                stripped.remove(&dirty.path);
                capture.staged.extend(dirty.staged_only.map(|entry| (dirty.path.clone(), entry)));
                capture.add_listed(dirty.path, dirty.state)?;
            }
            capture.drop_old_spellings(project.repo.spelling());
            for path in assumed_unchanged.into_iter().chain(stripped) {
                capture.add(path.on_disk(&tree.root), path, FileKind::Ignored);
            }
            if reach == Reach::Thorough {
                capture.add_submodules(&project.repo, tree, &RepoPath::default())?;
            }
        } else if subject.whole_folder {
            capture.add(subject.root.clone(), RepoPath::default(), FileKind::Work);
        }
        for folder in &subject.nested {
            let path = RepoPath::within(&subject.root, folder).unwrap_or_default();
            let in_cache =
                |skipped: &Skipped| skipped.reason == SkipReason::Rebuildable && path.is_under(&skipped.path);
            if capture.skipped.iter().any(in_cache) && !capture.picked.iter().any(|picked| picked.path.is_under(&path))
            {
                capture.add(folder.clone(), path, FileKind::Work);
            }
        }
        for folder in &subject.git_folders {
            let path = RepoPath::within(&subject.root, folder).unwrap_or_default();
            if !capture.skipped.iter().any(|skipped| path.is_under(&skipped.path))
                && !capture.picked.iter().any(|picked| picked.path.is_under(&path))
            {
                capture.add(folder.clone(), path, FileKind::Work);
            }
        }
        if let Some(entry) = &subject.entry {
            capture.staged.extend(project.repo.staged_without_files(entry)?);
        }
        for sidecar in &subject.sidecars {
            capture.add(sidecar.clone(), RepoPath::from(SIDECARS).join(files::name_of(sidecar)), FileKind::Sidecar);
        }
        capture.limit_ignored();
        Ok(capture)
    }

    /// Counts a file's old spelling as deleted. After `git mv Readme.md README.md` the old name may still lead to the
    /// file.
    fn drop_old_spellings(&mut self, spelling: Spelling) {
        if spelling.is_exact() {
            return;
        }
        let names = Names::new(spelling, self.picked.iter().map(|picked| &picked.path));
        let is_misspelt = |path: &RepoPath| spelling.is_misspelt(&self.subject.root, path);
        let is_old =
            |path: &RepoPath| names.aliases(path).into_iter().any(|twin| !is_misspelt(twin)) && is_misspelt(path);
        self.gone.extend(self.picked.extract_if(.., |picked| is_old(&picked.path)).map(|picked| picked.path));
    }

    /// Picks the files in submodules. Git lists neither a submodule's ignored files, nor files in the folder of one
    /// that is not checked out.
    fn add_submodules(&mut self, repo: &Repo, tree: &Worktree, prefix: &RepoPath) -> Result<()> {
        let Some(head) = repo.head_commit(tree)? else { return Ok(()) };
        for path in &repo.objects.submodules(repo.objects.tree_of(head)?, &RepoPath::default())? {
            let folder = path.on_disk(&tree.root);
            let outer = prefix.join(path);
            let is_folder = path.non_dir_ancestor(&tree.root)?.is_none()
                && files::stat(&folder)?.is_some_and(|found| found.is_dir());
            // One that has changes is picked whole.
            if !is_folder || self.picked.iter().any(|picked| picked.path.is_under(&outer)) {
                continue;
            }
            let Some(inner) = Worktree::at(&folder) else {
                self.add(folder, outer, FileKind::Work);
                continue;
            };
            for dirty in inner.dirty_as_nested(true)? {
                self.add_listed(outer.join(&dirty.path), dirty.state)?;
            }
            self.add_submodules(&Repo::open(&inner.git_dir, Some(&inner.root))?, &inner, &outer)?;
        }
        Ok(())
    }

    fn add_listed(&mut self, path: RepoPath, state: DirtyState) -> Result<()> {
        let file = path.on_disk(&self.subject.root);
        let tracked = matches!(state, DirtyState::Changed | DirtyState::Unmerged);
        if tracked {
            let behind_link = path.non_dir_ancestor(&self.subject.root)?.is_some();
            if behind_link || files::stat(&file)?.is_none_or(|found| found.is_dir() && !file.join(".git").exists()) {
                // A folder that took a file's place is listed by its own files.
                self.gone.push(path);
                return Ok(());
            }
        }
        let first = self.picked.len();
        let sort = if state == DirtyState::Ignored { FileKind::Ignored } else { FileKind::Work };
        // What lies behind a junction is not this tree's. The link itself is.
        if os::GIT_FOLLOWS_JUNCTIONS
            && let Some(link) = path.non_dir_ancestor(&self.subject.root)?
        {
            if !self.picked.iter().rev().any(|picked| picked.path == link) {
                self.add(link.on_disk(&self.subject.root), link, sort);
            }
            return Ok(());
        }
        if !self.add(file, path.clone(), sort) {
            self.picked.truncate(first);
            self.skipped.retain(|skipped| !skipped.path.is_under(&path));
            self.skipped.push(Skipped { path, reason: SkipReason::TooMany, sort });
        }
        Ok(())
    }

    /// Picks a file, or all that a folder holds. Returns false if an ignored folder was over its budget.
    fn add(&mut self, top: PathBuf, top_path: RepoPath, sort: FileKind) -> bool {
        // A sidecar is picked as a whole, and not for the ignored files that git lists in it.
        let is_in_sidecar = |file: &Path| sort == FileKind::Ignored && file.starts_with(&self.sidecars);
        if is_in_sidecar(&top) {
            return true;
        }
        let thorough = self.reach == Reach::Thorough;
        let (mut files_left, mut bytes_left): (u64, u64) =
            if thorough { (20_000, 1024 * MB) } else { (1_000, 32 * MB) };
        let limit: u64 = if sort == FileKind::Ignored && !thorough {
            self.limits.max_ignored_file_mb
        } else {
            self.limits.max_file_mb
        };
        let mut walk = walkdir::WalkDir::new(&top)
            .follow_root_links(false)
            .into_iter()
            .filter_entry(|found| !is_in_sidecar(found.path()));
        while let Some(found) = walk.next() {
            let file =
                found.as_ref().map_or_else(|error| error.path().unwrap_or(&top), |found| found.path()).to_owned();
            let path = top_path.join(RepoPath::within(&top, &file).unwrap_or_default());
            let mut skip = |reason: SkipReason| self.skipped.push(Skipped { path: path.clone(), reason, sort });
            let metadata = match files::optional(found.and_then(|found| found.metadata()).map_err(Into::into)) {
                Ok(Some(metadata)) => metadata,
                Ok(None) => continue,
                Err(_) => {
                    skip(SkipReason::Unreadable);
                    continue;
                }
            };
            match Mode::of(&metadata) {
                Some(Mode::Folder) => {
                    // A sandbox keeps a `.git` from being made by putting an empty one there.
                    let is_git_dir = file.ends_with(".git") && !files::list(&file).is_ok_and(|names| names.is_empty());
                    let nested = is_git_dir || sort == FileKind::Ignored && file.join(".git").exists();
                    let disposable =
                        (sort == FileKind::Ignored || file != top) && !(thorough && sort == FileKind::Sidecar);
                    let reason = (disposable && is_rebuildable(&file))
                        .then_some(SkipReason::Rebuildable)
                        .or((nested && !thorough).then_some(SkipReason::Repository));
                    if let Some(reason) = reason {
                        skip(reason);
                        walk.skip_current_dir();
                    }
                }
                // A `.git` file only points at a git folder, and must not come back without it.
                _ if file.ends_with(".git") => {}
                None => {}
                Some(_) if metadata.len() > limit.saturating_mul(MB) => skip(SkipReason::TooLarge),
                Some(mode) => {
                    if sort == FileKind::Ignored && file != top {
                        let Some(left) = files_left.checked_sub(1).zip(bytes_left.checked_sub(metadata.len())) else {
                            return false;
                        };
                        (files_left, bytes_left) = left;
                    }
                    self.picked.push(Picked {
                        path,
                        file,
                        sort,
                        mode,
                        size: metadata.len(),
                        private: os::is_private(&metadata),
                    });
                }
            }
        }
        true
    }

    /// Keeps loose ignored files, such as `*.o` all over a tree, within one shared budget. The smallest are kept first.
    fn limit_ignored(&mut self) {
        let mut bytes_left: u64 = if self.reach == Reach::Thorough { 2048 * MB } else { 64 * MB };
        self.picked.sort_by_key(|picked| picked.size);
        self.picked.retain(|picked| {
            let fits = picked.sort != FileKind::Ignored
                || bytes_left.checked_sub(picked.size).map(|left| bytes_left = left).is_some();
            if !fits {
                self.skipped.push(Skipped {
                    path: picked.path.clone(),
                    reason: SkipReason::TooMany,
                    sort: picked.sort,
                });
            }
            fits
        });
    }

    /// Stores all but the tree of `HEAD`, which only a snapshot that is kept needs.
    pub fn store(&self, project: &Project, odb: &SnapshotOdb, cause: Cause, note: &str) -> Result<Snapshot> {
        let (begun, all) = (AtomicUsize::new(0), self.picked.len());
        let describe = || format!("taking a snapshot: file {} of {all}", begun.load(Ordering::Relaxed));
        notice::showing(describe, || self.store_counting(project, odb, cause, note, &begun))
    }

    fn store_counting(
        &self,
        project: &Project,
        odb: &SnapshotOdb,
        cause: Cause,
        note: &str,
        begun: &AtomicUsize,
    ) -> Result<Snapshot> {
        let mut skipped = self.skipped.clone();
        let repo = &project.repo;
        let objects = &odb.objects;
        let tree = |entries: &BTreeMap<RepoPath, Entry>| {
            objects.edit(objects.empty_tree(), entries.iter().map(|(path, entry)| (path, Some(*entry))))
        };
        let base = self.head.map_or_else(|| tree(&BTreeMap::new()), |head| repo.objects.tree_of(head))?;

        let [mut work, mut ignored, mut sidecars, mut deleted, mut staged]: [BTreeMap<RepoPath, Entry>; 5] =
            Default::default();
        let (mut private, mut blobs) = (BTreeSet::new(), BlobWriter::new(odb));
        for picked in &self.picked {
            begun.fetch_add(1, Ordering::Relaxed);
            let path = picked.path.clone();
            let content: Vec<u8> = match Objects::raw_content(&picked.file, picked.mode) {
                Ok(content) => content,
                Err(_) => {
                    let remains = picked.file.symlink_metadata().is_ok();
                    skipped.extend(remains.then_some(Skipped {
                        path,
                        reason: SkipReason::Unreadable,
                        sort: picked.sort,
                    }));
                    continue;
                }
            };
            failpoint::reach("snapshot.read")?;
            let entry = Entry { mode: picked.mode, id: blobs.add(content)? };
            private.extend(picked.private.then(|| picked.path.clone()));
            match picked.sort {
                FileKind::Work => work.insert(path, entry),
                FileKind::Ignored => ignored.insert(path, entry),
                FileKind::Sidecar => sidecars.insert(path, entry),
            };
        }
        blobs.write()?;
        for path in self.gone.iter().cloned() {
            deleted.extend(
                repo.objects.entry(base, &path)?.filter(|entry| entry.mode != Mode::Folder).map(|entry| (path, entry)),
            );
        }
        for (path, entry) in self.staged.iter().filter(|(_, entry)| entry.mode != Mode::Submodule).cloned() {
            if repo.objects.is_whole(entry.id) {
                odb.import(repo, entry.id)?;
                staged.insert(path, entry);
            } else {
                skipped.push(Skipped { path, reason: SkipReason::Damaged, sort: FileKind::Work });
            }
        }
        Ok(Snapshot {
            id: String::new(),
            time: Timestamp::now(),
            tree: self.subject.root.clone(),
            tab: self.subject.tab.clone(),
            cause,
            note: note.to_owned(),
            head: self.head,
            files: work.len() + ignored.len() + sidecars.len(),
            content: Content {
                base,
                work: tree(&work)?,
                ignored: tree(&ignored)?,
                sidecars: tree(&sidecars)?,
                deleted: tree(&deleted)?,
                staged: tree(&staged)?,
                private,
            },
            skipped,
            is_result: false,
            is_of_folder: false,
            is_dispensable: false,
        })
    }
}
