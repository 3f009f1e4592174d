//! What a tab remembers of its branch on a remote, and of that branch's pull request.

use serde::{Deserialize, Serialize};

use super::Tab;
use crate::forge::{PullRequest, PullState};
use crate::git::{Branch, Oid, Upstream};
use crate::project::Project;
use crate::util::error::Result;

/// A tab's work on its way through a pull request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Review {
    /// The tab's branch on the remote.
    pub upstream: Upstream,
    /// Where that was when the tab last pushed to it, or took in its commits.
    pub seen: Option<Oid>,
    /// The commit that the tab's own were on top of at its last push.
    pub below: Option<Oid>,
    /// The tab's first push made that branch, so it is deleted once it has been merged.
    #[serde(default)]
    pub is_ours: bool,
    /// For a pull request that can be fetched but not pushed to, as from a fork, the remote's ref that holds it.
    pub read_only_ref: Option<String>,
    /// The base that the pull request last had from this tab. One that somebody chooses on the forge is left alone.
    pub base: Option<Branch>,
    /// The pull request, as the forge last described it.
    pub pr: Option<PullRequest>,
}

impl Review {
    /// Starts with nothing pushed.
    pub fn new(upstream: Upstream) -> Self {
        Self { upstream, seen: None, below: None, is_ours: false, read_only_ref: None, base: None, pr: None }
    }

    /// Tells whether the branch on the remote has had the tab's work.
    pub fn has_pushed(&self) -> bool {
        self.seen.is_some() || self.pr.is_some()
    }

    /// Returns the remote's ref that has the pushed commits.
    pub fn source_ref(&self) -> String {
        self.read_only_ref.clone().unwrap_or_else(|| self.upstream.branch.full())
    }
}

impl Tab {
    /// Returns the tab's latest pull request, as it was last seen.
    pub fn pull_request(&self) -> Option<&PullRequest> {
        self.review.as_ref()?.pr.as_ref()
    }

    /// Returns that pull request if it was in this state.
    pub fn pull_request_if(&self, state: PullState) -> Option<&PullRequest> {
        self.pull_request().filter(|request| request.state == state)
    }

    /// Returns where a branch of the tab's stack is pushed to.
    pub fn push_upstream(&self, project: &Project, branch: &Branch) -> Result<Upstream> {
        project.push_upstream(branch, &self.last_target(project)?)
    }

    /// Changes what the tab's record says of its review, and returns the tab.
    pub fn edit_review(&self, project: &Project, change: impl Fn(&mut Review)) -> Result<Self> {
        Self::edit(project, &self.id, |tab| {
            // A later tab may have the same name by now.
            tab.review.iter_mut().filter(|_| tab.entered == self.entered).for_each(&change);
            Ok(())
        })
    }
}
