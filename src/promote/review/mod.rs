//! Lands a tab's work through a pull request: pushes its branch, and keeps up with what becomes of it.

mod branch;
mod cleanup;
mod refresh;

pub(super) use branch::take_in;
pub use cleanup::delete_merged_branch;
pub use refresh::{Urgency, ask_forge_later, refresh, refresh_pull_requests};

use super::exchange::Remote;
use super::follow::{branch_of, record_base, shift};
use super::replay::Replayed;
use super::{CommitMessage, Landed, Promoted, batch, checks, generated, sync, worktree_at_rest};
use crate::claim::{reservation, step};
use crate::forge::{self, Forge, NewPullRequest, PullRequest, PullState, Source};
use crate::git::{Branch, Oid, Upstream};
use crate::operation::{self, Initiator};
use crate::os::interrupt;
use crate::project::Project;
use crate::run::trust;
use crate::tab::{Base, Review, Tab, stack};
use crate::util::error::{Error, Result};
use crate::util::{notice, text};

/// What `promote --pr` is asked for.
pub struct Proposal {
    /// The title and the description of a new pull request, and the message of a squash.
    pub message: Option<CommitMessage>,
    pub squash: bool,
    pub draft: bool,
    pub rerun: bool,
}

/// Checks a tab's commits, pushes them, and opens or updates their pull request. It moves no branch but the tab's.
pub(super) fn propose(project: &Project, tab: &Tab, proposal: &Proposal) -> Result<Promoted> {
    let promoted = interrupt::cancellable(|| check_and_push(project, tab, proposal))?;
    Ok(Promoted { upstream: Tab::get(project, &tab.id)?.review.map(|review| review.upstream), ..promoted })
}

fn check_and_push(project: &Project, tab: &Tab, proposal: &Proposal) -> Result<Promoted> {
    trust::require(project)?;
    trust::warn_if_changed(project)?;
    let tree = worktree_at_rest(project, tab)?;
    let branch = branch_of(project, tab, &tree)?;
    let tab = begin(project, tab, &branch)?;
    let project = &tab.on_target(project)?;
    let (tip, target) = (project.target_tip()?, project.target_branch()?);
    let forge = forge::detect(project, &project.upstream(&tab.last_target(project)?)?.remote)?;
    let Some(base) = own_commits(project, &tab, &branch, proposal)? else {
        super::warn_of_uncommitted(project, &tree);
        let landed = Landed::nothing(tip);
        return Ok(Promoted { pr: tab.pull_request().cloned(), ..Promoted::new(landed, target) });
    };
    let tab = Tab::get(project, &tab.id)?;
    let pr_base = base_on_remote(project, &tab, forge.is_some())?;
    let (tab, theirs) = branch::require_replaceable(project, tab, &branch, base.head)?;
    let landed = check(project, &tab, &base, theirs, proposal.rerun)?;
    let tab = branch::push(project, &tab, &tree, base.head, theirs)?;
    interrupt::finish();
    let Some(forge) = forge else { return Ok(Promoted { pushed: true, ..Promoted::new(landed, target) }) };
    let failed = |error: Error| {
        error.context("the branch is pushed, but its pull request is not up to date").fact("pushed", true)
    };
    refresh::ask_forge(project, &tab).map_err(failed)?;
    let (was_open, tab) = (tab.pull_request_if(PullState::Open).is_some(), Tab::get(project, &tab.id)?);
    if was_open && tab.pull_request_if(PullState::Merged).is_some() {
        notice::progress("its pull request has been merged just now, so the rest needs a new one");
        return check_and_push(project, &tab, proposal);
    }
    let pr = open_or_update(project, &tab, &*forge, &pr_base, &base, proposal).map_err(failed)?;
    Ok(Promoted { pushed: true, pr: Some(pr), ..Promoted::new(landed, target) })
}

/// Marks the tab's work as going through a pull request, and brings what it knows of the remote up to date.
fn begin(project: &Project, tab: &Tab, branch: &Branch) -> Result<Tab> {
    // Until something has been pushed, the name may still change.
    let start = |tab: &Tab, branch: &Branch| {
        let review = Review::new(tab.push_upstream(project, branch)?);
        Tab::edit(project, &tab.id, |tab| {
            tab.review = tab.review.take().filter(Review::has_pushed).or(Some(review.clone()));
            Ok(())
        })
    };
    let tab = start(tab, branch)?.with_present_names(project)?;
    notice::or_warn("this goes by the other clones' reservations as last seen", reservation::of_every_clone(project));
    refresh(project, &tab, Urgency::Needed)?;
    let tab = stack::follow_parent(project, Tab::get(project, &tab.id)?, false)?;
    if tab.branch.as_ref() == Some(branch) {
        return Ok(tab);
    }
    // The remote's branch must not get another branch's commits in place of its own.
    let moved = tab.move_to_branch(project, branch)?;
    notice::or_warn("its last branch stays on the remote", delete_merged_branch(project, &tab));
    let tab = start(&moved, branch)?;
    refresh(project, &tab, Urgency::Needed)?;
    Tab::get(project, &tab.id)
}

