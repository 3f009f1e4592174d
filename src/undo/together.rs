//! Undoes an operation in every repository that it reached. It has the same id in the log of each.

use super::log::{self, OperationLog};
use super::{
    Asker, UndoOptions, Undoable, Undone, candidates, require_no_later_command, require_unmoved, undo_here, undo_one,
};
use crate::config::OuterPath;
use crate::linked::{InRepo, LinkedRepo};
use crate::operation::{Initiator, Operation};
use crate::os::Lock;
use crate::project::Project;
use crate::promote::undo::{UndoReport, together};
use crate::store::LockName;
use crate::tab::Tab;
use crate::util::error::Result;

/// One repository with its log.
struct Logged<'a> {
    /// This is `None` for the main repository.
    path: Option<&'a OuterPath>,
    project: &'a Project,
    log: OperationLog<'a>,
    asker: Asker,
}

type Part<'a> = (&'a Logged<'a>, &'a Operation);

/// Undoes the operation with this id, or else the caller's last one that can be undone.
pub fn undo(project: &Project, asker: &Asker, id: Option<&str>, options: UndoOptions) -> Result<Undone> {
    let repos = LinkedRepo::all(project);
    if repos.is_empty() {
        return undo_here(project, asker, id, options);
    }
    let mut all = Vec::new();
    for (path, project) in repos.iter().map(|repo| (Some(&repo.path), &repo.project)).chain([(None, project)]) {
        all.push(Logged { path, project, log: OperationLog::read(project)?, asker: asker.in_repository(project)? });
    }
    let Some((chosen, operation)) = choose(&all, id)? else { return undo_here(project, asker, id, options) };
    let parts = Vec::from_iter(all.iter().filter_map(|it| Some((it, it.log.to_undo(operation.id.as_str()).ok()?))));
    if parts.len() < 2 {
        let undone = undo_here(chosen.project, &chosen.asker, id, options)?;
        let place = chosen.path.map(|path| format!("in {path}: ")).unwrap_or_default();
        return Ok(Undone {
            actions: undone.actions.iter().map(|action| format!("{place}{action}")).collect(),
            ..undone
        });
    }
    for (logged, operation) in &parts {
        logged.asker.require_may_undo(logged.project, operation)?;
        id.map_or_else(|| require_no_later_command(&logged.log, &logged.asker, operation), |_| Ok(()))?;
        options.exact.then(|| require_unmoved(logged.project, &logged.log.entry(operation))).transpose()?;
    }
    let (mut main, mut repos) = (UndoReport::default(), Vec::new());
    for ((logged, _), result) in parts.iter().zip(undo_parts(&parts, options)?) {
        match logged.path {
            Some(path) => repos.push(InRepo { path: path.clone(), result }),
            None => main = result,
        }
    }
    let (logged, operation) = parts[parts.len() - 1];
    let earlier = candidates(&logged.log, &logged.asker).into_iter().find(|other| other.time < operation.time);
    Ok(Undone {
        id: (!options.dry_run).then(|| operation.id.of_undo()),
        undone: logged.log.entry(operation),
        dry_run: options.dry_run,
        actions: main.actions,
        paths: main.paths,
        earlier: earlier.map(|earlier| earlier.id.clone()),
        repos,
    })
}

impl Asker {
    /// Returns the same asker, with the record that it has in another repository.
    fn in_repository(&self, project: &Project) -> Result<Self> {
        Ok(match self {
            Self::Tab(id, _) => Self::Tab(id.clone(), Tab::find(project, id)?.map(Box::new)),
            Self::Agent => Self::Agent,
            Self::Person => Self::Person,
        })
    }
}

/// Finds the operation that is meant. Without an id, another repository's counts only if a linked tab made it.
fn choose<'a>(all: &'a [Logged<'a>], id: Option<&str>) -> Result<Option<Part<'a>>> {
    if let Some(id) = id {
        return Ok(all.iter().rev().find_map(|logged| Some((logged, logged.log.to_undo(id).ok()?))));
    }
    let mut latest = Vec::new();
    for logged in all {
        let Some(first) = candidates(&logged.log, &logged.asker).first().copied() else { continue };
        let tab = first.tab.as_ref().map_or(Ok(None), |id| Tab::find(logged.project, id))?;
        let is_ours = |tab: Tab| {
            tab.find_main(logged.project).is_some_and(|(main, _)| main.shared == all[all.len() - 1].project.shared)
        };
        latest.extend((logged.path.is_none() || tab.is_some_and(is_ours)).then_some((logged, first)));
    }
    Ok(latest.into_iter().max_by_key(|(_, operation)| operation.time))
}

/// Undoes each part, and returns the reports in the same order. The main repository is last, if it has a part.
fn undo_parts(parts: &[Part], options: UndoOptions) -> Result<Vec<UndoReport>> {
    let (last, operation) = parts[parts.len() - 1];
    let initiator = Initiator { actor: last.asker.id().cloned(), undoes: Some(operation.id.clone()), shared_id: None };
    let (mut landings, mut withdrawals, mut is_leave) = (Vec::new(), Vec::new(), false);
    for (logged, operation) in parts {
        let undoable = logged.log.require_undoable(operation)?;
        undoable.require_whole(parts.len()).map_err(|error| error.context(format!("cannot undo {}", operation.id)))?;
        match undoable {
            Undoable::Promote(landing) => landings.push((logged.project, landing)),
            Undoable::UndonePromote(withdrawal) => withdrawals.push((logged.project, withdrawal)),
            Undoable::Leave(_) => is_leave = true,
            Undoable::UndoneLeave(_) | Undoable::Tree(_) | Undoable::Folder(_) => {}
        }
    }
    if landings.len().max(withdrawals.len()) == parts.len() {
        let lock =
            (!options.dry_run).then(|| last.project.lock(LockName::Undo(operation.id.to_string()))).transpose()?;
        let undo = operation.id.of_undo();
        let reports = match () {
            () if crate::operation::all(last.project)?.iter().any(|it| it.id == undo) => {
                Err(log::already_undone(&operation.id, &undo))
            }
            () if withdrawals.is_empty() => together::withdraw(landings, &initiator, options.dry_run),
            () => together::land_again(withdrawals, &initiator, options.dry_run),
        };
        lock.map_or(Ok(()), Lock::remove)?;
        return reports.map_err(|error| error.context(format!("cannot undo {}", operation.id)));
    }
    let one = |(logged, operation): &Part, dry_run: bool| {
        let undone =
            undo_one(logged.project, &logged.asker, &logged.log, operation, None, UndoOptions { dry_run, ..options });
        let undone = undone
            .map_err(|error| logged.path.iter().fold(error, |error, path| error.context(format!("in {path}"))))?;
        Ok(UndoReport { actions: undone.actions, paths: undone.paths })
    };
    // What would stop one part must stop them all.
    let planned: Vec<UndoReport> = parts.iter().map(|part| one(part, true)).collect::<Result<_>>()?;
    if options.dry_run {
        return Ok(planned);
    }
    if is_leave {
        // The main tab's folder holds the others.
        let mut reports: Vec<UndoReport> = parts.iter().rev().map(|part| one(part, false)).collect::<Result<_>>()?;
        reports.reverse();
        return Ok(reports);
    }
    parts.iter().map(|part| one(part, false)).collect()
}
