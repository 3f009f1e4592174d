//! Merges one file's versions in memory, with no merge driver.

/// Each side is a file's content, or `None` where there is no file. The outer `None` is a conflict.
pub fn merge_versions(
    base: &Option<Vec<u8>>,
    ours: Option<Vec<u8>>,
    theirs: Option<Vec<u8>>,
) -> Option<Option<Vec<u8>>> {
    match (ours, theirs) {
        (ours, theirs) if theirs == *base || theirs == ours => Some(ours),
        (ours, theirs) if ours == *base => Some(theirs),
        (Some(ours), Some(theirs)) => merge_text(base.as_deref().unwrap_or_default(), &ours, &theirs).map(Some),
        _ => None,
    }
}

/// `None` on a conflict.
fn merge_text(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    // git2 does not start libgit2 for `merge_file`, which then fails. Making a buffer does.
    drop(git2::Buf::new());
    let [base, ours, theirs] = [base, ours, theirs].map(|content| {
        let mut input: git2::MergeFileInput = git2::MergeFileInput::new();
        input.content(content);
        input
    });
    let merged: git2::MergeFileResult = git2::merge_file(&base, &ours, &theirs, None).ok()?;
    merged.is_automergeable().then(|| merged.content().to_vec())
}
