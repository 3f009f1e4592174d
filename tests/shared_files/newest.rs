//! `newest` lands the version that was written later.

use super::{configured, rule};
use crate::lab::{Lab, Place, TABS, Tab};

const SCAN: &str = "1\n2\n3\n4\n5\n6\n7\n";

fn two_tabs() -> (Lab, Tab, Tab) {
    let lab = configured(&rule("scan.txt", "newest"), &[("scan.txt", SCAN)]);
    lab.git(&["commit", "--amend", "--no-edit", "--date=1 hour ago"]);
    let (early, late) = (lab.enter("early"), lab.enter("late"));
    (lab, early, late)
}

/// Writes the two scans, which git would merge without a conflict.
fn scan(early: (&Place, &str), late: (&Place, &str)) -> [String; 2] {
    let contents = [format!("early\n{SCAN}"), format!("{SCAN}late\n")];
    early.0.write(early.1, &contents[0]);
    let file = std::fs::File::options().write(true).open(early.0.path(early.1)).unwrap();
    file.set_modified(std::time::SystemTime::now() - std::time::Duration::from_secs(60)).unwrap();
    late.0.write(late.1, &contents[1]);
    contents
}

#[test]
fn the_later_scan_lands_in_either_order_and_the_earlier_names_it() {
    for way in ["output", "draft", "file", "commit", "squash"] {
        for is_late_first in [false, true] {
            let (lab, early, late) = two_tabs();
            let (name, flags): (&str, &[&str]) = match way {
                "output" => ("scan-outputs/x", &["-m", "Scan", "scan-outputs/x:scan.txt"]),
                "draft" => ("drafts/scan.txt", &["-m", "Scan", "drafts/scan.txt"]),
                "file" => ("scan.txt", &["-m", "Scan", "scan.txt"]),
                "commit" => ("scan.txt", &[]),
                _ => ("scan.txt", &["--squash", "-m", "Scan"]),
            };
            let places = [&early, &late].map(|tab| if name == "scan.txt" { &tab.place } else { &tab.sidecar });
            [&early, &late]
                .iter()
                .filter(|_| way == "draft")
                .for_each(|tab| drop(tab.tabs(&["draft", "scan.txt"]).ok()));
            let [_, later] = scan((places[0], name), (places[1], name));
            [&late, &early]
                .iter()
                .filter(|_| !flags.contains(&name) && name == "scan.txt")
                .for_each(|tab| drop(tab.git(&["commit", "-qam", "Scan"])));
            let promote = [&["promote"], flags].concat();
            if is_late_first {
                late.tabs(&promote).ok();
                early.tabs(&promote).exit(3).says("tab late wrote it");
            } else {
                early.tabs(&promote).ok();
                late.tabs(&promote).ok().says("merged scan.txt by newest");
            }
            assert_eq!(lab.read("scan.txt"), later, "{way}");
        }
    }
}

#[test]
fn a_scan_that_was_overtaken_in_the_queue_is_refused() {
    let (lab, early, late) = two_tabs();
    let [_, later] = scan((&early.sidecar, "x"), (&late.sidecar, "x"));
    let promote = ["promote", "-m", "Scan", "x:scan.txt"];
    let ahead = late.cmd(TABS, &promote).pause_at("promote.queued", &lab.home.join("gate"));
    let behind = early.cmd(TABS, &promote).spawn();
    behind.wait_to_say("waiting at place 2");
    ahead.finish().ok();
    assert!(behind.finish().exit(3).err.contains("tab late"));
    assert_eq!(lab.read("scan.txt"), later);
}

#[test]
fn an_earlier_scan_lands_with_overwrite_or_is_dropped_by_a_sync() {
    let (lab, early, late) = two_tabs();
    let [earlier, later] = scan((&early, "scan.txt"), (&late, "scan.txt"));
    early.commit("other.txt", "other\n", "Scan and more");
    late.tabs(&["promote", "-m", "Scan", "scan.txt"]).ok();
    early.tabs(&["sync"]).ok().says("the landed version stays");
    assert_eq!(early.read("scan.txt"), later);
    early.tabs(&["undo"]).ok();
    assert_eq!(early.read("scan.txt"), earlier);
    early.tabs(&["promote", "--overwrite", "-m", "Scan", "scan.txt"]).ok();
    assert_eq!(lab.read("scan.txt"), earlier);
}

#[test]
fn a_version_that_a_person_committed_goes_by_its_commit() {
    let (lab, early, late) = two_tabs();
    let [_, later] = scan((&early.sidecar, "x"), (&lab, "scan.txt"));
    lab.git(&["commit", "-qam", "Scan"]);
    early.tabs(&["promote", "-m", "Scan", "x:scan.txt"]).exit(3).says("Test committed it");
    late.sidecar.write("x", later + "again\n");
    late.tabs(&["promote", "-m", "Scan", "x:scan.txt"]).ok();
}

#[test]
fn parked_and_uncommitted_scans_keep_their_time() {
    let (_lab, early, late) = two_tabs();
    let [_, later] = scan((&early, "scan.txt"), (&late, "scan.txt"));
    late.tabs(&["park"]).ok();
    early.tabs(&["promote", "-m", "Scan", "scan.txt"]).ok();
    late.tabs(&["sync"]).ok();
    late.tabs(&["unpark"]).ok().says("by newest");
    assert_eq!(late.read("scan.txt"), later);
}

#[test]
fn a_scan_that_was_only_put_back_is_no_later_for_it() {
    for before in ["tabs park && tabs unpark", "true"] {
        let (lab, early, late) = two_tabs();
        let [earlier, later] = scan((&early, "scan.txt"), (&late, "scan.txt"));
        early.sh(before).ok();
        late.tabs(&["promote", "-m", "Scan", "scan.txt"]).ok();
        early.tabs(&["promote", "-m", "Scan", "scan.txt"]).exit(3);
        early.sh("tabs sync && tabs undo").ok();
        assert_eq!(early.read("scan.txt"), earlier);
        early.tabs(&["promote", "-m", "Scan", "scan.txt"]).exit(3);
        assert_eq!(lab.read("scan.txt"), later);
    }
}

#[test]
fn a_rebase_by_git_does_not_renew_a_scan() {
    let (lab, early, late) = two_tabs();
    scan((&early, "scan.txt"), (&late, "scan.txt"));
    early.sh("GIT_COMMITTER_DATE=\"$(($(date +%s) - 60)) +0000\" git commit -qam Scan").ok();
    lab.commit("other.txt", "other\n", "Other");
    early.git(&["rebase", "-q", "main"]);
    late.tabs(&["promote", "-m", "Scan", "scan.txt"]).ok();
    early.tabs(&["promote"]).exit(3).says("tab late wrote it");
}
