//! Predicts where a tab's work conflicts with its target, by merging it as a promote would.
//!
//! The merges go to a temporary object store, and run only if the two sides have changed paths that could meet.

use std::collections::btree_map::Entry as Cached;
use std::collections::{BTreeMap, BTreeSet};

use super::overlap::{Changes, Touch};
use crate::git::{Change, Mode, Oid, RepoPath, TemporaryObjects};
use crate::merge::{self, Method};
use crate::project::Project;
use crate::run::trust;
use crate::util::error::Result;

/// What would come of landing a tab's work now.
#[derive(Default)]
pub struct Forecast {
    pub conflicts: BTreeSet<RepoPath>,
    /// A promote would stop, as the commits themselves conflict.
    pub is_in_commits: bool,
    /// The target has all that the commits change.
    pub has_landed: bool,
}

/// The paths that one side has changed.
#[derive(Default)]
struct Footprint {
    files: BTreeSet<RepoPath>,
    folders: BTreeSet<RepoPath>,
    /// The folders that have lost a file, and so may have been renamed.
    thinned: BTreeSet<RepoPath>,
}

impl Footprint {
    fn add(&mut self, changes: Vec<Change>) {
        for change in changes {
            self.folders.extend(change.path.parents());
            self.thinned.extend(change.path.parents().filter(|_| change.new.is_none()));
            self.files.insert(change.path);
        }
    }

    fn meets(&self, other: &Self) -> bool {
        let reaches =
            |one: &Self, two: &Self| !one.files.is_disjoint(&two.folders) || !one.thinned.is_disjoint(&two.folders);
        !self.files.is_disjoint(&other.files) || reaches(self, other) || reaches(other, self)
    }
}

/// Makes the forecasts for one repository, and keeps what several tabs have in common.
pub struct Forecaster<'a> {
    project: &'a Project,
    temporary: Option<(Project, TemporaryObjects)>,
    /// What has landed between two commits.
    landed: BTreeMap<[Oid; 2], Footprint>,
}

impl<'a> Forecaster<'a> {
    /// Starts with nothing read.
    pub fn new(project: &'a Project) -> Self {
        Self { project, temporary: None, landed: BTreeMap::new() }
    }

    fn temporary(&mut self) -> Result<&(Project, TemporaryObjects)> {
        let temporary = self.temporary.take().map_or_else(|| self.project.with_temporary_objects(), Ok)?;
        Ok(self.temporary.insert(temporary))
    }

    /// Lists the merges that land the tab's commits, each as the trees before and after. It is empty if those cannot
    /// meet what has landed.
    fn steps(&mut self, changes: &Changes) -> Result<Vec<[Oid; 2]>> {
        let objects = &self.project.repo.objects;
        if changes.fork == changes.tip || changes.base.own.is_empty() {
            return Ok(Vec::new());
        }
        let mut steps = Vec::new();
        for id in changes.base.own.iter().rev() {
            let commit = objects.commit(*id)?;
            let [parent] = commit.parents[..] else {
                // A history with merges in it lands as one merge.
                steps = vec![[objects.tree_of(changes.fork)?, objects.tree_of(changes.base.head)?]];
                break;
            };
            steps.push([objects.tree_of(parent)?, commit.tree]);
        }
        let mut own = Footprint::default();
        steps.iter().try_for_each(|[before, after]| objects.diff(*before, *after).map(|changes| own.add(changes)))?;
        let landed = match self.landed.entry([changes.fork, changes.tip]) {
            Cached::Occupied(known) => known.into_mut(),
            Cached::Vacant(place) => {
                let mut landed = Footprint::default();
                landed.add(objects.diff(objects.tree_of(changes.fork)?, objects.tree_of(changes.tip)?)?);
                place.insert(landed)
            }
        };
        Ok(if own.meets(landed) { steps } else { Vec::new() })
    }

