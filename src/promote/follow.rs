//! Moves a tab's branch and files after what has landed.

use super::landing::{self, Move, Outcome};
use crate::error::{Error, Result};
use crate::git::{Branch, Oid, Worktree};
use crate::name::TabId;
use crate::os::Lock;
use crate::project::Project;
use crate::tab::Tab;

/// After a promote. Returns why the tab's worktree could not follow.
pub(super) fn follow(project: &Project, id: &TabId) -> Result<Option<String>> {
    let _lock: Lock = Tab::lock(project, id)?;
    let tab: Tab = Tab::get(project, id)?;
    let Some(tree) = tab.tree() else { return Ok(None) };
    let (tip, head): (Oid, Option<Oid>) = (project.shared_tip()?, project.repo.head_commit(&tree)?);
    let Some(head) = head.filter(|head| *head != tip) else { return forget_landings(project, id).map(|()| None) };
    if !project.repo.objects.range(head, &tab.settled(project, tip)?)?.is_empty() {
        return Ok(Some("it has commits that have not landed".to_owned()));
    }
    shift(project, &tab, &tree, head, tip).map(|()| None)
}

pub(super) fn shift(project: &Project, tab: &Tab, tree: &Worktree, old: Oid, new: Oid) -> Result<()> {
    let branch: Branch = branch_of(project, tab, tree)?;
    match landing::advance(project, Move { branch, old, new, why: "tabs: sync".to_owned(), answers: Vec::new() })? {
        Outcome::Done => forget_landings(project, &tab.id),
        Outcome::Overtaken => {
            Err(Error::refused("a commit was made in the worktree meanwhile").hint("run `tabs sync` again"))
        }
    }
}

pub(super) fn branch_of(project: &Project, tab: &Tab, tree: &Worktree) -> Result<Branch> {
    let shared: Branch = project.shared_branch()?;
    project.repo.head(tree)?.branch().filter(|branch| **branch != shared).cloned().ok_or_else(|| {
        let own: String = tab.branch.as_ref().map(ToString::to_string).unwrap_or_default();
        Error::refused("the worktree is on no branch of its own")
            .hint(format!("put it back on one: git switch -C {own}"))
    })
}

/// Once the tab is on top of the shared branch, its history says what has landed.
pub(super) fn forget_landings(project: &Project, id: &TabId) -> Result<()> {
    Tab::edit(project, id, |tab| {
        tab.landed = None;
        tab.promoted.clear();
        Ok(())
    })
    .map(drop)
}
