//! Finds everything that the next number must lie above, so that a lost or rolled-back record heals.

use super::history::{self, StepHistory};
use super::subject::Reader;
use super::{StepNumber, StepSet, Steps, counter, numbered_files, sidecar};
use crate::config::SequenceConfig;
use crate::project::Project;
use crate::store::name::SequenceName;
use crate::util::error::Result;

/// A sequence with its config and its history.
pub struct Sequence<'a> {
    pub project: &'a Project,
    pub name: &'a SequenceName,
    pub config: SequenceConfig,
    /// This is `None` for a sequence that commit subjects do not carry.
    pub history: Option<StepHistory<'a>>,
}

impl<'a> Sequence<'a> {
    /// Looks a sequence up in the config. It reads no history yet.
    pub fn open(project: &'a Project, name: &'a SequenceName) -> Result<Self> {
        let config = project.config()?.sequence(name);
        let reader = Reader::of(name, &config);
        Ok(Self { project, name, config, history: reader.map(|reader| StepHistory { project, name, reader }) })
    }

    /// Returns the numbers in history, and perhaps some that have been amended away.
    pub fn used(&self) -> Result<StepSet> {
        let branches = history::branches(self.project)?;
        let mut used = self.history.as_ref().map_or(Ok(StepSet::default()), |history| history.cached(&branches))?;
        if let Some(glob) = &self.config.files {
            let files = numbered_files::in_commits(&self.project.repo.objects, glob, branches.into_values())?;
            files.into_keys().for_each(|number| used.add(&number.into()));
        }
        Ok(used)
    }

    /// Returns the highest number that is or may be in use.
    pub fn floor(&self, steps: &Steps) -> Result<StepNumber> {
        self.floor_among(steps, &history::branches(self.project)?)
    }

    /// Returns the highest number that is or may be in use, counting the history of these branches alone.
    pub fn floor_among(&self, steps: &Steps, branches: &history::Branches) -> Result<StepNumber> {
        let mut floor = self.floor_on_record(steps)?;
        if let Some(glob) = &self.config.files {
            floor = floor.max(numbered_files::highest(self.project, glob, branches)?);
        }
        self.history.as_ref().map_or(Ok(floor), |history| history.highest_above(branches, floor))
    }

    /// Returns the highest number that the record, the counter file or a sidecar knows.
    pub fn floor_on_record(&self, steps: &Steps) -> Result<StepNumber> {
        let file = self.config.counter_file.as_ref().map(|path| self.project.shared.root.join(path));
        let counted = file.map_or(Ok(StepNumber(0)), |path| counter::last_used(&path))?;
        Ok(steps.high_water.max(counted).max(sidecar::claimed(self.project, self.name)?.last()))
    }
}
