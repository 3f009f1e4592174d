//! A person ends a tab in which an agent runs, or discards its work.

use serde_json::json;

use super::{configured, is_running, row};
use crate::agents::stand_in::{StandIn, disguise};
use crate::lab::{Lab, Running, TABS, wait_until};

/// Starts a command in tab `a`, which has written the pid of a child to `~/child` by the time that this returns.
fn launch(lab: &Lab, line: &str) -> Running {
    let running = lab.cmd(TABS, &["enter", "a", "--", "sh", "-c", line]).spawn();
    wait_until("the command", || lab.sh("test -s ~/child").code == Some(0));
    running
}

#[test]
fn leave_from_outside_ends_what_enter_started_unless_it_refuses() {
    let lab = configured("[run]\ngrace = \"0.2\"");
    let mut agent = launch(&lab, "trap '' TERM; echo work > file; env -i sleep 600 & echo $! > ~/child; wait");
    let child = lab.read("../child");
    lab.tabs(&["--tab", "a", "leave"]).exit(3).says("uncommitted changes");
    assert!(!agent.has_ended() && is_running(&child));
    lab.sh("rm ../repo.tabs/a/file").ok();
    lab.tabs(&["--tab", "a", "leave"]).ok().says("ended process `sh`");
    assert!(agent.has_ended() && !is_running(&child) && !lab.has("../repo.tabs/a"));
}

