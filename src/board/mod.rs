//! What every tab is doing. Looking takes no lock and writes nothing.

pub mod messages;
mod overlap;
mod processes;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::Serialize;

use crate::run::manifest::{self, Item};
pub use overlap::Overlap;
pub use processes::ProcessRow;

use self::overlap::Touch;
use crate::claim::reservation::{self, Reservations};
use crate::claim::role::{self, Answer};
use crate::claim::step::{self, StepNumber, StepSet, Steps};
use crate::config::Glob;
use crate::error::Result;
use crate::git::{Branch, Dirty, Glance, Oid, RepoPath};
use crate::name::{RoleName, SequenceName, TabId};
use crate::os::{Liveness, Pid};
use crate::project::Project;
use crate::store::Site;
use crate::tab::Tab;
use crate::{files, notice};

#[derive(Serialize)]
pub struct Board {
    pub shared: PathBuf,
    pub shared_branch: Branch,
    pub tabs: Vec<Row>,
    pub overlaps: Vec<Overlap>,
}

#[derive(Serialize)]
pub struct Row {
    pub id: TabId,
    pub liveness: Liveness,
    /// Why the liveness is unknown.
    pub doubt: Option<String>,
    pub pid: Option<Pid>,
    pub task: Option<String>,
    pub worktree: Option<PathBuf>,
    /// `None` where git could not say.
    pub dirty: Option<usize>,
    pub drafts: usize,
    pub ahead: usize,
    pub behind: usize,
    /// Of the default sequence.
    pub steps: Vec<StepNumber>,
    pub sequences: BTreeMap<SequenceName, Vec<StepNumber>>,
    pub roles: Vec<RoleName>,
    pub reservations: BTreeSet<Glob>,
    pub processes: Vec<ProcessRow>,
    #[serde(skip)]
    pub held: Vec<(SequenceName, StepSet)>,
    /// Set for a tab of another clone.
    #[serde(flatten)]
    pub site: Option<Site>,
}

impl Row {
    pub fn blank(id: TabId, liveness: Liveness) -> Self {
        Self {
            id,
            doubt: liveness.doubt().map(str::to_owned),
            liveness,
            pid: None,
            task: None,
            worktree: None,
            dirty: None,
            drafts: 0,
            ahead: 0,
            behind: 0,
            steps: Vec::new(),
            sequences: BTreeMap::new(),
            roles: Vec::new(),
            reservations: BTreeSet::new(),
            processes: Vec::new(),
            held: Vec::new(),
            site: None,
        }
    }

    pub fn hold(&mut self, name: &SequenceName, numbers: &StepSet) {
        self.steps.extend(numbers.iter().take_while(|_| name.is_default()));
        self.sequences.insert(name.clone(), numbers.iter().collect());
        self.held.push((name.clone(), numbers.clone()));
    }
}

pub fn survey(project: &Project) -> Result<Board> {
    let (objects, tip): (_, Oid) = (&project.repo.objects, project.shared_tip()?);
    let tabs: Vec<Tab> = Tab::all(project)?;
    let sequences: BTreeMap<SequenceName, Steps> = step::all(project)?;
    let roles: Vec<Answer> = role::held(project)?;
    let mut touches: BTreeMap<RepoPath, Vec<Touch>> = BTreeMap::new();
    let items: Vec<Item> = manifest::read(project)?;
    let mut reserved: Reservations = reservation::all(project)?;
    let mut rows: Vec<Row> = Vec::new();

    for (tab, dirty) in tabs.iter().zip(dirty_files(project, &tabs)) {
        let head: Option<Oid> = match (tab.tree(), &tab.branch) {
            (Some(tree), _) => project.repo.head_commit(&tree)?,
            (None, branch) => {
                branch.as_ref().map(|branch| project.repo.read_ref(&branch.full())).transpose()?.flatten()
            }
        };
        let drafts: Vec<PathBuf> = files::walk(&tab.sidecar(project).drafts())?;
        for (path, touch) in overlap::touched(project, tab, head, tip, dirty.as_deref().unwrap_or_default(), &drafts)? {
            touches.entry(path).or_default().push(touch);
        }
        let held: Vec<(SequenceName, StepSet)> = sequences
            .iter()
            .filter_map(|(name, steps)| Some((name.clone(), steps.held.get(&tab.id)?.clone())))
            .collect();
        let numbers: BTreeMap<SequenceName, Vec<StepNumber>> =
            held.iter().map(|(name, set)| (name.clone(), set.iter().collect())).collect();
        let liveness: Liveness = tab.liveness();
        rows.push(Row {
            id: tab.id.clone(),
            doubt: liveness.doubt().map(str::to_owned),
            liveness,
            pid: tab.owner.as_ref().map(|owner| owner.pid),
            task: tab.task.clone(),
            worktree: tab.worktree.clone(),
            dirty: dirty.map(|dirty| dirty.len()),
            drafts: drafts.len(),
            ahead: objects.range(head.unwrap_or(tip), &tab.settled(project, tip)?)?.len(),
            behind: objects.range(tip, &[head.unwrap_or(tip)])?.len(),
            steps: numbers.get(&SequenceName::default()).cloned().unwrap_or_default(),
            sequences: numbers,
            roles: roles.iter().filter(|role| role.holder == tab.id).map(|role| role.role.clone()).collect(),
            processes: items
                .iter()
                .filter(|item| item.concerns(Some(&tab.id)))
                .filter_map(|item| ProcessRow::of(project, item).transpose())
                .collect::<Result<_>>()?,
            reservations: reserved.held.remove(&tab.id).unwrap_or_default(),
            held,
            site: None,
        });
    }
    let overlaps: Vec<Overlap> = overlap::among(project, tip, touches)?;
    Ok(Board { shared: project.shared.root.clone(), shared_branch: project.shared_branch()?, tabs: rows, overlaps })
}

/// Each tab's, in order, on every core.
fn dirty_files(project: &Project, tabs: &[Tab]) -> Vec<Option<Vec<Dirty>>> {
    let tabs: Vec<(&Tab, Option<Glance>)> =
        tabs.iter().map(|tab| (tab, tab.tree().map(|tree| project.repo.glance(&tree)))).collect();
    let of = |(tab, glance): &(&Tab, Option<Glance>)| match glance {
        Some(glance) => notice::or_warn(&format!("tab {}", tab.id), glance.dirty()),
        None => tab.worktree.is_none().then(Vec::new),
    };
    let share: usize = tabs.len().div_ceil(std::thread::available_parallelism().map_or(1, usize::from)).max(1);
    std::thread::scope(|scope| {
        let workers: Vec<_> =
            tabs.chunks(share).map(|tabs| scope.spawn(move || tabs.iter().map(of).collect::<Vec<_>>())).collect();
        workers
            .into_iter()
            .flat_map(|worker| worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}
