//! Bad input gets one clear error and changes nothing.

use serde_json::{Value, json};

use crate::enter::state;
use crate::lab::{Lab, Place, Ran, TABS, Tab};
use crate::roles::rewrite;

const COMMANDS: [&[&str]; 5] = [&["init"], &["enter", "x"], &["status"], &["step", "next"], &["role", "claim", "lead"]];

#[track_caller]
fn assert_error(place: &Place, args: &[&str], code: i32, text: &str) {
    let ran: Ran = place.tabs(&[&["--json"], args].concat()).exit(code).says(text);
    let error: Value = ran.json()["error"].clone();
    assert!(error["kind"].is_string() && error["hint"].is_string(), "{ran:?}");
    assert_eq!((ran.err.matches("error:").count(), ran.err.matches("warning:").count()), (1, 0), "{ran:?}");
}

#[test]
fn no_repository_a_bare_one_and_one_without_commits_are_named() {
    let (empty, bare): (Lab, Lab) = (Lab::empty("repo", &[]), Lab::empty("repo", &["--bare"]));
    for (place, text) in [(&empty.at(".."), "not in a git repository"), (&*empty, "no commits yet"), (&*bare, "bare")] {
        let files = || place.sh("find ~ | sort").ok().out;
        let before: String = files();
        COMMANDS.iter().for_each(|args| assert_error(place, args, 1, text));
        assert_eq!(files(), before, "{text}");
    }
}

#[test]
fn bad_names_numbers_and_durations_are_wrong_usage() {
    let lab: Lab = Lab::new();
    let _amber: Tab = lab.enter("amber");
    let before: String = state(&lab);
    for id in ["../x", "a/b", "", "a b", "x.lock"] {
        assert_error(&lab, &["enter", id], 2, "not a valid tab id");
        assert_error(&lab, &["role", "claim", id], 2, "not a valid role name");
        assert_error(&lab, &["step", "next", "--seq", id], 2, "not a valid sequence name");
    }
    assert_error(&lab, &["enter", "AMBER"], 2, "letter case");
    assert_error(&lab, &["enter", "--pid", "4000000000"], 2, "no running process");
    assert_error(&lab, &["step", "claim", "0"], 2, "not a number from 1");
    assert_error(&lab, &["step", "next", "--count", "0"], 2, "--count");
    assert_error(&lab, &["role", "claim", "lead", "--ttl", "soon"], 2, "not a duration");
    assert_error(&lab, &["--tab", "absent", "step", "next"], 1, "no tab absent");
    lab.cmd(TABS, &["step", "next"]).env("TABS_ID", "../x").run().exit(2).says("TABS_ID");
    assert_eq!(state(&lab), before);
}

#[test]
fn a_broken_config_is_named_with_its_line() {
    let lab: Lab = Lab::new();
    lab.write(".tabs.toml", "");
    let before: String = state(&lab);
    for (content, text) in [
        (&b"\nshared_brnch = 'main'"[..], "line 2: unknown key `shared_brnch`; did you mean `shared_branch`?"),
        (b"[steps.adr]\r\n\r\nfile = 'x'\r\n", "line 3: unknown key `file`; did you mean `files`?"),
        (b"[steps.step", "line 1"),
        (b"[steps.step]\nmax_gap = 'many'", "line 2"),
        (b"[steps.step]\npattern = 'no group'", "line 2: the pattern needs a group"),
        (b"[steps.adr]\nfiles = '../x'", "line 2"),
        (b"\xff\xfe#\0", ".tabs.toml"),
        (b"shared_branch = 'absent'", "absent does not exist"),
    ] {
        lab.write(".tabs.toml", content);
        COMMANDS.iter().for_each(|args| assert_error(&lab, args, 1, text));
    }
    assert_eq!(state(&lab), before);
}

#[test]
fn a_damaged_or_newer_record_is_an_error_and_never_free() {
    let lab: Lab = Lab::new();
    let (a, b): (Tab, Tab) = (lab.enter("a"), lab.enter("b"));
    let claims: [(&str, &[&str]); 3] = [
        ("refs/tabs/steps/step", &["step", "next"]),
        ("refs/tabs/roles/lead", &["role", "claim", "lead"]),
        ("refs/tabs/tabs/a", &["enter", "a", "--pid", &a.owner.pid()]),
    ];
    for (name, args) in claims {
        a.tabs(args).ok();
        let sound: String = lab.git(&["rev-parse", name]);
        rewrite(&lab, name, |record| record["version"] = 99.into());
        assert_error(&b, args, 1, &format!("{name} has format version 99"));
        for torn in [lab.git(&["rev-parse", "HEAD:README.md"]), "1".repeat(40), String::new()] {
            lab.write(&format!(".git/{name}"), &torn);
            b.tabs(args).exit(1).says(&format!("{name} is damaged"));
            assert_eq!(lab.read(&format!(".git/{name}")), torn);
        }
        lab.write(&format!(".git/{name}"), sound + "\n");
    }
}

#[test]
fn a_commit_whose_number_cannot_be_checked_is_refused() {
    let lab: Lab = Lab::new();
    let a: Tab = lab.enter("a");
    lab.git(&["update-ref", "refs/tabs/steps/step", "HEAD:README.md"]);
    a.try_git(&["commit", "--allow-empty", "-m", "STEP 1"]).fails().says("refs/tabs/steps/step is damaged");
    a.git(&["commit", "--allow-empty", "-m", "No number"]);
}

/// What an agent's hook makes of a shell line in the guarded shared tree.
fn judge(lab: &Lab, line: &str) -> Ran {
    let call: Value =
        json!({ "hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": { "command": line } });
    lab.cmd(TABS, &["hook", "claude"]).stdin(call.to_string()).run()
}

