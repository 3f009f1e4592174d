//! Creates or resumes a tab: first its record, and then whichever of its folders are missing.

use super::provision::{CheckoutSource, Provisioning};
use crate::git::{Branch, Expect, Head, Oid, Worktree};
use crate::operation;
use crate::os::Lock;
use crate::project::Project;
use crate::record::Records;
use crate::store::LockName;
use crate::tab::{Caller, EnterOptions, Tab, register};
use crate::util::error::{Error, Result};
use crate::util::notice;

/// The tab that an `enter` ended up in, and whether it existed before.
pub struct Entered {
    pub tab: Tab,
    pub resumed: bool,
}

/// Creates or resumes a tab. Git checks out the files of a new worktree.
pub fn enter(project: &Project, request: &EnterOptions) -> Result<Entered> {
    enter_with(project, request, &mut ())
}

/// Creates or resumes a tab, like [`enter`]. A new worktree gets its files from `source` where that has them.
pub fn enter_with(project: &Project, request: &EnterOptions, source: &mut dyn CheckoutSource) -> Result<Entered> {
    // Records hold paths as text.
    if project.shared.root.to_str().is_none() {
        return Err(Error::usage(format!("the path of this repository is not UTF-8: {:?}", project.shared.root))
            .hint("rename the folder; names inside the repository may be anything"));
    }
    project.shared_tip()?;
    project.note_root()?;
    loop {
        // The record comes before the folders. Dying in between leaves a record that a resume or
        // gc can finish with; the other order leaves folders that nobody owns.
        let (before, tab) = register(project, request)?;
        let lock = Tab::lock(project, &tab.id)?;
        if Tab::find(project, &tab.id)?.is_none() {
            // The tab was being removed while we registered.
            continue;
        }
        let adopted = request.start.adoption.as_ref().map(|adoption| &adoption.tree);
        if let Some(tree) = adopted.filter(|tree| tab.worktree.as_ref() == Some(&tree.root)) {
            adopt(project, &tab, tree)?;
        }
        let had_worktree = before.as_ref().is_some_and(|before| before.worktree.is_some());
        // A worktree outlives a record that was lost, and so does its branch.
        let has_branch = |branch: &Branch| project.repo.read_ref(&branch.full()).is_ok_and(|tip| tip.is_some());
        let tab =
            if had_worktree || tab.branch.as_ref().is_some_and(has_branch) { tab.locate(project, &[])? } else { tab };
        let tip = request.start.commit.map_or_else(|| tab.target_tip(project), Ok)?;
        let mut provisioning = Provisioning::new(project, &tab, had_worktree);
        if let Err(error) = provisioning.complete(&lock, tip, source) {
            let restore = || {
                Records::of(project).update(&tab.id.key(), |slot| {
                    slot.clone_from(&before);
                    Ok(())
                })
            };
            notice::or_warn(
                "the half-made tab was not removed",
                provisioning.undo().and_then(|()| restore()).and_then(|()| lock.remove()),
            );
            return Err(error);
        }
        if before.as_ref().is_none_or(|it| (&it.session, &it.agent, &it.only) != (&tab.session, &tab.agent, &tab.only))
        {
            let verb = if before.is_some() { "resumed" } else { "started" };
            operation::record(project, Some(&tab.id), "enter", format!("{verb} {}", tab.describe()));
        }
        return Ok(Entered { tab, resumed: before.is_some() });
    }
}

/// Marks a worktree as a tab's, and puts it on the tab's branch if that is new. No file changes.
fn adopt(project: &Project, tab: &Tab, tree: &Worktree) -> Result<()> {
    let (repo, lock) = (&project.repo, project.lock(LockName::Worktrees)?);
    tree.lock(&tab.lock_reason())?;
    if let Some(branch) = &tab.branch
        && repo.swap_branch(&lock, &project.shared, branch, Expect::Absent, repo.head_commit(tree)?, "tabs: enter")?
    {
        tree.set_head(&Head::On(branch.clone()), "tabs: enter")?;
    }
    Ok(())
}

/// Gives an ended tab its record and clean folders back, with its branch at `tip`. It is returned with its lock.
pub fn reinstate(project: &Project, ended: &Tab, tip: Option<Oid>) -> Result<(Tab, Lock)> {
    let lock = Tab::lock(project, &ended.id)?;
    let was_there = Tab::find(project, &ended.id)?.is_some();
    let tab = crate::tab::reinstate(project, ended)?;
    let mut provisioning = Provisioning::new(project, &tab, was_there);
    if let Err(error) = provisioning.complete(&lock, tip.map_or_else(|| tab.target_tip(project), Ok)?, &mut ()) {
        let forget = || if was_there { Ok(()) } else { Tab::forget(project, &tab.id) };
        notice::or_warn("the half-made tab was not removed", provisioning.undo().and_then(|()| forget()));
        return Err(error);
    }
    Ok((tab, lock))
}

impl Caller {
    /// Returns the tab that is to hold a claim. It is started or taken here, so no start-up hook need have run.
    pub fn for_claim(&self, project: &Project) -> Result<Tab> {
        if let Some(tab) = self.as_holder(project)? {
            return Ok(tab);
        }
        let caller = EnterOptions::for_caller(project)?;
        let request = EnterOptions {
            id: self.unclaimed.clone().filter(|_| self.tab.is_none()),
            owner: self.newcomer.clone().or(caller.owner),
            sidecar_only: true,
            ..caller
        };
        let tab = match (enter(project, &request), &request.id) {
            // Another process with the same inherited id started it just now.
            (Err(_), Some(id)) if Tab::find(project, id)?.is_some() => {
                return Self::identify(project, None)?.for_claim(project);
            }
            (entered, _) => entered?.tab,
        };
        notice::progress(format!("started sidecar-only tab {0} to hold this; `tabs --tab {0} leave` ends it", tab.id));
        Ok(tab)
    }

    /// Works like [`Self::for_claim`], but also resumes a dead tab, whose claim would otherwise be free at once.
    pub fn for_live_claim(&self, project: &Project) -> Result<Tab> {
        let tab = self.for_claim(project)?;
        if !tab.liveness().is_dead() {
            return Ok(tab);
        }
        if let Some(reason) = &tab.evicted {
            let message = format!("tab {} was evicted: {reason}", tab.id);
            return Err(Error::refused(message).hint(format!("to resume it, run: tabs enter {}", tab.id)));
        }
        let request = EnterOptions { id: Some(tab.id), sidecar_only: true, ..EnterOptions::for_caller(project)? };
        let tab = enter(project, &request)?.tab;
        notice::progress(format!("resumed {}, whose owner had ended", tab.describe()));
        Ok(tab)
    }
}
