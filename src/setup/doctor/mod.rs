//! Proves that each layer of the guard fires, and that all that is stored can be read.

mod documents;
mod layers;

use serde::Serialize;

use crate::checkout::{self, spare};
use crate::git::Branch;
use crate::os::files;
use crate::project::Project;
use crate::record::{DamagedRecord, Records};
use crate::run::background;
use crate::snapshot::{self, Cause, Reach, Subject};
use crate::store::name::TabId;
use crate::tab::{self, Adoption, EnterOptions, FolderState, Start, Tab, TabWorktree};
use crate::util::error::{Error, Kind, Result};
use crate::util::time::Span;
use crate::util::{notice, text};
use crate::{claim, operation, store};

/// The result of one of the doctor's checks.
#[derive(Serialize)]
pub struct Finding {
    pub name: String,
    pub ok: bool,
    /// What is wrong, or what is weaker than it could be.
    pub detail: Option<String>,
}

fn finding(name: &str, result: Result<()>) -> Finding {
    Finding { name: name.to_owned(), ok: result.is_ok(), detail: result.err().map(|error| error.message) }
}

fn require(holds: bool, problem: impl FnOnce() -> String) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::new(Kind::Config, problem())) }
}

/// Runs every check.
pub fn examine(project: &Project) -> Result<Vec<Finding>> {
    let records = || {
        let mut damaged = Records::<Tab>::of(project).unreadable()?;
        for kind in claim::KINDS {
            damaged.extend(kind.damaged(project)?);
        }
        require_none(damaged.iter().map(|record| record.error.to_string()).collect())
    };
    let mut findings = vec![
        finding("config", project.config().and_then(|_| project.shared_tip()).map(drop)),
        finding("records", records()),
        finding("landings", crate::promote::landing::settle_abandoned(project)),
        finding("documents", documents::problems(project).and_then(require_none)),
        finding("snapshots", examine_snapshots(project)),
        examine_worktrees(project)?,
    ];
    let spares = spare::all(project).unwrap_or_default();
    if !spares.is_empty() {
        let untouched = |spare: &spare::Spare| {
            let folder = spare.is_written_in(project)?;
            require(folder.is_none(), || format!("someone wrote in {}", folder.unwrap_or_default().display()))
        };
        findings.push(finding("spares", spares.iter().try_for_each(untouched)));
    }
    findings.extend(examine_background(project));
    findings.extend(layers::examine(project).unwrap_or_else(|error| vec![finding("layers", Err(error))]));
    Ok(findings)
}

/// Mentions what has gone wrong in the background in the last day. That fails no check, since it may be over.
fn examine_background(project: &Project) -> Option<Finding> {
    // A log that cannot be read is reported with the other documents.
    let mut problems = background::problems(&project.state).ok()?;
    problems.retain(|problem| problem.time.age() < Span::days(1));
    let last = problems.last()?;
    let detail = format!(
        "{} in the last day, listed in {}; the last was {} ago, in {}: {}",
        text::count(problems.len(), "problem"),
        project.state.background_log().display(),
        last.time.age().rough(),
        text::one_line(&last.job),
        text::one_line(&last.message)
    );
    Some(Finding { name: "background".to_owned(), ok: true, detail: Some(detail) })
}

fn require_none(problems: Vec<String>) -> Result<()> {
    require(problems.is_empty(), || text::some_of(&problems))
}

/// Reads every snapshot back, and proves that a new one can be taken.
fn examine_snapshots(project: &Project) -> Result<()> {
    require_none(snapshot::verify(project)?)?;
    snapshot::save(project, &Subject::tree(project, &project.shared)?, Cause::Routine, Reach::Usual, "by doctor")
        .map(drop)
}

