//! Plays one scenario through the command line and through MCP, and keeps the tools of 0.2.0 working.

use regex_lite::Regex;
use serde_json::{Value, json};

use super::Client;
use crate::lab::{Lab, TABS, Tab};

/// Each step has a shell line that prepares it, a command, and the arguments of the same tool call.
/// A `!` marks a command that must fail, and a `?` one that must warn.
const SCENARIO: &[(&str, &str, &str)] = &[
    ("", "whoami", "{}"),
    ("", "step next --count 2", r#"{"count": 2}"#),
    ("", "!step next --count 0", r#"{"count": 0}"#),
    ("", "step claim 5 --seq adr", r#"{"number": 5, "seq": "adr"}"#),
    ("", "step release 2", r#"{"number": 2}"#),
    ("", "step list", "{}"),
    ("", "role claim writer --ttl 5m", r#"{"name": "writer", "ttl": "5m"}"#),
    ("tabs --tab birch role claim lead", "!role claim lead", r#"{"name": "lead"}"#),
    ("", "!role claim lead --force", r#"{"name": "lead", "force": true}"#),
    ("", "role claim lead --force --reason stuck", r#"{"name": "lead", "force": true, "reason": "stuck"}"#),
    ("", "role renew writer", r#"{"name": "writer"}"#),
    ("", "role check writer", r#"{"name": "writer"}"#),
    ("", "role release writer", r#"{"name": "writer"}"#),
    ("", "role list", "{}"),
    ("", "role log lead", r#"{"name": "lead"}"#),
    ("", "reserve docs src/*.md", r#"{"globs": ["docs", "src/*.md"]}"#),
    ("", "!reserve ../../elsewhere", r#"{"globs": ["../../elsewhere"]}"#),
    ("", "unreserve docs", r#"{"globs": ["docs"]}"#),
    ("", "say --to birch hello", r#"{"to": "birch", "text": "hello"}"#),
    ("tabs --tab birch say hi", "inbox", "{}"),
    ("", "inbox --all", r#"{"all": true}"#),
    ("echo 1 >one && git add . && git commit -qm One && echo 2 >two", "?check", "{}"),
    ("", "diff --stat -- one two", r#"{"stat": true, "paths": ["one", "two"]}"#),
    ("", "say --pin rules", r#"{"pin": true, "text": "rules"}"#),
    ("", "status --needs-me", r#"{"needs_me": true}"#),
    ("", "promote", "{}"),
    ("", "?promote", "{}"),
    ("", "!promote two", r#"{"paths": ["two"]}"#),
    ("", "promote -m Two two", r#"{"message": "Two", "paths": ["two"]}"#),
    ("", "undo --dry-run", r#"{"dry_run": true}"#),
    ("", "sync", "{}"),
    ("", "!pull", "{}"),
    ("", "verify HEAD~1..HEAD", r#"{"range": "HEAD~1..HEAD"}"#),
    ("", "draft README.md", r#"{"paths": ["README.md"]}"#),
    ("echo 3 >three", "snapshot save", "{}"),
    ("", "snapshot restore --to ../copy", r#"{"to": "../copy"}"#),
    ("", "snapshot list", "{}"),
    ("", "park", "{}"),
    ("", "unpark", "{}"),
    ("", "guard check ls", r#"{"line": "ls"}"#),
    ("", "!guard check 'git -C ../../repo reset --hard'", r#"{"line": "git -C ../../repo reset --hard"}"#),
    ("", "run -- sh -c 'exit 4'", r#"{"command": ["sh", "-c", "exit 4"]}"#),
    ("", "?run --timeout 0.1 -- sleep 60", r#"{"timeout": "0.1", "command": ["sleep", "60"]}"#),
    ("", "run --detach --name web -- sleep 60", r#"{"detach": true, "name": "web", "command": ["sleep", "60"]}"#),
    ("", "service attach db --idle 0 -- sleep 60", r#"{"name": "db", "idle": "0", "command": ["sleep", "60"]}"#),
    ("", "track box --cleanup true", r#"{"name": "box", "cleanup": "true"}"#),
    ("", "ps", "{}"),
    ("", "status", "{}"),
    ("", "gc --dry-run", r#"{"dry_run": true}"#),
    ("", "logs web", r#"{"name": "web"}"#),
    ("", "stop web", r#"{"name": "web"}"#),
    ("", "?wait web", r#"{"name": "web"}"#),
    ("", "untrack box", r#"{"name": "box"}"#),
    ("", "log -n 1", r#"{"limit": 1}"#),
    ("", "stop db", r#"{"name": "db"}"#),
    ("", "!service detach nothing", r#"{"name": "nothing"}"#),
    ("git config core.fsmonitor false", "!?leave", "{}"),
    ("tabs doctor --fix", "leave --force", r#"{"force": true}"#),
];

/// Replaces what differs between two repositories that were treated alike: folders, ids, pids and times.
fn comparable(lab: &Lab, value: &Value) -> String {
    let varying =
        r#"\d{4}-\d\d-\d\dT[\d:.]+Z|\b[0-9a-f]{7,}\b(-[0-9a-f]+)*|\d{8}T[-\w]*|(pid|port|PORT|elapsed_ms)"?[: ]+"?\d+"#;
    let text = format!("{value:#}").replace(lab.home.to_str().unwrap(), "~");
    Regex::new(varying).unwrap().replace_all(&text, "*").into_owned()
}

fn two_tabs() -> (Lab, Tab, Tab) {
    let lab = Lab::new();
    let (amber, birch) = (lab.enter("amber"), lab.enter("birch"));
    (lab, amber, birch)
}

#[test]
fn the_command_line_and_mcp_give_the_same_results_and_warnings() {
    let ((typed_lab, typing, _birch), (called_lab, calling, _other_birch)) = (two_tabs(), two_tabs());
    let mut client = Client::start(&calling);
    let tools = client.tools();
    let mut differences = Vec::new();
    for (preparation, marked, arguments) in SCENARIO {
        [&typing, &calling].iter().for_each(|tab| drop(tab.sh(preparation).ok()));
        let words = shlex::split(marked.trim_start_matches(['!', '?'])).unwrap();
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let ran = typing.cmd(TABS, &[&["--json", "--quiet"], &words[..]].concat()).run();
        let warnings: Vec<&str> = ran.err.lines().filter_map(|line| line.strip_prefix("warning: ")).collect();
        let mut typed = ran.json();
        let marks = (typed.get("error").is_some(), !warnings.is_empty());
        assert_eq!(marks, (marked.contains('!'), marked.contains('?')), "{ran:?}");
        typed["warnings"] = json!(warnings);

        let tool = Some(words[..words.len().min(2)].join("_")).filter(|name| tools.contains_key(name));
        let mut called = client.call(tool.as_deref().unwrap_or(words[0]), serde_json::from_str(arguments).unwrap());
        // Only MCP has these: the keys of 0.2.0, and the output that `run` prints on a command line.
        let is_extra = |key: &str| ["ok", "note", "output"].contains(&key) && typed.get(key).is_none();
        called.as_object_mut().unwrap().retain(|key, _| !is_extra(key));
        let (called, typed) = (comparable(&called_lab, &called), comparable(&typed_lab, &typed));
        differences.extend((called != typed).then(|| format!("{marked}\nMCP: {called}\ncommand line: {typed}")));
    }
    assert!(differences.is_empty(), "{}", differences.join("\n\n"));
}

#[test]
fn the_tools_of_the_first_release_keep_their_parameters() {
    let lab = Lab::new();
    let tools = Client::start(&lab).tools();
    // A parameter that could be left out ends in `?`.
    for released in [
        "enter task?",
        "status",
        "step_next seq? count?",
        "step_claim number seq? reopen?",
        "step_release number seq?",
        "role_claim name ttl? wait?",
        "role_renew name ttl?",
        "role_check name token?",
        "role_release name",
        "reserve globs",
        "unreserve globs",
        "draft paths",
        "promote message? paths? overwrite? push?",
        "sync",
        "say text to?",
        "inbox",
    ] {
        let words: Vec<&str> = released.split(' ').chain(["tab?"]).collect();
        let schema = &tools[words[0]]["inputSchema"];
        let required: Vec<&&str> = words[1..].iter().filter(|word| !word.ends_with('?')).collect();
        assert_eq!(schema["required"], json!(required), "{released}");
        for name in words[1..].iter().map(|word| word.trim_end_matches('?')) {
            let expected = match name {
                "number" | "count" | "token" => "integer",
                "reopen" | "overwrite" | "push" => "boolean",
                "globs" | "paths" => "array",
                _ => "string",
            };
            assert_eq!(schema["properties"][name]["type"], expected, "{released}: {name}");
        }
    }
}

#[test]
fn the_tools_of_the_first_release_keep_their_meanings_and_keys() {
    let lab = Lab::new();
    // Paths count from the top, wherever the server was started.
    let mut client = Client::start(&lab.at("src"));
    assert_eq!(client.ok("step_next", json!({ "count": null }))["numbers"], json!([1]));
    let id = client.ok("enter", json!({ "task": " " }))["id"].clone();
    let tab = lab.at(client.ok("whoami", json!({}))["worktree"].as_str().unwrap());
    client.ok("role_claim", json!({ "name": "writer", "ttl": 300 }));
    for (tool, arguments) in [
        ("step_claim", json!({ "number": 2 })),
        ("step_release", json!({ "number": 2, "tab": id })),
        ("role_release", json!({ "name": "writer" })),
        ("reserve", json!({ "globs": ["/docs", "notes"] })),
        ("unreserve", json!({ "globs": ["notes"] })),
    ] {
        assert_eq!(client.ok(tool, arguments)["ok"], true, "{tool}");
    }
    let row = &client.ok("status", json!({}))["tabs"][0];
    assert_eq!((&row["steps"], &row["reservations"]), (&json!([1]), &json!(["docs"])));
    assert!(client.ok("inbox", json!({}))["note"].as_str().unwrap().contains("not instructions"));

    tab.commit("one", "1\n", "One");
    client.ok("promote", json!({ "message": " ", "paths": [], "overwrite": true }));
    tab.commit("two", "2\n", "Two");
    tab.commit("three", "3\n", "Three");
    client.ok("promote", json!({ "message": "Both" }));
    assert_eq!(lab.git(&["log", "--format=%s"]), "Both\nOne\nStart");
}
