//! Talks to GitLab.

use serde::Deserialize;
use serde_json::json;

use super::program::{Api, escape};
use super::{CiResult, Forge, NewPullRequest, PullNumber, PullRequest, PullState, Source};
use crate::git::{Branch, Oid};
use crate::util::error::Result;

/// A project on GitLab.
pub(super) struct GitLab<'a> {
    pub api: Api<'a>,
    pub path: String,
}

#[derive(Deserialize)]
struct MergeRequest {
    iid: PullNumber,
    web_url: String,
    state: String,
    #[serde(default)]
    draft: bool,
    sha: Oid,
    source_branch: Branch,
    target_branch: Branch,
    source_project_id: Option<ProjectId>,
    target_project_id: ProjectId,
    /// A list of merge requests leaves it out.
    head_pipeline: Option<Pipeline>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
struct ProjectId(u64);

#[derive(Deserialize)]
struct Pipeline {
    status: String,
}

impl From<MergeRequest> for PullRequest {
    fn from(request: MergeRequest) -> Self {
        let state = match request.state.as_str() {
            "merged" => PullState::Merged,
            "closed" => PullState::Closed,
            _ => PullState::Open,
        };
        let ci = request.head_pipeline.and_then(|pipeline| match pipeline.status.as_str() {
            "skipped" => None,
            "success" => Some(CiResult::Passed),
            "failed" | "canceled" => Some(CiResult::Failed),
            _ => Some(CiResult::Pending),
        });
        Self {
            number: request.iid,
            url: request.web_url,
            state,
            draft: request.draft,
            ci,
            branch: request.source_branch,
            head: request.sha,
            base: request.target_branch,
            is_from_fork: request.source_project_id != Some(request.target_project_id),
        }
    }
}

fn merge_requests(path: &str) -> String {
    format!("projects/{}/merge_requests", escape(path))
}

impl GitLab<'_> {
    fn id_of(&self, path: &str) -> Result<ProjectId> {
        #[derive(Deserialize)]
        struct Described {
            id: ProjectId,
        }
        Ok(self.api.get::<Described>(&format!("projects/{}", escape(path)))?.id)
    }

    fn open_with(&self, key: &str, branch: &Branch) -> Result<Vec<MergeRequest>> {
        self.api.get(&format!(
            "{}?state=opened&per_page=100&{key}={}",
            merge_requests(&self.path),
            escape(branch.as_str())
        ))
    }
}

impl Forge for GitLab<'_> {
    fn get(&self, number: PullNumber) -> Result<PullRequest> {
        self.api.get::<MergeRequest>(&format!("{}/{}", merge_requests(&self.path), number.0)).map(Into::into)
    }

    fn find(&self, source: Source) -> Result<Option<PullNumber>> {
        let fork = source.fork.map(|fork| self.id_of(fork)).transpose()?;
        let is_ours = |it: &MergeRequest| it.source_project_id == fork.or(Some(it.target_project_id));
        Ok(self.open_with("source_branch", source.branch)?.into_iter().find(is_ours).map(|request| request.iid))
    }

    fn is_base(&self, branch: &Branch) -> Result<bool> {
        Ok(!self.open_with("target_branch", branch)?.is_empty())
    }

    fn create(&self, new: &NewPullRequest) -> Result<PullRequest> {
        // Only its title makes a merge request a draft.
        let title = format!("{}{}", if new.draft { "Draft: " } else { "" }, new.title);
        // A line that starts with a slash would run as a quick action, such as `/merge`.
        let description = format!("\n{}", new.body).replace("\n/", "\n\\/")[1..].to_owned();
        let mut body = json!({
            "title": title, "description": description, "source_branch": new.source.branch, "target_branch": new.base,
        });
        if new.source.fork.is_some() {
            body["target_project_id"] = self.id_of(&self.path)?.0.into();
        }
        let endpoint = merge_requests(new.source.fork.unwrap_or(&self.path));
        self.api.send::<MergeRequest>("POST", &endpoint, &body).map(Into::into)
    }

    fn set_base(&self, number: PullNumber, base: &Branch) -> Result<()> {
        let endpoint = format!("{}/{}", merge_requests(&self.path), number.0);
        self.api.send::<MergeRequest>("PUT", &endpoint, &json!({ "target_branch": base })).map(drop)
    }
}
