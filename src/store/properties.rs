//! A seeded property of the journal reader.

use std::fs::File;

use fastrand::Rng;
use serde::{Deserialize, Serialize};

use super::{Versioned, journal};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct TestEntry {
    text: String,
}

impl Versioned for TestEntry {}

#[test]
fn a_line_torn_anywhere_costs_only_itself() {
    let folder = tempfile::tempdir().unwrap();
    let mut random = Rng::with_seed(1);
    for case in 0..200 {
        let path = folder.path().join(case.to_string());
        let (mut whole, mut start): (Vec<TestEntry>, u64) = (Vec::new(), 0);
        for _ in 0..10 {
            let letters = (0..random.usize(..9)).map(|_| random.choice(['a', '\n', '"', '}', '\\', '日']).unwrap());
            let entry = TestEntry { text: letters.collect() };
            let end = journal::append(&path, &entry).unwrap();
            start = if random.bool() { end } else { random.u64(start..end) };
            File::options().write(true).open(&path).unwrap().set_len(start).unwrap();
            // A line that lacks only its line break is whole.
            whole.extend((start + 1 >= end).then_some(entry));
            assert_eq!(journal::read::<TestEntry>(&path).unwrap(), whole);
        }
    }
}
