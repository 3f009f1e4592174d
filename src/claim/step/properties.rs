//! Seeded properties of the subject parser.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::StepNumber;
use super::subject::Reader;

const CASES: usize = 5_000;

fn pick<'a>(random: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[random.usize(..choices.len())]
}

/// A subject in one of the documented spellings, and the numbers that it was written to claim.
fn subject(random: &mut Rng) -> (String, BTreeSet<u64>) {
    let mut text: String =
        (0..random.usize(..3)).map(|_| pick(random, &["feat: ", "fix(core)!: ", "[wip] ", "✨ ", ":tada: "])).collect();
    text += pick(random, &["step ", "step", "step #", "step-"]);
    let mut numbers: BTreeSet<u64> = BTreeSet::new();
    for item in 0..random.usize(1..4) {
        let limit: u64 = 10_u64.pow(random.u32(1..15));
        let first = random.u64(1..limit);
        let last = first + random.u64(..4);
        text += if item > 0 { pick(random, &["+", " + ", " & ", ","]) } else { "" };
        text += &format!("{}{first}", pick(random, &["", "", "00"]));
        if last > first {
            text += &format!("{}{last}", pick(random, &["-", "~", "–"]));
        }
        numbers.extend(first..=last);
    }
    text += pick(random, &["", " title", ": step 6 is next", " — 30 fixes", "-b", " a/b/c", " 日本語"]);
    (text, numbers)
}

fn noise(random: &mut Rng) -> String {
    const PIECES: [&str; 16] =
        ["step", " ", "12", "7", "-", "+", "feat:", "[a]", "[", "(", ")", "!", "x", "0", "日", "99999999999"];
    (0..random.usize(1..8)).map(|_| pick(random, &PIECES)).collect()
}

/// Changes the case and the width of each character at random.
fn disguise(text: &str, random: &mut Rng) -> String {
    let letter = |c: char| {
        let c = if random.bool() { c.to_ascii_uppercase() } else { c };
        match c {
            ' ' if random.bool() => '\u{3000}',
            '!'..='~' if random.bool() => char::from_u32(c as u32 + 0xfee0).unwrap(),
            _ => c,
        }
    };
    text.chars().map(letter).collect()
}

#[test]
fn a_subject_claims_the_numbers_that_it_was_written_from_in_any_case_and_width() {
    let mut random = Rng::with_seed(1);
    for _ in 0..CASES {
        let (text, numbers) = subject(&mut random);
        let text = disguise(&text, &mut random);
        let read: BTreeSet<u64> = Reader::Default.numbers(&text).iter().take(99).map(|number| number.0).collect();
        assert_eq!(read, numbers, "{text}");
    }
}

#[test]
fn a_subject_that_quotes_or_mentions_another_claims_nothing() {
    const FRAMES: [&str; 7] =
        ["Revert \"_\"", "Reapply \"_\"", "fixup! _", "squash! _", "amend! _", "Merge _", "mend what was left by _"];
    let mut random = Rng::with_seed(2);
    for _ in 0..CASES {
        let text = pick(&mut random, &FRAMES).replace('_', &subject(&mut random).0);
        let text = disguise(&text, &mut random);
        assert!(Reader::Default.numbers(&text).is_empty(), "{text}");
    }
}

#[test]
fn any_text_reads_the_same_in_any_case_and_width_and_never_claims_zero() {
    let mut random = Rng::with_seed(3);
    let mut claiming: usize = 0;
    for _ in 0..CASES * 4 {
        let text = noise(&mut random);
        let numbers = Reader::Default.numbers(&text);
        assert_eq!(Reader::Default.numbers(&disguise(&text, &mut random)), numbers, "{text}");
        assert!(!numbers.contains(StepNumber(0)) && numbers.last() <= StepNumber::MAX.plus(1), "{text}");
        claiming += usize::from(!numbers.is_empty());
    }
    assert!(claiming > 100, "only {claiming} subjects claimed anything");
}