    /// Lists the uncommitted files and the drafts that could meet what has landed.
    fn edits<'t>(
        &self,
        changes: &Changes,
        touches: &'t BTreeMap<RepoPath, Touch>,
    ) -> Result<Vec<(&'t RepoPath, &'t Touch)>> {
        let objects = &self.project.repo.objects;
        let (fork, tip) = (objects.tree_of(changes.fork)?, objects.tree_of(changes.tip)?);
        let (mut edits, mut new) = (Vec::new(), Vec::new());
        for (path, touch) in touches.iter().filter(|(_, it)| it.is_draft || it.is_uncommitted && fork != tip) {
            let mut meets = objects.entry(tip, path)? != touch.base;
            // Its folder may have been renamed, or have become a file.
            for folder in path.parents() {
                meets |= match objects.entry(tip, &folder)? {
                    Some(entry) => entry.mode != Mode::Folder,
                    None => objects.entry(fork, &folder)?.is_some(),
                };
            }
            let is_known = touch.base.is_none_or(|base| objects.has(base.id));
            let is_read = || touch.file.symlink_metadata().map_or(true, |it| it.len() <= TemporaryObjects::MAX_BYTES);
            match meets {
                true if is_known && is_read() => edits.push((path, touch)),
                false if touch.base.is_none() && !touch.is_draft => new.push((path, touch)),
                _ => {}
            }
        }
        // A file that is gone may have been renamed to any of the new ones.
        if edits.iter().any(|(_, touch)| touch.file.symlink_metadata().is_err()) {
            edits.extend(new);
        }
        Ok(edits)
    }

    /// Makes a tab's forecast. With `is_merged`, a forge has said that its commits have landed.
    pub fn of(&mut self, changes: &Changes, is_merged: bool, touches: &BTreeMap<RepoPath, Touch>) -> Result<Forecast> {
        let objects = &self.project.repo.objects;
        let (tip, head) = (objects.tree_of(changes.tip)?, objects.tree_of(changes.base.head)?);
        let steps = if is_merged { Vec::new() } else { self.steps(changes)? };
        let edits = self.edits(changes, touches)?;
        let mut forecast = Forecast { has_landed: is_merged, ..Forecast::default() };
        if steps.is_empty() && edits.is_empty() {
            return Ok(forecast);
        }
        let (project, temporary) = self.temporary()?;
        let (objects, mut top) = (&project.repo.objects, tip);
        for step in &steps {
            top = apply(project, top, *step, &mut forecast.conflicts)?;
        }
        if !forecast.conflicts.is_empty() && changes.tab.has_landed(project, changes.base.head)? {
            (forecast.conflicts, top) = (BTreeSet::new(), tip);
        }
        forecast.is_in_commits = !forecast.conflicts.is_empty();
        forecast.has_landed |= !steps.is_empty() && top == tip;
        if edits.is_empty() {
            return Ok(forecast);
        }
        let starts_elsewhere =
            |(path, touch): &&(&RepoPath, &Touch)| touch.is_draft || changes.tab.promoted.contains_key(path);
        let before =
            objects.edit(head, edits.iter().filter(starts_elsewhere).map(|(path, touch)| (*path, touch.base)))?;
        let files: Vec<RepoPath> =
            edits.iter().filter(|(_, it)| !it.is_draft).map(|(path, _)| (*path).clone()).collect();
        let tree = changes.tab.tree(project);
        let mut after = tree.map_or(Ok(before), |tree| temporary.add(&project.repo, &tree, before, &files))?;
        for (path, draft) in edits.iter().filter(|(_, touch)| touch.is_draft) {
            let entry = project.repo.entry_for(&project.shared, &draft.file, path, draft.base)?;
            after = objects.edit(after, [(*path, entry)])?;
        }
        apply(project, top, [before, after], &mut forecast.conflicts).map(|_| forecast)
    }
}

/// Makes the change between two trees on `top`, and adds its conflicts to the list. There the tab's version goes on.
fn apply(project: &Project, top: Oid, [before, after]: [Oid; 2], conflicts: &mut BTreeSet<RepoPath>) -> Result<Oid> {
    let objects = &project.repo.objects;
    let merged = merge::trees(project, [before, top, after])?;
    if merged.conflicts.is_empty() {
        return Ok(merged.tree);
    }
    let (generated, mut edits) = (trust::trusted(project)?.generated, Vec::new());
    for path in merged.conflicts.paths.iter().filter(|path| path.is_trackable()) {
        edits.push((path, objects.entry(after, path)?));
    }
    // A promote makes a generated file again, and of a file with `newest` it takes one side.
    let is_settled = |path: &&RepoPath| {
        let on_both_sides = [top, after].into_iter().all(|tree| objects.entry(tree, path).is_ok_and(|it| it.is_some()));
        generated.iter().flat_map(|rule| &rule.paths).any(|glob| glob.matches(path))
            || on_both_sides && merge::File::in_tree(project, path).method == Some(Method::Newest)
    };
    conflicts.extend(merged.conflicts.names().iter().filter(|path| !is_settled(path)).cloned());
    objects.edit(merged.tree, edits)
}
