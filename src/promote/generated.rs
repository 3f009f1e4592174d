//! Generated files are not merged: they are made again from the merged sources.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;
use std::time::{Duration, UNIX_EPOCH};

use super::check_worktree::CheckWorktree;
use crate::config::{Generated, Glob};
use crate::git::{Entry, Oid, RepoPath};
use crate::merge::Merged;
use crate::project::Project;
use crate::run::{Limit, Reason, trust};
use crate::util::error::{AtPath, Error, Kind, Result};
use crate::util::time::Span;
use crate::util::{notice, text};

const DEFAULT_BUDGET: Span = Span::seconds(10 * 60);

fn any(globs: &[Glob], path: &RepoPath) -> bool {
    globs.iter().any(|glob| glob.matches(path))
}

/// Resolves conflicts in generated files by generating them. One that its generator does not write stays a conflict.
pub fn resolve_generated(project: &Project, mut merged: Merged, ours: Oid) -> Result<Merged> {
    if merged.conflicts.is_empty() {
        return Ok(merged);
    }
    let objects = &project.repo.objects;
    let rules = trust::trusted(project)?.generated;
    // A generator cannot work from sources that hold conflict markers.
    if !merged.conflicts.paths.iter().all(|path| rules.iter().any(|rule| any(&rule.paths, path))) {
        return Ok(merged);
    }
    let unmarked: Vec<Option<Entry>> =
        merged.conflicts.paths.iter().map(|path| objects.entry(ours, path)).collect::<Result<_>>()?;
    merged.tree = objects.edit(merged.tree, merged.conflicts.paths.iter().zip(unmarked))?;
    let long_ago = UNIX_EPOCH + Duration::from_secs(86_400);
    for rule in &rules {
        if !merged.conflicts.paths.iter().any(|path| any(&rule.paths, path)) {
            continue;
        }
        let worktree =
            CheckWorktree::ready(project, objects.throwaway_commit(merged.tree, Some(project.target_tip()?))?)?;
        let file = |path: &RepoPath| path.on_disk(&worktree.tree.root);
        for old in merged
            .conflicts
            .paths
            .iter()
            .map(file)
            .filter(|file| file.is_file() && !file.is_symlink())
            .collect::<Vec<PathBuf>>()
        {
            // Windows sets the time only of a file that is open for writing.
            File::options().write(true).open(&old).and_then(|old| old.set_modified(long_ago)).at("write", &old)?;
        }
        merged.tree = generate(project, &worktree, rule, merged.tree)?;
        let written = |path: &RepoPath| {
            file(path)
                .symlink_metadata()
                .is_ok_and(|found| found.is_file() && found.modified().is_ok_and(|time| time != long_ago))
        };
        merged.conflicts.paths.retain(|path| !(any(&rule.paths, path) && written(path)));
    }
    Ok(merged)
}

/// Runs a rule's command in the check worktree, which holds `tree`. Returns that tree with the rule's files as they
/// were left.
fn generate(project: &Project, worktree: &CheckWorktree, rule: &Generated, tree: Oid) -> Result<Oid> {
    let repo = &project.repo;
    let objects = &project.repo.objects;
    notice::progress(format!("regenerating {}", text::some_of(&rule.paths)));
    let budget = Limit::choose(None, rule.timeout, Some(DEFAULT_BUDGET));
    let result = worktree.run(project, ("regenerating", &rule.run), budget, None)?;
    if result.outcome.reason != Reason::Ok {
        let message =
            format!("`{}` failed on the merged tree: {}\n{}", rule.run, result.outcome.detail, result.last_lines(20));
        return Err(Error::new(Kind::Check, message.trim_end()).hint("fix the sources or the command, and try again"));
    }
    let mut edits = BTreeMap::new();
    for path in worktree.tree.dirty()?.into_iter().map(|dirty| dirty.path).filter(|path| any(&rule.paths, path)) {
        let entry =
            repo.entry_for(&worktree.tree, &path.on_disk(&worktree.tree.root), &path, objects.entry(tree, &path)?)?;
        edits.insert(path, entry);
    }
    objects.edit(tree, edits.iter().map(|(path, entry)| (path, *entry)))
}

/// Regenerates the files whose inputs changed between `onto` and `top`. Returns `top`, amended if any came out
/// different.
pub fn regenerate(project: &Project, onto: Oid, mut top: Oid) -> Result<Oid> {
    let objects = &project.repo.objects;
    for rule in &trust::trusted(project)?.generated {
        let commit = objects.commit(top)?;
        let changes = objects.diff(objects.tree_of(onto)?, commit.tree)?;
        if changes
            .iter()
            .any(|change| rule.inputs.is_empty() || any(&rule.inputs, &change.path) || any(&rule.paths, &change.path))
        {
            let tree = generate(project, &CheckWorktree::ready(project, top)?, rule, commit.tree)?;
            if tree != commit.tree {
                // They go into the last commit, so that the branch's tip is never stale.
                top = project.repo.copy_commit(&commit, tree, &commit.parents)?;
            }
        }
    }
    Ok(top)
}
