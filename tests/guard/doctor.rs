use serde_json::Value;

use super::{assert_stopped, busy};
use crate::lab::{Lab, TABS};

#[track_caller]
fn failing(lab: &Lab) -> Vec<String> {
    let checks: Value = lab.tabs(&["doctor", "--json"]).exit(1).says("tabs doctor --fix").json()["checks"].clone();
    checks
        .as_array()
        .unwrap()
        .iter()
        .filter(|check| check["ok"] == false)
        .map(|check| check["name"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn doctor_names_each_layer_that_does_not_fire_and_repairs_it() {
    let (lab, amber) = busy("my repo");
    let _daemons = super::Daemons(vec![&lab, &amber]);
    lab.tabs(&["doctor"]).ok();
    for (damage, expected) in [
        ("git config --unset core.fsmonitor", &["tripwire"][..]),
        ("git config core.fsmonitor true", &["tripwire"]),
        ("rm .git/hooks/commit-msg", &["commit-msg"]),
        ("printf '#!/bin/sh\\nexit 1\\n' > .git/hooks/pre-commit", &["pre-commit"]),
        (
            "git config core.hooksPath .other",
            &["hooks-path", "pre-commit", "commit-msg", "pre-push", "reference-transaction"],
        ),
        ("git config core.hooksPath .third", &["hooks-path"]),
    ] {
        lab.sh(damage).ok();
        assert_eq!(failing(&lab), expected, "{damage}");
        if damage.contains("fsmonitor") || damage.contains(".other") {
            lab.tabs(&["step", "next"]).ok().says("THE GUARD IS OFF");
        }
        if expected != ["hooks-path"] {
            lab.tabs(&["status"]).ok().says("THE GUARD IS OFF").says("tabs doctor --fix");
        }
        lab.tabs(&["doctor", "--fix"]).ok();
        assert_eq!(lab.tabs(&["status"]).ok().err, "");
    }
    assert_stopped(&lab, &lab, || lab.try_git(&["reset", "--hard"]));
    assert_eq!(lab.git(&["worktree", "list"]).lines().count(), 2);
}

#[test]
fn doctor_rebuilds_torn_records_without_reissuing_anything() {
    let (lab, amber) = busy("repo");
    amber.tabs(&["step", "next", "--count", "3"]).ok();
    amber.tabs(&["role", "claim", "lead"]).ok();
    amber.write("work", "work\n");
    lab.write(".git/refs/tabs/steps/step", "");
    lab.write(".git/refs/tabs/roles/lead", format!("{}\n", "1".repeat(40)));
    lab.sh("git update-ref refs/tabs/tabs/amber $(echo '{\"version\": 1' | git hash-object -w --stdin)").ok();
    assert_eq!(failing(&lab), ["records"]);
    lab.tabs(&["doctor", "--fix"]).ok();
    assert_eq!(amber.tabs(&["step", "next"]).ok().out, "4");
    assert!(amber.json(&["role", "claim", "lead", "--ttl", "1m"])["token"].as_u64().unwrap() > 1);
    let row: Value = lab.json(&["status"])["tabs"][0].clone();
    assert_eq!(
        (&row["liveness"], &row["dirty"], &row["steps"]),
        (&"unknown".into(), &1.into(), &serde_json::json!([1, 2, 3, 4]))
    );
}

#[test]
fn git_stays_usable_when_the_binary_is_gone_or_crashes() {
    let lab: Lab = Lab::new();
    lab.cmd("cp", &[TABS, "../tabs"]).run().ok();
    lab.sh("../tabs init").ok();
    let crashing =
        lab.cmd("git", &["commit", "--allow-empty", "-m", "STEP 1"]).env("TABS_FAILPOINT", "hook.started=kill");
    crashing.run().ok().says("tabs doctor --fix");
    lab.sh("rm ../tabs && echo edit > README.md && git commit -am 'STEP 2'")
        .ok()
        .says("is gone")
        .says("tabs doctor --fix");
    lab.tabs(&["doctor", "--fix"]).ok();
    lab.try_git(&["commit", "--allow-empty", "-m", "STEP 2"]).fails().says("already in history");
}

#[test]
fn a_block_that_a_hook_manager_wrote_over_is_back_before_the_next_commit() {
    let (lab, amber) = busy("repo");
    amber.tabs(&["step", "next"]).ok();
    lab.write_executable(".git/hooks/commit-msg", "#!/bin/sh\nexit 0\n");
    lab.try_git(&["commit", "-m", "STEP 1"]).fails().says("held by tab amber");
}

#[test]
fn a_worktrees_own_config_is_noticed_and_repaired_and_its_hooks_still_run() {
    let (lab, amber) = busy("repo");
    let held: String = format!("STEP {}", lab.enter("birch").tabs(&["step", "next"]).ok().out);
    lab.write_executable("../own/commit-msg", "#!/bin/sh\ntouch ~/own-hook-ran\n");
    lab.git(&["config", "extensions.worktreeConfig", "true"]);
    for setting in ["core.fsmonitor false", "core.hooksPath ~/own"] {
        amber.sh(&format!("git config --worktree {setting}")).ok();
        lab.tabs(&["status"]).ok().says("THE GUARD IS OFF").says(amber.dir.to_str().unwrap());
        amber.tabs(&["whoami"]).ok().says("THE GUARD IS OFF");
        assert_eq!(failing(&lab), ["worktree-config"]);
        amber.tabs(&["doctor", "--fix"]).ok();
    }
    assert_eq!(amber.tabs(&["whoami", "-q"]).ok().err, "");
    amber.try_git(&["commit", "--allow-empty", "-m", &held]).fails().says("held by tab birch");
    lab.git(&["commit", "-m", "Plain"]);
    assert!(!lab.has("../own-hook-ran"));
    amber.git(&["commit", "--allow-empty", "-m", "Plain"]);
    assert!(lab.has("../own-hook-ran"));
    amber.sh("echo edit > README.md && git reset -q --hard && tabs snapshot restore && grep edit README.md").ok();
    lab.tabs(&["uninstall"]).ok();
    assert!(!lab.read(".git/worktrees/amber/config.worktree").contains("include"));
}

#[test]
fn doctor_replaces_a_binary_that_is_there_but_does_not_guard() {
    let lab: Lab = Lab::new();
    lab.sh(&format!("cp '{TABS}' ~ && ~/tabs init && rm ~/tabs")).ok();
    lab.write_executable("../tabs", "#!/bin/sh\nexit 0\n");
    assert!(failing(&lab).contains(&"pre-push".to_owned()));
    lab.tabs(&["doctor", "--fix"]).ok();
}

#[test]
fn agents_can_be_set_up_again_and_taken_out_after_their_record_is_lost() {
    let lab: Lab = Lab::new();
    lab.write(".claude/settings.local.json", "{\"model\": \"mine\"}");
    lab.tabs(&["init", "--agent", "claude"]).ok();
    lab.write(".git/tabs/agents.json", "{");
    lab.tabs(&["doctor", "--fix"]).ok().says("`tabs init --agent");
    lab.tabs(&["init", "--agent", "claude"]).ok();
    assert!(lab.tabs(&["doctor"]).ok().out.contains("claude: configured"));
    lab.tabs(&["uninstall"]).ok();
    assert_eq!(lab.read(".claude/settings.local.json"), "{\n  \"model\": \"mine\"\n}\n");
}
