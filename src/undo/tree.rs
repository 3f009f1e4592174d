//! Undoes an operation on one working tree: its moves of `HEAD` and of branches, and its changes to files.
//!
//! Everything is planned first, so a conflict changes nothing. The present files go into a snapshot before any is written.

use std::collections::BTreeSet;

use super::place::Place;
use super::refs::{HeadStep, branches_to_move_back, head_step, move_back};
use crate::git::{Branch, Expect, Oid, RepoPath};
use crate::merge::newest;
use crate::operation::{BranchMove, Initiator, Operation};
use crate::os::{failpoint, interrupt};
use crate::project::Project;
use crate::promote::undo::target::{MovedBy, Reverted, Reverting, require_commits};
use crate::promote::undo::{UndoReport, move_with_files};
use crate::promote::{self, landing};
use crate::snapshot::change::{FileEffect, HeadChange, Position, TreeChange};
use crate::snapshot::reverse::{FileChange, FilePlan};
use crate::snapshot::{self, Cause, Reach, Saved, Snapshot, Subject};
use crate::store::name::TabId;
use crate::tab::{ProgressChange, Tab, UNDO_MESSAGE};
use crate::util::error::{Error, Result};
use crate::util::{notice, text};

/// Undoes `operation`, and logs that. `moved` is where `HEAD` was before and after it.
pub fn undo(
    project: &Project,
    operation: &Operation,
    change: &TreeChange,
    moved: Option<[Position; 2]>,
    initiator: &Initiator,
    dry_run: bool,
) -> Result<UndoReport> {
    let tab = Place::find(project, &change.tree)?.tab.filter(|_| !dry_run);
    let _lock = tab.map(|tab| Tab::lock(project, &tab.id)).transpose()?;
    let place = Place::find(project, &change.tree)?;
    let plan = TreePlan::new(project, &place, change, moved, operation.initiator.actor.as_ref())?;
    let report = plan.report()?;
    if dry_run || report.actions.is_empty() {
        return Ok(report);
    }
    let redo = interrupt::cancellable(|| plan.carry_out(&format!("before undoing {}", operation.id)))?;
    let restored = place.tree.iter().try_for_each(|tree| newest::restore_times(project, tree, &report.paths));
    notice::or_warn("a file that goes by time counts as written just now", restored);
    let about = place.tab.as_ref().map(|tab| &tab.id).or(operation.tab.as_ref());
    redo.attach_to(Operation::new(about, "undo", report.actions.join("; ")).by(initiator)).record(project);
    Ok(report)
}

/// All that an undo will do to a tree. Nothing has been changed yet.
pub struct TreePlan<'a> {
    project: &'a Project,
    place: &'a Place,
    change: &'a TreeChange,
    actor: Option<&'a TabId>,
    now: Option<Position>,
    head: HeadStep,
    /// The committed trees before and after the operation, as far as they are still to be told apart.
    committed: [Oid; 2],
    /// The move of the shared branch, which has rules of its own.
    shared: Option<(Reverting<'a>, Reverted)>,
    branches: Vec<BranchMove>,
    stashes: Vec<Oid>,
    files: FilePlan<'a>,
}

