//! Brings a tab up to its target, under its own commits and edits.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use serde::Serialize;

use super::follow::{branch_of, is_blocked_by_files, record_base, shift, warn_of_withdrawn};
use super::published::{self, Merges};
use super::replay::{self, Replayed};
use super::review::Urgency;
use super::{draft, landing, review, worktree_at_rest};
use crate::git::{Branch, Change, Commit, Dirty, DirtyState, Oid, RepoPath, Worktree};
use crate::operation::Operation;
use crate::os::{failpoint, interrupt};
use crate::project::{Project, Target};
use crate::snapshot::change::{FileEffect, HeadChange, Position, TreeChange, TreeName};
use crate::snapshot::{self, Cause, Reach, Saved, Subject};
use crate::store::name::TabId;
use crate::tab::{Base, ProgressChange, Tab, stack};
use crate::util::error::{Error, Kind, Result};
use crate::util::notice::{self, Waiting};
use crate::util::text;

/// What a sync did.
#[derive(Serialize)]
pub struct Synced {
    /// The target's tip.
    pub commit: Oid,
    pub moved: bool,
    /// The drafts that took in changes.
    pub drafts: Vec<RepoPath>,
    /// The branch that the tab is now on top of.
    pub target: String,
}

/// Rebases a tab onto the target's tip, keeping its uncommitted edits, and merges what has landed into its
/// drafts.
pub fn sync(project: &Project, id: &TabId) -> Result<Synced> {
    interrupt::cancellable(|| {
        let tab = Tab::get(project, id)?.with_present_names(project)?;
        notice::or_warn("this goes by the remote as last fetched", review::refresh(project, &tab, Urgency::Brief));
        stack::follow_parent(project, Tab::get(project, id)?, false)?;
        sync_tab(project, id)
    })
}

/// Does as [`sync`] does, with the remote as last fetched.
pub(super) fn sync_tab(project: &Project, id: &TabId) -> Result<Synced> {
    let _lock = Tab::lock(project, id)?;
    let tab = Tab::get(project, id)?;
    let project = &tab.on_target(project)?;
    let (tip, target) = (project.target_tip()?, project.target()?.to_string());
    let tree = tab.tree(project);
    let logged =
        tree.as_ref().map_or(Ok(HeadChange::None), |tree| HeadChange::logged(project, tree, "rebase", false))?;
    let mut saved = tree.as_ref().map(|tree| save_overlapping_edits(project, &tab, tree, tip)).transpose()?.flatten();
    let has_overlap = saved.is_some();
    let synced =
        tab.worktree.as_ref().map_or(Ok(false), |_| take_in_and_rebase(project, &tab, tip)).and_then(|moved| {
            Ok(Synced { commit: tip, moved, target, drafts: draft::refresh(project, &tab, tip, &mut saved)? })
        });
    // A sync that stops at a conflict has changed things too.
    if synced.is_ok() || synced.as_ref().is_err_and(|error| error.kind == Kind::Conflict) {
        notice::or_warn("this was not logged", log(project, &tab, tip, logged, saved, has_overlap));
    }
    synced
}

/// Takes a snapshot if the sync changes a file that has uncommitted edits. Edits that have landed already vanish into
/// the new commit, and an undo must bring them back.
fn save_overlapping_edits(project: &Project, tab: &Tab, tree: &Worktree, tip: Oid) -> Result<Option<Saved>> {
    let objects = &project.repo.objects;
    let Some(head) = project.repo.head_commit(tree)?.filter(|head| *head != tip) else { return Ok(None) };
    let dirty: BTreeSet<RepoPath> = project.repo.fast_status(tree).dirty()?.into_iter().map(|it| it.path).collect();
    let is_dirty =
        |change: &Change| dirty.contains(&change.path) || change.path.parents().any(|it| dirty.contains(&it));
    let overlaps = objects.diff(objects.tree_of(head)?, objects.tree_of(tip)?)?.iter().any(is_dirty);
    let save = || snapshot::save(project, &Subject::tab(project, tab), Cause::Guard, Reach::Usual, "before sync");
    overlaps.then(save).transpose()
}

