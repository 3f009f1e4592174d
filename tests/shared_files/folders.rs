//! Tabs draft and land files in a folder outside git.

#[cfg(unix)]
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::{append, configured, edit_denial, rule, shell_denial};
use crate::lab::system::symlink;
use crate::lab::{Lab, Place, TABS, Tab, all_at_once};

fn with_notes(more: &str) -> (Lab, Place) {
    let lab = configured(&format!("[[folder]]\npath = \"~/notes\"\n{}{more}", rule("~/notes/*.md", "append")), &[]);
    let notes = lab.at(lab.home.join("notes"));
    notes.write("index.md", "- old\n");
    notes.write("sub/plain.txt", "1\n2\n3\n4\n");
    (lab, notes)
}

/// Drafts a file of the notes, adds a line to the draft, and returns its path.
fn draft(tab: &Tab, name: &str, line: &str) -> String {
    let file = tab.tabs(&["draft", &format!("~/notes/{name}")]).ok().out;
    assert!(file.starts_with(tab.sidecar.dir.to_str().unwrap()), "{file}");
    append(tab, &file, line);
    file
}

fn listing(notes: &Place) -> String {
    notes.sh("find . -type f | sort").ok().out
}

#[test]
fn tabs_land_drafts_at_once_and_leave_nothing_of_ours() {
    let (lab, notes) = with_notes("");
    #[cfg(unix)]
    std::fs::set_permissions(notes.path("index.md"), std::fs::Permissions::from_mode(0o640)).unwrap();
    let (tabs, head) = (["a", "b", "c", "d", "e", "f"].map(|id| lab.enter(id)), lab.head());
    let drafts = tabs.each_ref().map(|tab| draft(tab, "index.md", &format!("- {}\n", tab.id)));
    assert_eq!(
        lab.json(&["status"])["overlaps"][0],
        json!({ "path": "~/notes/index.md", "tabs": ["a", "b", "c", "d", "e", "f"], "conflict": false })
    );
    tabs[0].tabs(&["leave"]).exit(3).says("index.md");
    all_at_once(tabs.iter().zip(&drafts), |(tab, file)| {
        tab.tabs(&["promote", "-m", "Note", file]).ok().says("landed 1 file in ~/notes")
    });
    assert_eq!(notes.sh("sort index.md").out, "- a\n- b\n- c\n- d\n- e\n- f\n- old");
    tabs[0].tabs(&["promote", "-m", "Again", "~/notes/index.md"]).ok().says("nothing to land");
    tabs.iter().for_each(|tab| drop(tab.tabs(&["leave"]).ok()));
    assert_eq!(listing(&notes), "./index.md\n./sub/plain.txt");
    #[cfg(unix)]
    assert_eq!(notes.path("index.md").metadata().unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(lab.head(), head);
}

#[test]
fn a_conflict_changes_no_file_and_a_sync_marks_it() {
    let (lab, notes) = with_notes("");
    let a = lab.enter("a");
    let (index, plain) = (draft(&a, "index.md", "- a\n"), draft(&a, "sub/plain.txt", "a\n"));
    append(&notes, "sub/plain.txt", "person\n");
    a.tabs(&["promote", "-m", "Both", &index, &plain]).exit(6).says("[[merge]]");
    assert_eq!(notes.read("index.md"), "- old\n");
    a.tabs(&["draft", "~/notes/sub"]).exit(3);
    a.tabs(&["sync"]).exit(6);
    a.tabs(&["promote", "-m", "Both", &plain]).exit(6).says("conflict markers");
    a.write(&plain, "1\n2\n3\n4\nperson\na\n");
    notes.write("sub/plain.txt", "0\n1\n2\n3\n4\nperson\n");
    a.tabs(&["promote", "-m", "Both", &index, &plain]).ok();
    assert_eq!(notes.read("sub/plain.txt"), "0\n1\n2\n3\n4\nperson\na\n");
    a.tabs(&["promote", "-m", "Mixed", &index, "README.md"]).exit(2);
}

#[test]
fn undo_keeps_what_came_later_and_gives_the_draft_back() {
    let (lab, notes) = with_notes("");
    let (a, b) = (lab.enter("a"), lab.enter("b"));
    let (first, second) = (draft(&a, "index.md", "- a\n"), draft(&b, "index.md", "- b\n"));
    let new = a.tabs(&["draft", "~/notes/new/one.md"]).exit(1).hint_after("write it as ").to_owned();
    a.write(&new, "new\n");
    a.tabs(&["promote", "-m", "A", &first, &new]).ok();
    b.tabs(&["promote", "-m", "B", &second]).ok();
    a.tabs(&["undo"]).ok();
    assert_eq!((notes.read("index.md"), notes.has("new/one.md")), ("- old\n- b\n".to_owned(), false));
    a.tabs(&["leave"]).exit(3);
    a.tabs(&["undo"]).ok();
    assert_eq!([notes.sh("sort index.md").out, notes.read("new/one.md")], ["- a\n- b\n- old", "new\n"]);
    a.tabs(&["undo"]).ok();
    a.tabs(&["promote", "-m", "A", &first, &new]).ok();
    assert_eq!(notes.read("index.md"), "- old\n- b\n- a\n");

    let log = lab.json(&["log"]);
    let snapshot = log["events"].as_array().unwrap().last().unwrap()["snapshot"].as_str().unwrap();
    a.tabs(&["snapshot", "restore", snapshot]).exit(2);
    a.tabs(&["snapshot", "restore", snapshot, "--to", "old"]).ok();
    assert_eq!(a.read("old/index.md"), "- old\n- b\n");
    lab.tabs(&["doctor"]).ok();
}

#[test]
fn a_killed_promote_lands_all_files_or_none() {
    for (point, lands) in
        [("folder.saved", false), ("folder.intended", true), ("switch.looked", true), ("folder.replaced", true)]
    {
        let (lab, notes) = with_notes("");
        let a = lab.enter("a");
        let (index, plain) = (draft(&a, "index.md", "- a\n"), draft(&a, "sub/plain.txt", "a\n"));
        let promote = ["promote", "-m", "Both", &index, &plain];
        a.cmd(TABS, &promote).kill_at(point);
        assert_eq!(listing(&notes), "./index.md\n./sub/plain.txt");
        lab.tabs(&["status"]).ok();
        assert_eq!(
            [notes.read("index.md").contains("- a"), notes.read("sub/plain.txt").contains('a')],
            [lands; 2],
            "{point}"
        );
        a.tabs(&promote).ok();
        assert_eq!([notes.read("index.md"), notes.read("sub/plain.txt")], ["- old\n- a\n", "1\n2\n3\n4\na\n"]);
        a.tabs(&["undo"]).ok();
        assert_eq!(notes.read("index.md"), "- old\n");
    }
}

#[test]
fn an_edit_during_the_landing_is_kept() {
    let (lab, notes) = with_notes("");
    let a = lab.enter("a");
    let (index, plain) = (draft(&a, "index.md", "- a\n"), draft(&a, "sub/plain.txt", "a\n"));
    let running =
        a.cmd(TABS, &["promote", "-m", "Both", &index, &plain]).pause_at("switch.looked", &lab.home.join("gate"));
    append(&notes, "index.md", "- person\n");
    append(&notes, "sub/plain.txt", "person\n");
    running.finish().exit(6).says("~/notes/sub/plain.txt");
    assert_eq!(
        [notes.read("index.md"), notes.read("sub/plain.txt")],
        ["- old\n- person\n- a\n", "1\n2\n3\n4\nperson\n"]
    );
    a.tabs(&["leave"]).exit(3).says("plain.txt");
}

#[test]
fn it_needs_trust_and_nothing_leads_out_of_it() {
    let (lab, notes) = with_notes("");
    let (a, home) = (lab.enter("a"), lab.at(&lab.home));
    home.write("private/key", "secret\n");
    symlink(home.path("private"), notes.path("out"));
    symlink(home.path("private/key"), notes.path("key"));
    for name in ["~/notes/out/key", "~/notes/key", "~/notes/../private/key", "~/notes/.git/config"] {
        a.tabs(&["draft", name]).fails();
    }
    assert_eq!(a.tabs(&["draft", "~/notes"]).ok().out.lines().count(), 2);
    let index = a.tabs(&["draft", "../notes/index.md"]).ok().out;
    let beside = |name: &str| index.replace("index.md", name);
    for name in ["out/key", "key", ".git/config"] {
        a.write(&beside(name), "mine\n");
        a.tabs(&["promote", "--overwrite", "-m", "Out", &beside(name)]).exit(3);
    }
    symlink(home.path("private/key"), beside("link"));
    a.tabs(&["promote", "-m", "Link", &beside("link")]).exit(3);
    a.write("x", "mine\n");
    a.tabs(&["promote", "--overwrite", "-m", "Out", "x:~/notes/out/key"]).exit(3);
    assert_eq!((home.read("private/key"), notes.has("link")), ("secret\n".to_owned(), false));

    append(&lab, ".tabs.toml", "[[folder]]\npath = \"../private\"\n[[folder]]\npath = \"src\"\n");
    a.tabs(&["draft", "~/private/key"]).exit(3).says("tabs trust");
    a.tabs(&["promote", "--overwrite", "-m", "Out", "x:~/private/key"]).exit(3).says("tabs trust");
    lab.tabs(&["trust"]).ok().says("../private");
    a.tabs(&["draft", "~/private/key"]).ok();
}

#[test]
fn a_file_that_was_not_drafted_replaces_none_unless_it_is_newest() {
    let (lab, notes) = with_notes(&rule("scan.json", "newest"));
    let (a, b) = (lab.enter("a"), lab.enter("b"));
    a.write("x", "a\n");
    std::fs::File::open(a.path("x")).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    b.write("x", "b\n");
    a.tabs(&["promote", "-m", "A", "x:~/notes/index.md"]).exit(3).says("did not start from");
    b.tabs(&["promote", "-m", "B", "x:~/notes/scan.json"]).ok();
    a.tabs(&["promote", "-m", "A", "x:~/notes/scan.json"]).exit(3).says("tab b wrote it");
    a.write("x", "again\n");
    a.tabs(&["promote", "-m", "A", "x:~/notes/scan.json"]).ok();
    assert_eq!(notes.read("scan.json"), "again\n");
}

#[test]
fn an_agent_is_sent_to_a_draft() {
    let (lab, notes) = with_notes("");
    let a = lab.enter("a");
    assert!(edit_denial(&a, notes.path("index.md")).unwrap().contains("tabs draft"));
    assert!(shell_denial(&a, "echo x >> ~/notes/index.md").is_some());
    assert_eq!(edit_denial(&a, draft(&a, "index.md", "")), None);
    assert_eq!(edit_denial(&a, lab.home.join("elsewhere.md")), None);
}
