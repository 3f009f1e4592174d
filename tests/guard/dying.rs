//! A snapshot that dies, or that misses what is about to go, stops the command.

use serde_json::{Value, json};

use super::{assert_stopped, busy};
use crate::lab::{Cmd, Lab, Place, Ran, Running, TABS, Tab};

fn noise(length: usize) -> Vec<u8> {
    let mut random: fastrand::Rng = fastrand::Rng::with_seed(1);
    std::iter::repeat_with(|| random.u8(..)).take(length).collect()
}

pub(super) fn hook(place: &Place, prelude: &str, line: &str) -> Cmd {
    let call: Value = json!({ "hook_event_name": "PreToolUse", "cwd": place.dir, "tool_name": "Bash", "tool_input": { "command": line } });
    place.cmd("sh", &["-c", &format!("{prelude} exec tabs hook claude")]).stdin(call.to_string())
}

#[test]
fn a_snapshot_that_is_killed_stops_git() {
    let (lab, amber) = busy("repo");
    amber.write("README.md", "edited\n");
    for command in ["git reset --hard", "trap '' TERM; git checkout ."] {
        let killed = || amber.cmd("sh", &["-c", command]).env("TABS_FAILPOINT", "guard.saving=kill").run();
        assert_stopped(&lab, &amber, killed).says("could not take a snapshot");
    }
}

#[test]
fn a_snapshot_over_the_file_size_limit_stops_git_and_the_way_round_works() {
    let (lab, amber) = busy("repo");
    amber.write("wip", noise(300_000));
    let refused: Ran = assert_stopped(&lab, &amber, || amber.sh("ulimit -f 100; git clean -fd"));
    amber.sh(&format!("ulimit -f 100; {}", refused.hint_after("go without one: "))).ok();
    assert!(!amber.has("wip"));
}

#[test]
fn a_binary_that_dies_as_it_starts_stops_discards_but_not_commits() {
    let lab: Lab = Lab::new();
    lab.cmd("cp", &[TABS, "../tabs"]).run().ok();
    lab.sh("../tabs init && rm ../tabs").ok();
    lab.write_executable("../tabs", "#!/bin/sh\nkill -KILL $$\n");
    lab.write("README.md", "edited\n");
    assert_stopped(&lab, &lab, || lab.try_git(&["reset", "--hard"]));
    lab.try_git(&["commit", "-am", "Do not reset it"]).ok().says("tabs doctor --fix");
}

#[test]
fn a_file_that_is_too_large_to_save_stops_only_what_would_destroy_it() {
    let lab: Lab = Lab::new();
    lab.commit(".tabs.toml", "[snapshot]\nmax_file_mb = 1\n", "Limit");
    let amber: Tab = lab.enter("amber");
    amber.write("large", noise(1_100_000));
    amber.sh("touch small && git clean -qf small && git reset -q --hard").ok();
    assert_stopped(&lab, &amber, || amber.try_git(&["clean", "-f"])).says("no copy of large");
    amber
        .sh("mv large README.md && git stash -q && git stash pop -q && git checkout -q -- src && git restore src")
        .ok();
    assert_stopped(&lab, &amber, || amber.try_git(&["reset", "--hard"])).says("no copy of README.md");
    let refused: Ran = assert_stopped(&lab, &amber, || amber.sh("tabs guard allow --reason tidy -- git checkout ."));
    amber.sh(refused.hint_after("or go without: ")).ok();
    assert_eq!(amber.read("README.md"), "readme\n");
}

#[test]
fn an_agents_deletion_is_denied_when_its_snapshot_dies() {
    let (lab, amber) = busy("repo");
    amber.write("wip", noise(300_000));
    hook(&amber, "ulimit -f 100;", "rm wip").run().exit(2).says("could not take a snapshot");
    for line in ["rm wip", "git apply -R x.patch"] {
        hook(&amber, "", line).env("TABS_FAILPOINT", "guard.saving=kill").run().exit(2).says("SIGKILL");
    }
    let waiting: Running = hook(&amber, "", "rm wip").pause_at("guard.saving", &lab.path("../gate"));
    lab.sh(&format!("kill {}", waiting.pid())).ok();
    waiting.finish().exit(2);
    std::fs::remove_file(lab.path("../gate")).ok();
    hook(&amber, "", "rm wip").run().ok();
}

#[test]
fn files_that_a_failed_cd_would_expose_are_saved_first() {
    let (lab, amber) = busy("repo");
    lab.write(".git/tabs-snapshot-asked", "");
    lab.write(".git/worktrees/amber/tabs-snapshot-asked", "");
    hook(&amber.at(&lab.dir), "", "cd biuld; rm -rf *").run().ok();
    lab.sh("rm -r src untracked.txt && tabs snapshot restore").ok();
    assert_eq!(lab.sh("cat src/a.txt untracked.txt").ok().out, "uncommitted\nuntracked");
}
