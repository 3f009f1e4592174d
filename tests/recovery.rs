//! A promote that is killed, or runs out of disk, lands whole or not at all.

use std::process::Command;
use std::time::{Duration, Instant};

use crate::lab::{Lab, Ran, Running, TABS, Tab, wait_until};
use crate::promote::{lines, subjects};

const BEFORE_SWAP: [&str; 6] =
    ["promote.queued", "promote.built", "land.intended", "land.locked", "land.prepared", "ref.noted"];
const AFTER_SWAP: [&str; 6] =
    ["land.swapped", "switch.file", "switch.index", "land.applied", "store.decided", "land.delivered"];

/// A tab whose two commits need a replay, beside a person's uncommitted work.
fn busy() -> (Lab, Tab) {
    let lab: Lab = Lab::new();
    let tab: Tab = lab.enter("a");
    lab.commit("theirs", "x", "Theirs");
    lab.sh("echo staged >theirs; git add theirs; echo more >>theirs; echo u >u").ok();
    tab.commit("new", "1", "One");
    tab.sh("rm -r src README.md; echo file >src; echo 2 >new").ok();
    tab.commit("README.md/inner", "inner", "Two");
    (lab, tab)
}

#[track_caller]
fn assert_whole(lab: &Lab, landed: bool, when: &str) {
    assert_eq!(subjects(lab), if landed { "Start,Theirs,One,Two" } else { "Start,Theirs" }, "{when}");
    assert_eq!(lab.git(&["status", "--porcelain"]), "MM theirs\n?? u", "{when}");
    lab.git(&["fsck", "--strict", "--no-dangling"]);
    lab.assert_no_locks();
}

#[test]
fn a_kill_at_each_step_is_finished_or_undone_by_the_next_command() {
    for point in BEFORE_SWAP.into_iter().chain(AFTER_SWAP) {
        let (lab, tab) = busy();
        tab.cmd(TABS, &["promote"]).kill_at(point);
        lab.tabs(&["status"]).ok();
        assert_whole(&lab, AFTER_SWAP.contains(&point), point);
        tab.tabs(&["promote"]).ok();
        assert_whole(&lab, true, point);
        assert_eq!((tab.head(), tab.git(&["status", "--porcelain"])), (lab.head(), String::new()), "{point}");
    }
}

#[test]
fn a_kill_during_recovery_is_recovered_too() {
    let (lab, tab) = busy();
    tab.cmd(TABS, &["promote"]).kill_at("land.swapped");
    for point in ["switch.file", "switch.file", "switch.index", "store.decided"] {
        lab.cmd(TABS, &["status"]).kill_at(point);
    }
    tab.tabs(&["promote"]).ok();
    assert_whole(&lab, true, "after four more kills");
}

#[test]
fn a_killed_sync_keeps_commits_and_edits() {
    for point in ["land.locked", "land.swapped", "switch.file", "land.applied"] {
        let (lab, tab) = busy();
        tab.write("new", "edited");
        tab.cmd(TABS, &["sync"]).kill_at(point);
        tab.tabs(&["sync"]).ok();
        assert_eq!([subjects(&tab), tab.git(&["status", "--porcelain"])], ["Start,Theirs,One,Two", " M new"]);
        lab.assert_no_locks();
    }
}

#[test]
fn a_commit_cannot_undo_a_half_finished_landing() {
    let (lab, tab) = busy();
    tab.cmd(TABS, &["promote"]).kill_at("land.swapped");
    lab.try_git(&["commit", "-qm", "Undo"]).fails();
    lab.write("src/b.txt", "edited meanwhile");
    lab.tabs(&["status"]).ok().says("src/b.txt");
    assert_eq!([subjects(&lab), lab.read("src/b.txt")], ["Start,Theirs,One,Two", "edited meanwhile"]);
}

#[test]
fn recovery_leaves_anothers_index_lock() {
    let (lab, tab) = busy();
    tab.cmd(TABS, &["promote"]).kill_at("land.intended");
    lab.write(".git/index.lock", "");
    lab.tabs(&["status"]).ok().says("undid");
    assert!(lab.has(".git/index.lock"));
}

