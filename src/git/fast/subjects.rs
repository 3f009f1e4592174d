//! Reads the subjects of the few commits that are new since the last claim.

use std::collections::BTreeSet;

use gix::objs::FindExt;

use super::eligibility::{Decline, FastPath};
use crate::git::ancestry::subject_in;
use crate::git::{Objects, Oid};
use crate::util::error::Error;

impl Objects {
    /// Returns the subjects of a few commits that sit right on `known` ones, or `None` if history has to be walked.
    ///
    /// It reads no older commit, and so opens no pack, which takes gix a millisecond for each million objects.
    pub fn subjects_on_top(&self, tips: &[Oid], known: &BTreeSet<Oid>) -> Option<Vec<String>> {
        const FEW: usize = 16;
        FastPath::NewSubjects.attempt(self, || {
            let (commits, mut buffer) = (self.commits()?, Vec::new());
            let (mut pending, mut subjects) = (tips.to_vec(), Vec::new());
            while let Some(id) = pending.pop() {
                Decline::when(subjects.len() == FEW, "many commits are new")?;
                let parents = commits.find_commit_iter(&id.0, &mut buffer).map_err(Error::from)?.parent_ids().map(Oid);
                pending.extend(parents.filter(|parent| !known.contains(parent)));
                subjects.push(subject_in(&buffer));
            }
            Ok(subjects)
        })
    }
}
