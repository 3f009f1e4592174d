//! Slots, profiles, and waiting for several jobs.

use serde_json::{Value, json};

use super::configured;
use crate::lab::{Lab, Place, TABS, all_at_once, wait_until};

/// Starts a job that notes its start in `~/order`, and ends once `~/NAME` exists.
fn start(place: &Place, name: &str, flags: &[&str]) -> Value {
    let line = format!("echo {name} >> ~/order; until test -e ~/{name}; do sleep 0.02; done");
    place.json(&[&["run", "--detach", "--name", name, "--slot", "build"], flags, &["--", "sh", "-c", &line]].concat())
}

/// Returns the names of the holders, and of those that wait.
fn line(lab: &Lab) -> Value {
    let slot = lab.json(&["status"])["slots"][0].take();
    json!(["holders", "waiting"].map(|key| Vec::from_iter(slot[key].as_array().unwrap().iter().map(|it| &it["name"]))))
}

#[test]
fn jobs_get_a_slot_in_order_of_arrival_and_a_killed_holder_frees_its_own() {
    let lab = configured("[slots]\nBuild = 2");
    let [a, b] = ["a", "b"].map(|id| lab.enter_with(id, &["--sidecar-only"]));
    let jobs = [(&a, "one"), (&b, "two"), (&a, "three"), (&b, "four"), (&a, "five"), (&a, "six")];
    let jobs = jobs.map(|(tab, name)| start(tab, name, &[]));
    assert_eq!(line(&lab), json!([["one", "two"], ["three", "four", "five", "six"]]));
    assert_eq!(json!([jobs[1]["waits_for"], jobs[2]["waits_for"]]), json!([null, "build"]));
    let shown = lab.tabs(&["status"]).ok().out;
    assert!(shown.contains("slot build, 2 of 2: a (one), b (two); waiting: a (three), b (four), a (five)"), "{shown}");

    lab.sh(&format!("kill -KILL {}", jobs[0]["supervisor_pid"])).ok();
    wait_until("the third", || line(&lab) == json!([["two", "three"], ["four", "five", "six"]]));
    assert_eq!(a.json(&["stop", "five"])["detail"], "it was told to stop before it had a slot");
    b.tabs(&["leave"]).ok();
    wait_until("the last", || lab.read("../order").contains("six"));
    assert_eq!(line(&lab), json!([["three", "six"], []]));
    assert!(!lab.read("../order").contains("five"));
    a.tabs(&["leave"]).ok();
    assert_eq!(line(&lab), json!([[], []]));
}

#[test]
fn no_more_run_at_once_than_there_are_slots() {
    let lab = configured("[slots]\nbuild = 2");
    lab.sh("mkdir ~/running").ok();
    let line = "mkdir ~/running/$$; ls ~/running | wc -l; sleep 0.05; rmdir ~/running/$$";
    let counts = all_at_once(0..12, |_| lab.tabs(&["run", "--slot", "build", "--", "sh", "-c", line]).ok().out);
    assert!(counts.iter().all(|count| count == "1" || count == "2"), "{counts:?}");
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn waiting_counts_against_no_limit_and_ctrl_c_gives_the_place_up() {
    let lab = configured("[slots]\nbuild = 1");
    let a = lab.enter("a");
    start(&a, "holder", &[]);
    let limited = a.cmd(TABS, &["run", "--slot", "build", "--timeout", "2s", "--stall", "1.5s", "--", "true"]).spawn();
    limited.wait_to_say("waiting at place 1 for the slot build");
    let interrupted = a.cmd(TABS, &["run", "--slot", "build", "--", "touch", "ran"]).spawn();
    interrupted.wait_to_say("waiting at place 2");
    interrupted.signal("INT");
    assert_eq!(interrupted.finish().code, None);
    // This lets more time pass than the job may take.
    a.tabs(&["wait", "holder", "--timeout", "2.5s"]).exit(124);
    lab.write("../holder", "");
    limited.finish().ok();
    assert!(!a.has("ran"));
}

#[test]
fn a_check_takes_a_slot_and_never_waits_for_a_job_that_waits_for_it() {
    let lab = configured("[slots]\nbuild = 1\n[[check]]\nname = \"tests\"\nrun = \"true\"\nslot = \"build\"\n");
    let [a, b] = ["a", "b"].map(|id| lab.enter(id));
    [&a, &b].iter().for_each(|tab| tab.commit(&tab.id, "1", "Work"));
    let nested = "tabs run --slot build -- true && until test -e ~/go; do sleep 0.02; done && tabs promote";
    let holder = a.cmd(TABS, &["run", "--slot", "build", "--name", "holder", "--", "sh", "-c", nested]).spawn();
    wait_until("the holder", || line(&lab) == json!([["holder"], []]));
    let promote = b.cmd(TABS, &["promote"]).spawn();
    wait_until("the check", || lab.json(&["status"])["queue"][0]["running"]["waits_for"] == "build");
    assert_eq!(line(&lab), json!([["holder"], ["check tests"]]));
    assert!(lab.tabs(&["status"]).out.contains("queue for main: b (check tests waits for the slot build)"));
    // The holder now joins the queue behind the check that wants its slot.
    lab.write("../go", "");
    promote.finish().ok();
    holder.finish().ok();
    assert!(lab.has("a") && lab.has("b"));
}

#[test]
fn a_profile_names_limits_that_flags_override() {
    let config = "[slots]\nbuild = 1\n[run]\ngrace = \"1s\"\n[run.profiles.Review]\ntimeout = \"10m\"\nstall = \"2m\"\nslot = \"build\"";
    let lab = configured(config);
    let outcome =
        lab.json(&["run", "--profile", "review", "--stall", "1m", "--", "sh", "-c", "test -n \"$TABS_SLOTS\""]);
    let limit = |ms: u64, source: &str| json!({ "ms": ms, "source": source });
    assert_eq!(
        outcome["limits"],
        json!({ "timeout": limit(600_000, "profile"), "stall": limit(60_000, "flag"), "grace": limit(1_000, "config") })
    );
    lab.tabs(&["run", "--profile", "reveiw", "--", "true"]).exit(2).says("use one of: review");
    lab.tabs(&["run", "--slot", "tests", "--", "true"]).exit(2).says("use one of: build");
    for (broken, why) in [("[slots]\nbuild = 0", "line 2"), ("[run.profiles.x]\nslot = \"none\"", "not in [slots]")] {
        lab.write(".tabs.toml", broken);
        lab.tabs(&["run", "--", "true"]).exit(1).says(why);
    }
}

#[test]
fn wait_takes_several_names_and_a_time_limit() {
    let lab = configured("[slots]\nbuild = 9");
    let a = lab.enter("a");
    start(&a, "slow", &[]);
    a.tabs(&["run", "--detach", "--name", "good", "--", "true"]).ok();
    a.tabs(&["run", "--detach", "--name", "bad", "--", "sh", "-c", "exit 4"]).ok();
    assert_eq!(a.tabs(&["wait", "good", "bad", "good"]).exit(4).out, "good: ok\nbad: failed");
    let answer = a.tabs(&["--json", "wait", "slow", "good", "--timeout", "0"]).exit(124).says("go on: slow").json();
    assert_eq!(json!([answer["running"], answer["outcomes"][0]["name"]]), json!([["slow"], "good"]));
    a.tabs(&["wait", "slow", "nothing"]).exit(1).says("no process named nothing");
    lab.write("../slow", "");
    assert_eq!(a.json(&["wait", "slow", "--timeout", "2m"])["reason"], "ok");
}
