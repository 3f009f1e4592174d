//! Roles across clones.

use serde_json::Value;

use super::{light, off_by, pair, set_online};
use crate::lab::{Lab, TABS, Tab, wait_until};

/// Long enough to be renewed in time on a busy machine.
const TTL: &str = "4s";

fn generation(origin: &Lab) -> u64 {
    let record: Value =
        origin.at("../origin.git").try_git(&["show", "refs/tabs/shared/roles/lead:record.json"]).ok().json();
    record["generation"].as_u64().unwrap()
}

fn services(lab: &Lab) -> usize {
    lab.json(&["ps", "--all"])["processes"].as_array().unwrap().iter().filter(|row| row["name"] == "lease-lead").count()
}

#[test]
fn a_lease_renews_itself_while_its_owner_lives_and_passes_on_once_it_dies() {
    let (origin, one, two): (Lab, Lab, Lab) = pair("");
    let (a, b): (Tab, Tab) = (light(&one, "amber"), light(&two, "amber"));
    // The keeper outlives the run that the claim came from.
    a.tabs(&["run", "--", TABS, "role", "claim", "lead", "--ttl", TTL]).ok();
    let refused: Value = b.tabs(&["--json", "role", "claim", "lead", "--wait", "6s"]).exit(4).json();
    assert!(refused["status"] == "undecided" && refused["clone"].is_string() && generation(&origin) > 2);
    a.tabs(&["role", "check", "lead"]).ok();
    b.tabs(&["role", "check", "lead"]).exit(3);
    b.tabs(&["role", "check", "lead", "--token", "1"]).ok();

    assert_eq!(services(&one), 1);
    a.owner.kill();
    assert_eq!(b.json(&["role", "claim", "lead", "--wait", "2m"])["token"], 2);
    assert!(b.tabs(&["role", "log", "lead"]).ok().out.contains("did not renew"));
    wait_until("the keeper to end", || services(&one) == 0);
    b.tabs(&["role", "release", "lead"]).ok();
    wait_until("the keeper to end", || services(&two) == 0);
}

#[test]
fn a_rival_watches_a_whole_lease_itself_however_old_the_record_says_it_is() {
    let (origin, one, two): (Lab, Lab, Lab) = pair("");
    light(&one, "a").tabs(&["role", "claim", "lead", "--ttl", "1h"]).ok();
    let backdate: &str = "id=$(git show refs/tabs/shared/roles/lead:record.json | sed 's/\"20[0-9][0-9]-/\"2001-/g' | git hash-object -w --stdin)
        git update-ref refs/tabs/shared/roles/lead $(git commit-tree -m x $(printf '100644 blob %s\\trecord.json' $id | git mktree))";
    origin.at("../origin.git").sh(backdate).ok();
    light(&two, "b").tabs(&["role", "claim", "lead"]).exit(4).says("59m left").says("--wait");
}

#[test]
fn a_holder_that_cannot_renew_has_lost_before_a_rival_can_win() {
    let (_origin, one, two): (Lab, Lab, Lab) = pair("");
    let (a, b): (Tab, Tab) = (light(&one, "a"), light(&two, "b"));
    a.tabs(&["role", "claim", "long", "--ttl", "1h"]).ok();
    a.tabs(&["role", "claim", "lead", "--ttl", TTL]).ok();
    set_online(&one, false);
    a.tabs(&["role", "check", "long"]).ok().says("unreachable");
    assert_eq!(b.json(&["role", "claim", "lead", "--wait", "2m"])["token"], 2);
    a.tabs(&["role", "check", "lead"]).exit(3).says("could not renew");
    wait_until("the news", || a.tabs(&["inbox"]).ok().out.contains("tabs says: \"tab a has lost role lead"));
    set_online(&one, true);
    a.tabs(&["role", "renew", "lead"]).exit(3).says("tab b@");
}

#[test]
fn a_lease_is_not_relied_on_after_a_release_or_a_shortening_that_may_have_happened() {
    let (_origin, one, _): (Lab, Lab, Lab) = pair("lease = \"1h\"");
    let a: Tab = light(&one, "a");
    a.sh("for role in released shortened renewed; do tabs role claim $role; done").ok();
    a.cmd(TABS, &["role", "release", "released"]).kill_at("store.pushed");
    a.cmd(TABS, &["role", "renew", "shortened", "--ttl", "1s"]).kill_at("store.pushed");
    a.cmd(TABS, &["role", "renew", "renewed"]).kill_at("store.pushed");
    set_online(&one, false);
    a.tabs(&["role", "check", "released"]).exit(1);
    a.tabs(&["role", "check", "shortened"]).exit(1);
    a.tabs(&["role", "check", "renewed"]).ok();
}

