//! Lands the offer at the head of the queue, and with it those that wait behind it.
//!
//! Only success is passed on. An offer that cannot join, or a batch that fails, is simply left in
//! the queue, so each process finds and reports its own failure when its turn comes.

use super::landing::{self, Move, MoveOutcome};
use super::published::{self, Merges};
use super::queue::{Ticket, TicketName};
use super::receipt::{LandedOffer, Purpose, Receipt};
use super::replay::{self, Replayed};
use super::undo::target::kept_by_union;
use super::{Landed, Offer, checks, counter, follow, generated};
use crate::claim::{reservation, step};
use crate::config::{self, Config};
use crate::git::{Oid, RepoPath};
use crate::os::{failpoint, interrupt};
use crate::project::{Project, SIDECARS};
use crate::run::trust;
use crate::tab::{Base, Tab};
use crate::util::error::{Error, Kind, Result};
use crate::util::{notice, text};
use crate::{linked, merge};

/// A promote gives up once its branch has moved during its checks this often.
pub(super) const CHECKED_ATTEMPTS: u32 = 10;

/// An offer replayed on the ones before it.
pub(super) struct Stacked {
    ticket: TicketName,
    pub receipt: Receipt,
    pub landed: Landed,
}

/// Queues an offer and returns once it has landed, whether this process or one ahead of it did that.
pub(super) fn land(project: &Project, offer: Offer, rerun: bool) -> Result<Landed> {
    // Another process would reuse the results that this one was told not to.
    let ticket = Ticket::draw(project, offer.receipt.tab.as_ref(), Some(&offer).filter(|_| !rerun))?;
    let branch = project.target_branch()?;
    tracing::debug!(target: "promote", "joined the queue for {branch}");
    if let Err(error) = ticket.wait() {
        interrupt::finish();
        // The head may be landing our offer just now. Between two landings it either has, or will see that we left.
        let _between = landing::lock_branch(project, &branch)?;
        let answer = ticket.answer()?;
        drop(ticket);
        return answer.ok_or(error);
    }
    // The process ahead may have died with our offer half landed.
    landing::settle(project, &branch)?;
    if let Some(landed) = ticket.answer()? {
        tracing::debug!(target: "promote", "a promote ahead has landed this one too");
        return Ok(landed);
    }
    tracing::debug!(target: "promote", "reached the head of the queue");
    failpoint::reach("promote.queued")?;
    let mut wasted: u32 = 0;
    loop {
        interrupt::check()?;
        let old = project.target_tip()?;
        let mut batch = vec![stack(project, old, old, &ticket.name, &offer)?];
        for waiting in ticket.behind()? {
            let tab = &waiting.offer.receipt.tab;
            if tab.is_none() || batch.iter().all(|stacked| stacked.receipt.tab != *tab) {
                batch.extend(stack(project, old, top(&batch), &waiting.name, &waiting.offer).ok());
            }
        }
        tracing::debug!(target: "promote", "replayed a batch of {} on {}", batch.len(), old.short());
        failpoint::reach("promote.built")?;
        let outcome = loop {
            match check(project, old, &mut batch, rerun).and_then(|planned| landing::advance(project, planned)) {
                // Halving the batch finds the failing offer in a few tries, and lands those before it.
                Err(_)
                    if batch.len() > 1 && interrupt::check().is_ok() && !landing::is_half_done(project, &branch)? =>
                {
                    batch.truncate(batch.len() / 2)
                }
                outcome => break outcome?,
            }
        };
        if outcome == MoveOutcome::Done {
            return Ok(Landed { commit: top(&batch), ..batch.swap_remove(0).landed });
        }
        tracing::debug!(target: "promote", "{branch} or the queue changed meanwhile, so this starts again");
        if !batch[0].landed.report.is_empty() && project.target_tip()? != old {
            // A person's commits do not queue, so they could keep the checks running for ever.
            wasted += 1;
            if wasted == CHECKED_ATTEMPTS {
                return Err(Error::refused(format!("{branch} moved during the checks {wasted} times in a row"))
                    .hint("promote again once the commits and pulls in the shared tree have paused"));
            }
            notice::progress(format!("{branch} moved during the checks, so they run again on its new tip"));
        }
    }
}

