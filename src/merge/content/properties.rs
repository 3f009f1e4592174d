//! Checks the strategies on examples, and on edits that are generated from fixed seeds.

use std::collections::BTreeMap;
use std::path::Path;

use fastrand::Rng;
use serde_json::{Map, Value, json};

use super::{Conflict, append, keys};

type Strategy = fn(&Path, [&[u8]; 3], Option<&[u8]>) -> Result<Vec<u8>, Conflict>;

fn run(strategy: Strategy, name: &str, versions: [&str; 3]) -> Result<String, Conflict> {
    strategy(name.as_ref(), versions.map(str::as_bytes), None).map(|merged| String::from_utf8(merged).unwrap())
}

/// Each case is a base with `@` where the sides differ, and what stands there in the base, ours, theirs and the result.
#[track_caller]
fn assert_merges(strategy: Strategy, cases: &[(&str, &str, [&str; 4])]) {
    let ways: [fn(String) -> String; 4] = [
        |text| text,
        |text| text.replace('\n', "\r\n"),
        |text| format!("\u{feff}{text}"),
        |text| text.trim_end_matches('\n').to_owned(),
    ];
    for (name, frame, parts) in cases {
        for saved in ways {
            let [base, ours, theirs, expected] = parts.map(|part| saved(frame.replace('@', part)));
            assert_eq!(run(strategy, name, [&base, &ours, &theirs]), Ok(expected), "{name}: {ours:?} and {theirs:?}");
        }
    }
}

#[test]
fn append_keeps_both_sides_whole() {
    let (a, b) = ("\n#[test]\nfn a() {\n    go();\n}\n", "\n#[test]\nfn b() {\n    go();\n}\n");
    assert_merges(
        append,
        &[
            ("log.md", "# Log\n\n- old\n@", ["", "- b\n", "- a\n", "- b\n- a\n"]),
            ("log.md", "@- old\n", ["", "- b\n", "- a\n", "- b\n- a\n"]),
            ("new.md", "@", ["", "- b\n", "- a\n", "- b\n- a\n"]),
            ("t.rs", "#[test]\nfn old() {\n    go();\n}\n@", ["", b, a, &format!("{b}{a}")]),
            ("t.rs", "use x;\n@\n#[test]\nfn old() {\n    go();\n}\n", ["", b, a, &format!("{b}{a}")]),
            // An entry stays under its heading, and an indented line with its entry.
            ("log.md", "## Added\n- old\n@", ["", "\n## Fixed\n- f\n", "- a\n", "- a\n\n## Fixed\n- f\n"]),
            ("log.md", "## Next\n\n@- old\n", ["", "## 1.0\n\n", "- a\n", "- a\n## 1.0\n\n"]),
            ("log.md", "- old\n@", ["", "- b\n", "  more\n", "  more\n- b\n"]),
            (
                "log.md",
                "## Next\n\n@## 1.0\n",
                ["", "## 1.1\n\n", "### Fixed\n- f\n\n", "### Fixed\n- f\n\n## 1.1\n\n"],
            ),
            ("log.rst", "- old\n@", ["", "\nFixed\n-----\n- f\n", "\n- a\n", "\n- a\n\nFixed\n-----\n- f\n"]),
            // A heading that both have added is there once.
            (
                "log.md",
                "## Next\n\n@## 1.0\n",
                [
                    "",
                    "### Added\n\n- b\n\n### Fixed\n\n- f\n\n",
                    "### Added\n\n- a\n\n### Removed\n\n- r\n\n",
                    "### Added\n\n- b\n- a\n\n### Fixed\n\n- f\n\n### Removed\n\n- r\n\n",
                ],
            ),
            (
                "log.md",
                "- old\n@",
                ["", "\n## A\n- b\n", "\n## A\n- a\n\n## B\n- c\n", "\n## A\n- b\n- a\n\n## B\n- c\n"],
            ),
            (
                "new.md",
                "@",
                ["", "# Log\nText.\n## A\n- b\n", "# Log\nText.\n## A\n- a\n", "# Log\nText.\n## A\n- b\n- a\n"],
            ),
            ("t.py", "x = 0\n@", ["", "# Set\nb = 1\n", "# Set\na = 1\n", "# Set\nb = 1\n# Set\na = 1\n"]),
            // An attribute stays with its item, and an item without a comma stays the last.
            ("t.rs", "mod m;\n@mod z;\n", ["", "#[cfg(test)]\n", "mod n;\n", "mod n;\n#[cfg(test)]\n"]),
            ("t.py", "all = [\n  'm',\n@]\n", ["", "  'b'\n", "  'a',\n", "  'a',\n  'b'\n"]),
            // What has landed already does not land twice, and what is taken out stays out.
            ("log.md", "- old\n@", ["", "- a\n- b\n", "- a\n", "- a\n- b\n"]),
            ("log.md", "- old\n@", ["- a\n", "- a\n- b\n", "", "- b\n"]),
            ("log.md", "- old\n@", ["- a\n", "- A\n", "- a\n- b\n", "- A\n- b\n"]),
            ("list.json", "[\n  1@\n]\n", ["", ",\n  3", ",\n  2", ",\n  3,\n  2"]),
            ("list.json", "{\"all\": [@]}\n", ["", "\"b\"", "\"a\"", "\"b\", \"a\""]),
            ("list.yml", "all:\n- a: 1\n@", ["", "- a: 3\n  b: 3\n", "- a: 2\n", "- a: 3\n  b: 3\n- a: 2\n"]),
            (
                "list.toml",
                "[[bin]]\nn = 1\n@",
                ["", "\n[[bin]]\nn = 3\n", "\n[[bin]]\nn = 2\n", "\n[[bin]]\nn = 3\n\n[[bin]]\nn = 2\n"],
            ),
            (
                "events.json",
                "{\"n\": 0}\n{\"n\": 1}\n@",
                ["", "{\"n\": 3}\n", "{\"n\": 2}\n", "{\"n\": 3}\n{\"n\": 2}\n"],
            ),
        ],
    );
}

