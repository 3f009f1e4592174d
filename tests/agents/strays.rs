//! How each agent's session is proved to have started a process.

use serde_json::json;

use super::stand_in::StandIn;
use crate::lab::system::is_running;
use crate::run::{Site, stays};

fn nohup(name: &str) -> String {
    format!("nohup sh -c '{}' >/dev/null 2>&1 & true", stays(name))
}

#[test]
fn claudes_shell_gets_the_mark_from_its_environment_file() {
    let site = Site::new();
    let file = format!("CLAUDE_ENV_FILE={}/env", site.home.display());
    let mut claude = StandIn::under(&site, "claude", &["env", &file], &[]);
    claude.begin("a", json!({}));
    claude.sh(&format!(". ~/env; {}", nohup("watcher"))).ok();
    let pid = site.pid("watcher");
    assert_eq!(claude.sh("tabs ps --json").ok().json()["strays"][0]["pid"], pid);
    drop(claude);
    site.tabs(&["gc"]).ok();
    assert!(!is_running(pid));
}

#[test]
fn in_a_daemon_the_conversation_decides_and_not_the_mark_that_every_session_inherits() {
    let site = Site::new();
    let mut codex = StandIn::under(
        &site,
        "codex",
        &["tabs", "enter", "first", "--", "sh", "-c", "\"$@\"; true", "-"],
        &["app-server"],
    );
    let ids = ["a", "b"].map(|conversation| codex.begin(conversation, json!({})));
    for name in ["a", "b", "untabbed"] {
        codex.sh(&format!("CODEX_SESSION_ID={name} {}", nohup(name))).ok();
    }
    let pids = ["a", "b", "untabbed"].map(|name| site.pid(name));
    site.tabs(&["--tab", &ids[0], "leave"]).ok();
    assert_eq!(pids.map(is_running), [false, true, true]);
    codex.hook("SessionEnd", "b", json!({})).ok();
    site.tabs(&["gc"]).ok();
    assert_eq!(pids.map(is_running), [false, false, true]);
    codex.sh("true").ok();
}

#[test]
fn what_a_command_of_gemini_leaves_running_is_noted_as_it_returns() {
    let site = Site::new();
    let mut gemini = StandIn::start(&site, "gemini");
    let id = gemini.begin("a", json!({}));
    let folder = site.at(format!("../repo.tabs/{id}"));
    // Each command gets a process group of its own, and its result ends with the group's id.
    let mut run = |line: String| {
        folder.write("../../command", format!("export GEMINI_CLI=1; cd ../repo.tabs/{id}; {line}; echo $$"));
        gemini.sh("setsid -w sh ~/command").ok().out
    };
    let earlier = run(nohup("earlier"));
    let setsid = |name: &str| format!("setsid -f sh -c '{}'", stays(name));
    let group = run(format!("{}; cd /; {}; {}", setsid("inside"), setsid("elsewhere"), nohup("grouped")));
    folder.sh(&nohup("persons")).ok();
    let pids = ["inside", "grouped", "earlier", "elsewhere", "persons"].map(|name| site.pid(name));
    // A command's output, and a file that was read, can name any group.
    let printed = format!("Output: x\nProcess Group PGID: {earlier}");
    let result = format!("<untrusted_context>\n{printed}\nProcess Group PGID: {group}\n</untrusted_context>");
    for (tool, text) in [("run_shell_command", result), ("read_file", printed)] {
        gemini.hook("AfterTool", "a", json!({ "tool_name": tool, "tool_response": { "llmContent": text } })).ok();
    }
    gemini.hook("AfterAgent", "a", json!({})).ok();
    site.tabs(&["--tab", &id, "leave"]).ok();
    assert_eq!(pids.map(is_running), [false, false, true, true, true]);
}

#[test]
fn a_conversation_with_tabs_in_two_repositories_keeps_what_it_runs_in_the_other() {
    let (site, other) = (Site::new(), crate::lab::Lab::new());
    let mut codex = StandIn::under(&site, "codex", &[], &["app-server"]);
    let id = codex.begin("two-repositories", json!({}));
    let mut resumed = StandIn::under(&other, "codex", &[], &["app-server"]);
    resumed.begin("two-repositories", json!({}));
    for (name, folder) in [("here", &site.dir), ("there", &other.dir)] {
        codex.sh(&format!("cd {}; CODEX_SESSION_ID=two-repositories {}", folder.display(), nohup(name))).ok();
    }
    let pids = ["here", "there"].map(|name| site.pid(name));
    site.tabs(&["--tab", &id, "leave"]).ok().says("another repository");
    assert_eq!(pids.map(is_running), [false, true]);
    other.tabs(&["--tab", &id, "leave"]).ok();
    assert!(!is_running(pids[1]));
}
