//! Exchanges a tab's branch with its counterpart on the remote, and never drops someone else's commits from that.
//!
//! A lease alone would not do, since any fetch renews it. A push may replace only commits that the tab's branch has held,
//! and of those only the ones that the tab wrote, or of which it still has a copy or the changes.

use crate::forge::PullState;
use crate::git::{Branch, Commit, Expect, Oid, Upstream, Worktree};
use crate::merge::Conflicts;
use crate::operation::{BranchMove, Operation};
use crate::os::failpoint;
use crate::project::{Project, Target};
use crate::promote::exchange::Remote;
use crate::promote::follow::shift;
use crate::promote::replay::{self, Replayed};
use crate::tab::{self, Review, Tab};
use crate::util::error::{Error, Kind, Result};
use crate::util::{notice, text};

/// What the remote's branch has that the tab's has never had.
struct Unseen {
    commits: Vec<Commit>,
    /// The commit that they were made on.
    below: Option<Oid>,
}

impl Unseen {
    fn of(project: &Project, tab: &Tab, branch: &Branch, theirs: Oid) -> Result<Self> {
        let (repo, objects) = (&project.repo, &project.repo.objects);
        let mut had: Vec<Oid> = repo.branch_reflog(branch)?.into_iter().map(|entry| entry.to).collect();
        had.extend(repo.read_ref(&branch.full())?.into_iter().chain([project.target_tip()?]));
        had.extend(tab.review.as_ref().and_then(|review| review.seen));
        // What a merged pull request held is on the target.
        had.extend(tab.pull_request_if(PullState::Merged).map(|request| request.head));
        had.retain(|id| objects.has(*id));
        let commits = objects.commits_in(theirs, &had)?;
        let mut below = Some(theirs);
        while let Some(commit) = commits.iter().find(|commit| Some(commit.id) == below) {
            below = commit.parents.first().copied();
        }
        Ok(Self { commits, below })
    }

    /// Tells whether the remote's branch only has the same name, and none of the tab's work.
    fn is_unrelated(&self, project: &Project, review: &Review) -> Result<bool> {
        let is_on_target = |below: Oid| project.repo.objects.is_ancestor(below, project.target_tip()?);
        Ok(!review.has_pushed() && !self.commits.is_empty() && self.below.map_or(Ok(true), is_on_target)?)
    }
}

fn listed(commits: &[Commit]) -> String {
    let describe = |commit: &Commit| format!("{} ({})", commit.id.short(), text::one_line(&commit.subject()));
    text::some_of(commits.iter().map(describe))
}

/// Lists the commits of `old` that would be gone if `new` took its place, as neither that nor the target has a copy.
fn dropped(project: &Project, old: Oid, new: Oid) -> Result<Vec<Commit>> {
    let (objects, tip) = (&project.repo.objects, project.target_tip()?);
    let mut gone = objects.commits_in(old, &[new, tip])?;
    if !gone.is_empty() {
        let kept = [objects.commits_in(new, &[old])?, objects.commits_in(tip, &[old, new])?].concat();
        gone.retain(|commit| commit.parents.len() < 2 && !kept.iter().any(|copy| copy.is_copy_of(commit)));
    }
    Ok(gone)
}

/// Tells whether a commit makes the same changes as one of `originals`.
fn is_rebase_of_any(project: &Project, commit: &Commit, originals: &[Commit]) -> Result<bool> {
    originals.iter().try_fold(false, |found, original| Ok(found || replay::is_rebase_of(project, commit, original)?))
}

/// Tells whether a branch has had a commit, and since then has only been amended or rebased, and never moved back.
fn has_gone_on_from(project: &Project, branch: &Branch, commit: Oid) -> Result<bool> {
    let objects = &project.repo.objects;
    for entry in project.repo.branch_reflog(branch)?.into_iter().rev() {
        if objects.has(entry.to) && objects.is_ancestor(commit, entry.to)? {
            return Ok(true);
        }
        let is_forward = |start: &&str| entry.message.starts_with(*start);
        if !["commit", "rebase", "merge", "pull", "cherry-pick", "revert", "tabs: sync", "Branch: renamed"]
            .iter()
            .any(is_forward)
        {
            break;
        }
    }
    Ok(false)
}

