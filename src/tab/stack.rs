//! Keeps stacks, in which a tab's target is the branch of another tab, its parent.
//!
//! A child moves on to its parent's target when the parent's work lands or the parent ends. It remembers the parent's
//! commits as not its own, so it never lands them.

use super::target::has_changes;
use super::{Base, LandedCommits, Tab};
use crate::git::{Branch, Oid};
use crate::operation::{self, Operation};
use crate::project::{Project, Target};
use crate::util::error::{Error, Result};
use crate::util::notice;

/// What has become of a parent's commits.
#[derive(Clone, Copy)]
pub enum Fate {
    /// They have landed with this commit of the target.
    Landed(Oid),
    /// They stay on the remote, where they wait to be merged.
    Pushed,
    /// They stay on the user's branch, which outlasts the parent.
    Kept,
    /// They will not land.
    Abandoned,
}

impl Tab {
    /// Reads the record of the tab's parent, if it has one.
    pub fn find_parent(&self, project: &Project) -> Result<Option<Self>> {
        let parent = self.parent.as_ref().map_or(Ok(None), |id| Self::find(project, id))?;
        Ok(parent.filter(|parent| parent.branch == self.target))
    }

    /// Lists the tabs whose parent this one is.
    pub fn children(&self, project: &Project) -> Result<Vec<Self>> {
        let mut tabs = if self.has_children { Self::all(project)? } else { Vec::new() };
        tabs.retain(|tab| tab.parent.as_ref() == Some(&self.id));
        Ok(tabs)
    }

    /// Tells whether the tab's branch, which is at `head`, has nothing left to land. A tab that has made no commit
    /// counts only with `even_if_idle`, and never on the user's branch, which may be a release's.
    pub fn has_passed_on_all(&self, project: &Project, head: Oid, even_if_idle: bool) -> Result<bool> {
        if !Base::of(project, Some(self), head, self.target_tip(project)?)?.own.is_empty() {
            return self.has_landed(project, head);
        }
        Ok(even_if_idle && (!self.keeps_branch || !self.written_commits(project)?.is_empty())
            || self.base != Some(head) && self.made_commits(project)?.contains(&head))
    }

    /// Returns an ended tab as it is to come back. Its parent may have ended since, and did not know of it then.
    /// `last_target` is what [`Self::last_target`] was.
    pub fn as_brought_back(&self, project: &Project, last_target: Option<&Branch>) -> Result<Self> {
        let Some(id) = &self.parent else { return Ok(self.clone()) };
        if let Some(parent) = Self::find(project, id)?.filter(|parent| parent.has_children) {
            return Ok(Self { target: parent.with_present_name(project)?.branch, ..self.clone() });
        }
        // The parent's branch may be the user's, and then stays the target unless the parent has landed it.
        let is_landing = |it: &Operation| it.kind == "promote" && it.tab == self.parent && it.time >= self.entered;
        let last = Self { target: last_target.cloned(), parent: None, ..self.clone() }.target_tip(project)?;
        let is_kept = match self.target(project)?.tip(project)? {
            Some(tip) if !operation::all(project)?.iter().any(is_landing) => !project
                .repo
                .objects
                .merge_base(tip, last)?
                .map_or(Ok(false), |fork| has_changes(project, last, [fork, tip]))?,
            _ => false,
        };
        let target = if is_kept { self.target.as_ref() } else { last_target };
        let target = target.filter(|it| project.shared_branch().is_ok_and(|shared| shared != **it)).cloned();
        Ok(Self { target, parent: None, next_target: None, ..self.clone() })
    }

    /// Returns the commit that the tab is built on now, which must stay its base when its target changes.
    pub(super) fn present_base(&self, project: &Project) -> Result<Option<Oid>> {
        let head = self.branch_tip(project)?.map_or_else(|| self.head(project), |tip| Ok(Some(tip)))?;
        Ok(head.map_or(Ok(None), |head| self.fork_point(project, head, self.target_tip(project)?))?.or(self.base))
    }
}

/// Gives a tab's children the target that follows its branch. `tip` is the newest of its commits that `fate` speaks of.
/// It can be repeated after a crash.
pub fn pass_on_children(project: &Project, parent: &Tab, tip: Option<Oid>, fate: Fate) -> Result<()> {
    for child in parent.children(project)? {
        if matches!(fate, Fate::Kept) {
            Tab::edit(project, &child.id, |tab| {
                (tab.former_parent, tab.next_target) = (tab.parent.take(), None);
                Ok(())
            })?;
            continue;
        }
        let base = child.present_base(project)?;
        let pushed = parent.review.as_ref().filter(|_| matches!(fate, Fate::Pushed));
        let next_target = pushed.map(|_| parent.target_branch(project)).transpose()?;
        let child = Tab::edit(project, &child.id, |tab| {
            tab.base = base;
            // A child that is in the middle of a sync may be built on a later commit than its branch shows.
            let commit = if let Fate::Landed(commit) = fate { Some(commit) } else { tip };
            let inherited = tip.zip(commit).map(|(source, commit)| LandedCommits { source, commit, left_out: None });
            tab.landed = tab.landed.or(inherited);
            tab.target = pushed.map_or(parent.target.clone(), |review| Some(review.upstream.branch.clone()));
            tab.parent = parent.parent.clone().filter(|_| pushed.is_none());
            tab.former_parent = Some(parent.id.clone());
            tab.next_target = next_target.clone().or(parent.next_target.clone());
            Ok(())
        })?;
        log(project, &child)?;
    }
    Ok(())
}

