//! OpenCode's plugin, Copilot CLI's payloads, and sessions that share the process in a terminal.

use serde_json::{Value, json};

use super::stand_in::{StandIn, column, tab_in};
use super::{hook, silent};
use crate::lab::{Lab, Place, Ran, TABS};

const PLUGIN: &str = ".opencode/plugins/tabs.js";

fn plugin_settings(place: &Place) -> Value {
    let text = place.read(PLUGIN);
    serde_json::Deserializer::from_str(text.split_once("const SETTINGS = ").unwrap().1)
        .into_iter()
        .next()
        .unwrap()
        .unwrap()
}

fn call(tool: &str, input: Value) -> Value {
    json!({ "tool_name": tool, "tool_input": input })
}

/// Calls the hook in `settings`'s file as Copilot CLI does.
fn copilot(lab: &Lab, settings: &str, event: &str, mut payload: Value) -> Ran {
    payload["session_id"] = payload.get("agent_id").cloned().unwrap_or(json!("s"));
    hook(lab, settings, event, payload).env("COPILOT_PROJECT_DIR", &lab.dir).run()
}

#[test]
fn the_plugin_reaches_every_tree_with_paths_as_text_and_goes_again() {
    let lab = Lab::with("it's \"$x\" `y` 日本", &[]);
    let early = lab.enter("early");
    lab.tabs(&["init", "--agent", "opencode,copilot"]).ok();
    let late = lab.enter("late");
    for tab in [&early, &late] {
        let settings = plugin_settings(tab);
        assert_eq!(settings["folders"], json!({ format!("{}/*", tab.sidecar.dir.display()): "allow" }));
        assert_eq!((&settings["server"], &settings["snapshot"]), (&json!([TABS, "mcp"]), &Value::Null));
        let tools = &settings["tools"];
        assert!(tools["tabs_*"] == "ask" && tools["tabs_status"] == "allow" && tools["tabs_run"].is_null());
        assert!(
            tab.has(".github/mcp.json") && tab.read(".github/copilot/settings.local.json").contains("hook copilot")
        );
        assert_eq!(tab.git(&["status", "--porcelain"]), "");
    }
    let settings = plugin_settings(&lab);
    assert_eq!(settings["snapshot"], false);
    lab.cmd("sh", &["-c", settings["hooks"]["Stop"][0]["command"].as_str().unwrap()]).stdin("{}").run().ok();
    let report = lab.tabs(&["doctor"]).ok().out;
    assert!(
        report.contains("opencode: configured, and seen") && report.contains("copilot: configured, but"),
        "{report}"
    );

    late.write(PLUGIN, "// Mine.\n");
    lab.tabs(&["init"]).ok();
    lab.tabs(&["uninstall"]).ok();
    assert!([&lab.shared, &early].iter().all(|tree| !tree.has(".opencode") && !tree.has(".github")));
    assert_eq!(late.read(PLUGIN), "// Mine.\n");
}