#[test]
fn git_dying_around_the_swap_leaves_a_consistent_tree() {
    for (phase, landed) in [("prepared", false), ("committed", true)] {
        let (lab, tab) = busy();
        let hook: String = format!(
            "#!/bin/sh\n[ $1 = {phase} ] && grep -q ' refs/heads/main$' && mkdir ~/once && kill -9 $PPID\nexit 0\n"
        );
        lab.write_executable(".git/hooks/reference-transaction", &hook);
        tab.tabs(&["promote"]).exit(i32::from(!landed));
        assert!(lab.has("../once"));
        assert_whole(&lab, landed, phase);
    }
}

#[test]
fn an_empty_ref_lock_is_cleared_only_once_no_git_could_own_it() {
    let (lab, tab) = busy();
    tab.cmd(TABS, &["promote"]).kill_at("ref.noted");
    let hold: &str = "alias.hold=!touch ~/held .git/HEAD.lock; while [ -e ~/held ]; do sleep 0.01; done";
    let rival: Running = lab.cmd("git", &["-c", hold, "hold"]).spawn();
    wait_until("the rival's lock", || lab.has(".git/HEAD.lock"));
    lab.tabs(&["status"]).ok().says("undid");
    assert!(lab.has(".git/HEAD.lock"));
    lab.sh("rm ~/held").ok();
    rival.finish().ok();
    lab.tabs(&["status"]).ok();
    assert_whole(&lab, false, "once the rival has ended");
}

#[test]
fn a_waiter_finishes_the_batch_of_a_leader_that_died() {
    let (lab, leader) = busy();
    let waiter: Tab = lab.enter("b");
    waiter.commit("b", "b", "Waiter");
    let first: Running = leader.cmd(TABS, &["promote"]).pause_at("land.swapped", &lab.home.join("first"));
    let second: Running = waiter.cmd(TABS, &["promote"]).pause_at("queue.waiting", &lab.home.join("second"));
    drop(first);
    second.finish().ok();
    leader.tabs(&["promote"]).ok();
    assert_eq!(subjects(&lab), "Start,Theirs,One,Two,Waiter");
    assert_eq!(lab.git(&["status", "--porcelain"]), "MM theirs\n?? u");
}

#[test]
fn a_rerun_does_not_land_again_what_another_landed_for_its_killed_first_run() {
    let lab: Lab = Lab::new();
    lab.commit(".gitattributes", "a.txt merge=union\n", "Union");
    let [leader, tab] = ["a", "b"].map(|id| lab.enter(id));
    leader.commit("src/a.txt", &lines(&[(9, "9\nleader")]), "Leader");
    tab.commit("src/a.txt", &lines(&[(9, "9\nmine")]), "Mine");
    // Holds the leader again, with its batch built, once it has been let past the fail point.
    let hook: &str = "#!/bin/sh\n[ $1 = prepared ] && grep -q ' refs/heads/main$' && mkdir ~/held || exit 0\n\
                      while [ -d ~/held ] && [ ! -e ~/go ]; do sleep 0.01; done\n";
    lab.write_executable(".git/hooks/reference-transaction", hook);
    let squash = |gate: &str| {
        tab.cmd(TABS, &["promote", "--squash", "-m", "Squash"]).pause_at("queue.waiting", &lab.home.join(gate))
    };
    let leading: Running = leader.cmd(TABS, &["promote"]).pause_at("promote.queued", &lab.home.join("gate"));
    let killed: Running = squash("first");
    std::fs::remove_file(lab.home.join("gate")).unwrap();
    wait_until("the leader's swap", || lab.has("../held"));
    drop(killed);
    let rerun: Running = squash("second");
    lab.write("../go", "");
    leading.finish().ok();
    lab.commit("src/a.txt", &lines(&[(9, "9\nleader\nreworded")]), "Reword");
    rerun.finish().ok();
    assert_eq!(subjects(&lab), "Start,Union,Leader,Squash,Reword");
}

