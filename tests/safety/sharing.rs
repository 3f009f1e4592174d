//! Snapshots beside other commands, and beside other users.

use serde_json::Value;

use super::{unpack, without_spares};
use crate::lab::{Lab, Running, TABS, Tab};

#[test]
fn a_snapshot_that_stands_still_holds_up_nobody_and_loses_nothing_to_gc() {
    let lab: Lab = without_spares("snapshot.keep = 1");
    let (a, b): (Tab, Tab) = (lab.enter("a"), lab.enter("b"));
    a.write("work", "work");
    let save: Running =
        a.cmd(TABS, &["--json", "snapshot", "save"]).pause_at("snapshot.stored", &lab.home.join("gate"));
    b.commit("new", "new", "New");
    b.sh("for n in 1 2; do echo $n >README.md; git checkout -- README.md; done; tabs promote && tabs gc && tabs leave")
        .ok();
    assert_eq!(unpack(&lab, &save.finish().ok().json()["id"]).read("work"), "work");
}

#[test]
fn a_repack_spares_an_old_object_that_a_new_snapshot_has_come_to_need() {
    let lab: Lab = without_spares("snapshot.keep = 1");
    lab.sh("for text in old new; do echo $text >f; tabs snapshot save; done").ok();
    let gc: Running = lab.cmd(TABS, &["gc"]).pause_at("snapshot.repacked", &lab.home.join("gate"));
    lab.write("f", "old\n");
    let id: Value = lab.json(&["snapshot", "save"])["id"].clone();
    lab.write("f", "neither");
    gc.finish().ok();
    assert_eq!(unpack(&lab, &id).read("f"), "old\n");
}

#[test]
fn park_unpark_and_restore_keep_an_edit_made_while_they_save() {
    let lab: Lab = without_spares("");
    let tab: Tab = lab.enter("a");
    for (before, args) in [
        ("echo first >README.md", &["park"][..]),
        ("tabs park", &["unpark"]),
        ("tabs snapshot save && echo other >README.md", &["snapshot", "restore"]),
    ] {
        tab.sh(before).ok();
        let running: Running = tab.cmd(TABS, args).pause_at("snapshot.stored", &lab.home.join("gate"));
        tab.write("README.md", before);
        running.finish().exit(3).says("changed while");
        assert_eq!(tab.read("README.md"), before);
    }
}

#[test]
fn command_lines_and_output_are_private_also_where_an_earlier_release_stored_them() {
    let lab: Lab = without_spares("[[check]]\nname = 'c'\nrun = 'echo SECRET$((1+1)); false'");
    lab.tabs(&["trust"]).ok();
    let tab: Tab = lab.enter("a");
    tab.sh("umask 022; tabs track t --cleanup ': SECRET2'; tabs say SECRET2; tabs check; echo x >README.md").ok();
    tab.sh("umask 022; git -c a.b=SECRET2 checkout -- README.md").ok();
    // Prints the files that hold the secret, without entering a folder that others cannot.
    let exposed = || lab.sh("find .git/tabs ! -perm -004 -prune -o -type f -exec grep -l SECRET2 {} +").out;
    assert_eq!(exposed(), "");
    lab.sh("cp .git/tabs/events.jsonl .git/tabs/events.old.jsonl; chmod -R go+rX .git/tabs").ok();
    assert_ne!(exposed(), "");
    lab.tabs(&["gc"]).ok();
    assert_eq!(exposed(), "");
}
