//! Runs the `git rebase` of a sync that has conflicts or uncommitted edits to deal with.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::landing;
use crate::git::{Branch, Change, Dirty, DirtyState, Oid, RepoPath, Worktree};
use crate::merge::driver::Driver;
use crate::merge::{self, Conflicts, Resolution};
use crate::os::{failpoint, interrupt};
use crate::project::Project;
use crate::util::error::{Error, Kind, Result};
use crate::util::notice::{self, Waiting};
use crate::util::text;

/// Runs `git`, which starts a rebase of the branch or goes on with one, and fails unless that has ended cleanly.
/// `expected` has the advice for the conflicts that it may stop at.
pub(super) fn run(
    project: &Project,
    (tree, branch): (&Worktree, &Branch),
    driver: Option<&Driver>,
    expected: Conflicts,
    resolved: &mut Vec<Resolution>,
    git: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let stashed = tree.stranded_autostashes(branch)?;
    // Ended halfway, the rebase would leave the edits in its autostash.
    let _shield = interrupt::check_and_shield()?;
    interrupt::finish();
    let result = notice::while_waiting_for("`git rebase`", git);
    failpoint::reach("sync.rebased")?;
    if let Some(edits) = tree.stranded_autostashes(branch)?.into_iter().find(|id| !stashed.contains(id)) {
        bring_back(tree, edits)?;
    }
    if driver.is_some() {
        merge::newest::restore_times(project, tree, tree.dirty()?.iter().map(|dirty| &dirty.path))?;
    }
    merge::add_resolutions(resolved, driver.map_or(Ok(Vec::new()), Driver::resolved)?);
    let conflicts = Conflicts { paths: tree.unmerged()?, ..expected };
    // Git alone would stop at each later commit that needs a strategy.
    let go_on = if driver.is_some() { "tabs sync --continue" } else { "git rebase --continue" };
    let hint = match (tree.unfinished(), conflicts.is_empty()) {
        (None, true) => return result,
        (None, false) => "resolve the conflicts in your uncommitted edits, then `git reset`".to_owned(),
        // Stopped with no conflict, as by a failed signature: git's own words say why.
        (Some(_), true) if result.is_err() => {
            return result
                .map_err(|error| error.hint(format!("fix the cause, then run `{go_on}` or `git rebase --abort`")));
        }
        (Some(_), _) => format!(
            "resolve the conflicts, `git add` the files and run `{go_on}`; uncommitted edits return when the rebase ends"
        ),
    };
    Err(super::conflict(project, &conflicts, &hint))
}

/// Goes on with the rebase that has stopped in this tree, if one has.
pub(super) fn go_on(project: &Project, tree: &Worktree, resolved: &mut Vec<Resolution>) -> Result<()> {
    let Some(branch) = tree.rebased_branch() else { return Ok(()) };
    let repo = &project.repo;
    let tips: Vec<Oid> = repo.head_commit(tree)?.into_iter().chain(repo.read_ref(&branch.full())?).collect();
    let to_come = tips.last().map_or(Ok(Vec::new()), |old| repo.objects.range(*old, &tips[..1]))?;
    let driver = Driver::new(project, tips.into_iter().chain(to_come).chain(tree.autostash()?))?;
    let git = || repo.continue_rebase(tree, driver.as_ref().map(|driver| &driver.settings));
    run(project, (tree, &branch), driver.as_ref(), Conflicts::default(), resolved, git)
}

/// Applies an autostash that the rebase did not put back. Git takes another command's `index.lock` for a conflict: it
/// leaves the edits on the stash stack, and exits 0. The entry stays there, since one can be dropped only by its place,
/// which other tabs may shift.
fn bring_back(tree: &Worktree, edits: Oid) -> Result<()> {
    let deadline = Instant::now() + landing::PATIENCE;
    let mut waiting = Waiting::begin();
    while tree.unmerged()?.is_empty() {
        match tree.apply_stash(edits) {
            Ok(_) => break,
            Err(_) if Instant::now() < deadline => {
                waiting.name(|| landing::index_holder(tree));
                std::thread::sleep(Duration::from_millis(20));
            }
            Err(error) => {
                return Err(Error::new(
                    error.kind,
                    format!("the uncommitted edits are not back in their files: {error}"),
                )
                .hint(format!("fix the cause, then run: git stash apply {edits}")));
            }
        }
    }
    Ok(())
}

/// Refuses a rebase that would lose uncommitted work. `git rebase` overwrites ignored files, passes edits through their
/// clean filters, and leaves those that conflict on the stash stack that all tabs share.
pub(super) fn require_edits_to_survive(
    project: &Project,
    tree: &Worktree,
    [upstream, head, tip]: [Oid; 3],
    rebased: Option<Oid>,
    driver: Option<&Driver>,
) -> Result<()> {
    let objects = &project.repo.objects;
    let (ours, theirs) = (objects.tree_of(head)?, objects.tree_of(rebased.unwrap_or(tip))?);
    let is_loose = |dirty: &Dirty| matches!(dirty.state, DirtyState::Untracked | DirtyState::Ignored);
    let (loose, edited): (Vec<Dirty>, Vec<Dirty>) = tree.dirty_and_ignored()?.into_iter().partition(is_loose);
    let edited: Vec<RepoPath> = edited.into_iter().map(|dirty| dirty.path).collect();
    let stripped = project.repo.stripped_by_filters(tree, &edited)?;
    if !stripped.is_empty() {
        let message =
            format!("a rebase would lose the edits that a clean filter strips from {}", text::some_of(&stripped));
        return Err(Error::new(Kind::Refused, message)
            .hint("set them aside with `tabs park`, run `tabs sync` again, and then `tabs unpark`")
            .fact("paths", stripped));
    }
    let spelling = project.repo.spelling();
    let loose: Vec<RepoPath> = loose.iter().map(|dirty| spelling.key(&dirty.path)).collect();
    let collides = |change: &Change| {
        let exists = || change.path.on_disk(&tree.root).symlink_metadata().is_ok();
        let path = spelling.key(&change.path);
        change.new.is_some() && loose.iter().any(|loose| loose.is_under(&path) || path.is_under(loose) && exists())
    };
    // The rebase checks out the tip and then each commit, so a file that any of them tracks counts.
    let mut changes = objects.diff(ours, theirs)?;
    for commit in objects.range(head, &[upstream])?.into_iter().chain([tip]) {
        changes.extend(objects.diff(ours, objects.tree_of(commit)?)?);
    }
    let mut paths: BTreeSet<RepoPath> = changes.into_iter().filter(collides).map(|change| change.path).collect();
    let mut conflicts = Conflicts::default();
    if rebased.is_some()
        && let Some(edits) = tree.create_stash()?
    {
        // It is git that puts the edits back, and its union merge would bring removed lines with them.
        let merged = merge::trees_in(project, tree, [ours, theirs, objects.tree_of(edits)?])?;
        for Resolution { path, .. } in merged.resolved {
            let is_driven = driver.map_or(Ok(false), |driver| driver.settings.is_used_for(tree, &path))?;
            paths.extend((!is_driven).then_some(path));
        }
        conflicts = merged.conflicts;
        paths.extend(conflicts.paths.drain(..).chain(merged.kept_removals));
    }
    conflicts.paths.extend(paths);
    if conflicts.is_empty() {
        return Ok(());
    }
    let message = format!("uncommitted work here conflicts with what comes in: {}", text::some_of(&conflicts.paths));
    Err(conflicts.attach_to(Error::refused(message), "commit it or move it away, then run `tabs sync` again"))
}
