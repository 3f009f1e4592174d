//! Drafts, and other files that land from a sidecar.

use crate::lab::{Lab, Tab};
use crate::promote::{lines, subjects};

const DRAFT: &str = "drafts/src/a.txt";

fn drafting(lab: &Lab, id: &str, edit: (usize, &str)) -> Tab {
    let tab: Tab = lab.enter_with(id, &["--sidecar-only"]);
    tab.tabs(&["draft", "src/a.txt"]).ok();
    tab.write(DRAFT, lines(&[edit]));
    tab
}

#[test]
fn two_tabs_drafts_of_one_file_merge_again_and_again() {
    let lab: Lab = Lab::new();
    let [a, b] = [drafting(&lab, "a", (1, "a")), drafting(&lab, "b", (9, "b"))];
    a.tabs(&["promote", "-m", "A", DRAFT]).ok();
    b.tabs(&["promote", "-m", "B", DRAFT]).ok();
    b.tabs(&["promote", "-m", "Unchanged", DRAFT]).ok();
    b.write(DRAFT, lines(&[(9, "again")]));
    b.tabs(&["promote", "-m", "Again", DRAFT]).ok();
    assert_eq!(lab.read("src/a.txt"), lines(&[(1, "a"), (9, "again")]));
    assert_eq!(subjects(&lab), "Start,A,B,Again");
    lab.assert_sound();
}

#[test]
fn ledger_drafts_merge_by_union() {
    let lab: Lab = Lab::new();
    lab.commit(".gitattributes", "a.txt merge=union\n", "Union");
    for tab in [drafting(&lab, "a", (9, "9\na")), drafting(&lab, "b", (9, "9\nb"))] {
        tab.tabs(&["promote", "-m", "Entry", DRAFT]).ok();
    }
    assert_eq!(lab.read("src/a.txt"), lines(&[(9, "9\na\nb")]));
}

#[test]
fn an_unrelated_version_replaces_a_file_only_with_overwrite() {
    let lab: Lab = Lab::new();
    lab.commit("scan.json", "590\n", "Fresh");
    let tab: Tab = lab.enter_with("a", &["--sidecar-only"]);
    tab.sh("echo 333 | tee drafts/scan.json scan-outputs/old").ok();
    tab.tabs(&["promote", "-m", "Old", "drafts/scan.json"]).exit(3).says("--overwrite");
    tab.tabs(&["promote", "-m", "Old", "scan-outputs/old:scan.json"]).exit(3).says("--overwrite");
    assert_eq!(lab.read("scan.json"), "590\n");
    tab.tabs(&["promote", "-m", "Old", "--overwrite", "drafts/scan.json"]).ok();
    assert_eq!(lab.read("scan.json"), "333\n");
}

#[test]
fn a_drafts_starting_point_does_not_vouch_for_another_file() {
    let lab: Lab = Lab::new();
    let tab: Tab = drafting(&lab, "a", (1, "draft"));
    tab.write("scan-outputs/stale", lines(&[(5, "scan")]));
    lab.commit("src/a.txt", &lines(&[(9, "theirs")]), "Theirs");
    tab.tabs(&["sync"]).ok();
    tab.tabs(&["promote", "-m", "Stale", "scan-outputs/stale:src/a.txt"]).exit(3);
    tab.tabs(&["promote", "-m", "Stale", "--overwrite", "scan-outputs/stale:src/a.txt"]).ok();
    tab.tabs(&["promote", "-m", "Draft", DRAFT]).ok();
    assert_eq!(lab.read("src/a.txt"), lines(&[(1, "draft"), (5, "scan")]));
}

#[test]
fn a_sidecar_only_tab_resolves_a_conflict_in_its_draft() {
    let lab: Lab = Lab::new();
    let tab: Tab = drafting(&lab, "a", (5, "mine"));
    lab.commit("src/a.txt", &lines(&[(1, "one"), (5, "theirs")]), "Theirs");
    tab.tabs(&["promote", "-m", "Mine", DRAFT]).exit(6).says("tabs sync");
    tab.tabs(&["sync"]).exit(6).says("src/a.txt");
    assert!(["one", "mine", "theirs", "<<<<<<<"].iter().all(|text| tab.read(DRAFT).contains(text)));
    tab.tabs(&["promote", "-m", "Mine", DRAFT]).exit(6).says("markers");
    tab.write(DRAFT, lines(&[(1, "one"), (5, "both")]));
    tab.tabs(&["promote", "-m", "Mine", DRAFT]).ok();
    assert_eq!(lab.read("src/a.txt"), lines(&[(1, "one"), (5, "both")]));
}

#[test]
fn a_draft_does_not_bring_back_a_deleted_file_unasked() {
    let lab: Lab = Lab::new();
    let tab: Tab = drafting(&lab, "a", (5, "mine"));
    lab.sh("rm src/a.txt; git commit -qam Remove").ok();
    tab.tabs(&["promote", "-m", "Mine", DRAFT]).exit(6);
    tab.tabs(&["sync"]).exit(6).says("--overwrite");
    assert_eq!((lab.has("src/a.txt"), tab.read(DRAFT)), (false, lines(&[(5, "mine")])));
}

#[test]
fn drafting_again_never_replaces_edits() {
    let lab: Lab = Lab::new();
    let tab: Tab = drafting(&lab, "a", (5, "mine"));
    tab.tabs(&["draft", "src"]).exit(3).says("src/a.txt");
    assert_eq!((tab.read(DRAFT), tab.has("drafts/src/b.txt")), (lines(&[(5, "mine")]), false));
}

#[test]
fn bad_sources_and_destinations_land_nothing() {
    let lab: Lab = Lab::new();
    let [tab, _other] = [drafting(&lab, "a", (1, "a")), drafting(&lab, "b", (9, "b"))];
    for (destination, code) in [("../x", 2), (".git/config", 2), ("/x", 2), ("src", 3), ("data/tabs/b/x", 3)] {
        tab.tabs(&["promote", "-m", "Bad", &format!("{DRAFT}:{destination}")]).exit(code);
    }
    tab.tabs(&["promote", "-m", "Bad", "../b/drafts/src/a.txt:x"]).exit(3).says("tab b");
    assert_eq!(subjects(&lab), "Start");
}
