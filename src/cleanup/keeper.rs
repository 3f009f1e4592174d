//! Finds what keeps a commit after a tab and its branch are gone.

use crate::forge::{PullNumber, PullState};
use crate::git::{Branch, Oid};
use crate::project::Project;
use crate::tab::Tab;
use crate::util::error::Result;

/// Something that outlasts a tab, and has a commit in its history.
pub enum Keeper {
    Branch(Branch),
    /// A forge keeps a pull request's commits, even once its branch is deleted.
    PullRequest(PullNumber),
    /// This branch of a remote had it at the last fetch, and anyone may have deleted it since.
    Remote(String),
}

impl Keeper {
    /// Finds the surest keeper of a commit.
    pub fn of(project: &Project, tab: &Tab, commit: Oid) -> Result<Option<Self>> {
        let mut refs = project.repo.refs_containing(&[commit])?;
        refs.retain(|name| tab.keeps_branch || tab.branch.as_ref().is_none_or(|own| own.full() != *name));
        // Another tab drops from its branch whatever is not its own, at its next sync and push.
        let others = if refs.is_empty() { Vec::new() } else { Tab::all(project)? };
        for other in others.iter().filter(|other| other.id != tab.id) {
            let is_rewritten = other.rewritten_refs(project)?;
            refs.retain(|name| !is_rewritten(name));
        }
        let request = tab.pull_request_if(PullState::Open).filter(|request| project.repo.objects.has(request.head));
        let request = match request {
            Some(request) if project.repo.objects.is_ancestor(commit, request.head)? => Some(request.number),
            _ => None,
        };
        let remote = || refs.iter().find_map(|name| name.strip_prefix("refs/remotes/")).map(str::to_owned);
        Ok((request.map(Self::PullRequest))
            .or_else(|| refs.iter().find_map(|name| Branch::from_ref(name)).map(Self::Branch))
            .or_else(|| remote().map(Self::Remote)))
    }
}

impl std::fmt::Display for Keeper {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Branch(branch) => write!(f, "branch {branch}"),
            Self::PullRequest(number) => write!(f, "pull request {number}"),
            Self::Remote(name) => f.write_str(name),
        }
    }
}
