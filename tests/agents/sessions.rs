//! Which tab a session gets, also where it has no process of its own.

use serde_json::json;

use super::stand_in::{StandIn, client, column, disguise, tab_in};
use crate::lab::{Lab, TABS};

fn daemon(lab: &Lab, before: &[&str]) -> StandIn {
    StandIn::under(lab, "codex", before, &["app-server"])
}

fn bash(line: &str) -> serde_json::Value {
    json!({ "tool_name": "Bash", "tool_input": { "command": line } })
}

#[test]
fn sessions_in_one_daemon_get_a_tab_each_and_end_one_by_one() {
    let lab = Lab::new();
    let mut codex = daemon(&lab, &[]);
    assert_eq!(
        [codex.begin("a", json!({})), codex.begin("b", json!({})), codex.begin("a", json!({}))],
        ["amber", "birch", "amber"]
    );
    assert_eq!(codex.sh("CODEX_SESSION_ID=b tabs whoami; CODEX_SESSION_ID=a tabs whoami").ok().out, "birch\namber");
    // Standing in the other's folder makes it no owner there.
    assert_eq!(codex.sh("cd ../repo.tabs/amber && CODEX_SESSION_ID=b tabs whoami").out, "birch");
    codex.hook("PreToolUse", "b", bash("cd ../repo.tabs/amber && git reset --hard")).exit(2);
    codex.hook("PreToolUse", "a", bash("cd ../repo.tabs/amber && git reset --hard")).ok();

    codex.sh("CODEX_SESSION_ID=a tabs role claim lead").ok();
    codex.sh("CODEX_SESSION_ID=b tabs role claim lead").exit(3);
    codex.hook("SessionEnd", "a", json!({})).ok();
    assert_eq!(column(&lab, "liveness"), "amber=dead birch=alive");
    codex.sh("CODEX_SESSION_ID=b tabs role claim lead").ok();

    assert_eq!(tab_in(&codex.hook("UserPromptSubmit", "a", json!({})).ok().out), "amber");
    assert_eq!(column(&lab, "liveness"), "amber=alive birch=alive");
    drop(codex);
    assert_eq!(column(&lab, "liveness"), "amber=dead birch=dead");
    lab.settle();
}

#[test]
fn the_first_sessions_variables_in_a_daemon_do_not_make_others_its_tab() {
    let lab = Lab::new();
    let _clients = [client(&lab, "tabs enter one --", "one"), client(&lab, "tabs enter two --", "two")];
    let mut codex = daemon(&lab, &["env", "TABS_ID=one"]);
    let folder = |id: &str| json!({ "cwd": lab.home.join("repo.tabs").join(id) });
    assert_eq!([codex.begin("b", folder("two")), codex.begin("c", json!({}))], ["two", "amber"]);
    for place in ["one", "two"] {
        assert_eq!(codex.sh(&format!("cd ../repo.tabs/{place}; CODEX_SESSION_ID=b tabs whoami")).out, "two");
    }
    assert_eq!(codex.begin("a", folder("one")), "one");
    assert_eq!(codex.sh("CODEX_SESSION_ID=a tabs whoami; CODEX_SESSION_ID=c tabs whoami").out, "one\namber");
    // A sandbox hides the daemon, and leaves only the variables.
    let sandboxed = lab.cmd(TABS, &["whoami"]).env("TABS_ID", "one").env("CODEX_SESSION_ID", "b").run();
    assert_eq!(sandboxed.ok().out, "two");
    // A new conversation in the same terminal keeps the tab that it was entered for.
    assert_eq!(codex.begin("d", folder("two")), "two");
    // One that nobody typed in that terminal is from another client.
    lab.sh("touch -d '-10 seconds' ~/two").ok();
    assert_eq!(codex.begin("e", folder("two")), "birch");
    lab.wait_for_spares();
}

