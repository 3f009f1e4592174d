//! Ending a tab never discards work.

use serde_json::Value;

use crate::lab::{Lab, Place, TABS, Tab};
use crate::promote::unguarded;

/// Ends the tab, and unpacks its last snapshot.
fn leave(lab: &Lab, tab: &Tab, flags: &[&str]) -> (Value, Place) {
    let ended: Value = tab.json(&[&["leave"], flags].concat());
    assert!(!tab.dir.exists());
    lab.tabs(&["snapshot", "restore", ended["snapshot"].as_str().unwrap(), "--to", "../back"]).ok();
    (ended, lab.at("../back"))
}

#[test]
fn each_kind_of_unlanded_work_stops_leave() {
    let lab: Lab = Lab::new();
    for (index, work) in [
        "echo x >README.md",
        "echo x >new",
        "echo x >README.md; git add -A; echo readme >README.md",
        "git commit -qm Empty --allow-empty",
        "git switch -q --detach; echo x >new; git add new; git commit -qm Detached",
        "echo x >$SIDECAR/drafts/new",
        "echo x >$SIDECAR/scan-outputs/new",
    ]
    .into_iter()
    .enumerate()
    {
        let tab: Tab = lab.enter(&format!("t{index}"));
        tab.cmd("sh", &["-c", work]).env("SIDECAR", &tab.sidecar.dir).run().ok();
        tab.tabs(&["leave"]).exit(3).says("--force");
        assert!(tab.has("README.md") && tab.sidecar.has("README.md"), "{work}");
    }
}

#[test]
fn force_keeps_commits_on_a_branch_and_files_in_a_snapshot() {
    let lab: Lab = Lab::new();
    let tab: Tab = lab.enter("a");
    tab.commit("committed", "c", "Mine");
    tab.sh("echo staged >f; git add f; echo edited >f; git init -q inner; git -C inner commit -qm In --allow-empty")
        .ok();
    tab.sidecar.write("drafts/d", "draft");
    let head: String = tab.head();
    let (ended, back) = leave(&lab, &tab, &["--force"]);
    assert_eq!(lab.git(&["rev-parse", ended["kept_branches"][0].as_str().unwrap()]), head);
    let files: [String; 3] = ["f", ".tabs-staged/f", "data/tabs/a/drafts/d"].map(|name| back.read(name));
    assert_eq!(files, ["edited\n", "staged\n", "draft"]);
    assert_eq!(back.at("inner").git(&["log", "--format=%s"]), "In");
    lab.assert_sound();
}

#[test]
fn force_keeps_the_edits_that_an_unfinished_rebase_put_aside() {
    let lab: Lab = Lab::new();
    let tab: Tab = lab.enter("a");
    tab.commit("src/b.txt", "mine\n", "Mine");
    lab.commit("src/b.txt", "theirs\n", "Theirs");
    tab.write("README.md", "put aside\n");
    unguarded(&tab, "! git rebase --autostash main");
    tab.tabs(&["leave"]).exit(3).says("rebase");
    let (ended, _) = leave(&lab, &tab, &["--force"]);
    let readme = |branch: &Value| lab.git(&["show", &format!("{}:README.md", branch.as_str().unwrap())]);
    assert!(ended["kept_branches"].as_array().unwrap().iter().any(|branch| readme(branch) == "put aside"), "{ended}");
}

#[test]
fn an_ignored_env_file_is_saved_and_node_modules_does_not_block() {
    let lab: Lab = Lab::new();
    lab.commit(".gitignore", ".env\nnode_modules/\n", "Ignore");
    let tab: Tab = lab.enter("a");
    tab.write(".env", "secret");
    tab.write("node_modules/x/index.js", "x");
    let (_, back) = leave(&lab, &tab, &[]);
    assert_eq!((back.read(".env").as_str(), back.has("node_modules")), ("secret", false));
}

#[test]
fn work_too_large_for_a_snapshot_stops_even_force() {
    let lab: Lab = Lab::new();
    lab.commit(".tabs.toml", "[snapshot]\nmax_file_mb = 1\n", "Limit");
    let tab: Tab = lab.enter("a");
    tab.write("big", vec![0; 2 << 20]);
    tab.tabs(&["leave", "--force"]).exit(3).says("big");
    assert!(tab.has("big"));
}

