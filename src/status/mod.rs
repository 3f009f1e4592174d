//! Finds out what every tab is doing. Looking takes no lock and writes nothing; messages and news do both.

pub mod messages;
pub mod news;
mod overlap;
mod processes;

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Serialize, Serializer};

pub use overlap::Overlap;
pub use processes::ProcessRow;

use self::overlap::{Changes, Touch};
use crate::claim::{self, Holdings};
use crate::forge::PullRequest;
use crate::git::{Branch, FastStatus, Oid, RepoPath};
use crate::linked::{InRepo, LinkedRepo};
use crate::os::{Liveness, Pid};
use crate::project::Project;
use crate::promote::folder;
use crate::record::Site;
use crate::run::manifest;
use crate::store::name::TabId;
use crate::tab::{Activity, Base, Tab};
use crate::util::error::Result;
use crate::util::{notice, parallel};

/// All that `tabs status` shows.
#[derive(Serialize)]
pub struct Overview {
    pub shared: PathBuf,
    pub shared_branch: Branch,
    pub tabs: Vec<Row>,
    pub overlaps: Vec<Overlap>,
    /// The git command that stopped halfway in the shared tree, where nothing lands meanwhile.
    pub unfinished: Option<&'static str>,
}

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
    /// What its agent is doing, or `None` where no hook has said.
    #[serde(serialize_with = "or_unknown")]
    pub activity: Option<Activity>,
    pub task: Option<String>,
    pub worktree: Option<PathBuf>,
    pub branch: Option<Branch>,
    /// The branch that its work is for. It is not known for a tab of another clone.
    pub target: Option<Branch>,
    /// The tab that it is stacked on.
    pub parent: Option<TabId>,
    /// Its pull request, as the forge last described it.
    pub pr: Option<PullRequest>,
    /// How many files have uncommitted changes, or `None` where git could not say.
    pub dirty: Option<usize>,
    pub drafts: usize,
    pub ahead: usize,
    pub behind: usize,
    #[serde(flatten)]
    pub claims: Holdings,
    pub processes: Vec<ProcessRow>,
    /// Its linked tab in each `[[repo]]`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub repos: Vec<InRepo<Row>>,
    /// Set for a tab of another clone.
    #[serde(flatten)]
    pub site: Option<Site>,
}

fn or_unknown<S: Serializer>(activity: &Option<Activity>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(activity.map_or("unknown", Activity::word))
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
            activity: None,
            task: None,
            worktree: None,
            branch: None,
            target: None,
            parent: None,
            pr: None,
            dirty: None,
            drafts: 0,
            ahead: 0,
            behind: 0,
            claims: claim::no_holdings(),
            processes: Vec::new(),
            repos: Vec::new(),
            site: None,
        }
    }
}

/// Collects the status of every tab in this clone, and the files that several of them have changed.
pub fn survey(project: &Project) -> Result<Overview> {
    let tabs = Tab::all(project)?;
    let mut overview = survey_tabs(project, &tabs)?;
    for repo in LinkedRepo::all(project) {
        notice::or_warn(&format!("{} is not shown", repo.path), add_linked(project, &tabs, &repo, &mut overview));
    }
    let mut drafts = Vec::new();
    for (tab, row) in
        tabs.iter().zip(&mut overview.tabs).filter(|_| project.config().is_ok_and(|it| !it.folder.is_empty()))
    {
        let edited = folder::edited(project, tab)?;
        row.drafts += edited.len();
        drafts.extend(edited.into_iter().map(|draft| (&tab.id, draft)));
    }
    overview.overlaps.extend(overlap::among_folder_drafts(drafts)?);
    Ok(overview)
}

/// Adds each tab's work in another repository, and the files there that they and its own tabs have both changed.
fn add_linked(project: &Project, tabs: &[Tab], repo: &LinkedRepo, overview: &mut Overview) -> Result<()> {
    let there = Tab::all(&repo.project)?;
    let Overview { tabs: rows, overlaps, .. } = survey_tabs(&repo.project, &there)?;
    let mut ours = Vec::new();
    for (linked, result) in there.iter().zip(rows) {
        let is_main =
            |tab: &Tab| tab.id == linked.id && repo.link_for(project, tab).is_some_and(|link| link.fits(linked));
        if let Some(index) = tabs.iter().position(is_main) {
            overview.tabs[index].repos.push(InRepo { path: repo.path.clone(), result });
            ours.push(&linked.id);
        }
    }
    let named =
        |overlap: Overlap| Overlap { path: RepoPath::from(repo.path.to_string()).join(&overlap.path), ..overlap };
    overview.overlaps.extend(overlaps.into_iter().filter(|it| it.tabs.iter().any(|id| ours.contains(&id))).map(named));
    Ok(())
}

