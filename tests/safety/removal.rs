//! What `leave`, `gc`, spares and the check worktree may delete.

use serde_json::{Value, json};

use super::{CHECK, follow, tab_ids, unpack, without_spares};
use crate::lab::{Cmd, Lab, Place, Ran, Running, TABS, Tab};

fn leave_paused_at(lab: &Lab, point: &str, flags: &[&str]) -> Running {
    lab.cmd(TABS, &[&["--json", "--tab", "a", "leave"], flags].concat()).pause_at(point, &lab.home.join("gate"))
}

#[test]
fn a_write_after_the_snapshot_stops_leave_or_gets_a_snapshot_of_its_own() {
    for (file, in_sidecar) in [("new", false), ("src/b.txt", false), ("drafts/new", true)] {
        for force in [false, true] {
            let lab: Lab = without_spares("");
            let tab: Tab = lab.enter("a");
            let leave: Running = leave_paused_at(&lab, "leave.saved", if force { &["--force"] } else { &[] });
            let place: &Place = if in_sidecar { &tab.sidecar } else { &tab };
            // Of the same size as what it replaces.
            place.write(file, "x\n");
            if force {
                let back: Place = unpack(&lab, &leave.finish().ok().json()["snapshot"]);
                assert_eq!(back.at(if in_sidecar { "data/tabs/a" } else { "." }).read(file), "x\n");
            } else {
                leave.finish().exit(3);
                assert_eq!((place.read(file).as_str(), tab.read("README.md").as_str()), ("x\n", "readme\n"));
            }
        }
    }
}

#[test]
fn gc_keeps_a_dead_tab_that_someone_writes_in_meanwhile() {
    let lab: Lab = without_spares("");
    let tab: Tab = lab.enter("a");
    tab.owner.kill();
    let gc: Running = lab.cmd(TABS, &["gc"]).pause_at("leave.saved", &lab.home.join("gate"));
    tab.write("late", "late");
    assert!(gc.finish().ok().out.contains("kept tab a"));
    assert_eq!(tab.read("late"), "late");
}

#[test]
fn a_commit_made_after_the_snapshot_is_kept() {
    let lab: Lab = without_spares("");
    let tab: Tab = lab.enter("a");
    tab.git(&["switch", "-q", "--detach"]);
    let leave: Running = leave_paused_at(&lab, "leave.saved", &["--force"]);
    tab.git(&["commit", "-qm", "Late", "--allow-empty"]);
    let ended: Value = leave.finish().ok().json();
    assert_eq!(lab.git(&["log", "-1", "--format=%s", ended["kept_branches"][0].as_str().unwrap()]), "Late");
}

#[test]
fn what_a_program_standing_in_the_folder_writes_at_the_last_moment_stays() {
    let lab: Lab = without_spares("");
    let _tab: Tab = lab.enter("a");
    let leave: Running = leave_paused_at(&lab, "removal.compared", &[]);
    lab.at("../repo.tabs/_tabs-removed-a").sh("echo new >src/new; echo more >>README.md").ok();
    let ended: Value = leave.finish().ok().says("left in place").json();
    let kept: Place = lab.at(ended["kept_folders"][0].as_str().unwrap());
    assert_eq!(kept.sh("find . -type f | sort; cat README.md").out, "./README.md\n./src/new\nreadme\nmore");
}

#[test]
fn a_leave_killed_with_the_folder_aside_loses_nothing() {
    let lab: Lab = without_spares("");
    let tab: Tab = lab.enter("a");
    lab.cmd(TABS, &["--tab", "a", "leave"]).kill_at("removal.withdrawn");
    lab.write("../repo.tabs/_tabs-leaving-a/late", "late");
    lab.tabs(&["--tab", "a", "leave"]).exit(3).says("late");
    assert_eq!(tab.read("late"), "late");
    lab.cmd(TABS, &["--tab", "a", "leave", "--force"]).kill_at("removal.compared");
    lab.tabs(&["--tab", "a", "leave"]).ok();
    assert!(!lab.has("../repo.tabs"));
    lab.assert_sound();
}

#[test]
fn a_folder_that_was_there_before_its_tab_keeps_what_it_held() {
    let lab: Lab = without_spares("");
    lab.sh("mkdir -p data/tabs/rock/live; cd data/tabs/rock; echo riff | tee song README.md live/solo").ok();
    let tab: Tab = lab.enter("rock");
    tab.sidecar.sh("echo edited >song; echo new >live/encore; echo x >scratch/x").ok();
    tab.owner.kill();
    assert!(lab.tabs(&["gc"]).ok().out.contains("left in place"));
    assert_eq!(tab.sidecar.sh("find . -type f | sort | xargs").out, "./README.md ./live/encore ./live/solo ./song");
    assert_eq!(tab.sidecar.read("song"), "edited\n");
}

