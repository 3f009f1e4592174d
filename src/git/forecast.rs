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
    // Git merges no binary file.
    let is_text: bool = [base, ours, theirs].iter().all(|content| !content[..content.len().min(8_000)].contains(&0));
    is_text.then(|| diffy::merge_bytes(base, ours, theirs).ok()).flatten()
}
