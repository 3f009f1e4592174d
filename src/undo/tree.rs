//! Undoes an operation on one working tree: its moves of `HEAD` and of branches, and its changes to files.
//!
//! Everything is planned first, so a conflict changes nothing. The present files go into a snapshot before any is written.

use std::collections::BTreeSet;

use crate::git::{Branch, Expect, Oid, RepoPath, Worktree};
use crate::operation::{BranchMove, Initiator, Operation};
use crate::os::{self, failpoint, interrupt};
use crate::project::Project;
use crate::promote::undo::shared_branch::{Reverted, Reverting, require_commits};
use crate::promote::undo::{UndoReport, move_with_files, reapply_or_refuse};
use crate::promote::{self, landing};
use crate::snapshot::change::{FileEffect, HeadChange, Position, TreeChange, TreeName};
use crate::snapshot::reverse::{FileChange, FilePlan};
use crate::snapshot::{self, Cause, Reach, Saved, Snapshot, Subject};
use crate::store::name::TabId;
use crate::tab::{Base, ProgressChange, Tab, UNDO_MESSAGE};
use crate::util::error::{Error, Kind, Result};
use crate::util::{notice, text};

/// The folders that a [`TreeName`] means now.
pub struct Place {
    /// This is `None` for a tab that has only a sidecar.
    pub tree: Option<Worktree>,
    pub tab: Option<Tab>,
}

impl Place {
    /// Finds them, or says why they are gone.
    pub fn find(project: &Project, name: &TreeName) -> Result<Self> {
        let gone = |what: String, hint: &str| Error::new(Kind::NotFound, what).hint(hint);
        match name {
            TreeName::Shared => Ok(Self { tree: Some(project.shared.clone()), tab: None }),
            TreeName::Other(root) => match project.repo.linked_worktree(root)?.filter(|tree| tree.root.exists()) {
                Some(tree) => Ok(Self { tree: Some(tree), tab: None }),
                None => {
                    Err(gone(format!("{} is gone", root.display()), "`tabs snapshot list --all` shows its snapshots"))
                }
            },
            TreeName::Tab { id, entered } => match Tab::find(project, id)?.filter(|tab| tab.entered == *entered) {
                Some(tab) if tab.worktree.is_some() && tab.tree().is_none() => Err(gone(
                    format!("the worktree of tab {id} is gone"),
                    &format!("to get it back, run: tabs enter {id}"),
                )),
                Some(tab) => Ok(Self { tree: tab.tree(), tab: Some(tab) }),
                None => Err(gone(format!("tab {id} has ended"), "undo its leave first; `tabs log` shows that")),
            },
        }
    }

    /// Returns what a snapshot of these folders is taken of.
    pub fn subject(&self, project: &Project) -> Result<Subject> {
        match (&self.tab, &self.tree) {
            (Some(tab), _) => Ok(Subject::tab(project, tab)),
            (None, tree) => Subject::tree(project, tree.as_ref().unwrap_or(&project.shared)),
        }
    }

    /// Reads where its `HEAD` is.
    pub fn position(&self, project: &Project) -> Result<Option<Position>> {
        Ok(self.tree.as_ref().map(|tree| Position::of(project, tree)).transpose()?.flatten())
    }
}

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
    let about = place.tab.as_ref().map(|tab| &tab.id).or(operation.tab.as_ref());
    redo.attach_to(Operation::new(about, "undo", report.actions.join("; ")).by(initiator)).record(project);
    Ok(report)
}