/// Makes the tab's branch hold just the commits that are to be pushed, and returns them. Returns `None` if there are
/// none.
fn own_commits(project: &Project, tab: &Tab, branch: &Branch, proposal: &Proposal) -> Result<Option<Base>> {
    let tip = project.target_tip()?;
    let now = || {
        let tab = Tab::get(project, &tab.id)?;
        Base::of(project, Some(&tab), tab.head(project)?.unwrap_or(tip), tip).map(|base| (tab, base))
    };
    let (mut tab, mut base) = now()?;
    // A push takes all history along, with commits that landed only here or that were squashed into the target.
    if !base.own.is_empty() && !base.is_all_that_differs(project)? {
        notice::progress(format!("syncing first, so that only this tab's commits differ from {}", project.target()?));
        let synced = sync::sync_tab(project, &tab.id, &Initiator::new(Some(&tab.id)), &mut Vec::new())?;
        synced.resolved.iter().for_each(|resolution| notice::progress(resolution.to_string()));
        (tab, base) = now()?;
    }
    let offer = super::offer_commits(project, &tab, proposal.message.as_ref().filter(|_| proposal.squash))?;
    if offer.tip != base.head {
        let _lock = Tab::lock(project, &tab.id)?;
        shift(project, branch.clone(), base.head, offer.tip, "commit (squash): tabs promote")?;
        record_base(project, &tab.id, tip)?;
        base = now()?.1;
    }
    Ok((!base.own.is_empty()).then_some(base))
}

/// Returns the remote's branch that the pull request is to be merged into. A forge needs that to exist.
fn base_on_remote(project: &Project, tab: &Tab, has_forge: bool) -> Result<Branch> {
    let last = project.upstream(&tab.last_target(project)?)?;
    let is_stacked = tab.parent.is_some() || tab.next_target.is_some();
    if has_forge && is_stacked && tab.review.as_ref().is_some_and(|review| review.upstream.remote != last.remote) {
        notice::warn(format!(
            "a fork's branch cannot be the base of a pull request, so this is for {last} and shows the commits below it too"
        ));
        return Ok(last.branch);
    }
    let Some(parent) = tab.find_parent(project)? else {
        let upstream = tab.target(project)?.upstream.unwrap_or(last);
        if has_forge && project.repo.read_ref(&upstream.tracking_ref())?.is_none() {
            let line = text::shell_line(&["git", "push", &upstream.remote, upstream.branch.as_str()]);
            return Err(Error::refused(format!("{} has no branch {} to merge into", upstream.remote, upstream.branch))
                .hint(format!("push that first: {line}")));
        }
        return Ok(upstream.branch);
    };
    let (id, review) = (&parent.id, parent.review.as_ref().filter(|review| review.seen.is_some()));
    let hint = format!("to push that, run: tabs --tab {id} promote --pr");
    let fork = tab.head(project)?.map_or(Ok(None), |head| tab.fork_point(project, head, project.target_tip()?))?;
    match review.and_then(|review| review.seen).zip(fork) {
        None if has_forge => {
            let message = format!("this work is stacked on tab {id}, whose branch has not been pushed");
            return Err(Error::refused(message).hint(hint).fact("parent", id));
        }
        Some((pushed, fork)) if !project.repo.objects.is_ancestor(fork, pushed)? => {
            notice::warn(format!("the pull request also shows commits of tab {id} that its own branch lacks; {hint}"));
        }
        _ => {}
    }
    review.map_or_else(|| tab.target_branch(project), |review| Ok(review.upstream.branch.clone()))
}

