//! Each kind of stored thing is damaged, as by a power cut or a failing disk.

use serde_json::Value;

use super::{CHECK, follow, unpack, without_spares};
use crate::lab::{Lab, Ran, Tab};

const VAULT: &str = ".git/tabs/snapshots/vault";

/// Shell functions: `loose STORE TEXT` is the file of the blob that holds this line, and `tear FILE...` empties files.
const TOOLS: &str = r#"V=.git/tabs/snapshots/vault
    file() { echo "$1/objects/$(echo $2 | sed 's,..,&/,')"; }
    loose() { file "$1" "$(echo "$2" | git hash-object --stdin)"; }
    tear() { for f; do chmod u+w "$f" && : >"$f" || exit 9; done; }"#;

#[track_caller]
fn damage(lab: &Lab, line: &str) {
    lab.sh(&format!("set -e; {TOOLS}\n{line}")).ok();
}

/// A tab with uncommitted work and a snapshot of it, in a repository that has stored one of everything.
fn stocked() -> (Lab, Tab, Value) {
    let lab: Lab = without_spares(CHECK);
    (0..40).for_each(|number| lab.write(&format!("many/{number}"), number.to_string()));
    lab.commit("many/enough", "for a pack", "Many");
    lab.tabs(&["init", "--agent", "claude"]).ok();
    let tab: Tab = lab.enter("a");
    tab.sh("tabs check && tabs step next && tabs role claim lead && tabs reserve src && tabs say hello").ok();
    tab.write("notes/work", "precious\n");
    let id: Value = tab.json(&["snapshot", "save"])["id"].clone();
    (lab, tab, id)
}

#[test]
fn doctor_finds_each_kind_of_damage_and_has_a_way_out() {
    let (lab, tab, id): (Lab, Tab, Value) = stocked();
    lab.sh("cp -a .git ../pristine").ok();
    for (line, finding) in [
        ("tear $(loose $V precious)", "snapshots"),
        ("rm -f $(loose $V precious)", "snapshots"),
        ("cp -f $(loose .git readme) $(loose $V precious)", "snapshots"),
        ("f=$(loose $V precious); head -c 12 $f >../half; mv -f ../half $f", "snapshots"),
        ("tear $V/objects/pack/*.pack", "snapshots"),
        ("tear $V/objects/pack/*.idx", "snapshots"),
        (
            "f=$(echo $V/objects/pack/*.pack); chmod u+w $f; printf XXXX | dd of=$f bs=1 seek=60 conv=notrunc",
            "snapshots",
        ),
        ("tear $(grep -l 'at enter' .git/tabs/snapshots/trees/*/*)", "snapshots"),
        ("tear .git/tabs/settings.json", "documents"),
        ("tear .git/tabs/trusted.json", "documents"),
        ("tear .git/tabs/monitor.json", "documents"),
        ("tear .git/tabs/agents.json", "documents"),
        ("tear .git/tabs/checks/reports/*", "documents"),
        ("tear data/tabs/a/step-claims.json", "documents"),
        (
            "for j in manifest events messages outcomes; do printf '{\"vers\\0\\0' >>.git/tabs/$j.jsonl; done",
            "documents",
        ),
        ("tear .git/refs/tabs/tabs/a", "records"),
        ("tear .git/refs/tabs/steps/step", "records"),
        ("tear .git/refs/tabs/roles/lead", "records"),
        ("tear $(file .git $(git rev-parse refs/tabs/reservations/all))", "records"),
        ("tear .git/worktrees/a/gitdir", "worktrees"),
        ("tear ../repo.tabs/a/.git", "worktrees"),
    ] {
        damage(&lab, line);
        let found: Ran = lab.tabs(&["doctor"]).exit(1);
        assert!(found.out.contains(&format!("FAIL {finding}")), "{line}: {found:?}");
        let fixed: Ran = follow(&lab, &found, "tabs doctor --fix");
        assert_eq!(fixed.code, Some(0), "{line}: {fixed:?}");
        assert_eq!(unpack(&lab, &id).sh("cat notes/work many/39; rm -r \"$PWD\"").out, "precious\n39", "{line}");
        assert_eq!(tab.git(&["status", "--porcelain"]), "?? notes/", "{line}");
        lab.sh("rm -rf .git; cp -a ../pristine .git").ok();
    }
}

#[test]
fn what_is_only_a_cache_heals_by_itself() {
    let (lab, tab, id): (Lab, Tab, Value) = stocked();
    damage(&lab, "tear $V/HEAD $V/config .git/tabs/cache/* .git/tabs/checks/latest/* .git/tabs/locks/[!s]*");
    assert_eq!(tab.tabs(&["step", "next"]).ok().out, "2");
    tab.tabs(&["check"]).ok();
    assert_eq!(unpack(&lab, &id).read("notes/work"), "precious\n");
}

