//! Brings back a tab that has left or was collected, and ends it again.

use serde::{Deserialize, Serialize};

use super::place::Place;
use super::tree::TreePlan;
use crate::cleanup::{self, Departure, WithWork};
use crate::git::{Branch, Expect, Oid};
use crate::operation::{BranchMove, Initiator, Operation, Reversal};
use crate::os::failpoint;
use crate::project::Project;
use crate::promote::undo::UndoReport;
use crate::promote::undo::target::require_commits;
use crate::snapshot::change::{Discarded, FileEffect, HeadChange, Position, SavedFiles, TreeChange, TreeName};
use crate::snapshot::{self, Reach};
use crate::store::LockName;
use crate::tab::{Observed, Tab, UNDO_MESSAGE, stack};
use crate::util::error::{Error, Result};
use crate::util::{notice, text};
use crate::{checkout, claim, setup};

/// What is needed to end a tab again that an undo has brought back.
#[derive(Serialize, Deserialize)]
pub struct Comeback {
    tree: TreeName,
    /// Whether it had left despite unlanded work.
    was_forced: bool,
    #[serde(default)]
    was_discarded: bool,
    position: Option<Position>,
    /// The snapshot of its files when it was back.
    files: String,
}

impl Reversal for Comeback {
    const KEY: &str = "comeback";
}

/// Gives an ended tab its record, branch, files, steps and reservations back. Its jobs and roles stay ended.
///
/// The undo is logged last, and each step leaves what is there already. So after a crash the same command finishes it.
pub fn bring_back(
    project: &Project,
    departure: &Departure,
    initiator: &Initiator,
    dry_run: bool,
) -> Result<UndoReport> {
    let id = &departure.tab.id;
    if let Some(other) = Tab::find(project, id)?.filter(|tab| tab.entered != departure.tab.entered) {
        return Err(Error::refused(format!("its name has been taken since, by {}", other.describe())).hint(format!(
            "end that tab first, or get only the files: tabs snapshot restore {} --to DIR",
            departure.snapshot
        )));
    }
    let discarded = departure.discarded.as_deref().unwrap_or_default();
    discarded.iter().filter(|_| !dry_run).try_for_each(|(_, tip)| snapshot::commits::bring_back(project, *tip))?;
    let commits = departure.position.iter().map(|position| position.commit).chain(departure.branch_tip);
    require_commits(project, commits.filter(|_| !dry_run || discarded.is_empty()))?;
    let mut report =
        UndoReport { actions: vec![format!("bring back tab {id} with its files and commits")], paths: Vec::new() };
    if dry_run {
        return Ok(report);
    }
    let ended = departure.tab.as_brought_back(project, departure.last_target.as_ref())?;
    let (tab, lock) = checkout::reinstate(project, &ended, departure.branch_tip)?;
    if let Some(tree) = tab.tree(project) {
        departure.written.iter().try_for_each(|commit| Observed::Written { commit: *commit }.note(&tree))?;
    }
    failpoint::reach("undo.reinstated")?;
    let place = Place { tree: tab.tree(project), tab: Some(tab.clone()) };
    let name = TreeName::of_tab(&tab);
    let restore = |change: &TreeChange, moved| {
        let plan = TreePlan::new(project, &place, change, moved, Some(id))?;
        let paths = plan.report()?.paths;
        plan.carry_out(&format!("as tab {id} came back")).map(|_| paths)
    };
    // Git's record of a rebase has gone with the worktree, so the tab comes back as `git rebase --abort` would leave it.
    let then = departure.position.clone().filter(|_| departure.rebase.is_none());
    let then_and_now = then.clone().zip(place.position(project)?);
    if let Some((then, now)) = then_and_now.filter(|(then, now)| then.branch != now.branch) {
        let switch = TreeChange::new(name.clone(), HeadChange::None, FileEffect::Followed, None);
        notice::or_warn("the worktree stays on the tab's own branch", restore(&switch, Some([then, now])));
    }
    if let Some(tree) = &place.tree {
        // Git fills only an empty folder, so this comes before the files.
        notice::or_warn("its submodules are not checked out", setup::ready::fill_submodules(project, tree));
    }
    let everything =
        Discarded { tracked: departure.rebase.is_none(), ignored: true, sidecars: true, ..Discarded::default() };
    let saved = SavedFiles { id: departure.snapshot.clone(), except: Vec::new() };
    let files = TreeChange::new(name.clone(), HeadChange::None, FileEffect::Discarded(everything), Some(saved));
    let position = then.or(place.position(project)?);
    report.paths = restore(&files, position.map(|position| [position.clone(), position]))?;
    let mut applied = None;
    if let Some((rebase, tree)) = departure.rebase.as_ref().zip(place.tree.as_ref()) {
        let apply = |stash: &Oid| notice::or_warn("its edits stay in an autostash", tree.apply_stash(*stash)).is_some();
        applied = rebase.autostash.filter(apply);
        let snapshot = &departure.snapshot;
        notice::warn(format!(
            "it is as it was before its unfinished rebase; snapshot {snapshot} has what was resolved so far"
        ));
    }

    let mut operation = Operation::new(Some(id), "undo", report.actions.join("; ")).by(initiator);
    operation.refs.extend(tab.branch.clone().map(|branch| BranchMove {
        branch,
        before: None,
        after: departure.branch_tip,
    }));
    operation.refs.extend(remove_kept_branches(project, departure, &tab)?);
    operation.refs.extend(keep_unreached(project, discarded, &tab, applied)?);
    notice::or_warn("some of its claims were not taken again", claim::take_again(project, &tab, &departure.claims));
    notice::or_warn("the tabs that were stacked on it are not any more", stack::take_back_children(project, &tab));
    drop(lock);
    setup::make_ready(project, &tab)?;
    if tab.liveness().is_dead() {
        notice::progress(format!("its owner has ended; `tabs enter {}` resumes it", text::quote(id.as_str())));
    }
    let files = snapshot::save_result(project, &place.subject(project)?, Reach::Usual)?.id;
    let (was_forced, was_discarded) = (departure.was_forced, departure.discarded.is_some());
    let comeback = Comeback { tree: name, was_forced, was_discarded, position: place.position(project)?, files };
    operation.reversed_by(&comeback).record(project);
    Ok(report)
}

