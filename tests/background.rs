//! What goes wrong in a background job can be seen.

use serde_json::{Value, json};

use crate::lab::{Lab, TABS, wait_until};

#[test]
fn a_failure_in_the_background_is_logged_privately_and_shown_by_doctor() {
    let lab = Lab::new();
    let log = ".git/tabs/background.jsonl";
    let amber = lab.enter("amber");
    assert!(!lab.has(log) && !lab.tabs(&["doctor"]).ok().out.contains("background"));

    lab.git(&["remote", "add", "origin", "../missing.git"]);
    lab.commit(".tabs.toml", "[remote]\nname = 'origin'\n", "Share claims");
    let start = json!({ "hook_event_name": "SessionStart", "cwd": amber.dir });
    amber.cmd(TABS, &["hook", "claude"]).stdin(start.to_string()).run().ok();
    wait_until("the announcer's failure", || lab.has(log) && lab.read(log).ends_with('\n'));
    lab.wait_for_spares();

    let problem: Value = serde_json::from_str(lab.read(log).lines().next().unwrap()).unwrap();
    assert_eq!(problem["job"], "announce");
    assert!(problem["message"].as_str().unwrap().contains("origin"), "{problem}");
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&lab.path(log).metadata().unwrap()) & 0o077, 0);
    assert!(lab.tabs(&["doctor"]).ok().out.contains("ok   background: 1 problem in the last day"));
}
