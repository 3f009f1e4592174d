//! Keeps `step-claims.json`, which is each tab's visible copy of what it holds and a source to heal from.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{StepNumber, StepSet, Steps};
use crate::os::files;
use crate::project::Project;
use crate::store::name::{SequenceName, TabId};
use crate::store::{self, Versioned};
use crate::tab::{Sidecar, Tab};
use crate::util::error::Result;
use crate::util::notice;

#[derive(Default, Serialize, Deserialize)]
struct Claims {
    steps: BTreeMap<SequenceName, StepSet>,
}

impl Versioned for Claims {}

/// Reads a sidecar's list. It also understands the files of projects that kept such lists by hand.
fn read(path: &Path) -> Result<Claims> {
    let Some(value) = files::read_json::<Value>(path)? else { return Ok(Claims::default()) };
    Ok(Claims::deserialize(&value).unwrap_or_else(|_| {
        let mut numbers = StepSet::default();
        collect_hand_kept(&value, &mut numbers);
        Claims { steps: BTreeMap::from([(SequenceName::default(), numbers)]) }
    }))
}

fn collect_hand_kept(value: &Value, numbers: &mut StepSet) {
    const KEYS: [&str; 6] = ["step", "steps", "number", "numbers", "claims", "claimed"];
    match value {
        Value::Array(items) => items.iter().for_each(|item| collect_hand_kept(item, numbers)),
        Value::Object(fields) => {
            let known = fields.iter().filter(|(key, _)| KEYS.contains(&key.to_lowercase().as_str()));
            known.for_each(|(_, item)| collect_hand_kept(item, numbers));
        }
        other => whole_number(other).into_iter().for_each(|number| numbers.add(&StepNumber(number).into())),
    }
}

/// Reads a whole number that is written as `12`, `12.0` or `"12"`.
pub fn whole_number(value: &Value) -> Option<u64> {
    let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())?;
    (number.fract() == 0.0 && (0.0..=StepNumber::MAX.0 as f64).contains(&number)).then_some(number as u64)
}

/// Writes the numbers that a tab holds into its sidecar.
pub fn mirror(project: &Project, tab: &TabId, name: &SequenceName, numbers: StepSet) -> Result<()> {
    let path = Sidecar::of(project, tab).step_claims();
    // A file in another format is someone's own, and may be tracked.
    let Ok(Some(value)) = files::read_json::<Value>(&path) else { return Ok(()) };
    let Ok(mut claims) = Claims::deserialize(&value) else { return Ok(()) };
    claims.steps.insert(name.clone(), numbers);
    store::write_file(&path, &claims)
}

/// Returns the numbers that any sidecar claims.
pub fn claimed(project: &Project, name: &SequenceName) -> Result<StepSet> {
    let sidecars = files::list(&project.sidecars())?.into_iter().map(|root| Sidecar { root });
    let claims = sidecars
        .filter_map(|sidecar| notice::or_warn("step claims ignored", read(&sidecar.step_claims()))?.steps.remove(name));
    Ok(claims.collect::<Vec<StepSet>>().iter().collect())
}

/// Returns the record, with the claims that it has forgotten by being lost or rolled back.
pub fn heal(project: &Project, name: &SequenceName, record: Option<Steps>) -> Result<Steps> {
    let mut steps = record.unwrap_or_default();
    // Up to its mark the record is the better witness: it knows what was released.
    let mut known = StepSet::default();
    known.insert(StepNumber(0), steps.high_water);
    for root in files::list(&project.sidecars())? {
        let Ok(id) = files::name_of(&root).parse::<TabId>() else { continue };
        // `claimed` warns of a file that cannot be read.
        let claims = read(&Sidecar { root }.step_claims()).unwrap_or_default();
        let mut numbers = claims.steps.get(name).cloned().unwrap_or_default();
        numbers.subtract(&known);
        if !numbers.is_empty()
            && let Some(tab) = Tab::find(project, &id)?
        {
            known.add(&numbers);
            steps.grant(Some(&tab.id), &numbers);
        }
    }
    Ok(steps)
}
