//! A user's merge driver is used wherever `tabs` merges or forecasts.

use super::{append, commit_more, configured};
use crate::lab::Lab;

/// This driver sorts the lines of both sides together, and fails on the word `clash`.
fn with_driver() -> Lab {
    let lab = configured("", &[("a b.rs", "m\n"), (".gitattributes", "*.rs merge=sorted\n")]);
    let script =
        "#!/bin/sh\ntest \"$4\" = 'a b.rs' && ! grep -q clash \"$2\" \"$3\" && sort -u -o \"$2\" \"$2\" \"$3\"\n";
    lab.at(&lab.home).write_executable("sorted", script);
    lab.git(&["config", "merge.sorted.driver", &format!("{}/sorted %O %A %B %P", lab.home.display())]);
    lab
}

#[test]
fn promote_sync_drafts_and_unpark_use_the_driver() {
    let lab = with_driver();
    let [a, promoted, synced, drafted, parked] = ["a", "b", "c", "d", "e"].map(|id| lab.enter(id));
    drafted.tabs(&["draft", "a b.rs"]).ok();
    append(&drafted.sidecar, "drafts/a b.rs", "d\n");
    [&a, &promoted].iter().for_each(|tab| commit_more(tab, "a b.rs", &format!("{}\n", tab.id)));
    [&synced, &parked].iter().for_each(|tab| append(tab, "a b.rs", &format!("{}\n", tab.id)));
    parked.tabs(&["park"]).ok();
    [&a, &promoted].iter().for_each(|tab| drop(tab.tabs(&["promote"]).ok()));
    [&synced, &drafted, &parked].iter().for_each(|tab| drop(tab.tabs(&["sync"]).ok()));
    parked.tabs(&["unpark"]).ok();
    assert_eq!(lab.read("a b.rs"), "a\nb\nm\n");
    assert_eq!(synced.read("a b.rs"), "a\nb\nc\nm\n");
    assert_eq!(drafted.sidecar.read("drafts/a b.rs"), "a\nb\nd\nm\n");
    assert_eq!(parked.read("a b.rs"), "a\nb\ne\nm\n");
    lab.assert_sound();
}

#[test]
fn the_forecast_asks_the_driver() {
    let lab = with_driver();
    let (a, b) = (lab.enter("a"), lab.enter("b"));
    let conflicts = || lab.json(&["status"])["overlaps"][0]["conflict"].clone();
    append(&a, "a b.rs", "a\n");
    append(&b, "a b.rs", "b\n");
    assert_eq!(conflicts(), false);
    b.write("a b.rs", "clash\nm\n");
    assert_eq!(conflicts(), true);
    lab.git(&["config", "merge.sorted.driver", "not-installed %A"]);
    b.write("a b.rs", "b\nm\n");
    assert_eq!(conflicts(), true);
}

#[test]
fn no_strategy_is_offered_for_a_conflict_that_the_driver_has_found() {
    let lab = with_driver();
    let (a, b) = (lab.enter("a"), lab.enter("b"));
    commit_more(&a, "a b.rs", "a\n");
    commit_more(&b, "a b.rs", "clash\n");
    a.tabs(&["promote"]).ok();
    assert!(!b.tabs(&["promote"]).exit(6).err.contains("[[merge]]"));
}

#[test]
fn global_attributes_still_count_in_a_sync_with_strategies() {
    let lab = with_driver();
    lab.at(&lab.home).write(".config/git/attributes", "* merge=sorted");
    lab.git(&["rm", "-q", ".gitattributes"]);
    lab.write("log.md", "- old\n");
    commit_more(&lab, ".tabs.toml", &super::rule("log.md", "append"));
    let (a, b) = (lab.enter("a"), lab.enter("b"));
    for tab in [&a, &b] {
        append(tab, "a b.rs", &format!("{}\n", tab.id));
        append(tab, "log.md", &format!("- {}\n", tab.id));
    }
    a.git(&["commit", "-qam", "A"]);
    a.tabs(&["promote"]).ok();
    b.tabs(&["sync"]).ok();
    assert_eq!([b.read("a b.rs"), b.read("log.md")], ["a\nb\nm\n", "- old\n- a\n- b\n"]);
}

#[test]
fn a_strategy_comes_before_a_driver_that_still_gets_the_other_files() {
    let lab = with_driver();
    ["log.rs", "log.md", "other.md"].iter().for_each(|name| lab.write(name, "- old\n"));
    append(&lab, ".gitattributes", "*.md merge=union\n");
    commit_more(&lab, ".tabs.toml", &super::rule("log.*", "append"));
    let (a, b) = (lab.enter("a"), lab.enter("b"));
    let names = ["a b.rs", "log.rs", "log.md", "other.md"];
    for tab in [&a, &b] {
        names.iter().for_each(|name| append(tab, name, &format!("- {}\n", tab.id)));
    }
    a.git(&["commit", "-qam", "A"]);
    a.tabs(&["promote"]).ok();
    b.tabs(&["sync"]).ok().says("merged log.rs by append").says("merged log.md by append");
    let in_order = "- old\n- a\n- b\n";
    assert_eq!(names.map(|name| b.read(name)), ["- a\n- b\nm\n", in_order, in_order, in_order]);
}

#[test]
fn the_forecast_reads_the_attributes_of_all_files_at_once() {
    let lab = with_driver();
    for tab in [lab.enter("a"), lab.enter("b")] {
        ["x", "y", "z"].iter().for_each(|name| tab.write(name, &tab.id));
    }
    assert_eq!(lab.tabs(&["-v", "status"]).ok().err.matches("git check-attr").count(), 1);
}
