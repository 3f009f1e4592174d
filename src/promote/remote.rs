//! Exchanges the target with a remote. No push is forced.

use std::time::Duration;

use serde::Serialize;

use super::exchange::Remote;
use super::landing::{self, Move, MoveOutcome};
use super::queue::Ticket;
use super::replay::{self, Replayed};
use super::{checks, generated};
use crate::git::{Branch, Oid, RepoPath, Upstream};
use crate::merge::Resolution;
use crate::operation::{BranchMove, Operation};
use crate::os::{Lock, failpoint, interrupt};
use crate::project::Project;
use crate::run::trust;
use crate::store::LockName;
use crate::util::error::{Error, Kind, Result};
use crate::util::time;
use crate::util::{notice, text};

const ATTEMPTS: u32 = 12;

/// How a pull joins commits that were never pushed with the remote's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Join {
    Merge,
    Rebase,
}

/// The target's tip after a pull, and the paths that the pull changed.
#[derive(Serialize)]
pub struct Pulled {
    pub commit: Oid,
    pub paths: Vec<RepoPath>,
    pub resolved: Vec<Resolution>,
}

/// The target's counterpart on the remote, locked so that one process at a time exchanges commits with it.
pub struct RemoteBranch<'a> {
    project: &'a Project,
    branch: Branch,
    upstream: Upstream,
    _lock: Lock,
}

impl<'a> RemoteBranch<'a> {
    /// Finds the target's upstream, and waits for its lock.
    pub fn open(project: &'a Project) -> Result<Self> {
        let branch = project.target_branch()?;
        let upstream = project.upstream(&branch)?;
        Ok(Self { project, branch, upstream, _lock: project.lock(LockName::Upstream(project.target_key()?))? })
    }

    fn fetch(&self) -> Result<Option<Oid>> {
        Remote::new(self.project, &self.upstream).fetch()
    }

    /// Fetches the remote's commits, and fast-forwards the branch or joins it with them.
    pub fn pull(&self, join: Join) -> Result<Pulled> {
        let theirs = self.fetch()?;
        self.take_in(theirs.map_or_else(|| self.project.target_tip(), Ok)?, join).inspect(|_| interrupt::finish())
    }

    /// Takes the remote's commits if that needs no merge, so that what lands next is on top of them.
    pub fn catch_up(&self) -> Result<()> {
        self.fetch()?.map_or(Ok(()), |theirs| self.fast_forward(theirs))
    }

    /// Moves the branch up to a commit of the remote's, if that is ahead of it.
    pub fn fast_forward(&self, theirs: Oid) -> Result<()> {
        let is_ahead = self.project.repo.objects.is_ancestor(self.project.target_tip()?, theirs)?;
        if is_ahead { self.take_in(theirs, Join::Merge).map(drop) } else { Ok(()) }
    }

    fn take_in(&self, theirs: Oid, join: Join) -> Result<Pulled> {
        let project = self.project;
        let objects = &self.project.repo.objects;
        let ticket = Ticket::draw(project, None, None)?;
        ticket.wait()?;
        loop {
            let old = project.target_tip()?;
            if objects.is_ancestor(theirs, old)? {
                return Ok(Pulled { commit: old, paths: Vec::new(), resolved: Vec::new() });
            }
            let (new, resolved) =
                if objects.is_ancestor(old, theirs)? { (theirs, Vec::new()) } else { self.join(old, theirs, join)? };
            let planned = Move {
                branch: self.branch.clone(),
                old,
                new,
                why: format!("tabs: pull from {}", self.upstream.remote),
                answers: Vec::new(),
            };
            if landing::advance(project, planned)? == MoveOutcome::Done {
                let mut operation =
                    Operation::new(None, "pull", format!("took in {} from {}", theirs.short(), self.upstream.remote));
                operation.refs.push(BranchMove { branch: self.branch.clone(), before: Some(old), after: Some(new) });
                operation.record(project);
                let changes = objects.diff(objects.tree_of(old)?, objects.tree_of(new)?)?;
                return Ok(Pulled {
                    commit: new,
                    paths: changes.into_iter().map(|change| change.path).collect(),
                    resolved,
                });
            }
        }
    }

