//! What tabs and waiting processes are told once their work has landed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Landed;
use super::queue::TicketName;
use crate::git::{Branch, Entry, Oid, RepoPath};
use crate::operation;
use crate::project::Project;
use crate::store::name::TabId;
use crate::tab::{self, PromotedFile, Tab};
use crate::util::error::Result;
use crate::util::text;

/// What a tab must remember once its offer has landed, so that nothing lands twice.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Receipt {
    pub tab: Option<TabId>,
    /// The commit of the tab's own that the offer stands for.
    pub source: Option<Oid>,
    /// Other people's commit below that one, which came with a checkout and does not land.
    pub checked_out: Option<Oid>,
    pub drafted: BTreeMap<RepoPath, Option<Entry>>,
    pub promoted: BTreeMap<RepoPath, Option<Entry>>,
}

/// An offer that a move lands, with what its tab and its waiting process are to be told.
#[derive(Serialize, Deserialize)]
pub(super) struct LandedOffer {
    pub ticket: TicketName,
    pub receipt: Receipt,
    pub landed: Landed,
}

impl Receipt {
    /// Starts an empty receipt for a tab, or for a person if there is none.
    pub fn new(tab: Option<&Tab>) -> Self {
        Self { tab: tab.map(|tab| tab.id.clone()), ..Self::default() }
    }

    /// Tells whether the tab remembers these very files as landed.
    pub fn is_known_to(&self, tab: &Tab) -> bool {
        let promoted = |path: &RepoPath| tab.promoted.get(path).map(|promoted| &promoted.entry);
        self.drafted.iter().all(|(path, entry)| tab.drafted.get(path) == Some(entry))
            && self.promoted.iter().all(|(path, entry)| promoted(path) == Some(entry))
    }

    /// Returns the hint for resolving a conflict in this kind of work.
    pub fn way_out_of_conflict(&self) -> &'static str {
        if self.source.is_some() {
            "run `tabs sync`, resolve the conflicts, `git add` the files, `git rebase --continue`, and promote again"
        } else if !self.drafted.is_empty() {
            "run `tabs sync` to mark the conflicts in your drafts, resolve them there, and promote again; --overwrite replaces their version instead"
        } else {
            "commit these files, run `tabs sync`, resolve the conflicts, and promote; --overwrite replaces their version instead"
        }
    }
}

/// Records each landing with its tab, and tells the processes that wait.
pub(super) fn deliver(project: &Project, branch: &Branch, answers: &[LandedOffer]) -> Result<()> {
    for LandedOffer { ticket, receipt, landed } in answers {
        if let Some(id) = receipt.tab.as_ref().filter(|id| !matches!(Tab::find(project, id), Ok(None))) {
            Tab::edit(project, id, |tab| {
                tab.landed = receipt
                    .source
                    .map(|source| tab::LandedCommits { source, commit: landed.commit, left_out: receipt.checked_out })
                    .or(tab.landed);
                tab.drafted.extend(receipt.drafted.clone());
                tab.promoted.extend(
                    receipt
                        .promoted
                        .iter()
                        .map(|(path, entry)| (path.clone(), PromotedFile { entry: *entry, commit: landed.commit })),
                );
                Ok(())
            })?;
        }
        ticket.answer(project, landed)?;
        if landed.commits > 0 {
            let what =
                format!("landed {} on {} at {}", text::count(landed.commits, "commit"), branch, landed.commit.short());
            operation::record(project, receipt.tab.as_ref(), "promote", what);
        }
    }
    Ok(())
}