#[test]
fn append_leaves_real_conflicts() {
    for versions in [
        ["a\nb\n", "a\nB\n", "a\nC\n"],
        ["a\nb\n", "a\n", "a\nB\n"],
        ["a\nb\n", "a\nB\nours\n", "a\nB\ntheirs\n"],
        ["a\nb\nc\nd\n", "a\nd\n", "a\nb\nnew\nc\nd\n"],
        ["- a\n- b\n", "- a\n", "- a\n- b\n  more about b\n"],
        ["## Next\n- a\n", "## 1.0\n- a\n", "## Next\n- new\n- a\n"],
        ["- a\n", "- a\n- b\n## X\n- x\n", "- a\n- c\n## Y\n- y\n"],
        ["mod a;\nmod b;\nmod c;\n", "mod a;\nmod c;\n", "mod a;\n#[cfg(test)]\nmod b;\nmod c;\n"],
        ["mod a;\nmod c;\n", "mod a;\nmod b;\n#[cfg(test)]\nmod c;\n", "mod a;\nmod x;\n/// About c.\nmod c;\n"],
        ["", "import os\n\nx = 1\n", "import os\n\nx = 2\n"],
        ["z\n", "z\na\nc\n", "z\nb\nc\n"],
        ["- a\n- b\n", "- a\n- B\n- n\n", "- a\n- b\n- n\n"],
        ["[\n  'a',\n]\n", "[\n  'a',\n  'b'\n]\n", "[\n  'a',\n  'c'\n]\n"],
    ] {
        assert_eq!(run(append, "file", versions), Err(Conflict::Lines), "{versions:?}");
    }
    assert_eq!(run(append, "file", ["\0", "\0\na\n", "\0\nb\n"]), Err(Conflict::Binary));
    assert!(run(append, "a.json", ["{}", "{\"a\": 1}", "{\"a\": 2}"]).is_err());
    assert!(run(append, "a.yml", ["z: 0\n", "z: 0\nrun: [npm, start]\n", "z: 0\nrun: [yarn, dev]\n"]).is_err());
    assert!(run(append, "a.json", ["[0]", "[0, 1, 3]", "[0, 2, 3]"]).is_err());
    assert!(run(keys, "a.toml", ["a = 1\nm = 1\nz = 1\n", "a = 1\nz = 1\n", "a = 1\n# Keep\nm = 1\nz = 1\n"]).is_err());
}

