//! Finds out what has become of pushed work, and notes it as landed once it has been merged.

use super::fetch_or_forget;
use crate::claim::step;
use crate::forge::{self, PullRequest, PullState};
use crate::git::{Branch, Oid, Upstream};
use crate::os::files;
use crate::project::Project;
use crate::run::background::BackgroundJob;
use crate::tab::stack::{self, Fate};
use crate::tab::{Base, LandedCommits, Review, Tab};
use crate::util::error::{Error, Result};
use crate::util::{notice, text};

/// How much a command needs the remote's answer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Urgency {
    Needed,
    /// It goes on without one, so it waits only briefly.
    Brief,
}

/// Fetches the target and the pushed branch of a tab and of those that it is stacked on, and asks about their pull
/// requests. It does nothing for a tab whose work lands locally.
pub fn refresh(project: &Project, tab: &Tab, urgency: Urgency) -> Result<()> {
    if let Some(parent) = tab.find_parent(project)? {
        refresh(project, &parent, urgency)?;
    }
    let tab = &Tab::get(project, &tab.id)?;
    fetch_target(project, tab, urgency)?;
    let Some(review) = &tab.review else { return Ok(()) };
    fetch_or_forget(project, &review.upstream, &review.source_ref(), urgency)?;
    notice::or_warn("this goes by the pull request as last seen", ask_forge(project, tab));
    find_squashed(project, &Tab::get(project, &tab.id)?)
}

fn fetch_target(project: &Project, tab: &Tab, urgency: Urgency) -> Result<()> {
    let next = tab.next_target.as_ref().map(|next| project.upstream(next)).transpose()?;
    for upstream in tab.target(project)?.upstream.iter().chain(&next) {
        fetch_or_forget(project, upstream, &upstream.branch.full(), urgency)?;
    }
    Ok(())
}

/// Stores what the forge says of the tab's pull request. A merge is stored last, so a failure leaves it to be found again.
pub(super) fn ask_forge(project: &Project, tab: &Tab) -> Result<()> {
    let Some(known) = tab.pull_request().filter(|request| request.state != PullState::Merged) else { return Ok(()) };
    let remote = project.upstream(&tab.last_target(project)?)?.remote;
    let forge = forge::detect(project, &remote)?
        .ok_or_else(|| Error::refused(format!("none of gh, glab and tea is logged in to the host of {remote}")))?;
    let mut request = forge.get(known.number)?;
    if request.state == PullState::Merged {
        fetch_target(project, tab, Urgency::Brief)?;
        // Gitea goes on reporting the branch's tip, which may be later than what was merged.
        let merged = merged_commit(project, remote, &request)?;
        merged.map_or(Ok(()), |merged| note_merged(project, tab, merged))?;
        request.head = merged.unwrap_or(project.repo.objects.null_id());
    }
    let is_same = |review: &Review| review.pr.as_ref() == Some(known);
    tab.edit_review(project, |review| {
        review.pr = if is_same(review) { Some(request.clone()) } else { review.pr.take() }
    })
    .map(drop)
}

/// Fetches the last commit that a pull request held. Returns `None` if the forge no longer has a ref for it.
fn merged_commit(project: &Project, remote: String, request: &PullRequest) -> Result<Option<Oid>> {
    let scratch =
        Upstream { remote, branch: format!("tabs-merged-{}", text::nonce()).parse::<Branch>().map_err(Error::usage)? };
    for source in request.number.head_refs() {
        if let Some(commit) = fetch_or_forget(project, &scratch, &source, Urgency::Brief)? {
            return project.repo.forget_tracking_ref(&scratch).map(|()| Some(commit));
        }
    }
    Ok(None)
}

/// Notes as landed those of the tab's commits that were in its pull request when that was merged.
fn note_merged(project: &Project, tab: &Tab, merged: Oid) -> Result<()> {
    step::retire(project, &project.repo.objects.range(merged, &[tab.target_tip(project)?])?)?;
    let Some(head) = tab.branch_tip(project)? else { return Ok(()) };
    let pushed = tab.review.as_ref().and_then(|review| review.seen);
    let source = project.repo.objects.merge_base(head, merged)?;
    match source.filter(|source| [Some(merged), pushed].contains(&Some(*source))) {
        Some(source) => note_landed(project, tab, source),
        // The branch has been rewritten since, here or there, so only its changes can tell.
        None => Ok(()),
    }
}

/// Looks for the pushed changes on the target. That finds a merge without a forge, and one of commits that the tab has
/// rebased since.
fn find_squashed(project: &Project, tab: &Tab) -> Result<()> {
    let objects = &project.repo.objects;
    let pushed = tab.review.as_ref().and_then(|review| review.seen).filter(|seen| objects.has(*seen));
    let Some((pushed, head)) = pushed.zip(tab.branch_tip(project)?) else { return Ok(()) };
    if tab.pull_request_if(PullState::Open).is_some() {
        return Ok(());
    }
    let pushed = objects.commit(pushed)?;
    for id in Base::of(project, Some(tab), head, tab.target_tip(project)?)?.own {
        if (id == head || objects.commit(id)?.is_copy_of(&pushed)) && tab.has_landed(project, id)? {
            return note_landed(project, tab, id);
        }
    }
    Ok(())
}

fn note_landed(project: &Project, tab: &Tab, source: Oid) -> Result<()> {
    let commit = tab.target_tip(project)?;
    step::retire(project, &Base::of(project, Some(tab), source, commit)?.own)?;
    stack::pass_on_children(project, tab, Some(source), Fate::Landed(commit))?;
    Tab::edit(project, &tab.id, |now| {
        if now.entered == tab.entered {
            now.landed = Some(LandedCommits { source, commit, left_out: None });
        }
        Ok(())
    })
    .map(drop)
}

/// Asks the forge about every pull request that has not been merged.
pub fn refresh_pull_requests(project: &Project) -> Result<()> {
    for tab in Tab::all(project)? {
        // It may have ended or been retargeted meanwhile.
        if let Some(tab) = Tab::find(project, &tab.id)? {
            notice::or_warn(&format!("the pull request of tab {} was not read", tab.id), ask_forge(project, &tab));
        }
    }
    Ok(())
}

/// Has [`refresh_pull_requests`] run in the background, if it is due for this many open pull requests.
pub fn ask_forge_later(project: &Project, open: usize) -> Result<()> {
    // Each takes up to three requests, so this stays under a quarter of the 5,000 that GitHub allows in an hour.
    let seconds = (open as u64 * 10).max(60);
    let stamp = project.state.forge_stamp();
    if open == 0 || files::age(&stamp)?.is_some_and(|age| age.as_secs() < seconds) || project.state.is_sandboxed() {
        return Ok(());
    }
    files::write(&stamp, "")?;
    BackgroundJob::AskForge.start(project).map(drop)
}
