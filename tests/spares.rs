//! A spare makes `enter` quicker and changes nothing else about it.

use std::path::PathBuf;

use crate::lab::{Lab, Owner, Place, Running, TABS, Tab, all_at_once, wait_until};

/// The folders in the worktree root whose names start so.
fn named(lab: &Lab, start: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(lab.path("../repo.tabs")).into_iter().flatten().map(Result::unwrap);
    entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(start)).map(|entry| entry.path()).collect()
}

#[track_caller]
fn spare(lab: &Lab) -> Place {
    let [folder] = named(lab, "_spare").try_into().unwrap();
    lab.at(folder.join("files"))
}

/// Enters tab `b`, and tells by its file's identity whether it got the spare.
fn enter_next(lab: &Lab) -> (Tab, bool) {
    // Held open, so that its number is not given to another file.
    let held = same_file::Handle::from_path(spare(lab).path("README.md")).unwrap();
    let tab: Tab = lab.enter("b");
    let took: bool = held == same_file::Handle::from_path(tab.path("README.md")).unwrap();
    (tab, took)
}

/// Every path with its permissions, every file's content, and what git makes of them.
fn picture(place: &Place) -> String {
    let files: &str = "find . -name .git -prune -o -exec ls -ld {} + | awk '{ print $1, $9 }' | sort -k2; \
                       find . -name .git -prune -o -type f -exec cksum {} + | sort -k3";
    place
        .sh(&format!("{files}; git ls-files -stv; git status --porcelain; git rev-parse HEAD; git write-tree"))
        .ok()
        .out
}

/// What a tab looks like when git checks it out.
fn picture_without_spare(lab: &Lab) -> String {
    let config: String = if lab.has(".tabs.toml") { lab.read(".tabs.toml") } else { "[worktree]\n".to_owned() };
    lab.write(".tabs.toml", config + "spares = 0\n");
    lab.tabs(&["gc"]).ok();
    assert_eq!(named(lab, "_spare"), [] as [PathBuf; 0]);
    picture(&lab.enter("plain"))
}

