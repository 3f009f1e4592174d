//! `tabs top`, in a real terminal.

use std::path::Path;

use serde_json::json;

use super::terminal::Tmux;
use super::{CHECK, configured, hook, is_running, row};
use crate::guides::masks::masked;
use crate::lab::{Lab, wait_until};

/// Stands in for an agent with hooks. It runs its argument, and then each line that is typed.
const AGENT: &str = r#"#!/bin/sh
hook() { printf '{"hook_event_name":"%s","cwd":"%s","stop_hook_active":true}' "$1" "$PWD" | tabs hook claude >/dev/null; }
commit() { git add -A && git commit -qm "$1"; }
hook UserPromptSubmit
eval "$1"
touch "$HOME/ready-$TABS_ID"
while read -r line; do eval "$line"; done
"#;

/// Each tab's name, its task, and what its agent does.
const TWELVE: [(&str, &str, &str); 12] = [
    ("amber", "add rate limits to the API", "echo limit > src/limits.txt"),
    ("birch", "speed up the parser", "echo fast > src/b.txt; commit 'Parse in one pass'; hook Stop"),
    ("cedar", "write the upgrade notes", "echo notes > UPGRADE.md; commit 'Start the notes'"),
    ("dune", "drop the old config format", "hook PermissionRequest"),
    ("elm", "fix the flaky login test", "echo 1 > src/login.txt; echo 2 > src/session.txt"),
    (
        "fern",
        "retry failed uploads",
        "echo 'upload: expected 3 tries, got 1' > broken; commit 'Retry uploads'; tabs promote; hook Stop",
    ),
    ("grove", "translate the help text", ""),
    (
        "hazel",
        "add a --dry-run flag",
        "printf 'dry_run = false\\nprint the plan, and stop\\n' > src/flags.txt; commit 'Add --dry-run'; hook Stop",
    ),
    ("iris", "update the dependencies", "echo lock > deps.lock"),
    ("juniper", "explain the cache", "hook Stop"),
    ("kelp", "split the router", "echo a > src/router.txt; commit 'Split the router'; echo b > src/routes.txt"),
    ("larch", "profile start-up", ""),
];

/// Holds a screen in the manual to this one, or with `TABS_UPDATE_DOCS` writes it there.
fn assert_documented(page: &str, name: &str, screen: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(page);
    let (text, mark) = (std::fs::read_to_string(&path).unwrap(), format!("<!-- screen: {name} -->\n```text\n"));
    let (before, rest) = text.split_once(&mark).unwrap_or_else(|| panic!("{page} has no screen {name}"));
    let (shown, after) = rest.split_once("```").unwrap();
    let screen = &*regex_lite::Regex::new("\n\n+").unwrap().replace_all(screen, "\n\n");
    // A column's width follows the ages in it, and decides where a task is cut.
    let comparable =
        |text: &str| Vec::from_iter(masked(text).lines().map(|line| String::from_iter(line.chars().take(40))));
    if comparable(shown.trim_end()) != comparable(screen) {
        assert!(std::env::var_os("TABS_UPDATE_DOCS").is_some(), "{page} is out of date; it should show:\n{screen}");
        std::fs::write(path, format!("{before}{mark}{screen}\n```{after}")).unwrap();
    }
}

/// Selects a tab, wherever it is in the list.
fn select(tmux: &Tmux, id: &str) {
    tmux.press(&["g"]);
    let selected = |screen: &str| screen.lines().position(|line| line.starts_with("> "));
    let mut screen = tmux.until_it("the first row", |screen| selected(screen) == Some(2));
    while !screen.contains(&format!("> {id} ")) {
        let last = screen.lines().find(|line| line.starts_with("> ")).unwrap().split(' ').nth(1).unwrap().to_owned();
        tmux.press(&["j"]);
        screen = tmux.until_gone(&format!("> {last} "));
    }
}