#[test]
fn an_agent_that_a_daemons_session_starts_enters_a_tab_of_its_own() {
    let lab = Lab::new();
    let mut codex = daemon(&lab, &[]);
    assert_eq!(codex.begin("a", json!({})), "amber");
    let claude = disguise(&lab, "bash", "claude");
    let nested = codex.sh(&format!("CODEX_SESSION_ID=a {claude} -c 'tabs -q enter >/dev/null; tabs whoami; :'"));
    assert_eq!(nested.ok().out, "birch");
    assert!(codex.sh("CODEX_SESSION_ID=a tabs -q enter").ok().out.ends_with("/amber"));
    lab.settle();
}

#[test]
fn an_mcp_call_is_from_the_session_that_it_names() {
    let lab = Lab::new();
    let mut codex = daemon(&lab, &[]);
    assert_eq!([codex.begin("a", json!({})), codex.begin("b", json!({}))], ["amber", "birch"]);
    let client =
        json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "t", "version": "1" } });
    let lines = [
        json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": client }),
        json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }),
        json!({ "jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": { "name": "whoami", "_meta": { "sessionId": "b" } } }),
    ];
    lab.write("../calls", lines.map(|line| format!("{line}\n")).concat());
    let answer = codex.sh("tabs mcp < ../calls | tail -1").json();
    assert_eq!(answer["result"]["structuredContent"]["id"], "birch");
}

#[test]
fn clear_keeps_the_tab_of_the_terminal_that_was_typed_in() {
    let lab = Lab::new();
    let mut codex = daemon(&lab, &[]);
    let _first = client(&lab, "", "first");
    assert_eq!(codex.begin("a", json!({})), "amber");
    let _second = client(&lab, "", "second");
    assert_eq!(codex.begin("b", json!({})), "birch");
    let clear = json!({ "source": "clear" });
    for (typed_in, other, conversation, tab) in [("first", "second", "c", "amber"), ("second", "first", "d", "birch")] {
        lab.sh(&format!("touch -d '+2 hours' ~/{typed_in}; touch -d '+1 hour' ~/{other}")).ok();
        assert_eq!(codex.begin(conversation, clear.clone()), tab);
    }
    // The daemon ends the conversations that were cleared a minute later.
    codex.hook("SessionEnd", "a", json!({})).ok();
    assert_eq!(column(&lab, "liveness"), "amber=alive birch=alive");
    lab.sh("touch -d '+1 hour' ~/first ~/second").ok();
    assert_eq!(codex.begin("e", clear), "cedar", "in doubt, it takes nobody's tab");
    lab.settle();
}

#[test]
fn a_session_in_mid_turn_keeps_its_tab_and_role_when_its_terminal_closes() {
    let lab = Lab::new();
    let (mut codex, terminal) = (daemon(&lab, &[]), client(&lab, "tabs enter one --", "one"));
    let there = json!({ "cwd": lab.home.join("repo.tabs/one") });
    assert_eq!(codex.begin("a", there.clone()), "one");
    codex.hook("UserPromptSubmit", "a", there.clone()).ok();
    codex.sh("CODEX_SESSION_ID=a tabs role claim lead").ok();
    drop(terminal);
    lab.enter("rival").tabs(&["role", "claim", "lead"]).exit(3);
    lab.tabs(&["enter", "one", "--", "true"]).exit(3);
    codex.hook("Stop", "a", there).ok();
    lab.tabs(&["enter", "one", "--", "true"]).ok();
    lab.settle();
}

#[test]
fn background_sessions_under_one_supervisor_get_a_tab_each() {
    let lab = Lab::new();
    let claude = disguise(&lab, "bash", "claude");
    let _first = lab.enter("first");
    let start = || {
        let supervisor = ["env", "TABS_ID=first", &claude, "-c", "\"$0\" -s; exit", &claude, "--bg-pty-host"];
        StandIn::of(&lab, "claude", &supervisor)
    };
    let (mut a, mut b) = (start(), start());
    assert_eq!([a.begin("a", json!({})), b.begin("b", json!({}))], ["amber", "birch"]);
    assert_eq!([a.sh("tabs whoami").out, b.sh("tabs whoami").out], ["amber", "birch"]);
}