#[test]
fn keys_keeps_order_layout_and_comments() {
    assert_merges(
        keys,
        &[
            (
                "a.json",
                "{\n\t\"z\": 1.50@\n}\n",
                ["", ",\n\t\"é\": 2", ",\n\t\"a\": [3]", ",\n\t\"é\": 2,\n\t\"a\": [3]"],
            ),
            ("a.json", "{\"z\":1@}\n", ["", ",\"b\":2", ",\"a\":3", ",\"b\":2,\"a\":3"]),
            (
                "a.json",
                "{\n  \"z\": {@}\n}\n",
                ["", "\n    \"b\": 2\n  ", "\n    \"a\": 3\n  ", "\n    \"b\": 2,\n    \"a\": 3\n  "],
            ),
            (
                "a.json",
                "{@}\n",
                ["\"a\": 1, \"b\": 1", "\"a\": 2, \"b\": 1", "\"a\": 1, \"b\": 2", "\"a\": 2, \"b\": 2"],
            ),
            (
                "a.json",
                "{@}\n",
                ["\"a\": 1, \"b\": 1", "\"b\": 1", "\"a\": 1, \"b\": 1, \"c\": 1", "\"b\": 1, \"c\": 1"],
            ),
            ("a.json", "{\"a\": 1, \"b\": 1, @\"z\": 1}\n", ["", "\"y\": 1, ", "\"x\": 1, ", "\"x\": 1, \"y\": 1, "]),
            (
                "A.JSONC",
                "{\n  \"z\": 1@\n}\n",
                [
                    " // z",
                    ", // z\n  // b\n  \"b\": 2",
                    ", // z\n  /* a */\n  \"a\": 3 // a",
                    ", // z\n  // b\n  \"b\": 2,\n  /* a */\n  \"a\": 3 // a",
                ],
            ),
            (".babelrc", "{\n  \"z\": 1,\n@}\n", ["", "  \"b\": 2,\n", "  \"a\": 3,\n", "  \"b\": 2,\n  \"a\": 3,\n"]),
            (
                "a.toml",
                "[t] # t\nz = 'z'\n@\n[u]\n",
                ["", "b = 0x2 # b\n", "# a\n\"a\" = 3\n", "b = 0x2 # b\n# a\n\"a\" = 3\n"],
            ),
            ("a.toml", "[t]\n# Add below.\n@", ["", "b = 2\n", "a = 3\n", "b = 2\na = 3\n"]),
            ("a.toml", "z = 1\n@", ["", "\n[t]\nb = 2\n", "a = 3\n", "a = 3\n\n[t]\nb = 2\n"]),
            ("a.toml", "[z]\n@", ["", "\n[t]\nb = 2\n", "\n[t]\na = 3\n", "\n[t]\nb = 2\na = 3\n"]),
            ("Pipfile", "z = { v = 1@ }\n", ["", ", b = 2", ", a = 3", ", b = 2, a = 3"]),
            (
                "a.yaml",
                "# é\n---\nt: &t # t\n  z: |\n    é\n@u: *t\n",
                ["", "  b: [2] # b\n", "  a:\n  - 3\n", "  b: [2] # b\n  a:\n  - 3\n"],
            ),
            ("a.yml", "a: 1\n@z: 1\n", ["", "# z\n", "# m\nm: 1\n", "# m\nm: 1\n# z\n"]),
            ("a.yml", "a: 1\n@z: 1\n", ["b: 1\nc: 1\n", "c: 1\n", "n: 1\n", "n: 1\n"]),
            ("a.yml", "t:\n@u: 1\n", ["", "  b: 2\n", "  a: 3\n", "  b: 2\n  a: 3\n"]),
            ("a.yml", "t:@\n", [" {}", "\n  b: 2", "\n  a: 3", "\n  b: 2\n  a: 3"]),
            ("a.yml", "t: {z: 1@}\n", ["", ", b: 2", ", a: 3", ", b: 2, a: 3"]),
            ("a.yml", "@z: 1\n", ["", "b: 2\n", "a: 3\n", "b: 2\na: 3\n"]),
            ("new.json", "@", ["", "{\"b\": 2}\n", "{\"a\": 3}\n", "{\"b\": 2, \"a\": 3}\n"]),
        ],
    );
}