#[test]
#[ignore = "needs tmux; .ci/run installs it and runs this"]
fn a_person_finds_and_handles_four_tabs_of_twelve() {
    const GUIDE: &str = "docs/guides/supervising.md";
    let lab = Lab::with("project", &[]);
    lab.commit(".tabs.toml", &format!("{CHECK}[worktree]\nspares = 0\n"), "Configure");
    lab.tabs(&["init"]).ok();
    lab.write_executable("../agent", AGENT);
    let tmux = Tmux::with_shell(&lab, 80, 26);
    for (id, task, script) in TWELVE {
        lab.write(&format!("../{id}"), script);
        tmux.enter(&format!("tabs -q enter {id} --task '{task}' --tmux -- ~/agent \"$(cat ~/{id})\" >/dev/null"));
        wait_until(id, || lab.has(&format!("../ready-{id}")));
    }
    lab.commit("src/b.txt", "safe\n", "Check the parser's bounds");
    tmux.enter("clear; SHELL=/bin/sh tabs top");
    let screen = tmux.until("12 tabs  4 need you");
    let first: Vec<Vec<&str>> =
        screen.lines().skip(2).take(4).map(|it| it[2..].split_whitespace().take(2).collect()).collect();
    assert_eq!(first, [["dune", "waiting"], ["birch", "conflicted"], ["fern", "failed"], ["hazel", "done"]]);
    select(&tmux, "hazel");
    assert_documented("README.md", "top", &tmux.until("+print the plan, and stop"));

    tmux.press(&["p"]);
    tmux.until("Promote hazel to main?");
    tmux.press(&["y"]);
    tmux.until("landed 1 commit on main");
    tmux.until("3 need you");
    assert!(lab.has("src/flags.txt"));
    tmux.press(&["l"]);
    tmux.until("End hazel?");
    tmux.press(&["y"]);
    tmux.until("11 tabs");

    tmux.press(&["n"]);
    tmux.until("(n lists all)");
    tmux.press(&["g", "a"]);
    let current = || tmux.run(&["display-message", "-p", "-t", "test:", "#W"]);
    wait_until("the waiting agent's window", || current() == "dune");
    tmux.run(&["send-keys", "-t", "test:", "hook PostToolUse", "Enter"]);
    tmux.run(&["last-window", "-t", "test"]);
    tmux.until("2 need you");

    select(&tmux, "fern");
    tmux.press(&["3"]);
    assert_documented(GUIDE, "failed", &tmux.until("upload: expected 3 tries, got 1"));
    tmux.press(&["m"]);
    tmux.enter("the retry count is never read");
    tmux.until("sent to tab fern");
    tmux.press(&["4"]);
    tmux.until("a person to fern");
    let fix =
        "tabs inbox | grep -q 'never read' && rm broken && echo 3 > retries && commit 'Read the count'; hook Stop";
    tmux.run(&["send-keys", "-t", "test:fern", fix, "Enter"]);
    tmux.until("has 2 commits to land");
    tmux.press(&["p", "y"]);
    tmux.until("1 needs you");

    tmux.press(&["g", "s", "y"]);
    tmux.until("sync birch has failed");
    tmux.press(&["Enter", "1"]);
    assert_documented(
        GUIDE,
        "conflicted",
        &tmux.until_it("the markers", |it| it.contains("+<<<<<<<") && it.contains("has stopped")),
    );
    tmux.press(&["c"]);
    tmux.until_gone("1 needs you");
    tmux.enter("echo safe and fast > src/b.txt; git add src/b.txt; exit");
    tmux.until("its rebase is unfinished");
    tmux.press(&["s", "y"]);
    tmux.until("has 1 commit to land");
    tmux.press(&["p", "y"]);
    tmux.until("no tab needs you");
    assert_eq!([lab.read("src/b.txt"), lab.read("retries")], ["safe and fast\n", "3\n"]);
    drop(tmux);
    lab.settle();
}

