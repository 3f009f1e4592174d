//! Steps, blocks and reservations across clones, switching over, and seeing the others.

use serde_json::{Value, json};

use super::{draw, light, member, pair, path_of, set_online, share};
use crate::lab::server::{colleague, published};
use crate::lab::{Lab, Place, Running, TABS, Tab, wait_until};

fn far_tabs(lab: &Lab) -> Vec<Value> {
    let board: Value = lab.json(&["status", "--remote"]);
    board["tabs"].as_array().unwrap().iter().filter(|row| row["clone"].is_string()).cloned().collect()
}

#[test]
fn a_block_lets_a_clone_draw_commit_and_promote_offline() {
    let (_origin, one, two): (Lab, Lab, Lab) = pair("block = 3");
    let (a, b): (Tab, Tab) = (one.enter("a"), two.enter("b"));
    assert_eq!((draw(&a), draw(&b)), (1, 4));
    b.commit("b", "b", "STEP 4 theirs");
    b.tabs(&["promote", "--push"]).ok();
    one.tabs(&["pull"]).ok();
    set_online(&one, false);
    assert_eq!(a.json(&["step", "list"])["next"]["step"], 2);
    assert_eq!((draw(&a), draw(&one)), (2, 3));
    a.commit("a", "a", "STEP 2 offline");
    a.tabs(&["promote"]).ok().says("as last seen");
    one.commit("p", "p", "STEP 3 by a person");
    a.tabs(&["step", "next"]).exit(1).says("unreachable");
    set_online(&one, true);
    assert_eq!(a.json(&["step", "next", "--count", "4"])["numbers"], json!([7, 8, 9, 10]));
    b.tabs(&["step", "claim", "3"]).exit(3).says("issued already");
}

#[test]
fn a_copy_of_a_clone_does_not_draw_from_its_block() {
    let (_origin, one, _): (Lab, Lab, Lab) = pair("block = 10");
    assert_eq!(draw(&one), 1);
    one.sh("cp -a . ../copy").ok();
    let copy: Place = one.at("../copy");
    assert_eq!((draw(&copy), draw(&one), draw(&copy)), (11, 2, 12));
}

#[test]
fn a_rolled_back_block_skips_what_was_drawn_from_it() {
    let (_origin, one, _): (Lab, Lab, Lab) = pair("block = 10");
    let a: Tab = light(&one, "a");
    draw(&a);
    let earlier: String = one.git(&["rev-parse", "refs/tabs/steps/step"]);
    assert_eq!(draw(&a), 2);
    one.git(&["update-ref", "refs/tabs/steps/step", &earlier]);
    assert_eq!(draw(&a), 3);
}

#[test]
fn a_chosen_number_is_granted_to_one_clone() {
    let (_origin, one, two): (Lab, Lab, Lab) = pair("");
    let (a, b): (Tab, Tab) = (one.enter("amber"), two.enter("amber"));
    a.tabs(&["step", "claim", "5"]).ok();
    b.tabs(&["step", "claim", "5"]).exit(3).says("is held by tab amber@").says("next free number is 6");
    b.write("x", "x");
    b.sh("git add x && git commit --no-verify -m 'STEP 5 past the hook'").ok();
    b.tabs(&["promote"]).exit(3).says("is held by tab amber@");
    a.tabs(&["step", "release", "5"]).ok();
    a.try_git(&["commit", "--allow-empty", "-m", "STEP 5"]).fails();
    b.tabs(&["promote", "--push"]).ok();
    b.tabs(&["leave"]).ok();

    // It has landed, which this clone has yet to hear.
    a.tabs(&["step", "claim", "5", "--reopen"]).exit(3).says("issued already");
    one.tabs(&["pull"]).ok();
    a.tabs(&["step", "claim", "5", "--reopen"]).ok();
    assert_eq!(draw(&a), 6);
}

#[test]
fn a_number_is_not_far_for_a_clone_that_is_behind() {
    let (_origin, one, two): (Lab, Lab, Lab) = pair("");
    one.tabs(&["step", "next", "--count", "5000"]).ok();
    let b: Tab = light(&two, "b");
    b.tabs(&["step", "claim", "5003"]).ok();
    b.tabs(&["step", "claim", "50030"]).exit(3).says("typo");
}

