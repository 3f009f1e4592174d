//! `update_counter` keeps the project's counter file true.

use super::configured;
use crate::lab::{Lab, Tab, all_at_once};

const CONFIG: &str = "[steps.step]\ncounter_file = \"data/counter.json\"\nupdate_counter = true\n";
const FILE: &str = "data/counter.json";

fn form(next: u32) -> String {
    format!("\u{feff}{{\r\n\t\"note\": \"v1\",\r\n\t\"next\": {next}\r\n}}")
}

fn step(tab: &Tab) -> String {
    let number = tab.tabs(&["step", "next"]).ok().out;
    tab.commit(&format!("{number}.txt"), "work\n", &format!("STEP {number}"));
    number
}

fn history(lab: &Lab) -> Vec<u32> {
    let next = |commit: &str| {
        lab.git(&["show", &format!("{commit}:{FILE}")]).split_whitespace().nth(4).unwrap().parse().unwrap()
    };
    lab.git(&["rev-list", "--reverse", "HEAD", "--", FILE]).lines().map(next).collect()
}

#[test]
fn each_landing_brings_it_up_in_its_own_form() {
    let lab = configured(CONFIG, &[(FILE, &form(1662))]);
    let tabs = ["a", "b", "c", "d"].map(|id| lab.enter(id));
    assert_eq!(step(&tabs[0]), "1662");
    assert_eq!(tabs[0].json(&["promote"])["commits"], 1);
    assert_eq!(lab.read(FILE), form(1663));
    assert_eq!(tabs[0].head(), lab.head());
    all_at_once(&tabs, |tab| {
        step(tab);
        tab.tabs(&["promote"]).ok();
    });
    assert_eq!(lab.read(FILE), form(1667));
    assert!(history(&lab).is_sorted());
    lab.assert_sound();
}

#[test]
fn tabs_that_write_it_themselves_neither_conflict_nor_lower_it() {
    let lab = configured(CONFIG, &[(FILE, &form(10))]);
    let [a, b, c, d] = ["a", "b", "c", "d"].map(|id| lab.enter(id));
    for (tab, next) in [(&a, 13), (&b, 12), (&c, 3)] {
        tab.write(FILE, form(next));
        tab.commit(&tab.id, "work\n", "Work");
        tab.tabs(&["promote"]).ok();
        assert_eq!(lab.read(FILE), form(13));
    }
    d.write(FILE, form(11));
    d.tabs(&["sync"]).ok().says("keeps the higher number");
    d.commit(FILE, &form(2), "Lower");
    d.tabs(&["promote"]).ok();
    d.git(&["rm", "-q", FILE]);
    d.git(&["commit", "-qm", "Remove"]);
    d.tabs(&["promote"]).ok();
    assert_eq!(history(&lab), [10, 13]);
}

#[test]
fn an_undo_does_not_lower_it() {
    let lab = configured(CONFIG, &[(FILE, &form(10))]);
    let a = lab.enter("a");
    step(&a);
    a.tabs(&["promote"]).ok();
    a.tabs(&["undo"]).ok();
    assert_eq!((lab.has("10.txt"), lab.read(FILE)), (false, form(11)));
    a.tabs(&["promote"]).ok();
    assert_eq!((lab.has("10.txt"), history(&lab)), (true, vec![10, 11]));
}

#[test]
fn a_missing_untracked_or_edited_file_stops_nothing() {
    let lab = configured(CONFIG, &[]);
    let a = lab.enter("a");
    step(&a);
    a.tabs(&["promote"]).ok();
    assert_eq!(lab.git(&["show", &format!("HEAD:{FILE}")]), "{\"next\": 2}");
    lab.write(FILE, "{\"next\": 5}");
    step(&a);
    a.tabs(&["promote"]).ok().says("uncommitted edits");
    assert_eq!(lab.read(FILE), "{\"next\": 5}");

    let lab = configured(CONFIG, &[(".gitignore", "/data/counter.json\n"), (FILE, "7\n")]);
    let a = lab.enter("a");
    step(&a);
    a.tabs(&["promote"]).ok();
    assert_eq!((lab.read(FILE), lab.git(&["ls-files", FILE])), ("8\n".to_owned(), String::new()));
}
