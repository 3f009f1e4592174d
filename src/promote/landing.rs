//! Moves a branch together with the files where it is checked out, surviving a kill at any point.
//!
//! The intent is written first, and the swap of the ref decides: before it, recovery undoes; after
//! it, recovery finishes. `index.lock` is held from the overlap check until the index is in place,
//! because a commit made in between would undo the landing.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::checkout;
use super::receipt::{Answer, deliver};
use crate::error::{AtPath, Error, Result};
use crate::git::{Branch, Expect, Head, Oid, RepoPath, Switch, Worktree};
use crate::os::{Lock, ProcessId};
use crate::project::Project;
use crate::store::{self, Versioned};
use crate::{events, failpoint, files, notice, text};

/// How long another git command's `index.lock` is waited for.
pub(super) const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Serialize, Deserialize)]
pub(super) struct Move {
    pub branch: Branch,
    pub old: Oid,
    pub new: Oid,
    /// For the reflog.
    pub why: String,
    pub answers: Vec<Answer>,
}

#[derive(Serialize, Deserialize)]
struct Intent {
    writer: Option<ProcessId>,
    /// The content of our `index.lock`, which proves it ours.
    mark: String,
    /// The top of the working tree that has the branch checked out.
    checkout: Option<PathBuf>,
    #[serde(rename = "move")]
    planned: Move,
}

impl Versioned for Intent {}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Outcome {
    Done,
    /// The branch was no longer at `old`, and nothing changed.
    Overtaken,
}

fn key(project: &Project, branch: &Branch) -> Result<String> {
    Ok(format!("move-{}", project.repo.objects.hash(branch.as_str().as_bytes())?.short()))
}

fn intent_path(project: &Project, key: &str) -> PathBuf {
    project.state("intents").join(key)
}

/// Whether the branch has been moved and its files may not have been.
pub fn is_half_done(project: &Project, branch: &Branch) -> Result<bool> {
    let intent: Option<Intent> = store::read_file(&intent_path(project, &key(project, branch)?))?;
    intent.map_or(Ok(false), |intent| intent.has_swapped(project))
}

/// Fails with the overlapping `paths` where uncommitted work is in the way.
pub(super) fn advance(project: &Project, planned: Move) -> Result<Outcome> {
    let key: String = key(project, &planned.branch)?;
    let (lock, path): (Lock, PathBuf) = (project.lock(&key)?, intent_path(project, &key));
    recover(project, &lock, &path)?;
    if planned.old == planned.new {
        return deliver(project, &planned.branch, &planned.answers).map(|()| Outcome::Done);
    }
    let tree: Option<Worktree> = project.repo.checkout_of(&project.shared, &planned.branch)?;
    if planned.branch == project.shared_branch()? {
        // A rebase detaches HEAD, and will move the branch when it ends.
        super::require_at_rest(&project.shared)?;
    }
    let intent: Intent = Intent {
        writer: ProcessId::own(),
        mark: format!("held by tabs ({}); any tabs command clears this if it died\n", text::nonce()),
        checkout: tree.as_ref().map(|tree| tree.root.clone()),
        planned,
    };
    store::write_file(&path, &intent)?;
    let outcome: Result<Outcome> = carry_out(project, &lock, &intent, tree.as_ref());
    if outcome.is_err() && intent.has_swapped(project)? {
        let landed: String = format!(
            "{} is at {} now, but its files are not all in place",
            intent.planned.branch,
            intent.planned.new.short()
        );
        return outcome.map_err(|error| {
            Error::new(error.kind, format!("{landed}: {error}"))
                .hint("mend the cause; the next tabs command finishes it")
        });
    }
    intent.close(&path, tree.as_ref())?;
    project.repo.release_noted(lock)?;
    outcome
}

fn carry_out(project: &Project, lock: &Lock, intent: &Intent, tree: Option<&Worktree>) -> Result<Outcome> {
    let (repo, planned) = (&project.repo, &intent.planned);
    failpoint::reach("land.intended")?;
    let mut switch: Option<Switch> = None;
    if let Some(tree) = tree {
        intent.lock_index(tree)?;
        failpoint::reach("land.locked")?;
        if repo.head(tree)? != Head::On(planned.branch.clone())
            || repo.read_ref(&planned.branch.full())? != Some(planned.old)
        {
            return Ok(Outcome::Overtaken);
        }
        super::require_at_rest(tree)?;
        let prepared: Result<Switch> = checkout::prepare(project, tree, lock, planned.old, planned.new);
        let prepared: Switch = prepared.map_err(|error| unresolved_in(tree).unwrap_or(error))?;
        let overlaps: &BTreeSet<RepoPath> = &switch.insert(prepared).overlaps;
        if !overlaps.is_empty() {
            return Err(Error::refused(format!(
                "uncommitted work in {} is in the way: {}",
                tree.root.display(),
                text::some_of(overlaps)
            ))
            .hint("whoever made those changes must commit them or move them away; then try again")
            .fact("paths", overlaps));
        }
    }
    failpoint::reach("land.prepared")?;
    let (from, old): (&Worktree, Expect) = (tree.unwrap_or(&project.shared), Expect::At(planned.old));
    // A git that is killed just after moving the ref reports failure, so the ref has the last word.
    if !repo.swap_branch(lock, from, &planned.branch, old, Some(planned.new), &planned.why)?
        && !intent.has_swapped(project)?
    {
        return Ok(Outcome::Overtaken);
    }
    failpoint::reach("land.swapped")?;
    switch.map_or(Ok(()), |switch| checkout::apply(project, switch))?;
    tree.filter(|tree| **tree == project.shared).map_or(Ok(()), super::stale_commit::outwait)?;
    failpoint::reach("land.applied")?;
    deliver(project, &planned.branch, &planned.answers)?;
    failpoint::reach("land.delivered").map(|()| Outcome::Done)
}