/// How `HEAD` gets back.
enum HeadStep {
    Stay,
    /// The branch that is checked out moves, or a detached `HEAD` does.
    Move(Oid),
    /// The tree goes back to another branch, or to none.
    Switch(Position),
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
        if let Some((tree, command)) = place.tree.as_ref().and_then(|tree| Some((tree, tree.unfinished()?))) {
            let end = if command == "bisect" { "reset" } else { "--abort" };
            return Err(Error::refused(format!("a {command} is under way in {}", tree.root.display()))
                .hint(format!("finish it, or give it up: git -C {} {command} {end}", os::quote_path(&tree.root))));
        }
        if change
            .progress
            .as_ref()
            .zip(place.tab.as_ref())
            .is_some_and(|(progress, tab)| progress.is_superseded_in(tab))
        {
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
            let reverting = Reverting { from, to, tab: actor, own_tree: None, own_branches: Vec::new() };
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
        if let Some((reverting, _)) = &self.shared {
            let Reverted { before, after, .. } = reverting.carry_out(project)?;
            let branch = Some(project.shared_branch()?);
            has_followed = self.now.as_ref().is_some_and(|now| now.branch == branch);
            match (has_followed, branch) {
                (true, branch) => {
                    span = Some([before, after].map(|commit| Position { branch: branch.clone(), commit }))
                }
                (false, branch) => redo.branches.extend(branch.map(|branch| BranchMove {
                    branch,
                    before: Some(before),
                    after: Some(after),
                })),
            }
        }
        let _shield = interrupt::check_and_shield()?;
        interrupt::finish();
        for moved in &self.branches {
            move_back(project, moved)?;
            redo.branches.push(BranchMove { branch: moved.branch.clone(), before: moved.after, after: moved.before });
        }
        if let (HeadStep::Move(target), Some(Position { branch: Some(branch), commit })) = (&self.head, &self.now) {
            has_followed = move_with_files(project, branch, *commit, *target)?;
        }
        if has_followed {
            // The committed changes are out of the files by now, which leaves the uncommitted ones.
            self.files = plan_files(project, place, change, self.actor, [self.committed[0]; 2])?;
        }
        self.write(&saved.snapshot, has_followed)?;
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
        // No landing may move the branch or its files meanwhile.
        let branch = target.branch.as_ref().or(now.branch.as_ref());
        let lock = branch.map(|branch| landing::lock_branch(self.project, branch)).transpose()?;
        let tip =
            target.branch.as_ref().map(|branch| self.project.repo.read_ref(&branch.full())).transpose()?.flatten();
        if target != now
            && (Some(&now) != self.now.as_ref()
                || target.branch != now.branch && tip.is_some_and(|tip| tip != target.commit))
        {
            return Err(Error::refused("a commit was made meanwhile").hint("run this command again"));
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
                    return Err(Error::refused("a commit was made meanwhile").hint("run this command again"));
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

/// Decides how `HEAD` gets back from where an operation took it, and keeps the commits that were made since.
fn head_step(
    project: &Project,
    place: &Place,
    [before, after, now]: [&Position; 3],
    branches: &[BranchMove],
) -> Result<HeadStep> {
    let objects = &project.repo.objects;
    let is_back =
        now.branch == before.branch && (before.branch != after.branch && now.branch.is_some() || now == before);
    if before == after || is_back {
        return Ok(HeadStep::Stay);
    }
    // Leaving a detached `HEAD` would leave its later commits on no branch.
    if now.branch != after.branch || before.branch != after.branch && now.branch.is_none() && now != after {
        let back = after
            .branch
            .as_ref()
            .map_or(format!("--detach {}", after.commit.short()), |branch| text::quote(branch.as_str()));
        return Err(Error::refused("the tree has been switched elsewhere since")
            .hint(format!("first go back there: git switch {back}")));
    }
    if before.branch != after.branch {
        let Some(branch) = &before.branch else { return Ok(HeadStep::Switch(before.clone())) };
        if let Some(other) = project.repo.checkout_of(&project.shared, branch)? {
            return Err(Error::refused(format!("{branch} is checked out in {}", other.root.display()))
                .hint("switch that tree to another branch first"));
        }
        let restored = branches.iter().find(|moved| moved.branch == *branch).map(|moved| moved.before);
        let tip = restored.map_or_else(|| project.repo.read_ref(&branch.full()), Ok)?;
        let deleted = || Error::refused(format!("{branch} has been deleted since")).hint("undo that first");
        return Ok(HeadStep::Switch(Position { branch: Some(branch.clone()), commit: tip.ok_or_else(deleted)? }));
    }
    if now.commit == after.commit {
        return Ok(HeadStep::Move(before.commit));
    }
    if objects.is_ancestor(after.commit, before.commit)? {
        let target = reapply_or_refuse(project, after.commit, before.commit, now.commit)?;
        return Ok(if target == now.commit { HeadStep::Stay } else { HeadStep::Move(target) });
    }
    let own = Base::of(project, place.tab.as_ref(), now.commit, project.shared_tip()?)?.own;
    if !objects.is_ancestor(after.commit, now.commit)?
        || objects.range(now.commit, &[after.commit])?.iter().any(|id| !own.contains(id))
    {
        return Err(Error::refused("the branch has been rewritten, or has taken in other people's commits, since")
            .hint(format!("undo that first, or pick what you need from its old tip, {}", before.commit.short())));
    }
    reapply_or_refuse(project, after.commit, now.commit, before.commit).map(HeadStep::Move)
}

/// Keeps those moves of other branches that have not been taken back yet. One that has moved on stops the undo.
fn branches_to_move_back(project: &Project, moves: &[BranchMove]) -> Result<Vec<BranchMove>> {
    require_commits(project, moves.iter().filter_map(|moved| moved.before))?;
    let mut due = Vec::new();
    for moved in moves {
        let now = project.repo.read_ref(&moved.branch.full())?;
        let is_shared =
            moved.branch == project.shared_branch()? && now.is_some() && moved.before.and(moved.after).is_some();
        let is_stuck = moved.before.is_none() && project.repo.checkout_of(&project.shared, &moved.branch)?.is_some();
        if now != moved.before && !is_shared && (now != moved.after || is_stuck) {
            let keep = moved
                .before
                .map(|old| format!("to keep its old commits under another name, run: git branch NAME {}", old.short()));
            return Err(Error::refused(format!("{} has been moved or checked out since", moved.branch))
                .hint(keep.unwrap_or("delete it yourself if you no longer need it".to_owned())));
        }
        due.extend((now != moved.before).then(|| moved.clone()));
    }
    Ok(due)
}

fn move_back(project: &Project, BranchMove { branch, before, after }: &BranchMove) -> Result<()> {
    if let Some((old, new)) = after.zip(*before) {
        return promote::undo::shift_branch(project, branch, old, new);
    }
    let lock = landing::lock_branch(project, branch)?;
    let is_swapped =
        project.repo.swap_branch(&lock, &project.shared, branch, Expect::from(*after), *before, UNDO_MESSAGE)?;
    project.repo.release_noted(lock)?;
    if is_swapped {
        Ok(())
    } else {
        Err(Error::refused(format!("{branch} moved meanwhile")).hint("run this command again"))
    }
}
