//! Merges one file's versions outside the repository, with no merge driver.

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
    let folder = tempfile::tempdir().ok()?;
    let names = ["ours", "base", "theirs"];
    names.iter().zip(texts).try_for_each(|(name, content)| std::fs::write(folder.path().join(name), content)).ok()?;
    let output = Git::at(folder.path()).args(["merge-file", "-p"]).args(flags).args(names).output().ok()?;
    output.status.success().then_some(output.stdout)
}