#[test]
fn a_folder_that_an_earlier_release_took_over_keeps_the_files_that_are_older_than_its_tab() {
    let lab: Lab = without_spares("");
    lab.write("data/tabs/a/README.md", "riff");
    let tab: Tab = lab.enter("a");
    // As that release left it, a long time after the file was written.
    let record: &str = r#"git cat-file blob refs/tabs/tabs/a | sed 's/"entered":"[0-9]*/"entered":"2200/'"#;
    lab.sh(&format!(
        "rm data/tabs/a/.tabs-adopted; git update-ref refs/tabs/tabs/a $({record} | git hash-object -w --stdin)"
    ))
    .ok();
    tab.tabs(&["leave"]).ok();
    assert_eq!(tab.sidecar.read("README.md"), "riff");
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn no_committed_link_aims_a_sidecar_at_someones_files() {
    for link in [
        "ln -s ~/outside data",
        "mkdir data; ln -s ~/outside/tabs data",
        "mkdir -p data/tabs; ln -s ~/outside/tabs/docs data/tabs",
    ] {
        let lab: Lab = without_spares("");
        lab.write("../outside/tabs/docs/thesis", "thesis");
        lab.sh(&format!("{link}; git add -A; git commit -qm Link")).ok();
        lab.tabs(&["enter", "docs"]).exit(3).says("choose another id");
        lab.enter("other").tabs(&["leave"]).ok();
        assert_eq!(lab.sh("cd ~/outside; find . -type f").out, "./tabs/docs/thesis", "{link}");
        lab.sh("git --git-dir .git/tabs/snapshots/vault cat-file -e $(git hash-object ~/outside/tabs/docs/thesis)")
            .exit(1);
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn a_link_that_took_the_place_of_a_tabs_folder_is_not_followed() {
    let lab: Lab = without_spares("");
    let tab: Tab = lab.enter("a");
    lab.write("../outside/thesis", "thesis");
    lab.sh("for f in data/tabs/a ../repo.tabs/a; do rm -r $f; ln -s ~/outside $f; done").ok();
    let refused: Ran = lab.tabs(&["--tab", "a", "leave"]).exit(3).says("something else");
    follow(&lab, &refused, "tabs --tab a leave").ok().says("left in place");
    assert_eq!((tab.read("thesis"), tab.sidecar.read("thesis")), ("thesis".into(), "thesis".into()));
}

#[test]
fn the_configured_root_cannot_aim_anything_at_folders_that_tabs_did_not_make() {
    let lab: Lab = without_spares(&format!("worktree.root = '..'\n{CHECK}"));
    lab.sh("git worktree add -q ../feature; mkdir ../_stage; echo mine >../_stage/mine; tabs trust").ok();
    for id in ["repo", "feature"] {
        lab.tabs(&["enter", id]).exit(3);
    }
    let tab: Tab = lab.enter("a");
    tab.commit("new", "new", "New");
    tab.tabs(&["promote"]).ok();
    tab.tabs(&["leave"]).ok();
    lab.tabs(&["gc"]).ok();
    assert_eq!(lab.sh("cd ..; echo * _stage/*").out, "_stage feature repo _stage/mine");
    assert!(lab.has("../feature/README.md"));
}

#[test]
fn two_repositories_with_one_root_keep_their_own_check_worktrees() {
    let root: Lab = Lab::new();
    let labs: [Lab; 2] =
        [(); 2].map(|()| without_spares(&format!("worktree.root = {:?}\n{CHECK}", root.home.join("trees"))));
    for (lab, id) in labs.iter().zip(["a", "b"]) {
        lab.tabs(&["trust"]).ok();
        lab.enter(id).tabs(&["check"]).ok();
    }
    labs[1].tabs(&["uninstall"]).ok();
    let owner: String = root.at("../trees/_stage").git(&["rev-parse", "--git-common-dir"]);
    assert_eq!(owner, labs[0].path(".git").to_str().unwrap());
    assert_eq!(root.sh("ls ../trees | xargs").out, "_stage a b");
}

#[test]
fn no_config_lets_the_last_snapshot_of_a_tab_expire_at_once() {
    let lab: Lab = without_spares("snapshot.max_age = 0");
    let tab: Tab = lab.enter("a");
    tab.write("work", "work");
    let ended: Value = tab.json(&["leave", "--force"]);
    lab.tabs(&["gc"]).ok();
    assert_eq!(unpack(&lab, &ended["snapshot"]).read("work"), "work");
}

#[test]
fn a_worktree_that_cannot_be_found_keeps_its_tab_and_what_was_staged() {
    for vanish in ["mv ../repo.tabs ../unmounted", "mv ../repo.tabs/a ../unmounted; mkdir ../repo.tabs/a"] {
        let lab: Lab = without_spares("");
        let tab: Tab = lab.enter("a");
        tab.sh("echo staged >f; git add f").ok();
        tab.owner.kill();
        lab.sh(vanish).ok();
        let gc: Ran = lab.tabs(&["gc"]).ok();
        assert!(gc.out.contains("kept tab a: it has a worktree that cannot be found"), "{gc:?}");
        let ended: Ran = follow(&lab, &gc, "tabs --tab a leave").ok();
        follow(&lab, &ended, "tabs snapshot restore").ok();
        assert_eq!(lab.read("DIR/.tabs-staged/f"), "staged\n");
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn a_sidecar_on_a_disk_that_is_not_there_keeps_its_tab() {
    let lab: Lab = without_spares("");
    lab.sh("mkdir ../disk; ln -s ../disk data").ok();
    let tab: Tab = lab.enter_with("a", &["--sidecar-only"]);
    tab.write("drafts/d", "draft");
    tab.owner.kill();
    lab.sh("mv ../disk ../unmounted").ok();
    assert!(lab.tabs(&["gc"]).ok().out.contains("a link that leads nowhere"));
    assert_eq!(tab_ids(&lab), ["a"]);
}

#[test]
fn a_damaged_record_or_entry_keeps_everything() {
    for file in ["refs/tabs/tabs/a", "worktrees/a/HEAD", "worktrees/a/index"] {
        let lab: Lab = without_spares("");
        let tab: Tab = lab.enter("a");
        tab.write("work", "work");
        tab.owner.kill();
        lab.write(&format!(".git/{file}"), "");
        let gc: Ran = lab.tabs(&["gc"]);
        assert!(gc.out.contains("kept tab a") || gc.err.contains("damaged"), "{file}: {gc:?}");
        assert_eq!(tab.read("work"), "work");
    }
}

#[test]
fn edits_survive_the_loss_of_the_index() {
    let lab: Lab = without_spares("");
    let tab: Tab = lab.enter("a");
    tab.write("README.md", "edited");
    tab.owner.kill();
    lab.sh("rm .git/worktrees/a/index").ok();
    assert!(lab.tabs(&["gc"]).ok().out.contains("kept tab a: it has uncommitted changes (README.md)"));
    follow(&tab, &lab.tabs(&["enter", "a", "--no-pid"]).ok(), "tabs snapshot restore").ok();
    assert_eq!([tab.read("README.md"), tab.git(&["status", "--porcelain"])], ["edited", " M README.md"]);
}

#[test]
fn files_that_git_status_never_lists_are_saved() {
    let lab: Lab = without_spares("");
    lab.commit(".gitignore", ".env\n", "Ignore");
    lab.sh("git clone -q . ../lib && for f in lib unused; do git submodule -q add ~/lib $f; done; git commit -qm Lib")
        .ok();
    lab.git(&["submodule", "-q", "deinit", "unused"]);
    let tab: Tab = lab.enter("a");
    tab.sh("echo secret >lib/.env; echo note >unused/note; git init -q src; git -C src commit -qm In --allow-empty")
        .ok();
    let back: Place = unpack(&lab, &tab.json(&["leave"])["snapshot"]);
    assert_eq!([back.read("lib/.env"), back.read("unused/note")], ["secret\n", "note\n"]);
    assert_eq!(back.at("src").git(&["log", "--format=%s"]), "In");
}

#[test]
fn what_the_snapshot_left_out_is_named() {
    let lab: Lab = without_spares("snapshot.max_file_mb = 1");
    lab.commit(".gitignore", "node_modules\n*.bin\n", "Ignore");
    let tab: Tab = lab.enter("a");
    tab.write("node_modules/x", "x");
    tab.write("model.bin", vec![0; 2 << 20]);
    tab.tabs(&["leave"]).exit(3).says("model.bin");
    tab.tabs(&["-q", "leave", "--force"]).ok().says("model.bin (too large)").says("node_modules (dependencies");
}

#[test]
fn an_edited_copy_of_an_ignored_file_keeps_gc_away_and_is_named_by_leave() {
    let lab: Lab = without_spares("");
    lab.sh("printf 'ledger\\n.env\\n' | tee .gitignore .worktreeinclude; git add -A; git commit -qm I; echo 0 | tee ledger .env").ok();
    let tab: Tab = lab.enter("a");
    tab.sh("echo 1 >>ledger").ok();
    tab.owner.kill();
    assert!(lab.tabs(&["gc"]).ok().out.contains("kept tab a: it has edits to ignored files"));
    let ended: Value = lab.tabs(&["--json", "--tab", "a", "leave"]).ok().says("ledger").json();
    assert_eq!(ended["edited_copies"], json!(["ledger"]));
    assert_eq!(unpack(&lab, &ended["snapshot"]).read("ledger"), "0\n1\n");
}

#[test]
fn a_spare_that_is_written_in_as_it_goes_keeps_its_files() {
    let lab: Lab = Lab::new();
    let _tab: Tab = lab.enter("a");
    lab.write(".tabs.toml", "worktree.spares = 0\n");
    let gc: Running = lab.cmd(TABS, &["gc"]).pause_at("removal.withdrawn", &lab.home.join("gate"));
    lab.sh("cd ../repo.tabs/_spare-*; echo late >_tabs-leaving-files/late; echo beside >beside").ok();
    gc.finish().ok();
    assert_eq!(lab.sh("cd ../repo.tabs; cat _kept-*/late _spare-*/beside").ok().out, "late\nbeside");
}

/// `tabs` with no right to pass over file permissions, which root would have.
fn as_ordinary_user(place: &Place, args: &[&str]) -> Cmd {
    let line: &str =
        r#"[ "$(id -u)" = 0 ] && set -- setpriv --bounding-set -dac_override,-dac_read_search "$@"; exec "$@""#;
    place.cmd("sh", &[&["-c", line, "sh", TABS], args].concat())
}

#[test]
#[ignore = "needs setpriv when run as root; .ci/run runs this"]
fn read_only_folders_go_and_unreadable_ones_keep_the_tab() {
    const READ_ONLY: &str = "mkdir -p $d/m && echo x >$d/m/f && ln $d/m/f $d/hard && chmod -R a-w $d";
    let leaves: String = format!("for d in .gopath node_modules untracked; do [ -e $d ] || {{ {READ_ONLY}; }}; done");
    let lab: Lab = without_spares(&format!("[[check]]\nname = 'c'\nrun = '{leaves}'"));
    lab.commit(".gitignore", ".gopath\nnode_modules\n", "Ignore");
    lab.tabs(&["trust"]).ok();
    let tab: Tab = lab.enter("a");
    for name in ["one", "two"] {
        tab.commit(name, name, name);
        as_ordinary_user(&tab, &["promote"]).run().ok();
    }
    tab.sh(&format!("{leaves}; mkdir closed; echo work >closed/work; chmod 0 closed")).ok();
    tab.sidecar.at("scratch").sh(&leaves).ok();
    as_ordinary_user(&tab, &["leave", "--force"]).run().exit(3).says("cannot be read");
    tab.sh("chmod 700 closed; chmod u+w node_modules; mkdir -m 0 node_modules/closed").ok();
    let ended: Value = as_ordinary_user(&tab, &["--json", "leave", "--force"]).run().ok().json();
    as_ordinary_user(&lab, &["gc"]).run().ok();
    assert!(!lab.has("../repo.tabs") && !lab.has("data"));
    assert_eq!(unpack(&lab, &ended["snapshot"]).read("closed/work"), "work\n");
}

#[test]
#[ignore = "needs the right to make namespaces; .ci/run runs this"]
fn a_mount_inside_a_worktree_is_never_entered() {
    let lab: Lab = without_spares("");
    lab.commit(".gitignore", "node_modules\n", "Ignore");
    lab.write("../shared-cache/file", "safe");
    let tab: Tab = lab.enter("a");
    let line: &str = "mkdir node_modules && mount --bind ~/shared-cache node_modules && tabs leave --force";
    tab.cmd("unshare", &["-rm", "sh", "-c", line]).run().exit(3).says("is a mount point");
    assert_eq!(lab.read("../shared-cache/file"), "safe");
}

fn with_ignored_folders() -> (Lab, Tab) {
    let lab: Lab = without_spares("");
    lab.commit(".gitignore", "node_modules\n.worktrees\nenv\ncargo\n", "Ignore");
    let tab: Tab = lab.enter("a");
    (lab, tab)
}

#[test]
fn a_nested_repository_with_work_keeps_gc_away_and_is_saved_by_leave() {
    for (folder, work, proof) in [
        ("node_modules/dep", "git commit -q --allow-empty -m mine", "git log -1 --format=%s"),
        ("node_modules/dep", "echo mine >README.md", "cat README.md"),
        ("node_modules/dep", "echo mine >new", "cat new"),
        ("node_modules/dep", "echo mine >README.md; git stash -q", "git show stash:README.md"),
        ("env/src/dep", "touch ../../pyvenv.cfg; echo mine >new", "cat new"),
        (".worktrees/dep", "echo mine >new", "cat new"),
    ] {
        let (lab, tab): (Lab, Tab) = with_ignored_folders();
        tab.sh(&format!("git clone -q ~/repo {folder} && cd {folder} && {work}")).ok();
        tab.owner.kill();
        let kept: String = lab.tabs(&["gc"]).ok().out;
        assert!(kept.contains(&format!("work in a nested repository ({folder})")), "{work}: {kept}");
        let ended: Value = lab.tabs(&["--json", "--tab", "a", "leave"]).ok().says(folder).json();
        assert_eq!(ended["nested_repositories"], json!([folder]));
        assert_eq!(unpack(&lab, &ended["snapshot"]).at(folder).sh(proof).ok().out, "mine", "{work}");
    }
}

#[test]
fn a_nested_worktree_with_work_keeps_the_tab() {
    for work in ["echo mine >new", "git commit -q --allow-empty -m mine"] {
        let (lab, tab): (Lab, Tab) = with_ignored_folders();
        tab.sh(&format!("git worktree add -q --detach .worktrees/mine && cd .worktrees/mine && {work}")).ok();
        tab.tabs(&["leave"]).exit(3).says("work in a nested worktree (.worktrees/mine)");
        tab.owner.kill();
        assert!(lab.tabs(&["gc"]).ok().out.contains("kept tab a"));
    }
}

#[test]
fn clones_that_package_managers_made_go_and_a_file_beside_a_virtualenv_is_saved() {
    let (lab, tab): (Lab, Tab) = with_ignored_folders();
    let clones: &str = "set -e; git clone -q ~/repo ~/up; git -C ~/up commit -q --allow-empty -m Review
        git -C ~/up update-ref refs/pull/1 HEAD; git -C ~/up reset -q --hard HEAD~
        for d in node_modules/dep env/src/dep cargo/dep; do
            git clone -q ~/up $d; git -C $d fetch -q origin refs/pull/1; git -C $d checkout -q FETCH_HEAD
        done
        mkdir env/lib env/src/dep/dep.egg-info; echo mine >env/train.py
        touch env/pyvenv.cfg env/lib/site.py env/src/dep/dep.egg-info/PKG-INFO cargo/CACHEDIR.TAG cargo/dep/.cargo-ok";
    tab.sh(clones).ok();
    tab.owner.kill();
    assert!(lab.tabs(&["gc"]).ok().out.contains("removed tab a"));
    let saved: Place = unpack(
        &lab,
        &lab.json(&["snapshot", "list", "--all"])["snapshots"]
            .as_array()
            .unwrap()
            .iter()
            .find(|snapshot| snapshot["cause"] == "teardown")
            .unwrap()["id"],
    );
    assert_eq!(saved.sh("find env -type f | sort").ok().out, "env/pyvenv.cfg\nenv/train.py");
    assert!(!saved.has("node_modules") && !saved.has("cargo"));
}

#[test]
#[ignore = "needs strace; .ci/run runs this"]
fn a_snapshot_is_flushed_before_its_files_are_deleted() {
    for command in [&["leave", "--force"][..], &["park"]] {
        let lab: Lab = without_spares("");
        let tab: Tab = lab.enter("a");
        tab.write("precious", "only here\n");
        let blob: String = tab.git(&["hash-object", "precious"]);
        let log: String = lab.home.join("trace").to_str().unwrap().to_owned();
        let trace: [&str; 7] = ["-f", "-y", "-o", &log, "-e", "trace=/sync$|^unlink|^rename", TABS];
        tab.cmd("strace", &[&trace, command].concat()).run().ok();
        let calls: String = lab.read(&log);
        let first = |call: &str, path: &str| {
            let found = calls.lines().position(|line| line.contains(call) && line.contains(path));
            found.unwrap_or_else(|| panic!("no {call} of {path} in {calls}"))
        };
        let order: [usize; 3] = [
            first("sync(", &format!("vault/objects/{}/{}", &blob[..2], &blob[2..])),
            first("sync(", ".json>"),
            first("unlink", "/precious"),
        ];
        assert!(order.is_sorted() && first("sync(", "snapshots/trees>") < order[2], "{order:?} in {calls}");
    }
}
