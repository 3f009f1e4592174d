//! Lets a `git rebase` merge by the strategies, with `tabs` as its merge driver.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::{File, Resolution};
use crate::git::{self, Oid, OwnDriver, RepoPath};
use crate::os::{self, files};
use crate::project::Project;
use crate::store::{Versioned, journal};
use crate::util::error::{AtPath, Result};

impl Versioned for Resolution {}

/// The driver for one rebase, and the folder in which it reports.
pub struct Driver {
    pub settings: OwnDriver,
    folder: TempDir,
}

impl Driver {
    /// Sets it up for the files in these commits. Returns `None` if none of them has a strategy.
    pub fn new(project: &Project, commits: impl IntoIterator<Item = Oid>) -> Result<Option<Self>> {
        let objects = &project.repo.objects;
        let (mut paths, mut last) = (BTreeSet::<RepoPath>::new(), objects.empty_tree());
        for commit in commits.into_iter().filter(|_| super::has_strategies(project)) {
            let tree = objects.tree_of(commit)?;
            paths.extend(objects.diff(std::mem::replace(&mut last, tree), tree)?.into_iter().map(|change| change.path));
        }
        paths.retain(|path| File::in_tree(project, path).method.is_some());
        if paths.is_empty() {
            return Ok(None);
        }
        let folder = tempfile::tempdir().at("create", &std::env::temp_dir())?;
        let text = |path: PathBuf| os::slashed(&path).to_string_lossy().into_owned();
        let words = [text(os::this_binary()?), "git-hook".into(), "merge".into(), text(report(folder.path()))];
        Ok(Some(Self { settings: OwnDriver::new(&project.repo, folder.path(), &words, &paths)?, folder }))
    }

    /// Lists the files that it has merged.
    pub fn resolved(&self) -> Result<Vec<Resolution>> {
        let mut all = Vec::new();
        journal::read(&report(self.folder.path()))?
            .into_iter()
            .for_each(|one| super::add_resolutions(&mut all, vec![one]));
        Ok(all)
    }
}

fn report(folder: &Path) -> PathBuf {
    folder.join("resolved.jsonl")
}

/// Merges the files that git has handed to the driver into the second, and tells whether that is free of conflicts.
/// Returns `None` for a file that no strategy takes.
pub fn run(project: &Project, report: &Path, versions: [&Path; 3], path: &RepoPath) -> Result<Option<bool>> {
    let [base, ours, theirs] = versions.map(|file| std::fs::read(file).at("read", file));
    let (contents, mut resolved) = ([base?, ours?, theirs?], Vec::new());
    let texts = contents.each_ref().map(Vec::as_slice);
    let file = File::in_tree(project, path);
    if !file.method.is_some_and(|method| method.takes(texts)) {
        return Ok(None);
    }
    let merged = file.merge(texts.map(Some), &mut resolved)?.flatten();
    resolved.iter().try_for_each(|resolution| journal::append(report, resolution).map(drop))?;
    let is_clean = merged.is_some();
    merged
        .or_else(|| git::with_conflict_markers(texts))
        .map_or(Ok(()), |content| files::write(versions[1], content))?;
    Ok(Some(is_clean))
}
