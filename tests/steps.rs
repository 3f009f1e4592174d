//! Step numbers: drawing, the commit hook, the check at promote, and healing.

use serde_json::json;

use crate::lab::{Lab, Place, Ran, Running, TABS, Tab, all_at_once};
use crate::roles::rewrite;

const RECORD: &str = "refs/tabs/steps/step";
const ADR: &str = "[steps.adr]\nfiles = \"docs/adr/*.md\"\n";

fn pair(lab: &Lab) -> [Tab; 2] {
    ["a", "b"].map(|id| lab.enter(id))
}

#[track_caller]
fn next(place: &Place) -> String {
    place.tabs(&["step", "next"]).ok().out
}

fn commit(place: &Place, message: &str, flags: &[&str]) -> Ran {
    place.write(&format!("{}.txt", place.head()), message);
    place.git(&["add", "-A"]);
    place.try_git(&[&["commit", "-qm", message], flags].concat())
}

/// Rewords the last commit in an interactive rebase.
fn reword(place: &Place, subject: &str) -> Ran {
    let rebase = place.cmd("git", &["rebase", "-i", "HEAD~"]).env("GIT_EDITOR", format!("echo '{subject}' >"));
    rebase.env("GIT_SEQUENCE_EDITOR", "sed -i.bak s/^pick/reword/").run()
}

#[test]
fn numbers_are_drawn_claimed_released_and_listed_per_sequence() {
    let lab: Lab = Lab::new();
    let [a, b] = pair(&lab);
    assert_eq!(a.tabs(&["step", "next", "--count", "2"]).ok().out, "1\n2");
    assert_eq!(b.json(&["step", "next", "--seq", "adr"])["numbers"], json!([1]));
    b.tabs(&["step", "claim", "2"]).exit(3).says("held by tab a").says("next free number is 3");
    b.tabs(&["step", "release", "2"]).exit(3);
    a.tabs(&["step", "release", "2"]).ok();
    assert_eq!(next(&lab), "3", "a released number is not drawn again");
    b.tabs(&["step", "claim", "2"]).ok();
    let held = |number: u64, tab: &str| json!({ "sequence": "step", "number": number, "tab": tab });
    assert_eq!(lab.json(&["step", "list", "--seq", "step"])["steps"], json!([held(1, "a"), held(2, "b")]));
    assert!(a.sidecar.read("step-claims.json").contains("[[1,1]]"));
}

#[test]
fn the_hook_reads_every_spelling_and_ignores_mentions() {
    let lab: Lab = Lab::new();
    let [a, b] = pair(&lab);
    a.tabs(&["step", "next", "--count", "1700"]).ok();
    for (subject, number) in [
        ("STEP 1670 — title", 1670),
        ("feat: STEP 30 — title", 30),
        ("fix(core)!: Step 4 title", 4),
        ("[wip] step 7: title", 7),
        ("feat: Step2 title", 2),
        ("ＳＴＥＰ　３１ title", 31),
        ("STEP 0042", 42),
        ("feat: STEP 12-B", 12),
        ("STEP 13-C/D", 13),
        ("STEP 23 A/B/C", 23),
        ("\u{feff}STEP 9 日本語\r\n\r\nbody\r\n", 9),
    ] {
        commit(&b, subject, &[]).fails().says(&format!("step {number} is held by tab a")).says("is 1701");
    }
    for subject in ["fix typo left by STEP 12", "Revert \"STEP 12 t\"", "fixup! STEP 12", "stepper 3", "t\n\nSTEP 12"] {
        commit(&b, subject, &[]).ok();
    }
}

#[test]
fn a_range_or_list_is_claimed_whole_or_not_at_all() {
    let lab: Lab = Lab::new();
    let [a, b] = pair(&lab);
    commit(&a, "STEP 15-17 title", &[]).ok();
    commit(&a, "feat: Step3+4 title", &[]).ok();
    commit(&b, "STEP 14-15", &[]).fails().says("step 15 is held");
    let steps = |index: usize| lab.json(&["status"])["tabs"][index]["steps"].clone();
    assert_eq!([steps(0), steps(1)], [json!([3, 4, 15, 16, 17]), json!([])]);
}

#[test]
fn the_pattern_can_be_configured() {
    let lab: Lab = Lab::new();
    lab.commit(".tabs.toml", "[steps.step]\npattern = '^TASK-(\\d+)'\n", "TASK-7 configure");
    let [a, b] = pair(&lab);
    assert_eq!(next(&a), "8");
    commit(&b, "task-8 mine", &[]).fails().says("held by tab a");
    commit(&b, "STEP 8 means nothing here", &[]).ok();
}