#[test]
fn what_an_agent_writes_as_it_ends_is_kept() {
    let lab = configured("");
    let agent =
        launch(&lab, "trap 'sleep 0.2 && echo last words > file; exit' TERM; sleep 600 & echo $! > ~/child; wait");
    lab.tabs(&["--tab", "a", "leave"]).exit(3).says("uncommitted changes (file)");
    agent.finish();
    assert_eq!(lab.read("../repo.tabs/a/file"), "last words\n");
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn an_agents_own_leave_does_not_end_it() {
    let lab = configured("");
    assert_eq!(lab.tabs(&["enter", "a", "--", "sh", "-c", "tabs leave && echo still here"]).ok().out, "still here");
    let mut claude = StandIn::start(&lab, "claude");
    let id = claude.begin("s", json!({}));
    claude.hook("UserPromptSubmit", "s", json!({})).ok();
    lab.settle();
    claude.sh(&format!("cd ../repo.tabs/{id} && tabs leave")).ok();
    claude.sh("true").ok();
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn an_agent_that_tabs_did_not_start_gets_no_signal_and_keeps_its_folder() {
    let lab = configured("");
    let mut claude = StandIn::start(&lab, "claude");
    let id = claude.begin("s", json!({}));
    let leave = |flags: &[&str]| lab.tabs(&[&["--tab", &id, "leave"], flags].concat());
    claude.hook("UserPromptSubmit", "s", json!({})).ok();
    leave(&[]).exit(3).says("in the middle of a turn");
    claude.hook("Stop", "s", json!({})).ok();
    lab.settle();

    let worker = lab.at(lab.home.join("repo.tabs").join(&id)).cmd(&disguise(&lab, "sleep", "codex"), &["600"]).spawn();
    let other = lab.json(&["enter", "other", "--pid", &worker.pid().to_string()]);
    drop(worker);
    let worker = lab.at(other["worktree"].as_str().unwrap()).cmd(&disguise(&lab, "sleep", "codex"), &["600"]).spawn();
    lab.tabs(&["enter", "other", "--pid", &worker.pid().to_string()]).ok();
    for flags in [&[][..], &["--force"], &["--discard"]] {
        lab.tabs(&[&["--tab", "other", "leave"], flags].concat()).exit(3).says("was not started by tabs");
    }
    lab.tabs(&["uninstall", "--purge"]).exit(3).says("was not started by tabs");
    assert!(is_running(&worker.pid().to_string()));

    // This one stands in the shared tree, and its turn is over.
    leave(&[]).ok();
    claude.sh("true").ok();
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn an_editor_in_the_tabs_shell_stops_a_plain_leave_and_a_shared_server_is_spared() {
    let lab = configured("");
    let [editor, server] = ["vim", "sccache"].map(|name| disguise(&lab, "sleep", name));
    let mut agent = launch(&lab, &format!("{editor} 600 & {server} 600 & echo $! > ~/child; wait"));
    wait_until("both programs", || lab.sh(&format!("pgrep -cP {} -x 'vim|sccache'", agent.pid())).out == "2");
    lab.tabs(&["--tab", "a", "leave"]).exit(3).says("`vim`").says("unsaved work");
    lab.tabs(&["--tab", "a", "leave", "--force"]).ok();
    assert!(agent.has_ended());
    lab.sh("kill $(cat ~/child)").ok();
}

#[test]
fn discarded_work_is_on_no_branch_and_comes_back_even_after_git_gc() {
    let lab = configured("");
    let a = lab.enter("a");
    a.commit("one", "1\n", "One");
    a.commit("two", "2\n", "Two");
    a.sh("echo edited >> one && echo new > three").ok();
    let head = a.head();
    a.tabs(&["leave", "--discard", "--force"]).exit(2);
    assert_eq!(lab.json(&["--tab", "a", "leave", "--discard"])["kept_branches"], json!([]));
    assert_eq!(lab.git(&["for-each-ref", "--contains", &head]), "");
    lab.tabs(&["uninstall", "--purge"]).exit(3).says("only copy");
    lab.tabs(&["gc"]).ok();
    for _ in 0..2 {
        lab.sh("git reflog expire --all --expire=now && git gc -q --prune=now").ok();
        lab.try_git(&["cat-file", "-e", &head]).fails();
        lab.tabs(&["undo", "--dry-run"]).ok();
        lab.tabs(&["undo"]).ok();
        assert_eq!((a.head(), a.read("one"), a.read("three")), (head.clone(), "1\nedited\n".into(), "new\n".into()));
        assert_eq!(row(&lab, "a")["ahead"], 2);
        lab.tabs(&["undo"]).ok().says("end tab a again");
        assert_eq!(lab.git(&["branch", "--format=%(refname:short)"]), "main");
    }
    lab.sh("rm -r .git/tabs/snapshots/trees").ok();
    lab.tabs(&["gc"]).ok();
    assert_eq!(lab.sh("ls .git/tabs/snapshots/commits").ok().out, "", "the commits go when their snapshot has");
    assert_eq!(lab.git(&["for-each-ref", "refs/tabs/discarded"]), "");
}

#[test]
fn a_discard_that_is_killed_or_meets_a_rebase_loses_nothing() {
    for point in ["leave.saved", "leave.removed"] {
        let lab = configured("");
        let a = lab.enter("a");
        a.commit("src/b.txt", "a\n", "Mine");
        let head = a.head();
        a.write("README.md", "put aside\n");
        lab.commit("src/b.txt", "main\n", "Theirs");
        a.tabs(&["sync"]).exit(6);
        a.write("notes", "new\n");
        lab.cmd(TABS, &["--tab", "a", "leave", "--discard"]).kill_at(point);
        lab.tabs(&["--tab", "a", "leave", "--discard"]).ok();
        lab.sh("git reflog expire --all --expire=now && git gc -q --prune=now").ok();
        lab.tabs(&["undo"]).ok().says("as it was before its unfinished rebase");
        assert_eq!((a.head(), a.git(&["branch", "--show-current"])), (head, "tabs/a".into()), "{point}");
        assert_eq!((a.read("README.md"), a.read("src/b.txt")), ("put aside\n".into(), "a\n".into()), "{point}");
        assert_eq!((a.read("notes"), lab.git(&["branch", "--list", "tabs-kept/*"])), ("new\n".into(), "".into()));
    }
}

#[test]
fn discarded_commits_outlast_an_amend_of_the_commit_below_them() {
    let lab = configured("");
    let a = lab.enter("a");
    a.commit("one", "1\n", "One");
    let history = a.git(&["log", "--raw"]);
    lab.tabs(&["--tab", "a", "leave", "--discard"]).ok();
    lab.sh("git commit -q --amend -m Amended && git reflog expire --all --expire=now && git gc -q --prune=now").ok();
    lab.tabs(&["--tab", "a", "undo"]).ok();
    assert_eq!(a.git(&["log", "--raw"]), history);
}
