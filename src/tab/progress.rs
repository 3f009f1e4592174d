//! How an operation changed what a tab remembers as landed, so that an undo can change it back.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{LandedCommits, PromotedFile, Tab};
use crate::git::{Entry, Oid, RepoPath};

/// The fields of a [`Tab`] that say which of its work has landed. The maps hold only the paths that changed.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Progress {
    base: Option<Oid>,
    landed: Option<LandedCommits>,
    drafted: BTreeMap<RepoPath, Option<Entry>>,
    promoted: BTreeMap<RepoPath, PromotedFile>,
}

/// Those fields before and after an operation.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ProgressChange {
    before: Progress,
    after: Progress,
}

impl ProgressChange {
    /// Compares a tab's record before and after an operation.
    pub fn between(before: &Tab, after: &Tab) -> Self {
        let side = |tab: &Tab, other: &Tab| Progress {
            base: tab.base,
            landed: tab.landed,
            drafted: differing(&tab.drafted, &other.drafted),
            promoted: differing(&tab.promoted, &other.promoted),
        };
        Self { before: side(before, after), after: side(after, before) }
    }

    /// Tells whether the tab has caught up with the shared branch again since.
    pub fn is_superseded_in(&self, tab: &Tab) -> bool {
        ![self.before.base, self.after.base].contains(&tab.base)
    }

    /// Changes back each value that is still as the operation left it.
    pub fn undo(&self, tab: &mut Tab) {
        let Self { before, after } = self;
        if tab.base == after.base {
            tab.base = before.base;
        }
        if tab.landed == after.landed {
            tab.landed = before.landed;
        }
        undo_entries(&mut tab.drafted, &before.drafted, &after.drafted);
        undo_entries(&mut tab.promoted, &before.promoted, &after.promoted);
    }

    /// Tells whether the tab's draft of `path` starts from the same version as it did before the operation.
    pub fn is_draft_as_before(&self, tab: &Tab, path: &RepoPath) -> bool {
        tab.drafted.get(path) == self.before.drafted.get(path)
    }
}

fn differing<V: Clone + PartialEq>(
    map: &BTreeMap<RepoPath, V>,
    other: &BTreeMap<RepoPath, V>,
) -> BTreeMap<RepoPath, V> {
    let entries = map.iter().filter(|(path, value)| other.get(path) != Some(value));
    entries.map(|(path, value)| (path.clone(), value.clone())).collect()
}

fn undo_entries<V: Clone + PartialEq>(
    map: &mut BTreeMap<RepoPath, V>,
    before: &BTreeMap<RepoPath, V>,
    after: &BTreeMap<RepoPath, V>,
) {
    for path in before.keys().chain(after.keys()) {
        if map.get(path) == after.get(path) {
            map.remove(path);
            map.extend(before.get(path).map(|value| (path.clone(), value.clone())));
        }
    }
}
