//! Talks to GitHub. Gitea describes pull requests and commit statuses in the same way.

use serde::Deserialize;
use serde_json::json;

use super::program::{Api, escape, repository_endpoint};
use super::{CiResult, Forge, NewPullRequest, PullNumber, PullRequest, PullState, Source};
use crate::git::{Branch, Oid};
use crate::util::error::Result;

/// A repository on GitHub.
pub(super) struct GitHub<'a> {
    pub api: Api<'a>,
    pub path: String,
}

/// A pull request as the API gives it.
#[derive(Deserialize)]
pub(super) struct Pull {
    pub number: PullNumber,
    html_url: String,
    state: String,
    merged_at: Option<String>,
    #[serde(default)]
    draft: bool,
    pub head: Side,
    pub base: Side,
}

/// One of a pull request's two branches.
#[derive(Deserialize)]
pub(super) struct Side {
    #[serde(rename = "ref")]
    pub branch: Branch,
    /// Gitea leaves it empty for a base that has been deleted.
    sha: String,
    /// A fork may have been deleted.
    pub repo: Option<Repository>,
}

/// The repository of such a branch.
#[derive(Deserialize, PartialEq)]
pub(super) struct Repository {
    pub full_name: String,
}

impl Pull {
    /// Returns it without a CI result.
    pub fn into_request(self) -> Result<PullRequest> {
        let state = match (&self.merged_at, self.state.as_str()) {
            (Some(_), _) => PullState::Merged,
            (None, "open") => PullState::Open,
            (None, _) => PullState::Closed,
        };
        Ok(PullRequest {
            number: self.number,
            url: self.html_url,
            state,
            draft: self.draft,
            ci: None,
            is_from_fork: self.head.repo != self.base.repo,
            head: self.head.sha.parse()?,
            branch: self.head.branch,
            base: self.base.branch,
        })
    }
}

/// Reads a commit's combined status. With no statuses it is called pending, which is no result.
pub(super) fn combined_status(api: &Api, repository: &str, commit: Oid) -> Result<Option<CiResult>> {
    #[derive(Deserialize)]
    struct Status {
        state: String,
        total_count: u64,
    }
    let status: Status = api.get(&format!("{repository}/commits/{commit}/status"))?;
    Ok((status.total_count > 0).then_some(match status.state.as_str() {
        "success" | "skipped" => CiResult::Passed,
        "pending" => CiResult::Pending,
        _ => CiResult::Failed,
    }))
}

/// Names a branch with the owner of the repository at `path`, as in `owner:branch`.
pub(super) fn qualified(path: &str, branch: &Branch) -> String {
    format!("{}:{branch}", path.rsplit('/').nth(1).unwrap_or_default())
}

impl GitHub<'_> {
    fn pulls(&self) -> String {
        format!("{}/pulls", repository_endpoint(&self.path))
    }

    /// GitHub Actions reports check runs, and older services report statuses.
    fn ci(&self, commit: Oid) -> Result<Option<CiResult>> {
        #[derive(Deserialize)]
        struct Runs {
            total_count: usize,
            check_runs: Vec<Run>,
        }
        #[derive(Deserialize)]
        struct Run {
            conclusion: Option<String>,
        }
        const PAGE: usize = 100;
        let repository = repository_endpoint(&self.path);
        let mut result = combined_status(&self.api, &repository, commit)?;
        for page in 1.. {
            let runs: Runs =
                self.api.get(&format!("{repository}/commits/{commit}/check-runs?per_page={PAGE}&page={page}"))?;
            let results = runs.check_runs.iter().map(|run| match run.conclusion.as_deref() {
                None => CiResult::Pending,
                Some("success" | "neutral" | "skipped") => CiResult::Passed,
                Some(_) => CiResult::Failed,
            });
            result = result.max(results.max());
            if runs.check_runs.is_empty() || page * PAGE >= runs.total_count {
                break;
            }
        }
        Ok(result)
    }
}

impl Forge for GitHub<'_> {
    fn get(&self, number: PullNumber) -> Result<PullRequest> {
        let request = self.api.get::<Pull>(&format!("{}/{}", self.pulls(), number.0))?.into_request()?;
        // A token may be allowed to read pull requests and not checks.
        let ci = (request.state == PullState::Open).then(|| self.ci(request.head).ok()).flatten().flatten();
        Ok(PullRequest { ci, ..request })
    }

    fn find(&self, source: Source) -> Result<Option<PullNumber>> {
        let head = escape(&qualified(source.fork.unwrap_or(&self.path), source.branch));
        let pulls: Vec<Pull> = self.api.get(&format!("{}?state=open&head={head}", self.pulls()))?;
        Ok(pulls.iter().find(|pull| pull.head.branch == *source.branch).map(|pull| pull.number))
    }

    fn is_base(&self, branch: &Branch) -> Result<bool> {
        let pulls: Vec<Pull> =
            self.api.get(&format!("{}?state=open&base={}", self.pulls(), escape(branch.as_str())))?;
        Ok(!pulls.is_empty())
    }

    fn create(&self, new: &NewPullRequest) -> Result<PullRequest> {
        let head = qualified(new.source.fork.unwrap_or(&self.path), new.source.branch);
        let body = json!({ "title": new.title, "body": new.body, "head": head, "base": new.base, "draft": new.draft });
        self.api.send::<Pull>("POST", &self.pulls(), &body)?.into_request()
    }

    fn set_base(&self, number: PullNumber, base: &Branch) -> Result<()> {
        self.api.send::<Pull>("PATCH", &format!("{}/{}", self.pulls(), number.0), &json!({ "base": base })).map(drop)
    }
}
