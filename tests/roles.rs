//! Roles: one holder, and no takeover without proof.

use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::lab::{Lab, Place, Ran, Running, TABS, Tab, wait_until};

const CLAIM: [&str; 4] = ["role", "claim", "lead", "--json"];

fn pair(lab: &Lab) -> [Tab; 2] {
    ["a", "b"].map(|id| lab.enter_with(id, &["--sidecar-only"]))
}

fn claim(place: &Place, flags: &[&str]) -> Ran {
    place.tabs(&[&CLAIM, flags].concat())
}

fn summary(ran: Ran) -> Value {
    json!([ran.code, ran.json()["status"], ran.json()["holder"], ran.json()["token"]])
}

/// Runs `tabs` in a PID namespace of its own. The user namespace makes that work without root.
fn sandboxed(place: &Place, flags: &[&str], args: &[&str]) -> Ran {
    place.cmd("unshare", &[&["--user", "--map-root-user", "--pid", "--fork"], flags, &[TABS], args].concat()).run()
}

/// Replaces a record, as another writer would.
pub fn rewrite(lab: &Lab, name: &str, change: impl FnOnce(&mut Value)) {
    let mut record: Value = lab.try_git(&["cat-file", "-p", name]).ok().json();
    change(&mut record);
    let blob: String = lab.cmd("git", &["hash-object", "-w", "--stdin"]).stdin(record.to_string()).run().ok().out;
    lab.git(&["update-ref", name, &blob]);
}

#[test]
fn a_role_has_one_holder_and_its_token_rises_with_each_new_one() {
    let lab: Lab = Lab::new();
    let [a, b] = pair(&lab);
    assert_eq!(summary(claim(&a, &[])), json!([0, "claimed", "a", 1]));
    assert_eq!(summary(claim(&a, &[])), json!([0, "claimed", "a", 1]));
    assert_eq!(summary(claim(&b, &[])), json!([3, "held", "a", 1]));
    for verb in ["check", "renew", "release"] {
        b.tabs(&["role", verb, "lead"]).exit(3).says("tab a");
        a.tabs(&["role", verb, "LEAD"]).ok();
    }
    assert_eq!(lab.json(&["role", "list"])["roles"], json!([]));
    assert_eq!(summary(claim(&b, &[])), json!([0, "claimed", "b", 2]));
    lab.tabs(&["role", "check", "lead", "--token", "1"]).exit(3);
    lab.tabs(&["role", "check", "lead", "--token", "2"]).ok();
    assert_eq!(lab.json(&["role", "list"])["roles"][0]["holder"], "b");
}

#[test]
fn a_claim_records_its_own_owner_where_nothing_was_set_up() {
    let lab: Lab = Lab::new();
    let holder: Value = claim(&lab, &[]).ok().json()["holder"].clone();
    let rival: Tab = lab.enter("rival");
    assert_eq!(summary(claim(&rival, &[])), json!([3, "held", holder, 1]));
}

