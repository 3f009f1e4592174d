//! Exchanges the shared branch with a remote. The local branch only ever moves forward, and no push is forced.

use std::time::Duration;

use serde::Serialize;

use super::landing::{self, Move, MoveOutcome};
use super::queue::Ticket;
use super::replay::{self, Replayed};
use super::{checks, generated};
use crate::git::{Branch, Oid, RepoPath, Upstream};
use crate::hooks;
use crate::operation::{BranchMove, Operation};
use crate::os::{Lock, failpoint, interrupt};
use crate::project::Project;
use crate::run::launch::{InternalJob, InternalJobResult};
use crate::run::{Limit, Reason, trust};
use crate::store::LockName;
use crate::util::error::{Error, Kind, Result};
use crate::util::time::{self, Span};
use crate::util::{notice, text};

const ATTEMPTS: u32 = 12;
const DEFAULT_BUDGET: Span = Span::seconds(120);

/// The shared branch's tip after a pull, and the paths that the pull changed.
#[derive(Serialize)]
pub struct Pulled {
    pub commit: Oid,
    pub paths: Vec<RepoPath>,
}

/// The shared branch's counterpart on the remote, locked so that one process at a time exchanges commits with it.
pub struct RemoteBranch<'a> {
    project: &'a Project,
    branch: Branch,
    upstream: Upstream,
    _lock: Lock,
}

impl<'a> RemoteBranch<'a> {
    /// Finds the shared branch's upstream, and waits for its lock.
    pub fn open(project: &'a Project) -> Result<Self> {
        let branch = project.shared_branch()?;
        let upstream =
            project.repo.upstream(&branch, project.config()?.remote.as_ref().map(|remote| remote.name.as_str()))?;
        Ok(Self { project, branch, upstream, _lock: project.lock(LockName::Upstream)? })
    }

    /// Runs a git line that contacts the remote. It is supervised and has no terminal, so that neither a prompt nor a
    /// silent server can hang it.
    fn run_remote(&self, line: &str) -> Result<InternalJobResult> {
        let environment: Vec<(&str, String)> =
            Upstream::NO_PROMPTS.map(|(name, value)| (name, value.to_owned())).into();
        let timeout = Limit::choose(None, self.project.config()?.push.timeout, Some(DEFAULT_BUDGET));
        let start = std::time::Instant::now();
        let result = InternalJob { line, folder: &self.project.shared.root, timeout, environment: &environment }
            .run(self.project)?;
        tracing::debug!(target: "git", "`{line}` took {:.1?} ({:?})", start.elapsed(), result.outcome.reason);
        Ok(result)
    }

    fn failure(&self, kind: Kind, what: &str, result: &InternalJobResult) -> Error {
        let said = if result.outcome.reason == Reason::Timeout {
            result.outcome.detail.clone()
        } else {
            result.last_lines(12)
        };
        Error::new(kind, format!("{what} {}:\n{}", self.upstream.remote, said.trim()))
    }

    /// Fetches the remote's tip. Returns `None` if it has no such branch yet.
    fn fetch(&self) -> Result<Option<Oid>> {
        let result = self.run_remote(&self.upstream.fetch_line())?;
        match result.outcome.reason {
            Reason::Ok => self.project.repo.read_ref(&self.upstream.tracking_ref()),
            _ if Upstream::lacks_branch(&result.output) => Ok(None),
            _ => Err(self
                .failure(Kind::Git, "cannot fetch from", &result)
                .hint("check the network and your credentials, which must work without a prompt, and run this again")),
        }
    }

    /// Fetches the remote's commits, and fast-forwards or merges the shared branch.
    pub fn pull(&self) -> Result<Pulled> {
        let theirs = self.fetch()?;
        self.take_in(theirs.map_or_else(|| self.project.shared_tip(), Ok)?).inspect(|_| interrupt::finish())
    }

