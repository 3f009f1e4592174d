//! Takes an operation's changes out of the files, and keeps what has been written since.
//!
//! Each file is a three-way merge: its base is the version that the operation left, one side is the version from before
//! the operation, and the other is the file as it is now.

mod index;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::change::{FileEffect, SavedFiles};
use super::store::{self, SnapshotStore};
use super::watch::Watch;
use super::{FileKind, Snapshot};
use crate::git::{self, Entry, Mode, Objects, Oid, RepoPath, Worktree};
use crate::os::{self, files};
use crate::project::{Project, SIDECARS};
use crate::store::name::TabId;
use crate::tab::Tab;
use crate::util::error::{AtPath, Error, Kind, Result};
use crate::util::text;

/// One version of a file.
#[derive(Clone, PartialEq)]
enum FileVersion {
    Absent,
    /// A blob of the repository, which goes through git's filters.
    Committed(Entry),
    /// A blob of a snapshot, which holds the exact bytes.
    Saved(Entry),
    Merged(Mode, Vec<u8>),
}

impl From<Option<Entry>> for FileVersion {
    fn from(entry: Option<Entry>) -> Self {
        entry
            .filter(|entry| !matches!(entry.mode, Mode::Folder | Mode::Submodule))
            .map_or(Self::Absent, Self::Committed)
    }
}

/// What a snapshot says of the files that differed from `HEAD`.
#[derive(Default)]
struct Uncommitted {
    files: BTreeMap<RepoPath, (FileKind, FileVersion)>,
    staged: BTreeMap<RepoPath, Entry>,
    skipped: Vec<RepoPath>,
    private: BTreeSet<RepoPath>,
}

impl Uncommitted {
    fn of(project: &Project, snapshots: &mut SnapshotStore, id: &str, except: &[RepoPath]) -> Result<Self> {
        let snapshot = store::find(project, id)?;
        snapshots.require_whole(&snapshot)?;
        let content = snapshot.content;
        let except: BTreeSet<&RepoPath> = except.iter().collect();
        let listed = |tree: Oid| {
            let all = snapshots.odb.objects.files(tree, &RepoPath::default())?;
            Ok::<_, Error>(all.into_iter().filter(|(path, _)| !except.contains(path)))
        };
        let mut files: BTreeMap<_, _> =
            listed(content.deleted)?.map(|(path, _)| (path, (FileKind::Work, FileVersion::Absent))).collect();
        for (tree, kind) in [
            (content.ignored, FileKind::Ignored),
            (content.work, FileKind::Work),
            (content.sidecars, FileKind::Sidecar),
        ] {
            files.extend(listed(tree)?.map(|(path, entry)| (path, (kind, FileVersion::Saved(entry)))));
        }
        let skipped = snapshot.skipped.into_iter().map(|skipped| skipped.path).collect();
        Ok(Self { files, staged: listed(content.staged)?.collect(), skipped, private: content.private })
    }

    fn version(&self, path: &RepoPath) -> Option<FileVersion> {
        self.files.get(path).map(|(_, version)| version.clone())
    }
}

/// The operation whose changes are to be taken out.
pub struct FileChange<'a> {
    /// This is `None` for a tab that has only a sidecar.
    pub tree: Option<&'a Worktree>,
    /// The committed trees before and after the operation.
    pub committed: [Oid; 2],
    pub effect: &'a FileEffect,
    pub saved: Option<&'a SavedFiles>,
    /// The tab that the operation came from. Other live tabs only get deleted sidecar files back.
    pub actor: Option<&'a TabId>,
}

/// The files and index entries to write. Nothing has been changed yet.
pub struct FilePlan<'a> {
    project: &'a Project,
    tree: Option<&'a Worktree>,
    snapshots: SnapshotStore<'a>,
    writes: BTreeMap<RepoPath, (PathBuf, FileVersion)>,
    /// The versions that were in the index alone. `None` takes one out again.
    staged: BTreeMap<RepoPath, Option<Entry>>,
    private: BTreeSet<RepoPath>,
    watch: Watch,
    /// Untracked and ignored files that have been written since. They stay as they are.
    pub kept: Vec<RepoPath>,
}