#[test]
fn of_simultaneous_commits_of_one_number_one_wins() {
    let lab: Lab = Lab::new();
    let tabs: Vec<Tab> = all_at_once(0..6, |index| lab.enter(&format!("t{index}")));
    let commits: Vec<Ran> = all_at_once(&tabs, |tab| tab.try_git(&["commit", "--allow-empty", "-m", "STEP 1"]));
    assert_eq!(commits.iter().filter(|ran| ran.err.contains("step 1 is held by")).count(), 5);
    assert_eq!(lab.git(&["log", "--branches", "--format=%s", "--grep=STEP"]), "STEP 1");
}

#[test]
fn a_persons_commit_keeps_its_number_between_the_hook_and_history() {
    let lab: Lab = Lab::new();
    // This runs after the check that tabs puts first.
    let rival: &str = "env -i PATH=\"$PATH\" tabs --tab a step claim 1 2>../rival";
    lab.write_executable(".git/hooks/commit-msg", &format!("#!/bin/sh\n! {rival}\n"));
    let _a: Tab = lab.enter("a");
    commit(&lab, "STEP 1", &[]).ok();
    assert!(lab.read("../rival").contains("being committed right now"));
}

#[test]
fn the_holder_may_commit_again_amend_rebase_and_reword() {
    let lab: Lab = Lab::new();
    let [a, b] = pair(&lab);
    commit(&a, "STEP 1-A", &[]).ok();
    commit(&a, "STEP 1-B", &[]).ok();
    commit(&a, "STEP 1-B amended", &["--amend"]).ok();
    b.commit("other.txt", "other\n", "STEP 2");
    b.tabs(&["promote"]).ok();
    a.git(&["rebase", "main"]);
    reword(&a, "STEP 1-B reworded").ok();
    reword(&a, "STEP 2 stolen").fails().says("held by tab b");
    a.git(&["rebase", "--abort"]);
    a.tabs(&["promote"]).ok();
    commit(&a, "STEP 1-C after landing", &[]).ok();
}

#[test]
fn a_person_may_amend_and_reword_but_not_repeat_a_number() {
    let lab: Lab = Lab::new();
    lab.tabs(&["init"]).ok();
    commit(&lab, "STEP 1 first", &[]).ok();
    commit(&lab, "STEP 1 amended", &["--amend"]).ok();
    reword(&lab, "STEP 1 reworded").ok();
    commit(&lab, "STEP 1 again", &[]).fails().says("already in history").says("next free number is 2");
}

#[test]
fn a_landed_number_must_be_reopened_even_for_an_amend() {
    let lab: Lab = Lab::new();
    commit(&lab, "STEP 5 landed", &[]).ok();
    let a: Tab = lab.enter("a");
    commit(&a, "STEP 5 again", &[]).fails().says("tabs step claim 5 --reopen");
    commit(&a, "STEP 5 again", &["--amend"]).fails().says("already in history");
    a.tabs(&["step", "claim", "5"]).exit(3);
    a.tabs(&["step", "claim", "5", "--reopen"]).ok();
    commit(&a, "STEP 5 follow-up", &[]).ok();
    a.tabs(&["promote"]).ok();
}

#[test]
fn a_number_far_past_the_next_is_refused_as_a_typo() {
    let lab: Lab = Lab::new();
    commit(&lab, "STEP 166", &[]).ok();
    let a: Tab = lab.enter("a");
    commit(&a, "STEP 1677", &[]).fails().says("probably a typo");
    a.tabs(&["step", "claim", "1677", "--reopen"]).exit(3).says("probably a typo");
    commit(&a, "STEP 1677", &["--no-verify"]).ok();
    a.tabs(&["promote"]).exit(3).says("probably a typo");
    commit(&a, "STEP 167", &["--amend"]).ok();
    assert_eq!(next(&a), "168", "the amended typo has not moved the sequence");
    a.tabs(&["step", "claim", "5000", "--far"]).ok();
    assert_eq!(next(&a), "5001");
}

#[test]
fn promote_refuses_a_duplicate_that_skipped_the_hook() {
    let lab: Lab = Lab::new();
    let [a, b] = pair(&lab);
    a.write("a.txt", "a");
    commit(&a, "STEP 1 by a", &["--no-verify"]).ok();
    b.git(&["commit", "--allow-empty", "--no-verify", "-m", "STEP 1 by b"]);
    commit(&b, "More", &[]).ok();
    a.tabs(&["promote"]).ok();
    let landed: String = lab.head();
    b.tabs(&["promote"]).exit(3).says("held by tab a");
    a.tabs(&["leave"]).ok();
    b.tabs(&["promote"]).exit(3).says("already in history");
    assert_eq!(lab.head(), landed);
}

#[test]
fn a_dead_tab_keeps_its_steps() {
    let lab: Lab = Lab::new();
    let [a, b] = pair(&lab);
    next(&a);
    a.owner.kill();
    commit(&b, "STEP 1", &[]).fails().says("held by tab a");
}

