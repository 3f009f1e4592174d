//! Deletes the branch of a merged pull request from the remote.

use crate::forge::{self, PullRequest, PullState};
use crate::git::{Expect, Upstream};
use crate::operation;
use crate::project::Project;
use crate::promote::exchange::Remote;
use crate::tab::Tab;
use crate::util::error::Result;
use crate::util::notice;

/// Deletes what an ended tab has put on the remote, if all of it has been merged and no pull request builds on it.
pub fn delete_merged_branch(project: &Project, tab: &Tab) -> Result<()> {
    let Some(review) = &tab.review else { return Ok(()) };
    let upstream = &review.upstream;
    if review.read_only_ref.is_some() {
        return project.repo.forget_tracking_ref(upstream);
    }
    let Some(request) = tab.pull_request_if(PullState::Merged).filter(|_| review.is_ours && !tab.keeps_branch) else {
        return Ok(());
    };
    if project.repo.read_ref(&upstream.tracking_ref())? != Some(request.head) {
        return Ok(());
    }
    let Some(forge) = forge::detect(project, &project.upstream(&request.base)?.remote)? else { return Ok(()) };
    // A forge closes a pull request whose base is deleted.
    for child in Tab::all(project)? {
        let Some(stacked) = child.pull_request_if(PullState::Open).filter(|it| it.base == upstream.branch) else {
            continue;
        };
        let Upstream { branch: base, .. } = project.upstream(&child.target_branch(project)?)?;
        forge.set_base(stacked.number, &base)?;
        let moved = PullRequest { base: base.clone(), ..stacked.clone() };
        child.edit_review(project, |review| (review.base, review.pr) = (Some(base.clone()), Some(moved.clone())))?;
    }
    if forge.is_base(&upstream.branch)? {
        notice::progress(format!("{upstream} stays, as an open pull request is to be merged into it"));
        return Ok(());
    }
    let remote = Remote::briefly(project, upstream);
    remote.push(&project.shared.root, None, Some(Expect::At(request.head)))?.map_err(|rejection| rejection.error)?;
    let report = format!("deleted {upstream}, which was merged at {}", request.head.short());
    operation::record(project, Some(&tab.id), "pr", &report);
    notice::progress(report);
    project.repo.forget_tracking_ref(upstream)
}
