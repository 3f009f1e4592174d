//! Finds the files that several tabs have changed, and whether the changes would merge.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;

use crate::git::{Dirty, Entry, Mode, Names, Objects, Oid, RepoPath};
use crate::merge;
use crate::os::files;
use crate::project::Project;
use crate::promote::folder::FolderDraft;
use crate::store::name::TabId;
use crate::tab::{Base, Tab};
use crate::util::error::Result;

/// A file that several tabs have changed, and whether their changes conflict.
#[derive(Serialize)]
pub struct Overlap {
    pub path: RepoPath,
    pub tabs: Vec<TabId>,
    pub conflict: bool,
}

/// One tab's version of a file.
pub struct Touch {
    tab: TabId,
    /// The version that it started from.
    pub base: Option<Entry>,
    pub file: PathBuf,
    pub is_uncommitted: bool,
    pub is_draft: bool,
}

/// A file's content, or `None` where there is no file.
type Version = Option<Vec<u8>>;

/// What a tab has committed and drafted.
pub struct Changes<'a> {
    pub tab: &'a Tab,
    /// The tip of its target.
    pub tip: Oid,
    /// Its own commits. Without any `HEAD`, it stands at the tip.
    pub base: Base,
    /// The commit that those are built on.
    pub fork: Oid,
    /// The paths that they change, if it has a worktree.
    committed: Option<Vec<RepoPath>>,
    pub drafts: Vec<PathBuf>,
}

impl<'a> Changes<'a> {
    /// Finds the paths that a tab's commits up to `head` change, and its drafts. `tip` is its target's tip.
    pub fn of(project: &Project, tab: &'a Tab, head: Option<Oid>, tip: Oid) -> Result<Self> {
        let (objects, base) = (&project.repo.objects, Base::of(project, Some(tab), head.unwrap_or(tip), tip)?);
        let fork = base.fork_point(project)?.unwrap_or(tip);
        let committed = head.filter(|_| tab.tree(project).is_some()).map(|head| objects.changed_paths(fork, head));
        let drafts = files::walk(&tab.sidecar(project).drafts())?;
        Ok(Self { tab, tip, base, fork, committed: committed.transpose()?, drafts })
    }

    /// Lists the tab's version of each file that it has changed in a commit, in its worktree or in a draft.
    pub fn touches(&self, project: &Project, dirty: &[Dirty]) -> Result<BTreeMap<RepoPath, Touch>> {
        let (objects, tab) = (&project.repo.objects, self.tab);
        let mut touches = BTreeMap::new();
        if let (Some(committed), Some(root)) = (&self.committed, &tab.worktree) {
            let fork = objects.tree_of(self.fork)?;
            let paths = committed.iter().map(|path| (path, false)).chain(dirty.iter().map(|dirty| (&dirty.path, true)));
            for (path, is_uncommitted) in paths {
                // A file that has landed by name goes on from that version.
                let base = tab.promoted.get(path).map_or_else(|| objects.entry(fork, path), |it| Ok(it.entry))?;
                let touch =
                    Touch { tab: tab.id.clone(), base, file: path.on_disk(root), is_uncommitted, is_draft: false };
                touches.insert(path.clone(), touch);
            }
        }
        for (path, touch) in self.edited_drafts(project)? {
            touches.entry(path).or_insert(touch);
        }
        Ok(touches)
    }

    /// Lists the drafts that differ from the versions that they started from.
    pub fn edited_drafts(&self, project: &Project) -> Result<Vec<(RepoPath, Touch)>> {
        let (tab, folder, mut edited) = (self.tab, self.tab.sidecar(project).drafts(), Vec::new());
        for (path, file) in self.drafts.iter().filter_map(|file| Some((RepoPath::within(&folder, file)?, file.clone())))
        {
            let base = tab.drafted.get(&path).copied().flatten();
            let touch = Touch { tab: tab.id.clone(), base, file, is_uncommitted: true, is_draft: true };
            if touch.on_disk() != stored(&project.repo.objects, touch.base)? {
                edited.push((path, touch));
            }
        }
        Ok(edited)
    }
}

