//! Keeps a tab's record on the branch that the tab works on, which its user may rename or replace.

use super::authorship::renaming;
use super::{Base, Tab};
use crate::git::{Branch, Expect};
use crate::project::Project;
use crate::store::LockName;
use crate::util::error::{Error, Result};
use crate::util::text;

impl Tab {
    /// Returns the branch that is checked out in the tab's worktree, if that is the tab's to move.
    pub fn checked_out_branch(&self, project: &Project) -> Result<Option<Branch>> {
        let Some(tree) = self.tree(project) else { return Ok(None) };
        let Some(branch) = project.repo.head(&tree)?.branch().cloned().or_else(|| tree.rebased_branch()) else {
            return Ok(None);
        };
        Ok(self.owns_branch(project, &tree, &branch)?.then_some(branch))
    }

    /// Tells which refs a sync or a push of this tab may rewrite. Those keep no commit safe for anyone else.
    pub fn rewritten_refs(&self, project: &Project) -> Result<impl Fn(&str) -> bool + use<>> {
        let local: Vec<Branch> = self.branch.clone().into_iter().chain(self.checked_out_branch(project)?).collect();
        let pushed = local.iter().filter_map(|branch| self.push_upstream(project, branch).ok());
        let pushed = pushed.chain(self.review.as_ref().map(|review| review.upstream.clone()));
        let names: Vec<String> = local.iter().map(Branch::full).chain(pushed.map(|it| it.tracking_ref())).collect();
        Ok(move |name: &str| names.iter().any(|own| own == name))
    }

    /// Returns the tab, once its record and those of the tabs below it have taken in any `git branch -m`.
    pub fn with_present_names(self, project: &Project) -> Result<Self> {
        let Some(parent) = self.parent.as_ref().map_or(Ok(None), |id| Self::find(project, id))? else {
            return self.with_present_name(project);
        };
        parent.with_present_names(project)?;
        Self::get(project, &self.id)?.with_present_name(project)
    }

    /// Returns the tab, once its record has the name that its branch has now.
    pub fn with_present_name(self, project: &Project) -> Result<Self> {
        let Some(mut name) = self.branch.clone().filter(|_| self.branch_tip(project).is_ok_and(|tip| tip.is_none()))
        else {
            return Ok(self);
        };
        for entry in self.tree(project).map_or(Ok(Vec::new()), |tree| project.repo.head_reflog(&tree))? {
            if let Some((_, new)) = renaming(&entry.message).filter(|(old, _)| *old == name) {
                name = new;
            }
        }
        if project.repo.read_ref(&name.full())?.is_none() {
            return Ok(self);
        }
        self.set_branch(project, &name, |_| {})
    }

    /// Fails unless the tab can go on with `next`, which it can if that leaves no unlanded work behind.
    fn require_done_with_branch(&self, project: &Project, next: &Branch) -> Result<()> {
        let pushed = self.review.as_ref().and_then(|review| review.seen).filter(|id| project.repo.objects.has(*id));
        let Some((own, tip)) = self.branch.as_ref().zip(self.branch_tip(project)?.or(pushed)) else { return Ok(()) };
        let has_pushed = self.review.as_ref().is_some_and(super::Review::has_pushed);
        let head = self.head(project)?.filter(|_| !has_pushed);
        if Base::of(project, Some(self), tip, self.target_tip(project)?)?.own.is_empty()
            || head.map_or(Ok(false), |head| project.repo.objects.is_ancestor(tip, head))?
            || self.has_landed(project, tip)?
        {
            return Ok(());
        }
        let (own_name, next_name) = (text::quote(own.as_str()), text::quote(next.as_str()));
        Err(Error::refused(format!(
            "tab {} is on {next}, but the work on its own branch {own} has not landed",
            self.id
        ))
        .hint(format!(
            "to give {next} a tab of its own, run there: git switch {own_name} && tabs enter --branch {next_name}"
        )))
    }

    /// Makes `next`, which the tab has checked out, its branch. The last one goes, as it would with the tab.
    pub fn move_to_branch(&self, project: &Project, next: &Branch) -> Result<Self> {
        self.require_done_with_branch(project, next)?;
        let last = self.branch.clone().zip(self.branch_tip(project)?).filter(|_| !self.keeps_branch);
        let tab = self.set_branch(project, next, |tab| (tab.keeps_branch, tab.review) = (false, None))?;
        let (repo, lock) = (&project.repo, project.lock(LockName::Worktrees)?);
        if let Some((last, tip)) = last
            && repo.checkout_of(&project.shared, &last)?.is_none()
        {
            repo.swap_branch(&lock, &project.shared, &last, Expect::At(tip), None, "tabs: leave")?;
        }
        Ok(tab)
    }

    /// Gives the tab another branch. Its children go first, so that a kill leaves this to be done again.
    fn set_branch(&self, project: &Project, new: &Branch, change: impl Fn(&mut Self)) -> Result<Self> {
        for child in self.children(project)? {
            Self::edit(project, &child.id, |child| {
                child.target = Some(new.clone());
                Ok(())
            })?;
        }
        // The user has named it. A name that was chosen for a pull request has done its job once that is merged.
        let is_users = !self.is_for_review(project)?;
        Self::edit(project, &self.id, |tab| {
            change(tab);
            tab.branch = Some(new.clone());
            tab.keeps_branch |= is_users;
            Ok(())
        })
    }
}
