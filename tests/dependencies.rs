//! `worktree.prepare` runs ahead in a spare where that makes no difference, and otherwise in the tab.

use crate::lab::{Lab, Tab, wait_until};

/// Installs as package managers do, with absolute paths, and logs where it has run and with which tab's variables.
const INSTALL: &str = r#"echo "${PWD##*/}[$TABS_ID$TABS_PORT]" >> ~/runs
mkdir -p deps/bin web/deps && cp web/app.lock web/deps/version && cat .npmrc > deps/registry 2>/dev/null
printf '#!/bin/sh\necho "%s"\n' "$PWD" > deps/bin/where && chmod +x deps/bin/where && ln -sfn "$PWD/src" deps/project
"#;

fn project(more: &str) -> Lab {
    let lab = Lab::new();
    lab.write(".gitignore", "deps/\n.npmrc\n");
    lab.write(".worktreeinclude", ".npmrc\n");
    lab.write(".npmrc", "ours\n");
    lab.write("web/app.lock", "1\n");
    lab.write("install", format!("{INSTALL}{more}"));
    let setup = "cat web/deps/version > deps/seen-by-$TABS_ID";
    lab.write(".tabs.toml", format!("[worktree]\nprepare = ['sh install']\nsetup = ['{setup}']\n"));
    lab.sh("git add . && git commit -qm Dependencies").ok();
    lab.tabs(&["init"]).ok();
    lab
}

fn await_spare(lab: &Lab) {
    wait_until("the spare", || lab.sh("test -d ../repo.tabs/_spare-*/files").code == Some(0));
    let makers = format!("-C {} make-spare", lab.dir.display());
    wait_until("its maker", || crate::lab::system::with_words(&makers).is_empty());
}

/// Enters a tab, checks its dependencies, and tells whether the commands had to run there.
#[track_caller]
fn enter(lab: &Lab, id: &str, version: &str) -> (Tab, bool) {
    let tab = lab.enter(id);
    let root = tab.dir.display().to_string();
    assert_eq!(tab.sh("deps/bin/where; readlink deps/project").ok().out, format!("{root}\n{root}/src"));
    assert_eq!(tab.read(&format!("deps/seen-by-{id}")).trim(), version);
    assert_eq!([tab.read("deps/registry"), tab.read(".npmrc")], [lab.read(".npmrc"), lab.read(".npmrc")]);
    await_spare(lab);
    let has_run = lab.read("../runs").lines().any(|line| line.starts_with(&format!("{id}[")));
    (tab, has_run)
}

#[test]
fn a_spare_brings_its_dependencies_as_long_as_they_are_the_right_ones() {
    let lab = project("");
    assert!(enter(&lab, "a", "1").1);
    lab.commit("src/clock.rs", "\n", "No lock file");
    let (b, has_run) = enter(&lab, "b", "1");
    assert_eq!((has_run, b.git(&["status", "--porcelain"])), (false, String::new()));

    // A promote has the spare made again, and a person's commit cannot.
    b.commit("web/app.lock", "2\n", "Upgrade");
    b.tabs(&["promote"]).ok();
    await_spare(&lab);
    assert!(!enter(&lab, "c", "2").1);
    lab.commit("web/app.lock", "3\n", "Upgrade again");
    assert!(enter(&lab, "d", "3").1);
    lab.write(".npmrc", "another registry\n");
    assert!(enter(&lab, "e", "3").1);
    lab.commit("install", &format!("{INSTALL}true"), "Change the script");
    assert!(enter(&lab, "script", "3").1);
    lab.commit("web/app.lock", "4\n", "And again");
    lab.tabs(&["gc"]).ok();
    await_spare(&lab);
    assert!(!enter(&lab, "f", "4").1);
    assert!(lab.read("../runs").lines().all(|line| line.ends_with("[]")), "it has had a tab's variables");

    // The last tab takes the spare with it.
    for tab in lab.json(&["status"])["tabs"].as_array().unwrap() {
        lab.tabs(&["--tab", tab["id"].as_str().unwrap(), "leave"]).ok();
    }
    assert!(!lab.has("../repo.tabs"));
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn what_would_not_survive_the_move_is_made_in_the_tab() {
    for (more, why) in [
        ("printf '\\0%s' $PWD > deps/binary", "deps/binary would not work"),
        ("ln -sfn ../../lib deps/outside", "deps/outside would not work"),
        ("echo more >> README.md", "it changes tracked files"),
        ("git rev-parse HEAD", "not a git repository"),
    ] {
        let lab = project(more);
        enter(&lab, "a", "1");
        assert!(enter(&lab, "b", "1").1, "{more}");
        assert!(lab.read(".git/tabs/background.jsonl").contains(why), "{more}");
    }
}

#[test]
fn commands_that_install_outside_the_tree_run_for_each_tab() {
    let lab = Lab::new();
    lab.commit(".tabs.toml", "[worktree]\nprepare = ['touch ~/env-of-${PWD##*/}']\n", "Configure");
    lab.tabs(&["init"]).ok();
    let _a = lab.enter("a");
    await_spare(&lab);
    let _b = lab.enter("b");
    assert!(lab.has("../env-of-b"));
    await_spare(&lab);
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn nothing_that_was_started_in_a_spare_outlives_its_making() {
    let lab = project("case $PWD in */_spare-*) sleep 600 & echo $! > ~/daemon; esac");
    enter(&lab, "a", "1");
    assert!(!lab.sh("ps -o stat= -p $(cat ~/daemon)").out.starts_with('S'));
}

#[test]
fn the_commands_need_trust_and_run_for_checks_too() {
    let lab = project("");
    let config = "[worktree]\nprepare = ['sh install', 'touch ~/untrusted']\n";
    lab.commit(".tabs.toml", &format!("{config}[[check]]\nname = 'new'\nrun = 'grep 2 web/deps/version'\n"), "More");
    let (a, _) = enter(&lab, "a", "1");
    assert!(!lab.has("../untrusted"));
    lab.tabs(&["trust"]).ok();
    a.tabs(&["check"]).exit(7);
    a.commit("web/app.lock", "2\n", "Upgrade");
    a.tabs(&["check"]).ok();
}

#[test]
fn init_suggests_the_commands_for_the_projects_that_it_finds() {
    let lab = Lab::new();
    lab.sh("mkdir 'my web' docs && touch uv.lock requirements.txt Cargo.lock docs/requirements.txt \
         'my web/package-lock.json' && git add . && git commit -qm Projects")
        .ok();
    let lines = ["cd './my web' && npm ci", "uv sync --frozen", "cargo fetch --locked"];
    assert_eq!(lab.json(&["init"])["suggested_prepare"], serde_json::json!(lines));
    let line = lab.tabs(&["init"]).ok().hint_after("prepare = ").to_owned();
    lab.write(".tabs.toml", format!("[worktree]\nprepare = {line}\n"));
    assert!(lab.json(&["init"])["suggested_prepare"].is_null());
}
