//! Holds the conflicts that `status` predicts to what `promote` then does.

use serde_json::{Value, json};

use super::{configured, every_file, row};
use crate::lab::{Lab, Tab};

/// Promotes a tab, and checks that `status` had named the same conflicts. It returns those.
#[track_caller]
fn promote_as_forecast(lab: &Lab, tab: &Tab, case: &str) -> Value {
    let (before, row) = (every_file(lab), row(lab, &tab.id));
    assert_eq!(every_file(lab), before, "{case}: the forecast has written something");
    let ran = tab.tabs(&["--json", "promote"]);
    let conflicts = if ran.code == Some(6) {
        ran.json()["paths"].take()
    } else {
        ran.ok();
        json!([])
    };
    assert_eq!(row["conflicts"], conflicts, "{case}");
    assert_eq!(row["activity"] == "conflicted", conflicts != json!([]), "{case}");
    conflicts
}

#[test]
fn the_forecast_agrees_with_promote() {
    const COMMIT: &str = "commit() { git add -A && git commit -qm \"${1:-Change}\"; }; ";
    let (first, last) = ("sed -i s/1/first/ src/a.txt", "sed -i s/9/last/ src/a.txt");
    let other_first = "sed -i s/1/other/ src/a.txt";
    for (case, on_main, in_tab, expected) in [
        ("other lines", first, last, &[][..]),
        ("the same line", first, other_first, &["src/a.txt"]),
        ("the same change", first, first, &[]),
        ("a rename", "git mv src/a.txt src/c.txt", first, &[]),
        ("a rename and an edit", &format!("{first}; git mv src/a.txt c.txt"), other_first, &["c.txt"]),
        ("a renamed folder", "git mv src lib", "echo new > src/new.txt", &["lib/new.txt"]),
        ("a deletion", "rm src/a.txt", first, &["src/a.txt"]),
        ("two new files", "echo 1 > new", "echo 2 > new", &["new"]),
        ("a file and a folder", "mkdir new; echo 1 > new/file", "echo 2 > new", &["new"]),
        ("a folder and a file", "echo 2 > new", "mkdir new; echo 1 > new/file", &["new"]),
        ("a rename in the tab", first, "git mv src/a.txt c.txt", &[]),
        ("a squash", first, &format!("{other_first}; commit; sed -i s/other/first/ src/a.txt"), &[]),
        ("a mode", "chmod +x src/a.txt", first, &[]),
        ("a change that is taken back", first, &format!("{other_first}; commit; git revert -n HEAD"), &["src/a.txt"]),
        ("a strategy", "echo - main >> log.md", "echo - tab >> log.md", &[]),
        ("a generated file", "echo 1 > in/1; cat in/* > out", "echo 2 > in/2; cat in/* > out", &[]),
    ] {
        let lab = configured(
            "[[merge]]\npaths = [\"log.md\"]\nstrategy = \"append\"\n\
             [[generated]]\npaths = [\"out\"]\nrun = \"cat in/* > out\"\n",
        );
        lab.sh(&format!("{COMMIT} mkdir in; echo 0 | tee in/0 > out; echo - old > log.md; commit")).ok();
        let tab = lab.enter("a");
        tab.sh(&format!("{COMMIT} {in_tab}")).ok();
        lab.sh(&format!("{COMMIT} {on_main}; commit 'On main'")).ok();
        if !in_tab.contains("commit") {
            assert_eq!(row(&lab, "a")["conflicts"], json!(expected), "{case}, uncommitted");
        }
        tab.sh(&format!("{COMMIT} commit")).ok();
        assert_eq!(promote_as_forecast(&lab, &tab, case), json!(expected), "{case}");
    }
}

