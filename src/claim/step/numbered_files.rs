//! Reads the numbers that lead file names, as in `docs/adr/0007-storage.md`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::StepNumber;
use super::history::Branches;
use crate::config::Glob;
use crate::git::{Objects, Oid, RepoPath};
use crate::os::files;
use crate::project::Project;
use crate::tab::Tab;
use crate::util::error::Result;

/// The files that carry each number.
pub type Numbered = BTreeMap<StepNumber, BTreeSet<RepoPath>>;

fn number_of(glob: &Glob, path: &RepoPath) -> Option<StepNumber> {
    let name = crate::util::text::fold(&files::name_of(path.as_path()));
    let digits = name.split(|c: char| !c.is_ascii_digit()).next()?;
    digits.parse().ok().filter(|_| glob.matches(path))
}

/// Picks out the numbered files that the glob matches.
pub fn among(glob: &Glob, paths: impl IntoIterator<Item = RepoPath>) -> Numbered {
    let mut numbered = Numbered::new();
    for (number, path) in paths.into_iter().filter_map(|path| Some((number_of(glob, &path)?, path))) {
        numbered.entry(number).or_default().insert(path);
    }
    numbered
}

/// Lists the numbered files in any of these commits.
pub fn in_commits(objects: &Objects, glob: &Glob, commits: impl IntoIterator<Item = Oid>) -> Result<Numbered> {
    let folder = glob.fixed_part();
    let (mut seen, mut paths): (BTreeSet<Oid>, Vec<RepoPath>) = Default::default();
    for commit in commits.into_iter().collect::<BTreeSet<Oid>>() {
        let tree = objects.tree_of(commit)?;
        if objects.entry(tree, &folder)?.is_some_and(|entry| seen.insert(entry.id)) {
            paths.extend(objects.files(tree, &folder)?.into_keys());
        }
    }
    Ok(among(glob, paths))
}

/// Returns the highest number on any branch, in any tab's files, or in the shared tree.
pub fn highest(project: &Project, glob: &Glob, branches: &Branches) -> Result<StepNumber> {
    let mut highest =
        in_commits(&project.repo.objects, glob, branches.values().copied())?.into_keys().max().unwrap_or_default();
    let of_tabs =
        Tab::all(project)?.into_iter().flat_map(|tab| [Some(tab.sidecar(project).drafts()), tab.worktree]).flatten();
    for root in of_tabs.chain([project.shared.root.clone()]).collect::<Vec<PathBuf>>() {
        let paths = files::walk(&glob.fixed_part().on_disk(&root))?
            .into_iter()
            .filter_map(|file| RepoPath::within(&root, &file));
        highest = paths.filter_map(|path| number_of(glob, &path)).fold(highest, StepNumber::max);
    }
    Ok(highest)
}