impl<'a> FilePlan<'a> {
    /// Works out the plan. It fails with [`Kind::Conflict`] where later edits are in the way.
    pub fn new(project: &'a Project, change: &FileChange<'a>) -> Result<Self> {
        let mut snapshots = SnapshotStore::open(project)?;
        let saved = change.saved.map(|saved| Uncommitted::of(project, &mut snapshots, &saved.id, &saved.except));
        let before = saved.transpose()?.unwrap_or_default();
        let after = match change.effect {
            FileEffect::Compared(id) | FileEffect::DraftsMerged(id) => {
                Uncommitted::of(project, &mut snapshots, id, &[])?
            }
            _ => Uncommitted::default(),
        };
        let mut plan = Self {
            project,
            tree: change.tree,
            snapshots,
            writes: BTreeMap::new(),
            staged: BTreeMap::new(),
            private: before.private.clone(),
            watch: Watch::start([])?,
            kept: Vec::new(),
        };
        let changed = plan.changed_files(change, &before, &after)?;
        plan.watch = Watch::start(changed.iter().map(|file| plan.on_disk(&file.path, file.kind)))?;
        let mut conflicts = plan.merge(changed)?;
        conflicts.extend(plan.blocked()?);
        if !conflicts.is_empty() {
            let error = Error::new(Kind::Conflict, format!("later changes conflict in {}", text::some_of(&conflicts)));
            let by_hand = |saved: &SavedFiles| {
                format!("to merge them by hand, get the old files: tabs snapshot restore {} --to DIR", saved.id)
            };
            let hint =
                change.saved.map_or("set those changes aside with `tabs park`, and try again".to_owned(), by_hand);
            return Err(error.hint(hint).fact("paths", conflicts));
        }
        plan.plan_index(change, &before, &after)?;
        Ok(plan)
    }

    /// Lists the paths that it writes, removes or stages.
    pub fn paths(&self) -> BTreeSet<RepoPath> {
        self.writes.keys().chain(self.staged.keys()).cloned().collect()
    }

    fn on_disk(&self, path: &RepoPath, kind: FileKind) -> PathBuf {
        let tree = self.tree.filter(|_| kind != FileKind::Sidecar);
        path.on_disk(&tree.unwrap_or(&self.project.shared).root)
    }

    /// Lists each file that the operation changed, with its versions before and after.
    fn changed_files(
        &self,
        change: &FileChange,
        before: &Uncommitted,
        after: &Uncommitted,
    ) -> Result<Vec<ChangedFile>> {
        let objects = &self.project.repo.objects;
        let [old, new] = change.committed;
        let mut paths: BTreeSet<RepoPath> = before.files.keys().chain(after.files.keys()).cloned().collect();
        let source = if let FileEffect::Discarded(discarded) = change.effect { discarded.source } else { None };
        for other in [new].into_iter().chain(source) {
            paths.extend(objects.diff(old, other)?.into_iter().map(|change| change.path));
        }
        let moved = self.moved_files(change, before)?;
        paths.extend(moved.keys().cloned());
        let mut others = Tab::all(self.project)?;
        others.retain(|tab| Some(&tab.id) != change.actor && !tab.liveness().is_dead());
        others.retain(|_| self.tree == Some(&self.project.shared));
        let is_others =
            |path: &RepoPath| others.iter().any(|tab| path.is_under(&RepoPath::from(SIDECARS).join(tab.id.as_str())));

        let mut changed = Vec::new();
        for path in paths {
            let kind = before.files.get(&path).or(after.files.get(&path)).map_or(FileKind::Work, |(kind, _)| *kind);
            let committed = |tree: Oid| match kind {
                FileKind::Sidecar => Ok(FileVersion::Absent),
                _ => objects.entry(tree, &path).map(FileVersion::from),
            };
            let (old, new) = (committed(old)?, committed(new)?);
            let is_tracked = old != FileVersion::Absent || new != FileVersion::Absent;
            let had = before.version(&path).unwrap_or(old.clone());
            let [was, became] = match change.effect {
                FileEffect::Untouched => continue,
                FileEffect::Moved(_) => [had.clone(), moved.get(&path).cloned().unwrap_or(had)],
                FileEffect::Compared(_) => [had, after.version(&path).unwrap_or(new)],
                FileEffect::DraftsMerged(_) if kind == FileKind::Sidecar => [had, after.version(&path).unwrap_or(new)],
                FileEffect::Discarded(discarded) if discarded.reaches(&path) && discarded.tracked && is_tracked => {
                    [had, source.map_or(Ok(new), committed)?]
                }
                FileEffect::Discarded(discarded) if discarded.reaches(&path) && !is_tracked => match kind {
                    FileKind::Ignored if !discarded.ignored => continue,
                    FileKind::Sidecar if !discarded.sidecars => continue,
                    _ => [had, source.map_or(Ok(new), committed)?],
                },
                // A file that git did not track is overwritten by a commit that brings one of that name.
                _ if old == FileVersion::Absent && new != old => [had, new],
                _ => [old, new],
            };
            let is_unsaved = before.skipped.iter().chain(&after.skipped).any(|skipped| path.is_under(skipped));
            // `tabs` itself keeps the list of steps up to date.
            let is_exempt = kind == FileKind::Sidecar
                && (path.as_path().ends_with("step-claims.json") || is_others(&path) && became != FileVersion::Absent);
            if was != became && !is_unsaved && !is_exempt {
                let is_guess = matches!(change.effect, FileEffect::Discarded(_)) && !is_tracked;
                changed.push(ChangedFile { path, kind, was, became, may_stay: is_guess || kind == FileKind::Ignored });
            }
        }
        Ok(changed)
    }