#[test]
fn a_rival_that_has_seen_the_holder_does_not_take_a_deleted_record_for_free() {
    let (origin, one, two): (Lab, Lab, Lab) = pair("");
    let (a, b): (Tab, Tab) = (light(&one, "a"), light(&two, "b"));
    a.tabs(&["role", "claim", "lead"]).ok();
    b.tabs(&["role", "claim", "lead"]).exit(4);
    origin.git(&["push", "-q", "origin", ":refs/tabs/shared/roles/lead"]);
    b.tabs(&["role", "claim", "lead"]).exit(4);
    a.sh("tabs role renew lead && tabs role release lead").ok();
    assert_eq!(b.json(&["role", "claim", "lead"])["token"], 2);
}

#[test]
fn a_forced_holder_is_told_and_its_token_is_void() {
    let (_origin, one, two): (Lab, Lab, Lab) = pair("");
    let (a, b): (Tab, Tab) = (light(&one, "a"), light(&two, "b"));
    a.tabs(&["role", "claim", "lead"]).ok();
    assert_eq!(b.json(&["role", "claim", "lead", "--force", "--reason", "stuck"])["token"], 2);
    a.tabs(&["role", "check", "lead", "--token", "1"]).exit(3);
}

#[test]
fn a_tab_that_cannot_be_checked_is_bounded_by_the_length_that_it_gave() {
    let (_origin, one, two): (Lab, Lab, Lab) = pair(&format!("lease = \"{TTL}\""));
    one.tabs(&["enter", "a", "--no-pid", "--sidecar-only"]).ok();
    one.tabs(&["--tab", "a", "role", "claim", "open"]).exit(5);
    one.tabs(&["--tab", "a", "role", "claim", "lead", "--ttl", TTL]).ok();
    let b: Tab = light(&two, "b");
    b.tabs(&["role", "claim", "open"]).exit(4);
    b.tabs(&["role", "claim", "lead", "--wait", "2m"]).ok();
    b.tabs(&["role", "claim", "open"]).exit(4);
    one.tabs(&["evict", "a", "--reason", "gone"]).ok();
    b.tabs(&["role", "claim", "open"]).ok();
}

#[test]
fn tokens_keep_rising_when_the_remotes_record_is_deleted_or_no_longer_asked() {
    let (origin, one, _): (Lab, Lab, Lab) = pair("");
    let a: Tab = light(&one, "a");
    a.sh("tabs role claim lead && tabs role release lead && tabs role claim lead && tabs role release lead").ok();
    origin.git(&["push", "-q", "origin", ":refs/tabs/shared/roles/lead"]);
    assert_eq!(a.json(&["role", "claim", "lead"])["token"], 3);
    one.write(".tabs.toml", "");
    assert_eq!(a.json(&["role", "claim", "lead"])["token"], 4);
}

#[test]
#[ignore = "needs faketime; .ci/run installs it and runs this"]
fn a_clock_that_jumps_an_hour_neither_frees_nor_ends_a_lease() {
    let (_origin, one, two): (Lab, Lab, Lab) = pair("");
    let (a, b): (Tab, Tab) = (light(&one, "a"), light(&two, "b"));
    let at = |tab: &Tab, offset: &str, verb: &str| off_by(offset, tab, &["--json", "role", verb, "lead"]);
    a.tabs(&["role", "claim", "lead", "--ttl", "10m"]).ok();
    let mut ends: Vec<String> = Vec::new();
    for offset in ["-1h", "+0", "+1h"] {
        at(&b, offset, "claim").exit(4);
        at(&a, offset, "check").ok();
        ends.push(at(&a, offset, "renew").ok().json()["expires"].as_str().unwrap()[..13].to_owned());
    }
    assert!(ends[0] < ends[1] && ends[1] < ends[2], "the clock was not moved: {ends:?}");
}

#[cfg(unix)]
#[test]
fn a_lease_goes_on_after_the_script_that_claimed_it_until_the_tab_is_evicted() {
    let (origin, one, two): (Lab, Lab, Lab) = pair(&format!("lease = \"{TTL}\""));
    let (mut host, rival) = (crate::guessed_owner::Host::start(&one), light(&two, "b"));
    host.script("TABS_ID=a tabs role claim lead").exit(5);
    rival.tabs(&["role", "claim", "lead", "--wait", "6s"]).exit(4);
    assert!(generation(&origin) > 2);
    one.tabs(&["evict", "a", "--reason", "gone"]).ok();
    rival.tabs(&["role", "claim", "lead", "--wait", "2m"]).ok();
    rival.tabs(&["role", "release", "lead"]).ok();
    wait_until("the keepers to end", || services(&one) + services(&two) == 0);
}
