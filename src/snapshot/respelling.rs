//! Handles uncommitted renames that change letter case alone, where the file system takes both names for one file.

use std::collections::BTreeMap;

use super::Content;
use crate::git::{Entry, Names, Objects, RepoPath, Worktree};
use crate::project::Project;
use crate::util::error::Result;

/// The old side of a rename that changes only letter case.
pub struct Rename {
    pub old: RepoPath,
    /// What was committed under the old name.
    pub base: Entry,
}

/// Finds a snapshot's renames whose two names lead to one file of `tree`, by new name.
pub fn renames(
    project: &Project,
    odb: &Objects,
    content: &Content,
    tree: &Worktree,
) -> Result<BTreeMap<RepoPath, Rename>> {
    let spelling = project.repo.spelling();
    let mut renames = BTreeMap::new();
    if spelling.is_exact() {
        return Ok(renames);
    }
    let (work, deleted) =
        (odb.files(content.work, &RepoPath::default())?, odb.files(content.deleted, &RepoPath::default())?);
    // Release 0.2.0 stored the file under both names.
    let names = Names::new(spelling, work.keys().chain(deleted.keys()));
    for (new, entry) in &work {
        for old in names.aliases(new).into_iter().filter(|old| work.get(*old).is_none_or(|twin| twin == entry)) {
            if let (Some(base), None) = (odb.entry(content.base, old)?, odb.entry(content.base, new)?)
                && [old, new].iter().any(|path| spelling.is_misspelt(&tree.root, path))
            {
                renames.insert(new.clone(), Rename { old: old.clone(), base });
            }
        }
    }
    Ok(renames)
}

/// Stages the versions that existed in the index alone, and the renames, which git would not see unstaged.
pub fn restage(
    project: &Project,
    odb: &Objects,
    content: &Content,
    tree: &Worktree,
    renames: &BTreeMap<RepoPath, Rename>,
) -> Result<()> {
    let mut staged: BTreeMap<RepoPath, Entry> =
        renames.iter().map(|(new, rename)| (new.clone(), rename.base)).collect();
    staged.extend(odb.files(content.staged, &RepoPath::default())?);
    for entry in staged.values() {
        super::store::copy_back(project, odb, entry.id)?;
    }
    if !renames.is_empty() {
        tree.untrack(renames.values().map(|rename| &rename.old))?;
    }
    tree.stage(&staged)
}