    /// Works out what each file became that a `git mv` moved away or put in place.
    fn moved_files(&self, change: &FileChange, before: &Uncommitted) -> Result<BTreeMap<RepoPath, FileVersion>> {
        let mut moved = BTreeMap::new();
        for [source, target] in change.effect.moves() {
            let committed = self.project.repo.objects.files(change.committed[0], source)?.into_iter();
            let mut versions: BTreeMap<RepoPath, FileVersion> =
                committed.map(|(path, entry)| (path, Some(entry).into())).collect();
            let uncommitted =
                before.files.iter().filter(|(path, (kind, _))| path.is_under(source) && *kind != FileKind::Sidecar);
            versions.extend(uncommitted.map(|(path, (_, version))| (path.clone(), version.clone())));
            for (path, version) in versions {
                moved.insert(path.moved(source, target), version);
                moved.insert(path, FileVersion::Absent);
            }
        }
        Ok(moved)
    }

    /// Decides what each file is to hold, and returns the paths that conflict.
    fn merge(&mut self, changed: Vec<ChangedFile>) -> Result<Vec<RepoPath>> {
        let repo = &self.project.repo;
        let (mut head, mut dirty) = (repo.objects.empty_tree(), BTreeSet::new());
        if let Some(tree) = self.tree.filter(|_| !changed.is_empty()) {
            head = repo.head_commit(tree)?.map_or(Ok(head), |commit| repo.objects.tree_of(commit))?;
            dirty.extend(tree.dirty()?.into_iter().map(|dirty| dirty.path).chain(tree.assumed_unchanged()?));
        }
        let mut conflicts = Vec::new();
        for ChangedFile { path, kind, was, became, may_stay } in changed {
            let file = self.on_disk(&path, kind);
            // Reading a committed version starts git for its filters, which a clean file does not need.
            let clean = FileVersion::from(repo.objects.entry(head, &path)?.filter(|_| !dirty.contains(&path)));
            let wanted = if clean == became && clean != FileVersion::Absent && matches!(was, FileVersion::Committed(_))
            {
                was
            } else {
                let now = self.read_disk(&path, &file)?;
                match merge_file(self.read(&path, &became)?, now.clone(), self.read(&path, &was)?) {
                    Some(merged) if merged == now => continue,
                    Some(merged) => {
                        merged.map_or(FileVersion::Absent, |(mode, bytes)| FileVersion::Merged(mode, bytes))
                    }
                    // A submodule's files are in no tree of this repository, so what they became is not known.
                    None if may_stay
                        && self.tree.map_or(Ok(false), |tree| repo.is_clean_in_submodule(tree, &path))? =>
                    {
                        was
                    }
                    None if may_stay => {
                        self.kept.push(path);
                        continue;
                    }
                    None => {
                        conflicts.push(path);
                        continue;
                    }
                }
            };
            self.writes.insert(path, (file, wanted));
        }
        Ok(conflicts)
    }

    /// Lists the files that cannot be written, as a file that stays has taken a folder's place, or the reverse.
    fn blocked(&self) -> Result<Vec<RepoPath>> {
        let removed = self.writes.values().filter(|(_, version)| *version == FileVersion::Absent);
        let removed: BTreeSet<&PathBuf> = removed.map(|(file, _)| file).collect();
        let mut blocked = Vec::new();
        for (path, (file, _)) in self.writes.iter().filter(|(_, (_, version))| *version != FileVersion::Absent) {
            let mut in_the_way = files::walk(file)?;
            in_the_way.retain(|inner| inner != file);
            in_the_way.extend(self.non_dir_ancestor(path, file)?);
            blocked.extend(in_the_way.iter().any(|other| !removed.contains(other)).then(|| path.clone()));
        }
        Ok(blocked)
    }

