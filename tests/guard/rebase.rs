//! A plain rebase runs without the `reference-transaction` hook, and nothing else does.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{busy, unguarded};
use crate::lab::{Lab, Place, Running, Tab, wait_until};

const STANDBY: &str = ".git/hooks/.tabs/tabs-standby.config";

/// A git with `--work-tree` may be any repository's, so the test that holds one must not run beside the others.
static MACHINE: Mutex<()> = Mutex::new(());

/// Amber has commits to rebase. No tree has `main` checked out, so git itself does not protect it.
fn behind() -> (MutexGuard<'static, ()>, Lab, Tab) {
    let turn = MACHINE.lock().unwrap_or_else(PoisonError::into_inner);
    let (lab, amber) = busy("repo");
    for name in ["x", "y", "z"] {
        amber.commit(name, name, "Work");
    }
    unguarded(&lab, "git commit -qam Landed && git switch -qc elsewhere").ok();
    (turn, lab, amber)
}

/// Runs a line, and counts how often a rebase in it has started the hook.
fn calls(lab: &Lab, place: &Place, line: &str) -> usize {
    lab.write("../trace", "");
    place.cmd("sh", &["-c", line]).env("GIT_TRACE", lab.home.join("trace")).run().ok();
    wait_until("the hook is back", || !is_on_standby(lab));
    lab.read("../trace").lines().filter(|it| it.contains("run_command") && it.contains("reference-transaction")).count()
}

/// Starts a rebase, and returns once it waits in a filter.
fn held_rebase(lab: &Lab, amber: &Tab) -> Running {
    let filter = "[ -n \"$GATE\" ] && mkdir \"$GATE-once\" 2>&- && touch \"$GATE\"; \
                  while [ -e \"$GATE\" ]; do sleep 0.01; done; cat";
    lab.git(&["config", "filter.wait.smudge", filter]);
    lab.write(".git/info/attributes", "y filter=wait\n");
    let rebase = amber.cmd("git", &["rebase", "main"]).env("GATE", lab.home.join("gate")).spawn();
    wait_until("the rebase has made a commit", || lab.has("../gate"));
    rebase
}

fn finish(lab: &Lab, rebase: Running) {
    std::fs::remove_file(lab.home.join("gate")).unwrap();
    rebase.finish().ok();
    wait_until("the hook is back", || !is_on_standby(lab));
}

fn is_on_standby(lab: &Lab) -> bool {
    lab.path(STANDBY).metadata().is_ok_and(|found| found.len() > 0)
}

fn assert_guarded(lab: &Lab, amber: &Tab) {
    let branches = || lab.git(&["for-each-ref", "refs/heads"]);
    let before = branches();
    for line in ["git branch -f main main~1", "git update-ref -d refs/heads/main", "git push -f . main~1:main"] {
        amber.sh(line).fails().says("tabs stopped");
    }
    lab.sh("git update-ref -d refs/heads/tabs/amber").fails().says("tabs stopped");
    assert_eq!(branches(), before);
}

#[test]
fn a_plain_rebase_starts_no_ref_hook_and_leaves_the_hooks_as_they_were() {
    let (_turn, lab, amber) = behind();
    let installed = || lab.sh("cat .git/config .git/hooks/reference-transaction; git config core.hooksPath").out;
    let before = installed();
    assert_eq!(calls(&lab, &amber, "git rebase main"), 0);
    assert_eq!(amber.git(&["rev-parse", "HEAD~3"]), lab.git(&["rev-parse", "main"]));
    assert_eq!(installed(), before);
    assert_guarded(&lab, &amber);
    amber.tabs(&["undo"]).ok();
    assert_eq!(amber.git(&["log", "-1", "--format=%s", "HEAD~3"]), "Second");
    lab.tabs(&["doctor"]).ok();
}

#[test]
fn every_other_command_is_guarded_during_a_rebase() {
    let (_turn, lab, amber) = behind();
    let birch = lab.enter("birch");
    amber.tabs(&["step", "next"]).ok();
    let rebase = held_rebase(&lab, &amber);
    // A project's set-up script may do this.
    lab.git(&["config", "include.path", "../.gitconfig"]);
    assert_guarded(&lab, &amber);
    birch.sh("git commit --allow-empty -m 'STEP 1'").fails().says("held by tab amber");
    assert_eq!(birch.tabs(&["status"]).ok().err, "");
    assert!(is_on_standby(&lab) && !lab.has(".git/hooks/reference-transaction"));
    finish(&lab, rebase);
    assert_guarded(&lab, &amber);
    lab.tabs(&["doctor"]).ok();
}

