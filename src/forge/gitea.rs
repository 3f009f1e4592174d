//! Talks to Gitea.

use serde_json::json;

use super::github::{Pull, combined_status, qualified};
use super::program::{Api, repository_endpoint};
use super::{Forge, NewPullRequest, PullNumber, PullRequest, PullState, Source};
use crate::git::Branch;
use crate::util::error::Result;

/// A repository on Gitea.
pub(super) struct Gitea<'a> {
    pub api: Api<'a>,
    pub path: String,
}

impl Gitea<'_> {
    fn pulls(&self) -> String {
        format!("{}/pulls", repository_endpoint(&self.path))
    }

    /// Goes through the open pull requests, as the list cannot be filtered by the branch that they propose.
    fn find_open(&self, is_wanted: impl Fn(&Pull) -> bool) -> Result<Option<PullNumber>> {
        let mut page: u32 = 0;
        loop {
            page += 1;
            let pulls: Vec<Pull> = self.api.get(&format!("{}?state=open&limit=50&page={page}", self.pulls()))?;
            match pulls.iter().find(|pull| is_wanted(pull)) {
                None if !pulls.is_empty() => {}
                found => return Ok(found.map(|pull| pull.number)),
            }
        }
    }
}

impl Forge for Gitea<'_> {
    fn get(&self, number: PullNumber) -> Result<PullRequest> {
        let request = self.api.get::<Pull>(&format!("{}/{}", self.pulls(), number.0))?.into_request()?;
        let status = || combined_status(&self.api, &repository_endpoint(&self.path), request.head).ok()?;
        Ok(PullRequest { ci: (request.state == PullState::Open).then(status).flatten(), ..request })
    }

    fn find(&self, source: Source) -> Result<Option<PullNumber>> {
        let wanted = repository_endpoint(source.fork.unwrap_or(&self.path));
        self.find_open(|pull| {
            let from = pull.head.repo.as_ref().map(|repo| repository_endpoint(&repo.full_name));
            pull.head.branch == *source.branch && from.is_some_and(|from| from.eq_ignore_ascii_case(&wanted))
        })
    }

    fn is_base(&self, branch: &Branch) -> Result<bool> {
        Ok(self.find_open(|pull| pull.base.branch == *branch)?.is_some())
    }

    fn create(&self, new: &NewPullRequest) -> Result<PullRequest> {
        let branch = new.source.branch;
        let head = new.source.fork.map_or(branch.to_string(), |fork| qualified(fork, branch));
        // Only its title makes a pull request a draft.
        let title = format!("{}{}", if new.draft { "WIP: " } else { "" }, new.title);
        let body = json!({ "title": title, "body": new.body, "head": head, "base": new.base });
        self.api.send::<Pull>("POST", &self.pulls(), &body)?.into_request()
    }

    fn set_base(&self, number: PullNumber, base: &Branch) -> Result<()> {
        self.api.send::<Pull>("PATCH", &format!("{}/{}", self.pulls(), number.0), &json!({ "base": base })).map(drop)
    }
}