fn top(batch: &[Stacked]) -> Oid {
    batch[batch.len() - 1].landed.commit
}

/// Replays an offer on `onto`, and holds the result to the rules for what may land.
pub(super) fn stack(
    project: &Project,
    target_tip: Oid,
    onto: Oid,
    ticket: &TicketName,
    offer: &Offer,
) -> Result<Stacked> {
    let objects = &project.repo.objects;
    let tab = offer.receipt.tab.as_ref().map(|id| Tab::get(project, id)).transpose()?;
    let base = Base::of(project, tab.as_ref(), offer.tip, target_tip)?;
    let (start, replayed) = match &tab {
        Some(tab) if has_landed(project, tab, &base, offer)? => (onto, Replayed::unchanged(onto)),
        tab => replay_offer(project, tab.as_ref(), base, &offer.receipt, onto)?,
    };
    if let Purpose::Undo { onto: planned } = offer.receipt.purpose {
        let kept = kept_by_union(project, [offer.tip, planned], objects.tree_of(onto)?)?;
        if !kept.is_empty() {
            return Err(super::conflict(project, &kept.into(), offer.receipt.way_out_of_conflict()));
        }
    }
    let (commit, mut resolved) = match replayed {
        Replayed::Clean(commit, resolved) => (commit, resolved),
        Replayed::Conflict(paths) => return Err(super::conflict(project, &paths, offer.receipt.way_out_of_conflict())),
    };
    let is_promote = matches!(offer.receipt.purpose, Purpose::Promote);
    if is_promote {
        super::require_newest(&resolved)?;
        require_confined(project, tab.as_ref(), start, commit)?;
    }
    merge::add_resolutions(&mut resolved, offer.resolved.clone());
    let commit = generated::regenerate(project, onto, commit)?;
    let admitted = admit_paths(project, tab.as_ref(), onto, commit)?;
    // `git commit --no-verify` skips the hook, and history has moved on since it ran. An undo brings no new numbers.
    if is_promote {
        step::admit_landing(project, tab.as_ref(), onto, commit, None)?;
    }
    let (before, commit) = (commit, counter::update(project, start, commit)?);
    let paths = if commit == before { admitted } else { project.repo.objects.changed_paths(onto, commit)? };
    let landed = Landed {
        commit,
        commits: objects.range(commit, &[onto])?.len(),
        paths,
        resolved,
        span: Some([start, commit]),
        report: checks::Rendered::new(),
    };
    Ok(Stacked { ticket: ticket.clone(), receipt: offer.receipt.clone(), landed })
}

/// Puts the tab's own commits on `onto`, which is the target's tip or builds on it. It also returns the commit
/// right below them, which is a later one where they brought the remote's commits along.
pub(super) fn replay_offer(
    project: &Project,
    tab: Option<&Tab>,
    mut base: Base,
    receipt: &Receipt,
    onto: Oid,
) -> Result<(Oid, Replayed)> {
    base.settle(project, receipt.checked_out)?;
    let onto = published::take_in(project, tab, &mut base, onto, Merges::Kept)?;
    Ok((onto, replay::replay(project, &base, onto)?))
}

/// Tells whether another run landed this work while the offer waited: a second promote of the tab, or a killed one that
/// was in a batch.
fn has_landed(project: &Project, tab: &Tab, offered: &Base, offer: &Offer) -> Result<bool> {
    let Some(source) = offer.receipt.source else { return Ok(offer.new_files && offer.receipt.is_known_to(tab)) };
    let repo = &project.repo;
    let has_own = if source == offered.head {
        !offered.own.is_empty()
    } else {
        !Base::of(project, Some(tab), source, offered.settled[0])?.own.is_empty()
    };
    if !has_own {
        return Ok(true);
    }
    // A tab that follows or syncs swaps its commits for copies, and forgets which of the old ones landed.
    let head = tab.tree(project).map(|tree| repo.head_commit(&tree)).transpose()?.flatten();
    if head.map_or(Ok(true), |head| repo.objects.is_ancestor(source, head))? {
        return Ok(false);
    }
    Err(Error::refused(format!("tab {} moved off {} while this promote waited", tab.id, source.short()))
        .hint("promote again to land what it has now"))
}

