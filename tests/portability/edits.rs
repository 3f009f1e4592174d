//! Edits that git's locks and git's status do not see.

use serde_json::Value;

use super::{hinted, status};
use crate::lab::{Lab, Ran, Running, TABS, Tab};
use crate::promote::lines;

fn about_to_land(lab: &Lab) -> Tab {
    let tab: Tab = lab.enter("a");
    tab.commit("src/a.txt", &lines(&[(1, "landed")]), "Land");
    tab
}

fn land_around(lab: &Lab, tab: &Tab, edit: &str) -> Ran {
    let landing: Running = tab.cmd(TABS, &["promote"]).pause_at("land.swapped", &lab.home.join("gate"));
    lab.sh(edit).ok();
    landing.finish().ok()
}

#[test]
fn a_file_edited_during_a_landing_gets_what_landed_too() {
    for (setup, end) in
        [("true", "\n"), ("git config core.autocrlf true; rm src/a.txt; git checkout-index -u src/a.txt", "\r\n")]
    {
        let lab: Lab = Lab::new();
        lab.sh(setup).ok();
        let tab: Tab = about_to_land(&lab);
        land_around(&lab, &tab, "sed -i s/9/mine/ src/a.txt").says("merged with what landed: src/a.txt");
        let both: String = lines(&[(1, "landed"), (9, "mine")]);
        assert_eq!([lab.read("src/a.txt"), status(&lab)], [both.replace('\n', end), " M src/a.txt".to_owned()]);
        lab.git(&["commit", "-qam", "Mine"]);
        assert_eq!(lab.git(&["show", "main:src/a.txt"]) + "\n", both);
    }
}

#[test]
fn an_edit_made_while_a_killed_landing_waits_is_merged_once_however_often_recovery_dies() {
    for (line, unmerged) in [(9, false), (1, true)] {
        let lab: Lab = Lab::new();
        about_to_land(&lab).cmd(TABS, &["promote"]).kill_at("land.swapped");
        lab.write("src/a.txt", lines(&[(line, "mine")]));
        for point in ["switch.merged", "switch.index", "switch.index", "store.decided"] {
            lab.cmd(TABS, &["status"]).kill_at(point);
        }
        lab.tabs(&["status"]).ok();
        let marked: &str = "<<<<<<< landed\nlanded\n=======\nmine\n>>>>>>> uncommitted";
        let expected: String = if unmerged { lines(&[(1, marked)]) } else { lines(&[(1, "landed"), (9, "mine")]) };
        assert_eq!((lab.read("src/a.txt"), status(&lab).starts_with("UU")), (expected, unmerged));
        lab.assert_no_locks();
    }
}

#[test]
fn a_file_saved_after_the_last_look_at_it_is_kept() {
    save_after_the_last_look(&|_| Lab::new());
}

#[cfg(unix)]
#[test]
#[ignore = "needs python3-fusepy and /dev/fuse"]
fn it_is_kept_where_two_files_cannot_be_exchanged_too() {
    let mount: super::mount::Mount = super::mount::Mount::new();
    save_after_the_last_look(&|change| mount.lab(&format!("repo-{}", change.len())));
}

fn save_after_the_last_look(new_lab: &dyn Fn(&str) -> Lab) {
    for (change, file) in [("echo landed >src/b.txt", "src/b.txt"), ("rm src/b.txt", "src/b.txt"), ("echo >new", "new")]
    {
        let lab: Lab = new_lab(change);
        let tab: Tab = lab.enter("a");
        tab.sh(&format!("{change} && git add -A && git commit -qm Land")).ok();
        let landing: Running = tab.cmd(TABS, &["promote"]).pause_at("switch.looked", &lab.home.join("gate"));
        lab.write(file, "mine\n");
        landing.finish().ok().says("in conflict with what landed");
        assert!(lab.read(file).contains("mine"), "{change}");
        assert_eq!(lab.sh("find . -name '.tabs-*' ! -path './data/*'").ok().out, "");
    }
}

#[test]
fn an_edit_made_during_that_merge_is_kept_too() {
    let lab: Lab = Lab::new();
    about_to_land(&lab).cmd(TABS, &["promote"]).kill_at("land.swapped");
    lab.write("src/a.txt", lines(&[(9, "mine")]));
    let recovery: Running = lab.cmd(TABS, &["status"]).pause_at("switch.merged", &lab.home.join("gate"));
    lab.write("src/a.txt", lines(&[(5, "more"), (9, "mine")]));
    recovery.finish().ok();
    assert_eq!(lab.read("src/a.txt"), lines(&[(1, "landed"), (5, "more"), (9, "mine")]));
}

#[test]
fn an_edit_that_cannot_be_merged_is_kept_and_stops_a_commit_until_it_is_resolved() {
    for (change, edit, file, state) in [
        ("sed -i s/1/landed/ src/a.txt", "sed -i s/1/mine/ src/a.txt", "src/a.txt", "UU"),
        (r"printf 'landed\0' >src/b.txt", r"printf 'mine\0' >src/b.txt", "src/b.txt", "UU"),
        ("rm src/b.txt", "echo mine >src/b.txt", "src/b.txt", "DU"),
        ("echo landed >new", "echo mine >new", "new", "AA"),
    ] {
        let lab: Lab = Lab::new();
        let tab: Tab = lab.enter("a");
        tab.sh(&format!("{change} && git add -A && git commit -qm Land")).ok();
        let landed: Ran = land_around(&lab, &tab, edit).says("in conflict with what landed");
        assert!(lab.read(file).contains("mine") && lab.git(&["show", &format!(":3:{file}")]).contains("mine"));
        assert_eq!(status(&lab), format!("{state} {file}"));
        lab.try_git(&["commit", "-m", "Undo"]).fails().says("unmerged");
        lab.sh(&format!("echo both >{file} && {} {file} && git commit -qm Resolve", hinted(&landed, "git add"))).ok();
        lab.assert_sound();
    }
}

