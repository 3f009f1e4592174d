//! Reads, writes and compares blobs and trees.

use std::collections::BTreeMap;
use std::fs::{File, Metadata};
use std::path::Path;

use gix::objs::FindExt;
use gix::objs::tree::{Editor, EntryKind, EntryRef};
use serde::{Deserialize, Serialize};

use super::loose::despite_gc;
use super::promisor::Fetching;
use super::{Oid, RepoPath};
use crate::os;
use crate::util::error::{AtPath, Result};

/// This is the kind of an entry in a tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    File,
    Executable,
    Link,
    Submodule,
    Folder,
}

impl Mode {
    /// Returns the mode of a file on disk, or `None` for a socket, a pipe or a device.
    pub fn of(metadata: &Metadata) -> Option<Self> {
        match metadata.file_type() {
            kind if kind.is_symlink() => Some(Self::Link),
            kind if kind.is_dir() => Some(Self::Folder),
            _ if os::is_executable(metadata) => Some(Self::Executable),
            kind => kind.is_file().then_some(Self::File),
        }
    }

    /// Tells whether it is a plain file, executable or not.
    pub fn is_regular(self) -> bool {
        matches!(self, Self::File | Self::Executable)
    }

    /// Reads a mode as git prints it. It returns `None` for a folder, and for the zeros that mean no entry.
    pub(super) fn from_octal(text: &[u8]) -> Option<Self> {
        match text {
            b"100644" => Some(Self::File),
            b"100755" => Some(Self::Executable),
            b"120000" => Some(Self::Link),
            b"160000" => Some(Self::Submodule),
            _ => None,
        }
    }

    /// Returns the mode as git prints it.
    pub(super) fn octal(self) -> String {
        self.kind().as_octal_str().to_string()
    }

    fn from_kind(kind: EntryKind) -> Self {
        match kind {
            EntryKind::Blob => Self::File,
            EntryKind::BlobExecutable => Self::Executable,
            EntryKind::Link => Self::Link,
            EntryKind::Commit => Self::Submodule,
            EntryKind::Tree => Self::Folder,
        }
    }

    fn kind(self) -> EntryKind {
        match self {
            Self::File => EntryKind::Blob,
            Self::Executable => EntryKind::BlobExecutable,
            Self::Link => EntryKind::Link,
            Self::Submodule => EntryKind::Commit,
            Self::Folder => EntryKind::Tree,
        }
    }
}

/// This is what a tree or an index has at one path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub mode: Mode,
    pub id: Oid,
}

impl From<&EntryRef<'_>> for Entry {
    fn from(entry: &EntryRef<'_>) -> Self {
        Self { mode: Mode::from_kind(entry.mode.kind()), id: Oid(entry.oid.into()) }
    }
}

impl Entry {
    /// Returns the id of its tree, if it is a folder.
    pub(super) fn folder(self) -> Option<Oid> {
        (self.mode == Mode::Folder).then_some(self.id)
    }
}

/// This is one path that differs between two trees. Neither side is a folder.
#[derive(Clone, Debug)]
pub struct Change {
    pub path: RepoPath,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
}

/// This is an object store.
#[derive(Clone)]
pub struct Objects(pub(super) gix::Repository);

impl Objects {
    /// Tells whether the store has an object. It fetches nothing.
    pub fn has(&self, id: Oid) -> bool {
        self.0.has_object(id.0)
    }

    /// Reads a blob, and fetches it first if a partial clone lacks it.
    pub fn blob(&self, id: Oid) -> Result<Vec<u8>> {
        let mut bytes: Vec<u8> = Vec::new();
        Fetching(self).find_blob(&id.0, &mut bytes)?;
        Ok(bytes)
    }

    /// Writes a blob, unless the store has it already.
    pub fn write_blob(&self, bytes: &[u8]) -> Result<Oid> {
        Ok(Oid(despite_gc(|| self.0.write_blob(bytes))?.detach()))
    }

    /// Returns the id that these bytes would have as a blob.
    pub fn hash(&self, bytes: &[u8]) -> Result<Oid> {
        Ok(Oid(gix::objs::compute_hash(self.0.object_hash(), gix::objs::Kind::Blob, bytes)?))
    }

    /// Returns the id that a file of any size would have as a blob, with no filter applied.
    pub fn hash_file(&self, path: &Path) -> Result<Oid> {
        let mut file = File::open(path).at("read", path)?;
        let size = file.metadata().at("read", path)?.len();
        let (format, kind) = (self.0.object_hash(), gix::objs::Kind::Blob);
        let progress = &mut gix::progress::Discard;
        Ok(Oid(gix::objs::compute_stream_hash(format, kind, &mut file, size, progress, &false.into())?))
    }

    /// Returns a file's bytes or a link's target, with no filter applied.
    pub fn raw_content(path: &Path, mode: Mode) -> Result<Vec<u8>> {
        match mode {
            Mode::Link => std::fs::read_link(path).map(|target| os::path_bytes(&os::slashed(&target)).to_vec()),
            _ => std::fs::read(path),
        }
        .at("read", path)
    }