fn examine_worktrees(project: &Project) -> Result<Finding> {
    let mut problems: Vec<String> = Vec::new();
    for tab in Records::<Tab>::of(project).readable()? {
        let (id, root) = (&tab.id, tab.folder(project));
        let way_out = match TabWorktree::of(project, &tab)?.folder {
            FolderState::Absent | FolderState::Linked => continue,
            FolderState::Missing => format!("cannot be found (`tabs enter {id}` checks it out again)"),
            FolderState::Foreign if tab.taken_by(project).is_some() => {
                "is linked to a copy of this repository (`tabs doctor --fix` takes it back)".to_owned()
            }
            FolderState::Unlinked | FolderState::Foreign => {
                format!("is not linked to this repository (`tabs --tab {id} leave --force` ends the tab)")
            }
        };
        problems.push(format!("{} {way_out}", root.display()));
    }
    Ok(finding("worktrees", require_none(problems)))
}

/// Rebuilds what is damaged, and installs the hooks again.
pub fn fix(project: &Project) -> Result<()> {
    documents::fix(project)?;
    // Tabs first: rebuilding a sequence reads them.
    let tabs = || Records::<Tab>::of(project);
    for key in rebuild_each(project, tabs().unreadable()?, |key| tabs().lock()?.discard(key))? {
        let sidecar = files::list(&project.sidecars())?
            .into_iter()
            .map(|root| files::name_of(&root))
            .find(|name| name.to_lowercase() == key);
        if let Some(id) = sidecar.and_then(|name| name.parse::<TabId>().ok()) {
            rebuild_tab(project, id)?;
        }
    }
    for kind in claim::KINDS {
        rebuild_each(project, kind.damaged(project)?, |key| kind.rebuild(project, key))?;
    }
    super::moved::repair(project)?;
    snapshot::repair(project)?;
    notice::or_warn("some logs can be read by other users", crate::store::make_private(&project.state));
    layers::fix(project)?;
    spare::trim_in_passing(project, spare::wanted(project));
    Ok(())
}

/// Makes a tab's record anew from its worktree and its branch. Its owner is not known, so it reads as unknown and not
/// as dead. A branch or a folder that may be the user's counts as theirs.
fn rebuild_tab(project: &Project, id: TabId) -> Result<()> {
    let (repo, usual) = (&project.repo, project.worktrees()?.join(id.as_str()));
    let default = tab::default_branch(project, &id)?;
    let has_default = repo.read_ref(&default.full())?.is_some();
    let tree = repo.linked_worktrees()?.into_iter().find(|tree| tab::is_marked_for(tree, &id));
    let head = tree.as_ref().filter(|_| !has_default).map(|tree| repo.head(tree)).transpose()?;
    let named = Some(default).filter(|default| has_default && *default != Branch::under(tab::BRANCHES, &id));
    let branch = head.and_then(|head| head.branch().cloned()).or(named);
    let sidecar_only = tree.is_none() && !usual.exists() && !has_default;
    let adoption = tree.filter(|tree| !has_default && tree.root != usual).map(|tree| Adoption { tree, is_users: true });
    let start = Start { branch, adoption, ..Start::default() };
    checkout::enter(project, &EnterOptions { id: Some(id.clone()), sidecar_only, start, ..EnterOptions::default() })?;
    if !sidecar_only {
        let line = format!("tabs evict {id} --reason rebuilt && tabs enter {id} --onto BRANCH");
        notice::warn(format!(
            "tab {id} now lands on {}
if it had another target, run: {line}",
            project.shared_branch()?
        ));
    }
    Ok(())
}

/// Calls `rebuild` with the key of each damaged record, reports it, and returns those keys.
fn rebuild_each(
    project: &Project,
    mut damaged: Vec<DamagedRecord>,
    rebuild: impl Fn(&str) -> Result<()>,
) -> Result<Vec<String>> {
    // A record from a newer release is whole, and not ours to replace.
    damaged.retain(|record| !store::is_newer(&record.error));
    for DamagedRecord { key, name, error } in &damaged {
        rebuild(key)?;
        operation::record(project, None, "repair", format!("rebuilt a record: {error}"));
        notice::progress(format!("rebuilt {name}"));
    }
    Ok(damaged.into_iter().map(|record| record.key).collect())
}