#[test]
fn a_deleted_ledger_is_healed_by_the_clones() {
    let (origin, one, two): (Lab, Lab, Lab) = pair("");
    let (a, b): (Tab, Tab) = (light(&one, "a"), light(&two, "b"));
    assert_eq!((draw(&a), draw(&a), draw(&a)), (1, 2, 3));
    origin.git(&["push", "-q", "origin", ":refs/tabs/shared/steps/step"]);
    assert_eq!((draw(&a), draw(&b)), (4, 5));
    b.tabs(&["step", "claim", "2"]).exit(3).says("held by tab a@");
}

#[test]
fn a_reservation_binds_other_clones_until_it_is_given_up_or_its_tab_evicted() {
    let (_origin, one, two): (Lab, Lab, Lab) = pair("");
    let (a, b): (Tab, Tab) = (light(&one, "amber"), two.enter("amber"));
    b.commit("src/a.txt", "changed", "Before it was heard of");
    a.tabs(&["reserve", "src", "README.md"]).ok();
    b.tabs(&["promote"]).exit(3).says("src is reserved by tab amber@");
    b.sh("echo x > README.md && git commit -am Change").fails().says("README.md is reserved");
    b.tabs(&["reserve", "src/*.txt"]).exit(4);
    a.tabs(&["unreserve", "src"]).ok();
    b.tabs(&["promote"]).ok();

    let name: String = format!("amber@{}", far_tabs(&two)[0]["clone"].as_str().unwrap());
    b.tabs(&["evict", "amber@0000000000", "--reason", "gone"]).exit(1).says("status --remote");
    b.tabs(&["evict", &name, "--reason", "gone"]).ok();
    assert_eq!(far_tabs(&two), Vec::<Value>::new());
    b.tabs(&["reserve", "README.md"]).ok();
    // It was not gone after all.
    a.tabs(&["gc"]).ok();
    a.tabs(&["reserve", "docs"]).ok().says("another clone has reserved README.md");
    assert_eq!(one.json(&["status"])["tabs"][0]["reservations"], json!(["docs"]));
}

#[test]
fn switching_over_keeps_steps_roles_tokens_and_reservations() {
    let lab: Lab = published();
    let (a, c): (Tab, Tab) = (lab.enter("a"), light(&lab, "c"));
    a.sh("tabs step next --count 3 && tabs reserve src").ok();
    c.sh("for role in lead old; do tabs role claim $role && tabs role release $role; done").ok();
    assert_eq!(a.json(&["role", "claim", "lead"])["token"], 2);
    lab.commit("x", "x", "STEP 4 not pushed");
    share(&lab, "");
    lab.tabs(&["init"]).ok();

    let other: Lab = member(&path_of(&lab), "");
    let b: Tab = light(&other, "b");
    assert_eq!(draw(&b), 5);
    b.tabs(&["step", "claim", "2"]).exit(3).says("held by tab a@");
    b.tabs(&["step", "claim", "4"]).exit(3);
    b.tabs(&["role", "claim", "lead"]).exit(4);
    b.tabs(&["reserve", "src/a.txt"]).exit(4);
    assert_eq!(b.json(&["role", "claim", "old"])["token"], 2);
    a.tabs(&["role", "check", "lead", "--token", "2"]).ok();
    a.commit("y", "y", "STEP 2 still its own");
    a.tabs(&["promote"]).ok();
}

#[test]
fn a_clone_that_switches_late_is_told_what_it_has_lost() {
    let origin: Lab = published();
    let (early, late): (Lab, Lab) = (member(&path_of(&origin), ""), colleague(&origin));
    let (a, b): (Tab, Tab) = (light(&early, "a"), late.enter("b"));
    b.sh("tabs step next --count 2 && tabs role claim lead").ok();
    a.sh("tabs step next && tabs role claim lead").ok();
    share(&late, "");
    late.tabs(&["init"]).ok().says("step 1 is another clone's").says("no longer holds role lead");
    b.tabs(&["role", "check", "lead"]).exit(3);
    b.try_git(&["commit", "--allow-empty", "-m", "STEP 1"]).fails();
    b.commit("x", "x", "STEP 2 kept");
    assert_eq!(draw(&a), 3);
}