/// Logs a sync of the tab whose record was `before`, unless it changed nothing. `saved` holds its earlier files.
fn log(
    project: &Project,
    before: &Tab,
    tip: Oid,
    logged: HeadChange,
    saved: Option<Saved>,
    has_overlap: bool,
) -> Result<()> {
    let (head, has_moved) = match (before.tree(project), logged) {
        (Some(tree), logged @ HeadChange::Logged { .. }) if tree.unfinished().is_some() => (logged, true),
        (Some(tree), HeadChange::Logged { before, .. }) => {
            let after = Position::of(project, &tree)?;
            let has_moved = after.as_ref() != Some(&before);
            (HeadChange::between(Some(before), after), has_moved)
        }
        _ => (HeadChange::None, false),
    };
    let (files, what) = match &saved {
        None if !has_moved => return Ok(()),
        Some(_) if has_overlap && !has_moved && Tab::get(project, &before.id)?.drafted == before.drafted => {
            return Ok(());
        }
        None => (FileEffect::Followed, "moved up to"),
        Some(_) => {
            let after = snapshot::save_result(project, &Subject::tab(project, before), Reach::Usual)?.id;
            // During a rebase that has stopped, the edits are in its autostash and not in the files.
            let has_files = has_overlap && has_moved && matches!(head, HeadChange::Known { .. });
            let files = if has_files { FileEffect::Compared(after) } else { FileEffect::DraftsMerged(after) };
            (files, if has_moved { "moved up to" } else { "merged its drafts with" })
        }
    };
    let mut change = TreeChange::new(TreeName::of_tab(before), head, files, saved.map(Into::into));
    change.progress = Some(ProgressChange::between(before, &Tab::get(project, &before.id)?));
    change.attach_to(Operation::new(Some(&before.id), "sync", format!("{what} {}", tip.short()))).record(project);
    Ok(())
}

/// Takes in what others have pushed to the tab's branch, and rebases it onto `tip`. Returns whether it moved.
fn take_in_and_rebase(project: &Project, tab: &Tab, tip: Oid) -> Result<bool> {
    let tree = worktree_at_rest(project, tab)?;
    let branch = branch_of(project, tab, &tree)?;
    let has_moved = review::take_in(project, tab, &branch)?;
    Ok(rebase(project, tab, tree, branch, tip)? || has_moved)
}

