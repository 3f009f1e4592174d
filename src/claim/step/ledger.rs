//! Keeps a sequence on the remote, which allots numbers to clones.
//!
//! A clone's tabs and hooks use only the numbers that it was allotted.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::floor::Sequence;
use super::{StepNumber, StepSet, Steps, update};
use crate::claim::share::Shares;
use crate::record::{CloneId, Record, Site, WriteGuard};
use crate::store::name::TabId;
use crate::store::{RecordKind, Versioned};
use crate::util::error::{Error, Result};
use crate::util::notice;

/// How many runs of numbers a clone remembers though no tab holds them, as when a person drew them.
const SPARE_RUNS: usize = 1_000;

/// The remote's record of one sequence.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    high_water: StepNumber,
    /// The numbers allotted to some clone and not released. Another may not have fetched the commits that use them.
    issued: StepSet,
    /// The numbers in some clone's history from before it used the remote.
    inherited: StepSet,
    pub held: Shares<StepSet>,
    pub blocks: BTreeMap<CloneId, StepSet>,
}

impl Versioned for Ledger {}

impl Record for Ledger {
    const KIND: RecordKind = Steps::KIND;
}

/// The numbers that the remote has given this clone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Allotment {
    clone: CloneId,
    pub numbers: StepSet,
    /// The part that `next` has yet to draw.
    pub block: StepSet,
    /// Held numbers that their tab has used in a commit.
    pub begun: StepSet,
    /// Held numbers that were in history already when they were claimed.
    pub reopened: StepSet,
}

/// What one swap gives this clone.
#[derive(Clone, Default)]
pub(super) struct Grant {
    pub numbers: StepSet,
    pub block: StepSet,
}

struct Settlement {
    grant: Grant,
    confirmed: StepSet,
    /// The numbers that were held here before the remote was asked, and are another clone's there.
    lost: StepSet,
    high_water: StepNumber,
}

impl Steps {
    /// Drops what was allotted to another clone, since a copy must not draw the numbers that the original will.
    pub(super) fn keep_own_allotment(&mut self, here: Option<&Site>) {
        let held = self.all_held();
        match (&mut self.allotment, here) {
            (Some(allotment), Some(here)) if allotment.clone != here.clone => {
                let numbers = allotment.numbers.intersection(&held);
                *allotment =
                    Allotment { clone: here.clone.clone(), numbers, block: StepSet::default(), ..allotment.clone() };
            }
            (allotment, None) => *allotment = None,
            _ => {}
        }
    }

    /// Returns the numbers that the remote has granted to this clone.
    pub(super) fn allotted(&self) -> StepSet {
        self.allotment.as_ref().map(|allotment| allotment.numbers.clone()).unwrap_or_default()
    }

    /// Returns the numbers that this clone may still draw without asking the remote.
    pub(super) fn block(&self) -> StepSet {
        self.allotment.as_ref().map(|allotment| allotment.block.clone()).unwrap_or_default()
    }

    fn all_held(&self) -> StepSet {
        self.held.values().collect()
    }

    fn settle(&mut self, here: &Site, tab: Option<&TabId>, settlement: &Settlement, used: &StepSet) {
        let Settlement { grant, confirmed, lost, high_water } = settlement;
        self.held.values_mut().for_each(|numbers| numbers.subtract(lost));
        self.held.retain(|_, numbers| !numbers.is_empty());
        self.grant(tab, &grant.numbers);
        self.high_water = self.high_water.max(*high_water);
        let block: StepSet = [&self.block(), &grant.block].into_iter().collect();
        let allotted: StepSet = [&self.allotted(), confirmed, &grant.numbers].into_iter().collect();
        let (held, spare) = (allotted.intersection(&self.all_held()), allotted.without(used).last_runs(SPARE_RUNS));
        let numbers: StepSet = [&held, &spare, &block, &grant.numbers].into_iter().collect();
        let (begun, reopened) = match &self.allotment {
            Some(old) => (old.begun.intersection(&held), old.reopened.intersection(&held)),
            None => (confirmed.intersection(used), StepSet::default()),
        };
        self.allotment = Some(Allotment { clone: here.clone.clone(), numbers, block, begun, reopened });
    }
}

