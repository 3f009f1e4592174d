//! Lands, checks, proposes and syncs a tab's work in all of its repositories.
//!
//! Each function takes the linked tabs first and the main tab last, since the main repository builds on the others.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use super::landing::{self, MoveOutcome};
use super::queue::{Ticket, TicketName};
use super::receipt::Receipt;
use super::review::{self, Proposal};
use super::{Landed, Offer, PromoteOptions, Promoted, Synced, Work, batch, checks};
use crate::config::Land;
use crate::git::Oid;
use crate::linked::{InRepo, LinkedTab};
use crate::operation::Initiator;
use crate::os::{self, failpoint, files, interrupt};
use crate::project::Project;
use crate::run::trust;
use crate::snapshot;
use crate::tab::{Base, Caller, Tab};
use crate::util::error::{Error, Result};
use crate::util::notice;

/// Lands an offer in each repository, all or none. Each project has its target.
pub(super) fn land(parts: &[(Project, Offer)], rerun: bool) -> Result<Vec<Landed>> {
    // With one order of the queues, no two promotes can each wait for a queue that the other heads.
    let mut ordered: Vec<&Project> = parts.iter().map(|(project, _)| project).collect();
    ordered.sort_by_key(|project| &project.repo.common_dir);
    let (name, mut tickets) = (TicketName::new(), Vec::new());
    let tab = parts.iter().find_map(|(_, offer)| offer.receipt.tab.as_ref());
    for project in ordered {
        let ticket = Ticket::draw_as(project, name.clone(), tab, None)?;
        ticket.wait()?;
        tickets.push(ticket);
        landing::settle(project, &project.target_branch()?)?;
        failpoint::reach("promote.queued")?;
    }
    let in_repository = |index: usize| {
        let root = parts[index].0.shared.root.display();
        move |error: Error| {
            if index + 1 < parts.len() {
                error.context(format!("in {root}")).fact("repo", root.to_string())
            } else {
                error
            }
        }
    };
    for _ in 0..batch::CHECKED_ATTEMPTS {
        interrupt::check()?;
        let (mut candidates, mut stacked) = (BTreeMap::<PathBuf, Oid>::new(), Vec::new());
        for (index, (project, offer)) in parts.iter().enumerate() {
            let (project, old) = (project.with_candidates(&candidates), project.target_tip()?);
            let one = batch::stack(&project, old, old, &name, offer).map_err(in_repository(index))?;
            if one.landed.commit != old || old != project.shared_tip()? {
                candidates.insert(project.repo.common_dir.clone(), one.landed.commit);
            }
            stacked.push((old, [one]));
        }
        failpoint::reach("promote.built")?;
        let changed = parts.iter().zip(&stacked).filter(|(_, (_, [one]))| one.landed.commits > 0);
        let roots: Vec<PathBuf> = changed.map(|((project, _), _)| project.shared.root.clone()).collect();
        let mut moves = Vec::new();
        for (index, ((project, _), (old, batch))) in parts.iter().zip(&mut stacked).enumerate() {
            batch[0].receipt.together_with =
                roots.iter().filter(|root| **root != project.shared.root).cloned().collect();
            let planned = batch::check(&project.with_candidates(&candidates), *old, batch, rerun);
            moves.push((project, planned.map_err(in_repository(index))?));
        }
        // A branch that stays is not swapped, but the checks have seen it too.
        let has_moved = moves.iter().any(|(project, planned)| project.target_tip().is_ok_and(|tip| tip != planned.old));
        if !has_moved && landing::advance_together(moves)? == MoveOutcome::Done {
            interrupt::finish();
            return Ok(stacked.into_iter().map(|(_, [one])| one.landed).collect());
        }
        notice::progress("a branch has moved meanwhile, so this starts again");
    }
    Err(Error::refused(format!("a branch moved during this promote {} times in a row", batch::CHECKED_ATTEMPTS))
        .hint("promote again once the commits and pulls in the shared trees have paused"))
}

/// Lands the caller's work in all of its repositories, and moves its worktrees up.
pub(super) fn promote(
    project: &Project,
    caller: &Caller,
    linked: &[LinkedTab],
    work: &Work,
    options: PromoteOptions,
) -> Result<Promoted> {
    let (mut rest, mut parts, mut callers) = (work.clone(), Vec::new(), Vec::new());
    for one in linked {
        let work = rest.split_off(|argument| is_for(one, argument));
        let caller = Caller::identify(&one.project, Some(&one.tab.id))?;
        parts.push(one.within(offer(&one.project, &caller, &work, options))?);
        if !options.is_local && one.project.config()?.land == Land::PullRequest && has_commits(one)? {
            return Err(Error::refused(format!("work in {} lands through pull requests", one.path)).hint(
                "open one in each repository with `tabs promote --pr`, or land on the local branches with --local",
            ));
        }
        callers.push((caller, work));
    }
    parts.push(offer(project, caller, &rest, options)?);
    let is_living = caller.tab.as_ref().is_some_and(|tab| !tab.liveness().is_dead());
    let landed = land(&parts, options.rerun)?;
    let callers = callers.iter().map(|(caller, work)| (caller, work)).chain([(caller, &rest)]);
    // A push that fails in one repository must not keep the tab from following in the next.
    let mut results = Vec::new();
    for (((project, _), landed), (caller, work)) in parts.iter().zip(landed).zip(callers) {
        let is_pushed =
            options.push && (results.len() == linked.len() || project.upstream(&project.target_branch()?).is_ok());
        if options.push && !is_pushed && landed.commits > 0 {
            notice::warn(format!("{} has no remote, so it is not pushed", project.shared.root.display()));
        }
        let (options, living) =
            (PromoteOptions { push: is_pushed, ..options }, caller.tab.as_ref().filter(|_| is_living));
        results.push(super::after_landing(project, caller, work, options, living, landed));
    }
    let main = results.split_off(linked.len()).remove(0);
    let repos = linked.iter().zip(results).map(|(linked, result)| linked.result(result)).collect::<Result<_>>()?;
    Ok(Promoted { repos, ..main? })
}

