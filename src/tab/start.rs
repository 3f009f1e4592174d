//! Gives a tab its branch, its base and its target.

use super::{BRANCHES, Link, Review, Tab, link, naming};
use crate::git::{Branch, Oid, Upstream, Worktree};
use crate::project::Project;
use crate::util::error::{Error, Result};
use crate::util::{notice, text};

/// A worktree that a new tab takes, instead of making one.
pub struct Adoption {
    pub tree: Worktree,
    /// It is the user's, and keeps its branch. An agent's gets a new branch, and ends with the tab.
    pub is_users: bool,
}

/// Where a tab is to start, and where its work is to go.
#[derive(Default)]
pub struct Start {
    pub branch: Option<Branch>,
    /// Where the branch exists on a remote. It is then the user's, even though it is yet to be made here.
    pub fetched_from: Option<Upstream>,
    /// The commit at which a missing branch is made, if not the target's tip.
    pub commit: Option<Oid>,
    /// The commit up to which the history is other people's, if not the target's tip.
    pub base: Option<Oid>,
    pub target: Option<Branch>,
    pub review: Option<Review>,
    pub adoption: Option<Adoption>,
    pub link: Option<Link>,
}

impl Start {
    /// Finds the tab that has the branch or the worktree already.
    pub(super) fn existing<'a>(&self, tabs: &'a [Tab]) -> Option<&'a Tab> {
        let root = self.adoption.as_ref().map(|adoption| &adoption.tree.root);
        let has_it = |tab: &&Tab| {
            self.branch.is_some() && tab.branch == self.branch || root.is_some() && tab.worktree.as_ref() == root
        };
        tabs.iter().find(has_it)
    }

    /// Tells whether the user has described a piece of work, which a tab that has other work is not for.
    pub fn is_described(&self) -> bool {
        self.branch.is_some()
            || self.commit.is_some()
            || self.target.is_some()
            || self.adoption.as_ref().is_some_and(|adoption| adoption.is_users)
    }

    /// Gives a tab the target that was asked for.
    pub(super) fn aim(&self, project: &Project, tab: &mut Tab, tabs: &[Tab]) -> Result<()> {
        let Some(target) = self.target.as_ref() else { return Ok(()) };
        if *target == tab.target_branch(project)? {
            return Ok(());
        }
        let holder = |branch: &Branch| tabs.iter().find(|other| other.branch.as_ref() == Some(branch));
        let mut above = std::iter::successors(holder(target), |other| holder(other.target.as_ref()?)).take(tabs.len());
        if above.any(|other| other.id == tab.id) {
            return Err(Error::usage(format!("{target} is the branch of tab {}, or is stacked on it", tab.id))
                .hint("give --onto the branch that the work is to land on"));
        }
        tab.base = tab.present_base(project)?;
        tab.target = (*target != project.shared_branch()?).then(|| target.clone());
        tab.parent = holder(target).map(|parent| parent.id.clone());
        (tab.former_parent, tab.next_target) = (None, None);
        Ok(())
    }

    /// Names the worktree, the branch and the base of a tab that has none yet.
    pub(super) fn place(&self, project: &Project, tab: &mut Tab, tabs: &[Tab]) -> Result<()> {
        let repo = &project.repo;
        let branch = self.branch.clone().map_or_else(|| naming::default_branch(project, &tab.id), Ok)?;
        let is_target = |other: &Tab| {
            other.target.as_ref() == Some(&branch) && other.parent.is_none() && other.next_target.is_none()
        };
        if branch == project.shared_branch()? || tabs.iter().chain([&*tab]).any(is_target) {
            return Err(Error::refused(format!("work lands on {branch}, so it cannot be a tab's own branch"))
                .hint(format!("to work for it, run: tabs enter --onto {}", text::quote(branch.as_str()))));
        }
        if let Some(other) = tabs.iter().find(|other| other.id != tab.id && other.branch.as_ref() == Some(&branch)) {
            return Err(Error::refused(format!("{branch} is the branch of {}", other.describe()))
                .hint(format!("to build on it, run: tabs enter --onto {}", text::quote(branch.as_str()))));
        }
        let is_ours = branch == Branch::under(BRANCHES, &tab.id) && self.branch.is_none();
        let existing = repo.read_ref(&branch.full())?.filter(|_| !is_ours);
        if let Some(tip) = existing.filter(|_| self.branch.is_none())
            && !repo.objects.is_ancestor(tip, tab.target_tip(project)?)?
        {
            return Err(Error::refused(format!("{branch} exists, and has commits that would land with this tab's"))
                .hint(format!("choose another id, or go on with them: --branch {}", text::quote(branch.as_str()))));
        }
        tab.keeps_branch = self.fetched_from.is_some() || existing.is_some();
        tab.brought = existing.or(self.commit.filter(|_| self.base.is_none()));
        tab.keeps_worktree = self.adoption.as_ref().is_some_and(|adoption| adoption.is_users);
        (tab.branch, tab.review) = (Some(branch), self.review.clone());
        tab.worktree = Some(match (&self.adoption, &self.link) {
            (Some(adoption), _) => adoption.tree.root.clone(),
            (_, Some(link)) => link.worktree.clone(),
            _ => {
                link::require_free(project, &tab.id)?;
                tab.subfolder = project.worktree_subfolder()?;
                tab.place_in(&project.worktrees()?)
            }
        });
        tab.base = match &self.adoption {
            Some(Adoption { tree, is_users: false }) => repo.head_commit(tree)?,
            _ => Some(self.base.map_or_else(|| tab.on_target(project)?.target_tip(), Ok)?),
        };
        Ok(())
    }

    /// Fails if a tab that has a worktree is asked for another branch or folder.
    pub(super) fn require_fit(&self, tab: &Tab) -> Result<()> {
        let adopted = self.adoption.as_ref().filter(|adoption| adoption.is_users).map(|adoption| &adoption.tree.root);
        if self.branch.is_some() && self.branch != tab.branch || adopted.is_some() && adopted != tab.worktree.as_ref() {
            return Err(Error::usage(format!("tab {} has another branch and worktree already", tab.id))
                .hint("choose another id, or leave the id out"));
        }
        if self.base.is_some() {
            notice::warn(format!("tab {} goes on where it was, so --from has no effect", tab.id));
        }
        Ok(())
    }
}
