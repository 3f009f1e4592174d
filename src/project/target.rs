//! Says where work lands: on a local branch, or through a pull request on a remote's.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::Project;
use crate::git::{Branch, Oid, Upstream};
use crate::store::TargetKey;
use crate::util::error::{Error, Kind, Result};

/// The branch that some work is for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    pub branch: Branch,
    /// For a pull request, the branch on the remote. Its tip counts, since the local one may be behind or ahead.
    pub upstream: Option<Upstream>,
}

impl Target {
    /// Returns the target of work that lands on this local branch.
    pub fn local(branch: Branch) -> Self {
        Self { branch, upstream: None }
    }

    /// Reads the tip, as last fetched. Returns `None` if there is no such branch.
    pub fn tip(&self, project: &Project) -> Result<Option<Oid>> {
        let fetched = self.upstream.as_ref().map(|it| project.repo.read_ref(&it.tracking_ref())).transpose()?.flatten();
        fetched.map_or_else(|| project.repo.read_ref(&self.branch.full()), |tip| Ok(Some(tip)))
    }
}

impl std::fmt::Display for Target {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.upstream {
            Some(upstream) => upstream.fmt(f),
            None => self.branch.fmt(f),
        }
    }
}

impl Project {
    /// Returns this project for work on another target. Replays, checks and the queue all go by it.
    pub fn with_target(&self, target: Target) -> Self {
        Self { target: Some(target), ..self.clone() }
    }

    /// Returns this project with the commits that are about to land in other repositories.
    pub fn with_candidates(&self, candidates: &BTreeMap<PathBuf, Oid>) -> Self {
        Self { candidates: candidates.clone(), ..self.clone() }
    }

    /// Returns where the work at hand lands. By default that is the shared branch.
    pub fn target(&self) -> Result<Target> {
        self.target.clone().map_or_else(|| self.shared_branch().map(Target::local), Ok)
    }

    /// Returns the branch of the [target](Self::target).
    pub fn target_branch(&self) -> Result<Branch> {
        Ok(self.target()?.branch)
    }

    /// Returns the commit that the [target](Self::target) is at now.
    pub fn target_tip(&self) -> Result<Oid> {
        let target = self.target()?;
        match target.tip(self)? {
            Some(tip) => Ok(tip),
            None if target.branch == self.shared_branch()? => self.shared_tip(),
            None => Err(Error::new(Kind::NotFound, format!("the target {target} does not exist"))
                .hint("bring that branch back, or choose another: tabs enter ID --onto BRANCH")),
        }
    }

    /// Returns the key of the [target](Self::target)'s queue.
    pub fn target_key(&self) -> Result<TargetKey> {
        match &self.target {
            Some(Target { branch, .. }) if *branch != self.shared_branch()? => {
                Ok(TargetKey(Some(self.repo.objects.hash(branch.as_str().as_bytes())?.short())))
            }
            _ => Ok(TargetKey::default()),
        }
    }

    /// Returns a branch's counterpart on a remote. Unless the config names a remote for it, that is the shared branch's.
    pub fn upstream(&self, branch: &Branch) -> Result<Upstream> {
        let tracked = |branch: &Branch| self.repo.config(&format!("branch.{branch}.remote")).filter(|name| name != ".");
        let configured = self.config()?.remote.as_ref().map(|remote| remote.name.clone());
        let remote = configured.or_else(|| tracked(branch)).or(tracked(&self.shared_branch()?));
        let upstream = self.repo.upstream(branch, remote.as_deref())?;
        // A branch that was started from `origin/main` tracks that, and git too would not push it there.
        let goes_there = self.repo.config("push.default").is_some_and(|it| ["upstream", "tracking"].contains(&&*it));
        let is_namesake = !goes_there && *branch != self.shared_branch()?;
        Ok(if is_namesake { Upstream { branch: branch.clone(), ..upstream } } else { upstream })
    }

    /// Returns where a branch with work for `target` is pushed to. Unless the config names a fork, that is the target's
    /// remote.
    pub fn push_upstream(&self, branch: &Branch, target: &Branch) -> Result<Upstream> {
        let keys = [format!("branch.{branch}.pushRemote"), "remote.pushDefault".to_owned()];
        let configured = keys.iter().find_map(|key| self.repo.config(key));
        let remote = configured.map_or_else(|| self.upstream(target).map(|it| it.remote), Ok)?;
        self.repo.require_remote(&remote).map(|()| Upstream { remote, branch: branch.clone() })
    }
}