fn rebase(project: &Project, tab: &Tab, tree: Worktree, branch: Branch, tip: Oid) -> Result<bool> {
    let objects = &project.repo.objects;
    let head = project.repo.head_commit(&tree)?.unwrap_or(tip);
    let mut base = Base::of(project, Some(tab), head, tip)?;
    // A tab can be on top of the tip and still hold commits that were taken off above it.
    if objects.is_ancestor(tip, head)? && base.is_all_that_differs(project)? {
        return Ok(false);
    }
    // A rebase that met a file which it may not write would stop halfway.
    landing::require_access(project, &branch, head, tip)?;
    warn_of_withdrawn(project, tab, &base)?;
    let onto = published::take_in(project, Some(tab), &mut base, tip, Merges::Kept)?;
    let merges: Vec<Commit> = base.own.iter().map(|id| objects.commit(*id)).collect::<Result<_>>()?;
    let merges: Vec<Commit> = merges.into_iter().filter(|commit| commit.parents.len() > 1).collect();
    let target = project.target()?.to_string();
    let replayed = if tab.review.is_some() && !merges.is_empty() && base.is_all_that_differs(project)? {
        // Reviewers read a pushed branch by its first parents.
        replay::merge(&project.with_target(Target::local(branch.clone())), onto, head, &target)?
    } else {
        replay::replay(project, &base, onto)?
    };
    let rebased = match replayed {
        Replayed::Clean(rebased) => match shift(project, branch.clone(), head, rebased, "tabs: sync") {
            Err(error) if is_blocked_by_files(&error) => Some(rebased),
            other => return other.and_then(|()| record_base(project, &tab.id, tip)).map(|()| true),
        },
        Replayed::Conflict(_) => None,
    };
    for merge in &merges {
        if replay::is_merge_with_changes(project, merge)? {
            let (id, line) = (merge.id.short(), text::shell_line(&["git", "merge", &target]));
            let message = format!("this needs a `git rebase`, which would drop the changes made in merge {id}");
            return Err(Error::new(Kind::Conflict, message).hint(format!("commit any edits, and run: {line}")));
        }
    }
    let upstream = match &base.fork_points(project)?[..] {
        [] => tip,
        [fork] => *fork,
        // `git rebase` takes only one commit whose history it leaves out.
        forks => project.repo.write_commit(objects.tree_of(tip)?, forks, b"Other people's commits\n", None)?,
    };
    require_edits_to_survive(project, &tree, [upstream, head, onto], rebased)?;
    let by_union = replay::net_change(project, &base, onto)?.map(|all| all.kept_removals).unwrap_or_default();
    let [onto, upstream] = match rebased {
        _ if by_union.is_empty() => [onto, upstream],
        // The commits are replayed already, which leaves git only the uncommitted edits.
        Some(rebased) => [rebased, head],
        None => {
            let files = text::some_of(&by_union);
            notice::warn(format!(
                "git's union merge brings removed lines back in {files}; take them out before you promote"
            ));
            [onto, upstream]
        }
    };
    // The rebase rewrites committed files too, and what a filter strips from them may be large.
    let reach = if project.repo.one_way_filters().is_empty() { Reach::Usual } else { Reach::Thorough };
    snapshot::save(project, &Subject::tab(project, tab), Cause::Guard, reach, "before sync")?;

    let stashed = tree.stranded_autostashes(&branch)?;
    // Ended halfway, the rebase would leave the edits in its autostash.
    let _shield = interrupt::check_and_shield()?;
    interrupt::finish();
    let result = notice::while_waiting_for("`git rebase`", || project.repo.rebase(&tree, onto, upstream));
    failpoint::reach("sync.rebased")?;
    if let Some(edits) = tree.stranded_autostashes(&branch)?.into_iter().find(|id| !stashed.contains(id)) {
        bring_back(&tree, edits)?;
    }
    let paths = tree.unmerged()?;
    match (tree.unfinished(), paths.is_empty()) {
        (None, true) => result.and_then(|_| record_base(project, &tab.id, tip)).map(|()| true),
        (None, false) => {
            Err(super::conflict(project, &paths, "resolve the conflicts in your uncommitted edits, then `git reset`"))
        }
        // Stopped with no conflict, as by a failed signature: git's own words say why.
        (Some(_), true) if result.is_err() => result
            .map(|_| true)
            .map_err(|error| error.hint("fix the cause, then run `git rebase --continue` or `git rebase --abort`")),
        (Some(_), _) => Err(super::conflict(
            project,
            &paths,
            "resolve the conflicts, `git add` the files and run `git rebase --continue`; uncommitted edits return when the rebase ends",
        )),
    }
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
fn require_edits_to_survive(
    project: &Project,
    tree: &Worktree,
    [upstream, head, tip]: [Oid; 3],
    rebased: Option<Oid>,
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
    if rebased.is_some()
        && let Some(edits) = tree.create_stash()?
    {
        // It is git that puts the edits back, and its union merge would bring removed lines with them.
        let merged = objects.merge_trees(tree, ours, theirs, objects.tree_of(edits)?)?;
        paths.extend(merged.conflicts.into_iter().chain(merged.kept_removals));
    }
    if paths.is_empty() {
        return Ok(());
    }
    Err(Error::new(
        Kind::Refused,
        format!("uncommitted work here conflicts with what comes in: {}", text::some_of(&paths)),
    )
    .hint("commit it or move it away, then run `tabs sync` again")
    .fact("paths", paths))
}
