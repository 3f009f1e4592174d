//! Reads which numbers a commit subject claims.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::{StepNumber, StepSet};
use crate::config::{Pattern, SequenceConfig};
use crate::store::name::SequenceName;
use crate::util::text;

/// This matches any tags (`[wip]`), prefixes (`fix(core)!:`) and emoji, then `step` and the numbers.
const DEFAULT: &str = concat!(
    r"^(?:\[[^\]]*\]|:\w+:|[^\s:(\[]+(?:\([^)]*\))?!?:|[\x{2190}-\x{2bff}\x{fe0f}\x{200d}\x{1f000}-\x{1faff}\s])*?",
    r"[\[(【]?step[\s#_-]*(\d+(?:(?:[-–~〜,]|\s*[+&]\s*|\s*(?:[+&,/]|and)\s*step[\s#_-]*)\d+)*)",
);

/// A subject that starts with one of these repeats another commit's subject.
const QUOTING: [&str; 8] = ["revert \"", "revert:", "revert(", "reapply \"", "fixup!", "squash!", "amend!", "merge "];

/// The pattern by which numbers are read from commit subjects.
pub enum Reader {
    Default,
    Custom(Pattern),
}

impl Reader {
    /// Returns a sequence's reader, or `None` if commit subjects do not carry its numbers.
    pub fn of(name: &SequenceName, config: &SequenceConfig) -> Option<Self> {
        config.pattern.clone().map(Self::Custom).or(name.is_default().then_some(Self::Default))
    }

    /// Returns a text that changes whenever the same subject could be read differently.
    pub fn fingerprint(&self) -> String {
        let pattern = match self {
            Self::Default => DEFAULT,
            Self::Custom(pattern) => pattern.0.as_str(),
        };
        format!("{pattern} in the first paragraph")
    }

    /// Returns the numbers that a subject claims.
    pub fn numbers(&self, subject: &str) -> StepSet {
        static COMPILED: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(DEFAULT).expect("the tests compile this pattern"));
        let subject = text::fold(subject.trim_start_matches('\u{feff}').trim());
        let mut numbers = StepSet::default();
        let regex = match self {
            _ if QUOTING.iter().any(|start| subject.starts_with(start)) => return numbers,
            Self::Default if !subject.contains("step") => return numbers,
            Self::Default => &COMPILED,
            Self::Custom(pattern) => &pattern.0,
        };
        for list in regex.captures(&subject).iter().flat_map(|groups| groups.iter().skip(1)).flatten() {
            read_list(list.as_str(), &mut numbers);
        }
        // "Step 0" is a preface, not a claim.
        numbers.subtract(&StepNumber(0).into());
        numbers
    }
}

/// Adds the numbers in a list. `15-17` is a range and `3+4` a list. In `12-3` the 3 is a part of step 12.
pub fn read_list(list: &str, numbers: &mut StepSet) {
    let number = |digits: &str| StepNumber(digits.parse().unwrap_or(u64::MAX));
    let is_dash = |c: char| "-–~〜".contains(c);
    for item in list.split(|c: char| !c.is_ascii_digit() && !is_dash(c)) {
        let mut ends = item.split(is_dash).filter(|digits| !digits.is_empty()).map(number);
        if let Some(first) = ends.next() {
            numbers.insert(first, ends.next().map_or(first, |last| last.max(first)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn subjects_claim_what_people_mean() {
        for (subject, expected) in [
            ("STEP 1670 — title", "1670"),
            ("feat: STEP 30 — title", "30"),
            ("fix(core)!: Step 4 title", "4"),
            ("[wip] step 7: title", "7"),
            ("feat: Step2 title", "2"),
            ("ＳＴＥＰ　３１ title", "31"),
            ("STEP 0042", "42"),
            ("feat: STEP 12-B", "12"),
            ("STEP 13-C/D", "13"),
            ("STEP 23 A/B/C", "23"),
            ("STEP 15-17 title", "15-17"),
            ("feat: Step3+4 title", "3-4"),
            ("STEP 5 + STEP 1", "1, 5"),
            ("Step 3, step #4 and STEP-5 / STEP 6-7", "3-7"),
            ("STEP 15～17", "15-17"),
            ("STEP 12-3 part three", "12"),
            ("STEP 12 - 30 fixes", "12"),
            ("STEP 5: step 6 is next", "5"),
            ("[STEP 9] step 3 of it", "9"),
            ("\u{feff}  Step #8\r", "8"),
            ("修正：STEP 6 完了", "6"),
            ("✨ feat(ui): STEP 11", "11"),
            ("STEP 99999999999999999999999", "1000000000000000"),
            ("fix typo left by STEP 12", ""),
            ("Revert \"STEP 12 title\"", ""),
            ("revert: STEP 12 title", ""),
            ("fixup! STEP 12", ""),
            ("squash! feat: STEP 12", ""),
            ("stepper 3", ""),
            ("footstep 3", ""),
            ("step: 3 fixes", ""),
            ("Step 0 preface", ""),
        ] {
            assert_eq!(Reader::Default.numbers(subject).to_string(), expected, "{subject}");
        }
    }

    #[test]
    fn a_custom_pattern_reads_its_groups() {
        let reader = Reader::Custom(r"^ADR-(\d+(?:-\d+)?)".to_owned().try_into().unwrap());
        assert_eq!(reader.numbers("adr-0007-9 title").to_string(), "7-9");
        assert!(reader.numbers("STEP 7").is_empty());
    }
}