/// Lists the paths that differ between two commits, and refuses those that the tab may not land.
pub(super) fn admit_paths(project: &Project, tab: Option<&Tab>, old: Oid, new: Oid) -> Result<Vec<RepoPath>> {
    let paths = project.repo.objects.changed_paths(old, new)?;
    require_own_paths(project, tab, &paths)?;
    require_usable_config(project, new, &paths).map(|()| paths)
}

/// Refuses changes between two commits to paths that the tab is not confined to.
pub(super) fn require_confined(project: &Project, tab: Option<&Tab>, old: Oid, new: Oid) -> Result<()> {
    let Some(tab) = tab.filter(|tab| !tab.only.is_empty()) else { return Ok(()) };
    tab.require_confined(project, &project.repo.objects.changed_paths(old, new)?)
}

/// Refuses a commit that breaks the config. That would stop every tab, and even the promote of its correction.
fn require_usable_config(project: &Project, commit: Oid, paths: &[RepoPath]) -> Result<()> {
    let objects = &project.repo.objects;
    let path = config::FILE.into();
    let entry = objects
        .entry(objects.tree_of(commit)?, &path)?
        .filter(|entry| entry.mode.is_regular() && paths.contains(&path));
    let Some(entry) = entry else { return Ok(()) };
    let text = String::from_utf8(objects.blob(entry.id)?)
        .map_err(|_| Error::refused(format!("{path} is not UTF-8")).hint("save it as UTF-8"))?;
    Config::parse(&text, path.as_path()).map(drop).map_err(|error| Error { kind: Kind::Refused, ..error })
}

/// Refuses paths that another tab has reserved, or that lie in another tab's sidecar.
pub fn require_own_paths(project: &Project, tab: Option<&Tab>, paths: &[RepoPath]) -> Result<()> {
    reservation::require_unreserved(project, tab.map(|tab| &tab.id), paths)?;
    let spelling = project.repo.spelling();
    for path in paths {
        if let Some(other) = Tab::with_sidecar_path(project, &spelling.key(path))?
            .filter(|other| Some(&other.id) != tab.map(|tab| &tab.id))
        {
            return Err(Error::refused(format!("{path} is in the sidecar of {}", other.describe()))
                .hint(format!("leave {SIDECARS}/{} to that tab", other.id))
                .fact("paths", [path]));
        }
    }
    Ok(())
}

/// Runs the checks on a batch, and returns the move that lands it on the target at `old`.
pub(super) fn check(project: &Project, old: Oid, batch: &mut [Stacked], rerun: bool) -> Result<Move> {
    let (branch, new) = (project.target_branch()?, top(batch));
    if let Some(id) = batch[0].receipt.tab.as_ref().filter(|_| new != old) {
        follow::require_access(project, id, new)?;
    }
    if (new != old || linked::has_candidates(project)) && !trust::require(project)?.checks.is_empty() {
        // The checks may take long, and would have run for nothing.
        landing::require_access(project, &branch, old, new)?;
        if batch.len() > 1 {
            notice::progress(format!("checking a batch of {} promotes", batch.len()));
        }
        let report = checks::run(project, Some(old), new, rerun)?;
        batch.iter_mut().for_each(|stacked| stacked.landed.report.clone_from(&report));
        tracing::debug!(target: "promote", "the checks passed on {}", new.short());
        failpoint::reach("promote.checked")?;
        // A path may have been reserved while the checks ran.
        for stacked in batch.iter() {
            reservation::require_unreserved(project, stacked.receipt.tab.as_ref(), &stacked.landed.paths)?;
        }
    }
    let answer = |stacked: &Stacked| LandedOffer {
        ticket: stacked.ticket.clone(),
        receipt: stacked.receipt.clone(),
        landed: Landed { commit: new, ..stacked.landed.clone() },
    };
    let names = batch.iter().map(|stacked| stacked.receipt.tab.as_ref().map_or("a person", |id| id.as_str()));
    let why = format!("tabs: promote by {}", text::some_of(names));
    Ok(Move { branch, old, new, why, answers: batch.iter().map(answer).collect() })
}