#[test]
fn a_file_that_is_only_touched_or_deleted_during_a_landing_gets_the_landed_version() {
    for edit in ["cp src/a.txt copy && mv copy src/a.txt", "rm src/a.txt"] {
        let lab: Lab = Lab::new();
        land_around(&lab, &about_to_land(&lab), edit);
        assert_eq!(lab.read("src/a.txt"), lines(&[(1, "landed")]));
        lab.assert_sound();
    }
}

fn restored(lab: &Lab, note: &str, file: &str) -> String {
    let all: Value = lab.json(&["snapshot", "list", "--all"]);
    let found = all["snapshots"].as_array().unwrap().iter().find(|snapshot| snapshot["note"] == note);
    lab.tabs(&["snapshot", "restore", found.unwrap()["id"].as_str().unwrap(), "--to", "../back"]).ok();
    lab.read(&format!("../back/{file}"))
}

fn with_filter(clean: &str, smudge: &str) -> Lab {
    let lab: Lab = Lab::new();
    lab.git(&["config", "filter.own.clean", clean]);
    lab.git(&["config", "filter.own.smudge", smudge]);
    lab.write("file", "key=none\n");
    lab.commit(".gitattributes", "file filter=own\n", "Filter");
    lab
}

#[test]
fn what_a_filter_strips_is_saved_before_a_landing_replaces_or_removes_the_file() {
    for (clean, smudge, edit, change) in [
        ("grep -v ^OUT", "cat", "key=none\nOUT a day's computing\n", "echo more >>file"),
        ("sed 's/=.*/=none/'", "sed s/none/unset/", "key=pw\n", "rm file"),
    ] {
        let lab: Lab = with_filter(clean, smudge);
        let tab: Tab = lab.enter("a");
        tab.sh(&format!("{change} && git commit -qam Change")).ok();
        lab.write("file", edit);
        lab.git(&["add", "file"]);
        assert_eq!(status(&lab), "");
        tab.tabs(&["promote"]).ok().says("what a filter strips from file");
        assert_eq!(restored(&lab, "before a landing", "file"), edit);
    }
}

#[test]
fn a_stripped_edit_that_is_too_large_to_save_is_in_the_way() {
    let lab: Lab = with_filter("grep -v ^OUT", "cat");
    lab.commit(".tabs.toml", "[snapshot]\nmax_file_mb = 1\n", "Limit");
    let tab: Tab = lab.enter("a");
    tab.commit("file", "other\n", "Change");
    lab.write("file", format!("key=none\nOUT {}\n", "7".repeat(2 << 20)));
    lab.git(&["add", "file"]);
    let refused: Ran = tab.tabs(&["promote"]).exit(3).says("no snapshot can hold");
    lab.sh(&format!("mv file ~/kept && {} file", hinted(&refused, "git checkout-index"))).ok();
    tab.tabs(&["promote"]).ok();
}

#[test]
fn drafting_again_saves_what_a_filter_strips_from_the_draft() {
    let lab: Lab = with_filter("grep -v ^OUT", "cat");
    let tab: Tab = lab.enter_with("a", &["--sidecar-only"]);
    tab.sh("tabs draft file && echo OUT kept >>drafts/file && tabs draft file").ok();
    assert_eq!(restored(&lab, "before drafting again", "data/tabs/a/drafts/file"), "key=none\nOUT kept\n");
}

#[test]
fn a_draft_that_was_merged_as_it_landed_still_merges_after_git_gc() {
    for then in ["tabs sync", "true"] {
        let lab: Lab = Lab::new();
        let tab: Tab = lab.enter_with("a", &["--sidecar-only"]);
        tab.tabs(&["draft", "src/a.txt"]).ok();
        lab.commit("src/a.txt", &lines(&[(9, "theirs")]), "Theirs");
        tab.sh("sed -i s/1/mine/ drafts/src/a.txt && tabs promote -m Mine drafts").ok();
        let base: String = tab.git(&["hash-object", "drafts/src/a.txt"]);
        lab.git(&["gc", "-q", "--prune=now"]);
        lab.try_git(&["cat-file", "-e", &base]).fails();
        tab.sh(&format!("sed -i s/5/more/ drafts/src/a.txt && {then} && tabs promote -m More drafts")).ok();
        assert_eq!(lab.read("src/a.txt"), lines(&[(1, "mine"), (5, "more"), (9, "theirs")]));
    }
}

#[test]
fn a_file_that_was_checked_out_under_older_attributes_is_no_edit() {
    let lab: Lab = Lab::new();
    lab.commit(".gitattributes", "a.txt eol=crlf\n", "Convert");
    lab.sh("rm src/a.txt && git checkout -q src && touch -d tomorrow .git/index").ok();
    lab.sh("git rm -q .gitattributes && touch -d tomorrow .git/index && git commit -qm Plain").ok();
    lab.sh("touch -d tomorrow .git/index").ok();
    assert!(lab.read("src/a.txt").contains('\r') && status(&lab).is_empty());
    about_to_land(&lab).tabs(&["promote"]).ok();
    assert_eq!(lab.read("src/a.txt"), lines(&[(1, "landed")]));
}
