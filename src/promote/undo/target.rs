//! Undoes a move of the target. It moves back while nobody else has its commits, and otherwise a new commit
//! lands through the queue, so nothing that came later is taken away.

use std::collections::BTreeSet;

use super::UndoReport;
use crate::git::{self, Branch, Entry, Head, Oid, OnRemote, RepoPath, Worktree};
use crate::merge::{self, Conflicts};
use crate::operation::{self, BranchMove};
use crate::project::{Project, Target};
use crate::promote::landing::{self, Move, MoveOutcome};
use crate::promote::queue::Ticket;
use crate::promote::receipt::{Purpose, Receipt};
use crate::promote::replay::{self, Replayed};
use crate::promote::{Offer, batch, conflict, counter, is_check_worktree};
use crate::store::LockName;
use crate::store::name::TabId;
use crate::tab::{self, Tab};
use crate::util::error::{Error, Kind, Result};
use crate::util::text;

const BY_HAND: &str = "nothing was changed; undo the later work first, or `git revert` this in a tab and resolve that";

/// A move of the target from one commit to another, which is to be undone.
pub struct Reverting<'a> {
    pub from: Oid,
    pub to: Oid,
    /// The tab whose reserved paths the undo may change.
    pub tab: Option<&'a TabId>,
    pub moved_by: MovedBy<'a>,
}

/// Says what moved the target, which decides whether it may simply move back.
pub enum MovedBy<'a> {
    /// A promote brought new commits. This worktree and these branches may hold them without that being someone
    /// else's use of them.
    Promote { own_tree: Option<&'a Worktree>, own_branches: Vec<Branch> },
    /// A command such as `git pull` or `git merge` took in commits, which stay on the refs that they came from.
    Command,
}

/// How the target moves in an undo. It stays where it is if the changes are gone already.
#[derive(Clone, Copy)]
pub struct Reverted {
    pub before: Oid,
    pub after: Oid,
    /// Whether it goes back to its old commit, and gains no new one.
    pub is_reset: bool,
}

/// Returns the project with the branch that a promote landed on as its target. It fails if these commits are gone.
pub fn on_branch(project: &Project, branch: &Branch, commits: [Oid; 2]) -> Result<Project> {
    require_commits(project, commits)?;
    tab::stack::require_no_tabs_branch(project, branch).map_err(|error| error.hint("use `git revert` in that tab"))?;
    Ok(project.with_target(Target::local(branch.clone())))
}

/// Fails unless the repository still has these commits.
pub fn require_commits(project: &Project, commits: impl IntoIterator<Item = Oid>) -> Result<()> {
    commits.into_iter().find(|id| !project.repo.objects.has(*id)).map_or(Ok(()), |gone| {
        Err(Error::new(Kind::NotFound, format!("commit {} is gone, as `git gc` has pruned it", gone.short()))
            .hint("`tabs snapshot list --all` shows the snapshots that may still hold its files"))
    })
}

