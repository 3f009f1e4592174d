//! The main job under contention: enter, claim, commit, promote.

use std::collections::BTreeSet;
use std::io::Write;

use crate::lab::{Lab, Ran, Tab, all_at_once};

/// Each tab does `rounds` of the whole flow, all tabs at once.
fn assert_flow(lab: &Lab, count: usize, rounds: usize) {
    let tabs: Vec<Tab> = all_at_once(0..count, |index| lab.enter(&format!("t{index}")));
    for round in 0..rounds {
        all_at_once(&tabs, |tab| {
            let number: String = tab.tabs(&["step", "next"]).ok().out;
            tab.commit(&format!("work/{}-{round}.txt", tab.id), &number, &format!("STEP {number} by {}", tab.id));
        });
        all_at_once(&tabs, |tab| tab.tabs(&["promote"]).ok());
    }
    let log: String = lab.git(&["log", "--format=%s", "--grep=^STEP"]);
    let numbers: BTreeSet<&str> = log.lines().map(|subject| subject.split(' ').nth(1).unwrap()).collect();
    assert_eq!((log.lines().count(), numbers.len()), (count * rounds, count * rounds));
    assert_eq!(std::fs::read_dir(lab.path("work")).unwrap().count(), count * rounds);
    lab.assert_sound();

    let taken: &str = log.lines().find(|subject| subject.ends_with("by t0")).unwrap();
    tabs[1].try_git(&["commit", "--allow-empty", "-m", taken]).fails().says("held by tab t0");
    tabs[0].tabs(&["role", "claim", "lead"]).ok();
    tabs[1].tabs(&["role", "claim", "lead"]).exit(3);
    all_at_once(&tabs, |tab| tab.tabs(&["leave"]).ok());
    assert_eq!(lab.git(&["for-each-ref", "--format=%(refname)", "refs/heads", "refs/tabs/tabs"]), "refs/heads/main");
    assert_eq!(lab.git(&["worktree", "list"]).lines().count(), 1);
    lab.assert_sound();
}

#[test]
fn sixteen_simultaneous_promotes_all_land() {
    assert_flow(&Lab::new(), 16, 2);
}

#[test]
fn the_flow_works_with_sha256() {
    assert_flow(&Lab::with("repo", &["--object-format=sha256"]), 6, 2);
}

#[test]
fn the_flow_works_with_reftable() {
    let version: String = Lab::new().git(&["version"]);
    let minor: u32 = version.split('.').nth(1).unwrap().parse().unwrap();
    if minor < 45 {
        // Written past the test harness's capture, so that nobody misses it.
        writeln!(std::io::stderr(), "NOTE: {version} has no reftable; testing ref updates through git only").unwrap();
        assert!(std::env::var_os("TABS_TEST_REFTABLE").is_none(), "this run must cover reftable");
        let lab: Lab = Lab::new();
        lab.git(&["config", "core.fsync", "reference"]);
        return assert_flow(&lab, 6, 2);
    }
    let lab = Lab::with("repo", &["--ref-format=reftable"]);
    assert_flow(&lab, 6, 2);
    assert!(lab.read(".git/config").contains("lockTimeout"));
    lab.tabs(&["uninstall"]).ok();
    assert!(!lab.read(".git/config").contains("[reftable]"));
    assert_flow(&Lab::with("repo", &["--ref-format=reftable", "--object-format=sha256"]), 3, 1);
}

#[test]
fn the_flow_works_in_a_path_with_spaces_quotes_and_japanese() {
    assert_flow(&Lab::with("my 'プロジェクト' $HOME/作業 場", &[]), 3, 1);
}

#[test]
fn thirty_simultaneous_enters_succeed_while_config_is_locked() {
    let lab: Lab = Lab::new();
    lab.write(".git/config.lock", "");
    let tabs: Vec<Tab> = all_at_once(0..30, |index| lab.enter(&format!("t{index}")));
    for tab in &tabs {
        assert_eq!((tab.read("src/b.txt").as_str(), tab.git(&["status", "--porcelain"]).as_str()), ("b\n", ""));
    }
    let ports: BTreeSet<u64> = tabs.iter().map(|tab| tab.json(&["whoami"])["port"].as_u64().unwrap() / 10).collect();
    assert_eq!(ports.len(), 30);
}

#[test]
fn sixty_four_racers_draw_distinct_steps_and_one_wins_a_role() {
    let lab: Lab = Lab::new();
    let tabs: Vec<Tab> = all_at_once(0..64, |index| lab.enter_with(&format!("t{index}"), &["--sidecar-only"]));
    let numbers: Vec<u64> = all_at_once(&tabs, |tab| tab.tabs(&["step", "next"]).ok().out.parse().unwrap());
    assert_eq!(BTreeSet::from_iter(numbers), (1..=64).collect());

    let claims: Vec<Ran> = all_at_once(&tabs, |tab| tab.tabs(&["role", "claim", "lead", "--json"]));
    let with_code = |code: i32| claims.iter().filter(|ran| ran.code == Some(code)).count();
    assert_eq!((with_code(0), with_code(3)), (1, 63));
    assert_eq!(claims.iter().map(|ran| ran.json()["holder"].to_string()).collect::<BTreeSet<String>>().len(), 1);
}

#[test]
fn the_demo_runs_outside_any_repository() {
    let lab: Lab = Lab::new();
    let ran: Ran = lab.at("..").tabs(&["demo"]).ok();
    assert!(ran.out.contains("STEP 44") && ran.out.contains("is held by tab amber"), "{}", ran.out);
}
