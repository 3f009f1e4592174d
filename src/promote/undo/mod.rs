//! Undoes a promote, and lands its work again.
//!
//! Each step can be repeated, and the undo is logged last. So after a crash the same command finishes the job.

mod give_back;
pub mod target;
pub mod together;

use serde::{Deserialize, Serialize};

use self::target::{MovedBy, Reverted, Reverting};
use super::receipt::{Purpose, Receipt};
use super::replay::{self, Replayed};
use super::{Offer, batch, follow, post_merge};
use crate::claim::step;
use crate::git::{Branch, Expect, Oid, RepoPath};
use crate::merge::Conflicts;
use crate::operation::{BranchMove, Initiator, Operation, Reversal};
use crate::os::interrupt;
use crate::project::Project;
use crate::store::LockName;
use crate::tab::{Base, ProgressChange, Tab, stack};
use crate::util::error::{Error, Kind, Result};
use crate::util::time::Timestamp;
use crate::util::{notice, text};

/// What is needed to undo a promote.
#[derive(Serialize, Deserialize)]
pub struct Landing {
    pub(super) branch: Branch,
    /// The promote's commits are those after this one, up to `to`.
    pub(super) from: Oid,
    pub(super) to: Oid,
    pub(super) receipt: Receipt,
    /// This tells the tab from a later one of the same name.
    pub(super) entered: Option<Timestamp>,
    pub(super) progress: ProgressChange,
}

impl Reversal for Landing {
    const KEY: &str = "landing";
}

/// What is needed to land the work of an undone promote again.
#[derive(Serialize, Deserialize)]
pub struct Withdrawal {
    /// Its receipt names the commit that the tab got back.
    landing: Landing,
    /// The branch that holds the work, where no tab could take it.
    kept: Option<(Branch, Oid)>,
}

impl Withdrawal {
    /// Returns the promote that it has undone.
    pub fn landing(&self) -> &Landing {
        &self.landing
    }
}

impl Landing {
    /// Fails if the promote has landed in more repositories than are about to be undone.
    pub fn require_whole(&self, repositories: usize) -> Result<()> {
        let others = &self.receipt.together_with;
        if others.len() < repositories {
            return Ok(());
        }
        Err(Error::refused(format!(
            "it goes together with work in {}",
            text::some_of(others.iter().map(|it| it.display()))
        ))
        .hint("undo it in the repository whose .tabs.toml lists the others, while all of them are in place"))
    }
}

impl Reversal for Withdrawal {
    const KEY: &str = "withdrawal";
}

/// What an undo did, or in a dry run would do.
#[derive(Default, Serialize)]
pub struct UndoReport {
    /// One line for each step, for people. With none there was nothing to undo.
    pub actions: Vec<String>,
    /// The files that change.
    pub paths: Vec<RepoPath>,
}

impl Landing {
    /// Returns the tab that promoted, unless it has ended.
    fn tab(&self, project: &Project) -> Result<Option<Tab>> {
        let tab = self.receipt.tab.as_ref().map(|id| Tab::find(project, id)).transpose()?.flatten();
        Ok(tab.filter(|tab| Some(tab.entered) == self.entered))
    }

    fn kept_branch(&self) -> Branch {
        let owner = self.receipt.tab.as_ref().map_or("promote", |id| id.as_str());
        Branch::under(crate::tab::KEPT_BRANCHES, format!("{owner}-{}", self.to.short()))
    }

    /// Takes the commits off the target or reverts them, and gives the tab its work back.
    pub fn undo(self, project: &Project, initiator: &Initiator, dry_run: bool) -> Result<UndoReport> {
        let project = &target::on_branch(project, &self.branch, [self.from, self.to])?;
        let report = interrupt::cancellable(|| self.withdraw(project, initiator, dry_run, None));
        post_merge::run_due(project);
        report
    }