#[test]
fn the_sequence_heals_from_side_and_remote_branches() {
    let lab: Lab = Lab::new();
    let a: Tab = lab.enter("a");
    for (name, number) in [("refs/heads/side", 20), ("refs/remotes/origin/topic", 30)] {
        let id: String = lab.git(&["commit-tree", "HEAD^{tree}", "-p", "HEAD", "-m", &format!("STEP {number}")]);
        lab.git(&["update-ref", name, &id]);
        assert_eq!(next(&a), (number + 1).to_string());
    }
}

#[test]
fn a_counter_file_raises_the_sequence_and_never_lowers_it() {
    let lab: Lab = Lab::new();
    lab.write(".tabs.toml", "\u{feff}[steps.step]\r\ncounter_file = \"番号 表.json\"\r\n");
    lab.write("番号 表.json", "\u{feff}{\r\n  \"next\": 1662\r\n}\r\n");
    assert_eq!(next(&lab), "1662");
    lab.write("番号 表.json", "{\"next\": 1630}");
    assert_eq!(next(&lab), "1663");
    lab.write("番号 表.json", "<<<<<<< HEAD");
    lab.tabs(&["step", "next"]).exit(1).says("番号 表.json");
}

#[test]
fn a_lost_or_rolled_back_record_heals_from_the_sidecars() {
    let lab: Lab = Lab::new();
    let [a, b] = pair(&lab);
    next(&a);
    let early: String = lab.git(&["rev-parse", RECORD]);
    next(&a);
    lab.git(&["update-ref", "-d", RECORD]);
    commit(&b, "STEP 2", &[]).fails().says("held by tab a");
    assert_eq!(next(&b), "3");
    lab.git(&["update-ref", RECORD, &early]);
    commit(&a, "STEP 3", &[]).fails().says("held by tab b");
    assert_eq!(next(&a), "4");
    commit(&b, "STEP 2", &[]).fails().says("held by tab a");
}

#[test]
fn a_file_on_a_side_branch_counts_and_its_duplicate_is_refused_at_promote() {
    let lab: Lab = Lab::new();
    lab.commit(".tabs.toml", ADR, "Configure");
    lab.git(&["worktree", "add", "-b", "side", "../side"]);
    lab.at("../side").commit("docs/adr/0007-x.md", "x\n", "Decide x");
    let [a, b] = pair(&lab);
    assert_eq!(a.tabs(&["step", "next", "--seq", "adr"]).ok().out, "8");
    b.tabs(&["step", "claim", "7", "--seq", "adr"]).exit(3).says("0007-x.md");
    b.commit("docs/adr/0007-y.md", "y\n", "Decide y");
    b.tabs(&["promote"]).exit(3).says("0007-x.md");
    a.commit("docs/adr/0008-z.md", "z\n", "Decide z");
    a.tabs(&["promote"]).ok();
    b.write("docs/adr/0012-uncommitted.md", "");
    assert_eq!(a.tabs(&["step", "next", "--seq", "adr"]).ok().out, "13");
}

#[test]
fn a_draw_decides_again_when_the_record_changes_underneath() {
    let lab: Lab = Lab::new();
    next(&lab);
    let paused: Running = lab.cmd(TABS, &["step", "next"]).pause_at("store.decided", &lab.home.join("gate"));
    rewrite(&lab, RECORD, |steps| steps["high_water"] = 50.into());
    assert_eq!(paused.finish().ok().out, "51");
}

#[test]
fn a_draw_killed_before_its_swap_holds_up_nobody_and_records_survive_gc() {
    let lab: Lab = Lab::new();
    next(&lab);
    lab.cmd(TABS, &["step", "next"]).kill_at("store.decided");
    lab.git(&["gc", "-q", "--prune=now"]);
    assert_eq!(next(&lab), "2");
    lab.assert_sound();
}

#[test]
fn the_highest_number_of_the_first_scan_counts_only_while_its_commit_does() {
    for (change, expected) in [("git commit -q --allow-empty -m Later", "78"), ("git commit -q --amend -m Fixed", "8")]
    {
        let lab: Lab = Lab::new();
        commit(&lab, "STEP 7", &[]).ok();
        lab.commit("typo", "typo", "STEP 77");
        lab.tabs(&["init"]).ok();
        lab.sh(change).ok();
        assert_eq!(next(&lab), expected, "{change}");
    }
}

#[test]
fn a_tag_among_the_remote_tracking_refs_stops_no_claim() {
    let lab: Lab = Lab::new();
    commit(&lab, "STEP 7", &[]).ok();
    lab.sh("git tag -m One v1 && git update-ref refs/remotes/origin/tags/v1 refs/tags/v1").ok();
    assert_eq!(next(&lab), "8");
}
