//! One server runs many calls, some at once, and outlives the folders that they delete.

use std::process::Command;

use serde_json::json;

use super::Client;
use crate::lab::{Lab, wait_until};

#[test]
fn the_server_goes_on_after_the_folder_that_it_started_in_is_removed() {
    let lab = Lab::new();
    let (amber, birch) = (lab.enter("amber"), lab.enter("birch"));
    let (mut leaving, mut left_alone) = (Client::start(&lab.at(&amber.dir)), Client::start(&lab.at(&birch.dir)));
    assert_eq!(leaving.ok("leave", json!({}))["id"], "amber");
    lab.tabs(&["--tab", "birch", "leave"]).ok();
    assert!(!amber.dir.exists() && !birch.dir.exists());
    assert_eq!(left_alone.ok("status", json!({}))["tabs"], json!([]));

    let worktree = leaving.ok("enter", json!({}))["worktree"].clone();
    lab.at(worktree.as_str().unwrap()).commit("new", "new\n", "New");
    assert_eq!(leaving.ok("promote", json!({}))["paths"], json!(["new"]));
}

#[test]
fn a_job_gets_neither_the_input_nor_the_output_of_the_server() {
    let lab = Lab::new();
    let amber = lab.enter("amber");
    let mut client = Client::start(&amber);
    // With the server's stdin, `cat` would not end before the time-out.
    let script = "cat; echo out; echo err >&2; pwd";
    let ran = client.ok("run", json!({ "timeout": "30s", "command": ["sh", "-c", script] }));
    assert_eq!(
        (&ran["reason"], &ran["output"]),
        (&json!("ok"), &json!(format!("out\nerr\n{}\n", amber.dir.display())))
    );

    let long = client.ok("run", json!({ "command": ["seq", "100000"] }));
    let output = long["output"].as_str().unwrap();
    assert!(output.len() == 32 << 10 && output.ends_with("\n100000\n"));
    assert!(long["warnings"][0].as_str().unwrap().contains("last 32 KiB"));
    assert_eq!(client.ok("run", json!({ "command": ["no-such-program"] }))["exit_code"], 127);

    lab.write(".tabs.toml", "[[check]]\nname = \"noisy\"\nrun = \"cat; echo noise\"\ntimeout = \"30s\"\n");
    lab.sh("git add .tabs.toml && tabs guard allow --reason test -- git commit -qm Check && tabs trust").ok();
    lab.write_executable(".git/hooks/post-merge", "#!/bin/sh\ncat; echo noise; touch \"$HOME/merged\"\n");
    amber.commit("new", "new\n", "New");
    assert_eq!(client.ok("promote", json!({}))["checks"][0]["name"], "noisy");
    assert!(lab.home.join("merged").exists());
}

#[test]
fn calls_that_overlap_keep_their_warnings_apart() {
    let lab = Lab::new();
    let (amber, _birch) = (lab.enter("amber"), lab.enter("birch"));
    let mut client = Client::start(&lab);
    let script = "touch started; until test -e go; do sleep 0.02; done";
    let slow = client
        .begin("run", json!({ "tab": "amber", "name": "slow", "result": "none", "command": ["sh", "-c", script] }));
    wait_until("the slow job", || amber.has("started"));
    let quick = client.ok("run", json!({ "tab": "birch", "name": "quick", "result": "none", "command": ["true"] }));
    assert_eq!(client.ok("ps", json!({ "tab": "amber" }))["warnings"], json!([]));
    amber.write("go", "");
    for (name, result) in [("quick", quick), ("slow", client.result(slow))] {
        let warnings = result["warnings"].as_array().unwrap();
        assert!(warnings.len() == 1 && warnings[0].as_str().unwrap().starts_with(name), "{result}");
    }
}

#[test]
fn a_signal_cancels_a_promote_and_spares_the_service_that_an_earlier_call_started() {
    let lab = Lab::new();
    lab.commit(".tabs.toml", "[[check]]\nname = \"slow\"\nrun = 'touch \"$HOME/checking\"; sleep 60'\n", "Check");
    lab.tabs(&["init"]).ok();
    let (amber, before) = (lab.enter("amber"), lab.head());
    amber.commit("new", "new\n", "New");
    let mut client = Client::start(&amber);
    client.ok("service_attach", json!({ "name": "db", "command": ["sleep", "60"] }));
    client.begin("promote", json!({}));
    wait_until("the check", || lab.home.join("checking").exists());
    assert!(Command::new("kill").arg(client.server.id().to_string()).status().unwrap().success());
    assert_eq!(client.server.wait().unwrap().code(), None);
    assert_eq!(lab.head(), before);
    lab.assert_no_locks();
    assert_eq!(amber.json(&["ps"])["processes"][0]["state"], "running");
    amber.tabs(&["stop", "db"]).ok();
}

#[test]
fn a_client_with_no_worktree_cannot_rewrite_the_shared_tree() {
    let lab = Lab::new();
    lab.write("README.md", "saved\n");
    lab.tabs(&["snapshot", "save"]).ok();
    lab.write("README.md", "a person's edit\n");
    let mut client = Client::start(&lab);
    for kind in ["no_tab", "refused"] {
        for tool in ["park", "unpark", "snapshot_restore"] {
            assert_eq!(client.call(tool, json!({}))["error"]["kind"], kind, "{tool}");
        }
        client.ok("enter", json!({ "sidecar_only": true }));
    }
    assert_eq!(lab.read("README.md"), "a person's edit\n");
}

#[test]
fn bad_arguments_are_named_and_change_nothing() {
    let lab = Lab::new();
    let mut client = Client::start(&lab);
    for (tool, arguments, named) in [
        ("init", json!({}), "no tool init"),
        ("guard_allow", json!({ "reason": "why", "command": ["true"] }), "no tool guard_allow"),
        ("enter", json!({ "command": ["true"] }), "no parameter \"command\""),
        ("enter", json!({ "tab": "../x" }), "tab: "),
        ("step_next", json!({ "count": "two" }), "count: "),
        ("step_claim", json!({ "number": 0 }), "number: "),
        ("role_claim", json!({}), "`name`"),
        ("role_claim", json!({ "name": "lead", "ttl": "0s" }), "ttl: it must be longer than zero"),
        ("say", json!({ "text": " " }), "text: it is empty"),
        ("run", json!({ "command": [] }), "no command"),
        ("service_attach", json!({ "name": "db", "command": [] }), "no command"),
    ] {
        let failure = client.call(tool, arguments);
        assert_eq!((&failure["error"]["kind"], &failure["warnings"]), (&json!("usage"), &json!([])), "{failure}");
        assert!(failure["error"]["message"].as_str().unwrap().contains(named), "{failure}");
    }
    assert_eq!(lab.json(&["status"])["tabs"], json!([]));
}
