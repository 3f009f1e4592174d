//! Brings a tab up to its target, under its own commits and edits.

use std::collections::BTreeSet;

use serde::Serialize;

use super::follow::{branch_of, is_blocked_by_files, record_base, shift, warn_of_withdrawn};
use super::published::{self, Merges};
use super::replay::{self, Replayed};
use super::review::Urgency;
use super::{draft, folder, landed_files, landing, rebase, review, worktree_at_rest};
use crate::git::{Branch, Change, Commit, Oid, RepoPath, Worktree};
use crate::linked::InRepo;
use crate::merge::driver::Driver;
use crate::merge::{self, Conflicts, Resolution};
use crate::operation::{Initiator, Operation};
use crate::os::interrupt;
use crate::project::{Project, Target};
use crate::snapshot::change::{FileEffect, HeadChange, Position, TreeChange, TreeName};
use crate::snapshot::{self, Cause, Reach, Saved, Subject};
use crate::store::name::TabId;
use crate::tab::{Base, ProgressChange, Tab, stack};
use crate::util::error::{Error, Kind, Result};
use crate::util::{notice, text};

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
    pub resolved: Vec<Resolution>,
    /// What the same sync did in each `[[repo]]`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub repos: Vec<InRepo<Synced>>,
}

/// Rebases a tab onto the target's tip, keeping its uncommitted edits, and merges what has landed into its
/// drafts. With `continues`, it first goes on with a rebase that has stopped.
pub(super) fn sync(project: &Project, id: &TabId, initiator: &Initiator, continues: bool) -> Result<Synced> {
    let mut resolved = Vec::new();
    let synced = interrupt::cancellable(|| {
        let tab = Tab::get(project, id)?;
        let stopped = tab.tree(project).filter(|tree| continues && tree.rebased_branch().is_some());
        if let Some(tree) = &stopped {
            let _lock = Tab::lock(project, id)?;
            rebase::go_on(&tab.on_target(project)?, tree, &mut resolved)?;
        }
        let tab = tab.with_present_names(project)?;
        notice::or_warn("this goes by the remote as last fetched", review::refresh(project, &tab, Urgency::Brief));
        stack::follow_parent(project, Tab::get(project, id)?, false)?;
        sync_tab(project, id, initiator, &mut resolved)
            .map(|synced| Synced { moved: synced.moved || stopped.is_some(), ..synced })
    });
    synced.inspect_err(|_| resolved.iter().for_each(|resolution| notice::progress(resolution.to_string())))
}

/// Does as [`sync`] does, with the remote as last fetched. `resolved` is filled even if this fails.
pub(super) fn sync_tab(
    project: &Project,
    id: &TabId,
    initiator: &Initiator,
    resolved: &mut Vec<Resolution>,
) -> Result<Synced> {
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
        tab.worktree.as_ref().map_or(Ok(false), |_| take_in_and_rebase(project, &tab, tip, resolved)).and_then(
            |moved| {
                let mut drafts = draft::refresh(project, &tab, tip, &mut saved, resolved)?;
                drafts.extend(folder::refresh(project, &tab, &mut saved, resolved)?);
                Ok(Synced { commit: tip, moved, target, drafts, resolved: resolved.clone(), repos: Vec::new() })
            },
        );
    // A sync that stops at a conflict has changed things too.
    if synced.is_ok() || synced.as_ref().is_err_and(|error| error.kind == Kind::Conflict) {
        notice::or_warn("this was not logged", log(project, initiator, &tab, tip, logged, saved, has_overlap));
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
    initiator: &Initiator,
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
    change
        .attach_to(Operation::new(Some(&before.id), "sync", format!("{what} {}", tip.short())).by(initiator))
        .record(project);
    Ok(())
}

/// Takes in what others have pushed to the tab's branch, and rebases it onto `tip`. Returns whether it moved.
fn take_in_and_rebase(project: &Project, tab: &Tab, tip: Oid, resolved: &mut Vec<Resolution>) -> Result<bool> {
    let tree = worktree_at_rest(project, tab)?;
    let branch = branch_of(project, tab, &tree)?;
    let has_moved = review::take_in(project, tab, &branch)?;
    Ok(replay_on(project, tab, (tree, branch), tip, resolved)? || has_moved)
}

fn replay_on(
    project: &Project,
    tab: &Tab,
    (tree, branch): (Worktree, Branch),
    tip: Oid,
    resolved: &mut Vec<Resolution>,
) -> Result<bool> {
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
    landed_files::require_single_landing(project, tab, &base, Some(&tree))?;
    merge::newest::note_commits(project, tab, &base)?;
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
    let (rebased, by_strategy, conflicts) = match replayed {
        Replayed::Clean(rebased, by_strategy) => match shift(project, branch.clone(), head, rebased, "tabs: sync") {
            Err(error) if is_blocked_by_files(&error) => (Some(rebased), by_strategy, Conflicts::default()),
            other => {
                other.map(|()| merge::add_resolutions(resolved, by_strategy))?;
                return record_base(project, &tab.id, tip).map(|()| true);
            }
        },
        Replayed::Conflict(conflicts) => (None, Vec::new(), conflicts),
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
    let edits = merge::has_strategies(project).then(|| tree.create_stash()).transpose()?.flatten();
    let driver = Driver::new(project, [onto, head].into_iter().chain(base.own.iter().copied()).chain(edits))?;
    if driver.is_some() {
        merge::newest::note_files(project, &tree, Some(&tab.id), tree.dirty()?.iter().map(|dirty| &dirty.path))?;
    }
    rebase::require_edits_to_survive(project, &tree, [upstream, head, onto], rebased, driver.as_ref())?;
    let by_union = replay::net_change(project, &base, onto)?.map(|all| all.kept_removals).unwrap_or_default();
    let [onto, upstream] = match rebased {
        _ if by_union.is_empty() && by_strategy.is_empty() => [onto, upstream],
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

    merge::add_resolutions(resolved, by_strategy);
    let run = || project.repo.rebase(&tree, [onto, upstream], driver.as_ref().map(|driver| &driver.settings));
    rebase::run(project, (&tree, &branch), driver.as_ref(), conflicts, resolved, run)?;
    record_base(project, &tab.id, tip).map(|()| true)
}
