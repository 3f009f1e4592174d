//! Gives a tab its worktree of each `[[repo]]`, and keeps those repositories ready for a command.

use super::moved;
use crate::checkout;
use crate::linked::{LinkedRepo, LinkedTab};
use crate::project::Project;
use crate::promote::landing;
use crate::tab::{EnterOptions, Start, Tab};
use crate::util::error::{Error, Result};
use crate::util::notice;

/// Creates or resumes the tab's linked tabs. A repository that cannot be used costs the tab only that one.
pub fn enter(project: &Project, tab: &Tab) -> Result<()> {
    for entry in project.config()?.repo.iter().filter(|_| tab.worktree.is_some() && tab.main.is_none()) {
        if let Err(error) = LinkedRepo::open(project, entry).and_then(|repo| enter_one(project, tab, &repo)) {
            let hint = error.hint.as_deref().unwrap_or("fix the cause");
            notice::warn(format!(
                "this tab has no worktree of {}: {error}\n{hint}\n`tabs enter` will try again",
                entry.path
            ));
        }
    }
    Ok(())
}

fn enter_one(project: &Project, tab: &Tab, repo: &LinkedRepo) -> Result<()> {
    let link = repo.link_for(project, tab).ok_or_else(|| {
        Error::refused("its worktree was made without room for one").hint("land its work, and enter a new tab")
    })?;
    super::ensure(&repo.project, None)?;
    repo.approve(&link)?;
    // A stack goes through all repositories.
    let parents = tab.find_parent(project)?.map_or(Ok(Vec::new()), |parent| LinkedTab::all(project, &parent))?;
    let parent = parents.into_iter().find(|parent| parent.path == repo.path);
    let is_new = Tab::find(&repo.project, &tab.id)?.is_none();
    // So does a release branch, where the other has one of that name.
    let named = tab.target.clone().filter(|_| tab.parent.is_none());
    let exists = named.as_ref().map_or(Ok(None), |branch| repo.project.repo.read_ref(&branch.full()))?.is_some();
    let target = parent.and_then(|parent| parent.tab.branch).or(named.clone().filter(|_| exists)).filter(|_| is_new);
    let start = Start { link: Some(link), target, ..Start::default() };
    let options = EnterOptions {
        id: Some(tab.id.clone()),
        task: tab.task.clone(),
        only: tab.only_in(&repo.path),
        start,
        ..EnterOptions::default()
    };
    if !tab.linked.contains(&repo.way) {
        Tab::edit(project, &tab.id, |tab| {
            tab.linked.insert(repo.way.clone());
            Ok(())
        })?;
    }
    let linked = checkout::enter(&repo.project, &options)?.tab;
    let own = linked.target_branch(&repo.project)?;
    if let Some(named) = named.filter(|named| *named != own) {
        notice::warn(format!("work in {} lands on {own}, and not on {named}", repo.path));
    }
    super::make_ready(&repo.project, &linked)
}

/// Follows a move of each `[[repo]]`, and settles a landing that was interrupted there.
pub fn settle(project: &Project) {
    for repo in LinkedRepo::all(project) {
        let settled = moved::open(&repo.project.shared.root).and_then(|other| landing::settle_abandoned(&other));
        notice::or_warn(&format!("an interrupted promote in {} is still unfinished", repo.path), settled);
    }
}
