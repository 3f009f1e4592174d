//! What the torture is too coarse to meet every time, each forced.

use crate::lab::{Lab, Owner, Ran, Running, TABS, Tab, wait_until};
use crate::promote::lines;

const GATE: &str = "touch ~/met; until [ -e ~/gate ] || [ ! -e ~/met ]; do sleep 0.01; done";

#[test]
fn a_landing_does_not_wait_for_a_commit_that_sits_in_its_editor() {
    let lab: Lab = Lab::new();
    let amber: Tab = lab.enter("amber");
    amber.commit("landed", "landed\n", "Land a file");
    lab.sh("echo mine >mine && git add mine").ok();
    let commit: Running = lab.cmd("git", &["commit"]).env("GIT_EDITOR", format!("{GATE}; echo Mine >")).spawn();
    wait_until("the editor", || lab.has("../met"));
    let promote: Ran = amber.cmd(TABS, &["promote"]).env("TABS_FAILPOINT", "land.outwaiting=error").run();
    lab.write("../gate", "");
    commit.finish().fails().says("cannot lock ref");
    promote.ok();
    assert_eq!(lab.git(&["status", "--porcelain"]), "A  mine");
}

#[test]
fn undoing_a_clean_takes_out_no_commit_made_since_an_earlier_snapshot() {
    let lab: Lab = Lab::new();
    lab.commit(".gitignore", ".env\n", "Ignore");
    let amber: Tab = lab.enter("amber");
    amber.sh("echo secret > .env && tabs snapshot save").ok();
    amber.commit("README.md", "newer\n", "Since");
    amber.sh("git clean -fdx && tabs snapshot restore").ok();
    assert_eq!([amber.read(".env"), amber.read("README.md")], ["secret\n", "newer\n"]);
}

#[test]
fn no_file_arrives_in_a_worktree_whose_owner_ended_during_the_promote() {
    let lab: Lab = Lab::new();
    let amber: Tab = lab.enter("amber");
    amber.commit("own", "own\n", "Own");
    lab.commit("theirs", "theirs\n", "Theirs");
    let promote: Running = amber.cmd(TABS, &["promote"]).pause_at("promote.queued", &lab.home.join("pause"));
    amber.owner.kill();
    promote.finish().ok().says("its owner has ended");
    assert!(lab.has("own") && !amber.has("theirs"));
    amber.tabs(&["sync"]).ok();
    assert_eq!((amber.head(), amber.read("theirs").as_str()), (lab.head(), "theirs\n"));
}

#[test]
fn a_sync_puts_edits_back_though_another_git_held_the_index_as_its_rebase_ended() {
    let lab: Lab = Lab::new();
    let amber: Tab = lab.enter("amber");
    lab.commit("src/a.txt", &lines(&[(1, "theirs")]), "Theirs");
    amber.write("src/a.txt", lines(&[(9, "mine")]));
    lab.write_executable(".git/hooks/post-checkout", "#!/bin/sh\n: >\"$(git rev-parse --git-path index.lock)\"\n");
    let sync: Running = amber.cmd(TABS, &["sync"]).pause_at("sync.rebased", &lab.home.join("pause"));
    assert_eq!(amber.read("src/a.txt"), lines(&[(1, "theirs")]));
    std::fs::remove_file(lab.path(".git/worktrees/amber/index.lock")).unwrap();
    sync.finish().ok();
    assert_eq!(amber.read("src/a.txt"), lines(&[(1, "theirs"), (9, "mine")]));
}

#[test]
fn an_enter_waits_for_the_git_of_one_that_was_killed() {
    for verb in ["worktree add", "read-tree"] {
        let (lab, owner): (Lab, Owner) = (Lab::new(), Owner::start());
        let stall: String = format!("case $* in *'{verb}'*) : >~/met; until [ -e ~/gate ]; do sleep 0.01; done; esac");
        lab.write_executable("../slow/git", &format!("#!/bin/sh\n{stall}\nPATH=${{PATH#*:}} exec git \"$@\"\n"));
        let enter: [&str; 4] = ["enter", "amber", "--pid", &owner.pid()];
        let slowly: String = format!("PATH=~/slow:$PATH exec tabs {}", enter.join(" "));
        let mut first: Running = lab.cmd("sh", &["-c", &slowly]).spawn();
        wait_until("git to start", || lab.has("../met"));
        first.kill();
        let mut second: Running = lab.cmd(TABS, &enter).spawn();
        let pid: String = format!(" {} ", second.pid());
        let is_waiting = |lock: &str| lock.contains("->") && lock.contains(&pid);
        wait_until("a wait", || second.has_ended() || lab.read("/proc/locks").lines().any(is_waiting));
        let waited: bool = !second.has_ended();
        lab.write("../gate", "");
        second.finish().ok();
        assert!(waited, "{verb}");
        assert_eq!(lab.at(lab.path("../repo.tabs/amber")).git(&["status", "--porcelain"]), "");
        lab.wait_for_spares();
        lab.assert_sound();
    }
}

#[test]
fn a_draw_killed_as_it_locks_the_ref_holds_up_nobody_while_another_git_runs() {
    for point in ["ref.staged", "ref.locked"] {
        let lab: Lab = Lab::new();
        assert_eq!(lab.tabs(&["step", "next"]).ok().out, "1");
        let bystander: Running = lab.cmd("git", &["-c", &format!("alias.wait=!{GATE}"), "wait"]).spawn();
        wait_until("the other git to start", || lab.has("../met"));
        lab.cmd(TABS, &["step", "next"]).kill_at(point);
        assert_ne!(lab.sh("find .git/refs -name '*.lock'").ok().out, "", "{point}");
        lab.git(&["fsck", "--strict"]);
        assert_eq!(lab.tabs(&["step", "next"]).ok().out, "2", "{point}");
        lab.assert_no_locks();
        lab.write("../gate", "");
        bystander.finish().ok();
    }
}

#[test]
fn a_draw_that_cannot_take_the_refs_lock_itself_has_git_do_it() {
    let lab: Lab = Lab::new();
    for expected in ["1", "2"] {
        assert_eq!(lab.cmd(TABS, &["step", "next"]).env("TABS_FAILPOINT", "ref.staged=error").run().ok().out, expected);
    }
    lab.assert_no_locks();
}

#[test]
fn gc_clears_the_lock_of_a_killed_claim_that_no_other_follows() {
    for point in ["ref.staged", "ref.locked"] {
        let lab = Lab::new();
        lab.enter("a").cmd(TABS, &["role", "claim", "lead"]).kill_at(point);
        assert_ne!(lab.sh("find .git/refs -name '*.lock'").ok().out, "", "{point}");
        lab.tabs(&["gc"]).ok();
        lab.assert_no_locks();
    }
}