impl Reverting<'_> {
    /// Works out the move, and changes no ref.
    pub fn plan(&self, project: &Project) -> Result<Reverted> {
        let objects = &project.repo.objects;
        let before = project.target_tip()?;
        if before == self.from || before == self.to && !self.is_in_use(project)? {
            return Ok(Reverted { before, after: self.from, is_reset: true });
        }
        // Commits that the move dropped come back as they were, and not as the revert of a reset.
        let replayed = match objects.is_ancestor(self.to, self.from)? {
            true => replay::reapply(project, self.to, self.from, before)?,
            false if matches!(self.moved_by, MovedBy::Command) && self.on_remote(project)? == OnRemote::Fetched => {
                return Err(Error::refused("it took in commits from a remote, and other work has landed on top of them")
                    .hint("nothing was changed, as a revert would delete their work for everyone; to do that all the same, `git revert` them in a tab"));
            }
            false => revert_on(project, [self.from, self.to], before)?,
        };
        match replayed {
            Replayed::Clean(after, _) => Ok(Reverted { before, after, is_reset: false }),
            Replayed::Conflict(paths) => Err(later_work_conflicts(project, &paths)),
        }
    }

    /// Moves the branch with its files, in its turn in the queue. The branch may have moved on since `planned`.
    pub fn carry_out(&self, project: &Project, mut planned: Reverted) -> Result<Reverted> {
        if planned.is_reset {
            let ticket = Ticket::draw(project, None, None)?;
            ticket.wait()?;
            planned = self.reset(project)?;
        }
        if planned.is_reset || planned.before == planned.after {
            return Ok(planned);
        }
        let receipt =
            Receipt { tab: self.tab.cloned(), purpose: Purpose::Undo { onto: planned.before }, ..Receipt::default() };
        let landed = batch::land(project, Offer::new(planned.after, receipt), false)
            .map_err(|error| if error.kind == Kind::Conflict { error.hint(BY_HAND) } else { error })?;
        let [before, after] = landed.span.unwrap_or([planned.before, landed.commit]);
        Ok(Reverted { before, after, is_reset: false })
    }

    /// Resets the branch at the head of the queue, unless the plan turns out to be a new commit by now.
    fn reset(&self, project: &Project) -> Result<Reverted> {
        let branch = project.target_branch()?;
        landing::settle(project, &branch)?;
        loop {
            let planned = self.plan(project)?;
            let Reverted { before: old, after: new, is_reset: true } = planned else { return Ok(planned) };
            let tab = self.tab.map(|id| Tab::find(project, id)).transpose()?.flatten();
            batch::require_own_paths(project, tab.as_ref(), &project.repo.objects.changed_paths(old, new)?)?;
            let why = tab::UNDO_MESSAGE.to_owned();
            if landing::advance(project, Move { branch: branch.clone(), old, new, why, answers: Vec::new() })?
                == MoveOutcome::Done
            {
                return Ok(planned);
            }
        }
    }

    /// Lists the commits that a reset would drop and that build on no other of those.
    fn oldest_dropped(&self, project: &Project) -> Result<Vec<Oid>> {
        let objects = &project.repo.objects;
        let dropped: BTreeSet<Oid> = objects.range(self.to, &[self.from])?.into_iter().collect();
        let mut oldest = Vec::new();
        for id in &dropped {
            oldest.extend(objects.commit(*id)?.parents.iter().all(|parent| !dropped.contains(parent)).then_some(*id));
        }
        Ok(oldest)
    }

    fn on_remote(&self, project: &Project) -> Result<OnRemote> {
        project.repo.on_remote(&self.oldest_dropped(project)?)
    }

    /// Tells whether a reset would take commits away that someone else has got from the target.
    fn is_in_use(&self, project: &Project) -> Result<bool> {
        let MovedBy::Promote { own_tree, own_branches } = &self.moved_by else {
            return Ok(self.on_remote(project)? == OnRemote::Pushed);
        };
        // A revert keeps the counter as it is.
        if counter::would_go_down(project, self.to, self.from)? {
            return Ok(true);
        }
        let repo = &project.repo;
        let (dropped, oldest) = (repo.objects.range(self.to, &[self.from])?, self.oldest_dropped(project)?);
        if oldest.is_empty() {
            return Ok(false);
        }
        let own: Vec<String> = own_branches.iter().chain([&project.target_branch()?]).map(Branch::full).collect();
        let mut tips = Vec::new();
        for tree in repo.linked_worktrees()?.iter().chain([&project.shared]) {
            if let (Ok(Head::Detached(id)), false) =
                (repo.head(tree), Some(tree) == *own_tree || is_check_worktree(tree))
            {
                tips.push(id);
            }
        }
        // A push that is under way has moved no ref yet, and one from a single-branch clone may never move any.
        let is_pushing = project.try_lock(LockName::Upstream(project.target_key()?))?.is_none();
        let pushes = operation::all(project)?.into_iter().filter(|operation| operation.kind == "push");
        let branch = project.target_branch()?;
        let pushed = pushes.flat_map(|push| push.refs).filter(|pushed| pushed.branch == branch);
        tips.extend(pushed.filter_map(|pushed| pushed.after).rev().take(1));
        tips.retain(|id| repo.objects.has(*id));
        Ok(is_pushing
            || repo.objects.range(self.to, &[&tips[..], &[self.from]].concat())?.len() < dropped.len()
            || repo.refs_containing(&oldest)?.iter().any(|name| !own.contains(name)))
    }
}

