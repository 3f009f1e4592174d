//! `enter --tmux` and `attach`.

use serde_json::json;

use super::terminal::Tmux;
use super::{configured, is_running, row};
use crate::lab::{Lab, all_at_once, wait_until};

#[test]
#[ignore = "needs tmux; .ci/run installs it and runs this"]
fn an_agent_in_a_window_owns_its_tab_and_gets_the_callers_words_and_variables() {
    let lab = Lab::with("a #{pid}. repo;", &[]);
    let tmux = Tmux::of(&lab);
    tmux.cmd("tmux", &["new-session", "-d", "-s", "older"]).env("OLD", "the server's").run().ok();
    let line = "printf '%s\\n' \"$PWD\" \"$TABS_ID $KEY $OLD ${TMUX_PANE%%[0-9]*}\" \"$@\" > ~/.seen; mv ~/.seen ~/seen; exec cat";
    let words = ["--json", "enter", "a", "--tmux", "--", "sh", "-c", line, "sh", "#{pid} $(x) 場", ";"];
    let entered = tmux.cmd("tabs", &words).env("KEY", "secret").run().ok().json();
    wait_until("the agent", || lab.has("../seen"));
    assert_eq!(
        lab.read("../seen"),
        format!("{}\na secret  %\n#{{pid}} $(x) 場\n;\n", entered["worktree"].as_str().unwrap())
    );
    let pane = tmux.run(&["display-message", "-p", "-t", entered["tmux"]["pane"].as_str().unwrap(), "#{pane_pid} #W"]);
    let shell = lab.sh(&format!("ps -o ppid= -p {}", entered["pid"])).ok().out;
    assert_eq!((format!("{} a", shell.trim()), &row(&lab, "a")["liveness"]), (pane, &json!("alive")));

    tmux.tabs(&["enter", "a", "--tmux", "--", "cat"]).exit(3).says("is alive");
    tmux.tabs(&["enter", "b", "--tmux", "--", "no-such-agent"]).exit(1).says("cannot run no-such-agent");
    assert_eq!(lab.json(&["status"])["tabs"].as_array().unwrap().len(), 1);
    lab.tabs(&["--tab", "a", "leave"]).ok();
    assert!(!is_running(&entered["pid"].to_string()));
    wait_until("the window to close", || tmux.run(&["list-sessions", "-F", "#S"]) == "older");
}

#[test]
#[ignore = "needs tmux; .ci/run installs it and runs this"]
fn attach_goes_to_the_window_from_inside_and_outside_tmux() {
    let lab = configured("");
    let tmux = Tmux::of(&lab);
    all_at_once(["a", "b", "c"], |id| {
        tmux.tabs(&["enter", id, "--tmux", "--", "sh", "-c", "echo this is $TABS_ID; exec cat"])
            .ok()
            .says("tabs attach")
    });
    let current = |session: &str| tmux.run(&["display-message", "-p", "-t", &format!("{session}:"), "#W"]);
    for id in ["b", "a", "c"] {
        // The agent's own variables lead to its server.
        lab.tabs(&["attach", id]).ok();
        assert_eq!(current("tabs-repo"), id);
    }

    tmux.run(&["new-session", "-d", "-s", "test", "-n", "person", "env -u TMUX PS1='$ ' sh"]);
    tmux.enter("tabs attach b; echo back $?");
    tmux.until("this is b");
    tmux.run(&["detach-client", "-s", "tabs-repo"]);
    tmux.until("back 0");

    // A person has opened this window, and has entered a tab in its shell.
    tmux.run(&["new-window", "-d", "-t", "test:", "-n", "by-hand", "sh"]);
    tmux.run(&["send-keys", "-t", "test:by-hand", "tabs enter d; tabs enter e --tmux; touch ~/entered", "Enter"]);
    wait_until("both tabs", || lab.has("../entered"));
    assert_eq!(current("test"), "person");
    for (id, window) in [("d", "by-hand"), ("e", "e")] {
        lab.tabs(&["attach", id]).ok();
        assert_eq!(current("test"), window);
    }
    let elsewhere = lab.enter("f");
    tmux.tabs(&["attach", "f"]).exit(1).says("does not run in tmux").says("tabs cd f");
    elsewhere.owner.kill();
    tmux.tabs(&["attach", "f"]).exit(1).says("tabs enter f --tmux");
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn without_tmux_no_tab_is_made() {
    let lab = configured("");
    lab.sh("mkdir ~/bin && ln -s \"$(command -v git)\" ~/bin/git").ok();
    let enter = lab.cmd(crate::lab::TABS, &["enter", "a", "--tmux", "--", "cat"]).env("PATH", lab.home.join("bin"));
    enter.run().exit(1).says("install tmux");
    assert_eq!(lab.json(&["status"])["tabs"], json!([]));
}

#[test]
#[ignore = "needs tmux; .ci/run installs it and runs this"]
fn the_window_of_an_agent_that_fails_stays_to_be_read() {
    let lab = configured("");
    let tmux = Tmux::of(&lab);
    tmux.run(&["new-session", "-d", "-s", "tabs-repo", "-n", "person"]);
    tmux.tabs(&["enter", "a", "--tmux", "--", "sh", "-c", "echo the key has expired; exit 1"]).ok();
    tmux.tabs(&["enter", "b", "--tmux", "--", "true"]).ok();
    tmux.tabs(&["enter", "c", "--tmux", "--", "sh", "-c", "trap 'exit 143' TERM; touch ~/ready; sleep 600 & wait"])
        .ok();
    wait_until("the trap", || lab.has("../ready"));
    lab.tabs(&["--tab", "c", "leave"]).ok();
    wait_until("the ends", || tmux.run(&["list-windows", "-a", "-F", "#W"]) == "person\na");
    let screen = || tmux.run(&["capture-pane", "-p", "-t", "tabs-repo:a"]);
    wait_until("its last words", || screen().contains("the key has expired\n\n[exit code 1;"));
    assert_eq!(row(&lab, "a")["liveness"], "dead");
}

#[test]
#[ignore = "needs tmux; .ci/run installs it and runs this"]
fn a_person_in_an_agents_folder_does_not_use_up_its_messages() {
    let lab = configured("");
    let a = lab.enter("a");
    super::hook(&a, "UserPromptSubmit");
    lab.tabs(&["say", "--to", "a", "stop now"]).ok();
    let tmux = Tmux::of(&lab);
    tmux.run(&["new-session", "-d", "-s", "test", "-n", "person", "env PS1='$ ' sh"]);
    tmux.enter("cd \"$(tabs cd a)\" && tabs inbox; echo status $?");
    tmux.until("status 0");
    tmux.until("left unread");
    assert!(super::hook(&a, "UserPromptSubmit").contains("stop now"));
    lab.settle();
}
