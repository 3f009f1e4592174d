//! The numbers that commit subjects claim, scanned once and then only for new commits.
//!
//! The cache may hold too much, since commits get amended and branches deleted, but never too
//! little. So a miss is trusted, and a hit is confirmed by finding the commit.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::subject::Reader;
use super::{StepNumber, StepSet};
use crate::git::Oid;
use crate::os::files;
use crate::project::Project;
use crate::store::name::SequenceName;
use crate::store::{self, Versioned};
use crate::util::error::Result;

#[derive(Default, Serialize, Deserialize)]
struct Cache {
    /// The pattern and the shallow boundary that the scan was made with.
    basis: String,
    tips: BTreeSet<Oid>,
    numbers: StepSet,
    /// The tips of the first scan, and the highest number that they reach.
    #[serde(default)]
    first: (Vec<Oid>, StepNumber),
}

impl Versioned for Cache {}

/// Local and remote-tracking branches, by full name.
pub type Branches = BTreeMap<String, Oid>;

/// Lists the branches whose commits can claim numbers.
pub fn branches(project: &Project) -> Result<Branches> {
    let mut branches = project.repo.list_refs(&["refs/heads/", "refs/remotes/"])?;
    // Some fetch each remote's tags into its own folder, and those need not be commits.
    branches.retain(|name, id| !name.contains("/tags/") || project.repo.objects.tree_of(*id).is_ok());
    Ok(branches)
}

/// The numbers that commit subjects claim in one sequence.
pub struct StepHistory<'a> {
    pub project: &'a Project,
    pub name: &'a SequenceName,
    pub reader: Reader,
}

impl StepHistory<'_> {
    fn cache_path(&self) -> PathBuf {
        self.project.state.cache().join(format!("steps-{}.json", self.name))
    }

    /// Returns the numbers in history, reading only new commits. It may include some that have been amended away.
    pub fn cached(&self, branches: &Branches) -> Result<StepSet> {
        self.refreshed(branches).map(|cache| cache.numbers)
    }

    fn refreshed(&self, branches: &Branches) -> Result<Cache> {
        let objects = &self.project.repo.objects;
        let shallow = files::read(&self.project.repo.common_dir.join("shallow"))?.unwrap_or_default();
        let basis = objects.hash(&[self.reader.fingerprint().as_bytes(), &shallow].concat())?.to_string();
        let stored: Option<Cache> = store::read_cache(&self.cache_path());
        let mut cache = stored.filter(|cache| cache.basis == basis).unwrap_or(Cache { basis, ..Cache::default() });

        let tips: BTreeSet<Oid> = branches.values().copied().collect();
        let fresh: Vec<Oid> = tips.difference(&cache.tips).copied().collect();
        if fresh.is_empty() {
            return Ok(cache);
        }
        self.take_in(&mut cache, fresh)?;
        cache.tips = tips;
        // Only speed depends on this, and a read-only git folder must still give answers.
        let _ = store::write_cache(&self.cache_path(), &cache);
        Ok(cache)
    }

    /// Adds the numbers that the `fresh` tips have brought.
    fn take_in(&self, cache: &mut Cache, fresh: Vec<Oid>) -> Result<()> {
        let objects = &self.project.repo.objects;
        let mut note = |subject: &str| {
            let numbers = self.reader.numbers(subject);
            if numbers.last() <= StepNumber::MAX {
                cache.numbers.add(&numbers);
            }
        };
        if cache.tips.is_empty() {
            objects.all_subjects(&fresh, note)?;
            cache.first = (fresh, cache.numbers.last());
        } else if let Some(subjects) = objects.subjects_on_top(&fresh, &cache.tips) {
            subjects.iter().for_each(|subject| note(subject));
        } else {
            let scanned: Vec<Oid> = cache.tips.iter().copied().filter(|tip| objects.has(*tip)).collect();
            objects.scan_subjects(&fresh, &scanned, |_, subject| {
                note(subject);
                ControlFlow::<()>::Continue(())
            })?;
        }
        Ok(())
    }

    /// Returns the highest number in history, or `floor` if that is higher.
    pub fn highest_above(&self, branches: &Branches, floor: StepNumber) -> Result<StepNumber> {
        let Cache { numbers, first: (first_tips, first_highest), .. } = self.refreshed(branches)?;
        let highest = numbers.last();
        if highest <= floor
            || highest == first_highest && self.still_has(branches, &first_tips)?
            || self.search(branches, &highest.into(), &[])?.is_some()
        {
            return Ok(highest.max(floor));
        }
        // A mistyped number that has since been amended away must not move the sequence.
        let _ = files::remove(&self.cache_path());
        Ok(self.cached(branches)?.last().max(floor))
    }

    /// Tells whether all of these commits are still in history. That takes only the newer commits to tell.
    fn still_has(&self, branches: &Branches, commits: &[Oid]) -> Result<bool> {
        let (objects, tips): (_, Vec<Oid>) = (&self.project.repo.objects, branches.values().copied().collect());
        let passed: Vec<Oid> = commits.iter().copied().filter(|commit| !tips.contains(commit)).collect();
        Ok(passed.iter().all(|commit| objects.has(*commit))
            && objects.scan_subjects(&passed, &tips, |_, _| ControlFlow::Break(()))?.is_none())
    }

    /// Finds a commit on one of the `rivals`, and not among `own`, that claims one of the numbers.
    pub fn find(
        &self,
        all: &Branches,
        rivals: &Branches,
        numbers: &StepSet,
        own: &[Oid],
    ) -> Result<Option<(StepNumber, Oid)>> {
        if numbers.first_in_both(&self.cached(all)?).is_none() { Ok(None) } else { self.search(rivals, numbers, own) }
    }

    fn search(&self, branches: &Branches, numbers: &StepSet, own: &[Oid]) -> Result<Option<(StepNumber, Oid)>> {
        let tips: Vec<Oid> = branches.values().copied().collect::<BTreeSet<Oid>>().into_iter().collect();
        self.project.repo.objects.scan_subjects(&tips, &[], |id, subject| {
            match self.reader.numbers(subject).first_in_both(numbers) {
                Some(number) if !own.contains(&id) => ControlFlow::Break((number, id)),
                _ => ControlFlow::Continue(()),
            }
        })
    }
}
