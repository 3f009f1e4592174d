use super::{Daemons, assert_stopped, busy, state, unguarded};
use crate::lab::{Lab, Place, Ran, Tab};

const DESTRUCTIVE: &[&str] = &[
    "reset --hard",
    "checkout -f other",
    "switch -f other",
    "rebase --autostash other",
    "checkout -- .",
    "checkout --theirs .",
    "restore .",
    "rm -f src/a.txt",
    "read-tree -u --reset HEAD",
    "clean -fd",
    "checkout-index -af",
    "stash",
    "stash -u",
    "reset --soft HEAD~1",
    "reset HEAD~1",
    "merge --autostash other",
    "-C src restore a.txt",
    "reset --har",
    "reset --h",
    "reset --mixed --hard",
    "clean -n --no-dry-run -f",
    "clean -nf --no-d",
    "clean -fe -n",
    "clean -e -- -f",
    "clean -f --exc -n",
    "rm -n --no-dry-run -f src/a.txt",
    "rm --cached --no-cached --f src/a.txt",
    "restore -S --no-staged -W .",
    "restore --staged --w .",
    "read-tree -un --no-dry-run --reset HEAD",
    "checkout-index -af --temp --no-temp",
    "checkout-index -af --prefix=",
    "merge --no-autostash --autostash other",
    "stash --all",
    "checkout -B other",
    "checkout --orphan fresh",
    "sparse-checkout set docs",
];

/// These take no uncommitted file away, so a person may run them.
const KEEP_FILES: &[&str] = &["reset --soft HEAD~1", "reset HEAD~1", "checkout -B other", "checkout --orphan fresh"];

#[test]
fn every_destructive_command_is_refused_with_nothing_lost() {
    for folder in ["repo", "a folder/my repo"] {
        let (lab, amber) = busy(folder);
        for command in DESTRUCTIVE {
            let words: Vec<&str> = command.split(' ').collect();
            if !KEEP_FILES.contains(command) {
                assert_stopped(&lab, &lab, || lab.try_git(&words)).says("amber").says("tabs guard allow");
            }
            assert_stopped(&lab, &lab, || amber.at(&lab.dir).try_git(&words)).says(amber.dir.to_str().unwrap());
        }
        let log: serde_json::Value = lab.json(&["log", "-n", "1"]);
        assert_eq!((&log["events"][0]["kind"], &log["events"][0]["tab"]), (&"refusal".into(), &"amber".into()));
        assert!(log["events"][0]["text"].as_str().unwrap().contains("[git, pid "));
    }
}

#[test]
fn the_wipe_leaves_a_live_tabs_work_byte_for_byte() {
    let lab: Lab = Lab::new();
    lab.write("data/step-counter.json", "{\"next\": 1630}");
    lab.commit("scan.json", "333 entries", "Scan");
    let (amber, birch): (Tab, Tab) =
        (lab.enter_with("amber", &["--sidecar-only"]), lab.enter_with("birch", &["--sidecar-only"]));
    amber.write("drafts/notes.md", "draft\r\n");
    amber.write("scan-outputs/scan.json", "590 entries");
    lab.write("scan.json", "590 entries");
    lab.write("data/step-counter.json", "{\"next\": 1662}");
    let (wiper, before): (Place, String) = (birch.at(&lab.dir), state(&lab));
    for line in [
        "git rebase --abort",
        "rm -rf .git/rebase-merge",
        "git stash push -u",
        "git checkout --theirs .",
        "git checkout main",
    ] {
        wiper.tabs(&["guard", "check", "--", line]).exit(3);
        wiper.sh(line);
        assert_eq!(state(&lab), before, "{line}");
    }
    lab.tabs(&["snapshot", "save"]).ok();
    wiper.sh("rm -rf data src scan.json").ok();
    lab.tabs(&["snapshot", "restore"]).ok();
    assert_eq!(state(&lab), before);
}

