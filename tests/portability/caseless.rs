//! On a file system that ignores letter case and Unicode composition, as those of macOS do.

use serde_json::{Value, json};

use super::mount::Mount;
use super::{hinted, status};
use crate::lab::{Lab, Place, Ran, TABS, Tab};
use crate::promote::{lines, unguarded};

/// The working files as their folders list them.
fn listed(place: &Place) -> String {
    let find: &str = r"find . \( -name .git -o -name data \) -prune -o ! -type d -print | cut -c3- | LC_ALL=C sort";
    place.sh(find).ok().out.replace('\n', " ")
}

fn committed(place: &Place) -> String {
    place.git(&["-c", "core.quotePath=false", "ls-tree", "-r", "--name-only", "main"]).replace('\n', " ")
}

#[track_caller]
fn assert_holds(place: &Place, files: &str) {
    assert_eq!([listed(place), committed(place), status(place)], [files, files, ""]);
}

#[test]
#[ignore = "needs python3-fusepy and /dev/fuse"]
fn a_change_of_spelling_lands_in_the_shared_tree_and_in_other_tabs() {
    let mount: Mount = Mount::new();
    let lab: Lab = mount.lab("repo");
    let [tab, other] = ["a", "b"].map(|id| lab.enter(id));
    for (version, change, files) in [
        (2, "git mv README.md Readme.md", "Readme.md src/a.txt src/b.txt"),
        (4, "git mv Readme.md ReadMe.md; echo more >>ReadMe.md", "ReadMe.md src/a.txt src/b.txt"),
        (2, "git mv src tmp; git mv tmp SRC", "ReadMe.md SRC/a.txt SRC/b.txt"),
        (2, "git rm -q ReadMe.md; mkdir readme.md; echo x >readme.md/x", "SRC/a.txt SRC/b.txt readme.md/x"),
        (4, "git rm -qr SRC; ln -s readme.md src", "readme.md/x src"),
        (2, "git mv src \u{c9}t\u{e9}", "readme.md/x \u{c9}t\u{e9}"),
        (2, "git mv \u{c9}t\u{e9} t; git mv t e\u{301}te\u{301}", "e\u{301}te\u{301} readme.md/x"),
    ] {
        lab.git(&["update-index", &format!("--index-version={version}")]);
        tab.sh(&format!("set -e; {change}; git add -A; git commit -qm Respell")).ok();
        tab.tabs(&["promote"]).ok();
        other.tabs(&["sync"]).ok();
        [&lab.shared, &other.place].into_iter().for_each(|place| assert_holds(place, files));
    }
}

#[test]
#[ignore = "needs python3-fusepy and /dev/fuse"]
fn a_change_of_case_survives_a_kill_and_a_wrong_setting() {
    let mount: Mount = Mount::new();
    let lab: Lab = mount.lab("repo");
    let tab: Tab = lab.enter("a");
    let mut name: &str = "README.md";
    for (point, next) in [("land.swapped", "readme.md"), ("switch.file", "Readme.md"), ("switch.index", "README.MD")] {
        tab.sh(&format!("git mv {name} tmp && git mv tmp {next} && echo {point} >{next} && git commit -qam Case")).ok();
        lab.git(&["config", "core.ignoreCase", "false"]);
        tab.cmd(TABS, &["promote"]).kill_at(point);
        tab.tabs(&["promote"]).ok();
        assert_holds(&lab, &format!("{next} src/a.txt src/b.txt"));
        assert_eq!(lab.read(next), format!("{point}\n"));
        name = next;
    }
}