    /// Joins the remote's commits with the local ones. Tabs that built on those follow a rebase by the reflog.
    fn join(&self, ours: Oid, theirs: Oid, join: Join) -> Result<(Oid, Vec<Resolution>)> {
        let project = self.project;
        let name = self.upstream.to_string();
        let has_checks = !trust::require(project)?.checks.is_empty();
        let (joined, onto) = match replay::merge(project, theirs, ours, &name)? {
            Replayed::Clean(merged, _) if join == Join::Rebase => (self.rebase(ours, theirs, merged)?, theirs),
            merged => (merged, ours),
        };
        let (merged, resolved) = match joined {
            Replayed::Clean(commit, resolved) if commit == theirs => (commit, resolved),
            Replayed::Clean(commit, resolved) => (generated::regenerate(project, onto, commit)?, resolved),
            Replayed::Conflict(paths) => {
                let hint = format!(
                    "in a tab, run `tabs sync` and `git merge {}`, resolve the conflicts, commit, and run `tabs promote --push`",
                    text::quote(&name)
                );
                let message = format!("{name} conflicts with {} in {}", self.branch, text::some_of(&paths.paths));
                return Err(paths.attach_to(Error::new(Kind::Conflict, message), &hint));
            }
        };
        // Nobody has checked this combination yet.
        if has_checks {
            checks::run(project, Some(ours), merged, false)?;
        }
        Ok((merged, resolved))
    }

    /// Replays the local commits on the remote's, without their merges. The files must come out as in `merged`.
    fn rebase(&self, ours: Oid, theirs: Oid, merged: Oid) -> Result<Replayed> {
        let objects = &self.project.repo.objects;
        let mut commits = objects.commits_in(ours, &[theirs])?;
        let has_merges = commits.iter().any(|commit| commit.parents.len() != 1);
        commits.retain(|commit| commit.parents.len() == 1);
        commits.reverse();
        match replay::pick(self.project, &commits, theirs)? {
            Replayed::Clean(top, _) if has_merges && objects.tree_of(top)? != objects.tree_of(merged)? => {
                Err(Error::refused(format!(
                    "a merge on {} holds changes of its own, which a rebase would drop",
                    self.branch
                ))
                .hint("run `tabs pull` without --rebase"))
            }
            Replayed::Conflict(conflicts) => {
                let message =
                    format!("a commit conflicts with {} in {}", self.upstream, text::some_of(&conflicts.paths));
                let hint = "all of them together merge cleanly, so run `tabs pull` without --rebase";
                Err(conflicts.attach_to(Error::new(Kind::Conflict, message), hint))
            }
            clean => Ok(clean),
        }
    }

    /// Takes in the remote's commits and pushes, trying again if someone else pushed first. Returns the commit that the
    /// remote has now.
    pub fn push(&self) -> Result<Oid> {
        for attempt in 0..ATTEMPTS {
            let theirs = self.fetch()?;
            let Pulled { commit: tip, resolved, .. } =
                self.take_in(theirs.map_or_else(|| self.project.target_tip(), Ok)?, Join::Merge)?;
            resolved.iter().for_each(|resolution| notice::progress(format!("from {}: {resolution}", self.upstream)));
            if theirs == Some(tip) {
                return Ok(tip);
            }
            failpoint::reach("push.fetched")?;
            let Err(rejection) =
                Remote::new(self.project, &self.upstream).push(&self.project.shared.root, Some(tip), None)?
            else {
                let mut operation =
                    Operation::new(None, "push", format!("pushed {} to {}", tip.short(), self.upstream.remote));
                operation.refs.push(BranchMove { branch: self.branch.clone(), before: theirs, after: Some(tip) });
                operation.record(self.project);
                return Ok(tip);
            };
            // A remote that has moved means a lost race, or a push whose answer was lost.
            if self.fetch()? == theirs && !rejection.was_busy {
                return Err(rejection.error.hint(match rejection.is_protected {
                    true => "to go through a pull request instead, run: tabs undo && tabs promote --pr",
                    false => "fix what it names, then run `tabs promote --push` again",
                }));
            }
            notice::progress(format!("someone else pushed to {} first; trying again", self.upstream.remote));
            std::thread::sleep(time::part_of(Duration::from_millis(50 << attempt.min(6))));
        }
        Err(Error::refused(format!("lost the race to push {ATTEMPTS} times in a row"))
            .hint("run `tabs promote --push` again"))
    }
}