impl<'a> TreePlan<'a> {
    /// Works out the plan. It fails where later work is in the way.
    pub fn new(
        project: &'a Project,
        place: &'a Place,
        change: &'a TreeChange,
        moved: Option<[Position; 2]>,
        actor: Option<&'a TabId>,
    ) -> Result<Self> {
        let objects = &project.repo.objects;
        place.tree.iter().try_for_each(promote::require_at_rest)?;
        let progress = change.progress.as_ref().zip(place.tab.as_ref());
        if progress.is_some_and(|(progress, tab)| progress.is_superseded_in(tab)) {
            return Err(Error::refused("the tab has synced or promoted again since").hint("undo that first"));
        }
        require_commits(project, moved.iter().flatten().map(|position| position.commit))?;
        let now = place.position(project)?;
        let shared_branch = project.shared_branch()?;
        let mut branches = branches_to_move_back(project, &change.branches)?;
        let mut shared = branches
            .extract_if(.., |it| it.branch == shared_branch && it.before.is_some() && it.after.is_some())
            .last();
        let mut commits = moved.as_ref().map(|[before, after]| [before.commit, after.commit]);
        let mut head = HeadStep::Stay;
        if let (Some([before, after]), Some(now)) = (&moved, &now) {
            if before.branch == after.branch
                && before != after
                && now.branch.as_ref() == Some(&shared_branch)
                && now.branch == after.branch
            {
                shared = snapshot::change::branch_move(before, after);
            } else {
                head = head_step(project, place, [before, after, now], &branches)?;
            }
            commits = match &head {
                HeadStep::Switch(target) if now != after || target != before => Some([target.commit, now.commit]),
                HeadStep::Stay if shared.is_none() && before != after => Some([before.commit; 2]),
                _ => commits,
            };
        }
        let committed = match commits {
            Some([before, after]) => [objects.tree_of(before)?, objects.tree_of(after)?],
            None => [objects.empty_tree(); 2],
        };
        let shared = shared.and_then(|moved| moved.before.zip(moved.after)).map(|(from, to)| {
            let reverting = Reverting { from, to, tab: actor, moved_by: MovedBy::Command };
            reverting.plan(project).map(|planned| (reverting, planned))
        });
        let on_stack = if change.stashes.is_empty() { Vec::new() } else { project.repo.stash_entries()? };
        let stashes: Vec<Oid> = change.stashes.iter().rev().filter(|id| !on_stack.contains(id)).copied().collect();
        require_commits(project, stashes.iter().copied())?;
        let shared = shared.transpose()?;
        let files = plan_files(project, place, change, actor, committed)?;
        Ok(Self { project, place, change, actor, now, head, committed, shared, branches, stashes, files })
    }

    /// Says what it would do.
    pub fn report(&self) -> Result<UndoReport> {
        let mut report =
            self.shared.as_ref().map(|(_, planned)| planned.report(self.project)).transpose()?.unwrap_or_default();
        let name = |position: &Position| position.branch.as_ref().map_or("HEAD".to_owned(), Branch::to_string);
        report.actions.extend(self.branches.iter().map(|BranchMove { branch, before, .. }| match before {
            Some(tip) => format!("put {branch} back at {}", tip.short()),
            None => format!("delete {branch}"),
        }));
        match (&self.head, &self.now) {
            (HeadStep::Move(target), Some(now)) => {
                report.actions.push(format!("move {} to {}", name(now), target.short()))
            }
            (HeadStep::Switch(target), _) => {
                let target = target.branch.as_ref().map_or(target.commit.short(), Branch::to_string);
                report.actions.push(format!("switch back to {target}"));
            }
            _ => {}
        }
        report.actions.extend(self.stashes.iter().map(|id| format!("put {} back on the stash stack", id.short())));
        let paths: BTreeSet<RepoPath> = report.paths.drain(..).chain(self.files.paths()).collect();
        if !paths.is_empty() {
            report.actions.push(format!("put back {}", text::some_of(&paths)));
        }
        report.paths.extend(paths);
        Ok(report)
    }