#[test]
#[ignore = "needs python3-fusepy and /dev/fuse"]
fn uncommitted_work_under_another_spelling_is_in_the_way() {
    let mount: Mount = Mount::new();
    let lab: Lab = mount.lab("repo");
    let tab: Tab = lab.enter("a");
    tab.sh("git mv README.md Readme.md && echo n >notes && mkdir docs && echo d >docs/d").ok();
    tab.sh("git add -A && git commit -qm Mine").ok();
    for (file, named) in [("README.md", "README.md"), ("NOTES", "notes"), ("DOCS", "docs/d")] {
        lab.write(file, "the person's\n");
        assert_eq!(tab.tabs(&["promote", "--json"]).exit(3).json()["paths"], json!([named]));
        assert_eq!(lab.read(file), "the person's\n");
        unguarded(&lab, &format!("rm {file}; git checkout -q ."));
    }
    tab.tabs(&["promote"]).ok();
}

#[test]
#[ignore = "needs python3-fusepy and /dev/fuse"]
fn two_spellings_of_one_name_do_not_land_and_a_pair_can_be_mended() {
    let mount: Mount = Mount::new();
    let lab: Lab = mount.lab("repo");
    let tab: Tab = lab.enter("a");
    tab.commit("Notes", "mine\n", "Mine");
    lab.commit("notes", "theirs\n", "Theirs");
    let refused: Ran = tab.tabs(&["promote"]).exit(3).says("cannot tell these apart: Notes, notes");
    tab.sh(&format!("{} Notes mine && git commit -qm Rename", hinted(&refused, "git mv"))).ok();
    tab.tabs(&["promote"]).ok();
    assert_holds(&lab, "README.md mine notes src/a.txt src/b.txt");

    // A pair that was committed on another system. The file holds the one that will go.
    lab.sh("git update-index --add --cacheinfo 100644,$(git rev-parse :mine),NOTES && git commit -qm Pair").ok();
    lab.write("notes", "mine\n");
    unguarded(
        &tab,
        "git reset -q --hard main; git update-index --force-remove NOTES; git commit -qm 'Revert the pair'",
    );
    tab.tabs(&["promote"]).ok();
    assert_eq!([lab.read("notes"), status(&lab)], ["theirs\n", ""]);
}

#[test]
#[ignore = "needs python3-fusepy and /dev/fuse"]
fn a_named_path_lands_under_the_name_that_git_knows() {
    let mount: Mount = Mount::new();
    let lab: Lab = mount.lab("repo");
    lab.git(&["config", "core.precomposeUnicode", "true"]);
    let tab: Tab = lab.enter("a");
    tab.sh("echo edited >README.md; echo new >src/New; echo accent >src/e\u{301}").ok();
    tab.tabs(&["promote", "-m", "Typed otherwise", "readme.MD", "SRC/NEW", "Src/e\u{301}"]).ok();
    assert_holds(&lab, "README.md src/New src/a.txt src/b.txt src/\u{e9}");
    assert_eq!(lab.read("README.md"), "edited\n");
    let tab: Tab = lab.enter("b");
    for (old, new, named) in [("README.md", "Readme.md", "Readme.md"), ("Readme.md", "ReadMe.md", ".")] {
        tab.git(&["mv", old, new]);
        tab.tabs(&["promote", "-m", "Rename", named]).ok();
        assert_holds(&lab, &format!("{new} src/New src/a.txt src/b.txt src/\u{e9}"));
    }
}

#[test]
#[ignore = "needs python3-fusepy and /dev/fuse"]
fn a_draft_is_one_file_however_it_is_typed() {
    let mount: Mount = Mount::new();
    let lab: Lab = mount.lab("repo");
    let [tab, other] = ["a", "b"].map(|id| lab.enter_with(id, &["--sidecar-only"]));
    assert!(tab.tabs(&["draft", "SRC/A.TXT"]).ok().out.ends_with("drafts/src/a.txt"));
    tab.write("drafts/src/a.txt", lines(&[(1, "mine")]));
    lab.commit("src/a.txt", &lines(&[(9, "theirs")]), "Theirs");
    other.write("drafts/SRC/A.txt", "blind\n");
    let overlaps: Value = lab.json(&["status"])["overlaps"].clone();
    assert_eq!((&overlaps[0]["path"], &overlaps[0]["tabs"]), (&json!("src/a.txt"), &json!(["a", "b"])));
    other.tabs(&["promote", "-m", "Blind", "drafts/SRC/A.txt"]).exit(3).says("did not start from: src/a.txt");
    other.tabs(&["promote", "-m", "Not mine", "../A/drafts/src/a.txt:x"]).exit(3).says("tab a");
    other.tabs(&["promote", "-m", "Not mine", "drafts/SRC/A.txt:DATA/Tabs/A/x"]).exit(3).says("tab a");
    tab.tabs(&["promote", "-m", "Mine", "DRAFTS/Src/A.txt"]).ok();
    assert_holds(&lab, "README.md src/a.txt src/b.txt");
    assert_eq!(lab.read("src/a.txt"), lines(&[(1, "mine"), (9, "theirs")]));
    tab.tabs(&["leave"]).ok();
}

