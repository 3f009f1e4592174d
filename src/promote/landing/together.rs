//! Moves branches in several repositories, all or none.
//!
//! Every ref is swapped before any file is written. Then one file, the decision, is made. Recovery in each repository
//! finishes its move if that file exists, and otherwise swaps its ref back. So it needs no other repository's lock.

use std::path::{Path, PathBuf};

use super::intent::Intent;
use super::recovery::recover;
use super::steps::Steps;
use super::{Move, MoveOutcome, advance, key, lock_branch, tree_to_update};
use crate::git::{Expect, Worktree};
use crate::os::interrupt::{self, Shield};
use crate::os::{self, Lock, failpoint, files};
use crate::project::Project;
use crate::tab::UNDO_MESSAGE;
use crate::util::error::Result;
use crate::util::{notice, text};

/// The name of a decision starts with this. It lists the intents that depend on it, with a NUL after each.
const DECISION: &str = "decided-";

/// The move in one repository.
struct Part<'a> {
    project: &'a Project,
    key: String,
    lock: Lock,
    tree: Option<Worktree>,
    intent: Intent,
}

impl Part<'_> {
    fn path(&self) -> PathBuf {
        self.project.state.intent(&self.key)
    }
}

/// Works like [`advance`] for one move in each repository.
pub(in crate::promote) fn advance_together(mut moves: Vec<(&Project, Move)>) -> Result<MoveOutcome> {
    moves.sort_by_key(|(project, _)| &project.repo.common_dir);
    let (still, mut moving): (Vec<_>, Vec<_>) = moves.into_iter().partition(|(_, planned)| planned.old == planned.new);
    let outcome = match moving.len() {
        0 | 1 => moving.pop().map_or(Ok(MoveOutcome::Done), |(project, planned)| advance(project, planned))?,
        _ => advance_all(moving)?,
    };
    if outcome == MoveOutcome::Done {
        still.into_iter().try_for_each(|(project, planned)| advance(project, planned).map(drop))?;
    }
    Ok(outcome)
}

fn advance_all(moves: Vec<(&Project, Move)>) -> Result<MoveOutcome> {
    let decision = moves[0].0.state.intents().join(format!("{DECISION}{}", text::nonce()));
    let roots: Vec<PathBuf> = moves.iter().map(|(project, _)| project.shared.root.clone()).collect();
    let mut parts = Vec::new();
    for (project, planned) in moves {
        let (key, lock) = (key(project, &planned.branch)?, lock_branch(project, &planned.branch)?);
        let tree = tree_to_update(project, &lock, &planned)?;
        let mut intent = Intent::new(planned, tree.as_ref());
        intent.decision = Some(decision.clone());
        intent.together_with = roots.iter().filter(|root| **root != project.shared.root).cloned().collect();
        parts.push(Part { project, key, lock, tree, intent });
    }
    let mut shield: Option<Shield> = None;
    let outcome = carry_out(&parts, &decision, &mut shield);
    let _shield = shield.unwrap_or_else(interrupt::shield);
    let is_done = matches!(outcome, Ok(MoveOutcome::Done));
    let is_decided = is_done || decision.exists();
    // One repository that cannot be settled must not keep the others locked.
    let mut settled = Ok(());
    for part in parts {
        let result = match !is_done && part.intent.has_swapped(part.project).unwrap_or(true) {
            true => recover(part.project, &part.lock, &part.key),
            false => part.intent.close(&part.path(), part.tree.as_ref()),
        };
        settled = settled.and(result.and_then(|()| part.project.repo.release_noted(part.lock)));
        failpoint::reach("together.closed")?;
    }
    settled.map_err(|error| {
        error.hint("fix the cause; the next tabs command finishes or undoes it in all repositories")
    })?;
    files::remove(&decision)?;
    if is_decided { Ok(MoveOutcome::Done) } else { outcome }
}

fn carry_out(parts: &[Part], decision: &Path, shield: &mut Option<Shield>) -> Result<MoveOutcome> {
    let mut all = Vec::new();
    for part in parts {
        part.intent.write(&part.path())?;
        let Part { project, lock, intent, tree, .. } = part;
        let mut steps = Steps { project, lock, intent, tree: tree.as_ref(), checkout: None };
        if !steps.prepare()? {
            return Ok(MoveOutcome::Overtaken);
        }
        all.push(steps);
    }
    failpoint::reach("together.prepared")?;
    *shield = Some(interrupt::check_and_shield()?);
    for steps in &all {
        if !steps.swap()? {
            return Ok(MoveOutcome::Overtaken);
        }
        // A power cut must not keep the decision and lose a swap.
        steps.project.repo.flush_branch(&steps.intent.planned.branch)?;
    }
    failpoint::reach("together.swapped")?;
    files::write_flushed(
        decision,
        Vec::from_iter(parts.iter().flat_map(|it| [os::path_bytes(&it.path()), b"\0"].concat())),
    )?;
    failpoint::reach("together.decided")?;
    // Once files change, each repository must know the decision by itself, even if the first is out of reach.
    for part in parts {
        let mut intent = part.intent.clone();
        intent.decision = None;
        intent.write(&part.path())?;
        failpoint::reach("together.told")?;
    }
    all.into_iter().try_for_each(Steps::finish).map(|()| MoveOutcome::Done)
}

/// Swaps the ref of an undecided move back, and tells whether the move stands. The caller holds the branch's lock.
pub(super) fn stands(project: &Project, lock: &Lock, intent: &Intent, tree: Option<&Worktree>) -> Result<bool> {
    let Move { branch, old, new, .. } = &intent.planned;
    if intent.decision.as_ref().is_none_or(|decision| decision.exists()) {
        return Ok(true);
    }
    // With this message in the reflog, the commits count as unlanded again.
    project.repo.swap_branch(
        lock,
        tree.unwrap_or(&project.shared),
        branch,
        Expect::At(*new),
        Some(*old),
        UNDO_MESSAGE,
    )?;
    let stands = intent.has_swapped(project)?;
    if stands {
        let others = text::some_of(intent.together_with.iter().map(|root| root.display()));
        notice::warn(format!(
            "{branch} has moved on, so an interrupted promote stays there, though not in {others}; promote again"
        ));
    }
    Ok(stands)
}

/// Removes those of a repository's decisions on which no intent depends any more.
pub(super) fn remove_old_decisions(intents: &[PathBuf]) -> Result<()> {
    for decision in intents.iter().filter(|path| files::name_of(path).starts_with(DECISION)) {
        let listed = files::read(decision)?.unwrap_or_default();
        let mut paths = listed.split(|byte| *byte == 0).filter(|path| !path.is_empty()).map(os::path_from_bytes);
        // A repository that is out of reach may still need it.
        if paths.all(|path| path.parent().is_some_and(Path::is_dir) && !path.exists()) {
            files::remove(decision)?;
        }
    }
    Ok(())
}
