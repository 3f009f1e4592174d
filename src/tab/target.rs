//! Says where a tab's work goes, and whether it has arrived.

use super::Tab;
use crate::config::Land;
use crate::git::{Branch, Oid};
use crate::project::{Project, Target};
use crate::util::error::Result;

impl Tab {
    /// Returns the branch that the tab's work is for.
    pub fn target_branch(&self, project: &Project) -> Result<Branch> {
        self.target.clone().map_or_else(|| project.shared_branch(), Ok)
    }

    /// Tells whether the tab's work goes through a pull request.
    pub fn is_for_review(&self, project: &Project) -> Result<bool> {
        Ok(self.review.is_some() || project.config()?.land == Land::PullRequest)
    }

    /// Returns the tab's target. In a stack it is the parent's local branch, even where the work goes through a pull
    /// request.
    pub fn target(&self, project: &Project) -> Result<Target> {
        let branch = self.target_branch(project)?;
        let upstream = match &self.next_target {
            _ if self.parent.is_some() => None,
            Some(next) => project.push_upstream(&branch, next).ok(),
            None => self.is_for_review(project)?.then(|| project.upstream(&branch).ok()).flatten(),
        };
        Ok(Target { upstream, branch })
    }

    /// Returns the branch that the tab's work reaches in the end, which in a stack is the target of the lowest tab.
    pub fn last_target(&self, project: &Project) -> Result<Branch> {
        match self.find_parent(project)? {
            Some(parent) => parent.last_target(project),
            None => self.next_target.clone().map_or_else(|| self.target_branch(project), Ok),
        }
    }

    /// Returns the project with this tab's target.
    pub fn on_target(&self, project: &Project) -> Result<Project> {
        Ok(project.with_target(self.target(project)?))
    }

    /// Returns the tip of the tab's target, to compare its work with. If that branch is gone, the tab's base stands in,
    /// so that the tab can still be shown and ended.
    pub fn target_tip(&self, project: &Project) -> Result<Oid> {
        let base = || self.base.filter(|base| self.target.is_some() && project.repo.objects.has(*base));
        self.target(project)?.tip(project)?.or_else(base).map_or_else(|| project.shared_tip(), Ok)
    }

    /// Tells whether the tab's changes up to `head` have reached its target under other ids.
    pub fn has_landed(&self, project: &Project, head: Oid) -> Result<bool> {
        let tip = self.target_tip(project)?;
        self.fork_point(project, head, tip)?.map_or(Ok(false), |fork| has_changes(project, tip, [fork, head]))
    }
}

/// Tells whether the changes from `fork` to `head` are in the history of `tip`, as after a squash or a rebase elsewhere.
pub fn has_changes(project: &Project, tip: Oid, [fork, head]: [Oid; 2]) -> Result<bool> {
    const SEARCHED: usize = 2_000;
    let objects = &project.repo.objects;
    let (base, theirs) = (objects.tree_of(fork)?, objects.tree_of(head)?);
    let changes = objects.diff(base, theirs)?;
    let Some(first) = changes.first() else { return Ok(false) };
    let contains = |ours: Oid| -> Result<bool> {
        let merged = objects.merge_trees(&project.shared, base, ours, theirs)?;
        if !merged.conflicts.is_empty() || merged.tree != ours {
            return Ok(false);
        }
        // A custom driver, such as `merge=ours`, also changes nothing when it drops the tab's side.
        for change in &changes {
            if objects.entry(ours, &change.path)? != change.new
                && !["unspecified", "set", "text", "union"]
                    .contains(&&*project.shared.attribute(&change.path, "merge")?)
            {
                return Ok(false);
            }
        }
        Ok(true)
    };
    if contains(objects.tree_of(tip)?)? {
        return Ok(true);
    }
    // Later commits may have changed those lines again, so also try each commit that touched them, and a copy of `head`.
    let last = objects.commit(head)?;
    for id in objects.range(tip, &[fork])?.into_iter().rev().take(SEARCHED) {
        let commit = objects.commit(id)?;
        let before = commit.parents.first().map_or(Ok(objects.empty_tree()), |parent| objects.tree_of(*parent))?;
        let has_touched = objects.entry(before, &first.path)? != objects.entry(commit.tree, &first.path)?;
        if (has_touched || commit.is_copy_of(&last)) && contains(commit.tree)? {
            return Ok(true);
        }
    }
    Ok(false)
}