fn nest(open: &str, inner: &str, close: &str, depth: usize) -> String {
    format!("{}{inner}{}", open.repeat(depth), close.repeat(depth))
}

#[test]
fn a_shell_line_past_a_limit_is_denied_and_told_which() {
    let lab: Lab = Lab::new();
    let _amber: Tab = lab.enter("amber");
    for (line, why) in [
        ("x".repeat((1 << 20) + 1), "over 1 MiB long"),
        (nest("( ", "true", " )", 201), "over 200 brackets deep"),
        ("$[".repeat(300_000), "over 200 brackets deep"),
        (nest("if ", "true", "; then :; fi", 201), "nests commands over 200 deep"),
        ("if ".repeat(50_000), "nests commands over 200 deep"),
        (format!("[[ {}a ]]", "! ".repeat(50_000)), "nests commands over 200 deep"),
        ("env ".repeat(300), "nests commands over 200 deep"),
        (nest("eval ", "true", "", 16), "over 16 deep"),
        (format!("x=aa; {}", "x=\"$x$x\"; ".repeat(40)), "expands to over 32 MiB"),
        (nest("for i in 1 2 3 4 5 6 7 8; do ", "((1))", "; done", 12), "too much to judge"),
        // The parser would need years for this one.
        (nest("case a in a) ", "true", " ; esac", 50), "takes too long to read"),
        // Quoted brackets hide how deep this is.
        (nest("$(')' ", "", ")", 60_000), "too much to judge"),
    ] {
        let denial: Value = judge(&lab, &line).exit(2).says(why).says("put it in a script").json();
        assert_eq!(denial["hookSpecificOutput"]["permissionDecision"], "deny");
    }
}

#[test]
fn a_shell_line_within_the_limits_is_judged_to_its_end() {
    let lab: Lab = Lab::new();
    let _amber: Tab = lab.enter("amber");
    (0..3_000).for_each(|index| lab.write(&format!("build/{index}.o"), ""));
    for line in [
        format!("cat <<'END'\n{}END\ngit stash", "if (a) { for \x1b[0m while }\n".repeat(20_000)),
        nest("{ ", "git stash", "; }", 200),
        nest("if :; then ", "git stash", "; fi", 200),
        nest("eval ", "git stash", "", 15),
        "echo if for while; if :; then for i in 1; do :; done fi\n".repeat(300) + "git stash",
        "rm build/*; git stash".to_owned(),
    ] {
        judge(&lab, &line).exit(2).says("tabs stopped `git stash`");
    }
}

#[test]
fn a_line_that_does_not_parse_passes_only_with_a_warning_and_a_snapshot() {
    let lab: Lab = Lab::new();
    let _amber: Tab = lab.enter("amber");
    lab.write("only-here", "work\n");
    // A fresh stamp keeps the hook from taking a snapshot in the background.
    lab.write(".git/tabs-snapshot-asked", "");
    judge(&lab, "rm only-here\n'unclosed").ok().says("could not be read in full");
    lab.sh("rm only-here").ok();
    lab.tabs(&["snapshot", "restore"]).ok();
    assert_eq!(lab.read("only-here"), "work\n");
}

#[test]
fn a_payload_past_a_limit_is_denied_and_a_broken_character_hides_no_command() {
    let lab: Lab = Lab::new();
    let _amber: Tab = lab.enter("amber");
    let start: &[u8] =
        br#"{"hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":"git stash"},"x":"#;
    for (rest, why) in [
        (nest("[", "", "]", 126).into_bytes(), "tabs stopped `git stash`"),
        (nest("[", "", "]", 127).into_bytes(), "nested over 127 deep"),
        (nest(" ", "1", "", 64 << 20).into_bytes(), "over 64 MiB long"),
        (br#""cut \ud83d""#.to_vec(), "tabs stopped `git stash`"),
        (b"\"\xff\"".to_vec(), "tabs stopped `git stash`"),
    ] {
        lab.cmd(TABS, &["hook", "claude"]).stdin([start, &rest, b"}"].concat()).run().exit(2).says(why);
    }
}

#[test]
fn a_message_past_its_limit_is_not_sent() {
    let lab: Lab = Lab::new();
    let amber: Tab = lab.enter("amber");
    let longest: String = "x".repeat(16 << 10);
    lab.tabs(&["say", &longest]).ok();
    assert_error(&lab, &["say", &format!("{longest}x")], 2, "16 KiB");
    let inbox: Value = amber.json(&["inbox"]);
    assert_eq!((&inbox["messages"][0]["text"], &inbox["messages"][1]), (&json!(longest), &Value::Null));
}

#[test]
fn a_config_past_a_limit_is_named_and_cannot_land() {
    let lab: Lab = Lab::new();
    let amber: Tab = lab.enter("amber");
    for (content, text) in [
        ("#".repeat((1 << 20) + 1), "larger than 1 MiB"),
        (format!("a = {}", "[".repeat(100_000)), "line 1: this nests over 80 deep"),
        (format!("a = {}", "{a=".repeat(100_000)), "line 1: this nests over 80 deep"),
        (format!("{}a = 1", "a.".repeat(100_000)), "line 1: this nests over 80 deep"),
        (format!("steps.step.pattern = '{}'", nest("(", "a", ")", 100_000)), "not a regular expression"),
    ] {
        amber.write(".tabs.toml", &content);
        amber.tabs(&["promote", "-m", "Configure", ".tabs.toml"]).exit(3).says(text);
        lab.write(".tabs.toml", &content);
        assert_error(&lab, &["step", "next"], 1, text);
        lab.sh("rm .tabs.toml").ok();
    }
    lab.write(".tabs.toml", "#".repeat(1 << 20));
    lab.tabs(&["step", "next"]).ok();
}
