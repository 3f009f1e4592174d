//! Tells what a tab made from what it merely checked out, by its worktree's reflog.

use std::collections::BTreeSet;

use super::{Base, Observed, Tab};
use crate::git::{Branch, Commit, Oid, ReflogEntry, Worktree};
use crate::project::Project;
use crate::util::error::Result;

impl Tab {
    /// Tells whether this is the tab's branch, that branch renamed, or one that the tab started from either or from its
    /// target.
    pub fn owns_branch(&self, project: &Project, tree: &Worktree, branch: &Branch) -> Result<bool> {
        let Some(first) = &self.branch else { return Ok(false) };
        if branch == first {
            return Ok(true);
        }
        let target = self.target_branch(project)?;
        let observed = Observed::all(tree)?;
        let mut own = vec![first.clone()];
        let named = |name: &str| Branch::from_ref(&format!("refs/heads/{name}"));
        for pair in project.repo.head_reflog(tree)?.windows(2) {
            let [before, ReflogEntry { to, message }] = pair else { continue };
            let between = |start: &str| message.strip_prefix(start)?.split_once(" to ");
            if let Some((_, new)) = renaming(message).filter(|(old, _)| own.contains(old)) {
                own.push(new);
            } else if let Some((old, new)) = between("checkout: moving from ")
                && let Some(new) = named(new).filter(|new| !own.contains(new))
                && let Some(start) = project.repo.branch_reflog(&new)?.first()
                && let Some(source) = start.message.strip_prefix("branch: Created from ")
            {
                let is_own = |name: &str| own.iter().any(|own| own.as_str() == name);
                let from_here =
                    is_own(old) && before.to == *to && start.to == *to && (source == "HEAD" || source == old);
                // A person's branch starts from the target too, so only the hook can tell whose it is.
                let from_target = is_own(source) || source.rsplit('/').next() == target.as_str().rsplit('/').next();
                if from_here || from_target && observed.contains(&Observed::Branch { name: new.clone() }) {
                    own.push(new);
                }
            }
        }
        Ok(own.contains(branch))
    }

    /// Lists the commits that were made or merged in the tab's worktree.
    pub fn made_commits(&self, project: &Project) -> Result<BTreeSet<Oid>> {
        Ok(self.reflogs(project)?.iter().filter(|entry| makes_commit(entry)).map(|entry| entry.to).collect())
    }

    /// Reads the commits whose changes or messages were written in the tab, as against copied there.
    pub fn written_commits(&self, project: &Project) -> Result<Vec<Commit>> {
        self.commits_by(project, |action| {
            ["commit", "cherry-pick", "revert", "am"].iter().any(|start| action.starts_with(start))
                || ["(reword)", "(squash)", "(fixup)"].iter().any(|step| action.ends_with(step))
        })
    }

    /// Reads the commits whose conflicts were resolved in the tab, during a rebase.
    pub fn resolved_commits(&self, project: &Project) -> Result<Vec<Commit>> {
        self.commits_by(project, |action| action.ends_with("(continue)"))
    }

    fn commits_by(&self, project: &Project, is_action: impl Fn(&str) -> bool) -> Result<Vec<Commit>> {
        let counts = |entry: &&ReflogEntry| is_action(entry.message.split(": ").next().unwrap_or_default());
        let ids: BTreeSet<Oid> = self.reflogs(project)?.iter().filter(counts).map(|entry| entry.to).collect();
        let objects = &project.repo.objects;
        ids.into_iter().filter(|id| objects.has(*id)).map(|id| objects.commit(id)).collect()
    }

    fn reflogs(&self, project: &Project) -> Result<Vec<ReflogEntry>> {
        let mut log = Vec::new();
        if let Some(tree) = self.tree(project) {
            log.extend(Observed::all(&tree)?.into_iter().filter_map(|seen| match seen {
                Observed::Written { commit } => Some(ReflogEntry { to: commit, message: "commit: ".to_owned() }),
                _ => None,
            }));
            log.extend(project.repo.head_reflog(&tree)?);
        }
        // The worktree may be gone.
        log.extend(self.branch.as_ref().map_or(Ok(Vec::new()), |branch| project.repo.branch_reflog(branch))?);
        Ok(log)
    }

    /// Finds the newest commit below the tab's own that came with a checkout of something other than its branch.
    pub fn checked_out_commit(&self, project: &Project, tree: &Worktree, base: &Base) -> Result<Option<Oid>> {
        let repo = &project.repo;
        let is_own = |on: &Branch| self.owns_branch(project, tree, on);
        if base.own.is_empty() || repo.head(tree)?.branch().map_or(Ok(false), is_own)? {
            return Ok(None);
        }
        let log = repo.head_reflog(tree)?;
        let mut made = self.made_commits(project)?;
        // A merge by name adopts what it brings, even as a fast-forward.
        made.extend(log.iter().filter(|entry| entry.message.starts_with("merge ")).map(|entry| entry.to));
        if let Some(tip) = self.branch_tip(project)? {
            made.extend(repo.objects.range(tip, &base.settled)?);
        }
        let visited = base.own.iter().copied().filter(|id| log.iter().any(|entry| entry.to == *id));
        base.first_without(project, visited, &made)
    }
}

impl Base {
    /// Returns the first of `candidates` that has none of `made` in its unsettled history.
    pub fn first_without(
        &self,
        project: &Project,
        candidates: impl IntoIterator<Item = Oid>,
        made: &BTreeSet<Oid>,
    ) -> Result<Option<Oid>> {
        for id in candidates.into_iter().filter(|id| !made.contains(id)) {
            if !project.repo.objects.range(id, &self.settled)?.iter().any(|below| made.contains(below)) {
                return Ok(Some(id));
            }
        }
        Ok(None)
    }
}

/// Returns a branch's old and new names, if this is the reflog message of a `git branch -m`.
pub(super) fn renaming(message: &str) -> Option<(Branch, Branch)> {
    let (old, new) = message.strip_prefix("Branch: renamed ")?.split_once(" to ")?;
    Branch::from_ref(old).zip(Branch::from_ref(new))
}

/// Tells whether a reflog entry made a commit, and did not merely move to one. An entry of an unknown kind counts as
/// one, so that no commit of the tab's is left out.
pub(super) fn makes_commit(entry: &ReflogEntry) -> bool {
    let (action, said) = entry.message.split_once(": ").unwrap_or_default();
    let only_moves = matches!(action, "checkout" | "reset" | "Branch" | "branch")
        || entry.message.is_empty()
        || ["(start)", "(finish)", "(abort)"].iter().any(|step| action.ends_with(step))
        || said.starts_with("Fast-forward")
        || ["tabs: enter", "tabs: promote"].contains(&entry.message.as_str());
    !only_moves
}
