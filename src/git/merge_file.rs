//! Merges one file's versions outside the repository, with no merge driver.

use std::process::Output;

use super::Git;

/// Merges three versions of a file, and returns `None` on a conflict. Each version, and the result, is the file's
/// content, or `None` where there is no file.
pub fn merge_versions(
    base: &Option<Vec<u8>>,
    ours: Option<Vec<u8>>,
    theirs: Option<Vec<u8>>,
) -> Option<Option<Vec<u8>>> {
    match (ours, theirs) {
        (ours, theirs) if theirs == *base || theirs == ours => Some(ours),
        (ours, theirs) if ours == *base => Some(theirs),
        (Some(ours), Some(theirs)) => merge_text(&[ours, base.clone().unwrap_or_default(), theirs], &[]).map(Some),
        _ => None,
    }
}

/// Has git merge our text, the base and their text. It returns `None` on a conflict, and where git cannot say.
pub(super) fn merge_text(texts: &[Vec<u8>; 3], flags: &[&str]) -> Option<Vec<u8>> {
    merge_file(texts.each_ref().map(Vec::as_slice), flags).filter(|output| output.status.success()).map(|it| it.stdout)
}

/// Marks the conflict between two versions of a text. Where git sees none, all that differs between them is marked.
pub fn with_conflict_markers([base, ours, theirs]: [&[u8]; 3]) -> Option<Vec<u8>> {
    // The status counts conflicts. It is negative for a binary file.
    let marked =
        |base: &[u8]| merge_file([ours, base, theirs], &[]).filter(|it| matches!(it.status.code(), Some(1..=127)));
    marked(base).or_else(|| marked(b"")).map(|output| output.stdout)
}

fn merge_file(texts: [&[u8]; 3], flags: &[&str]) -> Option<Output> {
    let folder = tempfile::tempdir().ok()?;
    let names = ["ours", "base", "theirs"];
    names.iter().zip(texts).try_for_each(|(name, content)| std::fs::write(folder.path().join(name), content)).ok()?;
    Git::at(folder.path()).args(["merge-file", "-p"]).args(flags).args(names).output().ok()
}
