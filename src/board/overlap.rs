//! Which files several tabs have changed, and whether the changes would merge.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;

use crate::error::Result;
use crate::git::{self, Dirty, Entry, Mode, Objects, Oid, RepoPath};
use crate::name::TabId;
use crate::project::Project;
use crate::tab::Tab;

#[derive(Serialize)]
pub struct Overlap {
    pub path: RepoPath,
    pub tabs: Vec<TabId>,
    pub conflict: bool,
}

/// One tab's version of a file.
pub struct Touch {
    tab: TabId,
    base: Option<Entry>,
    file: PathBuf,
}

/// A file's content, or `None` where there is no file.
type Version = Option<Vec<u8>>;

pub fn touched(
    project: &Project,
    tab: &Tab,
    head: Option<Oid>,
    tip: Oid,
    dirty: &[Dirty],
    drafts: &[PathBuf],
) -> Result<BTreeMap<RepoPath, Touch>> {
    let objects: &Objects = &project.repo.objects;
    let mut touches: BTreeMap<RepoPath, Touch> = BTreeMap::new();
    if let (Some(head), Some(tree)) = (head, tab.tree()) {
        let fork: Oid = objects.tree_of(tab.fork_point(project, head, tip)?.unwrap_or(tip))?;
        let committed = objects.diff(fork, objects.tree_of(head)?)?.into_iter().map(|change| change.path);
        for path in committed.chain(dirty.iter().map(|dirty| dirty.path.clone())) {
            let touch: Touch =
                Touch { tab: tab.id.clone(), base: objects.entry(fork, &path)?, file: path.on_disk(&tree.root) };
            touches.insert(path, touch);
        }
    }
    let folder: PathBuf = tab.sidecar(project).drafts();
    for (path, file) in drafts.iter().filter_map(|file| Some((RepoPath::within(&folder, file)?, file.clone()))) {
        let touch: Touch = Touch { tab: tab.id.clone(), base: tab.drafted.get(&path).copied().flatten(), file };
        if touch.on_disk() != stored(objects, touch.base)? {
            touches.entry(path).or_insert(touch);
        }
    }
    Ok(touches)
}

/// Line ends may differ between a checkout and the object store without being a change.
fn normal(content: Vec<u8>) -> Vec<u8> {
    content.into_iter().filter(|byte| *byte != b'\r').collect()
}

fn stored(objects: &Objects, entry: Option<Entry>) -> Result<Version> {
    let blob: Option<Entry> =
        entry.filter(|entry| !matches!(entry.mode, Mode::Folder | Mode::Submodule) && objects.has(entry.id));
    blob.map(|entry| objects.blob(entry.id).map(normal)).transpose()
}

impl Touch {
    fn on_disk(&self) -> Version {
        Objects::raw_content(&self.file, Mode::of(&self.file.symlink_metadata().ok()?)?).ok().map(normal)
    }
}

pub fn among(project: &Project, tip: Oid, mut touches: BTreeMap<RepoPath, Vec<Touch>>) -> Result<Vec<Overlap>> {
    let objects: &Objects = &project.repo.objects;
    touches.retain(|_, touches| touches.len() > 1);
    let mut overlaps: Vec<Overlap> = Vec::new();
    for (path, touches) in touches {
        // Lands each version in turn, as their promotes would.
        let mut landed: Option<Version> = Some(stored(objects, objects.entry(objects.tree_of(tip)?, &path)?)?);
        for touch in &touches {
            let base: Version = stored(objects, touch.base)?;
            landed = landed.and_then(|ours| git::merge_versions(&base, ours, touch.on_disk()));
        }
        let conflict: bool = landed.is_none();
        overlaps.push(Overlap { path, tabs: touches.into_iter().map(|touch| touch.tab).collect(), conflict });
    }
    let mut conflicts: Vec<&mut Overlap> = overlaps.iter_mut().filter(|overlap| overlap.conflict).collect();
    let drivers: Vec<String> = project.shared.attributes(conflicts.iter().map(|overlap| &overlap.path), "merge")?;
    conflicts.iter_mut().zip(drivers).for_each(|(overlap, driver)| overlap.conflict = driver != "union");
    Ok(overlaps)
}