#[test]
fn status_shows_the_other_clones_tabs_and_claims() {
    let (_origin, one, two): (Lab, Lab, Lab) = pair("");
    let a: Tab = one.enter_with("amber", &["--task", "fix \u{1b}[31mthe parser"]);
    let _own: Tab = light(&two, "amber");
    a.sh("tabs step next --count 2 && tabs role claim lead && tabs reserve src").ok();
    let rows: Vec<Value> = far_tabs(&two);
    let shown = ["id", "liveness", "steps", "roles", "reservations"].map(|key| &rows[0][key]);
    assert_eq!((rows.len(), json!(shown)), (1, json!(["amber", "unknown", [1, 2], ["lead"], ["src"]])));
    let table: String = two.tabs(&["status", "--remote"]).ok().out;
    assert!(table.contains("amber@") && table.contains("step 1-2; lead; src") && !table.contains('\u{1b}'), "{table}");
    assert_eq!(two.json(&["status"])["tabs"][0]["roles"], json!([]));
    a.tabs(&["leave"]).ok();
    assert_eq!(far_tabs(&two), Vec::<Value>::new());
}

#[test]
fn an_agents_hook_leaves_the_telling_to_the_background() {
    let (origin, one, two): (Lab, Lab, Lab) = pair("timeout = \"2m\"");
    origin.write("../gate", "");
    origin
        .write_executable("../origin.git/hooks/pre-receive", "#!/bin/sh\nwhile [ -e ../gate ]; do sleep 0.05; done\n");
    let payload: Value = json!({ "hook_event_name": "SessionStart", "session_id": "s", "cwd": one.dir });
    one.cmd(TABS, &["hook", "claude"]).stdin(payload.to_string()).run().ok();
    assert_eq!(far_tabs(&two).len(), 0);
    std::fs::remove_file(origin.path("../gate")).unwrap();
    wait_until("the tab to be seen", || far_tabs(&two).len() == 1);
}

#[test]
fn a_number_from_before_the_switch_does_not_land_if_another_clone_has_used_it() {
    let origin: Lab = published();
    let (early, late): (Lab, Lab) = (member(&path_of(&origin), ""), colleague(&origin));
    let (a, b): (Tab, Tab) = (early.enter("a"), late.enter("b"));
    assert_eq!((draw(&b), draw(&a)), (1, 1));
    b.commit("b", "b", "STEP 1 late");
    a.commit("a", "a", "STEP 1 early");
    a.sh("tabs promote --push && tabs leave").ok();
    late.tabs(&["pull"]).ok();
    share(&late, "");
    b.tabs(&["promote"]).exit(3).says("step 1 is another clone's");
}

#[test]
fn checking_out_a_branch_from_before_the_switch_changes_nothing() {
    let lab: Lab = published();
    lab.git(&["branch", "old"]);
    lab.commit(".tabs.toml", "[remote]\n", "Share claims");
    lab.tabs(&["init"]).ok();
    assert_eq!(draw(&member(&path_of(&lab), "")), 1);
    lab.git(&["switch", "-q", "old"]);
    assert_eq!(draw(&lab), 2);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn a_number_released_during_another_tabs_swap_is_not_kept_as_well() {
    let (_origin, one, two): (Lab, Lab, Lab) = pair("");
    let (a, c): (Tab, Tab) = (one.enter("a"), light(&one, "c"));
    draw(&a);
    let swap: Running = c.cmd(TABS, &["step", "next"]).pause_at("store.pushed", &one.home.join("gate"));
    let release: Running = a.cmd(TABS, &["step", "release", "1"]).spawn();
    let waits = |line: &str| line.contains("->") && line.contains(&format!(" {} ", release.pid()));
    wait_until("it to queue", || std::fs::read_to_string("/proc/locks").unwrap().lines().any(waits));
    swap.finish().ok();
    release.finish().ok();
    light(&two, "b").tabs(&["step", "claim", "1"]).ok();
    a.tabs(&["step", "claim", "1"]).exit(3);
}

#[test]
fn a_number_that_a_file_carries_is_not_given_back() {
    let (_origin, one, two): (Lab, Lab, Lab) = pair("[steps.adr]\nfiles = \"adr/*.md\"");
    let a: Tab = one.enter("a");
    a.tabs(&["step", "next", "--seq", "adr"]).ok();
    a.commit("adr/0001-a.md", "", "Decide");
    a.sh("tabs promote && tabs step release 1 --seq adr").ok();
    light(&two, "b").tabs(&["step", "claim", "1", "--seq", "adr"]).exit(3);
}