#[test]
fn a_holder_that_cannot_be_checked_is_degraded_and_keeps_the_role_until_evicted() {
    let lab: Lab = Lab::new();
    let rival: Tab = lab.enter("rival");
    lab.tabs(&["enter", "blind", "--no-pid", "--sidecar-only"]).ok();
    assert_eq!(summary(claim(&lab, &["--tab", "blind"])), json!([5, "degraded", "blind", 1]));
    assert_eq!(summary(claim(&rival, &[]).says("tabs evict blind")), json!([4, "undecided", "blind", 1]));
    assert_eq!(lab.json(&["--tab", "blind", "role", "renew", "lead", "--ttl", "1h"])["status"], "claimed");
    lab.tabs(&["--tab", "blind", "role", "claim", "other", "--ttl", "1h"]).ok();
    lab.tabs(&["evict", "blind", "--reason", "gone"]).ok();
    assert_eq!(summary(claim(&rival, &[])), json!([0, "claimed", "rival", 2]));
    lab.tabs(&["--tab", "blind", "role", "claim", "other"]).exit(3).says("evicted");
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs the right to make namespaces; .ci/run runs this"]
fn a_role_survives_a_rival_in_another_pid_namespace() {
    let lab: Lab = Lab::new();
    let [a, b] = pair(&lab);
    claim(&a, &[]).ok();
    for flags in [&["--mount-proc"][..], &[]] {
        for rival in [&b.place, &lab.shared] {
            assert_eq!(summary(sandboxed(rival, flags, &CLAIM).exit(4)), json!([4, "undecided", "a", 1]));
        }
        sandboxed(&lab, flags, &["enter", "a"]).exit(4);
    }
    a.tabs(&["role", "check", "lead"]).ok();
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs the right to make namespaces; .ci/run runs this"]
fn a_claim_from_a_sandbox_that_shows_no_owner_is_degraded() {
    let lab: Lab = Lab::new();
    let rival: Tab = lab.enter("rival");
    sandboxed(&lab, &["--mount-proc"], &CLAIM).exit(5);
    claim(&rival, &[]).exit(4);
}

#[test]
fn a_role_is_free_once_its_owner_is_killed() {
    let lab: Lab = Lab::new();
    let [a, b] = pair(&lab);
    claim(&a, &[]).ok();
    a.owner.kill();
    assert_eq!(summary(claim(&b, &[])), json!([0, "claimed", "b", 2]));
    assert_eq!(lab.json(&["role", "log", "lead"])["history"][1]["reason"], "tab a died");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn a_role_is_free_once_its_owner_is_a_zombie() {
    let lab: Lab = Lab::new();
    let rival: Tab = lab.enter("rival");
    let mut owner: Child = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
    let pid: String = owner.id().to_string();
    lab.tabs(&["enter", "a", "--pid", &pid]).ok();
    claim(&lab, &["--tab", "a"]).ok();
    owner.kill().unwrap();
    let is_zombie = || match std::fs::read_to_string(format!("/proc/{pid}/stat")) {
        Ok(stat) => stat.contains(") Z "),
        Err(_) => lab.cmd("ps", &["-o", "stat=", "-p", &pid]).run().ok().out.contains('Z'),
    };
    wait_until("a zombie", is_zombie);
    claim(&rival, &[]).ok();
    owner.wait().unwrap();
}

#[test]
fn a_reused_pid_frees_the_role_and_its_new_process_is_untouched() {
    let lab: Lab = Lab::new();
    let [a, b] = pair(&lab);
    claim(&a, &[]).ok();
    // The pid is live, but the process that claimed under it started at another time.
    rewrite(&lab, "refs/tabs/roles/lead", |role| role["holder"]["process"]["start"] = 1.into());
    claim(&b, &[]).ok();
    assert_eq!(a.json(&["whoami"])["liveness"], "alive");
}

#[test]
fn a_waiter_gets_the_role_on_release_or_gives_up() {
    let lab: Lab = Lab::new();
    let [a, b] = pair(&lab);
    claim(&a, &[]).ok();
    claim(&b, &["--wait", "0.1"]).exit(3).says("waiting for role lead");
    let waiter: Running = b.cmd("sh", &["-c", "exec tabs role claim lead --json --wait 2m 2>said"]).spawn();
    wait_until("the waiter", || b.has("said") && b.read("said").contains("waiting"));
    a.tabs(&["role", "release", "lead"]).ok();
    assert_eq!(summary(waiter.finish()), json!([0, "claimed", "b", 2]));
}

#[test]
fn a_paused_holder_that_lost_its_lease_cannot_renew() {
    let lab: Lab = Lab::new();
    let [a, b] = pair(&lab);
    let first: Value = claim(&a, &["--ttl", "1h"]).ok().json();
    assert!(a.json(&["role", "renew", "lead"])["expires"].as_str() > first["expires"].as_str());
    claim(&b, &[]).exit(3).says("left on its lease");
    a.tabs(&["role", "renew", "lead", "--ttl", "0.05"]).ok();
    wait_until("the lease's end", || a.tabs(&["role", "check", "lead"]).code == Some(3));
    a.tabs(&["role", "renew", "lead"]).exit(3).says("lease run out");
    claim(&b, &[]).ok();
    a.tabs(&["role", "renew", "lead"]).exit(3).says("with token 2");
}

#[test]
fn a_forced_takeover_needs_a_reason_and_is_logged() {
    let lab: Lab = Lab::new();
    let [a, b] = pair(&lab);
    claim(&a, &[]).ok();
    claim(&b, &["--force"]).exit(2);
    assert_eq!(summary(claim(&b, &["--force", "--reason", "it hangs"])), json!([0, "claimed", "b", 2]));
    a.tabs(&["role", "check", "lead"]).exit(3);
    let entry: Value = lab.json(&["role", "log", "lead"])["history"][1].clone();
    assert_eq!(json!([entry["from"], entry["to"], entry["reason"]]), json!(["a", "b", "forced: it hangs"]));
    assert!(lab.tabs(&["log"]).out.contains("forced: it hangs"));
}

#[test]
fn a_claim_decides_again_when_a_rival_creates_the_record_first() {
    let lab: Lab = Lab::new();
    let [a, b] = pair(&lab);
    b.tabs(&["role", "claim", "other"]).ok();
    let paused: Running = a.cmd(TABS, &CLAIM).pause_at("store.decided", &lab.home.join("gate"));
    lab.git(&["update-ref", "refs/tabs/roles/lead", "refs/tabs/roles/other"]);
    assert_eq!(summary(paused.finish()), json!([3, "held", "b", 1]));
}
