//! What tabs and waiting processes are told once their work has landed.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Landed;
use super::queue::TicketName;
use super::undo::Landing;
use crate::git::{Branch, Entry, Oid, RepoPath};
use crate::operation::{BranchMove, Initiator, Operation};
use crate::os::access;
use crate::project::Project;
use crate::record::Records;
use crate::store::name::TabId;
use crate::tab::stack::{self, Fate};
use crate::tab::{self, ProgressChange, PromotedFile, Tab};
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
    /// For a squash, the commit below those that were squashed.
    pub squashed_from: Option<Oid>,
    #[serde(default)]
    pub purpose: Purpose,
    /// The shared trees of the other repositories in which the same promote has landed commits.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub together_with: Vec<PathBuf>,
}

/// Says why an offer lands, which decides how it is logged.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Purpose {
    #[default]
    Promote,
    /// It is one step of an undo, which logs itself. It was made on this commit.
    Undo { onto: Oid },
    /// It is the work of a promote that was undone.
    Redo(Initiator),
}

/// An offer that a move lands, with what its tab and its waiting process are to be told.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct LandedOffer {
    pub ticket: TicketName,
    pub receipt: Receipt,
    pub landed: Landed,
}

impl Receipt {
    /// Makes a tab remember that the offer reached the target with `commit`.
    fn apply(&self, tab: &mut Tab, commit: Oid) {
        tab.landed =
            self.source.map(|source| tab::LandedCommits { source, commit, left_out: self.checked_out }).or(tab.landed);
        tab.drafted.extend(self.drafted.clone());
        tab.promoted
            .extend(self.promoted.iter().map(|(path, entry)| (path.clone(), PromotedFile { entry: *entry, commit })));
    }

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
            super::draft::WAY_OUT_OF_CONFLICT
        } else {
            "commit these files, run `tabs sync`, resolve the conflicts, and promote; --overwrite replaces their version instead"
        }
    }
}

/// Records each landing with its tab, and tells the processes that wait.
pub(super) fn deliver(project: &Project, branch: &Branch, answers: &[LandedOffer]) -> Result<()> {
    for offer @ LandedOffer { ticket, receipt, landed } in answers {
        let tab = receipt.tab.as_ref().map(|id| Tab::find(project, id)).transpose()?.flatten();
        // It is logged first, while the record still says how things were. A repeat after a crash has the same id.
        offer.log(project, branch, tab.as_ref());
        if let Some(tab) = tab {
            Tab::edit(project, &tab.id, |tab| {
                receipt.apply(tab, landed.commit);
                Ok(())
            })?;
            // What has landed may be from a second branch, which the children are not built on.
            let objects = &project.repo.objects;
            let is_of_its_branch = |source: Oid| match tab.branch_tip(project)? {
                Some(tip) => Ok(objects.is_ancestor(tip, source)? || objects.is_ancestor(source, tip)?),
                None => Result::<bool>::Ok(true),
            };
            if tab.has_children && landed.commits > 0 && receipt.source.map_or(Ok(false), is_of_its_branch)? {
                stack::pass_on_children(project, &tab, receipt.source, Fate::Landed(landed.commit))?;
            }
        }
        ticket.answer(project, landed)?;
    }
    Ok(())
}

impl LandedOffer {
    /// Fails unless this process may write what [`deliver`] does for this offer.
    pub fn require_access(&self, project: &Project) -> Result<()> {
        access::require_writable(&project.state.answers())?;
        let record = |id: &TabId| project.repo.require_writable_ref(&Records::<Tab>::of(project).name(&id.key()));
        self.receipt.tab.iter().try_for_each(record)
    }

    fn log(&self, project: &Project, branch: &Branch, tab: Option<&Tab>) {
        let Self { ticket, receipt, landed } = self;
        let what = format!("landed {} on {branch} at {}", text::count(landed.commits, "commit"), landed.commit.short());
        let mut operation = Operation::new(receipt.tab.as_ref(), "promote", what);
        match &receipt.purpose {
            _ if landed.commits == 0 => return,
            Purpose::Undo { .. } => return,
            Purpose::Promote => operation.id = ticket.operation_id(),
            Purpose::Redo(initiator) => operation = operation.by(initiator),
        }
        if let Some([from, to]) = landed.span {
            let progress = tab.map(|before| {
                let mut after = before.clone();
                receipt.apply(&mut after, landed.commit);
                ProgressChange::between(before, &after)
            });
            operation.refs.push(BranchMove { branch: branch.clone(), before: Some(from), after: Some(to) });
            operation = operation.reversed_by(&Landing {
                branch: branch.clone(),
                from,
                to,
                receipt: receipt.clone(),
                entered: tab.map(|tab| tab.entered),
                progress: progress.unwrap_or_default(),
            });
        }
        operation.record(project);
    }
}