#[test]
#[ignore = "needs python3-fusepy and /dev/fuse"]
fn a_sync_keeps_an_ignored_file_under_another_spelling_and_a_respelt_file_unparks() {
    let mount: Mount = Mount::new();
    let lab: Lab = mount.lab("repo");
    lab.commit(".gitignore", "*.env\n", "Ignore");
    let tab: Tab = lab.enter("a");
    lab.sh("echo theirs >local.env && git add -f local.env && git commit -qm Track").ok();
    tab.write("LOCAL.env", "secret\n");
    tab.tabs(&["sync"]).exit(3).says("local.env");
    assert_eq!(tab.read("LOCAL.env"), "secret\n");
    tab.sh("git mv README.md Readme.md && echo mine >>Readme.md && tabs park && tabs unpark").ok();
    assert_eq!(tab.read("Readme.md"), "readme\nmine\n");
}

#[test]
#[ignore = "needs python3-fusepy and /dev/fuse"]
fn an_uncommitted_change_of_case_comes_back_from_unpark_and_restore() {
    let mount: Mount = Mount::new();
    let lab: Lab = mount.lab("repo");
    let tab: Tab = lab.enter("a");
    let state = || [listed(&tab), status(&tab), tab.sh("cat readme.md").out, tab.sh("cat src/a.txt").out];
    let clean: [String; 4] = state();
    for change in [
        "git mv README.md Readme.md",
        "git mv README.md Readme.md; echo more >>Readme.md",
        "git mv src tmp; git mv tmp SRC; echo more >>SRC/a.txt",
    ] {
        tab.sh(change).ok();
        let changed: [String; 4] = state();
        let id: Value = tab.json(&["snapshot", "save"])["id"].clone();
        let restore: [&str; 3] = ["snapshot", "restore", id.as_str().unwrap()];
        for (args, expected) in [
            (&restore[..], &changed),
            (&["park"], &clean),
            (&["unpark"], &changed),
            (&["park"], &clean),
            (&restore, &changed),
            (&["park"], &clean),
        ] {
            tab.tabs(args).ok();
            assert_eq!(&state(), expected, "{change}: {args:?}");
        }
    }
}

#[test]
#[ignore = "needs python3-fusepy and /dev/fuse"]
fn the_guard_knows_a_path_in_any_spelling() {
    let mount: Mount = Mount::new();
    let lab: Lab = mount.lab("repo");
    let [tab, _other] = ["a", "b"].map(|id| lab.enter(id));
    for line in [
        "rm -rf ../../repo/.GIT",
        "rm -rf ../../REPO",
        "rm -r ../../Repo/SRC",
        "rm .GIT",
        "rm ../B/readme.md",
        "rm -r ../../repo/DATA/TABS/B",
        "cd ../../REPO && git stash",
        "git --work-tree=../B reset --hard",
        "git worktree remove -f ../B",
    ] {
        tab.tabs(&["guard", "check", "--", line]).exit(3);
    }
    tab.tabs(&["guard", "check", "--", "cd ../A && git stash && rm -r SRC"]).ok();
}
