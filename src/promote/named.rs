//! Turns `promote PATH...` into one commit, merging each file against the version it started from.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::receipt::Receipt;
use super::{CommitMessage, Offer, author};
use crate::git::{self, DirtyState, Entry, Mode, Names, Objects, Oid, RepoPath, Spelling, Worktree};
use crate::merge::newest::Written;
use crate::merge::{self, Method, Resolution};
use crate::os::{self, Stamp, files};
use crate::project::Project;
use crate::tab::Tab;
use crate::util::error::{Error, Kind, Result};
use crate::util::text;

/// A path or `SRC:DEST`, as it was typed.
pub type Argument = OsString;

/// One file to land.
struct NamedFile {
    new: Option<Entry>,
    /// What the destination held when this file was begun. `None` where that is not known.
    base: Option<Option<Entry>>,
    /// When it was written, unless it is an unedited copy of what has landed.
    written: Option<Written>,
}

/// Collects the files that the arguments name.
struct Collector<'a> {
    project: &'a Project,
    tab: Option<&'a Tab>,
    all: Vec<Tab>,
    tip: Oid,
    spelling: Spelling,
    items: BTreeMap<RepoPath, NamedFile>,
    receipt: Receipt,
}

/// Builds the offer for named files: one commit on `tip` that merges each of them in.
pub(super) fn offer(
    project: &Project,
    tab: Option<&Tab>,
    tip: Oid,
    arguments: &[Argument],
    message: &CommitMessage,
    overwrite: bool,
) -> Result<Offer> {
    tab.map_or(Ok(()), |tab| super::draft::revive_bases(project, tab))?;
    let mut collector = Collector {
        project,
        tab,
        all: Tab::all(project)?,
        tip,
        spelling: project.repo.spelling(),
        items: BTreeMap::new(),
        receipt: Receipt::new(tab),
    };
    arguments.iter().try_for_each(|argument| collector.add(argument))?;
    let Collector { items, receipt, .. } = collector;
    project.repo.require_trackable(items.iter().filter_map(|(path, item)| Some((path, item.new?.mode))))?;
    let objects = &project.repo.objects;
    let ours = objects.tree_of(tip)?;

    let mut bases = BTreeMap::new();
    let (mut unknown_base, mut resolved) = (Vec::new(), Vec::new());
    for (path, item) in &items {
        require_room(objects, ours, path, &items)?;
        let current = objects.entry(ours, path)?.filter(|entry| entry.mode != Mode::Folder);
        let file = merge::File::in_tree(project, path);
        if let (Some(new), Some(written), true) = (item.new, &item.written, file.goes_by_time()) {
            let written = if overwrite { Written::now(written.tab.as_ref()) } else { written.clone() };
            let landed = current.filter(|current| *current != new).map(|it| file.written(&[it.id])).transpose()?;
            if let Some(later) = landed.iter().flatten().find(|landed| landed.time > written.time && !overwrite) {
                return Err(later.refusal(path));
            }
            file.note(new.id, written)?;
            if landed.is_some() && item.base != Some(current) && !overwrite {
                resolved.push(Resolution { path: path.clone(), strategy: Method::Newest, superseded_by: None });
            }
            continue;
        }
        match item.base.filter(|base| base.is_none_or(|base| base.mode == Mode::Submodule || objects.has(base.id))) {
            _ if overwrite || current == item.new => {}
            Some(base) => drop(bases.insert(path, base)),
            None => unknown_base.extend(current.map(|_| path)),
        }
    }
    if !unknown_base.is_empty() {
        return Err(super::draft::has_unknown_base(&unknown_base));
    }
    let theirs = objects.edit(ours, items.iter().map(|(path, item)| (path, item.new)))?;
    let merged = super::replay::merge_trees(project, objects.edit(ours, bases)?, ours, theirs)?;
    if !merged.conflicts.is_empty() {
        return Err(super::conflict(project, &merged.conflicts, receipt.way_out_of_conflict()));
    }
    let new_files = tab.is_some_and(|tab| !receipt.is_known_to(tab));
    resolved.extend(merged.resolved);
    Ok(Offer { tip: author::commit(project, tab, tip, merged.tree, message, None)?, receipt, new_files, resolved })
}

