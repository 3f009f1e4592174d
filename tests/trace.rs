//! The trace explains why a command was slow or refused, and changes nothing else.

use crate::lab::{Lab, Ran, TABS};

/// Returns the messages of one topic, without the process id and the time.
fn messages<'a>(ran: &'a Ran, topic: &str) -> Vec<&'a str> {
    let lines = ran.err.lines().filter(|line| line.starts_with("tabs["));
    lines.filter_map(|line| line.split_once(" ms ")?.1.strip_prefix(topic)?.strip_prefix(": ")).collect()
}

#[track_caller]
fn assert_in_order(messages: &[&str], parts: &[&str]) {
    let mut rest = messages.iter();
    for part in parts {
        assert!(rest.any(|message| message.contains(part)), "no {part:?} in its place: {messages:#?}");
    }
}

#[test]
fn a_slow_wait_shows_the_lock_its_holder_and_the_time() {
    let lab = Lab::new();
    let [amber, birch] = ["amber", "birch"].map(|id| lab.enter(id));
    let holder = amber.cmd(TABS, &["step", "next"]).pause_at("store.decided", &lab.home.join("pause"));
    let waiter = birch.cmd(TABS, &["step", "next"]).env("TABS_LOG", "lock").spawn();
    // This notice comes only once the wait has lasted nearly two seconds.
    waiter.wait_to_say("which holds locks/steps");
    let held_by = format!("locks/steps is held by `tabs step` (pid {})", holder.pid());
    holder.finish().ok();
    let ran = waiter.finish().ok();
    assert_eq!(ran.out, "2");
    let locks = messages(&ran, "lock");
    assert_in_order(&locks, &[&held_by, "waiting for locks/steps", "took locks/steps", "released locks/steps"]);
    let waited = locks.iter().find_map(|message| message.strip_prefix("waited ")?.strip_suffix("s for locks/steps"));
    assert!(waited.unwrap().parse::<f64>().unwrap() > 1.0, "{locks:#?}");
    assert_eq!(messages(&ran, "caller"), [""; 0], "only the topic that was asked for shows");
}

#[test]
fn a_refusal_shows_who_the_caller_was_taken_for_and_what_the_guard_decided() {
    let lab = Lab::new();
    let amber = lab.enter("amber");
    lab.write("src/b.txt", "a person's edit\n");
    let ran = amber.at(&lab.dir).cmd("git", &["reset", "--hard"]).env("TABS_LOG", "debug").run().fails();
    assert_eq!(messages(&ran, "caller"), ["tab amber, because TABS_ID names it"]);
    let verdict = format!("`git reset --hard` in {} (effect Discard, guard.mode Live) is refused: ", lab.dir.display());
    assert_in_order(&messages(&ran, "guard"), &["the tripwire sees `git reset`", &verdict]);
    assert_eq!((ran.out.as_str(), lab.read("src/b.txt").as_str()), ("", "a person's edit\n"));

    amber.write("src/b.txt", "the tab's edit\n");
    let ran = amber.cmd("git", &["reset", "--hard"]).env("TABS_LOG", "debug").run().ok();
    assert_in_order(&messages(&ran, "guard"), &["is allowed after a snapshot of"]);
    assert_in_order(&messages(&ran, "snapshot"), &["before `git reset --hard`", "took "]);
    assert_eq!(amber.read("src/b.txt"), "b\n");
}

#[test]
fn a_promote_shows_its_stages_and_its_git_commands_and_keeps_stdout_clean() {
    let lab = Lab::new();
    let amber = lab.enter("amber");
    amber.commit("mine", "1", "Mine");
    lab.commit("theirs", "1", "Theirs");
    // With a date given, it is git that writes the replayed commit.
    let ran = amber.cmd(TABS, &["-v", "--json", "promote"]).env("GIT_COMMITTER_DATE", "1700000000 +0000").run().ok();
    assert_eq!(ran.json()["commit"], lab.head());
    let stages = ["joined the queue", "replayed", "wrote the intent", "locked the index", "moved main", "in place"];
    assert_in_order(&messages(&ran, "promote"), &stages);
    let git = messages(&ran, "git");
    assert_in_order(&git, &["`git commit-tree ", "`git update-ref "]);
    assert!(git.iter().all(|message| message.contains("` took ") && message.contains("(exit status: ")), "{git:#?}");
    assert!(!amber.tabs(&["promote"]).ok().err.contains("tabs["), "the trace is off by default");
}

#[test]
fn the_snapshot_that_an_agents_hook_takes_in_a_child_shows_too() {
    let lab = Lab::new();
    let amber = lab.enter("amber");
    amber.write("notes", "work\n");
    let payload = serde_json::json!({
        "hook_event_name": "PreToolUse", "cwd": amber.dir, "tool_name": "Bash", "tool_input": { "command": "rm notes" },
    });
    let ran = amber.cmd(TABS, &["hook", "claude"]).env("TABS_LOG", "snapshot").stdin(payload.to_string()).run().ok();
    assert_in_order(&messages(&ran, "snapshot"), &["before an agent deleted files", "took "]);
    assert_eq!(ran.out, "");
}

#[test]
fn users_text_stays_on_its_line_and_a_url_loses_its_password() {
    let lab = Lab::with("a\u{1b}[2J\r\nerror: forged \u{202e}", &[]);
    lab.tabs(&["init"]).ok();
    let git = lab.cmd("git", &["checkout", "--", "https://me:hunter2@example.invalid/a"]);
    let ran = git.env("TABS_LOG", "debug").run().fails();
    for part in [r"[2J\r\nerror: forged \u{202e}", "https://***@example.invalid/a"] {
        assert_in_order(&messages(&ran, "guard"), &[part]);
    }
    for line in ran.err.lines().filter(|line| line.starts_with("tabs[")) {
        assert!(!line.contains("hunter2") && !line.contains(char::is_control), "{line:?}");
    }
}

#[test]
fn a_bad_filter_gets_a_warning_and_the_command_goes_on() {
    let lab = Lab::new();
    let amber = lab.enter("amber");
    let ran = amber.cmd(TABS, &["step", "next"]).env("TABS_LOG", "git,locks").run().ok();
    assert_eq!((ran.out.as_str(), ran.err.lines().count()), ("1", 1));
    ran.says("warning: TABS_LOG is ignored, as `locks` is not understood");
}