    /// Carries the undo out. `reverted` is the target's move, where that has been made already.
    fn withdraw(
        mut self,
        project: &Project,
        initiator: &Initiator,
        dry_run: bool,
        reverted: Option<Reverted>,
    ) -> Result<UndoReport> {
        let _lock = self.tab(project)?.filter(|_| !dry_run).map(|tab| Tab::lock(project, &tab.id)).transpose()?;
        let tab = self.tab(project)?;
        let tree = tab.as_ref().and_then(|tab| tab.tree(project));
        tree.iter().try_for_each(super::require_at_rest)?;
        let kept = self.kept_branch();
        let reverting = Reverting {
            from: self.from,
            to: self.to,
            tab: tab.as_ref().map(|tab| &tab.id).or(initiator.actor.as_ref()),
            moved_by: MovedBy::Promote {
                own_tree: tree.as_ref(),
                own_branches: tab.iter().filter_map(|tab| tab.branch.clone()).chain([kept.clone()]).collect(),
            },
        };
        let planned = reverted.map_or_else(|| reverting.plan(project), Ok)?;
        if dry_run {
            let mut report = planned.report(project)?;
            report.actions.push(tab.map_or(format!("keep the work on branch {kept}"), |tab| given_back(&tab)));
            return Ok(report);
        }
        // Until the tab has its work back, this branch keeps it.
        set_branch(project, &kept, Some(self.to))?;
        let reverted = reverted.map_or_else(|| reverting.carry_out(project, planned), Ok).inspect_err(|_| {
            let is_landed = project.target_tip().and_then(|tip| project.repo.objects.is_ancestor(self.to, tip));
            if is_landed.unwrap_or(false) {
                notice::or_warn(&format!("{kept} was not removed"), set_branch(project, &kept, None));
            }
        })?;
        interrupt::finish();
        let mut report = reverted.report(project)?;
        let given = tab.as_ref().map(|tab| give_back::give_back(project, tab, &mut self, &reverted)).transpose();
        let kept = match (notice::or_warn("the tab did not get its work back", given).flatten(), &tab) {
            (Some(true), Some(tab)) => {
                notice::or_warn("its step numbers were not reopened", step::reopen(project, tab, self.from, self.to));
                notice::or_warn(
                    "the tabs that were stacked on it are not any more",
                    stack::take_back_children(project, tab),
                );
                report.actions.push(given_back(tab));
                set_branch(project, &kept, None).map(|()| None)?
            }
            _ => {
                // On top of a revert, the same commits would count as merged already.
                let tip = match replay::reapply(project, self.from, self.to, reverted.after)? {
                    Replayed::Clean(copy, _) => copy,
                    Replayed::Conflict(_) => self.to,
                };
                report.actions.push(format!("keep the work on branch {kept}"));
                set_branch(project, &kept, Some(tip)).map(|()| Some((kept, tip)))?
            }
        };
        let mut operation = Operation::new(self.receipt.tab.as_ref(), "undo", report.actions.join("; ")).by(initiator);
        operation.refs.push(reverted.branch_move(project)?);
        operation.refs.extend(kept.clone().map(|(branch, tip)| BranchMove { branch, before: None, after: Some(tip) }));
        operation.reversed_by(&Withdrawal { landing: self, kept }).record(project);
        Ok(report)
    }
}

fn given_back(tab: &Tab) -> String {
    format!("give tab {} its work back, as unlanded", tab.id)
}

/// Creates, moves or deletes a branch that only this undo uses.
fn set_branch(project: &Project, branch: &Branch, tip: Option<Oid>) -> Result<()> {
    let lock = project.lock(LockName::Worktrees)?;
    let now = project.repo.read_ref(&branch.full())?;
    if now != tip && project.repo.checkout_of(&project.shared, branch)?.is_none() {
        project.repo.swap_branch(&lock, &project.shared, branch, Expect::from(now), tip, crate::tab::UNDO_MESSAGE)?;
    }
    tip.map_or(Ok(()), |_| project.repo.flush_branch(branch))
}

/// Moves a branch other than the shared one, with its files where it is checked out.
pub fn shift_branch(project: &Project, branch: &Branch, old: Oid, new: Oid) -> Result<()> {
    follow::shift(project, branch.clone(), old, new, crate::tab::UNDO_MESSAGE)
}

/// Does as [`shift_branch`] does, or changes nothing and returns false where uncommitted work is in the way.
pub fn move_with_files(project: &Project, branch: &Branch, old: Oid, new: Oid) -> Result<bool> {
    match shift_branch(project, branch, old, new) {
        Err(error) if follow::is_blocked_by_files(&error) => Ok(false),
        moved => moved.map(|()| true),
    }
}

/// Tells whether a promote would land all the commits after `from`, up to `to`. It leaves out other people's, and those
/// that a person took off the target.
pub fn are_unlanded(project: &Project, tab: Option<&Tab>, from: Oid, to: Oid) -> Result<bool> {
    let own = Base::of(project, tab, to, tab.map_or_else(|| project.target_tip(), |tab| tab.target_tip(project))?)?.own;
    Ok(project.repo.objects.range(to, &[from])?.iter().all(|id| own.contains(id)))
}

