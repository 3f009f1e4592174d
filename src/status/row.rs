//! Gathers the facts about one tab.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::ProcessRow;
use super::attention::{Condition, Need};
use super::failed_check::FailedCheck;
use super::forecast::Forecaster;
use super::overlap::{Changes, Touch};
use crate::claim::{self, Holdings};
use crate::forge::{PullRequest, PullState};
use crate::git::{Branch, Dirty, DirtyState, RepoPath};
use crate::linked::InRepo;
use crate::os::{Liveness, Pid};
use crate::project::Project;
use crate::record::Site;
use crate::run::manifest::Item;
use crate::store::name::TabId;
use crate::tab::{self, Base, Tab};
use crate::util::error::Result;
use crate::util::notice;
use crate::util::time::Timestamp;

/// The status of one tab.
#[derive(Serialize)]
pub struct Row {
    pub id: TabId,
    pub liveness: Liveness,
    /// Why the liveness is unknown.
    pub doubt: Option<String>,
    pub pid: Option<Pid>,
    /// The name that its agent gave itself.
    pub alias: Option<TabId>,
    pub activity: Condition,
    /// What it needs a person for, if anything.
    pub needs: Option<Need>,
    /// This changes each time that there is something new to tell the person, and is `None` while there is nothing.
    pub alert: Option<String>,
    /// Its last sign of life: a hook's call, a git command, or a write to a file that is uncommitted.
    pub last_active: Option<Timestamp>,
    pub task: Option<String>,
    pub worktree: Option<PathBuf>,
    pub branch: Option<Branch>,
    /// The branch that its work is for. It is not known for a tab of another clone.
    pub target: Option<Branch>,
    /// The tab that it is stacked on.
    pub parent: Option<TabId>,
    /// Its pull request, as the forge last described it.
    pub pr: Option<PullRequest>,
    pub port: Option<u16>,
    pub unread: usize,
    /// How many files have uncommitted changes, or `None` where git could not say.
    pub dirty: Option<usize>,
    pub drafts: usize,
    pub ahead: usize,
    pub behind: usize,
    /// The paths that conflict with its target, or that a stopped rebase or merge has left unmerged.
    pub conflicts: Vec<RepoPath>,
    /// The git command that has stopped halfway in its worktree.
    pub unfinished: Option<&'static str>,
    pub failed_check: Option<FailedCheck>,
    #[serde(flatten)]
    pub claims: Holdings,
    pub processes: Vec<ProcessRow>,
    /// Its linked tab in each `[[repo]]`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub repos: Vec<InRepo<Row>>,
    /// Set for a tab of another clone.
    #[serde(flatten)]
    pub site: Option<Site>,
    #[serde(skip)]
    pub facts: Facts,
}

/// What a tab is judged and shown by, besides what its JSON has.
#[derive(Default)]
pub struct Facts {
    /// Its branch is not the one that its name implies.
    pub has_named_branch: bool,
    pub(super) has_edited_drafts: bool,
    /// Its commits hold changes that its target lacks.
    pub(super) has_unlanded_commits: bool,
    /// Its commits or its index conflict, and not only its edits.
    pub(super) has_certain_conflict: bool,
    /// Its pull request has its newest commit.
    pub(super) is_pushed: bool,
    /// Its branch on the remote has that, whether or not a forge is known.
    pub(super) is_on_remote: bool,
}

impl Row {
    /// Makes a row that shows only the tab's id and liveness.
    pub fn blank(id: TabId, liveness: Liveness) -> Self {
        Self {
            id,
            doubt: liveness.doubt().map(str::to_owned),
            liveness,
            pid: None,
            alias: None,
            activity: Condition::Unknown,
            needs: None,
            alert: None,
            last_active: None,
            task: None,
            worktree: None,
            branch: None,
            target: None,
            parent: None,
            pr: None,
            port: None,
            unread: 0,
            dirty: None,
            drafts: 0,
            ahead: 0,
            behind: 0,
            conflicts: Vec::new(),
            unfinished: None,
            failed_check: None,
            claims: claim::no_holdings(),
            processes: Vec::new(),
            repos: Vec::new(),
            site: None,
            facts: Facts::default(),
        }
    }

