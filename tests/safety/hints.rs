//! The commands that errors about tabs, snapshots and set-up suggest are run, and work.

use serde_json::{Value, json};

use super::{CHECK, follow, tab_ids, without_spares};
use crate::lab::{Lab, Ran, Tab};

#[test]
fn the_hints_of_leave_and_gc_work() {
    let lab: Lab = without_spares("");
    let [a, b, c]: [Tab; 3] = ["a", "b", "c"].map(|id| lab.enter(id));
    a.commit("new", "new", "New");
    follow(&a, &a.tabs(&["leave"]).exit(3), "tabs promote").ok();
    follow(&lab, &a.tabs(&["leave"]).ok(), "cd ").ok();
    b.write("work", "work");
    follow(&b, &b.tabs(&["leave"]).exit(3), "tabs --tab b leave").ok();
    c.write("work", "work");
    c.owner.kill();
    let resumed: Ran = follow(&lab, &lab.tabs(&["gc"]).ok(), "tabs enter c").ok();
    assert_eq!((lab.at(resumed.out).read("work"), tab_ids(&lab)), ("work".to_owned(), vec!["c".to_owned()]));
}

#[test]
fn the_hints_of_enter_and_doctor_work() {
    let lab: Lab = without_spares("");
    lab.tabs(&["enter", "Amber", "--no-pid"]).ok();
    let evicted: Ran = follow(&lab, &lab.tabs(&["enter", "Amber"]).exit(4), "tabs evict").ok();
    let clash: Ran = lab.tabs(&["enter", "amber"]).exit(2);
    lab.sh("rm -r ../repo.tabs/Amber").ok();
    let missing: Ran = lab.tabs(&["doctor"]).exit(1);
    for hint in [&missing, &clash, &evicted] {
        follow(&lab, hint, "tabs enter Amber").ok().says("resumed");
    }
    lab.sh("rm -r ../repo.tabs/Amber; echo mine >../repo.tabs/Amber").ok();
    follow(&lab, &lab.tabs(&["doctor"]).exit(1), "tabs --tab Amber leave").ok();
    lab.tabs(&["doctor"]).ok();
}

#[test]
fn the_hints_of_snapshots_work() {
    let lab: Lab = without_spares("snapshot.max_file_mb = 1");
    let tab: Tab = lab.enter("a");
    follow(&tab, &tab.tabs(&["snapshot", "restore"]).exit(1), "tabs snapshot list").ok();
    tab.write("README.md", "parked\n");
    follow(&tab, &tab.tabs(&["unpark"]).exit(1), "tabs park").ok();
    tab.write("README.md", vec![b'x'; 2 << 20]);
    for (args, code) in [(&["unpark"][..], 6), (&["snapshot", "restore"], 3)] {
        follow(&lab, &tab.tabs(args).exit(code), "tabs snapshot restore").ok();
        assert_eq!(lab.sh("cat DIR/README.md; rm -r DIR").out, "parked");
    }
}

#[test]
fn the_hints_of_tracking_and_checks_work() {
    let lab: Lab = without_spares(CHECK);
    let tab: Tab = lab.enter("a");
    follow(&tab, &tab.tabs(&["untrack", "t"]).exit(1), "tabs ps").ok();
    tab.tabs(&["track", "t", "--cleanup", "true"]).ok();
    follow(&tab, &tab.tabs(&["track", "t", "--cleanup", ":"]).exit(3), "tabs untrack").ok();
    tab.tabs(&["track", "t", "--cleanup", "test -e ~/works"]).ok();
    tab.commit("new", "new", "New");
    follow(&tab, &tab.tabs(&["promote"]).exit(3), "tabs trust").ok();
    follow(&tab, &tab.tabs(&["check", "--report"]).exit(1), "tabs check").ok();
    lab.write(".git/tabs/trusted.json", "");
    follow(&tab, &tab.tabs(&["promote"]).exit(1), "tabs trust").ok();
    tab.tabs(&["promote"]).ok();
    let left: Ran = tab.tabs(&["leave"]).ok();
    lab.write("../works", "");
    assert!(follow(&lab, &left, "tabs gc").ok().out.contains("removed tracked t"));
}

#[test]
fn the_hints_of_setting_up_work() {
    let lab: Lab = Lab::empty("my repo", &[]);
    follow(&lab, &lab.tabs(&["init"]).exit(1), "git commit").ok();
    lab.sh("tabs init && git branch -m trunk").ok();
    follow(&lab.at(".."), &lab.tabs(&["enter", "a"]).exit(1), "tabs -C").ok();
    lab.write(".git/tabs/settings.json", "");
    follow(&lab, &lab.tabs(&["enter", "a"]).exit(1), "tabs init").ok();
    lab.enter("a");
}

#[test]
fn the_hint_for_when_all_ports_are_taken_works() {
    let lab: Lab = without_spares("");
    let tab: Tab = lab.enter_with("a", &["--sidecar-only"]);
    let mut record: Value = serde_json::from_str(&lab.git(&["cat-file", "blob", "refs/tabs/tabs/a"])).unwrap();
    let own: Value = record["port"].clone();
    // Tabs without an owner, which gc leaves alone, hold every other block.
    for port in (20_000..32_000).step_by(10).filter(|port| own != *port) {
        (record["id"], record["port"], record["owner"]) = (json!(format!("t{port}")), json!(port), Value::Null);
        lab.write(&format!("../records/t{port}"), record.to_string());
    }
    let store: &str = "ls ../records >../ids; sed 's,^,../records/,' ../ids | git hash-object -w --stdin-paths |
        paste -d' ' ../ids - | sed 's,^,create refs/tabs/tabs/,' | git -c core.hooksPath=/dev/null update-ref --stdin";
    lab.sh(store).ok();
    tab.owner.kill();
    let enter: [&str; 5] = ["--json", "enter", "b", "--no-pid", "--sidecar-only"];
    follow(&lab, &lab.tabs(&enter[1..]).exit(3).says("ports are taken"), "tabs gc").ok();
    assert_eq!(lab.tabs(&enter).ok().json()["port"], own);
}