/// Lists the commits of `theirs` that hold other people's work, which would be gone if `head` took its place.
fn others_at_stake(project: &Project, tab: &Tab, branch: &Branch, theirs: Oid, head: Oid) -> Result<Vec<Commit>> {
    let (objects, tip) = (&project.repo.objects, project.target_tip()?);
    let replaced = objects.commits_in(theirs, &[head, tip])?;
    if replaced.is_empty() || tab.pull_request_if(PullState::Merged).is_some_and(|request| request.head == theirs) {
        return Ok(Vec::new());
    }
    let mut ours = tab.written_commits(project)?;
    // A parent's commits were pushed along, and are its to amend or drop.
    if let Some(below) = tab.review.as_ref().and_then(|review| review.below).filter(|below| objects.has(*below)) {
        ours.extend(objects.commits_in(below, &[head, tip])?);
    }
    let without_copy = dropped(project, theirs, head)?;
    let versions = [ours.clone(), tab.resolved_commits(project)?].concat();
    let mut others = Vec::new();
    for commit in replaced {
        let is_at_stake = if commit.parents.len() > 1 {
            ours.iter().all(|own| own.id != commit.id) && replay::is_merge_with_changes(project, &commit)?
        } else if ours.iter().any(|own| own.is_copy_of(&commit)) {
            // Someone may have amended the tab's commit, which then still passes for a copy of it.
            !is_rebase_of_any(project, &commit, &versions)? && !has_gone_on_from(project, branch, commit.id)?
        } else {
            without_copy.iter().any(|gone| gone.id == commit.id)
        };
        others.extend(is_at_stake.then_some(commit));
    }
    // A squash keeps their changes, whether it was made here or by the merge.
    for keeper in [head, tip] {
        if let Some(fork) = objects.merge_base(theirs, keeper)?.filter(|_| !others.is_empty())
            && tab::has_changes(project, keeper, [fork, theirs])?
        {
            others.clear();
        }
    }
    Ok(others)
}

/// Fails unless `head` may replace the remote's branch, as last fetched. Returns the tab, whose branch may have got
/// another name on the remote, and that branch's tip.
pub(super) fn require_replaceable(
    project: &Project,
    tab: Tab,
    branch: &Branch,
    head: Oid,
) -> Result<(Tab, Option<Oid>)> {
    let Some(review @ Review { upstream, .. }) = &tab.review else { return Ok((tab, None)) };
    if review.read_only_ref.is_some() {
        return Err(Error::refused("this pull request comes from a fork or has ended, so tabs cannot push to it")
            .hint("to propose these commits anew, run `git branch NAME` and then `tabs enter --branch NAME`"));
    }
    let landed_on = [project.shared_branch()?, project.target_branch()?];
    if landed_on.iter().any(|branch| project.upstream(branch).is_ok_and(|it| it.branch == upstream.branch)) {
        return Err(Error::refused(format!("work lands on {upstream}, so a tab does not replace it")));
    }
    let Some(theirs) = project.repo.read_ref(&upstream.tracking_ref())? else { return Ok((tab, None)) };
    let unseen = Unseen::of(project, &tab, branch, theirs)?;
    if unseen.is_unrelated(project, review)? {
        if *branch != tab::default_branch(project, &tab.id)? {
            return Err(Error::refused(format!("{upstream} is someone else's work: {}", listed(&unseen.commits)))
                .hint("give this branch another name with `git branch -m NAME`, and promote again"));
        }
        // Every clone names its tabs alike.
        let free: Branch = format!("{branch}-{}", &text::nonce()[..6]).parse().map_err(Error::usage)?;
        notice::progress(format!("{upstream} is other work, so this goes to {free}"));
        return Ok((tab.edit_review(project, |review| review.upstream.branch = free.clone())?, None));
    }
    if !unseen.commits.is_empty() {
        return Err(Error::refused(format!("{upstream} has commits that this tab lacks: {}", listed(&unseen.commits)))
            .hint("take them in with `tabs sync`, and promote again"));
    }
    let others = others_at_stake(project, &tab, branch, theirs, head)?;
    if others.is_empty() {
        return Ok((tab, Some(theirs)));
    }
    let (written, ids) = (tab.written_commits(project)?, others.iter().rev().map(|commit| commit.id.short()));
    let is_whole = |it: &Commit| it.parents.len() < 2 && !written.iter().any(|own| own.is_copy_of(it));
    let line = match others.iter().all(is_whole) {
        true => format!("git cherry-pick {}", ids.collect::<Vec<String>>().join(" ")),
        false => text::shell_line(&["git", "merge", "--no-edit", &upstream.to_string()]),
    };
    Err(Error::refused(format!("this would drop someone else's commits from {upstream}: {}", listed(&others)))
        .hint(format!("put them back, and promote again: {line}")))
}

