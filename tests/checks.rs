//! Checks, their reports, trust, and generated files.

use serde_json::{Value, json};

use crate::lab::{Lab, Ran, Running, TABS, Tab, wait_until};

/// Each run of a check that starts with this adds a line to `~/runs`.
const COUNT: &str = "echo run >> ~/runs";

fn check(name: &str, run: &str, more: &str) -> String {
    format!("[[check]]\nname = \"{name}\"\nrun = '''{run}'''\n{more}\n")
}

fn trusting(config: &str) -> Lab {
    let lab: Lab = Lab::new();
    lab.write("../runs", "");
    lab.commit(".tabs.toml", config, "Configure");
    lab.tabs(&["init"]).ok();
    lab
}

fn runs(lab: &Lab) -> usize {
    lab.read("../runs").lines().count()
}

fn with_commit(lab: &Lab, id: &str) -> Tab {
    let tab: Tab = lab.enter(id);
    tab.commit(id, id, id);
    tab
}

/// Promotes in this order, with the first held at the head of the queue until all are in line.
fn promote_in_line(lab: &Lab, tabs: &[Tab]) -> Vec<Ran> {
    let promote = |(index, tab): (usize, &Tab)| {
        let point: &str = if index == 0 { "promote.queued" } else { "queue.waiting" };
        tab.cmd(TABS, &["promote", "--json"]).pause_at(point, &lab.home.join(format!("gate-{index}")))
    };
    tabs.iter().enumerate().map(promote).collect::<Vec<Running>>().into_iter().map(Running::finish).collect()
}

#[test]
fn two_branches_that_pass_alone_and_fail_together_land_only_the_first() {
    let lab: Lab = trusting(&check("one", "! { [ -e a ] && [ -e b ]; } || { echo both here; exit 1; }", ""));
    let (a, b): (Tab, Tab) = (with_commit(&lab, "a"), with_commit(&lab, "b"));
    assert_eq!(b.json(&["check"])["verdict"], "passed");
    assert_eq!(a.json(&["promote"])["checks"][0]["reason"], "ok");
    let tip: String = lab.head();
    let report: Value = b.tabs(&["promote", "--json"]).exit(7).says("both here").json();
    assert_eq!(
        (&report["verdict"], &report["checks"][0]["name"], &report["error"]["kind"]),
        (&json!("failed"), &json!("one"), &json!("check"))
    );
    b.tabs(&["check"]).exit(7);
    assert_eq!((lab.head(), b.read("b").as_str()), (tip, "b"));
    lab.assert_sound();
}

#[test]
fn a_check_sees_exactly_the_tree_that_lands_and_keeps_its_ignored_caches() {
    let spoil: String = check("spoil", "echo spoilt > README.md; touch litter; echo . >> cache", "");
    let look: String =
        check("look", "git status --porcelain > ~/status; git rev-parse HEAD^{tree} > ~/tree; cp cache ~/cache", "");
    let lab: Lab = trusting(&format!("[worktree]\nsetup = [\"{COUNT}\"]\n{spoil}{look}"));
    lab.commit(".gitignore", "cache\n", "Ignore");
    let (a, b): (Tab, Tab) = (with_commit(&lab, "a"), with_commit(&lab, "b"));
    b.write("uncommitted", "x");
    [a, b].iter().for_each(|tab| drop(tab.tabs(&["promote"]).ok()));
    assert_eq!(lab.read("../tree").trim(), lab.git(&["rev-parse", "HEAD^{tree}"]));
    assert_eq!(
        (lab.read("../status").as_str(), lab.read("../cache").as_str(), lab.read("README.md").as_str()),
        ("", ".\n.\n", "readme\n")
    );
    assert_eq!(runs(&lab), 3, "setup runs once in each tab and once in the private worktree");
}

#[test]
fn waiting_promotes_are_checked_once_as_a_batch() {
    let lab: Lab = trusting(&check("all", COUNT, ""));
    let tabs: Vec<Tab> = (0..5).map(|index| with_commit(&lab, &format!("t{index}"))).collect();
    let ran: Vec<Ran> = promote_in_line(&lab, &tabs).into_iter().map(Ran::ok).collect();
    assert!(
        ran.iter().all(|ran| ran.json()["verdict"] == "passed") && ran[4].err.contains("place 5 in the promote queue")
    );
    assert_eq!((runs(&lab), tabs.iter().filter(|tab| lab.has(&tab.id)).count()), (1, 5));
}