/// Returns one repository with its target, and the offer for it.
fn offer(project: &Project, caller: &Caller, work: &Work, options: PromoteOptions) -> Result<(Project, Offer)> {
    let project = super::on_local_target(project, caller)?;
    let has_remote = project.upstream(&project.target_branch()?).is_ok();
    super::begin(&project, options.push && has_remote)?;
    snapshot::routine(&project, &project.repo.here, "before promote");
    let offer = match work {
        Work::Paths { paths, .. } if paths.is_empty() => Offer::new(project.target_tip()?, Receipt::default()),
        work => super::prepare(&project, caller, work)?,
    };
    Ok((project, offer))
}

/// Tells whether a path or `SRC:DEST` names a file of a linked tab.
fn is_for(linked: &LinkedTab, argument: &OsString) -> bool {
    let source = os::path_bytes(argument.as_ref()).split(|byte| *byte == b':').next().unwrap_or_default();
    let holds = |name: &std::path::Path| {
        linked.tab.holds(&linked.project, &files::resolve_parent(&linked.project.folder.join(name)))
    };
    holds(argument.as_ref()) || !source.is_empty() && holds(os::path_from_bytes(source))
}

fn has_commits(linked: &LinkedTab) -> Result<bool> {
    let (project, tab) = (&linked.project, &linked.tab);
    let tip = tab.target_tip(project)?;
    Ok(!Base::of(project, Some(tab), tab.head(project)?.unwrap_or(tip), tip)?.own.is_empty())
}

/// Returns the project with what a promote would land in each of the tab's other repositories.
fn with_linked_work(project: &Project, linked: &[LinkedTab]) -> Result<Project> {
    let mut candidates = BTreeMap::new();
    for one in linked {
        let there = one.tab.on_target(&one.project)?;
        let commit = one.within(super::candidate(&there, &Caller::identify(&there, Some(&one.tab.id))?, &one.tab))?;
        candidates.extend((commit != there.shared_tip()?).then(|| (there.repo.common_dir.clone(), commit)));
    }
    Ok(project.with_candidates(&candidates))
}

/// Runs the checks of each repository on what a promote would land now. The report of each other one is under `repos`.
pub fn check(project: &Project, caller: &Caller, rerun: bool) -> Result<checks::Rendered> {
    let linked = caller.tab.as_ref().map_or(Ok(Vec::new()), |tab| LinkedTab::all(project, tab))?;
    let project = with_linked_work(project, &linked)?;
    let mut repos = Vec::new();
    for one in linked.iter().filter(|one| project.candidates.contains_key(&one.project.repo.common_dir)) {
        if !one.within(trust::require(&one.project))?.checks.is_empty() {
            let (there, caller) =
                (one.project.with_candidates(&project.candidates), Caller::identify(&one.project, Some(&one.tab.id))?);
            repos.push(one.result(super::check_one(&there, &caller, rerun))?);
        }
    }
    let mut report = super::check_one(&project, caller, rerun)?;
    report.extend((!repos.is_empty()).then(|| ("repos".to_owned(), serde_json::json!(repos))));
    Ok(report)
}

/// Opens or updates a pull request in each repository in which the tab has commits. Each is merged by itself.
pub fn propose(project: &Project, caller: &Caller, proposal: &Proposal) -> Result<Promoted> {
    caller.require_unambiguous()?;
    let linked = LinkedTab::all(project, caller.require()?)?;
    let project = with_linked_work(project, &linked)?;
    let mut repos = Vec::new();
    for one in &linked {
        if has_commits(one)? {
            repos.push(one.result(review::propose(
                &one.project.with_candidates(&project.candidates),
                &one.tab,
                proposal,
            ))?);
        }
    }
    let tab = caller.require()?;
    Ok(Promoted { repos, ..review::propose(&project, tab, proposal)? })
}

/// Syncs each of the tab's worktrees. A conflict in one does not keep the others behind.
pub fn sync(project: &Project, tab: &Tab, continues: bool) -> Result<Synced> {
    let (linked, initiator) = (LinkedTab::all(project, tab)?, Initiator::new(Some(&tab.id)));
    let sync = |project: &Project| super::sync::sync(project, &tab.id, &initiator, continues);
    let mut repos: Vec<Result<InRepo<Synced>>> = linked.iter().map(|one| one.result(sync(&one.project))).collect();
    let main = sync(project);
    // Only one error can be returned, so the others are warnings.
    let failures = repos.iter().filter_map(|result| result.as_ref().err()).skip(usize::from(main.is_ok()));
    failures
        .for_each(|error| notice::warn(format!("{error}\n{}", error.hint.as_deref().unwrap_or_default()).trim_end()));
    let main = main?;
    Ok(Synced { repos: repos.drain(..).collect::<Result<_>>()?, ..main })
}