#[test]
fn keys_names_the_key_that_has_two_values() {
    for (name, versions, key) in [
        ("a.json", ["{\"t\": {}}", "{\"t\": {\"k\": 1}}", "{\"t\": {\"k\": 2}}"], "t.k"),
        ("a.json", ["{\"k\": 1}", "{}", "{\"k\": 2}"], "k"),
        ("a.json", ["{\"k\": [1]}", "{\"k\": [1, 2]}", "{\"k\": [1, 3]}"], "k"),
        ("a.json", ["{\"k\": {}}", "{\"k\": 1}", "{\"k\": {\"a\": 1}}"], "k"),
        ("a.toml", ["[t]\nz = 0\n", "[t]\nk = 1\nz = 0\n", "[t]\nz = 0\n'k' = 2\n"], "t.k"),
        ("a.yml", ["z: 0\n", "k: 1\nz: 0\n", "z: 0\nk: '1'\n"], "k"),
        ("a.yml", ["a: 0\nz: 0\n", "b: &d 1\na: 0\nz: 0\nc: *d\n", "a: 0\ne: &d 2\nz: 0\n"], "&d"),
    ] {
        let expected = Conflict::Key(key.split('.').map(str::to_owned).collect());
        assert_eq!(run(keys, name, versions), Err(expected), "{versions:?}");
    }
}

#[test]
fn what_does_not_parse_is_a_conflict_even_where_git_has_merged_it() {
    for (name, versions, by_git) in [
        ("a.json", ["{}", "{\"a\": 1", "{\"b\": 1}"], "{}"),
        (
            "a.json",
            ["{\n\"z\": 0\n}", "{\n\"k\": 1,\n\"z\": 0\n}", "{\n\"z\": 0,\n\"k\": 2\n}"],
            "{\n\"k\": 1,\n\"z\": 0,\n\"k\": 2\n}",
        ),
        ("a.toml", ["z = 0\n", "t.a = 1\nz = 0\n", "z = 0\n[t]\nb = 1\n"], "t.a = 1\nz = 0\n[t]\nb = 1\n"),
        // The new key would become a line of the other's text.
        (
            "a.yml",
            ["t:\n    z: 0\n", "t:\n  z: |\n    text\n", "t:\n    z: 0\n    a: 1\n"],
            "t:\n  z: |\n    text\n    a: 1\n",
        ),
        ("a.json", ["[]", &"[".repeat(100_000), "[1]"], "[]"),
        ("a.yml", ["a: 1\n", &"- ".repeat(100_000), "a: 2\n"], "a: 2\n"),
    ] {
        assert!(keys(name.as_ref(), versions.map(str::as_bytes), Some(by_git.as_bytes())).is_err(), "{versions:?}");
    }
}

#[test]
fn blocks_that_share_lines_land_whole_once_and_in_order() {
    let mut random = Rng::with_seed(1);
    for case in 0..3_000 {
        let (start, end) = random.choice([("", ""), ("@entry\n", "end\n"), ("", "\n"), ("\n", "}\n")]).unwrap();
        let mut block = |name: String| format!("{start}{name}\n{}{end}", "  same\n".repeat(random.usize(0..3)));
        let old: Vec<String> = (0..4).map(|number| block(format!("old {number}"))).collect();
        let new: Vec<String> = (0..4).map(|number| block(format!("new {number}"))).collect();
        let place = random.usize(0..=old.len());
        let with = |added: &[String]| [&old[..place], added, &old[place..]].concat().concat();
        let mut landed = with(&new[..1]);
        for index in 1..new.len() {
            landed = run(append, "file", [&with(&[]), &landed, &with(&new[index..=index])]).unwrap();
            assert_eq!(landed, with(&new[..=index]), "case {case}");
        }
    }
}

#[test]
fn append_neither_drops_nor_brings_back_a_line() {
    let (mut random, mut settled) = (Rng::with_seed(2), 0);
    for case in 0..10_000 {
        let base: Vec<String> = (0..random.usize(0..7)).map(|number| format!("base {number}\n")).collect();
        let [ours, theirs] = ["ours", "theirs"].map(|side| {
            let mut lines = base.clone();
            for edit in 0..random.usize(1..4) {
                let start = random.usize(0..=lines.len());
                let end = (start + random.usize(0..2)).min(lines.len());
                lines.splice(start..end, (0..random.usize(0..3)).map(|line| format!("{side} {edit} {line}\n")));
            }
            lines
        });
        let Ok(merged) = run(append, "file", [&base.concat(), &ours.concat(), &theirs.concat()]) else {
            let is_removed = |line: &String| !ours.contains(line) || !theirs.contains(line);
            assert!(base.iter().any(is_removed), "case {case} only adds lines");
            continue;
        };
        settled += 1;
        for (side, other) in [(&ours, &theirs), (&theirs, &ours)] {
            let kept = side.iter().filter(|line| !base.contains(line) || other.contains(line));
            let shown = merged.split_inclusive('\n').filter(|line| side.iter().chain(&base).any(|it| it == line));
            assert_eq!(shown.collect::<Vec<_>>(), kept.collect::<Vec<_>>(), "case {case}");
        }
    }
    assert!(settled > 6_000, "{settled}");
}

