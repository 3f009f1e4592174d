//! Tells what a tab made from what it merely checked out, by its worktree's reflog.

use std::collections::BTreeSet;

use super::{Base, Tab};
use crate::error::Result;
use crate::git::{Branch, Oid, ReflogEntry, Worktree};
use crate::project::Project;

impl Tab {
    /// Whether this is the tab's branch, that branch renamed, or one that the tab started from either.
    pub fn owns_branch(&self, project: &Project, tree: &Worktree, branch: &Branch) -> Result<bool> {
        let Some(first) = &self.branch else { return Ok(false) };
        if branch == first {
            return Ok(true);
        }
        let mut own: Vec<Branch> = vec![first.clone()];
        let named = |name: &str| Branch::from_ref(&format!("refs/heads/{name}"));
        for pair in project.repo.head_reflog(tree)?.windows(2) {
            let [before, ReflogEntry { to, message }] = pair else { continue };
            let between = |start: &str| message.strip_prefix(start)?.split_once(" to ");
            if let Some((old, new)) = between("Branch: renamed ")
                && Branch::from_ref(old).is_some_and(|old| own.contains(&old))
            {
                own.extend(Branch::from_ref(new));
            } else if let Some((old, new)) = between("checkout: moving from ")
                && let (Some(old), Some(new)) = (named(old), named(new))
                && own.contains(&old)
                && before.to == *to
            {
                let made_here = |start: &ReflogEntry| {
                    let source: Option<&str> = start.message.strip_prefix("branch: Created from ");
                    start.to == *to && source.is_some_and(|source| source == "HEAD" || source == old.as_str())
                };
                if project.repo.branch_reflog(&new)?.first().is_some_and(made_here) {
                    own.push(new);
                }
            }
        }
        Ok(own.contains(branch))
    }

    /// The newest commit below the tab's own that came with a checkout of something else than its branch.
    pub fn checked_out_commit(&self, project: &Project, tree: &Worktree, base: &Base) -> Result<Option<Oid>> {
        let (repo, objects) = (&project.repo, &project.repo.objects);
        if base.own.is_empty()
            || repo.head(tree)?.branch().map_or(Ok(false), |on| self.owns_branch(project, tree, on))?
        {
            return Ok(None);
        }
        let log: Vec<ReflogEntry> = repo.head_reflog(tree)?;
        let mut made: BTreeSet<Oid> = log.iter().filter(|entry| makes_commit(entry)).map(|entry| entry.to).collect();
        if let Some(tip) = self.branch.as_ref().map(|branch| repo.read_ref(&branch.full())).transpose()?.flatten() {
            made.extend(objects.range(tip, &base.settled)?);
        }
        for visited in base.own.iter().filter(|id| !made.contains(id) && log.iter().any(|entry| entry.to == **id)) {
            if !objects.range(*visited, &base.settled)?.iter().any(|id| made.contains(id)) {
                return Ok(Some(*visited));
            }
        }
        Ok(None)
    }
}

/// An entry of an unknown kind counts as one, so that no commit of the tab's is left out.
fn makes_commit(entry: &ReflogEntry) -> bool {
    let (action, said): (&str, &str) = entry.message.split_once(": ").unwrap_or_default();
    let only_moves: bool = matches!(action, "checkout" | "reset" | "Branch")
        || ["(start)", "(finish)", "(abort)"].iter().any(|step| action.ends_with(step))
        || said == "Fast-forward";
    !only_moves
}