#[test]
fn a_hook_that_is_installed_during_a_rebase_is_kept() {
    let (_turn, lab, amber) = behind();
    let rebase = held_rebase(&lab, &amber);
    let folder = lab.git(&["rev-parse", "--git-path", "hooks"]);
    lab.write_executable(&format!("{folder}/pre-commit"), "#!/bin/sh\necho my own hook >&2\n");
    finish(&lab, rebase);
    amber.sh("git commit --allow-empty -m Later").ok().says("my own hook");
    lab.tabs(&["doctor"]).ok();
}

#[test]
fn a_repository_that_is_moved_before_the_hook_is_back_stays_guarded() {
    let (_turn, lab, amber) = behind();
    amber.cmd("git", &["rebase", "main"]).env("TABS_FAILPOINT", "standby.restoring=kill").run().ok();
    lab.settle();
    std::fs::rename(&lab.dir, lab.home.join("moved")).unwrap();
    lab.at(lab.home.join("moved")).sh("git update-ref -d refs/heads/main").fails().says("tabs stopped");
}

#[test]
fn a_command_that_was_already_running_keeps_its_hook() {
    use std::io::{BufRead, Write};
    for words in [&["-C", "repo"][..], &["--git-dir", "repo/.git"], &["-C", "repo", "--work-tree", ".."]] {
        let (_turn, lab, amber) = behind();
        let tip = lab.git(&["rev-parse", "main"]);
        let mut early = amber.at(&lab.home).cmd("git", &[words, &["update-ref", "--stdin"]].concat()).spawn_piped();
        let mut input = early.stdin.take().unwrap();
        writeln!(input, "start").unwrap();
        let mut output = std::io::BufReader::new(early.stdout.take().unwrap());
        output.read_line(&mut String::new()).unwrap();
        let rebase = held_rebase(&lab, &amber);
        writeln!(input, "delete refs/heads/main\ncommit").unwrap();
        drop(input);
        assert!(!early.wait().unwrap().success());
        finish(&lab, rebase);
        assert_eq!(lab.git(&["rev-parse", "main"]), tip);
    }
}

#[test]
fn a_rebase_that_could_move_another_branch_is_still_judged() {
    for line in [
        "git rebase --onto main~2 main main",
        "git rebase -f --update-refs --onto main~2 main~1",
        "git rebase -f --update-r --onto main~2 main~1",
        "git -c rebase.updateRefs=true rebase -f --onto main~2 main~1",
        "git config rebase.updateRefs true && git rebase -f --onto main~2 main~1",
        "GIT_SEQUENCE_EDITOR='echo update-ref refs/heads/main >' git rebase -i --onto main~2 main",
        "git rebase -f -x 'git branch -f main main~2' main",
    ] {
        let (_turn, lab, amber) = behind();
        amber.git(&["rebase", "-q", "main"]);
        wait_until("the hook is back", || !is_on_standby(&lab));
        let tip = lab.git(&["rev-parse", "main"]);
        amber.sh(line).says("tabs stopped");
        assert_eq!(lab.git(&["rev-parse", "main"]), tip, "{line}");
    }
}

#[test]
fn the_users_own_ref_hook_sees_the_whole_rebase() {
    let (_turn, lab, amber) = behind();
    lab.sh("echo 'cat >> ~/seen' >> .git/hooks/reference-transaction").ok();
    assert!(calls(&lab, &amber, "git rebase main") > 10);
    assert!(lab.read("../seen").contains("refs/heads/tabs/amber"));
}

#[test]
fn a_kill_at_any_step_leaves_the_guard_on_and_the_next_enter_tidies_up() {
    for point in ["standby.in_force", "standby.restoring"] {
        let (_turn, lab, amber) = behind();
        amber.cmd("git", &["rebase", "main"]).env("TABS_FAILPOINT", format!("{point}=kill")).run();
        assert!(point == "standby.in_force" || is_on_standby(&lab));
        assert_guarded(&lab, &amber);
        let _birch = lab.enter("birch");
        assert!(!is_on_standby(&lab) && lab.has(".git/hooks/reference-transaction"));
        assert_guarded(&lab, &amber);
    }
}

#[test]
fn any_command_puts_an_overdue_hook_back_and_keeps_one_that_the_user_added_meanwhile() {
    let (_turn, lab, amber) = behind();
    amber.cmd("git", &["rebase", "main"]).env("TABS_FAILPOINT", "standby.restoring=kill").run().ok();
    lab.write_executable(".git/hooks/reference-transaction", "#!/bin/sh\ncat >> ~/seen\n");
    lab.sh(&format!("touch -t 200101010000 {STANDBY}")).ok();
    lab.tabs(&["status"]).ok();
    assert!(!is_on_standby(&lab));
    assert_guarded(&lab, &amber);
    lab.git(&["tag", "noticed"]);
    assert!(lab.read("../seen").contains("refs/tags/noticed"));
}