    /// Returns the id of the tree with no entries.
    pub fn empty_tree(&self) -> Oid {
        Oid(self.0.empty_tree().id)
    }

    /// Returns the id of all zeros, which git uses for "no object".
    pub fn null_id(&self) -> Oid {
        Oid(self.0.object_hash().null())
    }

    /// Reads the entries of one tree, by name. `None` counts as the empty tree.
    pub(super) fn entries(&self, tree: Option<Oid>) -> Result<BTreeMap<Vec<u8>, Entry>> {
        let Some(tree) = tree else { return Ok(BTreeMap::new()) };
        let mut buffer: Vec<u8> = Vec::new();
        let entries = Fetching(self).find_tree(&tree.0, &mut buffer)?.entries;
        Ok(entries.iter().map(|entry| (entry.filename.to_vec(), entry.into())).collect())
    }

    /// Returns what `tree` has at `path`. The empty path gives the tree itself.
    pub fn entry(&self, tree: Oid, path: &RepoPath) -> Result<Option<Entry>> {
        let mut found = Some(Entry { mode: Mode::Folder, id: tree });
        let mut buffer: Vec<u8> = Vec::new();
        for name in path.as_ref().split(|byte| *byte == b'/').filter(|name| !name.is_empty()) {
            let Some(folder) = found.and_then(Entry::folder) else { return Ok(None) };
            let entries = Fetching(self).find_tree(&folder.0, &mut buffer)?.entries;
            found = entries.iter().find(|entry| entry.filename == name).map(Entry::from);
        }
        Ok(found)
    }

    /// Lists every file at or below `path`.
    pub fn files(&self, tree: Oid, path: &RepoPath) -> Result<BTreeMap<RepoPath, Entry>> {
        let mut changes: Vec<Change> = Vec::new();
        self.compare(path.clone(), None, self.entry(tree, path)?, &mut changes)?;
        Ok(changes.into_iter().filter_map(|change| Some((change.path, change.new?))).collect())
    }

    /// Lists the submodules in `tree`, which lies at `path`.
    pub fn submodules(&self, tree: Oid, path: &RepoPath) -> Result<Vec<RepoPath>> {
        let (mut found, mut buffer): (Vec<RepoPath>, Vec<u8>) = Default::default();
        for entry in Fetching(self).find_tree(&tree.0, &mut buffer)?.entries {
            match Entry::from(&entry) {
                Entry { mode: Mode::Folder, id } => found.extend(self.submodules(id, &path.join(entry.filename))?),
                Entry { mode: Mode::Submodule, .. } => found.push(path.join(entry.filename)),
                _ => {}
            }
        }
        Ok(found)
    }

    /// Lists the files that differ between two trees, in path order. A rename is a deletion and an addition.
    pub fn diff(&self, old: Oid, new: Oid) -> Result<Vec<Change>> {
        let folder = |id: Oid| Some(Entry { mode: Mode::Folder, id });
        let mut changes: Vec<Change> = Vec::new();
        self.compare(RepoPath::default(), folder(old), folder(new), &mut changes)?;
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(changes)
    }

    /// Lists the paths that differ between two commits.
    pub fn changed_paths(&self, old: Oid, new: Oid) -> Result<Vec<RepoPath>> {
        Ok(self.diff(self.tree_of(old)?, self.tree_of(new)?)?.into_iter().map(|change| change.path).collect())
    }

    fn compare(&self, path: RepoPath, old: Option<Entry>, new: Option<Entry>, changes: &mut Vec<Change>) -> Result<()> {
        let mut before = self.entries(old.and_then(Entry::folder))?;
        for (name, after) in self.entries(new.and_then(Entry::folder))? {
            let before = before.remove(&name);
            if before != Some(after) {
                self.compare(path.join(name), before, Some(after), changes)?;
            }
        }
        for (name, before) in before {
            self.compare(path.join(name), Some(before), None, changes)?;
        }
        let [old, new] = [old, new].map(|side| side.filter(|entry| entry.mode != Mode::Folder));
        if old != new {
            changes.push(Change { path, old, new });
        }
        Ok(())
    }

    /// Writes a copy of `tree` with each path set, or removed where its entry is `None`.
    pub fn edit<'a>(&self, tree: Oid, edits: impl IntoIterator<Item = (&'a RepoPath, Option<Entry>)>) -> Result<Oid> {
        let mut edits: Vec<(&RepoPath, Option<Entry>)> = edits.into_iter().collect();
        // Removals go first, so that a file can take the place of a folder.
        edits.sort_by_key(|(_, entry)| entry.is_some());
        let store = Fetching(self);
        let mut editor = Editor::new(store.find_tree(&tree.0, &mut Vec::new())?.into(), &store, self.0.object_hash());
        for (path, entry) in edits {
            let parts = path.as_ref().split(|byte| *byte == b'/').map(gix::bstr::BStr::new);
            match entry {
                Some(entry) => editor.upsert(parts, entry.mode.kind(), entry.id.0)?,
                None => editor.remove(parts)?,
            };
        }
        Ok(Oid(editor.write(|tree| despite_gc(|| self.0.write_object(tree)).map(gix::Id::detach))?))
    }
}
