//! Divides a history into a tab's own commits and those that it is built on.
//!
//! The target's tip alone cannot say: after an amend or a reset there, other people's commits would pass for
//! the tab's. So whatever has ever been on that branch counts, as the tab's record and the branch's reflog tell.

use std::collections::BTreeSet;

use super::Tab;
use super::authorship::makes_commit;
use super::target::has_changes;
use crate::git::{Commit, Oid, ReflogEntry};
use crate::project::Project;
use crate::util::error::Result;

/// The reflog message of each move that `tabs undo` makes by itself, and not through the queue.
pub const UNDO_MESSAGE: &str = "tabs: undo";

/// The history up to `head`, divided into the tab's own commits and other people's.
pub struct Base {
    pub head: Oid,
    /// These and their ancestors need no landing. The first is the target's tip.
    pub settled: Vec<Oid>,
    /// The rest of `head`'s history, newest first.
    pub own: Vec<Oid>,
    /// Where the target has lately been. Empty if there are no own commits to compare with them.
    pub former_tips: Vec<Oid>,
}

impl Base {
    /// Divides the history up to `head`. Without a tab, only the project's target and its reflog count.
    pub fn of(project: &Project, tab: Option<&Tab>, head: Oid, target_tip: Oid) -> Result<Self> {
        let repo = &project.repo;
        let objects = &project.repo.objects;
        let mut known = Vec::new();
        if let Some(tab) = tab.filter(|_| head != target_tip) {
            known.extend(tab.base.map_or_else(|| tab.base_from_reflog(project), |base| Ok(Some(base)))?);
            known.extend(tab.landed_source(project)?);
            known.retain(|id| *id != target_tip && objects.has(*id));
        }
        let settled: Vec<Oid> = [target_tip].into_iter().chain(known).collect();
        let mut base = Self { head, own: objects.range(head, &settled)?, settled, former_tips: Vec::new() };
        // The tab may have rebased or merged by itself, onto a tip that is gone now.
        if !base.own.is_empty() {
            let own: BTreeSet<Oid> = base.own.iter().copied().collect();
            let target = tab.map_or_else(|| project.target_branch(), |tab| tab.target_branch(project))?;
            let mut tips = without_undone(repo.branch_reflog(&target)?);
            let amended: Vec<Oid> = tips
                .windows(2)
                .filter(|pair| pair[1].message.starts_with("commit (amend)"))
                .map(|pair| pair[0].to)
                .collect();
            base.former_tips = tips.iter().map(|entry| entry.to).collect();
            tips.retain(|entry| own.contains(&entry.to));
            // A person may have tried the tab's commits there by a fast-forward. That did not land them.
            let made =
                tab.filter(|_| !tips.is_empty()).map(|tab| tab.made_commits(project)).transpose()?.unwrap_or_default();
            tips.retain(|entry| makes_commit(entry) || !made.contains(&entry.to));
            if let Some(brought) = tab.and_then(|tab| tab.brought).filter(|id| !tips.is_empty() && objects.has(*id)) {
                // Commits that were made on the target by mistake, and then moved to a branch, are that branch's.
                let moved = base.without_copy(project, objects.range(brought, &base.settled)?)?;
                let local = repo.read_ref(&target.full())?.unwrap_or(target_tip);
                let has_landed_here = |entry: &ReflogEntry| {
                    entry.message.starts_with("tabs: promote") && objects.is_ancestor(entry.to, local).unwrap_or(true)
                };
                tips.retain(|entry| {
                    moved.iter().all(|commit| commit.id != entry.to)
                        || amended.contains(&entry.to)
                        || has_landed_here(entry)
                });
            }
            base.settle(project, tips.into_iter().map(|entry| entry.to))?;
        }
        Ok(base)
    }

    /// Reads those of the commits that the target has no copy of.
    fn without_copy(&self, project: &Project, ids: Vec<Oid>) -> Result<Vec<Commit>> {
        const COMPARED: usize = 1_000;
        let objects = &project.repo.objects;
        let newer = objects.range(self.settled[0], &[self.head])?.into_iter().rev().take(COMPARED);
        let newer: Vec<Commit> = newer.map(|id| objects.commit(id)).collect::<Result<_>>()?;
        let mut commits: Vec<Commit> = ids.into_iter().map(|id| objects.commit(id)).collect::<Result<_>>()?;
        commits.retain(|old| !newer.iter().any(|new| new.is_copy_of(old)));
        Ok(commits)
    }

    /// Tells whether `head` holds nothing beyond the target's history but the tab's own commits.
    pub fn is_all_that_differs(&self, project: &Project) -> Result<bool> {
        Ok(project.repo.objects.range(self.head, &self.settled[..1])?.len() == self.own.len())
    }