#[test]
fn anothers_plugin_stays_and_a_tracked_file_gets_no_path() {
    let lab = Lab::new();
    let init = || lab.tabs(&["init", "--agent", "opencode,copilot"]);
    lab.commit(".github/mcp.json", "{}", "Servers");
    lab.write(PLUGIN, "spawn(\"tabs hook opencode\");\n");
    init().exit(1).says("is not the plugin that tabs writes").says("another name");
    assert_eq!(lab.read(PLUGIN), "spawn(\"tabs hook opencode\");\n");

    lab.sh(&format!("rm {PLUGIN}")).ok();
    init().ok().says(r#"add this to it yourself: {"mcpServers":{"tabs":{"command":"git","args":["tabs","mcp"]}}}"#);
    lab.write(PLUGIN, format!("\u{feff}{}", lab.read(PLUGIN).replace('\n', "\r\n")));
    lab.sh(&format!("git add -f {PLUGIN} && git commit -qm Plugin")).ok();
    init().ok().says("tabs.js is tracked");
    assert_eq!(plugin_settings(&lab)["hooks"]["Stop"][0]["command"], "git tabs hook opencode");
    assert!(!lab.read(PLUGIN).contains(lab.home.to_str().unwrap()) && lab.read(".github/mcp.json") == "{}");
}

#[test]
fn each_of_their_tools_is_denied_in_the_shared_tree_with_the_reason() {
    let lab = Lab::new();
    let patch = "*** Begin Patch\r\n*** Update File: README.md\r\n*** End Patch";
    for (agent, reason, payload) in [
        ("opencode", "reason", call("bash", json!({ "command": "git reset --hard", "workdir": "src" }))),
        ("opencode", "reason", call("write", json!({ "filePath": "new" }))),
        ("opencode", "reason", call("edit", json!({ "filePath": lab.path("README.md") }))),
        ("opencode", "reason", call("apply_patch", json!({ "patchText": patch }))),
        ("copilot", "permissionDecisionReason", call("Bash", json!({ "command": "git reset --hard" }))),
        ("copilot", "permissionDecisionReason", call("Write", json!({ "path": "new" }))),
        ("copilot", "permissionDecisionReason", call("Edit", json!({ "path": "README.md" }))),
        ("copilot", "permissionDecisionReason", call("Edit", json!(patch))),
    ] {
        hook(&lab, agent, "SessionStart", json!({ "session_id": "s" })).run().ok();
        let answer = hook(&lab, agent, "PreToolUse", payload).run().exit(2).json();
        assert!(answer[reason].as_str().unwrap().contains("repo.tabs/amber"), "{answer}");
    }
    lab.settle();
}

#[test]
fn copilot_is_answered_once_and_in_its_own_way_from_claudes_settings() {
    let lab = Lab::new();
    lab.tabs(&["init", "--agent", "claude"]).ok();
    let answer = copilot(&lab, "claude", "SessionStart", json!({})).ok().json();
    assert!(answer["additionalContext"].as_str().unwrap().contains("amber &&`, since cd does not last"), "{answer}");
    let reset = || call("Bash", json!({ "command": "git reset --hard" }));
    assert_eq!(copilot(&lab, "claude", "PreToolUse", reset()).exit(2).json()["permissionDecision"], "deny");

    lab.tabs(&["init", "--agent", "copilot"]).ok();
    let other = lab.enter("other");
    other.tabs(&["say", "greetings"]).ok();
    for (event, payload) in [("SessionStart", json!({})), ("PreToolUse", reset()), ("PostToolUse", json!({}))] {
        silent(copilot(&lab, "claude", event, payload));
    }
    assert!(copilot(&lab, "copilot", "PostToolUse", json!({})).ok().out.contains("greetings"));
    // A Claude Code that was started from Copilot's shell is still answered.
    hook(&lab, "claude", "PreToolUse", reset()).env("COPILOT_CLI", "1").run().exit(2);
    lab.settle();
}

#[test]
fn copilots_subagents_are_briefed_and_leave_the_session_its_messages_and_new_briefing() {
    let lab = Lab::new();
    let send = |event: &str, payload: Value| copilot(&lab, "copilot", event, payload);
    let of_subagent = || json!({ "agent_id": "sub", "parent_agent_id": "s" });
    send("SessionStart", json!({ "initial_prompt": "go" })).ok();
    silent(send("PostToolUse", json!({})));
    silent(send("PreCompact", json!({})));
    silent(send("PostToolUse", of_subagent()));
    assert_eq!(tab_in(&send("PostToolUse", json!({})).ok().out), "amber");
    silent(send("PostToolUse", json!({})));

    let other = lab.enter("other");
    other.tabs(&["say", "greetings"]).ok();
    let nameless = json!({ "sessionId": "s", "agentName": "help", "agent_id": "sub", "cwd": lab.dir });
    let briefing = lab.cmd(TABS, &["hook", "copilot"]).stdin(nameless.to_string()).run().ok().out;
    assert!(tab_in(&briefing) == "amber" && !briefing.contains("greetings"));
    let nested = json!({ "agent_id": "subsub", "parent_agent_id": "sub" });
    let briefing = send("SubagentStart", nested).ok().out;
    assert!(tab_in(&briefing) == "amber" && !briefing.contains("greetings"));
    silent(send("Stop", of_subagent()));
    assert_eq!(lab.json(&["status"])["tabs"][0]["activity"], "working");
    assert!(send("PostToolUse", json!({})).ok().out.contains("greetings"));
    lab.settle();
}

#[test]
fn where_the_monitor_is_off_the_hook_saves_what_git_would_drop() {
    let lab = Lab::new();
    copilot(&lab, "copilot", "SessionStart", json!({})).ok();
    let (amber, line) = (lab.at("../repo.tabs/amber"), "cd ../repo.tabs/amber && git checkout -- README.md");
    silent(copilot(&lab, "copilot", "PostToolUse", json!({})));
    lab.settle();
    amber.write("README.md", "mine\n");
    copilot(&lab, "copilot", "PreToolUse", call("Bash", json!({ "command": line }))).ok();
    amber.sh("git -c core.fsmonitor=false checkout -- README.md && tabs snapshot restore").ok();
    assert_eq!(amber.read("README.md"), "mine\n");
    lab.settle();
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn a_new_session_replaces_an_idle_one_and_runs_beside_a_busy_one() {
    for (name, variable, tool, answer) in [
        ("opencode", "OPENCODE_SESSION_ID", "tabs_promote", "input"),
        ("copilot", "COPILOT_AGENT_SESSION_ID", "tabs-promote", "modifiedArgs"),
    ] {
        let lab = Lab::new();
        let mut agent = StandIn::under(&lab, name, &[TABS, "enter", "one", "--"], &[]);
        let prompt = || json!({ "initial_prompt": "go" });
        assert_eq!(agent.begin("a", prompt()), "one");
        agent.hook("Stop", "a", json!({})).ok();
        assert_eq!([agent.begin("b", prompt()), agent.begin("c", prompt())], ["one", "amber"]);
        // The first comes back while its tab is at work for another.
        assert_eq!(tab_in(&agent.hook("UserPromptSubmit", "a", json!({})).ok().out), "birch");
        for (session, tab) in [("a", "birch"), ("b", "one"), ("c", "amber")] {
            assert_eq!(agent.sh(&format!("cd ~/repo && {variable}={session} tabs whoami")).ok().out, tab);
            assert_eq!(agent.sh(&format!("cd ../{tab} && {variable}=subagent tabs whoami")).ok().out, tab);
            let changed = agent.hook("PreToolUse", session, call(tool, json!({ "message": "x" }))).ok().json();
            assert_eq!(changed[answer], json!({ "message": "x", "tab": tab }));
        }
        silent(agent.hook("PreToolUse", "a", call(tool, json!({ "tab": "one" }))));
        drop(agent);
        assert_eq!(column(&lab, "liveness").matches("=dead").count(), 3);
        lab.settle();
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn opencodes_server_gives_every_session_a_tab() {
    let lab = Lab::new();
    let mut server = StandIn::under(&lab, "opencode", &[], &["serve"]);
    assert_eq!(server.begin("a", json!({})), "amber");
    server.hook("Stop", "a", json!({})).ok();
    assert_eq!(server.begin("b", json!({})), "birch");
    server.hook("SessionEnd", "a", json!({})).ok();
    assert_eq!(column(&lab, "liveness"), "amber=dead birch=alive");
    lab.settle();
}