/// Pushes `head` in place of `theirs`, and returns the tab with that on record.
pub(super) fn push(project: &Project, tab: &Tab, tree: &Worktree, head: Oid, theirs: Option<Oid>) -> Result<Tab> {
    let Some(Review { upstream, .. }) = &tab.review else { return Ok(tab.clone()) };
    if theirs != Some(head) {
        failpoint::reach("review.checked")?;
        let remote = Remote::new(project, upstream);
        if let Err(rejection) = remote.push(&tree.root, Some(head), Some(Expect::from(theirs)))? {
            match remote.fetch() {
                // Only the answer was lost.
                Ok(now) if now == Some(head) => {}
                Ok(now) if now != theirs => {
                    return Err(Error::refused(format!("someone else has pushed to {upstream} just now"))
                        .hint("take their commits in with `tabs sync`, and promote again"));
                }
                _ => {
                    let hint = "fix what it names, then run `tabs promote --pr` again\nto push to a fork instead: git config remote.pushDefault REMOTE";
                    return Err(rejection.error.hint(hint));
                }
            }
        }
        failpoint::reach("review.pushed")?;
        let mut operation = Operation::new(Some(&tab.id), "push", format!("pushed {} to {upstream}", head.short()));
        operation.refs.push(BranchMove { branch: upstream.branch.clone(), before: theirs, after: Some(head) });
        operation.record(project);
    }
    let below = tab.fork_point(project, head, project.target_tip()?)?;
    tab.edit_review(project, |review| {
        (review.seen, review.below) = (Some(head), below);
        review.is_ours |= theirs.is_none();
    })
}

/// Puts what others have pushed to the tab's branch, as last fetched, into the local one. Returns whether that moved.
pub(in crate::promote) fn take_in(project: &Project, tab: &Tab, branch: &Branch) -> Result<bool> {
    let (repo, Some(review @ Review { upstream, .. })) = (&project.repo, &tab.review) else { return Ok(false) };
    let tips = repo.read_ref(&upstream.tracking_ref())?.zip(repo.read_ref(&branch.full())?);
    let Some((theirs, head)) = tips.filter(|_| tab.branch.as_ref() == Some(branch)) else { return Ok(false) };
    let unseen = Unseen::of(project, tab, branch, theirs)?;
    let is_new = !unseen.commits.is_empty() && !unseen.is_unrelated(project, review)?;
    let Some(below) = unseen.below.filter(|_| is_new) else { return Ok(false) };
    // Where they have rewritten the branch, their version stands for all that it had.
    let seen = review.seen.filter(|seen| repo.objects.has(*seen));
    let rewritten =
        seen.map_or(Ok(None), |seen| repo.objects.is_ancestor(seen, theirs).map(|is| (!is).then_some(seen)))?;
    let had = rewritten.unwrap_or(below);
    let joined = if repo.objects.is_ancestor(had, head)? {
        let written = tab.written_commits(project)?;
        let mut lost = dropped(project, had, theirs)?;
        lost.retain(|commit| written.iter().any(|own| own.is_copy_of(commit)));
        if !lost.is_empty() {
            return Err(by_hand(
                upstream,
                format!("someone has taken this tab's commits off {upstream}: {}", listed(&lost)),
            ));
        }
        match repo.objects.commits_in(head, &[had])?.iter().any(|commit| commit.parents.len() > 1) {
            true => {
                let on_branch = project.with_target(Target::local(branch.clone()));
                replay::merge(&on_branch, theirs, head, &upstream.to_string())?
            }
            false => replay::reapply(project, had, head, theirs)?,
        }
    } else if rewritten.is_none() {
        replay::reapply(project, below, theirs, head)?
    } else {
        // A forge's button that rebases the branch changes none of its work.
        let before = repo.objects.commits_in(had, &[theirs])?;
        let mut is_same = dropped(project, had, theirs)?.is_empty();
        for commit in &unseen.commits {
            is_same = is_same && is_rebase_of_any(project, commit, &before)?;
        }
        if !is_same {
            return Err(by_hand(upstream, format!("{upstream} and this tab's branch have both been rewritten")));
        }
        return tab.edit_review(project, |review| review.seen = Some(theirs)).map(|_| false);
    };
    let new = match joined {
        Replayed::Clean(new, resolved) => {
            resolved.iter().for_each(|resolution| notice::progress(format!("from {upstream}: {resolution}")));
            new
        }
        Replayed::Conflict(Conflicts { paths, .. }) => {
            let message = format!("what others pushed to {upstream} conflicts in {}", text::some_of(&paths));
            return Err(by_hand(upstream, message).fact("paths", paths));
        }
    };
    shift(project, branch.clone(), head, new, "tabs: sync")?;
    notice::progress(format!("took in from {upstream}: {}", listed(&unseen.commits)));
    tab.edit_review(project, |review| review.seen = Some(theirs)).map(|_| new != head)
}

fn by_hand(upstream: &Upstream, message: String) -> Error {
    let line = text::shell_line(&["git", "merge", &upstream.to_string()]);
    Error::new(Kind::Conflict, message).hint(format!("nothing was changed; to keep both sides, run: {line}"))
}