fn survey_tabs(project: &Project, tabs: &[Tab]) -> Result<Overview> {
    project.shared_tip()?;
    let statuses: Vec<(&Tab, Option<FastStatus>)> =
        tabs.iter().map(|tab| (tab, tab.tree(project).map(|tree| project.repo.fast_status(&tree)))).collect();
    let dirty_files = |(tab, fast_status): &(&Tab, Option<FastStatus>)| match fast_status {
        Some(fast_status) => notice::or_warn(&format!("tab {}", tab.id), fast_status.dirty()),
        None => tab.worktree.is_none().then(Vec::new),
    };
    let (dirty, rows) =
        parallel::both(|| parallel::map(&statuses, parallel::cores(), dirty_files), || rows(project, tabs));
    let (mut rows, changes): (Vec<Row>, Vec<Changes>) = rows?.into_iter().unzip();
    // Only work for the same branch can collide.
    let mut by_target = BTreeMap::<Option<Branch>, (Oid, BTreeMap<RepoPath, Vec<Touch>>)>::new();
    for ((row, changes), dirty) in rows.iter_mut().zip(changes).zip(dirty) {
        row.dirty = dirty.as_ref().map(Vec::len);
        let (_, touches) = by_target.entry(row.target.clone()).or_insert((changes.tip, BTreeMap::new()));
        for (path, touch) in changes.touches(project, dirty.unwrap_or_default())? {
            touches.entry(path).or_default().push(touch);
        }
    }
    let mut overlaps = Vec::new();
    for (tip, touches) in by_target.into_values() {
        overlaps.extend(overlap::among(project, tip, touches)?);
    }
    Ok(Overview {
        shared: project.shared.root.clone(),
        shared_branch: project.shared_branch()?,
        tabs: rows,
        overlaps,
        unfinished: project.shared.unfinished().filter(|_| !project.is_away()),
    })
}

/// Builds each tab's row, apart from what needs a look at its worktree's files.
fn rows<'a>(project: &Project, tabs: &'a [Tab]) -> Result<Vec<(Row, Changes<'a>)>> {
    let mut holdings = claim::holdings(project)?;
    let items = manifest::read(project)?;
    // Most tabs land on the shared branch, whose name and tip are read once.
    let shared = (project.shared_branch()?, project.shared_tip()?);
    let of = |tab: &'a Tab| {
        let head = tab.head(project)?;
        let (target, tip) = match tab.target.is_none() && !tab.is_for_review(project)? {
            true => shared.clone(),
            false => (tab.target_branch(project)?, tab.target_tip(project)?),
        };
        let changes = Changes::of(project, tab, head, tip)?;
        let liveness = tab.liveness();
        let row = Row {
            pid: tab.owner.as_ref().map(|owner| owner.pid),
            alias: tab.alias.clone(),
            activity: if liveness.is_dead() { Some(Activity::Idle) } else { tab.activity(&project.state) },
            task: tab.task.clone(),
            worktree: tab.worktree.clone(),
            branch: tab.branch.clone(),
            target: Some(target),
            parent: tab.parent.clone(),
            pr: tab.pull_request().cloned(),
            drafts: changes.drafts.len(),
            ahead: Base::of(project, Some(tab), head.unwrap_or(tip), tip)?.own.len(),
            behind: project.repo.objects.range(tip, &[head.unwrap_or(tip)])?.len(),
            processes: items
                .iter()
                .filter(|item| item.concerns(Some(&tab.id)))
                .filter_map(|item| ProcessRow::of(project, item).transpose())
                .collect::<Result<_>>()?,
            claims: holdings.remove(&tab.id).unwrap_or_else(claim::no_holdings),
            ..Row::blank(tab.id.clone(), liveness)
        };
        Ok((row, changes))
    };
    tabs.iter().map(of).collect()
}