#[test]
fn in_a_batch_of_eight_with_one_bad_seven_land() {
    for bad in [0, 3, 7] {
        let lab: Lab = trusting(&check("good", &format!("[ ! -e t{bad} ]"), ""));
        let tabs: Vec<Tab> = (0..8).map(|index| with_commit(&lab, &format!("t{index}"))).collect();
        for (index, ran) in promote_in_line(&lab, &tabs).into_iter().enumerate() {
            ran.exit(if index == bad { 7 } else { 0 });
            assert_eq!(lab.has(&format!("t{index}")), index != bad);
        }
        lab.assert_sound();
    }
}

#[test]
fn a_dead_waiter_is_skipped() {
    let lab: Lab = trusting("");
    let [a, b, c] = ["a", "b", "c"].map(|id| with_commit(&lab, id));
    let first: Running = a.cmd(TABS, &["promote"]).pause_at("promote.queued", &lab.home.join("gate"));
    b.cmd(TABS, &["promote"]).kill_at("queue.waiting");
    let last: Running = c.cmd(TABS, &["promote"]).spawn();
    first.finish().ok();
    last.finish().ok();
    assert_eq!(["a", "b", "c"].map(|name| lab.has(name)), [true, false, true]);
}

#[test]
fn a_check_ends_with_its_killed_promote_and_nothing_lands() {
    let lab: Lab =
        trusting(&check("slow", "[ -e ~/pid ] || { echo $$ > ~/pid.new; mv ~/pid.new ~/pid; sleep 600; }", ""));
    let a: Tab = with_commit(&lab, "a");
    let promote: Running = a.cmd(TABS, &["promote"]).spawn();
    wait_until("the check", || lab.has("../pid"));
    drop(promote);
    wait_until("the check's end", || lab.sh("kill -0 $(cat ../pid)").code != Some(0));
    a.cmd(TABS, &["promote"]).kill_at("promote.checked");
    assert!(!lab.has("a"));
    assert_eq!(a.json(&["promote"])["checks"][0]["execution"], "reused");
    lab.assert_sound();
}

#[test]
fn an_identical_check_on_an_identical_tree_is_reused() {
    let lab: Lab = trusting(&check("count", COUNT, ""));
    let a: Tab = with_commit(&lab, "a");
    let first: Value = a.json(&["check"]);
    a.git(&["commit", "--amend", "-m", "The same tree"]);
    let second: Value = a.json(&["promote"]);
    assert_eq!(
        (&second["checks"][0]["execution"], &second["checks"][0]["source_run"], runs(&lab)),
        (&json!("reused"), &first["run"], 1)
    );
    a.tabs(&["check", "--rerun"]).ok();
    a.commit("a", "changed", "Another tree");
    a.tabs(&["check"]).ok();
    assert_eq!(runs(&lab), 3);
}

#[test]
fn commands_run_only_once_trusted_and_then_in_their_last_trusted_version() {
    let lab: Lab = Lab::new();
    lab.write("../runs", "");
    lab.commit(
        ".tabs.toml",
        &format!("[worktree]\nsetup = [\"touch ~/set-up\"]\n{}", check("count", COUNT, "")),
        "Configure",
    );
    let a: Tab = with_commit(&lab, "a");
    a.tabs(&["promote"]).exit(3).says("tabs trust");
    a.tabs(&["check"]).exit(3);
    assert_eq!((runs(&lab), lab.has("../set-up"), lab.has("a")), (0, false, false));
    lab.tabs(&["trust"]).ok();
    lab.write(".tabs.toml", check("count", "touch ~/changed", ""));
    a.tabs(&["promote"]).ok().says("tabs trust");
    assert_eq!((runs(&lab), lab.has("../changed")), (1, false));

    // Nor can a promote bring in its own commands, or take the check away.
    lab.write(".tabs.toml", "");
    a.commit("a", "again", "Again");
    a.tabs(&["promote"]).ok();
    assert_eq!(runs(&lab), 2);
}

fn slow(budget: &str) -> String {
    check("slow", &format!("{COUNT}; echo SECRET; sleep 600"), &format!("timeout = \"{budget}\""))
}

