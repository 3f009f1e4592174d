//! Opens and reads pull requests through a forge's own program, so that `tabs` holds no token.

mod detect;
mod gitea;
mod github;
mod gitlab;
mod program;

use serde::{Deserialize, Serialize};

pub use detect::detect;

use crate::git::{Branch, Oid};
use crate::util::error::Result;

/// A pull request's number in its repository.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PullNumber(pub u64);

impl PullNumber {
    /// Lists the refs under which forges keep a pull request's last commit: GitHub's and Gitea's, and GitLab's.
    pub fn head_refs(self) -> [String; 2] {
        ["pull", "merge-requests"].map(|folder| format!("refs/{folder}/{}/head", self.0))
    }
}

impl std::str::FromStr for PullNumber {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let digits = crate::util::text::fold(text.trim());
        let number = digits.trim_start_matches(['#', '!']).parse().ok().filter(|number| *number > 0);
        number.map(Self).ok_or_else(|| format!("{text:?} is not the number of a pull request"))
    }
}

impl std::fmt::Display for PullNumber {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "#{}", self.0)
    }
}

/// What has become of a pull request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PullState {
    Open,
    Merged,
    Closed,
}

/// What the forge's CI says of a commit. The greatest of several results stands for them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CiResult {
    Passed,
    Pending,
    Failed,
}

/// A pull request, which GitLab calls a merge request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PullRequest {
    pub number: PullNumber,
    pub url: String,
    pub state: PullState,
    pub draft: bool,
    /// This is `None` where nothing has run.
    pub ci: Option<CiResult>,
    /// The branch that it proposes, and that branch's tip.
    pub branch: Branch,
    pub head: Oid,
    /// The branch that it is to be merged into.
    pub base: Branch,
    pub is_from_fork: bool,
}

impl std::fmt::Display for PullRequest {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let state = match self.state {
            PullState::Open if self.draft => "draft",
            PullState::Open => "open",
            PullState::Merged => "merged",
            PullState::Closed => "closed",
        };
        let ci = match self.ci.filter(|_| self.state == PullState::Open) {
            None => "",
            Some(CiResult::Passed) => ", CI passed",
            Some(CiResult::Pending) => ", CI pending",
            Some(CiResult::Failed) => ", CI failed",
        };
        write!(f, "{} {state}{ci}", self.number)
    }
}

/// A branch that was pushed, to the forge's repository or to a fork of it.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub branch: &'a Branch,
    /// The fork's path, as in `owner/name`.
    pub fork: Option<&'a str>,
}

/// What a new pull request is to be.
pub struct NewPullRequest<'a> {
    pub source: Source<'a>,
    pub base: &'a Branch,
    pub title: &'a str,
    pub body: &'a str,
    pub draft: bool,
}

/// One repository on a forge.
pub trait Forge {
    /// Reads a pull request, with its CI result.
    fn get(&self, number: PullNumber) -> Result<PullRequest>;

    /// Finds the open pull request of a branch.
    fn find(&self, source: Source) -> Result<Option<PullNumber>>;

    /// Tells whether any open pull request is to be merged into this branch.
    fn is_base(&self, branch: &Branch) -> Result<bool>;

    /// Opens a pull request.
    fn create(&self, new: &NewPullRequest) -> Result<PullRequest>;

    /// Changes the branch that a pull request is to be merged into.
    fn set_base(&self, number: PullNumber, base: &Branch) -> Result<()>;
}