/// Writes a commit on `onto` that takes the changes between two commits out, or returns `onto` if they are not there.
pub(super) fn revert_on(project: &Project, [from, to]: [Oid; 2], onto: Oid) -> Result<Replayed> {
    let objects = &project.repo.objects;
    let ours = objects.tree_of(onto)?;
    let merged = replay::merge_trees(project, objects.tree_of(to)?, ours, objects.tree_of(from)?)?;
    if !merged.conflicts.is_empty() {
        return Ok(Replayed::Conflict(merged.conflicts));
    }
    let kept = kept_by_union(project, [from, to], ours)?;
    if !kept.is_empty() {
        return Ok(Replayed::Conflict(kept.into()));
    }
    if merged.tree == ours {
        return Ok(Replayed::unchanged(onto));
    }
    let commits = objects.range(to, &[from])?;
    let more = if commits.len() > 1 {
        format!(" and {} before it", text::count(commits.len() - 1, "commit"))
    } else {
        String::new()
    };
    let body: String = commits.iter().map(|id| format!("This reverts commit {id}.\n")).collect();
    let message = format!("Revert \"{}\"{more}\n\n{body}", objects.commit(to)?.subject());
    Ok(Replayed::Clean(project.repo.write_commit(merged.tree, &[onto], message.as_bytes(), None)?, merged.resolved))
}

/// Lists the files in which `merge=union` would hide a conflict by keeping lines that are to go,
/// as the changes between two commits are taken out of the tree `ours`.
pub fn kept_by_union(project: &Project, [from, to]: [Oid; 2], ours: Oid) -> Result<Vec<RepoPath>> {
    let objects = &project.repo.objects;
    let mut changes = objects.diff(objects.tree_of(from)?, objects.tree_of(to)?)?;
    changes.retain(|change| objects.entry(ours, &change.path).is_ok_and(|now| now != change.new));
    changes.retain(|change| merge::File::in_tree(project, &change.path).method.is_none());
    let drivers = project.shared.attributes(changes.iter().map(|change| &change.path), "merge")?;
    let content =
        |entry: Option<Entry>| entry.filter(|it| it.mode.is_regular()).map(|it| objects.blob(it.id)).transpose();
    let mut kept = Vec::new();
    for (change, _) in changes.into_iter().zip(drivers).filter(|(_, driver)| driver == "union") {
        let now = content(objects.entry(ours, &change.path)?)?;
        kept.extend(
            git::merge_versions(&content(change.new)?, now, content(change.old)?).is_none().then_some(change.path),
        );
    }
    Ok(kept)
}

/// Makes the error for a revert that conflicts.
pub(super) fn later_work_conflicts(project: &Project, conflicts: &Conflicts) -> Error {
    Error {
        message: format!("work that landed later conflicts in {}", text::some_of(&conflicts.paths)),
        ..conflict(project, conflicts, BY_HAND)
    }
}

impl Reverted {
    /// Describes the move for people.
    pub fn report(&self, project: &Project) -> Result<UndoReport> {
        let branch = project.target_branch()?;
        let action = match self.is_reset {
            _ if self.before == self.after => None,
            true => Some(format!("move {branch} back to {}", self.after.short())),
            false => {
                let commits = text::count(project.repo.objects.range(self.after, &[self.before])?.len(), "new commit");
                Some(format!("land {commits} on {branch} to take it back, as the branch cannot move back"))
            }
        };
        Ok(UndoReport {
            actions: action.into_iter().collect(),
            paths: project.repo.objects.changed_paths(self.before, self.after)?,
        })
    }

    /// Describes the move of the target, for the operation log.
    pub(super) fn branch_move(&self, project: &Project) -> Result<BranchMove> {
        Ok(BranchMove { branch: project.target_branch()?, before: Some(self.before), after: Some(self.after) })
    }
}