/// Deletes the branches that kept the tab's commits, where its own branch has those again and nobody has used them.
fn remove_kept_branches(project: &Project, departure: &Departure, tab: &Tab) -> Result<Vec<BranchMove>> {
    let (repo, Some(own)) = (&project.repo, &tab.branch) else { return Ok(Vec::new()) };
    let Some(own_tip) = repo.read_ref(&own.full())? else { return Ok(Vec::new()) };
    repo.flush_branch(own)?;
    let lock = project.lock(LockName::Worktrees)?;
    let mut removed = Vec::new();
    for (branch, tip) in &departure.kept_branches {
        if repo.objects.is_ancestor(*tip, own_tip)?
            && repo.checkout_of(&project.shared, branch)?.is_none()
            && repo.swap_branch(&lock, &project.shared, branch, Expect::At(*tip), None, UNDO_MESSAGE)?
        {
            removed.push(BranchMove { branch: branch.clone(), before: Some(*tip), after: None });
        }
    }
    Ok(removed)
}

/// Puts on branches those discarded commits that the tab's own branch does not reach, other than the autostash that has
/// been `applied`.
fn keep_unreached(
    project: &Project,
    discarded: &[(Branch, Oid)],
    tab: &Tab,
    applied: Option<Oid>,
) -> Result<Vec<BranchMove>> {
    let (repo, own_tip) = (&project.repo, tab.branch_tip(project)?);
    let mut made = Vec::new();
    for (branch, tip) in discarded.iter().filter(|(_, tip)| ![own_tip, applied].contains(&Some(*tip))) {
        let lock = project.lock(LockName::Worktrees)?;
        if repo.swap_branch(&lock, &project.shared, branch, Expect::Absent, Some(*tip), UNDO_MESSAGE)? {
            notice::progress(format!("the commits that were not on its branch are on {branch}"));
            made.push(BranchMove { branch: branch.clone(), before: None, after: Some(*tip) });
        }
    }
    Ok(made)
}

impl Comeback {
    /// Ends the tab again. Work that it has done since it came back stops that, as it stops a plain `leave`.
    pub fn undo(&self, project: &Project, initiator: &Initiator, dry_run: bool) -> Result<UndoReport> {
        let place = Place::find(project, &self.tree)?;
        let Some(tab) = &place.tab else { return Ok(UndoReport::default()) };
        let force = self.was_forced
            && place.position(project)? == self.position
            && snapshot::is_unchanged_since(project, &place.subject(project)?, &self.files)?;
        if dry_run {
            cleanup::require_may_leave(project, tab, force)?;
        } else {
            let with_work = match (force, self.was_discarded) {
                (false, _) => WithWork::Refuse,
                (true, false) => WithWork::Keep,
                (true, true) => WithWork::Discard,
            };
            cleanup::leave_for(project, &tab.id, with_work, initiator)?.warnings().iter().for_each(notice::warn);
        }
        Ok(UndoReport { actions: vec![format!("end tab {} again", tab.id)], paths: Vec::new() })
    }
}
