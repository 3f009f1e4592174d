//! Undoes a promote that landed in several repositories, and lands it again, in all or in none.
//!
//! Each function takes the main repository last, and returns a report for each.

use super::target::{self, Reverted};
use super::{Landing, UndoReport, Withdrawal};
use crate::operation::Initiator;
use crate::os::interrupt;
use crate::project::Project;
use crate::promote::receipt::{Purpose, Receipt};
use crate::promote::replay::Replayed;
use crate::promote::{Offer, post_merge, require_at_rest, together};
use crate::util::error::Result;

/// Lands a revert in each repository, and gives the tab its work back. No branch moves back, so that the checks see
/// all the reverts together.
pub fn withdraw(parts: Vec<(&Project, Landing)>, initiator: &Initiator, dry_run: bool) -> Result<Vec<UndoReport>> {
    interrupt::cancellable(|| {
        let (mut offers, mut moves) = (Vec::new(), Vec::new());
        for (project, landing) in &parts {
            let project = target::on_branch(project, &landing.branch, [landing.from, landing.to])?;
            let (before, tab) = (project.target_tip()?, landing.tab(&project)?);
            tab.iter().filter_map(|tab| tab.tree(&project)).try_for_each(|tree| require_at_rest(&tree))?;
            let after = match target::revert_on(&project, [landing.from, landing.to], before)? {
                Replayed::Clean(after, _) => after,
                Replayed::Conflict(conflicts) => {
                    let error = target::later_work_conflicts(&project, &conflicts);
                    return Err(error.context(format!("in {}", project.shared.root.display())));
                }
            };
            let receipt = Receipt { purpose: Purpose::Undo { onto: before }, ..Receipt::new(tab.as_ref()) };
            offers.push((project, Offer::new(after, receipt)));
            moves.push(Reverted { before, after, is_reset: false });
        }
        if !dry_run {
            for (moved, landed) in moves.iter_mut().zip(together::land(&offers, false)?) {
                [moved.before, moved.after] = landed.span.unwrap_or([moved.before, landed.commit]);
            }
        }
        let mut reports = Vec::new();
        for (((_, landing), (project, _)), moved) in parts.into_iter().zip(&offers).zip(moves) {
            reports.push(landing.withdraw(project, initiator, dry_run, Some(moved))?);
            post_merge::run_due(project);
        }
        Ok(reports)
    })
}

/// Lands the work of an undone promote again in each repository.
pub fn land_again(parts: Vec<(&Project, Withdrawal)>, initiator: &Initiator, dry_run: bool) -> Result<Vec<UndoReport>> {
    interrupt::cancellable(|| {
        let (mut reports, mut offers) = (Vec::new(), Vec::new());
        for (project, withdrawal) in &parts {
            let Landing { branch, from, to, .. } = &withdrawal.landing;
            let project = target::on_branch(project, branch, [*from, *to])?;
            let (report, offer) = withdrawal.offer(&project, initiator)?;
            reports.push(report);
            offers.push((project, offer));
        }
        if !dry_run {
            together::land(&offers, false)?;
            for ((_, withdrawal), (project, _)) in parts.iter().zip(&offers) {
                withdrawal.follow(project)?;
                post_merge::run_due(project);
            }
        }
        Ok(reports)
    })
}
