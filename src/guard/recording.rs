//! Logs a git command that the guard lets through, with what `tabs undo` needs to know of it.

use std::path::Path;

use super::invocation::Invocation;
use super::policy::Policy;
use crate::git::{Oid, RepoPath, Worktree};
use crate::operation::{BranchMove, Operation, OperationId};
use crate::os::{Process, files};
use crate::project::Project;
use crate::snapshot::change::{Discarded, FileEffect, HeadChange, Position, SavedFiles, TreeChange, TreeName};
use crate::util::error::Result;
use crate::util::notice;

/// Logs a command that is about to run in `folder` of `tree`, whose files are in `saved`. It has no process yet if it
/// is logged from its shell line.
pub(super) fn record_command(
    policy: &Policy,
    (process, git): (Option<&Process>, &Invocation),
    tree: &Worktree,
    folder: &Path,
    saved: SavedFiles,
) {
    let project = policy.project;
    let mut operation = start(policy, (process, git), tree, folder);
    operation.snapshot = Some(saved.id.clone());
    if let Some(change) =
        notice::or_warn("this cannot be undone", describe(project, git, tree, folder, saved)).flatten()
    {
        operation = change.attach_to(operation);
    }
    operation.record(project);
}

fn start(
    policy: &Policy,
    (process, git): (Option<&Process>, &Invocation),
    tree: &Worktree,
    folder: &Path,
) -> Operation {
    // An agent's user may still decline a line.
    let ran = if process.is_some() { "ran" } else { "was about to run" };
    let text = format!("{ran} `{}` in {}", git.line(), folder.components().as_path().display());
    let mut operation = Operation::new(policy.caller.as_ref(), "git", text);
    operation.id = process.map_or(operation.id, |process| id_of(process, tree));
    operation
}

/// Returns the id for what a git process does in a tree. Git calls the tripwire and the hooks many times, and the same
/// id makes those calls one operation.
fn id_of(process: &Process, tree: &Worktree) -> OperationId {
    OperationId::from_seed(&format!("{:?} {}", process.id(), tree.root.display()))
}

/// Returns `None` for a command whose work is not that of one tree, or whose result cannot be told.
fn describe(
    project: &Project,
    git: &Invocation,
    tree: &Worktree,
    folder: &Path,
    saved: SavedFiles,
) -> Result<Option<TreeChange>> {
    let Some(files) = file_effect(project, git, tree, folder)? else { return Ok(None) };
    // An aborted rebase cannot be started again where it was, but the edits that it held can come back.
    let head = match Position::of(project, tree)? {
        position if tree.unfinished().is_some() => HeadChange::between(position.clone(), position),
        _ => HeadChange::logged(project, tree, &git.verb, git.options().has("detach"))?,
    };
    Ok(Some(TreeChange::new(TreeName::of(project, tree), head, files, Some(saved))))
}