/// Makes the changes between two commits again on `onto`, and fails where they conflict there.
pub fn reapply_or_refuse(project: &Project, from: Oid, to: Oid, onto: Oid) -> Result<Oid> {
    match replay::reapply(project, from, to, onto)? {
        Replayed::Clean(copy, _) => Ok(copy),
        Replayed::Conflict(Conflicts { paths, .. }) => {
            Err(Error::new(Kind::Conflict, format!("later commits conflict in {}", text::some_of(&paths)))
                .hint("nothing was changed; `git reflog` shows the old commits, to merge by hand")
                .fact("paths", paths))
        }
    }
}

impl Withdrawal {
    /// Lands the work again, through the queue and its checks. What the tab has made since stays in the tab.
    pub fn undo(self, project: &Project, initiator: &Initiator, dry_run: bool) -> Result<UndoReport> {
        let Landing { branch, from, to, .. } = &self.landing;
        let project = &target::on_branch(project, branch, [*from, *to])?;
        let report = interrupt::cancellable(|| self.land_again(project, initiator, dry_run));
        post_merge::run_due(project);
        report
    }

    fn land_again(&self, project: &Project, initiator: &Initiator, dry_run: bool) -> Result<UndoReport> {
        let (report, offer) = self.offer(project, initiator)?;
        if !dry_run && !report.actions.is_empty() {
            batch::land(project, offer, false)?;
            self.follow(project)?;
        }
        Ok(report)
    }

    /// Makes the offer that lands the work again, and says what that does.
    fn offer(&self, project: &Project, initiator: &Initiator) -> Result<(UndoReport, Offer)> {
        let Landing { branch, from, to, receipt, .. } = &self.landing;
        let objects = &project.repo.objects;
        let tip = project.target_tip()?;
        let copy = match replay::reapply(project, *from, *to, tip)? {
            Replayed::Clean(copy, _) => copy,
            Replayed::Conflict(paths) => {
                return Err(super::conflict(
                    project,
                    &paths,
                    "land it from its tab, with `tabs sync` and `tabs promote`",
                ));
            }
        };
        let commits = objects.range(copy, &[tip])?.len();
        let paths = project.repo.objects.changed_paths(tip, copy)?;
        let actions = (commits > 0).then(|| format!("land {} on {branch} again", text::count(commits, "commit")));
        let report = UndoReport { actions: actions.into_iter().collect(), paths };
        if commits == 0 {
            return Ok((report, Offer::new(tip, Receipt::default())));
        }
        let tab = self.landing.tab(project)?;
        let is_landing_source = tab.as_ref().map_or(Ok(false), |tab| self.lands_all_of_source(project, tab, copy))?;
        let receipt = Receipt {
            tab: tab.as_ref().map(|tab| tab.id.clone()),
            source: receipt.source.filter(|_| is_landing_source),
            purpose: Purpose::Redo(initiator.clone()),
            ..receipt.clone()
        };
        Ok((report, Offer::new(copy, receipt)))
    }

    /// Moves the tab up once the work has landed again, and removes the branch that kept it.
    fn follow(&self, project: &Project) -> Result<()> {
        interrupt::finish();
        if let Some(tab) = self.landing.tab(project)?.filter(|tab| !tab.liveness().is_dead()) {
            notice::or_warn("the tab stays behind", follow::follow(project, &tab.id));
            super::draft::keep_bases(project, &tab.id);
        }
        match &self.kept {
            Some((kept, tip)) if project.repo.read_ref(&kept.full())? == Some(*tip) => set_branch(project, kept, None),
            _ => Ok(()),
        }
    }

    /// Tells whether landing `copy` lands the tab's source commit and all its unlanded work below that. Only then may
    /// the tab count those as landed. Otherwise it keeps them, and its next replay drops what is there already.
    fn lands_all_of_source(&self, project: &Project, tab: &Tab, copy: Oid) -> Result<bool> {
        let (objects, receipt) = (&project.repo.objects, &self.landing.receipt);
        let head = tab.tree(project).map(|tree| project.repo.head_commit(&tree)).transpose()?.flatten();
        let Some((source, head)) = receipt.source.zip(head) else { return Ok(false) };
        if !objects.is_ancestor(source, head)? {
            return Ok(false);
        }
        let mut base = Base::of(project, Some(tab), source, project.target_tip()?)?;
        base.settle(project, receipt.checked_out)?;
        let files = objects.tree_of(copy)?;
        Ok(replay::net_change(project, &base, copy)?.is_some_and(|all| all.conflicts.is_empty() && all.tree == files))
    }
}