fn top(lab: &Lab, columns: u16, rows: u16) -> Tmux {
    let tmux = Tmux::with_shell(lab, columns, rows);
    tmux.enter("before=$(stty -g); tabs top; code=$?; test $before = $(stty -g) && echo restored after $code");
    tmux.until("q quit");
    tmux
}

/// Returns the pid of the `top` in the person's window.
fn pid(lab: &Lab, tmux: &Tmux) -> String {
    let shell = tmux.value("#{pane_pid}");
    lab.sh(&format!("pgrep -x tabs -P \"{shell},$(pgrep -d, -x sh -P {shell} || echo {shell})\"")).ok().out
}

#[test]
#[ignore = "needs tmux; .ci/run installs it and runs this"]
fn destructive_keys_ask_first_and_undo_takes_them_back() {
    let lab = configured("");
    let a = lab.enter_with("a", &["--task", "\x1b]0;title\x07\x1b[2Jhostile"]);
    a.commit("one", "\x1b[2J\x1b]0;title\x07\tone\r\n", "One");
    let tmux = top(&lab, 100, 30);
    assert!(tmux.until("    one").contains("hostile") && tmux.value("#{pane_title}") != "title");
    tmux.press(&["?"]);
    let help = tmux.until("show these keys");
    assert!(
        ["promote", "sync", "message", "attach", "leave", "undo", "discard"].iter().all(|word| help.contains(word))
    );
    tmux.press(&["q"]);
    for key in ["p", "s", "l", "D"] {
        for no in ["n", "Enter"] {
            tmux.press(&[key]);
            tmux.until("y yes  n no");
            tmux.press(&[no]);
            tmux.until_gone("y yes");
        }
    }
    // Pasted text is no command.
    tmux.run(&["set-buffer", "pyDy", ";", "paste-buffer", "-p", "-t", "test:person"]);
    tmux.press(&["l", "y"]);
    tmux.until("has work that would be lost");
    assert!(!lab.has("one") && a.has("one"));

    tmux.press(&["Enter", "D", "y"]);
    tmux.until("no tabs");
    tmux.press(&["u"]);
    tmux.until("bring back tab a");
    assert!(!a.has("one"));
    tmux.press(&["y"]);
    tmux.until("undid leave");
    tmux.until("> a ");
    tmux.press(&["p", "y"]);
    tmux.until("landed 1 commit");
    tmux.press(&["u"]);
    tmux.until("would undo promote");
    tmux.press(&["y"]);
    tmux.until("undid promote");
    assert!(!lab.has("one") && a.has("one"));

    a.tabs(&["run", "--detach", "--name", "web", "--", "sh", "-c", "echo no port; exit 1"]).ok();
    tmux.until("its job web has ended");
    tmux.press(&["3"]);
    tmux.until("no port");
    tmux.press(&["x", "y"]);
    tmux.until_gone("needs you");
}

#[test]
#[ignore = "needs tmux; .ci/run installs it and runs this"]
fn the_screen_follows_keys_and_its_size_while_a_check_runs_and_quitting_cancels_that() {
    let lab = configured("[[check]]\nname = \"slow\"\nrun = \"echo $$ > ~/check; echo 7 of 9 passed; exec sleep 600\"");
    let [a, b] = ["a", "b"].map(|id| lab.enter(id));
    a.commit("one", "by a\n", "One");
    b.write("two", "by b\n");
    let tmux = top(&lab, 80, 24);
    tmux.until("+by a");
    tmux.press(&["p", "y"]);
    tmux.until("queue for main: a (check slow, ");
    tmux.until("promote a… check slow: 7 of 9 passed");
    tmux.press(&["j"]);
    tmux.until("+by b");
    for (columns, rows) in [("3", "2"), ("20", "5"), ("200", "50")] {
        tmux.run(&["resize-window", "-t", "test:person", "-x", columns, "-y", rows]);
        tmux.press(&["?", "q", "J", "m", "x", "C-c"]);
    }
    tmux.until_it("the preview beside the list", |screen| {
        screen.lines().count() == 50
            && screen.lines().nth(1).is_some_and(|it| it.contains("STATE") && it.contains("[1 diff]"))
    });
    tmux.press(&["q"]);
    tmux.until("promote a is still running");
    tmux.press(&["y"]);
    tmux.until("restored after 0");
    assert!(!is_running(&lab.read("../check")) && !lab.has("one"));
    assert_eq!(json!([lab.json(&["status"])["queue"], row(&lab, "a")["activity"]]), json!([[], "unknown"]));
    lab.assert_sound();
}

