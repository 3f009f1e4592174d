//! Reads a project's own counter file, and writes a new number into it in the form that it has.

use std::path::Path;

use serde_json::Value;

use super::{StepNumber, sidecar};
use crate::git::RepoPath;
use crate::os::files;
use crate::project::Project;
use crate::store::name::SequenceName;
use crate::util::error::{Error, Kind, Result};
use crate::util::text;

const FULL_WIDTH_ZERO: u32 = '０' as u32;

/// Returns the last number that a counter file says was used.
pub(super) fn last_used(path: &Path) -> Result<StepNumber> {
    let unreadable = |why: String| {
        Error::new(Kind::Config, format!("the counter file {} {why}", path.display()))
            .hint("write it like {\"next\": 1662}, in UTF-8")
    };
    let Some(text) = files::read_text(path).map_err(|error| unreadable(format!("is unreadable: {error}")))? else {
        return Ok(StepNumber(0));
    };
    parse(&text).map(|next| StepNumber(next.0.saturating_sub(1))).map_err(unreadable)
}

fn parse(content: &str) -> Result<StepNumber, String> {
    let value: Value = serde_json::from_str(&text::fold(content.trim_start_matches('\u{feff}')))
        .map_err(|cause| format!("is not JSON: {cause}"))?;
    let next = sidecar::whole_number(value.get("next").unwrap_or(&value));
    next.map(StepNumber).ok_or_else(|| "has no whole number under \"next\"".to_owned())
}

/// Returns the next number that the content of a counter file names.
pub fn next_in(content: &[u8]) -> Option<StepNumber> {
    parse(std::str::from_utf8(content).ok()?).ok()
}

/// Returns the content with another next number. Only its digits change, and leading zeros keep their width.
pub fn with_next(content: &[u8], next: StepNumber) -> Option<Vec<u8>> {
    let content = std::str::from_utf8(content).ok()?;
    if parse(content).ok()? == next {
        return Some(content.into());
    }
    // The right digits are those whose replacement changes what the file says.
    regex_lite::Regex::new("[0-9]+|[０-９]+").ok()?.find_iter(content).find_map(|old| {
        let width = if text::fold(old.as_str()).starts_with('0') { old.as_str().chars().count() } else { 0 };
        let widen =
            |digit: char| char::from_u32(FULL_WIDTH_ZERO + digit.to_digit(10)?).filter(|_| !old.as_str().is_ascii());
        let digits: String = format!("{:0width$}", next.0).chars().map(|digit| widen(digit).unwrap_or(digit)).collect();
        let new = [&content[..old.start()], &digits, &content[old.end()..]].concat();
        (parse(&new) == Ok(next)).then(|| new.into_bytes())
    })
}

/// Lists the counter files in the shared tree that landings keep up to date, each with its sequence.
pub fn updated(project: &Project) -> Vec<(SequenceName, RepoPath)> {
    let sequences = project.config().into_iter().flat_map(|config| &config.steps);
    let in_tree = |file: &Path| {
        RepoPath::within(&project.shared.root, &files::resolve(&project.shared.root.join(file)))
            .filter(RepoPath::is_trackable)
    };
    let updated = sequences.filter(|(_, config)| config.update_counter);
    updated.filter_map(|(name, config)| Some((name.clone(), in_tree(config.counter_file.as_ref()?)?))).collect()
}

#[cfg(test)]
mod tests {
    use super::{StepNumber, with_next};

    #[test]
    fn only_the_digits_of_the_next_number_change() {
        for (old, new) in [
            ("9", "10"),
            ("\u{feff}{\r\n\t\"v2\": 9, \"Next\" : 9.0\r\n}", "\u{feff}{\r\n\t\"v2\": 9, \"Next\" : 10.0\r\n}"),
            ("{\"old\": {\"next\": 9}, \"next\": \"0009\"}\n", "{\"old\": {\"next\": 9}, \"next\": \"0010\"}\n"),
            ("{\"next\": ９}", "{\"next\": １０}"),
        ] {
            assert_eq!(with_next(old.as_bytes(), StepNumber(10)), Some(new.into()));
        }
        assert_eq!(with_next(b"next = 9", StepNumber(10)), None);
    }
}
