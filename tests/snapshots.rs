//! Saving and restoring uncommitted work.

use serde_json::{Value, json};

use crate::lab::{Lab, Place, TABS, Tab};
use crate::promote::unguarded;

fn save(place: &Place) -> String {
    place.tabs(&["snapshot", "save"]).ok().out
}

fn ids(place: &Place) -> Vec<String> {
    let listed: Value = place.json(&["snapshot", "list"]);
    listed["snapshots"].as_array().unwrap().iter().map(|found| found["id"].as_str().unwrap().to_owned()).collect()
}

/// Every file's name, mode, link target and checksum.
fn listing(place: &Place) -> String {
    let find: &str = "find . -name .git -prune -o ! -type d -printf '%p %m %l\\n' -type f -exec cksum {} + | sort";
    place.sh(find).ok().out
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn a_restore_is_byte_exact_even_after_git_prunes_everything() {
    for format in ["sha1", "sha256"] {
        let lab: Lab = Lab::with("re:po", &[&format!("--object-format={format}")]);
        lab.write(".gitignore", ".env\n");
        lab.commit(".gitattributes", "* text=auto\n", "Attributes");
        lab.commit("doomed", "only in a commit", "Doomed");
        lab.write("src/a.txt", "mixed\r\nendings\n");
        lab.write("新 しい/binary", [0, 255, 13, 10]);
        lab.sh("rm src/b.txt; chmod +x README.md; ln -s gone link; echo s >.env; chmod 600 .env").ok();
        lab.sh("echo staged >f; git add f; echo edited >f").ok();
        let (before, id): (String, String) = (listing(&lab), save(&lab));
        unguarded(&lab, "git reset -q --hard HEAD~; git clean -qfdx; git reflog expire --expire=now --all");
        lab.git(&["gc", "-q", "--prune=now"]);
        lab.tabs(&["snapshot", "restore", &id]).ok();
        assert_eq!([listing(&lab), lab.git(&["show", ":f"])], [before, "staged".to_owned()]);
    }
}

#[test]
fn saving_touches_no_index_and_happens_only_on_change() {
    let lab: Lab = Lab::new();
    lab.sh("echo 1 >new; touch src/b.txt .git/index.lock").ok();
    let index = || lab.sh("ls -i --full-time .git/index; cksum .git/index").ok().out;
    let (before, first): (String, String) = (index(), save(&lab));
    assert_eq!(save(&lab), first);
    lab.write("new", "2\n");
    let second: String = save(&lab);
    assert_eq!((ids(&lab), index()), (vec![second, first], before));
}

#[test]
fn what_is_over_a_limit_is_listed_and_never_replaced() {
    let lab: Lab = Lab::new();
    lab.write(".gitignore", "*.log\nnode_modules\n");
    lab.commit(".tabs.toml", "[snapshot]\nmax_file_mb = 2\n", "Limit");
    lab.write("big", "small at first");
    let small: String = save(&lab);
    for (name, size) in [("fits", 2 << 20), ("big", (2 << 20) + 1), ("x.log", (1 << 20) + 1), ("node_modules/x", 1)] {
        lab.write(name, vec![0; size]);
    }
    let saved: Value = lab.json(&["snapshot", "save"]);
    let skipped = saved["skipped"].as_array().unwrap().iter().map(|found| json!([found["path"], found["reason"]]));
    let mut skipped: Vec<Value> = skipped.collect();
    skipped.sort_by_key(Value::to_string);
    assert_eq!(json!(skipped), json!([["big", "too_large"], ["node_modules", "rebuildable"], ["x.log", "too_large"]]));
    assert_eq!(saved["files"], 1);
    lab.tabs(&["snapshot", "restore", &small]).exit(3).says("big");
    assert_eq!(lab.read("big").len(), (2 << 20) + 1);
}

#[test]
fn a_file_over_the_limit_never_makes_way_for_a_folder() {
    let lab: Lab = Lab::new();
    lab.commit(".tabs.toml", "[snapshot]\nmax_file_mb = 1\n", "Limit");
    lab.write("model/notes", "notes");
    let with_folder: String = save(&lab);
    lab.sh("rm -r model").ok();
    lab.write("model", vec![0; (1 << 20) + 1]);
    lab.tabs(&["snapshot", "restore", &with_folder]).exit(3).says("model (too large)");
    assert_eq!(lab.read("model").len(), (1 << 20) + 1);
}

#[test]
fn a_mirror_push_carries_no_snapshot() {
    let lab: Lab = Lab::new();
    lab.commit(".gitignore", ".env\n", "Ignore");
    lab.write(".env", "secret");
    let (_tab, secret): (Tab, String) = (lab.enter("a"), lab.git(&["hash-object", ".env"]));
    lab.tabs(&["snapshot", "restore", &save(&lab), "--to", "../back"]).ok();
    assert_eq!(lab.read("../back/.env"), "secret");
    lab.sh("git init -q --bare ../mirror && git push -q --mirror ../mirror").ok();
    for place in [&lab.shared, &lab.at("../mirror")] {
        place.try_git(&["cat-file", "-e", &secret]).exit(1);
    }
}

#[test]
fn old_snapshots_expire_by_count_and_their_space_is_freed() {
    for format in ["sha1", "sha256"] {
        let lab: Lab = Lab::with("repo", &[&format!("--object-format={format}")]);
        lab.commit(".tabs.toml", "[snapshot]\nkeep = 2\n", "Keep two");
        let saved = (0..103).map(|round| {
            lab.write("f", round.to_string());
            save(&lab)
        });
        let saved: Vec<String> = saved.collect();
        assert_eq!(ids(&lab), [saved[102].clone(), saved[101].clone()]);
        let holds = |text: &str| {
            let line: String = format!("git cat-file -e $(printf {text} | git hash-object --stdin)");
            lab.cmd("sh", &["-c", &line]).env("GIT_DIR", ".git/tabs/snapshots/vault").run().code
        };
        assert_eq!((holds("0"), holds("101")), (Some(1), Some(0)));
        // Saving what this replaces pushes the snapshot being restored over the count.
        lab.sh("echo newer | tee f README.md").ok();
        lab.tabs(&["snapshot", "restore", &saved[101]]).ok();
        assert_eq!([lab.read("f"), lab.read("README.md")], ["101", "readme\n"]);
    }
}

#[test]
fn old_snapshots_expire_by_age() {
    let lab: Lab = Lab::new();
    lab.write("f", "old");
    save(&lab);
    lab.sh(r#"sed -i 's/"time":"[0-9]*/"time":"2001/' .git/tabs/snapshots/trees/*/*.json"#).ok();
    lab.write("f", "new");
    let new: String = save(&lab);
    assert_eq!(ids(&lab), [new]);
}

#[test]
fn a_restore_first_saves_what_it_replaces() {
    let lab: Lab = Lab::new();
    lab.sh("echo old >f; mkdir d; echo old >d/f").ok();
    save(&lab);
    lab.sh("rm -r f d; mkdir f ../outside; echo new >f/inner; ln -s ../outside d; echo new >README.md").ok();
    let restored: Value = lab.json(&["snapshot", "restore"]);
    assert_eq!([lab.read("f"), lab.read("d/f"), lab.read("README.md")], ["old\n", "old\n", "readme\n"]);
    assert!(!lab.has("../outside/f"));
    lab.tabs(&["snapshot", "restore", restored["undo"].as_str().unwrap()]).ok();
    assert_eq!([lab.read("f/inner"), lab.read("README.md")], ["new\n", "new\n"]);
}

#[test]
fn a_restore_in_the_shared_tree_spares_landed_work_and_live_sidecars() {
    let lab: Lab = Lab::new();
    lab.commit("data/tabs/a/tracked", "old", "Notes");
    let tab: Tab = lab.enter("a");
    tab.sidecar.sh("echo old | tee drafts/edited drafts/removed").ok();
    let id: String = save(&lab);
    tab.commit("README.md", "landed", "Landed");
    tab.tabs(&["promote"]).ok();
    tab.sidecar.sh("rm drafts/removed; echo new | tee drafts/edited tracked").ok();
    lab.tabs(&["snapshot", "restore", &id]).ok().says("drafts/edited");
    let files: [String; 3] = ["drafts/edited", "tracked", "drafts/removed"].map(|name| tab.sidecar.read(name));
    assert_eq!((files, lab.read("README.md").as_str()), (["new\n", "new\n", "old\n"].map(String::from), "landed"));
}

#[test]
fn a_worktrees_own_copy_of_tracked_sidecar_files_is_restored_there() {
    let lab: Lab = Lab::new();
    lab.commit("data/tabs/old/notes", "committed", "Notes");
    let tab: Tab = lab.enter("a");
    tab.write("data/tabs/old/notes", "edited");
    save(&tab);
    tab.write("data/tabs/old/notes", "lost");
    tab.tabs(&["snapshot", "restore"]).ok();
    assert_eq!([tab.read("data/tabs/old/notes"), lab.read("data/tabs/old/notes")], ["edited", "committed"]);
}

#[test]
fn a_killed_restore_does_not_stop_the_tab_from_leaving() {
    let lab: Lab = Lab::new();
    let tab: Tab = lab.enter("a");
    tab.write("f", "x");
    save(&tab);
    tab.sh("rm f").ok();
    tab.cmd(TABS, &["snapshot", "restore"]).kill_at("restore.saved");
    tab.tabs(&["leave"]).ok();
}

#[test]
fn a_snapshot_is_whole_though_the_objects_of_earlier_ones_were_deleted() {
    let lab: Lab = Lab::new();
    let tab: Tab = lab.enter("amber");
    std::fs::remove_dir_all(lab.path(".git/tabs/snapshots/vault")).unwrap();
    tab.write("notes", "notes");
    let id: String = save(&tab);
    lab.tabs(&["snapshot", "restore", &id, "--to", "../copy"]).ok();
    assert_eq!([lab.read("../copy/notes"), lab.read("../copy/README.md")], ["notes", "readme\n"]);
}