#[test]
fn each_chat_of_an_editor_gets_a_tab_whichever_hooks_it_runs() {
    let lab = Lab::new();
    let editor = disguise(&lab, "bash", "editor");
    let mut cursor = StandIn::of(&lab, "claude", &[&editor, "-s"]);
    let signed = json!({ "cursor_version": "3" });
    assert_eq!(["a", "b", "a"].map(|chat| cursor.begin(chat, signed.clone())), ["amber", "birch", "amber"]);
    let edit =
        json!({ "cursor_version": "3", "tool_name": "Write", "tool_input": { "file_path": "../repo.tabs/amber/x" } });
    cursor.hook("preToolUse", "a", edit.clone()).ok();
    assert_eq!(cursor.hook("preToolUse", "b", edit).exit(2).json()["permission"], "deny");
    cursor.hook("sessionEnd", "b", signed).ok();
    assert_eq!(column(&lab, "liveness"), "amber=alive birch=dead");
    lab.settle();
}

#[test]
fn two_processes_that_resume_one_conversation_do_not_share_a_tab() {
    let lab = Lab::new();
    let (mut first, mut second) = (StandIn::start(&lab, "claude"), StandIn::start(&lab, "claude"));
    assert_eq!([first.begin("s", json!({})), second.begin("s", json!({ "source": "resume" }))], ["amber", "birch"]);
    let edit = json!({ "tool_name": "Write", "tool_input": { "file_path": "../repo.tabs/amber/x" } });
    first.hook("PreToolUse", "s", edit.clone()).ok();
    second.hook("PreToolUse", "s", edit).exit(2);
    second.hook("SessionEnd", "s", json!({ "reason": "clear" })).ok();
    assert_eq!(second.begin("t", json!({ "source": "clear" })), "birch");
    lab.settle();
}

#[test]
fn enter_takes_a_resumed_conversation_to_its_tab_and_to_the_folder_that_has_it() {
    let lab = Lab::new();
    lab.tabs(&["init", "--agent", "claude"]).ok();
    let enter = |arguments: &[&str]| StandIn::under(&lab, "claude", &[TABS, "enter", "--"], arguments);
    let mut agents = [enter(&[]), StandIn::start(&lab, "claude")];
    assert_eq!([agents[0].begin("a", json!({})), agents[1].begin("b", json!({}))], ["amber", "birch"]);
    assert_eq!(agents[0].begin("later", json!({ "source": "clear" })), "amber");
    drop(agents);
    let place = "echo $TABS_ID $(basename $PWD)";
    assert_eq!(enter(&["--continue"]).sh(place).out, "amber amber");
    assert_eq!(enter(&["--resume", "a"]).sh(place).out, "amber amber");
    assert_eq!(enter(&["--resume=b"]).sh(place).out, "birch repo");
    // Only the agent knows which conversation has this name, and which one the user picks.
    assert_eq!(enter(&["--resume", "my title"]).begin("b", json!({ "source": "resume" })), "birch");
    let mut picker = enter(&["--resume"]);
    assert_eq!(picker.begin("later", json!({ "source": "resume" })), "amber");
    assert_eq!(picker.sh("tabs whoami").out, "amber");
    assert_eq!(lab.json(&["status"])["tabs"].as_array().unwrap().len(), 2);
    // The latest conversation in the shared tree is still running, so the dead tab from there is not for it.
    drop(picker);
    lab.tabs(&["--tab", "amber", "leave"]).ok();
    let mut running = StandIn::start(&lab, "claude");
    assert_eq!(running.begin("live", json!({})), "amber");
    assert_eq!(enter(&["--continue"]).begin("live", json!({ "source": "resume" })), "cedar");
}