#[test]
fn git_by_any_route_is_stopped() {
    let (lab, _amber) = busy("repo");
    lab.git(&["config", "alias.nuke", "reset --hard"]);
    lab.git(&["config", "alias.wipe", "!git checkout -- ."]);
    for line in [
        "git nuke",
        "git wipe",
        "\"$(command -v git)\" reset --hard",
        "cd .. && git --git-dir=repo/.git --work-tree=repo reset --hard",
        "git tabs enter birch --sidecar-only -q -- git -C \"$PWD\" reset --hard; s=$?; tabs --tab birch leave; exit $s",
    ] {
        assert_stopped(&lab, &lab, || lab.sh(line));
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn git_is_stopped_though_it_ignores_sigterm_or_has_a_pager() {
    for folder in ["repo", "my repo"] {
        let (lab, _amber) = busy(folder);
        assert_stopped(&lab, &lab, || lab.sh("trap '' TERM; git reset --hard"));
        assert_stopped(&lab, &lab, || lab.sh("trap '' TERM PIPE; git checkout -- ."));
        let before: String = state(&lab);
        let paged: Ran = lab
            .cmd("script", &["-qec", "git -p reset --hard", "/dev/null"])
            .env("GIT_PAGER", "sed s/^/paged:/")
            .run()
            .fails();
        assert!(paged.out.contains("paged:error: tabs stopped"), "{paged:?}");
        assert_eq!(state(&lab), before);
        lab.assert_no_locks();
    }
}

#[test]
fn aborting_a_merge_is_never_refused_and_keeps_its_autostash() {
    let (lab, _amber) = busy("repo");
    lab.git(&["commit", "-qam", "Conflicting"]);
    lab.write("README.md", "autostashed\n");
    unguarded(&lab, "git merge --autostash other").fails();
    lab.write("src/a.txt", "half resolved\n");
    lab.git(&["add", "src/a.txt"]);
    lab.git(&["merge", "--abort"]);
    assert_eq!((lab.read("README.md").as_str(), lab.read("src/a.txt").as_str()), ("autostashed\n", "uncommitted\n"));
    lab.tabs(&["snapshot", "restore", "--to", "../saved"]).ok();
    assert_eq!(lab.read("../saved/src/a.txt"), "half resolved\n");
}

#[test]
fn am_is_refused_and_guard_allow_runs_it_without_the_monitor() {
    let (lab, amber) = busy("repo");
    amber.commit("patch.txt", "patch\n", "Patch");
    lab.write("../mail", amber.git(&["format-patch", "-1", "--stdout"]));
    lab.git(&["reset", "-q"]);
    assert_stopped(&lab, &lab, || lab.try_git(&["am", "../mail"]))
        .says("tabs guard allow --reason WHY -- git am ../mail");
    assert_eq!(unguarded(&lab, "git am -q ../mail && git config core.fsmonitor").ok().out, "false");
    assert_eq!(lab.read("patch.txt"), "patch\n");
    assert!(lab.tabs(&["log"]).out.contains("test set-up"));
    unguarded(&lab, "exit 9").exit(9);
}

#[test]
fn commands_that_call_as_another_are_judged_by_what_they_do() {
    let (lab, amber) = busy("repo");
    lab.git(&["commit", "-qam", "Conflicting"]);
    lab.write(".tabs.toml", "[guard]\nmode = \"always\"\n");
    assert_stopped(&lab, &lab, || lab.try_git(&["bisect", "start", "HEAD", "HEAD~2"]));
    // Step by step, git has written its state before the first checkout, and `reset` must be able to clear it.
    assert_stopped(&lab, &lab, || {
        let refused: Ran = lab.sh("git bisect start && git bisect bad && git bisect good HEAD~2");
        lab.git(&["bisect", "reset"]);
        refused
    });
    lab.try_git(&["cherry-pick", "other"]).fails();
    assert_stopped(&lab, &lab, || lab.try_git(&["cherry-pick", "--abort"])).says("-- git cherry-pick --abort");
    unguarded(&lab, "git cherry-pick --abort").ok();
    assert_stopped(&lab, &lab, || lab.try_git(&["pull", "--rebase", ".", "other"]));

    unguarded(&lab, "git rebase other").fails();
    lab.write("src/a.txt", "half resolved\n");
    lab.try_git(&["rebase", "--abort"]).fails().says("tabs stopped");
    assert_eq!(lab.read("src/a.txt"), "half resolved\n");
    unguarded(&lab, "git rebase --abort").ok();
    amber.at(&lab.dir).git(&["worktree", "add", "-q", "-b", "side", "../side"]);
    assert_eq!(lab.read("../side/second.txt"), "second\n");
}

#[test]
fn everyday_commands_are_never_in_the_way() {
    let (lab, amber) = busy("repo");
    amber.commit("new.txt", "new\n", "Ahead");
    for command in [
        "status",
        "diff",
        "log -1",
        "add src",
        "restore --staged src",
        "fetch -q .",
        "stash list",
        "clean -nd",
        "pack-refs --all",
        "gc -q --prune=now",
        "pull -q --ff-only . tabs/amber",
        "commit -qm Mine",
        "commit -q --amend -m Ours",
        "branch side",
        "branch -D side",
        "tag v1",
    ] {
        assert_eq!(lab.try_git(&command.split(' ').collect::<Vec<&str>>()).ok().err, "", "{command}");
    }
    amber.tabs(&["sync"]).ok();
    amber.commit("newer.txt", "newer\n", "Further ahead");
    amber.at(&lab.dir).git(&["pull", "-q", "--ff-only", ".", "tabs/amber"]);
    assert_eq!((lab.read("newer.txt").as_str(), lab.read("src/a.txt").as_str()), ("newer\n", "uncommitted\n"));
    assert_eq!(amber.tabs(&["whoami"]).ok().out, "amber");
}

#[test]
fn a_hook_manager_may_stash_and_restore_inside_a_commit() {
    let lab: Lab = Lab::new();
    lab.write_executable(".git/hooks/pre-commit", "#!/bin/sh\nset -e\ngit stash -q --keep-index\ngit checkout -- .\ngit reset -q --hard\ngit stash pop -q --index\n");
    let _amber: Tab = lab.enter("amber");
    lab.write("src/a.txt", "unstaged\n");
    lab.write("new.txt", "new\n");
    lab.git(&["add", "new.txt"]);
    lab.git(&["commit", "-qm", "With a hook manager"]);
    assert_eq!(lab.git(&["status", "--porcelain"]), " M src/a.txt");
}

#[test]
fn discarding_in_ones_own_worktree_is_undoable_and_in_anothers_is_refused() {
    let (lab, amber) = busy("repo");
    let birch: Tab = lab.enter("birch");
    amber.write("src/a.txt", "edited\r\n");
    amber.write("notes/new.txt", "new\n");
    let before: String = state(&amber);
    assert_stopped(&lab, &amber, || birch.try_git(&["-C", amber.dir.to_str().unwrap(), "reset", "--hard"]))
        .says("worktree of tab amber");
    assert_stopped(&lab, &amber, || birch.at(&amber.dir).try_git(&["commit", "-am", "Not mine"]));
    amber.sh("git reset -q --hard && git clean -qfd").ok();
    assert!(!amber.has("notes"));
    amber.tabs(&["snapshot", "restore"]).ok();
    assert_eq!(state(&amber), before);
}

#[test]
fn with_no_living_tab_the_shared_tree_is_snapshotted_but_sidecars_are_still_spared() {
    let (lab, amber) = busy("repo");
    amber.sidecar.write("drafts/x", "draft\n");
    amber.owner.kill();
    for flags in ["-fdx", "-fdX", "-qffdx"] {
        assert_stopped(&lab, &lab, || lab.try_git(&["clean", flags])).says("sidecar of tab amber");
    }
    assert_stopped(&lab, &lab, || lab.at("data").try_git(&["clean", "-fdx"]));
    assert_stopped(&lab, &lab, || lab.try_git(&["stash", "--all"]));
    lab.sh("git reset -q --hard && git clean -qfdx -e /data/tabs").ok();
    assert!(!lab.has("untracked.txt") && amber.sidecar.has("drafts/x"));
    lab.tabs(&["snapshot", "restore"]).ok();
    assert_eq!(lab.sh("cat src/a.txt staged.txt untracked.txt").ok().out, "uncommitted\nstaged\nuntracked");
}

#[test]
fn the_mode_decides_when_the_shared_tree_is_guarded() {
    let (lab, amber) = busy("repo");
    lab.write(".tabs.toml", "[guard]\nmode = \"off\"\n");
    lab.git(&["checkout", "--", "src"]);
    lab.write(".tabs.toml", "[guard\n");
    assert_stopped(&lab, &lab, || lab.try_git(&["reset", "--hard"]));
    amber.owner.kill();
    lab.write(".tabs.toml", "[guard]\nmode = \"Always\"\n");
    assert_stopped(&lab, &lab, || lab.try_git(&["reset", "--hard"]));
}

#[test]
fn a_tab_that_cannot_be_checked_or_read_still_guards_the_tree() {
    let (lab, amber) = busy("repo");
    amber.owner.kill();
    lab.tabs(&["enter", "ghost", "--no-pid", "--sidecar-only"]).ok();
    assert_stopped(&lab, &lab, || lab.try_git(&["reset", "--hard"])).says("tabs evict ghost");
    lab.write(".git/refs/tabs/tabs/ghost", "torn");
    lab.try_git(&["checkout", "--", "."]).fails().says("refs/tabs/tabs/ghost");
    assert_eq!(lab.read("src/a.txt"), "uncommitted\n");
}

#[test]
fn commands_in_a_submodule_of_the_shared_tree_are_stopped() {
    let (inner, lab): (Lab, Lab) = (Lab::new(), Lab::new());
    lab.git(&["submodule", "add", "-q", inner.dir.to_str().unwrap(), "vendor"]);
    lab.git(&["commit", "-qm", "Vendor"]);
    let _amber: Tab = lab.enter("amber");
    lab.write("vendor/README.md", "patched\n");
    assert_stopped(&lab, &lab, || lab.at("vendor").try_git(&["checkout", "--", "."]));
    assert_stopped(&lab, &lab, || lab.try_git(&["submodule", "update", "--force"]));
    lab.at("vendor").git(&["commit", "-qam", "Patch"]);
    lab.git(&["submodule", "update", "-q"]);
    lab.tabs(&["uninstall"]).ok();
    lab.at("vendor").try_git(&["config", "core.fsmonitor"]).exit(1);
}

#[test]
fn a_users_monitor_program_still_runs() {
    let lab: Lab = Lab::new();
    lab.write_executable("../my monitor", "#!/bin/sh\necho \"$1\" >> ../asked\nexit 1\n");
    lab.git(&["config", "core.fsmonitor", "'../my monitor'"]);
    let config: String = lab.read(".git/config");
    let _amber: Tab = lab.enter("amber");
    lab.git(&["status"]);
    assert!(lab.read("../asked").starts_with("2\n"));
    lab.write("README.md", "uncommitted\n");
    assert_stopped(&lab, &lab, || lab.try_git(&["reset", "--hard"]));
    lab.tabs(&["uninstall"]).ok();
    assert_eq!(lab.read(".git/config"), config);
}

/// `.ci/run` runs this on a git that has the daemon, and on two that have none on Linux.
#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn the_builtin_monitor_works_beside_the_tripwire() {
    let lab = Lab::with(&"a path that is too long for a socket ".repeat(3).replace(' ', "-"), &[]);
    lab.git(&["config", "core.fsmonitor", "true"]);
    let config = lab.read(".git/config");
    let has_daemon = lab.git(&["version", "--build-options"]).contains("fsmonitor--daemon");
    assert!(has_daemon || std::env::var_os("TABS_TEST_REFTABLE").is_none(), "the newest git has it");
    let amber = lab.enter("amber");
    let _daemons = Daemons(vec![&lab, &amber]);
    // Git marks in lower case the files that it need not look at.
    let is_watched =
        |place: &Place| place.sh("git status >/dev/null && git ls-files -f README.md").ok().out == "h README.md";
    for place in [&*lab, &*amber] {
        if has_daemon {
            let is_asked =
                "git status >/dev/null && GIT_TRACE_FSMONITOR=1 git status 2>&1 | grep -q 'returned success'";
            crate::lab::wait_until("the daemon", || place.sh(is_asked).code == Some(0) && is_watched(place));
        }
        for round in 0..10 {
            place.write("src/a.txt", format!("round {round}\n"));
            assert_eq!(place.git(&["status", "--short"]).trim(), "M src/a.txt");
            place.git(&["commit", "-qam", "Edit"]);
            assert_eq!(place.git(&["status", "--short"]), "");
        }
    }
    amber.commit("src/b.txt", "landed\n", "Land");
    amber.tabs(&["promote", "-m", "Land", "src/b.txt"]).ok();
    lab.write("src/b.txt", "edited\n");
    assert_eq!(lab.git(&["status", "--short"]).trim(), "M src/b.txt");
    assert_stopped(&lab, &lab, || lab.try_git(&["reset", "--hard"]));
    lab.tabs(&["doctor"]).ok();
    let in_tab = format!(
        "for pid in $(pgrep -f 'fsmonitor--daemo[n]'); do grep -zq '^GIT_DIR={}/.git/worktrees/' /proc/$pid/environ && exit; done; false",
        lab.dir.display()
    );
    assert_eq!(lab.sh(&in_tab).code == Some(0), has_daemon);
    amber.tabs(&["leave", "--force"]).ok();
    crate::lab::wait_until("the tab's daemon to end", || lab.sh(&in_tab).code == Some(1));
    lab.tabs(&["uninstall"]).ok();
    assert_eq!(lab.read(".git/config"), config);
}

#[test]
fn an_edit_shows_whenever_the_builtin_monitor_does_not_answer() {
    let lab = Lab::new();
    lab.sh(
        "git clone -q . ../sub && git -c protocol.file.allow=always submodule -q add ../sub sub && git commit -qm Sub",
    )
    .ok();
    lab.git(&["config", "core.fsmonitor", "true"]);
    lab.tabs(&["init"]).ok();
    let sub = lab.at("sub");
    let has_daemon = lab.git(&["version", "--build-options"]).contains("fsmonitor--daemon");
    let _daemons = Daemons(vec![&lab, &sub]);
    for place in [&sub, &*lab] {
        let await_daemon = || {
            let is_up = "git status && git fsmonitor--daemon status && git status && git status";
            crate::lab::wait_until("the daemon", || !has_daemon || place.sh(is_up).code == Some(0));
        };
        await_daemon();
        drop(Daemons(vec![place]));
        place.write("README.md", "edited\n");
        assert!(place.git(&["status", "--short"]).contains("M README.md"));
        await_daemon();
    }
    // Git tries this version after a failure, and takes an empty answer for "nothing has changed".
    lab.tabs(&["git-hook", "monitor", "1", "0"]).exit(1);
}

#[test]
fn a_repository_that_had_no_tripwire_beside_the_builtin_monitor_gets_one() {
    let (lab, amber) = busy("repo");
    let _daemons = Daemons(vec![&lab, &amber]);
    lab.sh("git config core.fsmonitor true && rm .git/tabs/tripwire .git/hooks/.tabs/tripwire").ok();
    assert!(!lab.tabs(&["status"]).ok().err.contains("GUARD IS OFF"));
    lab.write("README.md", "uncommitted\n");
    assert_stopped(&lab, &lab, || lab.try_git(&["reset", "--hard"]));
}

#[test]
fn a_snapshot_is_taken_while_git_holds_the_index_lock() {
    let (_lab, amber) = busy("repo");
    amber.write("src/a.txt", "edited\n");
    // `git rm` locks the index before it reads it.
    amber.git(&["rm", "-qf", "src/a.txt"]);
    amber.tabs(&["snapshot", "restore"]).ok();
    assert_eq!(amber.read("src/a.txt"), "edited\n");
}

#[test]
fn a_random_mix_of_edits_and_commands_gives_the_same_status_with_and_without_the_tripwire() {
    const COMMANDS: &[&str] = &[
        "echo N > F",
        "echo N > F",
        "echo N >> F",
        "rm -f F",
        "chmod +x F",
        "git add -A",
        "git add F",
        "git commit -qam N",
        "git reset -q --hard",
        "git checkout -q -- F",
        "git stash -q",
        "git stash pop -q",
        "git clean -qfd",
        "git status",
        "git mv F moved-N",
        "git reset -q HEAD~1",
    ];
    let (guarded, plain): (Lab, Lab) = (Lab::new(), Lab::new());
    guarded.tabs(&["init"]).ok();
    assert_eq!(guarded.git(&["config", "core.fsmonitorHookVersion"]), "2");
    let mut random: fastrand::Rng = fastrand::Rng::with_seed(3);
    let mut seen: std::collections::BTreeSet<String> = Default::default();
    for step in 100..300 {
        let file: &str = ["src/a.txt", "src/b.txt", "README.md", "new", "日本 語"][random.usize(..5)];
        let line: String = COMMANDS[random.usize(..COMMANDS.len())]
            .replace(" F", &format!(" '{file}'"))
            .replace('N', &step.to_string());
        let [with, without] = [&guarded, &plain].map(|lab| (lab.sh(&line).code, lab.git(&["status", "--porcelain"])));
        assert_eq!(with, without, "after step {step}: {line}");
        seen.insert(with.1);
    }
    assert!(seen.len() > 30 && !guarded.tabs(&["snapshot", "list"]).ok().out.is_empty());
}

#[test]
fn a_fast_forward_pull_is_refused_only_when_it_would_stash_work() {
    for settings in ["-c pull.rebase=true -c rebase.autoStash=true", "-c merge.autoStash=true"] {
        let (lab, amber) = busy("repo");
        let pull = |option: &str| lab.sh(&format!("git {settings} pull -q {option} . tabs/amber"));
        lab.git(&["reset", "-q"]);
        amber.commit("one.txt", "one\n", "One");
        assert_stopped(&lab, &lab, || pull("")).says("`git pull -q . tabs/amber`").says("--no-autostash");
        pull("--no-autostash --no-rebase").ok();
        assert_eq!(lab.sh("cat one.txt src/a.txt").ok().out, "one\nuncommitted");

        unguarded(&lab, "git checkout -- .").ok();
        amber.commit("two.txt", "two\n", "Two");
        pull("").ok();
        assert_eq!(lab.sh("cat two.txt untracked.txt").ok().out, "two\nuntracked");
    }
}

#[test]
fn an_ignored_file_that_a_pull_overwrites_is_in_a_snapshot() {
    let (lab, amber) = busy("repo");
    amber.commit(".env", "template\n", "Track it");
    lab.sh("echo .env >> .git/info/exclude && echo mine > .env && git pull -q . tabs/amber").ok();
    lab.tabs(&["snapshot", "restore", "--to", "../saved"]).ok();
    assert_eq!(lab.sh("cat .env ../saved/.env").ok().out, "template\nmine");
}

#[test]
fn a_refusal_offers_the_command_that_was_typed_and_not_one_of_its_steps() {
    let (lab, _amber) = busy("repo");
    // With something staged the merge fails, and rolls back with `read-tree --reset -u`.
    assert_stopped(&lab, &lab, || lab.try_git(&["merge", "other"])).says("WHY -- git merge other");
}

#[test]
fn a_tabs_refused_pick_or_merge_leaves_nothing_under_way() {
    let (lab, amber) = busy("repo");
    lab.git(&["commit", "-qam", "Conflicting"]);
    for line in ["git cherry-pick other other~1", "git revert HEAD HEAD~1", "git merge other"] {
        assert_stopped(&lab, &lab, || amber.at(&lab.dir).sh(line));
    }
}

#[test]
fn a_push_may_update_a_clean_shared_tree_but_only_forward() {
    let lab: Lab = Lab::new();
    let _amber: Tab = lab.enter("amber");
    lab.sh("git config receive.denyCurrentBranch updateInstead && git clone -q . ../clone").ok();
    let clone: Place = lab.at("../clone");
    clone.commit("pushed.txt", "pushed\n", "Pushed");
    clone.git(&["push", "-q", "origin", "main", "main:side"]);
    assert_eq!(lab.read("pushed.txt"), "pushed\n");
    assert_stopped(&lab, &lab, || clone.try_git(&["push", "-f", "origin", "main~1:main"]));
}

#[test]
fn a_commit_in_a_worktree_does_not_excuse_its_hook_in_the_shared_tree() {
    let (lab, amber) = busy("repo");
    let hook: String =
        format!("#!/bin/sh\nunset GIT_DIR GIT_INDEX_FILE\ngit -C '{}' reset --hard\n", lab.dir.display());
    lab.write_executable(".git/hooks/prepare-commit-msg", &hook);
    assert_stopped(&lab, &lab, || amber.try_git(&["commit", "--allow-empty", "-m", "Mine"]));
}

#[test]
fn a_rebase_with_a_conflict_and_an_autostash_works_in_ones_own_worktree() {
    let (_lab, amber) = busy("repo");
    amber.commit("src/a.txt", "mine\n", "Mine");
    amber.write("README.md", "autostashed\n");
    amber.try_git(&["rebase", "--autostash", "other"]).exit(1);
    amber.sh("git checkout --theirs src && git add src && git rebase --continue").ok();
    assert_eq!(amber.sh("cat src/a.txt README.md; git status -s").ok().out, "mine\nautostashed\n M README.md");
}

#[test]
fn the_monitor_gives_git_no_answer_and_snapshots_leave_the_index_alone() {
    let (lab, _amber) = busy("repo");
    assert_eq!(lab.sh("sh -c \"$(git config core.fsmonitor)\" monitor 2 token").exit(1).out, "");
    let index = || lab.sh("ls -i .git/index && cksum .git/index").ok().out;
    let before: String = index();
    lab.sh("touch README.md && tabs snapshot save").ok();
    assert_eq!(index(), before);
}

#[test]
fn an_alias_that_begins_like_a_harmless_command_is_still_judged() {
    let (lab, _amber) = busy("repo");
    for (alias, expansion) in [
        ("status-wipe", "reset --hard"),
        ("diff-away", "!git checkout -- ."),
        ("commit-less", "update-ref refs/heads/main main~1"),
    ] {
        lab.git(&["config", &format!("alias.{alias}"), expansion]);
        assert_stopped(&lab, &lab, || lab.try_git(&[alias]));
    }
}

#[test]
fn an_option_that_is_taken_back_does_not_count() {
    let (lab, _amber) = busy("repo");
    let before: String = state(&lab);
    lab.sh("git clean -f --no-dry-run -n && git clean -f --dr && git rm -fn src/a.txt").ok();
    assert_eq!(state(&lab), before);
    lab.git(&["reset", "-q", "--hard", "--mixed"]);
    assert_eq!(lab.read("src/a.txt"), "uncommitted\n");
}

#[test]
fn the_log_names_the_script_that_ran_git() {
    let (lab, _amber) = busy("repo");
    lab.write_executable("../tidy-up", "#!/bin/sh\ngit stash\ntrue\n");
    for line in ["../tidy-up", "sh ../tidy-up"] {
        lab.sh(line).says("tabs stopped");
        let text: String = lab.json(&["log", "-n", "1"])["events"][0]["text"].to_string();
        assert!(text.split_once("started by").is_some_and(|(_, by)| by.contains("tidy-up")), "{text}");
    }
}

#[test]
#[ignore = "needs the right to make namespaces; .ci/run runs this"]
fn git_is_stopped_where_the_boot_id_cannot_be_read() {
    let (lab, _amber) = busy("repo");
    let line: &str = "mount --bind /dev/null /proc/sys/kernel/random/boot_id && git reset --hard";
    assert_stopped(&lab, &lab, || lab.cmd("unshare", &["-rm", "sh", "-c", line]).run());
}

#[test]
#[ignore = "needs the right to make namespaces; .ci/run runs this"]
fn where_no_process_can_be_seen_a_snapshot_still_comes_first() {
    let (lab, _amber) = busy("repo");
    lab.cmd("unshare", &["-rm", "sh", "-c", "mount -t tmpfs none /proc && PATH=/usr/bin:/bin git reset --hard"])
        .run()
        .ok();
    lab.tabs(&["snapshot", "restore"]).ok();
    assert_eq!(lab.read("src/a.txt"), "uncommitted\n");
}

#[test]
fn git_is_told_to_keep_the_tripwire_on_remote_file_systems() {
    let lab: Lab = Lab::new();
    lab.git(&["config", "fsmonitor.allowRemote", "no"]);
    lab.tabs(&["init"]).ok();
    assert_eq!(lab.git(&["config", "fsmonitor.allowRemote"]), "true");
    lab.tabs(&["uninstall"]).ok();
    assert_eq!(lab.git(&["config", "fsmonitor.allowRemote"]), "no");
}

/// Git drops its monitor there on macOS and Windows, and on Linux from 2.55.
#[cfg(unix)]
#[test]
#[ignore = "needs python3-fusepy and /dev/fuse"]
fn git_is_stopped_on_a_fuse_file_system() {
    let mount = crate::portability::mount::Mount::new();
    let lab: Lab = mount.lab("repo");
    let _amber: Tab = lab.enter("amber");
    lab.write("README.md", "edited\n");
    assert_stopped(&lab, &lab, || lab.try_git(&["reset", "--hard"]));
}

#[test]
fn a_monitor_in_the_git_folder_serves_the_tabs_too() {
    let lab = Lab::with("a repo", &[]);
    lab.write_executable(".git/hooks/query-watchman", "#!/bin/sh\nbasename \"$PWD\" >> ~/asked\nexit 1\n");
    lab.git(&["config", "core.fsmonitor", ".git/hooks/query-watchman"]);
    let amber = lab.enter("amber");
    for (place, name) in [(&lab.shared, "a repo"), (&amber.place, "amber")] {
        lab.write("../asked", "");
        assert_eq!(place.try_git(&["status"]).ok().err, "");
        assert_eq!(lab.read("../asked").lines().next(), Some(name));
    }
}
