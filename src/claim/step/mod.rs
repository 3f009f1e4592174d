//! Hands out step numbers, which are drawn in order, held by tabs, and never issued twice.

mod admit;
pub mod counter;
mod floor;
mod history;
mod kind;
mod ledger;
mod numbered_files;
mod numbers;
#[cfg(test)]
mod properties;
mod remote;
mod sidecar;
mod subject;
pub mod verify;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use admit::{Committing, admit_commit, admit_landing, next_free, reopen, retire};
pub use kind::StepClaims;
pub use numbers::{StepNumber, StepSet};

use self::floor::Sequence;
use self::ledger::{Allotment, Ledger};
use crate::claim::kind::named;
use crate::operation;
use crate::os::{Liveness, ProcessId};
use crate::project::Project;
use crate::record::{Record, Records, Site};
use crate::store::name::{SequenceName, TabId};
use crate::store::{RecordKind, Versioned};
use crate::tab::Tab;
use crate::util::error::{Error, Result};
use crate::util::notice;
use crate::util::time::{Span, Timestamp};

/// This clone's record of one sequence.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Steps {
    /// No number up to here is drawn again.
    pub high_water: StepNumber,
    pub held: BTreeMap<TabId, StepSet>,
    /// Numbers that have landed through a pull request. A squash there leaves them out of history.
    #[serde(default, skip_serializing_if = "StepSet::is_empty")]
    merged: StepSet,
    /// Numbers in a person's `git commit` that has passed its hook and is not in history yet.
    in_flight: Vec<InFlight>,
    /// What the remote has given this clone, if the remote decides claims.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    allotment: Option<Allotment>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct InFlight {
    process: ProcessId,
    since: Timestamp,
    numbers: StepSet,
}

impl Versioned for Steps {}

impl Record for Steps {
    const KIND: RecordKind = RecordKind("steps");
}

impl InFlight {
    fn is_over(&self) -> bool {
        match self.process.liveness() {
            Liveness::Alive => false,
            Liveness::Dead => true,
            // Nothing else could ever end it, and promote checks again.
            Liveness::Unknown(_) => self.since.age() > Span::seconds(60),
        }
    }
}

impl Steps {
    fn of(&self, tab: Option<&TabId>) -> StepSet {
        tab.and_then(|tab| self.held.get(tab)).cloned().unwrap_or_default()
    }

    fn grant(&mut self, tab: Option<&TabId>, numbers: &StepSet) {
        self.high_water = self.high_water.max(numbers.last());
        self.allotment.iter_mut().for_each(|allotment| allotment.block.subtract(numbers));
        if let Some(tab) = tab.filter(|_| !numbers.is_empty()) {
            self.held.entry(tab.clone()).or_default().add(numbers);
        }
    }
}

fn healed(project: &Project, name: &SequenceName, record: Option<Steps>) -> Result<Steps> {
    let mut steps = sidecar::heal(project, name, record)?;
    steps.keep_own_allotment(project.has_remote_claims().then(|| Site::here(project)).transpose()?.as_ref());
    Ok(steps)
}

fn read(project: &Project, name: &SequenceName) -> Result<Steps> {
    healed(project, name, Records::of(project).read(name.as_str())?)
}

/// Changes a sequence's record, and then the tab's copy in its sidecar.
fn update<R>(
    project: &Project,
    name: &SequenceName,
    tab: Option<&TabId>,
    mut decide: impl FnMut(&mut Steps) -> Result<R>,
) -> Result<R> {
    let guard = Records::<Steps>::of(project).lock()?;
    let (answer, changed) = guard.update(name.as_str(), |slot| {
        let mut steps = healed(project, name, slot.clone())?;
        // Before `decide` reads history: a commit that ends in between is then in one or the other.
        steps.in_flight.retain(|commit| !commit.is_over());
        let before = steps.of(tab);
        let answer = decide(&mut steps)?;
        let after = steps.of(tab);
        steps.held.retain(|_, numbers| !numbers.is_empty());
        *slot = Some(steps);
        Ok((answer, (after != before).then_some(after)))
    })?;
    if let Some((tab, numbers)) = tab.zip(changed) {
        notice::or_warn("the sidecar's list of steps was not updated", sidecar::mirror(project, tab, name, numbers));
    }
    Ok(answer)
}

/// Draws the next numbers. A person gets them too, but holds none.
pub fn next(project: &Project, tab: Option<&TabId>, name: &SequenceName, count: u32) -> Result<StepSet> {
    let sequence = Sequence::open(project, name)?;
    let numbers = match Records::<Ledger>::remote(project)? {
        Some(store) => remote::next(store, &sequence, tab, count)?,
        None => update(project, name, tab, |steps| {
            let numbers = StepSet::after(sequence.floor(steps)?, count)?;
            steps.grant(tab, &numbers);
            Ok(numbers)
        })?,
    };
    operation::record(project, tab, "step", format!("drew {name} {numbers}"));
    Ok(numbers)
}

/// Which of the usual objections to a number the caller has overruled.
#[derive(Clone, Copy, Default)]
pub struct Waivers {
    pub reopen: bool,
    pub far: bool,
}

/// Claims a number that the caller has chosen. It fails if the number is taken or looks like a typo.
pub fn claim(project: &Project, tab: &Tab, name: &SequenceName, number: StepNumber, waivers: Waivers) -> Result<()> {
    admit::admit_claim(&Sequence::open(project, name)?, tab, number, waivers)?;
    operation::record(project, Some(&tab.id), "step", format!("claimed {name} {number}"));
    Ok(())
}

/// Gives up a number that the tab holds.
pub fn release(project: &Project, tab: &Tab, name: &SequenceName, number: StepNumber) -> Result<()> {
    // First, or another tab's swap could put the number back into this clone's allotment.
    let guard = Records::remote(project)?.map(Records::lock);
    update(project, name, Some(&tab.id), |steps| {
        match steps.held.iter_mut().find(|(_, numbers)| numbers.contains(number)) {
            Some((holder, numbers)) if *holder == tab.id => {
                numbers.subtract(&number.into());
                steps.allotment.iter_mut().for_each(|allotment| allotment.numbers.subtract(&number.into()));
                Ok(())
            }
            other => {
                let holder = other.map_or("nobody".to_owned(), |(holder, _)| format!("tab {holder}"));
                Err(Error::refused(format!("tab {} does not hold {name} {number}: {holder} does", tab.id))
                    .hint("`tabs step list` shows who holds what"))
            }
        }
    })?;
    operation::record(project, Some(&tab.id), "step", format!("released {name} {number}"));
    if let Some(guard) = guard {
        let given = guard.and_then(|guard| remote::give_back(&guard, &Sequence::open(project, name)?, number));
        notice::or_warn("the remote was not told, so nobody can claim that number again", given);
    }
    Ok(())
}

/// Reads history once, so that no claim or commit has to. After that only new commits are read.
pub fn scan_history(project: &Project) -> Result<()> {
    project.config()?.sequences().iter().try_for_each(|name| Sequence::open(project, name)?.used().map(drop))
}

/// Reads every sequence that has a record.
pub fn all(project: &Project) -> Result<BTreeMap<SequenceName, Steps>> {
    Ok(named(Records::<Steps>::of(project).list()?).into_iter().collect())
}

/// Returns a sequence's holders, and the number that [`next`] would give.
pub fn survey(project: &Project, name: &SequenceName) -> Result<(Steps, StepNumber)> {
    let steps = read(project, name)?;
    let next = Sequence::open(project, name)?.floor(&steps)?.plus(1);
    let next = steps.block().iter().next().unwrap_or(next);
    Ok((steps, next))
}