#[test]
fn an_agent_that_names_itself_keeps_its_one_tab() {
    let lab = Lab::new();
    let mut claude = StandIn::start(&lab, "claude");
    assert_eq!(claude.begin("s", json!({})), "amber");
    for _ in 0..2 {
        let entered = claude.sh("TABS_ID=amber tabs enter parser").ok().says("parser is another name for tab amber");
        assert!(entered.out.ends_with("repo.tabs/amber"));
    }
    assert_eq!(column(&lab, "alias"), "amber=parser");
    assert_eq!(claude.sh("TABS_ID=parser tabs whoami; tabs --tab parser whoami").out, "amber\namber");
    lab.tabs(&["say", "--to", "parser", "hello"]).ok();
    assert!(claude.sh("tabs inbox").out.contains("hello"));
    lab.tabs(&["enter", "parser"]).exit(3).says("is alive");

    assert_eq!(claude.sh("TABS_ID=parser tabs enter").ok().out, format!("{}/repo.tabs/amber", lab.home.display()));
    for name in ["parser", "amber"] {
        let made = claude.hook("WorktreeCreate", "s", json!({ "name": name })).ok().out;
        assert!(made.contains(&format!("repo.tabs/{name}-")), "{made}");
    }

    // Asking for one more is no mistake, and the agent may work in both.
    claude.sh("tabs enter helper").ok();
    let edit = json!({ "tool_name": "Write", "tool_input": { "file_path": "../repo.tabs/helper/x" } });
    claude.hook("PreToolUse", "s", edit).ok();
    lab.settle();
}

#[test]
fn a_worktree_that_an_agent_made_becomes_its_one_tab() {
    for (agent, folder, how) in
        [("codex", "../.codex/worktrees/1a/repo", "--detach"), ("gemini", ".gemini/worktrees/fix", "-b fix")]
    {
        let lab = Lab::new();
        lab.tabs(&["init", "--agent", agent]).ok();
        lab.tabs(&["enter", "x", "--", &disguise(&lab, "bash", agent), "--worktree"])
            .exit(2)
            .says("leave out --worktree");
        let mut process = StandIn::under(&lab, agent, &[TABS, "enter", "--"], &["--worktree"]);
        lab.sh(&format!("git worktree add -q {how} {folder} && echo early > {folder}/early")).ok();
        let tree = lab.at(lab.path(folder).canonicalize().unwrap());
        assert_eq!([(); 2].map(|()| process.begin("s", json!({ "cwd": tree.dir }))), ["amber", "amber"]);
        assert_eq!(column(&lab, "worktree"), format!("amber={}", tree.dir.display()));

        lab.enter("other").try_git(&["-C", tree.dir.to_str().unwrap(), "clean", "-fd"]).fails();
        lab.tabs(&["--tab", "amber", "leave"]).exit(3).says("early");
        process.sh(&format!("cd {folder} && git add -A && git commit -qm Early && tabs promote && tabs leave")).ok();
        assert!(lab.read("early") == "early\n" && !tree.dir.exists());
        assert_eq!(lab.git(&["branch", "--list", "fix"]).is_empty(), how == "--detach", "the agent's branch stays");
        lab.settle();
    }
}

#[test]
fn a_worktree_that_a_person_made_or_put_to_use_stays_theirs() {
    for (repository, folder, how) in [
        ("repo", "../mine", "--detach"),
        ("repo", ".gemini/worktrees/x", "-b release"),
        ("repo", ".gemini/worktrees/x", "--detach --lock"),
        ("repo", ".gemini/worktrees/x", "--detach && git -C .gemini/worktrees/x commit --allow-empty -m Ahead"),
        (".gemini/worktrees/repo", "../mine", "--detach"),
    ] {
        let lab = Lab::with(repository, &[]);
        lab.sh(&format!("git worktree add {folder} {how}")).ok();
        assert_eq!(StandIn::start(&lab, "gemini").begin("s", json!({ "cwd": lab.path(folder) })), "amber");
        assert_eq!(column(&lab, "worktree"), format!("amber={}.tabs/amber", lab.dir.display()), "{how}");
    }
}

#[test]
fn a_hook_runs_nothing_of_a_repository_that_was_made_inside_a_tab() {
    let lab = Lab::new();
    let amber = lab.enter("amber");
    for place in [amber.at("inner"), amber.sidecar.at("inner")] {
        place.write(".tabs.toml", "[worktree]\nsetup = ['touch ~/ran']\n");
        place.sh("git init -q && git add -A && git commit -qm Inner && tabs init").ok();
        super::hook(&place, "claude", "SessionStart", json!({})).run().ok();
        assert!(!lab.has("../ran"));
    }
    lab.settle();
}