#[test]
fn squash_merged_work_counts_as_landed_unless_one_more_commit_follows() {
    let lab: Lab = Lab::new();
    let [done, more] = ["done", "more"].map(|id| lab.enter(id));
    for tab in [&done, &more] {
        tab.commit(&tab.id, "1\n", "One");
        tab.commit(&tab.id, "2\n", "Two");
        unguarded(&lab, &format!("git merge -q --squash tabs/{}; git commit -qm Squashed", tab.id));
        lab.commit(&tab.id, "changed since\n", "Later");
    }
    more.commit("extra", "x", "One more");
    done.tabs(&["leave"]).ok();
    more.tabs(&["leave"]).exit(3).says("unlanded commits");
    assert_eq!(lab.git(&["branch", "--format=%(refname:short)"]), "main\ntabs/more");
}

#[test]
fn a_commit_that_a_merge_driver_would_drop_has_not_landed() {
    let lab: Lab = Lab::new();
    lab.git(&["config", "merge.ours.driver", "true"]);
    lab.commit(".gitattributes", "b.txt merge=ours\n", "Driver");
    let tab: Tab = lab.enter("a");
    lab.commit("src/b.txt", "theirs\n", "Theirs");
    tab.commit("src/b.txt", "mine\n", "Mine");
    tab.tabs(&["leave"]).exit(3).says("unlanded commits");
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn the_targets_of_links_survive() {
    let lab: Lab = Lab::new();
    lab.write("../outside/file", "safe");
    let tab: Tab = lab.enter("a");
    tab.sh("ln -s ~/outside link; rm -r src; ln -s ~/outside src").ok();
    tab.sidecar.sh("ln -s ~/outside link; rm -r drafts; ln -s ~/outside drafts").ok();
    let (_, back) = leave(&lab, &tab, &["--force"]);
    assert_eq!((lab.read("../outside/file").as_str(), back.path("src").is_symlink()), ("safe", true));
}

#[test]
fn a_commit_that_only_a_submodule_has_is_never_deleted() {
    for tagged in [false, true] {
        let lab: Lab = Lab::new();
        lab.sh("git clone -q . ../lib && git submodule -q add ~/lib lib && git commit -qm Lib").ok();
        let tab: Tab = lab.enter("a");
        unguarded(&tab, "git submodule -q update --init; cd lib; git commit -qm Only --allow-empty");
        let only: String = tab.at("lib").head();
        tab.git(&["commit", "-qam", "Bump"]);
        tab.tabs(&["promote"]).ok();
        if tagged {
            tab.at("lib").git(&["tag", "v1"]);
        } else {
            tab.tabs(&["leave"]).exit(3).says("submodule");
        }
        let (ended, _) = leave(&lab, &tab, if tagged { &[] } else { &["--force"] });
        let kept: Place = lab.at(ended["kept_submodules"].as_str().unwrap()).at("lib");
        assert_eq!(kept.git(&["log", "-1", "--format=%s", &only]), "Only");
    }
}

#[test]
fn tracked_files_in_a_sidecar_stay() {
    let lab: Lab = Lab::new();
    lab.commit("data/tabs/a/notes.md", "tracked", "Notes");
    let tab: Tab = lab.enter("a");
    lab.write("data/tabs/a/notes.md", "edited");
    tab.tabs(&["leave"]).ok();
    assert_eq!(lab.sh("find data -type f").out, "data/tabs/a/notes.md");
    assert_eq!(lab.read("data/tabs/a/notes.md"), "edited");
}

#[test]
fn a_killed_leave_can_be_run_again() {
    for point in ["leave.saved", "leave.removed"] {
        let lab: Lab = Lab::new();
        let tab: Tab = lab.enter("a");
        tab.commit("mine", "x", "Mine");
        tab.cmd(TABS, &["leave", "--force"]).kill_at(point);
        lab.tabs(&["--tab", "a", "leave", "--force"]).ok();
        assert_eq!(lab.git(&["for-each-ref", "--format=%(subject)", "refs/heads"]), "Start\nMine");
        assert!(!tab.dir.exists() && !tab.sidecar.dir.exists());
        lab.assert_sound();
    }
}

#[test]
fn the_temporary_file_of_a_killed_enter_goes_with_the_sidecar() {
    let lab = Lab::new();
    lab.write("data/tabs/amber/.tabs-dMdVhq", "");
    lab.enter("amber").tabs(&["leave"]).ok();
    assert!(!lab.has("data/tabs/amber"));
}
