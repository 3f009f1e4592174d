//! Gets the work back that a snapshot's unreadable document named. Until then no repack runs.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use super::store::{SnapshotStore, all_documents, folder_for, manifests};
use super::{Cause, Content, Snapshot};
use crate::git::{self, Mode, Oid, RepoPath};
use crate::os::files;
use crate::project::Project;
use crate::record::Records;
use crate::tab::Tab;
use crate::util::error::Result;
use crate::util::time::Timestamp;
use crate::util::{notice, text};
use crate::{operation, store};

/// Reads one value from JSON that cannot be parsed as a whole.
fn field<T: DeserializeOwned>(json: &[u8], key: &str) -> Option<T> {
    let start = format!("\"{key}\":");
    let place = json.windows(start.len()).position(|window| window == start.as_bytes())?;
    serde_json::Deserializer::from_slice(&json[place + start.len()..]).into_iter().next()?.ok()
}

fn id_of(path: &Path) -> String {
    files::name_of(&path.with_extension(""))
}

/// Lists the ids of a tree's unreadable snapshots, except those that still say that they are not parked work.
pub fn perhaps_parked(project: &Project, root: &Path) -> Result<Vec<String>> {
    let cause = |path: &Path| field::<Cause>(&files::read(path).ok()??, "cause");
    let mut paths = manifests(&folder_for(project, root)?)?;
    paths.retain(|path| {
        store::read_file::<Snapshot>(path).is_err() && cause(path).is_none_or(|cause| cause == Cause::Parked)
    });
    Ok(paths.iter().map(|path| id_of(path)).collect())
}

/// Rebuilds the document from what is left of it. Failing that, writes out the files that it may have named.
pub fn repair(snapshots: &SnapshotStore, path: &Path) -> Result<Option<Snapshot>> {
    let project = snapshots.project;
    let json = files::read(path)?.unwrap_or_default();
    let rebuilt = rebuild(snapshots, path, &json);
    let outcome = if let Some(snapshot) = &rebuilt {
        store::write_file_flushed(path, snapshot)?;
        "has been rebuilt".to_owned()
    } else {
        let folder = write_out(snapshots, path)?;
        let kept = folder.map(|folder| format!("; the files that it may have held are in {}", folder.display()));
        format!("is now {}{}", store::set_aside(&project.state, path)?.display(), kept.unwrap_or_default())
    };
    let report = format!("the document of snapshot {} was unreadable, and {outcome}", id_of(path));
    operation::record(project, None, "repair", &report);
    notice::warn(report);
    Ok(rebuilt)
}

fn rebuild(snapshots: &SnapshotStore, path: &Path, json: &[u8]) -> Option<Snapshot> {
    let project = snapshots.project;
    let objects = &snapshots.odb.objects;
    let tree = |key: &str| field::<Oid>(json, key).filter(|id| *id == objects.empty_tree() || objects.has(*id));
    let (work, ignored, sidecars) = (tree("work")?, tree("ignored")?, tree("sidecars")?);
    let held = [work, ignored, sidecars].into_iter().filter_map(|id| objects.files(id, &RepoPath::default()).ok());
    let held: BTreeSet<RepoPath> = held.flat_map(|files| files.into_keys()).collect();
    // The path in the text is out of date if the tree has moved since.
    let tabs = Records::<Tab>::of(project).readable().unwrap_or_default();
    let roots = tabs.iter().map(|tab| (tab.folder(project), Some(tab.id.clone())));
    let (root, tab) = roots
        .chain([(project.shared.root.clone(), None)])
        .chain(field(json, "tree").map(|root| (root, None)))
        .find(|(root, _)| folder_for(project, root).is_ok_and(|folder| path.starts_with(folder)))?;
    Some(Snapshot {
        is_result: false,
        is_of_folder: false,
        is_dispensable: false,
        id: id_of(path),
        time: field(json, "time").unwrap_or_else(Timestamp::now),
        tree: root,
        tab: field(json, "tab").unwrap_or(tab),
        cause: field(json, "cause").unwrap_or(Cause::Parked),
        note: field(json, "note").unwrap_or_default(),
        head: field(json, "head"),
        files: held.len(),
        content: Content {
            base: tree("base")?,
            work,
            ignored,
            sidecars,
            deleted: tree("deleted")?,
            staged: tree("staged")?,
            private: field(json, "private").unwrap_or(held),
        },
        skipped: field(json, "skipped").unwrap_or_default(),
    })
}

/// Writes each tree that may have been the document's into a folder of its own. Returns `None` if there is none.
fn write_out(snapshots: &SnapshotStore, path: &Path) -> Result<Option<PathBuf>> {
    let project = snapshots.project;
    let objects = &snapshots.odb.objects;
    let mut trees = snapshots.odb.outermost_trees()?;
    let mut alike = Vec::new();
    for other in all_documents(project)? {
        let Ok(Some(Snapshot { content, .. })) = store::read_file(&other) else { continue };
        trees.retain(|id| !content.trees().contains(id));
        // Another snapshot of the same tree may hold the same work, but will expire.
        if other.parent() == path.parent() {
            alike.extend([content.work, content.staged]);
        }
    }
    trees.retain(|id| !project.repo.objects.has(*id));
    trees.extend(alike);
    let folder = project.state.damaged().join(format!("{}-{}", &text::nonce()[..8], id_of(path)));
    files::make_private_folder(&project.state.damaged())?;
    let mut written = BTreeSet::new();
    for tree in trees {
        // What is damaged itself cannot be had.
        for (name, entry) in objects.files(tree, &RepoPath::default()).unwrap_or_default() {
            let Ok(content) = objects.blob(entry.id) else { continue };
            let file = name.on_disk(&folder.join(tree.short()));
            git::put_file(&file, entry.mode, &content)?;
            let to_flush = file.ancestors().skip(usize::from(entry.mode == Mode::Link));
            written.extend(to_flush.take_while(|path| *path != project.repo.common_dir).map(Path::to_owned));
        }
    }
    written.iter().try_for_each(|path| files::flush(path))?;
    Ok((!written.is_empty()).then_some(folder))
}