#[test]
#[ignore = "needs tmux; .ci/run installs it and runs this"]
fn the_terminal_is_restored_on_every_exit() {
    let lab = configured("");
    let _a = lab.enter("a");
    for (way, code) in [("q", 0), ("C-c", 0), ("TERM", 143), ("HUP", 129)] {
        let tmux = top(&lab, 80, 24);
        assert_eq!(tmux.value("#{alternate_on} #{cursor_flag}"), "1 0");
        match code {
            0 => tmux.press(&[way]),
            _ => drop(lab.sh(&format!("kill -{way} {}", pid(&lab, &tmux))).ok()),
        }
        tmux.until(&format!("restored after {code}"));
        assert_eq!(tmux.value("#{alternate_on} #{cursor_flag}"), "0 1", "{way}");
        drop(tmux);
        wait_until("the server to end", || Tmux::of(&lab).cmd("tmux", &["ls"]).run().err.contains("no server"));
    }
    let tmux = top(&lab, 80, 24);
    let pid = pid(&lab, &tmux);
    drop(tmux);
    wait_until("it to end with its terminal", || !is_running(&pid));
}

#[test]
#[ignore = "needs tmux; .ci/run installs it and runs this"]
fn the_bell_rings_once_for_each_thing_that_is_new_and_a_look_reads_no_message() {
    let lab = configured(CHECK);
    let [a, b] = ["a", "b"].map(|id| lab.enter(id));
    hook(&b, "PermissionRequest");
    let tmux = Tmux::with_shell(&lab, 80, 24);
    tmux.run(&["pipe-pane", "-t", "test:person", "cat > ~/written"]);
    // The shell has a tab of its own, and the screen is still the person's.
    tmux.enter("tabs enter own --sidecar-only; NO_COLOR=1 tabs top");
    tmux.until("1 needs you");
    let rings = |count: usize, text: &str| {
        tmux.until(text);
        wait_until("the output", || lab.read("../written").matches('\x07').count() >= count);
        assert_eq!(lab.read("../written").matches('\x07').count(), count, "{text}");
    };
    hook(&a, "UserPromptSubmit");
    rings(0, "working");
    hook(&a, "PermissionRequest");
    rings(1, "2 need you");
    a.commit("broken", "x", "Break");
    hook(&a, "Stop");
    rings(2, "has 1 commit to land");
    a.tabs(&["promote"]).exit(7);
    rings(3, "failed the check tests");
    b.tabs(&["say", "--to", "person", "which port?"]).ok();
    rings(4, "1 message (i)");

    tmux.press(&["4", "m"]);
    tmux.enter("use 8080, 場");
    assert!(tmux.until("a person to b").contains("which port?"));
    assert_eq!(json!([row(&lab, "b")["unread"], lab.json(&["status"])["unread"]]), json!([1, 1]));
    tmux.press(&["i"]);
    tmux.until("tab b says: \"which port?\"");
    tmux.until_gone("1 message (i)");
    assert!(b.tabs(&["inbox"]).out.contains("a person says: \"use 8080, 場\""));
    assert!(!regex_lite::Regex::new(r"\x1b\[(38;|3[0-7]m)").unwrap().is_match(&lab.read("../written")));
    drop(tmux);
    lab.settle();
}
