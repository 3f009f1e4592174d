//! Draws, gives back and reports numbers where the remote decides.

use std::collections::BTreeSet;

use super::floor::Sequence;
use super::ledger::{self, Grant, Ledger};
use super::{StepNumber, StepSet, Steps, all, read, sidecar, update};
use crate::claim::kind::named;
use crate::project::Project;
use crate::record::{Records, WriteGuard};
use crate::store::name::{SequenceName, TabId};
use crate::util::error::Result;

/// Draws numbers from the clone's block while that lasts, and else from the remote.
pub(super) fn next(store: Records<Ledger>, sequence: &Sequence, tab: Option<&TabId>, count: u32) -> Result<StepSet> {
    let project = sequence.project;
    let from_block = || {
        update(project, sequence.name, tab, |steps| {
            // A rolled-back record offers numbers again that a sidecar or a commit shows to be gone.
            let gone: StepSet = [&sequence.used()?, &sidecar::claimed(project, sequence.name)?].into_iter().collect();
            steps.allotment.iter_mut().for_each(|allotment| allotment.block = allotment.block.without(&gone));
            Ok(steps.block().first(count).inspect(|numbers| steps.grant(tab, numbers)))
        })
    };
    if let Some(numbers) = from_block()? {
        return Ok(numbers);
    }
    let guard = store.lock()?;
    // Another tab may have fetched a block while we waited.
    if let Some(numbers) = from_block()? {
        return Ok(numbers);
    }
    let size: u32 = project.config()?.remote.as_ref().map_or(1, |remote| remote.block.get().into());
    ledger::exchange(&guard, sequence, tab, |ledger, steps| {
        let extra: u32 = if steps.block().is_empty() { size.saturating_sub(count) } else { 0 };
        let drawn = ledger.draw(count + extra)?;
        let numbers = drawn.first(count).unwrap_or_default();
        Ok(Grant { block: drawn.without(&numbers), numbers })
    })
}

/// Lets other clones claim a number again, unless a commit that only this clone may have uses it.
pub(super) fn give_back(guard: &WriteGuard<Ledger>, sequence: &Sequence, number: StepNumber) -> Result<()> {
    let unused = StepSet::from(number).without(&sequence.used()?);
    let ask = |ledger: &mut Ledger, _: &Steps| {
        ledger.give_back(&unused);
        Ok(Grant::default())
    };
    ledger::exchange(guard, sequence, None, ask).map(drop)
}

/// Tells the remote of the numbers that tabs here have taken from a block, brought along or given up.
pub fn reconcile(project: &Project) -> Result<()> {
    for name in project.config()?.sequences().into_iter().chain(all(project)?.into_keys()).collect::<BTreeSet<_>>() {
        let Some(store) = Records::<Ledger>::remote(project)? else { break };
        let (sequence, steps) = (Sequence::open(project, &name)?, read(project, &name)?);
        let is_known = match store.last_seen(name.as_str())? {
            _ if steps.allotment.is_none() => sequence.floor(&steps)? == StepNumber(0),
            _ if store.is_in_doubt(name.as_str()) => false,
            seen => seen.map_or(Ok(false), |ledger| ledger.knows(&sequence, &steps))?,
        };
        if !is_known {
            ledger::exchange(&store.lock()?, &sequence, None, |_, _| Ok(Grant::default()))?;
        }
    }
    Ok(())
}

/// Fetches every sequence on the remote.
pub fn ledgers(project: &Project) -> Result<Vec<(SequenceName, Ledger)>> {
    Records::<Ledger>::remote(project)?.map_or(Ok(Vec::new()), |store| store.list().map(named))
}
