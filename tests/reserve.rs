//! Reservations of paths.

use crate::lab::{Lab, Ran, Tab, all_at_once};

#[test]
fn a_reservation_is_enforced_at_commit_and_promote_until_it_is_given_up() {
    let lab: Lab = Lab::new();
    let (a, b): (Tab, Tab) = (lab.enter("a"), lab.enter("b"));
    a.at("src").tabs(&["reserve", "*.txt", "../docs/"]).ok();
    assert_eq!(lab.json(&["status"])["tabs"][0]["reservations"], serde_json::json!(["docs", "src/*.txt"]));
    a.commit("src/a.txt", "mine\n", "Mine");
    b.commit("src/other.rs", "free\n", "Free");
    b.write("docs/設計/new.md", "x\n");
    b.sh("git add -A && git commit -m Reserved").fails().says("reserved by tab a");
    b.tabs(&["promote", "-m", "Reserved", "docs"]).exit(3);
    b.sh("git commit -qnm Reserved").ok();
    b.tabs(&["promote"]).exit(3).says("docs/設計/new.md");
    b.tabs(&["unreserve", "docs"]).exit(3);
    a.tabs(&["unreserve", "docs"]).ok();
    b.tabs(&["promote"]).ok();
    a.tabs(&["promote"]).ok();
    a.tabs(&["reserve", "../outside"]).exit(2);
}

#[test]
fn of_overlapping_reservations_one_is_granted() {
    let lab: Lab = Lab::new();
    let asks: Vec<(Tab, &str)> = ["src", "src/a.txt", "src/*.txt", "**/a.*", "."]
        .into_iter()
        .enumerate()
        .map(|(index, glob)| (lab.enter(&format!("t{index}")), glob))
        .collect();
    let mut codes: Vec<Option<i32>> =
        all_at_once(&asks, |(tab, glob)| tab.tabs(&["reserve", glob])).iter().map(|ran: &Ran| ran.code).collect();
    codes.sort();
    assert_eq!(codes, [0, 3, 3, 3, 3].map(Some));
}

#[test]
fn a_reservation_ends_with_its_tab_but_not_with_doubt_about_it() {
    let lab: Lab = Lab::new();
    let [a, b, c] = ["a", "b", "c"].map(|id| lab.enter(id));
    a.tabs(&["reserve", "src"]).ok();
    a.tabs(&["leave"]).ok();
    b.tabs(&["reserve", "src"]).ok();
    b.owner.kill();
    c.commit("src/a.txt", "c\n", "After b's death");
    lab.tabs(&["enter", "ghost", "--no-pid", "--sidecar-only"]).ok();
    lab.tabs(&["--tab", "ghost", "reserve", "src"]).ok();
    c.tabs(&["reserve", "src/a.txt"]).exit(4).says("tabs evict ghost");
    c.tabs(&["promote"]).exit(3).says("tabs evict ghost");
}