    /// Carries it out, and returns the change that this made in turn.
    pub fn carry_out(mut self, note: &str) -> Result<TreeChange> {
        let Self { project, place, change, .. } = self;
        let subject = place.subject(project)?;
        let saved = snapshot::save(project, &subject, Cause::Restore, Reach::Thorough, note)?;
        failpoint::reach("undo.saved")?;
        let mut redo = TreeChange::new(change.tree.clone(), HeadChange::None, FileEffect::Untouched, None);
        let mut span = self.now.clone().map(|now| [now.clone(), now]);
        let mut has_followed = false;
        if let Some((reverting, planned)) = &self.shared {
            let Reverted { before, after, .. } = reverting.carry_out(project, *planned)?;
            let branch = project.shared_branch()?;
            has_followed = self.now.as_ref().is_some_and(|now| now.branch.as_ref() == Some(&branch));
            if has_followed {
                span = Some([before, after].map(|commit| Position { branch: Some(branch.clone()), commit }));
            } else {
                redo.branches.push(BranchMove { branch, before: Some(before), after: Some(after) });
            }
        }
        let _shield = interrupt::check_and_shield()?;
        interrupt::finish();
        // The branch that the tree is leaving moves only after that, so that its files need not follow.
        let here = self.now.as_ref().and_then(|now| now.branch.clone());
        let (late, early): (Vec<BranchMove>, Vec<BranchMove>) = self
            .branches
            .iter()
            .cloned()
            .partition(|moved| matches!(self.head, HeadStep::Switch(_)) && Some(&moved.branch) == here.as_ref());
        early.iter().try_for_each(|moved| move_back(project, moved))?;
        if let (HeadStep::Move(target), Some(Position { branch: Some(branch), commit })) = (&self.head, &self.now) {
            has_followed = move_with_files(project, branch, *commit, *target)?;
        }
        if has_followed {
            // The committed changes are out of the files by now, which leaves the uncommitted ones.
            self.files = plan_files(project, place, change, self.actor, [self.committed[0]; 2])?;
        }
        self.write(&saved.snapshot, has_followed)?;
        late.iter().try_for_each(|moved| move_back(project, moved))?;
        let reversed = |moved: BranchMove| BranchMove { before: moved.after, after: moved.before, ..moved };
        redo.branches.extend(early.into_iter().chain(late).map(reversed));
        self.stashes.iter().try_for_each(|id| project.repo.store_stash_entry(*id))?;
        if let Some((progress, tab)) = change.progress.as_ref().zip(place.tab.as_ref()) {
            let after = Tab::edit(project, &tab.id, |tab| {
                progress.undo(tab);
                Ok(())
            })?;
            redo.progress = Some(ProgressChange::between(tab, &after));
        }
        if !self.files.kept.is_empty() {
            let older = change.saved.as_ref().map(|saved| format!("; snapshot {} has the older versions", saved.id));
            let kept = text::some_of(&self.files.kept);
            notice::warn(format!("written since, and so left as they are: {kept}{}", older.unwrap_or_default()));
        }
        if let Some([before, after]) = &mut span {
            match &self.head {
                HeadStep::Stay => {}
                HeadStep::Move(target) => after.commit = *target,
                HeadStep::Switch(target) => *after = target.clone(),
            }
            redo.head = HeadChange::Known { before: before.clone(), after: after.clone() };
        }
        drop(self);
        finish_redo(project, &subject, saved, redo)
    }

    /// Writes the files and the index, and then moves `HEAD` unless that has happened with its files.
    fn write(&self, saved: &Snapshot, has_followed: bool) -> Result<()> {
        let Some((tree, now)) = self.place.tree.as_ref().zip(self.place.position(self.project)?) else {
            return self.files.write_files(saved);
        };
        let target = match &self.head {
            HeadStep::Move(commit) if !has_followed => Position { commit: *commit, ..now.clone() },
            HeadStep::Switch(target) => target.clone(),
            _ => now.clone(),
        };
        let overtaken = || Error::refused("a commit was made meanwhile").hint("run this command again");
        // No landing may move the branch or its files meanwhile.
        let branch = target.branch.as_ref().or(now.branch.as_ref());
        let lock = branch.map(|branch| landing::lock_branch(self.project, branch)).transpose()?;
        let tip =
            target.branch.as_ref().map(|branch| self.project.repo.read_ref(&branch.full())).transpose()?.flatten();
        if target != now
            && (Some(&now) != self.now.as_ref()
                || target.branch != now.branch && tip.is_some_and(|tip| tip != target.commit))
        {
            return Err(overtaken());
        }
        self.files.write_files(saved)?;
        failpoint::reach("undo.written")?;
        self.files.write_index([now.commit, target.commit], saved)?;
        match (&target.branch, &lock) {
            _ if target == now => {}
            (Some(branch), Some(lock)) if target.branch == now.branch => {
                if !self.project.repo.swap_branch(
                    lock,
                    tree,
                    branch,
                    Expect::At(now.commit),
                    Some(target.commit),
                    UNDO_MESSAGE,
                )? {
                    return Err(overtaken());
                }
            }
            _ => tree.set_head(&target.head(), UNDO_MESSAGE)?,
        }
        lock.map_or(Ok(()), |lock| self.project.repo.release_noted(lock))
    }
}

fn finish_redo(project: &Project, subject: &Subject, saved: Saved, redo: TreeChange) -> Result<TreeChange> {
    let after = snapshot::save_result(project, subject, Reach::Thorough)?;
    Ok(TreeChange { files: FileEffect::Compared(after.id), saved: Some(saved.into()), ..redo })
}

fn plan_files<'a>(
    project: &'a Project,
    place: &'a Place,
    change: &'a TreeChange,
    actor: Option<&'a TabId>,
    committed: [Oid; 2],
) -> Result<FilePlan<'a>> {
    FilePlan::new(
        project,
        &FileChange {
            tree: place.tree.as_ref(),
            committed,
            effect: &change.files,
            saved: change.saved.as_ref(),
            actor,
        },
    )
}
