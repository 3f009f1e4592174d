//! The board: what each tab is doing, and where tabs overlap.

use serde_json::{Value, json};

use crate::lab::{Lab, Tab};

#[test]
fn status_shows_each_tabs_liveness_work_and_claims() {
    let lab: Lab = Lab::new();
    let (a, dead): (Tab, Tab) = (lab.enter_with("a", &["--task", "直す\n\u{1b}[2J"]), lab.enter("dead"));
    lab.tabs(&["enter", "lost", "--no-pid", "--sidecar-only"]).ok();
    a.commit("one.txt", "1", "STEP 1");
    a.write("new/x.txt", "x");
    a.write("new/y.txt", "y");
    a.tabs(&["role", "claim", "lead"]).ok();
    dead.commit("two.txt", "2", "Two");
    dead.tabs(&["promote"]).ok();
    dead.owner.kill();
    let board: Value = lab.json(&["status"]);
    let keys: [&str; 7] = ["id", "liveness", "dirty", "ahead", "behind", "steps", "roles"];
    let row = |index: usize| json!(keys.map(|key| &board["tabs"][index][key]));
    assert_eq!(row(0), json!(["a", "alive", 2, 1, 1, [1], ["lead"]]));
    assert_eq!(row(1), json!(["dead", "dead", 0, 0, 0, [], []]));
    assert_eq!(row(2), json!(["lost", "unknown", 0, 0, 0, [], []]));
    let table: String = lab.tabs(&["status"]).ok().out;
    assert!(table.lines().count() == 4 && table.contains("直す") && !table.contains('\u{1b}'), "{table}");
}

#[test]
fn overlaps_cover_commits_edits_deletions_and_drafts() {
    let lab: Lab = Lab::new();
    let [a, b] = ["a", "b"].map(|id| lab.enter(id));
    let c: Tab = lab.enter_with("c", &["--sidecar-only"]);
    a.commit("src/a.txt", &lab.read("src/a.txt").replace('1', "first"), "The same change in both");
    b.write("src/a.txt", a.read("src/a.txt"));
    a.write("src/b.txt", "edited\n");
    std::fs::remove_file(b.path("src/b.txt")).unwrap();
    a.write("alone.txt", "a\n");
    b.write("新 規.txt", "b\n");
    c.write("drafts/新 規.txt", "c\n");
    let overlap =
        |path: &str, tabs: [&str; 2], conflict: bool| json!({ "path": path, "tabs": tabs, "conflict": conflict });
    assert_eq!(
        lab.json(&["status"])["overlaps"],
        json!([
            overlap("src/a.txt", ["a", "b"], false),
            overlap("src/b.txt", ["a", "b"], true),
            overlap("新 規.txt", ["b", "c"], true)
        ])
    );
    assert!(lab.tabs(&["status"]).out.contains("conflict: src/b.txt (a, b)"));
}

#[test]
fn landed_work_is_no_overlap() {
    let lab: Lab = Lab::new();
    let [a, b] = ["a", "b"].map(|id| lab.enter(id));
    a.commit("src/b.txt", "a\n", "By a");
    b.write("src/b.txt", "by b\n");
    a.tabs(&["promote", "--squash", "-m", "Squashed"]).ok();
    assert_eq!(lab.json(&["status"])["overlaps"], json!([]));
}

#[test]
fn status_takes_no_lock_and_rewrites_no_index() {
    let lab: Lab = Lab::new();
    let a: Tab = lab.enter("a");
    // A changed time is what makes a plain `git status` rewrite the index.
    a.sh("touch -t 200001010000 README.md ../../repo/README.md").ok();
    let files = || lab.sh("find .git -type f -exec cksum {} + | sort").ok().out;
    let before: String = files();
    assert_eq!(lab.json(&["status"])["tabs"][0]["dirty"], 0);
    assert_eq!(files(), before);
    lab.write(".git/worktrees/a/index.lock", "");
    assert_eq!(lab.json(&["status"])["tabs"][0]["dirty"], 0);
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs the right to make namespaces; .ci/run runs this"]
fn with_a_read_only_git_folder_claims_name_the_path_and_looking_works() {
    let lab: Lab = Lab::new();
    let a: Tab = lab.enter("a");
    a.commit("one.txt", "1", "STEP 1");
    let sandboxed = |words: &str| {
        let line: String = format!("mount --bind -o ro ~/repo/.git ~/repo/.git && exec tabs {words}");
        a.cmd("unshare", &["--user", "--map-root-user", "--mount", "sh", "-c", &line]).run()
    };
    for claim in ["step next", "role claim lead", "enter b"] {
        sandboxed(claim).exit(1).says("repo/.git/").says("write access");
    }
    for look in ["status", "whoami", "step list", "role list", "log"] {
        assert!(!sandboxed(look).ok().err.contains("warning"), "{look}");
    }
}

#[test]
fn edits_to_different_lines_overlap_without_conflict() {
    let lab: Lab = Lab::new();
    let [a, b] = ["a", "b"].map(|id| lab.enter(id));
    a.write("src/a.txt", lab.read("src/a.txt").replace('1', "first"));
    b.write("src/a.txt", lab.read("src/a.txt").replace('9', "last"));
    assert_eq!(lab.json(&["status"])["overlaps"][0]["conflict"], false);
}
