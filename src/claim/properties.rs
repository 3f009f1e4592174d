//! Seeded properties of the record readers: a record reads as it was written, or is an error.

use std::fmt::Debug;

use fastrand::Rng;
use serde_json::{Value, json};

use super::reservation::Reservations;
use super::role::Role;
use super::step::Steps;
use crate::store::{self, Versioned};
use crate::tab::Tab;
use crate::util::error::{Kind, Result};

const CASES: usize = 300;

fn text(random: &mut Rng) -> String {
    (0..random.usize(..6)).map(|_| random.choice(['a', '"', '\\', '\n', '\0', '}', '日', '😀']).unwrap()).collect()
}

fn time(random: &mut Rng) -> String {
    format!("20{:02}-02-28T23:59:59.{:06}Z", random.u8(..100), random.u32(..1_000_000))
}

fn process(random: &mut Rng) -> Value {
    json!({ "pid": random.u32(1..1 << 22), "start": random.u64(..), "name": text(random),
            "host": text(random), "boot": text(random), "pid_namespace": text(random), "time_namespace": text(random) })
}

fn ranges(random: &mut Rng) -> Value {
    let starts = (1..random.u64(2..5)).map(|index| index * 1_000 + random.u64(..100));
    starts.map(|first| json!([first, first + first % 7])).collect()
}

fn role(random: &mut Rng) -> Value {
    let lease = random.bool().then(|| json!({ "ttl": "1h30m", "expires": time(random) }));
    json!({
        "token": random.u64(..),
        "holder": { "tab": "amber", "session": text(random), "process": process(random), "since": time(random), "lease": lease },
        "history": [{ "time": time(random), "token": random.u64(..), "from": null, "to": "amber", "reason": text(random) }],
    })
}

fn steps(random: &mut Rng) -> Value {
    json!({
        "high_water": random.u64(..1 << 40),
        "held": { "amber": ranges(random), "birch": ranges(random) },
        "in_flight": [{ "process": process(random), "since": time(random), "numbers": ranges(random) }],
    })
}

fn reservations(random: &mut Rng) -> Value {
    json!({ "held": { "amber": [format!("docs/{}*", text(random)), "src"] } })
}

fn tab(random: &mut Rng) -> Value {
    json!({
        "id": "amber", "session": text(random), "owner": process(random), "agent": null, "evicted": null,
        "task": text(random), "worktree": "/work/amber", "branch": "tabs/amber", "port": random.u16(..),
        "entered": time(random), "drafted": {}, "promoted": {},
    })
}

/// Whether `whole` has every value that `part` has. A later release may write more keys.
fn includes(whole: &Value, part: &Value) -> bool {
    match part {
        Value::Object(fields) => fields.iter().all(|(key, value)| includes(&whole[key], value)),
        Value::Array(items) => items.iter().enumerate().all(|(index, item)| includes(&whole[index], item)),
        _ => whole == part,
    }
}

/// Gives one value somewhere inside a type that no field has.
fn mistype(value: &mut Value, random: &mut Rng) {
    let inside = match value {
        Value::Object(fields) => fields.values_mut().collect(),
        Value::Array(items) => items.iter_mut().collect(),
        _ => Vec::new(),
    };
    match random.choice(inside) {
        Some(inner) if random.u8(..3) > 0 => mistype(inner, random),
        _ => *value = json!(-0.5),
    }
}

fn check<T: Versioned + PartialEq + Debug>(make: fn(&mut Rng) -> Value) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("record");
    // Each file is removed again, since ext4 flushes one that replaces another.
    let read = |bytes: &[u8]| -> Result<T> {
        std::fs::write(&path, bytes).unwrap();
        let record: Result<Option<T>> = store::read_file(&path);
        std::fs::remove_file(&path).unwrap();
        record.map(|record| record.expect("a record that is there was read as absent"))
    };
    let write = |record: &T| -> Vec<u8> {
        store::write_file(&path, record).unwrap();
        let bytes = std::fs::read(&path).unwrap();
        std::fs::remove_file(&path).unwrap();
        bytes
    };
    let refuse = |bytes: &[u8], saying: &str| {
        let error = read(bytes).expect_err(&String::from_utf8_lossy(bytes));
        assert!(error.kind == Kind::Record && error.message.contains(saying), "{error}");
    };
    let mut random = Rng::with_seed(1);
    for _ in 0..CASES {
        let mut value = make(&mut random);
        value["version"] = 1.into();
        let bytes = value.to_string().into_bytes();
        let record = read(&bytes).unwrap();
        let written = write(&record);
        assert!(includes(&serde_json::from_slice(&written).unwrap(), &value), "{value} became {record:?}");
        assert_eq!(read(&written).unwrap(), record);

        // What crashes leave: a start alone, a hole of zeros, and two writes run together.
        let at = random.usize(..bytes.len());
        refuse(&bytes[..at], "damaged");
        let mut holed = bytes.clone();
        holed[at..random.usize(at + 1..=bytes.len())].fill(0);
        refuse(&holed, "damaged");
        refuse(&[&bytes[..], &bytes[at..]].concat(), "damaged");

        let mut mistyped = value.clone();
        mistype(&mut mistyped, &mut random);
        refuse(mistyped.to_string().as_bytes(), "damaged");
        value["version"] = random.u32(T::VERSION + 1..).into();
        refuse(value.to_string().as_bytes(), "newer");

        // One wrong byte may still make a record, but then it is one that can be stored again.
        let mut flipped = bytes;
        flipped[at] = random.u8(..128);
        if let Ok(record) = read(&flipped) {
            assert_eq!(read(&write(&record)).unwrap(), record);
        }
    }
}

#[test]
fn a_role_reads_as_written_or_not_at_all() {
    check::<Role>(role);
}

#[test]
fn steps_read_as_written_or_not_at_all() {
    check::<Steps>(steps);
}

#[test]
fn reservations_read_as_written_or_not_at_all() {
    check::<Reservations>(reservations);
}

#[test]
fn a_tab_reads_as_written_or_not_at_all() {
    check::<Tab>(tab);
}