    /// Takes the remote's commits if that needs no merge, so that what lands next is on top of them.
    pub fn catch_up(&self) -> Result<()> {
        match self.fetch()? {
            Some(theirs) if self.project.repo.objects.is_ancestor(self.project.shared_tip()?, theirs)? => {
                self.take_in(theirs).map(drop)
            }
            _ => Ok(()),
        }
    }

    fn take_in(&self, theirs: Oid) -> Result<Pulled> {
        let project = self.project;
        let objects = &self.project.repo.objects;
        let ticket = Ticket::draw(project, None)?;
        ticket.wait()?;
        loop {
            let old = project.shared_tip()?;
            if objects.is_ancestor(theirs, old)? {
                return Ok(Pulled { commit: old, paths: Vec::new() });
            }
            let new = if objects.is_ancestor(old, theirs)? { theirs } else { self.merge(old, theirs)? };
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
                return Ok(Pulled { commit: new, paths: changes.into_iter().map(|change| change.path).collect() });
            }
        }
    }

    /// Merges the remote's commits with the local ones. Tabs build on the local ones, so those are never rebased.
    fn merge(&self, ours: Oid, theirs: Oid) -> Result<Oid> {
        let project = self.project;
        let name = self.upstream.tracking_ref().replacen("refs/remotes/", "", 1);
        let has_checks = !trust::require(project)?.checks.is_empty();
        let merged = match replay::merge(project, theirs, ours, &name)? {
            Replayed::Clean(commit) => generated::regenerate(project, ours, commit)?,
            Replayed::Conflict(paths) => {
                let hint = format!(
                    "in a tab, run `tabs sync` and `git merge {}`, resolve the conflicts, commit, and run `tabs promote --push`",
                    text::quote(&name)
                );
                return Err(Error::new(
                    Kind::Conflict,
                    format!("{name} conflicts with {} in {}", self.branch, text::some_of(&paths)),
                )
                .hint(hint)
                .fact("paths", paths));
            }
        };
        // Nobody has checked this combination yet.
        if has_checks {
            checks::run(project, Some(ours), merged, false)?;
        }
        Ok(merged)
    }

    /// Takes in the remote's commits and pushes, trying again if someone else pushed first. Returns the commit that the
    /// remote has now.
    pub fn push(&self) -> Result<Oid> {
        let hooks_off = hooks::are_off_in_this_shell(self.project)?;
        let sends_large_files = hooks_off && hooks::has_lfs_objects(self.project);
        if hooks_off && hooks::user_has_script(self.project, &["pre-push"])? {
            hooks::warn_of_skipped("the repository's pre-push hook does not check this push");
        }
        for attempt in 0..ATTEMPTS {
            let theirs = self.fetch()?;
            let tip = self.take_in(theirs.map_or_else(|| self.project.shared_tip(), Ok)?)?.commit;
            if theirs == Some(tip) {
                return Ok(tip);
            }
            failpoint::reach("push.fetched")?;
            let result = self.run_remote(&self.upstream.push_line(tip, sends_large_files))?;
            if result.outcome.reason == Reason::Ok {
                let mut operation =
                    Operation::new(None, "push", format!("pushed {} to {}", tip.short(), self.upstream.remote));
                operation.refs.push(BranchMove { branch: self.branch.clone(), before: theirs, after: Some(tip) });
                operation.record(self.project);
                return Ok(tip);
            }
            // A remote that has moved means a lost race, or a push whose answer was lost.
            if self.fetch()? == theirs && !Upstream::was_busy(&result.output) {
                let kind = if Upstream::was_rejected(&result.output) { Kind::Refused } else { Kind::Git };
                return Err(self
                    .failure(kind, "the push was not accepted by", &result)
                    .hint("fix what it names, then run `tabs promote --push` again"));
            }
            notice::progress(format!("someone else pushed to {} first; trying again", self.upstream.remote));
            std::thread::sleep(time::part_of(Duration::from_millis(50 << attempt.min(6))));
        }
        Err(Error::refused(format!("lost the race to push {ATTEMPTS} times in a row"))
            .hint("run `tabs promote --push` again"))
    }
}