/// Refuses a file that would take the place of a folder, or a folder that of a file.
fn require_room(objects: &Objects, tree: Oid, path: &RepoPath, items: &BTreeMap<RepoPath, NamedFile>) -> Result<()> {
    let leaves = |path: &RepoPath| items.get(path).is_some_and(|item| item.new.is_none());
    let mut displaced: Vec<RepoPath> = objects.files(tree, path)?.into_keys().filter(|below| below != path).collect();
    for parent in path.parents() {
        displaced.extend(objects.entry(tree, &parent)?.filter(|entry| entry.mode != Mode::Folder).map(|_| parent));
    }
    displaced.retain(|path| !leaves(path));
    if displaced.is_empty() {
        return Ok(());
    }
    Err(Error::refused(format!("{path} would take the place of {}", text::some_of(&displaced)))
        .hint("name the full destination, as in SRC:folder/file"))
}

/// Tells whether a sandbox has mounted the null device over this path.
fn is_hidden(file: &Path) -> bool {
    file.symlink_metadata().is_ok_and(|found| os::is_device(&found))
}

impl Collector<'_> {
    fn add(&mut self, argument: &OsStr) -> Result<()> {
        let exists = |path: &Path| path.symlink_metadata().is_ok();
        let whole = os::path_bytes(argument.as_ref());
        let read = |part: &[u8]| git::path_argument(os::path_from_bytes(part).as_os_str());
        let (name, destination) = match whole.iter().rposition(|byte| *byte == b':') {
            Some(colon) if !exists(&self.locate(&read(whole))) && !self.is_committed(&read(whole))? => {
                (read(&whole[..colon]), Some(read(&whole[colon + 1..])))
            }
            _ => (read(whole), None),
        };
        let source = self.locate(&name);
        if let Some(other) = self
            .all
            .iter()
            .find(|other| other.holds(self.project, &source) && Some(&other.id) != self.tab.map(|tab| &tab.id))
        {
            return Err(Error::refused(format!("{} belongs to {}", source.display(), other.describe()))
                .hint("a tab lands only its own files"));
        }
        let sidecar = self.tab.map(|tab| tab.sidecar(self.project)).filter(|sidecar| source.starts_with(&sidecar.root));
        let before = self.items.len();
        let draft = sidecar.as_ref().and_then(|sidecar| RepoPath::within(&sidecar.drafts(), &source));
        match (
            destination.map(|given| self.destination(&given, &source)).transpose()?.or(draft),
            self.tree_holding(&source),
        ) {
            (Some(destination), _) => self.add_loose(&source, &destination)?,
            (None, Some((tree, path))) if sidecar.is_none() => self.add_from_tree(&tree, &path)?,
            (None, _) => {
                return Err(Error::usage(format!("{} has no place in the repository", source.display())).hint(
                    format!(
                        "say where it lands: {}",
                        text::quote(&format!("{}:DEST", git::path_text(os::path_bytes(&name))))
                    ),
                ));
            }
        }
        if self.items.len() == before && !exists(&source) {
            return Err(Error::new(Kind::NotFound, format!("{} does not exist", source.display()))
                .hint("paths count from the current folder"));
        }
        Ok(())
    }

    /// Tells whether the shared branch has this path, so that it names a deleted file and no `SRC:DEST`.
    fn is_committed(&self, name: &Path) -> Result<bool> {
        let objects = &self.project.repo.objects;
        let Some((_, path)) = self.tree_holding(&self.locate(name)) else { return Ok(false) };
        Ok(objects.entry(objects.tree_of(self.tip)?, &path)?.is_some())
    }

    /// Finds a named file from the current folder, or else from the sidecar. A draft stands in for its shared file.
    fn locate(&self, name: &Path) -> PathBuf {
        let resolve = |path: &Path| self.spelling.on_disk(&files::resolve_parent(path));
        let given = resolve(&self.project.folder.join(name));
        let Some(sidecar) = self.tab.map(|tab| tab.sidecar(self.project)) else { return given };
        let draft = RepoPath::within(&self.project.shared.root, &given)
            .map(|path| path.on_disk(&sidecar.drafts()))
            .filter(|draft| draft.is_file());
        let candidates = draft.into_iter().chain([given.clone(), sidecar.root.join(name), sidecar.drafts().join(name)]);
        candidates.map(|path| resolve(&path)).find(|path| path.symlink_metadata().is_ok()).unwrap_or(given)
    }

    fn destination(&self, given: &Path, source: &Path) -> Result<RepoPath> {
        let bytes = os::path_bytes(given);
        let name = source.file_name().filter(|_| (bytes.ends_with(b"/") || bytes == b".") && !source.is_dir());
        let parts = bytes.split(|byte| *byte == b'/').filter(|part| *part != b".");
        let parts = parts.chain(name.map(|name| os::path_bytes(name.as_ref())));
        let path = parts.fold(RepoPath::default(), |path, part| path.join(part));
        if bytes.starts_with(b"/") || !path.is_trackable() {
            let text = git::path_text(bytes);
            return Err(Error::usage(format!("{text:?} is not a path inside the repository"))
                .hint("give DEST from the repository's top, as in docs/notes.md"));
        }
        Ok(path)
    }

    fn tree_holding(&self, source: &Path) -> Option<(Worktree, RepoPath)> {
        let trees = self
            .tab
            .and_then(|tab| tab.tree(self.project))
            .into_iter()
            .chain([self.project.repo.here.clone(), self.project.shared.clone()]);
        trees.into_iter().find_map(|tree| RepoPath::within(&tree.root, source).map(|path| (tree, path)))
    }

    /// Adds a draft, or any file or folder that was given a destination.
    fn add_loose(&mut self, source: &Path, destination: &RepoPath) -> Result<()> {
        let shared = &self.project.shared;
        let mut found: BTreeMap<RepoPath, PathBuf> = files::walk(source)?
            .into_iter()
            .filter(|file| !is_hidden(file))
            .map(|file| (destination.join(RepoPath::within(source, &file).unwrap_or_default()), file))
            .collect();
        if source.is_dir() && !source.is_symlink() {
            // As with `git add FOLDER`, editors' and systems' litter stays out.
            shared.ignored_among(found.keys())?.iter().for_each(|path| drop(found.remove(path)));
        }
        // The branch's spelling counts, as a second one could not be checked out beside it.
        let objects = &self.project.repo.objects;
        let names = Names::in_tree(self.spelling, objects, objects.tree_of(self.tip)?, found.keys())?;
        let drafted = Names::new(self.spelling, self.tab.iter().flat_map(|tab| tab.drafted.keys()));
        for (path, file) in found {
            let path = names.respell(&path);
            // Where there is a draft, the remembered version is that draft's start and no other file's.
            let draft = self.tab.map(|tab| path.on_disk(&tab.sidecar(self.project).drafts()));
            let is_draft = draft.as_ref().is_some_and(|draft| self.spelling.on_disk(draft) == file);
            let is_rival = !is_draft && draft.is_some_and(|draft| draft.symlink_metadata().is_ok());
            let base = self.tab.and_then(|tab| tab.drafted.get(&drafted.respell(&path))).copied().filter(|_| !is_rival);
            let new = self.project.repo.entry_for(shared, &file, &path, base.flatten())?;
            super::draft::require_resolved(self.project, &file, new, base.flatten())?;
            self.receipt.drafted.extend((!is_rival).then(|| (path.clone(), new)));
            let written = (!is_draft || base != Some(new)).then(|| Written::of_file(&file, self.receipt.tab.as_ref()));
            self.insert(path, NamedFile { new, base, written })?;
        }
        Ok(())
    }

    fn add_from_tree(&mut self, tree: &Worktree, top: &RepoPath) -> Result<()> {
        // Halfway through a rebase or merge, files hold conflict markers and lack later commits.
        super::require_at_rest(tree)?;
        let repo = &self.project.repo;
        let objects = &self.project.repo.objects;
        let head = repo.head_commit(tree)?.unwrap_or(self.tip);
        let tab = self.tab.filter(|tab| tab.worktree.as_ref() == Some(&tree.root));
        let fork =
            tab.map_or_else(|| objects.merge_base(head, self.tip), |tab| tab.fork_point(self.project, head, self.tip))?;
        let head_tree = objects.tree_of(head)?;
        let fork_tree = fork.map_or(Ok(objects.empty_tree()), |fork| objects.tree_of(fork))?;

        // Where spellings are confused, the index says which one a file goes by, as it does for `git add`.
        let tracked = match self.spelling.is_exact() {
            true => BTreeSet::new(),
            false => tree.tracked(&RepoPath::default())?.into_iter().collect(),
        };
        let names = Names::new(self.spelling, &tracked);
        let respell = |path: RepoPath| {
            let known = names.respell(&path);
            let stamp =
                |path: &RepoPath| path.on_disk(&tree.root).symlink_metadata().ok().map(|found| Stamp::of(&found));
            // The settings may say more than the file system does.
            if known == path || stamp(&known) != stamp(&path) { path } else { known }
        };
        let is_file = files::stat(&top.on_disk(&tree.root))?.is_some_and(|found| !found.is_dir());
        let mut paths: BTreeSet<RepoPath> = is_file.then(|| respell(top.clone())).into_iter().collect();
        if !is_file || !self.spelling.is_exact() {
            let committed = objects.diff(fork_tree, head_tree)?.into_iter().map(|change| change.path);
            let earlier = tab.into_iter().flat_map(|tab| tab.promoted.keys().cloned());
            let dirty = tree.dirty()?.into_iter();
            let dirty =
                dirty.map(|dirty| if dirty.state == DirtyState::Untracked { respell(dirty.path) } else { dirty.path });
            let top = self.spelling.key(top);
            paths.extend(committed.chain(earlier).chain(dirty).filter(|path| self.spelling.key(path).is_under(&top)));
        }
        let assumed_unchanged: BTreeSet<RepoPath> = tree.assumed_unchanged()?.into_iter().collect();
        let blobs = repo.clean_blobs(tree, &paths)?;
        for path in paths {
            let mut base = objects.entry(fork_tree, &path)?.filter(|entry| entry.mode != Mode::Folder);
            if let Some(earlier) = tab.and_then(|tab| tab.promoted.get(&path))
                && !objects.is_ancestor(earlier.commit, head)?
            {
                base = earlier.entry;
            }
            let file = path.on_disk(&tree.root);
            let committed = objects.entry(head_tree, &path)?.filter(|entry| entry.mode != Mode::Folder);
            let new = match path.non_dir_ancestor(&tree.root)? {
                Some(_) => None,
                // It has been renamed, and the file that answers to it is the new one.
                None if !tracked.contains(&path) && names.aliases(&path).contains(&&respell(path.clone())) => None,
                // Outside a sparse checkout, a missing file is no deletion.
                None if assumed_unchanged.contains(&path) && files::stat(&file)?.is_none() => committed,
                // Nor is one that a sandbox hides.
                None if is_hidden(&file) => committed,
                None => repo.entry_among(&blobs, tree, (&file, &path), committed.or(base))?,
            };
            self.receipt.promoted.extend(tab.map(|_| (path.clone(), new)));
            let written = (new != base).then(|| Written::of_file(&file, self.receipt.tab.as_ref()));
            self.insert(path, NamedFile { new, base: Some(base), written })?;
        }
        Ok(())
    }

    fn insert(&mut self, path: RepoPath, item: NamedFile) -> Result<()> {
        if item.new.is_some() && !path.is_trackable() {
            return Err(Error::usage(format!("git cannot track {path:?}", path = path.to_string()))
                .hint("leave it out, or give it another destination"));
        }
        if self.items.get(&path).is_some_and(|other| other.new != item.new) {
            return Err(Error::usage(format!("two different files would land as {path}")).hint("name only one of them"));
        }
        self.items.insert(path, item);
        Ok(())
    }
}
