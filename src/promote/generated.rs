//! Generated files are not merged: they are made again from the merged sources.

use std::collections::BTreeMap;

use super::stage::Stage;
use crate::config::Glob;
use crate::error::{Error, Kind, Result};
use crate::git::{Change, Commit, Entry, Merged, Oid, RepoPath};
use crate::project::Project;
use crate::run::launch::ErrandResult;
use crate::run::{Limit, Reason};
use crate::time::Span;
use crate::{notice, text, trust};

const DEFAULT_BUDGET: Span = Span::seconds(10 * 60);

/// Lets `ours` stand wherever a generated file conflicts, until [`regenerate`] replaces it.
pub fn excuse(project: &Project, mut merged: Merged, ours: Oid) -> Result<Merged> {
    if merged.conflicts.is_empty() {
        return Ok(merged);
    }
    let (objects, commands) = (&project.repo.objects, trust::trusted(project)?);
    let excused = merged.conflicts.extract_if(.., |path| commands.regenerates(path));
    let kept: Vec<(RepoPath, Option<Entry>)> =
        excused.map(|path| objects.entry(ours, &path).map(|entry| (path, entry))).collect::<Result<_>>()?;
    merged.tree = objects.edit(merged.tree, kept.iter().map(|(path, entry)| (path, *entry)))?;
    Ok(merged)
}

/// `top`, which builds on `onto`, with its generated files made afresh.
pub fn regenerate(project: &Project, onto: Oid, mut top: Oid) -> Result<Oid> {
    let (repo, objects) = (&project.repo, &project.repo.objects);
    let any = |globs: &[Glob], path: &RepoPath| globs.iter().any(|glob| glob.matches(path));
    for rule in trust::trusted(project)?.generated.iter().filter(move |_| top != onto) {
        let commit: Commit = objects.commit(top)?;
        let changes: Vec<Change> = objects.diff(objects.tree_of(onto)?, commit.tree)?;
        if !changes
            .iter()
            .any(|change| rule.inputs.is_empty() || any(&rule.inputs, &change.path) || any(&rule.paths, &change.path))
        {
            continue;
        }
        notice::progress(format!("regenerating {}", text::some_of(&rule.paths)));
        let stage: Stage = Stage::ready(project, top)?;
        let result: ErrandResult =
            stage.run(project, &rule.run, Limit::choose(None, rule.timeout, Some(DEFAULT_BUDGET)))?;
        if result.outcome.reason != Reason::Ok {
            let message: String = format!(
                "`{}` failed on the merged tree: {}\n{}",
                rule.run,
                result.outcome.detail,
                result.last_lines(20)
            );
            return Err(Error::new(Kind::Check, message.trim_end()).hint("run `tabs sync`, mend it, and promote again"));
        }
        let mut edits: BTreeMap<RepoPath, Option<Entry>> = BTreeMap::new();
        for path in stage.tree.dirty()?.into_iter().map(|dirty| dirty.path).filter(|path| any(&rule.paths, path)) {
            let entry: Option<Entry> = repo.entry_for(
                &stage.tree,
                &path.on_disk(&stage.tree.root),
                &path,
                objects.entry(commit.tree, &path)?,
            )?;
            edits.insert(path, entry);
        }
        let tree: Oid = objects.edit(commit.tree, edits.iter().map(|(path, entry)| (path, *entry)))?;
        if tree != commit.tree {
            // Into the last commit, so that the branch's tip is never stale even for one commit.
            top = repo.copy_commit(&commit, tree, &commit.parents)?;
        }
    }
    Ok(top)
}
