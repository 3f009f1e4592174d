//! Makes step numbers a kind of claim.

use std::collections::BTreeMap;

use super::ledger::Ledger;
use super::{StepNumber, StepSet, Steps, all, remote, update};
use crate::claim::kind::{ClaimKind, Holdings, by_holder};
use crate::claim::share::{HostedTab, RemoteTab};
use crate::project::Project;
use crate::record::{DamagedRecord, Records};
use crate::store::name::{SequenceName, TabId};
use crate::tab::Tab;
use crate::util::error::Result;

/// Step numbers as a kind of claim.
pub struct StepClaims;

impl ClaimKind for StepClaims {
    fn release_all(&self, project: &Project, tab: &Tab) -> Result<()> {
        for (name, _) in all(project)?.iter().filter(|(_, steps)| steps.held.contains_key(&tab.id)) {
            // The sidecar's copy is not updated, since the sidecar is being removed and must not be made again.
            update(project, name, None, |steps| {
                steps.held.remove(&tab.id);
                Ok(())
            })?;
        }
        Ok(())
    }

    fn note_held(&self, project: &Project, tab: &TabId) -> Result<Holdings> {
        let held = all(project)?.into_iter().filter_map(|(name, mut steps)| Some((name, steps.held.remove(tab)?)));
        Ok(Holdings::default().with("steps", held.collect::<BTreeMap<SequenceName, StepSet>>()))
    }

    fn take_again(&self, project: &Project, tab: &Tab, held: &Holdings) -> Result<()> {
        let sequences: BTreeMap<SequenceName, StepSet> = held.get("steps");
        sequences.iter().try_for_each(|(name, numbers)| super::admit::claim_again(project, tab, name, numbers))
    }

    fn reconcile(&self, project: &Project) -> Result<()> {
        remote::reconcile(project)
    }

    fn evict_remote(&self, project: &Project, remote_tab: &RemoteTab) -> Result<()> {
        Records::<Ledger>::remote(project)?
            .map_or(Ok(()), |store| store.update_all(|ledger| ledger.held.remove(remote_tab)))
    }

    fn no_holdings(&self) -> Holdings {
        show(&[])
    }

    fn holdings(&self, project: &Project) -> Result<Vec<(TabId, Holdings)>> {
        let held = all(project)?
            .into_iter()
            .flat_map(|(name, steps)| steps.held.into_iter().map(move |(tab, numbers)| (tab, (name.clone(), numbers))));
        Ok(by_holder(held, show))
    }

    fn remote_holdings(&self, project: &Project) -> Result<Vec<(HostedTab, Holdings)>> {
        let ledgers = remote::ledgers(project)?;
        let held = ledgers.iter().flat_map(|(name, ledger)| {
            ledger
                .held
                .holders()
                .map(|(tab, host, numbers)| (HostedTab { tab, host: host.to_owned() }, (name.clone(), numbers.clone())))
        });
        Ok(by_holder(held, show))
    }

    fn damaged(&self, project: &Project) -> Result<Vec<DamagedRecord>> {
        Records::<Steps>::of(project).unreadable()
    }

    fn rebuild(&self, project: &Project, key: &str) -> Result<()> {
        // The next read heals the sequence from history and from the sidecars.
        Records::<Steps>::of(project).lock()?.discard(key)
    }
}

fn show(held: &[(SequenceName, StepSet)]) -> Holdings {
    let sequences: BTreeMap<&SequenceName, Vec<StepNumber>> =
        held.iter().map(|(name, numbers)| (name, numbers.iter().collect())).collect();
    Holdings::labelled(held.iter().map(|(name, numbers)| format!("{name} {numbers}")))
        .with("steps", sequences.get(&SequenceName::default()).cloned().unwrap_or_default())
        .with("sequences", sequences)
}
