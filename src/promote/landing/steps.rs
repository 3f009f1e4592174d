//! The steps of a move whose intent has been written.

use super::intent::Intent;
use super::{InTheWay, MoveOutcome, recent, running_git};
use crate::git::{Expect, Head, TwoWayCheckout, Worktree};
use crate::os::interrupt::{self, Shield};
use crate::os::{Lock, failpoint};
use crate::project::Project;
use crate::promote::receipt::deliver;
use crate::promote::{checkout, require_at_rest};
use crate::util::error::{Error, Kind, Result};
use crate::util::text;

/// A move that is under way. `lock` is that of its branch.
pub(super) struct Steps<'a> {
    pub project: &'a Project,
    pub lock: &'a Lock,
    pub intent: &'a Intent,
    pub tree: Option<&'a Worktree>,
    pub checkout: Option<TwoWayCheckout<'a>>,
}

impl Steps<'_> {
    /// Takes all steps. `shield` is set from the swap on, when a signal must no longer cancel them.
    pub fn carry_out(mut self, shield: &mut Option<Shield>) -> Result<MoveOutcome> {
        if !self.prepare()? {
            return Ok(MoveOutcome::Overtaken);
        }
        *shield = Some(interrupt::check_and_shield()?);
        if self.swap()? { self.finish().map(|()| MoveOutcome::Done) } else { Ok(MoveOutcome::Overtaken) }
    }

    /// Locks the index, and gets the new files ready. Returns false if the move has been overtaken.
    pub fn prepare(&mut self) -> Result<bool> {
        let (project, repo, planned) = (self.project, &self.project.repo, &self.intent.planned);
        tracing::debug!(target: "promote", "wrote the intent to move {} to {}", planned.branch, planned.new.short());
        failpoint::reach("land.intended")?;
        if let Some(tree) = self.tree {
            self.intent.lock_index(tree)?;
            tracing::debug!(target: "promote", "locked the index of {}", tree.root.display());
            failpoint::reach("land.locked")?;
            if repo.head(tree)? != Head::On(planned.branch.clone())
                || repo.read_ref(&planned.branch.full())? != Some(planned.old)
            {
                return Ok(false);
            }
            require_at_rest(tree)?;
            let prepared = checkout::prepare(project, tree, self.lock, planned.old, planned.new);
            let prepared = prepared.map_err(|error| unresolved_in(tree).unwrap_or(error))?;
            let overlaps = &self.checkout.insert(prepared).overlaps;
            if !overlaps.is_empty() {
                return Err(Error::from_source(
                    Kind::Refused,
                    InTheWay { root: tree.root.clone(), paths: overlaps.clone() },
                )
                .hint("whoever made those changes must commit them or move them away; then try again")
                .fact("paths", overlaps));
            }
        }
        tracing::debug!(target: "promote", "nothing is in the way, and the new files are ready");
        failpoint::reach("land.prepared")?;
        Ok(self.tree.is_some() || !self.has_returned())
    }

    /// Tells whether a person has switched back to the branch meanwhile, whose files must then move with it.
    fn has_returned(&self) -> bool {
        self.project
            .repo
            .head(&self.project.shared)
            .is_ok_and(|head| head.branch() == Some(&self.intent.planned.branch))
    }

    /// Moves the ref. Returns false if the move has been overtaken.
    pub fn swap(&self) -> Result<bool> {
        let (project, planned) = (self.project, &self.intent.planned);
        self.tree.map_or(Ok(()), |tree| recent::note_start(tree, planned))?;
        let (from, old) = (self.tree.unwrap_or(&project.shared), Expect::At(planned.old));
        // A git that is killed just after moving the ref reports failure, so the ref has the last word.
        if !project.repo.swap_branch(self.lock, from, &planned.branch, old, Some(planned.new), &planned.why)?
            && !self.intent.has_swapped(project)?
        {
            return Ok(false);
        }
        tracing::debug!(target: "promote", "moved {}", planned.branch);
        failpoint::reach("land.swapped").map(|()| true)
    }

    /// Puts the files and the index in place, and tells the tabs.
    pub fn finish(mut self) -> Result<()> {
        let (project, planned) = (self.project, &self.intent.planned);
        self.checkout.take().map_or(Ok(()), |prepared| checkout::apply(project, prepared))?;
        // A switch that has read the old tip ends with the old files, which a commit there must not take for an edit.
        if self.tree.is_none() && (running_git::is_switching(&project.shared) || self.has_returned()) {
            recent::note_start(&project.shared, planned)?;
            recent::note_end(project, &project.shared)?;
        }
        self.tree.map_or(Ok(()), |tree| recent::note_end(project, tree))?;
        tracing::debug!(target: "promote", "the files and the index are in place");
        failpoint::reach("land.applied")?;
        deliver(project, &planned.branch, &planned.answers)?;
        failpoint::reach("land.delivered")
    }
}

/// Builds the refusal for a tree with unresolved conflicts. Git updates no index that holds one, such as `stash pop`
/// leaves with no merge under way.
fn unresolved_in(tree: &Worktree) -> Option<Error> {
    let paths = text::some_of(tree.unmerged().ok()?);
    (!paths.is_empty()).then(|| {
        Error::refused(format!("{} has unresolved conflicts: {paths}", tree.root.display()))
            .hint("resolve them there and `git add` the files; then try again")
    })
}