    /// Adds what needs a look at the tab's files. `dirty` is `None` where git could not say.
    pub(super) fn finish(
        &mut self,
        project: &Project,
        changes: &Changes,
        dirty: Option<&[Dirty]>,
        touches: &BTreeMap<RepoPath, Touch>,
        forecaster: &mut Forecaster,
    ) {
        self.dirty = dirty.map(<[Dirty]>::len);
        self.facts.has_edited_drafts = touches.values().any(|touch| touch.is_draft);
        self.last_active = Some(last_active(project, changes.tab, touches));
        let unmerged = dirty.into_iter().flatten().filter(|dirty| dirty.state == DirtyState::Unmerged);
        self.conflicts = unmerged.map(|dirty| dirty.path.clone()).collect();
        self.facts.has_certain_conflict = !self.conflicts.is_empty();
        if self.facts.has_certain_conflict || self.unfinished.is_some() {
            return;
        }
        let is_merged = self.facts.is_pushed && changes.tab.pull_request_if(PullState::Merged).is_some();
        let forecast = forecaster.of(changes, is_merged, touches);
        if let Some(forecast) = notice::or_warn(&format!("the conflicts of tab {} are not known", self.id), forecast) {
            self.conflicts = forecast.conflicts.into_iter().collect();
            self.facts.has_certain_conflict = forecast.is_in_commits;
            self.facts.has_unlanded_commits &= !forecast.has_landed;
        }
    }
}

fn last_active(project: &Project, tab: &Tab, touches: &BTreeMap<RepoPath, Touch>) -> Timestamp {
    const LOOKED_AT: usize = 50;
    let written = |path: &Path| path.symlink_metadata().and_then(|found| found.modified()).ok().map(Timestamp::from);
    // An agent's hooks renew the second of these every few seconds.
    let in_git_dir = tab.tree(project).map(|tree| ["logs/HEAD", tab::SNAPSHOT_STAMP].map(|it| tree.git_dir.join(it)));
    let edited = touches.values().filter(|touch| touch.is_uncommitted).take(LOOKED_AT);
    let files = in_git_dir.iter().flatten().chain(edited.map(|touch| &touch.file)).filter_map(|path| written(path));
    let by_hook = tab.last_activity(&project.state).map(|last| last.since);
    files.chain(by_hook).fold(tab.entered, Timestamp::max).min(Timestamp::now())
}

/// Builds each tab's row, apart from what needs a look at its files.
pub(super) fn begin<'a>(project: &Project, tabs: &'a [Tab], items: &[Item]) -> Result<Vec<(Row, Changes<'a>)>> {
    let mut holdings = claim::holdings(project)?;
    // Most tabs land on the shared branch, whose name and tip are read once.
    let shared = (project.shared_branch()?, project.shared_tip()?);
    let mut of = |tab: &'a Tab| {
        let (tree, head) = (tab.tree(project), tab.head(project)?);
        let (target, tip) = match tab.target.is_none() && !tab.is_for_review(project)? {
            true => shared.clone(),
            false => (tab.target_branch(project)?, tab.target_tip(project)?),
        };
        let changes = Changes::of(project, tab, head, tip)?;
        let unfinished = tree.as_ref().and_then(|tree| tree.unfinished());
        // During a rebase, only the branch has all of the tab's commits.
        let (head, ahead) =
            match unfinished.filter(|it| *it == "rebase").map(|_| tab.branch_tip(project)).transpose()? {
                Some(Some(head)) => (head, Base::of(project, Some(tab), head, tip)?.own.len()),
                _ => (changes.base.head, changes.base.own.len()),
            };
        let facts = Facts {
            has_named_branch: tab.branch.is_some() && tab.branch != tab::default_branch(project, &tab.id).ok(),
            has_unlanded_commits: ahead > 0,
            is_pushed: tab.pull_request().is_some_and(|request| request.head == head),
            is_on_remote: tab.review.as_ref().is_some_and(|review| review.seen == Some(head)),
            ..Facts::default()
        };
        let row = Row {
            pid: tab.owner.as_ref().map(|owner| owner.pid),
            alias: tab.alias.clone(),
            task: tab.task.clone(),
            worktree: tab.worktree.clone(),
            branch: tab.branch.clone(),
            target: Some(target),
            parent: tab.parent.clone(),
            pr: tab.pull_request().cloned(),
            port: Some(tab.port),
            drafts: changes.drafts.len(),
            ahead,
            behind: project.repo.objects.range(tip, &[head])?.len(),
            unfinished,
            processes: items
                .iter()
                .filter(|item| item.concerns(Some(&tab.id)))
                .filter_map(|item| ProcessRow::of(project, item).transpose())
                .collect::<Result<_>>()?,
            claims: holdings.remove(&tab.id).unwrap_or_else(claim::no_holdings),
            facts,
            ..Row::blank(tab.id.clone(), tab.liveness())
        };
        Ok((row, changes))
    };
    // One tab whose history cannot be read must not hide the others.
    let or_blank =
        |tab: &'a Tab| match notice::or_warn(&format!("the commits of tab {} are not shown", tab.id), of(tab)) {
            Some(whole) => Ok(whole),
            None => Ok((Row::blank(tab.id.clone(), tab.liveness()), Changes::of(project, tab, None, shared.1)?)),
        };
    tabs.iter().map(or_blank).collect()
}