/// Stacks a tab's former children on it again, as its promote or its end has been undone.
pub fn take_back_children(project: &Project, parent: &Tab) -> Result<()> {
    let (objects, Some(head)) = (&project.repo.objects, parent.branch_tip(project)?) else { return Ok(()) };
    let tabs = if parent.has_children { Tab::all(project)? } else { Vec::new() };
    for child in tabs.iter().filter(|tab| tab.former_parent.as_ref() == Some(&parent.id)) {
        let Some(base) = child.present_base(project)? else { continue };
        // A sync would take newer work of the target away from one that has moved on to that.
        if objects.is_ancestor(base, child.target_tip(project)?)? && !objects.is_ancestor(base, head)? {
            continue;
        }
        let child = Tab::edit(project, &child.id, |tab| {
            (tab.base, tab.target, tab.parent) = (Some(base), parent.branch.clone(), tab.former_parent.take());
            tab.next_target = None;
            Ok(())
        })?;
        log(project, &child)?;
    }
    Ok(())
}

fn log(project: &Project, tab: &Tab) -> Result<()> {
    let target = tab.target(project)?;
    let name = if tab.next_target.is_some() { target.to_string() } else { target.branch.to_string() };
    let report = format!("the target of tab {} is now {name}", tab.id);
    operation::record(project, Some(&tab.id), "retarget", &report);
    notice::progress(report);
    Ok(())
}

/// Moves a tab on from a parent whose work has landed by other means than a promote, as by a person's squash. Returns
/// the tab. A parent that has made no commit yet counts only with `even_if_idle`.
pub fn follow_parent(project: &Project, tab: Tab, even_if_idle: bool) -> Result<Tab> {
    let Some(parent) = tab.find_parent(project)? else { return follow_pushed_parent(project, tab) };
    let parent = follow_parent(project, parent, even_if_idle)?;
    let (Some(head), tip) = (parent.branch_tip(project)?, parent.target_tip(project)?) else { return Ok(tab) };
    if !parent.has_passed_on_all(project, head, even_if_idle)? {
        return Ok(tab);
    }
    pass_on_children(project, &parent, Some(head), Fate::Landed(tip))?;
    Tab::get(project, &tab.id)
}

/// Moves a tab on from the pushed branch of a parent that has left, once that has been merged or deleted.
fn follow_pushed_parent(project: &Project, tab: Tab) -> Result<Tab> {
    let Some(next) = tab.next_target.clone() else { return Ok(tab) };
    let objects = &project.repo.objects;
    let Some(tip) = Target { upstream: project.upstream(&next).ok(), branch: next.clone() }.tip(project)? else {
        return Ok(tab);
    };
    let (base, pushed) = (tab.present_base(project)?, tab.target(project)?.tip(project)?);
    let Some(source) = pushed.or(base) else { return Ok(tab) };
    let has_landed = match objects.merge_base(source, tip)? {
        Some(fork) => fork == source || has_changes(project, tip, [fork, source])?,
        None => false,
    };
    if !has_landed && pushed.is_some() {
        return Ok(tab);
    }
    let target = Some(next).filter(|next| project.shared_branch().is_ok_and(|shared| shared != *next));
    let tab = Tab::edit(project, &tab.id, |tab| {
        (tab.base, tab.target, tab.next_target) = (base, target.clone(), None);
        tab.landed = Some(LandedCommits { source, commit: if has_landed { tip } else { source }, left_out: None });
        Ok(())
    })?;
    log(project, &tab).map(|()| tab)
}

/// Fails if a landing on this branch would write into a tab's branch.
pub fn require_no_tabs_branch(project: &Project, branch: &Branch) -> Result<()> {
    if *branch == project.shared_branch()? {
        return Ok(());
    }
    let Some(parent) = Tab::all(project)?.into_iter().find(|tab| tab.branch.as_ref() == Some(branch)) else {
        return Ok(());
    };
    let id = &parent.id;
    Err(Error::refused(format!("this work is stacked on {branch}, the branch of tab {id}, which has not landed"))
        .hint(format!("land that first, with `tabs --tab {id} promote`, or open a pull request: tabs promote --pr"))
        .fact("parent", id))
}
