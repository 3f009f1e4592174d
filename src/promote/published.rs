//! Keeps the remote's commits as they are, where a tab built on them before the target had them.

use super::replay::{self, Replayed};
use crate::git::Oid;
use crate::project::Project;
use crate::tab::{Base, Tab};
use crate::util::error::Result;
use crate::util::{notice, text};

/// What becomes of a merge among the tab's own commits.
#[derive(PartialEq, Eq)]
pub(super) enum Merges {
    /// It lands through a merge, which keeps every commit as it is.
    Kept,
    Squashed,
}

/// Returns `onto` with those commits in its history, and takes them out of the tab's own.
pub(super) fn take_in(project: &Project, tab: Option<&Tab>, base: &mut Base, onto: Oid, merges: Merges) -> Result<Oid> {
    let objects = &project.repo.objects;
    let branch = project.target_branch()?;
    let is_stacked = tab.is_some_and(|tab| tab.parent.is_some());
    let Some(upstream) = project.upstream(&branch).ok().filter(|_| !base.own.is_empty() && !is_stacked) else {
        return Ok(onto);
    };
    let Some(theirs) = project.repo.read_ref(&upstream.tracking_ref())? else { return Ok(onto) };
    // As is usual, the remote is at a commit that the target has had. That spares a walk down to it.
    if base.former_tips.contains(&theirs) && !base.own.contains(&theirs) {
        return Ok(onto);
    }
    let Some(published) = objects.merge_base(base.head, theirs)?.filter(|id| base.own.contains(id)) else {
        return Ok(onto);
    };
    let is_merge = |id: &Oid| objects.commit(*id).is_ok_and(|commit| commit.parents.len() > 1);
    if merges == Merges::Kept
        && objects.range(base.head, &[&base.settled[..], &[published]].concat())?.iter().any(is_merge)
    {
        return Ok(onto);
    }
    let (wanted, coming) = (objects.range(published, &base.settled)?, objects.range(published, &[onto])?);
    if coming.iter().any(|id| !wanted.contains(id)) {
        // It would bring back what was taken off the target. So only what the tab made lands, pushed or not.
        let made = tab.map(|tab| tab.made_commits(project)).transpose()?.unwrap_or_default();
        return base.settle(project, base.first_without(project, wanted, &made)?).map(|()| onto);
    }
    base.settle(project, [published])?;
    if coming.is_empty() {
        return Ok(onto);
    }
    if objects.is_ancestor(onto, published)? {
        return Ok(published);
    }
    match replay::merge(project, published, onto, &upstream.to_string())? {
        Replayed::Clean(merged, resolved) => {
            resolved.iter().for_each(|resolution| notice::progress(format!("from {upstream}: {resolution}")));
            Ok(merged)
        }
        Replayed::Conflict(paths) => {
            let branch = text::quote(branch.as_str());
            let hint = format!("run `git merge {branch}`, resolve the conflicts, commit, and promote without --squash");
            Err(super::conflict(project, &paths, &hint))
        }
    }
}
