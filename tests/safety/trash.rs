//! A large worktree is deleted in the background, and only as far as it has been saved.

use super::{unpack, without_spares};
use crate::lab::{Lab, Place, TABS, Tab, wait_until};

fn large() -> (Lab, Tab) {
    let lab = without_spares("");
    (0..1_100).for_each(|n| lab.write(&format!("many/{}/{n}", n % 20), format!("file {n}\n")));
    lab.commit(".gitignore", "node_modules\n", "Many files");
    let tab = lab.enter("a");
    (lab, tab)
}

/// Ends the tab, and has the deletion killed before it has removed a file. Returns what is left.
fn leave_in_trash(lab: &Lab) -> Place {
    lab.cmd(TABS, &["--tab", "a", "leave", "--force"]).env("TABS_FAILPOINT", "trash.deleting=kill").run().ok();
    assert!(!lab.has("../repo.tabs/a"));
    lab.at(lab.sh("echo ../repo.tabs/_tabs-removed-a.*").out)
}

fn is_empty(lab: &Lab) -> bool {
    lab.sh("ls -A .git/tabs/trash").out.is_empty()
}

#[test]
fn leave_returns_before_the_files_are_gone_and_the_id_is_free_at_once() {
    let (lab, tab) = large();
    tab.write("notes", "uncommitted\n");
    tab.write("node_modules/x/index.js", "x");
    let gate = lab.home.join("gate");
    let leave = lab.cmd(TABS, &["--json", "--tab", "a", "leave", "--force"]);
    let ended = leave.env("TABS_FAILPOINT", format!("trash.deleting=pause:{}", gate.display())).run().ok().json();
    wait_until("the deletion begins", || gate.exists());
    assert_eq!(unpack(&lab, &ended["snapshot"]).read("notes"), "uncommitted\n");
    let again = lab.enter("a");
    again.write("notes", "the second tab's\n");
    std::fs::remove_file(gate).unwrap();
    wait_until("the trash is empty", || is_empty(&lab));
    assert_eq!((lab.sh("ls -A ../repo.tabs").out.as_str(), again.read("notes").as_str()), ("a", "the second tab's\n"));
    again.tabs(&["leave", "--force"]).ok();
    wait_until("the trash is empty", || is_empty(&lab));
    assert!(!lab.has("../repo.tabs"));
    lab.tabs(&["doctor"]).ok();
}

#[test]
fn gc_finishes_a_killed_deletion_and_keeps_what_was_written_since() {
    let (lab, _tab) = large();
    leave_in_trash(&lab).sh("echo new >src/new; echo more >>README.md").ok();
    lab.tabs(&["gc"]).ok().says("_kept-a");
    let kept = lab.sh("cd ../repo.tabs/_kept-a* && find . -type f | sort && cat README.md").ok().out;
    assert_eq!(kept, "./README.md\n./src/new\nreadme\nmore");
    assert!(is_empty(&lab) && lab.tabs(&["log"]).ok().out.contains("_kept-a"));
}

#[test]
fn a_leave_that_is_killed_as_it_hands_over_is_finished_with_nothing_left() {
    let (lab, tab) = large();
    tab.write("notes", "uncommitted\n");
    lab.cmd(TABS, &["--tab", "a", "leave", "--force"]).kill_at("leave.trashed");
    let ended = lab.json(&["--tab", "a", "leave"]);
    assert_eq!(unpack(&lab, &ended["snapshot"]).read("notes"), "uncommitted\n");
    lab.tabs(&["uninstall"]).ok();
    assert!(is_empty(&lab) && !lab.has("../repo.tabs"));
}

#[test]
fn committed_files_are_read_back_before_their_last_copy_goes() {
    for (point, is_intact) in [("leave.trashed", true), ("leave.trashed", false), ("leave.withdrawn", true)] {
        let (lab, _tab) = large();
        let blob = lab.git(&["rev-parse", "HEAD:many/1/1"]);
        lab.cmd(TABS, &["--tab", "a", "leave"]).kill_at(point);
        lab.sh(&format!("rm -f .git/objects/{}/{} .git/tabs/snapshots/vault/objects/pack/*", &blob[..2], &blob[2..]))
            .ok();
        lab.sh("rm many/1/1").ok();
        if !is_intact {
            lab.sh("rm ../repo.tabs/_tabs-removed-a.*/many/1/1").ok();
        }
        let ended = lab.json(&["--tab", "a", "leave"]);
        lab.tabs(&["gc"]);
        if is_intact {
            assert!(!lab.has("../repo.tabs"));
            assert_eq!(unpack(&lab, &ended["snapshot"]).read("many/1/1"), "file 1\n");
        } else {
            assert_eq!(lab.sh("cat ../repo.tabs/_kept-a*/many/2/2").ok().out, "file 2");
        }
    }
}

#[test]
fn a_document_cannot_aim_the_deletion_at_another_folder() {
    let (lab, _tab) = large();
    lab.cmd(TABS, &["--tab", "a", "leave"]).kill_at("leave.trashed");
    lab.write("../precious/file", "precious");
    crate::lab::system::symlink(lab.home.join("precious"), lab.path(".git/tabs/_tabs-removed-x"));
    let document = lab.sh("ls .git/tabs/trash/*").ok().out;
    let mut forged: serde_json::Value = serde_json::from_str(&lab.read(&document)).unwrap();
    forged["files"]["exemptions"]["disposable"] = serde_json::json!(["", "file"]);
    for root in ["../precious", ".git/tabs/_tabs-removed-x/", ".git/tabs/_tabs-removed-x/."] {
        forged["files"]["root"] = lab.path(root).to_str().into();
        lab.write(&document, forged.to_string());
        lab.tabs(&["gc"]).ok();
        assert_eq!(lab.read("../precious/file"), "precious");
    }
}

#[test]
fn the_deletion_does_not_bring_a_deleted_repository_back() {
    let (lab, _tab) = large();
    let pause = format!("trash.deleting=pause:{}", lab.home.join("gate").display());
    lab.cmd(TABS, &["--tab", "a", "leave"]).env("TABS_FAILPOINT", pause).run().ok();
    let home = lab.at(&lab.home);
    wait_until("the deletion begins", || home.has("gate"));
    home.sh("rm -rf repo gate").ok();
    wait_until("the deletion", || crate::lab::system::with_home(&lab.home).is_empty());
    assert!(!home.has("repo") && !home.has("repo.tabs"));
}