    /// Returns the file or link on the way to `file`. The folder of all sidecars may itself be a link.
    fn non_dir_ancestor(&self, path: &RepoPath, file: &std::path::Path) -> Result<Option<PathBuf>> {
        let sidecars = self.project.sidecars();
        let (root, below) = match (RepoPath::within(&sidecars, file), self.tree) {
            (Some(below), _) => (&sidecars, below),
            (None, tree) => (&tree.unwrap_or(&self.project.shared).root, path.clone()),
        };
        Ok(below.non_dir_ancestor(root)?.map(|ancestor| ancestor.on_disk(root)))
    }

    fn read(&self, path: &RepoPath, version: &FileVersion) -> Result<FileContent> {
        let tree = self.tree.unwrap_or(&self.project.shared);
        Ok(match version {
            FileVersion::Absent => None,
            FileVersion::Committed(entry) => Some((entry.mode, self.project.repo.checked_out(tree, path, *entry)?)),
            FileVersion::Saved(entry) => Some((entry.mode, self.snapshots.odb.objects.blob(entry.id)?)),
            FileVersion::Merged(mode, bytes) => Some((*mode, bytes.clone())),
        })
    }

    fn read_disk(&self, path: &RepoPath, file: &std::path::Path) -> Result<FileContent> {
        // A name in other letter case, or one behind a link, leads to another file.
        let is_misspelt = self.tree.is_some_and(|tree| self.project.repo.spelling().is_misspelt(&tree.root, path));
        if is_misspelt || self.non_dir_ancestor(path, file)?.is_some() {
            return Ok(None);
        }
        let mode = files::stat(file)?.as_ref().and_then(Mode::of).filter(|mode| *mode != Mode::Folder);
        mode.map(|mode| Ok((mode, Objects::raw_content(file, mode)?))).transpose()
    }

    /// Writes the files. `saved` is the snapshot of the present ones, which was taken after the plan was made.
    pub fn write_files(&self, saved: &Snapshot) -> Result<()> {
        let is_replaced = |unsaved: &RepoPath| {
            self.writes.iter().any(|(path, (file, _))| path.is_under(unsaved) && file.symlink_metadata().is_ok())
        };
        if let Some(unsaved) = saved.skipped.iter().find(|skipped| is_replaced(&skipped.path)) {
            return Err(Error::refused(format!("this would replace {unsaved}, which no snapshot holds"))
                .hint("move it away, and try again"));
        }
        self.watch.require_unchanged()?;
        let (removed, written): (Vec<_>, Vec<_>) =
            self.writes.iter().partition(|(_, (_, it))| *it == FileVersion::Absent);
        for (_, (file, _)) in removed {
            files::remove(file)?;
            if let Some((tree, folder)) =
                self.tree.zip(file.parent()).filter(|_| !file.starts_with(self.project.sidecars()))
            {
                files::prune_empty(folder, &tree.root);
            }
        }
        for (path, (file, version)) in written {
            let Some((mode, bytes)) = self.read(path, version)? else { continue };
            if files::stat(file)?.is_some_and(|found| found.is_dir()) {
                // Only empty folders are left in it.
                files::remove(file)?;
            }
            git::put_file(file, mode, &bytes)?;
            if self.private.contains(path) && mode != Mode::Link {
                os::make_private(file).at("protect", file)?;
            }
        }
        Ok(())
    }
}

struct ChangedFile {
    path: RepoPath,
    kind: FileKind,
    was: FileVersion,
    became: FileVersion,
    /// Whether a later write makes the file stay as it is, where it would otherwise be a conflict.
    may_stay: bool,
}

/// A file's mode and bytes, or `None` where there is no file.
type FileContent = Option<(Mode, Vec<u8>)>;

/// Merges the mode and the bytes, or returns `None` on a conflict.
fn merge_file(base: FileContent, ours: FileContent, theirs: FileContent) -> Option<FileContent> {
    let [base_mode, our_mode, their_mode] = [&base, &ours, &theirs].map(|side| side.as_ref().map(|(mode, _)| *mode));
    let mode = if our_mode == base_mode { their_mode } else { our_mode };
    let [base, ours, theirs] = [base, ours, theirs].map(|side| side.map(|(_, bytes)| bytes));
    Some(git::merge_versions(&base, ours, theirs)?.and_then(|bytes| Some((mode.or(our_mode).or(their_mode)?, bytes))))
}
