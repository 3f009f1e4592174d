//! Makes the one new commit of a squash or of named paths.

use super::CommitMessage;
use super::check_worktree::CheckWorktree;
use super::published::{self, Merges};
use super::receipt::Receipt;
use crate::claim::step::verify;
use crate::git::{Author, Commit, Oid};
use crate::hooks;
use crate::merge::Resolution;
use crate::project::Project;
use crate::tab::{self, Base, Tab};
use crate::util::error::{Error, Result};
use crate::util::notice;

/// Makes one commit of the tab's own commits on the shared branch's tip. The first of them gives the author.
pub fn squash(
    project: &Project,
    tab: &Tab,
    base: &mut Base,
    message: &CommitMessage,
) -> Result<(Oid, Vec<Resolution>)> {
    let objects = &project.repo.objects;
    let head = base.head;
    let tip = published::take_in(project, Some(tab), base, base.settled[0], Merges::Squashed)?;
    let commits: Vec<Commit> = base.own.iter().rev().map(|id| objects.commit(*id)).collect::<Result<_>>()?;
    let Some(first) = commits.first() else { return Ok((head, Vec::new())) };
    let Some(merged) = super::replay::net_change(project, base, tip)? else { return Ok((head, Vec::new())) };
    if !merged.conflicts.is_empty() {
        let receipt = Receipt { source: Some(head), ..Receipt::default() };
        return Err(super::conflict(project, &merged.conflicts, receipt.way_out_of_conflict()));
    }
    super::require_newest(&merged.resolved)?;
    let mut others: Vec<String> = commits
        .iter()
        .map(|commit| commit.author.to_string())
        .filter(|name| *name != first.author.to_string())
        .collect();
    others.sort();
    others.dedup();
    let credits: String = others.iter().map(|name| format!("\nCo-authored-by: {name}")).collect();
    let message = CommitMessage { text: format!("{}\n{credits}", message.text.trim_end()), verify: message.verify };
    let squashed = commit(project, Some(tab), tip, merged.tree, &message, Some(&first.author))?;
    let originals: Vec<Oid> = base.own.iter().rev().copied().filter(|_| squashed != tip).collect();
    project.repo.copy_notes(&originals, squashed).map(|()| (squashed, merged.resolved))
}

/// Commits `tree` on `parent`, or returns `parent` if nothing differs.
pub fn commit(
    project: &Project,
    tab: Option<&Tab>,
    parent: Oid,
    tree: Oid,
    message: &CommitMessage,
    author: Option<&Author>,
) -> Result<Oid> {
    if tree == project.repo.objects.tree_of(parent)? {
        return Ok(parent);
    }
    let text: String = message
        .text
        .trim_start_matches('\u{feff}')
        .trim()
        .lines()
        .map(|line| format!("{}\n", line.trim_end()))
        .collect();
    let trailers = verify::trailers(project, text.lines().next().unwrap_or_default(), &[parent], None)?;
    let text = project.repo.with_trailers(text, &trailers)?;
    if !message.verify || !hooks::user_has_commit_hooks(project)? {
        return project.repo.write_commit(tree, &[parent], &text, author);
    }
    if hooks::are_off_in_this_shell(project)? {
        hooks::warn_of_skipped("the repository's commit hooks do not check this commit");
    }
    // Hooks look at HEAD, the index and the files, so they get a real commit in a real worktree.
    let worktree = CheckWorktree::ready(project, parent)?;
    worktree.scratch().stage_tree(tree)?;
    // The check worktree's folder does not tell the hooks whose commit this is.
    let variable = tab.map(|tab| (tab::VARIABLE, tab.id.as_str()));
    let commit = || worktree.scratch().commit(text, author, variable);
    let output = notice::while_waiting_for("`git commit` and the repository's hooks", commit)?;
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).trim().to_owned();
    if !output.status.success() {
        return Err(Error::refused(
            format!("`git commit` or one of the repository's hooks refused the commit\n{said}").trim_end(),
        )
        .hint("fix what it names and promote again; --no-verify skips the hooks"));
    }
    if !said.is_empty() {
        notice::progress(said);
    }
    Ok(project.repo.head_commit(&worktree.tree)?.unwrap_or(parent))
}
