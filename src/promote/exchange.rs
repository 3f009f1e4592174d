//! Fetches and pushes one branch, with no prompt and within a time limit.

use std::path::Path;
use std::time::{Duration, Instant};

use crate::git::{self, Expect, Oid, Upstream};
use crate::hooks;
use crate::project::Project;
use crate::record::BackOff;
use crate::run::launch::{InternalJob, InternalJobResult};
use crate::run::{Limit, Reason};
use crate::util::error::{Error, Kind, Result};
use crate::util::time::{self, Span};

const DEFAULT_BUDGET: Span = Span::seconds(120);
const BRIEF_BUDGET: Span = Span::seconds(15);

/// Talks to a remote about one of its branches.
pub struct Remote<'a> {
    project: &'a Project,
    upstream: &'a Upstream,
    /// The time limit, unless `push.timeout` sets one.
    budget: Span,
}

impl<'a> Remote<'a> {
    /// Prepares the exchange, and sends nothing yet.
    pub fn new(project: &'a Project, upstream: &'a Upstream) -> Self {
        Self { project, upstream, budget: DEFAULT_BUDGET }
    }

    /// Does as [`Self::new`] does, for a command that goes on without the remote and so should not wait long for it.
    pub fn briefly(project: &'a Project, upstream: &'a Upstream) -> Self {
        Self { budget: BRIEF_BUDGET, ..Self::new(project, upstream) }
    }

    /// Runs a git line that contacts the remote, and again after a pause if that asks for fewer requests. It is
    /// supervised and has no terminal, so that neither a prompt nor a silent server can hang it.
    fn run(&self, line: &str, folder: &Path) -> Result<InternalJobResult> {
        // The name may come from a record, which a sandboxed command can write. Git would take any other for a path.
        self.project.repo.require_remote(&self.upstream.remote)?;
        let environment: Vec<(&str, String)> =
            Upstream::NO_PROMPTS.map(|(name, value)| (name, value.to_owned())).into();
        let configured = self.project.config()?.push.timeout;
        let back_off = BackOff::of(self.project, &self.upstream.remote)?;
        let start = Instant::now();
        loop {
            back_off.wait(configured.unwrap_or(self.budget).0.saturating_sub(start.elapsed()))?;
            let timeout = Limit::choose(None, configured, Some(self.budget));
            let result = InternalJob {
                line,
                purpose: "talking to the remote",
                slot: None,
                folder,
                timeout,
                environment: &environment,
            }
            .run(self.project)?;
            tracing::debug!(target: "git", "`{line}` took {:.1?} ({:?})", start.elapsed(), result.outcome.reason);
            if result.outcome.reason == Reason::Ok || !git::is_throttled(&result.output) {
                return Ok(result);
            }
            back_off.note_refusal(result.last_lines(4).trim())?;
        }
    }

    fn failure(&self, kind: Kind, what: &str, result: &InternalJobResult) -> Error {
        let said = if result.outcome.reason == Reason::Timeout {
            result.outcome.detail.clone()
        } else {
            result.last_lines(12)
        };
        Error::new(kind, format!("{what} {}:\n{}", self.upstream.remote, said.trim()))
    }

    /// Fetches the branch's tip. Returns `None` if the remote has no such branch.
    pub fn fetch(&self) -> Result<Option<Oid>> {
        self.fetch_ref(&self.upstream.branch.full())
    }

    /// Does as [`Self::fetch`] does, from this ref of the remote's.
    pub fn fetch_ref(&self, source: &str) -> Result<Option<Oid>> {
        const TRIES: u32 = 5;
        let mut tries: u32 = 0;
        loop {
            tries += 1;
            let result = self.run(&self.upstream.fetch_line(source), &self.project.shared.root)?;
            match result.outcome.reason {
                Reason::Ok => return self.project.repo.read_ref(&self.upstream.tracking_ref()),
                _ if Upstream::lacks_branch(&result.output) => return Ok(None),
                // Another tab is fetching the same branch.
                _ if Upstream::was_busy(&result.output) && tries < TRIES => {
                    std::thread::sleep(time::part_of(Duration::from_millis(200)));
                }
                _ => {
                    return Err(self.failure(Kind::Git, "cannot fetch from", &result).hint(
                        "check the network and your credentials, which must work without a prompt, and run this again",
                    ));
                }
            }
        }
    }

    /// Pushes a commit from the tree in `folder`, or deletes the branch. With a `lease` it may replace commits.
    pub fn push(&self, folder: &Path, commit: Option<Oid>, lease: Option<Expect>) -> Result<Result<(), Rejection>> {
        let project = self.project;
        let mut line = self.upstream.push_line(commit, lease);
        if let Some(commit) = commit
            && hooks::are_off_in_this_shell(project)?
        {
            if hooks::user_has_script(project, &["pre-push"])? {
                hooks::warn_of_skipped("the repository's pre-push hook does not check this push");
            }
            if hooks::has_lfs_objects(project) {
                line = format!("{} && {line}", self.upstream.lfs_push_line(commit));
            }
        }
        let result = self.run(&line, folder)?;
        if result.outcome.reason == Reason::Ok {
            BackOff::of(project, &self.upstream.remote)?.note_success();
            return Ok(Ok(()));
        }
        let kind = if Upstream::was_rejected(&result.output) { Kind::Refused } else { Kind::Git };
        Ok(Err(Rejection {
            error: self.failure(kind, "the push was not accepted by", &result),
            was_busy: Upstream::was_busy(&result.output),
            is_protected: Upstream::is_protected(&result.output),
        }))
    }
}

/// A push that failed, or whose answer was lost.
pub struct Rejection {
    pub error: Error,
    /// Another push held the branch's lock.
    pub was_busy: bool,
    /// The branch takes changes only through pull requests.
    pub is_protected: bool,
}
