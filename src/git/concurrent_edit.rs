//! Merges a change into a file that was edited while the change landed, as editors take no lock.
//!
//! Left as it is, such a file would undo the change with its next commit. The merge works on the
//! file's own bytes, so every byte of the edit stays, even one that a clean filter would strip.

use std::path::Path;

use gix::bstr::ByteSlice;

use super::overwrite_check::{FoundFile, OverwriteCheck};
use super::staging::IndexInfo;
use super::union::without_removed_lines;
use super::{Change, Entry, Git, Mode, Objects, Repo, Worktree, replace_file};
use crate::os::{Stamp, failpoint, files};
use crate::util::error::Result;
use crate::util::{notice, text};

/// Conflict markers give the three sides these names.
const LABELS: [&str; 3] = ["landed", "before", "uncommitted"];

/// This is a change that could not be merged, with the edited version if there is one.
pub(super) struct Conflict(Change, Option<Entry>);

enum Attempt {
    Merged,
    Conflict(Option<Entry>),
    EditedAgain,
}

/// Merges each change into its edited file, and returns those that conflict. It may fill the folder `scratch`. Running
/// it again after a crash changes nothing more.
pub(super) fn merge(repo: &Repo, tree: &Worktree, changes: Vec<Change>, scratch: &Path) -> Result<Vec<Conflict>> {
    const ATTEMPTS: usize = 5;
    let (mut merged, mut conflicts): (Vec<Change>, Vec<Conflict>) = Default::default();
    for change in changes {
        let mut attempts = (0..ATTEMPTS).map(|_| attempt(repo, tree, &change, scratch));
        match attempts.find(|attempt| !matches!(attempt, Ok(Attempt::EditedAgain))).transpose()? {
            Some(Attempt::Merged) => merged.push(change),
            Some(Attempt::Conflict(edit)) => conflicts.push(Conflict(change, edit)),
            _ => conflicts.push(Conflict(change, None)),
        }
    }
    let root = tree.root.display();
    if !merged.is_empty() {
        let paths = text::some_of(merged.iter().map(|change| &change.path));
        notice::warn(format!("edited in {root} during the landing, and merged with what landed: {paths}"));
    }
    if !conflicts.is_empty() {
        let paths = text::some_of(conflicts.iter().map(|conflict| &conflict.0.path));
        notice::warn(format!(
            "edited in {root} during the landing, in conflict with what landed: {paths}; resolve that and `git add` the files"
        ));
    }
    Ok(conflicts)
}

fn attempt(repo: &Repo, tree: &Worktree, change: &Change, scratch: &Path) -> Result<Attempt> {
    let (path, file) = (&change.path, change.path.on_disk(&tree.root));
    let blocked = path.non_dir_ancestor(&tree.root)?.is_some();
    let before = if blocked { None } else { files::stat(&file)? };
    let mode = before.as_ref().and_then(Mode::of);
    if blocked || mode == Some(Mode::Folder) {
        return Ok(if change.new.is_none() { Attempt::Merged } else { Attempt::Conflict(None) });
    }
    let write_if_unchanged = |write: &dyn Fn() -> Result<bool>, outcome: Attempt| {
        failpoint::reach("switch.merged")?;
        let same = files::stamp(&file)? == before.as_ref().map(Stamp::of);
        Ok(if same && write()? { outcome } else { Attempt::EditedAgain })
    };
    match (OverwriteCheck::new(repo, tree).classify(change, before.as_ref())?, change.new) {
        (FoundFile::New, _) | (FoundFile::Nothing, None) => return Ok(Attempt::Merged),
        (FoundFile::Old, None) => {
            files::make_folder(scratch)?;
            let remove = || {
                before
                    .as_ref()
                    .map_or(Ok(true), |seen| replace_file::remove_if_unchanged(&file, &scratch.join("removed"), seen))
            };
            return write_if_unchanged(&remove, Attempt::Merged);
        }
        (FoundFile::Nothing | FoundFile::Old, Some(new)) if new.mode != Mode::Submodule => {
            let content = repo.checked_out(tree, path, new)?;
            return write_if_unchanged(
                &|| replace_file::rewrite(&file, new.mode, true, &content, before.as_ref()),
                Attempt::Merged,
            );
        }
        _ => {}
    }
    let edit = repo.entry_for(tree, &file, path, change.old)?;
    let is_text = |entry: &Entry| entry.mode.is_regular();
    let (Some(new), Some(_)) = (change.new.filter(is_text), edit.filter(is_text)) else {
        return Ok(Attempt::Conflict(edit));
    };
    let edited = Objects::raw_content(&file, Mode::File)?;
    if edited.contains_str(format!("<<<<<<< {}", LABELS[0])) {
        return Ok(Attempt::Conflict(edit));
    }
    let base = change.old.filter(is_text).map_or(Ok(Vec::new()), |old| tree.smudged(old.id, path))?;
    let union = (tree.attribute(path, "merge")? == "union").then_some("--union");
    let texts = [tree.smudged(new.id, path)?, base, edited];
    for (label, content) in LABELS.iter().zip(union.and_then(|_| without_removed_lines(&texts)).unwrap_or(texts)) {
        files::write(&scratch.join(label), content)?;
    }
    let output = Git::at(scratch).args(["merge-file", "-p"]).args(union).args(LABELS).output()?;
    // The status counts conflicts. It is negative for a binary file.
    let outcome = match output.status.code() {
        Some(0) => Attempt::Merged,
        Some(1..=127) => Attempt::Conflict(edit),
        _ => return Ok(Attempt::Conflict(edit)),
    };
    let mode_changes = change.old.is_some_and(|old| old.mode != new.mode);
    write_if_unchanged(
        &|| replace_file::rewrite(&file, new.mode, mode_changes, &output.stdout, before.as_ref()),
        outcome,
    )
}

/// Marks the paths as unmerged in the index that `git` uses, so that git refuses a commit until they are resolved.
pub(super) fn mark(objects: &Objects, git: Git, conflicts: &[Conflict]) -> Result<()> {
    let mut info = IndexInfo::default();
    for Conflict(Change { path, old, new }, edit) in conflicts {
        info.remove(path, objects.null_id());
        for (stage, side) in (1..).zip([old, new, edit]) {
            side.iter().for_each(|entry| info.set(path, *entry, stage));
        }
    }
    info.apply(git)
}
