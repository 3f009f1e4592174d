//! Finishes or undoes a move whose process has died.

use std::path::Path;

use super::intent::Intent;
use super::{Move, key, recent, stale_index, together};
use crate::git::{Branch, Head, TwoWayCheckout};
use crate::os::{Lock, files, interrupt};
use crate::project::Project;
use crate::promote::checkout;
use crate::promote::receipt::deliver;
use crate::store::{self, LockName, StateDir};
use crate::util::error::Result;
use crate::util::notice;
use crate::{linked, operation};

enum Stored {
    Whole(Box<Intent>),
    Damaged,
}

fn read(path: &Path) -> Result<Option<Stored>> {
    match store::read_file::<Intent>(path) {
        Err(error) if store::is_damage(&error) => Ok(Some(Stored::Damaged)),
        other => Ok(other?.map(|intent| Stored::Whole(Box::new(intent)))),
    }
}

/// Tells whether the branch has been moved while its files may not have been.
pub fn is_half_done(project: &Project, branch: &Branch) -> Result<bool> {
    match read(&project.state.intent(&key(project, branch)?))? {
        Some(Stored::Whole(intent)) => intent.has_swapped(project),
        other => Ok(other.is_some()),
    }
}

/// Finishes or undoes every move whose process has died, and repairs an old index that git put back after a move.
pub fn settle_abandoned(project: &Project) -> Result<()> {
    let intents = files::list(&project.state.intents())?;
    for key in intents.iter().filter_map(|path| StateDir::branch_of_intent(path)) {
        let (died, others) = match read(&project.state.intent(&key))? {
            Some(Stored::Whole(intent)) => {
                (intent.writer.is_some_and(|it| it.liveness().is_dead()), intent.together_with)
            }
            Some(Stored::Damaged) => (false, Vec::new()),
            None => continue,
        };
        // A dead writer's git command may hold the lock a moment longer.
        let name = LockName::Branch(key.clone());
        let lock = if died { Some(project.lock(name)?) } else { project.try_lock(name)? };
        if let Some(lock) = lock {
            recover(project, &lock, &key)?;
            project.repo.release_noted(lock)?;
            for root in others {
                linked::related(project, &root)?.as_ref().map_or(Ok(()), settle_abandoned)?;
            }
        }
    }
    together::remove_old_decisions(&intents)?;
    // An empty ref lock outlasts its recovery while any git runs, so its note gets another look.
    for key in project.state.branch_locks()? {
        // A caller that cannot write here could not clear the ref lock either.
        if let Ok(Some(lock)) = project.try_lock(LockName::Branch(key)) {
            project.repo.release_noted(lock)?;
        }
    }
    stale_index::look(project, &project.shared)?;
    if project.repo.here == project.shared { Ok(()) } else { stale_index::look(project, &project.repo.here) }
}

/// Finishes an interrupted move if its branch was already moved, and otherwise undoes it. The caller holds the branch's
/// lock.
pub(super) fn recover(project: &Project, lock: &Lock, key: &str) -> Result<()> {
    let path = project.state.intent(key);
    let Some(stored) = read(&path)? else { return Ok(()) };
    let repo = &project.repo;
    let _shield = interrupt::shield();
    repo.clear_abandoned_locks(lock)?;
    let intent = match stored {
        Stored::Whole(intent) => *intent,
        Stored::Damaged => match rebuild(project, key)? {
            Some(intent) => intent,
            None => return files::remove(&path),
        },
    };
    let tree = intent.tree(project)?;
    let planned = &intent.planned;
    let swapped = intent.has_swapped(project)?;
    if let Some(tree) = &tree {
        // In a sandbox this is left, just as it is, to a process that can finish it.
        TwoWayCheckout::require_access(repo, tree, planned.old, if swapped { planned.new } else { planned.old })?;
    }
    let swapped = swapped && together::stands(project, lock, &intent, tree.as_ref())?;
    if swapped {
        if let Some(tree) = &tree
            && repo.head(tree)? == Head::On(planned.branch.clone())
            && repo.head_commit(tree)? == Some(planned.new)
        {
            intent.lock_index(tree)?;
            recent::note_start(tree, planned)?;
            checkout::apply(project, checkout::prepare(project, tree, lock, planned.old, planned.new)?)?;
            recent::note_end(project, tree)?;
        }
        deliver(project, &planned.branch, &planned.answers)?;
    }
    let what = format!("{} an interrupted update of {}", if swapped { "finished" } else { "undid" }, planned.branch);
    operation::record(project, None, "recovery", &what);
    notice::progress(what);
    intent.close(&path, tree.as_ref())
}

/// Stands in for a damaged intent, where its `index.lock` shows that the files may be half written.
///
/// If the branch had not moved yet, this repeats the move before, which changes nothing. The tab is not told what
/// landed, so its next promote finds the changes there already.
fn rebuild(project: &Project, damaged: &str) -> Result<Option<Intent>> {
    let repo = &project.repo;
    for tree in repo.linked_worktrees()?.into_iter().chain([project.shared.clone()]) {
        let (Head::On(branch), Some(new)) = (repo.head(&tree)?, repo.head_commit(&tree)?) else { continue };
        if key(project, &branch)? != damaged {
            continue;
        }
        let log = repo.branch_reflog(&branch)?;
        let old = match &log[..] {
            [.., before, last] if last.to == new => last.message.starts_with("tabs: ").then_some(before.to),
            _ => recent::last_start(&tree),
        };
        let planned = Move { branch, old: old.unwrap_or(new), new, why: String::new(), answers: Vec::new() };
        return Intent::taking_over(planned, &tree);
    }
    Ok(None)
}