/// Maps each table and key to its value and its comment.
type Tables = BTreeMap<(usize, usize), (u32, Option<String>)>;

fn write(name: &str, tables: &Tables) -> String {
    let table = |table: usize| {
        let pairs: Vec<_> = tables.iter().filter(|((of, _), _)| *of == table).collect();
        let line = |index: usize| {
            let ((_, key), (value, comment)) = pairs[index];
            let comment = |mark: &str| comment.as_ref().map(|text| format!(" {mark} {text}")).unwrap_or_default();
            match name {
                "a.json" => format!(
                    "    \"k{key}\": {value}{}{}\n",
                    if index + 1 < pairs.len() { "," } else { "" },
                    comment("//")
                ),
                "a.toml" => format!("k{key} = {value}{}\n", comment("#")),
                _ => format!("  k{key}: {value}{}\n", comment("#")),
            }
        };
        let lines: String = (0..pairs.len()).map(line).collect();
        match name {
            "a.json" => format!("  \"t{table}\": {{\n{lines}  }}"),
            "a.toml" => format!("[t{table}]\n{lines}"),
            _ => format!("t{table}:\n{lines}"),
        }
    };
    if name == "a.json" {
        format!("{{\n{},\n{}\n}}\n", table(0), table(1))
    } else {
        format!("{}\n{}", table(0), table(1))
    }
}

#[test]
fn keys_gives_each_key_the_value_of_the_side_that_changed_it() {
    let (mut random, mut settled) = (Rng::with_seed(3), 0);
    for case in 0..3_000 {
        let mut edit = |mut tables: Tables, edits: usize| {
            for _ in 0..edits {
                let (key, value) = ((random.usize(0..2), random.usize(1..9)), random.u32(0..1_000_000));
                match random.u8(0..4) {
                    0 => tables.remove(&key),
                    kind => tables.insert(key, (value, (kind == 1).then(|| format!("about {value}")))),
                };
            }
            tables
        };
        let base = edit(Tables::from([((0, 0), (0, None)), ((1, 0), (0, None))]), 8);
        let [ours, theirs] = [(); 2].map(|()| edit(base.clone(), 2));
        let all = ours.keys().chain(theirs.keys());
        let picked =
            all.map(|key| Some((*key, super::pick([&base, &ours, &theirs].map(|side| side.get(key)))?.cloned())));
        let expected: Option<Tables> = picked
            .collect::<Option<Vec<_>>>()
            .map(|all| all.into_iter().filter_map(|(key, it)| Some((key, it?))).collect());
        for name in ["a.json", "a.toml", "a.yml"] {
            let [base, ours, theirs] = [&base, &ours, &theirs].map(|tables| write(name, tables));
            let Ok(merged) = run(keys, name, [&base, &ours, &theirs]) else { continue };
            settled += 1;
            let lines = |text: &str| {
                let (mut table, mut found) = (String::new(), Map::new());
                for line in text.lines().map(|line| line.replace(',', "")) {
                    table = if line.contains("t0") || line.contains("t1") { line.clone() } else { table };
                    let count = found.entry(format!("{table} {line}")).or_insert(json!(0));
                    *count = json!(count.as_u64().unwrap() + 1);
                }
                Value::from(found)
            };
            let expected =
                expected.as_ref().unwrap_or_else(|| panic!("case {case} has a key with two values:\n{merged}"));
            assert_eq!(lines(&merged), lines(&write(name, expected)), "case {case}");
            assert!(
                name != "a.json" || merged.contains("//") || serde_json::from_str::<Value>(&merged).is_ok(),
                "case {case}"
            );
        }
    }
    assert!(settled > 7_000, "{settled}");
}
