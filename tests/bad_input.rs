//! Bad input gets one clear error and changes nothing.

use serde_json::Value;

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