#[test]
fn the_forecast_starts_from_the_tabs_own_base() {
    let lab = configured("");
    lab.commit("src/b.txt", "first try\n", "By a person");
    let [a, b] = ["a", "b"].map(|id| lab.enter(id));
    a.commit("other", "a", "By a");
    b.commit("src/b.txt", "by b\n", "By b");
    // The merge base is now below the amended commit, which is not the tabs' to land.
    lab.sh("echo second try > src/b.txt && git commit -qa --amend -m Amended").ok();
    assert_eq!(promote_as_forecast(&lab, &a, "an amend"), json!([]));
    assert_eq!(promote_as_forecast(&lab, &b, "an amend of its lines"), json!(["src/b.txt"]));

    b.sh("git merge main; echo both > src/b.txt; git commit -qam Merge").ok();
    lab.commit("later", "1", "Later");
    assert_eq!(row(&lab, "b")["conflicts"], json!([]), "the merge has settled it");
}

#[test]
fn each_tab_is_compared_with_its_own_target() {
    let lab = configured("");
    lab.git(&["branch", "release"]);
    let (fix, other) = (lab.enter_with("fix", &["--onto", "release"]), lab.enter_with("other", &["--onto", "release"]));
    fix.commit("src/b.txt", "fix\n", "Fix");
    lab.commit("src/b.txt", "main\n", "On main");
    assert_eq!(row(&lab, "fix")["conflicts"], json!([]));
    other.commit("src/b.txt", "other\n", "Other");
    other.tabs(&["promote"]).ok();
    assert_eq!(row(&lab, "fix")["needs"]["reason"], "conflicts with release in src/b.txt");
    promote_as_forecast(&lab, &fix, "another target");
}

#[test]
fn edits_and_drafts_count_from_the_versions_that_they_started_from() {
    let lab = configured("");
    lab.git(&["config", "core.autocrlf", "true"]);
    let (a, b, drafter) = (lab.enter("a"), lab.enter("b"), lab.enter_with("drafter", &["--sidecar-only"]));
    drafter.tabs(&["draft", "src/a.txt", "src/b.txt"]).ok();
    lab.sh("sed -i s/1/main/ src/a.txt && echo main > src/b.txt && git commit -qam Main").ok();
    a.sh("sed -i s/9/last/ src/a.txt && grep -q \"$(printf '\\r')\" src/a.txt").ok();
    b.write("src/b.txt", "by b\n");
    drafter.sidecar.sh("sed -i s/5/middle/ drafts/src/a.txt && echo drafted > drafts/src/b.txt").ok();
    let before = every_file(&lab);
    let conflicts = ["a", "b", "drafter"].map(|id| row(&lab, id)["conflicts"].clone());
    assert_eq!(json!(conflicts), json!([[], ["src/b.txt"], ["src/b.txt"]]));
    assert_eq!(every_file(&lab), before);

    // An agent at work has not committed this yet, and needs nobody.
    super::hook(&b, "UserPromptSubmit");
    assert_eq!(row(&lab, "b")["activity"], "working");
    assert!(lab.tabs(&["status"]).out.contains("conflict: src/b.txt (b with main)"));
    lab.settle();
}

#[test]
fn commits_whose_files_have_landed_by_name_do_not_conflict_with_them() {
    let lab = configured("");
    let (a, b) = (lab.enter("a"), lab.enter("b"));
    a.commit("new", "1\n", "First try");
    a.commit("new", "2\n", "Second try");
    a.tabs(&["promote", "-m", "By name", "new"]).ok();
    b.commit("new", "b\n", "By b");
    let status = lab.json(&["status"]);
    assert_eq!((&status["tabs"][0]["conflicts"], &status["overlaps"]), (&json!([]), &json!([])));
    a.tabs(&["sync"]).ok();
    assert_eq!(a.head(), lab.head());
}

#[test]
fn a_tab_whose_history_is_damaged_does_not_hide_the_others() {
    let lab = configured("");
    let (a, b) = (lab.enter("a"), lab.enter("b"));
    a.commit("one", "1\n", "One");
    let lost = a.head();
    a.commit("two", "2\n", "Two");
    b.commit("three", "3\n", "Three");
    lab.sh(&format!("rm -f .git/objects/{}/{}", &lost[..2], &lost[2..])).ok();
    lab.tabs(&["status"]).ok().says("the commits of tab a are not shown");
    assert_eq!(row(&lab, "b")["ahead"], 1);
}