/// Each round kills a promote somewhere within the time that an undisturbed one takes.
fn assert_survives_random_kills(seed: u64, whole_group: bool) {
    let (lab, mut random) = (Lab::new(), fastrand::Rng::with_seed(seed));
    let tab: Tab = lab.enter("a");
    lab.write("README.md", "uncommitted\n");
    let (mut span, mut kills, mut finished): (Duration, u32, u32) = (Duration::from_millis(100), 0, 0);
    for round in 0.. {
        lab.sh(&format!("echo {round} >theirs; git add theirs; git commit -qm Theirs")).ok();
        tab.sh(&format!("rm -rf d*; mkdir d{round}; echo {round} | tee d{round}/f src/b.txt")).ok();
        tab.commit("src/a.txt", &format!("{round}"), &format!("Round {round}."));
        let squash: [&str; 3] = ["--squash", "-m", &format!("Round {round}.")];
        let promote: Vec<&str> = [&["promote"][..], if round % 2 == 0 { &squash[..] } else { &[] }].concat();
        let running: Running = tab.cmd("setsid", &[&[TABS], &promote[..]].concat()).spawn();
        let (started, delay): (Instant, Duration) = (Instant::now(), span.mul_f64(random.f64()));
        std::thread::sleep(delay.saturating_sub(started.elapsed()));
        // Not yet waited for, so the id is still this child's. Before `setsid` has run there is no group.
        let target: String = format!("{}{}", if whole_group { "-" } else { "" }, running.pid());
        Command::new("sh").args(["-c", &format!("kill -9 {target} 2>/dev/null")]).status().unwrap();
        let ran: Ran = running.finish();
        assert!(matches!(ran.code, None | Some(0)), "{ran:?}");
        // Settles where about one promote in ten outruns its kill, however fast the machine is.
        span = span.mul_f64(if ran.code.is_none() { 1.03 } else { 0.77 });
        kills += u32::from(ran.code.is_none());

        let when: String = format!("seed {seed}, round {round}, after {delay:?}");
        let count = || lab.git(&["log", "-3", "--format=%s"]).matches(&format!("Round {round}.")).count();
        finished += u32::from(lab.tabs(&["status"]).ok().err.contains("finished"));
        assert_eq!(lab.git(&["status", "--porcelain"]), " M README.md", "{when}");
        assert_eq!(count(), usize::from(lab.has(&format!("d{round}"))), "{when}");
        // A record's lock, and the value staged for it, are cleared by that record's next writer.
        assert_eq!(lab.sh("find .git -name '*.lock' ! -path '*/refs/tabs*'").out, "", "{when}");
        tab.tabs(&promote).ok();
        assert_eq!((count(), tab.head()), (1, lab.head()), "{when}");
        assert_eq!(tab.git(&["status", "--porcelain"]), "", "{when}");
        if kills == 100 {
            break;
        }
    }
    assert!(finished > 0, "no kill fell between a swap and its end");
    lab.git(&["fsck", "--strict", "--no-dangling"]);
    lab.assert_no_locks();
}

#[test]
fn a_hundred_random_kills_of_the_process_lose_and_repeat_nothing() {
    assert_survives_random_kills(1, false);
}

#[test]
fn a_hundred_random_kills_of_the_process_group_lose_and_repeat_nothing() {
    assert_survives_random_kills(2, true);
}

#[test]
#[ignore = "mounts a tmpfs, which needs unprivileged user namespaces"]
fn a_full_disk_lands_all_or_nothing() {
    const SCRIPT: &str = r#"set -eu
        mkdir ~/disk; mount -t tmpfs -o size=8m tmpfs ~/disk; git clone -q . ~/disk/repo; cd ~/disk/repo
        tree=$(tabs enter a --no-pid); failed=0
        for free in $(seq 0 8 200); do
            echo $free >theirs; git add theirs; git commit -qm Theirs
            (cd "$tree"; head -c 20000 /dev/urandom >f; echo $free >g; git add -A; git commit -qm "Round $free.")
            cat /dev/zero >../filler 2>/dev/null || truncate -s -${free}K ../filler
            tabs --tab a promote || failed=$((failed + 1))
            rm ../filler; tabs status
            test -z "$(git status --porcelain)$(find .git -name '*.lock')"
            tabs --tab a promote
            test $(git log --format=%s | grep -c "Round $free\.") = 1; cmp f "$tree/f"
        done
        git fsck --strict --no-dangling; test $failed -gt 0; test $failed -lt 26"#;
    Lab::new().cmd("unshare", &["-rm", "sh", "-c", SCRIPT]).run().ok();
}