impl Ledger {
    /// Takes the next numbers, which are above all that were ever issued.
    pub(super) fn draw(&mut self, count: u32) -> Result<StepSet> {
        let numbers = StepSet::after(self.high_water, count)?;
        self.high_water = self.high_water.max(numbers.last());
        Ok(numbers)
    }

    /// Marks numbers as not issued. They can be claimed by number, but are not drawn again.
    pub(super) fn give_back(&mut self, numbers: &StepSet) {
        self.issued.subtract(numbers);
    }

    /// Fails with a number that another clone has, and the reason. Those in `reopened` may have been issued before.
    pub(super) fn require_free(&self, wanted: &StepSet, reopened: &StepSet) -> Result<(), (StepNumber, String)> {
        for (remote_tab, host, numbers) in self.held.holders() {
            wanted
                .first_in_both(numbers)
                .map_or(Ok(()), |number| Err((number, format!("is held by {}", remote_tab.describe(host)))))?;
        }
        let taken: StepSet =
            self.blocks.values().chain(&[&self.issued, &self.inherited].map(|set| set.without(reopened))).collect();
        wanted.first_in_both(&taken).map_or(Ok(()), |number| Err((number, "has been issued already".to_owned())))
    }

    /// Tells whether the ledger has all that this clone would tell it.
    pub(super) fn knows(mut self, sequence: &Sequence, steps: &Steps) -> Result<bool> {
        let own = self.held.take_own(sequence.project, &Site::here(sequence.project)?);
        Ok(own == steps.held && self.high_water >= steps.high_water)
    }
}

/// Tells the remote what this clone holds and, in the same swap, asks it for more.
///
/// `ask` sees the other clones' part of the ledger. The clone's own lock is not held meanwhile, as hooks wait for it.
pub(super) fn exchange(
    guard: &WriteGuard<Ledger>,
    sequence: &Sequence,
    tab: Option<&TabId>,
    mut ask: impl FnMut(&mut Ledger, &Steps) -> Result<Grant>,
) -> Result<StepSet> {
    let (project, name) = (sequence.project, sequence.name);
    let (here, mut steps) = (Site::here(project)?, super::read(project, name)?);
    let (floor, used) = (sequence.floor(&steps)?, sequence.used()?);
    let settlement = guard.update(name.as_str(), |slot| {
        let ledger = slot.get_or_insert_default();
        let own = ledger.held.take_own(project, &here);
        let own_blocks: Vec<(CloneId, StepSet)> =
            ledger.blocks.extract_if(.., |clone, _| here.answers_to(project, clone)).collect();
        let vouched: StepSet =
            own.values().chain(own_blocks.iter().map(|(_, block)| block)).chain([&steps.allotted()]).collect();
        let contested: StepSet = (ledger.held.holders().map(|(.., numbers)| numbers))
            .chain(ledger.blocks.values())
            .chain([&ledger.issued, &ledger.inherited.without(&used)])
            .collect();
        let lost = steps.all_held().without(&vouched).intersection(&contested);
        let confirmed = steps.all_held().without(&lost);
        ledger.high_water = ledger.high_water.max(floor);
        ledger.issued.add(&[&confirmed, &steps.allotted()].into_iter().collect());

        steps.high_water = steps.high_water.max(ledger.high_water);
        let grant = ask(ledger, &steps)?;
        ledger.high_water = ledger.high_water.max(grant.numbers.last());
        ledger.issued.add(&[&grant.numbers, &grant.block].into_iter().collect());
        if steps.allotment.is_none() {
            // This clone's first swap. Its commits may be in no other clone yet.
            ledger.inherited.add(&used.up_to(floor));
        }
        let settlement = Settlement { grant, confirmed, lost, high_water: ledger.high_water };
        let mut after = steps.clone();
        after.settle(&here, tab, &settlement, &used);
        ledger
            .blocks
            .extend(Some(after.block()).filter(|block| !block.is_empty()).map(|block| (here.clone.clone(), block)));
        ledger.held.put_own(&here, after.held);
        Ok(settlement)
    })?;
    // Dying here costs the numbers, and repeats none.
    update(project, name, tab, |steps| {
        steps.settle(&here, tab, &settlement, &used);
        Ok::<(), Error>(())
    })?;
    if !settlement.lost.is_empty() {
        notice::warn(format!(
            "{name} {} is another clone's, so the tab that held it here must draw anew",
            settlement.lost
        ));
    }
    Ok(settlement.grant.numbers)
}