#[test]
fn a_time_out_says_which_run_of_which_check_had_which_budget() {
    let lab: Lab = trusting(
        &[check("docs", "false", "paths = [\"docs\"]"), slow("300ms"), check("fine", "true", ""), slow("300ms")]
            .concat(),
    );
    let a: Tab = with_commit(&lab, "a");
    let report: Value = a.tabs(&["promote", "--json"]).exit(7).json();
    let (timeouts, entries): (&Value, &Value) = (&report["timeouts"], &report["timeouts"]["entries"]);
    assert_eq!((&timeouts["total"], &timeouts["dropped"]), (&json!(2), &json!(0)));
    for (entry, index, execution) in [(&entries[0], 1, "ran"), (&entries[1], 3, "reused")] {
        let expected: Value = json!({
            "name": "slow", "index": index, "plan_digest": report["plan_digest"], "key": report["checks"][0]["key"], "budget_ms": 300,
            "budget_source": "config", "execution": execution, "source_run": report["run"], "verified": true,
        });
        assert_eq!(*entry, expected);
    }
    assert!(!timeouts.to_string().contains("SECRET") && !lab.has("a"));
    assert_eq!(lab.json(&["check", "--report"])["timeouts"], *timeouts);
}

#[test]
fn a_result_is_not_reused_under_another_budget_or_from_an_unverified_run() {
    let lab: Lab = trusting(&slow("300ms"));
    let a: Tab = with_commit(&lab, "a");
    let run = || a.tabs(&["check", "--json"]).exit(7).json();
    let (source, reused): (Value, Value) = (run(), run());
    assert_eq!((&reused["checks"][0]["source_run"], &reused["checks"][0]["verified"]), (&source["run"], &json!(true)));

    let path: String = format!(".git/tabs/checks/reports/{}.json", source["run"].as_str().unwrap());
    for (field, value, why) in [("verified", json!(false), "not verified"), ("budget_ms", json!(301), "another budget")]
    {
        let mut stored: Value = serde_json::from_str(&lab.read(&path)).unwrap();
        stored["checks"][0] = source["checks"][0].clone();
        stored["checks"][0][field] = value;
        lab.write(&path, stored.to_string());
        let shown: Value =
            lab.json(&["check", "--report", reused["run"].as_str().unwrap()])["timeouts"]["entries"][0].clone();
        assert!(
            shown["verified"] == "unknown" && shown["doubts"]["verified"].as_str().unwrap().contains(why),
            "{shown}"
        );
    }
    let again: Value = run()["checks"][0].clone();
    assert_eq!((&again["execution"], &again["earlier_result"]["state"]), (&json!("ran"), &json!("unknown")));

    lab.write(".tabs.toml", slow("150ms"));
    lab.tabs(&["trust"]).ok();
    let shorter: Value = run()["checks"][0].clone();
    assert_eq!(
        (&shorter["key"], &shorter["execution"], &shorter["budget_ms"]),
        (&again["key"], &json!("ran"), &json!(150))
    );
}

#[test]
fn no_malformed_stored_field_crashes_the_reader_or_blocks_a_promote() {
    let lab: Lab = trusting(&check("count", COUNT, ""));
    let a: Tab = with_commit(&lab, "a");
    let fields: [&str; 8] = [
        "",
        "/version",
        "/checks",
        "/checks/0",
        "/checks/0/reason",
        "/checks/0/key",
        "/checks/0/budget_ms",
        "/checks/0/verified",
    ];
    for (round, field) in fields.into_iter().enumerate() {
        let run: String = a.json(&["check", "--rerun"])["run"].as_str().unwrap().to_owned();
        let path: String = format!(".git/tabs/checks/reports/{run}.json");
        let mut stored: Value = serde_json::from_str(&lab.read(&path)).unwrap();
        *stored.pointer_mut(field).unwrap() = json!([["a list"]]);
        lab.write(&path, stored.to_string());
        assert!(lab.json(&["check", "--report", &run]).to_string().contains("\"unknown\""), "{field}");
        assert_eq!(
            (&a.json(&["check"])["checks"][0]["earlier_result"]["state"], runs(&lab)),
            (&json!("unknown"), round * 2 + 2),
            "{field}"
        );
    }
    a.tabs(&["promote"]).ok();
}

