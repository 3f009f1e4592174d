//! Tests that journals survive torn lines, and that writes keep what a later release has added.

use std::collections::BTreeMap;
use std::fs::File;

use fastrand::Rng;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::name::RoleName;
use super::{KeyedJournal, Versioned, document, journal};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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

#[derive(Serialize, Deserialize)]
struct TestDocument {
    #[serde(skip_serializing_if = "Option::is_none")]
    holder: Option<TestEntry>,
    #[serde(default)]
    history: Vec<TestEntry>,
    #[serde(default)]
    by_name: BTreeMap<RoleName, u32>,
}

impl Versioned for TestDocument {}

fn rewritten(stored: &Value, change: impl FnOnce(&mut TestDocument)) -> Value {
    let stored = stored.to_string().into_bytes();
    let (mut body, _) = document::decode("", &stored).unwrap();
    change(&mut body);
    serde_json::from_str(&document::encode_over("", &body, &stored).unwrap()).unwrap()
}

#[test]
fn an_unknown_field_stays_for_as_long_as_the_object_that_it_is_in() {
    let stored = json!({
        "version": 1, "later": [1], "holder": { "text": "amber", "later": 2 },
        "history": [{ "text": "a", "later": 3 }, { "text": "b", "later": 4 }], "by_name": {},
    });
    assert_eq!(rewritten(&stored, |_| ()), stored);
    let moved = rewritten(&stored, |body| {
        body.holder = Some(TestEntry { text: "birch".into() });
        body.history.remove(0);
        body.history.push(TestEntry { text: "c".into() });
    });
    assert_eq!((&moved["later"], &moved["holder"]), (&json!([1]), &json!({ "text": "birch" })));
    assert_eq!(moved["history"], json!([{ "text": "b", "later": 4 }, { "text": "c" }]));
    assert_eq!(rewritten(&stored, |body| body.holder = None).get("holder"), None);
}

#[test]
fn a_key_that_is_spelt_another_way_does_not_come_back() {
    let stored = json!({ "version": 1, "by_name": { "Lead": 1 } });
    assert_eq!(rewritten(&stored, |body| body.by_name.clear())["by_name"], json!({}));
}

#[test]
fn compacting_keeps_unknown_lines_and_brings_no_removed_item_back() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("journal");
    let kept = r#"{"version":1,"key":"a","item":{"text":"a","later":1}}
{"version":1,"key":"b","item":{"of_a_later_kind":true}}
{"version":1,"key":"a","note":"no item"}
"#;
    let dropped = r#"{"version":1,"key":"c","item":{"of_a_later_kind":true}}
{"version":1,"key":"c","item":null}
{"version":1,"ke"#;
    std::fs::write(&path, [kept, dropped].concat()).unwrap();
    let read = || KeyedJournal::<TestEntry>::read(path.clone()).unwrap();
    let mut map = read();
    for _ in 0..40 {
        map.put("d".into(), TestEntry { text: "d".into() }).and_then(|()| map.remove("d")).unwrap();
    }
    read().compact().unwrap();
    assert_eq!(std::fs::read_to_string(&path).unwrap(), kept);
    read().put("a".into(), TestEntry { text: "a".into() }).unwrap();
    assert_eq!(std::fs::read_to_string(&path).unwrap().lines().last(), kept.lines().next());
}
