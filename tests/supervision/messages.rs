//! The person's inbox, pinned messages and `tabs.notify`.

use serde_json::{Value, json};

use super::{CHECK, configured, hook, row};
use crate::agents::stand_in::StandIn;
use crate::lab::{Lab, Place, all_at_once};

fn texts(place: &Place, flags: &[&str]) -> Vec<String> {
    let messages = place.json(&[&["inbox"], flags].concat())["messages"].take();
    messages.as_array().unwrap().iter().map(|message| message["text"].as_str().unwrap().to_owned()).collect()
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn the_person_gets_what_is_sent_to_them_and_no_agent_takes_it() {
    let lab = configured("");
    let [a, b] = ["a", "b"].map(|id| lab.enter(id));
    a.tabs(&["say", "--to", "Person", "which version?"]).ok().says("sent to the person");
    a.tabs(&["say", "to all tabs"]).ok();
    assert_eq!((&lab.json(&["status"])["unread"], &row(&lab, "b")["unread"]), (&json!(1), &json!(1)));
    StandIn::start(&lab, "claude").sh("tabs inbox").exit(1).says("no tab");
    assert_eq!(texts(&b, &[]), ["to all tabs"]);
    assert_eq!(texts(&lab, &[]), ["which version?"]);
    assert_eq!((texts(&lab, &[]).len(), texts(&b, &["--person", "--all"]).len()), (0, 1));
    assert_eq!(lab.json(&["status"])["unread"], 0);

    let namesake = lab.enter("person");
    a.tabs(&["say", "--to", "person", "both"]).ok();
    assert_eq!([texts(&namesake, &[]), texts(&lab, &[])], [["both"], ["both"]]);
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn a_pinned_message_reaches_later_tabs_until_it_is_taken_down() {
    let lab = configured("");
    let a = lab.enter("a");
    let pin = lab.json(&["say", "--pin", "leave the schema alone"])["id"].as_str().unwrap().to_owned();
    // Pins outlast the journal, which forgets its oldest messages.
    assert_eq!(texts(&a, &[]), ["leave the schema alone"]);
    lab.sh("rm .git/tabs/messages.jsonl").ok();
    let [b, c] = ["b", "c"].map(|id| lab.enter(id));
    assert_eq!((texts(&b, &[]), texts(&b, &[]).len()), (vec!["leave the schema alone".to_owned()], 0));
    assert!(lab.tabs(&["status"]).out.contains(&format!("pinned {}: leave the schema alone", &pin[..8])));

    let mut claude = StandIn::start(&lab, "claude");
    for source in ["startup", "compact"] {
        let told = claude.hook("SessionStart", "s", json!({ "source": source })).ok().out;
        assert_eq!(told.matches("leave the schema alone").count(), 1, "{source}: {told}");
    }
    b.tabs(&["say", "--unpin", &pin]).exit(3);
    lab.tabs(&["say", "--unpin", "ffff0"]).exit(1);
    lab.tabs(&["say", "--pin", "--to", "a", "x"]).exit(2);
    lab.tabs(&["say", "--unpin", &pin[..8].to_uppercase()]).ok();
    assert_eq!([texts(&c, &[]).len(), texts(&lab.enter("d"), &[]).len()], [0, 0]);

    let pinned = all_at_once(0..12, |number| a.tabs(&["say", "--pin", &number.to_string()]).code == Some(0));
    assert_eq!((pinned.iter().filter(|is_pinned| **is_pinned).count(), texts(&b, &[]).len()), (10, 10));
    lab.settle();
}

/// Returns the events that `tabs.notify` has had since the last call.
fn events(lab: &Lab) -> Vec<Value> {
    lab.settle();
    let lines = lab.sh("touch ~/events; cat ~/events; rm ~/events").ok().out;
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn told(lab: &Lab) -> Vec<String> {
    events(lab).iter().map(|event| format!("{} {}", event["event"], event["text"]).replace('"', "")).collect()
}

#[test]
fn notify_runs_once_when_a_tab_waits_finishes_or_fails() {
    let lab = configured(CHECK);
    lab.git(&["config", "tabs.notify", "cat >> ~/events"]);
    let [a, b] = ["a", "b"].map(|id| lab.enter(id));
    hook(&a, "UserPromptSubmit");
    assert_eq!(told(&lab), [""; 0]);
    for _ in 0..2 {
        all_at_once(0..3, |_| hook(&a, "PermissionRequest"));
        assert_eq!(told(&lab), ["waiting a: waits for your answer"]);
        hook(&a, "PostToolUse");
    }
    hook(&a, "Stop");
    hook(&a, "SessionEnd");
    assert_eq!(told(&lab), ["done a: has finished its turn"]);
    hook(&a, "UserPromptSubmit");
    a.commit("src/b.txt", "a\n", "By a");
    hook(&a, "Stop");
    let done = events(&lab).remove(0);
    assert_eq!(json!([done["tab"], done["activity"], done["shared"]]), json!(["a", "done", lab.dir]));

    b.commit("src/b.txt", "by b\n", "By b");
    lab.at("/").sh(done["command"].as_str().unwrap()).ok();
    assert_eq!(told(&lab), ["conflicted b: conflicts with main in src/b.txt"]);
    a.commit("broken", "x", "Break");
    a.tabs(&["promote"]).exit(7);
    assert_eq!(told(&lab), ["failed a: failed the check tests"]);
    let c = lab.enter("c");
    c.tabs(&["run", "--detach", "--name", "web", "--", "false"]).ok();
    assert_eq!(told(&lab), ["failed c: its job web has ended (failed)"]);
    c.tabs(&["say", "--to", "person", "$(touch ~/run) help"]).ok();
    assert_eq!(told(&lab), ["message c: $(touch ~/run) help"]);
    assert!(!lab.has("../run"));
}

#[test]
fn notify_hears_of_the_end_of_an_agent_without_hooks_and_its_own_failure_is_logged() {
    let lab = configured("");
    lab.git(&["config", "tabs.notify", "cat >> ~/events; echo \"$TABS_NOTIFY_TEXT\" >&2; exit 9"]);
    // Perl's `wait` waits for any child, so the one that watches for the end must not be one.
    let script = "system 'echo > f && git add f && git commit -qm F'; 1 while wait != -1";
    lab.tabs(&["enter", "a", "--", "perl", "-e", script]).ok();
    assert_eq!(told(&lab), ["done a: has 1 commit to land"]);
    assert!(lab.read(".git/tabs/background.jsonl").contains("exit status: 9: a: has 1 commit to land"));
}

#[test]
fn taking_a_pin_down_does_not_deliver_the_others_again() {
    let lab = configured("");
    lab.tabs(&["say", "--pin", "one"]).ok();
    lab.tabs(&["say", "--pin", "two"]).ok();
    let a = lab.enter("a");
    let second = a.json(&["inbox"])["messages"][1]["id"].take();
    lab.tabs(&["say", "--unpin", second.as_str().unwrap()]).ok();
    assert_eq!(row(&lab, "a")["unread"], 0);
}
