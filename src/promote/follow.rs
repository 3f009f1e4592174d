//! Moves a tab's branch and files after what has landed.

use super::landed_files;
use super::landing::{self, Move, MoveOutcome};
use crate::git::{Branch, Commit, Oid, TwoWayCheckout, Worktree};
use crate::os::interrupt;
use crate::project::Project;
use crate::store::name::TabId;
use crate::tab::{Base, Tab};
use crate::util::error::{Error, Result};
use crate::util::{notice, text};

/// Why a tab's worktree could not follow.
pub(super) struct Behind {
    pub why: String,
    pub hint: String,
}

impl Behind {
    /// Describes a tab that stays behind until `tabs sync` is run.
    pub fn until_sync(why: impl Into<String>) -> Self {
        Self { why: why.into(), hint: "`tabs sync` brings it up".to_owned() }
    }
}

/// Moves a tab to the target's tip after a promote. Returns why not, if it has to stay behind.
pub(super) fn follow(project: &Project, id: &TabId) -> Result<Option<Behind>> {
    let _lock = Tab::lock(project, id)?;
    let tab = Tab::get(project, id)?;
    let Some(tree) = tab.tree(project) else { return Ok(None) };
    let tip = project.target_tip()?;
    let head = project.repo.head_commit(&tree)?;
    let Some(head) = head.filter(|head| *head != tip) else { return record_base(project, id, tip).map(|()| None) };
    let branch = match branch_of(project, &tab, &tree) {
        Ok(branch) => branch,
        Err(error) => return Ok(Some(Behind { why: error.message, hint: error.hint.unwrap_or_default() })),
    };
    if !Base::of(project, Some(&tab), head, tip)?.own.is_empty() {
        return Ok(Some(Behind::until_sync("it has commits that have not landed")));
    }
    let go = || shift(project, branch.clone(), head, tip, "tabs: promote");
    go().or_else(|error| match error.find::<landing::InTheWay>() {
        Some(blocked) if landed_files::bring_up(project, &tab, &tree, &blocked.paths, tip)? => go(),
        _ => Err(error),
    })?;
    record_base(project, id, tip).map(|()| None)
}

/// Fails unless this process may write all that it takes for the tab to [`follow`] to `tip`.
pub(super) fn require_access(project: &Project, id: &TabId, tip: Oid) -> Result<()> {
    let Some(tree) = Tab::get(project, id)?.tree(project) else { return Ok(()) };
    let head = project.repo.head_commit(&tree)?.filter(|head| *head != tip);
    head.map_or(Ok(()), |head| TwoWayCheckout::require_access(&project.repo, &tree, head, tip))
}

/// Moves a tab's branch and files from `old` to `new`. It refuses if the branch is no longer at `old`.
pub(super) fn shift(project: &Project, branch: Branch, old: Oid, new: Oid, why: &str) -> Result<()> {
    if landing::advance(project, Move { branch, old, new, why: why.to_owned(), answers: Vec::new() })?
        == MoveOutcome::Overtaken
    {
        return Err(Error::refused("a commit was made in the worktree meanwhile").hint("run `tabs sync` again"));
    }
    interrupt::finish();
    Ok(())
}

/// Returns the branch that is checked out, provided that it is the tab's to move.
pub(super) fn branch_of(project: &Project, tab: &Tab, tree: &Worktree) -> Result<Branch> {
    let (shared, target) = (project.shared_branch()?, tab.target(project)?);
    let own = text::quote(tab.branch.as_ref().map_or("", Branch::as_str));
    match project.repo.head(tree)?.branch().filter(|branch| **branch != shared && **branch != target.branch) {
        Some(branch) if tab.owns_branch(project, tree, branch)? => Ok(branch.clone()),
        Some(branch) => Err(Error::refused(format!("the worktree is on {branch}, which is not this tab's to move"))
            .hint(format!("to go back to the tab's own branch, run: git switch {own}\nto move this one all the same: git rebase {}", text::quote(&target.to_string())))),
        None => {
            let tip = tab.branch_tip(project)?;
            let span = tip.zip(project.repo.head_commit(tree)?);
            // Resetting the tab's branch must not drop what only that has.
            let hint = match span {
                Some((tip, head)) if !project.repo.objects.is_ancestor(tip, head)? => {
                    format!("git switch {own} && git merge --no-edit {}", head.short())
                }
                _ => format!("git switch -C {own}"),
            };
            Err(Error::refused("the worktree is on no branch of its own").hint(format!("put it back on one: {hint}")))
        }
    }
}

/// Makes `tip` the tab's base and forgets its earlier landings. On top of the target, its history says what has
/// landed.
pub(super) fn record_base(project: &Project, id: &TabId, tip: Oid) -> Result<()> {
    Tab::edit(project, id, |tab| {
        (tab.base, tab.landed) = (Some(tip), None);
        tab.promoted.clear();
        Ok(())
    })
    .map(drop)
}

/// Warns of commits that were taken off the target. They are about to leave the tab's branch too, so their ids
/// must be seen.
pub(super) fn warn_of_withdrawn(project: &Project, tab: &Tab, base: &Base) -> Result<()> {
    let gone = base.withdrawn(project, tab)?;
    if !gone.is_empty() {
        let target = project.target()?;
        let was_on_it = |commit: &Commit| target.upstream.is_none() && base.former_tips.contains(&commit.id);
        let how = if base.own.is_empty() || gone.iter().any(was_on_it) { "taken off" } else { "not on" };
        notice::warn(format!(
            "left out, as {how} {target}: {}\nto land that after all, first run: git cherry-pick -x {}",
            text::some_of(gone.iter().map(|commit| format!("{} ({})", commit.id.short(), commit.subject()))),
            gone.iter().map(|commit| commit.id.short()).collect::<Vec<String>>().join(" ")
        ));
    }
    Ok(())
}

/// Tells whether [`shift`] failed only because of what the working files hold, and so changed nothing.
pub(super) fn is_blocked_by_files(error: &Error) -> bool {
    error.find::<landing::InTheWay>().is_some() || error.find::<super::checkout::Unsavable>().is_some()
}
