//! Merges trees. Git goes first, and follows renames. Each file that has a strategy is then merged by that.

use std::collections::BTreeMap;

use super::{File, Resolution, content};
use crate::git::{self, Entry, Oid, RepoPath, Worktree};
use crate::project::Project;
use crate::util::error::{Error, Result};

/// No more conflicts than this are explained.
const MOST_ADVISED: usize = 5;

/// The result of a three-way merge.
pub struct Merged {
    /// This tree holds conflict markers if there are conflicts.
    pub tree: Oid,
    pub conflicts: Conflicts,
    pub resolved: Vec<Resolution>,
    /// The files with `merge=union` in which git's own merge would have brought removed lines back.
    pub kept_removals: Vec<RepoPath>,
}

/// The files that did not merge.
#[derive(Default)]
pub struct Conflicts {
    pub paths: Vec<RepoPath>,
    /// For some of them, why a strategy has failed or which one would not.
    pub advice: BTreeMap<RepoPath, String>,
}

impl Conflicts {
    /// Tells whether the merge is clean.
    pub fn is_empty(&self) -> bool {
        self.paths.is_empty()
    }

    /// Lists the paths as the user knows them. Git moves a file out of a folder's way, to a name with its side's id.
    pub fn names(&self) -> Vec<RepoPath> {
        let is_id = |text: &[u8]| str::from_utf8(text).is_ok_and(|text| text.parse::<Oid>().is_ok());
        let name = |path: &RepoPath| match path.as_ref().rsplitn(2, |byte| *byte == b'~').collect::<Vec<_>>()[..] {
            [id, own] if is_id(id) => RepoPath::from_bytes(own),
            _ => path.clone(),
        };
        self.paths.iter().map(name).collect()
    }

    /// Gives an error the paths, and a hint that has the advice after `next_step`.
    pub fn attach_to(&self, error: Error, next_step: &str) -> Error {
        let advice = self.paths.iter().filter_map(|path| self.advice.get(path)).map(String::as_str);
        error.hint([next_step].into_iter().chain(advice).collect::<Vec<&str>>().join("\n")).fact("paths", self.names())
    }

    /// Adds a file with its base, our version and their version, each of which is `None` where there is no file.
    pub fn add(&mut self, file: &File, versions: [Option<&[u8]>; 3]) -> Result<()> {
        self.paths.push(file.path.clone());
        if let ([base, Some(ours), Some(theirs)], true) = (versions, self.advice.len() < MOST_ADVISED) {
            self.advice
                .extend(file.advice([base.unwrap_or_default(), ours, theirs])?.map(|it| (file.path.clone(), it)));
        }
        Ok(())
    }
}

impl From<Vec<RepoPath>> for Conflicts {
    fn from(paths: Vec<RepoPath>) -> Self {
        Self { paths, advice: BTreeMap::new() }
    }
}

/// Merges the trees of the base, our side and their side.
pub fn trees(project: &Project, trees: [Oid; 3]) -> Result<Merged> {
    trees_in(project, &project.shared, trees)
}

/// Works like [`trees`], with the attributes of another tree than the shared one.
pub fn trees_in(project: &Project, attributes: &Worktree, [base, ours, theirs]: [Oid; 3]) -> Result<Merged> {
    settle(project, [base, ours, theirs], project.repo.objects.merge_trees(attributes, base, ours, theirs)?)
}

/// Merges two commits from their merge base.
pub fn commits(project: &Project, ours: Oid, theirs: Oid) -> Result<Merged> {
    let objects = &project.repo.objects;
    let base = objects.merge_base(ours, theirs)?.map_or(Ok(objects.empty_tree()), |base| objects.tree_of(base))?;
    let trees = [base, objects.tree_of(ours)?, objects.tree_of(theirs)?];
    settle(project, trees, objects.merge_commits(&project.shared, ours, theirs)?)
}

fn settle(project: &Project, trees: [Oid; 3], by_git: git::Merged) -> Result<Merged> {
    let objects = &project.repo.objects;
    let git::Merged { mut tree, mut conflicts, stages, mut kept_removals } = by_git;
    let (mut settled, mut resolved) = (Conflicts::default(), Vec::new());
    for (path, entries) in changed_by_both(project, trees, stages)? {
        let [base, Some(ours), Some(theirs)] = entries else { continue };
        let modes = [base.map(|base| base.mode), Some(ours.mode), Some(theirs.mode)];
        let is_regular = modes.iter().flatten().all(|mode| mode.is_regular());
        let Some(mode) = content::pick(modes).flatten().filter(|_| is_regular) else { continue };
        let file = File::in_tree(project, &path);
        if file.method.is_none() && settled.paths.len() >= MOST_ADVISED {
            continue;
        }
        let blobs = [
            base.map_or(Ok(Vec::new()), |base| objects.blob(base.id))?,
            objects.blob(ours.id)?,
            objects.blob(theirs.id)?,
        ];
        let texts = blobs.each_ref().map(Vec::as_slice);
        let outcome = file.method.filter(|method| method.takes(texts)).map(|it| file.settle(it, texts)).transpose()?;
        let was_conflict = conflicts.extract_if(.., |other| *other == path).count() > 0;
        let content = match outcome {
            Some(Ok((merged, resolution))) => {
                resolved.extend(resolution);
                Some(merged)
            }
            None if !was_conflict => continue,
            _ => {
                settled.add(&file, texts.map(Some))?;
                (!was_conflict).then(|| git::with_conflict_markers(texts)).flatten()
            }
        };
        if let Some(content) = content {
            tree = objects.edit(tree, [(&path, Some(Entry { mode, id: objects.write_blob(&content)? }))])?;
            kept_removals.retain(|other| *other != path);
        }
    }
    settled.paths.extend(conflicts);
    settled.paths.sort();
    Ok(Merged { tree, conflicts: settled, resolved, kept_removals })
}

/// Lists the files whose content git found in conflict, and those with a strategy that it merged cleanly. Such a merge
/// may give one key two values, or mix two scans.
fn changed_by_both(
    project: &Project,
    trees: [Oid; 3],
    mut stages: BTreeMap<RepoPath, [Option<Entry>; 3]>,
) -> Result<BTreeMap<RepoPath, [Option<Entry>; 3]>> {
    let objects = &project.repo.objects;
    let at = |path: &RepoPath| trees.map(|tree| objects.entry(tree, path).ok().flatten());
    let in_conflict: Vec<RepoPath> = stages.keys().cloned().collect();
    // The others are about the name: two files have been given the same one, or a folder has moved.
    stages.retain(|path, [base, ours, theirs]| match at(path) {
        [_, our_file, their_file] if base.is_some() => our_file == *ours || their_file == *theirs,
        in_trees => in_trees == [None, *ours, *theirs],
    });
    if super::has_strategies(project) {
        for change in objects.diff(trees[0], trees[2])?.into_iter().filter(|it| !in_conflict.contains(&it.path)) {
            if File::in_tree(project, &change.path).method.is_some() {
                let entries = at(&change.path);
                let ids = entries.map(|entry| entry.map(|entry| entry.id));
                stages.extend(content::pick(ids).is_none().then_some((change.path, entries)));
            }
        }
    }
    Ok(stages)
}
