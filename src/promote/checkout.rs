//! The working tree's part in a landing: a [`TwoWayCheckout`], and what must happen before and after one.

use super::post_merge;
use crate::git::{Oid, RepoPath, TwoWayCheckout, Worktree};
use crate::os::Lock;
use crate::project::Project;
use crate::snapshot::{self, Cause, Reach, Subject};
use crate::util::error::{Error, Kind, Result};
use crate::util::{notice, text};

/// A checkout would replace files that hold more than git stores, and they are too large for a snapshot.
#[derive(Debug, thiserror::Error)]
#[error("no snapshot can hold what a filter strips from {0}")]
pub struct Unsavable(String);

/// Prepares the checkout from `old` to `new`. Files that it would replace are saved first if a filter strips something
/// from them.
pub fn prepare<'a>(
    project: &'a Project,
    tree: &'a Worktree,
    lock: &'a Lock,
    old: Oid,
    new: Oid,
) -> Result<TwoWayCheckout<'a>> {
    let checkout = TwoWayCheckout::prepare(&project.repo, tree, lock, old, new)?;
    // With an overlap the landing is refused, unless the branch has moved already.
    if checkout.stripped.is_empty() || !checkout.overlaps.is_empty() && project.repo.head_commit(tree)? == Some(old) {
        return Ok(checkout);
    }
    let subject = Subject::tree(project, tree)?.including(checkout.stripped.clone());
    let saved = snapshot::save(project, &subject, Cause::Guard, Reach::Thorough, "before a landing")?.snapshot;
    let unsaved: Vec<&RepoPath> =
        saved.losses().map(|loss| &loss.path).filter(|path| checkout.stripped.contains(path)).collect();
    if !unsaved.is_empty() {
        return Err(Error::from_source(Kind::Refused, Unsavable(text::some_of(&unsaved)))
            .hint("move those files away, bring back their committed versions with `git checkout-index -u`, and try again")
            .fact("paths", unsaved));
    }
    notice::warn(format!(
        "this replaces what a filter strips from {}; snapshot {} has it",
        text::some_of(&checkout.stripped),
        saved.id
    ));
    Ok(checkout)
}

/// Updates the files and the index. Call it once the branch has moved.
pub fn apply(project: &Project, checkout: TwoWayCheckout) -> Result<()> {
    notice::or_warn("the post-merge hook will not run", post_merge::note_due(project, checkout.tree, checkout.old));
    let kept = checkout.apply()?;
    if !kept.is_empty() {
        notice::warn(format!("staged during the landing, so kept as they are: {}", text::some_of(kept)));
    }
    Ok(())
}