    /// Counts these commits and their ancestors as other people's too.
    pub fn settle(&mut self, project: &Project, others: impl IntoIterator<Item = Oid>) -> Result<()> {
        let before = self.settled.len();
        self.settled.extend(others);
        if self.settled.len() > before {
            self.own = project.repo.objects.range(self.head, &self.settled)?;
        }
        Ok(())
    }

    /// Lists the newest settled commits that `head` is built on. There are several only where it merged them.
    pub fn fork_points(&self, project: &Project) -> Result<Vec<Oid>> {
        let objects = &project.repo.objects;
        let own: BTreeSet<Oid> = self.own.iter().copied().collect();
        let mut below = BTreeSet::from([self.head]);
        for id in &own {
            below.extend(objects.commit(*id)?.parents);
        }
        // A shallow clone lacks some parents.
        below.retain(|id| !own.contains(id) && objects.has(*id));
        let mut newest = Vec::new();
        for id in &below {
            let mut others = below.iter().filter(|other| *other != id);
            if !others.try_fold(false, |found, other| {
                Ok::<_, crate::util::error::Error>(found || objects.is_ancestor(*id, *other)?)
            })? {
                newest.push(*id);
            }
        }
        Ok(newest)
    }

    /// Returns the newest settled commit that `head` is built on. Of several, it prefers the one on the target.
    pub fn fork_point(&self, project: &Project) -> Result<Option<Oid>> {
        let forks = self.fork_points(project)?;
        for fork in forks.iter().filter(|_| forks.len() > 1) {
            if project.repo.objects.is_ancestor(*fork, self.settled[0])? {
                return Ok(Some(*fork));
            }
        }
        Ok(forks.first().copied())
    }

    /// Lists the commits below the tab's own that were taken off the target, and not just rewritten, oldest
    /// first.
    pub fn withdrawn(&self, project: &Project, tab: &Tab) -> Result<Vec<Commit>> {
        let objects = &project.repo.objects;
        let tip = self.settled[0];
        if self.settled.len() == 1 {
            return Ok(Vec::new());
        }
        let mut present = vec![tip];
        if let Some(landed) = tab.landed
            && objects.has(landed.source)
            && objects.is_ancestor(landed.commit, tip)?
        {
            present.push(landed.source);
        }
        let mut gone = objects.range(self.head, &present)?;
        gone.retain(|id| !self.own.contains(id));
        if gone.is_empty() {
            return Ok(Vec::new());
        }
        let mut gone = self.without_copy(project, gone.into_iter().rev().collect())?;
        gone.retain(|old| old.parents.len() < 2);
        // Further down a stack they may have been squashed.
        if let Some(newest) = gone.last().map(|commit| commit.id).filter(|_| tab.target.is_some())
            && let Some(fork) = objects.merge_base(newest, tip)?
            && has_changes(project, tip, [fork, newest])?
        {
            gone.clear();
        }
        Ok(gone)
    }
}

/// Drops the entries of the target's reflog that an undo has taken back. Their commits are unlanded again.
fn without_undone(log: Vec<ReflogEntry>) -> Vec<ReflogEntry> {
    let mut kept: Vec<ReflogEntry> = Vec::with_capacity(log.len());
    for entry in log {
        if let Some(undone) = kept.last().map(|last| last.to).filter(|_| entry.message == UNDO_MESSAGE) {
            while kept.pop_if(|last| last.to == undone).is_some() {}
        }
        kept.push(entry);
    }
    kept
}

impl Tab {
    /// Returns the tab's commit that landed under another id. It hides its ancestors, so it stops counting once the tab
    /// has merged those that were left out. A replay then finds its changes there already.
    fn landed_source(&self, project: &Project) -> Result<Option<Oid>> {
        let Some(landed) = self.landed else { return Ok(None) };
        if let (Some(left_out), Some(branch)) = (landed.left_out, &self.branch)
            && let Some(tip) = project.repo.read_ref(&branch.full())?
            && project.repo.objects.is_ancestor(left_out, tip)?
        {
            return Ok(None);
        }
        Ok(Some(landed.source))
    }

    /// Finds the commit at which the tab's branch was made. Later tips that it moved to are in the shared branch's
    /// reflog.
    fn base_from_reflog(&self, project: &Project) -> Result<Option<Oid>> {
        let Some(branch) = &self.branch else { return Ok(None) };
        let first = project.repo.branch_reflog(branch)?.into_iter().next();
        // Once old entries have expired, the first may be one of the tab's own commits.
        Ok(first.filter(|entry| entry.message == "tabs: enter").map(|entry| entry.to))
    }
}