/// Git updates no index that holds a conflict, such as `stash pop` leaves with no merge under way.
fn unresolved_in(tree: &Worktree) -> Option<Error> {
    let paths: String = text::some_of(tree.unmerged().ok()?);
    (!paths.is_empty()).then(|| {
        Error::refused(format!("{} has unresolved conflicts: {paths}", tree.root.display()))
            .hint("resolve them there and `git add` the files; then try again")
    })
}

/// Keeps the branch and its files as they are, between two landings.
pub(super) fn lock_branch(project: &Project, branch: &Branch) -> Result<Lock> {
    project.lock(&key(project, branch)?)
}

/// Finishes or undoes every move whose process has died.
pub fn settle_abandoned(project: &Project) -> Result<()> {
    for path in files::list(&project.state("intents"))? {
        let key: String = files::name_of(&path);
        let Some(intent) = key.starts_with("move-").then(|| store::read_file::<Intent>(&path)).transpose()?.flatten()
        else {
            continue;
        };
        // A dead writer's git command may hold the lock a moment longer.
        let died: bool = intent.writer.is_some_and(|writer| writer.liveness().is_dead());
        let lock: Option<Lock> =
            if died { Some(project.lock(&key)?) } else { Lock::try_take(&project.lock_path(&key))? };
        if let Some(lock) = lock {
            recover(project, &lock, &path)?;
            project.repo.release_noted(lock)?;
        }
    }
    // An empty ref lock outlasts its recovery while any git runs, so its note gets another look.
    for path in project.lock_path("move-").parent().map_or(Ok(Vec::new()), files::list)? {
        // A caller that cannot write here could not clear the ref lock either.
        if files::name_of(&path).starts_with("move-")
            && let Ok(Some(lock)) = Lock::try_take(&path)
        {
            project.repo.release_noted(lock)?;
        }
    }
    Ok(())
}

pub(super) fn settle(project: &Project, branch: &Branch) -> Result<()> {
    let key: String = key(project, branch)?;
    let path: PathBuf = intent_path(project, &key);
    if path.exists() { recover(project, &project.lock(&key)?, &path) } else { Ok(()) }
}

fn recover(project: &Project, lock: &Lock, path: &Path) -> Result<()> {
    let Some(intent) = store::read_file::<Intent>(path)? else { return Ok(()) };
    let (repo, planned) = (&project.repo, &intent.planned);
    repo.clear_abandoned_locks(lock)?;
    let tree: Option<Worktree> = intent.checkout.as_deref().and_then(Worktree::at);
    let swapped: bool = intent.has_swapped(project)?;
    if swapped {
        if let Some(tree) = &tree
            && repo.head(tree)? == Head::On(planned.branch.clone())
            && repo.head_commit(tree)? == Some(planned.new)
        {
            intent.lock_index(tree)?;
            checkout::apply(project, checkout::prepare(project, tree, lock, planned.old, planned.new)?)?;
            super::stale_commit::outwait(tree)?;
        }
        deliver(project, &planned.branch, &planned.answers)?;
    }
    let what: String =
        format!("{} an interrupted update of {}", if swapped { "finished" } else { "undid" }, planned.branch);
    events::record(project, None, "recovery", &what);
    notice::progress(what);
    intent.close(path, tree.as_ref())
}

impl Intent {
    fn has_swapped(&self, project: &Project) -> Result<bool> {
        let Move { branch, old, new, .. } = &self.planned;
        match project.repo.read_ref(&branch.full())? {
            Some(now) if now != *old => project.repo.objects.is_ancestor(*new, now),
            _ => Ok(false),
        }
    }

    fn holds(&self, index_lock: &Path) -> Result<bool> {
        Ok(files::stat(index_lock)?.is_some_and(|found| found.len() == self.mark.len() as u64)
            && files::read(index_lock)?.as_deref() == Some(self.mark.as_bytes()))
    }

    /// The lock appears with its content in one step, so there is never an empty one to doubt.
    fn lock_index(&self, tree: &Worktree) -> Result<()> {
        let path: PathBuf = tree.git_dir.join("index.lock");
        let deadline: Instant = Instant::now() + PATIENCE;
        while !self.holds(&path)? {
            match files::stage(&path, self.mark.as_bytes(), false)?.into_temp_path().persist_noclobber(&path) {
                Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists && Instant::now() > deadline => {
                    return Err(Error::refused(format!("another git command holds {}", path.display()))
                        .hint("try again when it has finished; if none is running, remove that file"));
                }
                Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => {
                    std::thread::sleep(Duration::from_millis(5))
                }
                other => other.at("create", &path)?,
            }
        }
        Ok(())
    }

    fn close(&self, path: &Path, tree: Option<&Worktree>) -> Result<()> {
        if let Some(tree) = tree {
            let index_lock: PathBuf = tree.git_dir.join("index.lock");
            if self.holds(&index_lock)? {
                tree.discard_switch()?;
                files::remove(&index_lock)?;
            }
        }
        files::remove(path)
    }
}