#[test]
fn a_report_of_many_failures_fits_in_64_kib_with_its_verdict() {
    let noisy =
        |index: usize| check(&format!("{index}{}", "名".repeat(100)), &format!("seq -f %0300g {index} 99; false"), "");
    let lab: Lab = trusting(&((0..12).map(noisy).collect::<String>() + &slow("100ms").repeat(150)));
    let ran: Ran = with_commit(&lab, "a").tabs(&["promote", "--json", "-q"]).exit(7);
    let report: Value = ran.json();
    assert!((48 << 10..=64 << 10).contains(&ran.out.len()), "{}", ran.out.len());
    assert_eq!((&report["verdict"], &report["timeouts"]["total"]), (&json!("failed"), &json!(150)));
    assert_eq!(report["checks"].as_array().unwrap().len(), 162);
}

#[test]
fn generated_files_are_made_again_from_the_merged_sources() {
    let lab: Lab =
        trusting("[[generated]]\npaths = [\"index.txt\"]\nrun = \"[ ! -e src/bad ] && ls src > index.txt\"\n");
    let [a, b, c] = ["a", "b", "c"].map(|id| lab.enter(id));
    for tab in [&a, &b] {
        tab.sh(&format!("touch src/new-{} && ls src > index.txt && git add -A && git commit -qm 'Add {0}'", tab.id))
            .ok();
    }
    a.tabs(&["promote"]).ok();
    b.tabs(&["promote"]).ok();
    c.sidecar.write("drafts/src/new-c", "");
    c.sidecar.tabs(&["promote", "-m", "Add c", "drafts/src/new-c"]).ok();
    assert_eq!(lab.read("index.txt"), "a.txt\nb.txt\nnew-a\nnew-b\nnew-c\n");
    assert_eq!(lab.git(&["log", "-3", "--format=%s"]), "Add c\nAdd b\nAdd a");
    assert_eq!(b.git(&["status", "--porcelain"]), "");
    a.commit("src/bad", "", "Break the generator");
    a.tabs(&["promote"]).exit(7).says("merged tree");
    assert!(!lab.has("src/bad"));
    lab.assert_sound();
}

#[test]
fn a_failed_setup_is_shown_and_tried_again() {
    let lab: Lab = trusting("[worktree]\nsetup = [\"cat ~/needed && echo $TABS_ID > ~/done\"]\n");
    let enter = || lab.tabs(&["enter", "a", "--no-pid"]).ok();
    enter().says("needed: No such file");
    lab.write("../needed", "");
    enter().says("setting up");
    assert!(!enter().err.contains("setting up") && lab.read("../done") == "a\n");
}

#[test]
fn a_conflict_in_a_file_that_the_generator_does_not_write_stays_a_conflict() {
    let lab: Lab = trusting("[[generated]]\npaths = [\"*.md\"]\nrun = \"ls src > index.md\"\n");
    let [a, b] = ["a", "b"].map(|id| lab.enter(id));
    [&a, &b].iter().for_each(|tab| tab.commit("README.md", &tab.id, "By hand"));
    a.tabs(&["promote"]).ok();
    b.tabs(&["promote"]).exit(6).says("README.md");
    assert_eq!(b.read("README.md"), "b");
}

#[test]
fn a_commit_hook_that_runs_the_checks_is_told_instead_of_left_waiting() {
    let lab: Lab = trusting(&check("fine", "true", ""));
    lab.write_executable(".git/hooks/post-commit", "#!/bin/sh\ntabs check\n");
    let a: Tab = lab.enter("a");
    a.write("new", "x");
    a.tabs(&["promote", "-m", "New", "new"]).ok().says("TABS_STAGE");
}

#[test]
fn a_path_reserved_while_the_checks_run_does_not_land() {
    let lab: Lab = trusting(&check("fine", "true", ""));
    let (a, b): (Tab, Tab) = (with_commit(&lab, "a"), lab.enter("b"));
    let promote: Running = a.cmd(TABS, &["promote"]).pause_at("promote.checked", &lab.home.join("gate"));
    b.tabs(&["reserve", "a"]).ok();
    promote.finish().exit(3).says("reserved by tab b");
}