/// Enters tab `a`, and returns once the maker of its spare stands just short of finishing.
fn hold_maker(lab: &Lab) -> (Tab, PathBuf) {
    let (owner, gate): (Owner, PathBuf) = (Owner::start(), lab.home.join("gate"));
    let enter = lab.cmd(TABS, &["enter", "a", "--json", "--pid", &owner.pid()]);
    let answer = enter.env("TABS_FAILPOINT", format!("spare.checked-out=pause:{}", gate.display())).run().ok().json();
    wait_until("the maker", || gate.exists());
    (lab.tab_from(&answer, owner), gate)
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn a_spare_is_brought_to_the_tip_and_replaced_and_git_never_lists_it() {
    let lab: Lab = Lab::new();
    let _first: Tab = lab.enter("a");
    assert!(
        lab.read(".git/tabs/manifest.jsonl")
            .contains(spare(&lab).dir.parent().unwrap().file_name().unwrap().to_str().unwrap())
    );
    assert_eq!(lab.git(&["worktree", "list"]).lines().count(), 2);
    lab.sh("rm src/b.txt; chmod +x src/a.txt; ln -s README.md link").ok();
    lab.commit("new/deep/file", "new", "Move on");
    let (tab, took) = enter_next(&lab);
    assert!(took);
    assert_eq!(spare(&lab).read("new/deep/file"), "new");
    assert_eq!(picture(&tab), picture_without_spare(&lab));
    tab.commit("mine", "1", "Mine");
    tab.tabs(&["promote"]).ok();
    lab.git(&["fsck", "--strict", "--no-dangling"]);
}

#[test]
fn hooks_submodules_included_files_and_set_up_run_in_the_tab_and_not_in_the_spare() {
    let lab: Lab = Lab::new();
    lab.sh("git init -q ../sub && git -C ../sub commit -q --allow-empty -m Sub && git submodule -q add ../sub").ok();
    lab.write(".gitignore", "/.env\n/made-*\n/.tabs.toml\n");
    lab.commit(".worktreeinclude", ".env\n", "Add a submodule");
    lab.write(".env", "secret");
    lab.write(".tabs.toml", "[worktree]\nsetup = ['cp .env made-by-setup']\n");
    lab.write_executable(".git/hooks/post-checkout", "#!/bin/sh\necho \"$*\" >>made-by-hook\npwd >>\"$HOME/ran\"\n");
    lab.tabs(&["init"]).ok();
    let first: Tab = lab.enter("a");
    let (tab, took) = enter_next(&lab);
    assert!(took && tab.has("sub/.git"));
    assert_eq!(lab.read("../ran"), format!("{}\n{}\n", first.dir.display(), tab.dir.display()));
    assert_eq!(tab.read("made-by-setup"), "secret");
    assert_eq!(picture(&tab), picture_without_spare(&lab));
}

#[test]
fn a_spare_is_passed_over_where_a_checkout_would_now_come_out_differently() {
    for change in [
        "git config core.autocrlf true",
        "echo '*.txt eol=crlf' >.git/info/attributes",
        "mkdir -p ~/.config/git && echo '*.txt eol=crlf' >~/.config/git/attributes",
        "echo '*.txt eol=crlf' >src/.gitattributes && git add -A && git commit -qm Attributes",
        "git config -f ~/tabs.config core.autocrlf true && git config includeIf.onbranch:tabs/.path ~/tabs.config",
        "git -c core.fsmonitor=false sparse-checkout set docs",
        "git replace HEAD $(git commit-tree -m Less $(git ls-tree HEAD README.md | git mktree))",
    ] {
        let lab: Lab = Lab::new();
        let _first: Tab = lab.enter("a");
        lab.sh(change).ok();
        let (tab, took) = enter_next(&lab);
        assert!(!took, "{change}");
        assert_eq!(picture(&tab), picture_without_spare(&lab), "{change}");
    }
}

#[test]
fn converted_line_ends_do_not_spoil_a_spare() {
    let lab: Lab = Lab::new();
    lab.commit(".gitattributes", "*.txt eol=crlf\n", "Attributes");
    let _first: Tab = lab.enter("a");
    spare(&lab).sh("touch src/b.txt").ok();
    let (tab, took) = enter_next(&lab);
    assert!(took && tab.read("src/b.txt") == "b\r\n" && named(&lab, "_kept").is_empty());
}

#[test]
fn a_file_that_takes_a_folders_place_reaches_the_spare() {
    let lab: Lab = Lab::new();
    let _first: Tab = lab.enter("a");
    lab.sh("rm -r src").ok();
    lab.commit("src", "a file", "Flatten");
    let (tab, took) = enter_next(&lab);
    assert!(took);
    assert_eq!(picture(&tab), picture_without_spare(&lab));
}

#[test]
fn a_filter_counts_only_where_it_has_both_a_driver_and_a_file() {
    let lab: Lab = Lab::new();
    lab.git(&["config", "filter.unused.smudge", "cat"]);
    lab.commit(".gitattributes", "b.txt filter=later\n", "Filter");
    let _first: Tab = lab.enter("a");
    assert_eq!(spare(&lab).read("src/b.txt"), "b\n");
    lab.git(&["config", "filter.later.smudge", "tr b B"]);
    let (tab, took) = enter_next(&lab);
    assert!(!took && tab.read("src/b.txt") == "B\n");
}

#[test]
fn no_filter_runs_in_the_background() {
    let lab: Lab = Lab::new();
    lab.git(&["config", "filter.where.smudge", "pwd | tee -a ~/ran"]);
    lab.commit(".gitattributes", "b.txt filter=where\n", "Filter");
    let tabs: [Tab; 2] = [lab.enter("a"), lab.enter("b")];
    assert_eq!(lab.read("../ran"), tabs.each_ref().map(|tab| format!("{}\n", tab.dir.display())).concat());
    assert_eq!(named(&lab, "_spare"), [] as [PathBuf; 0]);
}

#[test]
fn what_someone_wrote_in_a_spare_is_kept_and_not_handed_over() {
    let edits: [(&str, &str); 4] = [
        ("echo mine >src/a.txt", "src/a.txt"),
        ("echo mine >src/new", "src/new"),
        ("echo mine >ignored", "ignored"),
        // The same size and the same date.
        ("cp -p five ~/old; echo mine >five; touch -r ~/old five", "five"),
    ];
    let verbs: [&[&str]; 5] =
        [&["enter", "b", "--no-pid"], &["gc"], &["--tab", "a", "leave"], &["uninstall"], &["doctor", "--fix"]];
    for ((edit, path), verb) in edits.into_iter().cycle().zip(verbs) {
        let lab: Lab = Lab::new();
        lab.write(".gitignore", "ignored\n");
        lab.commit("five", "five\n", "More");
        let _first: Tab = lab.enter("a");
        spare(&lab).sh(edit).ok();
        lab.tabs(&["doctor"]).fails().says("someone wrote in");
        let ran = lab.tabs(verb).ok();
        let [kept] = named(&lab, "_kept").try_into().unwrap();
        assert!((ran.out + &ran.err).contains(kept.file_name().unwrap().to_str().unwrap()), "{verb:?}");
        assert_eq!(lab.at(kept).read(path), "mine\n", "{verb:?}");
        if verb[0] == "enter" {
            assert_eq!(lab.at("../repo.tabs/b").git(&["status", "--porcelain", "--ignored"]), "");
        }
    }
}

#[test]
fn a_spare_that_lacks_a_file_is_made_again() {
    let lab: Lab = Lab::new();
    let _first: Tab = lab.enter("a");
    spare(&lab).sh("rm -r src").ok();
    let (tab, took) = enter_next(&lab);
    assert!(!took && tab.has("src/a.txt") && spare(&lab).has("src/a.txt") && named(&lab, "_kept").is_empty());
}

#[test]
fn spares_end_with_the_last_tab_and_with_uninstall() {
    let lab: Lab = Lab::new();
    lab.commit(".tabs.toml", "[worktree]\nspares = 2\n", "Keep two");
    let [first, second] = [lab.enter("a"), lab.enter("b")];
    first.tabs(&["leave"]).ok();
    assert_eq!(named(&lab, "_spare").len(), 2);
    second.tabs(&["leave"]).ok();
    assert!(!lab.has("../repo.tabs"));

    lab.enter("dead").owner.kill();
    lab.tabs(&["gc"]).ok();
    assert!(!lab.has("../repo.tabs"));

    let _last: Tab = lab.enter("c");
    lab.tabs(&["uninstall"]).ok();
    assert_eq!(named(&lab, ""), [lab.path("../repo.tabs/c")]);
}

#[test]
fn a_maker_that_stands_still_holds_up_nothing_and_ends_with_the_last_tab() {
    let lab: Lab = Lab::new();
    let (first, _gate) = hold_maker(&lab);
    lab.tabs(&["enter", "b", "--no-pid"]).ok();
    first.commit("mine", "1", "Mine");
    for verb in [&["promote"][..], &["gc"], &["doctor"], &["--tab", "b", "leave"]] {
        first.tabs(verb).ok();
    }
    let [maker] = lab.spare_makers().try_into().unwrap();
    assert_eq!(lab.cmd("ps", &["-o", "nice=", "-p", &maker]).run().ok().out.trim(), "19");
    first.tabs(&["leave"]).ok();
    assert!(lab.spare_makers().is_empty() && !lab.has("../repo.tabs"));
}

#[test]
fn what_a_killed_maker_left_is_never_handed_over() {
    let lab: Lab = Lab::new();
    let (_first, _gate) = hold_maker(&lab);
    lab.cmd("kill", &["-9", &lab.spare_makers()[0]]).run().ok();
    lab.wait_for_spares();
    lab.at(&named(&lab, "_spare")[0]).write("unfinished/src/a.txt", "half");
    let tab: Tab = lab.enter("b");
    assert_eq!(spare(&lab).read("src/a.txt"), lab.read("src/a.txt"));
    assert_eq!(picture(&tab), picture_without_spare(&lab));
}

#[test]
fn a_hand_over_that_is_killed_or_fails_is_finished_by_git() {
    for point in ["spare.updated", "spare.unlinked", "spare.moved"] {
        let (lab, owner): (Lab, Owner) = (Lab::new(), Owner::start());
        let _first: Tab = lab.enter("a");
        lab.sh("git mv src/b.txt moved && git commit -qm Move").ok();
        let enter = |id: &str| lab.cmd(TABS, &["enter", id, "--json", "--pid", &owner.pid()]);
        enter("b").kill_at(point);
        enter("b").run().ok();
        lab.wait_for_spares();
        enter("c").env("TABS_FAILPOINT", format!("{point}=error")).run().ok().says("spare worktree was not used");
        lab.wait_for_spares();
        let plain: String = picture_without_spare(&lab);
        assert_eq!(picture(&lab.at("../repo.tabs/b")), plain, "{point}");
        assert_eq!(picture(&lab.at("../repo.tabs/c")), plain, "{point}");
        assert_eq!(named(&lab, "_"), [] as [PathBuf; 0]);
    }
}

#[test]
fn one_spare_goes_to_one_of_the_tabs_that_enter_at_once() {
    let (lab, owner): (Lab, Owner) = (Lab::new(), Owner::start());
    let first: Tab = lab.enter("a");
    let taking: Running =
        lab.cmd(TABS, &["enter", "slow", "--pid", &owner.pid()]).pause_at("spare.updated", &lab.home.join("gate"));
    let tabs: Vec<Tab> = all_at_once(["b", "c", "d", "e"], |id| lab.enter(id));
    taking.finish().ok();
    lab.wait_for_spares();
    for place in tabs.iter().map(|tab| tab.place.clone()).chain([lab.at("../repo.tabs/slow"), spare(&lab)]) {
        assert_eq!(place.sh("cat README.md src/*").ok().out, first.sh("cat README.md src/*").out);
    }
}

#[test]
fn a_large_shared_tree_is_saved_just_after_enter() {
    let lab: Lab = Lab::new();
    (0..300).for_each(|number| lab.write(&format!("{0}/{0}/{number}", "long".repeat(55)), "x"));
    lab.commit(".tabs.toml", "[worktree]\nspares = 0\n", "Make the index large");
    lab.write("README.md", "uncommitted");
    let (owner, lock) = (Owner::start(), lab.path(".git/tabs/locks/snapshots"));
    lab.write(".git/tabs/locks/snapshots", "");
    lab.write(".git/tabs/gc-ran", "");
    let turn: std::fs::File = std::fs::File::open(lock).unwrap();
    turn.lock().unwrap();
    lab.tabs(&["enter", "a", "--pid", &owner.pid()]).ok();
    turn.unlock().unwrap();
    wait_until("the snapshot", || lab.json(&["snapshot", "list"])["snapshots"][0]["note"] == "at enter");
    lab.sh("rm README.md").ok();
    lab.tabs(&["snapshot", "restore"]).ok();
    assert_eq!(lab.read("README.md"), "uncommitted");
}

#[test]
fn a_folder_that_someone_may_stand_in_is_filled_and_not_replaced() {
    let lab: Lab = Lab::new();
    lab.write(".tabs.toml", "[worktree]\nspares = 1\n");
    let _first: Tab = lab.enter("a");
    wait_until("the spare", || named(&lab, "_spare").iter().any(|folder| folder.join("files").exists()));
    lab.sh("mkdir ../repo.tabs/b && cd ../repo.tabs/b && tabs -C ../../repo enter b --no-pid && cat README.md").ok();
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn a_maker_keeps_neither_the_callers_lock_nor_its_session() {
    let lab: Lab = Lab::new();
    lab.write(".tabs.toml", "[worktree]\nspares = 1\n");
    let gate: PathBuf = lab.home.join("gate");
    let enter = lab.cmd("setsid", &["flock", "../lock", TABS, "enter", "a", "--no-pid"]);
    let enter: Running = enter.env("TABS_FAILPOINT", format!("spare.checked-out=pause:{}", gate.display())).spawn();
    let session: String = enter.pid().to_string();
    enter.finish().ok();
    wait_until("the maker", || gate.exists());
    let (lock, left) = (lab.sh("flock -n ../lock true"), lab.cmd("pgrep", &["-s", &session]).run());
    std::fs::remove_file(&gate).unwrap();
    lock.ok();
    left.exit(1);
}

#[test]
fn no_spare_is_kept_inside_the_shared_tree() {
    let lab: Lab = Lab::new();
    lab.write(".tabs.toml", "[worktree]\nspares = 1\nroot = \".trees\"\n");
    let _tab: Tab = lab.enter("a");
    assert!(!lab.read(".git/tabs/manifest.jsonl").contains("spare"));
}