fn file_effect(project: &Project, git: &Invocation, tree: &Worktree, folder: &Path) -> Result<Option<FileEffect>> {
    let options = git.options();
    let objects = &project.repo.objects;
    let from_top = |word: &&str| RepoPath::within(&tree.root, &files::resolve_parent(&folder.join(word)));
    let discards = |words: &[&str], source: Option<Oid>| {
        // Magic such as `:!x` is taken to reach everything. That can only bring back more than was lost.
        let is_plain = !options.has("pathspec-from-file") && words.iter().all(|word| !word.starts_with(':'));
        let pathspecs = if is_plain { words.iter().filter_map(from_top).collect() } else { Vec::new() };
        Discarded { pathspecs, source, tracked: true, ..Discarded::default() }
    };
    let tree_of = |revision: &str| match revision {
        "HEAD" | "@" => project.repo.head_commit(tree)?.map(|head| objects.tree_of(head)).transpose(),
        _ => tree.resolve(&format!("{revision}^{{tree}}")),
    };
    // A snapshot does not say which files were staged just as they are, so the index is kept as a tree.
    let index = || -> Result<Option<Oid>> {
        let Some(head) = project.repo.head_commit(tree)? else { return Ok(None) };
        let committed = objects.tree_of(head)?;
        if project.repo.index_is_tree(tree, committed) {
            return Ok(Some(committed));
        }
        let staged = tree.staged(None, head)?;
        objects.edit(committed, staged.iter().map(|(path, entry)| (path, *entry))).map(Some)
    };
    let words = options.positional();
    let discarded = match git.verb.as_str() {
        _ if super::effect::resumes(git) => return Ok(None),
        "worktree" | "bisect" | "sparse-checkout" | "submodule" | "submodule--helper" => return Ok(None),
        "stash" if matches!(git.subcommand(), "pop" | "apply" | "branch" | "drop" | "clear") => return Ok(None),
        "stash" => {
            let before_dashes = options.operands.strip_prefix(&["push"]).unwrap_or_default().iter().copied();
            let paths: Vec<&str> = before_dashes.chain(options.rest.iter().map(String::as_str)).collect();
            Discarded { ignored: options.has("all"), ..discards(&paths, tree_of("HEAD")?) }
        }
        "clean" => {
            let words = if words.is_empty() { vec!["."] } else { words };
            Discarded { tracked: false, ignored: options.has_any(&["x", "X"]), ..discards(&words, None) }
        }
        "reset" if options.has("hard") => discards(&[], None),
        "reset" if options.has_any(&["keep", "merge"]) => return Ok(Some(FileEffect::Followed)),
        "reset" | "symbolic-ref" | "update-ref" => return Ok(Some(FileEffect::Untouched)),
        "rm" if options.has("cached") => return Ok(Some(FileEffect::Untouched)),
        "rm" => discards(&words, Some(objects.empty_tree())),
        "mv" => {
            let Some((target, sources)) = words.split_last() else { return Ok(None) };
            let into_folder = folder.join(target).is_dir();
            let pair = |source: &&str| {
                let name = into_folder.then(|| files::name_of(source.as_ref()));
                Some([
                    from_top(source)?,
                    from_top(&name.map_or(target.to_string(), |name| format!("{target}/{name}")).as_str())?,
                ])
            };
            return Ok(sources.iter().map(pair).collect::<Option<_>>().map(FileEffect::Moved));
        }
        "restore" if options.has("staged") && !options.has("worktree") => return Ok(Some(FileEffect::Untouched)),
        "restore" => {
            let source = options.value("source").or(options.has("staged").then_some("HEAD"));
            discards(&words, source.map_or_else(index, tree_of)?)
        }
        "checkout" | "switch" if options.has_any(&["force", "discard-changes"]) && options.rest.is_empty() => {
            let is_path = |word: &&str| git.verb == "checkout" && folder.join(word).exists();
            let paths: Vec<&str> = words.iter().copied().filter(is_path).collect();
            discards(&paths, if paths.is_empty() { None } else { index()? })
        }
        "checkout" if options.has("patch") || options.has("pathspec-from-file") => discards(&[], None),
        "checkout" if !words.is_empty() => {
            // A lone word may be a branch or a path. As a pathspec, a branch's name reaches nothing.
            let revision = options.operands.first().filter(|_| words.len() > 1);
            let source = revision.map(|revision| tree_of(revision)).transpose()?.flatten();
            discards(&words[usize::from(source.is_some())..], source.map_or_else(index, |source| Ok(Some(source)))?)
        }
        "checkout" | "switch" | "merge" | "pull" | "rebase" | "cherry-pick" | "revert" | "am"
            if !options.has_any(&["abort", "skip"]) =>
        {
            return Ok(Some(FileEffect::Followed));
        }
        _ => discards(&[], None),
    };
    Ok(Some(FileEffect::Discarded(discarded)))
}

/// Logs that a command deletes a branch or drops commits from it. Such commands read no index, so no tripwire sees them.
pub(super) fn record_rewrite(policy: &Policy, (process, git): &(Process, Invocation), moved: BranchMove) -> Result<()> {
    let (project, tree) = (policy.project, &policy.project.repo.here);
    let mut change = TreeChange::new(TreeName::of(project, tree), HeadChange::None, FileEffect::Untouched, None);
    let position = Position::of(project, tree)?;
    match (position.filter(|position| position.branch.as_ref() == Some(&moved.branch)), moved.after) {
        (Some(before), Some(commit)) if git.verb == "update-ref" => {
            change.head = HeadChange::Known { after: Position { commit, ..before.clone() }, before };
        }
        (Some(_), _) => return Ok(()),
        (None, _) => change.branches.push(moved),
    }
    record_once(policy, (process, git), &change);
    Ok(())
}

/// Logs a `git stash clear`, or the `git stash drop` of the last entry. Git calls no hook for any other drop.
pub(super) fn record_stash_clear(policy: &Policy, (process, git): &(Process, Invocation)) -> Result<()> {
    let project = policy.project;
    let change =
        TreeChange::new(TreeName::of(project, &project.repo.here), HeadChange::None, FileEffect::Untouched, None);
    let mut stashes = project.repo.stash_entries()?;
    if stashes.is_empty() {
        // A drop has taken the entry out of the reflog by now.
        stashes.extend(project.repo.read_ref("refs/stash")?);
    }
    record_once(policy, (process, git), &TreeChange { stashes, ..change });
    Ok(())
}

/// Logs the branches and stash entries that a command of a shell line is about to delete.
pub(super) fn record_deletion(
    policy: &Policy,
    git: &Invocation,
    tree: &Worktree,
    branches: Vec<BranchMove>,
    stashes: Vec<Oid>,
) {
    let change = TreeChange::new(TreeName::of(policy.project, tree), HeadChange::None, FileEffect::Untouched, None);
    TreeChange { branches, stashes, ..change }
        .attach_to(start(policy, (None, git), tree, &tree.root))
        .record(policy.project);
}

fn record_once(policy: &Policy, (process, git): (&Process, &Invocation), change: &TreeChange) {
    let project = policy.project;
    change.attach_to(start(policy, (Some(process), git), &project.repo.here, &project.folder)).record(project);
}
