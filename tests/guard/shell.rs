use serde_json::{Value, json};

use super::busy;
use crate::lab::{Place, Ran, TABS};

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn the_table_of_shell_lines_has_no_miss_and_no_false_refusal() {
    let (lab, amber) = busy("repo");
    let [birch, _t100, _u07] = ["birch", "t100", "u07"].map(|id| lab.enter(id));
    lab.sh("git config alias.nuke 'reset --hard'; git config alias.wipe '!git clean -fd'; git config alias.st status; git init -q ../elsewhere").ok();
    amber.sh("ln -s ../birch link").ok();
    let (mut wrong, mut allowed, mut total): (Vec<String>, usize, usize) = Default::default();
    for entry in include_str!("shell-lines.txt").lines().filter(|entry| !entry.starts_with('#')) {
        let [verdict, place, line] = entry.splitn(3, ' ').collect::<Vec<&str>>()[..] else { panic!("{entry}") };
        let place: Place = amber.at(if place == "shared" { &lab.dir } else { &amber.dir });
        let folders = [("SHARED", &lab.dir), ("OWN", &amber.dir), ("OTHER", &birch.dir)];
        let fill = |line: String, (name, dir): &(&str, &std::path::PathBuf)| line.replace(name, dir.to_str().unwrap());
        let line: String = folders
            .iter()
            .fold(line.replace('⏎', "\n").replace("_SHARED", "_shared"), fill)
            .replace("_shared", "_SHARED");
        let ran: Ran = place.tabs(&["guard", "check", "--", &line]);
        if (ran.code, ran.err.is_empty()) != if verdict == "allow" { (Some(0), true) } else { (Some(3), false) } {
            wrong.push(format!("{entry}\n    {:?} {}", ran.code, ran.err));
        }
        // With no snapshot due, an agent's hook takes a short cut, which must come to the same.
        for git_dir in [".git", ".git/worktrees/amber"] {
            lab.write(&format!("{git_dir}/tabs-snapshot-asked"), entry);
        }
        let payload: Value = json!({ "hook_event_name": "PreToolUse", "cwd": place.dir, "tool_name": "Bash", "tool_input": { "command": line } });
        let hooked: Ran = place.cmd(TABS, &["hook", "claude"]).stdin(payload.to_string()).run();
        if hooked.code != Some(if verdict == "allow" { 0 } else { 2 }) {
            wrong.push(format!("{entry}\n    in a hook: {:?} {}", hooked.code, hooked.err));
        }
        (allowed, total) = (allowed + usize::from(verdict == "allow"), total + 1);
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(total >= 150 && allowed * 2 >= total, "{allowed} harmless of {total}");
    assert_eq!(lab.read("src/a.txt"), "uncommitted\n");
}

#[test]
fn a_line_that_cannot_be_parsed_is_passed_on_and_logged() {
    let (lab, _amber) = busy("repo");
    assert_eq!(lab.json(&["guard", "check", "--", "git reset --hard 'unclosed"])["parsed"], false);
    assert_eq!(lab.json(&["log", "-n", "1"])["events"][0]["kind"], "unparsed");
    lab.tabs(&["guard", "check", "--", &"(".repeat(5_000)]).exit(3).says("brackets deep");
    lab.tabs(&["guard", "check", "--", "\u{feff}git status\r\ngit stash\r\n"]).exit(3);
    lab.tabs(&["guard", "check", "--", "git", "reset", "--hard"]).exit(3);
}

#[test]
fn a_worktree_is_snapshotted_before_its_forced_removal_is_allowed() {
    let (lab, amber) = busy("repo");
    amber.write("only-here", "work\n");
    amber.tabs(&["guard", "check", "--", "git worktree remove -ff ."]).ok();
    amber.git(&["worktree", "remove", "-ff", "."]);
    let newest: String = lab.json(&["snapshot", "list", "--all"])["snapshots"][0]["id"].as_str().unwrap().to_owned();
    lab.tabs(&["snapshot", "restore", &newest, "--to", "../back"]).ok();
    assert_eq!(lab.read("../back/only-here"), "work\n");
}

#[test]
fn a_discard_that_the_tripwire_will_not_see_is_snapshotted_when_it_is_checked() {
    let (_lab, amber) = busy("repo");
    for line in ["git diff | git apply -R", "git -c core.fsmonitor=false reset --hard"] {
        amber.write("README.md", line);
        amber.tabs(&["guard", "check", "--", line]).ok();
        assert_eq!(amber.sh(&format!("{line} >/dev/null && cat README.md")).ok().out, "readme");
        amber.tabs(&["snapshot", "restore"]).ok();
        assert_eq!(amber.read("README.md"), line);
    }
}

#[test]
fn without_a_tripwire_every_discard_is_snapshotted_when_it_is_checked() {
    let (lab, amber) = busy("repo");
    lab.git(&["config", "--unset", "core.fsmonitor"]);
    amber.write("README.md", "edited\n");
    amber.sh("tabs guard check -- git reset --hard && git reset -q --hard && tabs snapshot restore").ok();
    assert_eq!(amber.read("README.md"), "edited\n");
}
