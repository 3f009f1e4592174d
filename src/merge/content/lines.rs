//! Merges text line by line.

use super::Conflict;
use super::sequence::{self, Contact};

/// Keeps the lines that both sides have added, even at one place. It fails where both have changed a line.
pub fn append(versions: [&[u8]; 3]) -> Result<Vec<u8>, Conflict> {
    merge(versions, Contact::Beside)
}

/// Merges only changes that have an unchanged line between them, as git does.
pub fn as_git(versions: [&[u8]; 3]) -> Result<Vec<u8>, Conflict> {
    merge(versions, Contact::None)
}

fn merge(versions: [&[u8]; 3], contact: Contact) -> Result<Vec<u8>, Conflict> {
    let lines = versions.map(|text| text.split_inclusive(|byte| *byte == b'\n').collect::<Vec<&[u8]>>());
    let merged = sequence::merge(lines.each_ref().map(Vec::as_slice), contact).ok_or(Conflict::Lines)?;
    Ok(merged.into_iter().flat_map(|origin| origin.any(&lines).copied().unwrap_or_default()).copied().collect())
}