#[test]
fn a_new_snapshot_does_not_trust_an_object_by_its_name() {
    for line in [
        "tear $(loose $V precious)",
        "cp -f $(loose .git readme) $(loose $V precious)",
        "tear $(find $V/objects -type f)",
    ] {
        let (lab, tab, _): (Lab, Tab, Value) = stocked();
        damage(&lab, line);
        let ended: Value = tab.json(&["leave", "--force"]);
        // With nothing but the vault to go by.
        lab.cmd("git", &["fsck", "--no-dangling"]).env("GIT_DIR", VAULT).run().ok();
        let back = unpack(&lab, &ended["snapshot"]);
        assert_eq!([back.read("notes/work"), back.read("many/39")], ["precious\n", "39"], "{line}");
    }
}

#[test]
fn a_committed_file_whose_object_is_torn_is_saved_from_the_worktree() {
    let lab: Lab = without_spares("");
    let tab: Tab = lab.enter("a");
    tab.commit("new", "only here\n", "New");
    // Older than the index, so that git has no cause to read it.
    tab.sh("touch -t 200001010000 new; git status").ok();
    damage(&lab, "tear $(loose .git 'only here')");
    let id: Value = tab.json(&["snapshot", "save"])["id"].clone();
    damage(&lab, "rm $(loose .git 'only here') ../repo.tabs/a/new");
    assert_eq!(unpack(&lab, &id).read("new"), "only here\n");
}

#[test]
fn a_staged_version_comes_back_over_a_torn_object_in_the_repository() {
    let lab: Lab = without_spares("");
    let tab: Tab = lab.enter("a");
    tab.sh("echo staged >f; git add f; echo edited >f; tabs park").ok();
    damage(&lab, "tear $(loose .git staged)");
    tab.tabs(&["unpark"]).ok();
    assert_eq!(tab.git(&["show", ":f"]), "staged");
}

#[test]
fn a_snapshot_that_has_lost_a_file_changes_nothing_until_doctor_has_kept_the_rest() {
    let lab: Lab = without_spares("");
    let tab: Tab = lab.enter("a");
    tab.sh("echo lost >lost; echo kept >kept; tabs park").ok();
    damage(&lab, "tear $(loose $V lost)");
    let refused: Ran = tab.tabs(&["unpark"]).exit(1).says("has lost lost");
    assert!(!tab.has("kept"));
    follow(&tab, &refused, "tabs doctor --fix").ok().says("has lost lost");
    tab.tabs(&["unpark"]).ok().says("no longer holds lost");
    assert_eq!(tab.read("kept"), "kept\n");
}

#[test]
fn a_document_of_a_newer_release_is_left_alone() {
    let (lab, ..): (Lab, Tab, Value) = stocked();
    lab.write(".git/tabs/trusted.json", "{\"version\":2}");
    lab.tabs(&["doctor", "--fix"]).exit(1).says("newer than this tabs");
    assert_eq!(lab.read(".git/tabs/trusted.json"), "{\"version\":2}");
}

#[test]
fn parked_work_outlasts_damage_to_its_document() {
    for (line, is_rebuilt) in [
        ("sed 's/...$//' $f >../cut; mv ../cut $f", true),
        ("printf XX | dd of=$f conv=notrunc", true),
        ("tear $f", false),
    ] {
        let lab: Lab = without_spares("snapshot.keep = 1");
        let tab: Tab = lab.enter("a");
        tab.sh("echo only-copy >p; rm README.md; tabs park").ok();
        damage(
            &lab,
            &format!("f=$(grep -l '\"parked\"' .git/tabs/snapshots/trees/*/*); {line}; mv ../repo.tabs/a ../a"),
        );
        let tree = lab.at("../a");
        tree.tabs(&["leave"]).exit(3).says("may hold parked work");
        tab.owner.kill();
        let kept: Ran = lab.tabs(&["gc"]).ok();
        assert!(kept.out.contains("kept tab a"), "{kept:?}");
        let fixed: Ran = follow(&lab, &kept, "tabs doctor --fix").ok();
        lab.sh("for i in 1 2; do echo $i >u; tabs snapshot save; done; tabs gc").ok();
        if is_rebuilt {
            tree.tabs(&["unpark"]).ok();
            assert_eq!((tree.read("p"), tree.has("README.md")), ("only-copy\n".to_owned(), false));
        } else {
            let folder: &str = fixed.err.split("may have held are in ").nth(1).unwrap().lines().next().unwrap();
            assert_eq!(lab.at(folder).sh("cat */p").ok().out, "only-copy");
        }
    }
}