/// Holds what a merge would land to all that a promote asks. `pushed` is what the remote has of the work already.
fn check(project: &Project, tab: &Tab, base: &Base, pushed: Option<Oid>, rerun: bool) -> Result<Landed> {
    let tip = project.target_tip()?;
    let merged = match super::replay::replay(project, base, tip)? {
        Replayed::Clean(merged, resolved) => {
            super::require_newest(&resolved)?;
            if !resolved.is_empty() {
                let paths = text::some_of(resolved.iter().map(|resolution| &resolution.path));
                notice::warn(format!(
                    "a forge knows no strategies, and may not merge {paths}; `tabs sync` settles that"
                ));
            }
            merged
        }
        Replayed::Conflict(paths) => {
            let hint = "run `tabs sync`, resolve the conflicts, `git add` the files, `git rebase --continue`, and promote again";
            return Err(super::conflict(project, &paths, hint));
        }
    };
    batch::require_confined(project, Some(tab), tip, merged)?;
    let regenerated = generated::regenerate(project, tip, merged)?;
    if regenerated != merged {
        notice::warn("a forge runs no generator, and generated files are out of date; make them again and commit them");
    }
    let paths = batch::admit_paths(project, Some(tab), tip, regenerated)?;
    step::admit_landing(project, Some(tab), tip, regenerated, pushed)?;
    let has_checks = !trust::require(project)?.checks.is_empty();
    let report = has_checks.then(|| checks::run(project, Some(tip), regenerated, rerun)).transpose()?;
    Ok(Landed { commits: base.own.len(), paths, report: report.unwrap_or_default(), ..Landed::nothing(base.head) })
}

fn open_or_update(
    project: &Project,
    tab: &Tab,
    forge: &dyn Forge,
    base: &Branch,
    work: &Base,
    proposal: &Proposal,
) -> Result<PullRequest> {
    let review = tab.review.as_ref().ok_or_else(|| Error::refused(format!("tab {} has ended meanwhile", tab.id)))?;
    let is_fork = review.upstream.remote != project.upstream(&tab.last_target(project)?)?.remote;
    let fork = project.repo.locations(&review.upstream.remote).pop().filter(|_| is_fork).map(|at| at.path);
    let source = Source { branch: &review.upstream.branch, fork: fork.as_deref() };
    // Somebody may have opened one by hand, or an earlier run was killed before it had noted its own.
    let found = || forge.find(source)?.map(|number| forge.get(number)).transpose();
    let request = match tab.pull_request_if(PullState::Open).map_or_else(found, |it| Ok(Some(it.clone())))? {
        Some(request) if request.base != *base && review.base.as_ref().is_some_and(|given| given != base) => {
            forge.set_base(request.number, base)?;
            PullRequest { base: base.clone(), ..request }
        }
        Some(request) => request,
        None => {
            let text = describe(project, tab, work, proposal)?;
            let (title, body) = text.trim().split_once('\n').unwrap_or((text.trim(), ""));
            // Forges take titles of up to 255 characters, and the mark of a draft needs room too.
            let title: String = title.trim().chars().take(240).collect();
            let body = &body[..body.floor_char_boundary(60_000)];
            let new = NewPullRequest { source, base, title: &title, body: body.trim(), draft: proposal.draft };
            let request = forge.create(&new)?;
            operation::record(project, Some(&tab.id), "pr", format!("opened {}", request.url));
            request
        }
    };
    // The forge may not have caught up with the push, and would report the last commit's CI result.
    let request = PullRequest { ci: request.ci.filter(|_| request.head == work.head), head: work.head, ..request };
    tab.edit_review(project, |review| (review.base, review.pr) = (Some(base.clone()), Some(request.clone())))?;
    Ok(request)
}

/// Words a new pull request, with its title on the first line.
fn describe(project: &Project, tab: &Tab, work: &Base, proposal: &Proposal) -> Result<String> {
    let commits: Vec<_> = work.own.iter().rev().map(|id| project.repo.objects.commit(*id)).collect::<Result<_>>()?;
    Ok(match (&proposal.message, &commits[..]) {
        (Some(message), _) => message.text.clone(),
        (None, [only]) => String::from_utf8_lossy(&only.message).into_owned(),
        (None, all) => {
            let title = tab.task.clone().or(all.first().map(|first| first.subject())).unwrap_or_default();
            all.iter().fold(format!("{title}\n"), |text, commit| format!("{text}\n- {}", commit.subject()))
        }
    })
}

/// Fetches a branch, and forgets its tracking ref if the remote no longer has it.
fn fetch_or_forget(project: &Project, upstream: &Upstream, source: &str, urgency: Urgency) -> Result<Option<Oid>> {
    let remote =
        if urgency == Urgency::Needed { Remote::new(project, upstream) } else { Remote::briefly(project, upstream) };
    let tip = remote.fetch_ref(source)?;
    if tip.is_none() && project.repo.read_ref(&upstream.tracking_ref())?.is_some() {
        project.repo.forget_tracking_ref(upstream)?;
    }
    Ok(tip)
}
