//! The ways on that named paths, drafts and reservations offer, each taken.

use super::hinted;
use crate::lab::{Lab, Place, Ran, Tab};
use crate::promote::lines;

/// What follows `start` in a failure's hint.
#[track_caller]
fn after<'a>(ran: &'a Ran, start: &str) -> &'a str {
    ran.err.split_once(start).unwrap_or_else(|| panic!("no {start:?} in: {}", ran.err)).1
}

#[test]
fn a_file_that_did_not_start_from_the_current_version_lands_by_way_of_a_draft() {
    let lab: Lab = Lab::new();
    let tab: Tab = lab.enter_with("a", &["--sidecar-only"]);
    tab.write("drafts/src/a.txt", "blind\n");
    let refused: Ran = tab.tabs(&["promote", "-m", "Blind", "drafts/src/a.txt"]).exit(3).says("move your file aside");
    tab.sh(&format!("mv drafts/src/a.txt scratch && {}", hinted(&refused, "tabs draft").replace("PATH", "src/a.txt")))
        .ok();
    tab.sh("cat scratch/a.txt >>drafts/src/a.txt && tabs promote -m Seen drafts/src/a.txt").ok();
    assert_eq!(lab.read("src/a.txt"), lines(&[]) + "blind\n");
}

#[test]
fn a_file_with_no_place_lands_once_it_is_given_one() {
    let lab: Lab = Lab::new();
    let tab: Tab = lab.enter_with("a", &["--sidecar-only"]);
    tab.write("scratch/it's here", "1\n");
    let refused: Ran = tab.tabs(&["promote", "-m", "Lost", "scratch/it's here"]).exit(2);
    tab.sh(&format!("tabs promote -m Placed {}", after(&refused, "say where it lands: ").replace("DEST", "placed")))
        .ok();
    let missing: Ran = tab.tabs(&["draft", "new"]).exit(1);
    tab.write(after(&missing, "write it as "), "2\n");
    tab.tabs(&["promote", "-m", "New", "drafts"]).ok();
    assert_eq!([lab.read("placed"), lab.read("new")], ["1\n", "2\n"]);
}

#[test]
fn an_edited_draft_takes_in_newer_changes_and_a_binary_one_overwrites() {
    let lab: Lab = Lab::new();
    lab.commit("image", "\0old", "Image");
    let tab: Tab = lab.enter_with("a", &["--sidecar-only"]);
    tab.sh("tabs draft src/a.txt && sed -i s/1/mine/ drafts/src/a.txt").ok();
    lab.commit("src/a.txt", &lines(&[(9, "theirs")]), "Theirs");
    tab.sh(&hinted(&tab.tabs(&["draft", "src/a.txt"]).exit(3), "tabs sync")).ok();
    assert_eq!(tab.read("drafts/src/a.txt"), lines(&[(1, "mine"), (9, "theirs")]));
    tab.sh(r"tabs draft image && printf '\0mine' >drafts/image").ok();
    lab.commit("image", "\0theirs", "Theirs");
    tab.sh(&hinted(&tab.tabs(&["sync"]).exit(6), "tabs promote")).ok();
    assert_eq!(lab.read("image"), "\0mine");
}

#[test]
fn a_reservation_is_given_up_or_its_unknown_holder_evicted() {
    let lab: Lab = Lab::new();
    let [a, b] = ["a", "b"].map(|id| lab.enter(id));
    a.tabs(&["reserve", "src/*.txt"]).ok();
    a.sh(&hinted(&b.tabs(&["reserve", "src"]).exit(3), "tabs unreserve")).ok();
    b.tabs(&["reserve", "src"]).ok();
    lab.sh("tabs enter ghost --no-pid --sidecar-only && tabs --tab ghost reserve docs").ok();
    b.sh(&format!("tabs evict{}", after(&b.tabs(&["reserve", "docs"]).exit(4), "tabs evict"))).ok();
    b.tabs(&["reserve", "docs"]).ok();
}

#[test]
fn another_clones_reservation_is_looked_at_again_and_evicted() {
    let lab: Lab = crate::lab::server::published();
    lab.commit(".tabs.toml", "[remote]\nname = \"origin\"\n", "Share claims");
    lab.sh("git push -q && git clone -q ../origin.git ../far").ok();
    let (far, tab): (Place, Tab) = (lab.at("../far"), lab.enter("a"));
    far.sh("tabs enter ghost --no-pid --sidecar-only && tabs --tab ghost reserve docs").ok();
    let refused: Ran = tab.tabs(&["reserve", "docs"]).exit(4);
    assert!(tab.sh(&hinted(&refused, "tabs status")).ok().out.contains("ghost"));
    tab.sh(after(&refused, "run: ")).ok();
    tab.tabs(&["reserve", "docs"]).ok();
}

#[test]
fn outside_a_repository_one_can_be_made() {
    let lab: Lab = Lab::new();
    lab.write("../plain/file", "");
    let plain: Place = lab.at("../plain");
    plain.sh(&hinted(&plain.tabs(&["step", "next"]).exit(1), "git init")).ok();
    plain.commit("file", "1\n", "Start");
    plain.tabs(&["step", "next"]).ok();
}

#[test]
fn commits_with_no_shared_history_land_once_they_are_picked() {
    let lab: Lab = Lab::new();
    let tab: Tab = lab.enter("a");
    tab.sh("git switch -q --orphan apart").ok();
    tab.commit("mine", "1\n", "Mine");
    let refused: Ran = tab.tabs(&["promote"]).exit(3).says("no history");
    tab.sh(&hinted(&refused, "git rebase")).ok();
    tab.tabs(&["promote"]).ok();
    assert!(lab.has("mine") && lab.has("README.md"));
}