/// Drops carriage returns. Line ends may differ between a checkout and the object store without being a change.
fn without_carriage_returns(content: Vec<u8>) -> Vec<u8> {
    content.into_iter().filter(|byte| *byte != b'\r').collect()
}

fn stored(objects: &Objects, entry: Option<Entry>) -> Result<Version> {
    let blob = entry.filter(|entry| !matches!(entry.mode, Mode::Folder | Mode::Submodule) && objects.has(entry.id));
    blob.map(|entry| objects.blob(entry.id).map(without_carriage_returns)).transpose()
}

impl Touch {
    fn on_disk(&self) -> Version {
        Objects::raw_content(&self.file, Mode::of(&self.file.symlink_metadata().ok()?)?)
            .ok()
            .map(without_carriage_returns)
    }
}

/// Finds the files that more than one tab has changed, and tries merging their versions onto `tip`.
pub fn among(project: &Project, tip: Oid, by_spelling: BTreeMap<RepoPath, Vec<Touch>>) -> Result<Vec<Overlap>> {
    let objects = &project.repo.objects;
    let spelling = project.repo.spelling();
    let mut touches = BTreeMap::<RepoPath, (RepoPath, Vec<Touch>)>::new();
    for (path, more) in by_spelling {
        let all = &mut touches.entry(spelling.key(&path)).or_insert((path, Vec::new())).1;
        for touch in more {
            // A tab that changes only a name's case has touched the file once, from the version that it had.
            match all.iter_mut().find(|other| other.tab == touch.tab) {
                Some(other) => other.base = other.base.or(touch.base),
                None => all.push(touch),
            }
        }
    }
    touches.retain(|_, (_, touches)| touches.len() > 1);
    let mut overlaps = Vec::new();
    let (paths, touches): (Vec<RepoPath>, Vec<Vec<Touch>>) = touches.into_values().unzip();
    let names = Names::in_tree(spelling, objects, objects.tree_of(tip)?, &paths)?;
    let paths: Vec<RepoPath> = paths.iter().map(|path| names.respell(path)).collect();
    for ((file, path), mut touches) in merge::File::all_in_tree(project, &paths)?.into_iter().zip(paths).zip(touches) {
        touches.sort_by(|one, other| one.tab.cmp(&other.tab));
        // Lands each version in turn, as their promotes would.
        let mut landed = Some(stored(objects, objects.entry(objects.tree_of(tip)?, &path)?)?);
        for touch in &touches {
            let Some(ours) = landed else { break };
            landed = file.forecast([&stored(objects, touch.base)?, &ours, &touch.on_disk()].map(Option::as_deref))?;
        }
        let conflict = landed.is_none();
        overlaps.push(Overlap { path, tabs: touches.into_iter().map(|touch| touch.tab).collect(), conflict });
    }
    Ok(overlaps)
}

/// Finds the files of a `[[folder]]` that more than one tab has drafted and edited, and tries merging their drafts.
pub fn among_folder_drafts(drafts: Vec<(&TabId, FolderDraft)>) -> Result<Vec<Overlap>> {
    let mut by_name = BTreeMap::<RepoPath, Vec<(&TabId, FolderDraft)>>::new();
    drafts
        .into_iter()
        .for_each(|(id, draft)| by_name.entry(draft.folder.name_of(&draft.path)).or_default().push((id, draft)));
    let mut overlaps = Vec::new();
    for (path, drafts) in by_name.into_iter().filter(|(_, drafts)| drafts.len() > 1) {
        let (content, first) = (|version: Option<(Mode, Vec<u8>)>| version.map(|(_, bytes)| bytes), &drafts[0].1);
        let mut landed = first.folder.read(&first.path).ok().map(content);
        for (_, draft) in &drafts {
            let (Some(ours), [base, theirs]) = (&landed, draft.read()?.map(content)) else { break };
            landed = first.folder.merged_file(&first.path).forecast([&base, ours, &theirs].map(Option::as_deref))?;
        }
        overlaps.push(Overlap {
            path,
            tabs: drafts.into_iter().map(|(id, _)| id.clone()).collect(),
            conflict: landed.is_none(),
        });
    }
    Ok(overlaps)
}
