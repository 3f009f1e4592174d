//! Lines of PowerShell are judged like those of a POSIX shell.

use serde_json::{Value, json};

use super::busy;
use super::writes::others_files;
use crate::lab::{Lab, Place, Ran, TABS, Tab};

/// One entry of the table.
struct Entry {
    is_denied: bool,
    can_run_here: bool,
    place: Place,
    line: String,
}

fn table() -> (Lab, [Tab; 2], Vec<Entry>) {
    let (lab, amber) = busy("repo");
    let birch: Tab = lab.enter("birch");
    amber.sh("ln -s ../birch link").ok();
    let entry = |text: &str| {
        let [verdict, place, line] = text.splitn(3, ' ').collect::<Vec<&str>>()[..] else { panic!("{text}") };
        let mut line: String = line.replace('⏎', "\n").replace("_SHARED", "_↑");
        for (name, dir) in [("SHARED", &lab.dir), ("OWN", &amber.dir), ("OTHER", &birch.dir)] {
            line = line.replace(name, dir.to_str().unwrap());
        }
        Entry {
            is_denied: verdict.starts_with("deny"),
            can_run_here: !verdict.ends_with('*'),
            place: amber.at(if place == "shared" { &lab.dir } else { &amber.dir }),
            line: line.replace('↑', "SHARED"),
        }
    };
    let entries =
        include_str!("powershell-lines.txt").lines().filter(|text| !text.starts_with('#')).map(entry).collect();
    (lab, [amber, birch], entries)
}

fn hook(place: &Place, line: &str) -> Ran {
    let payload: Value = json!({ "hook_event_name": "PreToolUse", "cwd": place.dir, "tool_name": "PowerShell", "tool_input": { "command": line } });
    place.cmd(TABS, &["hook", "claude"]).stdin(payload.to_string()).run()
}

#[test]
fn the_table_of_lines_has_no_miss_and_no_false_refusal() {
    let (lab, _tabs, entries) = table();
    let mut wrong: Vec<String> = Vec::new();
    for Entry { is_denied, place, line, .. } in &entries {
        // With no snapshot due, the hook takes a short cut for some lines.
        lab.write(".git/worktrees/amber/tabs-snapshot-asked", line);
        let nested: Ran = place.tabs(&["guard", "check", "--", "pwsh", "-Command", line]);
        for (ran, refusal) in [(hook(place, line), 2), (nested, 3)] {
            if (ran.code, ran.err.is_empty()) != (Some(if *is_denied { refusal } else { 0 }), !is_denied) {
                wrong.push(format!("{line}\n    {:?} {}", ran.code, ran.err));
            }
        }
    }
    assert!(wrong.is_empty() && entries.len() > 150, "{}", wrong.join("\n"));
}

#[test]
#[ignore = "needs PowerShell, named by TABS_TEST_PWSH"]
fn in_a_real_powershell_just_the_denied_lines_change_the_files_of_others() {
    let pwsh: String = std::env::var("TABS_TEST_PWSH").unwrap();
    let (lab, [amber, _birch], entries) = table();
    let home: Place = lab.at(&lab.home);
    home.sh("mkdir saved && cp -a repo repo.tabs saved").ok();
    let (before, mut wrong): (String, Vec<String>) = (others_files(&lab), Vec::new());
    for Entry { is_denied, place, line, .. } in entries.iter().filter(|entry| entry.can_run_here) {
        let shell = place.cmd(&pwsh, &["-NoProfile", "-NonInteractive", "-Command", line]).env("TABS_UNGUARDED", "1");
        let shell = shell.env("POWERSHELL_TELEMETRY_OPTOUT", "1").env("TABS_SHARED", &lab.dir);
        let ran: Ran = shell.env("TABS_WORKTREE", &amber.dir).env("TABS_SCRATCH", amber.sidecar.path("scratch")).run();
        // An allowed line that fails proves nothing.
        if (others_files(&lab) != before) != *is_denied || !is_denied && ran.code != Some(0) {
            wrong.push(format!("{line}\n    {:?} {}", ran.code, ran.err));
        }
        home.sh("rm -rf repo repo.tabs && cp -a saved/repo saved/repo.tabs .").ok();
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn files_are_saved_before_a_line_that_deletes_them_or_cannot_be_read() {
    let (lab, amber) = busy("repo");
    for line in
        ["Remove-Item notes", "Remove-Item $elsewhere", "Remove-Item -Unheard notes", "del 'notes", "cat < notes"]
    {
        lab.write(".git/worktrees/amber/tabs-snapshot-asked", line);
        amber.write("notes", line);
        hook(&amber, line).ok();
        amber.sh("rm notes && tabs snapshot restore").ok();
        assert_eq!(amber.read("notes"), line);
    }
}

#[test]
fn a_denial_offers_lines_of_powershell() {
    let (lab, amber) = busy("it's");
    let (agent, line): (Place, &str) = (amber.at(&lab.dir), "Set-Content README.md 'x'");
    let denied: Ran = hook(&agent, line).exit(2).says("it''s.tabs/amber';");
    hook(&agent, &format!("{} {line}", denied.hint_after("begin it with: "))).ok();
    let anyway: &str = denied.hint_after("run it anyway: ");
    assert_eq!(anyway, "tabs guard allow --reason WHY -- pwsh -Command 'Set-Content README.md ''x'''");
    hook(&agent, anyway).ok();
}

#[test]
fn a_line_that_would_never_end_is_refused() {
    let (_lab, amber) = busy("repo");
    let doubled: String = format!("$x = 'a'; {}", "$x = $x, $x; ".repeat(60));
    for line in ["$b = { & $b; & $b }; & $b", "$s = 'iex $s'; iex $s", &doubled] {
        hook(&amber, line).exit(2).says("too much to judge");
    }
}
